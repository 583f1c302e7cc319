//! Writing a computation in Rust.

mod function;
mod scope;
mod tensor;

use std::array;
use std::collections::BTreeMap;
use std::panic;
use std::sync::Arc;

use wootz_ir::{self as ir, Op};

pub use function::Declaration;
pub use scope::{ResourceHandle, Scope};
pub use tensor::{Operand, Tensor};

use crate::{Array, Computation, Element, ElementType, Type};

/// Records the operations of one computation; see [`Computation::build`].
///
/// No operation fails by itself. `build` reports the first that broke a rule, with its place in the
/// Rust source. Infeeds, outfeeds, custom calls and checks run in the order in which they were recorded.
#[derive(Debug)]
pub struct Builder(ir::Builder);

impl Builder {
    pub(crate) fn function(
        name: &str,
        body: impl for<'b> FnOnce(&'b Builder) -> Vec<Tensor<'b>>,
    ) -> ir::Result<ir::Computation> {
        let builder = Self(ir::Builder::new(name));
        let results = body(&builder);
        if results.iter().any(|result| !std::ptr::eq(result.0.builder(), &builder.0)) {
            return Err(ir::Error::new("a result belongs to another builder"));
        }
        let results: Vec<_> = results.iter().map(|result| result.0.value()).collect();
        builder.0.finish(&results)
    }

    /// A function whose parameters have the types of `like`.
    fn nested<const N: usize>(
        name: &str,
        like: [Tensor<'_>; N],
        body: impl for<'b> FnOnce(&'b Builder, [Tensor<'b>; N]) -> Vec<Tensor<'b>>,
    ) -> ir::Result<ir::Computation> {
        let types = like.map(Tensor::ty);
        Self::function(name, |builder| body(builder, types.map(|ty| builder.parameter(ty))))
    }

    #[track_caller]
    fn here(&self) -> &ir::Builder {
        locate(&self.0);
        &self.0
    }

    /// Adds a node and gives its first `N` results, or stand-ins if it is at fault.
    #[track_caller]
    fn node<'b, const N: usize>(&'b self, op: ir::Result<Op>, operands: &[Tensor<'b>]) -> [Tensor<'b>; N] {
        let results = self.node_with(N, op, operands);
        array::from_fn(|index| results[index])
    }

    #[track_caller]
    fn node_with<'b>(
        &'b self,
        results: usize,
        op: ir::Result<Op>,
        operands: &[Tensor<'b>],
    ) -> Vec<Tensor<'b>> {
        let builder = self.here();
        let made = op.and_then(|op| builder.apply_many(op, &unwrapped(operands)));
        made.unwrap_or_else(|error| vec![builder.fail(error); results]).into_iter().map(Tensor).collect()
    }

    fn token(&self) -> Tensor<'_> {
        Tensor(self.0.apply(Op::AfterAll, &[]))
    }

    /// Declares the next parameter.
    #[track_caller]
    pub fn parameter(&self, ty: Type) -> Tensor<'_> {
        Tensor(self.here().parameter(ty.into_ir()))
    }

    /// A constant with no axes.
    #[track_caller]
    pub fn scalar<T: Element>(&self, value: T) -> Tensor<'_> {
        Tensor(self.here().constant(ir::Literal::scalar(value)))
    }

    /// A constant with a copy of the array's elements.
    #[track_caller]
    pub fn constant(&self, array: &Array) -> Tensor<'_> {
        let [constant] =
            self.node(array.to_literal().map(Op::Constant).map_err(|e| ir::Error::new(e.message())), &[]);
        constant
    }

    /// A tensor whose elements are their own positions along `axis`.
    #[track_caller]
    pub fn iota(&self, element: ElementType, shape: &[usize], axis: usize) -> Tensor<'_> {
        Tensor(self.here().iota(element.to_ir(), shape, axis))
    }

    /// Joins tensors along `axis`.
    #[track_caller]
    pub fn concatenate<'b>(&'b self, parts: &[Tensor<'b>], axis: usize) -> Tensor<'b> {
        Tensor(self.here().concatenate(&unwrapped(parts), axis))
    }

    /// Replaces the state by `body`'s results for as long as `condition` holds, and gives the last state.
    /// The closures see only their own arguments, so the state must carry all that they need.
    #[track_caller]
    pub fn while_loop<'b, const N: usize>(
        &'b self,
        initial: [Tensor<'b>; N],
        condition: impl for<'c> FnOnce(&'c Builder, [Tensor<'c>; N]) -> Tensor<'c>,
        body: impl for<'c> FnOnce(&'c Builder, [Tensor<'c>; N]) -> [Tensor<'c>; N],
    ) -> [Tensor<'b>; N] {
        let condition = Self::nested("condition", initial, |builder, state| vec![condition(builder, state)]);
        let body = Self::nested("body", initial, |builder, state| body(builder, state).into());
        self.node(condition.and_then(|condition| Ok(Op::While { condition, body: body? })), &initial)
    }

    /// Runs `then` on the arguments if the scalar `predicate` holds, and `otherwise` if it does not.
    #[track_caller]
    pub fn if_else<'b, const N: usize, const M: usize>(
        &'b self,
        predicate: Tensor<'b>,
        arguments: [Tensor<'b>; N],
        then: impl for<'c> FnOnce(&'c Builder, [Tensor<'c>; N]) -> [Tensor<'c>; M],
        otherwise: impl for<'c> FnOnce(&'c Builder, [Tensor<'c>; N]) -> [Tensor<'c>; M],
    ) -> [Tensor<'b>; M] {
        let ty = predicate.ty();
        if ty != Type::of::<bool>(&[]) {
            return self
                .node(Err(ir::Error::new(format!("a predicate must be a tensor<i1>, not a {ty}"))), &[]);
        }
        let then = Self::nested("then", arguments, |builder, x| then(builder, x).into());
        let otherwise = Self::nested("otherwise", arguments, |builder, x| otherwise(builder, x).into());
        let case = then.and_then(|then| Ok(Op::Case { branches: vec![otherwise?, then] }));
        self.node(case, &[&[predicate.convert(ElementType::I32)], &arguments[..]].concat())
    }

    /// Runs the branch that the `i32` scalar `index` names, or the last if it names none.
    #[track_caller]
    pub fn case<'b>(
        &'b self,
        index: Tensor<'b>,
        branches: &[Computation],
        arguments: &[Tensor<'b>],
    ) -> Vec<Tensor<'b>> {
        let results = branches.first().map_or(0, |branch| branch.0.results().len());
        let branches = branches.iter().map(|branch| branch.0.clone()).collect();
        self.node_with(results, Ok(Op::Case { branches }), &[&[index], arguments].concat())
    }

    /// Runs another computation, which may have been loaded from a file.
    #[track_caller]
    pub fn call<'b>(&'b self, callee: &Computation, arguments: &[Tensor<'b>]) -> Vec<Tensor<'b>> {
        self.node_with(callee.0.results().len(), Ok(Op::Call(callee.0.clone())), arguments)
    }

    /// Waits for the next item of the run's infeed, which must have these types.
    #[track_caller]
    pub fn infeed<const N: usize>(&self, types: [Type; N]) -> [Tensor<'_>; N] {
        self.node(Ok(Op::Infeed { types: types.map(Type::into_ir).into() }), &[self.token()])
    }

    /// Adds one item to the run's outfeed.
    #[track_caller]
    pub fn outfeed<'b>(&'b self, tensors: &[Tensor<'b>]) {
        self.node::<0>(Ok(Op::Outfeed), &[tensors, &[self.token()]].concat());
    }

    /// Calls the function that was [registered](crate::Client::register) as `target`, even if the results
    /// are unused.
    #[track_caller]
    pub fn custom_call<'b, const N: usize>(
        &'b self,
        target: &str,
        operands: &[Tensor<'b>],
        results: [Type; N],
    ) -> [Tensor<'b>; N] {
        let call = ir::CustomCall {
            target: target.into(),
            results: results.map(Type::into_ir).into(),
            has_effects: true,
            aliases: Vec::new(),
            attributes: BTreeMap::new(),
            logical_dims: Vec::new(),
        };
        self.node(Ok(Op::CustomCall(Arc::new(call))), operands)
    }

    /// Ends the run with `message` unless the scalar `predicate` holds.
    #[track_caller]
    pub fn check<'b>(&'b self, predicate: Tensor<'b>, message: &str) {
        self.node::<0>(Ok(Op::Check { message: message.into() }), &[predicate]);
    }
}

/// Attributes the nodes that follow to the user's line of Rust.
#[track_caller]
fn locate(builder: &ir::Builder) {
    let caller = panic::Location::caller();
    builder.set_location(Some(ir::SourcePosition::new(caller.file(), caller.line(), caller.column())));
}

fn unwrapped<'b>(tensors: &[Tensor<'b>]) -> Vec<ir::Tensor<'b>> {
    tensors.iter().map(|tensor| tensor.0).collect()
}
