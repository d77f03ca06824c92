//! Y = (X − centre) W + offset, computed in `f64`: 2k flops an entry of X, and no message.
//!
//! Dense rows are centred before the product, so a huge centre cancels no digits.

use std::sync::atomic::{AtomicBool, Ordering};

use alchemist_dense::native::{blas, threads};
use alchemist_dense::{in_real_type, vectorised};
use alchemist_samples::{Rows, Samples, Sweep};
use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2};
use alchemist_sdk::{
    Array, ArrayMut, Buffer, Element, Error, Job, Parameter, Real, Result, Routine,
};

use crate::input;

/// The scores of a step are at most this many, unless it has the fewest rows.
const STEP_SCORES: usize = 1 << 16;
const FEWEST_ROWS: usize = 16;

pub fn parameters() -> [Parameter; 3] {
    let centre = "What is taken from each row of x. A column where it is NaN is not read.";
    [
        Parameter::array("matrix", "A row, or one number, for each column of x."),
        Parameter::array("centre", centre).optional(),
        Parameter::array("offset", "One number, or one for each column of matrix.").optional(),
    ]
}

pub fn routine() -> Routine {
    let help = "y = (x - centre) @ matrix + offset, with the type and the keys of x.";
    let routine = Routine::new("affine", help, |job| {
        threads::set(job.threads());
        let x: Array = job.argument("x")?;
        in_real_type!(x => run(job, &x))
    });
    let routine = routine.pure().parameter(input::x_parameter());
    parameters().into_iter().fold(routine, Routine::parameter)
}

fn run<T: Real>(job: &Job, x: &Array) -> Result<()> {
    let samples = Samples::<T>::of(x, "apply a model")?;
    let map = Affine::read(&samples)?;
    let matrix: Array = job.argument("matrix")?;
    let y = map.apply(&samples, &matrix.info().shape[1..], |scores, to| {
        (to.iter_mut().zip(scores)).for_each(|(to, &score)| *to = T::of(score));
    })?;
    samples.output("y", y)
}

pub struct Affine<'j> {
    /// Row-major, with a row for each feature.
    matrix: Buffer<'j, f64>,
    centre: Buffer<'j, f64>,
    /// For sparse samples, it includes the product of the centre.
    offset: Buffer<'j, f64>,
}

impl<'j> Affine<'j> {
    /// Collective. From the arguments of `parameters`.
    pub fn read<T: Real>(samples: &Samples<'j, T>) -> Result<Self> {
        let (job, n) = (samples.job(), samples.features());
        let matrix: Array = job.argument("matrix")?;
        let (shape, k) = (&matrix.info().shape, matrix.info().columns);
        if shape.first() != Some(&n) {
            return Err(Error::input(format!(
                "X has {n} features, but the model's matrix has shape {shape:?}"
            )));
        }
        let mut offset = job.buffer(k)?;
        if let Some(given) = job.argument::<Option<Array>>("offset")? {
            let is_one = given.info().shape.is_empty();
            let values = input::whole(
                &given,
                "offset",
                if is_one {
                    &[]
                } else {
                    std::slice::from_ref(&k)
                },
            )?;
            (offset.iter_mut().zip(values.iter().cycle())).for_each(|(to, &x)| *to = x);
        }
        let centre = input::small(job, "centre", &[n])?.map_or_else(|| job.buffer(n), Ok)?;
        let matrix = input::whole(&matrix, "matrix", shape)?;
        Ok(Self::new(samples, matrix, centre, offset))
    }

    /// Collective. Gives the inner products with the rows of `components`, times `scale`.
    pub fn projection<T: Real, U>(
        samples: &Samples<'j, T>,
        components: &Array<'j, U>,
        centre: Buffer<'j, f64>,
        scale: f64,
    ) -> Result<Self> {
        let (job, k, n) = (samples.job(), components.info().rows, samples.features());
        let (rows, mut matrix) = (
            input::whole(components, "components", &[k, n])?,
            job.buffer(n * k)?,
        );
        (matrix.iter_mut().enumerate())
            .for_each(|(at, to)| *to = rows[at % k * n + at / k] * scale);
        Ok(Self::new(samples, matrix, centre, job.buffer(k)?))
    }

    pub fn new<T: Real>(
        samples: &Samples<T>,
        mut matrix: Buffer<'j, f64>,
        centre: Buffer<'j, f64>,
        mut offset: Buffer<'j, f64>,
    ) -> Self {
        for (row, &centre) in matrix.chunks_mut(offset.len().max(1)).zip(&*centre) {
            if centre.is_nan() {
                row.fill(0.0);
            } else if samples.is_sparse() {
                (offset.iter_mut().zip(row)).for_each(|(offset, w)| *offset -= centre * *w);
            }
        }
        Self {
            matrix,
            centre,
            offset,
        }
    }

    /// How many scores a sample has.
    pub fn width(&self) -> usize {
        self.offset.len()
    }

    /// Collective. An array with a row of `row_shape` for each sample, which `finish` fills from
    /// its scores. Refuses NaN and infinity.
    pub fn apply<T: Real, U: Element>(
        &self,
        samples: &Samples<'j, T>,
        row_shape: &[usize],
        finish: impl Fn(&[f64], &mut [U]) + Sync,
    ) -> Result<ArrayMut<'j, U>> {
        let mut y = samples.zeros(row_shape)?;
        let (map, k, width) = (self.map(), self.width(), y.info().columns);
        let (sweep, is_finite) = (self.sweep(samples), AtomicBool::new(true));
        sweep.writing(&mut y).reporting(0.0..1.0).run(|step| {
            let Some((scores, _)) = map.scores(step.rows, step.scratch)? else {
                is_finite.store(false, Ordering::Relaxed);
                return Ok(());
            };
            for (i, to) in step.output.chunks_mut(width.max(1)).enumerate() {
                finish(&scores[i * k..][..k], to);
            }
            Ok(())
        })?;
        self.conclude(samples, is_finite.into_inner()).map(|()| y)
    }

    /// A sweep whose steps have the scratch for `Map::scores`.
    pub fn sweep<'a, T: Real>(&self, samples: &'a Samples<'j, T>) -> Sweep<'a, 'j, T> {
        let (n, k) = (self.centre.len(), self.width());
        let height = (STEP_SCORES / k.max(1))
            .max(FEWEST_ROWS)
            .min(samples.height());
        let height = height.min(samples.x.info().local_rows);
        let scratch = height * (k + if samples.is_sparse() { 0 } else { n });
        let flops = 2.0 * samples.entries() * k as f64;
        samples.job().note("affine map", flops);
        Sweep::over(samples)
            .height(height)
            .scratch(scratch)
            .effort(k)
    }

    /// Collective. Fails unless each rank found that all it read `is_finite`.
    pub fn conclude<T: Real>(&self, samples: &Samples<T>, is_finite: bool) -> Result<()> {
        match samples.job().all(is_finite)? {
            true => Ok(()),
            false => Err(samples.refusal_of(|j, _| !self.centre[j].is_nan())?),
        }
    }

    pub fn map(&self) -> Map<'_> {
        let shape = (self.centre.len(), self.width());
        Map {
            matrix: ArrayView2::from_shape(shape, &self.matrix).expect("it has this size"),
            centre: &self.centre,
            offset: &self.offset,
        }
    }
}

/// An [`Affine`] in a form that threads can share.
#[derive(Clone, Copy)]
pub struct Map<'a> {
    pub matrix: ArrayView2<'a, f64>,
    pub centre: &'a [f64],
    offset: &'a [f64],
}

impl Map<'_> {
    /// The scores of `rows`, and if they are dense, their deviations from the centre. Both are
    /// row-major. `None` if a value is not finite.
    pub fn scores<'s, T: Real>(
        self,
        rows: Rows<T>,
        scratch: &'s mut [f64],
    ) -> Result<Option<(&'s mut [f64], &'s mut [f64])>> {
        let ((n, k), count, mut is_finite) = (self.matrix.dim(), rows.count(), true);
        let (scores, rest) = scratch.split_at_mut(count * k);
        (scores.chunks_mut(k.max(1))).for_each(|row| row.copy_from_slice(self.offset));
        if let Rows::Sparse(rows) = rows {
            let matrix = self.matrix.to_slice().expect("row-major");
            for i in 0..count {
                for (j, x) in rows.row(i).filter(|&(j, _)| !self.centre[j].is_nan()) {
                    is_finite &= x.is_finite();
                    let terms = scores[i * k..][..k].iter_mut().zip(&matrix[j * k..]);
                    terms.for_each(|(score, w)| *score += x.into() * w);
                }
            }
            return Ok(is_finite.then_some((scores, &mut [])));
        }
        let centred = &mut rest[..count * n];
        let is_finite = vectorised(
            #[inline(always)]
            || {
                let mut is_finite = true;
                for (row, to) in rows.values().chunks(n).zip(centred.chunks_mut(n)) {
                    for ((to, &x), centre) in to.iter_mut().zip(row).zip(self.centre) {
                        *to = if centre.is_nan() {
                            0.0
                        } else {
                            x.into() - centre
                        };
                        is_finite &= to.is_finite();
                    }
                }
                is_finite
            },
        );
        let a = ArrayView2::from_shape((count, n), &*centred).expect("it has this size");
        let c = ArrayViewMut2::from_shape((count, k), &mut *scores).expect("it has this size");
        blas::gemm(1.0, a, self.matrix, 1.0, c)?;
        Ok(is_finite.then_some((scores, centred)))
    }
}
