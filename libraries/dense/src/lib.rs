//! The methods of linear algebra that the bundled plugins share, in `f64` and `f32`. It declares no
//! routine: the plugins read the arguments and name the outputs.
//!
//! `matmul`, `qr` and `svd` each have a dispatcher and one file for each method. `krylov` has the
//! iterations, and `sparse` the products that read only stored entries. All calls into BLAS, LAPACK
//! and ScaLAPACK are in `native`.

/// Calls `$function::<T>`, with `T` the type that linear algebra on these arrays computes in.
#[macro_export]
macro_rules! in_real_type {
    ($($array:expr),+ => $function:ident($($argument:expr),*)) => {
        if $($array.info().dtype == alchemist_sdk::Dtype::Float32)&&+ {
            $function::<f32>($($argument),*)
        } else {
            $function::<f64>($($argument),*)
        }
    };
}

pub mod budget;
mod crowd;
pub mod cyclic;
pub mod krylov;
pub mod long_sum;
pub mod lstsq;
pub mod matmul;
pub mod matrix;
pub mod native;
pub mod norm;
pub mod operand;
mod pass;
pub mod qr;
mod ranges;
mod region;
pub mod rows;
pub mod signs;
pub mod sparse;
pub mod svd;
pub mod together;
mod vectorised;

pub use self::ranges::ranges;
pub use self::region::Region;
pub use self::vectorised::vectorised;
