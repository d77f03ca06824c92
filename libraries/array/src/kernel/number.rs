//! What generic loops need to know of the four element types.

use alchemist_sdk::{Element, Real};

/// Evaluates `$body` with `$T` as the Rust type of `$dtype`.
macro_rules! by_dtype {
    ($dtype:expr, $T:ident => $body:expr) => {
        match $dtype {
            alchemist_sdk::Dtype::Float64 => by_dtype!(@ $T = f64, $body),
            alchemist_sdk::Dtype::Float32 => by_dtype!(@ $T = f32, $body),
            alchemist_sdk::Dtype::Int64 => by_dtype!(@ $T = i64, $body),
            alchemist_sdk::Dtype::Bool => by_dtype!(@ $T = u8, $body),
            _ => unreachable!("arrays have four element types"),
        }
    };
    (@ $T:ident = $type:ty, $body:expr) => {{
        type $T = $type;
        $body
    }};
}
pub(crate) use by_dtype;

pub trait Number: Element + PartialOrd {
    const LOWEST: Self;
    const HIGHEST: Self;

    /// The value to compare: a bool is stored as any byte, and counts as 0 or 1.
    #[inline(always)]
    fn canonical(self) -> Self {
        self
    }

    #[inline(always)]
    fn is_true(self) -> bool {
        self != Self::default()
    }

    /// Whether it is NaN.
    #[inline(always)]
    fn is_missing(self) -> bool {
        false
    }

    /// The bits, in a word.
    fn to_word(self) -> i64;
    fn from_word(word: i64) -> Self;
}

pub trait Float: Number + Real {
    /// The nearest integer, or the even one of two.
    fn rint(self) -> Self;
    /// The neighbour in the direction of `target`.
    fn next_after(self, target: Self) -> Self;
}

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Number for $type {
            const LOWEST: Self = Self::NEG_INFINITY;
            const HIGHEST: Self = Self::INFINITY;

            #[inline(always)]
            fn is_missing(self) -> bool {
                self.is_nan()
            }

            #[inline(always)]
            fn to_word(self) -> i64 {
                self.to_bits() as i64
            }

            #[inline(always)]
            fn from_word(word: i64) -> Self {
                Self::from_bits(word as _)
            }
        }

        impl Float for $type {
            #[inline(always)]
            fn rint(self) -> Self {
                self.round_ties_even()
            }

            fn next_after(self, target: Self) -> Self {
                match self.partial_cmp(&target) {
                    Some(std::cmp::Ordering::Less) => self.next_up(),
                    Some(std::cmp::Ordering::Greater) => self.next_down(),
                    Some(std::cmp::Ordering::Equal) => target,
                    None => Self::NAN,
                }
            }
        }
    )*};
}
floats!(f64, f32);

impl Number for i64 {
    const LOWEST: Self = Self::MIN;
    const HIGHEST: Self = Self::MAX;

    #[inline(always)]
    fn to_word(self) -> i64 {
        self
    }

    #[inline(always)]
    fn from_word(word: i64) -> Self {
        word
    }
}

impl Number for u8 {
    const LOWEST: Self = 0;
    const HIGHEST: Self = 1;

    #[inline(always)]
    fn canonical(self) -> Self {
        self.min(1)
    }

    #[inline(always)]
    fn to_word(self) -> i64 {
        self.into()
    }

    #[inline(always)]
    fn from_word(word: i64) -> Self {
        word as u8
    }
}
