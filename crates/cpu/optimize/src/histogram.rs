//! Lets threads share a scatter of many scalars, or rows, into few, where the order of the updates cannot matter.
//!
//! ```text
//! for i in 0..n:                      for part in 0..parts:                   in parallel
//!     x[at[i]] += u[i]          →         for i in the part:
//!                                             copies[part, at[i]] += u[i]
//!                                     x += sum(copies, over parts)
//! ```

use wootz_ir::{BinaryOp, Computation, Dims, ElementType, Function, IndexingAxes, Op, Result, Tensor, Value};
use wootz_machine::{Cycles, Machine};

use crate::Options;
use crate::rebuild::{Replacement, rebuild_if};

/// What it costs to load an index, check it, and update an element.
const UPDATE_CYCLES: Cycles = 4.0;
/// With so many updates for each element of the copies, clearing and combining those takes next to no time.
const UPDATES_PER_ELEMENT: usize = 64;
/// A row of updates comes from memory, which takes several times as long as either does in the cache.
const ROWS_PER_ROW: usize = 16;

pub fn run(function: &Computation, options: &Options) -> Result<Computation> {
    let has_work = |op: &Op| matches!(op, Op::Scatter { combiner, .. } if commutative_op(combiner).is_some());
    rebuild_if(function, has_work, |_, op, operands| match (op, operands) {
        (Op::Scatter { axes, combiner }, &[x, indices, updates]) => {
            in_parts(axes, combiner, [x, indices, updates], options.machine)
        }
        _ => Ok(None),
    })
}

fn in_parts<'b>(
    axes: &IndexingAxes,
    combiner: &Computation,
    [x, indices, updates]: [Tensor<'b>; 3],
    machine: Machine,
) -> Replacement<'b> {
    let Some((op, identity)) = commutative_op(combiner) else { return Ok(None) };
    let (builder, dims) = (x.builder(), x.dims());
    let row: Dims = axes.window.iter().map(|&axis| updates.size(axis)).collect();
    let width = row.iter().product::<usize>();
    let count = updates.ty().count() / width;
    // Threads must not write to one line, nor to a pair that is fetched together, so small copies have gaps.
    let bytes = x.ty().bytes();
    let spacing =
        if bytes < machine.cache_way_bytes() { 1 + (2 * machine.line_bytes).div_ceil(bytes) } else { 1 };
    let fewest = if width == 1 { UPDATES_PER_ELEMENT } else { ROWS_PER_ROW };
    let affordable = count * width / fewest / (spacing * x.ty().count());
    let vectors = (width * x.element().bytes()).div_ceil(machine.vector_bytes);
    let parts = machine
        .chunks((count * vectors) as Cycles * UPDATE_CYCLES)
        .min(1 << affordable.max(1).ilog2())
        .min(count);
    let has_rows_last =
        width == 1 || axes.window.iter().copied().eq(updates.rank() - row.len()..updates.rank());
    let has_vectors_last = axes.index_vector + 1 >= indices.rank();
    if parts == 1
        || !(has_rows_last && has_vectors_last && axes.operand_batch.is_empty())
        || !is_exact(op, x, updates)
    {
        return Ok(None);
    }

    let (length, components) = (count / parts, axes.indexed.len());
    let (indices, updates) =
        (indices.reshape(&[count, components]), updates.reshape(&[&[count], &row[..]].concat()));
    let scatter = |into: Tensor<'b>, first: usize, points: &[usize]| {
        let range = first..first + points.iter().product::<usize>();
        let (batch, added) = (Dims::from_iter(0..points.len() - 1), into.rank() - dims.len());
        let axes = Box::new(IndexingAxes {
            window: (points.len()..points.len() + row.len()).collect(),
            collapsed: (batch.len()..added).chain(axes.collapsed.iter().map(|axis| axis + added)).collect(),
            operand_batch: batch.clone(),
            indices_batch: batch,
            indexed: axes.indexed.iter().map(|axis| axis + added).collect(),
            index_vector: points.len(),
        });
        let indices = indices.slice_axis(0, range.clone()).regroup(0..1, points);
        let updates = updates.slice_axis(0, range).regroup(0..1, points);
        builder.apply(Op::Scatter { axes, combiner: combiner.clone() }, &[into, indices, updates])
    };
    let identity = if op == BinaryOp::And { !x.scalar_like(identity) } else { x.scalar_like(identity) };
    let copies = scatter(identity.splat(&[&[parts, spacing], &dims[..]].concat()), 0, &[parts, length]);
    let total = x.binary(op, copies.at(1, 0).reduce(op, identity, &[0]));
    let done = parts * length;
    Ok(Some(vec![if done < count { scatter(total, done, &[count - done]) } else { total }]))
}

/// The one op that a combiner is, if its sides may change places, and its identity. That of `And` is inverted.
fn commutative_op(combiner: &Function) -> Option<(BinaryOp, f64)> {
    let (&[left, right], node) = (combiner.parameters(), combiner.producer(combiner.results()[0])?) else {
        return None;
    };
    let Op::Binary(op) = node.op else { return None };
    let identity = match op {
        BinaryOp::Add | BinaryOp::Or | BinaryOp::Xor | BinaryOp::And => -0.0,
        BinaryOp::Multiply => 1.0,
        BinaryOp::Maximum => f64::NEG_INFINITY,
        BinaryOp::Minimum => f64::INFINITY,
        _ => return None,
    };
    (node.operands[..] == [left, right] || node.operands[..] == [right, left]).then_some((op, identity))
}

/// Whether nothing is rounded, in any order. A sum of floats is exact if it only counts, and not too far.
fn is_exact(op: BinaryOp, x: Tensor, updates: Tensor) -> bool {
    let digits = match x.element() {
        ElementType::F32 => f32::MANTISSA_DIGITS,
        ElementType::F64 => f64::MANTISSA_DIGITS,
        other => return !other.is_float(),
    };
    let count = updates.ty().count() as f64;
    let [start, step] = [x, updates].map(|tensor| whole_number(&x.builder().so_far(), tensor.value()));
    let stays_whole = |(start, step): (f64, f64)| start.abs() + count * step.abs() < (1u64 << digits) as f64;
    matches!(op, BinaryOp::Maximum | BinaryOp::Minimum)
        || op == BinaryOp::Add && start.zip(step).is_some_and(stays_whole)
}

/// The whole number that each element of `value` is.
fn whole_number(function: &Function, value: Value) -> Option<f64> {
    let node = function.producer(value)?;
    match &node.op {
        Op::Broadcast { .. } => whole_number(function, node.operands[0]),
        Op::Constant(literal) if literal.ty().count() == 1 => {
            literal.float_at(0).filter(|x| x.fract() == 0.0)
        }
        _ => None,
    }
}
