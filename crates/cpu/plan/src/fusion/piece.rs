//! The pieces of work that a function's nodes come to, and what each reads and writes.

use rustc_hash::FxHashSet;
use wootz_ir::{Definition, Op, Value};

use crate::lowering::{Lowered, Lowering, Placement, keeps_index};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    pub node: usize,
    pub work: Work,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Work {
    /// Computes every element of one result by its formula.
    Value(Value),
    /// Writes one operand of a concatenation, which starts at `start` on its axis, or that of a pad.
    Part { operand: usize, start: usize },
    /// All of the node, as its lowering says, or what its parts leave.
    Node,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Read {
    pub value: Value,
    /// Whether it is only at the row-major position that the reader is at.
    pub is_aligned: bool,
}

/// What some reads come down to, through all that is inlined.
pub(super) struct Sources {
    /// Values in registers or memory.
    pub kept: Vec<Read>,
    /// Inlined values that are read aligned, and take a different element of another for each of theirs.
    pub views: Vec<Value>,
}

impl Piece {
    /// In an order in which they can run.
    pub(super) fn all(lowered: &Lowered) -> Vec<Self> {
        let mut pieces = Vec::new();
        for (position, node) in lowered.function.nodes().iter().enumerate() {
            let mut add = |work| pieces.push(Self { node: position, work });
            match (lowered.lowering(position), &node.op) {
                (Lowering::Given | Lowering::Alias, _) => {}
                (Lowering::View | Lowering::Formula(_) | Lowering::Straight, _) => {
                    let kept =
                        node.results.iter().filter(|&&value| lowered.placement(value) != Placement::Inline);
                    kept.for_each(|&value| add(Work::Value(value)));
                }
                (Lowering::Parts | Lowering::InnerParts { .. }, &Op::Concatenate { axis }) => {
                    let mut start = 0;
                    for (operand, &part) in node.operands.iter().enumerate() {
                        if !lowered.is_inner_part(part) {
                            add(Work::Part { operand, start });
                        }
                        start += lowered.function.ty(part).dims[axis];
                    }
                }
                (Lowering::Parts, _) => {
                    [Work::Part { operand: 0, start: 0 }, Work::Node].into_iter().for_each(add)
                }
                _ => add(Work::Node),
            }
        }
        pieces.sort_by_cached_key(|piece| piece.turn(lowered));
        pieces
    }

    /// The position of the node after which it runs. That is its own, except that registers are emptied into a tensor
    /// as soon as they can be: scans save their outputs last, and to hold them until then would spill them all.
    fn turn(self, lowered: &Lowered) -> usize {
        let (function, operands) = (lowered.function, &lowered.node(self.node).operands);
        if !(self.is_update(lowered)
            && lowered.setting.is_small(function.ty(operands[1]))
            && !lowered.uses.is_shared(operands[0]))
        {
            return self.node;
        }
        let defined = |read: &Read| match function.definition(read.value) {
            Definition::Parameter(_) => 0,
            Definition::Result { node, .. } => node,
        };
        self.sources(lowered).kept.iter().map(defined).max().unwrap_or(0)
    }

    pub fn is_update(self, lowered: &Lowered) -> bool {
        matches!(lowered.lowering(self.node), Lowering::Update { .. })
    }

    /// Whether its results start as its operands, and it changes only some of their elements.
    pub fn is_in_place(self, lowered: &Lowered) -> bool {
        matches!(lowered.lowering(self.node), Lowering::Update { .. } | Lowering::Scatter)
    }

    /// The value whose elements it goes through one by one, unless it does more than that.
    pub fn mapped(self, lowered: &Lowered) -> Option<Value> {
        match self.work {
            Work::Value(value) => Some(value),
            Work::Part { operand, .. } => Some(lowered.node(self.node).operands[operand]),
            Work::Node => self.is_update(lowered).then(|| lowered.node(self.node).operands[1]),
        }
    }

    pub(super) fn shares_loops(self, lowered: &Lowered) -> bool {
        match (lowered.lowering(self.node), &lowered.node(self.node).op) {
            // A reduction that must keep its order would keep its neighbours from being vectorised.
            (Lowering::Reduction(reducer), Op::Reduce { .. }) => reducer.regrouping.is_some(),
            _ => self.mapped(lowered).is_some(),
        }
    }

    /// Whether it writes a part of a concatenation whose rows are shorter than two cache lines.
    pub(super) fn is_narrow(self, lowered: &Lowered) -> bool {
        let node = lowered.node(self.node);
        let (Work::Part { operand, .. }, &Op::Concatenate { axis }) = (self.work, &node.op) else {
            return false;
        };
        let part = lowered.function.ty(node.operands[operand]);
        part.dims[axis..].iter().product::<usize>() * part.element.bytes()
            < 2 * lowered.setting.machine.line_bytes
    }

    pub(super) fn written(self, lowered: &Lowered) -> Vec<Value> {
        if let Work::Value(value) = self.work { vec![value] } else { lowered.written(self.node) }
    }

    pub(super) fn sources(self, lowered: &Lowered) -> Sources {
        let node = lowered.node(self.node);
        let (mut operands, mut buffers) = (0..node.operands.len(), &[][..]);
        let aligned = match (self.work, lowered.lowering(self.node)) {
            (Work::Part { operand, .. }, _) => {
                operands = operand..operand + 1;
                operands.clone()
            }
            (Work::Value(_), _) if keeps_index(lowered.function, node) => operands.clone(),
            (_, Lowering::Parts) => {
                operands = 1..2;
                0..0
            }
            (_, Lowering::Update { .. }) => 1..2,
            (_, Lowering::Reduction(_)) if matches!(node.op, Op::Reduce { .. }) => 0..node.results.len(),
            (_, Lowering::Routine(call)) => {
                buffers = &call.operands;
                0..0
            }
            _ => 0..0,
        };
        let operands =
            operands.map(|index| Read { value: node.operands[index], is_aligned: aligned.contains(&index) });
        let buffers = buffers.iter().map(|buffer| Read { value: buffer.base, is_aligned: false });
        Sources::of(lowered, operands.chain(buffers).collect())
    }
}

impl Sources {
    pub fn of(lowered: &Lowered, mut pending: Vec<Read>) -> Self {
        let (function, mut seen, mut kept, mut views) =
            (lowered.function, FxHashSet::default(), Vec::new(), Vec::new());
        while let Some(read @ Read { value, is_aligned }) = pending.pop() {
            if !seen.insert(read) {
                continue;
            }
            let (Placement::Inline, Definition::Result { node, index }) =
                (lowered.placement(value), function.definition(value))
            else {
                let owner = lowered.owner(value);
                kept.push(Read { value: owner, is_aligned: is_aligned && owner == value });
                continue;
            };
            let node = lowered.node(node);
            let is_view = matches!(node.op, Op::Slice(_) | Op::Transpose { .. } | Op::Gather { .. });
            views.extend((is_aligned && is_view).then_some(value));
            let operands =
                if node.op == Op::Barrier { &node.operands[index..=index] } else { &node.operands[..] };
            let is_aligned = is_aligned && keeps_index(function, node);
            pending.extend(operands.iter().map(|&value| Read { value, is_aligned }));
        }
        // A value that is read in both ways is not aligned, and `false` sorts first.
        kept.sort_unstable();
        kept.dedup_by_key(|read| read.value);
        Self { kept, views }
    }
}
