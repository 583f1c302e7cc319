//! Rules for bounded dimensions. They only say where one arises: [`wootz_ir::bounded`] does the rest.

use wootz_ir::ElementType::{I32, I64};
use wootz_ir::{Dims, Extent, Op, Tensor};

use super::site::{Outputs, Site, check_sizes};
use crate::Result;
use crate::types::{Type, UNKNOWN};

/// Each of `values` in a buffer of the size that its declared type has as a bound.
pub(super) fn as_declared<'b>(declared: &[Type], mut values: Vec<Tensor<'b>>) -> Result<Vec<Tensor<'b>>> {
    for (x, bounds) in values.iter_mut().zip(declared.iter().flat_map(Type::leaf_bounds)) {
        for (axis, &bound) in bounds.iter().enumerate() {
            if bound != UNKNOWN && x.size(axis) != bound {
                let length = checked(x.length(axis), bound)?;
                *x = x.resize(&x.dims_with(axis, &[bound])).with_length(axis, length);
            }
        }
    }
    Ok(values)
}

fn require(holds: Tensor, message: &str) -> Result<()> {
    holds.builder().apply_many(Op::Check { message: message.into() }, &[holds])?;
    Ok(())
}

/// A size as an `i32`. The run fails unless it is within the bound.
fn checked(size: Tensor<'_>, bound: usize) -> Result<Tensor<'_>> {
    let is_valid = size.rank() == 0 && size.element().is_integer();
    ensure!(is_valid, "a size must be one integer, but is a {}", size.ty());
    let wide = size.convert(I64);
    require(wide.ge(0) & wide.le(bound as i64), &format!("a size is not from 0 to its bound, {bound}"))?;
    Ok(size.convert(I32))
}

pub(super) fn set_dimension_size<'b>(site: &Site<'b>) -> Outputs<'b> {
    let ([x, size], axis) = (site.operands()?, site.get::<usize>("dimension")?);
    ensure!(axis < x.rank(), "a {} has no axis {axis}", x.ty());
    checked(size, x.size(axis))?;
    site.emit(Op::SetLength { axis })
}

/// The shape of the result, with `size` for each bounded axis, if it is declared to have one.
pub(super) fn declared_shape<'b>(
    site: &Site<'b>,
    size: impl Fn(usize) -> Result<Tensor<'b>>,
) -> Result<Option<Vec<Extent<'b>>>> {
    let [Type::Bounded { bounds, .. }] = site.result_types() else { return Ok(None) };
    let extent = |(axis, &bound): (usize, &usize)| {
        let length = (bounds[axis] != UNKNOWN).then(|| checked(size(axis)?, bound)).transpose()?;
        Ok(Extent { bound, length })
    };
    site.static_result()?.dims.iter().enumerate().map(extent).collect::<Result<_>>().map(Some)
}

/// The shape that a vector of sizes gives the result.
pub(super) fn given_shape<'b>(site: &Site<'b>, sizes: Tensor<'b>) -> Result<Vec<Extent<'b>>> {
    let size = |axis| check_sizes(sizes, site.static_result()?.rank()).map(|()| sizes.at(0, axis));
    match declared_shape(site, size)? {
        Some(shape) => Ok(shape),
        None => Ok(site.result_shape(sizes)?.into_iter().map(Extent::fixed).collect()),
    }
}

pub(super) fn reshaped<'b>(x: Tensor<'b>, shape: &[Extent<'b>]) -> Outputs<'b> {
    if !shape.iter().any(Extent::is_bounded) {
        return Ok(vec![x.apply(Op::Reshape { dims: Extent::bounds(shape) })]);
    }
    let flat = x.flatten();
    require(
        flat.length(0).eq(Extent::product(shape).size(x.builder())),
        "a reshape changes the number of elements",
    )?;
    Ok(vec![flat.without_lengths().unflatten(shape)])
}

/// A bounded axis of the result takes the elements that the others leave.
pub(super) fn reshape<'b>(site: &Site<'b>) -> Outputs<'b> {
    let ([x], dims) = (site.operands()?, site.static_result()?.dims);
    let bounds = site.result_types().iter().flat_map(Type::leaf_bounds).flatten();
    if bounds.filter(|&&bound| bound != UNKNOWN).count() != 1 {
        return site.emit(Op::Reshape { dims });
    }
    let rest = |axis: usize| {
        let others = wootz_ir::element_count(&wootz_ir::spliced(&dims, axis..axis + 1, &[]));
        Ok(x.flatten().length(0) / others.max(1) as i64)
    };
    reshaped(x, &declared_shape(site, rest)?.ok_or_else(|| invalid!("expected a tensor as the result"))?)
}

/// HLO's `dynamic-reshape`, and XLA's `SliceToDynamic`, take a scalar for each axis.
pub(super) fn with_scalar_sizes<'b>(site: &Site<'b>, is_reshape: bool) -> Outputs<'b> {
    let dims = site.static_result()?.dims;
    let (&x, sizes) = site.inputs.split_first().ok_or_else(|| invalid!("expected an operand"))?;
    ensure!(sizes.len() == dims.len(), "expected {} sizes, found {}", dims.len(), sizes.len());
    let shape = declared_shape(site, |axis| Ok(sizes[axis]))?;
    let shape = shape.unwrap_or_else(|| dims.iter().copied().map(Extent::fixed).collect());
    if is_reshape {
        return reshaped(x, &shape);
    }
    ensure!(x.dims() == dims, "a {} is no buffer for the bounds {dims:?}", x.ty());
    Ok(vec![x.with_extents(&shape)])
}

/// XLA's `PadToStatic`: the buffer, and the size of each axis.
pub(super) fn pad_to_static<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [x] = site.operands()?;
    Ok([x.without_lengths()].into_iter().chain((0..x.rank()).map(|axis| x.length(axis))).collect())
}

/// A `real_dynamic_slice`, if its result is declared to have a bounded axis.
pub(super) fn slice<'b>(site: &Site<'b>, strides: &Dims) -> Result<Option<Tensor<'b>>> {
    let [x, starts, limits, _] = site.operands()?;
    if !matches!(site.result_types(), [Type::Bounded { .. }]) {
        return Ok(None);
    }
    check_sizes(starts, x.rank())?;
    check_sizes(limits, x.rank())?;
    let is_valid =
        strides.len() == x.rank() && !strides.contains(&0) && site.static_result()?.rank() == x.rank();
    ensure!(is_valid, "the strides {strides:?} or the result's rank do not suit a {}", x.ty());
    let ends = |axis| [starts, limits].map(|ends| ends.at(0, axis).convert(I64));
    let size = |axis: usize| {
        let ([start, limit], stride) = (ends(axis), strides[axis] as i64);
        Ok((limit - start + (stride - 1)) / stride)
    };
    let shape = declared_shape(site, size)?.unwrap_or_default();
    let mut part = x.without_lengths();
    for (axis, extent) in shape.iter().enumerate() {
        let [start, limit] = ends(axis);
        let is_inside = start.ge(0) & start.le(limit) & limit.le(x.length(axis).convert(I64));
        require(is_inside, &format!("a slice reaches outside axis {axis}"))?;
        part = part.take(axis, site.builder().iota(I64, &[extent.bound], 0) * strides[axis] as i64 + start);
    }
    Ok(Some(part.with_extents(&shape)))
}
