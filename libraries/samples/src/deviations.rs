//! The means and spreads of columns, by the corrected two-pass algorithm (Chan, Golub and LeVeque,
//! 1983). [`Extremes`] is its first pass, and this the second.

use alchemist_dense::matrix::{self, Matrix};
use alchemist_dense::native::blas;
use alchemist_dense::{rows, vectorised};
use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2};
use alchemist_sdk::{Array, Buffer, Job, Layout, Part, Real, Result};

use crate::{Extremes, Rows, Samples, Sweep, column_sums};

/// Columns that are multiplied by `scale`, and from which a centre is then taken.
pub struct Deviations<'j> {
    job: &'j Job,
    pub scale: Buffer<'j, f64>,
    /// The centre is the sum of these two, and so has more digits than one number holds.
    rough: Buffer<'j, f64>,
    fine: Buffer<'j, f64>,
    /// The weighted sum of each column's squared deviations.
    pub squares: Buffer<'j, f64>,
    /// The weight of the values that count in each column.
    pub weight: Buffer<'j, f64>,
}

impl<'j> Deviations<'j> {
    /// Collective. From each column's mean. Those of a constant column are exactly zero.
    pub fn from_mean<T: Real>(samples: &Samples<'j, T>, extremes: &Extremes) -> Result<Self> {
        let mut deviations = Self::unmeasured(samples, extremes, true)?;
        let (scale, rough) = (&*extremes.scale, &*extremes.rough);
        let skips_nan = extremes.skips_nan;
        let moments = column_sums(samples, |j, x| {
            let deviation = if skips_nan && x.is_nan() {
                0.0
            } else {
                x * scale[j] - rough[j]
            };
            [deviation, deviation * deviation]
        })?;
        for (j, &[first, second]) in moments.as_chunks().0.iter().enumerate() {
            deviations.correct(j, first, second);
        }
        Ok(deviations)
    }

    /// Collective. As `from_mean` and then `gram`, in one pass.
    pub fn with_gram<T: Real>(
        samples: &Samples<'j, T>,
        extremes: &Extremes,
    ) -> Result<(Self, Matrix<'j, f64>)> {
        let mut deviations = Self::unmeasured(samples, extremes, true)?;
        let (mut gram, firsts) = deviations.products(samples)?;
        let mut products = gram.view_mut();
        for (j, &first) in firsts.iter().enumerate() {
            deviations.correct(j, first, products[(j, j)]);
            (0..j).for_each(|i| products[(i, j)] -= firsts[i] * deviations.fine[j]);
            products[(j, j)] = deviations.squares[j];
        }
        matrix::mirror_upper(products);
        Ok((deviations, gram))
    }

    /// Collective. From zero.
    pub fn from_zero<T: Real>(samples: &Samples<'j, T>, extremes: &Extremes) -> Result<Self> {
        let mut deviations = Self::unmeasured(samples, extremes, false)?;
        let scale = &*extremes.scale;
        deviations.squares = column_sums(samples, |j, x| [(x * scale[j]).powi(2)])?;
        Ok(deviations)
    }

    /// Collective. DᵀWD, for the deviations D of dense samples and their weights W, with no copy.
    pub fn gram<T: Real>(&self, samples: &Samples<'j, T>) -> Result<Matrix<'j, f64>> {
        let mut gram = self.products(samples)?.0;
        matrix::mirror_upper(gram.view_mut());
        Ok(gram)
    }

    /// Collective. The upper triangle of `gram`, and the weighted sum of each column's deviations.
    fn products<T: Real>(&self, samples: &Samples<'j, T>) -> Result<(Matrix<'j, f64>, Vec<f64>)> {
        let (n, rule) = (samples.features(), self.rule());
        let height = rows::IN_CACHE.min(samples.x.info().local_rows);
        let sweep = Sweep::over(samples).height(height).scratch(height * n);
        let sums = sweep
            .effort(n)
            .reporting(0.1..0.9)
            .sum((n + 1) * n, |step| {
                let Rows::Dense(rows) = step.rows else {
                    unreachable!("the samples are dense");
                };
                let (products, firsts) = step.sum.split_at_mut(n * n);
                let (centred, values) = (&mut step.scratch[..rows.len()], rows.to_slice());
                let pairs = values.expect("row-major").chunks(n.max(1));
                let pairs = pairs.zip(centred.chunks_mut(n.max(1)));
                vectorised(
                    #[inline(always)]
                    || {
                        for (i, (row, to)) in pairs.enumerate() {
                            let root = step.weights.map_or(1.0, |weights| weights[i].sqrt());
                            for ((to, first), x) in
                                to.iter_mut().zip(&mut *firsts).zip(rule.of(0, row))
                            {
                                *to = root * x;
                                *first += root * *to;
                            }
                        }
                    },
                );
                blas::add_gram(
                    ArrayView2::from_shape(rows.dim(), centred).expect("it has this size"),
                    ArrayViewMut2::from_shape((n, n), products).expect("it has this size"),
                )
            })?;
        let products = ArrayView2::from_shape((n, n), &sums[..n * n]).expect("it has this size");
        let gram = Matrix::copy_of(samples.job(), products)?;
        Ok((gram, sums[n * n..].to_vec()))
    }

    /// From the sums of a column's deviations from its rough centre, and of their squares.
    fn correct(&mut self, j: usize, first: f64, second: f64) {
        let fine = first / self.weight[j];
        self.fine[j] = if fine.is_finite() { fine } else { 0.0 };
        let corrected = second - first * self.fine[j];
        self.squares[j] = if corrected < 0.0 { 0.0 } else { corrected };
    }

    fn unmeasured<T: Real>(
        samples: &Samples<'j, T>,
        extremes: &Extremes,
        is_centred: bool,
    ) -> Result<Self> {
        let zeros = || samples.job().buffer(samples.features());
        let copy = |values: &[f64]| {
            let mut copy = zeros()?;
            copy.copy_from_slice(values);
            Ok(copy)
        };
        Ok(Self {
            job: samples.job(),
            scale: copy(&extremes.scale)?,
            rough: if is_centred {
                copy(&extremes.rough)?
            } else {
                zeros()?
            },
            fine: zeros()?,
            squares: zeros()?,
            weight: copy(&extremes.weight)?,
        })
    }

    /// In the column's own units.
    pub fn centre(&self, column: usize) -> f64 {
        (self.rough[column] + self.fine[column]) / self.scale[column]
    }

    /// All the centres.
    pub fn centres(&self) -> Result<Buffer<'j, f64>> {
        let mut centres = self.job.buffer(self.scale.len())?;
        (centres.iter_mut().enumerate()).for_each(|(j, to)| *to = self.centre(j));
        Ok(centres)
    }

    /// The root of the mean squared deviation, in the column's own units.
    pub fn spread(&self, column: usize) -> f64 {
        (self.squares[column] / self.weight[column]).sqrt() / self.scale[column]
    }

    /// Collective. The deviations of all of `a`.
    pub fn copy_of<T: Real>(&self, a: &Part<'j, T>) -> Result<Array<'j>> {
        let mut copy = a.job().zeros::<f64>(&a.info().shape, Layout::rows_of(a))?;
        rows::zip_mut(a, &mut copy, |rows, to| {
            self.write(rows, to);
            Ok(())
        })?;
        Ok(copy.freeze().untyped())
    }

    /// Fills `to` with the deviations of `rows`.
    fn write<T: Real>(&self, rows: ArrayView2<T>, mut to: ArrayViewMut2<f64>) {
        for (row, to) in rows.rows().into_iter().zip(to.rows_mut()) {
            let deviations = self.rule().of(0, row.to_slice().expect("row-major"));
            let to = to.into_slice().expect("row-major");
            to.iter_mut().zip(deviations).for_each(|(to, x)| *to = x);
        }
    }

    pub(crate) fn rule(&self) -> Rule<'_> {
        Rule {
            scale: &self.scale,
            rough: &self.rough,
            fine: &self.fine,
        }
    }
}

/// How values become [`Deviations`], in a form that threads can share.
#[derive(Clone, Copy)]
pub struct Rule<'a> {
    scale: &'a [f64],
    rough: &'a [f64],
    fine: &'a [f64],
}

impl Rule<'_> {
    /// The deviations of a part of a row that starts at column `first`.
    #[inline(always)]
    pub fn of<T: Real>(self, first: usize, row: &[T]) -> impl Iterator<Item = f64> {
        let centres = self.rough[first..].iter().zip(&self.fine[first..]);
        let columns = row.iter().zip(&self.scale[first..]).zip(centres);
        columns.map(|((&x, scale), (rough, fine))| x.into() * scale - rough - fine)
    }
}
