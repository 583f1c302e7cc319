//! Protobuf's text format.
//!
//! The parser refuses a field that its schema lacks, which catches misspellings. So the fields that
//! TensorFlow writes and we do not read are blanked out first.

use std::sync::LazyLock;

use prost::Message as _;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, EnumValueDescriptorProto, FieldDescriptorProto,
    FileDescriptorProto, FileDescriptorSet,
};
use prost_reflect::{DescriptorPool, DynamicMessage};

use super::{Field, MESSAGES, Message, decode};
use crate::Result;
use crate::types::DATA_TYPES;

/// The parser recurses into nested messages.
const MAX_NESTING: usize = 40;

/// The fields that are not read, by the field that holds their message (none, at the top of a file).
const UNREAD: &[(&[&str], &str)] = &[
    (&[""], "saved_model_schema_version"),
    (&["", "graph_def"], "version debug_info"),
    (&["versions"], "min_consumer bad_consumers"),
    (&["", "library"], "gradient registered_gradients"),
    (&["node", "node_def"], "device experimental_debug_info experimental_type"),
    (&["dim"], "name"),
    (&["tensor"], "version_number resource_handle_val variant_val"),
    (&["function"], "resource_arg_unique_id"),
    (&["signature"], "control_output deprecation summary description is_commutative is_aggregate"),
    (&["signature"], "allows_uninitialized_input is_distributed_communication"),
    (&["input_arg", "output_arg"], "description handle_data is_ref experimental_full_type"),
    (&["attr"], "type description has_minimum minimum allowed_values"),
    (&["meta_graphs"], "asset_file_def"),
    (&["object_graph_def"], "nodes"),
    (&["value"], "bound_inputs output_signature"),
    (&["value", "values"], "none_value float64_value int64_value string_value bool_value"),
    (&["value", "values"], "tensor_shape_value tensor_dtype_value tensor_value numpy_value"),
    (&["value", "values"], "type_spec_value bounded_tensor_spec_value"),
    (&["tensor_spec_value", "named_tuple_value"], "name shape"),
    (&["meta_info_def"], "meta_graph_version stripped_op_list any_info tensorflow_version"),
    (&["meta_info_def"], "tensorflow_git_version stripped_default_attrs function_aliases"),
    (&["saver_def"], "filename_tensor_name save_tensor_name max_to_keep sharded version"),
    (&["saver_def"], "keep_checkpoint_every_n_hours"),
    (&["value"], "method_name defaults coo_sparse composite_tensor"),
    (&["value"], "bytes_list int64_list float_list any_list"),
];

static SCHEMA: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let message = |&(name, fields): &(&str, &[Field])| DescriptorProto {
        name: Some(name.into()),
        field: fields.iter().map(field_descriptor).collect(),
        ..Default::default()
    };
    let values = (0..).zip(DATA_TYPES).flat_map(|(number, (name, _))| {
        [("", number), ("_REF", number + 100)].map(|(suffix, number)| EnumValueDescriptorProto {
            name: Some(format!("DT_{}{suffix}", name.to_uppercase())),
            number: Some(number),
            options: None,
        })
    });
    let data_type =
        EnumDescriptorProto { name: Some("DataType".into()), value: values.collect(), ..Default::default() };
    let file = FileDescriptorProto {
        name: Some("tensorflow.proto".into()),
        message_type: MESSAGES.iter().map(message).collect(),
        enum_type: vec![data_type],
        ..Default::default()
    };
    DescriptorPool::from_file_descriptor_set(FileDescriptorSet { file: vec![file] })
        .expect("the messages are declared consistently")
});

fn field_descriptor(field: &Field) -> FieldDescriptorProto {
    let innermost =
        field.rust_type.trim_end_matches(['>', ' ']).rsplit(['<', ' ']).next().unwrap_or_default();
    let ty = match innermost {
        "DataType" => Some(Type::Enum),
        _ => Type::from_str_name(&format!("TYPE_{}", field.encoding.to_uppercase())),
    };
    let is_repeated = field.rust_type.starts_with("Vec") && field.rust_type.replace(' ', "") != "Vec<u8>";
    FieldDescriptorProto {
        name: Some(field.name.trim_start_matches("r#").into()),
        number: Some(field.number),
        label: Some(if is_repeated { Label::Repeated } else { Label::Optional }.into()),
        r#type: ty.map(Into::into),
        type_name: matches!(ty, Some(Type::Enum | Type::Message)).then(|| format!(".{innermost}")),
        ..Default::default()
    }
}

/// Every binary model has a field whose tag is a control character.
pub(super) fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte >= b' ' || byte.is_ascii_whitespace())
}

pub(super) fn parse<M: Message>(file: &str, text: &str) -> Result<M> {
    let descriptor = SCHEMA.get_message_by_name(M::NAME).expect("every message is in the schema");
    let text = text.trim_start_matches('\u{feff}');
    let (text, fields) = without_unread_fields(text).map_err(|error| error.about(file))?;
    let parse = |text: &str| DynamicMessage::parse_text_format(descriptor.clone(), text);
    match parse(&text) {
        Ok(message) => decode(&message.encode_to_vec()).map_err(|error| error.about(file)),
        Err(error) => {
            // The parser does not say where. The fault is in the last field up to which the text parses.
            let sound = fields.partition_point(|&start| parse(&closed(&text[..start])).is_ok());
            let start = fields[..sound].last().copied().unwrap_or(0);
            Err(invalid!("{file}:{}: {error}", text[..start].matches('\n').count() + 1))
        }
    }
}

/// The text, and the brackets that close those which it leaves open.
fn closed(text: &str) -> String {
    let mut closers = Vec::new();
    for (_, token) in tokens(text) {
        match token {
            "{" => closers.push('}'),
            "<" => closers.push('>'),
            "[" => closers.push(']'),
            "}" | ">" | "]" => drop(closers.pop()),
            _ => {}
        }
    }
    text.chars().chain(closers.into_iter().rev()).collect()
}

/// The start and text of each word, quoted string and punctuation mark.
fn tokens(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let in_word = |c: char| c.is_ascii_alphanumeric() || "_.+-".contains(c);
    let mut position = 0;
    std::iter::from_fn(move || {
        loop {
            let (start, rest) = (position, &text[position..]);
            let first = rest.chars().next()?;
            let mut is_escaped = true;
            let mut closes = |c: char| {
                let was_escaped = is_escaped;
                is_escaped = c == '\\' && !was_escaped;
                c == first && !was_escaped
            };
            let length = match first {
                '#' => rest.find('\n'),
                '"' | '\'' => rest.find(&mut closes).map(|last| last + 1),
                _ if in_word(first) => rest.find(|c| !in_word(c)),
                _ => Some(first.len_utf8()),
            };
            position += length.unwrap_or(rest.len());
            if first != '#' && !first.is_whitespace() {
                return Some((start, &text[start..position]));
            }
        }
    })
}

/// The text with the same lines but no unread field, and where each of its fields starts.
fn without_unread_fields(text: &str) -> Result<(String, Vec<usize>)> {
    let (mut kept, mut copied, mut starts) = (String::with_capacity(text.len()), 0, Vec::new());
    let (mut open, mut field) = (Vec::<&str>::new(), "");
    let mut tokens = tokens(text).peekable();
    while let Some((start, token)) = tokens.next() {
        match token {
            "{" | "<" => open.push(field),
            "}" | ">" => field = open.pop().unwrap_or_default(),
            _ if !token.starts_with(char::is_alphabetic) => {}
            _ if !matches!(tokens.peek(), Some((_, ":" | "{" | "<"))) => {}
            _ if is_unread(open.last().unwrap_or(&""), token) => {
                tokens.next_if(|&(_, token)| token == ":");
                let mut depth = 0;
                for (_, token) in tokens.by_ref() {
                    depth += i64::from(matches!(token, "{" | "<" | "["))
                        - i64::from(matches!(token, "}" | ">" | "]"));
                    if depth <= 0 {
                        break;
                    }
                }
                ensure!(depth == 0, "the field `{token}` has no value, or does not end");
                while tokens.next_if(|(_, token)| token.starts_with(['"', '\'', ',', ';'])).is_some() {}
                kept.push_str(&text[copied..start]);
                copied = tokens.peek().map_or(text.len(), |&(next, _)| next);
                kept.extend(text[start..copied].matches('\n'));
            }
            _ => {
                field = token;
                starts.push(kept.len() + start - copied);
            }
        }
        ensure!(open.len() <= MAX_NESTING, "messages nest more than {MAX_NESTING} deep");
    }
    kept.push_str(&text[copied..]);
    Ok((kept, starts))
}

fn is_unread(holder: &str, field: &str) -> bool {
    UNREAD
        .iter()
        .any(|(holders, fields)| holders.contains(&holder) && fields.split(' ').any(|name| name == field))
}
