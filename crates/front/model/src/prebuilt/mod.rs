//! A function that a plugin compiled ahead of time, as a `.wootz` file.
//!
//! The file has the plugin's own executable, and all that a call needs besides: the one signature that it
//! was compiled for, and the first values of its variables. The executable takes and returns what a
//! [`Specialized`] computation does. Read back, the file is a [`Source`] whose IR is one [`Op::Prebuilt`],
//! so whatever runs sources runs it.
//!
//! Users keep these files, so every format that was ever released has a reader.

mod format_1;
mod format_2;

use std::sync::Arc;

use wootz_artifact::wire::damaged;
use wootz_ir::{Builder, Failure, Literal, Op, Prebuilt, TensorType, random};
use wootz_source::{
    self as source, Argument, Declaration, Kind, Parameter, Resource, Source, Specialized, Update,
};

use crate::Result;

/// How the heading of every format starts.
const FAMILY: &[u8] = b"wootz executable for a device, format ";

/// All that a file holds.
#[derive(Debug, PartialEq)]
pub struct PrebuiltFunction {
    pub name: String,
    pub parameters: Vec<Settled>,
    pub needs_names: bool,
    pub output_names: Vec<String>,
    pub outputs: Vec<TensorType>,
    /// In the order of the parameters.
    pub assignments: Vec<Assigned>,
    /// If it takes a random state: how many ops have a word of that to themselves.
    pub seeded_ops: Option<usize>,
    pub executable: Arc<Prebuilt>,
}

/// A parameter, and the only argument that it takes. If that is a resource, it is a variable.
#[derive(Debug, PartialEq)]
pub struct Settled {
    pub name: String,
    pub argument: Argument,
    pub initial: Option<Literal>,
}

/// A variable that the function writes, and its new type.
#[derive(Debug, PartialEq)]
pub struct Assigned {
    pub parameter: usize,
    pub ty: TensorType,
}

pub(crate) fn recognises(bytes: &[u8]) -> bool {
    bytes.starts_with(FAMILY)
}

impl PrebuiltFunction {
    pub fn write(&self) -> Vec<u8> {
        format_2::write(self)
    }

    pub fn read(bytes: &[u8]) -> Result<Self> {
        let function = if bytes.starts_with(format_2::HEADING) {
            format_2::read(bytes)?
        } else if bytes.starts_with(format_1::HEADING) {
            format_1::read(bytes)?
        } else {
            return Err(Failure::unsupported("its format is that of a later version of Wootz"));
        };
        if function.is_consistent() { Ok(function) } else { Err(damaged()) }
    }

    fn is_consistent(&self) -> bool {
        // Each seeded op leaves something of itself in the executable.
        if self.seeded_ops.is_some_and(|count| count > self.executable.code.len()) {
            return false;
        }
        let is_variable = |assigned: &Assigned| {
            matches!(
                self.parameters.get(assigned.parameter),
                Some(Settled { argument: Argument::Resource(_), .. })
            )
        };
        let (operands, results) = (self.operands(), self.results());
        let fits = |&(operand, result): &(usize, usize)| {
            operands.get(operand).is_some_and(|ty| results.get(result) == Some(ty))
        };
        self.assignments.iter().all(is_variable)
            && self.assignments.is_sorted_by(|a, b| a.parameter < b.parameter)
            && self.executable.donations.iter().all(fits)
    }

    /// What the executable takes.
    fn operands(&self) -> Vec<TensorType> {
        let arguments = self.parameters.iter().flat_map(|parameter| parameter.argument.types());
        arguments.chain(self.seeded_ops.map(random::state_type)).collect()
    }

    /// What the executable gives, but for the status of its checks.
    fn results(&self) -> Vec<TensorType> {
        let values = self.outputs.iter().chain(self.assignments.iter().map(|assigned| &assigned.ty));
        values.cloned().chain(self.seeded_ops.map(random::state_type)).collect()
    }
}

impl Settled {
    fn declare(&self) -> Result<Parameter> {
        let (kind, ty) = match &self.argument {
            Argument::Constant(value) => (Kind::Constant, Some(value.ty())),
            Argument::Parameter(ty) => (Kind::Parameter, Some(ty)),
            Argument::Resource(variable) => (Kind::Resource, variable.value.as_ref()),
            Argument::SameAs(_) => return Err(damaged()),
        };
        Ok(Parameter {
            element: ty.map(|ty| ty.element),
            dims: ty.map(|ty| ty.dims.iter().copied().map(Some).collect()),
            initial: self.initial.clone(),
            ..Parameter::new(&self.name, kind)
        })
    }
}

pub(crate) struct PrebuiltSource {
    function: PrebuiltFunction,
    declaration: Declaration,
}

impl PrebuiltSource {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let function = PrebuiltFunction::read(bytes)?;
        let declaration = Declaration {
            name: function.name.clone(),
            parameters: function.parameters.iter().map(Settled::declare).collect::<Result<_>>()?,
            outputs: function.output_names.clone(),
            needs_names: function.needs_names,
        };
        Ok(Self { function, declaration })
    }

    pub fn target(&self) -> &str {
        &self.function.executable.target
    }
}

impl Source for PrebuiltSource {
    fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    fn specialize(&self, arguments: &[Argument]) -> source::Result<Specialized> {
        let function = &self.function;
        for (Settled { name, argument: built, .. }, given) in function.parameters.iter().zip(arguments) {
            if built != given {
                let message =
                    format!("the executable was built for `{name}` to be {built}, but it is {given}");
                return Err(source::Error::new(source::ErrorKind::InvalidArgument, message));
            }
        }
        let builder = Builder::new(&function.name);
        let operands =
            Vec::from_iter(function.operands().into_iter().map(|ty| builder.parameter(ty).value()));
        let op = Op::Prebuilt { executable: function.executable.clone(), results: function.results() };
        let results = builder.push(op, &operands)?;
        let update = |Assigned { parameter, ty }: &Assigned| Update {
            argument: *parameter,
            resource: Resource::variable(Some(ty.clone())),
            gradients_touched: Vec::new(),
        };
        Ok(Specialized {
            lengths: Vec::new(),
            computation: builder.finish(&results)?,
            updates: function.assignments.iter().map(update).collect(),
            is_random: function.seeded_ops.is_some(),
            is_seedable: true,
            random_words: Vec::new(),
        })
    }
}
