//! Which elements an array has, and their order.

use std::fmt::Write;
use std::ops::Range;

/// The most indices of one array, and the most ranges of one sum.
pub const MAX_RANK: usize = 8;

/// The indices of an array's elements, in ascending order with the last index fastest. An element's place
/// in that order is its position. The default is the shape of a single value, which has no index.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The range of each index.
    bounds: Vec<Range<i64>>,
    /// Each element's indices, if some within `bounds` are absent, as in a triangle.
    sparse: Option<Vec<Box<[i64]>>>,
}

impl Shape {
    /// Every combination of indices from 0 up to these lengths.
    pub fn dense(lengths: &[usize]) -> Self {
        Self { bounds: lengths.iter().map(|&length| 0..length as i64).collect(), sparse: None }
    }

    /// The shape of `elements`, which are ascending and distinct, and have `rank` indices each.
    pub fn of<'a>(rank: usize, elements: impl ExactSizeIterator<Item = &'a [i64]> + Clone) -> Self {
        let bound = |axis: usize| {
            let values = elements.clone().map(|indices| indices[axis]);
            values.clone().min().unwrap_or(0)..values.max().map_or(0, |last| last + 1)
        };
        let bounds: Vec<_> = (0..rank).map(bound).collect();
        let volume = bounds.iter().try_fold(1, |volume: usize, bound| volume.checked_mul(length(bound)));
        Self { sparse: (volume != Some(elements.len())).then(|| elements.map(Box::from).collect()), bounds }
    }

    /// How many indices an element has.
    pub fn rank(&self) -> usize {
        self.bounds.len()
    }

    /// How many elements there are.
    pub fn count(&self) -> usize {
        self.sparse.as_ref().map_or_else(|| self.bounds.iter().map(length).product(), Vec::len)
    }

    /// The position of the element with these indices, if there is one.
    pub fn position(&self, indices: &[i64]) -> Option<usize> {
        match &self.sparse {
            _ if indices.len() != self.rank() => None,
            Some(elements) => elements.binary_search_by(|element| (**element).cmp(indices)).ok(),
            None => self.bounds.iter().zip(indices).try_fold(0, |position, (bound, index)| {
                bound.contains(index).then(|| position * length(bound) + (index - bound.start) as usize)
            }),
        }
    }

    /// The indices of the element at a position.
    pub fn indices(&self, mut position: usize) -> Vec<i64> {
        if let Some(elements) = &self.sparse {
            return elements[position].to_vec();
        }
        let mut indices = vec![0; self.rank()];
        for (index, bound) in indices.iter_mut().zip(&self.bounds).rev() {
            *index = bound.start + (position % length(bound)) as i64;
            position /= length(bound);
        }
        indices
    }

    /// The name of the element at a position, in an array with this `name`.
    pub fn element(&self, name: &str, position: usize) -> String {
        element_name(name, &self.indices(position))
    }

    /// For a message: what an array of this shape and `name` has.
    pub fn describe(&self, name: &str) -> String {
        let gaps = if self.sparse.is_some() { ", with gaps" } else { "" };
        match self.count() {
            _ if self.rank() == 0 => format!("`{name}` is a single value"),
            0 => format!("`{name}` has no elements"),
            1 => format!("`{name}` has only the element `{}`", self.element(name, 0)),
            count => {
                let [first, last] = [0, count - 1].map(|position| self.element(name, position));
                format!("`{name}` has the elements `{first}` to `{last}`{gaps}")
            }
        }
    }

    /// For a message: why `count` indices do not suit an array of this shape and `name`.
    pub fn wrong_rank(&self, name: &str, count: usize) -> String {
        match self.rank() {
            0 => format!("`{name}` is not an array, so it takes no index"),
            1 => format!("`{name}` takes 1 index, not {count}: {}", self.describe(name)),
            rank => format!("`{name}` takes {rank} indices, not {count}: {}", self.describe(name)),
        }
    }
}

fn length(bound: &Range<i64>) -> usize {
    (bound.end - bound.start) as usize
}

/// An element as results spell it, such as `u[3,4]`. With no index it is `name` alone.
pub fn element_name(name: &str, indices: &[i64]) -> String {
    let mut text = name.to_owned();
    for (axis, index) in indices.iter().enumerate() {
        _ = write!(text, "{}{index}", if axis == 0 { '[' } else { ',' });
    }
    text.extend(indices.first().map(|_| ']'));
    text
}
