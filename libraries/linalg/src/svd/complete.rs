//! Completes n orthonormal columns of length m to an orthogonal matrix, with the other columns of
//! the Q of their Householder QR. 4m²n flops, on the block-cyclic layout.

use alchemist_dense::cyclic;
use alchemist_dense::native::{Scalar, scalapack};
use alchemist_sdk::ndarray::s;
use alchemist_sdk::{ArrayMut, Layout, Result};

/// Collective. Both are in rows.
pub fn to_square<T: Scalar>(thin: ArrayMut<'_, T>) -> Result<ArrayMut<'_, T>> {
    let (job, m, n) = (thin.job(), thin.info().rows, thin.info().columns);
    if m == n {
        return Ok(thin);
    }
    let layout = Layout::block_cyclic(cyclic::factor_grid(job.ranks(), m, m));
    let (thin, mut square) = (thin.freeze(), job.zeros(&[m, m], layout)?);
    cyclic::update(&mut square, |i, j, x| *x = T::of(f64::from(i == j)))?;
    if n > 0 {
        let flops = 4.0 * (m as f64).powi(2) * n as f64;
        job.note("completion by Householder QR", flops);
        scalapack::qr(&mut thin.convert(layout).writable()?, Some(&mut square))?;
        let given = thin.convert(layout).shared::<T>()?;
        let place = s![.., ..given.info().local_columns];
        (square.panel_mut(0)?.view_mut().slice_move(place)).assign(&given.panel(0)?.view());
    }
    square.freeze().convert(Layout::rows_of(&thin)).writable()
}
