//! Recognises comparators that order by keys:
//!
//! ```text
//! less = key(a) < key(b)  |  key(a) == key(b) & less
//! ```
//!
//! where the second term is optional, `>` may stand for `<`, and each `key` is any function of one element
//! of each operand.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wootz_ir::{BinaryOp, Direction, Function, Op, Value};

pub struct Key {
    /// The key of one of the two sides.
    pub value: Value,
    pub descending: bool,
    pub total_order: bool,
}

/// The comparator's keys, the most significant first.
pub fn recognise(comparator: &Function) -> Option<Vec<Key>> {
    let forms = Forms::of(comparator);
    let (mut keys, mut rest) = (Vec::new(), comparator.results()[0]);
    loop {
        if let Some(key) = forms.strict_order(rest) {
            keys.push(key);
            return Some(keys);
        }
        let (key, tie_break) = forms.either_way(BinaryOp::Or, rest, |less, tied| {
            let key = forms.strict_order(less)?;
            let tie_break = forms
                .either_way(BinaryOp::And, tied, |equal, next| forms.is_tie(equal, &key).then_some(next))?;
            Some((key, tie_break))
        })?;
        keys.push(key);
        rest = tie_break;
    }
}

const FIRST: u8 = 1;
const SECOND: u8 = 2;

/// How a value is computed.
#[derive(Clone, Copy, Default)]
struct Form {
    /// Equal for values that would be equal if the two sides were not told apart.
    shape: usize,
    /// Which sides it depends on.
    sides: u8,
}

struct Forms<'f> {
    comparator: &'f Function,
    forms: Vec<Form>,
}

impl<'f> Forms<'f> {
    fn of(comparator: &'f Function) -> Self {
        let mut forms = vec![Form::default(); comparator.value_count()];
        for (index, parameter) in comparator.parameters().iter().enumerate() {
            forms[parameter.index()] = Form { shape: index / 2, sides: [FIRST, SECOND][index % 2] };
        }
        let mut shapes = FxHashMap::default();
        for node in comparator.nodes() {
            let operands = || node.operands.iter().map(|operand| forms[operand.index()]);
            let mut operand_shapes: SmallVec<[usize; 3]> = operands().map(|form| form.shape).collect();
            // Simplifying orders these operands by age, which may differ between the sides.
            if matches!(
                node.op,
                Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor | BinaryOp::Add | BinaryOp::Multiply)
            ) {
                operand_shapes.sort_unstable();
            }
            let unused = comparator.parameters().len() + shapes.len();
            let shape = *shapes.entry((&node.op, operand_shapes)).or_insert(unused);
            forms[node.results[0].index()] =
                Form { shape, sides: operands().fold(0, |sides, form| sides | form.sides) };
        }
        Self { comparator, forms }
    }

    /// Matches a comparison of one side's key with the other's, as if the first side's stood first.
    fn comparison(&self, value: Value) -> Option<(Direction, Key)> {
        let node = self.comparator.producer(value)?;
        let Op::Compare { direction, total_order } = node.op else { return None };
        let value = node.operands[0];
        let [left, right] = [0, 1].map(|index| self.forms[node.operands[index].index()]);
        let is_mirrored = left.shape == right.shape
            && matches!((left.sides, right.sides), (FIRST, SECOND) | (SECOND, FIRST));
        let descending = (direction == Direction::Gt) != (left.sides == SECOND);
        let is_real = !self.comparator.ty(value).element.is_complex();
        (is_mirrored && is_real).then_some((direction, Key { value, descending, total_order }))
    }

    fn strict_order(&self, value: Value) -> Option<Key> {
        let (direction, key) = self.comparison(value)?;
        matches!(direction, Direction::Lt | Direction::Gt).then_some(key)
    }

    fn is_tie(&self, value: Value, key: &Key) -> bool {
        let identity = |key: &Key| (self.forms[key.value.index()].shape, key.total_order);
        self.comparison(value)
            .is_some_and(|(direction, tied)| direction == Direction::Eq && identity(&tied) == identity(key))
    }

    /// Tries `matcher` on the operands of a commutative `op`, in both orders.
    fn either_way<T>(
        &self,
        op: BinaryOp,
        value: Value,
        matcher: impl Fn(Value, Value) -> Option<T>,
    ) -> Option<T> {
        let node = self.comparator.producer(value).filter(|node| node.op == Op::Binary(op))?;
        matcher(node.operands[0], node.operands[1]).or_else(|| matcher(node.operands[1], node.operands[0]))
    }
}
