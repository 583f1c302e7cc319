//! The custom forms of ops without regions. Most are `operands, key = value {attributes} : types`.

use wootz_ir::{ElementType, Literal};

use super::Parser;
use crate::Result;
use crate::attribute::Attribute;
use crate::specialize::check_supported;
use crate::tree::{Operation, RETURN};
use crate::types::Type;

/// The attribute that `key = value` sets in an op's custom form.
fn attribute_for(op: &str, key: &str) -> Option<&'static str> {
    Some(match (op.split_once('.')?.1, key) {
        ("iota" | "dynamic_iota", "dim") => "iota_dimension",
        (_, "dim") => "dimension",
        ("broadcast_in_dim" | "dynamic_broadcast_in_dim", "dims") => "broadcast_dimensions",
        ("transpose", "dims") => "permutation",
        ("reverse", "dims") => "dimensions",
        ("broadcast", "sizes") => "broadcast_sizes",
        ("dynamic_slice", "sizes") => "slice_sizes",
        ("pad", "low") => "edge_padding_low",
        ("pad", "high") => "edge_padding_high",
        ("pad", "interior") => "interior_padding",
        ("cholesky", "lower") => "lower",
        ("dot" | "dot_general", "precision") => "precision_config",
        ("fft", "type") => "fft_type",
        ("fft", "length") => "fft_length",
        ("rng", "distribution") => "rng_distribution",
        ("rng_bit_generator", "algorithm") => "rng_algorithm",
        ("top_k", "k") => "k",
        ("top_k", "is_stable") => "is_stable",
        ("convolution", "stride") => "window_strides",
        ("convolution", "pad") => "padding",
        ("convolution", "lhs_dilate") => "lhs_dilation",
        ("convolution", "rhs_dilate") => "rhs_dilation",
        ("convolution", "reverse") => "window_reversal",
        ("expect_almost_eq" | "expect_almost_eq_const", "tolerance") => "tolerance",
        ("expect_close", "min_ulp_difference") => "min_ulp_difference",
        ("expect_close", "max_ulp_difference") => "max_ulp_difference",
        ("propagation_barrier", "allowed_direction") => "allowed_direction",
        ("sharding_group", "group_id") => "group_id",
        _ => return None,
    })
}

impl Parser<'_> {
    /// Reads what follows an op's name, and returns the types of its results.
    pub(super) fn custom(&mut self, op: &mut Operation) -> Result<Vec<Type>> {
        match op.name.as_str() {
            "builtin.module" => self.module(op),
            "func.func" => self.function(op),
            "stablehlo.while" => self.while_loop(op),
            "stablehlo.reduce" => self.reduce(op),
            "sdy.mesh" => self.mesh(op),
            "sdy.manual_computation" | "sdy.named_computation" => self.sharded_computation(op),
            _ => self.flat(op),
        }
    }

    fn flat(&mut self, op: &mut Operation) -> Result<Vec<Type>> {
        match op.name.as_str() {
            "stablehlo.constant" | "chlo.constant" | "arith.constant" => return self.constant(op),
            "func.call" | "stablehlo.custom_call" => {
                let name = if op.name == "func.call" { "callee" } else { "call_target_name" };
                op.attributes.insert(name, Attribute::string(self.symbol()?));
                self.operand_list(op)?;
            }
            "stablehlo.composite" => {
                op.attributes.insert("name", Attribute::string(self.string()?));
                self.items(op)?;
                self.properties_and_regions(op)?;
            }
            "stablehlo.optimization_barrier" => {
                self.op_attributes(&mut op.attributes)?;
                if self.at("(") {
                    return self.operand_list(op).map(|()| Vec::new());
                }
                self.items(op)?;
            }
            "stablehlo.convolution" => {
                self.operand_list(op)?;
                self.key("dim_numbers")?;
                op.attributes.extend(&self.convolution_axes()?);
                self.expect(",")?;
                self.key("window")?;
                self.list("{", "}", |parser| parser.item(op))?;
            }
            "chlo.top_k" => drop(self.list("(", ")", |parser| parser.item(op))?),
            RETURN if !self.at("%") => return Ok(Vec::new()),
            RETURN => self.items(op)?,
            "check.expect_eq_const" | "check.expect_almost_eq_const" => {
                self.items(op)?;
                return self.op_attributes(&mut op.attributes).map(|()| Vec::new());
            }
            name => {
                // Only its dialect knows the syntax of an op, so there is no reading past an unknown one.
                check_supported(name).map_err(|error| error.at(op.offset))?;
                self.items(op)?;
                self.suffix(op)?;
            }
        }
        self.op_attributes(&mut op.attributes)?;
        self.expect(":")?;
        self.op_attributes(&mut op.attributes)?;
        self.types(op)
    }

    fn constant(&mut self, op: &mut Operation) -> Result<Vec<Type>> {
        if self.at("(") {
            self.operand_list(op)?;
            self.properties_and_regions(op)?;
            return self.function_signature(op);
        }
        self.op_attributes(&mut op.attributes)?;
        let start = self.offset;
        let value = self.attribute()?;
        let ty = match &value {
            Attribute::Dense(literal) => Type::Tensor(literal.ty().clone()),
            Attribute::Splat(scalar, dims) => Type::Tensor(scalar.ty().with_dims(dims)),
            Attribute::Integer(_) => Type::Element(ElementType::I64),
            Attribute::Scalar(scalar) => Type::Element(scalar.ty().element),
            Attribute::Unreadable(error) => return Err(crate::Error::clone(error).about(&op.name).at(start)),
            _ => return Err(invalid!("a constant must be a tensor").at(start)),
        };
        op.attributes.insert("value", value);
        Ok(vec![ty])
    }

    fn items(&mut self, op: &mut Operation) -> Result<()> {
        if self.at("%") || self.at_word() {
            self.separated(|parser| parser.item(op)).map(drop)
        } else {
            Ok(())
        }
    }

    /// An operand, `key = value`, or a bare word or constant.
    fn item(&mut self, op: &mut Operation) -> Result<()> {
        if self.at("%") {
            op.operands.push(self.operand()?);
            return Ok(());
        }
        if self.at("dense") {
            op.attributes.insert("value", self.attribute()?);
            return Ok(());
        }
        let start = self.offset;
        let key = self.word("an operand")?;
        if op.name == "stablehlo.compare" {
            let name = if op.operands.is_empty() { "comparison_direction" } else { "compare_type" };
            op.attributes.insert(name, Attribute::string(key));
            return Ok(());
        }
        let unknown = || invalid!("`{}` takes no `{key}`", op.name).at(start);
        if !self.eat("=") {
            return Err(invalid!("expected an operand, found `{key}`").at(start));
        }
        match (op.name.as_str(), key) {
            ("stablehlo.dot_general", "batching_dims" | "contracting_dims") => {
                let [lhs, rhs] = match key {
                    "batching_dims" => ["lhs_batching_dimensions", "rhs_batching_dimensions"],
                    _ => ["lhs_contracting_dimensions", "rhs_contracting_dimensions"],
                };
                op.attributes.insert(lhs, self.plain_value()?);
                self.expect("x")?;
                op.attributes.insert(rhs, self.plain_value()?);
            }
            ("stablehlo.dot_general", "algorithm") => {
                self.expect("<")?;
                op.attributes.extend(&self.fields("dot_algorithm")?);
            }
            ("stablehlo.reduce_precision", "format") => {
                let widths = self.peek_word().strip_prefix('e').and_then(|rest| rest.split_once('m'));
                let widths =
                    widths.and_then(|(exponent, mantissa)| exponent.parse().ok().zip(mantissa.parse().ok()));
                let (exponent, mantissa) = widths.ok_or_else(|| self.expected("a format such as `e5m10`"))?;
                self.word("a format")?;
                op.attributes.insert("exponent_bits", Attribute::Integer(exponent));
                op.attributes.insert("mantissa_bits", Attribute::Integer(mantissa));
            }
            (name, _) => {
                let attribute = attribute_for(name, key).ok_or_else(unknown)?;
                op.attributes.insert(attribute, self.plain_value()?);
            }
        }
        Ok(())
    }

    /// A number with no type, a word, or a list of these.
    pub(super) fn plain_value(&mut self) -> Result<Attribute> {
        if self.at("[") {
            return Ok(Attribute::List(
                self.nested(|parser| parser.list("[", "]", Self::plain_value))?.into(),
            ));
        }
        if self.at("array") {
            return self.attribute();
        }
        if self.at_word() {
            return Ok(match self.word("a value")? {
                word @ ("true" | "false") => Attribute::boolean(word == "true"),
                word => Attribute::string(word),
            });
        }
        let start = self.offset;
        let text = self.number()?;
        match (text.parse(), text.parse::<u64>(), text.parse::<f64>()) {
            (Ok(integer), ..) => Ok(Attribute::Integer(integer)),
            (_, Ok(large), _) => Ok(Attribute::Scalar(Literal::scalar(large))),
            (.., Ok(float)) => Ok(Attribute::Scalar(Literal::scalar(float))),
            _ => Err(invalid!("expected a decimal number, found {text}").at(start)),
        }
    }

    /// What some ops put after their operands with no comma.
    fn suffix(&mut self, op: &mut Operation) -> Result<()> {
        match op.name.as_str() {
            "stablehlo.slice" => {
                let ranges = self.list("[", "]", |parser| {
                    let start = parser.integer()?;
                    parser.expect(":")?;
                    Ok([start, parser.integer()?, if parser.eat(":") { parser.integer()? } else { 1 }])
                })?;
                for (part, name) in ["start_indices", "limit_indices", "strides"].into_iter().enumerate() {
                    op.attributes
                        .insert(name, Attribute::Integers(ranges.iter().map(|range| range[part]).collect()));
                }
            }
            "stablehlo.get_tuple_element" => {
                self.expect("[")?;
                op.attributes.insert("index", Attribute::Integer(self.integer()?));
                self.expect("]")?;
            }
            "sdy.sharding_constraint" | "sdy.reshard" => self.skip_group()?,
            "sdy.propagation_barrier" | "sdy.sharding_group" => self.item(op)?,
            _ => {}
        }
        Ok(())
    }

    /// What follows the colon: a function type, or just enough types to infer the rest from.
    fn types(&mut self, op: &Operation) -> Result<Vec<Type>> {
        let listed = if self.at("(") { None } else { Some(self.separated(Self::ty)?) };
        let (inputs, results) = match listed {
            None => self.function_type()?,
            Some(inputs) if self.eat("->") || self.eat("to") => (inputs, self.result_types()?),
            Some(listed) => self.infer_types(op, listed)?,
        };
        self.check_operands(op, inputs.iter())?;
        Ok(results)
    }

    fn infer_types(&self, op: &Operation, listed: Vec<Type>) -> Result<(Vec<Type>, Vec<Type>)> {
        let each = |ty: &Type| vec![ty.clone(); op.operands.len()];
        Ok(match (op.name.as_str(), &listed[..]) {
            (RETURN | "check.expect_close" | "sdy.sharding_group", _) => (listed, Vec::new()),
            ("check.expect_eq" | "check.expect_almost_eq", [ty]) => (each(ty), Vec::new()),
            ("stablehlo.optimization_barrier", _) => (listed.clone(), listed),
            ("stablehlo.tuple", [Type::Tuple(parts)]) => (parts.to_vec(), listed),
            ("stablehlo.select", [predicate, ty]) => {
                (vec![predicate.clone(), ty.clone(), ty.clone()], vec![ty.clone()])
            }
            ("stablehlo.complex", [Type::Tensor(ty) | Type::Bounded { ty, .. }]) => {
                (each(&Type::Tensor(ty.with_element(ty.element.real()))), listed)
            }
            (_, [ty]) => (each(ty), listed),
            _ => {
                return Err(invalid!("expected one type or a function type, found {} types", listed.len())
                    .at(op.offset));
            }
        })
    }
}
