//! The choice between v and −v, which makes singular vectors the same on any number of ranks.

use alchemist_sdk::ndarray::s;
use alchemist_sdk::{ArrayMut, Real, Result};

use crate::rows;

/// Collective. Makes positive, in each column of `v`, the first element whose magnitude is within
/// a factor 1 − √ε of the largest. The columns of `u`, which may be more or fewer, follow. Both are
/// in rows.
pub fn normalise<T: Real>(v: &mut ArrayMut<T>, u: Option<&mut ArrayMut<T>>) -> Result<()> {
    let (job, k) = (v.job(), v.info().columns);
    let mut largest = vec![T::zero(); k];
    rows::walk(v, |_, rows| {
        for row in rows.rows() {
            (largest.iter_mut().zip(row)).for_each(|(most, x)| *most = most.max(x.abs()));
        }
        Ok(())
    })?;
    job.max(&mut largest)?;

    // Twice the position of each column's first large element, plus one if it is negative.
    let mut firsts = vec![i64::MAX; k];
    let nearly = T::one() - T::epsilon().sqrt();
    rows::walk(v, |start, rows| {
        for (i, row) in rows.rows().into_iter().enumerate() {
            for ((first, &most), &x) in firsts.iter_mut().zip(&largest).zip(row) {
                if *first == i64::MAX && x.abs() >= nearly * most {
                    *first = 2 * v.positions(start + i)?.start as i64 + i64::from(x < T::zero());
                }
            }
        }
        Ok(())
    })?;
    job.min(&mut firsts)?;

    let signs: Vec<T> = firsts
        .iter()
        .map(|first| T::of(1.0 - 2.0 * (first % 2) as f64))
        .collect();
    let flip = |array: &mut ArrayMut<T>| {
        rows::walk_mut(array, |_, rows| {
            let both = k.min(rows.ncols());
            rows::scale_columns(rows.slice_move(s![.., ..both]), &signs[..both]);
            Ok(())
        })
    };
    flip(v)?;
    u.map_or(Ok(()), flip)
}
