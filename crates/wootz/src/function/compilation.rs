//! What a function was compiled to for one signature.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use wootz_optimize::weights::Packing;
use wootz_source::Resource;
use wootz_stablehlo::CallingConvention;

use super::lower::Lowered;
use crate::{Array, Computation, Executable, Memory, Type};

/// A function compiled for one signature: a pure computation, and how it relates to the function.
///
/// The computation's parameters are the [`inputs`](Self::inputs). Its results are the
/// [`outputs`](Self::outputs) that are not constant, an `i32` length for each of their
/// [bounded axes](Output::bounded_axes), and then the [`updates`](Self::updates). If the function has
/// stateful random ops, their state comes last in both.
#[derive(Clone)]
pub struct Compilation(pub(super) Arc<Compiled>);

pub(super) struct Compiled {
    pub lowered: Lowered,
    pub executable: Executable,
    /// For each input, the layout in which the executable takes it, if that is not its own.
    pub packings: Vec<Option<Packing>>,
}

/// A parameter of the computation. Constants have none, nor has anything that the function does not use.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Input {
    /// The position of the argument that it comes from.
    pub argument: usize,
    /// Which of the argument's tensors it is. A TensorArray has its items and then each gradient, in the
    /// order of their sources. A stack has its items and then their number.
    pub part: usize,
    /// Its type. A variable has the shape that it is stored in.
    pub ty: Type,
    /// The core that the argument is assigned to.
    pub core: Option<usize>,
}

/// An output of the function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// Its type.
    pub ty: Type,
    /// Its value, if that was resolved at compile time. The computation then has no result for it.
    pub constant: Option<Array>,
    /// The axes whose size only a run knows. The type has their bounds, and a call gives their true sizes.
    pub bounded_axes: Vec<usize>,
    /// Always the device, even for a constant.
    pub memory: Memory,
}

/// What the computation returns for a resource.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResourceUpdate {
    /// The position of the argument.
    pub argument: usize,
    /// The type of the variable, whatever shape it is stored in, or of one item of a TensorArray or a stack.
    pub ty: Type,
    /// Whether the function may change it.
    pub modified: bool,
    /// The sources of the TensorArray's gradients that the function read or wrote.
    pub gradients_touched: Vec<String>,
    /// The core that the argument is assigned to.
    pub core: Option<usize>,
    /// The positions of its tensors among the computation's results.
    pub results: Range<usize>,
    pub(super) resource: Resource,
}

impl Compilation {
    /// The pure computation. As in every [`Computation`], a tuple of inputs is flattened.
    pub fn computation(&self) -> &Computation {
        &self.0.lowered.computation
    }

    /// Where each parameter of the computation comes from.
    pub fn inputs(&self) -> &[Input] {
        &self.0.lowered.inputs
    }

    /// Whether the inputs are the parts of [one tuple](crate::FunctionOptions::tuple_arguments).
    pub fn takes_tuple(&self) -> bool {
        self.0.lowered.takes_tuple
    }

    /// The function's outputs, in order.
    pub fn outputs(&self) -> &[Output] {
        &self.0.lowered.outputs
    }

    /// The resources that the computation returns, in the order of the arguments.
    pub fn updates(&self) -> &[ResourceUpdate] {
        &self.0.lowered.updates
    }

    /// The computation as StableHLO, with its tuple of inputs and its core assignments.
    pub fn to_stablehlo(&self) -> String {
        let mut result_cores = vec![None; self.computation().0.results().len()];
        self.updates().iter().for_each(|update| result_cores[update.results.clone()].fill(update.core));
        let parameter_cores = self.inputs().iter().map(|input| input.core).collect();
        let entry = CallingConvention {
            is_tuple: self.takes_tuple(),
            parameter_cores,
            result_cores,
            ..CallingConvention::default()
        };
        wootz_runtime::as_compiler(|| entry.print(&self.computation().0))
    }
}

impl fmt::Debug for Compilation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compilation")
            .field("inputs", &self.inputs())
            .field("outputs", &self.outputs())
            .field("updates", &self.updates())
            .finish_non_exhaustive()
    }
}
