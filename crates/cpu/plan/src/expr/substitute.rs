//! Copies expressions from one graph to another, with new indices for the axes.

use rustc_hash::FxHashMap;
use wootz_ir::{BinaryOp, ElementType};

use crate::{Atom, Expr, ExprId, Exprs, Index, ScalarOp, Term};

/// What the copied expressions and atoms have become.
pub(crate) struct Copies {
    exprs: FxHashMap<ExprId, ExprId>,
    atoms: FxHashMap<Atom, Index>,
}

impl Copies {
    pub fn expr(&self, id: ExprId) -> ExprId {
        self.exprs[&id]
    }

    pub fn index(&self, index: &Index) -> Index {
        let add = |sum: Index, term: &Term| sum + &self.atoms[&term.atom] * term.coefficient;
        index.terms.iter().fold(index.constant.into(), add)
    }
}

impl Exprs {
    /// Copies `ids`, in which operands come first, and simplifies them by what is known of `axes`.
    pub(crate) fn substitute(&mut self, old: &Exprs, ids: &[ExprId], axes: Vec<Index>) -> Copies {
        let atoms = axes.into_iter().enumerate().map(|(axis, index)| (Atom::Axis(axis), index)).collect();
        let mut copies = Copies { exprs: FxHashMap::default(), atoms };
        for &id in ids {
            let atom = match &old[id] {
                Expr::Quotient(index, divisor) => self.divide(&copies.index(index), *divisor).quotient,
                Expr::Remainder(index, divisor) => self.divide(&copies.index(index), *divisor).remainder,
                &Expr::Clamp { integer, min, max } => self.clamp(copies.expr(integer), min, max),
                expr => {
                    copies.exprs.insert(id, self.copy(expr, old.element(id), &copies));
                    continue;
                }
            };
            copies.atoms.insert(Atom::Expr(id), atom);
        }
        copies
    }

    fn copy(&mut self, expr: &Expr, element: ElementType, copies: &Copies) -> ExprId {
        match expr {
            Expr::Load { storage, offset, limit } => {
                self.load(*storage, element, copies.index(offset), *limit)
            }
            Expr::Apply(ScalarOp::Binary(BinaryOp::And), operands) if element == ElementType::Bool => {
                self.both(copies.expr(operands[0]), copies.expr(operands[1]))
            }
            Expr::Apply(op, operands) => {
                self.apply(*op, &Vec::from_iter(operands.iter().map(|&id| copies.expr(id))), element)
            }
            Expr::Position(index) => self.position(copies.index(index), element),
            Expr::Within { index, size } => self.within(&copies.index(index), *size),
            _ => self.add(expr.clone(), element),
        }
    }
}
