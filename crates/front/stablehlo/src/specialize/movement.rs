//! Rules for ops that generate or move elements. A `dynamic_` op needs constant sizes, or else bounds.

use wootz_ir::{Dims, Extent, IndexingAxes, Literal, Op, PadAxis, SliceAxis, Tensor, TensorType};

use super::bounded;
use super::difference::difference;
use super::site::{Outputs, Site, check_sizes, same_lengths};
use crate::Result;
use crate::attribute::Attribute;
use crate::types::{Type, UNKNOWN};

/// A splat stays a scalar and a broadcast, however large it is.
pub(super) fn constant_value<'b>(site: &Site<'b>) -> Result<Tensor<'b>> {
    Ok(match site.get::<&Attribute>("value")? {
        Attribute::Splat(scalar, dims) => site.builder().constant(scalar.clone()).splat(dims),
        _ => site.builder().constant(site.get("value")?),
    })
}

pub(super) fn constant<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [] = site.operands()?;
    Ok(vec![constant_value(site)?])
}

pub(super) fn dynamic_iota<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [shape] = site.operands()?;
    let shape = bounded::given_shape(site, shape)?;
    let ty = TensorType::new(site.result_element()?, &Extent::bounds(&shape));
    Ok(vec![site.emit_on(Op::Iota { ty, axis: site.get("iota_dimension")? }, &[])?[0].with_extents(&shape)])
}

pub(super) fn get_dimension_size<'b>(site: &Site<'b>) -> Outputs<'b> {
    let ([x], axis) = (site.operands()?, site.get::<usize>("dimension")?);
    let size = *x.dims().get(axis).ok_or_else(|| invalid!("a {} has no axis {axis}", x.ty()))?;
    // HLO need not declare the bounded axes that follow from others.
    let is_fixed = |ty: &Type| ty.leaf_bounds()[0].get(axis).is_none_or(|&bound| bound == UNKNOWN);
    if site.scope.program.has_bounds && (site.name.starts_with("hlo.") || !site.operand_types().all(is_fixed))
    {
        return site.emit(Op::Length { axis });
    }
    let size = i32::try_from(size).map_err(|_| invalid!("the size {size} does not fit an i32"))?;
    site.emit_on(Op::Constant(Literal::scalar(size)), &[])
}

pub(super) fn broadcast<'b>(site: &Site<'b>) -> Outputs<'b> {
    let ([x], mut dims) = (site.operands()?, site.get::<Dims>("broadcast_sizes")?);
    let axes = (dims.len()..dims.len() + x.rank()).collect();
    dims.extend(x.dims());
    site.emit(Op::Broadcast { dims, axes })
}

pub(super) fn dynamic_broadcast<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [x, shape] = site.operands()?;
    let mut hints: Dims = site.or_default("known_expanding_dimensions")?;
    hints.extend(site.or_default::<Dims>("known_nonexpanding_dimensions")?);
    hints.sort_unstable();
    ensure!(
        hints.is_sorted_by(|a, b| a < b) && hints.iter().all(|&axis| axis < x.rank()),
        "the axes known to expand or not must be distinct axes of the operand, but are {hints:?}"
    );
    let shape = bounded::given_shape(site, shape)?;
    let op = Op::Broadcast { dims: Extent::bounds(&shape), axes: site.get("broadcast_dimensions")? };
    Ok(vec![site.emit_on(op, &[x])?[0].with_extents(&shape)])
}

pub(super) fn dynamic_reshape<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [x, shape] = site.operands()?;
    bounded::reshaped(x, &bounded::given_shape(site, shape)?)
}

fn slice_op(starts: &[usize], limits: &[usize], strides: &[usize]) -> Result<Op> {
    same_lengths(&[
        ("start_indices", starts.len()),
        ("limit_indices", limits.len()),
        ("strides", strides.len()),
    ])?;
    let axis = |axis: usize| SliceAxis { start: starts[axis], limit: limits[axis], stride: strides[axis] };
    Ok(Op::Slice((0..starts.len()).map(axis).collect()))
}

pub(super) fn slice<'b>(site: &Site<'b>) -> Outputs<'b> {
    let list = |name| site.get::<Dims>(name);
    let part = site.emit(slice_op(&list("start_indices")?, &list("limit_indices")?, &list("strides")?)?)?[0];
    // As in XLA, one position of a bounded axis is always there.
    let singles = (0..part.rank()).filter(|&axis| site.scope.program.has_bounds && part.size(axis) == 1);
    let singles = singles.filter(|&axis| site.inputs[0].size(axis) > 1);
    Ok(vec![
        singles.fold(part, |part, axis| part.with_length(axis, site.builder().constant(Literal::scalar(1)))),
    ])
}

pub(super) fn real_dynamic_slice<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [x, starts, limits, strides] = site.operands()?;
    let strides = site.constant_sizes("the list of strides", strides)?;
    if let Some(part) = bounded::slice(site, &strides)? {
        return Ok(vec![part]);
    }
    // JAX writes a slice of known size at a run-time start as `limits = starts + sizes`.
    let sizes = difference(&site.builder().so_far(), limits.value(), starts.value());
    if let Some(sizes) = sizes
        && site.known(starts).is_none()
        && strides[..] == vec![1; x.rank()]
    {
        let sizes = site.constant_sizes("the list of sizes", site.builder().tensor(sizes))?;
        let starts: Vec<_> =
            (0..sizes.len()).map(|axis| starts.slice_axis(0, axis..axis + 1).reshape(&[])).collect();
        return Ok(vec![x.dynamic_slice(&starts, &sizes)]);
    }
    let (starts, limits) =
        (site.constant_sizes("the start", starts)?, site.constant_sizes("the limit", limits)?);
    site.emit_on(slice_op(&starts, &limits, &strides)?, &[x])
}

fn pad_op(low: &[i64], high: &[i64], interior: &[usize]) -> Result<Op> {
    same_lengths(&[
        ("edge_padding_low", low.len()),
        ("edge_padding_high", high.len()),
        ("interior_padding", interior.len()),
    ])?;
    Ok(Op::Pad(
        (0..low.len())
            .map(|axis| PadAxis { low: low[axis], high: high[axis], interior: interior[axis] })
            .collect(),
    ))
}

pub(super) fn pad<'b>(site: &Site<'b>) -> Outputs<'b> {
    let edge = |name| site.get::<Vec<i64>>(name);
    site.emit(pad_op(
        &edge("edge_padding_low")?,
        &edge("edge_padding_high")?,
        &site.get::<Dims>("interior_padding")?,
    )?)
}

pub(super) fn dynamic_pad<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [x, value, low, high, interior] = site.operands()?;
    let edge = |tensor| site.constant_integers("the padding", tensor);
    site.emit_on(
        pad_op(&edge(low)?, &edge(high)?, &site.constant_sizes("the interior padding", interior)?)?,
        &[x, value],
    )
}

/// What gather and scatter call the lists in [`IndexingAxes`], in the order of its fields.
pub(crate) const GATHER_AXES: [&str; 5] = [
    "offset_dims",
    "collapsed_slice_dims",
    "operand_batching_dims",
    "start_indices_batching_dims",
    "start_index_map",
];
pub(crate) const SCATTER_AXES: [&str; 5] = [
    "update_window_dims",
    "inserted_window_dims",
    "input_batching_dims",
    "scatter_indices_batching_dims",
    "scatter_dims_to_operand_dims",
];

pub(super) fn indexing_axes(site: &Site, names: [&str; 5]) -> Result<Box<IndexingAxes>> {
    let [window, collapsed, operand_batch, indices_batch, indexed] = names.map(|name| site.or_default(name));
    Ok(Box::new(IndexingAxes {
        window: window?,
        collapsed: collapsed?,
        operand_batch: operand_batch?,
        indices_batch: indices_batch?,
        indexed: indexed?,
        index_vector: site.or_default("index_vector_dim")?,
    }))
}

pub(super) fn gather<'b>(site: &Site<'b>) -> Outputs<'b> {
    site.emit(Op::Gather { axes: indexing_axes(site, GATHER_AXES)?, slice_sizes: site.get("slice_sizes")? })
}

pub(super) fn dynamic_gather<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [x, indices, sizes] = site.operands()?;
    let axes = indexing_axes(site, GATHER_AXES)?;
    check_sizes(sizes, x.rank())?;
    let slice_sizes = match site.static_result() {
        // The declared type has the sizes that are not 1.
        Ok(ty) if site.known(sizes).is_none() => {
            let mut window = axes.window.iter().filter_map(|&axis| ty.dims.get(axis).copied());
            let is_dropped = |axis| axes.collapsed.contains(&axis) || axes.operand_batch.contains(&axis);
            (0..x.rank()).map(|axis| if is_dropped(axis) { 1 } else { window.next().unwrap_or(1) }).collect()
        }
        _ => site.constant_sizes("the list of slice sizes", sizes)?,
    };
    site.emit_on(Op::Gather { axes, slice_sizes }, &[x, indices])
}
