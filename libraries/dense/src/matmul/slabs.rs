//! SUMMA's loop: C is a sum of products of slabs, some columns of A by as many rows of B.
//!
//! The next slabs travel while the present ones are multiplied. MPI moves a message only while it
//! is being called, so the product runs on another thread, and this one goes on calling.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2, Axis, ShapeBuilder};
use alchemist_sdk::{ArrayMut, Buffer, Job, Result};

use crate::native::{Scalar, blas, threads};
use crate::{budget, together};

/// The full depth of a slab: a multiple of the depth at which OpenBLAS packs on AVX2.
const DEEPEST: usize = 512;
/// Flops between two chances to cancel: a fraction of a second on one core.
const FLOPS_IN_A_STEP: usize = 1 << 34;
/// How long a cancellation may go unheard while a product runs.
const PATIENCE: Duration = Duration::from_millis(50);

/// The depth for slabs whose other sides add up to `breadth`, out of `k` that are dealt to so many
/// `places`. Two pairs fit in `room`, and are a small part of what a rank holds.
pub(super) fn depth(breadth: usize, k: usize, places: usize, room: usize) -> usize {
    let modest = k.div_ceil(4 * places).max(budget::ALWAYS_SMALL / breadth);
    modest.min(room / (2 * breadth)).min(k).clamp(1, DEEPEST)
}

/// Collective. Adds to `c` the product of a pair of slabs for each of `depths`. `fetch`, which is
/// collective, fills the pair of that number. They have no gaps, and the order of `c`.
pub(super) fn accumulate<T: Scalar>(
    c: &mut ArrayMut<T>,
    depths: &[usize],
    mut fetch: impl FnMut(usize, ArrayViewMut2<T>, ArrayViewMut2<T>) -> Result<()>,
) -> Result<()> {
    let (job, deepest) = (c.job(), depths.iter().copied().max().unwrap_or(0));
    let (mut present, mut next) = (Pair::new(c, deepest)?, Pair::new(c, deepest)?);
    let mut panels = c.panels_mut().collect::<Result<Vec<_>>>()?;
    let mut fetch = |step: usize, pair: &mut Pair<T>| match depths.get(step) {
        Some(&depth) => {
            let (a, b) = pair.views(depth);
            fetch(step, a, b)
        }
        None => Ok(()),
    };
    fetch(0, &mut present)?;
    for (step, &depth) in depths.iter().enumerate() {
        job.progress(step as f64 / depths.len() as f64);
        let (a, b) = present.views(depth);
        let c = panels.iter_mut().map(|panel| panel.view_mut()).collect();
        overlap(
            job,
            |stop| add_product(a.view(), b.view(), c, stop),
            || fetch(step + 1, &mut next),
        )?;
        mem::swap(&mut present, &mut next);
    }
    Ok(())
}

/// Room for a slab of A and one of B.
struct Pair<'j, T> {
    a: Buffer<'j, T>,
    b: Buffer<'j, T>,
    /// Of the local part of C.
    shape: (usize, usize),
    column_major: bool,
}

impl<'j, T: Scalar> Pair<'j, T> {
    fn new(c: &ArrayMut<'j, T>, depth: usize) -> Result<Self> {
        let shape = (c.info().local_rows, c.info().local_columns);
        Ok(Self {
            a: c.job().buffer(shape.0 * depth)?,
            b: c.job().buffer(depth * shape.1)?,
            shape,
            column_major: c.info().cyclic.is_some(),
        })
    }

    fn views(&mut self, depth: usize) -> (ArrayViewMut2<'_, T>, ArrayViewMut2<'_, T>) {
        let view = |shape: (usize, usize), values| {
            ArrayViewMut2::from_shape(shape.set_f(self.column_major), values).expect("a slab fits")
        };
        let (rows, columns) = self.shape;
        (
            view((rows, depth), &mut self.a[..]),
            view((depth, columns), &mut self.b[..]),
        )
    }
}

/// C ← C + A B for the panels of C, unless `stop` is set meanwhile.
fn add_product<T: Scalar>(
    mut a: ArrayView2<T>,
    b: ArrayView2<T>,
    panels: Vec<ArrayViewMut2<T>>,
    stop: &AtomicBool,
) -> Result<()> {
    for mut c in panels {
        let own;
        (own, a) = a.split_at(Axis(0), c.nrows());
        let width = (FLOPS_IN_A_STEP / (2 * own.len())).max(DEEPEST);
        let strips = c.axis_chunks_iter_mut(Axis(1), width);
        for (c, b) in strips.zip(b.axis_chunks_iter(Axis(1), width)) {
            if !stop.load(Relaxed) {
                blas::gemm(T::one(), own, b, T::one(), c)?;
            }
        }
    }
    Ok(())
}

/// Runs `compute` on another thread, and `communicate` on this one. If that fails or the call is
/// cancelled, `compute` is told to stop.
fn overlap(
    job: &Job,
    compute: impl FnOnce(&AtomicBool) -> Result<()> + Send,
    communicate: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let (stop, count) = (&AtomicBool::new(false), job.threads());
    let (running, ended) = mpsc::channel::<()>();
    let computing = move || {
        let _running = running;
        // Under OpenMP, each thread has its own setting.
        threads::set(count);
        compute(stop)
    };
    together::beside([computing], || {
        let mut outcome = communicate();
        while outcome.is_ok() && ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            outcome = job.check_cancelled();
        }
        stop.store(true, Relaxed);
        outcome
    })
}
