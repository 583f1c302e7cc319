//! The table of ops.
//!
//! A row starts with the op's signature, which uses the names of TensorFlow's `OpDef`:
//!
//! ```text
//! MatMul(a, b; transpose_a=false, transpose_b=false) -> product
//! ConcatV2(values*N, const axis) -> output
//! Split(const split_dim, value) -> output*num_split
//! Shape(shape input; out_type=int32) -> output
//! Conv2D(input, filter; data_format='NHWC', dilations=[1,1,1,1], explicit_paddings=[]) -> output
//! ResourceApplyGradientDescent(var var, alpha, delta)
//! ```
//!
//! - `const` marks an input whose value is needed at compile time, `shape` one that is only asked for
//!   its type, and `var` a variable, whether by handle or by reference. `any` marks one that need not be
//!   a tensor.
//! - `size` marks one that gives sizes, of which the values or else bounds are needed at compile time.
//! - `*N` marks a list, whose length is that of, or is, the attribute `N`.
//! - After `;` come the defaults of the attributes that are read. `?` is a shape of unknown rank.

use std::ops::Range;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use wootz_ir::Tensor;

use crate::context::Context;
use crate::execute::Value;
use crate::ops::FAMILIES;
use crate::proto::{AttrEntry, AttrValue, ListValue, NodeDef, TensorShapeProto};
use crate::types::DATA_TYPES;
use crate::{Result, attr};

pub(crate) struct OpRow {
    signature: &'static str,
    lowering: Lowering,
}

pub(crate) enum Lowering {
    One(fn(Context) -> Result<Tensor>),
    Many(fn(Context) -> Result<Vec<Tensor>>),
    Effect(fn(Context) -> Result<()>),
    General(fn(Context) -> Result<Vec<Value>>),
    /// The outputs are the inputs.
    Identity,
    /// `Switch`, `Merge` and their kin, which the executor runs itself as they decide which nodes are alive.
    Routing,
}

/// An op with one output.
pub(crate) const fn one(signature: &'static str, lower: fn(Context) -> Result<Tensor>) -> OpRow {
    OpRow { signature, lowering: Lowering::One(lower) }
}

/// An op with any number of outputs.
pub(crate) const fn many(signature: &'static str, lower: fn(Context) -> Result<Vec<Tensor>>) -> OpRow {
    OpRow { signature, lowering: Lowering::Many(lower) }
}

/// An op that only writes variables or checks something. If it has an output, as ops on reference
/// variables do, that is its first input.
pub(crate) const fn effect(signature: &'static str, lower: fn(Context) -> Result<()>) -> OpRow {
    OpRow { signature, lowering: Lowering::Effect(lower) }
}

/// An op whose outputs need not be tensors.
pub(crate) const fn general(signature: &'static str, lower: fn(Context) -> Result<Vec<Value>>) -> OpRow {
    OpRow { signature, lowering: Lowering::General(lower) }
}

pub(crate) const fn identity(signature: &'static str) -> OpRow {
    OpRow { signature, lowering: Lowering::Identity }
}

pub(crate) const fn routing(signature: &'static str) -> OpRow {
    OpRow { signature, lowering: Lowering::Routing }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Tensor,
    Constant,
    Size,
    Shape,
    Variable,
    Any,
}

/// An input or output of an op, or a list of them.
pub(crate) struct Port {
    pub name: &'static str,
    pub role: Role,
    /// The attribute that gives a list's length.
    pub length: Option<&'static str>,
}

/// A row, with its signature parsed.
pub(crate) struct Definition {
    pub name: &'static str,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub defaults: Vec<AttrEntry>,
    pub lowering: &'static Lowering,
}

pub(crate) fn find(op: &str) -> Option<&'static Definition> {
    static DEFINITIONS: LazyLock<FxHashMap<&str, Definition>> = LazyLock::new(|| {
        let rows = FAMILIES.iter().flat_map(|(_, rows)| rows.iter());
        rows.map(|row| {
            (row.name(), row.parse().unwrap_or_else(|| panic!("malformed row: {}", row.signature)))
        })
        .collect()
    });
    DEFINITIONS.get(op)
}

/// The family and the signature of each op, for the documentation and the tests.
pub fn op_signatures() -> impl Iterator<Item = (&'static str, &'static str)> {
    FAMILIES.iter().flat_map(|&(family, rows)| rows.iter().map(move |row| (family, row.signature)))
}

impl Definition {
    /// A node's attribute, or else its default.
    pub(crate) fn attr<'a>(&'a self, node: &'a NodeDef, name: &str) -> Option<&'a AttrValue> {
        attr::find(&node.attr, name).or_else(|| attr::find(&self.defaults, name))
    }

    /// Which of a node's inputs or outputs each of `ports` stands for.
    pub(crate) fn spans(&self, node: &NodeDef, ports: &[Port]) -> Result<Vec<Range<usize>>> {
        let mut end = 0;
        let span = |port: &Port| {
            let start = end;
            end += port.length.map_or(Ok(1), |name| attr::list_length(self.attr(node, name), name))?;
            Ok(start..end)
        };
        ports.iter().map(span).collect()
    }
}

impl OpRow {
    pub(crate) fn name(&self) -> &'static str {
        self.signature.split('(').next().unwrap_or_default()
    }

    fn parse(&'static self) -> Option<Definition> {
        let (name, rest) = self.signature.split_once('(')?;
        let (inside, outputs) = rest.rsplit_once(')')?;
        let (inputs, defaults) = inside.split_once(';').unwrap_or((inside, ""));
        let default = |text: &str| {
            let (key, value) = text.split_once('=')?;
            Some(AttrEntry { key: key.trim().into(), value: parse_value(value.trim())? })
        };
        Some(Definition {
            name,
            inputs: items(inputs).map(parse_port).collect::<Option<_>>()?,
            outputs: items(outputs.trim_start_matches([' ', '-', '>']))
                .map(parse_port)
                .collect::<Option<_>>()?,
            defaults: items(defaults).map(default).collect::<Option<_>>()?,
            lowering: &self.lowering,
        })
    }
}

/// Splits at the commas outside brackets.
fn items(text: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    let separates = move |c| {
        is_inside = c == '[' || is_inside && c != ']';
        c == ',' && !is_inside
    };
    text.split(separates).map(str::trim).filter(|item| !item.is_empty())
}

fn parse_port(text: &'static str) -> Option<Port> {
    let (role, text) = match text.split_once(' ') {
        None => (Role::Tensor, text),
        Some(("const", text)) => (Role::Constant, text),
        Some(("size", text)) => (Role::Size, text),
        Some(("shape", text)) => (Role::Shape, text),
        Some(("var", text)) => (Role::Variable, text),
        Some(("any", text)) => (Role::Any, text),
        Some(_) => return None,
    };
    let (name, length) = text.split_once('*').map_or((text, None), |(name, length)| (name, Some(length)));
    Some(Port { name, role, length })
}

fn parse_value(text: &str) -> Option<AttrValue> {
    let mut value = AttrValue::default();
    if let Some(inside) = text.strip_prefix('[') {
        let mut list = ListValue::default();
        for item in items(inside.strip_suffix(']')?) {
            let item = parse_value(item)?;
            list.i.extend(item.i);
            list.f.extend(item.f);
            list.s.extend(item.s);
        }
        value.list = Some(list.into());
    } else if let Some(inside) = text.strip_prefix('\'') {
        value.s = Some(inside.strip_suffix('\'')?.replace("\\n", "\n").into());
    } else if text == "?" {
        value.shape = Some(TensorShapeProto { dim: Vec::new(), unknown_rank: true });
    } else if let Ok(flag) = text.parse() {
        value.b = Some(flag);
    } else if let Ok(integer) = text.parse::<i64>() {
        (value.i, value.f) = (Some(integer), Some(integer as f32));
    } else if let Ok(float) = text.parse() {
        value.f = Some(float);
    } else {
        let name = match text {
            "float32" => "float",
            "float64" => "double",
            other => other,
        };
        value.r#type = Some(DATA_TYPES.iter().position(|&(known, _)| known == name)? as i32);
    }
    Some(value)
}
