//! Selecting by rank, and searching in sorted rows.

use wootz_ir::{ElementType, Literal, Op, Tensor, UnaryOp, index_type};

use super::operands::axes;
use super::shapes::{axis, dims_of};
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, many, one};

pub(super) const OPS: &[OpRow] = &[
    many("TopK(input) -> values, indices", |cx| Ok(top_k(cx.input(0), cx.attr("k")?)?.to_vec())),
    many("TopKV2(input, k; index_type=int32) -> values, indices", |cx| {
        let [values, indices] = top_k_of_any_size(cx)?;
        Ok(vec![values, indices.convert(cx.attr("index_type")?)])
    }),
    many(
        "ApproxTopK(input; reduction_dimension=-1, is_max_k=true, aggregate_to_topk=true) -> values, indices",
        approximate_top_k,
    ),
    one("NthElement(input, const n; reverse=false) -> values", nth_element),
    one("LowerBound(sorted_inputs, values; out_type=int32) -> output", |cx| search_rows(cx, Side::Left)),
    one("UpperBound(sorted_inputs, values; out_type=int32) -> output", |cx| search_rows(cx, Side::Right)),
    one("Bucketize(input) -> output", bucketize),
];

fn top_k(x: Tensor<'_>, k: i64) -> Result<[Tensor<'_>; 2]> {
    let fits = x.dims().last().is_some_and(|&size| (0..=size as i64).contains(&k));
    ensure!(fits, "the last axis of a {} does not have {k} elements to take", x.ty());
    let select = |keys| x.builder().apply_many(Op::TopK { k: k as usize }, &[keys]);
    if !x.element().is_float() {
        let found = select(x)?;
        return Ok([found[0], found[1]]);
    }
    // The two zeros tie, though each keeps its sign in the result.
    let indices = select(x.unless(x.eq(0), 0))?[1];
    Ok([x.take_batched(x.rank() - 1, indices, x.rank() - 1), indices])
}

/// The last axis bounds a `k` that only a run knows.
fn top_k_of_any_size(cx: Context<'_>) -> Result<[Tensor<'_>; 2]> {
    let (x, mut shape) = (cx.input(0), cx.extents(cx.input(0))?);
    let Some(last) = shape.last_mut().filter(|last| last.is_bounded() || !cx.is_constant(1)) else {
        return top_k(x, cx.integer(1)?);
    };
    let k = cx.input(1).reshape(&[]).convert(ElementType::I64);
    cx.check(
        k.le(last.size(cx.builder()).convert(ElementType::I64)),
        "the last axis has fewer than `k` elements",
    )?;
    let most = last.bound;
    *last = cx.sized_by(1, k, Some(most))?;
    let [values, indices] = top_k(x, last.bound.min(most) as i64)?;
    Ok([cx.buffer(values)?.with_extents(&shape), cx.buffer(indices)?.with_extents(&shape)])
}

/// The exact answer, which meets any target of recall.
fn approximate_top_k(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    if !cx.attr("aggregate_to_topk")? {
        return Err(unsupported!("without `aggregate_to_topk`, the result's shape is the device's choice"));
    }
    let (x, is_max) = (cx.input(0), cx.attr("is_max_k")?);
    ensure!(x.element().is_float(), "expected floating-point elements, found a {}", x.ty());
    let mut exchange = axes(0..x.rank());
    exchange.swap(axis(cx.attr("reduction_dimension")?, x.rank())?, x.rank() - 1);
    let signed = |x| if is_max { x } else { Tensor::unary(x, UnaryOp::Negate) };
    let [values, indices] = top_k(signed(x).transpose(&exchange), cx.attr("k")?)?;
    Ok(vec![signed(values).transpose(&exchange), indices.transpose(&exchange)])
}

fn nth_element(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (x, n) = (cx.input(0), cx.integer(1)?);
    let size = x.dims().last().map_or(0, |&size| size as i64);
    ensure!((0..size).contains(&n), "the last axis of a {} has no element {n}", x.ty());
    let place = if cx.attr("reverse")? { n } else { size - 1 - n };
    Ok(top_k(x, place + 1)?[0].at(x.rank() - 1, place as usize))
}

/// Which side of its equals a value goes to.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Left,
    Right,
}

/// Where each value goes in the last axis of `sorted`, whose other axes lead in `values` too. It is a binary
/// search without branches.
pub(super) fn search<'b>(sorted: Tensor<'b>, values: Tensor<'b>, side: Side) -> Tensor<'b> {
    let (axis, size) = (sorted.rank().saturating_sub(1), sorted.dims().last().copied().unwrap_or(0));
    let mut places = values.builder().full(&values.ty().with_element(index_type(size)), 0.0);
    // The answer lies in `places..=places + span`.
    let mut span = size;
    while span > 0 {
        let step = span.div_ceil(2);
        let probe = sorted.take_batched(axis, places + (step as i64 - 1), axis);
        let is_after = match side {
            Side::Left => probe.lt(values),
            Side::Right => !values.lt(probe),
        };
        places = places.unless(is_after, places + step as i64);
        span -= step;
    }
    places
}

fn search_rows(cx: Context<'_>, side: Side) -> Result<Tensor<'_>> {
    let mut inputs = cx.inputs();
    cx.agree(&mut inputs, |_| 0)?;
    let [sorted, values] = inputs;
    let ([rows, _], [given, _]) = (dims_of(sorted, "sorted_inputs")?, dims_of(values, "values")?);
    ensure!(rows == given, "there are {given} rows of values for {rows} sorted rows");
    // A bounded row reads as if its last element went on to the bound.
    let (places, length) = (search(sorted, values, side), cx.extent(sorted, 1)?.length);
    let places = length.map_or(places, |length| places.min(length.convert(places.element())));
    Ok(cx.buffer(places)?.with_extents(&cx.extents(values)?).convert(cx.attr("out_type")?))
}

fn bucketize(cx: Context<'_>) -> Result<Tensor<'_>> {
    let boundaries: Vec<f64> = cx.attr("boundaries")?;
    ensure!(boundaries.is_sorted(), "the boundaries are not in ascending order");
    let element = cx.input(0).element();
    // Integers are compared as `f32`, which is the type of the boundaries.
    let element = if element == ElementType::F64 { element } else { ElementType::F32 };
    let sorted =
        cx.builder().constant(Literal::from_slice(&[boundaries.len()], &boundaries)?).convert(element);
    let places = search(sorted, cx.buffer(cx.input(0))?.convert(element), Side::Right);
    Ok(places.convert(ElementType::I32).with_extents(&cx.extents(cx.input(0))?))
}
