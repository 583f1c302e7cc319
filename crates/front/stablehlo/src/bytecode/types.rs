//! Decodes the types of the `vhlo` and `builtin` dialects.

use std::sync::Arc;

use wootz_ir::{Dims, ElementKind, ElementType, TensorType};

use super::stream::ByteReader;
use super::{BytecodeReader, LazyEntry};
use crate::types::{ExpansionLimit, Type, UNKNOWN};
use crate::{Result, text};

fn vhlo_element(code: u64) -> Option<ElementType> {
    use ElementType::*;
    Some(match code {
        0 => Bool,
        2 => Bf16,
        3 => F16,
        4 => F32,
        5 => F64,
        6 => F8E4M3Fn,
        7 => F8E5M2,
        10 => I4,
        11 => I8,
        12 => I16,
        13 => I32,
        9 | 14 => I64,
        15 => U4,
        16 => U8,
        17 => U16,
        18 => U32,
        19 => U64,
        27 => F8E4M3Fnuz,
        28 => F8E5M2Fnuz,
        29 => F8E4M3B11Fnuz,
        31 => I2,
        32 => U2,
        35 => F8E4M3,
        36 => F8E3M4,
        37 => F4E2M1Fn,
        38 => F6E2M3Fn,
        39 => F6E3M2Fn,
        40 => F8E8M0Fnu,
        _ => return None,
    })
}

fn builtin_element(code: u64) -> Option<ElementType> {
    use ElementType::*;
    Some(match code {
        1 => I64,
        3 => Bf16,
        4 => F16,
        5 => F32,
        6 => F64,
        22 => F8E5M2,
        23 => F8E4M3,
        24 => F8E4M3Fn,
        25 => F8E5M2Fnuz,
        26 => F8E4M3Fnuz,
        27 => F8E4M3B11Fnuz,
        28 => F8E3M4,
        29 => F4E2M1Fn,
        30 => F6E2M3Fn,
        31 => F6E3M2Fn,
        32 => F8E8M0Fnu,
        _ => return None,
    })
}

/// What stands in VHLO for an absent attribute of a dot algorithm.
pub(super) const NONE: &str = "values of type none";

impl BytecodeReader<'_> {
    /// The type whose index is next.
    pub(super) fn ty(&mut self, data: &mut ByteReader) -> Result<Type> {
        let index = data.index()?;
        self.type_at(index, *data)
    }

    pub(super) fn type_at(&mut self, index: usize, from: ByteReader) -> Result<Type> {
        if let Some(ty) = from.look_up(&self.types, index)? {
            return Ok(ty.clone());
        }
        let entry = self.type_entries[index];
        let ty = self.nested(|reader| reader.decode_type(entry))?;
        ty.check_size(&mut ExpansionLimit::new(), 0)?;
        Ok(self.types[index].insert(ty).clone())
    }

    fn type_list(&mut self, data: &mut ByteReader) -> Result<Arc<[Type]>> {
        Ok(data.list(|data| self.ty(data))?.into())
    }

    fn decode_type(&mut self, LazyEntry { dialect, mut data, is_text }: LazyEntry) -> Result<Type> {
        if is_text {
            return text::parse_type(&String::from_utf8_lossy(data.terminated()?));
        }
        let code = data.varint()?;
        let element = match dialect {
            "vhlo" => vhlo_element(code),
            "builtin" => builtin_element(code),
            _ => None,
        };
        if let Some(element) = element {
            return Ok(Type::Element(element));
        }
        let data = &mut data;
        Ok(match (dialect, code) {
            ("vhlo", 1) | ("builtin", 9) => Type::complex(self.ty(data)?),
            ("vhlo", 8) | ("builtin", 2) => {
                Type::Function { inputs: self.type_list(data)?, results: self.type_list(data)? }
            }
            ("vhlo", 20) | ("builtin", 13) => {
                let dims: Dims = data.list(size)?.into();
                Type::tensor(self.ty(data)?, Some(&dims))?
            }
            ("vhlo", 21) | ("builtin", 14) => {
                let (encoding, dims) = (self.attribute(data)?, Dims::from(data.list(size)?));
                Type::tensor(self.ty(data)?, Some(&dims))?.encoded(&encoding)?
            }
            ("vhlo", 23) | ("builtin", 15) => Type::Tuple(self.type_list(data)?),
            ("vhlo", 25) | ("builtin", 18) => Type::tensor(self.ty(data)?, None)?,
            ("vhlo", 22) | ("stablehlo", 0) => Type::Tensor(TensorType::token()),
            ("vhlo", 24 | 30) => Type::unsupported("quantised types"),
            ("vhlo", 33) | ("builtin", 12) => Type::unsupported(NONE),
            ("vhlo", 34) | ("builtin", 21) => Type::unsupported(crate::types::TF32),
            ("vhlo", 41) => Type::unsupported("memref types"),
            ("vhlo", 42) => Type::unsupported("futures"),
            ("builtin", 0) => integer_type(data.varint()?),

            _ => Type::unsupported(format!("{dialect} types with code {code}, from {},", self.producer)),
        })
    }
}

fn size(data: &mut ByteReader) -> Result<usize> {
    match data.signed()? {
        i64::MIN => Ok(UNKNOWN),
        size => size.try_into().map_err(|_| data.damaged("a size is negative")),
    }
}

/// The two lowest bits give the sign, and the rest the width.
fn integer_type(encoded: u64) -> Type {
    let bits = u32::try_from(encoded >> 2).unwrap_or(u32::MAX);
    let kind = if encoded & 3 == 2 { ElementKind::Unsigned } else { ElementKind::Signed };
    let element = if bits == 1 { Some(ElementType::Bool) } else { ElementType::integer(kind, bits) };
    element.map_or_else(|| Type::unsupported(format!("elements of type i{bits}")), Type::Element)
}
