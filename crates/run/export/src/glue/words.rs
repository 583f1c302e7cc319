//! C's pointers and sizes, which are as wide as the machine's.
//!
//! Generated code's own tables give each pointer and count 8 bytes on any machine, and its indices are `I64`. A
//! `Ptr` is loaded and stored with the machine's width. So only what C sees comes through here.

use wootz_vir::{Builder, Cast, Machine, Scalar, V};

use super::{Glue, POOL, symbol};

/// The offset of a field of one of the structures of [`crate::abi`] that are generic over the word.
macro_rules! c_offset {
    ($b:expr, $structure:ident, $field:ident) => {
        match $b.machine().pointer_bytes {
            4 => std::mem::offset_of!($structure<u32>, $field),
            _ => std::mem::offset_of!($structure<u64>, $field),
        }
    };
}

macro_rules! c_size {
    ($b:expr, $structure:ident) => {
        if $b.machine().pointer_bytes == 4 {
            size_of::<$structure<u32>>()
        } else {
            size_of::<$structure<u64>>()
        }
    };
}

pub(super) use {c_offset, c_size};

/// `size_t`.
pub fn size_type(machine: Machine) -> Scalar {
    if machine.pointer_bytes == 4 { Scalar::I32 } else { Scalar::I64 }
}

/// An `I64` as a `size_t`.
pub fn to_size(index: V<'_>) -> V<'_> {
    index.cast(Cast::Unsigned, size_type(index.builder().machine()))
}

pub fn from_size(size: V<'_>) -> V<'_> {
    size.cast(Cast::Unsigned, Scalar::I64)
}

/// The address of an item in a C array of pointers or sizes.
pub fn c_item<'b>(array: V<'b>, index: V<'b>) -> V<'b> {
    array.offset(index * array.builder().machine().pointer_bytes as i64)
}

pub fn c_item_at(array: V<'_>, index: usize) -> V<'_> {
    array.at(index * array.builder().machine().pointer_bytes)
}

/// A C array on the stack.
pub fn c_array<'b>(b: &'b Builder<'b>, items: &[V<'b>]) -> V<'b> {
    let array = b.stack_slot(b.machine().pointer_bytes * items.len().max(1));
    items.iter().enumerate().for_each(|(index, &item)| c_item_at(array, index).store(item));
    array
}

impl Glue<'_> {
    /// The address of a read-only array of `size_t`.
    pub(super) fn sizes<'b>(&self, b: &'b Builder<'b>, sizes: impl IntoIterator<Item = usize>) -> V<'b> {
        let width = b.machine().pointer_bytes;
        let bytes = sizes.into_iter().flat_map(|size| (size as u64).to_le_bytes().into_iter().take(width));
        symbol(b, POOL).at(self.pool.borrow_mut().add(&Vec::from_iter(bytes), width))
    }
}
