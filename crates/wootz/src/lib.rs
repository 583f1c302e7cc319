//! Wootz compiles tensor programs to native code, and runs them.
//!
//! A [`Computation`] is loaded from StableHLO or built in Rust. A [`Client`] compiles it to an
//! [`Executable`], which takes and gives [`Array`]s.
//!
//! ```
//! use wootz::{Array, Client, Computation, Type};
//!
//! let norm = Computation::build(|b| {
//!     let x = b.parameter(Type::of::<f32>(&[2]));
//!     vec![(x * x).sum(&[0]).sqrt()]
//! })?;
//! let executable = Client::new()?.compile(&norm)?;
//! let results = executable.run(&[Array::new(&[2], &[3.0f32, 4.0])?])?;
//! assert_eq!(results[0].to_scalar::<f32>()?, 5.0);
//! # Ok::<(), wootz::Error>(())
//! ```

#![deny(unsafe_code)]
#![warn(missing_docs)]

mod array;
mod builder;
mod client;
mod computation;
mod custom_call;
mod device;
mod error;
mod executable;
mod export;
mod feed;
mod function;
#[doc(hidden)]
pub mod internal;
mod model;
mod options;
mod profile;
mod stream;
mod types;

pub use array::Array;
pub use builder::{Builder, Declaration, Operand, ResourceHandle, Scope, Tensor};
pub use client::Client;
pub use computation::Computation;
pub use custom_call::CustomCall;
pub use device::{Device, Transfers};
pub use error::{Error, ErrorKind, HostError, Location, Result};
pub use executable::Executable;
pub use export::{Callbacks, Export, Exported};
pub use feed::Feed;
pub use function::{
    Argument, ArgumentKind, Attribute, CacheStatistics, Compilation, Function, FunctionOptions, Input,
    Library, Memory, Output, Parameter, ResourceUpdate, Stack, TensorArray, Variable,
};
pub use model::LoadOptions;
pub use options::{CancelToken, CompileOptions, Engine, InstructionSet, RunOptions};
pub use profile::KernelProfile;
pub use stream::{PendingRun, Stream};
pub use types::{Element, ElementType, Type};
pub use {half, ndarray, num_complex};

/// Runs the guide's examples as tests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/functions.md")]
struct FunctionsGuide;
