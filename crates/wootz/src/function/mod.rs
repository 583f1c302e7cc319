//! Functions with compile-time constants and state, which are compiled for each signature as they are called.
//!
//! IR is pure, so a resource enters the computation as parameters and leaves it as results. A call locks
//! its resources, forms a signature (`launch`), finds or makes the compilation for it (`cache`, `lower`),
//! runs that (`device`), and writes the results back.

mod argument;
mod cache;
mod compilation;
mod device;
pub(crate) mod doors;
mod launch;
mod library;
mod lower;
mod options;
mod random;
mod resource;
pub(crate) mod slice;
mod weights;

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use wootz_runtime::as_compiler;
use wootz_source::{Kind, Source};

pub use argument::{Argument, ArgumentKind, Memory, Parameter};
pub use cache::CacheStatistics;
pub use compilation::{Compilation, Input, Output, ResourceUpdate};
pub use library::{Attribute, Library};
pub use options::FunctionOptions;
pub use resource::{Stack, TensorArray, Variable};

use crate::{Array, Client, Error, Result, RunOptions};
use cache::Cache;
use random::Streams;

/// A function of arrays and resources. It is compiled once for each signature: the types of its arguments
/// and the values of its constants. Any number of threads may call it at once, and clones share it.
#[derive(Clone)]
pub struct Function(Arc<FunctionState>);

struct FunctionState {
    /// Tells it from the others in its cache.
    id: u64,
    client: Client,
    source: Arc<dyn Source>,
    options: FunctionOptions,
    cache: Arc<Cache>,
    /// One for each parameter that is a resource.
    variables: Vec<(usize, OnceLock<Variable>)>,
    streams: Arc<Streams>,
}

impl Function {
    pub(crate) fn from_source(client: &Client, source: Arc<dyn Source>, options: &FunctionOptions) -> Self {
        Self::with_cache(
            client,
            source,
            options,
            Arc::new(Cache::new(options.cache_capacity)),
            Arc::default(),
        )
    }

    fn with_cache(
        client: &Client,
        source: Arc<dyn Source>,
        options: &FunctionOptions,
        cache: Arc<Cache>,
        streams: Arc<Streams>,
    ) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let parameters = source.declaration().parameters.iter().enumerate();
        let resources = parameters.filter(|(_, parameter)| parameter.kind == Kind::Resource);
        Self(Arc::new(FunctionState {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            client: client.clone(),
            variables: resources.map(|(position, _)| (position, OnceLock::new())).collect(),
            source,
            options: options.clone(),
            cache,
            streams,
        }))
    }

    /// The function `main` of a StableHLO program, or else its only public one. Each call settles its
    /// unknown dimensions. Errors give `name` as the file.
    pub fn from_stablehlo(
        client: &Client,
        name: &str,
        program: impl AsRef<[u8]>,
        options: &FunctionOptions,
    ) -> Result<Self> {
        let source = as_compiler(|| wootz_model::stablehlo_source(name, program.as_ref(), None))?;
        Ok(Self::from_source(client, source, options))
    }

    /// The name that errors give it.
    pub fn name(&self) -> &str {
        &self.0.source.declaration().name
    }

    /// What it takes, in order.
    pub fn parameters(&self) -> Vec<Parameter> {
        let declared = self.declared().iter().enumerate();
        declared
            .map(|(position, parameter)| Parameter::new(parameter, self.0.source.kind(position)))
            .collect()
    }

    /// Whether it has several inputs and the model gives them no order, as a SavedModel of TF1 does not.
    pub fn needs_names(&self) -> bool {
        self.0.source.declaration().needs_names
    }

    /// The position of the parameter with this name.
    pub fn parameter_index(&self, name: &str) -> Option<usize> {
        self.declared().iter().position(|parameter| parameter.name == name)
    }

    /// The names of the outputs, in order. It is empty if they are not known before a call.
    pub fn output_names(&self) -> &[String] {
        &self.0.source.declaration().outputs
    }

    /// The position of the output with this name.
    pub fn output_index(&self, name: &str) -> Option<usize> {
        self.output_names().iter().position(|output| output == name)
    }

    /// The function's own variables with their names, one for each parameter that is a resource. Each
    /// starts with the value that the model brings, or else uninitialised.
    pub fn variables(&self) -> impl ExactSizeIterator<Item = (&str, &Variable)> {
        self.0.variables.iter().map(|(position, variable)| {
            let parameter = &self.declared()[*position];
            (&*parameter.name, variable.get_or_init(|| Variable::from_literal(parameter.initial.as_ref())))
        })
    }

    /// The function's own variable with this name.
    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.variables().find_map(|(own, variable)| (own == name).then_some(variable))
    }

    /// Calls it with an argument for every parameter, and gives the outputs.
    ///
    /// The resources that it writes are locked until it ends, and are left as they were if it fails.
    pub fn call(&self, arguments: &[Argument]) -> Result<Vec<Array>> {
        self.call_with(arguments, &RunOptions::new())
    }

    /// Like [`call`](Self::call), with feeds or a token. A call that is cancelled while it runs may spoil
    /// the resources that it was updating in place. Using one is then an error, until it is assigned.
    pub fn call_with(&self, arguments: &[Argument], options: &RunOptions) -> Result<Vec<Array>> {
        self.prepare(arguments)?.run(options, None)
    }

    /// Calls it with arguments in any order. A resource that is left out is the function's own variable.
    pub fn call_named<'a>(
        &self,
        arguments: impl IntoIterator<Item = (&'a str, Argument)>,
    ) -> Result<Vec<Array>> {
        let mut given = vec![None; self.declared().len()];
        for (name, argument) in arguments {
            let position = self.parameter_index(name).ok_or_else(|| {
                let names = Vec::from_iter(self.declared().iter().map(|parameter| &*parameter.name));
                self.refusal(format!("has no parameter `{name}`: it has {}", names.join(", ")))
            })?;
            if given[position].replace(argument).is_some() {
                return Err(self.refusal(format!("is given `{name}` twice")));
            }
        }
        self.call(&self.complete(given)?)
    }

    /// Calls it with its [own variables](Self::variables), and these arrays for the other parameters.
    ///
    /// It is an error if the inputs [need names](Self::needs_names).
    pub fn run(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        if self.needs_names() {
            let inputs = self.declared().iter().filter(|parameter| parameter.kind != Kind::Resource);
            let names = Vec::from_iter(inputs.map(|input| &*input.name)).join(", ");
            return Err(self.refusal(format!("has no order for its inputs, so give them by name: {names}")));
        }
        self.call(&self.with_own_variables(inputs)?)
    }

    /// What a call with these arguments would run. It is compiled now, unless the cache has it.
    pub fn compile(&self, arguments: &[Argument]) -> Result<Compilation> {
        Ok(self.prepare(arguments)?.compilation)
    }

    /// The counts of its cache, which a function from a [`Library`] shares with the rest of that library.
    pub fn cache_statistics(&self) -> CacheStatistics {
        self.0.cache.statistics()
    }

    /// Why it was last compiled again: how that signature differed from the nearest one in the cache.
    /// `None` if it has been compiled at most once. The text is for people, and may change between versions.
    pub fn explain_recompilation(&self) -> Option<String> {
        self.0.cache.explanation(self.0.id)
    }

    fn declared(&self) -> &[wootz_source::Parameter] {
        &self.0.source.declaration().parameters
    }

    fn with_own_variables(&self, inputs: &[Array]) -> Result<Vec<Argument>> {
        self.check_count("input", self.declared().len() - self.0.variables.len(), inputs.len())?;
        let mut inputs = inputs.iter().map(Argument::from);
        let is_input = self.declared().iter().map(|parameter| parameter.kind != Kind::Resource);
        self.complete(is_input.map(|is_input| is_input.then(|| inputs.next()).flatten()).collect())
    }

    /// Fills the gaps with the function's own variables.
    fn complete(&self, mut given: Vec<Option<Argument>>) -> Result<Vec<Argument>> {
        for ((position, _), (_, variable)) in self.0.variables.iter().zip(self.variables()) {
            given[*position].get_or_insert_with(|| variable.into());
        }
        let missing = |name| self.refusal(format!("is given no `{name}`"));
        let named = given.into_iter().zip(self.declared());
        named.map(|(argument, parameter)| argument.ok_or_else(|| missing(&parameter.name))).collect()
    }

    fn check_count(&self, noun: &str, expected: usize, found: usize) -> Result<()> {
        if expected == found {
            return Ok(());
        }
        let plural = if expected == 1 { "" } else { "s" };
        Err(self.refusal(format!("takes {expected} {noun}{plural}, but is given {found}")))
    }

    fn refusal(&self, predicate: String) -> Error {
        Error::invalid_argument(format!("`{}` {predicate}", self.name()))
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.declared().iter().map(|parameter| &*parameter.name));
        write!(f, "Function({}({}))", self.name(), names.join(", "))
    }
}

/// No lock here guards an invariant that a panic in a user's closure could break.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
