//! Makes expressions, simplified by what the ranges of their indices allow.

use wootz_ir::analysis::Range;
use wootz_ir::{BinaryOp, ElementType, Literal, UnaryOp, gcd, matching_runs, row_major_strides};

use crate::{Atom, Expr, ExprId, Exprs, Index, ScalarOp, Storage, Term};

/// Integers up to this size are followed as indices; sums and products of two cannot overflow.
const TRACKED: i128 = 1 << 31;

pub(crate) struct Divided {
    pub quotient: Index,
    pub remainder: Index,
}

impl Exprs {
    pub(crate) fn literal(&mut self, literal: &Literal, position: usize) -> ExprId {
        self.add(Expr::Constant(literal.bits_at(position) as u64), literal.ty().element)
    }

    pub(crate) fn boolean(&mut self, value: bool) -> ExprId {
        self.add(Expr::Constant(value.into()), ElementType::Bool)
    }

    pub(crate) fn known_boolean(&self, id: ExprId) -> Option<bool> {
        if let Expr::Constant(bits) = self[id] { Some(bits != 0) } else { None }
    }

    /// Element `offset` of a storage. Unless the offset is known to lie inside, `length` is the storage's.
    pub(crate) fn load(
        &mut self,
        storage: Storage,
        element: ElementType,
        offset: Index,
        length: Option<usize>,
    ) -> ExprId {
        let Range { min: low, max: high } = self.range(&offset);
        let limit = length.filter(|&length| low < 0 || high >= length as i128);
        self.add(Expr::Load { storage, offset, limit }, element)
    }

    /// An index as a number of any type.
    pub(crate) fn position(&mut self, index: Index, element: ElementType) -> ExprId {
        self.exact_position(&index, element).unwrap_or_else(|| {
            let narrow = self.exact_position(&index, ElementType::I32);
            let wide = narrow.unwrap_or_else(|| self.add(Expr::Position(index), ElementType::I64));
            if self.element(wide) == element {
                wide
            } else {
                self.add(Expr::Apply(ScalarOp::Convert, [wide][..].into()), element)
            }
        })
    }

    fn exact_position(&mut self, index: &Index, element: ElementType) -> Option<ExprId> {
        let Range { min: low, max: high } = self.range(index);
        let (min, max) = element.integer_range().filter(|_| element.bits() >= 8)?;
        (min <= low && high <= max).then(|| match index.as_constant() {
            Some(constant) => self.literal(&Literal::from_integer(element, constant.into()), 0),
            None => self.add(Expr::Position(index.clone()), element),
        })
    }

    /// The index that an integer expression is known to equal.
    fn as_index(&self, id: ExprId) -> Option<Index> {
        let index = match &self[id] {
            Expr::Position(index) => index.clone(),
            &Expr::Constant(bits) if self.element(id).is_integer() => {
                i64::try_from(Literal::from_bits(self.element(id), bits.into()).integer_at(0)?).ok()?.into()
            }
            _ => return None,
        };
        let Range { min: low, max: high } = self.range(&index);
        (-TRACKED <= low && high <= TRACKED).then_some(index)
    }

    pub(crate) fn apply(&mut self, op: ScalarOp, operands: &[ExprId], element: ElementType) -> ExprId {
        let first = self.known_boolean(operands[0]);
        let simpler = match (op, first) {
            (ScalarOp::Select, Some(holds)) => Some(operands[if holds { 1 } else { 2 }]),
            (ScalarOp::Select, _) if operands[1] == operands[2] => Some(operands[1]),
            _ => self.apply_to_indices(op, operands).and_then(|index| self.exact_position(&index, element)),
        };
        simpler.unwrap_or_else(|| self.add(Expr::Apply(op, operands.into()), element))
    }

    /// A sum or difference of floats, one of which is a product, as one op.
    pub(crate) fn multiply_add(&mut self, op: ScalarOp, operands: &[ExprId]) -> Option<ExprId> {
        let element = self.element(operands[0]);
        let ScalarOp::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract)) = op else { return None };
        // A product that changes less often than the sum is better made outside the inner loop.
        let axes = self.axes(operands[0]) | self.axes(operands[1]);
        let (side, mut terms) = [1, 0].into_iter().find_map(|side| match &self[operands[side]] {
            Expr::Apply(ScalarOp::Binary(BinaryOp::Multiply), factors)
                if element.is_float() && self.axes(operands[side]) == axes =>
            {
                Some((side, [factors[0], factors[1], operands[1 - side]]))
            }
            _ => None,
        })?;
        if op == BinaryOp::Subtract {
            let negated = &mut terms[if side == 1 { 0 } else { 2 }];
            *negated = self.apply(ScalarOp::Unary(UnaryOp::Negate), &[*negated], element);
        }
        Some(self.apply(ScalarOp::MultiplyAdd, &terms, element))
    }

    /// Arithmetic on iotas stays an index, which costs nothing in a vector loop or as a gather's start.
    fn apply_to_indices(&self, op: ScalarOp, operands: &[ExprId]) -> Option<Index> {
        let a = self.as_index(operands[0])?;
        let ScalarOp::Binary(op) = op else { return (op == ScalarOp::Convert).then_some(a) };
        let b = self.as_index(operands[1])?;
        match (op, a.as_constant(), b.as_constant()) {
            (BinaryOp::Add, ..) => Some(a + b),
            (BinaryOp::Subtract, ..) => Some(a + &b * -1),
            (BinaryOp::Multiply, _, Some(factor)) => Some(&a * factor),
            (BinaryOp::Multiply, Some(factor), _) => Some(&b * factor),
            (BinaryOp::ShiftRightLogical, _, Some(shift @ 0..64)) => {
                let Range { min: low, max: high } = self.range(&a);
                (low >= 0 && high >> shift == 0).then(Index::default)
            }
            _ => None,
        }
    }

    /// Whether both conditions hold.
    pub(crate) fn both(&mut self, a: ExprId, b: ExprId) -> ExprId {
        match (self.known_boolean(a), self.known_boolean(b)) {
            (Some(false), _) | (_, Some(true)) => a,
            (Some(true), _) | (_, Some(false)) => b,
            (None, None) => self.apply(ScalarOp::Binary(BinaryOp::And), &[a, b], ElementType::Bool),
        }
    }

    pub(crate) fn within(&mut self, index: &Index, size: i64) -> ExprId {
        let Range { min: low, max: high } = self.range(index);
        if high < 0 || low >= size.into() {
            self.boolean(false)
        } else if low >= 0 && high < size.into() {
            self.boolean(true)
        } else {
            self.add(Expr::Within { index: index.clone(), size }, ElementType::Bool)
        }
    }

    /// An integer, held to `min..=max`. The bounds have 0 between them.
    pub(crate) fn clamp(&mut self, integer: ExprId, min: i64, max: i64) -> Index {
        if min == max {
            return min.into();
        }
        if let Some(index) = self.as_index(integer) {
            let Range { min: low, max: high } = self.range(&index);
            if let Some(constant) = index.as_constant() {
                return constant.clamp(min, max).into();
            } else if low >= min.into() && high <= max.into() {
                return index;
            }
        }
        self.atom(Expr::Clamp { integer, min, max })
    }

    fn atom(&mut self, expr: Expr) -> Index {
        Atom::Expr(self.add(expr, ElementType::I64)).into()
    }

    /// Divides by a positive number, rounding down.
    pub(crate) fn divide(&mut self, index: &Index, divisor: i64) -> Divided {
        let (quotient, rest) = index.split(divisor);
        let Range { min: low, max: high } = self.range(&rest);
        let rounds = low.div_euclid(divisor.into()) as i64;
        let (quotient, rest) = (quotient + rounds, rest + rounds.wrapping_mul(-divisor));
        if high.div_euclid(divisor.into()) == rounds.into() {
            return Divided { quotient, remainder: rest };
        }
        // (f * a + b) / (f * d) = a / d, where 0 <= b < f.
        for &Term { coefficient, .. } in &rest.terms {
            let factor = gcd(coefficient.unsigned_abs() as usize, divisor as usize) as i64;
            let (coarse, fine) = rest.split(factor);
            let Range { min: low, max: high } = self.range(&fine);
            if factor > 1 && low >= 0 && high < factor.into() {
                let more = self.divide(&coarse, divisor / factor);
                return Divided {
                    quotient: quotient + more.quotient,
                    remainder: &more.remainder * factor + fine,
                };
            }
        }
        let quotient = quotient + self.atom(Expr::Quotient(rest.clone(), divisor));
        Divided { quotient, remainder: self.atom(Expr::Remainder(rest, divisor)) }
    }

    /// The row-major position of an index in a shape.
    pub(crate) fn flatten(&mut self, at: &[Index], dims: &[usize]) -> Index {
        let strides = row_major_strides(dims);
        let mut flat =
            at.iter().zip(strides).fold(Index::default(), |sum, (at, stride)| sum + at * stride as i64);
        while let Some(rejoined) = self.rejoin(&flat) {
            flat = rejoined;
        }
        flat
    }

    /// `(x / d) * d + x % d` → `x`
    fn rejoin(&self, index: &Index) -> Option<Index> {
        index.exprs().find_map(|remainder| {
            let Expr::Remainder(dividend, divisor) = &self[remainder] else { return None };
            let scale = index.coefficient(Atom::Expr(remainder));
            let quotient = index.exprs().find(|&id| {
                matches!(&self[id], Expr::Quotient(x, d) if x == dividend && d == divisor)
                    && index.coefficient(Atom::Expr(id)) == scale.wrapping_mul(*divisor)
            })?;
            let mut rest = index.clone();
            rest.terms.retain(|term| term.atom != Atom::Expr(remainder) && term.atom != Atom::Expr(quotient));
            Some(rest + dividend * scale)
        })
    }

    /// The index in shape `to` of the element that is at `at` in shape `from`.
    pub(crate) fn reshape(&mut self, at: &[Index], from: &[usize], to: &[usize]) -> Vec<Index> {
        let mut result = vec![Index::default(); to.len()];
        for (from_axes, to_axes) in matching_runs(from, to) {
            let mut flat = self.flatten(&at[from_axes.clone()], &from[from_axes]);
            for axis in to_axes.clone().skip(1).rev() {
                Divided { quotient: flat, remainder: result[axis] } = self.divide(&flat, to[axis] as i64);
            }
            result[to_axes.start] = flat;
        }
        result
    }
}
