//! Orders a body's steps, and finds TF1's loops among them.
//!
//! Where the edges leave a choice, steps keep the order of the file, which is that of the user's program.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::{Body, Input};
use crate::functions::MAX_NESTING;
use crate::{Result, attr};

#[derive(Clone, Copy)]
pub(crate) enum Item {
    Node(usize),
    /// A frame, which runs as a whole.
    Loop(usize),
}

/// The steps of a loop, or those that are in no loop.
#[derive(Default)]
pub(crate) struct Frame {
    /// The `Enter` steps run in the frame around this one, before it.
    pub enters: Vec<usize>,
    /// The `Merge` steps that hold the loop's state. They are not in `order`.
    pub variables: Vec<LoopVariable>,
    /// The `LoopCond` step.
    pub condition: Option<usize>,
    pub exits: Vec<usize>,
    pub order: Vec<Item>,
    parent: usize,
    depth: usize,
}

pub(crate) struct LoopVariable {
    pub merge: usize,
    pub initial: Input,
    pub next: Input,
}

pub(super) fn frames(body: &Body) -> Result<Vec<Frame>> {
    let count = body.steps.len();
    let predecessors = |step: usize| {
        let inputs = body.steps[step].inputs.iter().filter(|&&input| !is_back_edge(body, input));
        inputs.filter_map(|&input| producer(input)).chain(body.steps[step].controls.iter().copied())
    };
    let edges = || (0..count).flat_map(|step| predecessors(step).map(move |earlier| (earlier, step)));
    let mut positions = Vec::from_iter(body.steps.iter().map(|step| step.position));
    let cycle = |step: usize| invalid!("{} depends on a cycle of nodes that is not a loop", body.node(step));
    let order = sorted(&positions, edges()).map_err(cycle)?;

    let mut frames = vec![Frame::default()];
    let mut by_name = FxHashMap::default();
    // The frame that each step runs in, and the one that its outputs are in.
    let (mut runs_in, mut feeds) = (vec![0; count], vec![0; count]);
    let mut is_variable = vec![false; count];
    for &step in &order {
        let node = body.node(step);
        let has_argument = body.steps[step].inputs.iter().any(|input| matches!(input, Input::Argument(_)));
        let mut sources = predecessors(step).map(|earlier| feeds[earlier]).chain(has_argument.then_some(0));
        let frame = sources.next().unwrap_or(0);
        ensure!(sources.all(|other| other == frame), "{node}: its inputs are in different loops");
        (runs_in[step], feeds[step]) = (frame, frame);
        let inputs = &body.steps[step].inputs[..];
        match (body.routing_op(step), inputs) {
            ("Enter", _) => {
                let name: &[u8] = attr::get(&node.attr, "frame_name").map_err(|error| error.about(node))?;
                feeds[step] = *by_name.entry((frame, name)).or_insert_with(|| {
                    frames.push(Frame { parent: frame, depth: frames[frame].depth + 1, ..Frame::default() });
                    frames.len() - 1
                });
                ensure!(
                    frames[feeds[step]].depth <= MAX_NESTING,
                    "{node}: loops nest more than {MAX_NESTING} deep"
                );
                frames[feeds[step]].enters.push(step);
            }
            ("Exit" | "LoopCond" | "NextIteration", _) if frame == 0 => {
                return Err(invalid!("{node}: it is in no loop"));
            }
            ("Exit", _) => {
                feeds[step] = frames[frame].parent;
                frames[frame].exits.push(step);
            }
            ("LoopCond", _) => {
                ensure!(
                    frames[frame].condition.replace(step).is_none(),
                    "{node}: its loop has two conditions"
                );
            }
            ("Merge", &[a, b]) if is_back_edge(body, a) != is_back_edge(body, b) => {
                let (initial, next) = if is_back_edge(body, b) { (a, b) } else { (b, a) };
                frames[frame].variables.push(LoopVariable { merge: step, initial, next });
                is_variable[step] = true;
            }
            _ => {
                let is_plain = !inputs.iter().any(|&input| is_back_edge(body, input));
                ensure!(is_plain, "{node}: only a loop's Merge can take the output of a NextIteration");
            }
        }
    }
    for (index, frame) in frames.iter().enumerate() {
        for LoopVariable { merge, initial, next } in &frame.variables {
            let is_entered = producer(*initial).is_some_and(|step| body.routing_op(step) == "Enter");
            let is_closed = producer(*next).is_some_and(|step| runs_in[step] == index);
            ensure!(is_entered && is_closed, "{}: its inputs are in different loops", body.node(*merge));
        }
    }

    // Each loop becomes two more vertices, its start and its end, so that it is placed as a whole.
    let (start, end) = (|frame: usize| count + 2 * frame, |frame: usize| count + 2 * frame + 1);
    let mut around_loops = Vec::new();
    for (index, frame) in frames.iter().enumerate() {
        positions.extend([0, 0]);
        around_loops.extend(frame.enters.iter().map(|&enter| (enter, start(index))));
        around_loops.extend(frame.exits.iter().map(|&exit| (exit, end(index))));
        around_loops.push((start(index), end(index)));
    }
    let edges = edges().map(|(from, to)| {
        let is_exit = body.routing_op(from) == "Exit";
        (if is_exit { end(runs_in[from]) } else { from }, to)
    });
    let order = if frames.len() == 1 {
        order
    } else {
        sorted(&positions, edges.chain(around_loops)).map_err(|vertex| cycle(vertex.min(count - 1)))?
    };
    for vertex in order {
        match vertex.checked_sub(count) {
            None if !is_variable[vertex] => frames[runs_in[vertex]].order.push(Item::Node(vertex)),
            Some(offset) if offset % 2 == 1 && offset > 1 => {
                let parent = frames[offset / 2].parent;
                frames[parent].order.push(Item::Loop(offset / 2));
            }
            _ => {}
        }
    }
    let is_inside = |&result: &Input| producer(result).filter(|&step| feeds[step] != 0);
    match body.results.iter().find_map(is_inside) {
        Some(step) => Err(invalid!("{}: it is inside a loop, so it cannot be an output", body.node(step))),
        None => Ok(frames),
    }
}

fn producer(input: Input) -> Option<usize> {
    match input {
        Input::Argument(_) => None,
        Input::Output { step, .. } => Some(step),
    }
}

fn is_back_edge(body: &Body, input: Input) -> bool {
    producer(input).is_some_and(|step| body.routing_op(step) == "NextIteration")
}

/// The vertices, with each edge leading forwards and otherwise by rank; or else one that a cycle holds up.
fn sorted(ranks: &[usize], edges: impl Iterator<Item = (usize, usize)>) -> Result<Vec<usize>, usize> {
    let (mut successors, mut waits) = (vec![Vec::new(); ranks.len()], vec![0; ranks.len()]);
    for (from, to) in edges {
        successors[from].push(to);
        waits[to] += 1;
    }
    let ranked = |vertex: usize| Reverse((ranks[vertex], vertex));
    let mut ready = BinaryHeap::from_iter((0..ranks.len()).filter(|&vertex| waits[vertex] == 0).map(ranked));
    let mut order = Vec::with_capacity(ranks.len());
    while let Some(Reverse((_, vertex))) = ready.pop() {
        order.push(vertex);
        for &next in &successors[vertex] {
            waits[next] -= 1;
            ready.extend((waits[next] == 0).then(|| ranked(next)));
        }
    }
    waits.iter().position(|&count| count > 0).map_or(Ok(order), Err)
}
