//! Orders that are those of an integer made from an element's bits.

use wootz_ir::{Definition, Direction, ElementKind, ElementType, Function, Op};
use wootz_vir::{Cast, Scalar, V};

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

    /// How many of them a record's word holds.
    pub fn word_bits(self) -> u32 {
        self.bits().min(32)
    }

    /// Signed integers as wide as `elements`, that are less for those which come first.
    pub fn rank<'b>(self, elements: V<'b>) -> V<'b> {
        let ascending = self.flip(elements.to_bits());
        if self.descending { !ascending } else { ascending }
    }

    /// The element, as it is in memory, that has a rank.
    pub fn element_of<'b>(self, rank: V<'b>) -> V<'b> {
        self.flip(if self.descending { !rank } else { rank }).cast(Cast::Bits, in_memory(self.element))
    }

    /// Turns an element's bits into a signed integer that ascends with it, and back.
    fn flip<'b>(self, bits: V<'b>) -> V<'b> {
        let top = i64::from(self.bits()) - 1;
        match self.element.kind() {
            ElementKind::Float => bits ^ ((bits >> top) & !(-1 << top)),
            ElementKind::Signed => bits,
            _ => bits ^ (-1 << top),
        }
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
