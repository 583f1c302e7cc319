//! Ops among devices.

use rustc_hash::FxHashSet;

use super::checks::{combines, distinct_axes};
use crate::{Collective, ElementType, Groups, Pairs, Result, Route, TensorType, group_size};

fn distinct(what: &str, mut ranks: impl Iterator<Item = usize>) -> Result<()> {
    let mut seen = FxHashSet::default();
    let repeated = ranks.find(|&rank| !seen.insert(rank));
    ensure!(repeated.is_none(), "device {} is {what} twice", repeated.unwrap_or_default());
    Ok(())
}

fn check_groups(groups: &Groups) -> Result<()> {
    ensure!(
        !groups.is_empty() && groups.iter().all(|group| !group.is_empty()),
        "a group of devices is empty"
    );
    distinct("in the groups", groups.iter().flatten().copied())
}

fn common_size(groups: &Groups) -> Result<usize> {
    check_groups(groups)?;
    ensure!(groups.iter().all(|group| group.len() == group_size(groups)), "the groups differ in size");
    Ok(group_size(groups))
}

fn check_pairs(pairs: &Pairs) -> Result<()> {
    distinct("a target", pairs.iter().map(|&(_, target)| target))
}

fn split(x: &TensorType, axis: usize, parts: usize) -> Result<TensorType> {
    distinct_axes("split", &[axis], x.rank())?;
    ensure!(x.dims[axis].is_multiple_of(parts), "axis {axis} of a {x} cannot be split in {parts}");
    let mut part = x.clone();
    part.dims[axis] /= parts;
    Ok(part)
}

fn join(mut x: TensorType, axis: usize, parts: usize) -> Result<TensorType> {
    distinct_axes("joined", &[axis], x.rank())?;
    x.dims[axis] = x.dims[axis].saturating_mul(parts);
    Ok(x)
}

pub(super) fn collective([x]: [&TensorType; 1], op: &Collective) -> Result<TensorType> {
    if let Collective::AllReduce { groups, combiner } | Collective::ReduceScatter { groups, combiner, .. } =
        op
    {
        combines(combiner, &[x])?;
        let devices = groups.iter().flatten().count();
        ensure!(groups.iter().flatten().all(|&rank| rank < devices), "the groups leave a device out");
    }
    match op {
        Collective::AllReduce { groups, .. } | Collective::Broadcast { groups } => {
            check_groups(groups).map(|()| x.clone())
        }
        Collective::ReduceScatter { groups, axis, .. } => split(x, *axis, common_size(groups)?),
        Collective::AllGather { groups, axis } => join(x.clone(), *axis, common_size(groups)?),
        Collective::AllToAll { groups, split_axis, concat_axis } => {
            join(split(x, *split_axis, common_size(groups)?)?, *concat_axis, group_size(groups))
        }
        Collective::Permute { pairs } => check_pairs(pairs).map(|()| x.clone()),
    }
}

pub(super) fn exchange(operands: &[&TensorType], routes: &[Route]) -> Result<Vec<TensorType>> {
    ensure!(operands.len() == routes.len(), "expected {} operands, found {}", routes.len(), operands.len());
    let result = |(&x, route): (&&TensorType, &Route)| match route {
        Route::Stack(groups) => Ok(x.with_dims(&[&[common_size(groups)?], &x.dims[..]].concat())),
        Route::Deal(groups) => {
            let members = common_size(groups)?;
            ensure!(x.dims.first() == Some(&members), "a {x} cannot be dealt to {members} devices");
            Ok(x.clone())
        }
        Route::Sum(groups) => {
            ensure!(
                matches!(x.element, ElementType::F32 | ElementType::F64),
                "an exchange cannot add up a {x}"
            );
            let dealt = exchange(&[x], &[Route::Deal(groups.clone())])?;
            Ok(x.with_dims(&dealt[0].dims[1..]))
        }
        Route::Send(pairs) => check_pairs(pairs).map(|()| x.clone()),
    };
    operands.iter().zip(routes).map(result).collect()
}
