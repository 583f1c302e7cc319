//! Bytes, varints and sections.

use wootz_ir::ElementType;

use crate::{Error, Result};

/// A part of the file that is read from the front.
#[derive(Clone, Copy)]
pub(super) struct ByteReader<'b> {
    rest: &'b [u8],
    /// Where `rest` is in the file.
    pub offset: usize,
}

impl<'b> ByteReader<'b> {
    pub fn new(file: &'b [u8]) -> Self {
        Self { rest: file, offset: 0 }
    }

    pub fn rest(self) -> &'b [u8] {
        self.rest
    }

    pub fn is_empty(self) -> bool {
        self.rest.is_empty()
    }

    pub fn damaged(self, how: &str) -> Error {
        invalid!("the bytecode is damaged near byte {}: {how}", self.offset)
    }

    pub fn take(&mut self, length: usize) -> Result<Self> {
        let (taken, rest) =
            self.rest.split_at_checked(length).ok_or_else(|| self.damaged("it ends too soon"))?;
        let taken = Self { rest: taken, offset: self.offset };
        *self = Self { rest, offset: self.offset + length };
        Ok(taken)
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?.rest[0])
    }

    /// The bytes up to a zero.
    pub fn terminated(&mut self) -> Result<&'b [u8]> {
        let length = self.rest.iter().position(|&byte| byte == 0).unwrap_or(self.rest.len());
        Ok(&self.take(length + 1)?.rest[..length])
    }

    /// The trailing zeros of the first byte count the bytes that follow it.
    pub fn varint(&mut self) -> Result<u64> {
        let first = self.byte()?;
        let more = first.trailing_zeros();
        let high =
            self.take(more as usize)?.rest.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte));
        Ok(((high << 8 | u128::from(first)) >> (more + 1).min(8)) as u64)
    }

    /// A varint with the sign in its lowest bit.
    pub fn signed(&mut self) -> Result<i64> {
        let value = self.varint()?;
        Ok((value >> 1) as i64 ^ -((value & 1) as i64))
    }

    /// The bits of a scalar.
    pub fn scalar(&mut self, element: ElementType) -> Result<u128> {
        Ok(if element.bits() <= 8 { self.byte()?.into() } else { self.signed()? as u128 })
    }

    pub fn index(&mut self) -> Result<usize> {
        Ok(self.varint()?.try_into().unwrap_or(usize::MAX))
    }

    /// A varint, and the flag in its lowest bit.
    pub fn flagged(&mut self) -> Result<(usize, bool)> {
        self.index().map(|value| (value >> 1, value & 1 == 1))
    }

    /// A number of things to come, each of a byte or more.
    pub fn count(&mut self) -> Result<usize> {
        let count = self.index()?;
        if count <= self.rest.len() { Ok(count) } else { Err(self.damaged("it ends too soon")) }
    }

    /// A length, and that many bytes.
    pub fn sized(&mut self) -> Result<Self> {
        let length = self.index()?;
        self.take(length)
    }

    /// A count, and that many items.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    pub fn look_up<T>(self, table: &[T], index: usize) -> Result<&T> {
        table.get(index).ok_or_else(|| self.damaged("an index is out of range"))
    }

    /// The item of `table` whose index is next.
    pub fn pick<'t, T>(&mut self, table: &'t [T]) -> Result<&'t T> {
        let index = self.index()?;
        self.look_up(table, index)
    }

    /// A section's kind and its data.
    pub fn section(&mut self) -> Result<(usize, Self)> {
        const IS_ALIGNED: u8 = 0x80;
        let (id, length) = (self.byte()?, self.index()?);
        if id & IS_ALIGNED != 0 {
            let start = self.index().map(|alignment| self.offset.checked_next_multiple_of(alignment))?;
            self.take(start.map_or(usize::MAX, |start| start - self.offset))?;
        }
        Ok(((id & !IS_ALIGNED).into(), self.take(length)?))
    }
}
