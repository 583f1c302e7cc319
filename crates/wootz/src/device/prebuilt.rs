//! A function that a plugin compiled ahead of time, as a file.
//!
//! The file has the plugin's own executable, and all that a call needs besides: the one signature that it
//! was compiled for, and the first values of its variables. The executable takes and returns what a
//! [`Specialized`] computation does. Read back, the file is a [`Source`] whose IR is one opaque call, which
//! carries the executable, so whatever runs sources runs it.

use std::collections::BTreeMap;
use std::sync::Arc;

use wootz_ir::{Attribute, Builder, Computation, CustomCall, Literal, Op, TensorType};
use wootz_optimize::portable::Check;
use wootz_source::{
    self as source, Argument, Declaration, Kind, Parameter, Resource, Source, Specialized, Update, random,
};

use crate::engine::saved::field::{Field, Reader, damaged, fields, variants, write_bytes};
use crate::engine::saved::{seal, unseal};
use crate::{Error, ErrorKind, Result};

/// Users keep these files. To change a field, or how any is written, takes a new number and a reader for each.
const MAGIC: &[u8] = b"wootz executable for a device, format 2\n";
/// It has no [`Additions`].
const MAGIC_1: &[u8] = b"wootz executable for a device, format 1\n";
const FAMILY: &[u8] = b"wootz executable for a device, format ";
/// The target of the opaque call, and its one attribute.
const CALL: &str = "wootz.executable";

pub(super) struct Interface {
    pub name: String,
    pub parameters: Vec<Settled>,
    pub output_names: Vec<String>,
    pub outputs: Vec<TensorType>,
    /// The variables that it writes, by position, and their new types.
    pub updates: Vec<(usize, TensorType)>,
    pub is_random: bool,
}

/// What format 2 has after the interface.
#[derive(Default)]
pub(super) struct Additions {
    /// How many random ops have a word of the state to themselves.
    pub seeded_ops: usize,
    pub needs_names: bool,
}

/// A parameter, and the only argument that it takes.
pub(super) struct Settled {
    pub name: String,
    pub argument: Argument,
    pub initial: Option<Literal>,
}

/// A plugin's executable, and how to run it.
pub(crate) struct Loadable {
    /// What it was built for, in words.
    pub(super) target: String,
    pub(super) donations: Vec<(usize, usize)>,
    pub(super) checks: Vec<Check>,
    pub(super) executable: Serialized,
}

pub(super) struct Serialized(pub Vec<u8>);

fields!(Interface { name, parameters, output_names, outputs, updates, is_random });
fields!(Additions { seeded_ops, needs_names });
fields!(Settled { name, argument, initial });
fields!(Loadable { target, donations, checks, executable });
fields!(Check { message, location });
variants!(Argument { 0: Constant(value), 1: Parameter(ty), 2: Resource(variable), 3: SameAs(first) });

impl Field for Serialized {
    fn write(&self, out: &mut Vec<u8>) {
        write_bytes(&self.0, out);
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        Ok(Self(reader.bytes()?.into()))
    }
}

/// Only variables are built for.
impl Field for Resource {
    fn write(&self, out: &mut Vec<u8>) {
        self.value.write(out);
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        Field::read(reader).map(Self::variable)
    }
}

pub(super) fn write(interface: &Interface, additions: &Additions, loadable: &Loadable) -> Vec<u8> {
    seal(MAGIC, |out| {
        interface.write(out);
        additions.write(out);
        loadable.write(out);
    })
}

pub(crate) struct Prebuilt {
    declaration: Declaration,
    interface: Interface,
    seeded_ops: usize,
    target: String,
    /// A [`Loadable`], as it was written.
    loadable: Vec<u8>,
}

impl Prebuilt {
    pub fn recognises(bytes: &[u8]) -> bool {
        bytes.starts_with(FAMILY)
    }

    pub fn read(bytes: &[u8]) -> Result<Self> {
        let Some(magic) = [MAGIC, MAGIC_1].into_iter().find(|magic| bytes.starts_with(magic)) else {
            return Err(Error::new(ErrorKind::Unsupported, "its format is that of a later version of Wootz"));
        };
        let reader = &mut unseal(magic, bytes)?;
        let interface = Interface::read(reader)?;
        let Additions { seeded_ops, needs_names } =
            if magic == MAGIC_1 { Additions::default() } else { Additions::read(reader)? };
        let loadable = reader.0.to_vec();
        // Each op leaves something of itself in the executable.
        if seeded_ops > loadable.len() {
            return Err(damaged());
        }
        let Interface { name, parameters, output_names, updates, .. } = &interface;
        let is_variable = |position: usize| {
            matches!(parameters.get(position), Some(Settled { argument: Argument::Resource(_), .. }))
        };
        if !updates.iter().all(|update| is_variable(update.0)) || !updates.is_sorted_by(|a, b| a.0 < b.0) {
            return Err(damaged());
        }
        let parameters = parameters.iter().map(Settled::declare).collect::<Result<_>>()?;
        let declaration =
            Declaration { name: name.clone(), parameters, outputs: output_names.clone(), needs_names };
        Ok(Self { declaration, interface, seeded_ops, target: Loadable::read(reader)?.target, loadable })
    }

    pub fn target(&self) -> &str {
        &self.target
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

impl Source for Prebuilt {
    fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    fn specialize(&self, arguments: &[Argument]) -> source::Result<Specialized> {
        let Interface { name, parameters, outputs, updates, is_random, .. } = &self.interface;
        for (Settled { name, argument: built, .. }, given) in parameters.iter().zip(arguments) {
            if built != given {
                let message =
                    format!("the executable was built for `{name}` to be {built}, but it is {given}");
                return Err(source::Error::new(source::ErrorKind::InvalidArgument, message));
            }
        }
        let (builder, state) = (Builder::new(name), is_random.then(|| random::state_type(self.seeded_ops)));
        let types = arguments.iter().flat_map(Argument::types).chain(state.clone());
        let operands = Vec::from_iter(types.map(|ty| builder.parameter(ty).value()));
        let call = CustomCall {
            target: CALL.into(),
            results: outputs
                .iter()
                .chain(updates.iter().map(|update| &update.1))
                .cloned()
                .chain(state)
                .collect(),
            has_effects: true,
            aliases: Vec::new(),
            attributes: BTreeMap::from([(CALL.into(), Attribute::Bytes(self.loadable.clone()))]),
            logical_dims: Vec::new(),
        };
        let results = builder.push(Op::CustomCall(Arc::new(call)), &operands)?;
        let update = |(argument, ty): &(usize, TensorType)| Update {
            argument: *argument,
            resource: Resource::variable(Some(ty.clone())),
            gradients_touched: Vec::new(),
        };
        let updates = updates.iter().map(update).collect();
        Ok(Specialized {
            computation: builder.finish(&results)?,
            updates,
            is_random: *is_random,
            is_seedable: true,
        })
    }
}

impl Loadable {
    /// What `computation` carries, if it is a [`Prebuilt`]'s.
    pub fn of(computation: &Computation) -> Result<Option<Self>> {
        let carried = computation.nodes().iter().find_map(|node| match &node.op {
            Op::CustomCall(call) if call.target == CALL => Some((node, call.attributes.get(CALL)?)),
            _ => None,
        });
        let Some((node, Attribute::Bytes(bytes))) = carried else { return Ok(None) };
        let (parameters, results) = (computation.parameters(), computation.results());
        if *node.operands != *parameters || *node.results != *results {
            return Err(Error::invalid_argument(
                "an executable that was built ahead of time keeps its variables in their own shapes",
            ));
        }
        let this = Self::read(&mut Reader(bytes))?;
        let fits = |&(parameter, result): &(usize, usize)| {
            let pair = parameters.get(parameter).zip(results.get(result));
            pair.is_some_and(|(&old, &new)| computation.ty(old) == computation.ty(new))
        };
        if this.donations.iter().all(fits) { Ok(Some(this)) } else { Err(damaged()) }
    }

    /// The error for an attempt to run it on this processor.
    pub fn needs_device(&self) -> Error {
        let target = &self.target;
        Error::invalid_argument(format!("the executable was built for {target}: name that device to run it"))
    }
}
