//! Conversions between element types.

use alchemist_sdk::Dtype;

use super::elementwise::Kernel;
use super::loops::vector_kernel;
use super::number::{Number, by_dtype};

impl Kernel {
    /// NumPy's `astype`. Between equal types it copies, and so from a scalar it fills.
    pub fn cast(from: Dtype, to: Dtype) -> Self {
        use Dtype::{Bool, Float32, Float64, Int64};
        match (from, to) {
            (Float64, Float32) => vector_kernel!(|x: f64| -> f32 { x as f32 }),
            (Float64, Int64) => vector_kernel!(|x: f64| -> i64 { truncate(x) }),
            (Float32, Float64) => vector_kernel!(|x: f32| -> f64 { x.into() }),
            (Float32, Int64) => vector_kernel!(|x: f32| -> i64 { truncate(x.into()) }),
            (Int64, Float64) => vector_kernel!(|x: i64| -> f64 { x as f64 }),
            (Int64, Float32) => vector_kernel!(|x: i64| -> f32 { x as f32 }),
            (Bool, Float64) => vector_kernel!(|x: u8| -> f64 { x.canonical().into() }),
            (Bool, Float32) => vector_kernel!(|x: u8| -> f32 { x.canonical().into() }),
            (Bool, Int64) => vector_kernel!(|x: u8| -> i64 { x.canonical().into() }),
            (_, Bool) => by_dtype!(from, T => vector_kernel!(|x: T| -> u8 { x.is_true().into() })),
            _ => by_dtype!(from, T => Self::new::<T>(1, |operands, out| {
                out.values::<T>().copy_from_slice(operands[0].values());
                Ok(())
            })),
        }
    }
}

/// NaN and values out of range give the lowest integer, as they do in NumPy on x86.
#[inline(always)]
fn truncate(x: f64) -> i64 {
    if x.abs() < -(i64::MIN as f64) {
        x as i64
    } else {
        i64::MIN
    }
}
