//! Singular values as Rayleigh quotients, ‖Dv‖/‖v‖, in `f64`: 2k flops an entry.
//!
//! A factorisation in float32 leaves errors of several ε in its values. The quotient's error is of
//! the second order in the vector's, so it has all the digits that float32 can hold.

use alchemist_dense::native::blas;
use alchemist_dense::{budget, rows};
use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2};
use alchemist_sdk::{Array, Real, Result};

use crate::{Rows, Rule, Samples, Sweep};

/// A rank has at least this many entries of the samples for each of the vectors' that it copies.
const ENTRIES_OVER_COPIED: f64 = 32.0;

/// Collective. Those of the deviations times `factors`, along the rows of `components`.
pub fn values<T: Real>(
    samples: &Samples<T>,
    rule: Rule,
    factors: &[f64],
    components: &Array<T>,
) -> Result<Vec<f64>> {
    let (job, n, k) = (samples.job(), samples.features(), components.info().rows);
    let share = (samples.entries() / ENTRIES_OVER_COPIED) as usize / job.ranks();
    let room = (share.max(budget::ALWAYS_SMALL)).min(budget::room::<f64>(job)? / 4);
    let (at_once, mut values) = ((room / n).max(1), Vec::new());
    for first in (0..k).step_by(at_once) {
        let width = at_once.min(k - first);
        // The last row has their squared lengths.
        let mut vectors = job.buffer::<f64>((n + 1) * width)?;
        rows::walk(components, |start, rows| {
            for (i, row) in rows.rows().into_iter().enumerate() {
                let position = components.positions(start + i)?.start;
                if let Some(c) = position.checked_sub(first).filter(|&c| c < width) {
                    for (j, &x) in row.iter().enumerate() {
                        vectors[j * width + c] = x.into() * factors[j];
                        vectors[n * width + c] += x.into().powi(2);
                    }
                }
            }
            Ok(())
        })?;
        job.sum(&mut vectors)?;
        let (vectors, lengths) = vectors.split_at(n * width);
        let squares = squared_scores(samples, rule, factors, vectors)?;
        values.extend(squares.iter().zip(lengths).map(|(s, l)| (s / l).sqrt()));
    }
    // Rounding may have swapped two that are all but equal.
    values.sort_by(|a, b| b.total_cmp(a));
    Ok(values)
}

/// Collective. ‖Dv‖² for each column of `vectors`. Features whose factor is 0 may hold NaN.
fn squared_scores<T: Real>(
    samples: &Samples<T>,
    rule: Rule,
    factors: &[f64],
    vectors: &[f64],
) -> Result<Vec<f64>> {
    let (n, k) = (factors.len(), vectors.len() / factors.len());
    let used = |j: usize, deviation: f64| if factors[j] == 0.0 { 0.0 } else { deviation };
    let deviation = |j: usize, x: T| used(j, rule.of(j, &[x]).sum());
    let add = |scores: &mut [f64], j: usize, x: f64| {
        (scores.iter_mut().zip(&vectors[j * k..])).for_each(|(score, v)| *score += x * v);
    };
    let mut of_zeros = vec![0.0; k];
    if samples.is_sparse() {
        (0..n).for_each(|j| add(&mut of_zeros, j, deviation(j, T::zero())));
    }
    let height = samples.height().min(samples.x.info().local_rows);
    let scratch = if samples.is_sparse() {
        k
    } else {
        height * (k + n)
    };
    let sweep = Sweep::over(samples).scratch(scratch).effort(k);
    let sums = sweep.sum(k, |step| {
        let mut tally = |scores: &[f64]| {
            (step.sum.iter_mut().zip(scores)).for_each(|(sum, score)| *sum += score * score);
        };
        let count = step.rows.count();
        if let Rows::Sparse(rows) = step.rows {
            for i in 0..count {
                step.scratch.copy_from_slice(&of_zeros);
                for (j, x) in rows.row(i) {
                    add(step.scratch, j, deviation(j, x) - deviation(j, T::zero()));
                }
                tally(step.scratch);
            }
            return Ok(());
        }
        let (scores, centred) = step.scratch[..count * (k + n)].split_at_mut(count * k);
        for (row, to) in step.rows.values().chunks(n).zip(centred.chunks_mut(n)) {
            let pairs = to.iter_mut().zip(rule.of(0, row)).enumerate();
            pairs.for_each(|(j, (to, x))| *to = used(j, x));
        }
        let a = ArrayView2::from_shape((count, n), &*centred).expect("it has this size");
        let b = ArrayView2::from_shape((n, k), vectors).expect("it has this size");
        let c = ArrayViewMut2::from_shape((count, k), &mut *scores).expect("it has this size");
        blas::gemm(1.0, a, b, 0.0, c)?;
        scores.chunks(k).for_each(tally);
        Ok(())
    })?;
    Ok(sums.to_vec())
}
