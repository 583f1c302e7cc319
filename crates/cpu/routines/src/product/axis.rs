//! Strided axes. A list of them runs from the innermost to the outermost.

/// One index of a contraction. Strides count elements, and may be zero, negative or overlapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub extent: usize,
    pub lhs: isize,
    pub rhs: isize,
    /// Zero for a summed axis.
    pub out: isize,
}

/// The offsets of one combination of indices, in elements.
#[derive(Clone, Copy, Debug, Default)]
pub struct AxisPoint {
    pub lhs: isize,
    pub rhs: isize,
    pub out: isize,
}

impl Axis {
    pub(crate) fn swapped(self) -> Self {
        Self { lhs: self.rhs, rhs: self.lhs, ..self }
    }

    fn is_continued_by(self, outer: Self) -> bool {
        [self.lhs, self.rhs, self.out].map(|stride| stride * self.extent as isize)
            == [outer.lhs, outer.rhs, outer.out]
    }
}

pub fn volume(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.extent).product()
}

pub fn sorted<K: Ord>(axes: &[Axis], key: impl FnMut(&Axis) -> K) -> Vec<Axis> {
    let mut axes = axes.to_vec();
    axes.sort_by_key(key);
    axes
}

/// The fewest axes that reach the same offsets, in no particular order.
pub fn merged(axes: &[Axis]) -> Vec<Axis> {
    let mut result: Vec<Axis> = Vec::new();
    for axis in sorted(axes, |axis| axis.lhs.abs() + axis.rhs.abs() + axis.out.abs()) {
        match result.iter_mut().find(|inner| inner.is_continued_by(axis)) {
            Some(inner) => inner.extent *= axis.extent,
            None if axis.extent != 1 => result.push(axis),
            None => {}
        }
    }
    result
}

/// The one distance between the successive points of `axes`, if there is one.
pub fn even_stride(axes: &[Axis], stride: impl Fn(&Axis) -> isize) -> Option<isize> {
    let even = axes.windows(2).all(|pair| stride(&pair[0]) * pair[0].extent as isize == stride(&pair[1]));
    axes.first().filter(|_| even).map(stride)
}

/// Every point of `axes`, in order.
pub fn points(axes: &[Axis]) -> Vec<AxisPoint> {
    axes.iter().fold(vec![AxisPoint::default()], |inner, axis| {
        let moved = |i: isize| {
            inner.iter().map(move |point| AxisPoint {
                lhs: point.lhs + i * axis.lhs,
                rhs: point.rhs + i * axis.rhs,
                out: point.out + i * axis.out,
            })
        };
        (0..axis.extent as isize).flat_map(moved).collect()
    })
}

/// Where the vectors start that cover `count` points, which lie in runs of `run` or in one shorter run.
/// The last vector of a run overlaps the one before it rather than pass the run's end.
pub fn vector_starts(count: usize, run: usize, lanes: usize) -> impl Iterator<Item = usize> {
    let run = run.min(count);
    (0..count)
        .step_by(run)
        .flat_map(move |first| (0..run).step_by(lanes).map(move |start| first + start.min(run - lanes)))
}
