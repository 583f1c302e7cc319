//! Formulas for single elements: what is left of tensor ops once their index maps are composed.

mod algebra;
mod index;
mod substitute;

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use wootz_ir::analysis::Range;
use wootz_ir::{BinaryOp, Direction, ElementType, Op, UnaryOp, Value};
use wootz_vir::Cycles;

pub(crate) use self::index::all_positions;
pub use self::index::{Atom, Index, Term};
use crate::Storage;

/// A position in an [`Exprs`]. Operands come before their users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ExprId(u32);

impl ExprId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Constant(u64),
    /// An element of a value that lives in registers.
    Register {
        value: Value,
        position: usize,
    },
    /// `offset` counts elements. Under padding it may stray: then `limit` is the storage's length, and
    /// a load outside it gives an arbitrary value and touches nothing.
    Load {
        storage: Storage,
        offset: Index,
        limit: Option<usize>,
    },
    Apply(ScalarOp, SmallVec<[ExprId; 3]>),
    /// An index as an integer of this expression's type, in which it fits.
    Position(Index),
    /// Whether `0 <= index < size`.
    Within {
        index: Index,
        size: i64,
    },
    /// These three are the atoms of indices. A dividend is never negative.
    Quotient(Index, i64),
    Remainder(Index, i64),
    Clamp {
        integer: ExprId,
        min: i64,
        max: i64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScalarOp {
    Unary(UnaryOp),
    Binary(BinaryOp),
    Fma,
    /// A product and a sum that may be rounded once or twice, such as an iteration of a contraction.
    MultiplyAdd,
    Compare {
        direction: Direction,
        total_order: bool,
    },
    Select,
    /// Whether any of its operands holds. Only straight-line code has it.
    Any,
    Convert,
    Bitcast,
}

impl ScalarOp {
    /// What a core element-wise op, or a bitcast between types of one width, does to each element.
    pub fn of(op: &Op) -> Option<Self> {
        Some(match *op {
            Op::Unary(op) => Self::Unary(op),
            Op::Binary(op) => Self::Binary(op),
            Op::Fma => Self::Fma,
            Op::Compare { direction, total_order } => Self::Compare { direction, total_order },
            Op::Select => Self::Select,
            Op::Convert(_) => Self::Convert,
            Op::Bitcast(_) => Self::Bitcast,
            _ => return None,
        })
    }

    /// The cost on one register, where `element` is the result's type.
    pub(crate) fn cycles(self, element: ElementType) -> Cycles {
        match self {
            Self::Unary(op) => op.cycles(),
            Self::Binary(op) => op.cycles(element),
            Self::Bitcast => 0.0,
            Self::Fma
            | Self::MultiplyAdd
            | Self::Compare { .. }
            | Self::Select
            | Self::Any
            | Self::Convert => 1.0,
        }
    }
}

impl Expr {
    pub fn index(&self) -> Option<&Index> {
        match self {
            Expr::Load { offset: index, .. }
            | Expr::Position(index)
            | Expr::Within { index, .. }
            | Expr::Quotient(index, _)
            | Expr::Remainder(index, _) => Some(index),
            Expr::Constant(_) | Expr::Register { .. } | Expr::Apply(..) | Expr::Clamp { .. } => None,
        }
    }

    fn index_mut(&mut self) -> Option<&mut Index> {
        match self {
            Expr::Load { offset: index, .. }
            | Expr::Position(index)
            | Expr::Within { index, .. }
            | Expr::Quotient(index, _)
            | Expr::Remainder(index, _) => Some(index),
            Expr::Constant(_) | Expr::Register { .. } | Expr::Apply(..) | Expr::Clamp { .. } => None,
        }
    }

    fn operands(&self) -> impl Iterator<Item = ExprId> {
        let direct = match self {
            Expr::Apply(_, operands) => &operands[..],
            Expr::Clamp { integer, .. } => std::slice::from_ref(integer),
            _ => &[],
        };
        direct.iter().copied().chain(self.index().into_iter().flat_map(Index::exprs))
    }
}

/// A set of a nest's axes, one bit each. Every axis has two iterations or more, so a nest with more axes
/// than bits would never end.
pub type AxisSet = u128;

#[derive(Clone, Debug)]
struct Entry {
    expr: Expr,
    element: ElementType,
    axes: AxisSet,
}

/// A graph of expressions over the counters of a nest's loops. Equal expressions are one.
#[derive(Clone, Debug, Default)]
pub struct Exprs {
    entries: Vec<Entry>,
    extents: Vec<usize>,
    known: HashTable<ExprId>,
}

impl std::ops::Index<ExprId> for Exprs {
    type Output = Expr;

    fn index(&self, id: ExprId) -> &Expr {
        &self.entries[id.index()].expr
    }
}

impl Exprs {
    pub(crate) fn new(extents: Vec<usize>) -> Self {
        Self { extents, ..Self::default() }
    }

    /// The same expressions, for an estimate of what a part of the loops costs.
    pub(crate) fn with_extents(&self, extents: Vec<usize>) -> Self {
        Self { extents, ..self.clone() }
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The number of iterations of each axis.
    pub fn extents(&self) -> &[usize] {
        &self.extents
    }

    pub fn element(&self, id: ExprId) -> ElementType {
        self.entries[id.index()].element
    }

    /// The axes that an expression changes along.
    pub fn axes(&self, id: ExprId) -> AxisSet {
        self.entries[id.index()].axes
    }

    pub fn varies(&self, id: ExprId, axis: usize) -> bool {
        self.axes(id) >> axis & 1 == 1
    }

    pub fn index_axes(&self, index: &Index) -> AxisSet {
        index.terms.iter().fold(0, |axes, term| match term.atom {
            Atom::Axis(axis) => axes | 1 << axis,
            Atom::Expr(id) => axes | self.axes(id),
        })
    }

    /// How far `index` moves with each iteration of `axis`, if it moves evenly.
    pub fn stride(&self, index: &Index, axis: usize) -> Option<i64> {
        index.exprs().all(|id| !self.varies(id, axis)).then(|| index.coefficient(Atom::Axis(axis)))
    }

    /// `roots` and all that they use, operands first.
    pub fn needed_for(&self, roots: impl IntoIterator<Item = ExprId>) -> Vec<ExprId> {
        let mut needed = vec![false; self.count()];
        roots.into_iter().for_each(|root| needed[root.index()] = true);
        for position in (0..self.count()).rev() {
            if needed[position] {
                self.entries[position].expr.operands().for_each(|operand| needed[operand.index()] = true);
            }
        }
        (0..self.count() as u32).map(ExprId).filter(|id| needed[id.index()]).collect()
    }

    pub fn range(&self, index: &Index) -> Range {
        index.terms.iter().fold(Range::point(index.constant.into()), |sum, term| {
            let Range { min, max } = self.atom_range(term.atom);
            let [a, b] = [min, max].map(|end| end.saturating_mul(term.coefficient.into()));
            Range { min: a.min(b).saturating_add(sum.min), max: a.max(b).saturating_add(sum.max) }
        })
    }

    fn atom_range(&self, atom: Atom) -> Range {
        match atom {
            Atom::Axis(axis) => Range { min: 0, max: self.extents[axis] as i128 - 1 },
            Atom::Expr(id) => match self[id] {
                Expr::Quotient(ref dividend, divisor) => {
                    let Range { min, max } = self.range(dividend);
                    Range { min: min / i128::from(divisor), max: max / i128::from(divisor) }
                }
                Expr::Remainder(_, divisor) => Range { min: 0, max: i128::from(divisor) - 1 },
                Expr::Clamp { min, max, .. } => Range { min: min.into(), max: max.into() },
                _ => unreachable!("no other expression is an atom"),
            },
        }
    }

    pub(crate) fn add(&mut self, expr: Expr, element: ElementType) -> ExprId {
        let hash = FxBuildHasher.hash_one((&expr, element));
        if let Some(&id) = self.known.find(hash, |&id| self[id] == expr && self.element(id) == element) {
            return id;
        }
        let own_axes = expr.index().map_or(0, |index| self.index_axes(index));
        let axes = expr.operands().fold(own_axes, |axes, operand| axes | self.axes(operand));
        let id = ExprId(self.count() as u32);
        self.entries.push(Entry { expr, element, axes });
        self.known.insert_unique(hash, id, |id| {
            let entry = &self.entries[id.index()];
            FxBuildHasher.hash_one((&entry.expr, entry.element))
        });
        id
    }

    /// Lets `inner` count the iterations of `outer` too. Every index must move along `outer` as it does over
    /// a whole round of `inner`.
    pub(crate) fn merge_axes(&mut self, outer: usize, inner: usize) {
        self.extents[inner] *= std::mem::replace(&mut self.extents[outer], 1);
        self.known.clear();
        for entry in &mut self.entries {
            entry.axes &= !(1 << outer);
            if let Some(index) = entry.expr.index_mut() {
                index.terms.retain(|term| term.atom != Atom::Axis(outer));
            }
        }
    }
}
