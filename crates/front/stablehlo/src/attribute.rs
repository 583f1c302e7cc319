//! The constants that configure an op, and typed access to them.

use std::borrow::Cow;
use std::sync::Arc;

use wootz_ir::{Dims, ElementType, Literal, TensorType};

use crate::types::{ExpansionLimit, Type, UNKNOWN};
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    /// An `i64`.
    Integer(i64),
    /// A list of `i64`.
    Integers(Arc<[i64]>),
    /// A boolean, or a number of any other type.
    Scalar(Literal),
    /// A string, a symbol, or a case of an enumeration.
    String(Arc<[u8]>),
    Dense(Literal),
    /// A tensor of two or more elements that is written as one.
    Splat(Literal, Dims),
    List(Arc<[Attribute]>),
    Dictionary(Arc<Attributes>),
    Type(Type),
    /// One that takes no part in a program's meaning, or says that another is absent.
    Opaque,
    /// One whose value cannot be had, which is an error only if it is needed.
    Unreadable(Arc<Error>),
}

impl Attribute {
    pub fn string(text: impl AsRef<[u8]>) -> Self {
        Self::String(text.as_ref().into())
    }

    pub fn boolean(value: bool) -> Self {
        Self::Scalar(Literal::scalar(value))
    }

    pub fn number(element: ElementType, bits: u128) -> Self {
        match element {
            ElementType::I64 => Self::Integer(bits as i64),
            _ => Self::Scalar(Literal::from_bits(element, bits)),
        }
    }

    /// Makes a tensor attribute by `read`, if `ty` is one that a constant can have.
    pub fn tensor(ty: &Type, read: impl FnOnce(&TensorType) -> Result<Self>) -> Result<Self> {
        match ty {
            Type::Tensor(ty) if !ty.dims.contains(&UNKNOWN) && ty.element != ElementType::Token => read(ty),
            Type::Unsupported(what) => Ok(Self::Unreadable(unsupported!("{what} are not supported").into())),
            _ => Err(invalid!("a constant must be a tensor of known shape, but is a {ty}")),
        }
    }

    pub fn missing_resource(name: &str) -> Self {
        Self::Unreadable(Arc::new(match name {
            "__elided__" => invalid!(
                "its data was elided when the program was printed; print it in full, or save it as bytecode"
            ),
            _ => invalid!("the file does not hold the resource `{name}`"),
        }))
    }

    pub fn splat(scalar: Literal, ty: &TensorType) -> Result<Self> {
        Ok(match ty.count() {
            count @ 0..=1 => Self::Dense(Literal::from_bytes(ty.clone(), &scalar.bytes().repeat(count))?),
            _ => Self::Splat(scalar, ty.dims.clone()),
        })
    }

    /// The tensor that MLIR stores as `bytes`: all its elements, or one for all. Booleans may be packed.
    pub fn from_blob(ty: &TensorType, bytes: &[u8]) -> Result<Self> {
        let is_packed =
            ty.element == ElementType::Bool && ty.count() > 1 && bytes.len() == ty.count().div_ceil(8);
        if is_packed && !matches!(bytes, [0x00 | 0xff]) {
            let unpack = |elements: &mut [u8]| {
                elements
                    .iter_mut()
                    .enumerate()
                    .for_each(|(at, element)| *element = bytes[at / 8] >> (at % 8) & 1);
            };
            Ok(Self::Dense(Literal::build(ty.clone(), unpack)?))
        } else if bytes.len() == ty.element.bytes() {
            Self::splat(Literal::from_bytes(TensorType::scalar(ty.element), bytes)?, ty)
        } else {
            Ok(Self::Dense(Literal::from_bytes(ty.clone(), bytes)?))
        }
    }

    pub fn check_size(&self, budget: &mut ExpansionLimit, depth: usize) -> Result<()> {
        budget.spend(depth)?;
        match self {
            Self::List(items) => items.iter().try_for_each(|item| item.check_size(budget, depth + 1)),
            Self::Dictionary(entries) => {
                entries.iter().try_for_each(|(_, item)| item.check_size(budget, depth + 1))
            }
            _ => Ok(()),
        }
    }
}

/// A Rust value that an attribute can be read as.
pub trait FromAttribute<'a>: Sized {
    /// Completes "the attribute must be".
    fn expected() -> String;
    fn read(attribute: &'a Attribute) -> Option<Self>;
}

macro_rules! readable {
    ($($ty:ty, $expected:literal, |$attribute:ident| $read:expr;)*) => {$(
        impl<'a> FromAttribute<'a> for $ty {
            fn expected() -> String {
                $expected.into()
            }

            fn read($attribute: &'a Attribute) -> Option<Self> {
                $read
            }
        }
    )*};
}

/// Pairs of integers, one row of a matrix each.
pub struct Pairs(pub Vec<(i64, i64)>);

readable! {
    &'a Attribute, "present", |attribute| Some(attribute);
    i64, "an integer", |attribute| match attribute {
        Attribute::Integer(value) => Some(*value),
        Attribute::Scalar(scalar) => scalar.integer_at(0)?.try_into().ok(),
        _ => None,
    };
    u64, "an integer that is not negative", |attribute| match attribute {
        Attribute::Scalar(scalar) => scalar.integer_at(0)?.try_into().ok(),
        _ => i64::read(attribute)?.try_into().ok(),
    };
    usize, "an integer that is not negative", |attribute| i64::read(attribute)?.try_into().ok();
    bool, "true or false", |attribute| i64::read(attribute).filter(|value| matches!(value, 0 | 1)).map(|value| value == 1);
    f64, "a number", |attribute| match attribute {
        Attribute::Scalar(scalar) => scalar.float_at(0),
        other => i64::read(other).map(|value| value as f64),
    };
    &'a [u8], "a string", |attribute| if let Attribute::String(bytes) = attribute { Some(bytes) } else { None };
    &'a str, "a name", |attribute| str::from_utf8(<&[u8]>::read(attribute)?).ok();
    &'a Type, "a type", |attribute| if let Attribute::Type(ty) = attribute { Some(ty) } else { None };
    &'a [Attribute], "a list", |attribute| if let Attribute::List(items) = attribute { Some(items) } else { None };
    &'a Attributes, "a dictionary", |attribute| match attribute {
        Attribute::Dictionary(entries) => Some(entries),
        _ => None,
    };
    Literal, "a number or a tensor", |attribute| match attribute {
        Attribute::Integer(value) => Some(Literal::scalar(*value)),
        Attribute::Integers(values) => Literal::from_slice(&[values.len()], values).ok(),
        Attribute::Scalar(literal) | Attribute::Dense(literal) => Some(literal.clone()),
        Attribute::Splat(scalar, dims) => {
            let ty = Some(scalar.ty().with_dims(dims)).filter(|ty| ty.count() <= 1 << 24)?;
            Literal::from_bytes(ty.clone(), &scalar.bytes().repeat(ty.count())).ok()
        }
        _ => None,
    };
    Vec<i64>, "a list of integers", |attribute| match attribute {
        Attribute::Integers(values) => Some(values.to_vec()),
        Attribute::List(items) => items.iter().map(i64::read).collect(),
        other => integers(&Literal::read(other).filter(|literal| literal.ty().rank() == 1)?),
    };
    Dims, "a list of integers that are not negative", |attribute| match attribute {
        Attribute::Integers(values) => naturals(values),
        other => naturals(&Vec::<i64>::read(other)?),
    };
    Pairs, "a matrix of integers with two columns", |attribute| match attribute {
        Attribute::List(rows) => {
            let pair = |row| <[i64; 2]>::try_from(Vec::<i64>::read(row)?).ok().map(|[low, high]| (low, high));
            rows.iter().map(pair).collect::<Option<_>>().map(Pairs)
        }
        other => Pairs::from_matrix(&Literal::read(other)?),
    };
}

impl Pairs {
    pub fn from_matrix(matrix: &Literal) -> Option<Self> {
        let values = integers(matrix).filter(|_| matches!(matrix.ty().dims[..], [_, 2]))?;
        Some(Self(values.chunks(2).map(|pair| (pair[0], pair[1])).collect()))
    }
}

pub fn integers(literal: &Literal) -> Option<Vec<i64>> {
    (0..literal.ty().count()).map(|at| literal.integer_at(at)?.try_into().ok()).collect()
}

pub fn naturals(values: &[i64]) -> Option<Dims> {
    values.iter().map(|&value| value.try_into().ok()).collect()
}

/// Named attributes. The fields of dimension numbers are listed among their op's own, as in bytecode.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attributes(Vec<(Cow<'static, str>, Attribute)>);

impl Attributes {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn insert(&mut self, name: impl Into<Cow<'static, str>>, value: Attribute) {
        self.0.push((name.into(), value));
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.0.retain(|(name, _)| keep(name));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Attribute)> {
        self.0.iter().map(|(name, value)| (&**name, value))
    }

    pub fn check_distinct(&self) -> Result<()> {
        let mut names: smallvec::SmallVec<[&str; 16]> = self.iter().map(|(name, _)| name).collect();
        names.sort_unstable();
        match names.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(invalid!("the attribute `{}` is given twice", pair[0])),
            None => Ok(()),
        }
    }

    pub fn optional<'a, T: FromAttribute<'a>>(&'a self, name: &str) -> Result<Option<T>> {
        match self.iter().find(|(key, _)| *key == name) {
            None | Some((_, Attribute::Opaque)) => Ok(None),
            Some((_, Attribute::Unreadable(error))) => Err(Error::clone(error)),
            Some((_, value)) => {
                T::read(value).map(Some).ok_or_else(|| invalid!("`{name}` must be {}", T::expected()))
            }
        }
    }

    pub fn get<'a, T: FromAttribute<'a>>(&'a self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| invalid!("the attribute `{name}` is missing"))
    }

    pub fn or_default<'a, T: FromAttribute<'a> + Default>(&'a self, name: &str) -> Result<T> {
        Ok(self.optional(name)?.unwrap_or_default())
    }

    /// A list whose items are all read as `T`. It is empty if it is absent.
    pub fn list<'a, T: FromAttribute<'a>>(&'a self, name: &str) -> Result<Vec<T>> {
        let items = self.or_default::<&[Attribute]>(name)?.iter().map(T::read);
        items
            .collect::<Option<_>>()
            .ok_or_else(|| invalid!("each item of `{name}` must be {}", T::expected()))
    }

    /// The one of `cases` that the attribute names.
    pub fn case<T: Copy>(&self, name: &str, cases: &[T], name_of: fn(T) -> &'static str) -> Result<T> {
        let found: &str = self.get(name)?;
        cases.iter().copied().find(|&case| name_of(case) == found).ok_or_else(|| {
            let names = crate::types::join(cases.iter().map(|&case| name_of(case)));
            invalid!("`{name}` must be one of {names}, but is {found}")
        })
    }
}
