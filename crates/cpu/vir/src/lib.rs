//! The vector IR: what kernels are written in, and all that a back end has to know.
//!
//! It is SSA over scalars and short vectors, with structured loops and branches. Back ends run no
//! optimiser, so [`Builder`] numbers values and hoists invariant ones out of loops as they are made.
//! Floating-point ops are IEEE 754, rounded one at a time. No op may turn into a library call other
//! than `memcpy`: ops that a [`Machine`] lacks are not to be used on it. `verifier` lists the invariants.

#![forbid(unsafe_code)]

mod builder;
pub mod copy;
mod dot;
mod function;
mod legalize;
mod module;
mod outline;
pub mod threads;
mod transpose;
mod types;
mod value;
mod verifier;

pub use builder::Builder;
pub use function::*;
pub use legalize::{Instructions, LegalModule, Operation, legalize};
pub use module::{DataId, FunctionId, Job, Module, ModuleBuilder, StackUse};
pub use transpose::transposed_depth;
pub use types::{Scalar, Ty};
pub use value::{Operand, V};
pub use wootz_machine::{Cycles, Dot, Extensions, Isa, Machine};
