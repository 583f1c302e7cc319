//! Merges ELF object files into one position-independent image.
//!
//! An image is code followed by read-only data. It refers to nothing outside itself and needs no
//! fix-ups, so it runs wherever it is mapped on an [`ALIGNMENT`] boundary. For a system's linker, [`wrap`] puts
//! one in an object file, and [`archive()`] makes any object a static library. [`wasm_module`] links a WebAssembly object.

#![forbid(unsafe_code)]

mod archive;
mod library;
mod relocation;
mod wasm;

use object::read::elf::ElfFile64;
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionKind,
    SymbolKind, SymbolScope,
};
use rustc_hash::FxHashMap;

pub use archive::{Index, archive};
pub use library::{Blob, Contents, hide_stack_note, wrap};
pub use wasm::wasm_module;

/// AArch64 code addresses its data by 4 KiB pages.
pub const ALIGNMENT: usize = 4096;

const CACHE_LINE: usize = 64;

#[derive(Clone, Debug)]
pub struct Image {
    pub bytes: Vec<u8>,
    /// The offset of the entry function.
    pub entry: usize,
    /// In order of offset, for profilers.
    pub functions: Vec<Symbol>,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    pub offset: usize,
    pub size: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("malformed object file: {0}")]
    Malformed(#[from] object::Error),
    #[error("malformed WebAssembly object file")]
    Wasm,
    #[error("cannot make an object file: {0}")]
    Unwritable(#[from] object::write::Error),
    #[error("generated code refers to `{0}`, which is undefined")]
    Undefined(String),
    #[error("`{0}` is defined twice")]
    Duplicate(String),
    #[error("section `{0}` is writable")]
    Writable(String),
    #[error("the objects export {0} functions, and must export just the entry")]
    Entries(usize),
    #[error("cannot apply a relocation against `{symbol}`: {cause}")]
    Relocation { symbol: String, cause: String },
}

pub type Result<T> = std::result::Result<T, Error>;

struct InputObject<'d> {
    file: ElfFile64<'d, LittleEndian>,
    /// Where the image has each section, by index.
    offsets: FxHashMap<usize, usize>,
}

impl<'d> InputObject<'d> {
    fn offset_of(&self, symbol: &impl ObjectSymbol<'d>) -> Option<usize> {
        Some(self.offsets.get(&symbol.section_index()?.0)? + symbol.address() as usize)
    }
}

/// Links `objects`, whose one function that is neither local nor hidden is the entry.
pub fn link(objects: impl AsRef<[Vec<u8>]>) -> Result<Image> {
    link_after(Vec::new(), Vec::new(), FxHashMap::default(), objects.as_ref())
}

/// Gives `image` another entry, which `object` has. That refers to the old one as `name`.
pub fn link_around(image: Image, name: &str, object: Vec<u8>) -> Result<Image> {
    link_after(image.bytes, image.functions, FxHashMap::from_iter([(name, image.entry)]), &[object])
}

/// Adds `objects` to what is linked already, of which they can see `globals`.
fn link_after<'d>(
    mut bytes: Vec<u8>,
    mut functions: Vec<Symbol>,
    mut globals: FxHashMap<&'d str, usize>,
    objects: &'d [Vec<u8>],
) -> Result<Image> {
    let parse = |bytes| Ok(InputObject { file: ElfFile64::parse(bytes)?, offsets: FxHashMap::default() });
    let mut inputs = objects.iter().map(Vec::as_slice).map(parse).collect::<Result<Vec<_>>>()?;
    lay_out(&mut inputs, &mut bytes)?;

    let mut entries = Vec::new();
    for input in &inputs {
        for symbol in input.file.symbols().filter(|symbol| symbol.is_global()) {
            let (name, Some(offset)) = (symbol.name()?, input.offset_of(&symbol)) else { continue };
            if globals.insert(name, offset).is_some() {
                return Err(Error::Duplicate(name.into()));
            }
            if symbol.kind() == SymbolKind::Text {
                functions.push(Symbol { name: name.into(), offset, size: symbol.size() as usize });
                entries.extend((symbol.scope() == SymbolScope::Dynamic).then_some(offset));
            }
        }
    }
    for input in &inputs {
        relocate(input, &globals, &mut bytes)?;
    }
    functions.sort_by_key(|function| function.offset);
    match entries[..] {
        [entry] => Ok(Image { bytes, entry, functions }),
        _ => Err(Error::Entries(entries.len())),
    }
}

/// Copies all code and then all data, which shares no cache line with it.
fn lay_out(inputs: &mut [InputObject], bytes: &mut Vec<u8>) -> Result<()> {
    for wants_code in [true, false] {
        for input in inputs.iter_mut() {
            for section in input.file.sections() {
                let is_code = match section.kind() {
                    SectionKind::Text => true,
                    SectionKind::ReadOnlyData | SectionKind::ReadOnlyString => false,
                    SectionKind::Data | SectionKind::UninitializedData | SectionKind::ReadOnlyDataWithRel => {
                        return Err(Error::Writable(section.name()?.into()));
                    }
                    _ => continue,
                };
                if is_code == wants_code {
                    bytes.resize(bytes.len().next_multiple_of(CACHE_LINE.max(section.align() as usize)), 0);
                    input.offsets.insert(section.index().0, bytes.len());
                    bytes.extend(section.data()?);
                }
            }
        }
    }
    Ok(())
}

fn relocate(input: &InputObject, globals: &FxHashMap<&str, usize>, bytes: &mut [u8]) -> Result<()> {
    for section in input.file.sections() {
        let Some(&start) = input.offsets.get(&section.index().0) else { continue };
        for (offset, relocation) in section.relocations() {
            let (RelocationTarget::Symbol(index), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
            else {
                return Err(Error::Relocation {
                    symbol: section.name()?.into(),
                    cause: "it has no symbol".into(),
                });
            };
            let symbol = input.file.symbol_by_index(index)?;
            let name = symbol.name()?;
            let target = input.offset_of(&symbol).or_else(|| globals.get(name).copied());
            let target = target.ok_or_else(|| Error::Undefined(name.into()))? as i64 + relocation.addend();
            relocation::apply(input.file.architecture(), r_type, bytes, start + offset as usize, target)
                .map_err(|cause| Error::Relocation { symbol: name.into(), cause })?;
        }
    }
    Ok(())
}
