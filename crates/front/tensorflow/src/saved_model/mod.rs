//! SavedModels. Those of TF1 and TF2 are read alike: a signature cuts the graph, and the graph's own
//! restore op says which key of the checkpoint each variable has.

mod assignments;
mod order;

use std::path::{Path, PathBuf};

use wootz_interpret::NoHost;
use wootz_ir::Literal;
use wootz_ir::random;
use wootz_source::{Argument, Kind, Parameter, Resource, Source};

use self::assignments::{Assignments, Saved, assignments};
use crate::body::{Body, split_tensor_name};
use crate::checkpoint::Checkpoint;
use crate::graph::{Cut, Graph, is_variable, variable_key};
use crate::program::GraphFunction;
use crate::proto::{
    self, ConcreteFunctionEntry, MetaGraphDef, NodeDef, SignatureEntry, TensorInfo, TensorInfoEntry,
};
use crate::types::{self, PartialShape};
use crate::{Result, listed};

const INIT_SIGNATURE: &str = "__saved_model_init_op";
const TRAIN_SIGNATURE: &str = "__saved_model_train_op";

/// One graph of a SavedModel.
pub struct SavedModel {
    folder: PathBuf,
    tags: Vec<String>,
    graph: Graph,
    /// Sorted.
    signatures: Vec<SignatureEntry>,
    /// How TF2's functions were called in Python.
    traces: Vec<ConcreteFunctionEntry>,
    restore_op: String,
    /// The node that TensorFlow runs once it has restored the variables.
    init_op: Option<String>,
}

impl SavedModel {
    /// Opens the graph that has exactly these tags. With none, that is the only graph or the one for serving.
    pub fn open(folder: &Path, tags: &[String]) -> wootz_source::Result<Self> {
        let files = ["saved_model.pb", "saved_model.pbtxt"].map(|name| folder.join(name));
        let missing =
            || invalid_argument!("{} is not a SavedModel: it has no saved_model.pb", folder.display());
        let file = files.iter().find(|file| file.exists()).ok_or_else(missing)?;
        let graphs = proto::read::<proto::SavedModel>(file)?.meta_graphs;
        let chosen = with_tags(graphs, tags).map_err(|error| error.about(file.display()))?;
        let MetaGraphDef {
            meta_info_def,
            graph_def,
            saver_def,
            collection_def,
            signature_def: mut signatures,
            object_graph_def,
        } = chosen;

        let in_signature = signatures
            .iter()
            .filter(|entry| entry.key == INIT_SIGNATURE)
            .flat_map(|entry| &entry.value.outputs);
        let in_collection = collection_def
            .iter()
            .filter(|entry| matches!(&*entry.key, "saved_model_main_op" | "legacy_init_op"));
        let mut init_ops = in_signature
            .map(|output| &output.value.name)
            .chain(in_collection.flat_map(|entry| &entry.value.node_list.value));
        let init_op = init_ops.next().map(|name| split_tensor_name(name).0.into());
        signatures.retain(|entry| entry.key != INIT_SIGNATURE && entry.key != TRAIN_SIGNATURE);
        signatures.sort_by(|a, b| a.key.cmp(&b.key));
        let graph = Graph::new(file.display().to_string(), graph_def)?;
        Ok(Self {
            folder: folder.into(),
            tags: meta_info_def.tags,
            graph,
            signatures,
            traces: object_graph_def.concrete_functions,
            restore_op: saver_def.restore_op_name,
            init_op,
        })
    }

    pub fn tags(&self) -> &[String] {
        &self.tags
    }

    /// In alphabetical order.
    pub fn signatures(&self) -> Vec<String> {
        self.signatures.iter().map(|entry| entry.key.clone()).collect()
    }

    /// A signature: by default `serving_default`, or else the only one. Its inputs are in its function's
    /// order, if the file has that, and its outputs in that of their names. After the inputs come the variables
    /// that it uses, named by their keys.
    pub fn program(&self, signature: Option<&str>) -> wootz_source::Result<GraphFunction> {
        let only = self.signatures.first().filter(|_| self.signatures.len() == 1);
        let name = signature.or(only.map(|entry| &*entry.key)).unwrap_or("serving_default");
        let entry = self.signatures.iter().find(|entry| entry.key == name).ok_or_else(|| {
            invalid_argument!(
                "{} has no signature `{name}`; it has {}",
                self.folder.display(),
                listed(&self.signatures())
            )
        })?;
        let mut cut = Cut::default();
        let shape =
            |info: &TensorInfo| info.tensor_shape.as_ref().map(PartialShape::from).unwrap_or_default();
        let (inputs, outputs) = (dense(&entry.value.inputs)?, dense(&entry.value.outputs)?);
        let declared = order::as_declared(&self.graph, &self.traces, &inputs, &outputs);
        cut.needs_names = declared.is_none() && inputs.len() > 1;
        for TensorInfoEntry { key, value } in declared.unwrap_or(inputs) {
            cut.feed(value.name.clone(), key.clone(), value.dtype, shape(value));
        }
        for TensorInfoEntry { key, value } in outputs {
            cut.outputs.push((value.name.clone(), key.clone()));
            let element = types::element_type(value.dtype).ok();
            let stated = Parameter { element, dims: shape(value).0, ..Parameter::new(key, Kind::Parameter) };
            cut.details.stated_types.push(stated.declared_type());
        }
        let restored = self.restored()?;
        let variables = self.variables(&cut)?;
        let initialised = self.initialised(&variables, &restored)?;
        self.add_variables(&mut cut, &variables, &restored, &initialised)?;
        cut.details.setup = self.table_setup(&cut)?.map(Into::into);
        Ok(self.graph.cut(name, cut)?)
    }

    /// The part of the init op that is given the tables which a cut uses, if there is one.
    fn table_setup(&self, cut: &Cut) -> Result<Option<Body>> {
        let nodes =
            |body: &Body| Vec::from_iter(body.steps.iter().map(|step| &self.graph.nodes[step.position]));
        let mut tables = nodes(&self.graph.body(cut)?);
        tables.retain(|node| node.op == "HashTableV2");
        let Some(init_op) = self.init_op.as_ref().filter(|_| !tables.is_empty()) else { return Ok(None) };
        let body_of = |targets| {
            let mut cut = Cut::default();
            cut.targets = targets;
            self.graph.body(&cut)
        };
        let is_table = |input: &String| tables.iter().any(|table| table.name == split_tensor_name(input).0);
        let fillers = nodes(&body_of(vec![init_op.clone()])?)
            .into_iter()
            .filter(|node| node.input.iter().any(is_table));
        body_of(fillers.map(|node| node.name.clone()).collect()).map(Some)
    }

    fn index(&self) -> PathBuf {
        self.folder.join("variables/variables.index")
    }

    fn restored(&self) -> Result<Assignments> {
        if self.restore_op.is_empty() {
            Ok(Assignments::default())
        } else {
            Ok(assignments(&self.graph, &self.restore_op)?.traced)
        }
    }

    /// The variables that a cut uses, in the graph's order.
    fn variables(&self, cut: &Cut) -> Result<Vec<&NodeDef>> {
        let mut positions = Vec::from_iter(self.graph.body(cut)?.steps.iter().map(|step| step.position));
        positions.sort_unstable();
        Ok(positions
            .into_iter()
            .map(|position| &self.graph.nodes[position])
            .filter(|node| is_variable(node))
            .collect())
    }

    fn add_variables(
        &self,
        cut: &mut Cut,
        variables: &[&NodeDef],
        restored: &Assignments,
        initialised: &[(String, Literal)],
    ) -> Result<()> {
        let saved = |node: &NodeDef| restored.get(&node.name).and_then(Option::as_ref);
        let open = |Saved { key, .. }: &Saved| {
            Checkpoint::open(&self.index())
                .map_err(|error| error.about(format_args!("cannot restore `{key}`")))
        };
        let checkpoint = variables.iter().find_map(|node| saved(node)).map(open).transpose()?;
        for node in variables {
            // The parts of a partitioned variable share a key.
            let name =
                saved(node).filter(|saved| saved.part.is_empty()).map_or(&node.name, |saved| &saved.key);
            let parameter = cut.variable(node, name.clone());
            if let Some((_, value)) = initialised.iter().find(|(name, _)| *name == node.name) {
                parameter.initial = Some(value.clone());
            } else if let Some((checkpoint, Saved { key, part })) = checkpoint.as_ref().zip(saved(node)) {
                let value = checkpoint.read(key, part)?;
                // An old graph cannot tell a scalar from a shape that is unknown.
                parameter.dims.take_if(|dims| dims.is_empty() && value.ty().rank() > 0);
                ensure!(
                    parameter.accepts(value.ty()),
                    "{}: key `{key}`: it is a {}, which does not suit {node}",
                    self.index().display(),
                    value.ty()
                );
                parameter.initial = Some(value);
            } else if restored.contains_key(&node.name) {
                return Err(unsupported!(
                    "{node} is restored in a way that is not supported, as from a V1 checkpoint"
                ));
            }
        }
        Ok(())
    }

    /// What the init op assigns, by node. Most only set up tables and assets, so it runs only if it may write `wanted`.
    fn initialised(&self, wanted: &[&NodeDef], restored: &Assignments) -> Result<Vec<(String, Literal)>> {
        let Some(init_op) = &self.init_op else { return Ok(Vec::new()) };
        let mut cut = Cut::default();
        cut.targets.push(init_op.clone());
        let (found, mut variables) = (assignments(&self.graph, init_op)?, self.variables(&cut)?);
        let is_among = |all: &[&NodeDef], node: &NodeDef| all.iter().any(|other| other.name == node.name);
        let is_named = |node: &NodeDef| variable_key(node).is_some_and(|key| found.named.contains(&key));
        let may_be_written = |node: &&NodeDef| {
            found.traced.contains_key(&node.name)
                || found.has_untraced && (is_among(&variables, node) || is_named(node))
        };
        if !wanted.iter().any(may_be_written) {
            return Ok(Vec::new());
        }
        let named = self.graph.nodes.iter().filter(|node| is_variable(node) && is_named(node));
        let named = Vec::from_iter(named.filter(|node| !is_among(&variables, node)));
        variables.extend(named);
        self.add_variables(&mut cut, &variables, restored, &[])?;
        let program = self.graph.cut(init_op, cut)?;
        let before = Vec::from_iter(
            program.declaration().parameters.iter().map(|parameter| parameter.initial.clone()),
        );
        let argument = |value: &Option<Literal>| {
            Argument::Resource(Resource::variable(value.as_ref().map(|value| value.ty().clone())))
        };
        let about =
            |error: crate::Error| error.about(format_args!("the init op of {}", self.folder.display()));
        let specialized =
            program.build(&Vec::from_iter(before.iter().map(argument)), false).map_err(about)?;
        let mut operands = Vec::from_iter(before.into_iter().flatten());
        if let Some(ty) = specialized.random_state() {
            operands.push(Literal::from_slice(
                &ty.dims,
                &random::fresh_state(&vec![0; random::seeded_ops(&ty)]),
            )?);
        }
        let after = wootz_interpret::evaluate(&specialized.computation, &operands, &mut NoHost)
            .map_err(|error| about(error.into()))?;
        Ok(specialized
            .updates
            .iter()
            .map(|update| variables[update.argument].name.clone())
            .zip(after)
            .collect())
    }
}

fn with_tags(mut graphs: Vec<MetaGraphDef>, tags: &[String]) -> Result<MetaGraphDef> {
    let joined = |tags: &[String]| {
        Vec::from_iter(std::collections::BTreeSet::from_iter(tags.iter().cloned())).join(",")
    };
    let sets = Vec::from_iter(graphs.iter().map(|graph| joined(&graph.meta_info_def.tags)));
    let wanted = match (tags, &sets[..]) {
        ([], [only]) => only.clone(),
        ([], _) => "serve".into(),
        _ => joined(tags),
    };
    let position = sets.iter().position(|set| *set == wanted);
    Ok(graphs
        .swap_remove(position.ok_or_else(|| {
            invalid_argument!("no graph has the tags `{wanted}`; it has {}", listed(&sets))
        })?))
}

/// A signature's inputs or outputs, sorted.
fn dense(entries: &[TensorInfoEntry]) -> Result<Vec<&TensorInfoEntry>> {
    if let Some(entry) = entries.iter().find(|entry| entry.value.name.is_empty()) {
        return Err(unsupported!(
            "`{}` is a sparse, ragged or other composite tensor, which is not supported",
            entry.key
        ));
    }
    let mut entries = Vec::from_iter(entries);
    entries.sort_by(|a, b| order::by_name(&a.key, &b.key));
    Ok(entries)
}
