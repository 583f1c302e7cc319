//! Prints literals, strings and the attributes of custom calls, exactly.

use std::collections::BTreeMap;

use wootz_ir::{Attribute, ElementType, Literal};

use crate::types::join;

/// Larger tensors print as their bytes.
pub(super) const MAX_LISTED: usize = 100;

fn number(element: ElementType, bits: u128) -> String {
    let scalar = Literal::from_bits(element, bits);
    match (scalar.integer_at(0), scalar.float_at(0)) {
        (Some(value), _) if element == ElementType::Bool => (value == 1).to_string(),
        (Some(value), _) => value.to_string(),
        (_, Some(value)) if value.is_finite() => {
            // The shortest digits of an `f32` are enough unless reading them through `f64` rounds twice.
            let is_exact =
                |text: &String| text.parse().is_ok_and(|read| Literal::from_f64(element, read) == scalar);
            let text =
                Some(format!("{:?}", value as f32)).filter(is_exact).unwrap_or_else(|| format!("{value:?}"));
            if text.contains('.') { text } else { text.replace('e', ".0e") }
        }
        (_, Some(_)) => format!("0x{bits:X}"),
        _ => format!(
            "({}, {})",
            number(element.real(), bits & (u128::MAX >> (128 - element.real().bits()))),
            number(element.real(), bits >> element.real().bits())
        ),
    }
}

/// Never a splat, which would read back as a broadcast.
pub(super) fn dense(literal: &Literal) -> String {
    let ty = literal.ty();
    if ty.count() > MAX_LISTED && ty.element.bits() >= 8 {
        return format!("dense<\"0x{}\"> : {ty}", hex::encode_upper(literal.bytes()));
    }
    let mut rows: Vec<_> =
        (0..ty.count()).map(|position| number(ty.element, literal.bits_at(position))).collect();
    for &size in ty.dims.iter().rev() {
        rows = rows.chunks(size.max(1)).map(|row| format!("[{}]", row.join(", "))).collect();
    }
    format!("dense<{}> : {ty}", rows.concat())
}

pub(super) fn string(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}

/// A key or a symbol, in quotes if it needs them.
pub(super) fn name(name: &str) -> String {
    let is_bare = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
    if is_bare { name.into() } else { string(name.as_bytes()) }
}

pub(super) fn dictionary(entries: &BTreeMap<String, Attribute>) -> String {
    let value = |attribute: &Attribute| match attribute {
        Attribute::Bytes(bytes) => string(bytes),
        Attribute::Dictionary(entries) => dictionary(entries),
        Attribute::Literal(literal) => match literal.ty().element {
            element if literal.ty().rank() > 0 || element.is_complex() => dense(literal),
            element @ ElementType::Bool => number(element, literal.bits_at(0)),
            element => format!("{} : {element}", number(element, literal.bits_at(0))),
        },
    };
    format!(
        "{{{}}}",
        join(entries.iter().map(|(key, attribute)| format!("{} = {}", name(key), value(attribute))))
    )
}
