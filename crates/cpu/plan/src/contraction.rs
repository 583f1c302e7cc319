//! Hands dots and convolutions to the matrix-product generator, with their views folded into strides.

use rustc_hash::FxHashSet;
use wootz_ir::{ElementType, Function, Op, Value, row_major_strides};
use wootz_routines::Routine;
use wootz_routines::product::{Axis, Contraction};
use wootz_vir::{Machine, Scalar};

use crate::algebra::matching_runs;
use crate::reduction::{Combine, Fold};

/// A tensor as evenly spaced elements of a row-major one.
#[derive(Clone, Debug)]
pub(crate) struct Strided {
    pub base: Value,
    pub offset: isize,
    strides: Vec<isize>,
}

impl Strided {
    /// Looks through the views that make `value`, short of those that a fold writes.
    fn of(function: &Function, value: Value, written: &FxHashSet<Value>) -> Self {
        let is_view = |op: &Op| {
            matches!(
                op,
                Op::Transpose { .. }
                    | Op::Slice(_)
                    | Op::Reverse { .. }
                    | Op::Broadcast { .. }
                    | Op::Reshape { .. }
            )
        };
        let operand = |value: &Value| {
            function
                .producer(*value)
                .filter(|node| is_view(&node.op) && !written.contains(value))
                .map(|node| node.operands[0])
        };
        let chain: Vec<_> = std::iter::successors(Some(value), operand).collect();
        let whole = |base: Value| {
            let strides =
                row_major_strides(&function.ty(base).dims).iter().map(|&stride| stride as isize).collect();
            Self { base, offset: 0, strides }
        };
        let mut from_base = chain.into_iter().rev();
        let base = whole(from_base.next().unwrap_or(value));
        from_base.fold(base, |operand, view| operand.viewed(function, view).unwrap_or_else(|| whole(view)))
    }

    fn viewed(mut self, function: &Function, view: Value) -> Option<Self> {
        let node = function.producer(view)?;
        let (from, to) = (&function.ty(node.operands[0]).dims, &function.ty(view).dims);
        let mut strides = vec![0; to.len()];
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
                    let dense = row_major_strides(&from[from_axes.clone()]);
                    if from_axes
                        .zip(dense)
                        .any(|(a, step)| from[a] > 1 && self.strides[a] != innermost * step as isize)
                    {
                        return None;
                    }
                    let dense = row_major_strides(&to[to_axes.clone()]);
                    to_axes.zip(dense).for_each(|(axis, step)| strides[axis] = innermost * step as isize);
                }
            }
        }
        Some(Self { strides, ..self })
    }
}

/// Where a fold's results go: a value of their own, or straight into their one user, a transpose.
#[derive(Clone, Debug)]
pub(crate) struct Output {
    pub value: Value,
    /// For each of the fold's result axes.
    pub strides: Vec<usize>,
}

impl Output {
    pub fn new(function: &Function, fold: &Fold, result: Value, transposed: Option<Value>) -> Self {
        let value = transposed.unwrap_or(result);
        let dense = row_major_strides(&function.ty(value).dims);
        let mut next = dense.clone();
        if let Some(Op::Transpose { permutation }) =
            transposed.and_then(|v| function.producer(v)).map(|node| &node.op)
        {
            permutation.iter().zip(dense).for_each(|(&axis, stride)| next[axis] = stride);
        }
        let mut strides = vec![0; fold.result.len()];
        for (axis, &whole) in fold.result_axes.iter().enumerate().rev() {
            strides[axis] = next[whole];
            next[whole] *= fold.result[axis];
        }
        Self { value, strides }
    }
}

/// A contraction that the generator has taken on.
#[derive(Clone, Debug)]
pub(crate) struct MatrixProduct {
    pub operands: [Strided; 2],
    pub routine: Routine,
}

impl MatrixProduct {
    pub fn of(
        function: &Function,
        fold: &Fold,
        output: &Output,
        written: &FxHashSet<Value>,
        machine: Machine,
    ) -> Option<Self> {
        let scalar = match (&fold.combine, function.ty(output.value).element) {
            (Combine::SumOfProducts, ElementType::F32) => Scalar::F32,
            (Combine::SumOfProducts, ElementType::F64) => Scalar::F64,
            _ => return None,
        };
        let operands = [0, 1].map(|side| Strided::of(function, fold.inputs[side].value, written));
        let stride = |side: usize, axis: usize| {
            let steps = fold.inputs[side].steps.iter().filter(|step| step.1 == axis);
            steps.map(|&(input_axis, _, step)| operands[side].strides[input_axis] * step as isize).sum()
        };
        let extents =
            fold.result.iter().chain(&fold.folded).copied().enumerate().filter(|&(_, extent)| extent > 1);
        let out = |axis: usize| output.strides.get(axis).map_or(0, |&stride| stride as isize);
        let axes: Vec<_> = extents
            .map(|(axis, extent)| Axis { extent, lhs: stride(0, axis), rhs: stride(1, axis), out: out(axis) })
            .collect();
        Some(Self { operands, routine: Routine::of_contraction(&Contraction { scalar, axes }, machine)? })
    }
}
