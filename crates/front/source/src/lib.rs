//! What a front end tells Wootz about a function with constants and state.
//!
//! IR is pure and its shapes are static. A [`Source`] is neither: it gives IR once it is told the
//! [`Argument`]s of a call, and its resources then enter as parameters and leave as results.

#![forbid(unsafe_code)]

mod argument;
mod error;
mod opened;

use std::sync::Arc;

use wootz_ir::{Computation, ElementType, Literal, TensorType, random};

pub use argument::{Argument, Resource, ResourceKind};
pub use error::{Error, ErrorKind, Result};
pub use opened::Opened;

/// A function whose shapes and compile-time constants are not settled yet.
pub trait Source: Send + Sync {
    fn declaration(&self) -> &Declaration;

    /// How a parameter is used. A source that finds a constant only as it specialises fails, reports the
    /// new kind here from then on, and is asked again.
    fn kind(&self, position: usize) -> Kind {
        self.declaration().parameters[position].kind
    }

    /// Builds the IR for one signature. There is an argument for each declared parameter, of its kind. A seeded
    /// random op has the same word of the [`random`] state in every signature.
    fn specialize(&self, arguments: &[Argument]) -> Result<Specialized>;

    /// Like [`specialize`](Self::specialize), for a caller whose outputs cannot have bounded axes.
    fn specialize_to_fixed_shapes(&self, arguments: &[Argument]) -> Result<Specialized> {
        let specialized = self.specialize(arguments)?;
        let Some((output, axis)) = specialized.lengths.first() else { return Ok(specialized) };
        let message =
            format!("only a run knows the size of axis {axis} of output {output}, but it must be fixed here");
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}

/// What is known of a function before it is called.
#[derive(Clone, Debug, Default)]
pub struct Declaration {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// The names of the outputs. It is empty if not even their number is known.
    pub outputs: Vec<String>,
    /// Whether the order of the inputs is arbitrary, so that they can be given only by name.
    pub needs_names: bool,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub kind: Kind,
    /// The element type, if it is declared.
    pub element: Option<ElementType>,
    /// The shape, unless even the rank is unknown, and each size that is known.
    pub dims: Option<Vec<Option<usize>>>,
    /// The value that the model brings for a variable, such as its checkpoint's.
    pub initial: Option<Literal>,
    pub donation: Donation,
}

/// Whether the model says that its caller gives an argument's buffer up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Donation {
    None,
    /// It is meant to hold the result at this position.
    Aliases(usize),
    /// It may hold anything.
    Buffer,
}

impl Parameter {
    /// A parameter that takes any type.
    pub fn new(name: impl Into<String>, kind: Kind) -> Self {
        Self { name: name.into(), kind, element: None, dims: None, initial: None, donation: Donation::None }
    }

    /// The type, if all of it is declared.
    pub fn static_type(&self) -> Option<TensorType> {
        let dims = self.dims.as_ref()?.iter().copied().collect::<Option<_>>()?;
        Some(TensorType { element: self.element?, dims })
    }

    /// The type as StableHLO would write it, with `?` for what is unknown.
    pub fn declared_type(&self) -> String {
        let size = |size: &Option<usize>| size.map_or("?x".into(), |size| format!("{size}x"));
        let dims = self.dims.as_ref().map_or("*x".into(), |dims| String::from_iter(dims.iter().map(size)));
        format!("tensor<{dims}{}>", self.element.map_or("?".into(), |element| element.to_string()))
    }

    /// Whether `ty` agrees with what is declared.
    pub fn accepts(&self, ty: &TensorType) -> bool {
        let fits = |dims: &Vec<Option<usize>>| {
            dims.len() == ty.rank()
                && dims.iter().zip(&ty.dims).all(|(size, &given)| size.is_none_or(|size| size == given))
        };
        self.element.is_none_or(|element| element == ty.element) && self.dims.as_ref().is_none_or(fits)
    }
}

/// How a function uses a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Its value is needed at compile time. It may be used as data too.
    Constant,
    /// Only its type is needed at compile time.
    Parameter,
    /// A variable, a TensorArray or a stack.
    Resource,
}

/// A function's IR for one signature.
///
/// The parameters of the computation are the [`types`](Argument::types) of every argument in order, used
/// or not, and then the [`random`] state if `is_random`. Its results are the outputs, their lengths, the
/// [`types`](Resource::types) of each update, and then the next random state if `is_random`.
///
/// Dropping unused parameters and resolving constant outputs is the caller's work.
#[derive(Clone, Debug)]
pub struct Specialized {
    pub computation: Computation,
    /// The output and the axis of each `i32` length. Such an output is the start of its result along that axis.
    pub lengths: Vec<(usize, usize)>,
    /// The resources that may have changed, each once, in the order of the arguments.
    pub updates: Vec<Update>,
    pub is_random: bool,
    /// Whether users may choose that state. They may not if it only stands for [seeds](wootz_ir::Op::Seed).
    pub is_seedable: bool,
    /// The words of that state, in the order in which TensorFlow's ops first use them. Unlike their positions, this
    /// does not depend on which signatures came before.
    pub random_words: Vec<usize>,
}

impl Specialized {
    /// For a computation whose only random ops, if it has any, take [seeds](wootz_ir::Op::Seed).
    pub fn new(computation: Computation, updates: Vec<Update>) -> Result<Self> {
        let stateful = random::with_state(&computation)?;
        let is_random = stateful.is_some();
        Ok(Self {
            computation: stateful.unwrap_or(computation),
            lengths: Vec::new(),
            updates,
            is_random,
            is_seedable: false,
            random_words: Vec::new(),
        })
    }

    /// The type of the random state, if there is one.
    pub fn random_state(&self) -> Option<TensorType> {
        let last = self.computation.parameters().last().filter(|_| self.is_random)?;
        Some(self.computation.ty(*last).clone())
    }
}

/// What a call leaves in a resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Update {
    /// The position of an [`Argument::Resource`].
    pub argument: usize,
    /// It is initialised. A TensorArray has the gradients that it came with, and any new ones.
    pub resource: Resource,
    /// The sources of the gradients that the function read or wrote.
    pub gradients_touched: Vec<String>,
}

/// Functions that are found by name.
pub trait Library: Send + Sync {
    fn names(&self) -> Vec<String>;

    /// The function's `_XlaMustCompile` or `_XlaCompile`: true if either is, and `None` if it has neither.
    fn mark(&self, name: &str) -> Result<Option<bool>>;

    /// The function, whatever its mark. It is an error if it cannot be compiled.
    fn function(&self, name: &str) -> Result<Arc<dyn Source>>;
}

/// An attribute of an op that is run on its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attribute {
    Bool(bool),
    Integer(i64),
    /// The bits of an `f32`.
    Float(u32),
    Text(String),
    Type(ElementType),
    Integers(Vec<i64>),
}
