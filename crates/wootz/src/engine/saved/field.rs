//! How each part of a saved executable is written: numbers in 8 bytes, and lists after their lengths.

use std::collections::BTreeMap;
use std::sync::Arc;

use wootz_abi::{Allocation, Role};
use wootz_ir::{Attribute, CustomCall, Dims, ElementType, Literal, Op, Route, Source, TensorType};
use wootz_plan::{Check, HostCall, KernelInfo};
use wootz_runtime::Buffer;
use wootz_vir::Isa;

use crate::array::literal;
use crate::{Error, Result};

pub(crate) trait Field: Sized {
    fn write(&self, out: &mut Vec<u8>);
    fn read(reader: &mut Reader) -> Result<Self>;
}

/// The bytes that are still to be read.
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = usize::read(self)?;
        self.0.split_off(..length).ok_or_else(damaged)
    }

    fn list<T: Field, List: FromIterator<T>>(&mut self) -> Result<List> {
        (0..usize::read(self)?).map(|_| T::read(self)).collect()
    }
}

pub(crate) fn damaged() -> Error {
    Error::invalid_argument("the saved executable is damaged")
}

pub(crate) fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    bytes.len().write(out);
    out.extend_from_slice(bytes);
}

fn write_list(items: &[impl Field], out: &mut Vec<u8>) {
    items.len().write(out);
    items.iter().for_each(|item| item.write(out));
}

/// A type, by an expression that writes it and one that reads it.
macro_rules! field {
    ($(<$($generic:ident),*>)? for $type:ty, |$value:tt, $out:ident| $write:expr, |$reader:ident| $read:expr) => {
        impl$(<$($generic: Field),*>)? Field for $type {
            fn write(&self, $out: &mut Vec<u8>) {
                let $value = self;
                $write
            }

            fn read($reader: &mut Reader) -> Result<Self> {
                $read
            }
        }
    };
}

/// A struct, field by field.
macro_rules! fields {
    ($type:ident { $($field:ident),* }) => {
        impl Field for $type {
            fn write(&self, out: &mut Vec<u8>) {
                $(self.$field.write(out);)*
            }

            fn read(reader: &mut Reader) -> Result<Self> {
                Ok(Self { $($field: Field::read(reader)?),* })
            }
        }
    };
}
pub(crate) use fields;

/// An enum, as a number and then the variant's fields.
macro_rules! variants {
    ($type:ty { $($tag:literal: $variant:ident $(($only:ident))? $({ $($field:ident),* })?),* $(,)? } $(else $rest:expr)?) => {
        impl Field for $type {
            fn write(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant $(($only))? $({ $($field),* })? => {
                        u64::write(&$tag, out);
                        $($only.write(out);)?
                        $($($field.write(out);)*)?
                    })*
                    $(_ => $rest,)?
                }
            }

            fn read(reader: &mut Reader) -> Result<Self> {
                match u64::read(reader)? {
                    $($tag => {
                        $(let $only = Field::read(reader)?;)?
                        $($(let $field = Field::read(reader)?;)*)?
                        Ok(Self::$variant $(($only))? $({ $($field),* })?)
                    })*
                    _ => Err(damaged()),
                }
            }
        }
    };
}
pub(crate) use variants;

impl Field for u64 {
    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.to_le_bytes());
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        let (bytes, rest) = reader.0.split_first_chunk().ok_or_else(damaged)?;
        reader.0 = rest;
        Ok(Self::from_le_bytes(*bytes))
    }
}

impl Field for Attribute {
    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Bytes(bytes) => (0u64.write(out), write_bytes(bytes, out)),
            Self::Literal(literal) => (1u64.write(out), literal.write(out)),
            Self::Dictionary(entries) => (2u64.write(out), entries.write(out)),
        };
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        Ok(match u64::read(reader)? {
            0 => Self::Bytes(reader.bytes()?.into()),
            1 => Self::Literal(Field::read(reader)?),
            2 => Self::Dictionary(Field::read(reader)?),
            _ => return Err(damaged()),
        })
    }
}

field!(for usize, |n, out| (*n as u64).write(out), |r| Ok(u64::read(r)? as usize));
field!(for u32, |n, out| u64::from(*n).write(out), |r| Ok(u64::read(r)? as u32));
field!(for bool, |flag, out| u64::from(*flag).write(out), |r| Ok(u64::read(r)? != 0));
field!(for String, |text, out| write_bytes(text.as_bytes(), out),
    |r| Ok(String::from_utf8_lossy(r.bytes()?).into()));
field!(for Arc<str>, |text, out| write_bytes(text.as_bytes(), out), |r| Ok(String::read(r)?.into()));
field!(<T> for Arc<T>, |value, out| T::write(value, out), |r| Ok(T::read(r)?.into()));
field!(<T> for Arc<[T]>, |items, out| write_list(items, out), |r| r.list::<T, _>());
field!(<T> for Box<[T]>, |items, out| write_list(items, out), |r| r.list::<T, _>());
field!(<T> for Vec<T>, |items, out| write_list(items, out), |r| r.list::<T, _>());
field!(<T> for Option<T>, |item, out| write_list(item.as_slice(), out), |r| Ok(Vec::read(r)?.pop()));
field!(<A, B> for (A, B), |(a, b), out| { a.write(out); b.write(out) }, |r| Ok((A::read(r)?, B::read(r)?)));
field!(for BTreeMap<String, Attribute>, |entries, out| Vec::from_iter(entries.clone()).write(out),
    |r| r.list());
field!(for Dims, |dims, out| write_list(dims, out), |r| r.list());
field!(for ElementType, |element, out| (*element as usize).write(out),
    |r| Self::ALL.get(usize::read(r)?).copied().ok_or_else(damaged));
field!(for Literal, |value, out| { value.ty().write(out); write_bytes(value.bytes(), out) },
    |r| literal(&Field::read(r)?, r.bytes()?));
field!(for Buffer, |buffer, out| write_bytes(buffer.bytes(), out),
    |r| Self::copy_of(r.bytes()?).map_err(Error::out_of_memory));

fields!(Allocation { role, bytes });
fields!(Check { message, location });
fields!(CustomCall { target, results, has_effects, aliases, attributes, logical_dims });
fields!(HostCall { op, operands, results, location });
fields!(KernelInfo { name, location, flops, bytes });
fields!(Source { file, line, column });
fields!(TensorType { element, dims });

variants!(Isa { 0: Sse2, 1: Avx2, 2: Avx512, 3: Neon });
variants!(Role {
    0: Parameter(number),
    1: Result(number),
    2: Donated { parameter, result },
    3: Constant(number),
    4: Scratch,
});
variants!(Route { 0: Stack(groups), 1: Deal(groups), 2: Sum(groups), 3: Send(pairs) });
variants!(Op { 0: Infeed { types }, 1: Outfeed, 2: CustomCall(call), 3: Rank, 4: Exchange(routes) } else unreachable!("it is no host call"));
