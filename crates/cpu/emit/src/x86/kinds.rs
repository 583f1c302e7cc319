//! The bits of the table of encodings, which the build script writes.

/// What an operand is, or may be.
pub mod operand {
    pub const R8: u16 = 1 << 0;
    pub const R16: u16 = 1 << 1;
    pub const R32: u16 = 1 << 2;
    pub const R64: u16 = 1 << 3;
    pub const XMM: u16 = 1 << 4;
    pub const YMM: u16 = 1 << 5;
    pub const ZMM: u16 = 1 << 6;
    /// Registers 16 to 31, and those under a mask, which only AVX-512's encoding has.
    pub const HIGH_XMM: u16 = 1 << 7;
    pub const HIGH_YMM: u16 = 1 << 8;
    pub const MASK: u16 = 1 << 9;
    pub const MEMORY: u16 = 1 << 10;
    /// An immediate has the bit of each of these types that holds it.
    pub const I8: u16 = 1 << 11;
    pub const U8: u16 = 1 << 12;
    pub const I32: u16 = 1 << 13;
    pub const I64: u16 = 1 << 14;
}

/// What an encoding needs beyond x86-64-v3.
pub mod feature {
    pub const AVX512: u8 = 1 << 0;
    pub const AVX_VNNI: u8 = 1 << 1;
    pub const AVX512_VNNI: u8 = 1 << 2;
    pub const AVX512_BF16: u8 = 1 << 3;
}
