//! TensorFlow's functions by name, and its ops one at a time.

use std::fmt;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use wootz_runtime::as_compiler;
use wootz_source::{self as source, Source};

use super::argument::Given;
use super::cache::Cache;
use super::lock;
use crate::{
    Argument, Array, CacheStatistics, Client, ElementType, Error, Function, FunctionOptions, Result,
};

/// Ops differ in their attributes, so there is no end to them. Beyond this many, all are forgotten.
const MAX_OPS: usize = 4096;

/// A library of TensorFlow functions. They and its single ops share one cache, and clones share it all.
#[derive(Clone)]
pub struct Library(Arc<LibraryState>);

struct LibraryState {
    client: Client,
    functions: Arc<dyn source::Library>,
    options: FunctionOptions,
    cache: Arc<Cache>,
    opened: Mutex<FxHashMap<String, Function>>,
    ops: Mutex<FxHashMap<SingleOp, Function>>,
}

#[derive(PartialEq, Eq, Hash)]
struct SingleOp {
    name: String,
    attributes: Vec<(String, source::Attribute)>,
    /// The element type of each input that is no resource.
    inputs: Vec<Option<wootz_ir::ElementType>>,
}

/// The value of an op's attribute. It converts from a `bool`, an `i64`, an `f32`, a `&str`, an
/// [`ElementType`], or an array or slice of `i64`, which also serves for a shape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attribute(source::Attribute);

macro_rules! attributes {
    ($($ty:ty => $variant:ident($convert:expr),)*) => {$(
        impl From<$ty> for Attribute {
            fn from(value: $ty) -> Self {
                Self(source::Attribute::$variant($convert(value)))
            }
        }
    )*};
}

attributes! {
    bool => Bool(bool::from),
    i64 => Integer(i64::from),
    f32 => Float(f32::to_bits),
    &str => Text(String::from),
    ElementType => Type(ElementType::to_ir),
    &[i64] => Integers(Vec::from),
}

impl<const N: usize> From<[i64; N]> for Attribute {
    fn from(values: [i64; N]) -> Self {
        values[..].into()
    }
}

impl Library {
    /// A library with no functions, for running [single ops](Self::run_op).
    pub fn new(client: &Client, options: &FunctionOptions) -> Self {
        Self::parse(client, "the empty library", [], options).expect("an empty message is a library")
    }

    /// Reads a binary `FunctionDefLibrary`. Errors give `name` as the file.
    pub fn parse(
        client: &Client,
        name: &str,
        bytes: impl AsRef<[u8]>,
        options: &FunctionOptions,
    ) -> Result<Self> {
        let functions = wootz_tensorflow::Library::parse(name, bytes.as_ref()).map_err(Error::from_source)?;
        Ok(Self::from_source(client, Arc::new(functions), options))
    }

    pub(crate) fn from_source(
        client: &Client,
        functions: Arc<dyn source::Library>,
        options: &FunctionOptions,
    ) -> Self {
        Self(Arc::new(LibraryState {
            client: client.clone(),
            functions,
            options: options.clone(),
            cache: Arc::new(Cache::new(options.cache_capacity)),
            opened: Mutex::default(),
            ops: Mutex::default(),
        }))
    }

    /// The names of its functions.
    pub fn names(&self) -> Vec<String> {
        self.0.functions.names()
    }

    /// The function with this name, whatever its mark.
    pub fn function(&self, name: &str) -> Result<Function> {
        let mut opened = lock(&self.0.opened);
        if let Some(function) = opened.get(name) {
            return Ok(function.clone());
        }
        let function = self.adopt(as_compiler(|| self.0.functions.function(name)))?;
        opened.insert(name.into(), function.clone());
        Ok(function)
    }

    /// The function with this name, if its `_XlaCompile` or `_XlaMustCompile` attribute is true. It is an
    /// [invalid argument](crate::ErrorKind::InvalidArgument) if not, or if it cannot be compiled.
    pub fn marked_function(&self, name: &str) -> Result<Function> {
        let refusal =
            |why: &dyn fmt::Display| Error::invalid_argument(format!("cannot launch `{name}`: {why}"));
        match self.0.functions.mark(name).map_err(|error| refusal(&error))? {
            Some(true) => self.function(name).map_err(|error| refusal(&error)),
            Some(false) => Err(refusal(&"it is marked as not to be compiled")),
            None => Err(refusal(&"it has neither `_XlaCompile` nor `_XlaMustCompile`")),
        }
    }

    /// Calls a [marked](Self::marked_function) function.
    pub fn call(&self, name: &str, arguments: &[Argument]) -> Result<Vec<Array>> {
        self.marked_function(name)?.call(arguments)
    }

    /// Compiles one TensorFlow op, unless the cache has it, and runs it. Attributes that have defaults or
    /// follow from the arguments may be left out.
    pub fn run_op(
        &self,
        op: &str,
        attributes: &[(&str, Attribute)],
        arguments: &[Argument],
    ) -> Result<Vec<Array>> {
        let mut attributes =
            Vec::from_iter(attributes.iter().map(|(name, value)| (name.to_string(), value.0.clone())));
        attributes.sort_by(|a, b| a.0.cmp(&b.0));
        let inputs = arguments.iter().map(|argument| match &argument.0 {
            Given::Array(array) => Some(array.ty.0.element),
            Given::Resource(_) => None,
        });
        self.op(SingleOp { name: op.into(), attributes, inputs: inputs.collect() })?.call(arguments)
    }

    /// The counts of the cache.
    pub fn cache_statistics(&self) -> CacheStatistics {
        self.0.cache.statistics()
    }

    fn op(&self, op: SingleOp) -> Result<Function> {
        let mut ops = lock(&self.0.ops);
        if let Some(function) = ops.get(&op) {
            return Ok(function.clone());
        }
        let function = self.adopt(wootz_tensorflow::single_op(&op.name, &op.attributes, &op.inputs))?;
        if ops.len() == MAX_OPS {
            ops.clear();
        }
        ops.insert(op, function.clone());
        Ok(function)
    }

    fn adopt(&self, source: source::Result<Arc<dyn Source>>) -> Result<Function> {
        let LibraryState { client, options, cache, .. } = &*self.0;
        Ok(Function::with_cache(
            client,
            source.map_err(Error::from_source)?,
            options,
            cache.clone(),
            Arc::default(),
        ))
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Library").field(&self.names()).finish()
    }
}
