//! A whole matrix, or one of its triangles.

use std::ops::Range;

/// The part of a stored matrix that is used.
#[derive(Clone, Copy, PartialEq)]
pub enum Region {
    Whole,
    Lower,
    Upper,
}

impl Region {
    /// Its columns in `row`, of `n`.
    #[inline]
    pub(crate) fn columns(self, row: usize, n: usize) -> Range<usize> {
        match self {
            Self::Whole => 0..n,
            Self::Lower => 0..row + 1,
            Self::Upper => row..n,
        }
    }
}
