//! Memory from the system: small regions from its allocator, and large ones as pages of their own.

use std::alloc::{self, Layout};
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};

use wootz_abi::ALIGNMENT;

/// Regions of this size and more are mapped.
pub(super) const HUGE_PAGE: usize = 2 << 20;
/// Mapped regions are multiples of this, which is a multiple of any system's page.
const GRAIN: usize = 64 << 10;
/// Blocks on huge pages start at different multiples of this within their first grain, or equal
/// positions in them would share a cache set.
const STAGGER: usize = 4 << 10;
/// The sizes of small regions have this many steps between one power of two and the next.
const CLASSES_PER_DOUBLING: usize = 4;
pub(super) const CLASSES: usize = CLASSES_PER_DOUBLING * HUGE_PAGE.ilog2() as usize;

pub(super) enum Region {
    Allocated(Allocation),
    Mapped(Pages),
}

impl Region {
    /// The size of the region that a pool gives for `bytes`. Few sizes are used, so that regions are reused.
    pub fn size_for(bytes: usize) -> Option<usize> {
        match bytes.checked_next_multiple_of(class_step(bytes))? {
            small @ ..HUGE_PAGE => Some(small),
            _ => bytes.max(HUGE_PAGE).checked_next_multiple_of(GRAIN)?.checked_add(GRAIN),
        }
    }

    pub fn new(size: usize) -> Option<Self> {
        match size {
            ..HUGE_PAGE => Allocation::new(size).map(Self::Allocated),
            _ => Pages::new(size).map(Self::Mapped),
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Allocated(allocation) => allocation.size,
            Self::Mapped(pages) => pages.size,
        }
    }

    /// Where its block starts.
    pub fn start(&self) -> NonNull<u8> {
        let (base, padding) = match *self {
            Self::Allocated(Allocation { base, .. }) => (base, base.addr().get().wrapping_neg() % ALIGNMENT),
            Self::Mapped(Pages { base, .. }) => {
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
pub(super) fn return_to_system(regions: Vec<Region>) {
    let allocated = regions.into_iter().filter(|region| matches!(region, Region::Allocated(_)));
    if allocated.map(|region| region.size()).sum::<usize>() >= HUGE_PAGE {
        #[cfg(target_env = "gnu")]
        // SAFETY: it has no conditions.
        unsafe {
            libc::malloc_trim(0)
        };
    }
}

/// It has room to be aligned by hand, which is several times quicker than asking the allocator to.
pub(super) struct Allocation {
    base: NonNull<u8>,
    size: usize,
}

// SAFETY: it is plain memory that belongs to no thread.
unsafe impl Send for Allocation {}

impl Allocation {
    fn layout(size: usize) -> Layout {
        Layout::array::<u8>(size + ALIGNMENT).expect("an allocation is small")
    }

    fn new(size: usize) -> Option<Self> {
        // SAFETY: the layout is not empty.
        NonNull::new(unsafe { alloc::alloc(Self::layout(size)) }).map(|base| Self { base, size })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.base.as_ptr(), Self::layout(self.size)) }
    }
}

/// A range of mapped pages. It can be cut, and joined to a neighbour, with no word to the system.
pub(super) struct Pages {
    base: NonNull<u8>,
    size: usize,
}

// SAFETY: it is plain memory that belongs to no thread.
unsafe impl Send for Pages {}

impl Pages {
    fn new(size: usize) -> Option<Self> {
        let (padded, access) = (size.checked_add(HUGE_PAGE)?, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: a new anonymous mapping disturbs nothing.
        let base = unsafe {
            libc::mmap(ptr::null_mut(), padded, access, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0)
        };
        let base = NonNull::new(base.cast()).filter(|_| base != libc::MAP_FAILED)?;
        let mut before = Self { base, size: padded };
        let mut aligned = before.split_off(before.address().wrapping_neg() % HUGE_PAGE);
        drop(aligned.split_off(size));
        // SAFETY: the range is ours, and the advice changes no contents. A refusal does no harm.
        unsafe { libc::madvise(aligned.base.as_ptr().cast(), size, libc::MADV_HUGEPAGE) };
        Some(aligned)
    }

    pub fn address(&self) -> usize {
        self.base.addr().get()
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Keeps the first `size` bytes, which are whole pages, and returns the rest.
    pub fn split_off(&mut self, size: usize) -> Self {
        let rest = self.size.checked_sub(size).expect("the cut is within the range");
        self.size = size;
        // SAFETY: the cut is within the range.
        Self { base: unsafe { self.base.add(size) }, size: rest }
    }

    pub fn append(&mut self, next: Self) {
        assert_eq!(self.address() + self.size, next.address(), "only neighbours are joined");
        self.size += ManuallyDrop::new(next).size;
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if self.size > 0 {
            // SAFETY: the pages are ours alone.
            unsafe { libc::munmap(self.base.as_ptr().cast(), self.size) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_holds_one_size() {
        let mut sizes = [0; CLASSES];
        for bytes in (1 << 10..HUGE_PAGE - HUGE_PAGE / 8).step_by(61) {
            let size = Region::size_for(bytes).unwrap();
            assert!((bytes..=bytes + bytes / 4).contains(&size));
            let earlier = std::mem::replace(&mut sizes[class(size)], size);
            assert!(earlier == 0 || earlier == size);
        }
    }
}
