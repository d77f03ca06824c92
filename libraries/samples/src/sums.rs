//! Weighted sums down the columns.

use alchemist_dense::vectorised;
use alchemist_sdk::{Buffer, Real, Result};

use crate::{Rows, Samples, Sweep};

/// Collective. `N` sums for each column in turn. `terms` gets a column's number and a value, also
/// for the zeros that a sparse matrix leaves out. Samples of no weight are not read.
pub fn column_sums<'j, T: Real, const N: usize>(
    samples: &Samples<'j, T>,
    terms: impl Fn(usize, f64) -> [f64; N] + Sync,
) -> Result<Buffer<'j, f64>> {
    let n = samples.features();
    let mut sums = Sweep::over(samples).sum(N * n, |step| {
        let sums = step.sum.as_chunks_mut::<N>().0;
        let weight = |i: usize| step.weights.map_or(1.0, |weights| weights[i]);
        let counted = (0..step.rows.count()).filter(|&i| weight(i) > 0.0);
        match step.rows {
            Rows::Dense(rows) => vectorised(
                #[inline(always)]
                || {
                    let values = rows.to_slice().expect("row-major");
                    for i in counted {
                        let (row, weight) = (&values[i * n..][..n], weight(i));
                        for (j, (sums, &x)) in sums.iter_mut().zip(row).enumerate() {
                            add(sums, weight, terms(j, x.into()));
                        }
                    }
                },
            ),
            Rows::Sparse(rows) => counted.for_each(|i| {
                (rows.row(i)).for_each(|(j, x)| add(&mut sums[j], weight(i), terms(j, x.into())));
            }),
        }
        Ok(())
    })?;
    if samples.is_sparse() {
        let columns = sums.as_chunks_mut::<N>().0.iter_mut().enumerate();
        for ((j, sums), &zeros) in columns.zip(&*unstored(samples)?) {
            if zeros > 0.0 {
                add(sums, zeros, terms(j, 0.0));
            }
        }
    }
    Ok(sums)
}

#[inline(always)]
fn add<const N: usize>(sums: &mut [f64; N], weight: f64, terms: [f64; N]) {
    for i in 0..N {
        sums[i] += weight * terms[i];
    }
}

/// Collective. The weight of the zeros that sparse samples leave out of each column. It is positive
/// exactly if one of them has a weight.
pub(crate) fn unstored<'j, T: Real>(samples: &Samples<'j, T>) -> Result<Buffer<'j, f64>> {
    // For each column, and then for whole rows: how many values have a weight, and its sum.
    let n = samples.features();
    let stored = Sweep::over(samples).sum(2 * (n + 1), |step| {
        let Rows::Sparse(rows) = step.rows else {
            unreachable!("the samples are sparse");
        };
        for i in 0..rows.rows() {
            let (weight, sums) = (step.weight(i), step.sum.as_chunks_mut().0);
            let columns = rows.row(i).map(|(j, _)| j).chain([n]);
            columns.for_each(|j| add(&mut sums[j], 1.0, [f64::from(weight > 0.0), weight]));
        }
        Ok(())
    })?;
    let (stored, mut zeros) = (stored.as_chunks::<2>().0, samples.job().buffer(n)?);
    let [rows, total] = stored[n];
    for (zeros, &[count, weight]) in zeros.iter_mut().zip(stored) {
        if count < rows {
            *zeros = (total - weight).max(f64::MIN_POSITIVE);
        }
    }
    Ok(zeros)
}
