//! A model's variables that a function only multiplies by. Each keeps a copy in the layout that the products read,
//! which the first call after it is set makes.

use wootz_optimize::weights::{Packing, pack_parameters};
use wootz_runtime::Buffer;
use wootz_source::{Argument, ResourceKind};

use super::device::Stored;
use super::lower::Lowered;
use super::resource::ResourceState;
use crate::{Array, Computation, Engine, Error, ErrorKind, Function, Result, Type};

impl Function {
    /// The computation to compile, and how it wants each input.
    pub(super) fn with_packed_weights(
        &self,
        lowered: &Lowered,
        signature: &[Argument],
    ) -> Result<(Computation, Vec<Option<Packing>>)> {
        let options = &self.0.options.compile;
        if options.engine != Engine::Native || self.0.client.device().plugged().is_some() {
            return Ok((lowered.computation.clone(), vec![None; lowered.inputs.len()]));
        }
        // The variables that a caller brings may be new for every call, so that a copy would never be used twice.
        let is_kept = |position: usize| {
            lowered.inputs.get(position).is_some_and(|input| {
                matches!(&signature[input.argument], Argument::Resource(own) if own.kind == ResourceKind::Variable)
                    && self.declared()[input.argument].initial.is_some()
                    && lowered.updates.iter().all(|update| update.argument != input.argument)
            })
        };
        let (computation, packings) =
            pack_parameters(&lowered.computation.0, options.for_compiler()?.machine, is_kept)
                .map_err(|error| Error::from_ir(ErrorKind::Internal, error))?;
        Ok((Computation(computation), packings))
    }
}

impl ResourceState {
    /// The variable's value, after `packing`.
    pub(super) fn packed(&mut self, packing: &Packing) -> Result<Stored> {
        if let Some((_, known)) = self.packed.iter().find(|(known, _)| known == packing) {
            return Ok(known.clone());
        }
        let value = self.parts[0].to_array()?;
        let buffer = Buffer::build(packing.ty.bytes(), |bytes| packing.apply(value.bytes(), bytes));
        let packed = Stored::new(Array {
            ty: Type::from_ir(packing.ty.clone()),
            buffer: buffer.map_err(Error::out_of_memory)?,
        });
        self.packed.push((packing.clone(), packed.clone()));
        Ok(packed)
    }
}
