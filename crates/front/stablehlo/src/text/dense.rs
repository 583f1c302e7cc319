//! Numbers of a given type, and tensors of them.

use rustc_hash::FxHashMap;
use wootz_ir::{ElementType, Literal, TensorType};

use super::Parser;
use crate::Result;
use crate::attribute::Attribute;
use crate::types::Type;

/// The encoding of the real number `text`. For a float, hexadecimal gives the bits.
pub(super) fn encode(text: &str, element: ElementType) -> Result<u128> {
    let magnitude = text.trim_start_matches(['-', '+']);
    let hexadecimal = magnitude.strip_prefix("0x");
    let bits = match (element.float_format(), hexadecimal) {
        (Some(format), None) => text.parse().ok().map(|value| format.encode(value).into()),
        (Some(_), Some(digits)) => u128::from_str_radix(digits, 16)
            .ok()
            .filter(|bits| bits >> element.bits() == 0 && magnitude == text),
        (None, _) => {
            let magnitude =
                hexadecimal.map_or_else(|| magnitude.parse(), |digits| u64::from_str_radix(digits, 16));
            let value = magnitude
                .ok()
                .map(|magnitude| i128::from(magnitude) * if text.starts_with('-') { -1 } else { 1 });
            // MLIR's `i8` has no sign, so it may be written as either -1 or 255.
            let in_range = |&value: &i128| {
                element.integer_range().is_some_and(|(min, _)| min <= value && value < 1 << element.bits())
            };
            value.filter(in_range).map(|value| value as u128)
        }
    };
    bits.ok_or_else(|| invalid!("{text} is not a value of type {element}"))
}

/// Reads an element that is not complex, as its encoding.
type Real<'t> = fn(&mut Parser<'t>, ElementType) -> Result<u128>;

impl<'t> Parser<'t> {
    fn element(&mut self, element: ElementType, real: Real<'t>) -> Result<u128> {
        if !element.is_complex() {
            return real(self, element);
        }
        self.expect("(")?;
        let low = real(self, element.real())?;
        self.expect(",")?;
        let high = real(self, element.real())?;
        self.expect(")").map(|()| low | high << (element.bits() / 2))
    }

    fn real(&mut self, element: ElementType) -> Result<u128> {
        if element == ElementType::Bool && self.at_word() {
            let value = self.eat("true");
            return if value || self.eat("false") {
                Ok(value.into())
            } else {
                Err(self.expected("`true` or `false`"))
            };
        }
        let start = self.offset;
        encode(self.number()?, element).map_err(|error| error.at(start))
    }

    /// `<...> : type`, after `dense`. The type says how to read the elements, so it is read first.
    pub(super) fn dense(&mut self) -> Result<Attribute> {
        self.expect("<")?;
        let start = self.offset;
        // A comment between rows may hold a `>`.
        while !self.eat(">") {
            let length =
                self.text[self.offset..].bytes().skip(1).position(|byte| matches!(byte, b'>' | b'/'));
            let length = length.ok_or_else(|| invalid!("the constant does not end").at(start))?;
            self.advance(length + 1);
        }
        self.expect(":")?;
        let ty = self.ty()?;
        self.detour(start, |parser| {
            Attribute::tensor(&ty, |ty| {
                let elements = parser.elements(ty).map_err(|error| error.at(start))?;
                parser.expect(">")?;
                Ok(elements)
            })
        })
    }

    fn elements(&mut self, ty: &TensorType) -> Result<Attribute> {
        match self.peek() {
            Some(b'"') => Attribute::from_blob(ty, &blob(self.raw_string()?)?),
            Some(b'.') if self.eat("...") => Ok(Attribute::missing_resource("__elided__")),
            Some(b'>') => Attribute::from_blob(ty, &[]),
            Some(b'[') => {
                let mut bytes = Vec::new();
                self.rows(ty, 0, ["[", "]"], Self::real, &mut bytes)?;
                Ok(Attribute::Dense(Literal::from_bytes(ty.clone(), &bytes)?))
            }
            _ => Attribute::splat(Literal::from_bits(ty.element, self.element(ty.element, Self::real)?), ty),
        }
    }

    /// Appends the elements of nested lists, from `axis` down.
    pub(super) fn rows(
        &mut self,
        ty: &TensorType,
        axis: usize,
        brackets: [&str; 2],
        real: Real<'t>,
        bytes: &mut Vec<u8>,
    ) -> Result<()> {
        let Some(&size) = ty.dims.get(axis) else {
            bytes.extend_from_slice(&self.element(ty.element, real)?.to_le_bytes()[..ty.element.bytes()]);
            return Ok(());
        };
        let start = self.offset;
        let row = |parser: &mut Self| parser.rows(ty, axis + 1, brackets, real, bytes);
        let count = self.nested(|parser| parser.list(brackets[0], brackets[1], row))?.len();
        if count != size {
            return Err(
                invalid!("axis {axis} of a {ty} has size {size}, but {count} items are listed").at(start)
            );
        }
        Ok(())
    }

    /// `<i64: 1, 2>`, after `array`.
    pub(super) fn array(&mut self) -> Result<Attribute> {
        self.expect("<")?;
        let Type::Element(element) = self.ty()? else { return Err(invalid!("an array must hold numbers")) };
        self.eat(":");
        let values = self.list_until(">", |parser| parser.element(element, Self::real))?;
        if element == ElementType::I64 {
            return Ok(Attribute::Integers(values.iter().map(|&bits| bits as i64).collect()));
        }
        let bytes: Vec<_> =
            values.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(element.bytes())).collect();
        Ok(Attribute::Dense(Literal::from_bytes(TensorType::new(element, &[values.len()]), &bytes)?))
    }

    /// `<name> : type`, after `dense_resource`.
    pub(super) fn dense_resource(&mut self) -> Result<Attribute> {
        let start = self.offset;
        self.expect("<")?;
        let name = self.entry_name()?;
        self.expect(">")?;
        self.expect(":")?;
        let ty = self.ty()?;
        if self.resources.is_none() {
            let section = self.text.rfind("{-#").map(|offset| self.detour(offset, Self::metadata));
            self.resources = Some(section.transpose()?.unwrap_or_default());
        }
        let Some(text) = self.resources.as_ref().and_then(|resources| resources.get(&name)) else {
            return Ok(Attribute::missing_resource(&name));
        };
        // The first four bytes give an alignment.
        let read = |ty: &TensorType| Attribute::from_blob(ty, blob(text)?.get(4..).unwrap_or_default());
        Attribute::tensor(&ty, read).map_err(|error| error.at(start))
    }

    /// `{-# section: { group: { name: "0x..." } } #-}`, as the strings by name.
    pub(super) fn metadata(&mut self) -> Result<FxHashMap<String, &'t str>> {
        let mut resources = FxHashMap::default();
        self.list("{-#", "#-}", |parser| parser.metadata_entry(&mut resources))?;
        Ok(resources)
    }

    fn metadata_entry(&mut self, resources: &mut FxHashMap<String, &'t str>) -> Result<()> {
        let name = self.entry_name()?;
        self.expect(":")?;
        match self.peek() {
            Some(b'{') => {
                drop(self.nested(|parser| parser.list("{", "}", |parser| parser.metadata_entry(resources)))?)
            }
            Some(b'"') => drop(resources.insert(name, self.raw_string()?)),
            _ => drop(self.word("a value")?),
        }
        Ok(())
    }
}

fn blob(text: &str) -> Result<Vec<u8>> {
    let bytes = text.strip_prefix("0x").and_then(|digits| hex::decode(digits).ok());
    bytes.ok_or_else(|| invalid!("the data must be `0x` and pairs of hexadecimal digits"))
}
