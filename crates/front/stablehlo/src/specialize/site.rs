//! What a rule sees of the op that it translates.

use std::ops::Deref;

use wootz_ir::{Builder, Computation, Dims, ElementType, Literal, Op, Tensor, TensorType};

use super::captures::Captures;
use super::{Built, Scope, terminator};
use crate::attribute::{Attribute, Attributes, FromAttribute, integers, naturals};
use crate::tree::{Operation, Region, Tree};
use crate::types::{Type, UNKNOWN};
use crate::{Binding, Result};

/// An op's results, with tuples flattened.
pub(super) type Outputs<'b> = Result<Vec<Tensor<'b>>>;

/// Dereferences to the attributes.
#[derive(Clone)]
pub(super) struct Site<'b> {
    pub scope: &'b Scope<'b>,
    pub op: &'b Operation,
    /// The op's name and attributes; for a composite, those of the op that it stands for.
    pub name: &'b str,
    pub attributes: &'b Attributes,
    /// The operands, with tuples flattened.
    pub inputs: Vec<Tensor<'b>>,
}

impl Deref for Site<'_> {
    type Target = Attributes;

    fn deref(&self) -> &Attributes {
        self.attributes
    }
}

impl<'b> Site<'b> {
    pub fn builder(&self) -> &'b Builder {
        self.scope.builder
    }

    pub fn tree(&self) -> &'b Tree {
        &self.scope.program.source.tree
    }

    pub fn operands<const N: usize>(&self) -> Result<[Tensor<'b>; N]> {
        self.inputs[..].try_into().map_err(|_| invalid!("expected {N} operands, found {}", self.inputs.len()))
    }

    /// The last `N` operands, and those before them.
    pub fn trailing<const N: usize>(&self) -> Result<(&[Tensor<'b>], [Tensor<'b>; N])> {
        let split = self.inputs.split_last_chunk().map(|(rest, last)| (rest, *last));
        split.ok_or_else(|| invalid!("expected at least {N} operands, found {}", self.inputs.len()))
    }

    /// Applies `op` to all the operands.
    pub fn emit(&self, op: Op) -> Outputs<'b> {
        self.emit_on(op, &self.inputs)
    }

    pub fn emit_on(&self, op: Op, operands: &[Tensor<'b>]) -> Outputs<'b> {
        Ok(self.builder().apply_many(op, operands)?)
    }

    pub fn operand_types(&self) -> impl ExactSizeIterator<Item = &'b Type> + Clone + use<'b> {
        self.tree().types_of(&self.op.operands)
    }

    pub fn result_types(&self) -> &'b [Type] {
        &self.tree().types[self.op.results.clone()]
    }

    pub fn result_elements(&self) -> Result<Vec<ElementType>> {
        let mut elements = Vec::new();
        self.result_types().iter().try_for_each(|ty| ty.leaves(&mut |element, _| elements.push(element)))?;
        Ok(elements)
    }

    pub fn result_element(&self) -> Result<ElementType> {
        self.result_elements()?.pop().ok_or_else(|| invalid!("expected a result, found none"))
    }

    /// The declared types of the results, for an op whose operands do not settle them.
    pub fn static_results(&self) -> Result<Vec<TensorType>> {
        static_leaves(self.result_types())
    }

    pub fn static_result(&self) -> Result<TensorType> {
        let [ty] = self
            .static_results()?
            .try_into()
            .map_err(|all: Vec<_>| invalid!("expected one result, found {}", all.len()))?;
        Ok(ty)
    }

    pub fn known(&self, tensor: Tensor) -> Option<Literal> {
        self.scope.known(tensor.value())
    }

    /// The value of an operand that a shape depends on.
    pub fn constant(&self, what: &str, tensor: Tensor) -> Result<Literal> {
        ensure!(tensor.element().is_integer(), "{what} must be integers, but is a {}", tensor.ty());
        self.known(tensor).ok_or_else(|| {
            unsupported!(
                "shapes that depend on run-time data are not supported without a bound, and {what} is not a constant"
            )
        })
    }

    pub fn constant_integers(&self, what: &str, tensor: Tensor) -> Result<Vec<i64>> {
        ensure!(tensor.rank() == 1, "{what} must be a vector, but is a {}", tensor.ty());
        integers(&self.constant(what, tensor)?).ok_or_else(|| invalid!("{what} is too large"))
    }

    pub fn constant_sizes(&self, what: &str, tensor: Tensor) -> Result<Dims> {
        let values = self.constant_integers(what, tensor)?;
        naturals(&values).ok_or_else(|| invalid!("{what} must not be negative, but is {values:?}"))
    }

    /// The value of an operand that gives the result's shape, which the declared type may settle too.
    pub fn result_shape(&self, shape: Tensor) -> Result<Dims> {
        match self.static_result() {
            Ok(ty) if self.known(shape).is_none() => {
                check_sizes(shape, ty.rank())?;
                Ok(ty.dims)
            }
            _ => self.constant_sizes("the shape", shape),
        }
    }

    pub fn region(
        &self,
        name: &str,
        region: &Region,
        arguments: &[Binding],
        captures: &Captures,
    ) -> Result<Computation> {
        Ok(self.scope.program.region(name, region, arguments, captures)?.computation)
    }

    /// A region that runs inside a kernel, and so can capture only constants. In HLO it is a callee.
    pub fn scalar_function(&self, name: &str, index: usize) -> Result<Computation> {
        if self.op.regions.is_empty() {
            return self.callee(index);
        }
        let regions = &self.op.regions[index..=index];
        let captures = Captures::of(self.scope, regions, |value| self.known(self.builder().tensor(value)))?;
        if !captures.passed.is_empty() {
            return Err(unsupported!("a {name} that uses run-time values from outside it is not supported"));
        }
        let arguments = &self.tree().types[regions[0].arguments.clone()];
        let mut types = arguments.iter().chain(self.tree().types_of(&terminator(&regions[0])?.operands));
        ensure!(
            !types.any(|ty| matches!(ty, Type::Tuple(_))),
            "a {name} must take and return scalars, not tuples"
        );
        let parameters = static_leaves(arguments)?;
        self.region(
            name,
            &regions[0],
            &parameters.into_iter().map(Binding::Parameter).collect::<Vec<_>>(),
            &captures,
        )
    }

    pub fn function(&self, name: &str, arguments: Vec<Binding>) -> Result<Built> {
        self.scope.program.function(self.scope.program.source.function(name)?, arguments)
    }

    /// The one function that the op names.
    pub fn called_computation(&self) -> Result<Computation> {
        ensure!(
            self.list::<&str>("called_computations")?.len() == 1,
            "`called_computations` must name one function"
        );
        self.callee(0)
    }

    /// One of the functions that the op names, for its declared parameters.
    pub fn callee(&self, index: usize) -> Result<Computation> {
        let names: &[Attribute] = self.or_default("called_computations")?;
        let name = names.get(index).and_then(<&str>::read);
        let name = name.ok_or_else(|| {
            invalid!("the op must name {} computations, but names {}", index + 1, names.len())
        })?;
        let parameters = static_leaves(self.scope.program.source.function(name)?.inputs)?;
        Ok(self.function(name, parameters.into_iter().map(Binding::Parameter).collect())?.computation)
    }
}

/// A bounded axis has the size of its bound.
fn static_leaves(types: &[Type]) -> Result<Vec<TensorType>> {
    let mut leaves = Vec::new();
    for ty in types {
        let (mut is_static, mut bounds) = (true, ty.leaf_bounds().into_iter());
        ty.leaves(&mut |element, dims| {
            let mut leaf = TensorType::new(element, dims.unwrap_or_default());
            let bounds = bounds.next().unwrap_or_default();
            leaf.dims.iter_mut().zip(bounds).for_each(|(size, &bound)| *size = bound.min(*size));
            is_static &= dims.is_some() && !leaf.dims.contains(&UNKNOWN);
            leaves.push(leaf);
        })?;
        if !is_static {
            return Err(unsupported!("unknown dimensions that nothing settles are not supported: {ty}"));
        }
    }
    Ok(leaves)
}

pub(super) fn check_sizes(sizes: Tensor, rank: usize) -> Result<()> {
    let ty = sizes.ty();
    ensure!(ty.element.is_integer() && ty.dims[..] == [rank], "expected {rank} integer sizes, found a {ty}");
    Ok(())
}

pub(super) fn parameters_like(tensors: &[Tensor]) -> Vec<Binding> {
    tensors.iter().map(|tensor| Binding::Parameter(tensor.ty())).collect()
}

/// Checks that attributes which describe the same axes have as many items.
pub(super) fn same_lengths(lists: &[(&str, usize)]) -> Result<()> {
    for &(name, length) in lists {
        let (first, expected) = lists[0];
        ensure!(length == expected, "`{first}` has {expected} items, but `{name}` has {length}");
    }
    Ok(())
}
