//! From a source's IR for one signature to the computation that is compiled: without the parameters that
//! it does not use or the results that are known, and with variables in their stored shapes.

use wootz_ir::{self as ir, Builder, Literal, Op, TensorType, Value};
use wootz_source::{Argument, Resource, ResourceKind, Source, Specialized, Update};

use super::slice::Dependencies;
use crate::{
    Array, Computation, Engine, Error, ErrorKind, FunctionOptions, Input, Memory, Output, ResourceUpdate,
    Result, Type,
};

/// A larger output that is a broadcast or an iota is computed by each run, rather than kept.
const MAX_EXPANDED_BYTES: usize = 1 << 16;

/// See [`Compilation`](crate::Compilation) for how the parts relate.
pub(super) struct Lowered {
    pub computation: Computation,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    pub updates: Vec<ResourceUpdate>,
    /// `(parameter, result)` for each update that may be in place.
    pub donations: Vec<(usize, usize)>,
    pub takes_tuple: bool,
    /// The type of the last parameter and the last result, if they are the random state.
    pub random_state: Option<TensorType>,
    /// See [`Specialized::random_words`].
    pub random_words: Vec<usize>,
}

pub(super) fn lower(
    source: &dyn Source,
    signature: &[Argument],
    options: &FunctionOptions,
) -> Result<Lowered> {
    if let Some((argument, _)) = options.cores.range(signature.len()..).next() {
        let name = &source.declaration().name;
        return Err(Error::invalid_argument(format!(
            "`{name}` has no argument {argument} to assign to a core"
        )));
    }
    let specialized = source.specialize(signature).map_err(Error::from_source)?;
    let random_state = specialized.random_state();
    let Specialized { mut computation, lengths, updates, is_random, random_words, .. } = specialized;
    // The interpreter is the judge of the optimiser, so it gets the program as it was written.
    let is_native = options.compile.engine == Engine::Native;
    if is_native {
        computation = wootz_compile::simplify(&computation, options.compile.fast_math)
            .map_err(|error| Error::from_ir(ErrorKind::Unsupported, error))?;
    }
    let mut lowering = Trimming::new(source, signature, options, &computation);
    let state_count = updates.iter().map(|update| update.resource.types().len()).sum::<usize>();
    let (results, next_random_state) =
        computation.results().split_at(computation.results().len() - usize::from(is_random));
    let (outputs, states) = results.split_at(results.len() - state_count);

    let (outputs, length_values) = outputs.split_at(outputs.len() - lengths.len());
    let mut outputs = outputs.iter().map(|&value| lowering.output(value)).collect::<Result<Vec<_>>>()?;
    lengths.iter().for_each(|&(output, axis)| outputs[output].bounded_axes.push(axis));
    lowering.results.extend(length_values.iter().map(|&value| (value, computation.ty(value).clone())));
    let updates = lowering.updates(updates, states)?;
    lowering.results.extend(next_random_state.iter().copied().zip(random_state.clone()));
    let (computation, inputs, donations) = lowering.finish(&updates, random_state.clone(), is_native)?;
    let takes_tuple = options.tuple_arguments;
    Ok(Lowered { computation, inputs, outputs, updates, donations, takes_tuple, random_state, random_words })
}

struct Trimming<'a> {
    source: &'a dyn Source,
    signature: &'a [Argument],
    options: &'a FunctionOptions,
    function: &'a ir::Function,
    /// The position of each argument's first parameter in `function`, and then the number of them all.
    starts: Vec<usize>,
    /// What is to be returned, and in which shape.
    results: Vec<(Value, TensorType)>,
}

impl<'a> Trimming<'a> {
    fn new(
        source: &'a dyn Source,
        signature: &'a [Argument],
        options: &'a FunctionOptions,
        function: &'a ir::Function,
    ) -> Self {
        let mut starts = vec![0];
        for argument in signature {
            starts.push(starts[starts.len() - 1] + argument.types().len());
        }
        Self { source, signature, options, function, starts, results: Vec::new() }
    }

    fn parameters_of(&self, argument: usize) -> &'a [Value] {
        &self.function.parameters()[self.starts[argument]..self.starts[argument + 1]]
    }

    fn core(&self, argument: usize) -> Option<usize> {
        self.options.cores.get(&argument).copied()
    }

    /// The types in which a resource's tensors are stored.
    fn stored_types(&self, argument: usize, resource: &Resource) -> Result<Vec<TensorType>> {
        let (Some(hook), ResourceKind::Variable, Some(ty)) =
            (&self.options.representation, resource.kind, &resource.value)
        else {
            return Ok(resource.types());
        };
        let stored = ty.with_dims(&hook(&Type::from_ir(ty.clone())));
        if stored.count() != ty.count() {
            return Err(Error::invalid_argument(format!(
                "the variable `{}` is a {ty}, so it cannot be stored as a {stored}: that has {} elements, not {}",
                self.source.declaration().parameters[argument].name,
                stored.count(),
                ty.count(),
            )));
        }
        Ok(vec![stored])
    }

    fn output(&mut self, value: Value) -> Result<Output> {
        let ty = self.function.ty(value).clone();
        let constant = known(self.function, value).as_ref().map(Array::from_literal).transpose()?;
        if constant.is_none() {
            self.results.push((value, ty.clone()));
        }
        Ok(Output { ty: Type::from_ir(ty), constant, bounded_axes: Vec::new(), memory: Memory::Device })
    }

    /// `states` are the values that the source gives for `written`.
    fn updates(&mut self, written: Vec<Update>, mut states: &[Value]) -> Result<Vec<ResourceUpdate>> {
        let (mut written, mut updates) = (written.into_iter().peekable(), Vec::new());
        for (argument, given) in self.signature.iter().enumerate() {
            let Argument::Resource(before) = given else { continue };
            let old = self.parameters_of(argument);
            let (resource, gradients_touched, new) = match written
                .next_if(|update| update.argument == argument)
            {
                Some(Update { resource, gradients_touched, .. }) => {
                    let new = states.split_off(..resource.types().len()).expect("an update has its results");
                    (resource, gradients_touched, new)
                }
                None => (before.clone(), Vec::new(), old),
            };
            let modified = resource != *before || new != old;
            let is_returned = modified || self.options.return_all_resources;
            let Some(ty) = resource.value.clone().filter(|_| is_returned).map(Type::from_ir) else {
                continue;
            };
            let first = self.results.len();
            self.results.extend(new.iter().copied().zip(self.stored_types(argument, &resource)?));
            let (core, results) = (self.core(argument), first..self.results.len());
            updates.push(ResourceUpdate {
                argument,
                ty,
                modified,
                gradients_touched,
                core,
                results,
                resource,
            });
        }
        Ok(updates)
    }

    /// The computation, its inputs, and its donations.
    #[expect(clippy::type_complexity)]
    fn finish(
        self,
        updates: &[ResourceUpdate],
        random_state: Option<TensorType>,
        in_place: bool,
    ) -> Result<(Computation, Vec<Input>, Vec<(usize, usize)>)> {
        let wanted = Vec::from_iter(self.results.iter().map(|result| result.0));
        let slice = Dependencies::new(self.function, &wanted, true);
        let builder = Builder::new(self.function.name());
        let (mut parameters, mut inputs, mut donations) = (Vec::new(), Vec::new(), Vec::new());
        let mut updates = updates.iter().filter(|update| update.modified && in_place).peekable();
        for (argument, given) in self.signature.iter().enumerate() {
            let types = match given {
                Argument::Resource(resource) => self.stored_types(argument, resource)?,
                _ => given.types(),
            };
            let update = updates.next_if(|update| update.argument == argument);
            let mut heirs = update.map_or(0..0, |update| update.results.clone());
            for (part, (ty, &old)) in types.into_iter().zip(self.parameters_of(argument)).enumerate() {
                let heir = heirs.next().filter(|&result| self.results[result].1 == ty);
                let is_needed = heir.is_some() || slice.needs_parameter(parameters.len());
                let logical = &self.function.ty(old).dims;
                parameters.push(is_needed.then(|| reshaped(builder.parameter(ty.clone()), logical)));
                donations.extend(heir.map(|result| (inputs.len(), result)));
                let core = self.core(argument);
                inputs.extend(is_needed.then(|| Input { argument, part, ty: Type::from_ir(ty), core }));
            }
        }
        parameters.extend(random_state.map(|ty| Some(builder.parameter(ty).value())));

        let internal = |error| Error::from_ir(ErrorKind::Internal, error);
        let copies = slice.copy(&builder, &parameters, &wanted).map_err(internal)?;
        let stored = copies.into_iter().zip(&self.results);
        let results =
            Vec::from_iter(stored.map(|(value, (_, ty))| reshaped(builder.tensor(value), &ty.dims)));
        Ok((Computation(builder.finish(&results).map_err(internal)?), inputs, donations))
    }
}

fn reshaped(tensor: ir::Tensor<'_>, dims: &[usize]) -> Value {
    if *tensor.dims() == *dims { tensor.value() } else { tensor.reshape(dims).value() }
}

/// The elements of `value`, if it is a constant in one of the forms that folding leaves.
fn known(function: &ir::Function, value: Value) -> Option<Literal> {
    let (node, ty) = (function.producer(value)?, function.ty(value));
    let constant = |&value: &Value| match &function.producer(value)?.op {
        Op::Constant(literal) => Some(literal.clone()),
        _ => None,
    };
    match node.op {
        Op::Iota { .. } | Op::Broadcast { .. } | Op::Reshape { .. } if ty.bytes() <= MAX_EXPANDED_BYTES => {
            let operands = node.operands.iter().map(constant).collect::<Option<Vec<_>>>()?;
            wootz_interpret::evaluate_op(&node.op, &operands, std::slice::from_ref(ty)).ok()?.pop()
        }
        _ => constant(&value),
    }
}
