//! Finds a loop whose trips are independent: all that it carries is counters, and outputs that get one row each trip.

use wootz_ir::analysis::{Loop, stacked_outputs};
use wootz_ir::{Function, Op, Result};

use super::copier::RowBuilder;
use super::edit::Region;
use super::{Layout, Origin, Rowwise};

pub(super) fn independent(function: &Function, position: usize) -> Result<Option<Rowwise>> {
    let node = &function.nodes()[position];
    let Some(known) = Loop::of(function, &node.op, node.operands.iter().copied()) else { return Ok(None) };
    let (body, states) = (known.body, node.results.len());
    let rows = known.trip_count().and_then(|trips| usize::try_from(trips).ok()).unwrap_or(0);
    let mut stacked = stacked_outputs(function, node);
    stacked.retain(|output| function.ty(node.results[output.slot]).dims[output.axis] == rows);
    let stacking = |slot: usize| stacked.iter().find(|output| output.slot == slot);
    let is_counter = |slot: usize| {
        known.step(slot).is_some_and(|step| i64::try_from(step).is_ok())
            && function.ty(node.results[slot]).rank() == 0
    };
    if !(2..1 << 31).contains(&rows)
        || known.condition.has_effects()
        || !(0..states).all(|slot| stacking(slot).is_some() || is_counter(slot))
    {
        return Ok(None);
    }

    let inner = RowBuilder::new(function);
    let argument = |(slot, &operand): (usize, _)| match known.step(slot).filter(|_| slot < states) {
        _ if stacking(slot).is_some() => {
            inner.builder.zero(function.ty(operand).element).splat(&function.ty(operand).dims)
        }
        Some(step) => inner.whole(operand) + inner.row().convert(function.ty(operand).element) * step as i64,
        None => inner.whole(operand),
    };
    let part = |slot: usize| match body.producer(body.results()[slot]) {
        Some(update) if update.op == Op::DynamicUpdateSlice => update.operands[1],
        _ => body.results()[slot],
    };
    let uses = function.use_counts();
    let is_used = |&slot: &usize| uses[node.results[slot].index()] > 0;
    let used = Vec::from_iter((0..states).filter(is_used));
    let arguments = Vec::from_iter(node.operands.iter().enumerate().map(argument));
    let parts = body.replay_for(
        &Vec::from_iter(used.iter().map(|&slot| part(slot))),
        arguments,
        |node, operands| {
            inner.builder.set_location(node.location.clone());
            inner.builder.apply_many(node.op.clone(), operands)
        },
    )?;

    let (mut results, mut layouts) = (Vec::new(), Vec::new());
    for (&slot, part) in used.iter().zip(parts) {
        let (result, layout) = match stacking(slot) {
            Some(output) if output.is_reversed => (part, Layout::ReversedRows { axis: output.axis }),
            Some(output) => (part, Layout::Rows { axis: output.axis }),
            None => (part.reshape(&[1]), Layout::Uniform),
        };
        results.push(result.value());
        layouts.push(layout);
    }
    let (body, operands) = inner.finish(&results)?;
    let waiting = (position + 1..function.nodes().len()).collect();
    let results = used.iter().map(|&slot| node.results[slot]).collect();
    let region = Region { members: vec![position], waiting, operands, results };
    Ok(Some(Rowwise { region, layouts, body, origin: Origin::Trips, rows, copied: 0, are_innermost: false }))
}
