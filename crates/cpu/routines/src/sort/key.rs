//! Orders that are those of an integer made from an element's bits.

use wootz_ir::{Definition, Direction, ElementKind, ElementType, Function, Op};
use wootz_vir::{Scalar, V};

#[derive(Clone, Copy, Debug)]
pub struct SortKey {
    pub operand: usize,
    element: ElementType,
    descending: bool,
}

impl SortKey {
    /// `None` for an element type whose bits are not simply ordered. Floats are in total order.
    pub fn new(operand: usize, element: ElementType, descending: bool) -> Option<Self> {
        let is_plain = match element.kind() {
            ElementKind::Signed | ElementKind::Unsigned => element.bits() >= 8,
            _ => matches!(element, ElementType::Bool | ElementType::F32 | ElementType::F64),
        };
        is_plain.then_some(Self { operand, element, descending })
    }

    /// The key of a comparator that is one strict comparison of an operand's two elements.
    pub fn of_comparator(comparator: &Function) -> Option<Self> {
        let node = comparator.producer(comparator.results()[0])?;
        let Op::Compare { direction: direction @ (Direction::Lt | Direction::Gt), total_order } = node.op
        else {
            return None;
        };
        let [Definition::Parameter(left), Definition::Parameter(right)] =
            [0, 1].map(|side| comparator.definition(node.operands[side]))
        else {
            return None;
        };
        let element = comparator.ty(node.operands[0]).element;
        let descending = (direction == Direction::Gt) != (left > right);
        Self::new(left / 2, element, descending)
            .filter(|_| left ^ right == 1 && (total_order || !element.is_float()))
    }

    pub fn bits(self) -> u32 {
        in_memory(self.element).bits()
    }

    /// Signed integers as wide as `elements`, that are less for those which come first.
    pub fn rank<'b>(self, elements: V<'b>) -> V<'b> {
        let (bits, top) = (elements.to_bits(), i64::from(self.bits()) - 1);
        let ascending = match self.element.kind() {
            ElementKind::Float => bits ^ ((bits >> top) & !(-1 << top)),
            ElementKind::Signed => bits,
            _ => bits ^ (-1 << top),
        };
        if self.descending { !ascending } else { ascending }
    }
}

pub fn in_memory(element: ElementType) -> Scalar {
    match (element, element.bytes()) {
        (ElementType::F32, _) => Scalar::F32,
        (ElementType::F64, _) => Scalar::F64,
        (_, 1) => Scalar::I8,
        (_, 2) => Scalar::I16,
        (_, 4) => Scalar::I32,
        (_, 8) => Scalar::I64,
        _ => panic!("{element} is no core type"),
    }
}
