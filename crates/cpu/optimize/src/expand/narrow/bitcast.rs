//! Bitcasts of narrow types, through unsigned integers.

use wootz_ir::{ElementKind, ElementType, Tensor};

use super::is_narrow;

/// Whether the type is whole bytes that the back end computes on.
pub(super) fn is_plain(element: ElementType) -> bool {
    !is_narrow(element) && element != ElementType::Bool
}

/// `None` if the back end can do the bitcast as it is.
pub(super) fn expand(x: Tensor<'_>, element: ElementType) -> Option<Tensor<'_>> {
    if is_plain(x.element()) && is_plain(element) {
        return None;
    }
    let (from, to) = (x.element().bits(), element.bits());
    if let Some(storage) = ElementType::integer(ElementKind::Unsigned, from).filter(|_| from == to) {
        return Some(x.bitcast(storage).bitcast(element));
    }
    let bits = x.encode();
    let regrouped = if from.min(to) >= 8 {
        bits.bitcast(ElementType::unsigned_bytes(to))
    } else if from > to && from.is_multiple_of(to) {
        split(bits, from / to, to)
    } else if to > from && to.is_multiple_of(from) {
        join(bits.convert(ElementType::unsigned_bytes(to)), from)
    } else {
        bits
    };
    Some(regrouped.decode(element))
}

/// Where each field along the last axis of `fields` starts. The first is the least significant.
fn offsets(fields: Tensor<'_>, width: u32) -> Tensor<'_> {
    fields.positions(fields.rank() - 1, fields.element()) * i64::from(width)
}

/// Brings each of `count` fields down to the low bits, along a new last axis.
fn split(words: Tensor<'_>, count: u32, width: u32) -> Tensor<'_> {
    let repeated = words.extend(&words.dims_with(words.rank(), &[count as usize]));
    repeated.shift_right_logical(offsets(repeated, width))
}

fn join(fields: Tensor<'_>, width: u32) -> Tensor<'_> {
    (fields << offsets(fields, width)).sum(&[fields.rank() - 1])
}
