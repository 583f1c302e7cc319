//! Reads StableHLO's portable artifacts: MLIR bytecode, versions 0 to 6, that holds the VHLO dialect.

mod attributes;
mod exported;
mod operations;
mod stream;
#[cfg(test)]
mod tests;
mod types;
mod vhlo;

pub use self::exported::exported_module;
use self::stream::ByteReader;
use crate::attribute::Attribute;
use crate::tree::{Origin, Tree, ValueId};
use crate::types::Type;
use crate::{MAX_NESTING, Result};

pub const MAGIC: &[u8] = b"ML\xefR";

/// The versions of the container that changed its layout.
mod version {
    pub const DIALECT_VERSIONS: u64 = 1;
    pub const NESTED_SECTIONS: u64 = 2;
    pub const USE_LIST_ORDERS: u64 = 3;
    pub const OPTIONAL_ARGUMENT_LOCATIONS: u64 = 4;
    pub const PROPERTIES: u64 = 5;
    pub const NEWEST: u64 = 6;
}

mod section {
    pub const STRINGS: usize = 0;
    pub const DIALECTS: usize = 1;
    pub const ENTRIES: usize = 2;
    pub const ENTRY_SIZES: usize = 3;
    pub const IR: usize = 4;
    pub const PROPERTIES: usize = 8;
    pub const COUNT: usize = 9;
}

/// An attribute or a type, which is decoded when it is first needed.
#[derive(Clone, Copy)]
struct LazyEntry<'b> {
    dialect: &'b str,
    data: ByteReader<'b>,
    /// Whether the data is the text form, which MLIR falls back on.
    is_text: bool,
}

#[derive(Default)]
struct BytecodeReader<'b> {
    version: u64,
    /// Such as `StableHLO_v1.25.3`.
    producer: String,
    strings: Vec<&'b [u8]>,
    /// Each op's dialect and name.
    op_names: Vec<(&'b str, &'b str)>,
    attribute_entries: Vec<LazyEntry<'b>>,
    type_entries: Vec<LazyEntry<'b>>,
    properties: Vec<ByteReader<'b>>,

    attributes: Vec<Option<Attribute>>,
    types: Vec<Option<Type>>,
    /// For the attributes that are locations, an index into the tree's origins.
    origins: Vec<Option<usize>>,
    /// The values in scope, by their numbers in the file. A region reserves places for all of its own.
    values: Vec<Option<ValueId>>,
    depth: usize,
    tree: Tree,
}

pub fn parse(bytes: &[u8]) -> Result<Tree> {
    let mut file = ByteReader::new(bytes);
    file.take(MAGIC.len())?;
    let mut reader = BytecodeReader { version: file.varint()?, ..BytecodeReader::default() };
    reader.producer = String::from_utf8_lossy(file.terminated()?).escape_debug().collect();
    if reader.version > version::NEWEST {
        return Err(unsupported!(
            "MLIR bytecode version {} is not supported: the newest that can be read is {}",
            reader.version,
            version::NEWEST
        ));
    }
    let mut sections = [None; section::COUNT];
    while !file.is_empty() {
        let (id, data) = file.section()?;
        *sections.get_mut(id).ok_or_else(|| data.damaged("a section is of no known kind"))? = Some(data);
    }
    let find = |id: usize| sections[id].ok_or_else(|| file.damaged("a section is missing"));

    reader.read_strings(find(section::STRINGS)?)?;
    let dialects = reader.read_dialects(find(section::DIALECTS)?)?;
    reader.read_entries(&dialects, find(section::ENTRY_SIZES)?, find(section::ENTRIES)?)?;
    if let Some(mut properties) = sections[section::PROPERTIES] {
        reader.properties = properties.list(ByteReader::sized)?;
    }
    reader.tree.origins.push(Origin::default());
    reader.tree.top_level =
        std::mem::take(&mut reader.block(&mut find(section::IR)?, &mut (0..0))?.operations);
    Ok(reader.tree)
}

impl<'b> BytecodeReader<'b> {
    fn read_strings(&mut self, mut data: ByteReader<'b>) -> Result<()> {
        for size in data.list(ByteReader::count)?.into_iter().rev() {
            let string = data.take(size)?.rest();
            self.strings.push(string.strip_suffix(b"\0").unwrap_or(string));
        }
        Ok(())
    }

    /// A string's index, with a flag if the file's version is at least `flagged_since`.
    fn name(&self, data: &mut ByteReader, flagged_since: u64) -> Result<(&'b str, bool)> {
        let (index, flag) =
            if self.version >= flagged_since { data.flagged()? } else { (data.index()?, false) };
        let name = str::from_utf8(data.look_up(&self.strings, index)?);
        Ok((name.map_err(|_| data.damaged("a name is not UTF-8"))?, flag))
    }

    fn read_dialects(&mut self, mut data: ByteReader<'b>) -> Result<Vec<&'b str>> {
        let dialects = data.list(|data| {
            let (name, has_version) = self.name(data, version::DIALECT_VERSIONS)?;
            if has_version {
                data.section()?;
            }
            Ok(name)
        })?;
        if self.version >= version::OPTIONAL_ARGUMENT_LOCATIONS {
            let _op_count = data.varint()?;
        }
        while !data.is_empty() {
            let dialect = *data.pick(&dialects)?;
            let names = data.list(|data| Ok((dialect, self.name(data, version::PROPERTIES)?.0)))?;
            self.op_names.extend(names);
        }
        Ok(dialects)
    }

    fn read_entries(
        &mut self,
        dialects: &[&'b str],
        mut sizes: ByteReader<'b>,
        mut data: ByteReader<'b>,
    ) -> Result<()> {
        let (attribute_count, _type_count) = (sizes.count()?, sizes.count()?);
        let mut entries = Vec::new();
        while !sizes.is_empty() {
            let dialect = *sizes.pick(dialects)?;
            entries.extend(sizes.list(|sizes| {
                let (size, is_encoded) = sizes.flagged()?;
                Ok(LazyEntry { dialect, data: data.take(size)?, is_text: !is_encoded })
            })?);
        }
        self.type_entries = entries.split_off(attribute_count.min(entries.len()));
        self.attribute_entries = entries;
        self.attributes = vec![None; self.attribute_entries.len()];
        self.origins = vec![None; self.attribute_entries.len()];
        self.types = vec![None; self.type_entries.len()];
        Ok(())
    }

    /// Guards a step that may recurse. It also ends any cycle among entries.
    fn nested<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        ensure!(self.depth < MAX_NESTING, "the program nests more than {MAX_NESTING} deep");
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }
}
