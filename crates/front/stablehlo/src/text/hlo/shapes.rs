//! Shapes, which are types with layouts.

use wootz_ir::{ElementKind, ElementType, TensorType};

use super::tokens;
use crate::Result;
use crate::attribute::{Attribute, Attributes};
use crate::text::Parser;
use crate::types::{Type, UNKNOWN};

pub struct HloShape {
    pub ty: Type,
    /// One for each tensor in the type.
    pub layouts: Vec<HloLayout>,
}

/// How XLA would store a tensor. Only bitcasts and custom calls can tell.
#[derive(Clone)]
pub struct HloLayout {
    minor_to_major: Vec<i64>,
    /// A size of -1 merges an axis with the next.
    tiles: Vec<Vec<i64>>,
}

fn list(values: &[i64]) -> Attribute {
    Attribute::Integers(values.into())
}

impl HloShape {
    /// The shape of an element of a tuple.
    pub fn part(&self, index: usize) -> Result<Self> {
        let (ty, before) = self.ty.part_at(&[index])?;
        Ok(Self { ty: ty.clone(), layouts: self.layouts[before..][..ty.leaf_count()].to_vec() })
    }

    /// The order of the axes of each tensor, as a custom call states it.
    pub fn orders(&self) -> impl Iterator<Item = Attribute> {
        self.layouts.iter().map(|layout| list(&layout.minor_to_major))
    }

    /// The whole layout of a shape that is one tensor.
    pub fn layout(&self) -> Attribute {
        let [layout] = &self.layouts[..] else { return Attribute::Opaque };
        let mut fields = Attributes::new();
        fields.insert("minor_to_major", list(&layout.minor_to_major));
        fields.insert("tiles", Attribute::List(layout.tiles.iter().map(|tile| list(tile)).collect()));
        Attribute::Dictionary(fields.into())
    }
}

pub fn is_next(parser: &Parser) -> bool {
    parser.at("(") || parser.rest().get(parser.peek_word().len()) == Some(&b'[')
}

/// `f32[2,3]{1,0}`, or a tuple of shapes.
pub fn shape(parser: &mut Parser) -> Result<HloShape> {
    if !is_next(parser) {
        return Err(parser.expected("a shape"));
    }
    if parser.at("(") {
        let parts = parser.nested(|parser| parser.list("(", ")", shape))?;
        let ty = Type::Tuple(parts.iter().map(|part| part.ty.clone()).collect());
        return Ok(HloShape { ty, layouts: parts.into_iter().flat_map(|part| part.layouts).collect() });
    }
    let (name, mut bounds) = (parser.word("a shape")?, Vec::new());
    let dims = parser.list("[", "]", |parser| {
        let bound = parser.eat("<=").then(|| size(parser)).transpose()?;
        bounds.push(bound.map_or(-1, |bound| bound as i64));
        if bound.is_some() || parser.eat("?") { Ok(UNKNOWN) } else { size(parser) }
    })?;
    let ty = match ElementType::ALL.iter().find(|&&element| is_named(element, name)) {
        Some(&element) => Type::Tensor(TensorType::new(element, &dims)).encoded(&list(&bounds))?,
        None => Type::unsupported(format!("elements of type {name}")),
    };
    Ok(HloShape { ty, layouts: vec![layout(parser, dims.len())?] })
}

fn size(parser: &mut Parser) -> Result<usize> {
    let (start, size) = (parser.offset, parser.integer::<i64>()?);
    size.try_into().map_err(|_| invalid!("the size {size} is negative").at(start))
}

fn is_named(element: ElementType, name: &str) -> bool {
    let is_sized = |letter| name.strip_prefix(letter).is_some_and(|bits| bits.parse() == Ok(element.bits()));
    match element.kind() {
        ElementKind::Bool => name == "pred",
        ElementKind::Signed => is_sized('s'),
        ElementKind::Unsigned => is_sized('u'),
        ElementKind::Float => name.eq_ignore_ascii_case(element.name()),
        ElementKind::Complex => is_sized('c'),
        ElementKind::Token => name == "token",
    }
}

/// `{1,0:T(8,128)(2,1)S(1)}`, or row-major if there is none.
fn layout(parser: &mut Parser, rank: usize) -> Result<HloLayout> {
    let (start, mut tiles) = (parser.offset, Vec::new());
    // The brace after a computation's signature opens its body.
    if !(parser.eat("{") && matches!(parser.peek(), Some(b'0'..=b'9' | b':' | b'}'))) {
        parser.offset = start;
        return Ok(HloLayout { minor_to_major: (0..rank as i64).rev().collect(), tiles });
    }
    let minor_to_major: Vec<i64> =
        if parser.at(":") || parser.at("}") { Vec::new() } else { parser.separated(Parser::integer)? };
    let mut sorted = minor_to_major.clone();
    sorted.sort_unstable();
    if !sorted.into_iter().eq(0..rank as i64) {
        return Err(invalid!("the layout {minor_to_major:?} does not order {rank} axes").at(start));
    }
    if parser.eat(":") {
        if parser.eat("T") {
            while parser.at("(") {
                tiles.push(parser.list(
                    "(",
                    ")",
                    |parser| if parser.eat("*") { Ok(-1) } else { parser.integer() },
                )?);
            }
        }
        // The rest says where the memory is and how it is addressed.
        tokens::value(parser)?;
    }
    parser.expect("}")?;
    Ok(HloLayout { minor_to_major, tiles })
}
