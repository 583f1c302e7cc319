//! Ops that combine or order elements along axes.

use super::checks::{
    combines, distinct_axes, has_type, of_kind, one_per_axis, predicate, returns, same_shape, scalars,
    sizes_of, takes, window_count,
};
use crate::ElementKind::{Bool, Float, Signed, Unsigned};
use crate::{Computation, Dims, ElementType, Result, TensorType, WindowAxis};

/// Checks N tensors, N initial values and their combiner. The results have the shape that `shape` gives.
fn combined(
    operands: &[&TensorType],
    combiner: &Computation,
    shape: impl FnOnce(&TensorType) -> Result<Dims>,
) -> Result<Vec<TensorType>> {
    let count = operands.len();
    ensure!(count.is_multiple_of(2), "expected tensors and as many initial values, found {count} operands");
    let (inputs, initials) = operands.split_at(count / 2);
    let dims = shape(same_shape("inputs", inputs)?)?;
    for (input, initial) in inputs.iter().zip(initials) {
        has_type("the initial value", initial, &TensorType::scalar(input.element))?;
    }
    combines(combiner, inputs)?;
    Ok(inputs.iter().map(|input| input.with_dims(&dims)).collect())
}

fn window_counts(x: &TensorType, window: &[WindowAxis]) -> Result<Dims> {
    one_per_axis("window axes", window.len(), x)?;
    x.dims.iter().zip(window).map(|(&size, axis)| window_count(size, axis)).collect()
}

pub(super) fn reduce(
    operands: &[&TensorType],
    axes: &[usize],
    combiner: &Computation,
) -> Result<Vec<TensorType>> {
    combined(operands, combiner, |x| Ok(sizes_of(x, &distinct_axes("reduced", axes, x.rank())?)))
}

pub(super) fn reduce_window(
    operands: &[&TensorType],
    window: &[WindowAxis],
    combiner: &Computation,
) -> Result<Vec<TensorType>> {
    combined(operands, combiner, |x| window_counts(x, window))
}

pub(super) fn scan(operands: &[&TensorType], axis: usize, combiner: &Computation) -> Result<Vec<TensorType>> {
    combined(operands, combiner, |x| distinct_axes("scanned", &[axis], x.rank()).map(|_| x.dims.clone()))
}

pub(super) fn select_and_scatter(
    [x, source, initial]: [&TensorType; 3],
    window: &[WindowAxis],
    select: &Computation,
    scatter: &Computation,
) -> Result<TensorType> {
    let scalar = TensorType::scalar(x.element);
    ensure!(
        window.iter().all(|axis| axis.base_dilation == 1 && axis.window_dilation == 1),
        "the window cannot be dilated"
    );
    has_type("the source", source, &x.with_dims(&window_counts(x, window)?))?;
    has_type("the initial value", initial, &scalar)?;
    takes("the selector", select, [&scalar; 2])?;
    returns("the selector", select, &[predicate()])?;
    combines(scatter, &[x])?;
    Ok(x.clone())
}

pub(super) fn sort(
    operands: &[&TensorType],
    axis: usize,
    comparator: &Computation,
) -> Result<Vec<TensorType>> {
    distinct_axes("sorted", &[axis], same_shape("inputs", operands)?.rank())?;
    takes("the comparator", comparator, scalars(operands).iter().flat_map(|scalar| [scalar; 2]))?;
    returns("the comparator", comparator, &[predicate()])?;
    Ok(operands.iter().copied().cloned().collect())
}

pub(super) fn top_k([x]: [&TensorType; 1], k: usize) -> Result<Vec<TensorType>> {
    of_kind("the operand", x, &[Bool, Signed, Unsigned, Float])?;
    let mut values = x.clone();
    let length = values.dims.pop();
    ensure!(length >= Some(k), "cannot take {k} elements from the last axis of a {x}");
    ensure!(length <= Some(1 << 31), "positions along the last axis of a {x} do not fit an i32");
    values.dims.push(k);
    let positions = values.with_element(ElementType::I32);
    Ok(vec![values, positions])
}
