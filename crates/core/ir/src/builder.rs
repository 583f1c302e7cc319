//! The one way to make a function. Each node is checked against its op's shape rule as it is added.

use std::cell::{Ref, RefCell};

use smallvec::SmallVec;

use crate::function::ValueInfo;
use crate::infer::{check_type, result_types};
use crate::{
    Computation, Definition, ElementType, Error, Function, Literal, Location, Node, Op, Result, Tensor,
    TensorType, Value, Values,
};

/// Passes recurse into nested functions, so their nesting is bounded.
const MAX_DEPTH: usize = 2048;

/// Builds one function.
///
/// [`push`](Self::push) reports a bad node at once. [`Tensor`] handles, which suit formulas, keep the
/// first error for [`finish`](Self::finish) to report.
#[derive(Debug, Default)]
pub struct Builder {
    function: RefCell<Function>,
    location: RefCell<Location>,
    first_error: RefCell<Option<Error>>,
}

impl Builder {
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            function: RefCell::new(Function { name: name.into(), ..Function::default() }),
            ..Self::default()
        }
    }

    /// With room for so many nodes, which spares a long function the copies of growing.
    pub fn with_capacity(name: impl Into<String>, nodes: usize) -> Self {
        let mut builder = Self::new(name);
        let function = builder.function.get_mut();
        function.nodes.reserve(nodes);
        function.values.reserve(nodes + nodes / 8);
        builder
    }

    /// Builds a function of scalars, such as a combiner or a comparator.
    pub fn scalar_function(
        name: &str,
        parameters: &[ElementType],
        body: impl for<'b> FnOnce(&'b Builder, &[Tensor<'b>]) -> Vec<Tensor<'b>>,
    ) -> Result<Computation> {
        let types: Vec<_> = parameters.iter().map(|&element| TensorType::scalar(element)).collect();
        Self::function(name, &types, body)
    }

    /// Builds a function from a closure over its parameters.
    pub fn function(
        name: &str,
        parameters: &[TensorType],
        body: impl for<'b> FnOnce(&'b Builder, &[Tensor<'b>]) -> Vec<Tensor<'b>>,
    ) -> Result<Computation> {
        Self::try_function(name, parameters, |builder, parameters| Ok(body(builder, parameters)))
    }

    /// Like [`function`](Self::function), for a body that can fail.
    pub fn try_function(
        name: &str,
        parameters: &[TensorType],
        body: impl for<'b> FnOnce(&'b Builder, &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>>,
    ) -> Result<Computation> {
        let builder = Self::new(name);
        let parameters: Vec<_> = parameters.iter().map(|ty| builder.parameter(ty.clone())).collect();
        let results = body(&builder, &parameters);
        builder.status()?;
        let results: Vec<_> = results?.iter().map(|result| result.value()).collect();
        builder.finish(&results)
    }

    /// What has been built so far. Drop the reference before adding to it.
    pub fn so_far(&self) -> Ref<'_, Function> {
        self.function.borrow()
    }

    /// The location that the next node gets.
    pub fn location(&self) -> Location {
        self.location.borrow().clone()
    }

    /// Sets the location of the nodes that follow.
    pub fn set_location(&self, location: Location) {
        *self.location.borrow_mut() = location;
    }

    /// Declares the next parameter, at any time.
    pub fn parameter(&self, ty: TensorType) -> Tensor<'_> {
        let checked = check_type(&ty).map_err(|error| self.fail(error));
        let ty = if checked.is_ok() { ty } else { TensorType::scalar(ty.element) };
        let mut function = self.function.borrow_mut();
        let value = Value(function.values.len() as u32);
        let definition = Definition::Parameter(function.parameters.len());
        function.values.push(ValueInfo { ty, definition });
        function.parameters.push(value);
        self.tensor(value)
    }

    /// Adds a node and returns its results.
    pub fn push(&self, op: Op, operands: &[Value]) -> Result<Values> {
        let location = self.location.borrow().clone();
        let mut function = self.function.borrow_mut();
        let operand_types: SmallVec<[_; 4]> = operands.iter().map(|&operand| function.ty(operand)).collect();
        // An error that a formula met came first, and may have caused this one.
        let cause = |error: Error| self.status().err().unwrap_or_else(|| error.at(&location));
        let types = result_types(&op, &operand_types).map_err(cause)?;
        drop(operand_types);
        types.iter().try_for_each(check_type).map_err(cause)?;
        let depth = op.computations().iter().map(|nested| nested.depth() + 1).max().unwrap_or(0);
        if depth > MAX_DEPTH {
            return Err(
                Error::new(format!("functions and regions nest more than {MAX_DEPTH} deep")).at(&location)
            );
        }

        let (node, first) = (function.nodes.len(), function.values.len());
        function.values.extend(
            types
                .into_iter()
                .enumerate()
                .map(|(index, ty)| ValueInfo { ty, definition: Definition::Result { node, index } }),
        );
        let results: Values = (first..function.values.len()).map(|index| Value(index as u32)).collect();
        function.depth = function.depth.max(depth);
        function.has_effects |= op.has_effects();
        function.nodes.push(Node { op, operands: operands.into(), results: results.clone(), location });
        Ok(results)
    }

    /// Copies the nodes of `callee` in, applied to `arguments`, and returns its results.
    pub fn inline(&self, callee: &Function, arguments: &[Value]) -> Result<Vec<Value>> {
        if self.so_far().types(arguments) != callee.types(callee.parameters()) {
            return Err(Error::new(format!(
                "the arguments do not match the parameters of @{}",
                callee.name()
            )));
        }
        let caller_location = self.location.borrow().clone();
        let results = callee.replay(arguments.iter().copied(), |node, operands| {
            self.set_location(crate::located_within(&node.location, &caller_location));
            self.push(node.op.clone(), operands)
        });
        self.set_location(caller_location);
        results
    }

    /// Like [`inline`](Self::inline), for handles.
    pub fn expand<'b>(&'b self, callee: &Function, arguments: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
        let arguments: Vec<_> = arguments.iter().map(|argument| argument.value()).collect();
        Ok(self.inline(callee, &arguments)?.into_iter().map(|value| self.tensor(value)).collect())
    }

    pub fn finish(self, results: &[Value]) -> Result<Computation> {
        self.status()?;
        Ok(Computation::new(Function { results: results.to_vec(), ..self.function.into_inner() }))
    }

    /// The first error that a [`Tensor`] operation met.
    pub fn status(&self) -> Result<()> {
        self.first_error.borrow().clone().map_or(Ok(()), Err)
    }

    /// Records an error for `finish` to report, and returns a tensor to carry on with.
    pub fn fail(&self, error: Error) -> Tensor<'_> {
        self.first_error.borrow_mut().get_or_insert(error.at(&self.location.borrow()));
        self.constant(Literal::scalar(false))
    }

    /// The handle for a value of this builder.
    pub fn tensor(&self, value: Value) -> Tensor<'_> {
        Tensor { builder: self, value }
    }

    /// Adds a node with any number of results.
    pub fn apply_many<'b>(&'b self, op: Op, operands: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
        if operands.iter().any(|operand| !std::ptr::eq(operand.builder, self)) {
            return Err(Error::new("an operand belongs to another builder"));
        }
        let operands: Values = operands.iter().map(|operand| operand.value).collect();
        Ok(self.push(op, &operands)?.into_iter().map(|value| self.tensor(value)).collect())
    }

    /// Adds a node with one result.
    pub fn apply<'b>(&'b self, op: Op, operands: &[Tensor<'b>]) -> Tensor<'b> {
        match self.apply_many(op, operands).as_deref() {
            Ok(&[result]) => result,
            Ok(results) => {
                self.fail(Error::new(format!("expected one result, but the op has {}", results.len())))
            }
            Err(error) => self.fail(error.clone()),
        }
    }

    pub fn constant(&self, literal: Literal) -> Tensor<'_> {
        self.apply(Op::Constant(literal), &[])
    }

    /// The scalar whose bits are all clear.
    pub fn zero(&self, element: ElementType) -> Tensor<'_> {
        self.constant(Literal::from_bits(element, 0))
    }

    /// A position or a count, as a scalar of an integer type.
    pub fn index(&self, element: ElementType, value: usize) -> Tensor<'_> {
        self.constant(Literal::from_integer(element, value as i128))
    }

    /// A tensor of type `ty` whose every element is `value`.
    pub fn full(&self, ty: &TensorType, value: f64) -> Tensor<'_> {
        self.constant(Literal::from_f64(ty.element, value)).splat(&ty.dims)
    }

    pub fn iota(&self, element: ElementType, dims: &[usize], axis: usize) -> Tensor<'_> {
        self.apply(Op::Iota { ty: TensorType::new(element, dims), axis }, &[])
    }

    pub fn concatenate<'b>(&'b self, parts: &[Tensor<'b>], axis: usize) -> Tensor<'b> {
        self.apply(Op::Concatenate { axis }, parts)
    }
}
