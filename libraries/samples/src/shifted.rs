//! The deviations of a sparse matrix, kept sparse.
//!
//! Taking the means away as a correction of rank one cancels digits in a column whose mean exceeds
//! its spread. But such a column is more than half full, so it is centred outright, which at most
//! doubles its entries. Only the others are left to the correction.

use alchemist_dense::sparse::{map_rows, merge};
use alchemist_sdk::{Array, Buffer, Part, Real, Result};

use crate::Deviations;

/// The matrix `stored` − 1 `shift`ᵀ.
pub struct Shifted<'j, T> {
    pub stored: Array<'j, T>,
    pub shift: Buffer<'j, f64>,
}

impl<'j, U: Real> Shifted<'j, U> {
    /// Collective. The `deviations` of `a`, with each column multiplied by its `factor`. One whose
    /// factor is 0 is zero, whatever it holds.
    pub fn of<T: Real>(
        a: &Part<'j, T>,
        deviations: &Deviations,
        factor: impl Fn(usize) -> f64,
    ) -> Result<Self> {
        let (rule, count) = (deviations.rule(), a.info().rows as f64);
        let deviation = |j: usize, x: T| rule.of(j, &[x]).sum::<f64>();
        let (mut shift, mut full) = (a.job().buffer(a.info().columns)?, Vec::new());
        for (j, shift) in shift.iter_mut().enumerate() {
            match -deviation(j, T::zero()) {
                _ if factor(j) == 0.0 => {}
                centre if !centre.is_finite() => *shift = f64::NAN,
                centre if count * centre * centre > deviations.squares[j] => full.push(j),
                centre => *shift = centre * factor(j),
            }
        }
        let stored = map_rows(a, a, |row, _, new| {
            let entries = merge(row.row(0), full.iter().map(|&j| (j, ())));
            new.push(entries.map(|(j, x, is_full)| {
                let x = x.unwrap_or_default();
                let value = is_full.map_or(x.into() * deviations.scale[j], |()| deviation(j, x));
                (
                    j,
                    U::of(if factor(j) == 0.0 {
                        0.0
                    } else {
                        value * factor(j)
                    }),
                )
            }));
        })?;
        Ok(Self { stored, shift })
    }
}
