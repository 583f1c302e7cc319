//! The cost model that says whether a value is better stored, or computed again by each of its readers.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use wootz_ir::{Function, Node, Op, TensorType, Value};

use super::Form;
use crate::reduction::Fold;
use crate::setting::Setting;
use crate::uses::Uses;

/// How often unrolled folds may repeat the code of their operands.
const MAX_COPIES: usize = 32;
/// A dearer formula is quicker in a vector loop of its own than inside a scalar one.
const MAX_SCALAR_WORK: usize = 3;

/// What it takes to compute one element of a value from those that will surely be stored.
#[derive(Clone, Default)]
pub(super) struct Expense {
    work: usize,
    /// The full-size tensors that it reads; no more than three are kept.
    streams: SmallVec<[Value; 3]>,
}

/// How a value's users read it.
#[derive(Clone, Copy, Default)]
pub(super) struct Demand {
    /// Names the kernel that reads it, and the index map by which it does. `None` if nothing does.
    pub access: Option<u64>,
    /// Whether there is more than one such access.
    pub many: bool,
    /// Whether an access reads elements more than once.
    pub repeated: bool,
    /// Whether an access is by a loop that cannot be vectorised.
    pub scalar: bool,
    pub copies: usize,
    pub depth: usize,
    /// The position of the last node whose kernel reads it.
    pub latest: usize,
}

impl Demand {
    pub fn new(reader: impl std::hash::Hash) -> Self {
        Self { access: Some(FxBuildHasher.hash_one(reader)), copies: 1, ..Self::default() }
    }

    pub fn of_kernel(node: usize) -> Self {
        Self { latest: node, ..Self::new(node) }
    }

    /// The demand on an operand that a node reads by an index map of its own.
    pub fn through(self, node: usize, operand: usize) -> Self {
        Self { access: Self::new((self.access, node, operand)).access, ..self }
    }

    pub fn join(&mut self, other: Demand) {
        self.many |= other.many || self.access.is_some_and(|access| Some(access) != other.access);
        self.access = other.access;
        self.repeated |= other.repeated;
        self.scalar |= other.scalar;
        self.copies = self.copies.max(other.copies);
        self.depth = self.depth.max(other.depth);
        self.latest = self.latest.max(other.latest);
    }
}

/// Whether a value is better computed by each reader than stored once.
pub(super) fn pays_to_inline(demand: Demand, expense: &Expense, ty: &TensorType, shared: bool) -> bool {
    if demand.repeated || demand.copies > MAX_COPIES || demand.scalar && expense.work > MAX_SCALAR_WORK {
        return false;
    }
    // Users' expenses leave out a shared operand that is dear, so they cannot be trusted to copy it.
    is_cheap(expense, ty) || !(demand.many || shared && demand.copies > 1)
}

fn is_cheap(expense: &Expense, ty: &TensorType) -> bool {
    // A tensor that spills out of the cache costs more to store and load again.
    let allowance = if ty.bytes() > 1 << 20 { 12 } else { 4 };
    expense.work <= allowance && expense.streams.len() <= 2
}

pub(super) fn expenses(function: &Function, forms: &[Form], uses: &Uses, setting: Setting) -> Vec<Expense> {
    let mut expenses = vec![Expense::default(); function.value_count()];
    let mut is_leaf = vec![true; function.value_count()];
    for (node, &form) in function.nodes().iter().zip(forms) {
        let mut expense = match form {
            Form::Alias | Form::View => Expense::default(),
            Form::Formula(work) => Expense { work, ..Expense::default() },
            Form::Unrolled | Form::Nest | Form::Opaque => continue,
        };
        let copies = Fold::of(function, node).map_or(1, |fold| fold.length());
        for &operand in node.operands.iter().filter(|&&operand| !rereads(function, node, operand)) {
            let own = Expense { work: 0, streams: [operand][..].into() };
            let from = if is_leaf[operand.index()] { &own } else { &expenses[operand.index()] };
            expense.work = expense.work.saturating_add(from.work.saturating_mul(copies));
            for stream in &from.streams {
                if expense.streams.len() < 3 && !expense.streams.contains(stream) {
                    expense.streams.push(*stream);
                }
            }
        }
        for &result in &node.results {
            let ty = function.ty(result);
            let kept = setting.is_small(ty) || uses.is_shared(result) && !is_cheap(&expense, ty);
            is_leaf[result.index()] = kept && matches!(form, Form::Formula(_));
            expenses[result.index()] = expense.clone();
        }
    }
    expenses
}

/// Whether a node goes through its operands one element at a time.
pub(super) fn is_sequential(function: &Function, node: &Node) -> bool {
    let dims = |operand: usize| &function.ty(node.operands[operand]).dims;
    match &node.op {
        Op::Scatter { axes, .. } => axes.window.iter().all(|&axis| dims(node.operands.len() - 1)[axis] == 1),
        Op::Scan { axis, .. } => dims(0)[axis + 1..].iter().all(|&dim| dim == 1),
        _ => false,
    }
}

/// Whether a node reads more elements of `operand` than it has.
pub(super) fn rereads(function: &Function, node: &Node, operand: Value) -> bool {
    let reads = match (&node.op, node.results.first()) {
        (Op::Broadcast { .. } | Op::Gather { .. }, Some(&result)) => function.ty(result).count(),
        (Op::Scatter { .. }, _) => function.ty(node.operands[node.operands.len() - 1]).count(),
        (Op::ReduceWindow { .. } | Op::Dot { .. } | Op::Convolution(_), Some(&result)) => function
            .ty(result)
            .count()
            .saturating_mul(Fold::of(function, node).map_or(1, |fold| fold.length())),
        _ => 0,
    };
    reads > function.ty(operand).count()
}
