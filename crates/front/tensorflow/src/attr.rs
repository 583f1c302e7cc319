//! The attributes of nodes, and the Rust types that they are read as.

use wootz_ir::{Dims, ElementType, Literal};

use crate::Result;
use crate::proto::{AttrEntry, AttrValue, ListValue, NameAttrList, TensorProto};
use crate::types::{self, PartialShape};

/// A `DataType` as it is written, even one that we have no tensors of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct RawType(pub crate::proto::DataType);

/// As in any protobuf map, the last entry for a key counts.
pub(crate) fn find<'a>(entries: &'a [AttrEntry], name: &str) -> Option<&'a AttrValue> {
    entries.iter().rfind(|entry| entry.key == name).map(|entry| &entry.value)
}

/// Reads the attribute `name`, whose value has been looked up.
pub(crate) fn read<'a, T: FromAttr<'a>>(attr: Option<&'a AttrValue>, name: &str) -> Result<T> {
    let attr = attr.ok_or_else(|| invalid!("the attribute `{name}` is missing"))?;
    if let Some(placeholder) = &attr.placeholder {
        return Err(invalid!("the attribute `{name}` is the function's `{placeholder}`, which is not given"));
    }
    T::from_attr(attr).map_err(|error| error.about(format_args!("the attribute `{name}`")))
}

pub(crate) fn get<'a, T: FromAttr<'a>>(entries: &'a [AttrEntry], name: &str) -> Result<T> {
    read(find(entries, name), name)
}

/// The length of a list of inputs or outputs, from the attribute that is their number or their types.
pub(crate) fn list_length(attr: Option<&AttrValue>, name: &str) -> Result<usize> {
    const MAX_LENGTH: usize = 1 << 16;
    if let Some(list) = attr.and_then(|attr| attr.list.as_ref()) {
        return Ok(list.r#type.len());
    }
    let length = read(attr, name)?;
    ensure!(length <= MAX_LENGTH, "the attribute `{name}` asks for {length} inputs or outputs");
    Ok(length)
}

/// The functions that an attribute names.
pub(crate) fn functions(attr: &AttrValue) -> impl Iterator<Item = &NameAttrList> {
    attr.func.as_deref().into_iter().chain(attr.list.iter().flat_map(|list| &list.func))
}

/// A type that an attribute can be read as.
pub(crate) trait FromAttr<'a>: Sized {
    fn from_attr(attr: &'a AttrValue) -> Result<Self>;
}

/// A type that the items of a list can be read as.
pub(crate) trait FromList<'a>: Sized {
    fn from_list(list: &'a ListValue) -> Result<Vec<Self>>;
}

/// For each type: the field that holds it, whether alone or in a list, what it is called, and its conversion.
macro_rules! from_attr {
    ($($ty:ty: $field:ident $what:literal |$value:ident| $convert:expr;)*) => {$(
        impl<'a> FromAttr<'a> for $ty {
            fn from_attr(attr: &'a AttrValue) -> Result<Self> {
                let $value = attr.$field.as_ref().ok_or_else(|| invalid!("expected {}", $what))?;
                $convert
            }
        }

        impl<'a> FromList<'a> for $ty {
            fn from_list(list: &'a ListValue) -> Result<Vec<Self>> {
                list.$field.iter().map(|$value| -> Result<Self> { $convert }).collect()
            }
        }
    )*};
}

from_attr! {
    bool: b "a bool" |value| Ok(*value);
    i64: i "an integer" |value| Ok(*value);
    usize: i "an integer" |value| usize::try_from(*value).map_err(|_| invalid!("{value} is negative"));
    f64: f "a float" |value| Ok(f64::from(*value));
    &'a [u8]: s "a string" |value| Ok(value);
    &'a str: s "a string" |value| str::from_utf8(value).map_err(|_| invalid!("the string is not UTF-8"));
    ElementType: r#type "a type" |value| types::element_type(*value);
    RawType: r#type "a type" |value| Ok(RawType(*value));
    Dims: shape "a shape" |value| types::known_dims(value);
    PartialShape: shape "a shape" |value| Ok(value.into());
    Literal: tensor "a tensor" |value| types::literal(value);
    &'a TensorProto: tensor "a tensor" |value| Ok(value);
    &'a NameAttrList: func "a function" |value| Ok(value);
}

impl<'a, T: FromList<'a>> FromAttr<'a> for Vec<T> {
    fn from_attr(attr: &'a AttrValue) -> Result<Self> {
        T::from_list(attr.list.as_ref().ok_or_else(|| invalid!("expected a list"))?)
    }
}
