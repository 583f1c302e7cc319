//! Sums of products.

use super::checks::{data_element, distinct_axes, sizes_of, window_count};
use crate::{Convolution, ConvolutionAxes, Dims, DotAxes, ElementType, Result, TensorType};

pub(super) fn dot([lhs, rhs]: [&TensorType; 2], axes: &DotAxes, element: ElementType) -> Result<TensorType> {
    data_element(element)?;
    let lhs_free = distinct_axes("left", axes.lhs_batch.iter().chain(&axes.lhs_contracted), lhs.rank())?;
    let rhs_free = distinct_axes("right", axes.rhs_batch.iter().chain(&axes.rhs_contracted), rhs.rank())?;
    for (what, left, right) in [
        ("batch", &axes.lhs_batch, &axes.rhs_batch),
        ("contracted", &axes.lhs_contracted, &axes.rhs_contracted),
    ] {
        ensure!(left.len() == right.len(), "{what} axes differ in number: {left:?} and {right:?}");
        for (&left, &right) in left.iter().zip(right) {
            let (left_size, right_size) = (lhs.dims[left], rhs.dims[right]);
            ensure!(
                left_size == right_size,
                "{what} axes differ in size: axis {left} of the left operand has size {left_size}, \
                 and axis {right} of the right has size {right_size}"
            );
        }
    }
    let dims = [sizes_of(lhs, &axes.lhs_batch), sizes_of(lhs, &lhs_free), sizes_of(rhs, &rhs_free)].concat();
    Ok(TensorType::new(element, &dims))
}

fn check_roles(what: &str, axes: &ConvolutionAxes, rank: usize) -> Result<()> {
    let named = axes.spatial.len() + 2;
    ensure!(named == rank, "the {what} has rank {rank}, but {named} of its axes are given roles");
    distinct_axes(what, [&axes.batch, &axes.feature].into_iter().chain(&axes.spatial), rank).map(drop)
}

pub(super) fn convolution([input, kernel]: [&TensorType; 2], op: &Convolution) -> Result<TensorType> {
    data_element(op.result)?;
    let rank = input.rank();
    ensure!(kernel.rank() == rank, "the input and the kernel differ in rank: {input} and {kernel}");
    check_roles("input", &op.input, rank)?;
    check_roles("kernel", &op.kernel, rank)?;
    check_roles("output", &op.output, rank)?;

    let (feature_groups, batch_groups) = (op.feature_groups, op.batch_groups);
    ensure!(
        feature_groups.min(batch_groups) == 1,
        "group counts must be positive, and one of them 1, but there are {feature_groups} feature groups \
         and {batch_groups} batch groups"
    );
    let (batch, features) = (input.dims[op.input.batch], input.dims[op.input.feature]);
    let (outputs, inputs) = (kernel.dims[op.kernel.batch], kernel.dims[op.kernel.feature]);
    for (what, size, groups) in [
        ("a batch", batch, batch_groups),
        ("an input feature axis", features, feature_groups),
        ("an output feature axis", outputs, feature_groups.max(batch_groups)),
    ] {
        ensure!(size % groups == 0, "{what} of size {size} does not divide into {groups} groups");
    }
    let group_features = features / feature_groups;
    ensure!(
        inputs == group_features,
        "the kernel takes {inputs} input features, but the input has {group_features} in each group"
    );

    let window_sizes: Dims = op.window.iter().map(|axis| axis.size).collect();
    let kernel_sizes = sizes_of(kernel, &op.kernel.spatial);
    ensure!(
        window_sizes == kernel_sizes,
        "the window has shape {window_sizes:?}, but the kernel {kernel_sizes:?}"
    );
    let mut dims = Dims::from_elem(0, rank);
    dims[op.output.batch] = batch / batch_groups;
    dims[op.output.feature] = outputs;
    for ((&from, &to), window) in op.input.spatial.iter().zip(&op.output.spatial).zip(&op.window) {
        dims[to] = window_count(input.dims[from], window)?;
    }
    Ok(TensorType::new(op.result, &dims))
}
