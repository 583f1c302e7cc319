//! Which nodes of a step lie on a dependent chain from one trip to the next, and how long a trip takes.

use wootz_ir::analysis::Estimates;
use wootz_ir::{Node, Value};
use wootz_machine::{Cycles, Machine};

use super::sweep::Sweep;
use crate::batch::shape;

/// A bit for each value that is carried.
type Slots = u128;
/// How many simple operations a core starts in a cycle, when none waits.
const ISSUED: f64 = 2.0;
/// An operation takes about this much to finish, and then this much for each cycle that it costs.
const LATENCY: Cycles = 1.5;
const LATENCY_FOR_EACH_CYCLE: Cycles = 2.0;

pub(super) struct Chain<'s> {
    sweep: &'s Sweep,
    pub lanes: usize,
    /// By value: what it comes from in any earlier trip, and what it goes into in this one.
    sources: Vec<Slots>,
    targets: Vec<Slots>,
    /// By node: its cost, were its elements computed one at a time.
    cycles: Vec<Cycles>,
}

impl<'s> Chain<'s> {
    /// `None` if the sweep carries nothing, or too much to keep track of.
    pub fn of(sweep: &'s Sweep, machine: Machine, estimates: &mut Estimates) -> Option<Self> {
        if !(1..=Slots::BITS as usize).contains(&sweep.carried) {
            return None;
        }
        let step = &sweep.step;
        let slots = Vec::from_iter(step.parameters()[1..].iter().zip(&step.results()[..sweep.carried]));
        let (mut sources, mut targets) = (vec![0; step.value_count()], vec![0; step.value_count()]);
        for (slot, (old, new)) in slots.iter().enumerate() {
            sources[old.index()] |= 1 << slot;
            targets[new.index()] |= 1 << slot;
        }
        let spread = |sets: &mut [Slots], from: &[Value], to: &[Value]| {
            let all = union(sets, from);
            to.iter().for_each(|value| sets[value.index()] |= all);
        };
        step.nodes().iter().rev().for_each(|node| spread(&mut targets, &node.results, &node.operands));
        loop {
            step.nodes().iter().for_each(|node| spread(&mut sources, &node.operands, &node.results));
            if slots.iter().all(|(old, new)| sources[new.index()] & !sources[old.index()] == 0) {
                break;
            }
            slots.iter().for_each(|&(&old, &new)| spread(&mut sources, &[new], &[old]));
        }
        let cycles = step.nodes().iter().map(|node| estimates.of_node(step, node)).collect();
        Some(Self { sweep, lanes: shape::lanes(step, machine), sources, targets, cycles })
    }

    /// Whether the node needs, however indirectly, what it made in an earlier trip.
    pub fn has(&self, node: &Node) -> bool {
        union(&self.sources, &node.operands) & union(&self.targets, &node.results) != 0
    }

    pub fn is_carried_on(&self, node: &Node) -> bool {
        union(&self.targets, &node.results) != 0
    }

    /// Whether `value` comes from what is carried in `slot`.
    pub fn comes_from(&self, value: Value, slot: usize) -> bool {
        self.sources[value.index()] >> slot & 1 == 1
    }

    /// One trip of a loop that has these nodes, and loads or stores these values.
    pub fn serial_cycles(&self, nodes: &[usize], moved: &[Value]) -> Cycles {
        let step = &self.sweep.step;
        // A few elements are not worth a vector.
        let packed = |value: Value| {
            Some(step.ty(value).count()).filter(|&count| count >= 4).map_or(1, |count| count.min(self.lanes))
        };
        let (mut ends, mut longest, mut work) = (vec![0.0; step.value_count()], 0.0, 0.0);
        for (node, cycles) in nodes.iter().map(|&position| (&step.nodes()[position], self.cycles[position])) {
            let Some(&result) = node.results.first().filter(|_| cycles > 0.0 || self.has(node)) else {
                continue;
            };
            work += cycles / packed(result) as f64;
            if self.has(node) {
                // Chains that only feed one another overlap.
                let on_its_chain = |x: &&Value| self.sources[x.index()] == self.sources[result.index()];
                let start =
                    node.operands.iter().filter(on_its_chain).map(|x| ends[x.index()]).fold(0.0, f64::max);
                let each = cycles / step.ty(result).count().max(1) as f64;
                let end = start + if cycles > 0.0 { LATENCY + LATENCY_FOR_EACH_CYCLE * each } else { 0.0 };
                node.results.iter().for_each(|result| ends[result.index()] = end);
                longest = end.max(longest);
            }
        }
        let moves: usize = moved.iter().map(|&value| step.ty(value).count().div_ceil(packed(value))).sum();
        f64::max(longest, (work + moves as f64) / ISSUED)
    }

    /// One trip's share of the same with the trips in lanes. A row of several elements has to be transposed.
    pub fn lanes_cycles(&self, nodes: &[usize], moved: &[Value]) -> Cycles {
        let counts = moved.iter().map(|&value| self.sweep.step.ty(value).count());
        let moves: usize = counts.map(|count| if count == 1 { 1 } else { count * self.lanes }).sum();
        (nodes.iter().map(|&position| self.cycles[position]).sum::<Cycles>() + moves as f64)
            / self.lanes as f64
            / ISSUED
    }
}

fn union(sets: &[Slots], values: &[Value]) -> Slots {
    values.iter().fold(0, |all, value| all | sets[value.index()])
}
