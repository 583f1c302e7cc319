//! Decodes the attributes of the `vhlo` and `builtin` dialects, and locations.

use std::sync::Arc;

use wootz_ir::{ElementType, Literal, TensorType};

use super::stream::ByteReader;
use super::types::NONE;
use super::{BytecodeReader, LazyEntry};
use crate::Result;
use crate::attribute::{Attribute, Attributes};
use crate::tree::Origin;
use crate::types::{ExpansionLimit, Type};

/// The cases of VHLO's enumerations, by the attribute's code.
fn cases(code: u64) -> Option<&'static [&'static str]> {
    Some(match code {
        3 => &["EQ", "NE", "GE", "GT", "LE", "LT"],
        4 => &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"],
        7 => &["FFT", "IFFT", "RFFT", "IRFFT"],
        11 => &["DEFAULT", "HIGH", "HIGHEST"],
        12 => &["DEFAULT", "THREE_FRY", "PHILOX"],
        13 => &["INVALID", "UNIFORM", "NORMAL"],
        16 => &["TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"],
        19 => &["DEFAULT", "HIGHEST", "TOLERANCE"],
        _ => return None,
    })
}

fn record<const N: usize>(fields: [(&'static str, Attribute); N]) -> Attribute {
    let mut entries = Attributes::new();
    fields.into_iter().for_each(|(name, value)| entries.insert(name, value));
    Attribute::Dictionary(entries.into())
}

impl BytecodeReader<'_> {
    /// The attribute whose index is next.
    pub(super) fn attribute(&mut self, data: &mut ByteReader) -> Result<Attribute> {
        let index = data.index()?;
        self.attribute_at(index, *data)
    }

    pub(super) fn attribute_at(&mut self, index: usize, from: ByteReader) -> Result<Attribute> {
        if let Some(attribute) = from.look_up(&self.attributes, index)? {
            return Ok(attribute.clone());
        }
        let entry = self.attribute_entries[index];
        let attribute = self.nested(|reader| reader.decode_attribute(entry))?;
        attribute.check_size(&mut ExpansionLimit::new(), 0)?;
        Ok(self.attributes[index].insert(attribute).clone())
    }

    /// The string attribute whose index is next.
    fn text(&mut self, data: &mut ByteReader) -> Result<Arc<str>> {
        match self.attribute(data)? {
            Attribute::String(bytes) => Ok(String::from_utf8_lossy(&bytes).into()),
            _ => Err(data.damaged("a name is not a string")),
        }
    }

    fn decode_attribute(&mut self, LazyEntry { dialect, mut data, is_text }: LazyEntry) -> Result<Attribute> {
        if is_text || !matches!(dialect, "vhlo" | "builtin") {
            return Ok(Attribute::Opaque);
        }
        let (code, data) = (data.varint()?, &mut data);
        if let Some(cases) = cases(code).filter(|_| dialect == "vhlo") {
            return Ok(Attribute::string(data.pick(cases)?));
        }
        let integers = |data: &mut ByteReader| {
            data.list(ByteReader::signed).map(|values| Attribute::Integers(values.into()))
        };
        let float = |data: &mut ByteReader| {
            data.scalar(ElementType::F64).map(|bits| Attribute::number(ElementType::F64, bits))
        };
        Ok(match (dialect, code) {
            ("vhlo", 1) | ("builtin", 0) => Attribute::List(data.list(|data| self.attribute(data))?.into()),
            ("vhlo", 6) | ("builtin", 1) => {
                let mut entries = Attributes::new();
                for _ in 0..data.count()? {
                    entries.insert(self.text(data)?.to_string(), self.attribute(data)?);
                }
                Attribute::Dictionary(entries.into())
            }
            ("vhlo", 14) | ("builtin", 2 | 3) => Attribute::string(data.pick(&self.strings)?),
            ("vhlo", 8 | 9) | ("builtin", 8 | 9) => match self.ty(data)? {
                Type::Element(element) => Attribute::number(element, data.scalar(element)?),
                other => {
                    Attribute::Unreadable(unsupported!("numbers of type {other} are not supported").into())
                }
            },
            ("vhlo", 15) | ("builtin", 18) => {
                Attribute::tensor(&self.ty(data)?, |ty| Attribute::from_blob(ty, data.sized()?.rest()))?
            }
            ("vhlo", 17) | ("builtin", 6) => match self.ty(data)? {
                Type::Unsupported(what) if *what == *NONE => Attribute::Opaque,
                ty => Attribute::Type(ty),
            },

            ("vhlo", 2) => Attribute::boolean(data.varint()? != 0),
            // The version of a custom call's interface, which text gives as a number.
            ("vhlo", 5) => Attribute::number(ElementType::I32, data.varint()?.into()),
            ("vhlo", 10) => record([
                ("output_tuple_indices", integers(data)?),
                ("operand_index", Attribute::Integer(data.signed()?)),
                ("operand_tuple_indices", integers(data)?),
            ]),
            ("vhlo", 20) => record([
                ("atol", float(data)?),
                ("rtol", float(data)?),
                ("ulps", Attribute::Integer(data.signed()?)),
                ("mode", self.attribute(data)?),
            ]),
            // Bounds.
            ("vhlo", 18) => integers(data)?,
            // Meshes.
            ("vhlo", 21..=25) => Attribute::Opaque,

            ("builtin", 4) => self.attribute(data)?,
            ("builtin", 7) => Attribute::boolean(true),
            ("builtin", 17) => {
                let Type::Element(element) = self.ty(data)? else { return Ok(Attribute::Opaque) };
                let ty = TensorType::new(element, &[data.index()?]);
                Attribute::Dense(Literal::from_bytes(ty, data.sized()?.rest())?)
            }
            _ => {
                let error = unsupported!(
                    "{dialect} attributes with code {code}, from {}, are not supported",
                    self.producer
                );
                Attribute::Unreadable(error.into())
            }
        })
    }

    /// The location whose index is next, as an index into the tree's origins.
    pub(super) fn location(&mut self, data: &mut ByteReader) -> Result<usize> {
        let index = data.index()?;
        if let Some(origin) = data.look_up(&self.origins, index)? {
            return Ok(*origin);
        }
        let entry = self.attribute_entries[index];
        let origin = self.nested(|reader| reader.decode_location(entry))?;
        self.tree.origins.push(origin);
        Ok(*self.origins[index].insert(self.tree.origins.len() - 1))
    }

    /// Of a call stack, this keeps the innermost frame; of fused locations, the first.
    fn decode_location(&mut self, LazyEntry { dialect, mut data, is_text }: LazyEntry) -> Result<Origin> {
        const CALL_SITE: u64 = 10;
        const POSITION: u64 = 11;
        const FUSED: u64 = 12;
        const FUSED_WITH_METADATA: u64 = 13;
        const NAMED: u64 = 14;
        const RANGE: u64 = 22;
        if is_text || dialect != "builtin" {
            return Ok(Origin::default());
        }
        let (code, data) = (data.varint()?, &mut data);
        let inner = |reader: &mut Self, data: &mut ByteReader| {
            reader.location(data).map(|origin| reader.tree.origins[origin].clone())
        };
        Ok(match code {
            CALL_SITE => inner(self, data)?,
            FUSED | FUSED_WITH_METADATA if data.count()? > 0 => inner(self, data)?,
            NAMED => Origin { name: Some(self.text(data)?), source: inner(self, data)?.source },
            POSITION | RANGE => {
                let file = self.text(data)?;
                let numbers = if code == RANGE {
                    data.list(ByteReader::varint)?
                } else {
                    vec![data.varint()?, data.varint()?]
                };
                let [line, column] = [0, 1].map(|at| numbers.get(at).map_or(0, |&number| number as u32));
                Origin { name: None, source: Some(wootz_ir::SourcePosition::new(file, line, column)) }
            }
            _ => Origin::default(),
        })
    }
}
