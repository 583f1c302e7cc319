//! Reads XLA's HLO text into the op tree.
//!
//! A computation becomes a function, and an instruction the op `hlo.OPCODE`, whose attributes have the
//! names that StableHLO gives them. An op lists the functions that it runs in `called_computations`.

mod attributes;
mod instructions;
mod literals;
mod metadata;
mod shapes;
mod tokens;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::instructions::{HloBody, HloInstruction};
use self::metadata::Frames;
use super::Parser;
use crate::Result;
use crate::attribute::{Attribute, Attributes};
use crate::tree::{Operation, Origin, RETURN, Region, Tree};
use crate::types::Type;

/// Whether `text` is HLO rather than MLIR. A module that is quoted in a report may have lost its header.
pub fn is_hlo(text: &str) -> bool {
    let mut parser = Parser { text, ..Parser::default() };
    parser.advance(0);
    parser.eat("HloModule") || text.lines().any(|line| line.split_whitespace().next() == Some("ENTRY"))
}

pub fn parse(text: &str) -> Result<Tree> {
    let mut parser = Parser { text, ..Parser::default() };
    parser.tree.origins.push(Origin::default());
    let module = module(&mut parser).map_err(|error| error.at(parser.offset))?;
    parser.tree.top_level.push(module);
    Ok(parser.tree)
}

struct HloComputation<'t> {
    name: &'t str,
    offset: usize,
    is_entry: bool,
    instructions: Vec<HloInstruction<'t>>,
    /// Positions in `instructions`, as operands are too.
    parameters: Vec<usize>,
    root: usize,
}

/// What the line that starts with `HloModule` says.
#[derive(Default)]
struct HloHeader {
    attributes: Attributes,
    /// The parameters that are given up, each with the place in the result that it is meant for.
    donations: FxHashMap<usize, Option<Vec<usize>>>,
}

fn module(parser: &mut Parser) -> Result<Operation> {
    parser.advance(0);
    let HloHeader { mut attributes, donations } = header(parser)?;
    let frames = Frames::read(parser)?;
    let (mut operations, mut entry) = (Vec::new(), None);
    while parser.peek().is_some() || entry.is_none() {
        let mut computation = computation(parser, &frames)?;
        // Without a mark, the entry is the last.
        computation.is_entry |= entry.is_none() && parser.peek().is_none();
        let mut parameter_attributes = Vec::new();
        if computation.is_entry {
            if let Some(first) = entry.replace(computation.name) {
                return Err(invalid!("`{first}` is the entry already").at(computation.offset));
            }
            parameter_attributes = computation.entry_parameters(&donations);
        }
        operations.push(computation.into_function(&mut parser.tree, parameter_attributes));
    }
    attributes.insert("hlo.entry", Attribute::string(entry.unwrap_or_default()));
    let regions = vec![Region { arguments: 0..0, operations }];
    Ok(Operation { name: "builtin.module".into(), attributes, regions, ..Operation::default() })
}

fn header(parser: &mut Parser) -> Result<HloHeader> {
    let mut header = HloHeader::default();
    if !parser.eat("HloModule") {
        return Ok(header);
    }
    header.attributes.insert("sym_name", Attribute::string(tokens::name(parser)?));
    while parser.eat(",") {
        match tokens::key(parser)? {
            "num_partitions" => {
                header.attributes.insert("mhlo.num_partitions", Attribute::Integer(parser.integer()?))
            }
            "replica_count" => {
                header.attributes.insert("mhlo.num_replicas", Attribute::Integer(parser.integer()?))
            }
            "input_output_alias" => {
                let aliases = attributes::aliases(parser)?.into_iter();
                header.donations.extend(aliases.map(|alias| (alias.operand, Some(alias.result_path))));
            }
            "buffer_donor" => {
                let donors = parser.list("{", "}", attributes::operand_part)?;
                header.donations.extend(donors.into_iter().map(|(parameter, _)| (parameter, None)));
            }
            _ => drop(tokens::value(parser)?),
        }
    }
    Ok(header)
}

/// `ENTRY name (x: shape) -> shape { instructions }`. The signature says nothing new, and may be absent.
fn computation<'t>(parser: &mut Parser<'t>, frames: &Frames) -> Result<HloComputation<'t>> {
    if parser.peek_word() == "HloModule" {
        return Err(unsupported!("several modules in one file are not supported"));
    }
    let is_entry = parser.eat("ENTRY");
    let (offset, name) = (parser.offset, tokens::name(parser)?);
    if parser.at("(") {
        parser.list("(", ")", |parser| {
            tokens::name(parser)?;
            parser.expect(":")?;
            shapes::shape(parser)
        })?;
        parser.expect("->")?;
        shapes::shape(parser)?;
    }
    parser.expect("{")?;
    let (mut body, mut root) = (HloBody::default(), None);
    while body.instructions.is_empty() || !parser.eat("}") {
        let (start, is_root) = (parser.offset, parser.eat("ROOT"));
        let position = body.read(parser, frames)?;
        if is_root && root.replace(position).is_some() {
            return Err(invalid!("`{name}` has a root already").at(start));
        }
    }
    let instructions = body.instructions;
    while parser.eat(",") {
        tokens::key(parser)?;
        tokens::value(parser)?;
    }

    let mut parameters: Vec<_> =
        (0..instructions.len()).filter(|&at| instructions[at].number.is_some()).collect();
    parameters.sort_by_key(|&at| instructions[at].number);
    for (expected, &at) in parameters.iter().enumerate() {
        if instructions[at].number != Some(expected) {
            let error =
                invalid!("expected parameter {expected} of `{name}`: each number from 0 is used once");
            return Err(error.at(instructions[at].offset));
        }
    }
    let root = root.unwrap_or(instructions.len() - 1);
    Ok(HloComputation { name, offset, is_entry, instructions, parameters, root })
}

impl HloComputation<'_> {
    /// The names that the framework gave the parameters, if they tell them apart. Else those of the
    /// instructions, if possible without the numbers that XLA appends.
    fn parameter_names(&self) -> Vec<&str> {
        let parameters = || self.parameters.iter().map(|&at| &self.instructions[at]);
        let given = parameters().filter_map(|parameter| parameter.origin.name.as_deref()).collect();
        let stems = parameters().filter_map(|parameter| parameter.name.split('.').next()).collect();
        let are_distinct = |names: &Vec<&str>| FxHashSet::from_iter(names).len() == self.parameters.len();
        let chosen = [given, stems].into_iter().find(are_distinct);
        chosen.unwrap_or_else(|| parameters().map(|parameter| parameter.name).collect())
    }

    /// Each parameter's name and donation, as StableHLO states them.
    fn entry_parameters(&self, donations: &FxHashMap<usize, Option<Vec<usize>>>) -> Vec<Attribute> {
        let result = &self.instructions[self.root].shape.ty;
        let describe = |(number, name): (usize, &str)| {
            let mut attributes = Attributes::new();
            attributes.insert("jax.arg_info", Attribute::string(name));
            if let Some(path) = donations.get(&number) {
                match path.as_ref().and_then(|path| result.part_at(path).ok()) {
                    Some((_, leaf)) => {
                        attributes.insert("tf.aliasing_output", Attribute::Integer(leaf as i64))
                    }
                    None => attributes.insert("jax.buffer_donor", Attribute::boolean(true)),
                }
            }
            Attribute::Dictionary(attributes.into())
        };
        self.parameter_names().into_iter().enumerate().map(describe).collect()
    }

    fn into_function(self, tree: &mut Tree, parameter_attributes: Vec<Attribute>) -> Operation {
        let ty = |&at: &usize| self.instructions[at].shape.ty.clone();
        let inputs: Arc<[Type]> = self.parameters.iter().map(ty).collect();
        let arguments = tree.define(inputs.iter().cloned());
        let mut attributes = Attributes::new();
        attributes.insert("sym_name", Attribute::string(self.name));
        attributes.insert("arg_attrs", Attribute::List(parameter_attributes.into()));
        attributes.insert(
            "function_type",
            Attribute::Type(Type::Function { inputs, results: [ty(&self.root)].into() }),
        );

        let (mut values, mut operations) = (Vec::new(), Vec::new());
        for instruction in self.instructions {
            if let Some(number) = instruction.number {
                values.push(arguments.start + number);
                continue;
            }
            let results = tree.define([instruction.shape.ty]);
            values.push(results.start);
            tree.origins.push(instruction.origin);
            operations.push(Operation {
                name: format!("hlo.{}", instruction.opcode),
                operands: instruction.operands.iter().map(|&at| values[at]).collect(),
                results,
                attributes: instruction.attributes,
                regions: Vec::new(),
                offset: instruction.offset,
                origin: tree.origins.len() - 1,
            });
        }
        let named = |name: &str| Operation { name: name.into(), offset: self.offset, ..Operation::default() };
        operations.push(Operation { operands: [values[self.root]][..].into(), ..named(RETURN) });
        Operation { attributes, regions: vec![Region { arguments, operations }], ..named("func.func") }
    }
}
