//! Wootz's tensor IR.
//!
//! Invariants, which hold because [`Builder`] is the only way to make a [`Function`]:
//!
//! - Every shape is static, and every node has passed its op's shape rule. A [`bounded`] axis has the size of its
//!   bound, and is gone before a function leaves its front end.
//! - Nodes are in an order in which operands come first. Nodes with effects run in that order.
//! - A function is closed: it sees its parameters and nothing else. An op holds the functions that it
//!   runs, so there is no symbol table and no recursion.
//! - There are no tuples. An op may have several results.

#![forbid(unsafe_code)]

pub mod analysis;
mod batch;
pub mod bounded;
mod builder;
mod collective;
mod element;
mod error;
mod failure;
mod float_format;
mod fourier;
mod function;
mod infer;
mod literal;
mod location;
mod op;
pub mod random;
mod tensor;
mod types;

pub use batch::Batch;
pub use builder::Builder;
pub use collective::{Collective, Groups, Pairs, Route, group_size};
pub use element::{ElementKind, ElementType};
pub use error::{Error, Result};
pub use failure::{ErrorKind, Failure, HostError};
pub use float_format::{FloatFormat, Specials};
pub use fourier::{GREATEST_RADIX, is_smooth, prime_factors, root_of_unity};
pub use function::{Computation, Definition, Function, Node, Value, Values};
pub use infer::result_types;
pub use literal::{Element, Literal};
pub use location::{Location, SourcePosition, located_within};
pub use op::*;
pub use tensor::{
    Branch, Extent, Operand, PhiloxStream, PhiloxWords, Tensor, Tridiagonal, index_type, repeat, repeat_while,
};
pub use types::{
    Dims, TensorType, element_count, gcd, indices, inverse, matching_runs, pick, row_major_strides, spliced,
};
