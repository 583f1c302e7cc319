//! Spells collectives as exchanges, which move blocks of memory, and ordinary code around them.
//!
//! So any reducer works on any element type, fuses with its neighbours, and takes its terms in the
//! group's order however the bytes travel:
//!
//! ```text
//! small all_reduce(x)  →  combine(stack(x))
//! reduce_scatter(x)    →  combine(deal(parts of x))
//! large all_reduce(x)  →  stack(reduce_scatter(x))
//! ```
//!
//! Sums of floats are most of the bytes that ever move, and an exchange adds those up where they lie.

use std::collections::BTreeMap;

use wootz_ir::{
    BinaryOp, Builder, Collective, Computation, ElementType, Groups, Literal, Op, Result, Route, Tensor,
    group_size, repeat,
};

use crate::rebuild::rebuild_if;

/// Up to this many bytes from a whole group, one exchange is quicker than two that move less.
const STACKED_BYTES: usize = 64 << 10;
/// The terms of a larger group are combined by a loop, this many at a time.
const UNROLLED_TERMS: usize = 32;

pub fn run(function: &Computation) -> Result<Computation> {
    let has_work = |op: &Op| matches!(op, Op::Collective(_));
    rebuild_if(function, has_work, |builder, op, operands| match op {
        Op::Collective(collective) => {
            expand(builder, collective, operands[0]).map(|result| Some(vec![result]))
        }
        _ => Ok(None),
    })
}

fn expand<'b>(builder: &'b Builder, op: &Collective, x: Tensor<'b>) -> Result<Tensor<'b>> {
    if x.ty().count() == 0 {
        let ty = wootz_ir::result_types(&Op::Collective(op.clone().into()), &[&x.ty()])?.remove(0);
        return Ok(builder.constant(Literal::from_bytes(ty, &[])?));
    }
    Ok(match op {
        Collective::AllReduce { groups, combiner } => all_reduce(x, groups, combiner)?,
        Collective::ReduceScatter { groups, axis, combiner } => reduce_scatter(x, *axis, groups, combiner)?,
        Collective::AllGather { groups, axis } => join(exchange(x, Route::Stack(groups.clone())), *axis),
        Collective::AllToAll { groups, split_axis, concat_axis } => {
            join(exchange(parts(x, *split_axis, groups), Route::Deal(groups.clone())), *concat_axis)
        }
        Collective::Broadcast { groups } => {
            let pairs = groups.iter().flat_map(|group| group.iter().map(|&member| (group[0], member)));
            exchange(x, Route::Send(pairs.collect()))
        }
        Collective::Permute { pairs } => exchange(x, Route::Send(pairs.clone())),
    })
}

fn exchange(x: Tensor, route: Route) -> Tensor {
    x.apply(Op::Exchange([route].into()))
}

/// A stack of the parts of `x` along `axis`, one for each member of a group.
fn parts<'b>(x: Tensor<'b>, axis: usize, groups: &Groups) -> Tensor<'b> {
    let members = group_size(groups);
    let mut order = Vec::from_iter(0..=x.rank());
    order[..=axis].rotate_right(1);
    x.reshape(&x.dims_with(axis, &[members, x.size(axis) / members])).transpose(&order)
}

fn reduce_scatter<'b>(
    x: Tensor<'b>,
    axis: usize,
    groups: &Groups,
    combiner: &Computation,
) -> Result<Tensor<'b>> {
    let is_addition = combiner.as_binary() == Some(BinaryOp::Add);
    let parts = parts(x, axis, groups);
    match x.element() {
        ElementType::F32 | ElementType::F64 if is_addition => Ok(exchange(parts, Route::Sum(groups.clone()))),
        _ => combine(exchange(parts, Route::Deal(groups.clone())), combiner),
    }
}

/// Joins the items of a stack along their `axis`.
fn join(stack: Tensor, axis: usize) -> Tensor {
    let mut order = Vec::from_iter(0..stack.rank());
    order[..=axis].rotate_left(1);
    let mut dims = stack.dims()[1..].to_vec();
    dims[axis] *= stack.size(0);
    stack.transpose(&order).reshape(&dims)
}

/// Combines the items of a stack from the left.
fn combine<'b>(stack: Tensor<'b>, combiner: &Computation) -> Result<Tensor<'b>> {
    let (builder, count) = (stack.builder(), stack.size(0));
    let trips = if count > 2 * UNROLLED_TERMS { (count - 1) / UNROLLED_TERMS } else { 0 };
    let mut total = stack.at(0, 0);
    if trips > 0 {
        total = repeat(builder.up_to(trips), &[total], &[stack], |trip, total, stack| {
            let term = |n: usize| stack[0].read(0, trip * UNROLLED_TERMS as i64 + n as i64);
            Ok(vec![in_turn(total[0], (1..=UNROLLED_TERMS).map(term), combiner)])
        })?[0];
    }
    Ok(in_turn(total, (1 + trips * UNROLLED_TERMS..count).map(|position| stack.at(0, position)), combiner))
}

/// Combines `first` with each of `rest`.
fn in_turn<'b>(
    first: Tensor<'b>,
    rest: impl Iterator<Item = Tensor<'b>>,
    combiner: &Computation,
) -> Tensor<'b> {
    rest.fold(first, |total, term| first.builder().apply(Op::Map(combiner.clone()), &[total, term]))
}

/// An exchange has groups of one size, so there is one for each size, and a device takes its own group's.
fn all_reduce<'b>(x: Tensor<'b>, groups: &Groups, combiner: &Computation) -> Result<Tensor<'b>> {
    let (builder, mut by_size) = (x.builder(), BTreeMap::<usize, Vec<_>>::new());
    let mut sizes = vec![0; groups.iter().map(|group| group.len()).sum()];
    for group in groups.iter() {
        by_size.entry(group.len()).or_default().push(group.clone());
        group.iter().for_each(|&rank| sizes[rank] = group.len() as i64);
    }
    let sizes = builder.constant(Literal::from_slice(&[sizes.len()], &sizes)?);
    let mut result = None;
    for (members, groups) in by_size {
        let total = all_reduce_evenly(x, &groups.into(), combiner)?;
        let is_own = || sizes.read(0, builder.apply(Op::Rank, &[])).eq(members as i64).splat(&x.dims());
        result = Some(result.map_or(total, |others| is_own().select(total, others)));
    }
    Ok(result.unwrap_or(x))
}

fn all_reduce_evenly<'b>(x: Tensor<'b>, groups: &Groups, combiner: &Computation) -> Result<Tensor<'b>> {
    let (count, members) = (x.ty().count(), group_size(groups));
    if members == 1 {
        return Ok(x);
    } else if x.ty().bytes().saturating_mul(members) <= STACKED_BYTES {
        return combine(exchange(x, Route::Stack(groups.clone())), combiner);
    }
    let part = reduce_scatter(x.flatten().resize(&[count.next_multiple_of(members)]), 0, groups, combiner)?;
    Ok(exchange(part, Route::Stack(groups.clone())).flatten().resize(&[count]).reshape(&x.dims()))
}
