//! What an op's lowering sees of its node.

use std::sync::Arc;

use wootz_ir::{BinaryOp, Builder, Dims, ElementType, Literal, Tensor};

use crate::attr::{self, FromAttr};
use crate::body::Body;
use crate::execute::{Executor, NodeSite, Value};
use crate::proto::NameAttrList;
use crate::table::{Definition, Port};
use crate::{Error, Result};

/// One node, being executed. Inputs are numbered from 0, with lists laid out flat; their number and
/// kinds have been checked against the op's row. An error need not name the node, which the caller adds.
#[derive(Clone, Copy)]
pub(crate) struct Context<'b> {
    pub executor: &'b Executor<'b>,
    site: &'b NodeSite<'b>,
    definition: &'static Definition,
    values: &'b [Value],
}

impl<'b> Context<'b> {
    pub(crate) fn new(
        executor: &'b Executor,
        site: &'b NodeSite,
        definition: &'static Definition,
        values: &'b [Value],
    ) -> Self {
        Self { executor, site, definition, values }
    }

    /// The same node, with other inputs.
    pub(crate) fn with_values(self, values: &'b [Value]) -> Self {
        Self { values, ..self }
    }

    pub(crate) fn definition(self) -> &'static Definition {
        self.definition
    }

    pub(crate) fn builder(self) -> &'b Builder {
        &self.executor.builder
    }

    pub(crate) fn site(self) -> &'b NodeSite<'b> {
        self.site
    }

    pub(crate) fn input_count(self) -> usize {
        self.values.len()
    }

    pub(crate) fn input(self, index: usize) -> Tensor<'b> {
        match self.values.get(index) {
            Some(&Value::Tensor(value)) => self.builder().tensor(value),
            _ => self
                .builder()
                .fail(wootz_ir::Error::new(format!("input {index} is missing or is not a tensor"))),
        }
    }

    /// The first `N` inputs.
    pub(crate) fn inputs<const N: usize>(self) -> [Tensor<'b>; N] {
        std::array::from_fn(|index| self.input(index))
    }

    /// The inputs that the row calls `name`.
    pub(crate) fn list(self, name: &str) -> Vec<Tensor<'b>> {
        let ports = &self.definition.inputs;
        let spans = self.definition.spans(self.site.node, ports).unwrap_or_default();
        let named = ports.iter().zip(spans).filter(|(port, _)| port.name == name);
        named.flat_map(|(_, span)| span).map(|index| self.input(index)).collect()
    }

    /// The inputs as they are, for those marked `any`.
    pub(crate) fn values(self) -> &'b [Value] {
        self.values
    }

    /// The inputs from `first` on, with references read.
    pub(crate) fn values_from(self, first: usize) -> Result<Vec<Value>> {
        self.values[first..].iter().map(|value| self.executor.dereferenced(Some(self.site), value)).collect()
    }

    pub(crate) fn tensor(self, value: &Value) -> Result<Tensor<'b>> {
        self.executor.tensor(Some(self.site), value)
    }

    /// The value of a `const` input.
    pub(crate) fn constant(self, index: usize) -> Result<Literal> {
        self.executor.constant(self.input(index).value()).ok_or_else(|| {
            let name = self.input_name(index);
            let error = invalid_argument!(
                "the input `{name}` must be known at compile time, but depends on what only a run knows"
            );
            Error { is_about_size: self.executor.has_bounds(), ..error }
                .unless_known(self.input(index).value())
        })
    }

    pub(crate) fn is_constant(self, index: usize) -> bool {
        self.executor.constant(self.input(index).value()).is_some()
    }

    fn port(self, index: usize) -> Option<&'static Port> {
        let ports = &self.definition.inputs;
        let spans = self.definition.spans(self.site.node, ports).unwrap_or_default();
        ports.iter().zip(spans).find(|(_, span)| span.contains(&index)).map(|(port, _)| port)
    }

    pub(crate) fn input_name(self, index: usize) -> &'static str {
        self.port(index).map_or("", |port| port.name)
    }

    /// The elements of a `const` input of any rank, in row-major order.
    pub(crate) fn integers(self, index: usize) -> Result<Vec<i64>> {
        let literal = self.constant(index)?;
        let integer = |position| literal.integer_at(position).map(|value| value.min(i64::MAX.into()) as i64);
        let integers = (0..literal.ty().count()).map(integer).collect::<Option<_>>();
        integers.ok_or_else(|| {
            invalid!("the input `{}` must hold integers, but is a {}", self.input_name(index), literal.ty())
        })
    }

    /// The only element of a `const` input.
    pub(crate) fn integer(self, index: usize) -> Result<i64> {
        match self.integers(index)?[..] {
            [only] => Ok(only),
            ref others => {
                Err(invalid!("the input `{}` must be one integer, but is {others:?}", self.input_name(index)))
            }
        }
    }

    /// The elements of a `const` input, none of which may be negative.
    pub(crate) fn sizes(self, index: usize) -> Result<Dims> {
        let integers = self.integers(index)?;
        let sizes = integers.iter().map(|&size| usize::try_from(size).ok()).collect::<Option<_>>();
        sizes.ok_or_else(|| {
            invalid!("the input `{}` must not be negative, but is {integers:?}", self.input_name(index))
        })
    }

    /// The value of a tensor, if it happens to be known at compile time.
    pub(crate) fn known(self, tensor: Tensor<'b>) -> Option<Literal> {
        self.executor.known(tensor.value())
    }

    /// An attribute, or its default: a `bool`, `i64`, `usize`, `f64`, `&str`, `ElementType`, `Literal`,
    /// `Dims` (a known shape), or a `Vec` of them.
    pub(crate) fn attr<T: FromAttr<'b>>(self, name: &str) -> Result<T> {
        attr::read(self.definition.attr(self.site.node, name), name)
    }

    /// An attribute that only checks an input, and that an op which is run on its own may lack.
    pub(crate) fn optional_attr<T: FromAttr<'b>>(self, name: &str) -> Result<Option<T>> {
        self.definition.attr(self.site.node, name).map(|_| self.attr(name)).transpose()
    }

    /// The function that an attribute names.
    pub(crate) fn function(self, name: &str) -> Result<Arc<Body>> {
        self.executor.functions.named(self.attr::<&NameAttrList>(name)?)
    }

    pub(crate) fn call(self, function: &Body, arguments: &[Value]) -> Result<Vec<Value>> {
        self.executor.call(Some(self.site), function, arguments)
    }

    /// The resource that an input is the handle of, or a reference to.
    pub(crate) fn resource(self, index: usize) -> Result<usize> {
        match &self.values[index] {
            &(Value::Handle(resource) | Value::Reference(resource)) => Ok(resource),
            other => Err(invalid!(
                "the input `{}` must be a resource, but is {}",
                self.input_name(index),
                other.kind()
            )),
        }
    }

    /// The value of a `var` input.
    pub(crate) fn read(self, index: usize) -> Result<Tensor<'b>> {
        let variable = self.resource(index)?;
        let value = self.executor.read_variable(Some(self.site), variable)?;
        if let Some(element) = self.optional_attr("dtype")? {
            self.executor.expect_element(variable, value, element)?;
        }
        Ok(value)
    }

    /// Assigns to a `var` input.
    pub(crate) fn write(self, index: usize, value: Tensor<'b>) -> Result<()> {
        self.executor.write_variable(self.resource(index)?, self.tensor(&self.executor.settled(value)?)?)
    }

    /// Makes the run fail unless every element of `holds` is true.
    pub(crate) fn check(self, holds: Tensor<'b>, message: &str) -> Result<()> {
        ensure!(
            holds.element() == ElementType::Bool,
            "a condition must be of bools, but is a {}",
            holds.ty()
        );
        let all = match holds.rank() {
            0 => holds,
            rank => holds.reduce(
                BinaryOp::And,
                self.builder().constant(Literal::scalar(true)),
                &Dims::from_iter(0..rank),
            ),
        };
        self.executor.check(Some(self.site), all, message)
    }
}
