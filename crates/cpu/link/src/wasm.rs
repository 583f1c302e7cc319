//! Makes one WebAssembly object a module that stands alone.
//!
//! An object is laid out as if it were linked by itself, with its data from address 0. It only imports its memory, its
//! table and its stack pointer. Defining those moves no index, so its code is kept as it is.

use std::collections::BTreeMap;

use crate::{Error, Result};

const HEADING: &[u8] = b"\0asm\x01\0\0\0";
const PAGE_BYTES: usize = 1 << 16;

/// Sections.
const CUSTOM: u8 = 0;
const IMPORTS: u8 = 2;
const TABLES: u8 = 4;
const MEMORIES: u8 = 5;
const GLOBALS: u8 = 6;
const EXPORTS: u8 = 7;

/// Kinds of import and export.
const FUNCTION: u8 = 0;
const TABLE: u8 = 1;
const MEMORY: u8 = 2;
const GLOBAL: u8 = 3;

/// The module exports the functions that the object does, `wootz.memory`, and `wootz.free`: the address from which that
/// memory is the caller's. Before it lie the data and a stack of `stack_bytes`.
pub fn wasm_module(object: &[u8], stack_bytes: usize) -> Result<Vec<u8>> {
    let mut rest = Reader(object.strip_prefix(HEADING).ok_or(Error::Wasm)?);
    let (mut sections, mut exports) = (BTreeMap::new(), Vec::new());
    while !rest.0.is_empty() {
        let (id, mut contents) = (rest.byte()?, Reader(rest.sized()?));
        if id != CUSTOM {
            sections.insert(id, contents.0.to_vec());
        } else if contents.sized()? == b"linking" {
            exports = exported_functions(contents)?;
        }
    }

    let Imports { functions, tables, data_pages, has_stack } =
        imports(&sections.remove(&IMPORTS).unwrap_or(vec![0]))?;
    let free = data_pages * PAGE_BYTES + stack_bytes.next_multiple_of(64);
    let global = |is_mutable: bool| [&[0x7f, is_mutable.into(), 0x41][..], &number(free), &[0x0b]].concat();
    let globals = Vec::from_iter(has_stack.then(|| global(true)).into_iter().chain([global(false)]));
    exports.extend([export(b"wootz.memory", MEMORY, 0), export(b"wootz.free", GLOBAL, globals.len() - 1)]);
    let memories = vec![[&[0][..], &number(free.div_ceil(PAGE_BYTES))].concat()];
    let lists = [
        (IMPORTS, functions),
        (TABLES, tables),
        (MEMORIES, memories),
        (GLOBALS, globals),
        (EXPORTS, exports),
    ];
    sections.extend(lists.map(|(id, items)| (id, [number(items.len()), items.concat()].concat())));

    // The later sections are the count of data segments, which only a linker needs, and kinds that we never have.
    let kept = sections.into_iter().filter(|&(id, _)| id <= 11);
    Ok(kept.fold(HEADING.to_vec(), |mut module, (id, contents)| {
        module.push(id);
        module.extend(number(contents.len()).into_iter().chain(contents));
        module
    }))
}

#[derive(Default)]
struct Imports {
    /// Each as it is encoded.
    functions: Vec<Vec<u8>>,
    /// Each as its definition is encoded.
    tables: Vec<Vec<u8>>,
    data_pages: usize,
    has_stack: bool,
}

fn imports(section: &[u8]) -> Result<Imports> {
    let (mut rest, mut imports) = (Reader(section), Imports::default());
    for _ in 0..rest.number()? {
        let start = rest.0;
        let (_module, _name) = (rest.sized()?, rest.sized()?);
        match rest.byte()? {
            FUNCTION => {
                rest.number()?;
                imports.functions.push(start[..start.len() - rest.0.len()].to_vec());
            }
            TABLE => {
                // An object does not count the null entry, which comes first.
                let (element, size) = (rest.byte()?, rest.least_size()?);
                imports.tables.push([&[element, 0][..], &number(size + 1)].concat());
            }
            MEMORY => imports.data_pages = rest.least_size()?,
            GLOBAL if !imports.has_stack => imports.has_stack = rest.take(2)? == [0x7f, 1],
            _ => return Err(Error::Wasm),
        }
    }
    Ok(imports)
}

/// An export for each function that the table of symbols shows to other objects.
fn exported_functions(mut linking: Reader) -> Result<Vec<Vec<u8>>> {
    const SYMBOLS: u8 = 8;
    const DATA: u8 = 1;
    const SECTION: u8 = 3;
    const LOCAL: usize = 0x2;
    const UNDEFINED: usize = 0x10;
    const NAMED: usize = 0x40;
    let _version = linking.number()?;
    let mut symbols = loop {
        if let (SYMBOLS, contents) = (linking.byte()?, linking.sized()?) {
            break Reader(contents);
        }
    };
    let mut exports = Vec::new();
    for _ in 0..symbols.number()? {
        let (kind, flags) = (symbols.byte()?, symbols.number()?);
        if kind == DATA {
            symbols.sized()?;
            // Its segment, offset and size.
            (0..if flags & UNDEFINED == 0 { 3 } else { 0 }).try_for_each(|_| symbols.number().map(drop))?;
            continue;
        }
        let index = symbols.number()?;
        if kind != SECTION && flags & (UNDEFINED | NAMED) != UNDEFINED {
            let name = symbols.sized()?;
            exports.extend(
                (kind == FUNCTION && flags & (LOCAL | UNDEFINED) == 0).then(|| export(name, kind, index)),
            );
        }
    }
    Ok(exports)
}

fn export(name: &[u8], kind: u8, index: usize) -> Vec<u8> {
    [&number(name.len()), name, &[kind], &number(index)].concat()
}

/// LEB128, in the five bytes that read alike with a sign and without.
fn number(value: usize) -> Vec<u8> {
    (0..5).map(|group| (value >> (7 * group)) as u8 & 0x7f | u8::from(group < 4) << 7).collect()
}

struct Reader<'o>(&'o [u8]);

impl<'o> Reader<'o> {
    fn take(&mut self, count: usize) -> Result<&'o [u8]> {
        self.0.split_off(..count).ok_or(Error::Wasm)
    }

    fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    fn number(&mut self) -> Result<usize> {
        let length = self.0.iter().take(5).position(|byte| byte & 0x80 == 0).ok_or(Error::Wasm)? + 1;
        Ok(self.take(length)?.iter().rfold(0, |value, byte| value << 7 | usize::from(byte & 0x7f)))
    }

    fn sized(&mut self) -> Result<&'o [u8]> {
        let count = self.number()?;
        self.take(count)
    }

    /// Of limits that have no greatest size.
    fn least_size(&mut self) -> Result<usize> {
        if self.byte()? == 0 { self.number() } else { Err(Error::Wasm) }
    }
}
