//! ELF object files for a system's linker.

use object::read::elf::ElfFile64;
use object::write::{self, SectionId, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, LittleEndian, Object, ObjectSection, ObjectSymbol,
    RelocationTarget, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};
use rustc_hash::FxHashMap;

use crate::{ALIGNMENT, CACHE_LINE, Error, Image, Result};

/// Without this section, linkers for Linux make the stack executable.
const STACK_NOTE: &str = ".note.GNU-stack";

/// The definition of a symbol that an object leaves undefined. It is not seen outside the library.
pub struct Blob<'a> {
    pub name: &'a str,
    pub contents: Contents<'a>,
}

pub enum Contents<'a> {
    /// The symbol is at its entry.
    Image(&'a Image),
    ReadOnly(&'a [u8]),
    /// This many writable bytes.
    Zeros(usize),
}

/// Makes one object file of `object` and `blobs`. It exports only what `object` does not hide, and
/// leaves undefined what no blob defines. `name` is what profilers and debuggers call the file.
pub fn wrap(name: &str, object: &[u8], blobs: &[Blob]) -> Result<Vec<u8>> {
    let input = ElfFile64::<LittleEndian>::parse(object)?;
    let mut output = write::Object::new(BinaryFormat::Elf, input.architecture(), Endianness::Little);
    output.add_file_symbol(name.into());
    let defined: FxHashMap<_, _> = blobs.iter().map(|blob| (blob.name, define(&mut output, blob))).collect();

    let mut sections = FxHashMap::default();
    for section in input.sections() {
        let (name, kind) = match section.kind() {
            SectionKind::Text => (".text", SectionKind::Text),
            SectionKind::ReadOnlyData | SectionKind::ReadOnlyString => (".rodata", SectionKind::ReadOnlyData),
            _ => continue,
        };
        let copy = output.add_section(Vec::new(), name.into(), kind);
        output.set_section_data(copy, section.data()?, section.align().max(1));
        sections.insert(section.index(), copy);
    }
    output.add_section(Vec::new(), STACK_NOTE.into(), SectionKind::Other);

    let mut symbols = FxHashMap::default();
    for symbol in input.symbols() {
        let (name, section) = (symbol.name()?, symbol.section_index().and_then(|index| sections.get(&index)));
        let copy = match (section, defined.get(name)) {
            (Some(&section), _) if symbol.kind() == SymbolKind::Section => output.section_symbol(section),
            (Some(&section), _) => {
                let place = (section, symbol.address() as usize, symbol.size() as usize);
                let copy = add_local(&mut output, name, place, symbol.kind() == SymbolKind::Text);
                if symbol.scope() == SymbolScope::Dynamic {
                    output.symbol_mut(copy).scope = SymbolScope::Dynamic;
                }
                copy
            }
            (None, _) if !symbol.is_undefined() => continue,
            (None, Some(&blob)) => blob,
            (None, None) => output.add_symbol(write::Symbol {
                name: name.into(),
                value: 0,
                size: 0,
                kind: SymbolKind::Unknown,
                scope: SymbolScope::Dynamic,
                weak: false,
                section: SymbolSection::Undefined,
                flags: SymbolFlags::None,
            }),
        };
        symbols.insert(symbol.index(), copy);
    }

    for section in input.sections() {
        let Some(&copy) = sections.get(&section.index()) else { continue };
        for (offset, relocation) in section.relocations() {
            let symbol = match relocation.target() {
                RelocationTarget::Symbol(index) => symbols.get(&index),
                _ => None,
            };
            let Some(&symbol) = symbol else {
                return Err(Error::Relocation {
                    symbol: section.name()?.into(),
                    cause: "its target is not kept".into(),
                });
            };
            let (addend, flags) = (relocation.addend(), relocation.flags());
            output.add_relocation(copy, write::Relocation { offset, symbol, addend, flags })?;
        }
    }
    Ok(output.write()?)
}

fn define<'a>(output: &mut write::Object<'a>, blob: &Blob<'a>) -> SymbolId {
    let image_alignment = if output.architecture() == Architecture::Aarch64 { ALIGNMENT } else { CACHE_LINE };
    let mut section = |name: &str, kind, bytes: &'a [u8], alignment: usize| {
        let section = output.add_section(Vec::new(), name.into(), kind);
        output.set_section_data(section, bytes, alignment as u64);
        section
    };
    match blob.contents {
        Contents::Image(image) => {
            let text = section(".text", SectionKind::Text, &image.bytes, image_alignment);
            for function in &image.functions {
                add_local(output, &function.name, (text, function.offset, function.size), true);
            }
            add_local(output, blob.name, (text, image.entry, 0), true)
        }
        Contents::ReadOnly(bytes) => {
            let data = section(".rodata", SectionKind::ReadOnlyData, bytes, CACHE_LINE);
            add_local(output, blob.name, (data, 0, bytes.len()), false)
        }
        Contents::Zeros(bytes) => {
            let zeros = output.add_section(Vec::new(), ".bss".into(), SectionKind::UninitializedData);
            output.append_section_bss(zeros, bytes as u64, 8);
            add_local(output, blob.name, (zeros, 0, bytes), false)
        }
    }
}

fn add_local(
    output: &mut write::Object,
    name: &str,
    (section, offset, size): (SectionId, usize, usize),
    is_code: bool,
) -> SymbolId {
    output.add_symbol(write::Symbol {
        name: name.into(),
        value: offset as u64,
        size: size as u64,
        kind: if is_code { SymbolKind::Text } else { SymbolKind::Data },
        scope: SymbolScope::Compilation,
        weak: false,
        section: SymbolSection::Section(section),
        flags: SymbolFlags::None,
    })
}

/// Renames the section that says that an object's code needs no executable stack. Compilers for bare metal write none, and
/// GNU's linker warns if only some objects have one.
pub fn hide_stack_note(object: &mut [u8]) -> Result<()> {
    let note =
        object::File::parse(&*object)?.section_by_name(STACK_NOTE).map(|note| note.name().map(str::as_ptr));
    if let Some(name) = note.transpose()? {
        object[name.addr() - object.as_ptr().addr()] = b'_';
    }
    Ok(())
}
