//! Cleans up after selection, which emits every way of having a value and leaves its readers to choose.

use std::mem;

use crate::code::{Code, Label, Step};
use crate::instruction::{Kind, Selected, Target};

/// Drops what nothing reads, and has a load's one reader do the loading where it can.
pub fn tidy<T: Target>(code: &mut Code<T::Opcode>, target: T) {
    let (mut is_kept, reads) = find_live(code);
    fold_loads(code, &mut is_kept, &reads, target);
    let mut is_kept = is_kept.into_iter();
    code.steps.retain(|_| is_kept.next() == Some(true));
}

/// Which steps matter, and how often those read each temporary. Labels lose the parameters that do not matter.
fn find_live<O>(code: &mut Code<O>) -> (Vec<bool>, Vec<u8>) {
    let (mut is_live, mut reads) = (vec![false; code.steps.len()], vec![0u8; code.temps.len()]);
    // The jump back to a loop's head comes after all that reads its parameters, so those are all kept.
    let are_prunable = Vec::from_iter((0..code.labels.len()).map(|label| !code.is_loop_head(Label(label))));
    let mut is_condition_read = false;
    for (step, is_live) in code.steps.iter_mut().zip(&mut is_live).rev() {
        *is_live = match step {
            Step::Plain(instruction) => {
                let is_read = instruction.result.is_some_and(|result| reads[result.register.index()] > 0);
                is_condition_read |= is_read && instruction.kind == Kind::Conditional;
                match instruction.kind {
                    Kind::Effect => true,
                    Kind::Test => mem::take(&mut is_condition_read),
                    Kind::Plain | Kind::Move | Kind::Splat | Kind::Conditional => is_read,
                }
            }
            Step::Fixed(fixed) => {
                fixed.has_effect || fixed.outputs.iter().any(|(temp, _)| reads[temp.index()] > 0)
            }
            Step::Jump(jump) => {
                is_condition_read |= jump.condition.is_some();
                let mut parameters = code.labels[jump.to.0].parameters.iter();
                let mut is_read = || parameters.next().is_some_and(|parameter| reads[parameter.index()] > 0);
                jump.values.retain(|_| is_read() || !are_prunable[jump.to.0]);
                true
            }
            Step::Label(_) => true,
        };
        if *is_live {
            step.for_each_read(|temp| reads[temp.index()] = reads[temp.index()].saturating_add(1));
        }
    }
    for (label, _) in code.labels.iter_mut().zip(are_prunable).filter(|&(_, is_prunable)| is_prunable) {
        label.parameters.retain(|parameter| reads[parameter.index()] > 0);
    }
    (is_live, reads)
}

fn fold_loads<T: Target>(code: &mut Code<T::Opcode>, is_kept: &mut [bool], reads: &[u8], target: T) {
    // For each temporary that is loaded and read once, the load's position. No load moves past `barrier`.
    let (mut loaded_at, mut barrier) = (vec![0; code.temps.len()], 0);
    for position in 0..code.steps.len() {
        let (earlier, [step, ..]) = code.steps.split_at_mut(position) else {
            unreachable!("the step exists")
        };
        let instruction = match step {
            _ if !is_kept[position] => continue,
            Step::Plain(instruction) => instruction,
            _ => {
                barrier = position;
                continue;
            }
        };
        for input in (0..instruction.inputs.len()).rev() {
            if instruction.address.is_none()
                && let Some(at) =
                    instruction.input(input).map(|temp| loaded_at[temp.index()]).filter(|&at| at > barrier)
                && let Step::Plain(load) = &earlier[at]
                && let Some(folded) = taking_over(load, instruction, input, target)
            {
                (*instruction, is_kept[at]) = (folded, false);
            }
        }
        match (instruction.kind, instruction.result) {
            (Kind::Effect, _) => barrier = position,
            (Kind::Move | Kind::Splat, Some(result))
                if instruction.address.is_some() && reads[result.register.index()] == 1 =>
            {
                loaded_at[result.register.index()] = position;
            }
            _ => {}
        }
    }
}

/// `reader`, doing what `load` did for its input at `position`.
fn taking_over<T: Target>(
    load: &Selected<T>,
    reader: &Selected<T>,
    position: usize,
    target: T,
) -> Option<Selected<T>> {
    let is_splat = load.kind == Kind::Splat;
    let bytes = if is_splat { load.result?.bytes() } else { load.memory_bytes() };
    let mut folded = target.folded(reader, [0, position], bytes)?;
    folded.address = load.address;
    if is_splat { target.repeating_lane(&folded, load.memory_bytes()) } else { Some(folded) }
}
