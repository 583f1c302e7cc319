//! What it costs to compute one element of a value from those that will surely be stored.

use smallvec::SmallVec;
use wootz_ir::{Function, Node, Op, Value};
use wootz_vir::Cycles;

use super::{Lowered, Lowering, Terms};

/// A formula that reads more full-size tensors than this moves more than its stored value would.
const MOST_STREAMS: usize = 2;

#[derive(Clone, Default)]
struct Expense {
    cycles: Cycles,
    /// The full-size tensors that it reads, until they are too many.
    streams: SmallVec<[Value; MOST_STREAMS + 1]>,
    /// Whether its users compute it, rather than load it.
    is_passed_on: bool,
}

pub(super) struct Expenses {
    by_value: Vec<Expense>,
}

impl Expenses {
    pub fn new(function: &Function) -> Self {
        Self { by_value: vec![Expense::default(); function.value_count()] }
    }

    fn of(&self, value: Value) -> &Expense {
        &self.by_value[value.index()]
    }

    pub fn cycles(&self, value: Value) -> Cycles {
        self.of(value).cycles
    }

    /// What a user of the value spends on it, beyond a load.
    pub fn passed_on(&self, value: Value) -> Cycles {
        if self.of(value).is_passed_on { self.cycles(value) } else { 0.0 }
    }

    /// Whether to compute a value once more costs less than to store and load it.
    pub fn is_cheap(&self, lowered: &Lowered, value: Value) -> bool {
        let round_trip = lowered.setting.machine.round_trip_cycles(lowered.function.ty(value).bytes());
        self.cycles(value) <= round_trip && self.of(value).streams.len() <= MOST_STREAMS
    }

    pub fn add(&mut self, lowered: &Lowered, node: &Node, lowering: &Lowering) {
        let function = lowered.function;
        let mut expense = match *lowering {
            Lowering::Alias | Lowering::View => Expense::default(),
            Lowering::Formula(cycles) => Expense { cycles, ..Expense::default() },
            _ => return,
        };
        let copies = copies(function, node) as f64;
        for &operand in node.operands.iter().filter(|&&operand| !rereads(function, node, operand)) {
            let loaded = Expense { streams: [operand][..].into(), ..Expense::default() };
            let source = Some(self.of(operand)).filter(|source| source.is_passed_on).unwrap_or(&loaded);
            expense.cycles += source.cycles * copies;
            for stream in &source.streams {
                if expense.streams.len() <= MOST_STREAMS && !expense.streams.contains(stream) {
                    expense.streams.push(*stream);
                }
            }
        }
        for &result in &node.results {
            self.by_value[result.index()] = expense.clone();
            let is_kept = lowered.setting.is_small(function.ty(result))
                || lowered.uses.is_shared(result) && !self.is_cheap(lowered, result);
            self.by_value[result.index()].is_passed_on =
                !(is_kept && matches!(lowering, Lowering::Formula(_)));
        }
    }
}

/// How often the formula of a node repeats the code of its operands.
pub(super) fn copies(function: &Function, node: &Node) -> usize {
    Terms::of(function, node).map_or(1, |terms| terms.count())
}

/// Whether a node reads more elements of `operand` than it has.
pub(super) fn rereads(function: &Function, node: &Node, operand: Value) -> bool {
    let reads = match (&node.op, node.results.first()) {
        (Op::Broadcast { .. } | Op::Gather { .. }, Some(&result)) => function.ty(result).count(),
        (Op::Scatter { .. }, _) => function.ty(node.operands[node.operands.len() - 1]).count(),
        (Op::ReduceWindow { .. } | Op::Dot { .. } | Op::Convolution(_), Some(&result)) => {
            function.ty(result).count().saturating_mul(copies(function, node))
        }
        _ => 0,
    };
    reads > function.ty(operand).count()
}
