//! Settles what a library takes and gives: which variables are frozen, and which are fed.

use wootz_ir::{Builder, Computation, ElementType, Failure, Literal, Tensor, TensorType, Value};
use wootz_source::{Argument, Declaration, Kind, Parameter, Resource, Source, Specialized};

use crate::names::short;
use crate::{Result, types};

/// Among the names of variables to feed, it stands for every one.
const ALL: &str = "all";

/// Inlines calls, and takes what does not change out of loops.
type Simplify = fn(&Computation) -> wootz_ir::Result<Computation>;

/// An argument or a result.
pub(crate) struct Port {
    pub name: Option<String>,
    pub ty: TensorType,
}

pub(crate) struct VariableArgument {
    /// The result that has its next value, if it is written.
    pub next: Option<usize>,
    /// The value that the library carries for it.
    pub initial: Option<Literal>,
}

/// The arguments are the inputs and then the variables. The results are the outputs and then the written
/// variables. Tokens are left out.
#[derive(Default)]
pub(crate) struct CSignature {
    pub arguments: Vec<Port>,
    pub results: Vec<Port>,
    pub variables: Vec<VariableArgument>,
    /// Whether the last variable is the state of stateful random ops.
    pub is_random: bool,
    /// Whether the computation has one more parameter, for two random words that the library finds itself.
    pub takes_entropy: bool,
}

impl CSignature {
    pub fn inputs(&self) -> usize {
        self.arguments.len() - self.variables.len()
    }

    pub fn variable(&self, argument: usize) -> Option<&VariableArgument> {
        self.variables.get(argument.checked_sub(self.inputs())?)
    }

    /// It is equal for libraries that can stand in for each other. Programs that are already linked hold it, so
    /// the text that is hashed can never change.
    pub fn hash(&self) -> u64 {
        let slots = |slots: &[Port]| {
            let slot = |Port { name, ty }: &Port| {
                let (name, dims) =
                    (name.as_deref().unwrap_or_default(), ty.dims.iter().map(usize::to_string));
                format!(
                    "{}:{name}{}[{}]",
                    name.len(),
                    types::code(ty.element).1,
                    Vec::from_iter(dims).join(",")
                )
            };
            String::from_iter(slots.iter().map(slot))
        };
        let variable = |VariableArgument { next, initial }: &VariableArgument| {
            format!("{},{};", next.map_or(0, |next| next + 1), u8::from(initial.is_some()))
        };
        let variables = String::from_iter(self.variables.iter().map(variable));
        let text = format!("({})({})({variables})", slots(&self.arguments), slots(&self.results));
        blake3::hash(text.as_bytes()).as_bytes()[..8]
            .iter()
            .fold(0, |hash, &byte| hash << 8 | u64::from(byte))
    }
}

/// A function, as a library has it.
pub struct Exportable {
    pub computation: Computation,
    pub(crate) signature: CSignature,
}

impl Exportable {
    /// `declaration` is the source's own, perhaps with more said: types, names, and values to freeze.
    ///
    /// A parameter that has a value is frozen, unless it is a variable that is `fed` or written. One that is
    /// fed only because it is written keeps its value, as the one to start from.
    pub fn new(
        source: &dyn Source,
        declaration: &Declaration,
        fed: &[String],
        simplify: Simplify,
    ) -> Result<Self> {
        let declared = &declaration.parameters;
        check_fed(declared, fed)?;
        let (arguments, Specialized { computation: inner, updates, is_random, is_seedable, .. }) =
            specialize(source, declared, simplify)?;
        let outputs = inner.results().len() - updates.len() - usize::from(is_random);

        // Each of `inner`'s parameters is one argument's.
        let mut owners: Vec<_> =
            (0..declared.len()).filter(|&at| !arguments[at].types().is_empty()).enumerate().collect();
        let old_value = |argument| {
            owners.iter().find(|owner| owner.1 == argument).map(|owner| inner.parameters()[owner.0])
        };
        // The result and the argument of each variable that does change.
        let mut written: Vec<_> = (outputs..).zip(updates.iter().map(|update| update.argument)).collect();
        written.retain(|&(result, argument)| old_value(argument) != Some(inner.results()[result]));

        let mut this = Wrapper { builder: Builder::new(inner.name()), signature: CSignature::default() };
        let mut values = vec![None; inner.parameters().len()];
        let mut variable_of = vec![None; declared.len()];
        owners.sort_by_key(|&(_, argument)| declared[argument].kind == Kind::Resource);
        for (parameter, argument) in owners {
            let (Parameter { name, kind, initial, .. }, ty) =
                (&declared[argument], inner.ty(inner.parameters()[parameter]).clone());
            let is_variable = *kind == Kind::Resource;
            let is_asked_for = is_variable && fed.iter().any(|fed| fed == ALL || short(fed) == short(name));
            values[parameter] = Some(match initial.clone().filter(|_| !is_asked_for) {
                _ if ty.element == ElementType::Token => this.builder.constant(Literal::token()).value(),
                Some(value) if written.iter().all(|w| w.1 != argument) => {
                    this.builder.constant(value).value()
                }
                initial if is_variable => {
                    variable_of[argument] = Some(this.signature.variables.len());
                    this.variable(name, ty, initial)
                }
                _ => this.argument(name, ty),
            });
        }

        let output_name = |result| declaration.outputs.get(result).map_or("", String::as_str);
        let mut kept: Vec<_> = (0..outputs).map(|result| (result, output_name(result), None)).collect();
        kept.extend(
            written
                .iter()
                .map(|&(result, argument)| (result, &*declared[argument].name, variable_of[argument])),
        );
        let mut given_state = None;
        if let Some(state) = values.last_mut().filter(|_| is_random) {
            if is_seedable {
                const NAME: &str = "random_state";
                let last = inner.results().len() - 1;
                kept.push((last, NAME, Some(this.signature.variables.len())));
                given_state = Some(this.variable(NAME, inner.ty(inner.results()[last]).clone(), None));
                this.signature.is_random = true;
            }
            *state = Some(this.keyed_state(given_state));
        }
        let values: Vec<_> = values.into_iter().flatten().collect();
        let mut results = this.builder.inline(&inner, &values).map_err(Failure::internal)?;
        // A key of zero stays zero, or else a forked child would go on as its parent does.
        if let Some((next, given)) = results.last_mut().zip(given_state) {
            *next = with_key(this.builder.tensor(*next), key(this.builder.tensor(given))).value();
        }
        this.finish(kept.into_iter().map(|(result, name, variable)| (results[result], name, variable)))
    }
}

fn specialize(
    source: &dyn Source,
    declared: &[Parameter],
    simplify: Simplify,
) -> Result<(Vec<Argument>, Specialized)> {
    let kinds = || Vec::from_iter((0..declared.len()).map(|position| source.kind(position)));
    loop {
        let assumed = kinds();
        let arguments =
            declared.iter().zip(&assumed).map(|(p, &kind)| argument(p, kind)).collect::<Result<Vec<_>>>()?;
        match source.specialize_to_fixed_shapes(&arguments) {
            // It found that it needs the value of another parameter.
            Err(_) if kinds() != assumed => {}
            Err(error) => return Err(with_advice(error, declared).into()),
            Ok(mut specialized) => {
                // A variable that only passes through a loop or a call is then seen not to change.
                if !specialized.updates.is_empty() {
                    let simplified = simplify(&specialized.computation);
                    specialized.computation = simplified.map_err(wootz_source::Error::from)?;
                }
                return Ok((arguments, specialized));
            }
        }
    }
}

/// A variable of unknown type is taken to have no value yet, which is not how its user thinks of it.
fn with_advice(mut error: wootz_source::Error, declared: &[Parameter]) -> wootz_source::Error {
    let is_cause = |parameter: &Parameter| {
        matches!(argument(parameter, parameter.kind), Ok(unset @ Argument::Resource(_)) if unset.types().is_empty())
            && error.message.contains(&format!("variable `{}`", parameter.name))
    };
    if declared.iter().any(is_cause) {
        error.message += "; the model does not give its type, so freeze a value for it, even if you feed it";
    }
    error
}

struct Wrapper {
    builder: Builder,
    signature: CSignature,
}

impl Wrapper {
    fn argument(&mut self, name: &str, ty: TensorType) -> Value {
        self.signature.arguments.push(slot(name, ty.clone()));
        self.builder.parameter(ty).value()
    }

    fn variable(&mut self, name: &str, ty: TensorType, initial: Option<Literal>) -> Value {
        self.signature.variables.push(VariableArgument { next: None, initial });
        self.argument(name, ty)
    }

    /// The random state for the computation: the caller's, if there is one, with a new key unless it has its own.
    fn keyed_state(&mut self, given: Option<Value>) -> Value {
        self.signature.takes_entropy = true;
        let entropy = self.builder.parameter(TensorType::new(ElementType::U64, &[2]));
        let Some(given) = given.map(|given| self.builder.tensor(given)) else {
            let parts = [key(entropy), key(entropy).full_like(0.0), entropy.slice_axis(0, 1..2)];
            return self.builder.concatenate(&parts, 0).value();
        };
        with_key(given, key(given).eq(0i64).select(key(entropy), key(given))).value()
    }

    /// Each result comes with its name, and the variable that it is the next value of.
    fn finish<'n>(
        self,
        results: impl Iterator<Item = (Value, &'n str, Option<usize>)>,
    ) -> Result<Exportable> {
        let (Self { builder, mut signature }, mut kept) = (self, Vec::new());
        for (value, name, variable) in results {
            let ty = builder.tensor(value).ty();
            if ty.element == ElementType::Token {
                continue;
            }
            if let Some(variable) = variable {
                let before = &signature.arguments[signature.inputs() + variable].ty;
                if *before != ty {
                    return Err(Failure::invalid_argument(format!(
                        "the variable `{name}` changes from a {before} to a {ty}, but a library's buffers are fixed"
                    )));
                }
                signature.variables[variable].next = Some(kept.len());
            }
            signature.results.push(slot(name, ty));
            kept.push(value);
        }
        Ok(Exportable { computation: builder.finish(&kept).map_err(Failure::internal)?, signature })
    }
}

fn key(state: Tensor<'_>) -> Tensor<'_> {
    state.slice_axis(0, 0..1)
}

fn with_key<'b>(state: Tensor<'b>, key: Tensor<'b>) -> Tensor<'b> {
    state.builder().concatenate(&[key, state.slice_axis(0, 1..state.ty().count())], 0)
}

fn slot(name: &str, ty: TensorType) -> Port {
    // Readers call what has no name by its position.
    let is_position = name.strip_prefix("arr_").is_some_and(|number| number.parse::<usize>().is_ok());
    Port { name: (!name.is_empty() && !is_position).then(|| name.into()), ty }
}

fn argument(parameter: &Parameter, kind: Kind) -> Result<Argument> {
    let Parameter { name, initial, .. } = parameter;
    let ty = initial.as_ref().map(|value| value.ty().clone()).or_else(|| parameter.static_type());
    match (kind, initial, ty) {
        (Kind::Resource, _, ty) => Ok(Argument::Resource(Resource::variable(ty))),
        (Kind::Constant, Some(value), _) => Ok(Argument::Constant(value.clone())),
        (Kind::Constant, None, _) => Err(Failure::invalid_argument(format!(
            "the value of `{name}` is needed at compile time, so it cannot be an argument of a library: freeze it"
        ))),
        (Kind::Parameter, _, Some(ty)) => Ok(Argument::Parameter(ty)),
        (Kind::Parameter, _, None) => Err(Failure::invalid_argument(format!(
            "`{name}` is a {}, but a library needs every size: give its shape",
            parameter.declared_type()
        ))),
    }
}

fn check_fed(declared: &[Parameter], fed: &[String]) -> Result<()> {
    const LISTED: usize = 8;
    let variables: Vec<_> = declared
        .iter()
        .filter(|parameter| parameter.kind == Kind::Resource)
        .map(|parameter| short(&parameter.name))
        .collect();
    let Some(unknown) = fed.iter().find(|&name| name != ALL && !variables.contains(&short(name))) else {
        return Ok(());
    };
    let listed = variables.iter().take(LISTED).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let known = match variables.len() {
        0 => "none".into(),
        1..=LISTED => listed,
        count => format!("{listed} and {} more", count - LISTED),
    };
    Err(Failure::invalid_argument(format!("there is no variable `{unknown}` to feed: the model has {known}")))
}
