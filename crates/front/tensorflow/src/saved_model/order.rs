//! The order of a signature's inputs and outputs, which the signature itself does not have.

use std::cmp::Ordering;

use crate::attr;
use crate::body::split_tensor_name;
use crate::graph::Graph;
use crate::proto::{ConcreteFunctionEntry, NameAttrList, NodeDef, StructuredValue, TensorInfoEntry};

/// TF2 saves a signature as a function of this name, which takes the inputs sorted and passes them on.
const WRAPPER: &str = "signature_wrapper";

/// The inputs in the order in which the user's function takes them, if the graph shows that.
pub(super) fn as_declared<'e>(
    graph: &Graph,
    traces: &[ConcreteFunctionEntry],
    inputs: &[&'e TensorInfoEntry],
    outputs: &[&TensorInfoEntry],
) -> Option<Vec<&'e TensorInfoEntry>> {
    let (producer, _) = split_tensor_name(&outputs.first()?.value.name);
    let call = graph.nodes.iter().find(|node| node.name == producer)?;
    let fed = |tensor: &String| {
        inputs.iter().copied().find(|input| split_tensor_name(&input.value.name) == split_tensor_name(tensor))
    };
    let mut name = callee(call).filter(|name| name.contains(WRAPPER))?;
    let mut arguments = Vec::from_iter(call.input.iter().map(fed));
    // A signature that was loaded and saved again is wrapped again.
    for _ in 0..crate::functions::MAX_NESTING {
        if !name.contains(WRAPPER) {
            let ordered = Vec::from_iter(arguments.into_iter().flatten());
            let is_once =
                |input: &&TensorInfoEntry| ordered.iter().filter(|other| other.key == input.key).count() == 1;
            return (inputs.iter().all(is_once) && !goes_by_keys(traces, name)).then_some(ordered);
        }
        let wrapper = graph.functions.find(name)?;
        let calls = Vec::from_iter(wrapper.nodes.iter().filter_map(|node| Some((node, callee(node)?))));
        let [(call, inner)] = calls[..] else { return None };
        let parameters = &wrapper.definition.signature.input_arg;
        let passed =
            |tensor: &String| *arguments.get(parameters.iter().position(|own| own.name == *tensor)?)?;
        (name, arguments) = (inner, call.input.iter().map(passed).collect());
    }
    None
}

/// Whether Python gave a function several tensors in one dictionary or as keywords, which TensorFlow only sorts.
fn goes_by_keys(traces: &[ConcreteFunctionEntry], function: &str) -> bool {
    // Saving may trace a function again, under another number.
    fn stem(name: &str) -> &str {
        name.trim_end_matches(|c: char| c.is_ascii_digit())
    }
    let is_listed = traces.iter().any(|trace| trace.key == function);
    let is_its = |trace: &&ConcreteFunctionEntry| {
        trace.key == function || !is_listed && stem(&trace.key) == stem(function)
    };
    traces
        .iter()
        .filter(is_its)
        .any(|trace| ordered_tensors(&trace.value.canonicalized_input_signature).is_none())
}

/// The number of tensors in a structure, if they have an order.
fn ordered_tensors(structure: &StructuredValue) -> Option<usize> {
    let StructuredValue { tensor_spec_value, list_value, tuple_value, dict_value, named_tuple_value } =
        structure;
    let items = list_value.iter().chain(tuple_value).flat_map(|sequence| &sequence.values);
    let fields = named_tuple_value.iter().flat_map(|tuple| &tuple.values).map(|field| &field.value);
    let in_sequence: usize = items.chain(fields).map(ordered_tensors).sum::<Option<_>>()?;
    let entries = dict_value.iter().flat_map(|dictionary| &dictionary.fields);
    let mut by_key: Vec<_> = entries.map(|entry| ordered_tensors(&entry.value)).collect::<Option<_>>()?;
    by_key.retain(|&count| count > 0);
    (by_key.len() < 2)
        .then(|| usize::from(tensor_spec_value.is_some()) + in_sequence + by_key.iter().sum::<usize>())
}

fn callee(node: &NodeDef) -> Option<&str> {
    let function = attr::get::<&NameAttrList>(&node.attr, "f").ok()?;
    node.op.ends_with("PartitionedCall").then_some(&*function.name)
}

/// Alphabetical order, except that numbers go by their values: `output_2` is before `output_10`.
pub(super) fn by_name(a: &str, b: &str) -> Ordering {
    fn pieces(name: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
        name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|piece| {
            let digits = &piece[piece.iter().take_while(|&&byte| byte == b'0').count()..];
            (if piece[0].is_ascii_digit() { b'0' } else { piece[0] }, digits.len(), digits)
        })
    }
    pieces(a).cmp(pieces(b)).then_with(|| a.cmp(b))
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_go_by_value_and_the_rest_by_letter() {
        let sorted = ["9", "10", "B", "a", "a0", "a01", "a1", "a2_9", "a2_10", "a10", "a_1", "ab", "b"];
        let mut names = sorted;
        names.reverse();
        names.sort_by(|a, b| super::by_name(a, b));
        assert_eq!(names, sorted);
    }
}
