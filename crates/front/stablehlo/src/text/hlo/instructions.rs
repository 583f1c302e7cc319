//! The instructions of a computation.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::metadata::Frames;
use super::shapes::{self, HloShape};
use super::{attributes, literals, tokens};
use crate::Result;
use crate::attribute::{Attribute, Attributes};
use crate::specialize::check_supported;
use crate::text::Parser;
use crate::tree::Origin;

/// A tuple may be an operand many times over, so a short line could stand for any number of tensors.
const MAX_OPERANDS: usize = 1 << 20;

pub struct HloInstruction<'t> {
    pub name: &'t str,
    pub opcode: &'t str,
    pub offset: usize,
    pub shape: HloShape,
    /// Positions in the body.
    pub operands: SmallVec<[usize; 3]>,
    /// Which parameter it is, if it is one.
    pub number: Option<usize>,
    pub attributes: Attributes,
    pub origin: Origin,
}

#[derive(Default)]
pub struct HloBody<'t> {
    pub instructions: Vec<HloInstruction<'t>>,
    positions: FxHashMap<&'t str, usize>,
    /// The instruction that takes an element from a tuple, by the tuple's position and the element's index.
    elements: FxHashMap<(usize, usize), usize>,
}

impl<'t> HloBody<'t> {
    /// Adds `name = shape opcode(operands), key=value, ...`, and returns its position.
    pub fn read(&mut self, parser: &mut Parser<'t>, frames: &Frames) -> Result<usize> {
        let (start, name) = (parser.offset, tokens::key(parser)?);
        let shape = shapes::shape(parser)?;
        let (offset, opcode) = (parser.offset, tokens::name(parser)?);
        let (mut operands, mut number, mut attributes) = (Vec::new(), None, Attributes::new());
        parser.expect("(")?;
        match opcode {
            "parameter" => {
                number = Some(parser.integer()?);
                parser.expect(")")?;
            }
            "constant" => {
                attributes.insert("values", literals::constant(parser, &shape.ty)?);
                parser.expect(")")?;
            }
            _ => {
                check_supported(&format!("hlo.{opcode}")).map_err(|error| error.at(offset))?;
                operands = parser.list_until(")", |parser| self.operand(parser))?;
            }
        }
        let tensors: usize = operands.iter().map(|&at| self.instructions[at].shape.layouts.len()).sum();
        ensure!(tensors <= MAX_OPERANDS, "the operands of `{name}` hold more than {MAX_OPERANDS} tensors");
        if let ("bitcast", &[operand]) = (opcode, &operands[..]) {
            attributes.insert("operand_layout", self.instructions[operand].shape.layout());
            attributes.insert("result_layout", shape.layout());
        }
        let origin = attributes::read(parser, opcode, &shape, frames, &mut attributes)?;
        let (position, operands) = (self.instructions.len(), operands.into());
        if self.positions.insert(name, position).is_some() {
            return Err(invalid!("`{name}` is defined twice").at(start));
        }
        self.instructions.push(HloInstruction {
            name,
            opcode,
            offset,
            shape,
            operands,
            number,
            attributes,
            origin,
        });
        Ok(position)
    }

    /// A name. Older releases repeat its shape before it, and newer ones write `name#1` for an element.
    fn operand(&mut self, parser: &mut Parser<'t>) -> Result<usize> {
        if shapes::is_next(parser) {
            shapes::shape(parser)?;
        }
        let (start, name) = (parser.offset, tokens::name(parser)?);
        let mut position =
            *self.positions.get(name).ok_or_else(|| invalid!("`{name}` is not defined").at(start))?;
        while parser.eat("#") {
            position = self.element(position, parser.integer()?, start).map_err(|error| error.at(start))?;
        }
        Ok(position)
    }

    fn element(&mut self, tuple: usize, index: usize, offset: usize) -> Result<usize> {
        if let Some(&position) = self.elements.get(&(tuple, index)) {
            return Ok(position);
        }
        let (shape, mut attributes) = (self.instructions[tuple].shape.part(index)?, Attributes::new());
        attributes.insert("index", Attribute::Integer(index as i64));
        let position = self.instructions.len();
        self.elements.insert((tuple, index), position);
        self.instructions.push(HloInstruction {
            name: "",
            opcode: "get-tuple-element",
            offset,
            shape,
            operands: [tuple][..].into(),
            number: None,
            attributes,
            origin: Origin::default(),
        });
        Ok(position)
    }
}
