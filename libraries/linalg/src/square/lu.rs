//! A = L[p] U, by elimination with partial pivoting, for any shape.
//!
//! mn² − n³/3 flops when m ≥ n.

use std::collections::HashMap;

use alchemist_dense::native::square::{Stage, lapack, scalapack};
use alchemist_dense::native::{Scalar, threads};
use alchemist_dense::operand::{self, Operand, overflow};
use alchemist_dense::{cyclic, in_real_type};
use alchemist_sdk::{Array, ArrayMut, Job, Layout, Result, Routine};

use super::place::{Cost, Method, Place};
use super::survey;

/// On two cores, `solve` of 4000² took 1.2 s with ScaLAPACK and 0.95 s with LAPACK.
pub const METHOD: Method = Method {
    name: "LU",
    spread_by: "ScaLAPACK",
    block: cyclic::FACTOR_BLOCK,
    efficiency: 0.65,
    latency: 1e-5,
};

pub fn routine() -> Routine {
    let help = "The factorisation a = l[p] @ u, with partial pivoting. l has a unit diagonal.";
    Routine::new("lu", help, run)
        .pure()
        .parameter(operand::parameter())
}

pub fn flops(m: usize, n: usize) -> f64 {
    let (long, short) = (m.max(n) as f64, m.min(n) as f64);
    short * short * (long - short / 3.0)
}

/// Collective. Replaces `a` by L and U, and gives the pivots.
pub fn eliminate<T: Scalar>(a: &mut ArrayMut<T>, place: Place, stage: Stage) -> Result<Vec<i64>> {
    let (job, m, n) = (a.job(), a.info().rows, a.info().columns);
    let mut pivots = vec![0; m.min(n)];
    match place {
        _ if pivots.is_empty() => {}
        Place::Solo => {
            threads::alone(job, flops(m, n), || {
                lapack::lu(a.panel_mut(0)?.view_mut(), &mut pivots, stage)
            })?;
            job.broadcast(0, &mut pivots)?;
        }
        Place::Spread(_) => scalapack::lu(a, &mut pivots, stage)?,
    }
    Ok(pivots)
}

fn run(job: &Job) -> Result<()> {
    threads::set(job.threads());
    let a: Array = job.argument("a")?;
    in_real_type!(a => factor(job, &a))
}

fn factor<T: Scalar>(job: &Job, argument: &Array) -> Result<()> {
    let (m, n) = operand::shape("lu", argument)?;
    let (a, k) = (Operand::<T>::of_argument(argument, false)?, m.min(n));
    let both = m * n + k * k;
    let cost = Cost {
        shape: (m, n),
        flops: flops(m, n),
        moved: m * n + both,
        held_alone: both + both / job.ranks() + 2 * a.info().local_rows,
    };
    let place = Place::choose::<T>(job, &METHOD, &cost)?;

    // Raising a tiny column keeps its pivot from underflow, and changes neither p nor L.
    let mut scales = a.column_scales()?;
    let most = operand::safe_range::<T>().start().recip();
    (scales.iter_mut().filter(|scale| **scale < most)).for_each(|scale| *scale = T::one());
    let mut work = a.convert(place.layout()).writable::<T>()?;
    cyclic::each_column(&mut work, |j, column, _| {
        if scales[j] != T::one() {
            column.iter_mut().for_each(|x| *x *= scales[j]);
        }
    })?;
    let pivots = eliminate(&mut work, place, Stage::new(job, 0.0, 1.0))?;
    if survey::largest(&mut work, false)?.is_infinite() {
        return Err(overflow::<T>());
    }

    let corner = cyclic::copy_corner(&work, [k, k], place.grid())?;
    let (mut l, mut u) = if m >= n {
        (work, corner)
    } else {
        (corner, work)
    };
    cyclic::each_column(&mut l, |j, column, down| {
        column[..down.local(j)].fill(T::zero());
        column[down.local(j)..down.local(j + 1)].fill(T::one());
    })?;
    cyclic::each_column(&mut u, |j, column, down| {
        let (upper, lower) = column.split_at_mut(down.local(k.min(j + 1)));
        if scales[j] != T::one() {
            upper.iter_mut().for_each(|x| *x /= scales[j]);
        }
        lower.fill(T::zero());
    })?;
    job.output_rows_of("p", &permutation(&a, &pivots)?, argument)?;
    job.output("l", &l.freeze())?;
    job.output("u", &u.freeze())
}

/// Collective. For each row of `a`, the row to which `pivots` take it.
fn permutation<'j, T>(a: &Array<'j, T>, pivots: &[i64]) -> Result<Array<'j, i64>> {
    // Only the rows that moved, since a tall matrix has too many for every rank to list.
    let mut origins = HashMap::new();
    for (i, &pivot) in (0..).zip(pivots) {
        let [upper, lower] = [i, pivot].map(|row| *origins.get(&row).unwrap_or(&row));
        origins.extend([(i, lower), (pivot, upper)]);
    }
    let places: HashMap<i64, i64> = origins.into_iter().map(|(to, from)| (from, to)).collect();
    let mut p = a.job().zeros(&[a.info().rows], Layout::rows_of(a))?;
    let (mut local_row, mut run) = (0, 0..0);
    for panel in p.panels_mut() {
        for place in panel?.view_mut() {
            if run.is_empty() {
                run = a.positions(local_row)?;
            }
            let row = run.start as i64;
            *place = *places.get(&row).unwrap_or(&row);
            (local_row, run.start) = (local_row + 1, run.start + 1);
        }
    }
    Ok(p.freeze())
}
