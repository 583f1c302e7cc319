//! Tensors as evenly spaced elements of others, which is how kernels take views without copying them.

use wootz_ir::{Function, Op, Value, matching_runs, row_major_strides};

/// A tensor whose elements lie in the row-major `base`. Both numbers count elements.
#[derive(Clone, Debug)]
pub(crate) struct Strided {
    pub base: Value,
    pub offset: isize,
    pub strides: Vec<isize>,
    pub split: Option<Split>,
}

/// An axis that lies in runs of `inner` elements, which are `stride` apart, as the columns of packed weights do.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Split {
    pub axis: usize,
    pub inner: usize,
    pub stride: isize,
}

impl Strided {
    pub fn whole(function: &Function, base: Value) -> Self {
        let strides =
            row_major_strides(&function.ty(base).dims).iter().map(|&stride| stride as isize).collect();
        Self { base, offset: 0, strides, split: None }
    }

    /// The operand of `transpose`, as it lies in the result.
    pub fn before_transpose(function: &Function, transpose: Value) -> Self {
        let mut operand = Self::whole(function, transpose);
        if let Some(Op::Transpose { permutation }) = function.producer(transpose).map(|node| &node.op) {
            let dense = operand.strides.clone();
            permutation.iter().zip(dense).for_each(|(&axis, stride)| operand.strides[axis] = stride);
        }
        operand
    }

    /// Looks through the views that make `value`, short of one that `is_written` by a kernel. An axis may be
    /// split if its runs have `least_split` elements.
    pub fn of(
        function: &Function,
        value: Value,
        least_split: usize,
        is_written: impl Fn(Value) -> bool,
    ) -> Self {
        use Op::{Broadcast, Reshape, Reverse, Slice, Transpose};
        let operand = |&view: &Value| {
            let node = function.producer(view)?;
            let is_view = matches!(
                node.op,
                Transpose { .. } | Slice(_) | Reverse { .. } | Broadcast { .. } | Reshape { .. }
            );
            (is_view && !is_written(view)).then(|| node.operands[0])
        };
        let mut views = Vec::from_iter(std::iter::successors(Some(value), operand));
        let base = Self::whole(function, views.pop().unwrap_or(value));
        let apply = |operand: Self, view| {
            operand.viewed(function, view, least_split).unwrap_or_else(|| Self::whole(function, view))
        };
        views.into_iter().rfold(base, apply)
    }

    fn viewed(mut self, function: &Function, view: Value, least_split: usize) -> Option<Self> {
        let node = function.producer(view)?;
        let (from, to) = (&function.ty(node.operands[0]).dims, &function.ty(view).dims);
        let mut strides = vec![0; to.len()];
        if let Some(split) = &mut self.split {
            split.axis = axis_after(&node.op, split.axis, from, to)?;
        }
        match &node.op {
            Op::Transpose { permutation } => {
                strides = permutation.iter().map(|&axis| self.strides[axis]).collect()
            }
            Op::Slice(axes) => {
                for (axis, slice) in axes.iter().enumerate() {
                    self.offset += self.strides[axis] * slice.start as isize;
                    strides[axis] = self.strides[axis] * slice.stride.min(from[axis]) as isize;
                }
            }
            Op::Reverse { axes } => {
                strides.clone_from(&self.strides);
                for &axis in axes {
                    self.offset += strides[axis] * (to[axis] as isize - 1);
                    strides[axis] = -strides[axis];
                }
            }
            Op::Broadcast { axes, .. } => {
                (0..from.len())
                    .filter(|&axis| from[axis] > 1)
                    .for_each(|axis| strides[axes[axis]] = self.strides[axis]);
            }
            _ => {
                for (from_axes, to_axes) in matching_runs(from, to) {
                    let innermost = self.strides[from_axes.end - 1];
                    let moving = Vec::from_iter(from_axes.filter(|&axis| from[axis] > 1));
                    let breaks = |pair: &&[usize]| {
                        self.strides[pair[0]] != self.strides[pair[1]] * from[pair[1]] as isize
                    };
                    match Vec::from_iter(moving.windows(2).filter(breaks))[..] {
                        [] => {}
                        [pair] if self.split.is_none() && to_axes.len() == 1 && innermost == 1 => {
                            let inner = moving
                                .iter()
                                .filter(|&&axis| axis >= pair[1])
                                .map(|&axis| from[axis])
                                .product();
                            let split = Split { axis: to_axes.start, inner, stride: self.strides[pair[0]] };
                            self.split = Some((inner >= least_split).then_some(split)?);
                        }
                        _ => return None,
                    }
                    let dense = row_major_strides(&to[to_axes.clone()]);
                    to_axes.zip(dense).for_each(|(axis, step)| strides[axis] = innermost * step as isize);
                }
            }
        }
        Some(Self { strides, ..self })
    }
}

/// Where a view puts an axis, if it leaves that as it is.
fn axis_after(view: &Op, axis: usize, from: &[usize], to: &[usize]) -> Option<usize> {
    match view {
        Op::Transpose { permutation } => permutation.iter().position(|&source| source == axis),
        Op::Slice(_) => (from[axis] == to[axis]).then_some(axis),
        Op::Reverse { axes } => (!axes.contains(&axis)).then_some(axis),
        Op::Broadcast { axes, .. } => Some(axes[axis]),
        _ => {
            let (_, kept) = matching_runs(from, to).into_iter().find(|(run, _)| *run == (axis..axis + 1))?;
            (kept.len() == 1).then_some(kept.start)
        }
    }
}
