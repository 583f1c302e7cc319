//! Remembers what the last few loads and stores left in memory, so that a load need not be repeated.

use std::cell::RefCell;
use std::collections::VecDeque;

use super::simplify::reinterpreted;
use crate::{Op, Scalar, Ty, V};

/// An older value would hold its register for longer than a load is worth.
const MOST_REMEMBERED: usize = 24;

#[derive(Clone, Copy)]
struct Contents<'b> {
    base: V<'b>,
    offset: i64,
    value: V<'b>,
}

#[derive(Default)]
pub(super) struct Memory<'b>(RefCell<VecDeque<Contents<'b>>>);

fn bytes(ty: Ty) -> i64 {
    (ty.lanes * ty.scalar.bytes()) as i64
}

/// No vector register is loaded or stored two bytes at a time.
fn in_memory(ty: Ty) -> Ty {
    if bytes(ty) == 2 { Scalar::I16.into() } else { ty }
}

fn load(address: V<'_>, ty: Ty) -> V<'_> {
    reinterpreted(address.load(in_memory(ty)), ty)
}

/// A pointer as another, and a known number of bytes from that.
fn located(mut base: V<'_>, mut offset: i64) -> (V<'_>, i64) {
    while let Some([inner, bytes]) = base.made_by(&Op::Offset)
        && let Some(bytes) = bytes.known_integer()
    {
        (base, offset) = (inner, offset.wrapping_add(bytes));
    }
    (base, offset)
}

impl<'b> Memory<'b> {
    /// For wherever paths part or meet, and for whatever may write anywhere.
    pub fn forget(&self) {
        self.0.borrow_mut().clear();
    }

    pub fn load(&self, address: V<'b>, offset: usize, ty: Ty) -> V<'b> {
        let (base, offset) = located(address, offset as i64);
        let is_it =
            |known: &&Contents<'b>| known.offset == offset && known.base.is(base) && known.value.ty() == ty;
        let known = self.0.borrow().iter().find(is_it).map(|known| known.value);
        known
            .unwrap_or_else(|| self.remember(Contents { base, offset, value: load(base.offset(offset), ty) }))
    }

    /// Some lanes of `vector`, loaded by themselves, if memory is known to have it. That spares a shuffle.
    pub fn reload(&self, vector: V<'b>, first: usize, lanes: usize) -> Option<V<'b>> {
        vector.made_by::<1>(&Op::Load)?;
        let Contents { base, offset, .. } = *self.0.borrow().iter().find(|known| known.value.is(vector))?;
        Some(load(
            base.offset(offset + (first * vector.scalar().bytes()) as i64),
            vector.scalar().lanes(lanes),
        ))
    }

    pub fn store(&self, address: V<'b>, offset: usize, value: V<'b>) {
        let (base, offset) = located(address, offset as i64);
        base.offset(offset).store(reinterpreted(value, in_memory(value.ty())));
        // Any two bases may point to the same memory.
        self.0.borrow_mut().retain(|known| {
            let distance = known.offset.wrapping_sub(offset);
            known.base.is(base) && (distance >= bytes(value.ty()) || distance <= -bytes(known.value.ty()))
        });
        self.remember(Contents { base, offset, value });
    }

    fn remember(&self, contents: Contents<'b>) -> V<'b> {
        let mut known = self.0.borrow_mut();
        known.truncate(MOST_REMEMBERED - 1);
        known.push_front(contents);
        contents.value
    }
}
