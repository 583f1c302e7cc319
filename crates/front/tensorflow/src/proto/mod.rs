//! The fields of TensorFlow's protobuf messages that are read. A map is declared as what it is on the
//! wire, a list of entries.

mod text;

use std::path::Path;

use wootz_source::ErrorKind;

use crate::{Error, Result};

/// A field as it is declared below, from which the schema of the text format is made.
struct Field {
    number: i32,
    name: &'static str,
    rust_type: &'static str,
    encoding: &'static str,
}

pub(crate) trait Message: prost::Message + Default {
    const NAME: &'static str;
}

macro_rules! messages {
    ($($message:ident { $($number:tt $field:ident: $ty:ty [$encoding:ident $($rest:tt)*],)* })*) => {
        $(
            #[derive(Clone, PartialEq, prost::Message)]
            pub(crate) struct $message {
                $(#[prost($encoding $($rest)*, tag = $number)] pub $field: $ty,)*
            }

            impl Message for $message {
                const NAME: &'static str = stringify!($message);
            }
        )*

        const MESSAGES: &[(&str, &[Field])] = &[$((stringify!($message), &[$(Field {
            number: $number,
            name: stringify!($field),
            rust_type: stringify!($ty),
            encoding: stringify!($encoding),
        }),*])),*];
    };
}

/// A value of TensorFlow's enum of that name.
pub(crate) type DataType = i32;

messages! {
    GraphDef {
        1 node: Vec<NodeDef> [message, repeated],
        2 library: Option<FunctionDefLibrary> [message, optional],
        4 versions: VersionDef [message, required],
    }
    VersionDef {
        1 producer: i32 [int32],
    }
    NodeDef {
        1 name: String [string],
        2 op: String [string],
        3 input: Vec<String> [string, repeated],
        5 attr: Vec<AttrEntry> [message, repeated],
    }
    AttrEntry {
        1 key: String [string],
        2 value: AttrValue [message, required],
    }
    AttrValue {
        1 list: Option<Box<ListValue>> [message, optional],
        2 s: Option<Vec<u8>> [bytes, optional],
        3 i: Option<i64> [int64, optional],
        4 f: Option<f32> [float, optional],
        5 b: Option<bool> [bool, optional],
        6 r#type: Option<DataType> [int32, optional],
        7 shape: Option<TensorShapeProto> [message, optional],
        8 tensor: Option<Box<TensorProto>> [message, optional],
        9 placeholder: Option<String> [string, optional],
        10 func: Option<Box<NameAttrList>> [message, optional],
    }
    ListValue {
        2 s: Vec<Vec<u8>> [bytes, repeated],
        3 i: Vec<i64> [int64, repeated],
        4 f: Vec<f32> [float, repeated],
        5 b: Vec<bool> [bool, repeated],
        6 r#type: Vec<DataType> [int32, repeated],
        7 shape: Vec<TensorShapeProto> [message, repeated],
        8 tensor: Vec<TensorProto> [message, repeated],
        9 func: Vec<NameAttrList> [message, repeated],
    }
    NameAttrList {
        1 name: String [string],
        2 attr: Vec<AttrEntry> [message, repeated],
    }
    TensorProto {
        1 dtype: DataType [int32],
        2 tensor_shape: TensorShapeProto [message, required],
        4 tensor_content: Vec<u8> [bytes],
        5 float_val: Vec<f32> [float, repeated],
        6 double_val: Vec<f64> [double, repeated],
        7 int_val: Vec<i32> [int32, repeated],
        8 string_val: Vec<Vec<u8>> [bytes, repeated],
        9 scomplex_val: Vec<f32> [float, repeated],
        10 int64_val: Vec<i64> [int64, repeated],
        11 bool_val: Vec<bool> [bool, repeated],
        12 dcomplex_val: Vec<f64> [double, repeated],
        13 half_val: Vec<i32> [int32, repeated],
        16 uint32_val: Vec<u32> [uint32, repeated],
        17 uint64_val: Vec<u64> [uint64, repeated],
        18 float8_val: Vec<u8> [bytes],
    }
    TensorShapeProto {
        2 dim: Vec<Dim> [message, repeated],
        3 unknown_rank: bool [bool],
    }
    Dim {
        1 size: i64 [int64],
    }

    FunctionDefLibrary {
        1 function: Vec<FunctionDef> [message, repeated],
    }
    FunctionDef {
        1 signature: OpDef [message, required],
        3 node_def: Vec<NodeDef> [message, repeated],
        4 ret: Vec<TextEntry> [message, repeated],
        5 attr: Vec<AttrEntry> [message, repeated],
        6 control_ret: Vec<TextEntry> [message, repeated],
        7 arg_attr: Vec<ArgAttrEntry> [message, repeated],
    }
    TextEntry {
        1 key: String [string],
        2 value: String [string],
    }
    ArgAttrEntry {
        1 key: u32 [uint32],
        2 value: ArgAttrs [message, required],
    }
    ArgAttrs {
        1 attr: Vec<AttrEntry> [message, repeated],
    }
    OpDef {
        1 name: String [string],
        2 input_arg: Vec<ArgDef> [message, repeated],
        3 output_arg: Vec<ArgDef> [message, repeated],
        4 attr: Vec<AttrDef> [message, repeated],
        17 is_stateful: bool [bool],
    }
    ArgDef {
        1 name: String [string],
        3 r#type: DataType [int32],
        4 type_attr: String [string],
        5 number_attr: String [string],
        6 type_list_attr: String [string],
    }
    AttrDef {
        1 name: String [string],
        3 default_value: Option<AttrValue> [message, optional],
    }

    SavedModel {
        2 meta_graphs: Vec<MetaGraphDef> [message, repeated],
    }
    MetaGraphDef {
        1 meta_info_def: MetaInfoDef [message, required],
        2 graph_def: GraphDef [message, required],
        3 saver_def: SaverDef [message, required],
        4 collection_def: Vec<CollectionEntry> [message, repeated],
        5 signature_def: Vec<SignatureEntry> [message, repeated],
        7 object_graph_def: SavedObjectGraph [message, required],
    }
    SavedObjectGraph {
        2 concrete_functions: Vec<ConcreteFunctionEntry> [message, repeated],
    }
    ConcreteFunctionEntry {
        1 key: String [string],
        2 value: SavedConcreteFunction [message, required],
    }
    SavedConcreteFunction {
        3 canonicalized_input_signature: StructuredValue [message, required],
    }
    StructuredValue {
        33 tensor_spec_value: Option<TensorSpecProto> [message, optional],
        51 list_value: Option<SequenceValue> [message, optional],
        52 tuple_value: Option<SequenceValue> [message, optional],
        53 dict_value: Option<DictValue> [message, optional],
        54 named_tuple_value: Option<NamedTupleValue> [message, optional],
    }
    TensorSpecProto {
        3 dtype: DataType [int32],
    }
    SequenceValue {
        1 values: Vec<StructuredValue> [message, repeated],
    }
    DictValue {
        1 fields: Vec<PairValue> [message, repeated],
    }
    NamedTupleValue {
        2 values: Vec<PairValue> [message, repeated],
    }
    PairValue {
        1 key: String [string],
        2 value: StructuredValue [message, required],
    }
    MetaInfoDef {
        4 tags: Vec<String> [string, repeated],
    }
    CollectionEntry {
        1 key: String [string],
        2 value: CollectionDef [message, required],
    }
    CollectionDef {
        1 node_list: NodeList [message, required],
    }
    NodeList {
        1 value: Vec<String> [string, repeated],
    }
    SaverDef {
        3 restore_op_name: String [string],
    }
    SignatureEntry {
        1 key: String [string],
        2 value: SignatureDef [message, required],
    }
    SignatureDef {
        1 inputs: Vec<TensorInfoEntry> [message, repeated],
        2 outputs: Vec<TensorInfoEntry> [message, repeated],
    }
    TensorInfoEntry {
        1 key: String [string],
        2 value: TensorInfo [message, required],
    }
    TensorInfo {
        1 name: String [string],
        2 dtype: DataType [int32],
        3 tensor_shape: Option<TensorShapeProto> [message, optional],
    }

    BundleHeaderProto {
        1 num_shards: i32 [int32],
        2 endianness: i32 [int32],
    }
    BundleEntryProto {
        1 dtype: DataType [int32],
        2 shape: TensorShapeProto [message, required],
        3 shard_id: i32 [int32],
        4 offset: u64 [uint64],
        5 size: u64 [uint64],
        6 crc32c: u32 [fixed32],
        7 slices: Vec<TensorSliceProto> [message, repeated],
    }
    TensorSliceProto {
        1 extent: Vec<Extent> [message, repeated],
    }
    Extent {
        1 start: i64 [int64],
        2 length: Option<i64> [int64, optional],
    }

    Config {
        1 feed: Vec<Feed> [message, repeated],
        2 fetch: Vec<Fetch> [message, repeated],
        3 variable: Vec<Variable> [message, repeated],
    }
    TensorId {
        1 node_name: String [string],
        2 output_index: u32 [uint32],
    }
    Feed {
        1 id: TensorId [message, required],
        2 shape: TensorShapeProto [message, required],
        3 name: String [string],
        4 r#type: DataType [int32],
    }
    Fetch {
        1 id: TensorId [message, required],
        2 name: String [string],
        3 shape: Option<TensorShapeProto> [message, optional],
        4 r#type: DataType [int32],
    }
    Variable {
        1 node_name: String [string],
        2 name: String [string],
        3 shape: TensorShapeProto [message, required],
        4 r#type: DataType [int32],
        5 readonly: bool [bool],
    }
}

pub(crate) fn decode<M: Message>(bytes: &[u8]) -> Result<M> {
    M::decode(bytes).map_err(|error| invalid!("this is not a {}, or it is damaged ({error})", M::NAME))
}

pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| unreadable(path, &error))
}

pub(crate) fn unreadable(path: &Path, error: &std::io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot read {}: {error}", path.display()))
}

/// Reads a message from a file, in whichever of the two formats it is.
pub(crate) fn read<M: Message>(path: &Path) -> Result<M> {
    let bytes = read_file(path)?;
    if text::is_text(&bytes) {
        text::parse(&path.to_string_lossy(), &String::from_utf8_lossy(&bytes))
    } else {
        decode(&bytes).map_err(|error| error.about(path.display()))
    }
}
