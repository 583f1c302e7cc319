//! Index arithmetic in a normal form, so that equal positions compare equal.

use std::ops;

use smallvec::{SmallVec, smallvec};

use crate::ExprId;

/// An integer that an [`Index`] cannot see into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Atom {
    /// The counter of one of a nest's loops.
    Axis(usize),
    /// A quotient, a remainder or a clamped value.
    Expr(ExprId),
}

/// A constant plus multiples of atoms. The terms are sorted, and no coefficient is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Index {
    pub constant: i64,
    pub terms: SmallVec<[(Atom, i64); 2]>,
}

impl Index {
    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn coefficient(&self, atom: Atom) -> i64 {
        self.terms.iter().find(|term| term.0 == atom).map_or(0, |term| term.1)
    }

    /// The expressions among the atoms.
    pub fn exprs(&self) -> impl Iterator<Item = ExprId> {
        self.terms.iter().filter_map(|term| if let Atom::Expr(id) = term.0 { Some(id) } else { None })
    }

    /// `(q, r)` with `self = q * divisor + r`, where `q` takes all that it can take whole.
    pub(crate) fn split(&self, divisor: i64) -> (Index, Index) {
        let mut quotient = Index::from(self.constant.div_euclid(divisor));
        let mut rest = Index::from(self.constant.rem_euclid(divisor));
        for &(atom, coefficient) in &self.terms {
            match coefficient % divisor {
                0 => quotient.terms.push((atom, coefficient / divisor)),
                _ => rest.terms.push((atom, coefficient)),
            }
        }
        (quotient, rest)
    }
}

impl From<i64> for Index {
    fn from(constant: i64) -> Self {
        Self { constant, terms: SmallVec::new() }
    }
}

impl From<Atom> for Index {
    fn from(atom: Atom) -> Self {
        Self { constant: 0, terms: smallvec![(atom, 1)] }
    }
}

// Arithmetic wraps, as it will in generated code. Only positions that padding hides get that far.

impl ops::Add<i64> for Index {
    type Output = Index;

    fn add(self, constant: i64) -> Index {
        Index { constant: self.constant.wrapping_add(constant), ..self }
    }
}

impl ops::Add for Index {
    type Output = Index;

    fn add(mut self, other: Index) -> Index {
        for (atom, coefficient) in other.terms {
            match self.terms.binary_search_by_key(&atom, |term| term.0) {
                Ok(at) => self.terms[at].1 = self.terms[at].1.wrapping_add(coefficient),
                Err(at) => self.terms.insert(at, (atom, coefficient)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self + other.constant
    }
}

impl ops::Mul<i64> for &Index {
    type Output = Index;

    fn mul(self, factor: i64) -> Index {
        let terms = self.terms.iter().map(|&(atom, coefficient)| (atom, coefficient.wrapping_mul(factor)));
        Index {
            constant: self.constant.wrapping_mul(factor),
            terms: terms.filter(|term| term.1 != 0).collect(),
        }
    }
}

/// Every index of a shape, in row-major order.
pub(crate) fn all_positions(dims: &[usize]) -> impl Iterator<Item = Vec<Index>> {
    let strides = wootz_ir::row_major_strides(dims);
    (0..dims.iter().product()).map(move |position: usize| {
        dims.iter().zip(&strides).map(|(dim, stride)| Index::from((position / stride % dim) as i64)).collect()
    })
}
