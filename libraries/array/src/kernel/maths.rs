//! Element-wise transcendental functions, to within 4 units in the last place.

use std::f64::consts::LOG2_E;

use alchemist_dense::vectorised;
use alchemist_sdk::{Dtype, Result};

use super::block::{Block, BlockMut};
use super::elementwise::Kernel;
use super::libm::function;
use super::loops::{map, map_pairs, zip};
use super::number::Float;

/// Elements of the intermediate results that a composite function keeps on the stack.
const STAGE: usize = 256;

pub fn find<T: Float>(op: &str) -> Option<Kernel> {
    macro_rules! library {
        ($double:ident, $single:ident, $($x:ident),*) => {
            Kernel::new::<T>([$(stringify!($x)),*].len(), |operands, out| {
                match T::DTYPE {
                    Dtype::Float64 => function!($double($($x),*): f64).run(operands, out),
                    _ => function!($single($($x),*): f32).run(operands, out),
                }
                Ok(())
            })
        };
    }
    Some(match op {
        "exp" => library!(exp, expf, x),
        "exp2" => library!(exp2, exp2f, x),
        "expm1" => library!(expm1, expm1f, x),
        "log" => library!(log, logf, x),
        "log2" => library!(log2, log2f, x),
        "log10" => Kernel::new::<T>(1, log10::<T>),
        "log1p" => library!(log1p, log1pf, x),
        "cbrt" => library!(cbrt, cbrtf, x),
        "sin" => library!(sin, sinf, x),
        "cos" => library!(cos, cosf, x),
        "tan" => library!(tan, tanf, x),
        "arcsin" => library!(asin, asinf, x),
        "arccos" => library!(acos, acosf, x),
        "arctan" => library!(atan, atanf, x),
        "sinh" => library!(sinh, sinhf, x),
        "cosh" => library!(cosh, coshf, x),
        "tanh" => library!(tanh, tanhf, x),
        "arcsinh" => library!(asinh, asinhf, x),
        "arccosh" => library!(acosh, acoshf, x),
        "arctanh" => library!(atanh, atanhf, x),
        "erf" => library!(erf, erff, x),
        "erfc" => library!(erfc, erfcf, x),
        "arctan2" => library!(atan2, atan2f, y, x),
        "hypot" => library!(hypot, hypotf, x, y),
        "power" => Kernel::new::<T>(2, power::<T>),
        "logaddexp" => Kernel::new::<T>(2, log_add_exp::<T, false>),
        "logaddexp2" => Kernel::new::<T>(2, log_add_exp::<T, true>),
        _ => return None,
    })
}

/// The vector form is a unit off at some powers of ten, and `floor(log10(x))` would miscount digits.
fn log10<T: Float>(operands: &[Block], mut out: BlockMut) -> Result<()> {
    match T::DTYPE {
        Dtype::Float64 => function!(log10(x): f64).run(operands, out.reborrow()),
        _ => function!(log10f(x): f32).run(operands, out.reborrow()),
    }
    let (values, out) = (operands[0].values::<T>(), out.values::<T>());
    let tolerance = T::of(4.0) * T::epsilon();
    vectorised(
        #[inline(always)]
        || {
            for (out, x) in out.iter_mut().zip(values) {
                if (*out - out.rint()).abs() < tolerance * out.abs() {
                    *out = x.log10();
                }
            }
        },
    );
    Ok(())
}

/// Takes NumPy's short cuts for a scalar exponent. They show: -∞ to the power 0.5 is then NaN.
fn power<T: Float>(operands: &[Block], out: BlockMut) -> Result<()> {
    let exponent = operands[1]
        .is_scalar()
        .then(|| operands[1].values::<T>()[0].into());
    let bases = operands[0].values::<T>();
    match (exponent, T::DTYPE) {
        (Some(-1.0), _) => map(bases, out.values(), T::recip),
        (Some(0.5), _) => map(bases, out.values(), T::sqrt),
        (Some(1.0), _) => out.values().copy_from_slice(bases),
        (Some(2.0), _) => map(bases, out.values(), |x| x * x),
        (_, Dtype::Float64) => function!(pow(x, y): f64).run(operands, out),
        _ => function!(powf(x, y): f32).run(operands, out),
    }
    Ok(())
}

/// log(eᵃ + eᵇ) = max(a, b) + log(1 + e^-|a - b|), or the same in base 2.
fn log_add_exp<T: Float, const BINARY: bool>(operands: &[Block], out: BlockMut) -> Result<()> {
    let [exp, log1p, maximum] = [if BINARY { "exp2" } else { "exp" }, "log1p", "maximum"]
        .map(|op| Kernel::find(op, T::DTYPE).expect("floats have it"));
    let scale = T::of(if BINARY { LOG2_E } else { 1.0 });
    let (mut first, mut second) = ([T::zero(); STAGE], [T::zero(); STAGE]);
    for (index, out) in out.values::<T>().chunks_mut(STAGE).enumerate() {
        let range = index * STAGE..index * STAGE + out.len();
        let pair = [operands[0], operands[1]].map(|x| {
            if x.is_scalar() {
                x
            } else {
                x.slice(range.clone())
            }
        });
        let (first, second) = (&mut first[..out.len()], &mut second[..out.len()]);
        // Equal infinities have no difference.
        let gap = |a: T, b: T| if a == b { T::zero() } else { -(a - b).abs() };
        zip(&pair, BlockMut::new(first), gap);
        exp.run(&[Block::new(first)], BlockMut::new(second))?;
        log1p.run(&[Block::new(second)], BlockMut::new(first))?;
        maximum.run(&pair, BlockMut::new(second))?;
        map_pairs(first, second, out, |rest, larger| larger + scale * rest);
    }
    Ok(())
}
