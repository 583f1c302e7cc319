//! How elements look in registers and in memory.

use wootz_ir::ElementType;
use wootz_vir::{Cast, Scalar, V};

/// Floats that the machine cannot compute with are carried as their bits.
pub fn register_type(element: ElementType) -> Scalar {
    match (element, element.bytes()) {
        (ElementType::Bool, _) => Scalar::Bool,
        (ElementType::F32, _) => Scalar::F32,
        (ElementType::F64, _) => Scalar::F64,
        (_, 1) => Scalar::I8,
        (_, 2) => Scalar::I16,
        (_, 4) => Scalar::I32,
        _ => Scalar::I64,
    }
}

pub fn memory_type(element: ElementType) -> Scalar {
    if element == ElementType::Bool { Scalar::I8 } else { register_type(element) }
}

pub fn from_memory(loaded: V<'_>, element: ElementType) -> V<'_> {
    if element == ElementType::Bool { loaded.ne(0) } else { loaded }
}

pub fn to_memory(value: V<'_>) -> V<'_> {
    if value.scalar() == Scalar::Bool { value.cast(Cast::Unsigned, Scalar::I8) } else { value }
}

pub const POINTER_BYTES: usize = Scalar::Ptr.bytes();

/// Entry `index` of an array of pointers that does not change.
pub fn pointer_at(array: V<'_>, index: usize) -> V<'_> {
    array.offset((POINTER_BYTES * index) as i64).load_invariant(Scalar::Ptr)
}

/// Fills an array for [`pointer_at`] to read.
pub fn store_pointers<'b>(array: V<'b>, pointers: impl IntoIterator<Item = V<'b>>) {
    (0i64..)
        .step_by(POINTER_BYTES)
        .zip(pointers)
        .for_each(|(offset, pointer)| array.offset(offset).store(pointer));
}
