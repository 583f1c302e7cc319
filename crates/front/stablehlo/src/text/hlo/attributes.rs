//! An instruction's attributes, under the names that StableHLO has for them.

use wootz_ir::Literal;

use super::metadata::Frames;
use super::shapes::{self, HloShape};
use super::tokens::{self, integers};
use crate::attribute::{Attribute, Attributes};
use crate::text::Parser;
use crate::text::attributes::convolution_roles;
use crate::tree::Origin;
use crate::{Error, Result};

/// These place or schedule an op, or permit it less accuracy. One that is unknown might change its result,
/// and is refused.
const HINTS: &[&str] = &[
    "backend_config",
    "control-predecessors",
    "cross_program_prefetch_index",
    "domain",
    "frontend_attributes",
    "indices_are_sorted",
    "infeed_config",
    "is_composite",
    "is_stable",
    "kind",
    "operand_precision",
    "origin",
    "outfeed_config",
    "outfeed_shape",
    "parameter_replication",
    "result_accuracy",
    "schedule",
    "sharding",
    "statistics",
    "unique_indices",
];

/// Reads every `, key=value` that follows into `attributes`, but for the metadata, which it returns.
pub fn read(
    parser: &mut Parser,
    opcode: &str,
    shape: &HloShape,
    frames: &Frames,
    attributes: &mut Attributes,
) -> Result<Origin> {
    let (mut origin, mut callees, mut configuration) = (Origin::default(), Vec::new(), None);
    let callee = |parser: &mut Parser| tokens::name(parser).map(Attribute::string);
    while parser.eat(",") {
        let start = parser.offset;
        match tokens::key(parser)? {
            "metadata" => origin = frames.origin(parser)?,
            "to_apply" | "calls" | "condition" | "select" | "true_computation" => {
                callees.insert(0, callee(parser)?)
            }
            "body" | "scatter" | "false_computation" => callees.push(callee(parser)?),
            "branch_computations" | "called_computations" => callees = parser.list("{", "}", callee)?,
            "backend_config" if opcode == "custom-call" => {
                let is_quoted = parser.at("\"");
                configuration =
                    Some(if is_quoted { tokens::string(parser)? } else { tokens::value(parser)?.into() });
            }
            "operand_layout_constraints" => {
                let operands = parser.list("{", "}", shapes::shape)?;
                attributes.insert(
                    "operand_layouts",
                    Attribute::List(operands.iter().flat_map(HloShape::orders).collect()),
                );
                attributes.insert("result_layouts", Attribute::List(shape.orders().collect()));
            }
            "window" => window(parser, opcode, attributes)?,
            "slice" => slice(parser, attributes)?,
            "padding" => padding(parser, attributes)?,
            "dim_labels" => labels(tokens::value(parser)?, attributes).map_err(|error| error.at(start))?,
            key => match single(parser, opcode, key)? {
                Some((name, value)) => attributes.insert(name.to_owned(), value),
                None if HINTS.contains(&key) => drop(tokens::value(parser)?),
                None => return Err(unsupported!("the attribute `{key}` is not supported").at(start)),
            },
        }
    }
    if !callees.is_empty() {
        attributes.insert("called_computations", Attribute::List(callees.into()));
    }
    if let Some(bytes) = configuration {
        let is_typed = attributes.optional::<i64>("api_version")?.is_some();
        attributes
            .insert("backend_config", if is_typed { dictionary(&bytes) } else { Attribute::string(bytes) });
    }
    attributes.check_distinct()?;
    add_defaults(opcode, attributes);
    Ok(origin)
}

/// The name and the value of an attribute that is one in StableHLO too.
fn single<'t>(parser: &mut Parser<'t>, opcode: &str, key: &'t str) -> Result<Option<(&'t str, Attribute)>> {
    let name = match (opcode, key) {
        ("broadcast", "dimensions") => "broadcast_dimensions",
        ("transpose", "dimensions") => "permutation",
        ("concatenate" | "sort" | "get-dimension-size" | "set-dimension-size", "dimensions") => "dimension",
        ("rng-bit-generator", "algorithm") => "rng_algorithm",
        (_, "algorithm") => "hlo.algorithm",
        (_, "distribution") => "rng_distribution",
        (_, "dynamic_slice_sizes") => "slice_sizes",
        (_, "lhs_batch_dims") => "lhs_batching_dimensions",
        (_, "rhs_batch_dims") => "rhs_batching_dimensions",
        (_, "lhs_contracting_dims") => "lhs_contracting_dimensions",
        (_, "rhs_contracting_dims") => "rhs_contracting_dimensions",
        (_, "direction") => "comparison_direction",
        ("compare", "type" | "order") => "compare_type",
        (_, "custom_call_target") => "call_target_name",
        (_, "custom_call_has_side_effect") => "has_side_effect",
        (_, "output_to_operand_aliasing") => "output_operand_aliases",
        _ => key,
    };
    let is_list = ["dimensions", "_dims", "_sizes"].iter().any(|ending| name.ends_with(ending));
    let value = match name {
        _ if is_list => Attribute::Integers(integers(parser)?.into()),
        "permutation" | "start_index_map" | "fft_length" => Attribute::Integers(integers(parser)?.into()),
        "dimension" => {
            parser.expect("{")?;
            let axis = parser.integer()?;
            parser.expect("}").map(|()| Attribute::Integer(axis))?
        }
        "index"
        | "k"
        | "delta"
        | "iota_dimension"
        | "index_vector_dim"
        | "feature_index"
        | "exponent_bits"
        | "mantissa_bits"
        | "feature_group_count"
        | "batch_group_count" => Attribute::Integer(parser.integer()?),
        "epsilon" => Attribute::Scalar(Literal::scalar(parser.number()?.parse().unwrap_or(f64::NAN))),
        "lower" | "left_side" | "unit_diagonal" | "largest" | "has_side_effect" => parser.attribute()?,
        "comparison_direction"
        | "compare_type"
        | "fft_type"
        | "transpose_a"
        | "rng_algorithm"
        | "rng_distribution" => {
            Attribute::string(match parser.word("a name")?.to_uppercase().trim_start_matches("RNG_") {
                "TOTAL" => "TOTALORDER",
                "PARTIAL" => "FLOAT",
                case => case,
            })
        }
        "hlo.algorithm" => Attribute::string(parser.word("an algorithm")?),
        "api_version" if parser.eat("API_VERSION_TYPED_FFI") => Attribute::Integer(4),
        "api_version" => parser.word("a version").map(|_| Attribute::Opaque)?,
        "call_target_name" => Attribute::string(tokens::string(parser)?),
        "output_operand_aliases" => Attribute::List(aliases(parser)?.iter().map(Alias::attribute).collect()),
        _ => return Ok(None),
    };
    Ok(Some((name, value)))
}

/// XLA does not print what has its default value. Of two attributes with one name, the first counts.
fn add_defaults(opcode: &str, attributes: &mut Attributes) {
    match opcode {
        "convolution" => {
            attributes.insert("feature_group_count", Attribute::Integer(1));
            attributes.insert("batch_group_count", Attribute::Integer(1));
            attributes.insert("wootz.mixed_types", Attribute::boolean(true));
        }
        "triangular-solve" => {
            for name in ["left_side", "lower", "unit_diagonal"] {
                attributes.insert(name, Attribute::boolean(false));
            }
            attributes.insert("transpose_a", Attribute::string("NO_TRANSPOSE"));
        }
        "topk" => attributes.insert("largest", Attribute::boolean(true)),
        _ => {}
    }
}

/// The configuration of a typed custom call, which is in MLIR's syntax.
fn dictionary(bytes: &[u8]) -> Attribute {
    let text = String::from_utf8_lossy(if bytes.is_empty() { b"{}" } else { bytes });
    match (Parser { text: &text, ..Parser::default() }).dictionary() {
        Ok(entries) => Attribute::Dictionary(entries.into()),
        Err(Error { message, .. }) => {
            Attribute::Unreadable(invalid!("in `backend_config`: {message}").into())
        }
    }
}

/// `1_2x3_4`: for each axis, a number of integers that is among `counts`.
fn per_axis(parser: &mut Parser, counts: &[usize]) -> Result<Vec<Vec<i64>>> {
    let (start, text) = (parser.offset, tokens::value(parser)?);
    let axis = |text: &str| {
        let numbers: Vec<i64> = text.split('_').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        counts.contains(&numbers.len()).then_some(numbers)
    };
    let axes: Option<_> = text.split_terminator('x').map(axis).collect();
    axes.ok_or_else(|| invalid!("expected {} integers for each axis, found `{text}`", counts[0]).at(start))
}

/// Adds a list under each of `names`, of one item of each of `axes`, or of `default` if it has too few.
fn add_columns(attributes: &mut Attributes, names: &[&'static str], axes: &[Vec<i64>], default: i64) {
    for (column, &name) in names.iter().enumerate() {
        let items = axes.iter().map(|axis| axis.get(column).copied().unwrap_or(default));
        attributes.insert(name, Attribute::Integers(items.collect()));
    }
}

/// `low_high_interior` for each axis.
fn padding(parser: &mut Parser, attributes: &mut Attributes) -> Result<()> {
    let names = ["edge_padding_low", "edge_padding_high", "interior_padding"];
    per_axis(parser, &[2, 3]).map(|axes| add_columns(attributes, &names, &axes, 0))
}

/// `{[start:limit:stride], ...}`
fn slice(parser: &mut Parser, attributes: &mut Attributes) -> Result<()> {
    let axes = parser.list("{", "}", |parser| {
        parser.expect("[")?;
        let mut bounds = vec![parser.integer()?];
        parser.expect(":")?;
        bounds.push(parser.integer()?);
        if parser.eat(":") {
            bounds.push(parser.integer()?);
        }
        parser.expect("]").map(|()| bounds)
    })?;
    add_columns(attributes, &["start_indices", "limit_indices", "strides"], &axes, 1);
    Ok(())
}

/// `{size=3x3 stride=2x2 pad=1_1x1_1}`
fn window(parser: &mut Parser, opcode: &str, attributes: &mut Attributes) -> Result<()> {
    tokens::record(parser, |parser, key| {
        let name = match (key, opcode) {
            ("size", _) => "window_dimensions",
            ("stride", _) => "window_strides",
            ("lhs_dilate", "convolution") => "lhs_dilation",
            ("rhs_dilate", "convolution") => "rhs_dilation",
            ("rhs_reversal", _) => "window_reversal",
            ("lhs_dilate", _) => "base_dilations",
            ("rhs_dilate", _) => "window_dilations",
            ("pad", _) => {
                let pairs = per_axis(parser, &[2])?.into_iter().map(|pair| Attribute::Integers(pair.into()));
                attributes.insert("padding", Attribute::List(pairs.collect()));
                return Ok(());
            }
            _ => return Err(invalid!("a window has no `{key}`")),
        };
        per_axis(parser, &[1]).map(|axes| add_columns(attributes, &[name], &axes, 1))
    })
}

/// `b01f_01io->b01f`
fn labels(text: &str, attributes: &mut Attributes) -> Result<()> {
    let parts =
        text.split_once("->").and_then(|(operands, output)| Some((operands.split_once('_')?, output)));
    let ((input, kernel), output) =
        parts.ok_or_else(|| invalid!("expected labels such as `b01f_01io->b01f`, found `{text}`"))?;
    [input, kernel, output].into_iter().enumerate().try_for_each(|(tensor, letters)| {
        convolution_roles(tensor, &Vec::from_iter(letters.split_inclusive(|_| true)), attributes)
    })
}

/// A part of the result that takes over the memory of a part of an operand. Paths lead into tuples.
pub struct Alias {
    pub result_path: Vec<usize>,
    pub operand: usize,
    operand_path: Vec<usize>,
}

impl Alias {
    fn attribute(&self) -> Attribute {
        let path = |path: &[usize]| Attribute::Integers(path.iter().map(|&index| index as i64).collect());
        let mut fields = Attributes::new();
        fields.insert("output_tuple_indices", path(&self.result_path));
        fields.insert("operand_index", Attribute::Integer(self.operand as i64));
        fields.insert("operand_tuple_indices", path(&self.operand_path));
        Attribute::Dictionary(fields.into())
    }
}

/// `{ {0}: (2, {}, may-alias), ... }`
pub fn aliases(parser: &mut Parser) -> Result<Vec<Alias>> {
    parser.list("{", "}", |parser| {
        let result_path = integers(parser)?;
        parser.expect(":")?;
        operand_part(parser).map(|(operand, operand_path)| Alias { result_path, operand, operand_path })
    })
}

/// `(2, {0})`: an operand, and a path into it. A word may follow them.
pub fn operand_part(parser: &mut Parser) -> Result<(usize, Vec<usize>)> {
    parser.expect("(")?;
    let operand = parser.integer()?;
    parser.expect(",")?;
    let path = integers(parser)?;
    if parser.eat(",") {
        tokens::name(parser)?;
    }
    parser.expect(")").map(|()| (operand, path))
}
