//! Machine code mapped into this process.

use std::{fmt, io, slice};

use super::{Pages, system};

/// An executable copy of a position-independent image. It starts on a page boundary, is never
/// writable and executable at once, and is unmapped on drop.
pub struct Code {
    pages: Pages,
    bytes: usize,
}

// SAFETY: nothing writes the pages once they are mapped.
unsafe impl Sync for Code {}

impl Code {
    pub fn new(image: &[u8]) -> io::Result<Self> {
        Ok(Self { pages: system().map_code(image)?, bytes: image.len() })
    }

    /// Where the image's byte number `offset` is, for as long as `self` lives.
    pub fn address(&self, offset: usize) -> *const u8 {
        &self.bytes()[offset]
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the pages start with so many bytes, which can be read and do not change.
        unsafe { slice::from_raw_parts(self.pages.start().as_ptr(), self.bytes) }
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Code({} bytes at {:p})", self.bytes, self.pages.start())
    }
}
