//! S = R A C, where powers of two in R and then C bring the largest entry of each row and column
//! near 1. That rounds nothing. It chooses better pivots, keeps the elimination in range, and takes
//! the units of the equations and of the unknowns out of the condition number. For the matrices on
//! which that order fails, there is a `rival`.

use alchemist_dense::cyclic;
use alchemist_dense::operand::{self, magnitudes};
use alchemist_sdk::{ArrayMut, Real, Result};

use super::argument::Square;
use super::{exponent, rival};

/// A matrix whose rows and columns are all within this factor is left alone, as by LAPACK's `laqge`.
const MOST_SPREAD: f64 = 10.0;

pub struct Equilibration {
    /// The exponents of R and of C.
    pub rows: Vec<i64>,
    pub columns: Vec<i64>,
    /// The largest magnitude in S, and its ∞-norm.
    pub largest: f64,
    pub norm: f64,
    /// Whether R and C are the rival's.
    pub is_rival: bool,
}

impl Equilibration {
    /// Collective. Replaces `transpose`, a copy of Aᵀ, by Sᵀ. Refuses NaN and infinity.
    pub fn of<T: Real>(a: &Square, transpose: &mut ArrayMut<T>, allow_rival: bool) -> Result<Self> {
        let sizes = Sizes::of(transpose)?;
        if !sizes.largest().is_finite() {
            return Err(operand::name_first_bad_value::<T>(
                a.matrix(),
                operand::FACTOR,
            )?);
        }
        let mut scales = Self {
            rows: vec![0; a.n],
            columns: vec![0; a.n],
            largest: sizes.largest().into(),
            norm: sizes.norm.into(),
            is_rival: false,
        };
        if sizes.are_even() {
            return Ok(scales);
        }
        if allow_rival && let Some([rows, columns]) = rival::find(transpose)? {
            (scales.rows, scales.columns, scales.is_rival) = (rows, columns, true);
        } else {
            let to_unit = |&x| exponent::to_unit(exponent::of(x));
            scales.rows = sizes.maxima[..a.n].iter().map(to_unit).collect();
            // In exponents, since an entry may be too small beside its row for R A to hold it.
            let mut largest = vec![exponent::OF_ZERO; a.n];
            cyclic::update(transpose, |j, i, x| {
                largest[j] = largest[j].max(exponent::of(*x) + scales.rows[i]);
            })?;
            transpose.job().max(&mut largest)?;
            scales.columns = largest.into_iter().map(exponent::to_unit).collect();
        }
        scales.apply(transpose, true)?;
        let sizes = Sizes::of(transpose)?;
        (scales.largest, scales.norm) = (sizes.largest().into(), sizes.norm.into());
        Ok(scales)
    }

    /// Replaces a copy of A by S, or one of Aᵀ by Sᵀ.
    pub fn apply<T: Real>(&self, copy: &mut ArrayMut<T>, transposed: bool) -> Result<()> {
        if self.rows.iter().chain(&self.columns).all(|&e| e == 0) {
            return Ok(());
        }
        let (down, across) = match transposed {
            true => (&self.columns, &self.rows),
            false => (&self.rows, &self.columns),
        };
        cyclic::update(copy, |i, j, x| {
            *x = exponent::shifted(*x, down[i] + across[j])
        })
    }
}

struct Sizes<T> {
    /// The largest magnitude in each row, and then in each column.
    maxima: Vec<T>,
    norm: T,
}

impl<T: Real> Sizes<T> {
    /// Collective. Those of a square matrix, from its transpose.
    fn of(transpose: &mut ArrayMut<T>) -> Result<Self> {
        let (job, info) = (transpose.job(), transpose.info().clone());
        let (mut maxima, mut sums) = (vec![T::zero(); 2 * info.rows], vec![T::zero(); info.rows]);
        let mut own_columns = vec![T::zero(); info.local_rows];
        cyclic::each_column(transpose, |i, row, _| {
            (maxima[i], sums[i]) = magnitudes(row);
            for (most, x) in own_columns.iter_mut().zip(row) {
                *most = if x.abs() > *most { x.abs() } else { *most };
            }
        })?;
        if let Some([down, _]) = info.cyclic {
            for (j, most) in own_columns.into_iter().enumerate() {
                maxima[info.rows + down.global(j)] = most;
            }
        }
        job.max(&mut maxima)?;
        job.sum(&mut sums)?;
        let norm = magnitudes(&sums).0;
        Ok(Self { maxima, norm })
    }

    fn largest(&self) -> T {
        magnitudes(&self.maxima).0
    }

    fn are_even(&self) -> bool {
        let least = self.largest() / T::of(MOST_SPREAD);
        operand::safe_range().contains(&self.largest()) && self.maxima.iter().all(|&x| x >= least)
    }
}
