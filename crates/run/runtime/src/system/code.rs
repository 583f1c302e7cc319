//! Machine code mapped into this process.

use std::io;

use memmap2::{Mmap, MmapMut};

/// An executable copy of a position-independent image. It starts on a page boundary, is never
/// writable and executable at once, and is unmapped on drop.
#[derive(Debug)]
pub struct Code {
    map: Mmap,
}

impl Code {
    pub fn new(image: &[u8]) -> io::Result<Self> {
        let mut map = MmapMut::map_anon(image.len())?;
        map.copy_from_slice(image);
        // On Arm, the kernel also synchronises the instruction cache when a page first becomes executable.
        Ok(Self { map: map.make_exec()? })
    }

    /// Where the image's byte number `offset` is, for as long as `self` lives.
    pub fn address(&self, offset: usize) -> *const u8 {
        &self.map[offset]
    }

    pub fn bytes(&self) -> &[u8] {
        &self.map
    }
}
