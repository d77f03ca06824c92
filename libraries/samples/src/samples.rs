//! The stored rows of an argument, as observations with weights.

use alchemist_dense::operand::{self, Operand};
use alchemist_dense::{budget, rows, sparse};
use alchemist_sdk::{Array, ArrayMut, Element, Error, Job, Layout, Real, Result};

use crate::Sweep;
use crate::piece::{Pinned, Rows};

/// Elements in a step of a sweep: as `f64`, half of a small second-level cache.
const STEP_ELEMENTS: usize = 1 << 15;
/// Very wide samples come fewer at a time, so that scratch for a step stays a few megabytes.
const MOST_STEP_ELEMENTS: usize = 1 << 19;
/// Fewer elements than this take less time than starting a thread.
pub(crate) const LEAST_FOR_A_THREAD: usize = 1 << 15;
/// The threads' workspace may be this many times smaller than the rank's part of the matrix.
const PART_OVER_WORKSPACE: usize = 8;

pub struct Samples<'j, T> {
    /// The stored rows, numbered from 0.
    pub x: Array<'j, T>,
    /// One for each row of `x`, in its place. Without them, each row weighs 1.
    pub weights: Option<Array<'j, f64>>,
    pub total_weight: f64,
    argument: &'j Array<'j>,
    /// What a bad value prevents.
    act: &'static str,
}

impl<'j, T: Real> Samples<'j, T> {
    /// Collective. The rows of a matrix that is not empty, with which to `act`. It reads no value.
    pub fn of(argument: &'j Array<'j>, act: &'static str) -> Result<Self> {
        let info = argument.info();
        if info.shape.len() != 2 {
            return Err(Error::input(format!(
                "cannot {act} with an array of shape {:?}; reshape it to a matrix with a row for \
                 each sample",
                info.shape
            )));
        }
        if info.stored_rows == 0 || info.columns == 0 {
            return Err(Error::input(format!(
                "cannot {act} with {} samples of {} features; at least 1 of each is needed",
                info.stored_rows, info.columns
            )));
        }
        Self::of_any_shape(argument, act)
    }

    /// Collective. As `of`, where the features are all the other axes. A sparse vector becomes
    /// dense.
    pub fn of_any_shape(argument: &'j Array<'j>, act: &'static str) -> Result<Self> {
        let is_sparse = argument.is_sparse() && argument.info().shape.len() > 1;
        let x = argument.convert(Layout::rows()).stored_rows(true);
        Ok(Self {
            x: x.sparse(is_sparse).shared()?,
            weights: None,
            total_weight: argument.info().stored_rows as f64,
            argument,
            act,
        })
    }

    /// Collective. With the weights of an argument, if it was given.
    pub fn weighted(self, argument: Option<Array<'j>>) -> Result<Self> {
        let Some(argument) = argument else {
            return Ok(self);
        };
        if argument.info().shape.len() != 1 {
            return Err(Error::input(format!(
                "the sample weights must be a vector, but their shape is {:?}",
                argument.info().shape
            )));
        }
        let is_bad = |weight: f64| !(0.0..f64::INFINITY).contains(&weight);
        let weights = self.aligned(&argument, "sample_weight", is_bad, |(row, _), weight| {
            let kind = if weight < 0.0 {
                "negative"
            } else {
                "not finite"
            };
            format!(
                "the sample weight of row {row} is {kind} ({weight}); weights must be finite and \
                 at least 0"
            )
        })?;
        self.with_weights(weights)
    }

    /// Collective. With `weights` that lie as `x` does, and are finite and not negative.
    pub fn with_weights(mut self, weights: Array<'j, f64>) -> Result<Self> {
        let mut total = [0.0];
        rows::walk(&weights, |_, weights| {
            total[0] += weights.sum();
            Ok(())
        })?;
        self.job().sum(&mut total)?;
        (self.weights, self.total_weight) = (Some(weights), total[0]);
        match total[0] {
            0.0 => Err(Error::input(
                "the sample weights are all zero; at least one weight must be positive",
            )),
            f64::INFINITY => Err(Error::input(
                "the sum of the sample weights is too large for float64; scale them down",
            )),
            _ => Ok(self),
        }
    }

    /// Collective. The rows of another argument that belong with the samples, in their places.
    /// Refuses NaN and infinity.
    pub fn paired(&self, other: &Array<'j>, name: &str) -> Result<Array<'j, f64>> {
        let is_bad = |value: f64| !value.is_finite();
        self.aligned(other, name, is_bad, |(row, column), value| {
            let value = if value.is_nan() { "NaN" } else { "infinity" };
            let column = match other.info().shape.len() {
                1 => String::new(),
                _ => format!(", column {column}"),
            };
            format!(
                "cannot {} with {value} in {name} at row {row}{column}; drop or fill such values \
                 first",
                self.act
            )
        })
    }

    /// Collective. Fails with the `complaint` about the first value that `is_bad`.
    fn aligned(
        &self,
        other: &Array<'j>,
        name: &str,
        is_bad: impl Fn(f64) -> bool,
        complaint: impl Fn((usize, usize), f64) -> String,
    ) -> Result<Array<'j, f64>> {
        let (shape, wanted) = (&other.info().shape, self.argument.info().rows);
        if shape.first() != Some(&wanted) {
            return Err(Error::input(format!(
                "{name} has shape {shape:?}, but X has {wanted} rows; it needs one for each"
            )));
        }
        let placed = other.convert(Layout::rows_of(self.argument));
        let (placed, mut first) = (placed.shared::<f64>()?, None);
        rows::walk(&placed, |start, rows| {
            let values = rows.to_slice().expect("row-major");
            if let (None, Some(at)) = (first, values.iter().position(|&x| is_bad(x))) {
                let row = placed.positions(start + at / rows.ncols())?.start;
                first = Some(((row, at % rows.ncols()), values[at]));
            }
            Ok(())
        })?;
        let mut row = [first.map_or(i64::MAX, |((row, _), _)| row as i64)];
        self.job().min(&mut row)?;
        // The other ranks stop at their next collective.
        if let Some((place, value)) = first.filter(|((own, _), _)| *own as i64 == row[0]) {
            return Err(Error::input(complaint(place, value)));
        }
        placed.convert(Layout::rows()).stored_rows(true).shared()
    }

    /// Collective. The error for a result that is not finite: the first NaN or infinity of the
    /// argument, or if it has none, an overflow.
    pub(crate) fn refusal(&self) -> Result<Error> {
        self.refusal_of(|_, _| true)
    }

    /// Collective. The same, for the first such value that `is_bad` in its column.
    pub fn refusal_of(&self, is_bad: impl Fn(usize, T) -> bool) -> Result<Error> {
        operand::name_first_value(self.argument, self.act, &|_, j, x| is_bad(j, x))
    }

    /// Collective. For a caller to whom NaN is a missing value.
    pub fn refuse_infinity(&self) -> Result<()> {
        match self.are_all(|x| !x.is_infinite())? {
            true => Ok(()),
            false => Err(self.refusal_of(|_, x| x.is_infinite())?),
        }
    }

    /// Collective. Whether every stored value `is_good`.
    pub(crate) fn are_all(&self, is_good: impl Fn(T) -> bool + Sync) -> Result<bool> {
        let bad = Sweep::over(self).sum(1, |step| {
            let values = step.rows.values().iter();
            step.sum[0] += values.filter(|&&x| !is_good(x)).count() as f64;
            Ok(())
        })?;
        Ok(bad[0] == 0.0)
    }

    /// Shows those of the `wanted` samples that are on this rank. Each is a position, in ascending
    /// order, and what to show with it.
    pub fn each_of<W>(
        &self,
        wanted: &[(usize, W)],
        mut visit: impl FnMut(&W, Rows<T>),
    ) -> Result<()> {
        sparse::each_run(&self.x, 0..self.x.info().local_rows, |run, first| {
            let before = |position: usize| wanted.partition_point(|(at, _)| *at < position);
            for (position, with) in &wanted[before(first)..before(first + run.len())] {
                visit(
                    with,
                    Pinned::at(&self.x, run.start + position - first)?
                        .rows()
                        .only(0),
                );
            }
            Ok(())
        })
    }

    /// Collective. Another handle to `x`, as a matrix for a factorisation. It must be finite.
    pub fn operand(&self) -> Result<Operand<'j, T>> {
        let shape = [self.count(), self.features()];
        self.x.reshape(&shape).map(Operand::computed)
    }

    pub fn job(&self) -> &'j Job {
        self.x.job()
    }

    pub fn count(&self) -> usize {
        self.x.info().rows
    }

    pub fn features(&self) -> usize {
        self.x.info().columns
    }

    pub fn is_sparse(&self) -> bool {
        self.x.is_sparse()
    }

    /// The values that are stored on all ranks.
    pub fn entries(&self) -> f64 {
        let dense = self.count() as f64 * self.features() as f64;
        (self.x.info().entries).map_or(dense, |entries| entries as f64)
    }

    /// The most rows in a step of a sweep, by default.
    pub fn height(&self) -> usize {
        match self.is_sparse() {
            true => rows::IN_CACHE,
            false => {
                let fitting = |elements: usize| elements / self.features().max(1);
                (fitting(STEP_ELEMENTS).clamp(16, 1024)).min(fitting(MOST_STEP_ELEMENTS).max(1))
            }
        }
    }

    /// How many threads should sweep this rank's rows, if each needs so many `f64` of `workspace`.
    pub fn threads(&self, workspace: usize) -> usize {
        let info = self.x.info();
        let elements = match self.is_sparse() {
            true => 2 * info.local_entries + info.local_rows,
            false => info.local_rows * info.columns,
        };
        let allowed = (elements / PART_OVER_WORKSPACE).max(budget::ALWAYS_SMALL);
        let fitting = allowed.min(budget::own_room::<f64>(self.job()) / 2) / workspace.max(1);
        (fitting.min(elements / LEAST_FOR_A_THREAD)).clamp(1, self.job().threads())
    }

    /// Collective. An array with a row of this shape for each sample, in its place.
    pub fn zeros<U: Element>(&self, row_shape: &[usize]) -> Result<ArrayMut<'j, U>> {
        let shape = [&[self.count()], row_shape].concat();
        self.job().zeros(&shape, Layout::rows_of(&self.x))
    }

    /// Outputs an array with a row for each sample, which takes its position and its key.
    pub fn output<U>(&self, name: &str, array: ArrayMut<U>) -> Result<()> {
        self.output_frozen(name, &array.freeze())
    }

    /// As `output`.
    pub fn output_frozen<U>(&self, name: &str, array: &Array<U>) -> Result<()> {
        self.job().output_rows_of(name, array, self.argument)
    }
}
