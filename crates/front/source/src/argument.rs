//! What a function is specialised for.

use std::fmt;

use wootz_ir::{ElementType, Literal, TensorType};

/// All that is known of one argument at compile time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    Constant(Literal),
    Parameter(TensorType),
    Resource(Resource),
    /// The very resource that this earlier [`Argument::Resource`] is.
    SameAs(usize),
}

impl Argument {
    /// The parameters that it gives the computation.
    pub fn types(&self) -> Vec<TensorType> {
        match self {
            Self::Constant(_) | Self::SameAs(_) => Vec::new(),
            Self::Parameter(ty) => vec![ty.clone()],
            Self::Resource(resource) => resource.types(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ResourceKind {
    Variable,
    TensorArray { size: usize },
    Stack { capacity: usize },
}

/// The type of a resource.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub kind: ResourceKind,
    /// The type of a variable, or of one item of a TensorArray or a stack. `None` if it is uninitialised.
    pub value: Option<TensorType>,
    /// The sources that a TensorArray has a gradient for, sorted.
    pub gradients: Vec<String>,
}

impl Resource {
    pub fn variable(value: Option<TensorType>) -> Self {
        Self { kind: ResourceKind::Variable, value, gradients: Vec::new() }
    }

    /// The tensors that hold its state. An uninitialised resource has none. A TensorArray has its items
    /// stacked along a new first axis, and then each gradient likewise. A stack has its items stacked, and
    /// then their number as an `i32`.
    pub fn types(&self) -> Vec<TensorType> {
        let Some(value) = &self.value else { return Vec::new() };
        let stacked = |count| value.with_dims(&[&[count], &value.dims[..]].concat());
        match self.kind {
            ResourceKind::Variable => vec![value.clone()],
            ResourceKind::TensorArray { size } => vec![stacked(size); 1 + self.gradients.len()],
            ResourceKind::Stack { capacity } => vec![stacked(capacity), TensorType::scalar(ElementType::I32)],
        }
    }
}

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 8;
        match self {
            Self::Constant(literal) => {
                let count = literal.ty().count();
                let element = |position| match (literal.integer_at(position), literal.float_at(position)) {
                    (Some(integer), _) => integer.to_string(),
                    (_, Some(float)) => float.to_string(),
                    _ => format!("{:#x}", literal.bits_at(position)),
                };
                let shown = Vec::from_iter((0..count.min(SHOWN)).map(element)).join(", ");
                write!(f, "the {} [{shown}{}]", literal.ty(), if count > SHOWN { ", ..." } else { "" })
            }
            Self::Parameter(ty) => write!(f, "a {ty}"),
            Self::Resource(resource) => resource.fmt(f),
            Self::SameAs(earlier) => write!(f, "the same resource as argument {earlier}"),
        }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.value.is_some() { "a " } else { "an uninitialised " })?;
        match self.kind {
            ResourceKind::Variable => f.write_str("variable")?,
            ResourceKind::TensorArray { size } => write!(f, "TensorArray of size {size}")?,
            ResourceKind::Stack { capacity } => write!(f, "stack of capacity {capacity}")?,
        }
        if let Some(value) = &self.value {
            write!(f, " that holds {value}")?;
        }
        if !self.gradients.is_empty() {
            write!(f, ", with gradients for {}", self.gradients.join(", "))?;
        }
        Ok(())
    }
}
