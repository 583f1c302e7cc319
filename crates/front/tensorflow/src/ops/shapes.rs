//! Broadcasting, axes and ranks, as TensorFlow has them.

use wootz_ir::{Builder, Dims, ElementType, Literal, Tensor};

use crate::Result;

/// The shape that two shapes broadcast to.
pub(crate) fn broadcast_dims(a: &[usize], b: &[usize]) -> Result<Dims> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut dims = Dims::from(long);
    for (dim, &other) in dims.iter_mut().rev().zip(short.iter().rev()) {
        ensure!(*dim == other || *dim == 1 || other == 1, "shapes {a:?} and {b:?} do not broadcast");
        *dim = if *dim == 1 { other } else { *dim };
    }
    Ok(dims)
}

pub(crate) fn broadcast_to<'b>(x: Tensor<'b>, dims: &[usize]) -> Result<Tensor<'b>> {
    let own = x.dims();
    if own[..] == *dims {
        return Ok(x);
    }
    let fits = broadcast_dims(&own, dims).is_ok_and(|both| both[..] == *dims);
    ensure!(fits, "shape {own:?} does not broadcast to {dims:?}");
    Ok(x.broadcast(dims, &(dims.len() - own.len()..dims.len()).collect::<Dims>()))
}

/// The tensors, broadcast to one shape.
pub(crate) fn broadcast<const N: usize>(mut tensors: [Tensor; N]) -> Result<[Tensor; N]> {
    let dims = tensors.iter().try_fold(Dims::new(), |dims, x| broadcast_dims(&dims, &x.dims()))?;
    for x in &mut tensors {
        *x = broadcast_to(*x, &dims)?;
    }
    Ok(tensors)
}

/// An axis that may count from the end, counted from the start.
pub(crate) fn axis(axis: i64, rank: usize) -> Result<usize> {
    let signed = rank as i64;
    ensure!((-signed..signed).contains(&axis), "axis {axis} is out of range for rank {rank}");
    Ok(axis.rem_euclid(signed) as usize)
}

/// The shape of a tensor that must have rank `N`.
pub(crate) fn dims_of<const N: usize>(x: Tensor, what: &str) -> Result<[usize; N]> {
    x.dims()[..].try_into().map_err(|_| invalid!("{what} must have rank {N}, but is a {}", x.ty()))
}

/// A constant of integers.
pub(crate) fn integers<'b>(
    builder: &'b Builder,
    element: ElementType,
    dims: &[usize],
    values: impl IntoIterator<Item = i64>,
) -> Result<Tensor<'b>> {
    let values: Vec<_> = values.into_iter().collect();
    Ok(builder.constant(Literal::from_slice(dims, &values)?).convert(element))
}

/// A shape, as a constant vector.
pub(crate) fn shape_vector<'b>(
    builder: &'b Builder,
    element: ElementType,
    dims: &[usize],
) -> Result<Tensor<'b>> {
    let greatest = element.integer_range().map_or(0, |(_, greatest)| greatest);
    ensure!(dims.iter().all(|&dim| dim as i128 <= greatest), "shape {dims:?} does not fit in {element}");
    integers(builder, element, &[dims.len()], dims.iter().map(|&dim| dim as i64))
}
