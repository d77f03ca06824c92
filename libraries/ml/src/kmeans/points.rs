//! Points, dense or sparse, and their distances from centres.

use std::array;
use std::hint::black_box;

use alchemist_dense::vectorised;
use alchemist_sdk::Real;

/// Sums that are kept apart, so that the compiler may put them in several vector registers.
const LANES: usize = 16;

/// The samples of one step.
pub enum Points<'s> {
    Dense {
        values: &'s [f64],
        n: usize,
    },
    Sparse {
        starts: Vec<usize>,
        columns: Vec<usize>,
        values: Vec<f64>,
    },
}

#[derive(Clone, Copy)]
pub enum Point<'a> {
    Dense(&'a [f64]),
    Sparse(&'a [usize], &'a [f64]),
}

impl Points<'_> {
    pub fn get(&self, i: usize) -> Point<'_> {
        match self {
            Self::Dense { values, n } => Point::Dense(&values[i * n..][..*n]),
            Self::Sparse {
                starts,
                columns,
                values,
            } => {
                let entries = starts[i]..starts[i + 1];
                Point::Sparse(&columns[entries.clone()], &values[entries])
            }
        }
    }
}

impl Point<'_> {
    /// Adds `weight` times itself to `sum`. A dense point counts from `centre`, so that the sum
    /// holds no huge mean.
    pub fn add_to(self, sum: &mut [f64], weight: f64, centre: &[f64]) {
        match self {
            Self::Dense(values) => vectorised(
                #[inline(always)]
                || {
                    for ((sum, x), centre) in sum.iter_mut().zip(values).zip(centre) {
                        *sum += weight * (x - centre);
                    }
                },
            ),
            Self::Sparse(columns, values) => {
                (columns.iter().zip(values)).for_each(|(&j, x)| sum[j] += weight * x);
            }
        }
    }

    /// Sets a row of zeros to itself.
    pub fn write(self, row: &mut [f64]) {
        match self {
            Self::Dense(values) => row.copy_from_slice(values),
            Self::Sparse(..) => self.add_to(row, 1.0, &[]),
        }
    }
}

/// Dense rows, from which to measure points.
pub struct Centres<'a> {
    pub values: &'a [f64],
    pub n: usize,
    /// The squared lengths, summed in order, so that a sparse point's distance from itself is 0.
    pub lengths: Vec<f64>,
}

impl<'a> Centres<'a> {
    pub fn new(values: &'a [f64], n: usize) -> Self {
        let length = |row: &[f64]| row.iter().map(|x| x * x).sum();
        let lengths = values.chunks(n).map(length).collect();
        Self { values, n, lengths }
    }

    pub fn count(&self) -> usize {
        self.lengths.len()
    }

    pub fn get(&self, c: usize) -> &'a [f64] {
        &self.values[c * self.n..][..self.n]
    }

    /// From differences, so that nothing cancels among a point's own entries.
    pub fn squared_distance(&self, c: usize, point: Point) -> f64 {
        let centre = self.get(c);
        match point {
            Point::Dense(values) => squared_distance(values, centre),
            Point::Sparse(columns, values) => {
                let (mut stored, mut covered) = (0.0, 0.0);
                for (&j, x) in columns.iter().zip(values) {
                    stored += (x - centre[j]) * (x - centre[j]);
                    covered += centre[j] * centre[j];
                }
                stored + (self.lengths[c] - covered).max(0.0)
            }
        }
    }
}

pub fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    vectorised(
        #[inline(always)]
        || sum_of_squares(a, b, |x, y| x - y),
    )
}

pub fn squared_length(a: &[f64]) -> f64 {
    vectorised(
        #[inline(always)]
        || sum_of_squares(a, a, |x, _| x),
    )
}

#[inline(always)]
pub fn sum_of_squares<T: Real>(a: &[T], b: &[T], root: impl Fn(T, T) -> T) -> T {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut total = T::zero();
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        total += root(a, b) * root(a, b);
    }
    if a.is_empty() {
        return total;
    }
    let mut sums = [T::zero(); LANES];
    for (a, b) in a.iter().zip(b) {
        for i in 0..LANES {
            sums[i] += root(a[i], b[i]) * root(a[i], b[i]);
        }
    }
    // If the compiler sees the last additions, it fits the loop to them and halves its vectors.
    let s: [T; LANES / 2] = black_box(array::from_fn(|i| sums[i] + sums[i + LANES / 2]));
    total + (((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7])))
}
