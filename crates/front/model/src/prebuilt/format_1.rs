//! Reads the files of Wootz 0.1.
//!
//! After the heading and the checksum come bare fields, in the order in which they are read below. A number takes
//! 8 bytes, a list or a text follows its length, and what may be absent is a list of at most one item.

use std::sync::Arc;

use wootz_artifact::wire::{self, damaged};
use wootz_ir::ElementType::{self, *};
use wootz_ir::{Check, Literal, Prebuilt, SourcePosition, TensorType};
use wootz_source::{Argument, Resource};

use super::{Assigned, PrebuiltFunction, Settled};
use crate::Result;

pub(super) const HEADING: &[u8] = b"wootz executable for a device, format 1\n";

/// A file has a position in this list, so the list never changes.
#[rustfmt::skip]
const ELEMENT_TYPES: [ElementType; 31] = [
    Bool, I2, I4, I8, I16, I32, I64, U2, U4, U8, U16, U32, U64,
    F4E2M1Fn, F6E2M3Fn, F6E3M2Fn, F8E3M4, F8E4M3, F8E4M3Fn, F8E4M3Fnuz, F8E4M3B11Fnuz, F8E5M2, F8E5M2Fnuz, F8E8M0Fnu,
    Bf16, F16, F32, F64, C64, C128, Token,
];

pub(super) fn read(bytes: &[u8]) -> Result<PrebuiltFunction> {
    let fields = &mut Fields { rest: wire::unseal(HEADING, bytes)? };
    Ok(PrebuiltFunction {
        name: fields.text()?,
        parameters: fields.list(Fields::settled)?,
        needs_names: false,
        output_names: fields.list(Fields::text)?,
        outputs: fields.list(Fields::tensor_type)?,
        assignments: fields
            .list(|fields| Ok(Assigned { parameter: fields.number()?, ty: fields.tensor_type()? }))?,
        // No op had a stream of its own.
        seeded_ops: (fields.number::<u64>()? != 0).then_some(0),
        executable: fields.executable()?.into(),
    })
}

struct Fields<'a> {
    rest: &'a [u8],
}

impl<'a> Fields<'a> {
    fn number<N: TryFrom<u64>>(&mut self) -> Result<N> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(damaged)?;
        self.rest = rest;
        u64::from_le_bytes(*bytes).try_into().map_err(|_| damaged())
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.number::<usize>()?;
        self.rest.split_off(..length).ok_or_else(damaged)
    }

    fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.bytes()?).into())
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.number::<u64>()?).map(|_| item(self)).collect()
    }

    fn optional<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Option<T>> {
        Ok(self.list(item)?.pop())
    }

    fn tensor_type(&mut self) -> Result<TensorType> {
        let element = *ELEMENT_TYPES.get(self.number::<usize>()?).ok_or_else(damaged)?;
        Ok(TensorType::new(element, &self.list(Self::number)?))
    }

    fn literal(&mut self) -> Result<Literal> {
        wire::literal(self.tensor_type()?, self.bytes()?)
    }

    fn settled(&mut self) -> Result<Settled> {
        let name = self.text()?;
        let argument = match self.number::<u64>()? {
            0 => Argument::Constant(self.literal()?),
            1 => Argument::Parameter(self.tensor_type()?),
            2 => Argument::Resource(Resource::variable(self.optional(Self::tensor_type)?)),
            _ => return Err(damaged()),
        };
        Ok(Settled { name, argument, initial: self.optional(Self::literal)? })
    }

    fn location(&mut self) -> Result<Arc<SourcePosition>> {
        Ok(SourcePosition::new(self.text()?, self.number()?, self.number()?))
    }

    fn check(&mut self) -> Result<Check> {
        Ok(Check { message: self.text()?.into(), location: self.optional(Self::location)? })
    }

    fn executable(&mut self) -> Result<Prebuilt> {
        Ok(Prebuilt {
            target: self.text()?,
            donations: self.list(|fields| Ok((fields.number()?, fields.number()?)))?,
            checks: self.list(Self::check)?,
            code: self.bytes()?.into(),
        })
    }
}
