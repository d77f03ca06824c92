//! Slices, flips, permutations and broadcasts, as one map of indices.

use super::Slice;

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct View {
    /// The source's index of the first element.
    pub start: Vec<usize>,
    /// For each of the view's axes, the source's axis and the step along it. `None` repeats.
    pub axes: Vec<Option<(usize, isize)>>,
}

impl View {
    /// Takes the source's axes in this order.
    pub fn permutation(order: impl IntoIterator<Item = usize>) -> Self {
        let axes: Vec<_> = order.into_iter().map(|axis| Some((axis, 1))).collect();
        let start = vec![0; axes.len()];
        Self { start, axes }
    }

    /// `None` unless NumPy broadcasts `source` to `shape`.
    pub fn broadcast(source: &[usize], shape: &[usize]) -> Option<Self> {
        let added = shape.len().checked_sub(source.len())?;
        let axis = |(at, &length): (usize, &usize)| match at.checked_sub(added) {
            Some(own) if source[own] == length => Some(Some((own, 1))),
            Some(own) if source[own] != 1 => None,
            _ => Some(None),
        };
        let axes = shape.iter().enumerate().map(axis).collect::<Option<_>>()?;
        let start = vec![0; source.len()];
        Some(Self { start, axes })
    }

    /// `None` unless the shapes differ only in axes of length 1.
    pub fn squeeze(source: &[usize], shape: &[usize]) -> Option<Self> {
        let kept = usize::from(source.first() == Some(&1) && shape.first() == Some(&1));
        let mut long = (0..source.len()).filter(|&axis| axis < kept || source[axis] != 1);
        let axis = |(at, &length): (usize, &usize)| match at >= kept && length == 1 {
            true => Some(None),
            false => (long.next().filter(|&own| source[own] == length)).map(|own| Some((own, 1))),
        };
        let axes = shape.iter().enumerate().map(axis).collect::<Option<_>>()?;
        let start = vec![0; source.len()];
        Some(Self { start, axes })
    }

    /// The view's axis that runs along this one of the source, and its step.
    pub fn along(&self, source_axis: usize) -> Option<(usize, isize)> {
        self.axes.iter().enumerate().find_map(|(own, axis)| {
            let (_, step) = axis.filter(|axis| axis.0 == source_axis)?;
            Some((own, step))
        })
    }

    /// The indices along one of the source's axes that a view of `shape` takes.
    pub fn slice(&self, source_axis: usize, shape: &[usize]) -> Slice {
        let along = self.along(source_axis);
        let (step, count) = along.map_or((1, 1), |(own, step)| (step, shape[own]));
        Slice::new(self.start[source_axis], step, count)
    }

    /// The one view that equals taking this one, and then `next`.
    pub fn then(&self, next: &Self) -> Self {
        let mut start = self.start.clone();
        for (axis, &index) in self.axes.iter().zip(&next.start) {
            if let &Some((source, step)) = axis {
                start[source] = (start[source] as isize + step * index as isize) as usize;
            }
        }
        let axis = |axis: &Option<(usize, isize)>| {
            let (middle, outer) = (*axis)?;
            self.axes[middle].map(|(source, inner)| (source, inner * outer))
        };
        let axes = next.axes.iter().map(axis).collect();
        Self { start, axes }
    }

    /// Whether it uses no axis twice and, as a view of `shape`, stays within `source`.
    pub fn fits(&self, source: &[usize], shape: &[usize]) -> bool {
        let mut used = vec![false; source.len()];
        let mut axes = self.axes.iter().flatten();
        let is_inside = |axis: usize| {
            let Slice { start, step, count } = self.slice(axis, shape);
            let last = start as i128 + step as i128 * (count as i128 - 1);
            match count {
                0 => true,
                _ => start < source[axis] && (0..source[axis] as i128).contains(&last),
            }
        };
        (self.start.len(), self.axes.len()) == (source.len(), shape.len())
            && axes.all(|&(axis, step)| {
                step != 0 && axis < used.len() && !std::mem::replace(&mut used[axis], true)
            })
            && (0..source.len()).all(is_inside)
    }

    /// Resets what has no effect on a view of `shape`, so that equal views compare equal.
    pub fn normalised(mut self, shape: &[usize]) -> Self {
        for (axis, &length) in self.axes.iter_mut().zip(shape) {
            match axis {
                Some((source, step)) if length == 0 => (self.start[*source], *step) = (0, 1),
                Some((_, step)) if length == 1 => *step = 1,
                _ => {}
            }
        }
        self
    }
}
