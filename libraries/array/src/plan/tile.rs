//! Cuts a space into blocks.

use std::ops::Range;

use super::code::Code;
use super::scope::Scope;
use crate::program::{Graph, size};

/// Elements in a block. From 1,024 to 4,096 ran about as fast on long chains, and on stencils the
/// larger ones spent less on finding their operands.
const BLOCK: usize = 2048;
/// Indices that a block takes of an axis along which it is slow to take one at a time.
const STRIP: usize = 16;

/// Some indices along each axis of a space.
pub type Area = Vec<Range<usize>>;

pub fn whole(space: &[usize]) -> Area {
    space.iter().map(|&length| 0..length).collect()
}

/// Grows `tile` from its last axis on, to at most `points` points of `space`.
pub fn fill(tile: &mut [usize], space: &[usize], points: usize) {
    for axis in (0..space.len()).rev() {
        let room = points / (size(tile) / tile[axis]);
        tile[axis] = room.max(tile[axis]).min(space[axis]);
    }
}

impl Code {
    /// The shape of a block, whose registers should take at most `room` bytes.
    pub fn tile(&self, graph: &Graph, room: usize) -> Vec<usize> {
        let space = self.space();
        let width = self.scopes.iter().map(Scope::width).max().unwrap_or(1);
        let most = (room / 8 / self.registers / width).max(1);
        let mut tile = vec![1; space.len()];
        if let Some(axis) = self.strip_axis(graph) {
            tile[axis] = STRIP.min(most).min(space[axis]);
        }
        // A square of the same size would have rows too short for their overhead.
        let elements = BLOCK * size(&tile).min(2);
        fill(&mut tile, space, (elements / width).min(most));
        // Equal parts of a long row, so that none is a remnant.
        if let ([_, .., each], &[.., length]) = (&mut tile[..], space) {
            let equal = length.div_ceil(length.div_ceil(*each));
            *each = equal.next_multiple_of(8).min(*each);
        }
        tile
    }

    /// An axis along which a load is contiguous, or a sink adds up whole rows.
    fn strip_axis(&self, graph: &Graph) -> Option<usize> {
        let last = self.space().len() - 1;
        let loaded = self.loads.iter().filter_map(|load| {
            let scope = &self.scopes[load.scope];
            let mut long = scope.axes.iter().filter(|axis| axis.slice.count > 1);
            let axis = long.next_back()?.follows?;
            let is_turned = long.any(|outer| outer.follows.is_none_or(|outer| outer > axis));
            is_turned.then_some(axis)
        });
        let fed = self.sinks.iter().filter_map(|&(id, scope)| {
            let (axes, shape) = (graph.reducer(id).1, &self.scopes[scope].shape);
            let is_wide = size(&shape[axes.end..]) * STRIP > BLOCK;
            (is_wide && axes.start <= last).then(|| last.min(axes.end.saturating_sub(1)))
        });
        loaded.chain(fed).next()
    }
}

/// The blocks of an area, in row-major order.
#[derive(Clone, Copy)]
pub struct Grid<'a> {
    pub area: &'a [Range<usize>],
    pub tile: &'a [usize],
}

impl Grid<'_> {
    pub fn count(self) -> usize {
        let axes = self.area.iter().zip(self.tile);
        axes.map(|(range, &each)| range.len().div_ceil(each))
            .product()
    }

    pub fn block(self, mut number: usize, block: &mut Area) {
        block.resize(self.area.len(), 0..0);
        for (axis, (range, &each)) in self.area.iter().zip(self.tile).enumerate().rev() {
            let mut place = number;
            if axis > 0 {
                let count = range.len().div_ceil(each);
                (number, place) = (number / count, number % count);
            }
            let start = range.start + place * each;
            block[axis] = start..range.end.min(start + each);
        }
    }
}
