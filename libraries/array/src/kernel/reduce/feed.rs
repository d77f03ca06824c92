//! Cutting a block into pieces, and choosing the walk that suits its shape.

use super::Summary;
use super::walk::{LANES, Run, SCATTERED, STRIP, Scattered, Strip, Walk};
use crate::kernel::vector::vectorised;

/// The elements of a run that are summarised at once. Each lane then adds 16 in the plain way, as
/// in NumPy's pairwise sum.
const RUN_PIECE: usize = 16 * LANES;

/// The rows that are summarised at once. NumPy adds all of them in the plain way.
const ROW_PIECE: usize = 64;

/// How a block is reduced: as [outer, `length`, `inner`], along the middle.
#[derive(Clone, Copy)]
pub struct Feed {
    pub length: usize,
    pub inner: usize,
    /// The position of the first element along that axis.
    pub first: u64,
    /// The cell of the block that the first state is for.
    pub first_cell: usize,
    /// Whether the states hold nothing yet, and are to be overwritten.
    pub fresh: bool,
}

impl Feed {
    pub fn run<S: Summary>(self, states: &mut [S], values: &[S::Element]) {
        if self.inner == 1 && self.length >= LANES {
            vectorised(
                #[inline(always)]
                || self.runs(states, values),
            )
        } else if self.inner >= STRIP {
            vectorised(
                #[inline(always)]
                || self.strips(states, values),
            )
        } else {
            self.scattered(states, values)
        }
    }

    #[inline(always)]
    fn runs<S: Summary>(self, states: &mut [S], values: &[S::Element]) {
        let runs = values[self.first_cell * self.length..].chunks_exact(self.length);
        for (state, run) in states.iter_mut().zip(runs) {
            for (index, piece) in run.chunks(RUN_PIECE).enumerate() {
                self.absorb(
                    std::slice::from_mut(state),
                    0,
                    Run(piece),
                    index * RUN_PIECE,
                );
            }
        }
    }

    #[inline(always)]
    fn strips<S: Summary>(self, states: &mut [S], values: &[S::Element]) {
        let Self { length, inner, .. } = self;
        for row in (0..length).step_by(ROW_PIECE) {
            let rows = ROW_PIECE.min(length - row);
            let (mut outer, mut column) = (self.first_cell / inner, self.first_cell % inner);
            let mut rest = &mut *states;
            while !rest.is_empty() {
                let count = STRIP.min(inner - column).min(rest.len());
                // The last strip of a row overlaps the one before it.
                let start = column.min(inner - STRIP);
                let strip = Strip::new(
                    &values[(outer * length + row) * inner + start..],
                    rows,
                    inner,
                );
                let (these, others) = rest.split_at_mut(count);
                self.absorb(these, column - start, strip, row);
                (rest, column) = (others, column + count);
                if column == inner {
                    (outer, column) = (outer + 1, 0);
                }
            }
        }
    }

    fn scattered<S: Summary>(self, states: &mut [S], values: &[S::Element]) {
        let Self { length, inner, .. } = self;
        for row in (0..length).step_by(ROW_PIECE) {
            let rows = ROW_PIECE.min(length - row);
            let mut column = self.first_cell % inner;
            let mut corner = (self.first_cell / inner * length + row) * inner;
            for states in states.chunks_mut(SCATTERED) {
                // A short last group repeats its first cell.
                let mut starts = [corner + column; SCATTERED];
                for (cell, start) in starts.iter_mut().enumerate() {
                    if cell < states.len() {
                        *start = corner + column;
                        column += 1;
                        if column == inner {
                            (corner, column) = (corner + length * inner, 0);
                        }
                    }
                }
                self.absorb(states, 0, Scattered::new(values, starts, rows, inner), row);
            }
        }
    }

    /// `states` take in the cells of `walk` after the first `skip`. It starts at `row`.
    #[inline(always)]
    fn absorb<S: Summary, const N: usize>(
        self,
        states: &mut [S],
        skip: usize,
        walk: impl Walk<S::Element, N>,
        row: usize,
    ) {
        let parts = S::of(walk, self.first + row as u64);
        for (state, &part) in states.iter_mut().zip(&parts[skip..]) {
            *state = if self.fresh && row == 0 {
                part
            } else {
                state.merge(part)
            };
        }
    }
}
