//! What part of a step each block of a pass needs.

use std::collections::HashMap;
use std::ops::{Index, Range};
use std::rc::Rc;

use crate::program::{Graph, Id, Op, Slice, View};

/// Trailing axes of at most this many elements are whole in every block. Then a row can be reduced
/// and used again while it is in the cache.
const WHOLE: usize = 4096;

/// The axes of `shape` that a pass cuts into blocks. There is always one.
pub fn space_of(shape: &[usize]) -> Vec<usize> {
    let (mut cut, mut trailing) = (shape.len(), 1);
    while cut > 1 && trailing * shape[cut - 1] <= WHOLE {
        cut -= 1;
        trailing *= shape[cut];
    }
    match cut {
        0 => vec![1],
        _ => shape[..cut].to_vec(),
    }
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Axis {
    /// The space's axis whose k-th index in the clip needs the k-th of `slice`. With none, a block
    /// needs the whole slice.
    pub follows: Option<usize>,
    pub slice: Slice,
}

impl Axis {
    fn fixed(slice: Slice) -> Self {
        let follows = None;
        Self { follows, slice }
    }
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Scope {
    pub space: Vec<usize>,
    /// For each axis of the space, the indices that need anything, ascending. An update narrows it.
    pub clip: Vec<Slice>,
    /// The shape that `axes` index. Below a reshape it is not the step's own.
    pub shape: Vec<usize>,
    pub axes: Vec<Axis>,
}

impl Scope {
    /// Each block needs its own part.
    pub fn root(shape: &[usize]) -> Self {
        let space = space_of(shape);
        let axis = |(axis, &length): (usize, &usize)| Axis {
            follows: (axis < space.len()).then_some(axis),
            slice: (0..length).into(),
        };
        Self {
            clip: space.iter().map(|&length| (0..length).into()).collect(),
            shape: shape.to_vec(),
            axes: shape.iter().enumerate().map(axis).collect(),
            space,
        }
    }

    /// The elements that one point of the space needs.
    pub fn width(&self) -> usize {
        let fixed = self.axes.iter().filter(|axis| axis.follows.is_none());
        fixed.map(|axis| axis.slice.count).product()
    }

    /// The elements that all points need, with repeats.
    pub fn volume(&self) -> f64 {
        let points: f64 = self.clip.iter().map(|clip| clip.count as f64).product();
        points * self.width() as f64
    }

    /// The most elements that a block of `tile` needs.
    pub fn most(&self, tile: &[usize]) -> usize {
        let count =
            |axis: &Axis| (axis.slice.count).min(axis.follows.map_or(usize::MAX, |x| tile[x]));
        self.axes.iter().map(count).product()
    }

    /// Whether one index along the space's `axis` may need other elements than another.
    pub fn varies_along(&self, axis: usize) -> bool {
        self.clip[axis].count < self.space[axis]
            || self.axes.iter().any(|own| own.follows == Some(axis))
    }

    /// Sets `window` to what `area` needs, and gives its size. If that is 0, `window` is unusable.
    pub fn window(&self, area: &[Range<usize>], window: &mut Vec<Slice>) -> usize {
        let places = |axis: usize| self.clip[axis].within(&area[axis]);
        if (0..area.len()).any(|axis| places(axis).is_empty()) {
            return 0;
        }
        window.clear();
        window.extend(self.axes.iter().map(|axis| match axis.follows {
            Some(followed) => axis.slice.part(places(followed)),
            None => axis.slice,
        }));
        window.iter().map(|slice| slice.count).product()
    }

    fn with(&self, shape: &[usize], axes: Vec<Axis>) -> Self {
        Self {
            space: self.space.clone(),
            clip: self.clip.clone(),
            shape: shape.to_vec(),
            axes,
        }
    }

    fn through_view(&self, view: &View, source: &[usize]) -> Self {
        let axis = |axis: usize| match view.along(axis) {
            Some((own, step)) => {
                let all = Slice::new(view.start[axis], step, self.shape[own]);
                let slice = all.pick(self.axes[own].slice);
                let follows = self.axes[own].follows;
                Axis { follows, slice }
            }
            None => Axis::fixed(Slice::new(view.start[axis], 1, 1)),
        };
        self.with(source, (0..source.len()).map(axis).collect())
    }

    /// The scope of the value that replaces a view of shape `region`, unless no block needs it.
    fn through_update(&self, view: &View, region: &[usize]) -> Option<Self> {
        let mut inner = self.with(region, vec![Axis::fixed((0..1).into()); region.len()]);
        for (axis, &Axis { follows, slice }) in self.axes.iter().enumerate() {
            let replaced = view.slice(axis, region);
            let places = slice.meet(replaced)?;
            if let Some(followed) = follows {
                inner.clip[followed] = self.clip[followed].pick(places);
            }
            if let Some((own, _)) = view.along(axis) {
                let met = slice.pick(places);
                let start = replaced.place_of(met.start);
                let slice = Slice::new(start, met.step / replaced.step, met.count);
                inner.axes[own] = Axis { follows, slice };
            }
        }
        Some(inner)
    }

    fn through_reduction(&self, reduced: Range<usize>, source: &[usize]) -> Self {
        let (mut axes, at) = (self.axes.clone(), reduced.start);
        let whole = reduced.map(|axis| Axis::fixed((0..source[axis]).into()));
        axes.splice(at..at, whole);
        self.with(source, axes)
    }
}

/// Numbers the distinct scopes.
#[derive(Default)]
pub struct Scopes {
    list: Vec<Rc<Scope>>,
    numbers: HashMap<Rc<Scope>, usize>,
}

impl Index<usize> for Scopes {
    type Output = Scope;

    fn index(&self, number: usize) -> &Scope {
        &self.list[number]
    }
}

impl Scopes {
    pub fn number(&mut self, scope: Scope) -> usize {
        let list = &mut self.list;
        *(self.numbers.entry(scope.into())).or_insert_with_key(|scope| {
            list.push(scope.clone());
            list.len() - 1
        })
    }

    /// The operands that step `id` needs in scope `number`, and their scopes.
    pub fn operands(&mut self, graph: &Graph, id: Id, number: usize) -> Vec<(Id, usize)> {
        let (step, scope) = (&graph[id], &self[number]);
        let Some(&last) = step.of.last() else {
            return Vec::new();
        };
        let source = &graph[last].shape;
        let inner = match &step.op {
            // It is the same everywhere, so it may lie below a reshape.
            Op::View(_) if graph[last].size() == 1 => {
                Some(scope.with(source, vec![Axis::fixed((0..1).into()); source.len()]))
            }
            Op::View(view) => Some(scope.through_view(view, source)),
            Op::Update(view) => scope.through_update(view, source),
            Op::Reduce(reduction) => Some(scope.through_reduction(reduction.axes.clone(), source)),
            _ => return step.of.iter().map(|&operand| (operand, number)).collect(),
        };
        let base = (step.of.len() > 1).then_some((step.of[0], number));
        let inner = inner.map(|inner| (last, self.number(inner)));
        base.into_iter().chain(inner).collect()
    }

    pub fn into_list(self) -> Vec<Scope> {
        drop(self.numbers);
        self.list.into_iter().map(Rc::unwrap_or_clone).collect()
    }
}
