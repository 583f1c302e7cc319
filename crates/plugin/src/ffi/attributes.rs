//! A custom call's attributes, as the C structs that a foreign function reads.

use std::any::Any;
use std::collections::BTreeMap;
use std::ptr;

use wootz_ir::Attribute;
use wootz_pjrt::ffi::{self, AttrType, ByteSpan, DataType};

/// It points into the attributes that it was made from, which must outlive it.
pub struct Encoded {
    pub attrs: ffi::Attrs,
    _parts: Pinned,
}

/// Keeps values where they are.
#[derive(Default)]
struct Pinned(Vec<Box<dyn Any>>);

impl Encoded {
    pub fn new(attributes: &BTreeMap<String, Attribute>) -> Self {
        let mut parts = Pinned::default();
        Self { attrs: parts.dictionary(attributes), _parts: parts }
    }
}

impl Pinned {
    fn list<T: 'static>(&mut self, items: Vec<T>) -> *const T {
        let start = items.as_ptr();
        self.0.push(Box::new(items));
        start
    }

    fn one<T: 'static>(&mut self, item: T) -> *const T {
        self.list(vec![item])
    }

    fn span(&mut self, bytes: &[u8]) -> *const ByteSpan {
        self.one(ByteSpan { ptr: bytes.as_ptr(), len: bytes.len() })
    }

    fn dictionary(&mut self, entries: &BTreeMap<String, Attribute>) -> ffi::Attrs {
        let names = entries.keys().map(|name| self.span(name.as_bytes())).collect();
        let (types, values) = entries.values().map(|value| self.value(value)).unzip();
        ffi::Attrs {
            struct_size: size_of::<ffi::Attrs>(),
            extension_start: ptr::null_mut(),
            size: entries.len() as i64,
            types: self.list(types),
            names: self.list(names),
            attrs: self.list(values),
        }
    }

    fn value(&mut self, value: &Attribute) -> (AttrType, *const std::ffi::c_void) {
        match value {
            Attribute::Bytes(bytes) => (AttrType::STRING, self.span(bytes).cast()),
            Attribute::Dictionary(entries) => {
                let dictionary = self.dictionary(entries);
                (AttrType::DICTIONARY, self.one(dictionary).cast())
            }
            Attribute::Literal(literal) => {
                let (ty, data) = (literal.ty(), literal.bytes().as_ptr());
                let dtype = DataType::of(ty.element);
                match ty.rank() {
                    0 => (AttrType::SCALAR, self.one(ffi::Scalar { dtype, value: data }).cast()),
                    _ => (AttrType::ARRAY, self.one(ffi::Array { dtype, size: ty.count(), data }).cast()),
                }
            }
        }
    }
}
