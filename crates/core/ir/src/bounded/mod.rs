//! Removes axes whose size a run decides.
//!
//! Such a *bounded* axis is a buffer of the bound's size and an `i32` length. A front end says where one arises
//! with [`Op::SetLength`], asks for it with [`Op::Length`], and writes all else as if the buffers were the tensors.
//! This pass carries each length to the results that have the axis, and leaves neither op behind:
//!
//! ```text
//! y = set_length(x, n)                y = x
//! e = exp(y)                   →      e = exp(y)
//! s = sum(e)                          s = sum(select(iota < n, e, 0))
//! ```
//!
//! - What lies past a length may be anything, NaN included. It is masked only where an op would mix it in.
//! - Axes that an op takes to be equal have the least of their lengths. So a constant of the bound's size suits
//!   any length, and it is for the front end to check what its language demands.
//! - The pass adds no check, and no length can make it reach outside a buffer.

mod control;
mod indexing;
mod merge;
mod mixing;
mod movement;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::merge::merge;
use crate::ElementType::I32;
use crate::analysis::constant;
use crate::{Builder, Computation, Dims, Error, Extent, Function, Op, Result, Tensor, TensorType};

/// A function with no bounded axis, which stands for one that has them.
pub struct Unbounded {
    /// It takes the buffers of the parameters and then their lengths, and returns the results likewise.
    pub computation: Computation,
    /// The result and the axis of each length that it returns.
    pub lengths: Vec<(usize, usize)>,
}

/// `lengths` names the parameter and the axis of each length that the new function is to take.
pub fn remove(function: &Computation, lengths: &[(usize, usize)]) -> Result<Unbounded> {
    let builder = Builder::new(function.name());
    let buffers = function.types(function.parameters()).into_iter().map(|ty| builder.parameter(ty));
    let mut arguments = Vec::from_iter(buffers.map(Padded::whole));
    for &(parameter, axis) in lengths {
        let length = arguments.get_mut(parameter).and_then(|argument| argument.lengths.get_mut(axis));
        let length = length.ok_or_else(|| Error::new(format!("parameter {parameter} has no axis {axis}")))?;
        *length = Some(builder.parameter(TensorType::scalar(I32)));
    }
    let results = Remover::default().inline(&builder, function, arguments)?;
    let mut values = Vec::from_iter(results.iter().map(|result| result.buffer.value()));
    values.extend(results.iter().flat_map(|result| result.lengths.iter().flatten()).map(|n| n.value()));
    let lengths = results.iter().enumerate();
    let lengths =
        lengths.flat_map(|(at, result)| result.axes().into_iter().map(move |axis| (at, axis))).collect();
    drop(results);
    Ok(Unbounded { lengths, computation: builder.finish(&values)? })
}

/// For each axis, its length if it is bounded.
pub type Lengths<'b> = SmallVec<[Option<Tensor<'b>>; 4]>;

/// What stands for a tensor once its bounded axes are gone.
#[derive(Clone)]
pub struct Padded<'b> {
    pub buffer: Tensor<'b>,
    pub lengths: Lengths<'b>,
}

impl<'b> Padded<'b> {
    /// A tensor with no bounded axis.
    pub fn whole(buffer: Tensor<'b>) -> Self {
        Self { buffer, lengths: Lengths::from_elem(None, buffer.rank()) }
    }

    /// The bounded axes.
    pub fn axes(&self) -> Dims {
        (0..self.lengths.len()).filter(|&axis| self.lengths[axis].is_some()).collect()
    }

    pub fn extent(&self, axis: usize) -> Extent<'b> {
        Extent { bound: self.buffer.size(axis), length: self.lengths[axis] }
    }

    pub fn extents(&self) -> Vec<Extent<'b>> {
        (0..self.lengths.len()).map(|axis| self.extent(axis)).collect()
    }

    fn size(&self, axis: usize) -> Tensor<'b> {
        self.extent(axis).size(self.buffer.builder())
    }

    /// Whether each element is within the lengths of `axes`, unless none of them is bounded.
    fn is_within(&self, axes: impl IntoIterator<Item = usize>) -> Option<Tensor<'b>> {
        let within = |axis: usize| Some(self.lengths[axis]?).map(|n| self.buffer.positions(axis, I32).lt(n));
        axes.into_iter().filter_map(within).reduce(|a, b| a & b)
    }

    /// The buffer, with a scalar past the lengths of `axes`.
    pub fn filled(&self, axes: impl IntoIterator<Item = usize>, scalar: Tensor<'b>) -> Tensor<'b> {
        self.is_within(axes).map_or(self.buffer, |is_within| is_within.select(self.buffer, scalar))
    }

    /// The buffer, with zeros past the lengths of `axes`.
    pub fn zeroed(&self, axes: impl IntoIterator<Item = usize>) -> Tensor<'b> {
        self.filled(axes, self.buffer.builder().zero(self.buffer.element()))
    }

    fn with_buffer(&self, buffer: Tensor<'b>) -> Self {
        Self { buffer, lengths: self.lengths.clone() }
    }
}

/// The length of two axes that an op takes to be equal.
fn least<'b>(a: Option<Tensor<'b>>, b: Option<Tensor<'b>>) -> Option<Tensor<'b>> {
    match (a, b) {
        (Some(a), Some(b)) if a.value() != b.value() => Some(a.min(b)),
        _ => a.or(b),
    }
}

/// The lengths of the first `rank` axes, which the operands have in common.
fn shared<'b>(operands: &[Padded<'b>], rank: usize) -> Lengths<'b> {
    let along = |axis: usize| {
        let mut lengths = Vec::from_iter(operands.iter().filter_map(|x| x.lengths[axis]));
        lengths.dedup_by_key(|length| length.value());
        lengths.into_iter().reduce(Tensor::min)
    };
    (0..rank).map(along).collect()
}

/// Operands of one shape, each with the lengths of all.
fn alike<'b>(operands: &[Padded<'b>]) -> Vec<Padded<'b>> {
    let lengths = shared(operands, operands[0].lengths.len());
    operands.iter().map(|x| Padded { buffer: x.buffer, lengths: lengths.clone() }).collect()
}

fn buffers<'b>(operands: &[Padded<'b>]) -> Vec<Tensor<'b>> {
    operands.iter().map(|x| x.buffer).collect()
}

/// Applies `op` to buffers. The first axes of each result have `lengths`, and any others are whole.
fn emit<'b>(op: &Op, buffers: &[Tensor<'b>], lengths: &[Option<Tensor<'b>>]) -> Result<Vec<Padded<'b>>> {
    let padded = |buffer: Tensor<'b>| Padded {
        buffer,
        lengths: (0..buffer.rank()).map(|axis| lengths.get(axis).copied().flatten()).collect(),
    };
    Ok(buffers[0].builder().apply_many(op.clone(), buffers)?.into_iter().map(padded).collect())
}

fn refusal(what: &str) -> Error {
    Error::new(format!("a size that only a run knows is not supported {what}"))
}

/// For an op that treats the rows along its first `rank` axes apart, and needs all of the others.
fn row_by_row<'b>(op: &Op, operands: &[Padded<'b>], rank: usize, what: &str) -> Result<Vec<Padded<'b>>> {
    if operands.iter().any(|x| x.lengths[rank..].iter().any(Option::is_some)) {
        return Err(refusal(what));
    }
    emit(op, &buffers(operands), &shared(operands, rank))
}

/// The pass, for a front end that runs it node by node because it needs the lengths to go on.
#[derive(Default)]
pub struct Remover {
    mentions: FxHashMap<Computation, bool>,
    /// By the function, and the bounded axes of each of its parameters.
    functions: FxHashMap<(Computation, Vec<Dims>), control::Threaded>,
}

impl Remover {
    /// Adds what stands for one node to `builder`. The op must have passed its shape rule on the buffers.
    pub fn apply<'b>(&mut self, builder: &'b Builder, op: &Op, x: &[Padded<'b>]) -> Result<Vec<Padded<'b>>> {
        if x.iter().all(|operand| operand.axes().is_empty()) && !self.mentions_lengths(op) {
            return Ok(builder.apply_many(op.clone(), &buffers(x))?.into_iter().map(Padded::whole).collect());
        }
        let rank = x.first().map_or(0, |first| first.lengths.len());
        match op {
            Op::SetLength { axis } => Ok(vec![set_length(&x[0], *axis, x[1].buffer)]),
            Op::Length { axis } => Ok(vec![Padded::whole(x[0].size(*axis))]),
            Op::While { condition, body } => self.while_loop(builder, condition, body, x),
            Op::Case { branches } => self.case(builder, branches, x),
            Op::Call(callee) => self.call(builder, callee, x),
            _ if op.computations().into_iter().any(|scalar| self.mentions_lengths_in(scalar)) => {
                Err(refusal("inside a function of scalars"))
            }
            Op::Barrier => {
                let hidden = builder.apply_many(Op::Barrier, &buffers(x))?;
                Ok(x.iter().zip(hidden).map(|(x, buffer)| x.with_buffer(buffer)).collect())
            }

            // It would run on what lies past the length too.
            Op::Map(function) if function.depth() > 0 || function.has_effects() => {
                Err(refusal("in a map that loops or has effects"))
            }
            Op::Unary(_)
            | Op::Binary(_)
            | Op::Fma
            | Op::Compare { .. }
            | Op::Select
            | Op::Convert(_)
            | Op::ReducePrecision { .. }
            | Op::Map(_) => emit(op, &buffers(x), &shared(x, rank)),
            Op::Bitcast(to) => {
                let packs = x[0].buffer.bitcast(*to).rank() < rank;
                row_by_row(op, x, rank - usize::from(packs), "along the axis that a bitcast packs")
            }

            Op::Broadcast { dims, axes } => movement::broadcast(op, &x[0], dims, axes),
            Op::Reshape { dims } => movement::reshape(&x[0], dims).map(|result| vec![result]),
            Op::Transpose { permutation } => emit(op, &buffers(x), &crate::pick(&x[0].lengths, permutation)),
            Op::Reverse { axes } => Ok(vec![movement::reverse(&x[0], axes)]),
            Op::Slice(axes) => movement::slice(op, &x[0], axes),
            Op::Pad(axes) => movement::pad(op, &x[0], x[1].buffer, axes),
            Op::Concatenate { axis } => movement::concatenate(op, x, *axis),

            Op::DynamicSlice { sizes } => Ok(vec![indexing::dynamic_slice(&x[0], &buffers(&x[1..]), sizes)]),
            Op::DynamicUpdateSlice => Ok(vec![indexing::update_slice(&x[0], &x[1], &buffers(&x[2..]))]),
            Op::Gather { axes, slice_sizes } => indexing::gather(op, &x[0], &x[1], axes, slice_sizes),
            Op::Scatter { axes, .. } => indexing::scatter(op, x, axes),

            Op::Reduce { axes, .. } => mixing::reduce(op, x, axes),
            Op::ReduceWindow { window, .. } => mixing::reduce_window(op, x, window),
            Op::Scan { axis, reverse, combiner } => mixing::scan(op, x, *axis, *reverse, combiner),
            Op::SelectAndScatter { window, .. } => mixing::select_and_scatter(op, x, window),
            Op::Sort { axis, comparator } => mixing::sort(op, x, *axis, comparator),
            Op::TopK { k } => mixing::top_k(op, &x[0], *k),
            Op::Dot { axes, .. } => mixing::dot(op, &x[0], &x[1], axes),
            Op::Convolution(convolution) => mixing::convolve(op, &x[0], &x[1], convolution),

            Op::Fft { lengths, .. } => row_by_row(op, x, rank - lengths.len(), "along a Fourier transform"),
            Op::Cholesky { .. }
            | Op::TriangularSolve(_)
            | Op::Lu
            | Op::Qr
            | Op::HouseholderProduct
            | Op::HouseholderMultiply { .. }
            | Op::Eigh { .. }
            | Op::Svd { .. } => row_by_row(op, x, rank - 2, "for the side of a matrix to factorise or solve"),

            Op::Infeed { .. } | Op::Outfeed | Op::CustomCall(_) => Err(refusal("in a call of the host")),
            Op::Collective(_) | Op::Exchange(_) => Err(refusal("between devices")),
            Op::Constant(_)
            | Op::Iota { .. }
            | Op::RngBits { .. }
            | Op::Seed
            | Op::Dft { .. }
            | Op::Batch(_)
            | Op::AfterAll
            | Op::Prebuilt { .. }
            | Op::Rank
            | Op::Check { .. } => Err(refusal("in this op")),
        }
    }

    /// Copies the nodes of `function` in, applied to `arguments`.
    fn inline<'b>(
        &mut self,
        builder: &'b Builder,
        function: &Function,
        arguments: Vec<Padded<'b>>,
    ) -> Result<Vec<Padded<'b>>> {
        function.replay(arguments, |node, operands| {
            builder.set_location(node.location.clone());
            self.apply(builder, &node.op, operands).map_err(|error| error.at(&node.location))
        })
    }

    fn mentions_lengths(&mut self, op: &Op) -> bool {
        matches!(op, Op::SetLength { .. } | Op::Length { .. })
            || op.computations().into_iter().any(|nested| self.mentions_lengths_in(nested))
    }

    fn mentions_lengths_in(&mut self, function: &Computation) -> bool {
        if let Some(&known) = self.mentions.get(function) {
            return known;
        }
        let found = function.nodes().iter().any(|node| self.mentions_lengths(&node.op));
        *self.mentions.entry(function.clone()).or_insert(found)
    }
}

fn set_length<'b>(x: &Padded<'b>, axis: usize, length: Tensor<'b>) -> Padded<'b> {
    let known = constant(&length.builder().so_far(), length.value());
    let is_whole = known.is_some_and(|known| known.min == x.buffer.size(axis) as i128);
    let mut result = x.clone();
    result.lengths[axis] = (!is_whole).then_some(length);
    result
}
