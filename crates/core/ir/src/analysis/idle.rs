//! Proves that a trip leaves some of a loop's state as it was, once a mask is false everywhere.
//!
//! ```text
//! x = select(mask, y, x)
//! x = scatter(x, i, select(mask & more, y, gather(x, i)))
//! x = x & y, if x is the mask; x = x | y, if !x is
//! x = while … : any of these
//! ```

use super::constant;
use super::masking::{behind_views, conjuncts};
use crate::{BinaryOp, Definition, Direction, ElementType, Function, IndexingAxes, Node, Op, UnaryOp, Value};

pub(super) struct Idle<'f> {
    pub function: &'f Function,
    /// Given booleans that must all hold if a mask does, whether the mask is false.
    pub is_false: &'f dyn Fn(&[Value]) -> bool,
}

impl Idle<'_> {
    fn never_holds(&self, mask: Value) -> bool {
        self.function.ty(mask).element == ElementType::Bool
            && (self.is_false)(&conjuncts(self.function, behind_views(self.function, mask)))
    }

    fn always_holds(&self, mask: Value) -> bool {
        let is_opposite = |node: &&Node| node.op == Op::Unary(UnaryOp::Not) && node.operands[0] == mask;
        self.function.nodes().iter().find(is_opposite).is_some_and(|node| self.never_holds(node.results[0]))
    }

    /// Whether `new` is then `old`.
    pub fn keeps(&self, mut new: Value, old: Value) -> bool {
        while new != old {
            let Some(earlier) = self.unchanged_operand(new) else { return false };
            new = earlier;
        }
        true
    }

    /// The operand that `value` is then equal to.
    fn unchanged_operand(&self, value: Value) -> Option<Value> {
        let Definition::Result { node, index } = self.function.definition(value) else { return None };
        let node = &self.function.nodes()[node];
        match (&node.op, &node.operands[..]) {
            (Op::Select, &[mask, _, otherwise]) => self.never_holds(mask).then_some(otherwise),
            (Op::Binary(BinaryOp::And), &[a, b]) => [a, b].into_iter().find(|&side| self.never_holds(side)),
            (Op::Binary(BinaryOp::Or), &[a, b]) => [a, b].into_iter().find(|&side| self.always_holds(side)),
            (Op::Scatter { axes, combiner }, &[x, indices, updates]) => {
                let replaces = combiner.results() == [combiner.parameters()[1]];
                let source = self.source(updates)?;
                (replaces
                    && source.operands.first() == Some(&x)
                    && self.reads_the_windows(source, axes, indices))
                .then_some(x)
            }
            (Op::While { body, .. }, operands) => {
                let is_false_capture = |value: &Value| matches!(body.definition(*value), Definition::Parameter(slot) if slot >= node.results.len() && self.never_holds(operands[slot]));
                let inside = Idle { function: body, is_false: &|parts| parts.iter().any(is_false_capture) };
                inside.keeps(body.results()[index], body.parameters()[index]).then_some(operands[index])
            }
            _ => None,
        }
    }

    /// The node whose elements `value` then has, in the same order.
    fn source(&self, mut value: Value) -> Option<&Node> {
        loop {
            let node = self.function.producer(value)?;
            value = match node.op {
                Op::Reshape { .. } => node.operands[0],
                Op::Select => self.unchanged_operand(value)?,
                _ => return Some(node),
            };
        }
    }

    /// Whether `gather` reads one whole slice in each row, and the one that a scatter writes unless that is out of bounds.
    fn reads_the_windows(&self, gather: &Node, written: &IndexingAxes, indices: Value) -> bool {
        let Op::Gather { axes: read, slice_sizes } = &gather.op else { return false };
        let (function, dims) = (self.function, &self.function.ty(gather.operands[0]).dims);
        let goes_by_rows = |axes: &IndexingAxes, indices: Value| {
            axes.operand_batch[..] == [0]
                && axes.indices_batch[..] == [0]
                && axes.indexed.first() == Some(&1)
                && !axes.window.contains(&0)
                && (axes.index_vector, function.ty(indices).rank()) == (1, 2)
        };
        // On an axis that the slice fills, any start is clamped to 0.
        let first_column = |indices: Value| match function.producer(indices) {
            Some(node) if node.op == (Op::Concatenate { axis: 1 }) => node.operands[0],
            _ => indices,
        };
        let position = |indices| {
            let column = Some(first_column(indices)).filter(|&column| function.ty(column).dims[1] == 1)?;
            wrapped(function, column, dims[1])
        };
        goes_by_rows(read, gather.operands[1])
            && goes_by_rows(written, indices)
            && written.indexed.len() == 1
            && slice_sizes[1] == 1
            && slice_sizes[2..] == dims[2..]
            && written.collapsed[..] == [1]
            && position(indices).zip(position(gather.operands[1])).is_some_and(|(written, read)| {
                // Wherever cutting after the wrap gives a position in bounds, cutting before it gives the same.
                written == read
                    || (written.cut, read) == (Cut::After, Wrapped { cut: Cut::Before, ..written })
            })
    }
}

/// An index that is `x < 0 ? x + size : x`, as NumPy's are.
#[derive(Clone, Copy, PartialEq)]
struct Wrapped {
    x: Value,
    cut: Cut,
}

/// When it is cut from 64 bits to 32.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    Never,
    Before,
    After,
}

fn wrapped(function: &Function, index: Value, size: usize) -> Option<Wrapped> {
    let uncut = |mut value: Value| {
        while let Some(node) = function.producer(value)
            && (matches!(node.op, Op::Reshape { .. })
                || node.op == Op::Convert(ElementType::I32)
                    && function.ty(node.operands[0]).element == ElementType::I64)
        {
            value = node.operands[0];
        }
        value
    };
    let is = |value: Value, number: usize| {
        constant(function, behind_views(function, value)).is_some_and(|found| found.min == number as i128)
    };
    let select = function.producer(uncut(index)).filter(|node| node.op == Op::Select)?;
    let (test, sum, x) =
        (function.producer(select.operands[0])?, function.producer(select.operands[1])?, select.operands[2]);
    let is_wrap = matches!(test.op, Op::Compare { direction: Direction::Lt, .. })
        && sum.op == Op::Binary(BinaryOp::Add)
        && [test.operands[0], sum.operands[0]] == [x; 2]
        && is(test.operands[1], 0)
        && is(sum.operands[1], size);
    let is_cut = |value: Value| function.ty(uncut(value)).element != function.ty(value).element;
    let cut = if is_cut(x) {
        Cut::Before
    } else if is_cut(index) {
        Cut::After
    } else {
        Cut::Never
    };
    is_wrap.then(|| Wrapped { x: uncut(x), cut })
}
