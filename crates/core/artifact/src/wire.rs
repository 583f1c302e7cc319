//! The encoding of `.wootz` files, cache entries and serialised executables.
//!
//! Each is a line that names its kind, the CRC-32 of the rest, and one protobuf message. The checksum catches
//! damage, not malice. Users keep files with the messages below in them, so a tag is never changed or used again,
//! and nothing is stored by its position in one of our enums.

use std::sync::Arc;

use prost::Message;
use wootz_ir::{self as ir, ErrorKind, Failure};

pub type Result<T> = std::result::Result<T, Failure>;

const CHECKSUM_BYTES: usize = size_of::<u32>();

pub fn seal(heading: &[u8], message: &impl Message) -> Vec<u8> {
    let start = heading.len() + CHECKSUM_BYTES;
    let mut bytes = Vec::with_capacity(start + message.encoded_len());
    bytes.extend(heading.iter().chain(&[0; CHECKSUM_BYTES]));
    message.encode(&mut bytes).expect("a vector grows as needed");
    let checksum = crc32fast::hash(&bytes[start..]);
    bytes[heading.len()..start].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

/// What follows the heading and the checksum, if both are right.
pub fn unseal<'a>(heading: &[u8], bytes: &'a [u8]) -> Result<&'a [u8]> {
    let foreign = || Failure::invalid_argument("these bytes are not an executable that Wootz saved");
    let (checksum, body) =
        bytes.strip_prefix(heading).and_then(<[u8]>::split_first_chunk).ok_or_else(foreign)?;
    if u32::from_le_bytes(*checksum) == crc32fast::hash(body) { Ok(body) } else { Err(damaged()) }
}

pub fn decode<M: Message + Default>(body: &[u8]) -> Result<M> {
    M::decode(body).map_err(|_| damaged())
}

pub fn damaged() -> Failure {
    Failure::invalid_argument("the saved executable is damaged")
}

/// A message that stands for a `Value`.
pub trait Encodes<Value>: Sized {
    fn of(value: &Value) -> Self;

    fn read(self) -> Result<Value>;

    fn of_each<'v>(values: impl IntoIterator<Item = &'v Value>) -> Vec<Self>
    where
        Value: 'v,
    {
        values.into_iter().map(Self::of).collect()
    }
}

pub fn read_each<Value, List: FromIterator<Value>>(messages: Vec<impl Encodes<Value>>) -> Result<List> {
    messages.into_iter().map(Encodes::read).collect()
}

pub fn read_optional<Value>(message: Option<impl Encodes<Value>>) -> Result<Option<Value>> {
    message.map(Encodes::read).transpose()
}

pub fn read_required<Value>(message: Option<impl Encodes<Value>>) -> Result<Value> {
    message.ok_or_else(damaged)?.read()
}

impl Encodes<usize> for u64 {
    fn of(size: &usize) -> Self {
        *size as u64
    }

    fn read(self) -> Result<usize> {
        self.try_into().map_err(|_| damaged())
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct TensorType {
    /// As StableHLO spells it.
    #[prost(string, tag = "1")]
    element: String,
    #[prost(uint64, repeated, tag = "2")]
    dims: Vec<u64>,
}

impl Encodes<ir::TensorType> for TensorType {
    fn of(ty: &ir::TensorType) -> Self {
        Self { element: ty.element.name().into(), dims: Encodes::of_each(&ty.dims) }
    }

    fn read(self) -> Result<ir::TensorType> {
        let Some(&element) = ir::ElementType::ALL.iter().find(|element| element.name() == self.element)
        else {
            let name = self.element.escape_debug();
            return Err(Failure::unsupported(format!(
                "its element type `{name}` is of a later version of Wootz"
            )));
        };
        Ok(ir::TensorType { element, dims: read_each(self.dims)? })
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct Literal {
    #[prost(message, optional, tag = "1")]
    ty: Option<TensorType>,
    /// Row-major and little-endian. An element narrower than a byte fills the low bits of one.
    #[prost(bytes = "vec", tag = "2")]
    elements: Vec<u8>,
}

impl Encodes<ir::Literal> for Literal {
    fn of(literal: &ir::Literal) -> Self {
        Self { ty: Some(Encodes::of(literal.ty())), elements: literal.bytes().into() }
    }

    fn read(self) -> Result<ir::Literal> {
        literal(read_required(self.ty)?, &self.elements)
    }
}

/// The literal with stored elements.
pub fn literal(ty: ir::TensorType, elements: &[u8]) -> Result<ir::Literal> {
    if ty.bytes() != elements.len() {
        return Err(damaged());
    }
    ir::Literal::from_bytes(ty, elements).map_err(|error| error.of_kind(ErrorKind::OutOfMemory))
}

#[derive(Clone, PartialEq, Message)]
pub struct Location {
    #[prost(string, tag = "1")]
    file: String,
    #[prost(uint32, tag = "2")]
    line: u32,
    #[prost(uint32, tag = "3")]
    column: u32,
    #[prost(string, optional, tag = "4")]
    scope: Option<String>,
}

impl Encodes<Arc<ir::SourcePosition>> for Location {
    fn of(source: &Arc<ir::SourcePosition>) -> Self {
        let scope = source.scope.as_deref().map(String::from);
        Self { file: source.file.to_string(), line: source.line, column: source.column, scope }
    }

    fn read(self) -> Result<Arc<ir::SourcePosition>> {
        let Self { file, line, column, scope } = self;
        Ok(Arc::new(ir::SourcePosition { file: file.into(), line, column, scope: scope.map(Arc::from) }))
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct Check {
    #[prost(string, tag = "1")]
    message: String,
    #[prost(message, optional, tag = "2")]
    location: Option<Location>,
}

impl Encodes<ir::Check> for Check {
    fn of(check: &ir::Check) -> Self {
        Self { message: check.message.to_string(), location: check.location.as_ref().map(Encodes::of) }
    }

    fn read(self) -> Result<ir::Check> {
        Ok(ir::Check { message: self.message.into(), location: read_optional(self.location)? })
    }
}

/// A parameter and the result that takes its buffer, or a sender and its receiver.
#[derive(Clone, PartialEq, Message)]
pub struct Pair {
    #[prost(uint64, tag = "1")]
    from: u64,
    #[prost(uint64, tag = "2")]
    to: u64,
}

impl Encodes<(usize, usize)> for Pair {
    fn of((from, to): &(usize, usize)) -> Self {
        Self { from: Encodes::of(from), to: Encodes::of(to) }
    }

    fn read(self) -> Result<(usize, usize)> {
        Ok((self.from.read()?, self.to.read()?))
    }
}
