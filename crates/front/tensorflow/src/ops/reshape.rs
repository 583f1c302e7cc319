//! `Reshape`, where either shape may have sizes that only a run knows.

use wootz_ir::ElementType::I64;
use wootz_ir::{Dims, Extent, Tensor, element_count};

use super::creation::filled;
use crate::Result;
use crate::context::Context;
use crate::execute::LEAST_BOUND;

pub(super) fn reshape(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (x, own) = (cx.input(0), cx.extents(cx.input(0))?);
    if cx.is_constant(1) && !own.iter().any(Extent::is_bounded) {
        return fixed(x, &cx.integers(1)?);
    }
    let shape = new_shape(cx, &own)?;
    let [before, after] = [&own, &shape].map(|shape| Extent::product(shape).size(cx.builder()));
    cx.check(before.eq(after), "the new shape has another number of elements")?;
    if x.ty().count() == 0 {
        return Ok(filled(cx.builder().zero(x.element()), &shape));
    }
    // If only axes of size 1 come and go, as in most gradients, no element moves.
    let is_long = |extent: &&Extent| extent.bound != 1;
    let [from, to] = [&own, &shape].map(|shape| Vec::from_iter(shape.iter().filter(is_long)));
    let differing = Vec::from_iter(from.iter().zip(&to).filter(|(a, b)| !a.is_same(***b)));
    if from.len() == to.len() && differing.len() <= 1 {
        let mut bounds = from.iter().map(|extent| extent.bound);
        let dims = shape.iter().map(|extent| if is_long(&extent) { bounds.next().unwrap_or(1) } else { 1 });
        return Ok(cx.buffer(x)?.reshape(&Dims::from_iter(dims)).with_extents(&shape));
    }
    Ok(cx.buffer(x.flatten())?.unflatten(&shape))
}

fn fixed<'b>(x: Tensor<'b>, shape: &[i64]) -> Result<Tensor<'b>> {
    let unknowns = shape.iter().filter(|&&size| size < 0).count();
    ensure!(unknowns <= 1 && shape.iter().all(|&size| size >= -1), "{shape:?} is not a shape");
    let known: Dims = shape.iter().filter(|&&size| size > 0).map(|&size| size as usize).collect();
    // Where both shapes are empty, the unknown size makes their other axes match.
    let present: Dims = x.dims().into_iter().filter(|&size| size > 0 || !shape.contains(&0)).collect();
    let inferred = element_count(&present) / element_count(&known);
    let dims: Dims = shape.iter().map(|&size| usize::try_from(size).unwrap_or(inferred)).collect();
    ensure!(element_count(&dims) == x.ty().count(), "cannot reshape a {} to {shape:?}", x.ty());
    Ok(x.reshape(&dims))
}

/// One size may follow from the others: that which is -1, or else the only one that is not known.
fn new_shape<'b>(cx: Context<'b>, own: &[Extent<'b>]) -> Result<Vec<Extent<'b>>> {
    let sizes = cx.scalars(1)?;
    let known = sizes.iter().map(|&size| Ok(cx.range(size)?.as_point())).collect::<Result<Vec<_>>>()?;
    let open = match Vec::from_iter((0..sizes.len()).filter(|&axis| known[axis].is_none()))[..] {
        [only] if !known.contains(&Some(-1)) && !known.contains(&Some(0)) => Some(only),
        _ => known.iter().position(|&size| size == Some(-1)),
    };
    let others = (0..sizes.len()).filter(|&axis| Some(axis) != open);
    let mut shape = others.map(|axis| cx.sized_by(1, sizes[axis], None)).collect::<Result<Vec<_>>>()?;
    if let Some(open) = open {
        let rest = quotient(cx, own, &shape);
        let given = sizes[open].convert(I64);
        cx.check(
            given.eq(-1) | given.eq(rest.size(cx.builder()).convert(I64)),
            "the new shape has another number of elements",
        )?;
        shape.insert(open, rest);
    }
    Ok(shape)
}

/// How many times the elements of one shape go into those of another.
fn quotient<'b>(cx: Context<'b>, whole: &[Extent<'b>], part: &[Extent<'b>]) -> Extent<'b> {
    let (mut whole, mut part) = (whole.to_vec(), part.to_vec());
    part.retain(|&extent| {
        whole.iter().position(|other| other.is_same(extent)).map(|same| whole.remove(same)).is_none()
    });
    let least = element_count(&Dims::from_iter(
        part.iter().map(|extent| if extent.is_bounded() { 1 } else { extent.bound }),
    ));
    let (whole, part) = (Extent::product(&whole), Extent::product(&part));
    let bound = whole.bound / least.max(1);
    if bound == 0 || !whole.is_bounded() && !part.is_bounded() {
        return Extent::fixed(bound);
    }
    let count = whole.size(cx.builder());
    let length = if part.is_same(Extent::fixed(1)) { count } else { count / part.size(cx.builder()).max(1) };
    Extent { bound: bound.max(LEAST_BOUND), length: Some(length) }
}
