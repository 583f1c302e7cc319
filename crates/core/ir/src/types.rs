//! Tensor types: an element type and a static shape.

use std::fmt;
use std::ops::Range;

use smallvec::SmallVec;

use crate::ElementType;

/// A shape, or a list of axes.
pub type Dims = SmallVec<[usize; 4]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorType {
    pub element: ElementType,
    pub dims: Dims,
}

impl TensorType {
    pub fn new(element: ElementType, dims: &[usize]) -> Self {
        Self { element, dims: dims.into() }
    }

    pub fn scalar(element: ElementType) -> Self {
        Self::new(element, &[])
    }

    pub fn token() -> Self {
        Self::scalar(ElementType::Token)
    }

    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    pub fn count(&self) -> usize {
        element_count(&self.dims)
    }

    pub fn bytes(&self) -> usize {
        self.count().saturating_mul(self.element.bytes())
    }

    pub fn with_element(&self, element: ElementType) -> Self {
        Self::new(element, &self.dims)
    }

    pub fn with_dims(&self, dims: &[usize]) -> Self {
        Self::new(self.element, dims)
    }
}

/// Prints as StableHLO does: `tensor<2x3xf32>`.
impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.element == ElementType::Token {
            return self.element.fmt(f);
        }
        f.write_str("tensor<")?;
        for dim in &self.dims {
            write!(f, "{dim}x")?;
        }
        write!(f, "{}>", self.element)
    }
}

/// The number of elements in a shape. It saturates, but the builder admits no type so large.
pub fn element_count(dims: &[usize]) -> usize {
    dims.iter().fold(1, |count, &dim| count.saturating_mul(dim))
}

/// A shape with `sizes` in place of the axes in `range`.
pub fn spliced(dims: &[usize], range: Range<usize>, sizes: &[usize]) -> Dims {
    dims.iter().take(range.start).chain(sizes).chain(dims.iter().skip(range.end)).copied().collect()
}

/// The items at `positions`, such as the sizes of some axes.
pub fn pick<T: Copy>(from: &[T], positions: &[usize]) -> SmallVec<[T; 4]> {
    positions.iter().map(|&position| from[position]).collect()
}

/// The permutation that undoes `permutation`; or, of any keys, the order that sorts them.
pub fn inverse(permutation: &[usize]) -> Dims {
    let mut order: Dims = (0..permutation.len()).collect();
    order.sort_by_key(|&position| permutation[position]);
    order
}

/// Every index into a tensor of shape `dims`, in row-major order.
pub fn indices(dims: &[usize]) -> impl DoubleEndedIterator<Item = Dims> + use<> {
    let (dims, strides) = (Dims::from(dims), row_major_strides(dims));
    (0..dims.iter().product())
        .map(move |flat: usize| dims.iter().zip(&strides).map(|(dim, stride)| flat / stride % dim).collect())
}

/// The distance in elements between neighbours along each axis.
pub fn row_major_strides(dims: &[usize]) -> Dims {
    let mut strides: Dims = smallvec::smallvec![1; dims.len()];
    for axis in (1..dims.len()).rev() {
        strides[axis - 1] = strides[axis].saturating_mul(dims[axis]);
    }
    strides
}

pub fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Pairs up the shortest runs of axes that hold the same number of elements in two shapes of one
/// size. Axes of size 1 between the runs are left out.
pub fn matching_runs(a: &[usize], b: &[usize]) -> Vec<(std::ops::Range<usize>, std::ops::Range<usize>)> {
    let next = |dims: &[usize], from: usize| (from..dims.len()).find(|&axis| dims[axis] != 1);
    let (mut runs, mut i, mut j) = (Vec::new(), 0, 0);
    while let Some((first_a, first_b)) = next(a, i).zip(next(b, j)) {
        let (mut size_a, mut size_b) = (a[first_a], b[first_b]);
        (i, j) = (first_a + 1, first_b + 1);
        while size_a != size_b {
            if size_a < size_b {
                (size_a, i) = (size_a * a[i], i + 1);
            } else {
                (size_b, j) = (size_b * b[j], j + 1);
            }
        }
        runs.push((first_a..i, first_b..j));
    }
    runs
}
