//! What NetCDF's stored numbers mean, by the attribute conventions of its User's Guide and of CF.

use alchemist_formats::binary::{Kind, Scalar};
use netcdf::types::{FloatType, IntType, NcVariableType};
use netcdf::{AttributeValue, Variable};

use crate::Result;
use crate::attribute::{Number, numbers, text};

/// What the library stores where no float was written. It is the same for both widths.
const FLOAT_FILL: f64 = 9.969_209_968_386_869e36;

pub struct Conventions {
    /// With `_Unsigned` applied.
    stored: Scalar,
    /// What [`Conventions::unpack`] gives.
    pub result: Scalar,
    /// Stored values that stand for none.
    missing: Vec<Number>,
    /// The least and the greatest stored value that is valid.
    valid: [f64; 2],
    scale: f64,
    offset: Option<f64>,
}

impl Conventions {
    /// Integers stay so unless they are packed, may be missing by an attribute, or `as_float`.
    pub fn of(variable: &Variable, as_float: bool) -> Result<Self> {
        let (mut stored, mut default_fill) = type_and_fill(&variable.vartype())?;
        if stored.kind == Kind::Signed
            && text(variable, "_Unsigned").is_some_and(|flag| flag.eq_ignore_ascii_case("true"))
        {
            // The signed type's fill would lie in the middle of the range.
            (stored.kind, default_fill) = (Kind::Unsigned, None);
        }
        let get = |name: &str| numbers(variable, name);
        let (fill, marked) = (get("_FillValue")?, get("missing_value")?);
        let (scale, offset) = (get("scale_factor")?.pop(), get("add_offset")?.pop());
        let limits = match get("valid_range")?[..] {
            [least, greatest] => [Some(least), Some(greatest)],
            _ => [get("valid_min")?.pop(), get("valid_max")?.pop()],
        };
        let is_packed = scale.is_some() || offset.is_some();
        let is_single = |name| {
            matches!(
                variable.attribute_value(name),
                None | Some(Ok(AttributeValue::Float(_)))
            )
        };
        let may_miss = !fill.is_empty() || !marked.is_empty() || limits != [None; 2];
        let result = match (stored.kind, stored.size) {
            (Kind::Float, 4) | (_, ..=2)
                if is_packed && is_single("scale_factor") && is_single("add_offset") =>
            {
                Scalar::native(Kind::Float, 4)
            }
            _ if is_packed => Scalar::native(Kind::Float, 8),
            (Kind::Float, _) => stored,
            _ if may_miss || as_float => Scalar::native(Kind::Float, 8),
            (kind, _) => Scalar::native(kind, 8),
        };
        // Limits that are floats, for packed integers, are in the units of the result.
        let (scale, offset) = (
            scale.map_or(1.0, Number::to_f64),
            offset.map(Number::to_f64),
        );
        let is_unpacked =
            |limit| is_packed && stored.kind != Kind::Float && matches!(limit, Number::Float(_));
        let mut valid = [f64::NEG_INFINITY, f64::INFINITY];
        for (end, limit) in limits.into_iter().enumerate() {
            match limit {
                Some(limit) if is_unpacked(limit) => {
                    valid[end ^ usize::from(scale < 0.0)] =
                        ((limit.to_f64() - offset.unwrap_or(0.0)) / scale).round();
                }
                Some(limit) => valid[end] = limit.stored_as(stored).to_f64(),
                None => {}
            }
        }
        let fill = fill.first().copied().or(default_fill);
        let missing = marked
            .into_iter()
            .chain(fill)
            .map(|value| value.stored_as(stored))
            .collect();
        Ok(Self {
            stored,
            result,
            missing,
            valid,
            scale,
            offset,
        })
    }

    /// Turns `stored` values into results. Gives whether one is missing, but cannot be NaN.
    pub fn unpack(&self, stored: &[u8], out: &mut [u8]) -> bool {
        let integer = |value: i128, float: f64| (Number::Integer(value), float);
        macro_rules! each {
            (float $type:ty) => {
                self.each(stored, out, |bytes| {
                    let value = f64::from(<$type>::from_ne_bytes(bytes));
                    (Number::Float(value), value)
                })
            };
            ($type:ty) => {
                self.each(stored, out, |bytes| {
                    let value = <$type>::from_ne_bytes(bytes);
                    integer(value.into(), value as f64)
                })
            };
        }
        match (self.stored.kind, self.stored.size) {
            (Kind::Float, 4) => each!(float f32),
            (Kind::Float, _) => each!(float f64),
            (Kind::Signed, 1) => each!(i8),
            (Kind::Signed, 2) => each!(i16),
            (Kind::Signed, 4) => each!(i32),
            (Kind::Signed, _) => each!(i64),
            (_, 1) => each!(u8),
            (_, 2) => each!(u16),
            (_, 4) => each!(u32),
            (_, _) => each!(u64),
        }
    }

    /// `decode` gives a stored value exactly, and as the nearest float.
    fn each<const N: usize>(
        &self,
        stored: &[u8],
        out: &mut [u8],
        decode: impl Fn([u8; N]) -> (Number, f64),
    ) -> bool {
        let values = stored.as_chunks().0.iter().map(|&bytes| decode(bytes));
        let meaning = |(exact, float): (Number, f64)| {
            if float < self.valid[0] || float > self.valid[1] || self.missing.contains(&exact) {
                return f64::NAN;
            }
            // To add a zero would lose the sign of -0.
            self.offset
                .map_or(float * self.scale, |offset| float * self.scale + offset)
        };
        let mut has_holes = false;
        match (self.result.kind, self.result.size) {
            (Kind::Float, 4) => put(
                out,
                values.map(|value| (meaning(value) as f32).to_ne_bytes()),
            ),
            (Kind::Float, _) => put(out, values.map(|value| meaning(value).to_ne_bytes())),
            _ => put(
                out,
                values.map(|(exact, _)| {
                    has_holes |= self.missing.contains(&exact);
                    match exact {
                        Number::Integer(integer) if !has_holes => (integer as i64).to_ne_bytes(),
                        _ => [0; 8],
                    }
                }),
            ),
        }
        has_holes
    }
}

fn put<const N: usize>(out: &mut [u8], values: impl Iterator<Item = [u8; N]>) {
    out.as_chunks_mut()
        .0
        .iter_mut()
        .zip(values)
        .for_each(|(to, value)| *to = value);
}

/// With the default fill value. Bytes have too few values to spare one.
fn type_and_fill(kind: &NcVariableType) -> Result<(Scalar, Option<Number>)> {
    let integer =
        |kind, size, fill: Option<i128>| (Scalar::native(kind, size), fill.map(Number::Integer));
    let float = |size| {
        (
            Scalar::native(Kind::Float, size),
            Some(Number::Float(FLOAT_FILL)),
        )
    };
    Ok(match kind {
        NcVariableType::Int(IntType::I8) => integer(Kind::Signed, 1, None),
        NcVariableType::Int(IntType::I16) => integer(Kind::Signed, 2, Some(-32_767)),
        NcVariableType::Int(IntType::I32) => integer(Kind::Signed, 4, Some(-2_147_483_647)),
        NcVariableType::Int(IntType::I64) => integer(Kind::Signed, 8, Some((i64::MIN + 2).into())),
        NcVariableType::Int(IntType::U8) => integer(Kind::Unsigned, 1, None),
        NcVariableType::Int(IntType::U16) => integer(Kind::Unsigned, 2, Some(u16::MAX.into())),
        NcVariableType::Int(IntType::U32) => integer(Kind::Unsigned, 4, Some(u32::MAX.into())),
        NcVariableType::Int(IntType::U64) => {
            integer(Kind::Unsigned, 8, Some((u64::MAX - 1).into()))
        }
        NcVariableType::Float(FloatType::F32) => float(4),
        NcVariableType::Float(FloatType::F64) => float(8),
        NcVariableType::Char | NcVariableType::String => {
            return Err("holds text, not numbers".into());
        }
        _ => return Err("has a type of its own, not real numbers".into()),
    })
}
