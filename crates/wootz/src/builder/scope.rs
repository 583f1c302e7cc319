//! The arguments of a function, as its body sees them while it is built.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, iter, ptr};

use wootz_interpret::NoHost;
use wootz_ir::{self as ir, Op, Value};
use wootz_source::{Argument, Parameter, Resource, ResourceKind, Update};

use super::{Builder, Tensor};
use crate::function::slice::Dependencies;
use crate::{Array, ElementType, Error, ErrorKind, Result};

/// The arguments of a function that is being [built](crate::Function::build) for one signature.
pub struct Scope<'b> {
    builder: &'b Builder,
    declared: &'b [Parameter],
    constants: &'b [AtomicBool],
    bindings: Vec<Binding<'b>>,
    /// The argument that each parameter of the computation comes from.
    owners: Vec<usize>,
}

enum Binding<'b> {
    Tensor(ir::Tensor<'b>),
    Resource(RefCell<TracedResource<'b>>),
    SameAs(usize),
}

struct TracedResource<'b> {
    resource: Resource,
    /// The tensors of [`Resource::types`].
    parts: Vec<ir::Tensor<'b>>,
    gradients_touched: BTreeSet<String>,
}

impl<'b> Scope<'b> {
    pub(super) fn new(
        builder: &'b Builder,
        declared: &'b [Parameter],
        constants: &'b [AtomicBool],
        arguments: &[Argument],
    ) -> Self {
        let (mut bindings, mut owners) = (Vec::new(), Vec::new());
        for (position, argument) in arguments.iter().enumerate() {
            let parts = Vec::from_iter(argument.types().into_iter().map(|ty| builder.0.parameter(ty)));
            owners.extend(iter::repeat_n(position, parts.len()));
            bindings.push(match argument {
                Argument::Constant(literal) => Binding::Tensor(builder.0.constant(literal.clone())),
                Argument::Parameter(_) => Binding::Tensor(parts[0]),
                Argument::Resource(resource) => Binding::Resource(RefCell::new(TracedResource {
                    resource: resource.clone(),
                    parts,
                    gradients_touched: BTreeSet::new(),
                })),
                &Argument::SameAs(first) => Binding::SameAs(first),
            });
        }
        Self { builder, declared, constants, bindings, owners }
    }

    /// The argument with this name, which is an array.
    #[track_caller]
    pub fn array(&self, name: &str) -> Result<Tensor<'b>> {
        match self.binding(name)? {
            (_, Binding::Tensor(tensor)) => Ok(Tensor(*tensor)),
            _ => Err(self.fault(ErrorKind::InvalidProgram, format!("`{name}` is a resource, not an array"))),
        }
    }

    /// The argument with this name, which is a resource.
    #[track_caller]
    pub fn resource(&self, name: &str) -> Result<ResourceHandle<'_, 'b>> {
        match self.binding(name)? {
            (name, Binding::Resource(state)) => {
                Ok(ResourceHandle { scope: self, name, state, gradient: None })
            }
            _ => Err(self.fault(ErrorKind::InvalidProgram, format!("`{name}` is an array, not a resource"))),
        }
    }

    /// The value of a tensor at compile time, such as a shape.
    ///
    /// The arrays that it depends on, through any calls, branches and loops, become constants. The first
    /// time, that is an error which the body must pass on; it is then run again with their values.
    /// A value that depends on a resource cannot be known.
    #[track_caller]
    pub fn value_of(&self, tensor: Tensor<'b>) -> Result<Array> {
        self.check_own(tensor)?;
        let invalid = |error| Error::from_ir(ErrorKind::InvalidProgram, error);
        self.builder.here().status().map_err(invalid)?;
        let all = extract(&self.builder.0.so_far(), tensor.0.value(), true).map_err(invalid)?;
        let all = wootz_compile::simplify(&all, false).map_err(invalid)?;
        let slice = Dependencies::new(&all, all.results(), false);
        let needed =
            self.owners.iter().enumerate().filter(|&(parameter, _)| slice.needs_parameter(parameter));
        let needed = Vec::from_iter(needed.map(|(_, &argument)| argument));
        let unknown = |noun: &str, argument: usize| {
            let name = &self.declared[argument].name;
            format!("a value that must be known at compile time depends on the {noun} `{name}`")
        };
        if let Some(&resource) = needed.iter().find(|&&at| !matches!(self.bindings[at], Binding::Tensor(_))) {
            return Err(self.fault(ErrorKind::InvalidProgram, unknown("resource", resource)));
        }
        needed.iter().for_each(|&argument| self.constants[argument].store(true, Ordering::Relaxed));
        if let Some(&array) = needed.first() {
            return Err(self.fault(ErrorKind::InvalidProgram, unknown("array", array)));
        }
        let closed = extract(&all, all.results()[0], false).map_err(invalid)?;
        Array::from_literal(&wootz_interpret::evaluate(&closed, &[], &mut NoHost).map_err(invalid)?[0])
    }

    #[track_caller]
    fn binding(&self, name: &str) -> Result<(&'b str, &Binding<'b>)> {
        let Some(position) = self.declared.iter().position(|parameter| parameter.name == name) else {
            return Err(self.fault(ErrorKind::InvalidProgram, format!("no parameter `{name}` is declared")));
        };
        let first = if let Binding::SameAs(first) = self.bindings[position] { first } else { position };
        Ok((&self.declared[position].name, &self.bindings[first]))
    }

    #[track_caller]
    fn fault(&self, kind: ErrorKind, message: String) -> Error {
        Error::new(kind, message).at(&self.builder.here().location())
    }

    pub(super) fn check_own(&self, tensor: Tensor<'b>) -> Result<()> {
        if ptr::eq(tensor.0.builder(), &self.builder.0) {
            return Ok(());
        }
        Err(Error::new(ErrorKind::InvalidProgram, "a tensor belongs to another builder"))
    }

    /// Every resource that has a value, and their tensors.
    pub(super) fn into_updates(self) -> (Vec<Update>, Vec<Value>) {
        let (mut updates, mut values) = (Vec::new(), Vec::new());
        for (argument, binding) in self.bindings.into_iter().enumerate() {
            let Binding::Resource(state) = binding else { continue };
            let TracedResource { resource, parts, gradients_touched } = state.into_inner();
            if resource.value.is_some() {
                values.extend(parts.iter().map(|part| part.value()));
                updates.push(Update {
                    argument,
                    resource,
                    gradients_touched: Vec::from_iter(gradients_touched),
                });
            }
        }
        (updates, values)
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.declared.iter().map(|parameter| &parameter.name)).finish()
    }
}

/// A function that computes only `value`, from the same parameters or from none.
fn extract(function: &ir::Function, value: Value, keeps_parameters: bool) -> ir::Result<ir::Computation> {
    let builder = ir::Builder::new(function.name());
    let declare =
        |&old: &Value| keeps_parameters.then(|| builder.parameter(function.ty(old).clone()).value());
    let parameters = Vec::from_iter(function.parameters().iter().map(declare));
    let results = Dependencies::new(function, &[value], false).copy(&builder, &parameters, &[value])?;
    builder.finish(&results)
}

/// A resource in a function that is being built. Reads see the writes before them.
///
/// An index outside a TensorArray, a push on a full stack and a pop from an empty one fail the call.
pub struct ResourceHandle<'s, 'b> {
    scope: &'s Scope<'b>,
    name: &'b str,
    state: &'s RefCell<TracedResource<'b>>,
    /// The source, if this is a TensorArray's gradient.
    gradient: Option<String>,
}

const VARIABLE: &str = "variable";
const TENSOR_ARRAY: &str = "TensorArray";
const STACK: &str = "stack";

impl<'s, 'b> ResourceHandle<'s, 'b> {
    /// Whether it has a type yet.
    pub fn is_initialised(&self) -> bool {
        self.state.borrow().resource.value.is_some()
    }

    /// A variable's value, whose elements must be of this type.
    #[track_caller]
    pub fn read(&self, element: ElementType) -> Result<Tensor<'b>> {
        let value = self.initialised(VARIABLE)?.parts[0];
        if value.element() != element.to_ir() {
            return Err(self.fault(VARIABLE, format!("holds a {}, but is read as {element}", value.ty())));
        }
        Ok(Tensor(value))
    }

    /// Gives a variable a value, of any shape. It keeps its element type once it has one.
    #[track_caller]
    pub fn assign(&self, value: Tensor<'b>) -> Result<()> {
        self.scope.check_own(value)?;
        let (mut state, ty) = (self.of_kind(VARIABLE)?, value.0.ty());
        if let Some(old) = state.resource.value.as_ref().filter(|old| old.element != ty.element) {
            return Err(self.fault(VARIABLE, format!("holds a {old}, but is assigned a {ty}")));
        }
        (state.resource.value, state.parts) = (Some(ty), vec![value.0]);
        Ok(())
    }

    /// The item of a TensorArray at an integer scalar.
    #[track_caller]
    pub fn item(&self, index: Tensor<'b>) -> Result<Tensor<'b>> {
        let state = self.initialised(TENSOR_ARRAY)?;
        let items = state.parts[self.part(&state)];
        Ok(Tensor(item(items, self.within(items, index.0, "is read at an index outside it"))))
    }

    /// Replaces an item of a TensorArray.
    #[track_caller]
    pub fn set_item(&self, index: Tensor<'b>, value: Tensor<'b>) -> Result<()> {
        let mut state = self.holding(TENSOR_ARRAY, value)?;
        let part = self.part(&state);
        let items = state.parts[part];
        state.parts[part] =
            with_item(items, self.within(items, index.0, "is written at an index outside it"), value.0);
        Ok(())
    }

    /// The gradient of a TensorArray for `source`: another TensorArray, which is zero at first.
    #[track_caller]
    pub fn gradient(&self, source: &str) -> Result<Self> {
        let mut state = self.initialised(TENSOR_ARRAY)?;
        if self.gradient.is_some() {
            return Err(self.fault(TENSOR_ARRAY, "has no gradient of a gradient".into()));
        }
        if let Err(position) = state.resource.gradients.binary_search_by(|known| (**known).cmp(source)) {
            let zeros = state.parts[0].full_like(0.0);
            state.resource.gradients.insert(position, source.into());
            state.parts.insert(1 + position, zeros);
        }
        state.gradients_touched.insert(source.into());
        Ok(Self { gradient: Some(source.into()), ..*self })
    }

    /// Puts an item on a stack.
    #[track_caller]
    pub fn push(&self, value: Tensor<'b>) -> Result<()> {
        let mut state = self.holding(STACK, value)?;
        let (items, count) = (state.parts[0], state.parts[1]);
        state.parts = vec![with_item(items, self.within(items, count, "is full"), value.0), count + 1.0];
        Ok(())
    }

    /// Takes the top item off a stack.
    #[track_caller]
    pub fn pop(&self) -> Result<Tensor<'b>> {
        let mut state = self.initialised(STACK)?;
        let (items, top) = (state.parts[0], state.parts[1] - 1.0);
        state.parts[1] = top;
        Ok(Tensor(item(items, self.within(items, top, "is empty"))))
    }

    #[track_caller]
    fn of_kind(&self, noun: &str) -> Result<RefMut<'s, TracedResource<'b>>> {
        self.scope.builder.here();
        let state = self.state.borrow_mut();
        let own = noun_of(state.resource.kind);
        if own == noun { Ok(state) } else { Err(self.fault(own, format!("is used as a {noun}"))) }
    }

    #[track_caller]
    fn initialised(&self, noun: &str) -> Result<RefMut<'s, TracedResource<'b>>> {
        let state = self.of_kind(noun)?;
        if state.resource.value.is_none() {
            return Err(self.fault(noun, "is read before it has a value".into()));
        }
        Ok(state)
    }

    /// The state of a TensorArray or a stack whose items are like `value`. The first such value settles that.
    #[track_caller]
    fn holding(&self, noun: &str, value: Tensor<'b>) -> Result<RefMut<'s, TracedResource<'b>>> {
        let (mut state, ty) = (self.of_kind(noun)?, value.0.ty());
        match &state.resource.value {
            Some(held) if *held != ty => {
                return Err(self.fault(noun, format!("holds items of {held}, but is given a {ty}")));
            }
            Some(_) => {}
            None => {
                state.resource.value = Some(ty);
                state.parts =
                    state.resource.types().iter().map(|ty| self.scope.builder.0.full(ty, 0.0)).collect();
            }
        }
        Ok(state)
    }

    /// Which of a TensorArray's tensors this handle stands for.
    fn part(&self, state: &TracedResource<'b>) -> usize {
        let is_own = |known: &String| Some(known) == self.gradient.as_ref();
        state.resource.gradients.iter().position(is_own).map_or(0, |position| 1 + position)
    }

    /// `index` as an `i64`, after a check that `items` has such an item.
    fn within(&self, items: ir::Tensor<'b>, index: ir::Tensor<'b>, otherwise: &str) -> ir::Tensor<'b> {
        let builder = &self.scope.builder.0;
        if index.rank() != 0 || index.element().integer_range().is_none() {
            return builder
                .fail(ir::Error::new(format!("an index must be an integer scalar, not a {}", index.ty())));
        }
        let index = index.convert(ir::ElementType::I64);
        let is_inside = index.ge(0.0) & index.lt(items.dims().first().map_or(0.0, |&size| size as f64));
        let check = Op::Check { message: format!("`{}` {otherwise}", self.name).into() };
        builder.apply_many(check, &[is_inside]).map_or_else(|error| builder.fail(error), |_| index)
    }

    #[track_caller]
    fn fault(&self, noun: &str, predicate: String) -> Error {
        self.scope.fault(ErrorKind::InvalidArgument, format!("the {noun} `{}` {predicate}", self.name))
    }
}

impl fmt::Debug for ResourceHandle<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`, {}", self.name, self.state.borrow().resource)
    }
}

fn noun_of(kind: ResourceKind) -> &'static str {
    match kind {
        ResourceKind::Variable => VARIABLE,
        ResourceKind::TensorArray { .. } => TENSOR_ARRAY,
        ResourceKind::Stack { .. } => STACK,
    }
}

/// The starts and the sizes of one item of `items`.
fn window<'b>(items: ir::Tensor<'b>, index: ir::Tensor<'b>) -> (Vec<ir::Tensor<'b>>, Vec<usize>) {
    let rest = items.dims().into_iter().skip(1).map(|size| (index.full_like(0.0), size));
    iter::once((index, 1)).chain(rest).unzip()
}

fn item<'b>(items: ir::Tensor<'b>, index: ir::Tensor<'b>) -> ir::Tensor<'b> {
    let (starts, sizes) = window(items, index);
    items.dynamic_slice(&starts, &sizes).reshape(&sizes[1..])
}

fn with_item<'b>(items: ir::Tensor<'b>, index: ir::Tensor<'b>, value: ir::Tensor<'b>) -> ir::Tensor<'b> {
    let (starts, sizes) = window(items, index);
    items.dynamic_update_slice(value.reshape(&sizes), &starts)
}
