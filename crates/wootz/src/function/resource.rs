//! The state that functions read and write.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use smallvec::{SmallVec, smallvec};
use wootz_ir::{Literal, TensorType};
use wootz_optimize::weights::Packing;
use wootz_runtime::Buffer;
use wootz_source::{Resource, ResourceKind};

use super::device::Stored;
use crate::{Array, Device, Error, Result, Type};

pub(super) type Parts = SmallVec<[Stored; 1]>;

/// A resource of any kind.
pub(super) struct Cell(Mutex<ResourceState>);

pub(super) struct ResourceState {
    pub resource: Resource,
    /// The tensors of [`Resource::types`], though a variable's may be stored in another shape.
    pub parts: Parts,
    /// Why the value is lost, if it is.
    pub loss: Option<&'static str>,
    /// Copies of a variable's value for products to read. They go with it.
    pub packed: Vec<(Packing, Stored)>,
}

impl ResourceState {
    pub fn new(resource: Resource, parts: Parts) -> Self {
        Self { resource, parts, loss: None, packed: Vec::new() }
    }

    fn of(kind: ResourceKind, value: Option<TensorType>, parts: impl IntoIterator<Item = Array>) -> Self {
        Self::new(
            Resource { kind, value, gradients: Vec::new() },
            parts.into_iter().map(Stored::new).collect(),
        )
    }

    fn variable(value: Array) -> Self {
        Self::new(Resource::variable(Some((*value.ty.0).clone())), smallvec![Stored::new(value)])
    }

    fn check_whole(&self, noun: &str) -> Result<()> {
        self.loss.map_or(Ok(()), |loss| Err(Error::invalid_argument(format!("the {noun} {loss}"))))
    }

    fn part(&self, noun: &str, part: usize) -> Result<Array> {
        self.check_whole(noun)?;
        let empty = || Error::invalid_argument(format!("the {noun} is uninitialised"));
        self.parts.get(part).ok_or_else(empty)?.to_array()
    }
}

impl Cell {
    fn new(state: ResourceState) -> Arc<Self> {
        Arc::new(Self(Mutex::new(state)))
    }

    pub fn lock(&self) -> MutexGuard<'_, ResourceState> {
        super::lock(&self.0)
    }
}

impl fmt::Debug for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.try_lock() {
            Ok(state) => write!(f, "{}", state.resource),
            Err(_) => f.write_str("in use"),
        }
    }
}

/// An array that functions read and update. Clones are the same variable.
///
/// Its methods wait for a call that is writing it, so a custom call must not use one that its own call writes.
#[derive(Clone, Debug)]
pub struct Variable(pub(super) Arc<Cell>);

impl Variable {
    /// A variable with this value. It is updated in place once it holds the last clone of the array.
    pub fn new(value: Array) -> Self {
        Self(Cell::new(ResourceState::variable(value)))
    }

    /// A variable with no type or value, which a function may assign.
    pub fn uninitialised() -> Self {
        Self(Cell::new(ResourceState::of(ResourceKind::Variable, None, [])))
    }

    pub(super) fn from_literal(literal: Option<&Literal>) -> Self {
        let Some(literal) = literal else { return Self::uninitialised() };
        Array::from_literal(literal).map(Self::new).unwrap_or_else(|_| {
            let variable = Self::uninitialised();
            variable.0.lock().loss = Some("has no value, since there was no memory for the model's");
            variable
        })
    }

    /// The type of its value, if it has one.
    pub fn ty(&self) -> Option<Type> {
        self.0.lock().resource.value.clone().map(Type::from_ir)
    }

    /// Its value now, which later updates do not change. It is an error if it has none.
    pub fn read(&self) -> Result<Array> {
        let state = self.0.lock();
        let stored = state.part("variable", 0)?;
        Ok(Array { ty: state.resource.value.clone().map_or(stored.ty, Type::from_ir), buffer: stored.buffer })
    }

    /// Its value in the shape that the last function to use it
    /// [chose](crate::FunctionOptions::variable_representation) to store it in.
    pub fn read_stored(&self) -> Result<Array> {
        self.0.lock().part("variable", 0)
    }

    /// Where its value is. That is the host, `cpu`, until a function on another device uses it.
    pub fn device(&self) -> Device {
        self.0.lock().parts.first().map_or_else(Device::cpu, Stored::device)
    }

    /// Moves its value to `device`, through the host. Once it is on a plugin's device, only functions on
    /// that one may use it.
    pub fn move_to(&self, device: &Device) -> Result<()> {
        let mut state = self.0.lock();
        state.check_whole("variable")?;
        state.parts.iter_mut().try_for_each(|part| part.move_to(device))
    }

    /// Replaces its value with one of any type, on the host.
    pub fn assign(&self, value: Array) {
        *self.0.lock() = ResourceState::variable(value);
    }
}

/// A fixed number of items of one type, with a gradient of that size for each source that has asked for
/// one. Clones are the same resource.
#[derive(Clone, Debug)]
pub struct TensorArray(pub(super) Arc<Cell>);

impl TensorArray {
    /// `size` items, whose type the first write settles. Those that are never written are zero.
    pub fn new(size: usize) -> Self {
        Self(Cell::new(ResourceState::of(ResourceKind::TensorArray { size }, None, [])))
    }

    /// The items that lie along the first axis of `items`.
    pub fn from_items(items: Array) -> Result<Self> {
        let (size, item) = unstacked(&items)?;
        Ok(Self(Cell::new(ResourceState::of(ResourceKind::TensorArray { size }, Some(item), [items]))))
    }

    /// The items, stacked along a new first axis. It is an error if their type is not settled.
    pub fn items(&self) -> Result<Array> {
        self.0.lock().part("TensorArray", 0)
    }

    /// The items of the gradient for `source`, stacked likewise. It is an error if there is none.
    pub fn gradient(&self, source: &str) -> Result<Array> {
        let state = self.0.lock();
        let position = state.resource.gradients.iter().position(|known| known == source);
        let missing = || Error::invalid_argument(format!("the TensorArray has no gradient for `{source}`"));
        state.part("TensorArray", 1 + position.ok_or_else(missing)?)
    }
}

/// A stack of items of one type, with a fixed capacity. Clones are the same resource.
#[derive(Clone, Debug)]
pub struct Stack(pub(super) Arc<Cell>);

impl Stack {
    /// An empty stack, whose type the first push settles.
    pub fn new(capacity: usize) -> Self {
        Self(Cell::new(ResourceState::of(ResourceKind::Stack { capacity }, None, [])))
    }

    /// A stack of the items that lie along the first axis of `items`, with the last on top.
    pub fn from_items(capacity: usize, items: &Array) -> Result<Self> {
        let (count, item) = unstacked(items)?;
        let Some(count) = i32::try_from(count).ok().filter(|_| count <= capacity) else {
            return Err(Error::invalid_argument(format!(
                "a stack of capacity {capacity} cannot hold {count} items"
            )));
        };
        let ty = item.with_dims(&[&[capacity], &item.dims[..]].concat());
        let buffer =
            Buffer::build(ty.bytes(), |all| all[..items.bytes().len()].copy_from_slice(items.bytes()));
        let all = Array { ty: Type::from_ir(ty), buffer: buffer.map_err(Error::out_of_memory)? };
        Ok(Self(Cell::new(ResourceState::of(
            ResourceKind::Stack { capacity },
            Some(item),
            [all, Array::scalar(count)],
        ))))
    }

    /// The items from the bottom up, along a new first axis. It is an error if their type is not settled.
    pub fn items(&self) -> Result<Array> {
        let state = self.0.lock();
        let (all, count) = (state.part("stack", 0)?, state.part("stack", 1)?.to_scalar::<i32>()?);
        let mut ty = (*all.ty.0).clone();
        ty.dims[0] = ty.dims[0].min(usize::try_from(count).unwrap_or(0));
        let bytes = &all.bytes()[..ty.bytes()];
        Array::from_bytes(Type::from_ir(ty), bytes)
    }
}

/// The number of items along the first axis, and the type of one.
fn unstacked(items: &Array) -> Result<(usize, TensorType)> {
    let no_axis = || Error::invalid_argument(format!("a {} has no axis for items to lie along", items.ty));
    let (&count, dims) = items.shape().split_first().ok_or_else(no_axis)?;
    Ok((count, items.ty.0.with_dims(dims)))
}
