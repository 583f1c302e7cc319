//! Reorders straight code that has more live values than there are registers.
//!
//! The order that it was written in keeps independent work side by side, which a processor needs to be kept busy.
//! So that order stands while registers last. Otherwise an instruction that needs no more of them goes first, and
//! failing that, the next on a depth-first way to a result (Goodman and Hsu, 1988).

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use smallvec::SmallVec;

use crate::code::{Code, Step};
use crate::instruction::{Class, Instruction, Kind, Target, Temp};

/// How many registers are left for what a run does not count: constants, and values that only pass through.
const RESERVE: usize = 3;
/// For so many instructions, one value may be spilled to keep their order, and three of those at once.
const SPILL_PRICE: usize = 20;
const MOST_CREDIT: usize = 3 * SPILL_PRICE;

pub fn schedule<T: Target>(code: &mut Code<T::Opcode>, target: T) {
    let registers = Class::ALL.map(|class| target.registers(class).len());
    let mut temps = vec![TempState::default(); code.temps.len()];
    code.steps.iter().for_each(|step| step.for_each_read(|temp| temps[temp.index()].reads += 1));
    let mut start = 0;
    while start < code.steps.len() {
        let is_plain = |step: &&Step<_>| matches!(step, Step::Plain(_));
        let mut end = start + code.steps[start..].iter().take_while(is_plain).count();
        let next = end + 1;
        // A jump's test stays with it.
        if let [.., Step::Plain(Instruction { kind: Kind::Test, .. })] = code.steps[start..end] {
            end -= 1;
        }
        if end - start > registers[Class::Vector as usize] {
            let run = Run::new(code, start..end, &mut temps);
            if run.spills_too_much(Allowance::new(registers)) {
                let order = run.order(Allowance::new(registers));
                let plain = |at: usize| {
                    if let Step::Plain(instruction) = code.steps[at] {
                        instruction
                    } else {
                        unreachable!("a run is plain")
                    }
                };
                let reordered = Vec::from_iter(
                    order.into_iter().flat_map(|node| run.nodes[node].steps.clone()).map(plain),
                );
                code.steps.splice(start..end, reordered.into_iter().map(Step::Plain));
            }
        }
        let passed = &code.steps[start..next.min(code.steps.len())];
        passed.iter().for_each(|step| step.for_each_read(|temp| temps[temp.index()].reads -= 1));
        start = next;
    }
}

#[derive(Clone, Copy, Default)]
struct TempState {
    /// How many are still to come in the function.
    reads: u32,
    /// The start of the last run that has met it, and its number among that one's values.
    value: Option<(u32, u32)>,
}

/// How many values may be live. A few more than there are registers cost only a store and a load each, which is
/// less than a processor loses if it cannot overlap two long chains.
struct Allowance {
    registers: [usize; 3],
    spilled: [usize; 3],
    /// In instructions.
    credit: usize,
}

impl Allowance {
    fn new(registers: [usize; 3]) -> Self {
        Self {
            registers: registers.map(|count| count.saturating_sub(RESERVE)),
            spilled: [0; 3],
            credit: MOST_CREDIT,
        }
    }

    /// Whether one more value may be live.
    fn admits(&mut self, class: Class, live: usize) -> bool {
        let (registers, spilled) = (self.registers[class as usize], &mut self.spilled[class as usize]);
        if live >= registers + *spilled && self.credit >= SPILL_PRICE {
            (*spilled, self.credit) = (live + 1 - registers, self.credit - SPILL_PRICE);
        }
        live < registers + *spilled
    }

    /// Is told what is live after each instruction. What was spilled is the last to be used again.
    fn earn(&mut self, live: [usize; 3]) {
        self.credit = MOST_CREDIT.min(self.credit + 1);
        for (class, live) in live.into_iter().enumerate() {
            self.spilled[class] = self.spilled[class].min(live.saturating_sub(self.registers[class] / 2));
        }
    }
}

/// A temporary, as one run sees it.
#[derive(Clone, Copy)]
struct Value {
    class: Class,
    definer: Option<u32>,
    /// How many nodes are still to read it, and the exclusive or of their numbers, which in the end is the last's.
    readers: u32,
    reader_numbers: u32,
    /// Its reads that lie beyond the run.
    later_reads: u32,
}

/// An instruction, with the test that it needs if it has one.
#[derive(Default)]
struct Node {
    steps: Range<usize>,
    reads: SmallVec<[u32; 4]>,
    result: Option<u32>,
    is_effect: bool,
    /// The nodes that must come first: those that make its inputs, and then those that keep memory in order.
    before: SmallVec<[u32; 4]>,
    inputs: usize,
    /// About how many registers it takes to compute.
    need: u32,
}

struct Run {
    nodes: Vec<Node>,
    values: Vec<Value>,
}

impl Run {
    fn new<O>(code: &Code<O>, steps: Range<usize>, temps: &mut [TempState]) -> Self {
        let mut run =
            Self { nodes: Vec::with_capacity(steps.len()), values: Vec::with_capacity(steps.len()) };
        let (mut last_effect, mut loads, mut node) = (None, Vec::new(), Node::default());
        let (mut first, mut touches_memory) = (steps.start, false);
        for at in steps.clone() {
            let Step::Plain(instruction) = &code.steps[at] else { unreachable!("a run is plain") };
            let number = run.nodes.len() as u32;
            let mut value_of = |values: &mut Vec<Value>, temp: Temp| {
                let (state, class) = (&mut temps[temp.index()], code.temps[temp.index()].class);
                state.value.take_if(|&mut (start, _)| start != steps.start as u32);
                let new = || {
                    values.push(Value {
                        class,
                        definer: None,
                        readers: 0,
                        reader_numbers: 0,
                        later_reads: state.reads,
                    });
                    (steps.start as u32, values.len() as u32 - 1)
                };
                state.value.get_or_insert_with(new).1
            };
            instruction.for_each_read(|temp| {
                if code.temps[temp.index()].constant.is_none() {
                    let read = value_of(&mut run.values, temp);
                    let value = &mut run.values[read as usize];
                    value.later_reads -= 1;
                    if !node.reads.contains(&read) {
                        (value.readers, value.reader_numbers) =
                            (value.readers + 1, value.reader_numbers ^ number);
                        node.reads.push(read);
                        node.before.extend(value.definer);
                    }
                }
            });
            touches_memory |= instruction.memory_bytes() > 0;
            if instruction.kind == Kind::Test {
                continue;
            }
            node.result = instruction.result.map(|result| value_of(&mut run.values, result.register));
            node.result.into_iter().for_each(|result| run.values[result as usize].definer = Some(number));
            node.before.sort_by_key(|&input| Reverse(run.nodes[input as usize].need));
            let needs = (0..).zip(&node.before).map(|(held, &input)| held + run.nodes[input as usize].need);
            (node.need, node.inputs) = (needs.max().unwrap_or(1), node.before.len());
            (node.steps, node.is_effect) = (first..at + 1, instruction.kind == Kind::Effect);
            node.before.extend(last_effect.filter(|_| touches_memory));
            if node.is_effect {
                node.before.extend(loads.drain(..));
                last_effect = Some(number);
            } else if touches_memory {
                loads.push(number);
            }
            run.nodes.push(std::mem::take(&mut node));
            (first, touches_memory) = (at + 1, false);
        }
        run
    }

    fn spills_too_much(&self, mut allowance: Allowance) -> bool {
        let mut pressure = Pressure::new(self);
        (0..self.nodes.len()).any(|node| {
            let is_admitted = pressure
                .growth(node)
                .is_none_or(|class| allowance.admits(class, pressure.live[class as usize]));
            pressure.take(node, |_| {});
            allowance.earn(pressure.live);
            !is_admitted
        })
    }

    /// Stores come as late as they can, since each would draw in every load before it.
    fn depth_first(&self) -> Vec<u32> {
        let (mut order, mut is_seen) = (Vec::with_capacity(self.nodes.len()), vec![false; self.nodes.len()]);
        let leaves_run =
            |node: &Node| node.result.is_some_and(|result| self.values[result as usize].readers == 0);
        let results = (0..).zip(&self.nodes).flat_map(|(number, node)| {
            let stored = &node.before[..if node.is_effect { node.inputs } else { 0 }];
            stored.iter().copied().chain(leaves_run(node).then_some(number))
        });
        let mut path = Vec::new();
        for root in results.chain(0..self.nodes.len() as u32) {
            let mut next = Some(root);
            loop {
                path.extend(
                    next.filter(|&node| !std::mem::replace(&mut is_seen[node as usize], true))
                        .map(|node| (node, 0)),
                );
                let Some((node, visited)) = path.last_mut() else { break };
                next = self.nodes[*node as usize].before.get(*visited).copied();
                *visited += 1;
                if next.is_none() {
                    order.push(*node);
                    path.pop();
                }
            }
        }
        order
    }

    fn order(&self, mut allowance: Allowance) -> Vec<usize> {
        let count = self.nodes.len();
        let mut after = vec![SmallVec::<[u32; 4]>::new(); count];
        for (number, node) in (0..).zip(&self.nodes) {
            node.before.iter().for_each(|&earlier| after[earlier as usize].push(number));
        }
        let mut waits = Vec::from_iter(self.nodes.iter().map(|node| node.before.len()));
        let (mut pressure, mut is_taken, mut order) =
            (Pressure::new(self), vec![false; count], Vec::with_capacity(count));
        // Nodes that may have come to need no more registers.
        let mut candidates = BinaryHeap::from_iter((0..count).filter(|&node| waits[node] == 0).map(Reverse));
        let (mut written, mut deep) =
            ((0..count).peekable(), self.depth_first().into_iter().map(|node| node as usize));
        loop {
            while written.next_if(|&node| is_taken[node]).is_some() {}
            let Some(&first) = written.peek() else { return order };
            let has_room = pressure
                .growth(first)
                .is_none_or(|class| allowance.admits(class, pressure.live[class as usize]));
            let is_free =
                |&node: &usize| !is_taken[node] && waits[node] == 0 && pressure.growth(node).is_none();
            let node = has_room
                .then_some(first)
                .or_else(|| std::iter::from_fn(|| Some(candidates.pop()?.0)).find(is_free))
                .or_else(|| deep.find(|&node| !is_taken[node]))
                .expect("a node is left");
            is_taken[node] = true;
            allowance.earn(pressure.live);
            order.push(node);
            pressure.take(node, |last_reader| candidates.push(Reverse(last_reader)));
            for later in after[node].iter().map(|&later| later as usize) {
                waits[later] -= 1;
                candidates.extend((waits[later] == 0).then_some(Reverse(later)));
            }
        }
    }
}

/// The live values, as a run's nodes are taken one by one.
struct Pressure<'r> {
    nodes: &'r [Node],
    values: Vec<Value>,
    live: [usize; 3],
}

impl<'r> Pressure<'r> {
    fn new(run: &'r Run) -> Self {
        let ends_here = |class| {
            run.values.iter().filter(move |value| {
                value.class == class && value.definer.is_none() && value.later_reads == 0
            })
        };
        Self {
            nodes: &run.nodes,
            values: run.values.clone(),
            live: Class::ALL.map(|class| ends_here(class).count()),
        }
    }

    /// The class of which `node` would leave one more value live.
    fn growth(&self, node: usize) -> Option<Class> {
        let Node { reads, result, .. } = &self.nodes[node];
        let class = self.values[(*result)? as usize].class;
        let ends = |value: &Value| value.class == class && value.readers == 1 && value.later_reads == 0;
        (!reads.iter().any(|&read| ends(&self.values[read as usize]))).then_some(class)
    }

    /// Calls `found` with each node that is then the last to read a value.
    fn take(&mut self, node: usize, mut found: impl FnMut(usize)) {
        for &read in &self.nodes[node].reads {
            let value = &mut self.values[read as usize];
            (value.readers, value.reader_numbers) = (value.readers - 1, value.reader_numbers ^ node as u32);
            match (value.readers, value.later_reads) {
                (0, 0) => self.live[value.class as usize] -= 1,
                (1, 0) => found(value.reader_numbers as usize),
                _ => {}
            }
        }
        self.nodes[node]
            .result
            .into_iter()
            .for_each(|result| self.live[self.values[result as usize].class as usize] += 1);
    }
}
