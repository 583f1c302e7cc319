//! Settles what a library takes and gives: which variables are frozen, and which are fed.

use wootz_ir::{Builder, Computation, Dims, ElementType, Failure, Literal, Tensor, TensorType, Value};
use wootz_source::{Argument, Declaration, Donation, Kind, Parameter, Resource, Source, Specialized};

use crate::names::short;
use crate::sizes::{Formula, Size};
use crate::{Result, types};

/// Among the names of variables to feed, it stands for every one.
const ALL: &str = "all";

/// Which variables are to be arguments, besides those that have no value or that the function is found to write.
#[derive(Clone, Copy, Default)]
pub(crate) struct Variables<'v> {
    /// The names of those that the user asks for. The library does not carry their values.
    pub fed: &'v [String],
    /// The names of those that any entry writes.
    pub shared: &'v [String],
    /// The positions among the parameters of those that the function is already known to write.
    pub written: &'v [usize],
}

/// An argument or a result.
pub(crate) struct Port {
    pub name: Option<String>,
    /// At the bounds.
    pub ty: TensorType,
    /// For each axis, how it follows from the sizes, unless it is fixed.
    pub formulas: Vec<Option<Formula>>,
}

impl Port {
    pub fn is_sized(&self) -> bool {
        self.formulas.iter().any(Option::is_some)
    }

    pub fn dims_at(&self, sizes: &[usize]) -> Option<Dims> {
        let axes = self.formulas.iter().zip(&self.ty.dims);
        axes.map(|(formula, &fixed)| formula.map_or(Some(fixed), |formula| formula.at(sizes))).collect()
    }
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
    pub sizes: Vec<Size>,
    pub arguments: Vec<Port>,
    pub results: Vec<Port>,
    pub variables: Vec<VariableArgument>,
    /// Each argument and result that may be one buffer: a written variable's, and a donation's.
    pub pairs: Vec<(usize, usize)>,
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

    /// The arguments and then the results.
    pub fn ports(&self) -> impl Iterator<Item = &Port> {
        self.arguments.iter().chain(&self.results)
    }

    /// Whether `other` is this signature for other `sizes`, as far as can be told without the results' formulas.
    pub fn is_like(&self, other: &Self, sizes: &[usize]) -> bool {
        let kinds =
            |ports: &[Port]| Vec::from_iter(ports.iter().map(|port| (port.ty.element, port.ty.rank())));
        let outline = |it: &Self| {
            let written = Vec::from_iter(it.variables.iter().map(|variable| variable.next));
            (kinds(&it.arguments), kinds(&it.results), written, it.takes_entropy)
        };
        let fits = |(own, other): (&Port, &Port)| own.dims_at(sizes).as_ref() == Some(&other.ty.dims);
        outline(self) == outline(other) && self.arguments.iter().zip(&other.arguments).all(fits)
    }

    /// A donation may be of one shape at the bounds alone.
    pub fn keep_pairs_of_one_shape(&mut self) {
        self.pairs
            .retain(|&(argument, result)| self.arguments[argument].formulas == self.results[result].formulas);
    }

    /// It is equal for entries that can stand in for each other, given the `places` of their first values if those do not
    /// follow from the signature. Programs that are already linked hold it, so the text that is hashed can never change.
    pub fn hash(&self, places: &[usize]) -> u64 {
        let slots = |slots: &[Port]| {
            let slot = |Port { name, ty, .. }: &Port| {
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
        let mut text = format!("({})({})({variables})", slots(&self.arguments), slots(&self.results));
        text.extend(self.sizes.iter().map(|size| format!("<={}", size.bound)));
        for (axis, formula) in self.ports().flat_map(|port| &port.formulas).enumerate() {
            text.extend(
                formula.map(|it| format!("@{axis}={},{},{},{}", it.size, it.scale, it.offset, it.divisor)),
            );
        }
        text.extend(places.iter().map(|place| format!("+{place}")));
        blake3::hash(text.as_bytes()).as_bytes()[..8]
            .iter()
            .fold(0, |hash, &byte| hash << 8 | u64::from(byte))
    }
}

/// A function of fixed shapes, as a library has it.
pub(crate) struct Exportable {
    pub computation: Computation,
    pub signature: CSignature,
    /// For each argument, its position among the declared parameters.
    pub origins: Vec<Option<usize>>,
    /// The positions of the variables that it writes.
    pub written: Vec<usize>,
}

impl Exportable {
    /// `declaration` is the source's own, perhaps with more said: types, names, and values to freeze.
    ///
    /// A parameter that has a value is frozen, unless it is a variable that is fed or written. One that is
    /// fed only because it is written keeps its value, as the one to start from.
    pub fn new(source: &dyn Source, declaration: &Declaration, variables: Variables) -> Result<Self> {
        let declared = &declaration.parameters;
        let (arguments, Specialized { computation: inner, updates, is_random, is_seedable, .. }) =
            specialize(source, declared, variables.written)?;
        let outputs = inner.results().len() - updates.len() - usize::from(is_random);

        // Each of `inner`'s parameters is one argument's.
        let mut owners: Vec<_> =
            (0..declared.len()).filter(|&at| !arguments[at].types().is_empty()).enumerate().collect();
        let old_value = |argument| {
            owners.iter().find(|owner| owner.1 == argument).map(|owner| inner.parameters()[owner.0])
        };
        // The result and the argument of each variable that does change.
        let mut written: Vec<_> = (outputs..).zip(updates.iter().map(|update| update.argument)).collect();
        written.retain(|&(result, argument)| {
            variables.written.contains(&argument) || old_value(argument) != Some(inner.results()[result])
        });

        let mut this = Wrapper { builder: Builder::new(inner.name()), signature: CSignature::default() };
        let mut values = vec![None; inner.parameters().len()];
        let (mut variable_of, mut origins) = (vec![None; declared.len()], Vec::new());
        owners.sort_by_key(|&(_, argument)| declared[argument].kind == Kind::Resource);
        for (parameter, argument) in owners {
            let (Parameter { name, kind, initial, .. }, ty) =
                (&declared[argument], inner.ty(inner.parameters()[parameter]).clone());
            let is_variable = *kind == Kind::Resource;
            let is_asked_for =
                is_variable && variables.fed.iter().any(|fed| fed == ALL || short(fed) == short(name));
            let changes =
                written.iter().any(|w| w.1 == argument) || is_variable && variables.shared.contains(name);
            values[parameter] = Some(match initial.clone().filter(|_| !is_asked_for) {
                _ if ty.element == ElementType::Token => this.builder.constant(Literal::token()).value(),
                Some(value) if !changes => this.builder.constant(value).value(),
                initial if is_variable => {
                    variable_of[argument] = Some(this.signature.variables.len());
                    this.variable(name, ty, initial)
                }
                _ => this.argument(name, ty),
            });
            origins.resize(this.signature.arguments.len(), Some(argument));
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
        kept.retain(|&(result, ..)| inner.ty(inner.results()[result]).element != ElementType::Token);
        let (computation, mut signature) =
            this.finish(kept.iter().map(|&(result, name, variable)| (results[result], name, variable)))?;
        origins.resize(signature.arguments.len(), None);
        let donation = |origin: &Option<usize>| match origin
            .map_or(Donation::None, |origin| declared[origin].donation)
        {
            Donation::Aliases(result) => {
                kept.iter().position(|kept| kept.0 == result).map_or(Donation::None, Donation::Aliases)
            }
            other => other,
        };
        signature.pairs = pairs(&signature, origins.iter().map(donation));
        Ok(Self {
            computation,
            signature,
            origins,
            written: written.into_iter().map(|(_, argument)| argument).collect(),
        })
    }
}

/// Given the donation of each argument. A donor that names no result takes the first free one of its type.
fn pairs(signature: &CSignature, donations: impl Iterator<Item = Donation>) -> Vec<(usize, usize)> {
    let next = |argument| signature.variable(argument).and_then(|variable| variable.next);
    let mut pairs = Vec::from_iter(
        (0..signature.arguments.len()).filter_map(|argument| Some((argument, next(argument)?))),
    );
    let mut donors = Vec::from_iter(donations.take(signature.inputs()).enumerate());
    donors.sort_by_key(|&(_, donation)| donation == Donation::Buffer);
    for (argument, donation) in donors {
        let fits = |&result: &usize| {
            signature.results[result].ty == signature.arguments[argument].ty
                && pairs.iter().all(|pair| pair.1 != result)
        };
        let result = match donation {
            Donation::None => None,
            Donation::Aliases(result) => Some(result).filter(fits),
            Donation::Buffer => (0..signature.results.len()).find(fits),
        };
        pairs.extend(result.map(|result| (argument, result)));
    }
    pairs
}

fn specialize(
    source: &dyn Source,
    declared: &[Parameter],
    written: &[usize],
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
                if specialized.updates.iter().any(|update| !written.contains(&update.argument)) {
                    let simplified = wootz_compile::simplify(&specialized.computation, false);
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
    ) -> Result<(Computation, CSignature)> {
        let (Self { builder, mut signature }, mut kept) = (self, Vec::new());
        for (value, name, variable) in results {
            let ty = builder.tensor(value).ty();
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
        Ok((builder.finish(&kept).map_err(Failure::internal)?, signature))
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
    Port {
        name: (!name.is_empty() && !is_position).then(|| name.into()),
        formulas: vec![None; ty.rank()],
        ty,
    }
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
        (Kind::Parameter, _, None) => {
            let shape = |unknown: &str| {
                let axes = parameter
                    .dims
                    .iter()
                    .flatten()
                    .map(|size| size.map_or(unknown.into(), |size| size.to_string()));
                if parameter.dims.is_some() { Vec::from_iter(axes).join("x") } else { format!("{unknown}x3") }
            };
            Err(Failure::invalid_argument(format!(
                "`{name}` is a {}, but a library needs every size: give its shape, as in `--shape {name}={}`, or let \
                 each call choose, as in `--shape {name}={} --bound N=64`; in Python these are `shapes` and `bounds`",
                parameter.declared_type(),
                shape("8"),
                shape("N")
            )))
        }
    }
}

/// Each name must be that of one of the `declared` variables.
pub(crate) fn check_fed<'p>(declared: impl Iterator<Item = &'p Parameter>, fed: &[String]) -> Result<()> {
    const LISTED: usize = 8;
    let mut seen = rustc_hash::FxHashSet::default();
    let variables: Vec<_> = declared
        .filter(|parameter| parameter.kind == Kind::Resource)
        .map(|parameter| short(&parameter.name))
        .filter(|&name| seen.insert(name))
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
