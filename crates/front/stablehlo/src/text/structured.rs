//! The custom forms of modules, functions and other ops with regions.

use wootz_ir::TensorType;

use super::Parser;
use super::operations::BlockArgument;
use crate::Result;
use crate::attribute::{Attribute, Attributes};
use crate::tree::{Operation, RETURN, Region};
use crate::types::Type;

impl Parser<'_> {
    fn keyword_attributes(&mut self, op: &mut Operation) -> Result<()> {
        if self.eat("attributes") { self.op_attributes(&mut op.attributes) } else { Ok(()) }
    }

    fn optional_dictionary(&mut self) -> Result<Attribute> {
        Ok(Attribute::Dictionary(
            if self.at("{") { self.dictionary()? } else { Attributes::default() }.into(),
        ))
    }

    /// `@name attributes {...} { ops }`
    pub(super) fn module(&mut self, op: &mut Operation) -> Result<Vec<Type>> {
        if self.at("@") {
            op.attributes.insert("sym_name", Attribute::string(self.symbol()?));
        }
        self.keyword_attributes(op)?;
        op.regions.push(self.region(&op.name, Vec::new())?);
        Ok(Vec::new())
    }

    /// `public @name(%x: type {...}) -> (type {...}) attributes {...} { ops }`
    pub(super) fn function(&mut self, op: &mut Operation) -> Result<Vec<Type>> {
        if let Some(visibility) = ["public", "private", "nested"].into_iter().find(|word| self.eat(word)) {
            op.attributes.insert("sym_visibility", Attribute::string(visibility));
        }
        op.attributes.insert("sym_name", Attribute::string(self.symbol()?));
        let mut arguments = Vec::new();
        let inputs = self.list("(", ")", |parser| {
            if !parser.at("%") {
                return Ok((parser.ty()?, parser.optional_dictionary()?));
            }
            let (head, attributes) = (parser.argument_head()?, parser.optional_dictionary()?);
            let ty = head.ty.clone();
            arguments.push(BlockArgument { origin: parser.optional_location()?, ..head });
            Ok((ty, attributes))
        })?;
        let results = match self.eat("->") {
            false => Vec::new(),
            true if self.at("(") => {
                self.list("(", ")", |parser| Ok((parser.ty()?, parser.optional_dictionary()?)))?
            }
            true => vec![(self.ty()?, Attribute::Dictionary(Default::default()))],
        };
        let [inputs, results] = [("arg_attrs", inputs), ("res_attrs", results)].map(|(name, pairs)| {
            let (types, attributes): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
            op.attributes.insert(name, Attribute::List(attributes.into()));
            types.into()
        });
        op.attributes.insert("function_type", Attribute::Type(Type::Function { inputs, results }));
        self.keyword_attributes(op)?;
        op.regions.push(if self.at("{") { self.region(&op.name, arguments)? } else { Region::default() });
        Ok(Vec::new())
    }

    /// `(%x = %initial) : types attributes {...} cond { ops } do { ops }`
    pub(super) fn while_loop(&mut self, op: &mut Operation) -> Result<Vec<Type>> {
        let names = self.list("(", ")", |parser| {
            let name = (parser.offset, parser.sigil_name(b'%')?);
            parser.expect("=")?;
            op.operands.push(parser.operand()?);
            Ok(name)
        })?;
        let types = if self.eat(":") { self.separated(Self::ty)? } else { Vec::new() };
        self.check_operands(op, types.iter())?;
        self.keyword_attributes(op)?;
        for keyword in ["cond", "do"] {
            self.expect(keyword)?;
            let state = names.iter().zip(&types);
            let state = state.map(|(&(offset, name), ty)| BlockArgument {
                name,
                offset,
                ty: ty.clone(),
                origin: None,
            });
            op.regions.push(self.region(&op.name, state.collect())?);
        }
        Ok(types)
    }

    /// `(%x init: %zero), ... across dimensions = [0] : type reducer(%a: type, %b: type) ... { ops }`,
    /// or with `applies op` before `across` and no reducer.
    pub(super) fn reduce(&mut self, op: &mut Operation) -> Result<Vec<Type>> {
        let pairs = self.separated(|parser| {
            parser.expect("(")?;
            let input = parser.operand()?;
            parser.expect("init")?;
            parser.expect(":")?;
            let initial = parser.operand()?;
            parser.expect(")").map(|()| (input, initial))
        })?;
        op.operands.extend(pairs.iter().map(|pair| pair.0).chain(pairs.iter().map(|pair| pair.1)));
        let applied = if self.eat("applies") { Some((self.offset, self.word("an op")?)) } else { None };
        self.expect("across")?;
        self.key("dimensions")?;
        op.attributes.insert("dimensions", self.plain_value()?);
        let results = self.function_signature(op)?;

        let region = if let Some((offset, name)) = applied {
            self.applying(name, offset, self.tree.types[pairs[0].0].clone())
        } else {
            self.expect("reducer")?;
            let (mut accumulators, mut elements) = (Vec::new(), Vec::new());
            while self.eat("(") {
                accumulators.push(self.block_argument()?);
                self.expect(",")?;
                elements.push(self.block_argument()?);
                self.expect(")")?;
            }
            accumulators.append(&mut elements);
            self.region(&op.name, accumulators)?
        };
        op.regions.push(region);
        Ok(results)
    }

    /// The region that applies a binary op to two elements of `input`.
    fn applying(&mut self, name: &str, offset: usize, input: Type) -> Region {
        let scalar = match input {
            Type::Tensor(TensorType { element, .. })
            | Type::Bounded { ty: TensorType { element, .. }, .. }
            | Type::Unranked(element) => Type::Tensor(TensorType::scalar(element)),
            other => other,
        };
        let arguments = self.tree.define([scalar.clone(), scalar.clone()]);
        let result = self.tree.define([scalar]);
        let operation = |name: &str, operands: &std::ops::Range<usize>, results| Operation {
            name: name.into(),
            operands: operands.clone().collect(),
            results,
            offset,
            ..Operation::default()
        };
        let operations = vec![
            operation(name, &arguments, result.clone()),
            operation(RETURN, &result, result.end..result.end),
        ];
        Region { arguments, operations }
    }

    /// `@name = <axes> {...}`
    pub(super) fn mesh(&mut self, op: &mut Operation) -> Result<Vec<Type>> {
        op.attributes.insert("sym_name", Attribute::string(self.symbol()?));
        self.expect("=")?;
        op.attributes.insert("mesh", self.mesh_attribute()?);
        self.op_attributes(&mut op.attributes).map(|()| Vec::new())
    }

    /// `<"name">(operands) key=[...] ... (arguments) { ops } : type`
    pub(super) fn sharded_computation(&mut self, op: &mut Operation) -> Result<Vec<Type>> {
        if self.at("<") {
            self.skip_group()?;
        }
        self.operand_list(op)?;
        while self.at_word() {
            self.word("a name")?;
            self.expect("=")?;
            self.skip_group()?;
        }
        let arguments = self.list("(", ")", Self::block_argument)?;
        op.regions.push(self.region(&op.name, arguments)?);
        self.function_signature(op)
    }
}
