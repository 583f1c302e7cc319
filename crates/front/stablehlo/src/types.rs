//! Types as a program declares them.

use std::fmt;
use std::sync::Arc;

use wootz_ir::{Dims, ElementType, TensorType};

use crate::attribute::Attribute;
use crate::{MAX_NESTING, Result};

/// The size of an axis that is written `?`.
pub const UNKNOWN: usize = usize::MAX;

/// What [`Type::Unsupported`] says of the type that only the algorithm of a product may name.
pub const TF32: &str = "elements of type tf32";

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// A tensor, whose sizes may be [`UNKNOWN`], or a token.
    Tensor(TensorType),
    /// A tensor with a bound for some of its unknown sizes. The other `bounds` are [`UNKNOWN`].
    Bounded {
        ty: TensorType,
        bounds: Dims,
    },
    Unranked(ElementType),
    Tuple(Arc<[Type]>),
    Function {
        inputs: Arc<[Type]>,
        results: Arc<[Type]>,
    },
    Element(ElementType),
    /// Refused only when a value of this type is needed. The text is a plural: "quantised types".
    Unsupported(Arc<str>),
}

/// Bounds the expanded size of a type or an attribute, which aliases can make exponential.
pub struct ExpansionLimit(usize);

impl ExpansionLimit {
    pub fn new() -> Self {
        Self(1 << 20)
    }

    pub fn spend(&mut self, depth: usize) -> Result<()> {
        ensure!(depth <= MAX_NESTING, "a type or an attribute nests more than {MAX_NESTING} deep");
        ensure!(self.0 > 0, "a type or an attribute has more than 2^20 parts");
        self.0 -= 1;
        Ok(())
    }
}

impl Type {
    pub fn unsupported(what: impl Into<Arc<str>>) -> Self {
        Self::Unsupported(what.into())
    }

    /// The tensor of these elements; it is unranked if there are no `dims`.
    pub fn tensor(element: Type, dims: Option<&[usize]>) -> Result<Self> {
        match (element, dims) {
            (Self::Element(element), Some(dims)) => Ok(Self::Tensor(TensorType::new(element, dims))),
            (Self::Element(element), None) => Ok(Self::Unranked(element)),
            (unsupported @ Self::Unsupported(_), _) => Ok(unsupported),
            (other, _) => Err(invalid!("a {other} cannot be a tensor's element")),
        }
    }

    /// This tensor type with an encoding, of which only a list of bounds is understood. A negative one is none.
    pub fn encoded(self, encoding: &Attribute) -> Result<Self> {
        let (ty, bounds) = match (self, encoding) {
            (Self::Tensor(ty), Attribute::Integers(bounds)) => (ty, bounds),
            _ => return Ok(Self::unsupported("tensors with an encoding")),
        };
        let bounds = Dims::from_iter(bounds.iter().map(|&bound| bound.try_into().unwrap_or(UNKNOWN)));
        let suits = |(&size, &bound): (&usize, &usize)| size == UNKNOWN || bound == UNKNOWN;
        ensure!(
            bounds.len() == ty.rank() && ty.dims.iter().zip(&bounds).all(suits),
            "a {} must have a bound, or `?`, for each axis, and only unknown sizes have bounds",
            Self::Tensor(ty)
        );
        Ok(if bounds.iter().all(|&bound| bound == UNKNOWN) {
            Self::Tensor(ty)
        } else {
            Self::Bounded { ty, bounds }
        })
    }

    /// The bounds of each tensor and token in this type. Most have none at all.
    pub fn leaf_bounds(&self) -> Vec<&[usize]> {
        match self {
            Self::Tuple(parts) => parts.iter().flat_map(Self::leaf_bounds).collect(),
            Self::Bounded { bounds, .. } => vec![bounds],
            _ => vec![&[]],
        }
    }

    pub fn complex(part: Type) -> Self {
        match part {
            Self::Element(ElementType::F32) => Self::Element(ElementType::C64),
            Self::Element(ElementType::F64) => Self::Element(ElementType::C128),
            other => Self::unsupported(format!("complex numbers of {other}")),
        }
    }

    /// Calls `visit` on each tensor and token in this type, in order, with no shape if it is unranked.
    pub fn leaves(&self, visit: &mut impl FnMut(ElementType, Option<&[usize]>)) -> Result<()> {
        match self {
            Self::Tensor(ty) | Self::Bounded { ty, .. } => visit(ty.element, Some(&ty.dims)),
            Self::Unranked(element) => visit(*element, None),
            Self::Tuple(parts) => return parts.iter().try_for_each(|part| part.leaves(visit)),
            Self::Function { .. } | Self::Element(_) => {
                return Err(invalid!("expected a tensor, a token or a tuple, found a {self}"));
            }
            Self::Unsupported(what) => return Err(unsupported!("{what} are not supported")),
        }
        Ok(())
    }

    pub fn leaf_count(&self) -> usize {
        match self {
            Self::Tuple(parts) => parts.iter().map(Self::leaf_count).sum(),
            _ => 1,
        }
    }

    /// The part of a tuple that `path` leads to, and the number of tensors before it.
    pub fn part_at(&self, path: &[usize]) -> Result<(&Self, usize)> {
        let (mut ty, mut before) = (self, 0);
        for &index in path {
            let parts: &[Self] = if let Self::Tuple(parts) = ty { parts } else { &[] };
            ty = parts.get(index).ok_or_else(|| invalid!("a {ty} has no element {index}"))?;
            before += parts[..index].iter().map(Self::leaf_count).sum::<usize>();
        }
        Ok((ty, before))
    }

    /// Whether one value could have both types.
    pub fn is_compatible(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bounded { ty, .. }, other) | (other, Self::Bounded { ty, .. }) => {
                Self::Tensor(ty.clone()).is_compatible(other)
            }
            (Self::Tensor(a), Self::Tensor(b)) => admits(a.element, Some(&a.dims), b),
            (Self::Tensor(ty), Self::Unranked(element)) | (Self::Unranked(element), Self::Tensor(ty)) => {
                ty.element == *element
            }
            (Self::Tuple(a), Self::Tuple(b)) => all_compatible(a.iter(), b.iter()),
            _ => self == other,
        }
    }

    pub fn check_size(&self, budget: &mut ExpansionLimit, depth: usize) -> Result<()> {
        budget.spend(depth)?;
        let (first, second): (&[Type], &[Type]) = match self {
            Self::Tuple(parts) => (parts, &[]),
            Self::Function { inputs, results } => (inputs, results),
            _ => return Ok(()),
        };
        first.iter().chain(second).try_for_each(|part| part.check_size(budget, depth + 1))
    }
}

/// Whether a tensor of type `ty` can stand where these elements and sizes are declared.
pub fn admits(element: ElementType, dims: Option<&[usize]>, ty: &TensorType) -> bool {
    let agree = |(&a, &b): (&usize, &usize)| a == b || a == UNKNOWN || b == UNKNOWN;
    element == ty.element
        && dims.is_none_or(|dims| dims.len() == ty.rank() && dims.iter().zip(&ty.dims).all(agree))
}

pub fn all_compatible<'t>(
    a: impl ExactSizeIterator<Item = &'t Type>,
    b: impl ExactSizeIterator<Item = &'t Type>,
) -> bool {
    a.len() == b.len() && a.zip(b).all(|(a, b)| a.is_compatible(b))
}

/// Prints as `a, b, c`.
pub fn join(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tensor(ty) | Self::Bounded { ty, .. } => {
                f.write_str(&ty.to_string().replace(&UNKNOWN.to_string(), "?"))
            }
            Self::Unranked(element) => write!(f, "tensor<*x{element}>"),
            Self::Tuple(parts) => write!(f, "tuple<{}>", join(parts.iter())),
            Self::Function { inputs, results } => {
                write!(f, "({}) -> ({})", join(inputs.iter()), join(results.iter()))
            }
            Self::Element(element) => element.fmt(f),
            Self::Unsupported(what) => write!(f, "<{what}>"),
        }
    }
}
