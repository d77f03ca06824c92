//! Finding and running element-wise loops, and those that all element types share.

use alchemist_sdk::{Dtype, Element, Result};

use super::block::{Block, BlockMut};
use super::loops::{select, vector_kernel};
use super::number::{Number, by_dtype};
use super::{float, integer, maths};

/// At least one operand is as long as the result, which is not empty. The rest are scalars.
type Body = fn(&[Block], BlockMut) -> Result<()>;

/// The operands of `where`.
const MOST_OPERANDS: usize = 3;

/// The loop of one element-wise operation on one element type.
#[derive(Clone, Copy)]
pub struct Kernel {
    arity: usize,
    result: Dtype,
    body: Body,
}

impl Kernel {
    /// The loop for the name of a NumPy ufunc, or for `where` among values of `dtype`. `None` if
    /// there is no such operation on that type.
    pub fn find(op: &str, dtype: Dtype) -> Option<Self> {
        let own = match dtype {
            Dtype::Float64 => float::find::<f64>(op).or_else(|| maths::find::<f64>(op)),
            Dtype::Float32 => float::find::<f32>(op).or_else(|| maths::find::<f32>(op)),
            Dtype::Int64 => integer::find(op),
            _ => integer::find_for_bool(op),
        };
        own.or_else(|| by_dtype!(dtype, T => find_shared::<T>(op)))
    }

    pub(super) fn new<R: Element>(arity: usize, body: Body) -> Self {
        Self {
            arity,
            result: R::DTYPE,
            body,
        }
    }

    pub fn arity(&self) -> usize {
        self.arity
    }

    pub fn result(&self) -> Dtype {
        self.result
    }

    /// Each operand is as long as `out`, or is a [`Block::scalar`]. Fails only for an integer to a
    /// negative power.
    pub fn run(&self, operands: &[Block], mut out: BlockMut) -> Result<()> {
        assert!(operands.len() == self.arity);
        assert!(
            operands
                .iter()
                .all(|x| x.is_scalar() || x.len() == out.len())
        );
        if out.len() == 0 {
            return Ok(());
        }
        if !operands.iter().all(Block::is_scalar) {
            return (self.body)(operands, out);
        }
        let mut single = [operands[0].slice(0..1); MOST_OPERANDS];
        single[1..self.arity].copy_from_slice(&operands[1..]);
        (self.body)(&single[..self.arity], out.reborrow().slice(0..1))?;
        by_dtype!(self.result, T => {
            let out = out.values::<T>();
            let value = out[0];
            out.fill(value);
        });
        Ok(())
    }
}

fn find_shared<T: Number>(op: &str) -> Option<Kernel> {
    macro_rules! compare {
        ($operator:tt) => {
            vector_kernel!(|a: T, b| -> u8 { u8::from(a.canonical() $operator b.canonical()) })
        };
    }
    macro_rules! logic {
        ($operator:tt) => {
            vector_kernel!(|a: T, b| -> u8 { u8::from(a.is_true() $operator b.is_true()) })
        };
    }
    // Of two equal zeros this takes the second, as NumPy does on x86.
    macro_rules! extreme {
        ($operator:tt) => {
            vector_kernel!(|a: T, b| -> T {
                let (a, b) = (a.canonical(), b.canonical());
                if (a $operator b) | a.is_missing() { a } else { b }
            })
        };
    }
    Some(match op {
        "equal" => compare!(==),
        "not_equal" => compare!(!=),
        "less" => compare!(<),
        "less_equal" => compare!(<=),
        "greater" => compare!(>),
        "greater_equal" => compare!(>=),
        "logical_and" => logic!(&),
        "logical_or" => logic!(|),
        "logical_xor" => logic!(^),
        "logical_not" => vector_kernel!(|x: T| -> u8 { u8::from(!x.is_true()) }),
        "maximum" => extreme!(>),
        "minimum" => extreme!(<),
        "isnan" => vector_kernel!(|x: T| -> u8 { u8::from(x.is_missing()) }),
        "where" => Kernel::new::<T>(MOST_OPERANDS, |operands, out| {
            select::<T>(operands, out);
            Ok(())
        }),
        _ => return None,
    })
}
