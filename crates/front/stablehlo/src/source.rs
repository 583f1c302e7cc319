//! A program that has been read, and the functions in it.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wootz_ir::bounded::{self, Unbounded};
use wootz_ir::{Computation, Dims, ElementType, Literal, Location, TensorType};
use wootz_source::Donation;

use crate::attribute::Attributes;
use crate::specialize::Specializer;
use crate::tree::{Operation, Region, Tree};
use crate::types::{Type, UNKNOWN, join};
use crate::{Error, Result, bytecode, text};

/// Reads StableHLO text, bytecode, the bytecode in a serialised `jax.export.Exported`, or HLO text. `name` is
/// the file's, for locations and messages.
pub fn parse(name: &str, bytes: &[u8]) -> Result<Program> {
    let bytes = bytecode::exported_module(bytes).unwrap_or(bytes);
    if bytes.starts_with(bytecode::MAGIC) {
        return Program::new(name, None, bytecode::parse(bytes).map_err(|error| error.in_file(name))?);
    }
    let text = text::decode(name, bytes)?;
    let tree = if text::hlo::is_hlo(text) { text::hlo::parse(text) } else { text::parse(text) };
    Program::new(name, Some(text), tree.map_err(|error| error.in_text(name, text))?)
}

/// Whether [`parse`] takes these bytes for XLA's HLO.
pub fn is_hlo(bytes: &[u8]) -> bool {
    text::decode("", bytes).is_ok_and(text::hlo::is_hlo)
}

/// What a parameter is bound to. A tuple takes one argument for each tensor in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Binding {
    /// It stays a parameter, of this type.
    Parameter(TensorType),
    /// It has this value, which shapes may depend on, and is no parameter of the computation.
    Constant(Literal),
}

impl Binding {
    pub fn ty(&self) -> &TensorType {
        match self {
            Self::Parameter(ty) => ty,
            Self::Constant(literal) => literal.ty(),
        }
    }
}

/// A function as it is declared, with tuples flattened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeclaredSignature {
    pub parameters: Vec<Parameter>,
    /// The name of each result, if it has one.
    pub results: Vec<Option<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: Option<String>,
    pub element: ElementType,
    /// The shape, unless even the rank is unknown, and each size that is known.
    pub dims: Option<Vec<Option<usize>>>,
    pub donation: Donation,
}

impl Parameter {
    /// The type, if every size is known.
    pub fn static_type(&self) -> Option<TensorType> {
        let dims = self.dims.as_ref()?.iter().copied().collect::<Option<Dims>>()?;
        Some(TensorType { element: self.element, dims })
    }
}

/// How many devices run a program. A device's rank is `replica * partitions + partition`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub replicas: usize,
    pub partitions: usize,
}

impl Grid {
    pub const ONE_DEVICE: Self = Self { replicas: 1, partitions: 1 };

    pub fn devices(self) -> usize {
        self.replicas * self.partitions
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} replicas of {} partitions", self.replicas, self.partitions)
    }
}

/// A program's functions, not yet checked beyond their syntax.
#[derive(Debug)]
pub struct Program {
    file: Arc<str>,
    /// The program, if it is text, and where each of its lines starts.
    text: Option<(Box<str>, Vec<usize>)>,
    /// Whether any op says which line of the user's program it came from.
    has_sources: bool,
    /// Its top level is the body of the module.
    pub(crate) tree: Tree,
    module_attributes: Attributes,
    /// Positions in the top level.
    functions: FxHashMap<String, usize>,
    pub(crate) host_has_lapack: bool,
    grid: Option<Grid>,
}

/// A `func.func` op.
#[derive(Clone, Copy)]
pub(crate) struct Function<'s> {
    pub name: &'s str,
    pub op: &'s Operation,
    pub inputs: &'s [Type],
    pub results: &'s [Type],
    /// Absent if the function is only declared.
    pub body: Option<&'s Region>,
}

impl<'s> Function<'s> {
    fn new(op: &'s Operation) -> Result<Self> {
        let name = op.attributes.get("sym_name")?;
        let Type::Function { inputs, results } = op.attributes.get::<&Type>("function_type")? else {
            return Err(invalid!("the type of @{name} is not a function type"));
        };
        let body = op.regions.first().filter(|body| !body.operations.is_empty());
        Ok(Self { name, op, inputs, results, body })
    }
}

impl Program {
    fn new(file: &str, text: Option<&str>, tree: Tree) -> Result<Self> {
        let line_starts =
            |text: &str| [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let mut source = Self {
            file: file.into(),
            text: text.map(|text| (text.into(), line_starts(text))),
            has_sources: tree.origins.iter().any(|origin| origin.source.is_some()),
            tree,
            module_attributes: Attributes::default(),
            functions: FxHashMap::default(),
            host_has_lapack: false,
            grid: None,
        };
        if let [module] = &mut source.tree.top_level[..]
            && module.name == "builtin.module"
        {
            source.module_attributes = std::mem::take(&mut module.attributes);
            source.tree.top_level = std::mem::take(&mut module.regions.pop().unwrap_or_default().operations);
        }
        source.functions = source.index_functions().map_err(|error| source.locate(error))?;
        Ok(source)
    }

    fn index_functions(&self) -> Result<FxHashMap<String, usize>> {
        let mut functions = FxHashMap::default();
        for (position, op) in self.tree.top_level.iter().enumerate() {
            let indexed = match op.name.as_str() {
                "func.func" => Function::new(op).and_then(|Function { name, .. }| {
                    ensure!(
                        functions.insert(name.to_owned(), position).is_none(),
                        "@{name} is defined twice"
                    );
                    Ok(())
                }),
                "sdy.mesh" => Ok(()),
                "builtin.module" => Err(unsupported!("several modules in one file are not supported")),
                other => Err(invalid!("expected a function, found `{other}`")),
            };
            indexed.map_err(|error| error.at(op.offset))?;
        }
        Ok(functions)
    }

    fn all_functions(&self) -> impl Iterator<Item = Function<'_>> {
        let functions = self.tree.top_level.iter().filter(|op| op.name == "func.func");
        functions.filter_map(|op| Function::new(op).ok()).filter(|function| function.body.is_some())
    }

    pub(crate) fn function(&self, name: &str) -> Result<Function<'_>> {
        let position = self.functions.get(name).ok_or_else(|| invalid!("there is no function @{name}"))?;
        Function::new(&self.tree.top_level[*position])
    }

    /// Leaves JAX's calls for eigenvalues and singular values to the host, whose LAPACK gives the vectors
    /// the signs that they have under XLA.
    pub fn with_host_lapack(self) -> Self {
        Self { host_has_lapack: true, ..self }
    }

    /// Takes the program for that of each device in a grid, so already partitioned.
    pub fn on_grid(self, grid: Grid) -> Self {
        Self { grid: Some(grid), ..self }
    }

    /// The module's name, such as `jit_update`.
    pub fn name(&self) -> Option<&str> {
        self.module_attributes.get("sym_name").ok()
    }

    /// The names of the functions that have a body, in order.
    pub fn functions(&self) -> impl Iterator<Item = &str> {
        self.all_functions().map(|function| function.name)
    }

    /// The function to run when none is named: HLO's entry, `main`, or else the only public one.
    pub fn entry(&self) -> Result<&str> {
        if let Some(entry) = self.module_attributes.optional("hlo.entry")? {
            return Ok(entry);
        }
        if self.functions.contains_key("main") {
            return Ok("main");
        }
        let is_public = |function: &Function| function.op.attributes.get("sym_visibility") != Ok("private");
        match &self.all_functions().filter(is_public).map(|function| function.name).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] => Err(invalid!("{} has no public function", self.file)),
            names => {
                Err(invalid!("{} has no function @main, and several others: {}", self.file, join(names)))
            }
        }
    }

    pub fn signature(&self, function: &str) -> Result<DeclaredSignature> {
        let function = self.function(function)?;
        self.signature_of(function).map_err(|error| self.locate(error.at(function.op.offset)))
    }

    fn signature_of(&self, function: Function) -> Result<DeclaredSignature> {
        let none = Attributes::default();
        let (mut parameters, mut results) = (Vec::new(), Vec::new());
        let listed: Vec<&Attributes> = function.op.attributes.list("arg_attrs")?;
        for (position, ty) in function.inputs.iter().enumerate() {
            // What is said of a tuple names no one tensor in it.
            let is_leaf = !matches!(ty, Type::Tuple(_));
            let attributes = listed.get(position).copied().filter(|_| is_leaf).unwrap_or(&none);
            let origin = function
                .body
                .and_then(|body| self.tree.argument_origins.get(&(body.arguments.start + position)));
            let located_name =
                origin.filter(|_| is_leaf).and_then(|&origin| self.tree.origins[origin].name.as_deref());
            let name = attributes.optional("jax.arg_info")?.or(located_name);
            let donation = match attributes.optional("tf.aliasing_output")? {
                Some(result) => Donation::Aliases(result),
                None if attributes.or_default("jax.buffer_donor")? => Donation::Buffer,
                None => Donation::None,
            };
            ty.leaves(&mut |element, dims| {
                let dims =
                    dims.map(|dims| dims.iter().map(|&size| (size != UNKNOWN).then_some(size)).collect());
                parameters.push(Parameter { name: name.map(String::from), element, dims, donation });
            })?;
        }
        let listed: Vec<&Attributes> = function.op.attributes.list("res_attrs")?;
        for (position, ty) in function.results.iter().enumerate() {
            let attributes =
                listed.get(position).copied().filter(|_| !matches!(ty, Type::Tuple(_))).unwrap_or(&none);
            let name = attributes.optional::<&str>("jax.result_info")?.filter(|name| !name.is_empty());
            ty.leaves(&mut |_, _| results.push(name.map(String::from)))?;
        }
        for parameter in &parameters {
            if let Donation::Aliases(result) = parameter.donation {
                ensure!(
                    result < results.len(),
                    "a parameter aliases result {result}, but there are {}",
                    results.len()
                );
            }
        }
        Ok(DeclaredSignature { parameters, results })
    }

    /// The text that the attribute `name` has on each parameter and on each result, with tuples flattened.
    pub fn annotations(&self, function: &str, name: &str) -> Result<[Vec<Option<&str>>; 2]> {
        let Function { op, inputs, results, .. } = self.function(function)?;
        let kinds = |list, types: &[Type]| -> Result<_> {
            let (listed, mut kinds) = (op.attributes.list::<&Attributes>(list)?, Vec::new());
            for (position, ty) in types.iter().enumerate() {
                let kind = listed.get(position).map_or(Ok(None), |&each| each.optional(name))?;
                kinds.extend(std::iter::repeat_n(kind, ty.leaf_count()));
            }
            Ok(kinds)
        };
        Ok([kinds("arg_attrs", inputs)?, kinds("res_attrs", results)?])
    }

    /// Builds a function's IR. With no `arguments`, its parameters have their declared types.
    ///
    /// An `rng` op takes a [seed](wootz_ir::Op::Seed), which must be given a state before the IR can run.
    pub fn specialize(&self, function: &str, arguments: &[Binding]) -> Result<Computation> {
        let Unbounded { computation, lengths } = self.specialize_with_lengths(function, arguments)?;
        let Some((result, axis)) = lengths.first() else { return Ok(computation) };
        let error = unsupported!(
            "axis {axis} of result {result} is bounded, which is not supported in a computation of fixed shapes"
        );
        Err(self.locate(error.at(self.function(function)?.op.offset)))
    }

    /// Like [`specialize`](Self::specialize), for a caller that takes results with bounded axes too.
    pub fn specialize_with_lengths(&self, function: &str, arguments: &[Binding]) -> Result<Unbounded> {
        self.specialize_with(&Specializer::new(self), self.function(function)?, arguments)
    }

    /// Checks every function whose parameters have known shapes. The others can be checked only as they
    /// are specialised.
    pub fn verify(&self) -> Result<()> {
        let specializer = Specializer::new(self);
        for function in self.all_functions() {
            if self
                .signature(function.name)?
                .parameters
                .iter()
                .all(|parameter| parameter.static_type().is_some())
            {
                self.specialize_with(&specializer, function, &[])?;
            }
        }
        Ok(())
    }

    fn specialize_with(
        &self,
        specializer: &Specializer,
        function: Function,
        given: &[Binding],
    ) -> Result<Unbounded> {
        let build = || {
            self.check_one_device()?;
            let arguments =
                if given.is_empty() { self.declared_arguments(function)? } else { given.to_vec() };
            let computation = specializer.function(function, arguments)?.computation;
            if !specializer.has_bounds {
                return Ok(Unbounded { computation, lengths: Vec::new() });
            }
            bounded::remove(&computation, &[]).map_err(|error| unsupported!("{error}"))
        };
        build().map_err(|error: Error| self.locate(error.at(function.op.offset)))
    }

    fn declared_arguments(&self, function: Function) -> Result<Vec<Binding>> {
        let parameters = self.signature_of(function)?.parameters;
        let declared = |(position, parameter): (usize, &Parameter)| {
            let unknown = || {
                invalid!(
                    "parameter {position} of @{} has unknown dimensions, and no shape is given",
                    function.name
                )
            };
            parameter.static_type().map(Binding::Parameter).ok_or_else(unknown)
        };
        parameters.iter().enumerate().map(declared).collect()
    }

    /// The one that it was given, or else that of one device if the module says so.
    pub(crate) fn grid(&self) -> Option<Grid> {
        let is_one = |name| self.module_attributes.get(name) == Ok(1usize);
        self.grid
            .or((is_one("mhlo.num_partitions") && is_one("mhlo.num_replicas")).then_some(Grid::ONE_DEVICE))
    }

    fn check_one_device(&self) -> Result<()> {
        for (attribute, how) in [("mhlo.num_partitions", "sharded"), ("mhlo.num_replicas", "replicated")] {
            if let devices @ 2.. = self.module_attributes.or_default::<usize>(attribute)?
                && self.grid.is_none_or(|grid| grid.devices() == 1)
            {
                return Err(unsupported!(
                    "programs for several devices are not supported outside JAX, and this one is {how} over {devices}"
                ));
            }
        }
        Ok(())
    }

    /// The line of the user's program that an op came from, or else its place in this file.
    pub(crate) fn location(&self, op: &Operation) -> Location {
        let origin = &self.tree.origins[op.origin];
        // JAX only names the ops of a function that several lines may call. Inlining gives them the call's line.
        if self.has_sources && origin.name.is_some() {
            return origin.source.as_ref().map(|source| source.in_scope(origin.name.clone()));
        }
        origin.source.clone().or_else(|| {
            let (_, line_starts) = self.text.as_ref()?;
            let line = line_starts.partition_point(|&start| start <= op.offset);
            let column = op.offset - line_starts[line - 1] + 1;
            Some(wootz_ir::SourcePosition::new(self.file.clone(), line as u32, column as u32))
        })
    }

    /// Makes an error's offset fit to show.
    fn locate(&self, mut error: Error) -> Error {
        if let Some((text, _)) = &self.text {
            return error.in_text(&self.file, text);
        }
        for body in self.tree.top_level.iter().flat_map(|function| &function.regions) {
            body.walk(&mut |op| {
                if error.offset == Some(op.offset) {
                    error.location = self.location(op);
                }
            });
        }
        if error.location.is_some() { error } else { error.in_file(&self.file) }
    }
}
