//! Integers that have the order of the values that they stand for.

use alchemist_sdk::Element;

/// The key of NaN, which is last in either direction.
const LAST: i64 = i64::MAX;

pub trait Keyed: Element {
    /// `None` for NaN. Unless `exact`, the two zeros have one key.
    fn key(self, exact: bool) -> Option<i64>;
    /// The value with this key, where `LAST` may stand for NaN.
    fn value(key: i64, flip: i64) -> Self;
}

macro_rules! floats {
    ($($float:ty: $signed:ty),*) => {$(
        impl Keyed for $float {
            #[inline]
            fn key(self, exact: bool) -> Option<i64> {
                let bits = (self + if exact { -0.0 } else { 0.0 }).to_bits() as $signed;
                // Negative values have their magnitudes in the reverse order.
                let key = if bits < 0 { bits ^ <$signed>::MAX } else { bits };
                (!self.is_nan()).then_some(key.into())
            }

            #[inline]
            fn value(key: i64, flip: i64) -> Self {
                let own = (key ^ flip) as $signed;
                let bits = if own < 0 { own ^ <$signed>::MAX } else { own };
                if key == LAST { Self::NAN } else { Self::from_bits(bits as _) }
            }
        }
    )*};
}
floats!(f64: i64, f32: i32);

impl Keyed for i64 {
    #[inline]
    fn key(self, _: bool) -> Option<i64> {
        Some(self)
    }

    #[inline]
    fn value(key: i64, flip: i64) -> Self {
        key ^ flip
    }
}

impl Keyed for u8 {
    #[inline]
    fn key(self, _: bool) -> Option<i64> {
        Some((self != 0).into())
    }

    #[inline]
    fn value(key: i64, flip: i64) -> Self {
        (key ^ flip) as u8
    }
}

/// A direction of sorting.
#[derive(Clone, Copy)]
pub struct Order {
    /// The bits to invert.
    flip: i64,
}

impl Order {
    pub const ASCENDING: Self = Self { flip: 0 };
    pub const DESCENDING: Self = Self { flip: -1 };

    /// An `exact` key gives its value back. Otherwise, values that compare equal have one key.
    #[inline]
    pub fn key<T: Keyed>(self, value: T, exact: bool) -> i64 {
        value.key(exact).map_or(LAST, |key| key ^ self.flip)
    }

    #[inline]
    pub fn value<T: Keyed>(self, key: i64) -> T {
        T::value(key, self.flip)
    }
}
