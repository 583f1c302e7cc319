//! A library's functions, and their instances for given attributes.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use prost::Message as _;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Result;
use crate::attr::{self, RawType};
use crate::body::{Body, Boundary};
use crate::proto::{
    ArgDef, AttrEntry, AttrValue, DataType, FunctionDef, FunctionDefLibrary, NameAttrList, NodeDef,
};

/// Whatever follows calls recurses into them, so their nesting is bounded.
pub(crate) const MAX_NESTING: usize = 512;

pub(crate) struct Function {
    /// Without its nodes.
    pub definition: FunctionDef,
    pub nodes: Arc<[NodeDef]>,
    /// By the encoding of the function's attributes.
    instances: Mutex<FxHashMap<Vec<u8>, Arc<Body>>>,
}

#[derive(Default)]
pub(crate) struct Functions {
    by_name: FxHashMap<String, Function>,
}

impl Functions {
    pub(crate) fn new(library: FunctionDefLibrary) -> Result<Self> {
        let mut by_name = FxHashMap::<String, Function>::default();
        for mut definition in library.function {
            let nodes: Arc<[NodeDef]> = std::mem::take(&mut definition.node_def).into();
            let name = definition.signature.name.clone();
            // Libraries that were merged hold the functions that they share twice.
            let is_new =
                |earlier: &Function| !earlier.nodes.iter().map(outline).eq(nodes.iter().map(outline));
            ensure!(!by_name.get(&name).is_some_and(is_new), "two different functions are named `{name}`");
            by_name.insert(name, Function { definition, nodes, instances: Mutex::default() });
        }
        Ok(Self { by_name })
    }

    /// Sorted.
    pub(crate) fn names(&self) -> Vec<String> {
        let mut names = Vec::from_iter(self.by_name.keys().cloned());
        names.sort();
        names
    }

    /// Those that no node names, sorted.
    pub(crate) fn roots(&self) -> Vec<String> {
        let mut named = FxHashSet::default();
        for node in self.by_name.values().flat_map(|function| function.nodes.iter()) {
            named.insert(&node.op);
            named.extend(
                node.attr
                    .iter()
                    .flat_map(|entry| attr::functions(&entry.value))
                    .map(|function| &function.name),
            );
        }
        self.names().into_iter().filter(|name| !named.contains(name)).collect()
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Function> {
        self.by_name.get(name)
    }

    /// The function that an attribute names.
    pub(crate) fn named(&self, function: &NameAttrList) -> Result<Arc<Body>> {
        self.instance(&function.name, &function.attr)
    }

    pub(crate) fn instance(&self, name: &str, given: &[AttrEntry]) -> Result<Arc<Body>> {
        let function = self.find(name).ok_or_else(|| invalid!("the library has no function `{name}`"))?;
        let attrs = function.attrs(given);
        let key = attrs.iter().flat_map(AttrEntry::encode_length_delimited_to_vec).collect();
        let mut instances = function.instances.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(body) = instances.get(&key) {
            return Ok(body.clone());
        }
        let body = function.instantiate(self, &attrs);
        let body = Arc::new(body.map_err(|error| error.about(format_args!("function `{name}`")))?);
        instances.insert(key, body.clone());
        Ok(body)
    }
}

/// A node's attributes in a fixed order, with the rest of it.
fn outline(node: &NodeDef) -> (&str, &str, &[String], Vec<Vec<u8>>) {
    let mut attrs = Vec::from_iter(
        node.attr.iter().filter(|entry| !entry.key.starts_with('_')).map(AttrEntry::encode_to_vec),
    );
    attrs.sort();
    (&node.name, &node.op, &node.input, attrs)
}

impl Function {
    /// The attributes that the function declares, as they are given or by default.
    pub(crate) fn attrs(&self, given: &[AttrEntry]) -> Vec<AttrEntry> {
        let declared = self.definition.signature.attr.iter().filter_map(|declared| {
            let value = attr::find(given, &declared.name).or(declared.default_value.as_ref())?;
            Some(AttrEntry { key: declared.name.clone(), value: value.clone() })
        });
        declared.collect()
    }

    fn instantiate(&self, functions: &Functions, attrs: &[AttrEntry]) -> Result<Body> {
        let FunctionDef { signature, ret, control_ret, .. } = &self.definition;
        let mut nodes = self.nodes.clone();
        if !attrs.is_empty() {
            let entries = Arc::make_mut(&mut nodes).iter_mut().flat_map(|node| &mut node.attr);
            entries.for_each(|entry| substitute(&mut entry.value, attrs));
        }
        let returned = FxHashMap::from_iter(ret.iter().map(|entry| (&*entry.key, &*entry.value)));
        let result = |output: &ArgDef| {
            let tensor = returned.get(&*output.name).copied();
            tensor.ok_or_else(|| invalid!("nothing is returned for the output `{}`", output.name))
        };
        let names = signature.input_arg.iter().map(|argument| &*argument.name);
        let layout = Boundary {
            function: Some(&signature.name),
            arguments: names.zip(spans(&signature.input_arg, attrs)?).collect(),
            results: signature.output_arg.iter().map(result).collect::<Result<_>>()?,
            targets: control_ret.iter().map(|entry| &*entry.value).collect(),
        };
        Body::new(functions, nodes, &layout)
    }
}

/// Which of a function's inputs or outputs each of `arguments` stands for.
pub(crate) fn spans(arguments: &[ArgDef], attrs: &[AttrEntry]) -> Result<Vec<Range<usize>>> {
    let mut end = 0;
    let span = |argument: &ArgDef| {
        let start = end;
        let length =
            [&argument.number_attr, &argument.type_list_attr].into_iter().find(|name| !name.is_empty());
        end += length.map_or(Ok(1), |name| attr::list_length(attr::find(attrs, name), name))?;
        Ok(start..end)
    };
    arguments.iter().map(span).collect()
}

/// The type of item `index` of a function's argument, unless that is left to an attribute that is not given.
pub(crate) fn argument_type(argument: &ArgDef, index: usize, attrs: &[AttrEntry]) -> Option<DataType> {
    let listed = || attr::get::<Vec<RawType>>(attrs, &argument.type_list_attr).ok()?.get(index).copied();
    let given = || attr::get(attrs, &argument.type_attr).ok().or_else(listed).map(|RawType(ty)| ty);
    Some(argument.r#type).filter(|&ty| ty != 0).or_else(given)
}

/// Replaces placeholders by the function's attributes.
fn substitute(value: &mut AttrValue, attrs: &[AttrEntry]) {
    if let Some(given) = value.placeholder.as_ref().and_then(|name| attr::find(attrs, name)) {
        return value.clone_from(given);
    }
    let listed = value.list.iter_mut().flat_map(|list| &mut list.func);
    for function in value.func.as_deref_mut().into_iter().chain(listed) {
        function.attr.iter_mut().for_each(|entry| substitute(&mut entry.value, attrs));
    }
}
