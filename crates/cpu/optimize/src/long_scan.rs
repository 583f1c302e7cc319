//! Cuts one long running sum of `f32` into parts, for vector lanes and threads to share.
//!
//! ```text
//! y = scan(x)     →     local[g, i, v] = scan over i of x[g, v, i]          groups g in parallel, parts v in lanes
//!                       parts[g, v]    = what the parts before v in g add up to
//!                       groups[g]      = what the groups before g add up to
//!                       y[g, v, i]     = groups[g] + (parts[g, v] + local[g, i, v])
//! ```
//!
//! The last element of a part is rounded exactly as the start of the next is, so a sum of terms that are not negative
//! never falls. The lanes gain more than the second pass costs, so this is quicker on one thread too.

use wootz_ir::{BinaryOp, Computation, ElementType, Op, Result, Tensor, index_type};
use wootz_machine::{Cycles, Machine};

use crate::Options;
use crate::rebuild::rebuild_if;

/// What one chain takes for each element.
const ELEMENT_CYCLES: Cycles = 3.0;
/// The parts of a group. With fewer lanes than this, or wider elements, the second pass costs more than they gain.
const PARTS: usize = 8;
/// A scan that is no longer than this is one chain, as the offsets must be if they are to be rounded alike.
const MOST_GROUPS: usize = 64;

pub fn run(function: &Computation, options: &Options) -> Result<Computation> {
    let is_sum = |op: &Op| matches!(op, Op::Scan { combiner, .. } if combiner.rounds() && combiner.as_binary() == Some(BinaryOp::Add));
    rebuild_if(function, is_sum, |_, op, operands| match (op, operands) {
        (&Op::Scan { axis, reverse, ref combiner }, &[x, initial])
            if is_sum(op) && x.size(axis) == x.ty().count() =>
        {
            let turn = |x| if reverse { Tensor::reverse(x, &[0]) } else { x };
            let sums = in_parts(combiner, turn(x.flatten()), initial, options.machine);
            Ok(sums.map(|sums| vec![turn(sums).reshape(&x.dims())]))
        }
        _ => Ok(None),
    })
}

fn in_parts<'b>(
    add: &Computation,
    x: Tensor<'b>,
    initial: Tensor<'b>,
    machine: Machine,
) -> Option<Tensor<'b>> {
    let (count, nothing) = (x.size(0), x.scalar_like(-0.0));
    let groups = machine.chunks(count as Cycles * ELEMENT_CYCLES).min(MOST_GROUPS);
    if groups == 1 || machine.vector_bytes < PARTS * x.element().bytes() || x.element() != ElementType::F32 {
        return None;
    }
    // Parts of whole lines are transposed in registers. The rest, of at least one element, goes on from where they end.
    let line = machine.line_bytes / x.element().bytes();
    let length = (count - 1) / (groups * PARTS * line) * line;
    let most = groups * PARTS * length;
    let scan = |x: Tensor<'b>, axis, start| {
        x.builder().apply(Op::Scan { axis, reverse: false, combiner: add.clone() }, &[x, start])
    };
    let before = |sums: Tensor<'b>, axis, start| sums.pad_axis(start, axis, 1, -1);

    let local =
        scan(x.slice_axis(0, 0..most).reshape(&[groups, PARTS, length]).transpose(&[0, 2, 1]), 1, nothing);
    let by_part = scan(local.at(1, length - 1), 1, nothing);
    let by_group = scan(by_part.at(1, PARTS - 1), 0, initial);
    let dims = local.dims();
    let sums = before(by_group, 0, initial).extend(&dims)
        + (before(by_part, 1, nothing).broadcast(&dims, &[0, 2]) + local);
    let sums = sums.transpose(&[0, 2, 1]).flatten();
    let (builder, rest) = (x.builder(), x.slice_axis(0, most..count));
    // What is updated in place is stored, so no reader has to find its way through the transposition.
    let whole = builder.concatenate(&[sums, rest], 0);
    Some(whole.write_range(
        0,
        builder.index(index_type(count), most),
        scan(rest, 0, by_group.at(0, groups - 1)),
    ))
}
