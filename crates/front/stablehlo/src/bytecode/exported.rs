//! Finds the program in what JAX's `Exported.serialize` writes, which is a FlatBuffer around it.

use super::MAGIC;

/// Where the root table's directory has the place of the field `mlir_module_serialized`.
const MODULE_SLOT: usize = 30;

/// The bytecode in `file`, if that is such a FlatBuffer.
pub fn exported_module(file: &[u8]) -> Option<&[u8]> {
    let word = |at: usize| file.get(at..)?.first_chunk().copied().map(u32::from_le_bytes);
    let follow = |at: usize| at.checked_add(word(at)? as usize);
    let table = follow(0)?;
    let directory = table.checked_add_signed(-(word(table)? as i32 as isize))?;
    let field = u16::from_le_bytes(*file.get(directory + MODULE_SLOT..)?.first_chunk()?);
    let vector = follow(table + usize::from(field))?;
    let module = file.get(vector + 4..)?.get(..word(vector)? as usize)?;
    module.starts_with(MAGIC).then_some(module)
}
