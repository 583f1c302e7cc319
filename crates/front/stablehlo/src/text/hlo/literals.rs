//! The values of constants.

use wootz_ir::{ElementType, Literal, TensorType};

use super::tokens;
use crate::Result;
use crate::attribute::Attribute;
use crate::text::Parser;
use crate::text::dense::encode;
use crate::types::Type;

/// A list of the tensors in a constant of type `ty`.
pub fn constant(parser: &mut Parser, ty: &Type) -> Result<Attribute> {
    if parser.eat("{...}") {
        let error = invalid!(
            "its data was elided when the module was printed; dump it with --xla_dump_to=DIR and --xla_dump_large_constants"
        );
        return Ok(Attribute::Unreadable(error.into()));
    }
    let mut leaves = Vec::new();
    tensors(parser, ty, &mut leaves)?;
    Ok(Attribute::List(leaves.into()))
}

fn tensors(parser: &mut Parser, ty: &Type, leaves: &mut Vec<Attribute>) -> Result<()> {
    if let Type::Tuple(parts) = ty {
        parser.expect("(")?;
        for part in parts.iter() {
            tensors(parser, part, leaves)?;
            parser.eat(",");
        }
        return parser.expect(")");
    }
    ty.leaves(&mut |_, _| {})?;
    leaves.push(Attribute::tensor(ty, |ty: &TensorType| {
        let mut bytes = Vec::new();
        parser.rows(ty, 0, ["{", "}"], element, &mut bytes)?;
        Ok(Attribute::Dense(Literal::from_bytes(ty.clone(), &bytes)?))
    })?);
    Ok(())
}

/// The encoding of a real element: a number, `true`, `inf`, `nan`, or `nan(0x1f)` with a payload.
fn element(parser: &mut Parser, element: ElementType) -> Result<u128> {
    let (start, text) = (parser.offset, tokens::value(parser)?);
    let with_payload = text.strip_suffix(')').and_then(|text| text.split_once("(0x"));
    let bits = match (text, with_payload, element.float_format()) {
        ("", ..) => Err(parser.expected("a number")),
        ("true" | "false", ..) if element == ElementType::Bool => Ok((text == "true").into()),
        (_, Some((nan @ ("nan" | "-nan"), digits)), Some(format)) => {
            let mask = (1 << format.mantissa_bits) - 1;
            let payload =
                u128::from_str_radix(digits, 16).ok().filter(|payload| (1..=mask).contains(payload));
            let payload = payload.ok_or_else(|| invalid!("{text} is not a value of type {element}"));
            payload.and_then(|payload| Ok(encode(nan, element)? & !mask | payload))
        }
        _ => encode(text, element),
    };
    bits.map_err(|error| error.at(start))
}
