//! Finds a loop whose rows are independent, with all that follows from it row by row.
//!
//! The reverse pass of a gradient is such a follower, so what the forward pass saves for it lives only for a band.

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::analysis::{RowAxes, RowAxis};
use wootz_ir::{Computation, Function, Node, Op, Result, Value};

use super::copier::{Copier, RowBuilder, apart, is_cheap};
use super::cut::Cutter;
use super::edit::Region;
use super::shape::FEW_ELEMENTS;
use super::{Layout, Origin, Rowwise};
use crate::Options;
use crate::search::any_node;

/// The outermost row axis of a loop that has a row for every thread, or else the longest, if it fills a vector.
pub(super) fn best_axis(
    function: &Function,
    node: &Node,
    axes: &mut RowAxes,
    options: &Options,
) -> Option<RowAxis> {
    let suits = |axis: &RowAxis| {
        ((options.lanes() / 2).max(2)..1 << 31).contains(&axis.extent)
            && axis.results.iter().any(Option::is_some)
    };
    axes.of(function, node)
        .into_iter()
        .rev()
        .filter(suits)
        .max_by_key(|axis| axis.extent.min(options.machine.common_threads()))
}

pub(super) fn around(
    function: &Computation,
    seed: usize,
    height: usize,
    axes: &mut RowAxes,
    options: &Options,
) -> Result<Option<Rowwise>> {
    let Some(first) = best_axis(function, &function.nodes()[seed], axes, options) else { return Ok(None) };
    if has_large_products(function, &function.nodes()[seed], options) {
        return Ok(None);
    }

    let states = function.nodes()[seed].results.iter().map(|&state| function.ty(state)).zip(&first.results);
    let largest = states.max_by_key(|(ty, _)| ty.bytes());
    let are_innermost = largest.is_some_and(|(ty, &axis)| ty.rank() > 1 && axis == Some(ty.rank() - 1));
    let rows = first.extent;
    let (mut members, mut waiting) = (Vec::<(usize, RowAxis)>::new(), Vec::new());
    // The row axis of each value that a member makes, and the values that come later than the batch.
    let (mut made, mut late) = (FxHashMap::<Value, Option<usize>>::default(), FxHashSet::<Value>::default());
    let (mut has_effects, mut has_late_effects) = (false, false);
    for (position, node) in function.nodes().iter().enumerate().skip(seed) {
        let is_late =
            node.operands.iter().any(|x| late.contains(x)) || node.op.has_effects() && has_late_effects;
        let agrees = |axis: &RowAxis| {
            let pairs = || {
                node.operands.iter().zip(&axis.operands).filter_map(|(x, axis)| Some((made.get(x)?, axis)))
            };
            pairs().all(|(made, wanted)| made == wanted) && pairs().any(|(made, _)| made.is_some())
        };
        let follows = node.operands.iter().any(|x| made.contains_key(x));
        // Complex numbers are put together last, and no core op moves them.
        let is_real = node.results.iter().all(|&result| !function.ty(result).element.is_complex());
        let axis = match position {
            _ if position == seed => Some(first.clone()),
            _ if follows && is_real && !is_late && !has_large_products(function, node, options) => {
                axes.of(function, node).into_iter().find(agrees)
            }
            _ => None,
        };
        if let Some(axis) = axis {
            made.extend(node.results.iter().copied().zip(axis.results.iter().copied()));
            has_effects |= node.op.has_effects();
            members.push((position, axis));
        } else if follows || is_late || node.op.has_effects() && has_effects {
            late.extend(&node.results);
            has_late_effects |= node.op.has_effects();
            waiting.push(position);
        }
    }

    let read =
        waiting.iter().flat_map(|&position| &function.nodes()[position].operands).chain(function.results());
    let mut seen = FxHashSet::default();
    let output = |&value: &Value| {
        let layout = made.get(&value)?.map_or(Layout::Uniform, |axis| Layout::Rows { axis });
        seen.insert(value).then_some(Output { value, layout })
    };
    let outputs = Vec::from_iter(read.filter_map(output));
    let is_wasteful = |output: &Output| {
        matches!(output.layout, Layout::Uniform)
            && function.ty(output.value).bytes() > options.machine.line_bytes
    };
    if outputs.iter().any(is_wasteful) {
        return Ok(None);
    }

    // A few elements of each row that nothing else wants need never be stored.
    let uses = function.use_counts();
    let is_private = |value: Value, axis: Option<usize>| {
        let ty = function.ty(value);
        axis.is_some_and(|along| ty.count() <= FEW_ELEMENTS * ty.dims[along])
            && uses[value.index()] == 1
            && function.producer(value).is_some_and(|node| is_cheap(&node.op))
    };
    let inner = RowBuilder::new(function);
    let mut copier = Copier::new(&inner, Cutter::new(axes, height), &is_private);
    for (position, axis) in &members {
        copier.node(&function.nodes()[*position], axis)?;
    }
    let result = |output: &Output| {
        let found = copier.value(output.value, made[&output.value])?;
        let dims = [&[height], &found.dims()[..]].concat();
        let is_uniform = matches!(output.layout, Layout::Uniform);
        Ok(if is_uniform { found.broadcast(&dims, &Vec::from_iter(1..dims.len())) } else { found }.value())
    };
    let results = outputs.iter().map(result).collect::<Result<Vec<_>>>()?;
    let written = |output: &Output| {
        if let Layout::Rows { axis } = output.layout { apart(function.ty(output.value), axis) } else { 0 }
    };
    let copied = copier.copied + outputs.iter().map(written).sum::<usize>();
    let (body, operands) = inner.finish(&results)?;
    let members = members.into_iter().map(|(position, _)| position).collect();
    let region =
        Region { members, waiting, operands, results: outputs.iter().map(|output| output.value).collect() };
    let layouts = outputs.iter().map(|output| output.layout).collect();
    Ok(Some(Rowwise { region, layouts, body, origin: Origin::Rows, rows, copied, are_innermost }))
}

/// A value that the members leave for others.
struct Output {
    value: Value,
    layout: Layout,
}

/// Whether a node is, or runs, work that is quicker on many rows at once: a product with weights that do not stay in
/// the cache, or a convolution.
pub(super) fn has_large_products(function: &Function, node: &Node, options: &Options) -> bool {
    let is_large = |function: &Function, node: &Node| match &node.op {
        Op::Dot { axes, .. } => {
            let smaller =
                node.operands.iter().map(|&operand| function.ty(operand).bytes()).min().unwrap_or(0);
            axes.lhs_batch.is_empty() && smaller > options.machine.block_bytes()
        }
        op => matches!(op, Op::Convolution(_)),
    };
    is_large(function, node) || node.op.computations().into_iter().any(|nested| any_node(nested, is_large))
}
