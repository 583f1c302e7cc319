//! Variables, TensorArrays and stacks.

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::{ElementType, Literal, Tensor};

use super::{Executor, NodeSite, Optional, UNDEFINED, Value};
use crate::Result;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ResourceKind {
    /// Its state is an Optional.
    Variable,
    /// Its state is a list.
    TensorArray { can_grow: bool },
    /// Its state is a list, or is undefined while it is all zeros.
    Gradient { of: usize, source: String },
    /// Its state is a list.
    Stack,
    /// Its state is an Optional of its keys, in order, and their values.
    Table,
    /// Its state is how much the call has added to one word of the random state.
    Random,
}

#[derive(Clone)]
pub(crate) struct Resource {
    pub name: String,
    pub kind: ResourceKind,
    /// The state until it is first set.
    pub initial: Value,
}

#[derive(Default)]
pub(super) struct Resources {
    all: Vec<Resource>,
    /// On the current path.
    state: Vec<Value>,
    /// Those that are made when they are first asked for.
    by_name: FxHashMap<String, usize>,
    /// The gradients that the program has asked for.
    touched: FxHashSet<usize>,
}

impl Executor<'_> {
    pub(crate) fn add_resource(&self, resource: Resource) -> usize {
        let mut resources = self.resources.borrow_mut();
        resources.state.push(resource.initial.clone());
        resources.all.push(resource);
        resources.all.len() - 1
    }

    /// The one resource that `key` stands for, wherever it is asked for.
    pub(crate) fn shared_resource(&self, key: String, make: impl FnOnce() -> Resource) -> usize {
        let existing = self.resources.borrow().by_name.get(&key).copied();
        let resource = existing.unwrap_or_else(|| self.add_resource(make()));
        self.name_resource(key, resource);
        resource
    }

    pub(crate) fn name_resource(&self, key: String, resource: usize) {
        self.resources.borrow_mut().by_name.insert(key, resource);
    }

    pub(crate) fn resource(&self, resource: usize) -> Resource {
        self.resources.borrow().all[resource].clone()
    }

    /// The gradients of a TensorArray, sorted by their sources.
    pub(crate) fn gradients(&self, array: usize) -> Vec<(String, usize)> {
        let resources = self.resources.borrow();
        let mut gradients = Vec::new();
        for (index, resource) in resources.all.iter().enumerate() {
            match &resource.kind {
                ResourceKind::Gradient { of, source } if *of == array => {
                    gradients.push((source.clone(), index))
                }
                _ => {}
            }
        }
        gradients.sort();
        gradients
    }

    pub(crate) fn gradient(&self, of: usize, source: &str) -> usize {
        self.shared_resource(format!("gradient {of} {source}"), || Resource {
            name: format!("{}@{source}", self.resource(of).name),
            kind: ResourceKind::Gradient { of, source: source.into() },
            initial: UNDEFINED,
        })
    }

    pub(crate) fn touch(&self, gradient: usize) {
        self.resources.borrow_mut().touched.insert(gradient);
    }

    pub(crate) fn is_touched(&self, gradient: usize) -> bool {
        self.resources.borrow().touched.contains(&gradient)
    }

    pub(crate) fn get(&self, resource: usize) -> Value {
        self.resources.borrow().state[resource].clone()
    }

    pub(crate) fn set(&self, resource: usize, value: Value) -> Result<()> {
        let value = match self.guard.get() {
            Some(guard) => self.select(guard, &value, &self.get(resource))?,
            None => value,
        };
        self.resources.borrow_mut().state[resource] = value;
        Ok(())
    }

    pub(super) fn state(&self) -> Vec<Value> {
        self.resources.borrow().state.clone()
    }

    /// A state from earlier, with the resources that have been made since.
    pub(super) fn extended(&self, mut state: Vec<Value>) -> Vec<Value> {
        let resources = self.resources.borrow();
        state.extend(resources.all[state.len()..].iter().map(|resource| resource.initial.clone()));
        state
    }

    pub(super) fn set_state(&self, state: Vec<Value>) {
        self.resources.borrow_mut().state = self.extended(state);
    }

    /// Goes back to the state `before`, and gives the one that it leaves. TensorArrays and stacks that were
    /// made in between end here.
    pub(super) fn leave_scope(&self, before: Vec<Value>) -> Vec<Value> {
        let (first, mut after) = (before.len(), self.state());
        for (resource, state) in self.resources.borrow_mut().all.iter_mut().zip(&mut after).skip(first) {
            match resource.kind {
                ResourceKind::Variable | ResourceKind::Table | ResourceKind::Random => {}
                ResourceKind::Gradient { of, .. } if of < first => {}
                _ => (resource.initial, *state) = (UNDEFINED, UNDEFINED),
            }
        }
        self.set_state(before);
        after
    }

    pub(crate) fn optional(&self, parts: Option<Vec<Value>>) -> Value {
        let is_present = self.builder.constant(Literal::scalar(parts.is_some())).into();
        Optional { is_present, parts: parts.unwrap_or_default() }.into()
    }

    pub(crate) fn variable(&self, name: &str, value: Option<Tensor>) -> Resource {
        let initial = self.optional(value.map(|value| vec![value.into()]));
        Resource { name: name.into(), kind: ResourceKind::Variable, initial }
    }

    /// Whether a variable is initialised, and its value unless it is known not to be.
    pub(crate) fn variable_state(&self, variable: usize) -> Result<(Tensor<'_>, Option<Tensor<'_>>)> {
        let Value::Optional(state) = self.get(variable) else {
            return Err(invalid_argument!("`{}` is not a variable", self.resource(variable).name));
        };
        let value = state.parts.first().map(|value| self.tensor(None, value)).transpose()?;
        Ok((self.tensor(None, &state.is_present)?, value))
    }

    pub(crate) fn read_variable(&self, site: Option<&NodeSite>, variable: usize) -> Result<Tensor<'_>> {
        let unset =
            || format!("the variable `{}` is read before it is initialised", self.resource(variable).name);
        let (is_initialised, value) = self.variable_state(variable)?;
        if value.is_some() && self.known_flag(is_initialised.value()) != Some(true) {
            self.check(site, is_initialised, &unset())?;
        }
        value.ok_or_else(|| invalid_argument!("{}", unset()))
    }

    pub(crate) fn write_variable(&self, variable: usize, value: Tensor) -> Result<()> {
        let (is_initialised, old) = self.variable_state(variable)?;
        old.map_or(Ok(()), |old| self.expect_element(variable, old, value.element()))?;
        let is_present = match self.known_flag(is_initialised.value()) {
            Some(true) => is_initialised,
            _ => self.builder.constant(Literal::scalar(true)),
        };
        self.set(variable, Optional { is_present: is_present.into(), parts: vec![value.into()] }.into())
    }

    pub(crate) fn expect_element(&self, variable: usize, value: Tensor, used_as: ElementType) -> Result<()> {
        if value.element() == used_as {
            return Ok(());
        }
        let name = self.resource(variable).name;
        Err(invalid_argument!("the variable `{name}` holds a {}, but is used as {used_as}", value.ty()))
    }
}
