//! A buffer with a type.

use std::sync::Arc;

use wootz_ir::{ElementType, ErrorKind, Failure, Literal, TensorType, random, spliced};
use wootz_runtime::Buffer;

use crate::Result;

/// Row-major elements as generated code needs them: aligned, and with no unused bit set. Clones share them.
#[derive(Clone, Debug)]
pub struct Array {
    pub ty: Arc<TensorType>,
    pub buffer: Buffer,
}

impl Array {
    /// Copies the little-endian bytes of elements. Any byte but 0 is a true `Bool`.
    pub fn from_bytes(ty: Arc<TensorType>, bytes: &[u8]) -> Result<Self> {
        check_size(&ty, bytes)?;
        let mut buffer = Buffer::copy_of(bytes).map_err(Failure::out_of_memory)?;
        normalise(ty.element, buffer.bytes_mut().expect("a new buffer has one holder"));
        Ok(Self { ty, buffer })
    }

    /// An array over the buffer's own bytes, if they are as generated code needs them. Otherwise a copy.
    pub fn from_buffer(ty: TensorType, buffer: Buffer) -> Result<Self> {
        let (element, ty, bytes) = (ty.element, Arc::new(ty), buffer.bytes());
        check_size(&ty, bytes)?;
        let is_aligned = bytes.as_ptr().addr().is_multiple_of(element.real().bytes().max(1));
        let is_normal =
            element.bits() >= 8 || bytes.iter().fold(0, |all, byte| all | byte) >> element.bits() == 0;
        if is_aligned && is_normal { Ok(Self { ty, buffer }) } else { Self::from_bytes(ty, bytes) }
    }

    pub fn from_literal(literal: &Literal) -> Result<Self> {
        Self::from_bytes(literal.ty().clone().into(), literal.bytes())
    }

    /// The [random] state for one run, whose seeded ops are at `positions`.
    pub fn random_state(positions: &[u64]) -> Result<Self> {
        let bytes = Vec::from_iter(random::fresh_state(positions).into_iter().flat_map(u64::to_le_bytes));
        Self::from_bytes(random::state_type(positions.len()).into(), &bytes)
    }

    /// The start of `axis`, as far as the `i32` scalar `length` says.
    pub fn cropped(self, axis: usize, length: &Self) -> Result<Self> {
        let length = length.bytes().first_chunk().map(|&bytes| i32::from_le_bytes(bytes));
        let length = length.and_then(|length| usize::try_from(length).ok());
        let length = length.filter(|&length| length <= self.ty.dims[axis]);
        let length = length.ok_or_else(|| Failure::internal("the length of an axis is outside its bound"))?;
        if length == self.ty.dims[axis] {
            return Ok(self);
        }
        let ty = self.ty.with_dims(&spliced(&self.ty.dims, axis..axis + 1, &[length]));
        let [whole, kept] = [&*self.ty, &ty].map(|ty| ty.with_dims(&ty.dims[axis..]).bytes().max(1));
        let buffer = Buffer::build(ty.bytes(), |bytes| {
            let rows = bytes.chunks_exact_mut(kept).zip(self.bytes().chunks_exact(whole));
            rows.for_each(|(target, row)| target.copy_from_slice(&row[..kept]));
        });
        Ok(Self { ty: ty.into(), buffer: buffer.map_err(Failure::out_of_memory)? })
    }

    pub fn to_literal(&self) -> Result<Literal> {
        literal(&self.ty, self.bytes())
    }

    pub fn bytes(&self) -> &[u8] {
        self.buffer.bytes()
    }
}

impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        self.ty == other.ty && self.bytes() == other.bytes()
    }
}

pub(crate) fn literal(ty: &TensorType, bytes: &[u8]) -> Result<Literal> {
    Literal::from_bytes(ty.clone(), bytes).map_err(|error| error.of_kind(ErrorKind::OutOfMemory))
}

fn check_size(ty: &TensorType, bytes: &[u8]) -> Result<()> {
    let (needed, given) = (ty.bytes(), bytes.len());
    if needed != given {
        return Err(Failure::invalid_argument(format!("a {ty} has {needed} bytes, but {given} were given")));
    }
    Ok(())
}

/// Clears the bits that elements narrower than a byte do not use.
pub fn normalise(element: ElementType, bytes: &mut [u8]) {
    match element.bits() {
        1 => bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0)),
        bits @ 2..8 => bytes.iter_mut().for_each(|byte| *byte &= (1 << bits) - 1),
        _ => {}
    }
}
