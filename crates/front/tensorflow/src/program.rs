//! A function, a signature or a graph as a [`Source`].

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::{Tensor, TensorType};
use wootz_source::{Argument, Declaration, Kind, Source, Specialized};

use crate::body::{Body, Operation};
use crate::execute::{Executor, Id, SeededOps, Value};
use crate::functions::Functions;
use crate::proto::{AttrEntry, AttrValue};
use crate::types::PartialShape;
use crate::{Result, attr, boundary, constants, types};

/// Something of TensorFlow's that can be called.
pub struct GraphFunction {
    functions: Arc<Functions>,
    body: Arc<Body>,
    declaration: Declaration,
    details: FunctionDetails,
    /// The parameters that turned out to be needed at compile time, as shapes can make them.
    promoted: Vec<AtomicBool>,
    seeded_ops: SeededOps,
}

/// What a [`Declaration`] does not say.
#[derive(Default)]
pub(crate) struct FunctionDetails {
    /// The parameters that are TF1's reference variables.
    pub references: FxHashSet<usize>,
    /// The parameters that a node anywhere else may ask for by name, each with its `variable_key`.
    pub variable_keys: FxHashMap<usize, String>,
    /// The variables that must not be assigned.
    pub read_only: FxHashSet<usize>,
    /// The function's type attributes that are left to its arguments, and a parameter that has each type.
    pub open_types: Vec<(String, usize)>,
    /// The type and name of each input that cannot be given, such as a string.
    pub unsupported_inputs: Vec<(&'static str, String)>,
    /// What fills the tables that it uses. It runs first, and takes no arguments.
    pub setup: Option<Arc<Body>>,
    /// What a signature says of each output. Nothing holds it to that.
    pub stated_types: Vec<String>,
    /// What a config demands of some outputs.
    pub outputs: Vec<(usize, Option<wootz_ir::ElementType>, PartialShape)>,
}

/// An op that Wootz lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnsupportedOp {
    pub op: String,
    /// The number of nodes that have it.
    pub count: usize,
    /// One of those nodes, and its function.
    pub example: String,
}

impl std::fmt::Display for UnsupportedOp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.op, self.example)?;
        if self.count > 1 { write!(f, ", and {} more", self.count - 1) } else { Ok(()) }
    }
}

impl GraphFunction {
    /// Parameters are declared as [`Kind::Parameter`] or [`Kind::Resource`]. The constants among them are found here.
    pub(crate) fn new(
        functions: Arc<Functions>,
        body: Arc<Body>,
        mut declaration: Declaration,
        details: FunctionDetails,
    ) -> Result<Self> {
        for position in constants::arguments(&functions, &body)? {
            let kind = &mut declaration.parameters[position].kind;
            *kind = if *kind == Kind::Parameter { Kind::Constant } else { *kind };
        }
        let promoted = declaration.parameters.iter().map(|_| AtomicBool::default()).collect();
        Ok(Self { functions, body, declaration, details, promoted, seeded_ops: SeededOps::default() })
    }

    /// The type of each output, if the model states them.
    pub fn stated_output_types(&self) -> &[String] {
        &self.details.stated_types
    }

    /// Every op that it needs and Wootz lacks, in alphabetical order.
    pub fn unsupported_ops(&self) -> Vec<UnsupportedOp> {
        let mut found = BTreeMap::new();
        let mut note = |op: String, example: String| {
            found.entry(op.clone()).or_insert(UnsupportedOp { op, count: 0, example }).count += 1;
        };
        for (ty, name) in &self.details.unsupported_inputs {
            note(format!("an input of type {ty}"), format!("`{name}`"));
        }
        let (mut unread, mut seen) =
            (Vec::from_iter(self.details.setup.iter().chain([&self.body]).cloned()), FxHashSet::default());
        while let Some(body) = unread.pop() {
            for (step, node) in (0..body.steps.len()).map(|step| (&body.steps[step], body.node(step))) {
                let mut callees = Vec::new();
                match step.operation {
                    Operation::Call => callees.extend(self.functions.instance(&node.op, &node.attr)),
                    Operation::Op(_) => {
                        let attrs = node.attr.iter().filter(|entry| !entry.key.starts_with('_'));
                        let named = attrs.flat_map(|entry| attr::functions(&entry.value));
                        callees.extend(named.flat_map(|function| self.functions.named(function)));
                    }
                    Operation::Unsupported => {
                        let function = body.function.as_ref().map(|name| format!(" of function `{name}`"));
                        let example = format!("node `{}`{}", node.name, function.unwrap_or_default());
                        note(node.op.clone(), example);
                    }
                }
                unread.extend(callees.into_iter().filter(|callee| seen.insert(callee.function.clone())));
            }
        }
        found.into_values().collect()
    }

    /// The program, unless it needs ops that Wootz lacks. The error lists them all.
    pub fn supported(self) -> wootz_source::Result<Self> {
        let ops = self.unsupported_ops();
        if ops.is_empty() {
            return Ok(self);
        }
        let lines = String::from_iter(ops.iter().map(|op| format!("\n  {op}")));
        Err(unsupported!("`{}` needs ops that are not supported:{lines}", self.declaration.name).into())
    }

    /// The function's instance for the types of its arguments.
    fn instance(&self, arguments: &[Argument]) -> Result<Arc<Body>> {
        let Some(name) = self.body.function.as_ref().filter(|_| !self.details.open_types.is_empty()) else {
            return Ok(self.body.clone());
        };
        let mut attrs = Vec::<AttrEntry>::new();
        for (key, position) in &self.details.open_types {
            let element = match &arguments[*position] {
                Argument::Constant(literal) => literal.ty().element,
                Argument::Parameter(ty) => ty.element,
                _ => continue,
            };
            let value = AttrValue { r#type: Some(types::data_type(element)?), ..AttrValue::default() };
            if attr::find(&attrs, key).is_some_and(|earlier| *earlier != value) {
                return Err(invalid_argument!(
                    "the arguments of type `{key}` of `{name}` have different types"
                ));
            }
            attrs.push(AttrEntry { key: key.clone(), value });
        }
        self.functions.instance(name, &attrs)
    }

    fn check_output(&self, position: usize, ty: &TensorType) -> Result<()> {
        for (_, element, shape) in self.details.outputs.iter().filter(|(declared, ..)| *declared == position)
        {
            let element = element.unwrap_or(ty.element);
            ensure!(
                element == ty.element && shape.accepts(&ty.dims),
                "it is a {ty}, but is declared as {shape} of {element}"
            );
        }
        Ok(())
    }

    /// Makes constants of the arguments that would cure `error`. `inputs` are their parameters, by position.
    fn promote(&self, executor: &Executor, error: &crate::Error, inputs: &[(usize, Tensor)], state: &[Id]) {
        let sources = executor.sources(&error.unknowns);
        // Data is worth a compilation for each value only if nothing else stands in the way.
        let takes_data = error.is_about_size && !state.iter().any(|parameter| sources.contains(parameter));
        for (position, x) in inputs.iter().filter(|(_, x)| sources.contains(&x.value())) {
            self.promoted[*position].fetch_or(takes_data || is_setting(&x.ty()), Ordering::Relaxed);
        }
    }

    /// An output is refused for a bounded axis unless it `allows_bounds`.
    pub(crate) fn build(&self, arguments: &[Argument], allows_bounds: bool) -> Result<Specialized> {
        let Declaration { name, parameters: declared, outputs: names, .. } = &self.declaration;
        if arguments.len() != declared.len() {
            return Err(invalid_argument!(
                "`{name}` takes {} arguments, but is given {}",
                declared.len(),
                arguments.len()
            ));
        }
        let executor = Executor::new(&self.functions, &self.seeded_ops);
        let mut parameters = Vec::new();
        let (mut values, mut inputs, mut state) = (Vec::new(), Vec::new(), Vec::new());
        for (position, (argument, parameter)) in arguments.iter().zip(declared).enumerate() {
            let tensors =
                Vec::from_iter(argument.types().into_iter().map(|ty| executor.builder.parameter(ty)));
            parameters.extend(tensors.iter().map(|tensor| tensor.value()));
            let value = match boundary::enter(&executor, &parameter.name, argument, &tensors, &values)? {
                Value::Handle(variable) if self.details.references.contains(&position) => {
                    Value::Reference(variable)
                }
                other => other,
            };
            if let (Value::Handle(variable) | Value::Reference(variable), Some(key)) =
                (&value, self.details.variable_keys.get(&position))
            {
                executor.name_resource(key.clone(), *variable);
            }
            values.push(value);
            match argument {
                Argument::Parameter(_) => inputs.push((position, tensors[0])),
                _ => state.extend(tensors.iter().map(|tensor| tensor.value())),
            }
        }
        self.details.setup.iter().try_for_each(|setup| executor.call(None, setup, &[]).map(drop))?;
        let promote = |error: &crate::Error| self.promote(&executor, error, &inputs, &state);
        let outputs = executor.call(None, &*self.instance(arguments)?, &values).inspect_err(promote)?;

        let (mut results, mut sizes, mut lengths) = (Vec::new(), Vec::new(), Vec::new());
        for (position, mut output) in outputs.iter().enumerate() {
            let is_declared = self
                .details
                .outputs
                .iter()
                .any(|(declared, _, shape)| *declared == position && shape.0.is_some());
            if let Value::Bounded(bounded) = output
                && allows_bounds
                && !is_declared
            {
                lengths.extend(
                    (0..bounded.lengths.len())
                        .filter(|&axis| bounded.lengths[axis].is_some())
                        .map(|axis| (position, axis)),
                );
                sizes.extend(bounded.unknowns());
                output = &bounded.buffer;
            }
            let checked = executor.tensor(None, output).inspect_err(promote);
            let checked = checked.and_then(|x| self.check_output(position, &x.ty()).map(|()| x));
            let output = names.get(position).map_or("", String::as_str);
            results.push(
                checked
                    .map_err(|error| error.about(format_args!("the output `{output}` of `{name}`")))?
                    .value(),
            );
        }
        results.extend(sizes);
        let mut updates = Vec::new();
        for (position, (argument, value)) in arguments.iter().zip(&values).enumerate() {
            if let (Argument::Resource(before), &(Value::Handle(resource) | Value::Reference(resource))) =
                (argument, value)
                && let Some((update, state)) = boundary::leave(&executor, position, before, resource)?
            {
                let variable = &declared[position].name;
                ensure!(
                    !self.details.read_only.contains(&position),
                    "the variable `{variable}` is read-only, but is assigned"
                );
                updates.push(update);
                results.extend(state.iter().map(|tensor| tensor.value()));
            }
        }
        let (computation, is_random) = executor.finish_with_random_state(name, &parameters, &results)?;
        let random_words = executor.random_words();
        Ok(Specialized { computation, lengths, updates, is_random, is_seedable: true, random_words })
    }
}

/// Whether an argument is likely to be a setting, worth a compilation for each value, rather than data.
fn is_setting(ty: &TensorType) -> bool {
    ty.element.integer_range().is_some() && ty.count() <= 64
}

impl Source for GraphFunction {
    fn kind(&self, position: usize) -> Kind {
        let is_promoted = self.promoted[position].load(Ordering::Relaxed);
        if is_promoted { Kind::Constant } else { self.declaration.parameters[position].kind }
    }

    fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    fn specialize(&self, arguments: &[Argument]) -> wootz_source::Result<Specialized> {
        Ok(self.build(arguments, true)?)
    }

    fn specialize_to_fixed_shapes(&self, arguments: &[Argument]) -> wootz_source::Result<Specialized> {
        Ok(self.build(arguments, false)?)
    }
}
