//! Combines the magnitudes along some consecutive axes of an array, in `f64`.

use std::ops::Range;

use alchemist_sdk::{Buffer, Csr, Job, Part, Real, Result};

use crate::{rows, sparse};

/// Terms that are combined side by side, so that the compiler can vectorise.
const LANES: usize = 8;
/// Longer runs are halved, so that the error of a sum grows as the logarithm of their length.
const LONGEST_RUN: usize = 32 * LANES;

/// How terms, none of them negative, are combined. NaN propagates.
pub trait Combine {
    const NONE: f64;
    fn two(x: f64, y: f64) -> f64;
    /// Collective. None of `values` is NaN.
    fn over_ranks(job: &Job, values: &mut [f64]) -> Result<()>;
}

macro_rules! combine {
    ($name:ident, $collective:ident, $none:expr, |$x:ident, $y:ident| $two:expr) => {
        pub enum $name {}
        impl Combine for $name {
            const NONE: f64 = $none;
            #[inline]
            fn two($x: f64, $y: f64) -> f64 {
                $two
            }
            fn over_ranks(job: &Job, values: &mut [f64]) -> Result<()> {
                job.$collective(values)
            }
        }
    };
}
combine!(Sum, sum, 0.0, |x, y| x + y);
combine!(Most, max, 0.0, |x, y| if y > x || y.is_nan() {
    y
} else {
    x
});
combine!(Least, min, f64::INFINITY, |x, y| if y < x || y.is_nan() {
    y
} else {
    x
});

/// The vectors of an array that lie along some of its axes.
pub struct Vectors<'a, 'j, T> {
    pub array: &'a Part<'j, T>,
    /// Whether they include the first axis. Then every rank gets all the results, and else those
    /// of its own rows.
    pub across_ranks: bool,
    /// The other axes, as three: those before the vectors', theirs, and those after.
    before: usize,
    along: usize,
    after: usize,
}

impl<'a, 'j, T: Real> Vectors<'a, 'j, T> {
    pub fn new(array: &'a Part<'j, T>, axes: Range<usize>) -> Self {
        let shape = &array.info().shape;
        let size = |axes: Range<usize>| {
            axes.filter(|&axis| axis > 0)
                .map(|axis| shape[axis])
                .product()
        };
        Self {
            array,
            across_ranks: axes.start == 0,
            before: size(0..axes.start),
            along: size(axes.clone()),
            after: size(axes.end..shape.len()),
        }
    }

    /// Collective. For each vector, combines `term` of its number and each magnitude.
    pub fn fold<C: Combine>(&self, term: impl Fn(usize, f64) -> f64) -> Result<Buffer<'j, f64>> {
        let (job, info, each) = (
            self.array.job(),
            self.array.info(),
            self.before * self.after,
        );
        let mut results = job.buffer(
            each * if self.across_ranks {
                1
            } else {
                info.local_rows
            },
        )?;
        results.fill(C::NONE);
        let mut recent = job.buffer(if self.across_ranks { each } else { 0 })?;
        if self.array.is_sparse() {
            self.fold_entries::<C>(&mut results, &mut recent, &term)?;
        } else if info.columns > 0 {
            rows::walk(self.array, |start, rows| {
                let values = rows.as_slice().expect("row-major");
                if self.across_ranks {
                    recent.fill(C::NONE);
                    self.fold_block::<C>(values, 0, &mut recent, &term);
                    (results.iter_mut().zip(&*recent)).for_each(|(x, &y)| *x = C::two(*x, y));
                } else {
                    let firsts = (start * each..).step_by(self.after);
                    for (first, block) in firsts.zip(values.chunks(self.along * self.after)) {
                        let results = &mut results[first..first + self.after];
                        self.fold_block::<C>(block, first, results, &term);
                    }
                }
                Ok(())
            })?;
        }
        if self.across_ranks {
            if info.stored_rows < info.rows && info.columns > 0 {
                // Any number of zeros gives the same norm as one.
                (results.iter_mut().enumerate()).for_each(|(i, x)| *x = C::two(*x, term(i, 0.0)));
            }
            combine_ranks::<C>(job, &mut results)?;
        }
        Ok(results)
    }

    /// Combines a sparse array's entries into `results`, and a zero for each vector that has any.
    /// Across ranks, `recent` is as long.
    fn fold_entries<C: Combine>(
        &self,
        results: &mut [f64],
        recent: &mut [f64],
        term: &impl Fn(usize, f64) -> f64,
    ) -> Result<()> {
        let (each, mut length) = (self.before * self.after, self.along);
        let mut counts = self.array.job().buffer::<i64>(results.len())?;
        let vector = |j: usize| j / (self.along * self.after) * self.after + j % self.after;
        sparse::walk(self.array, |start, rows| {
            let mut fold = |rows: Csr<T>, first: usize, results: &mut [f64]| {
                if let [result] = results {
                    *result = fold_run::<C, T>(&rows.values[rows.entries()], &|x| term(first, x));
                    return counts[first] += rows.entries().len() as i64;
                }
                for entry in rows.entries() {
                    let (i, x) = (vector(rows.indices.get(entry)), rows.values[entry].into());
                    results[i] = C::two(results[i], term(first + i, x.abs()));
                    counts[first + i] += 1;
                }
            };
            if self.across_ranks {
                recent.fill(C::NONE);
                fold(rows, 0, recent);
                (results.iter_mut().zip(&*recent)).for_each(|(x, &y)| *x = C::two(*x, y));
            } else {
                for (i, first) in (0..rows.rows()).map(|i| (i, (start + i) * each)) {
                    fold(
                        rows.slice(i..i + 1),
                        first,
                        &mut results[first..first + each],
                    );
                }
            }
            Ok(())
        })?;
        if self.across_ranks {
            length = length.saturating_mul(self.array.info().local_rows);
        }
        for i in (0..results.len()).filter(|&i| (counts[i] as usize) < length) {
            results[i] = C::two(results[i], term(i, 0.0));
        }
        Ok(())
    }

    /// Combines the rows of `block` into `results`, which are those of the vectors from `first`.
    fn fold_block<C: Combine>(
        &self,
        block: &[T],
        first: usize,
        results: &mut [f64],
        term: &impl Fn(usize, f64) -> f64,
    ) {
        if let [result] = results {
            *result = fold_run::<C, T>(block, &|x| term(first, x));
            return;
        }
        for row in block.chunks(self.after) {
            for (i, (result, &x)) in results.iter_mut().zip(row).enumerate() {
                *result = C::two(*result, term(first + i, x.into().abs()));
            }
        }
    }
}

/// Combines `term` of each magnitude.
pub fn fold_run<C: Combine, T: Real>(values: &[T], term: &impl Fn(f64) -> f64) -> f64 {
    if values.len() > LONGEST_RUN {
        let (left, right) = values.split_at((values.len() / 2).next_multiple_of(LANES));
        return C::two(fold_run::<C, T>(left, term), fold_run::<C, T>(right, term));
    }
    let ((groups, rest), mut lanes) = (values.as_chunks::<LANES>(), [C::NONE; LANES]);
    for group in groups {
        for (lane, &x) in lanes.iter_mut().zip(group) {
            *lane = C::two(*lane, term(x.into().abs()));
        }
    }
    let rest = rest.iter().map(|&x| term(x.into().abs()));
    lanes.into_iter().chain(rest).fold(C::NONE, C::two)
}

/// Collective. MPI's maximum and minimum may lose a NaN, so those travel apart.
fn combine_ranks<C: Combine>(job: &Job, values: &mut [f64]) -> Result<()> {
    let mut spoiled = job.buffer::<u8>(values.len())?;
    for (x, spoiled) in values.iter_mut().zip(&mut *spoiled) {
        if x.is_nan() {
            (*x, *spoiled) = (C::NONE, 1);
        }
    }
    job.max(&mut spoiled)?;
    C::over_ranks(job, values)?;
    for (x, _) in (values.iter_mut().zip(&*spoiled)).filter(|(_, spoiled)| **spoiled > 0) {
        *x = f64::NAN;
    }
    Ok(())
}
