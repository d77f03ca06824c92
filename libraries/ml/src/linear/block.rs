//! The loops over a few rows, of either type and storage. All that calls them is in `f64` alone.

use alchemist_dense::native::blas;
use alchemist_dense::vectorised;
use alchemist_samples::Rows;
use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2};
use alchemist_sdk::{Csr, Real, Result};

pub enum Block<'a> {
    Single(Rows<'a, f32>),
    Double(Rows<'a, f64>),
}

/// Takes x to (x − `centre` − `rest`) `scale`, in each column.
#[derive(Clone, Copy)]
pub struct Map<'a> {
    pub centre: &'a [f64],
    pub rest: &'a [f64],
    pub scale: &'a [f64],
}

/// Rows less a centre. In sparse ones, it is taken from the stored entries alone.
pub enum Centred<'a> {
    Dense(ArrayView2<'a, f64>),
    Single(Csr<'a, f32>, Option<&'a [f64]>),
    Double(Csr<'a, f64>, Option<&'a [f64]>),
}

impl<'a> Block<'a> {
    /// Fills `to` with the mapped columns from `first` on, and row i times `factor(i)`.
    pub fn write(
        &self,
        (map, first): (Map, usize),
        factor: &dyn Fn(usize) -> f64,
        to: ArrayViewMut2<f64>,
    ) {
        match self {
            Self::Single(rows) => write(rows, (map, first), factor, to),
            Self::Double(rows) => write(rows, (map, first), factor, to),
        }
    }

    /// Dense rows go to `scratch`, unless they are of `f64` and there is no `centre`.
    pub fn centred<'b>(&self, centre: Option<&'b [f64]>, scratch: &'b mut [f64]) -> Centred<'b>
    where
        'a: 'b,
    {
        match (self, centre) {
            (&Self::Double(Rows::Dense(rows)), None) => Centred::Dense(rows.reborrow()),
            (&Self::Double(Rows::Dense(rows)), _) => Centred::Dense(widen(rows, centre, scratch)),
            (&Self::Single(Rows::Dense(rows)), _) => Centred::Dense(widen(rows, centre, scratch)),
            (&Self::Double(Rows::Sparse(rows)), _) => Centred::Double(rows, centre),
            (&Self::Single(Rows::Sparse(rows)), _) => Centred::Single(rows, centre),
        }
    }
}

impl Centred<'_> {
    /// C ← C + X B. Both are row-major, and of this `width`.
    pub fn add_product(&self, width: usize, b: &[f64], c: &mut [f64]) -> Result<()> {
        match *self {
            Self::Dense(x) => return blas::gemm(1.0, x, view(b, width), 1.0, view_mut(c, width)),
            Self::Single(x, centre) => gather((x, centre), width, b, c),
            Self::Double(x, centre) => gather((x, centre), width, b, c),
        }
        Ok(())
    }

    /// C ← C + XᵀB, likewise.
    pub fn add_transposed(&self, width: usize, b: &[f64], c: &mut [f64]) -> Result<()> {
        match *self {
            Self::Dense(x) => {
                return blas::gemm(1.0, x.t(), view(b, width), 1.0, view_mut(c, width));
            }
            Self::Single(x, centre) => scatter((x, centre), width, b, c),
            Self::Double(x, centre) => scatter((x, centre), width, b, c),
        }
        Ok(())
    }
}

/// Row-major `values`, as a matrix of this `width`.
pub fn view(values: &[f64], width: usize) -> ArrayView2<'_, f64> {
    ArrayView2::from_shape((values.len() / width, width), values).expect("the rows are whole")
}

pub fn view_mut(values: &mut [f64], width: usize) -> ArrayViewMut2<'_, f64> {
    ArrayViewMut2::from_shape((values.len() / width, width), values).expect("the rows are whole")
}

fn write<T: Real>(
    rows: &Rows<T>,
    (map, first): (Map, usize),
    factor: &dyn Fn(usize) -> f64,
    mut to: ArrayViewMut2<f64>,
) {
    let width = to.ncols();
    let [centre, rest, scale] = [map.centre, map.rest, map.scale].map(|all| &all[first..][..width]);
    vectorised(
        #[inline(always)]
        || {
            for (i, to) in to.rows_mut().into_iter().enumerate() {
                let (to, factor) = (&mut to.into_slice().expect("row-major")[..width], factor(i));
                let mapped = |j: usize, x: f64| (x - centre[j] - rest[j]) * scale[j] * factor;
                match rows {
                    Rows::Dense(rows) => {
                        let row = &rows.row(i).to_slice().expect("row-major")[first..][..width];
                        (0..width).for_each(|j| to[j] = mapped(j, row[j].into()));
                    }
                    Rows::Sparse(rows) => {
                        (0..width).for_each(|j| to[j] = mapped(j, 0.0));
                        let is_wanted = |&(j, _): &(usize, T)| (first..first + width).contains(&j);
                        for (j, x) in rows.row(i).filter(is_wanted) {
                            to[j - first] = mapped(j - first, x.into());
                        }
                    }
                }
            }
        },
    );
}

fn widen<'a, T: Real>(
    rows: ArrayView2<T>,
    centre: Option<&[f64]>,
    scratch: &'a mut [f64],
) -> ArrayView2<'a, f64> {
    let (values, width) = (rows.to_slice().expect("row-major"), rows.ncols());
    let scratch = &mut scratch[..values.len()];
    vectorised(
        #[inline(always)]
        || match centre {
            None => (scratch.iter_mut().zip(values)).for_each(|(to, &x)| *to = x.into()),
            Some(centre) => {
                for (to, row) in scratch.chunks_mut(width).zip(values.chunks(width)) {
                    let places = to.iter_mut().zip(row).zip(centre);
                    places.for_each(|((to, &x), centre)| *to = x.into() - centre);
                }
            }
        },
    );
    view(scratch, width)
}

type Entries<'a, T> = (Csr<'a, T>, Option<&'a [f64]>);

fn entries<T: Real>((rows, centre): Entries<T>, i: usize) -> impl Iterator<Item = (usize, f64)> {
    (rows.row(i)).map(move |(j, x)| (j, x.into() - centre.map_or(0.0, |centre| centre[j])))
}

fn gather<T: Real>(rows: Entries<T>, width: usize, b: &[f64], c: &mut [f64]) {
    for (i, c) in c.chunks_mut(width).enumerate() {
        match c {
            [c] => *c += entries(rows, i).map(|(j, x)| x * b[j]).sum::<f64>(),
            _ => entries(rows, i).for_each(|(j, x)| add_multiple(x, &b[j * width..], c)),
        }
    }
}

fn scatter<T: Real>(rows: Entries<T>, width: usize, b: &[f64], c: &mut [f64]) {
    for (i, b) in b.chunks(width).enumerate() {
        match b {
            [b] => entries(rows, i).for_each(|(j, x)| c[j] += x * b),
            _ => entries(rows, i).for_each(|(j, x)| add_multiple(x, b, &mut c[j * width..])),
        }
    }
}

/// As far as the shorter goes.
pub fn add_multiple(factor: f64, from: &[f64], to: &mut [f64]) {
    (to.iter_mut().zip(from)).for_each(|(to, from)| *to += factor * from);
}
