//! The format that Wootz writes.
//!
//! A tag is never changed or used again. A reader skips the fields that it does not know, so a field that a call
//! cannot do without takes a new number in the heading.

use prost::{Message, Oneof};
use wootz_artifact::wire::{self, Encodes, damaged, read_each, read_optional, read_required};
use wootz_ir::Prebuilt;
use wootz_source::{self as source, Resource};

use super::{Assigned, PrebuiltFunction, Settled};
use crate::Result;

pub(super) const HEADING: &[u8] = b"wootz executable for a device, format 2\n";

#[derive(Message)]
struct File {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, repeated, tag = "2")]
    parameters: Vec<FileParameter>,
    #[prost(bool, tag = "3")]
    needs_names: bool,
    #[prost(string, repeated, tag = "4")]
    output_names: Vec<String>,
    #[prost(message, repeated, tag = "5")]
    outputs: Vec<wire::TensorType>,
    #[prost(message, repeated, tag = "6")]
    assignments: Vec<FileAssignment>,
    #[prost(uint64, optional, tag = "7")]
    seeded_ops: Option<u64>,
    #[prost(string, tag = "8")]
    target: String,
    #[prost(message, repeated, tag = "9")]
    donations: Vec<wire::Pair>,
    #[prost(message, repeated, tag = "10")]
    checks: Vec<wire::Check>,
    #[prost(bytes = "vec", tag = "11")]
    code: Vec<u8>,
}

#[derive(Message)]
struct FileParameter {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(oneof = "FileArgument", tags = "2, 3, 4")]
    argument: Option<FileArgument>,
    #[prost(message, optional, tag = "5")]
    initial: Option<wire::Literal>,
}

#[derive(Oneof)]
enum FileArgument {
    #[prost(message, tag = "2")]
    Constant(wire::Literal),
    #[prost(message, tag = "3")]
    Array(wire::TensorType),
    #[prost(message, tag = "4")]
    Variable(FileVariable),
}

#[derive(Message)]
struct FileVariable {
    /// Absent if it has no value.
    #[prost(message, optional, tag = "1")]
    ty: Option<wire::TensorType>,
}

#[derive(Message)]
struct FileAssignment {
    #[prost(uint64, tag = "1")]
    parameter: u64,
    #[prost(message, optional, tag = "2")]
    ty: Option<wire::TensorType>,
}

pub(super) fn write(function: &PrebuiltFunction) -> Vec<u8> {
    let Prebuilt { target, donations, checks, code } = &*function.executable;
    let file = File {
        name: function.name.clone(),
        parameters: Encodes::of_each(&function.parameters),
        needs_names: function.needs_names,
        output_names: function.output_names.clone(),
        outputs: Encodes::of_each(&function.outputs),
        assignments: Encodes::of_each(&function.assignments),
        seeded_ops: function.seeded_ops.as_ref().map(Encodes::of),
        target: target.clone(),
        donations: Encodes::of_each(donations),
        checks: Encodes::of_each(checks),
        code: code.clone(),
    };
    wire::seal(HEADING, &file)
}

pub(super) fn read(bytes: &[u8]) -> Result<PrebuiltFunction> {
    let file: File = wire::decode(wire::unseal(HEADING, bytes)?)?;
    let (donations, checks) = (read_each(file.donations)?, read_each(file.checks)?);
    Ok(PrebuiltFunction {
        name: file.name,
        parameters: read_each(file.parameters)?,
        needs_names: file.needs_names,
        output_names: file.output_names,
        outputs: read_each(file.outputs)?,
        assignments: read_each(file.assignments)?,
        seeded_ops: read_optional(file.seeded_ops)?,
        executable: Prebuilt { target: file.target, donations, checks, code: file.code }.into(),
    })
}

impl Encodes<Settled> for FileParameter {
    fn of(Settled { name, argument, initial }: &Settled) -> Self {
        let argument = match argument {
            source::Argument::Constant(value) => FileArgument::Constant(Encodes::of(value)),
            source::Argument::Parameter(ty) => FileArgument::Array(Encodes::of(ty)),
            source::Argument::Resource(variable) => {
                FileArgument::Variable(FileVariable { ty: variable.value.as_ref().map(Encodes::of) })
            }
            source::Argument::SameAs(_) => unreachable!("an executable is built for distinct variables"),
        };
        Self { name: name.clone(), argument: Some(argument), initial: initial.as_ref().map(Encodes::of) }
    }

    fn read(self) -> Result<Settled> {
        let argument = match self.argument.ok_or_else(damaged)? {
            FileArgument::Constant(value) => source::Argument::Constant(value.read()?),
            FileArgument::Array(ty) => source::Argument::Parameter(ty.read()?),
            FileArgument::Variable(FileVariable { ty }) => {
                source::Argument::Resource(Resource::variable(read_optional(ty)?))
            }
        };
        Ok(Settled { name: self.name, argument, initial: read_optional(self.initial)? })
    }
}

impl Encodes<Assigned> for FileAssignment {
    fn of(Assigned { parameter, ty }: &Assigned) -> Self {
        Self { parameter: Encodes::of(parameter), ty: Some(Encodes::of(ty)) }
    }

    fn read(self) -> Result<Assigned> {
        Ok(Assigned { parameter: self.parameter.read()?, ty: read_required(self.ty)? })
    }
}
