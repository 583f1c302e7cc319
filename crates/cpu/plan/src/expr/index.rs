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
    pub terms: SmallVec<[Term; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub atom: Atom,
    pub coefficient: i64,
}

impl Index {
    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn coefficient(&self, atom: Atom) -> i64 {
        self.terms.iter().find(|term| term.atom == atom).map_or(0, |term| term.coefficient)
    }

    /// The expressions among the atoms.
    pub fn exprs(&self) -> impl Iterator<Item = ExprId> {
        self.terms.iter().filter_map(|term| if let Atom::Expr(id) = term.atom { Some(id) } else { None })
    }

    /// `(q, r)` with `self = q * divisor + r`, where `q` takes all that it can take whole.
    pub(crate) fn split(&self, divisor: i64) -> (Index, Index) {
        let mut quotient = Index::from(self.constant.div_euclid(divisor));
        let mut rest = Index::from(self.constant.rem_euclid(divisor));
        for &term in &self.terms {
            match term.coefficient % divisor {
                0 => quotient.terms.push(Term { coefficient: term.coefficient / divisor, ..term }),
                _ => rest.terms.push(term),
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
        Self { constant: 0, terms: smallvec![Term { atom, coefficient: 1 }] }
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
        for term in other.terms {
            match self.terms.binary_search_by_key(&term.atom, |known| known.atom) {
                Ok(at) => {
                    self.terms[at].coefficient = self.terms[at].coefficient.wrapping_add(term.coefficient)
                }
                Err(at) => self.terms.insert(at, term),
            }
        }
        self.terms.retain(|term| term.coefficient != 0);
        self + other.constant
    }
}

impl ops::Mul<i64> for &Index {
    type Output = Index;

    fn mul(self, factor: i64) -> Index {
        let terms = self
            .terms
            .iter()
            .map(|&term| Term { coefficient: term.coefficient.wrapping_mul(factor), ..term });
        Index {
            constant: self.constant.wrapping_mul(factor),
            terms: terms.filter(|term| term.coefficient != 0).collect(),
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
