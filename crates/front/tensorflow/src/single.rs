//! One op, run on its own.

use std::sync::Arc;

use wootz_ir::ElementType;
use wootz_source::{Attribute, Declaration, Kind, Parameter, Source};

use crate::body::{Body, Boundary};
use crate::functions::Functions;
use crate::program::{FunctionDetails, GraphFunction};
use crate::proto::{AttrEntry, AttrValue, ListValue, NodeDef};
use crate::table::{self, Definition, Port};
use crate::{Result, attr, types};

/// An op as a function. `inputs` has the type of each input, or `None` for a resource. If one of the op's
/// inputs is a list, its length need not be among the attributes.
pub fn single_op(
    op: &str,
    attributes: &[(String, Attribute)],
    inputs: &[Option<ElementType>],
) -> wootz_source::Result<Arc<dyn Source>> {
    let definition = table::find(op).ok_or_else(|| unsupported!("the op `{op}` is not supported"))?;
    let entry =
        |(key, value): &(String, Attribute)| Ok(AttrEntry { key: key.clone(), value: attr_value(value)? });
    let mut node = NodeDef {
        name: op.into(),
        op: op.into(),
        input: Vec::new(),
        attr: attributes.iter().map(entry).collect::<Result<_>>()?,
    };
    let is_missing = |name: &&str| attr::find(&node.attr, name).is_none();
    if let Some(key) = definition.inputs.iter().filter_map(|port| port.length).find(is_missing) {
        let lists = definition.inputs.iter().filter(|port| port.length == Some(key)).count();
        let length = (inputs.len() + lists).saturating_sub(definition.inputs.len()) / lists;
        node.attr.push(AttrEntry { key: key.into(), value: attr_value(&Attribute::Integer(length as i64))? });
    }
    Ok(Arc::new(program(definition, node, inputs).map_err(|error| error.about(op))?))
}

fn program(
    definition: &Definition,
    mut node: NodeDef,
    inputs: &[Option<ElementType>],
) -> Result<GraphFunction> {
    let (input_names, outputs) =
        (names(definition, &node, &definition.inputs)?, names(definition, &node, &definition.outputs)?);
    if inputs.len() != input_names.len() {
        return Err(invalid_argument!("expected {} inputs, found {}", input_names.len(), inputs.len()));
    }
    let parameter = |(name, &element): (&String, &Option<ElementType>)| Parameter {
        element,
        ..Parameter::new(name, if element.is_some() { Kind::Parameter } else { Kind::Resource })
    };
    let parameters = input_names.iter().zip(inputs).map(parameter).collect();
    let results = Vec::from_iter((0..outputs.len()).map(|index| format!("{}:{index}", definition.name)));
    let layout = Boundary {
        function: None,
        arguments: input_names
            .iter()
            .enumerate()
            .map(|(position, name)| (&**name, position..position + 1))
            .collect(),
        results: results.iter().map(String::as_str).collect(),
        targets: vec![definition.name],
    };
    node.input.clone_from(&input_names);
    let functions = Arc::new(Functions::default());
    let body = Body::new(&functions, [node].into(), &layout)?;
    GraphFunction::new(
        functions,
        body.into(),
        Declaration { name: definition.name.into(), parameters, outputs, needs_names: false },
        FunctionDetails::default(),
    )
}

fn names(definition: &Definition, node: &NodeDef, ports: &[Port]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for (port, span) in ports.iter().zip(definition.spans(node, ports)?) {
        match port.length {
            None => names.push(port.name.into()),
            Some(_) => names.extend((0..span.len()).map(|index| format!("{}_{index}", port.name))),
        }
    }
    Ok(names)
}

fn attr_value(attribute: &Attribute) -> Result<AttrValue> {
    let mut value = AttrValue::default();
    match attribute {
        Attribute::Bool(flag) => value.b = Some(*flag),
        Attribute::Integer(integer) => value.i = Some(*integer),
        Attribute::Float(bits) => value.f = Some(f32::from_bits(*bits)),
        Attribute::Text(text) => value.s = Some(text.clone().into()),
        Attribute::Type(element) => value.r#type = Some(types::data_type(*element)?),
        Attribute::Integers(integers) => {
            // A list of sizes serves as a shape too.
            let dim = integers.iter().map(|&size| crate::proto::Dim { size }).collect();
            value.shape = Some(crate::proto::TensorShapeProto { dim, unknown_rank: false });
            value.list = Some(ListValue { i: integers.clone(), ..ListValue::default() }.into());
        }
    }
    Ok(value)
}
