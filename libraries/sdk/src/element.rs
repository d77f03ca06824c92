//! The types of an array's elements.

use alchemist_abi as abi;

/// An element type, as a value.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
#[repr(i32)]
pub enum Dtype {
    /// `f64`
    Float64 = abi::ALCHEMIST_FLOAT64,
    /// `f32`
    Float32 = abi::ALCHEMIST_FLOAT32,
    /// `i64`
    Int64 = abi::ALCHEMIST_INT64,
    /// `u8`, where zero is false.
    Bool = abi::ALCHEMIST_BOOL,
}

impl Dtype {
    pub(crate) const ALL: [Self; 4] = [Self::Float64, Self::Float32, Self::Int64, Self::Bool];

    /// The size of one element.
    pub fn bytes(self) -> usize {
        match self {
            Self::Float64 | Self::Int64 => 8,
            Self::Float32 => 4,
            Self::Bool => 1,
        }
    }
}

impl std::fmt::Display for Dtype {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Stands for the element type of an argument, until a conversion fixes it.
pub enum Any {}

mod sealed {
    /// Every pattern of bits is a value, and all zeros is the number 0.
    pub trait Plain {}
}

/// A type that arrays, workspace and messages can hold.
pub trait Element: sealed::Plain + Copy + Default + Send + Sync + 'static {
    /// This type, as a value.
    const DTYPE: Dtype;
}

macro_rules! elements {
    ($($type:ty: $dtype:ident),*) => {$(
        impl sealed::Plain for $type {}
        impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;
        }
    )*};
}
elements!(f64: Float64, f32: Float32, i64: Int64, u8: Bool);

/// `f32` or `f64`.
pub trait Real: Element + ndarray::NdFloat + Into<f64> {
    /// The nearest value of this type.
    fn of(value: f64) -> Self;
}

impl Real for f64 {
    fn of(value: f64) -> Self {
        value
    }
}

impl Real for f32 {
    fn of(value: f64) -> Self {
        value as f32
    }
}
