//! Cutting a count into pieces.

use std::ops::Range;

/// 0 to `end` in ranges of `step`, or of 1 if that is 0.
pub fn ranges(end: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    let step = step.max(1);
    (0..end).step_by(step).map(move |at| at..end.min(at + step))
}
