//! Where a factorisation runs: the choice between one rank and all, and the grid.

use alchemist_dense::native::threads;
use alchemist_dense::{budget, cyclic};
use alchemist_sdk::{Grid, Job, Layout, Result};

/// What one core does in a second with LAPACK, about.
const FLOPS: f64 = 4e10;
/// What one rank sends or receives in a second in a redistribution, about.
const ELEMENTS: f64 = 3e8;
/// Seconds that it takes to make a grid's communicators.
const SET_UP: f64 = 2e-3;
/// Blocks that each rank gets along the longer axis, at least, so that the work stays even.
const LEAST_BLOCKS: usize = 4;

/// A factorisation, and how it does on a grid.
pub struct Method {
    pub name: &'static str,
    /// What computes it there.
    pub spread_by: &'static str,
    pub block: usize,
    /// Its speed, as a part of LAPACK's on the same cores.
    pub efficiency: f64,
    /// Seconds that its messages take for each column, and each level of a tree of the ranks.
    pub latency: f64,
}

/// What a routine does with an m × n matrix.
pub struct Cost {
    pub shape: (usize, usize),
    pub flops: f64,
    /// Elements that are moved to the place and back.
    pub moved: usize,
    /// The most elements that rank 0 would hold at once, if it worked alone.
    pub held_alone: usize,
}

#[derive(Clone, Copy)]
pub enum Place {
    /// Rank 0, with LAPACK on all the cores of its host.
    Solo,
    /// All ranks.
    Spread(Grid),
}

impl Place {
    /// Collective. The place that should be fastest among those that fit. Notes the choice.
    pub fn choose<T>(job: &Job, method: &Method, cost: &Cost) -> Result<Self> {
        let (m, n) = cost.shape;
        // Shared among ranks, a result is held twice while it moves back into rows.
        let in_all = cost.held_alone.max(cost.moved) as f64;
        budget::require::<T>(job, method.name, cost.shape, in_all)?;
        // A tie goes to more columns, which keeps more of the search for a pivot and of the swap
        // on one rank: LU of 4000² took 1.2 s on 1 × 2 and 2.1 s on 2 × 1.
        let (columns, rows) = cyclic::grid_shape(job.ranks(), n, m);
        let widest = m.max(n) / rows.max(columns) / LEAST_BLOCKS;
        let block = method.block.min(m.min(n)).min(widest);
        let mut place = Self::Spread(Grid {
            rows,
            columns,
            row_block: block,
            column_block: block,
        });
        if job.ranks() == 1 || block == 0 || is_solo::<T>(job, method, cost)? {
            place = Self::Solo;
        }
        let library = match place {
            Self::Solo => "LAPACK",
            Self::Spread(_) => method.spread_by,
        };
        job.note(&format!("{} by {library}", method.name), cost.flops);
        Ok(place)
    }

    pub fn grid(self) -> Grid {
        match self {
            Self::Solo => cyclic::SOLO,
            Self::Spread(grid) => grid,
        }
    }

    pub fn layout(self) -> Layout<'static> {
        Layout::block_cyclic(self.grid())
    }
}

/// Collective. Whether rank 0 can hold the work, and should end it sooner than all ranks would.
fn is_solo<T>(job: &Job, method: &Method, cost: &Cost) -> Result<bool> {
    let fits = cost.held_alone <= budget::own_room::<T>(job).min(i32::MAX as usize);
    let (first, cores) = (
        i64::from(job.rank() == 0),
        i64::from(threads::cores_identity()),
    );
    let alone = first * i64::from(fits) * job.solo_threads() as i64;
    let mut sums = [alone, job.threads() as i64, first * cores, cores];
    job.sum(&mut sums)?;
    let [alone, together, cores_of_first, cores_of_all] = sums;
    // Rank 0 may have only some of the cores. If it has all, more threads than that only wait for
    // one another, a time slice at each message.
    if together > alone && cores_of_all == cores_of_first * job.ranks() as i64 {
        return Ok(alone > 0);
    }
    let (alone, together, ranks) = (alone as f64, together as f64, job.ranks() as f64);
    let (computing, moving) = (cost.flops / FLOPS, cost.moved as f64 / ELEMENTS);
    let waiting = SET_UP + cost.shape.0.min(cost.shape.1) as f64 * method.latency * ranks.log2();
    let spread = computing / (together * method.efficiency) + moving / ranks + waiting;
    Ok(alone > 0.0 && computing / alone + moving <= spread)
}
