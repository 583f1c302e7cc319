//! The relocations of position-independent code in the small code model.

use object::{Architecture, elf};

/// Makes the 32-bit word at offset `place` of `image` refer to offset `target`.
pub fn apply(
    architecture: Architecture,
    kind: elf::RelocationType,
    image: &mut [u8],
    place: usize,
    target: i64,
) -> Result<(), String> {
    let word =
        image.get_mut(place..).and_then(|rest| rest.first_chunk_mut()).ok_or("it is outside the image")?;
    let distance = target - place as i64;
    // The offset within a page, in units of the access's size.
    let low_bits = |scale: u32| (target as u32 & 0xfff) >> scale << 10;
    let field = match (architecture, kind) {
        (Architecture::X86_64, elf::R_X86_64_PC32 | elf::R_X86_64_PLT32) => signed(distance, 32)?,
        (Architecture::Aarch64, elf::R_AARCH64_PREL32) => signed(distance, 32)?,
        (Architecture::Aarch64, elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26) => signed(distance >> 2, 26)?,
        (Architecture::Aarch64, elf::R_AARCH64_ADR_PREL_PG_HI21) => {
            let pages = signed((target >> 12) - (place as i64 >> 12), 21)?;
            (pages & 3) << 29 | pages >> 2 << 5
        }
        (Architecture::Aarch64, elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC) => {
            low_bits(0)
        }
        (Architecture::Aarch64, elf::R_AARCH64_LDST16_ABS_LO12_NC) => low_bits(1),
        (Architecture::Aarch64, elf::R_AARCH64_LDST32_ABS_LO12_NC) => low_bits(2),
        (Architecture::Aarch64, elf::R_AARCH64_LDST64_ABS_LO12_NC) => low_bits(3),
        (Architecture::Aarch64, elf::R_AARCH64_LDST128_ABS_LO12_NC) => low_bits(4),
        _ => return Err(format!("type {kind:?} of {architecture:?} is not supported")),
    };
    // Addends are explicit on both architectures, so the assembler left the field zero.
    *word = (u32::from_le_bytes(*word) | field).to_le_bytes();
    Ok(())
}

/// `value` in two's complement of `bits` bits.
fn signed(value: i64, bits: u32) -> Result<u32, String> {
    if matches!(value >> (bits - 1), 0 | -1) {
        Ok(value as u32 & u32::MAX >> (32 - bits))
    } else {
        Err(format!("{value} does not fit in {bits} bits"))
    }
}
