//! The determinant, as the product of the pivots. Its exponent is kept apart, so that nothing
//! overflows or underflows on the way.

use std::f64::consts::LN_2;

use alchemist_dense::in_real_type;
use alchemist_dense::native::Scalar;
use alchemist_dense::native::square::Stage;
use alchemist_sdk::{Job, Result, Routine};

use super::argument::{self, Square};
use super::factors::Factors;
use super::place::{Cost, Place};
use super::{exponent, lu};

pub fn routine() -> Routine {
    let run = |job: &Job| {
        let (mantissa, power) = determinant(job, "det")?;
        job.output("det", exponent::shifted(mantissa, power))
    };
    Routine::new("det", "The determinant of a.", run)
        .pure()
        .parameter(argument::parameter())
}

pub fn logarithm_routine() -> Routine {
    let help = "The sign of a's determinant, and the natural logarithm of its magnitude.";
    let run = |job: &Job| {
        let (mantissa, power) = determinant(job, "slogdet")?;
        job.output(
            "sign",
            if mantissa == 0.0 {
                0.0
            } else {
                mantissa.signum()
            },
        )?;
        job.output("logabsdet", mantissa.abs().ln() + power as f64 * LN_2)
    };
    Routine::new("slogdet", help, run)
        .pure()
        .parameter(argument::parameter())
}

/// Collective. The determinant, as a number of magnitude near 1, or 0, and a power of two.
fn determinant(job: &Job, routine: &str) -> Result<(f64, i64)> {
    let a = Square::read(job, routine)?;
    in_real_type!(a.argument => multiply_pivots(job, &a))
}

fn multiply_pivots<T: Scalar>(job: &Job, a: &Square) -> Result<(f64, i64)> {
    let cost = Cost {
        shape: (a.n, a.n),
        flops: lu::flops(a.n, a.n),
        moved: a.n.saturating_mul(a.n),
        held_alone: a.n.saturating_mul(a.n),
    };
    let place = Place::choose::<T>(job, &lu::METHOD, &cost)?;
    let factors = Factors::<T>::of(a, place, Stage::new(job, 0.0, 1.0))?;
    let scales = factors.scales.rows.iter().chain(&factors.scales.columns);
    let (mut mantissa, mut power) = (1.0, -scales.sum::<i64>());
    let mut split = |x: f64| {
        power += exponent::of(x);
        exponent::shifted(x, -exponent::of(x))
    };
    for ((i, &pivot), value) in (0..).zip(&factors.pivots).zip(factors.diagonal()?) {
        if value == T::zero() {
            return Ok((0.0, 0));
        }
        let value = split(if pivot == i { value } else { -value }.into());
        mantissa = split(mantissa * value);
    }
    // Just below 1, a mantissa near 2 would cancel against its power in the logarithm.
    Ok(match mantissa.abs() > 1.5 {
        true => (mantissa / 2.0, power + 1),
        false => (mantissa, power),
    })
}
