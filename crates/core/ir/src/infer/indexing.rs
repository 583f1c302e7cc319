//! Ops that move elements to or from places known at run time.

use super::checks::{
    combines, distinct_axes, of_kind, one_per_axis, same_element, same_shape, same_type, sizes_of,
};
use crate::ElementKind::{Signed, Unsigned};
use crate::{Computation, Dims, Error, IndexingAxes, Result, TensorType};

pub(super) fn dynamic_slice(operands: &[&TensorType], sizes: &[usize]) -> Result<TensorType> {
    let [x, starts @ ..] = operands else { return Err(Error::new("expected a tensor to slice")) };
    check_starts(x, starts)?;
    fits("slice", sizes, x)?;
    Ok(x.with_dims(sizes))
}

pub(super) fn dynamic_update_slice(operands: &[&TensorType]) -> Result<TensorType> {
    let [x, update, starts @ ..] = operands else {
        return Err(Error::new("expected a tensor and an update"));
    };
    same_element("the tensor and the update", x, update)?;
    check_starts(x, starts)?;
    fits("update", &update.dims, x)?;
    Ok((*x).clone())
}

fn check_starts(x: &TensorType, starts: &[&TensorType]) -> Result<()> {
    one_per_axis("start indices", starts.len(), x)?;
    for start in starts {
        ensure!(
            start.rank() == 0 && start.element.is_integer(),
            "a start index must be an integer scalar, but is a {start}"
        );
        same_type("the start indices", starts[0], start)?;
    }
    Ok(())
}

fn fits(what: &str, sizes: &[usize], x: &TensorType) -> Result<()> {
    ensure!(sizes.len() == x.rank(), "the {what} has rank {}, but the operand is a {x}", sizes.len());
    for (axis, (size, limit)) in sizes.iter().zip(&x.dims).enumerate() {
        ensure!(
            size <= limit,
            "the {what} has size {size} along axis {axis}, but the operand has size {limit}"
        );
    }
    Ok(())
}

/// What the axes of a gather or a scatter come to.
struct Windows {
    /// The operand axes that `IndexingAxes::window` stand for.
    operand_axes: Dims,
    /// The axes of the windows that pick an index vector, and their sizes.
    outer_axes: Dims,
    outer_sizes: Dims,
}

fn windows(x: &TensorType, indices: &TensorType, axes: &IndexingAxes) -> Result<Windows> {
    of_kind("the index tensor", indices, &[Signed, Unsigned])?;
    let vector = axes.index_vector;
    ensure!(vector <= indices.rank(), "the index vector axis {vector} is out of range for a {indices}");
    let length = indices.dims.get(vector).copied().unwrap_or(1);
    ensure!(
        length == axes.indexed.len(),
        "index vectors have {length} components, but {} operand axes are indexed",
        axes.indexed.len()
    );
    for (what, list) in
        [("window", &axes.window), ("collapsed", &axes.collapsed), ("batch", &axes.operand_batch)]
    {
        ensure!(list.is_sorted(), "the {what} axes must be in ascending order, but are {list:?}");
    }
    distinct_axes("indexed or batch", axes.indexed.iter().chain(&axes.operand_batch), x.rank())?;
    let operand_axes =
        distinct_axes("collapsed or batch", axes.collapsed.iter().chain(&axes.operand_batch), x.rank())?;
    ensure!(
        operand_axes.len() == axes.window.len(),
        "a {x} has {} axes that are neither collapsed nor batch axes, but there are {} window axes",
        operand_axes.len(),
        axes.window.len()
    );

    distinct_axes("index batch", &axes.indices_batch, indices.rank())?;
    ensure!(!axes.indices_batch.contains(&vector), "the index vector axis {vector} is also a batch axis");
    let (ours, theirs) = (sizes_of(x, &axes.operand_batch), sizes_of(indices, &axes.indices_batch));
    ensure!(ours == theirs, "batch axes have sizes {ours:?} in the operand, but {theirs:?} in the indices");

    let outer_sizes: Dims =
        (0..indices.rank()).filter(|&axis| axis != vector).map(|axis| indices.dims[axis]).collect();
    let outer_axes = distinct_axes("window", &axes.window, axes.window.len() + outer_sizes.len())?;
    Ok(Windows { operand_axes, outer_axes, outer_sizes })
}

pub(super) fn gather(
    [x, indices]: [&TensorType; 2],
    axes: &IndexingAxes,
    sizes: &[usize],
) -> Result<TensorType> {
    let windows = windows(x, indices, axes)?;
    fits("slice", sizes, x)?;
    for &axis in axes.collapsed.iter().chain(&axes.operand_batch) {
        ensure!(sizes[axis] <= 1, "collapsed or batch axis {axis} has slice size {}, not 1", sizes[axis]);
    }
    let mut dims = Dims::from_elem(0, axes.window.len() + windows.outer_axes.len());
    for (&axis, &size) in windows.outer_axes.iter().zip(&windows.outer_sizes) {
        dims[axis] = size;
    }
    for (&axis, &operand_axis) in axes.window.iter().zip(&windows.operand_axes) {
        dims[axis] = sizes[operand_axis];
    }
    Ok(x.with_dims(&dims))
}

pub(super) fn scatter(
    operands: &[&TensorType],
    axes: &IndexingAxes,
    combiner: &Computation,
) -> Result<Vec<TensorType>> {
    let count = operands.len();
    ensure!(count % 2 == 1, "expected tensors, indices and as many updates, found {count} operands");
    let (inputs, indices, updates) =
        (&operands[..count / 2], operands[count / 2], &operands[count / 2 + 1..]);
    let (x, update) = (same_shape("tensors", inputs)?, same_shape("updates", updates)?);
    inputs
        .iter()
        .zip(updates)
        .try_for_each(|(x, update)| same_element("a tensor and its updates", x, update))?;
    let windows = windows(x, indices, axes)?;
    let rank = axes.window.len() + windows.outer_axes.len();
    ensure!(update.rank() == rank, "the updates must have rank {rank}, but are a {update}");
    let (found, expected) = (sizes_of(update, &windows.outer_axes), &windows.outer_sizes);
    ensure!(found == *expected, "there are {found:?} windows of updates, but {expected:?} index vectors");
    for (&axis, &operand_axis) in axes.window.iter().zip(&windows.operand_axes) {
        let (size, limit) = (update.dims[axis], x.dims[operand_axis]);
        ensure!(
            size <= limit,
            "update axis {axis} has size {size}, but operand axis {operand_axis} has size {limit}"
        );
    }
    combines(combiner, inputs)?;
    Ok(inputs.iter().copied().cloned().collect())
}
