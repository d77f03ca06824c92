//! The SVD of a matrix that is near square, by bidiagonalising all of it: with LAPACK on one rank
//! if it is small, and else with ScaLAPACK, which is several times slower.
//!
//! 4mn² − 4n³/3 flops for the values, and several times that for the vectors.

use alchemist_sdk::{ArrayMut, Error, Grid, Layout, Result};

use super::{Svd, Vectors, residual};
use crate::krylov::{Linear, Upright};
use crate::native::lapack::{self, SvdDriver};
use crate::native::{Scalar, scalapack, threads};
use crate::operand::Operand;
use crate::{budget, crowd, cyclic};

/// The most elements that are gathered on one rank: 5792², or 256 MiB of `f64`. At 2000²,
/// `gesdd` on one host took an eighth of the time of `pdgesvd` on its two cores.
const MOST_GATHERED: usize = 1 << 25;

/// Collective. The top `k` terms of a finite `a` of moderate scale, neither wide nor empty.
pub fn factor<'j, T: Scalar>(a: &Operand<'j, T>, k: usize, vectors: Vectors) -> Result<Svd<'j, T>> {
    let (job, (m, n), with_vectors) = (a.job(), a.shape(), vectors != Vectors::None);
    let workspace = lapack::svd_workspace(m, n, with_vectors);
    let needed = m * n + usize::from(with_vectors) * (m + n) * n + workspace;
    let (long, short) = (m as f64, n as f64);
    let flops =
        (4.0 * long - 4.0 / 3.0 * short) * short * short * if with_vectors { 3.0 } else { 1.0 };
    budget::require::<T>(job, "the whole SVD", (m, n), needed as f64)?;
    let small = m * n <= MOST_GATHERED || (job.ranks() == 1 && i32::try_from(workspace).is_ok());
    if small && needed <= budget::room::<T>(job)? {
        job.note("SVD by LAPACK", flops);
        for driver in [SvdDriver::DivideAndConquer, SvdDriver::QrIteration] {
            let mut work = Work::new(a, cyclic::SOLO, with_vectors)?;
            if work.by_lapack(driver)? {
                let first = crowd::starts(&work.s, T::epsilon().into()).next();
                if with_vectors && first.is_some_and(|first| first < k) {
                    work = work.with_values_found_alone(a)?;
                }
                return work.into_top(a, k);
            }
        }
    } else {
        job.note("SVD by ScaLAPACK", flops);
        let mut work = Work::new(a, cyclic::factor_grid(job.ranks(), m, n), with_vectors)?;
        let vectors = work.vectors.as_mut().map(|(u, vt)| (u, vt));
        scalapack::svd(&mut work.a, &mut work.s, vectors)?;
        let complete = residual::values_add_up(a, &work.s)?;
        let svd = work.into_top(a, k)?;
        if complete && residual::is_small(&Upright::new(&Linear::new(a))?, &svd, 0.0)? {
            return Ok(svd);
        }
    }
    Err(Error::numerical(
        "the SVD did not converge; check the BLAS library with `alchemist doctor`",
    ))
}

/// A copy of A, and room for its factors, on one grid.
struct Work<'j, T> {
    grid: Grid,
    a: ArrayMut<'j, T>,
    s: Vec<T>,
    /// U and Vᵀ.
    vectors: Option<(ArrayMut<'j, T>, ArrayMut<'j, T>)>,
}

impl<'j, T: Scalar> Work<'j, T> {
    /// Collective.
    fn new(a: &Operand<'j, T>, grid: Grid, with_vectors: bool) -> Result<Self> {
        let (job, (m, n), layout) = (a.job(), a.shape(), Layout::block_cyclic(grid));
        let vectors = match with_vectors {
            true => Some((job.zeros(&[m, n], layout)?, job.zeros(&[n, n], layout)?)),
            false => None,
        };
        let (a, s) = (a.convert(layout).writable()?, vec![T::zero(); n]);
        Ok(Self {
            grid,
            a,
            s,
            vectors,
        })
    }

    /// Collective. Whether the driver converged.
    fn by_lapack(&mut self, driver: SvdDriver) -> Result<bool> {
        let job = self.a.job();
        let flops = 8 * self.a.info().rows * self.s.len().pow(2);
        let converged = threads::solo(job, flops, || {
            let mut panels = match &mut self.vectors {
                Some((u, vt)) => Some((u.panel_mut(0)?, vt.panel_mut(0)?)),
                None => None,
            };
            let vectors = panels.as_mut().map(|(u, vt)| (u.view_mut(), vt.view_mut()));
            lapack::svd(
                job,
                driver,
                self.a.panel_mut(0)?.view_mut(),
                &mut self.s,
                vectors,
            )
        })?;
        job.broadcast(0, &mut self.s)?;
        Ok(converged)
    }

    /// Collective. Finds the values again without vectors, for which LAPACK merges none.
    fn with_values_found_alone(self, a: &Operand<'j, T>) -> Result<Self> {
        drop(self.a);
        let mut alone = Self::new(a, self.grid, false)?;
        if !alone.by_lapack(SvdDriver::QrIteration)? {
            alone.s = self.s;
        }
        alone.vectors = self.vectors;
        Ok(alone)
    }

    /// Collective. The top `k` terms, in rows.
    fn into_top(self, a: &Operand<'j, T>, k: usize) -> Result<Svd<'j, T>> {
        drop(self.a);
        // LAPACK may give a zero its sign.
        let ((m, n), s) = (
            a.shape(),
            self.s[..k].iter().map(|value| value.abs()).collect(),
        );
        let Some((u, vt)) = self.vectors else {
            return Ok(Svd {
                u: None,
                s,
                v: None,
            });
        };
        let u = cyclic::corner(u, [m, k], self.grid)?.freeze();
        let u = Some({ u }.convert(Layout::rows_of(a)).writable()?);
        let vt = cyclic::corner(vt, [k, n], self.grid)?.freeze();
        let v = Some(vt.convert(Layout::rows()).transposed(true).writable()?);
        Ok(Svd { u, s, v })
    }
}
