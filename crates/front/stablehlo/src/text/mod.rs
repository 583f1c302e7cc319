//! Reads MLIR's text form, and XLA's. Tokens depend on context (`2x3xf32`), so there is no separate lexer.

mod attributes;
mod cursor;
mod custom;
mod dense;
pub mod hlo;
mod locations;
mod meshes;
mod operations;
mod structured;
mod types;

use rustc_hash::FxHashMap;

use self::locations::Locations;
use self::operations::NamesInScope;
use crate::Result;
use crate::attribute::Attribute;
use crate::tree::Tree;
use crate::types::{ExpansionLimit, Type};

#[derive(Default)]
struct Parser<'t> {
    text: &'t str,
    /// Always at the start of a token or at the end: whatever consumes one skips the space after it.
    offset: usize,
    depth: usize,
    tree: Tree,
    names: NamesInScope<'t>,
    locations: Locations<'t>,
    attribute_aliases: FxHashMap<&'t str, Attribute>,
    type_aliases: FxHashMap<&'t str, Type>,
    /// The hexadecimal blobs at the end of the file, once one is needed.
    resources: Option<FxHashMap<String, &'t str>>,
}

/// The text in `bytes`, without a byte-order mark.
pub fn decode<'t>(file: &str, bytes: &'t [u8]) -> Result<&'t str> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    str::from_utf8(bytes).map_err(|error| {
        let message = invalid!("the file is neither UTF-8 text nor MLIR bytecode");
        message.at(error.valid_up_to()).in_text(file, &String::from_utf8_lossy(&bytes[..error.valid_up_to()]))
    })
}

pub fn parse(text: &str) -> Result<Tree> {
    let mut parser = Parser { text, ..Parser::default() };
    parser.file().map_err(|error| error.at(parser.offset))?;
    parser.tree.origins = parser.locations.resolve()?;
    Ok(parser.tree)
}

pub fn parse_type(text: &str) -> Result<Type> {
    Parser { text, ..Parser::default() }.ty()
}

impl Parser<'_> {
    fn file(&mut self) -> Result<()> {
        self.advance(0);
        while let Some(next) = self.peek() {
            match next {
                b'#' => self.attribute_alias()?,
                b'!' => {
                    let name = self.sigil_name(b'!')?;
                    self.expect("=")?;
                    let ty = self.ty()?;
                    ty.check_size(&mut ExpansionLimit::new(), 0)?;
                    self.type_aliases.insert(name, ty);
                }
                b'{' => drop(self.metadata()?),
                _ => {
                    let operation = self.operation()?;
                    self.tree.top_level.push(operation);
                }
            }
        }
        Ok(())
    }

    fn attribute_alias(&mut self) -> Result<()> {
        let name = self.sigil_name(b'#')?;
        self.expect("=")?;
        if let Some(location) = self.optional_location()? {
            self.locations.define_alias(name, location);
        } else {
            let attribute = self.attribute()?;
            attribute.check_size(&mut ExpansionLimit::new(), 0)?;
            self.attribute_aliases.insert(name, attribute);
        }
        Ok(())
    }
}
