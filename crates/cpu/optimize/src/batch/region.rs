//! Finds a loop whose rows are independent, with all that follows from it row by row.
//!
//! The reverse pass of a gradient is such a follower, so what the forward pass saves for it lives only for a band.

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::analysis::{RowAxes, RowAxis};
use wootz_ir::{Computation, Function, Node, Op, Result, Tensor, TensorType, Value};

use super::cut::Cutter;
use super::shape::FEW_ELEMENTS;
use super::{Layout, Origin, Output, RowBuilder, Rowwise};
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

    let inner = RowBuilder::new(function);
    let mut copier = Copier {
        inner: &inner,
        cutter: Cutter::new(axes, height),
        known: FxHashMap::default(),
        copied: 0,
        uses: function.use_counts(),
    };
    for (position, axis) in &members {
        copier.node(&function.nodes()[*position], axis)?;
    }
    let result = |output: &Output| match (output.layout, copier.known[&(output.value, made[&output.value])]) {
        (Layout::Uniform, uniform) => {
            let dims = [&[height], &uniform.dims()[..]].concat();
            uniform.broadcast(&dims, &Vec::from_iter(1..dims.len())).value()
        }
        (_, row) => row.value(),
    };
    let results = Vec::from_iter(outputs.iter().map(result));
    let written = |output: &Output| {
        if let Layout::Rows { axis } = output.layout { apart(function.ty(output.value), axis) } else { 0 }
    };
    let copied = copier.copied + outputs.iter().map(written).sum::<usize>();
    let (body, operands) = inner.finish(&results)?;
    let members = members.into_iter().map(|(position, _)| position).collect();
    Ok(Some(Rowwise {
        members,
        waiting,
        body,
        origin: Origin::Rows,
        rows,
        copied,
        are_innermost,
        operands,
        outputs,
    }))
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

/// The elements in a row of a tensor, unless they lie together.
fn apart(ty: &TensorType, axis: usize) -> usize {
    if ty.dims[..axis].iter().all(|&dim| dim == 1) { 0 } else { ty.count() / ty.dims[axis] }
}

struct Copier<'b, 'a> {
    inner: &'b RowBuilder<'b>,
    cutter: Cutter<'a>,
    /// By the outer value, and the axis on which only a band of it is wanted.
    known: FxHashMap<(Value, Option<usize>), Tensor<'b>>,
    copied: usize,
    uses: Vec<usize>,
}

impl<'b> Copier<'b, '_> {
    fn node(&mut self, node: &Node, axis: &RowAxis) -> Result<()> {
        let operands =
            node.operands.iter().zip(&axis.operands).map(|(&operand, &axis)| self.value(operand, axis));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let results = self.cutter.node(self.inner.outside, node, axis, &operands, self.inner.row())?;
        self.known.extend(node.results.iter().copied().zip(axis.results.iter().copied()).zip(results));
        Ok(())
    }

    fn value(&mut self, value: Value, axis: Option<usize>) -> Result<Tensor<'b>> {
        if let Some(&known) = self.known.get(&(value, axis)) {
            return Ok(known);
        }
        let outside = self.inner.outside;
        let Some(along) = axis else { return Ok(self.inner.whole(value)) };
        // A row of a view is a view of a row, so the whole view need never be stored. Nor need a few elements of each
        // row that nothing else wants.
        let is_private = || {
            outside.ty(value).count() <= FEW_ELEMENTS * outside.ty(value).dims[along]
                && self.uses[value.index()] == 1
        };
        let is_remade = |node: &&Node| {
            node.op.is_view()
                || matches!(node.op, Op::Iota { .. })
                || node.op.is_elementwise() && is_private()
        };
        if let Some(node) = outside.producer(value).filter(is_remade)
            && let Some(found) =
                self.cutter.axes.of(outside, node).into_iter().find(|found| found.results == [axis])
        {
            self.node(node, &found)?;
            return Ok(self.known[&(value, axis)]);
        }
        self.copied += apart(outside.ty(value), along);
        let row = self.inner.whole(value).read_range(along, self.inner.row(), self.cutter.height);
        Ok(*self.known.entry((value, axis)).or_insert(row))
    }
}
