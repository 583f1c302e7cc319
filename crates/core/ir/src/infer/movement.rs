//! Ops that generate elements, or move them to places known at compile time.

use super::checks::{distinct_axes, has_type, of_kind, one_per_axis, padded_size, same_element, sizes_of};
use crate::ElementKind::{Complex, Float, Signed, Unsigned};
use crate::{ElementType, Error, PadAxis, Result, RngAlgorithm, SliceAxis, TensorType};

pub(super) fn iota([]: [&TensorType; 0], ty: &TensorType, axis: usize) -> Result<TensorType> {
    of_kind("an iota", ty, &[Signed, Unsigned, Float, Complex])?;
    distinct_axes("iota", &[axis], ty.rank())?;
    Ok(ty.clone())
}

pub(super) fn rng_bits(
    [state]: [&TensorType; 1],
    algorithm: RngAlgorithm,
    ty: &TensorType,
) -> Result<Vec<TensorType>> {
    let words = if algorithm == RngAlgorithm::Philox && state.dims[..] == [3] { 3 } else { 2 };
    has_type("the state", state, &TensorType::new(ElementType::U64, &[words]))?;
    of_kind("the output", ty, &[Signed, Unsigned, Float])?;
    Ok(vec![state.clone(), ty.clone()])
}

pub(super) fn broadcast([x]: [&TensorType; 1], dims: &[usize], axes: &[usize]) -> Result<TensorType> {
    one_per_axis("broadcast axes", axes.len(), x)?;
    distinct_axes("broadcast", axes, dims.len())?;
    for (from, (&size, &to)) in x.dims.iter().zip(axes).enumerate() {
        ensure!(
            size == 1 || size == dims[to],
            "cannot broadcast axis {from} of size {size} to axis {to} of size {}",
            dims[to]
        );
    }
    Ok(x.with_dims(dims))
}

pub(super) fn reshape([x]: [&TensorType; 1], dims: &[usize]) -> Result<TensorType> {
    let result = x.with_dims(dims);
    let (from, to) = (x.count(), result.count());
    ensure!(from == to, "cannot reshape a {x} of {from} elements to a {result} of {to}");
    Ok(result)
}

pub(super) fn transpose([x]: [&TensorType; 1], permutation: &[usize]) -> Result<TensorType> {
    one_per_axis("permuted axes", permutation.len(), x)?;
    distinct_axes("permuted", permutation, x.rank())?;
    Ok(x.with_dims(&sizes_of(x, permutation)))
}

pub(super) fn reverse([x]: [&TensorType; 1], axes: &[usize]) -> Result<TensorType> {
    distinct_axes("reversed", axes, x.rank())?;
    Ok(x.clone())
}

pub(super) fn slice([x]: [&TensorType; 1], axes: &[SliceAxis]) -> Result<TensorType> {
    one_per_axis("ranges", axes.len(), x)?;
    let mut result = x.clone();
    for (axis, (size, &SliceAxis { start, limit, stride })) in result.dims.iter_mut().zip(axes).enumerate() {
        ensure!(start <= limit, "the slice of axis {axis} starts at {start}, after its limit {limit}");
        ensure!(limit <= *size, "the slice of axis {axis} ends at {limit}, but the axis has size {size}");
        ensure!(stride > 0, "the slice of axis {axis} has a stride of 0");
        *size = (limit - start).div_ceil(stride);
    }
    Ok(result)
}

pub(super) fn pad([x, value]: [&TensorType; 2], axes: &[PadAxis]) -> Result<TensorType> {
    has_type("the padding value", value, &TensorType::scalar(x.element))?;
    one_per_axis("paddings", axes.len(), x)?;
    let mut result = x.clone();
    for (axis, (size, pad)) in result.dims.iter_mut().zip(axes).enumerate() {
        let padded = padded_size(*size, pad.interior.saturating_add(1), pad.low, pad.high)?;
        ensure!(padded >= 0, "padding takes axis {axis} from size {size} to {padded}");
        *size = padded as usize;
    }
    Ok(result)
}

pub(super) fn concatenate(parts: &[&TensorType], axis: usize) -> Result<TensorType> {
    let (first, rest) = parts.split_first().ok_or_else(|| Error::new("there is nothing to concatenate"))?;
    let others = distinct_axes("concatenated", &[axis], first.rank())?;
    let mut result = (*first).clone();
    for part in rest {
        same_element("the operands", first, part)?;
        ensure!(
            part.rank() == first.rank() && others.iter().all(|&other| part.dims[other] == first.dims[other]),
            "the operands may differ only along axis {axis}, but are {first} and {part}"
        );
        result.dims[axis] = result.dims[axis].saturating_add(part.dims[axis]);
    }
    Ok(result)
}

pub(super) fn length([x]: [&TensorType; 1], axis: usize) -> Result<TensorType> {
    distinct_axes("bounded", &[axis], x.rank())?;
    ensure!(i32::try_from(x.dims[axis]).is_ok(), "the size of axis {axis} of a {x} does not fit an i32");
    Ok(TensorType::scalar(ElementType::I32))
}

pub(super) fn set_length([x, given]: [&TensorType; 2], axis: usize) -> Result<TensorType> {
    has_type("the size", given, &length([x], axis)?).map(|()| x.clone())
}
