//! Bytes that are shared by counting their holders.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicUsize, fence};
use std::{fmt, slice};

use wootz_abi::ALIGNMENT;

use crate::memory::{AlignedMemory, OutOfMemory};

/// Clones share the bytes. Those that are not borrowed start on an [`ALIGNMENT`] boundary.
pub struct Buffer {
    header: NonNull<BufferHeader>,
}

/// Lies at the start of its own block, before the bytes, so that a buffer costs one allocation.
struct BufferHeader {
    holders: AtomicUsize,
    data: NonNull<u8>,
    len: usize,
    lender: Option<Arc<dyn Send + Sync>>,
    _block: AlignedMemory,
}

const HEADER_BYTES: usize = size_of::<BufferHeader>().next_multiple_of(ALIGNMENT);

// SAFETY: the count is atomic, the lender is `Send` and `Sync`, and only a sole holder writes the bytes.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// # Safety
    ///
    /// Every byte must be written before the buffer is read.
    pub(crate) unsafe fn uninitialised(len: usize) -> Result<Self, OutOfMemory> {
        let block =
            AlignedMemory::new(len.saturating_add(HEADER_BYTES)).map_err(|_| OutOfMemory { bytes: len })?;
        // SAFETY: the block is at least that long.
        let data = unsafe { block.start().add(HEADER_BYTES) };
        Ok(Self::in_block(block, data, len, None))
    }

    fn in_block(
        block: AlignedMemory,
        data: NonNull<u8>,
        len: usize,
        lender: Option<Arc<dyn Send + Sync>>,
    ) -> Self {
        let header = block.start().cast();
        // SAFETY: every caller's block is aligned and starts with room for a header.
        unsafe {
            header.write(BufferHeader { holders: AtomicUsize::new(1), data, len, lender, _block: block })
        };
        Self { header }
    }

    /// Makes a buffer whose bytes, zero at first, are written by `fill`.
    pub fn build(len: usize, fill: impl FnOnce(&mut [u8])) -> Result<Self, OutOfMemory> {
        // SAFETY: the new buffer has `len` bytes and one holder, and is zeroed before `fill` sees it.
        unsafe {
            let buffer = Self::uninitialised(len)?;
            buffer.as_ptr().write_bytes(0, len);
            fill(slice::from_raw_parts_mut(buffer.as_ptr(), len));
            Ok(buffer)
        }
    }

    pub fn copy_of(bytes: &[u8]) -> Result<Self, OutOfMemory> {
        // SAFETY: the new buffer is as long as `bytes` and apart from them, and is filled at once.
        unsafe {
            let buffer = Self::uninitialised(bytes.len())?;
            buffer.as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            Ok(buffer)
        }
    }

    /// The bytes of `owner`, which are never written. `owner` is dropped with the last holder.
    pub fn borrowed(owner: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self, OutOfMemory> {
        let owner = Arc::new(owner);
        let bytes = NonNull::from((*owner).as_ref());
        Ok(Self::in_block(AlignedMemory::new(HEADER_BYTES)?, bytes.cast(), bytes.len(), Some(owner)))
    }

    /// A buffer over another library's memory, which a run may overwrite as it would ours.
    ///
    /// # Safety
    ///
    /// The bytes must be initialised and start on an [`ALIGNMENT`] boundary. They must outlive every holder, and
    /// nothing else may touch them until then.
    pub unsafe fn over(bytes: NonNull<[u8]>) -> Result<Self, OutOfMemory> {
        Ok(Self::in_block(AlignedMemory::new(HEADER_BYTES)?, bytes.cast(), bytes.len(), None))
    }

    #[inline]
    fn header(&self) -> &BufferHeader {
        // SAFETY: the header lives while it has a holder.
        unsafe { self.header.as_ref() }
    }

    #[inline]
    pub fn as_ptr(&self) -> *mut u8 {
        self.header().data.as_ptr()
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes are initialised, live as long as the header, and are not written while shared.
        unsafe { slice::from_raw_parts(self.as_ptr(), self.header().len) }
    }

    /// The bytes, unless they are borrowed or have another holder.
    #[inline]
    pub fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        let header = self.header();
        let is_writable = header.lender.is_none() && header.holders.load(Acquire) == 1;
        // SAFETY: nobody else holds the bytes, and nobody can come to while `self` is borrowed.
        is_writable.then(|| unsafe { slice::from_raw_parts_mut(self.as_ptr(), header.len) })
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}

impl Clone for Buffer {
    #[inline]
    fn clone(&self) -> Self {
        self.header().holders.fetch_add(1, Relaxed);
        Self { header: self.header }
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        let holders = &self.header().holders;
        // A sole holder has nobody to race with, and is spared the atomic write.
        if holders.load(Relaxed) == 1 || holders.fetch_sub(1, Release) == 1 {
            fence(Acquire);
            // SAFETY: this was the last holder. The header is moved out before it frees its own block.
            drop(unsafe { self.header.read() });
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes at {:p})", self.header().len, self.as_ptr())
    }
}
