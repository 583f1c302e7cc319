//! Rules for ops among devices.
//!
//! They need a grid. A module that says it is for one device has one, and there they move nothing.

use std::collections::BTreeMap;

use wootz_ir::{Attribute, Collective, CustomCall, ElementType, Groups, Literal, Op, Tensor, group_size};

use super::groups::{Ids, covering_groups, groups, pairs};
use super::reduction::promote;
use super::rules::Rule;
use super::site::{Outputs, Site};
use crate::ParallelRun;
use crate::{Grid, Result};

pub(super) fn find(name: &str, grid: Option<Grid>) -> Option<Rule> {
    let name = name.strip_prefix("stablehlo.")?;
    if grid?.devices() == 1 {
        return Some(match name {
            "all_gather" | "all_reduce" | "all_to_all" | "reduce_scatter" => own_values,
            "collective_broadcast" => |site| if_listed(site, "replica_groups"),
            "collective_permute" => |site| if_listed(site, "source_target_pairs"),
            _ => return None,
        });
    }
    Some(match name {
        "replica_id" => |site| Ok(vec![rank(site) / grid_of(site).partitions as i64]),
        "partition_id" => |site| Ok(vec![rank(site) % grid_of(site).partitions as i64]),
        "all_reduce" => |site| all_reduce(site, &site.inputs, reduction_groups(site)?),
        "collective_reduce" => reduce_to_root,
        "reduce_scatter" => reduce_scatter,
        "all_gather" => |site| {
            let (groups, axis) = (reduction_groups(site)?, site.get("all_gather_dim")?);
            each(site, &site.inputs, Collective::AllGather { groups, axis })
        },
        "all_to_all" => all_to_all,
        "collective_broadcast" => broadcast,
        "collective_permute" => {
            |site| each(site, &site.inputs, Collective::Permute { pairs: pairs(site, grid_of(site))? })
        }
        "send" | "recv" => host_transfer,
        _ => return None,
    })
}

/// With nobody to combine them with, the operands are the results, though a reduction may widen them.
fn own_values<'b>(site: &Site<'b>) -> Outputs<'b> {
    let elements = site.result_elements()?;
    ensure!(elements.len() == site.inputs.len(), "expected a result for each operand");
    Ok(site.inputs.iter().zip(elements).map(|(x, element)| x.convert(element)).collect())
}

/// A device that the attribute leaves out receives zeros.
fn if_listed<'b>(site: &Site<'b>, attribute: &str) -> Outputs<'b> {
    let is_listed = site.get::<Literal>(attribute)?.ty().count() > 0;
    Ok(site.inputs.iter().map(|&x| if is_listed { x } else { site.builder().full(&x.ty(), 0.0) }).collect())
}

fn grid_of(site: &Site) -> Grid {
    site.scope.program.grid.unwrap_or(Grid::ONE_DEVICE)
}

fn rank<'b>(site: &Site<'b>) -> Tensor<'b> {
    site.builder().apply(Op::Rank, &[])
}

fn reduction_groups(site: &Site) -> Result<Groups> {
    covering_groups(site, grid_of(site), Ids::of_reduction(site)?)
}

fn each<'b>(site: &Site<'b>, operands: &[Tensor<'b>], op: Collective) -> Outputs<'b> {
    let op = Op::Collective(op.into());
    operands.iter().map(|&x| Ok(site.emit_on(op.clone(), &[x])?[0])).collect()
}

fn all_reduce<'b>(site: &Site<'b>, operands: &[Tensor<'b>], groups: Groups) -> Outputs<'b> {
    let combiner = site.scalar_function("combiner", 0)?;
    let operands = Vec::from_iter(operands.iter().map(|&x| promote(x, &combiner, 0)));
    each(site, &operands, Collective::AllReduce { groups, combiner })
}

fn reduce_scatter<'b>(site: &Site<'b>) -> Outputs<'b> {
    let ([x], combiner) = (site.operands()?, site.scalar_function("combiner", 0)?);
    let (groups, axis) = (reduction_groups(site)?, site.get("scatter_dimension")?);
    each(site, &[promote(x, &combiner, 0)], Collective::ReduceScatter { groups, axis, combiner })
}

fn all_to_all<'b>(site: &Site<'b>) -> Outputs<'b> {
    let groups = covering_groups(site, grid_of(site), Ids::of_movement(site)?)?;
    let (count, members) = (site.get::<usize>("split_count")?, group_size(&groups));
    ensure!(count == members, "`split_count` is {count}, but a group has {members} members");
    let (split_axis, concat_axis) = (site.get("split_dimension")?, site.get("concat_dimension")?);
    each(site, &site.inputs, Collective::AllToAll { groups, split_axis, concat_axis })
}

/// The operands, and for each the position in its group of its root, if a last operand gives those.
fn with_roots<'s, 'b>(site: &'s Site<'b>) -> Result<(&'s [Tensor<'b>], Option<Vec<Tensor<'b>>>)> {
    if !site.or_default::<bool>("has_dynamic_root")? {
        return Ok((&site.inputs, None));
    }
    let (operands, [roots]) = site.trailing()?;
    let root = |position| roots.slice_axis(0, position..position + 1).reshape(&[]);
    Ok((operands, Some((0..operands.len()).map(root).collect())))
}

fn broadcast<'b>(site: &Site<'b>) -> Outputs<'b> {
    let groups = groups(site, grid_of(site), Ids::of_movement(site)?)?;
    let (operands, Some(roots)) = with_roots(site)? else {
        return each(site, &site.inputs, Collective::Broadcast { groups });
    };
    let stacked = Vec::from_iter(operands.iter().map(|x| x.reshape(&[1, x.ty().count()])));
    let stacks = each(site, &stacked, Collective::AllGather { groups, axis: 0 })?;
    let pick = |((stack, root), x): ((Tensor<'b>, Tensor<'b>), &Tensor)| {
        stack.dynamic_slice(&[root, root.full_like(0.0)], &[1, x.ty().count()]).reshape(&x.dims())
    };
    Ok(stacks.into_iter().zip(roots).zip(operands).map(pick).collect())
}

/// Every member works the total out, and all but the root drop it.
fn reduce_to_root<'b>(site: &Site<'b>) -> Outputs<'b> {
    let (groups, (operands, roots)) = (reduction_groups(site)?, with_roots(site)?);
    let mut positions = vec![0; grid_of(site).devices()];
    groups
        .iter()
        .flat_map(|group| group.iter().zip(0i32..))
        .for_each(|(&rank, position)| positions[rank] = position);
    let positions = site.builder().constant(Literal::from_slice(&[positions.len()], &positions)?);
    let position = positions.dynamic_slice(&[rank(site)], &[1]).reshape(&[]);
    let keep = |(number, total): (usize, Tensor<'b>)| {
        let root =
            roots.as_ref().map_or(position.full_like(0.0), |roots| roots[number].convert(ElementType::I32));
        position.eq(root).splat(&total.dims()).select(total, 0.0)
    };
    Ok(all_reduce(site, operands, groups)?.into_iter().enumerate().map(keep).collect())
}

/// A call of the host's function of the op's own name, which is told the `channel`.
fn host_transfer<'b>(site: &Site<'b>) -> Outputs<'b> {
    if !site.or_default::<bool>("is_host_transfer")? {
        return Err(unsupported!("transfers between devices are not supported, except by collectives"));
    }
    let channel: i64 = site.optional("handle")?.map_or_else(|| site.get("channel_id"), Ok)?;
    host_op(site, BTreeMap::from([("channel".into(), Attribute::Literal(Literal::scalar(channel)))]))
}

/// A call of the host's function of the op's own name, which finds what to run by the [`ParallelRun::id`].
pub(super) fn run_parallel<'b>(site: &Site<'b>) -> Outputs<'b> {
    let id = Attribute::Literal(Literal::scalar(ParallelRun::of(site.op)?.id));
    host_op(site, BTreeMap::from([(ParallelRun::ID.into(), id)]))
}

fn host_op<'b>(site: &Site<'b>, attributes: BTreeMap<String, Attribute>) -> Outputs<'b> {
    let call = CustomCall {
        target: site.name.into(),
        results: site.static_results()?,
        has_effects: true,
        aliases: Vec::new(),
        attributes,
        logical_dims: Vec::new(),
    };
    site.emit(Op::CustomCall(call.into()))
}
