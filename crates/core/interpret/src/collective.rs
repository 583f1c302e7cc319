//! Ops among devices. Each posts its operand to whoever needs it, and works out its own result.

use wootz_ir::{Builder, Collective, Groups, Literal, Op, Result, Route, SliceAxis, TensorType};

use crate::{Host, machine, movement};

pub fn collective(op: &Collective, x: &Literal, ty: &TensorType, host: &mut dyn Host) -> Result<Literal> {
    let rank = host.rank()?;
    let zeros = || Literal::build(ty.clone(), |_| {});
    let groups = match op {
        Collective::Permute { pairs } => {
            for &(_, target) in pairs.iter().filter(|&&(source, _)| source == rank) {
                host.post(target, x.clone())?;
            }
            let pair = pairs.iter().find(|&&(_, target)| target == rank);
            return pair.map_or_else(zeros, |&(source, _)| collect(host, source, x));
        }
        Collective::AllReduce { groups, .. }
        | Collective::ReduceScatter { groups, .. }
        | Collective::AllGather { groups, .. }
        | Collective::AllToAll { groups, .. }
        | Collective::Broadcast { groups } => groups,
    };
    let Some((group, own)) = membership(groups, rank) else { return zeros() };
    group.iter().try_for_each(|&member| host.post(member, x.clone()))?;
    let mut operands = group.iter().map(|&member| collect(host, member, x)).collect::<Result<Vec<_>>>()?;
    let mut combined = |combiner: &wootz_ir::Computation| {
        operands[1..].iter().try_fold(operands[0].clone(), |total, next| {
            let pair = vec![total, next.clone()];
            Ok(machine::apply(&Op::Map(combiner.clone()), pair, &[x.ty().clone()], host)?.remove(0))
        })
    };
    match op {
        Collective::AllReduce { combiner, .. } => combined(combiner),
        Collective::ReduceScatter { axis, combiner, .. } => {
            part(&combined(combiner)?, *axis, own, group.len())
        }
        Collective::AllGather { axis, .. } => movement::concatenate(&operands, *axis, ty),
        Collective::AllToAll { split_axis, concat_axis, .. } => {
            let parts = operands.iter().map(|operand| part(operand, *split_axis, own, group.len()));
            movement::concatenate(&parts.collect::<Result<Vec<_>>>()?, *concat_axis, ty)
        }
        Collective::Broadcast { .. } | Collective::Permute { .. } => Ok(operands.swap_remove(0)),
    }
}

pub fn route(route: &Route, x: &Literal, ty: &TensorType, host: &mut dyn Host) -> Result<Literal> {
    let (op, x) = match route.clone() {
        Route::Stack(groups) => (
            Collective::AllGather { groups, axis: 0 },
            movement::reshape(x, &[&[1], &x.ty().dims[..]].concat())?,
        ),
        Route::Deal(groups) => (Collective::AllToAll { groups, split_axis: 0, concat_axis: 0 }, x.clone()),
        Route::Sum(groups) => {
            let combiner = Builder::scalar_function("add", &[ty.element; 2], |_, p| vec![p[0] + p[1]])?;
            let part = collective(&Collective::ReduceScatter { groups, axis: 0, combiner }, x, ty, host)?;
            return movement::reshape(&part, &ty.dims);
        }
        Route::Send(pairs) => (Collective::Permute { pairs }, x.clone()),
    };
    collective(&op, &x, ty, host)
}

/// The group that `rank` is in, and its position there.
fn membership(groups: &Groups, rank: usize) -> Option<(&[usize], usize)> {
    groups.iter().find_map(|group| Some((&**group, group.iter().position(|&member| member == rank)?)))
}

fn collect(host: &mut dyn Host, source: usize, like: &Literal) -> Result<Literal> {
    let value = host.collect(source)?;
    machine::expect_types("operand of a peer", std::slice::from_ref(&value), &[like.ty().clone()])?;
    Ok(value)
}

/// Part number `position` of `count` along `axis`.
fn part(x: &Literal, axis: usize, position: usize, count: usize) -> Result<Literal> {
    let mut ty = x.ty().clone();
    ty.dims[axis] /= count;
    let bounds = |(other, &size): (usize, &usize)| {
        let start = if other == axis { position * size } else { 0 };
        SliceAxis { start, limit: start + size, stride: 1 }
    };
    movement::slice(x, &Vec::from_iter(ty.dims.iter().enumerate().map(bounds)), &ty)
}
