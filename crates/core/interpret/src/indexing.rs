//! Gather and scatter.

use smallvec::{SmallVec, smallvec};
use wootz_ir::{Dims, IndexingAxes, Literal, Result, TensorType};

use crate::index::{View, indices, other_axes};
use crate::machine::ScalarFunction;
use crate::movement::{clamp_start, take};
use crate::scalar::Scalar;
use crate::storage::Cells;

/// Maps an index of the windows (a gather's result, or a scatter's updates) to one of the operand.
struct Indexer<'a> {
    axes: &'a IndexingAxes,
    starts: &'a Literal,
    operand: View,
    /// The index vectors, by the batch axes of the windows.
    vectors: View,
    component_stride: usize,
    /// The axes of the windows that pick an index vector.
    batch_axes: Dims,
    /// The operand axis that each of `axes.window` runs along.
    spanned_axes: Dims,
}

impl<'a> Indexer<'a> {
    fn new(operand: &TensorType, starts: &'a Literal, axes: &'a IndexingAxes, windows: &TensorType) -> Self {
        let whole = View::whole(&starts.ty().dims);
        Self {
            axes,
            starts,
            operand: View::whole(&operand.dims),
            vectors: whole.without(axes.index_vector),
            component_stride: whole.strides.get(axes.index_vector).copied().unwrap_or(0),
            batch_axes: other_axes(windows.rank(), &[&axes.window]),
            spanned_axes: other_axes(operand.rank(), &[&axes.collapsed, &axes.operand_batch]),
        }
    }

    /// `adjust` is given each start and its operand axis, and may refuse the window.
    fn position(&self, index: &[usize], adjust: impl Fn(i128, usize) -> Option<i128>) -> Option<usize> {
        let batch: Dims = self.batch_axes.iter().map(|&axis| index[axis]).collect();
        let vector = self.vectors.position(&batch);
        let mut target: SmallVec<[i128; 4]> = smallvec![0; self.operand.dims.len()];
        for (component, &axis) in self.axes.indexed.iter().enumerate() {
            let start = Scalar::at(self.starts, vector + component * self.component_stride);
            target[axis] = adjust(start.integer(), axis)?;
        }
        for (&axis, &paired) in self.axes.operand_batch.iter().zip(&self.axes.indices_batch) {
            target[axis] += batch[paired - usize::from(paired > self.axes.index_vector)] as i128;
        }
        for (&axis, &within) in self.spanned_axes.iter().zip(&self.axes.window) {
            target[axis] += index[within] as i128;
        }
        self.operand.checked_position(target.into_iter().map(Some))
    }
}

pub fn gather(
    operand: &Literal,
    starts: &Literal,
    axes: &IndexingAxes,
    slice_sizes: &[usize],
    ty: &TensorType,
) -> Result<Literal> {
    // The specification leaves open what a collapsed axis of size 0 gives.
    if operand.ty().count() == 0 {
        return Literal::build(ty.clone(), |_| ());
    }
    let indexer = Indexer::new(operand.ty(), starts, axes, ty);
    let clamp = |start, axis: usize| {
        Some(clamp_start(start, slice_sizes[axis].max(1), operand.ty().dims[axis]) as i128)
    };
    let position = |index: Dims| indexer.position(&index, clamp).expect("a clamped slice lies inside");
    take(operand, indices(&ty.dims).map(position), ty)
}

pub fn scatter(
    operands: &[Literal],
    axes: &IndexingAxes,
    combiner: &mut ScalarFunction,
) -> Result<Vec<Literal>> {
    let count = operands.len() / 2;
    let (inputs, starts, updates) = (&operands[..count], &operands[count], &operands[count + 1..]);
    let indexer = Indexer::new(inputs[0].ty(), starts, axes, updates[0].ty());
    let dims = &inputs[0].ty().dims;
    let sizes = axes.window_sizes(dims.len(), &updates[0].ty().dims);
    let if_inside = |start: i128, axis: usize| {
        (start >= 0 && start + sizes[axis] as i128 <= dims[axis] as i128).then_some(start)
    };
    let mut results = Cells::copy_of(inputs)?;
    for (source, index) in indices(&updates[0].ty().dims).enumerate() {
        if let Some(target) = indexer.position(&index, if_inside) {
            let combined = combiner.call(results.get(target).chain(Scalar::across(updates, source)))?;
            results.set(target, &combined);
        }
    }
    results.finish()
}
