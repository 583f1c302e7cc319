//! Remembers what the last few loads and stores left in memory, so that a load need not be repeated.

use std::cell::RefCell;
use std::collections::VecDeque;

use crate::{Op, Ty, V};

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
        known.unwrap_or_else(|| self.remember(Contents { base, offset, value: base.offset(offset).load(ty) }))
    }

    pub fn store(&self, address: V<'b>, offset: usize, value: V<'b>) {
        let (base, offset) = located(address, offset as i64);
        base.offset(offset).store(value);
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
