//! Keeps out of memory a product that is far larger than its operands, such as the scores of attention.
//!
//! ```text
//! s = q @ k.T                                 batch, for each band of queries:
//! p = exp(s - max(s))                   →         s = q[band] @ k.T; p = exp(s - max(s))
//! y = p @ v / sum(p)                              y[band] = p @ v / sum(p)
//! ```
//!
//! The product, and all that follows from it at its size, are *squares*. Each node that makes something small of one
//! is a *sink*. Sinks are done a band at a time, with the band of each square made on the spot. A sink that cannot be
//! done yet, as in the reverse pass of a gradient, makes its squares again later. One that sums over the bands does so
//! in a loop. A band that is still large is cut again along another axis.

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::analysis::RowAxis;
use wootz_ir::{
    Batch, BinaryOp, Computation, Dims, ElementType, Function, Node, Op, Result, Tensor, Value,
    element_count, pick, repeat,
};
use wootz_machine::Machine;

use super::Batcher;
use super::copier::{Copier, RowBuilder, is_cheap};
use super::cut::Cutter;
use super::edit::{Region, rewritten, with_functions};
use super::serial::even_length;
use crate::{dead_code, simplify};

/// A square has so many times the elements of its operands, or half as many if it is a batch of products.
const INFLATION: usize = 4;
/// With more terms, a product is too dear to make again, and spends little of its time on memory.
const MOST_TERMS: usize = 256;
/// With fewer rows than this, packing the other operand again for each band costs too much.
const FEWEST_ROWS: usize = 128;
/// With fewer bands than this, they go in order, and the threads share the kernels of each.
const FEWEST_BANDS: usize = 8;

/// If `node` is a product that starts some squares, the most elements that any other value has. In a band of a square,
/// one operand is still whole, and only the other counts.
pub(super) fn inflation(function: &Function, node: &Node, is_band: bool, machine: Machine) -> Option<usize> {
    let Op::Dot { axes, .. } = &node.op else { return None };
    let [square, lhs, rhs] =
        [node.results[0], node.operands[0], node.operands[1]].map(|value| function.ty(value));
    let counted = if is_band { 2 * lhs.count().min(rhs.count()) } else { lhs.count() + rhs.count() };
    let inflates = square.bytes() > machine.cached_bytes()
        && square.count() / counted >= if axes.lhs_batch.is_empty() { INFLATION } else { INFLATION / 2 }
        && element_count(&pick(&lhs.dims, &axes.lhs_contracted)) <= MOST_TERMS;
    inflates.then_some(counted)
}

impl Batcher<'_> {
    pub(super) fn without_squares(&mut self, function: &Computation, is_band: bool) -> Result<Computation> {
        let mut current = rewritten(function, |node| match &node.op {
            op if super::is_open(op) => {
                with_functions(function, node, |nested| self.without_squares(nested, false))
            }
            _ => Ok(None),
        })?;
        // Each round takes sinks away from one product, and leaves those before it as they are.
        let mut settled = 0;
        loop {
            let seed = |(at, node)| Some((at, inflation(&current, node, is_band, self.options.machine)?));
            let Some((seed, linear)) = current.nodes().iter().enumerate().filter_map(seed).nth(settled)
            else {
                return Ok(current);
            };
            match self.best_cut(&current, seed, linear) {
                Some(cut) => current = dead_code::run(&self.in_bands(&current, &cut)?)?,
                None => settled += 1,
            }
        }
    }

    fn best_cut(&mut self, function: &Function, seed: usize, linear: usize) -> Option<Cut> {
        let axes = self.axes.of(function, &function.nodes()[seed]);
        let cuts = Vec::from_iter(
            axes.iter()
                .filter(|axis| axis.extent > 1)
                .filter_map(|axis| self.cut(function, seed, linear, axis)),
        );
        // An axis that the operands share needs neither to be packed twice. Inside a band there are no threads to gain.
        let merit = |cut: &Cut| {
            let bands = if cut.sums.is_empty() && !self.is_in_batch { cut.rows / cut.height } else { 0 };
            (bands >= FEWEST_BANDS, cut.is_shared, bands)
        };
        cuts.into_iter().rev().max_by_key(merit)
    }

    /// The sinks that can be done now along `axis`. `None` if that would leave any square whole.
    fn cut(&mut self, function: &Function, seed: usize, linear: usize, axis: &RowAxis) -> Option<Cut> {
        let (square, machine) = (function.nodes()[seed].results[0], self.options.machine);
        let is_shared = axis.operands.iter().all(Option::is_some);
        let fitting = machine.second_cache_bytes / (function.ty(square).bytes() / axis.extent);
        let height = if is_shared {
            fitting.max(1)
        } else {
            fitting.max(FEWEST_ROWS.min(machine.first_cache_bytes / 64))
        };
        if height >= axis.extent {
            return None;
        }

        // The row axis of each value that follows from the product row by row.
        let mut tracked = FxHashMap::from_iter([(square, axis.results[0])]);
        let (mut squares, mut late) = (FxHashSet::from_iter([square]), FxHashSet::<Value>::default());
        let (mut candidates, mut followers, mut has_late_effects) = (Vec::new(), vec![seed], false);
        for (position, node) in function.nodes().iter().enumerate().skip(seed + 1) {
            let reads = |values: &FxHashSet<Value>| node.operands.iter().any(|x| values.contains(x));
            let (reads_square, follows) =
                (reads(&squares), node.operands.iter().any(|x| tracked.contains_key(x)));
            let mut is_late = reads(&late) || node.op.has_effects() && has_late_effects;
            if follows {
                let is_large = node.results.iter().any(|&result| function.ty(result).count() > linear);
                let agrees = |axis: &RowAxis| {
                    node.operands
                        .iter()
                        .zip(&axis.operands)
                        .all(|(x, axis)| tracked.get(x).is_none_or(|own| own == axis))
                };
                // Other layers stay out of it.
                let is_near =
                    reads_square || is_large || !matches!(node.op, Op::Dot { .. } | Op::Convolution(_));
                let is_plain = !node.op.is_control_flow() && (!is_large || node.results.len() == 1);
                let mut ways = if is_near && is_plain { self.axes.of(function, node) } else { Vec::new() };
                ways.extend(summed_axes(function, node).into_iter().filter(|_| reads_square && !is_large));
                match ways.into_iter().find(agrees) {
                    Some(way) => {
                        let is_sum = way.results == [None];
                        tracked.extend(
                            node.results.iter().copied().zip(way.results.iter().copied()).filter(|_| !is_sum),
                        );
                        squares.extend(node.results.iter().filter(|_| is_large && reads_square));
                        if !is_late && !is_large {
                            candidates.push(Member { position, way, is_sink: reads_square });
                        }
                        is_late |= is_sum;
                    }
                    None if reads_square => return None,
                    None => is_late = true,
                }
            }
            if is_late {
                late.extend(&node.results);
                has_late_effects |= node.op.has_effects();
            }
            followers.extend((is_late || follows).then_some(position));
        }
        if function.results().iter().any(|result| squares.contains(result)) {
            return None;
        }
        let cut = Cut {
            rows: axis.extent,
            height,
            fitting,
            linear,
            is_shared,
            followers,
            members: Vec::new(),
            waiting: Vec::new(),
            outputs: Vec::new(),
            sums: Vec::new(),
        };
        Some(cut.keeping(function, candidates)).filter(|cut| !cut.members.is_empty())
    }

    fn in_bands(&mut self, function: &Function, cut: &Cut) -> Result<Computation> {
        let is_parallel = cut.sums.is_empty() && !self.is_in_batch && cut.rows / cut.height >= FEWEST_BANDS;
        // Bands that go in order need work for all the threads.
        let least = if is_parallel || self.is_in_batch {
            cut.height
        } else {
            (cut.fitting * FEWEST_BANDS).min(cut.rows / 2).max(cut.height)
        };
        let height = even_length(cut.rows, (least * 3).div_ceil(4)..=least);
        let (body, operands) = self.band(function, cut, height, is_parallel)?;
        let left_over = if is_parallel { 0 } else { cut.rows % height };
        let last = (left_over > 0).then(|| self.band(function, cut, left_over, false)).transpose()?;

        let results =
            Vec::from_iter(cut.outputs.iter().map(|&(value, _)| value).chain(cut.sums.iter().copied()));
        let members =
            cut.followers.iter().copied().filter(|at| cut.waiting.binary_search(at).is_err()).collect();
        let types = function.types(&results);
        let axes = Dims::from_iter(cut.outputs.iter().map(|&(_, axis)| axis));
        Region { members, waiting: cut.waiting.clone(), operands, results }.replaced(
            function,
            |builder, operands| {
                if is_parallel {
                    let batch = Batch { body, rows: cut.rows, height, axes, has_lanes: false };
                    return builder.apply_many(Op::Batch(Box::new(batch)), operands);
                }
                let blank = Vec::from_iter(types.iter().map(|ty| builder.zero(ty.element).splat(&ty.dims)));
                let bands = builder.range(ElementType::I64, cut.rows / height);
                let so_far = repeat(bands, &blank, operands, |band, so_far, operands| {
                    add_band(&body, &axes, band * height as i64, so_far, operands)
                })?;
                let Some((body, _)) = last else { return Ok(so_far) };
                add_band(
                    &body,
                    &axes,
                    builder.index(ElementType::I64, cut.rows - left_over),
                    &so_far,
                    operands,
                )
            },
        )
    }

    /// The function of one band, and its operands, which do not depend on the height.
    fn band(
        &mut self,
        function: &Function,
        cut: &Cut,
        height: usize,
        is_parallel: bool,
    ) -> Result<(Computation, Vec<Value>)> {
        let machine = self.options.machine;
        let is_remade = |value: Value, _| {
            let is_cheap =
                |node: &Node| is_cheap(&node.op) || inflation(function, node, true, machine).is_some();
            function.ty(value).count() > cut.linear
                && (cut.is_follower(function, value) || function.producer(value).is_some_and(is_cheap))
        };
        let inner = RowBuilder::new(function);
        let mut copier = Copier::new(&inner, Cutter::new(&mut self.axes, height), &is_remade);
        cut.members
            .iter()
            .try_for_each(|member| copier.node(&function.nodes()[member.position], &member.way))?;
        let wanted = cut
            .outputs
            .iter()
            .map(|&(value, axis)| (value, Some(axis)))
            .chain(cut.sums.iter().map(|&sum| (sum, None)));
        let results =
            wanted.map(|(value, axis)| Ok(copier.value(value, axis)?.value())).collect::<Result<Vec<_>>>()?;
        let (body, operands) = inner.finish(&results)?;
        let mut inside =
            Batcher { is_in_batch: self.is_in_batch || is_parallel, ..Batcher::new(self.options) };
        Ok((inside.without_squares(&simplify::run(&body, self.options)?, true)?, operands))
    }
}

/// The results so far, with the rows of one more band written along `axes`, and its sums added to the rest.
fn add_band<'b>(
    body: &Computation,
    axes: &[usize],
    first: Tensor<'b>,
    so_far: &[Tensor<'b>],
    operands: &[Tensor<'b>],
) -> Result<Vec<Tensor<'b>>> {
    let parts = first.builder().expand(body, &[operands, &[first]].concat())?;
    let with = |(at, part): (usize, _)| {
        axes.get(at).map_or_else(|| so_far[at] + part, |&axis| so_far[at].write_range(axis, first, part))
    };
    Ok(parts.into_iter().enumerate().map(with).collect())
}

/// The axes that `node` adds up, each as a way to cut it into parts whose results are then to be added.
fn summed_axes(function: &Function, node: &Node) -> Vec<RowAxis> {
    let way = |operands: Vec<Option<usize>>| RowAxis { extent: 0, operands, results: vec![None] };
    let is_zero = |value: Value| matches!(function.producer(value).map(|node| &node.op), Some(Op::Constant(literal)) if literal.float_at(0) == Some(0.0));
    match &node.op {
        Op::Dot { axes, .. } if function.ty(node.results[0]).element.is_float() => axes
            .lhs_contracted
            .iter()
            .zip(&axes.rhs_contracted)
            .map(|(&lhs, &rhs)| way(vec![Some(lhs), Some(rhs)]))
            .collect(),
        Op::Reduce { axes, combiner }
            if combiner.as_binary() == Some(BinaryOp::Add) && is_zero(node.operands[1]) =>
        {
            axes.iter().map(|&axis| way(vec![Some(axis), None])).collect()
        }
        _ => Vec::new(),
    }
}

struct Member {
    position: usize,
    way: RowAxis,
    is_sink: bool,
}

/// Some sinks, with the small nodes between them, and an axis to cut them along.
struct Cut {
    rows: usize,
    height: usize,
    /// How many rows of a square fit the cache. A band may need more.
    fitting: usize,
    /// A value with more elements is a square.
    linear: usize,
    /// Whether both operands of the product have the axis.
    is_shared: bool,
    /// The positions of the product and of all that has to come after it. Those that neither are members nor wait
    /// have no use left.
    followers: Vec<usize>,
    members: Vec<Member>,
    waiting: Vec<usize>,
    /// What the members leave for others: values with their row axes, and sums over the rows.
    outputs: Vec<(Value, usize)>,
    sums: Vec<Value>,
}

impl Cut {
    fn is_follower(&self, function: &Function, value: Value) -> bool {
        matches!(function.definition(value), wootz_ir::Definition::Result { node, .. } if self.followers.binary_search(&node).is_ok())
    }

    /// With the sinks among `candidates` as its members, and those others that lead to one.
    fn keeping(mut self, function: &Function, mut candidates: Vec<Member>) -> Self {
        // What the members need, and what the nodes that remain do.
        let (mut inside, mut outside) = (FxHashSet::default(), FxHashSet::from_iter(function.results()));
        for &position in self.followers.iter().rev() {
            let node = &function.nodes()[position];
            let is_needed = |by: &FxHashSet<&Value>| node.results.iter().any(|result| by.contains(result));
            let candidate = candidates.pop_if(|candidate| candidate.position == position);
            let member = candidate.filter(|candidate| candidate.is_sink || is_needed(&inside));
            if member.is_some() || is_needed(&inside) {
                inside.extend(&node.operands);
            }
            let Some(member) = member else {
                if is_needed(&outside) || node.op.has_effects() {
                    outside.extend(&node.operands);
                    self.waiting.push(position);
                }
                continue;
            };
            for (&value, &axis) in
                node.results.iter().zip(&member.way.results).filter(|(x, _)| outside.contains(x))
            {
                match axis {
                    Some(axis) => self.outputs.push((value, axis)),
                    None => self.sums.push(value),
                }
            }
            self.members.push(member);
        }
        self.waiting.reverse();
        self.members.reverse();
        self
    }
}
