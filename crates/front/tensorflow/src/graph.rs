//! GraphDefs, cut at the feeds and fetches of a tfcompile config.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::ElementType;
use wootz_source::{Declaration, Kind, Parameter};

use crate::attr::{self, RawType};
use crate::body::{Body, Boundary, split_tensor_name};
use crate::functions::Functions;
use crate::program::{FunctionDetails, GraphFunction};
use crate::proto::{self, Config, DataType, GraphDef, NodeDef, TensorId};
use crate::types::{self, PartialShape};
use crate::{Result, table};

/// A GraphDef.
pub struct Graph {
    name: String,
    version: i32,
    pub(crate) nodes: Arc<[NodeDef]>,
    pub(crate) functions: Arc<Functions>,
}

/// The inputs and outputs that make a program of a graph.
#[derive(Default)]
pub(crate) struct Cut {
    /// Each parameter, after the tensor that it replaces.
    parameters: Vec<(String, Parameter)>,
    /// Each output's tensor and name.
    pub outputs: Vec<(String, String)>,
    /// Nodes that run for their effects.
    pub targets: Vec<String>,
    pub needs_names: bool,
    pub details: FunctionDetails,
}

impl Cut {
    /// A type of 0 is unknown.
    pub(crate) fn feed(&mut self, tensor: String, name: String, ty: DataType, shape: PartialShape) {
        let element = types::element_type(ty).ok();
        if element.is_none() && ty != 0 {
            self.details.unsupported_inputs.push((types::type_name(ty), name.clone()));
        }
        self.parameters
            .push((tensor, Parameter { element, dims: shape.0, ..Parameter::new(name, Kind::Parameter) }));
    }

    /// Makes a variable's node a parameter, which is declared as the node is.
    pub(crate) fn variable(&mut self, node: &NodeDef, name: String) -> &mut Parameter {
        self.details.references.extend((node.op != "VarHandleOp").then_some(self.parameters.len()));
        self.details.variable_keys.extend(variable_key(node).map(|key| (self.parameters.len(), key)));
        let shape = attr::get::<PartialShape>(&node.attr, "shape").unwrap_or_default();
        let parameter = Parameter {
            element: attr::get(&node.attr, "dtype").ok(),
            dims: shape.0,
            ..Parameter::new(name, Kind::Resource)
        };
        &mut self.parameters.push_mut((node.name.clone(), parameter)).1
    }
}

/// The shared name that asks for a new variable each time.
const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

pub(crate) fn is_variable(node: &NodeDef) -> bool {
    matches!(&*node.op, "VarHandleOp" | "VariableV2" | "Variable")
}

/// What the nodes of one variable have in common: their container and shared name. An anonymous one has none.
pub(crate) fn variable_key(node: &NodeDef) -> Option<String> {
    let text = |name| attr::get(&node.attr, name).ok().filter(|text: &&str| !text.is_empty());
    let (container, name) = (text("container"), text("shared_name").unwrap_or(&node.name));
    let kind = if node.op == "VarHandleOp" { "resource" } else { "reference" };
    (name != ANONYMOUS).then(|| format!("{kind} variable {container:?} {name}"))
}

/// Of the nodes of one variable, all but the first become its aliases.
fn merge_shared_variables(nodes: &mut [NodeDef]) {
    let mut firsts = FxHashMap::default();
    for node in nodes.iter_mut().filter(|node| is_variable(node)) {
        if let Some(key) = variable_key(node)
            && let first = firsts.entry(key).or_insert_with(|| node.name.clone())
            && *first != node.name
        {
            (node.op, node.input) = ("RefIdentity".into(), vec![first.clone()]);
        }
    }
}

/// The nodes that the fetches of a tfcompile config name.
pub fn fetch_nodes(config: &Path) -> wootz_source::Result<Vec<String>> {
    Ok(proto::read::<Config>(config)?.fetch.into_iter().map(|fetch| fetch.id.node_name).collect())
}

impl Graph {
    /// Reads a file in the binary or the text format.
    pub fn read(path: &Path) -> wootz_source::Result<Self> {
        Ok(Self::new(path.display().to_string(), proto::read(path)?)?)
    }

    pub(crate) fn new(name: String, mut graph: GraphDef) -> Result<Self> {
        let is_graph = !graph.node.is_empty() && graph.node.iter().all(|node| !node.op.is_empty());
        ensure!(is_graph, "{name} is not a GraphDef: it has no nodes, or nodes with no op");
        merge_shared_variables(&mut graph.node);
        let functions =
            Functions::new(graph.library.unwrap_or_default()).map_err(|error| error.about(&name))?;
        Ok(Self {
            name,
            version: graph.versions.producer,
            nodes: graph.node.into(),
            functions: functions.into(),
        })
    }

    /// The program that a tfcompile config describes: it takes the feeds and then the variables.
    ///
    /// With no config, it takes the placeholders and the variables, and gives the first output of each node
    /// that no other uses.
    pub fn program(&self, config: Option<&Path>) -> wootz_source::Result<GraphFunction> {
        let cut = match config {
            Some(path) => {
                self.configured(&proto::read(path)?).map_err(|error| error.about(path.display()))?
            }
            None => self.whole(),
        };
        Ok(self.cut(&self.name, cut)?)
    }

    pub(crate) fn body(&self, cut: &Cut) -> Result<Body> {
        let layout = Boundary {
            function: None,
            arguments: cut
                .parameters
                .iter()
                .enumerate()
                .map(|(at, (tensor, _))| (&**tensor, at..at + 1))
                .collect(),
            results: cut.outputs.iter().map(|(tensor, _)| &**tensor).collect(),
            targets: cut.targets.iter().map(String::as_str).collect(),
        };
        Body::new(&self.functions, self.nodes.clone(), &layout).map_err(|error| error.about(&self.name))
    }

    pub(crate) fn cut(&self, name: &str, cut: Cut) -> Result<GraphFunction> {
        let body = self.body(&cut)?;
        let declaration = Declaration {
            name: name.into(),
            parameters: cut.parameters.into_iter().map(|(_, parameter)| parameter).collect(),
            outputs: cut.outputs.into_iter().map(|(_, name)| name).collect(),
            needs_names: cut.needs_names,
        };
        GraphFunction::new(self.functions.clone(), body.into(), declaration, cut.details)
    }

    fn configured(&self, config: &Config) -> Result<Cut> {
        ensure!(!config.fetch.is_empty(), "the config has no fetch");
        let nodes = FxHashMap::from_iter(self.nodes.iter().map(|node| (&*node.name, node)));
        let node = |name: &str| {
            nodes.get(name).copied().ok_or_else(|| invalid!("{} has no node `{name}`", self.name))
        };
        let tensor =
            |id: &TensorId| node(&id.node_name).map(|_| format!("{}:{}", id.node_name, id.output_index));
        let named = |name: &String, otherwise: String| if name.is_empty() { otherwise } else { name.clone() };
        let mut cut = Cut::default();
        for (position, feed) in config.feed.iter().enumerate() {
            let ty = if feed.r#type == 0 {
                output_type(node(&feed.id.node_name)?, feed.id.output_index)
            } else {
                feed.r#type
            };
            cut.feed(
                tensor(&feed.id)?,
                named(&feed.name, format!("arg{position}")),
                ty,
                (&feed.shape).into(),
            );
        }
        for variable in &config.variable {
            let given = node(&variable.node_name)?;
            let node = match &given.input[..] {
                [first] if given.op == "RefIdentity" => node(first)?,
                _ => given,
            };
            ensure!(is_variable(node), "{given} is not a variable");
            cut.details.read_only.extend(variable.readonly.then_some(cut.parameters.len()));
            let parameter = cut.variable(node, named(&variable.name, given.name.clone()));
            parameter.dims = PartialShape::from(&variable.shape).0;
            parameter.element = declared_element(variable.r#type)?.or(parameter.element);
        }
        for (position, fetch) in config.fetch.iter().enumerate() {
            cut.outputs.push((tensor(&fetch.id)?, named(&fetch.name, format!("result{position}"))));
            let shape = fetch.shape.as_ref().map(PartialShape::from).unwrap_or_default();
            cut.details.outputs.push((position, declared_element(fetch.r#type)?, shape));
        }
        let mut fed = FxHashSet::default();
        for (tensor, _) in &cut.parameters {
            ensure!(fed.insert(split_tensor_name(tensor)), "`{tensor}` is an input twice");
        }
        let inputs = cut.parameters.iter().map(|(_, parameter)| (parameter.kind, &parameter.name));
        let mut names = FxHashSet::default();
        for (kind, name) in inputs.chain(cut.outputs.iter().map(|(_, name)| (Kind::Constant, name))) {
            ensure!(names.insert((kind, name)), "the name `{name}` is given twice");
        }
        Ok(cut)
    }

    fn whole(&self) -> Cut {
        let inputs = self.nodes.iter().flat_map(|node| &node.input);
        let used =
            FxHashSet::from_iter(inputs.map(|input| split_tensor_name(input.trim_start_matches('^')).0));
        let mut cut = Cut::default();
        for node in self.nodes.iter().filter(|node| used.contains(&*node.name)) {
            if matches!(&*node.op, "Placeholder" | "PlaceholderV2") {
                let mut shape: PartialShape = attr::get(&node.attr, "shape").unwrap_or_default();
                // Until version 22, an unknown shape was written as a scalar's.
                shape.0.take_if(|dims| dims.is_empty() && self.version < 22);
                cut.feed(node.name.clone(), node.name.clone(), output_type(node, 0), shape);
            } else if is_variable(node) {
                cut.variable(node, node.name.clone());
            }
        }
        let computes = |node: &&NodeDef| {
            let is_inner = matches!(node.op.trim_start_matches("Ref"), "Switch" | "Exit" | "Enter");
            let has_output = table::find(&node.op).is_none_or(|op| {
                !op.outputs.is_empty() && !matches!(op.lowering, table::Lowering::Effect(_))
            });
            !node.input.is_empty() && has_output && !is_inner && !used.contains(&*node.name)
        };
        cut.outputs
            .extend(self.nodes.iter().filter(computes).map(|node| (node.name.clone(), node.name.clone())));
        cut
    }
}

fn declared_element(ty: DataType) -> Result<Option<ElementType>> {
    (ty != 0).then(|| types::element_type(ty)).transpose()
}

/// The type of a node's output, where its attributes leave no doubt, or else 0.
fn output_type(node: &NodeDef, index: u32) -> DataType {
    const PREDICATES: &[&str] =
        &["Equal", "NotEqual", "Less", "Greater", "Logical", "Is", "All", "Any", "InTopK", "Approx"];
    if PREDICATES.iter().any(|prefix| node.op.starts_with(prefix)) || matches!(&*node.op, "Rank") || index > 0
    {
        return 0;
    }
    let keys = ["dtype", "DstT", "out_type", "output_type", "Tout", "Tparams", "T"];
    let has_default = matches!(
        &*node.op,
        "Shape" | "ShapeN" | "Size" | "ArgMax" | "ArgMin" | "Real" | "Imag" | "ComplexAbs"
    );
    let mut keys =
        keys.into_iter().filter(|&key| key != "T" || !has_default && !node.op.starts_with("Resize"));
    keys.find_map(|key| attr::get(&node.attr, key).ok()).map_or(0, |RawType(ty)| ty)
}
