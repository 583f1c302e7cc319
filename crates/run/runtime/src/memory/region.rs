//! Memory from the system: small regions from its allocator, and large ones as pages of their own.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use wootz_abi::ALIGNMENT;

use crate::system::{HUGE_PAGE, Pages, trim_heap};

/// Mapped regions are multiples of this, which is a multiple of any system's page.
const GRAIN: usize = 64 << 10;
/// Blocks on huge pages start at different multiples of this within their first grain, or equal
/// positions in them would share a cache set.
const STAGGER: usize = 4 << 10;
/// The sizes of small regions have this many steps between one power of two and the next.
const CLASSES_PER_DOUBLING: usize = 4;
pub(super) const CLASSES: usize = CLASSES_PER_DOUBLING * HUGE_PAGE.ilog2() as usize;

/// Those of a huge page and more are mapped.
pub(super) enum MemoryRegion {
    Allocated(HeapRegion),
    Mapped(Pages),
}

impl MemoryRegion {
    /// The size of the region that a pool gives for `bytes`. Few sizes are used, so that regions are reused.
    pub fn size_for(bytes: usize) -> Option<usize> {
        match bytes.checked_next_multiple_of(class_step(bytes))? {
            small @ ..HUGE_PAGE => Some(small),
            _ => bytes.max(HUGE_PAGE).checked_next_multiple_of(GRAIN)?.checked_add(GRAIN),
        }
    }

    pub fn new(size: usize) -> Option<Self> {
        match size {
            ..HUGE_PAGE => HeapRegion::new(size).map(Self::Allocated),
            _ => Pages::huge(size).map(Self::Mapped),
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Allocated(allocation) => allocation.size,
            Self::Mapped(pages) => pages.size(),
        }
    }

    /// Where its block starts.
    pub fn start(&self) -> NonNull<u8> {
        let (base, padding) = match *self {
            Self::Allocated(HeapRegion { base, .. }) => (base, base.addr().get().wrapping_neg() % ALIGNMENT),
            Self::Mapped(ref pages) => {
                let base = pages.start();
                let scrambled = (base.addr().get() as u64 / GRAIN as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                (base, (scrambled >> 32) as usize * STAGGER % GRAIN)
            }
        };
        // SAFETY: both kinds have room for their padding.
        unsafe { base.add(padding) }
    }
}

fn class_step(bytes: usize) -> usize {
    (1 << bytes.ilog2()) / CLASSES_PER_DOUBLING
}

/// A number below [`CLASSES`], which no other size of a small region has.
pub(super) fn class(size: usize) -> usize {
    CLASSES_PER_DOUBLING * size.ilog2() as usize + size / class_step(size) % CLASSES_PER_DOUBLING
}

/// Frees regions, and sees that the allocator does not keep their pages instead.
pub(super) fn return_to_system(regions: Vec<MemoryRegion>) {
    let allocated = regions.into_iter().filter(|region| matches!(region, MemoryRegion::Allocated(_)));
    if allocated.map(|region| region.size()).sum::<usize>() >= HUGE_PAGE {
        trim_heap();
    }
}

/// It has room to be aligned by hand, which is several times quicker than asking the allocator to.
pub(super) struct HeapRegion {
    base: NonNull<u8>,
    size: usize,
}

// SAFETY: it is plain memory that belongs to no thread.
unsafe impl Send for HeapRegion {}

impl HeapRegion {
    fn layout(size: usize) -> Layout {
        Layout::array::<u8>(size + ALIGNMENT).expect("an allocation is small")
    }

    fn new(size: usize) -> Option<Self> {
        // SAFETY: the layout is not empty.
        NonNull::new(unsafe { alloc::alloc(Self::layout(size)) }).map(|base| Self { base, size })
    }
}

impl Drop for HeapRegion {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.base.as_ptr(), Self::layout(self.size)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_holds_one_size() {
        let mut sizes = [0; CLASSES];
        for bytes in (1 << 10..HUGE_PAGE - HUGE_PAGE / 8).step_by(61) {
            let size = MemoryRegion::size_for(bytes).unwrap();
            assert!((bytes..=bytes + bytes / 4).contains(&size));
            let earlier = std::mem::replace(&mut sizes[class(size)], size);
            assert!(earlier == 0 || earlier == size);
        }
    }
}
