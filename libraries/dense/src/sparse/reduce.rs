//! Small dense results that are sums over a sparse matrix's rows. Every rank gets them.

use alchemist_sdk::{Part, Real, Result};

use super::sums::Sums;
use super::walk::{walk, walk_range};
use crate::matrix::Matrix;

/// Collective. BᵀA, for matrices whose rows lie in the same places, as a sum of outer products.
pub fn inner<'j, T: Real>(b: &Part<T>, a: &Part<'j, T>) -> Result<Matrix<'j, T>> {
    let (job, width) = (a.job(), b.info().columns);
    let mut result = Matrix::zeros(job, (width, a.info().columns))?;
    let (mut sums, mut pairs) = (Sums::seldom_touched(a, width)?, [0.0]);
    walk(b, |start, b| {
        let rows = start..start + b.rows();
        walk_range(a, rows.clone(), |at, a| {
            let lengths = (0..a.rows()).map(|i| a.row(i).len() * b.row(at - start + i).len());
            pairs[0] += lengths.sum::<usize>() as f64;
            Ok(())
        })?;
        sums.add(rows, |at, a, sums| {
            for i in 0..a.rows() {
                for (j, x) in a.row(i) {
                    let sums = &mut sums[j * width..][..width];
                    (b.row(at - start + i)).for_each(|(l, y)| sums[l] += x.into() * y.into());
                }
            }
        })
    })?;
    sums.finish(None, &mut result.values)?;
    job.sum(&mut pairs)?;
    job.note("sparse product by a reduction", 2.0 * pairs[0]);
    Ok(result)
}
