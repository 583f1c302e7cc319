//! What all ops share: results, operands, regions, and the generic form.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Parser;
use crate::Result;
use crate::tree::{Operation, RETURN, Region, ValueId};
use crate::types::Type;

/// The values that are in scope.
#[derive(Default)]
pub(super) struct NamesInScope<'t> {
    values: FxHashMap<&'t str, Range<ValueId>>,
    /// In order of definition, so that a region can take its own back.
    defined: Vec<&'t str>,
}

pub(super) struct BlockArgument<'t> {
    pub name: &'t str,
    pub offset: usize,
    pub ty: Type,
    pub origin: Option<usize>,
}

impl<'t> Parser<'t> {
    fn bind(&mut self, name: &'t str, values: Range<ValueId>, offset: usize) -> Result<()> {
        if self.names.values.insert(name, values).is_some() {
            return Err(invalid!("%{name} is defined twice").at(offset));
        }
        self.names.defined.push(name);
        Ok(())
    }

    pub(super) fn operand(&mut self) -> Result<ValueId> {
        let start = self.offset;
        let name = self.sigil_name(b'%')?;
        let index: usize = if self.eat("#") { self.integer()? } else { 0 };
        let mut values =
            self.names.values.get(name).ok_or_else(|| invalid!("%{name} is not defined").at(start))?.clone();
        let count = values.len();
        values
            .nth(index)
            .ok_or_else(|| invalid!("%{name} has {count} results, so there is no #{index}").at(start))
    }

    pub(super) fn operand_list(&mut self, op: &mut Operation) -> Result<()> {
        self.list("(", ")", |parser| parser.operand().map(|operand| op.operands.push(operand))).map(drop)
    }

    pub(super) fn operation(&mut self) -> Result<Operation> {
        let mut bindings = SmallVec::<[(&str, usize, usize); 1]>::new();
        if self.at("%") {
            self.separated(|parser| {
                let (offset, name) = (parser.offset, parser.sigil_name(b'%')?);
                bindings.push((
                    name,
                    if parser.eat(":") { parser.integer::<u32>()? as usize } else { 1 },
                    offset,
                ));
                Ok(())
            })?;
            self.expect("=")?;
        }

        let mut op = Operation { offset: self.offset, ..Operation::default() };
        let is_generic = self.at("\"");
        op.name = match if is_generic { self.raw_string()? } else { self.word("an op")? } {
            "return" | "func.return" | "sdy.return" | "mhlo.return" => RETURN,
            "call" => "func.call",
            "module" => "builtin.module",
            "unrealized_conversion_cast" => "builtin.unrealized_conversion_cast",
            name => name,
        }
        .into();
        let types = if is_generic { self.generic(&mut op) } else { self.custom(&mut op) }?;
        op.attributes.check_distinct().map_err(|error| error.at(op.offset))?;
        op.origin = self.optional_location()?.unwrap_or(0);

        let named: usize = bindings.iter().map(|&(_, count, _)| count).sum();
        if !bindings.is_empty() && named != types.len() {
            return Err(invalid!("the op has {} results, but {named} are named", types.len()).at(op.offset));
        }
        op.results = self.tree.define(types);
        let mut next = op.results.start;
        for (name, count, offset) in bindings {
            self.bind(name, next..next + count, offset)?;
            next += count;
        }
        Ok(op)
    }

    /// `(operands) <{properties}> ({regions}) {attributes} : (types) -> types`
    fn generic(&mut self, op: &mut Operation) -> Result<Vec<Type>> {
        self.operand_list(op)?;
        self.properties_and_regions(op)?;
        self.function_signature(op)
    }

    pub(super) fn properties_and_regions(&mut self, op: &mut Operation) -> Result<()> {
        if self.eat("<") {
            self.op_attributes(&mut op.attributes)?;
            self.expect(">")?;
        }
        if self.at("(") {
            op.regions = self.list("(", ")", |parser| parser.region(&op.name, Vec::new()))?;
        }
        Ok(())
    }

    /// `{attributes} : (types) -> types`, as the results' types.
    pub(super) fn function_signature(&mut self, op: &mut Operation) -> Result<Vec<Type>> {
        self.op_attributes(&mut op.attributes)?;
        self.expect(":")?;
        let (inputs, results) = self.function_type()?;
        self.check_operands(op, inputs.iter())?;
        Ok(results)
    }

    /// Checks the types that are written for an op's operands against their definitions.
    pub(super) fn check_operands<'w>(
        &self,
        op: &Operation,
        written: impl ExactSizeIterator<Item = &'w Type>,
    ) -> Result<()> {
        let count = op.operands.len();
        if written.len() != count {
            return Err(
                invalid!("the op has {count} operands, but {} types for them", written.len()).at(op.offset)
            );
        }
        match self
            .tree
            .types_of(&op.operands)
            .zip(written)
            .enumerate()
            .find(|(_, (defined, written))| defined != written)
        {
            Some((position, (defined, written))) => {
                Err(invalid!("operand {position} is a {defined}, but is used as a {written}").at(op.offset))
            }
            None => Ok(()),
        }
    }

    /// `%name: type`
    pub(super) fn argument_head(&mut self) -> Result<BlockArgument<'t>> {
        let (offset, name) = (self.offset, self.sigil_name(b'%')?);
        self.expect(":")?;
        Ok(BlockArgument { name, offset, ty: self.ty()?, origin: None })
    }

    pub(super) fn block_argument(&mut self) -> Result<BlockArgument<'t>> {
        let head = self.argument_head()?;
        Ok(BlockArgument { origin: self.optional_location()?, ..head })
    }

    /// `{ ^label(arguments): ops }`, where the op's own syntax may have given the arguments already.
    pub(super) fn region(&mut self, owner: &str, arguments: Vec<BlockArgument<'t>>) -> Result<Region> {
        let outer = self.names.defined.len();
        let region = self.nested(|parser| parser.block(arguments, owner == "func.func"))?;
        for name in self.names.defined.drain(outer..) {
            self.names.values.remove(name);
        }
        Ok(region)
    }

    fn block(&mut self, mut arguments: Vec<BlockArgument<'t>>, is_function: bool) -> Result<Region> {
        self.expect("{")?;
        if self.at("^") {
            self.sigil_name(b'^')?;
            if self.at("(") && arguments.is_empty() {
                arguments = self.list("(", ")", Self::block_argument)?;
            }
            self.expect(":")?;
        }
        let values = self.tree.define(arguments.iter().map(|argument| argument.ty.clone()));
        for (value, argument) in values.clone().zip(arguments) {
            self.bind(argument.name, value..value + 1, argument.offset)?;
            // MLIR makes up names such as `%arg0`; a person who writes `%weights` means it.
            let is_chosen = is_function
                && !argument.name.trim_start_matches("arg").bytes().all(|byte| byte.is_ascii_digit());
            let origin = argument.origin.or_else(|| is_chosen.then(|| self.locations.named(argument.name)));
            self.tree.argument_origins.extend(origin.map(|origin| (value, origin)));
        }
        let mut operations = Vec::new();
        while !self.eat("}") {
            ensure!(!self.at("^"), "a region must have only one block");
            operations.push(self.operation()?);
        }
        Ok(Region { arguments: values, operations })
    }
}
