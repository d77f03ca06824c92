//! The values of NetCDF's attributes.

use alchemist_formats::binary::{Kind, Scalar};
use netcdf::{AttributeValue, Variable};

use crate::Result;

/// An attribute's value. No float holds every integer of 64 bits.
#[derive(Clone, Copy, PartialEq)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    /// As it would be read back from a variable of `scalar`, if one could hold it.
    pub fn stored_as(self, scalar: Scalar) -> Self {
        match (self, scalar.kind) {
            (_, Kind::Float) if scalar.size == 4 => Self::Float((self.to_f64() as f32).into()),
            (_, Kind::Float) => Self::Float(self.to_f64()),
            (Self::Float(float), _) if float.fract() == 0.0 => {
                Self::Integer(float as i128).stored_as(scalar)
            }
            (Self::Integer(signed @ ..0), Kind::Unsigned)
                if signed >= -(1 << (8 * scalar.size - 1)) =>
            {
                Self::Integer(signed + (1 << (8 * scalar.size)))
            }
            _ => self,
        }
    }
}

pub fn text(variable: &Variable, name: &str) -> Option<String> {
    match variable.attribute_value(name)?.ok()? {
        AttributeValue::Str(text) => Some(text),
        AttributeValue::Strs(texts) => Some(texts.join(" ")),
        _ => None,
    }
}

/// Empty if there is no such attribute.
pub fn numbers(variable: &Variable, name: &str) -> Result<Vec<Number>> {
    macro_rules! convert {
        ($value:expr, $($kind:ident: $($one:ident $many:ident),*;)*) => {
            match $value {
                $($(
                    AttributeValue::$one(one) => return Ok(vec![Number::$kind(one.into())]),
                    AttributeValue::$many(many) => {
                        return Ok(many.into_iter().map(|one| Number::$kind(one.into())).collect());
                    }
                )*)*
                AttributeValue::Str(_) | AttributeValue::Strs(_) => {}
            }
        };
    }
    let Some(value) = variable.attribute_value(name) else {
        return Ok(Vec::new());
    };
    convert! {
        value?,
        Integer: Schar Schars, Uchar Uchars, Short Shorts, Ushort Ushorts, Int Ints, Uint Uints,
            Longlong Longlongs, Ulonglong Ulonglongs;
        Float: Float Floats, Double Doubles;
    }
    // Some programs write these numbers as text.
    let text = text(variable, name).unwrap_or_default();
    let parsed = |word: &str| {
        word.parse()
            .map(Number::Integer)
            .or_else(|_| word.parse().map(Number::Float))
    };
    let words = text.split([' ', ',']).filter(|word| !word.is_empty());
    Ok(words
        .map(parsed)
        .collect::<std::result::Result<_, _>>()
        .map_err(|_| format!("has '{text:.40}' for its {name}"))?)
}
