//! What flows along an edge.

use std::rc::Rc;

use wootz_ir::analysis::Range;
use wootz_ir::{ElementType, Literal, TensorType};

use crate::types::PartialShape;

/// A value of the IR that is being built.
pub(crate) type Id = wootz_ir::Value;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Tensor(Id),
    Bounded(Rc<Bounded>),
    /// A tensor that is part of each item of a list, or of a list of lists.
    Stacked(Stacked),
    /// The handle of a resource.
    Handle(usize),
    /// A TF1 variable, which is read by whichever node takes it as a tensor.
    Reference(usize),
    /// Constant strings, which serve as messages.
    Text(Rc<str>),
    Message(Rc<Message>),
    List(Rc<List>),
    Optional(Rc<Optional>),
    /// Nothing that will be looked at, so it can stand beside any other value. It is zeros if a type is given.
    Undefined(Option<TensorType>),
}

pub(crate) const UNDEFINED: Value = Value::Undefined(None);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stacked {
    /// It has one leading axis for each list around it, which may be longer than that list.
    pub buffer: Id,
    pub depth: usize,
    /// What every item that was written is known to be. The gradient of a loop keeps shapes in lists.
    pub uniform: Option<Literal>,
    /// The range of each element of those items, if they may be shapes.
    pub ranges: Option<Rc<[Range]>>,
}

impl Stacked {
    /// Items of which nothing is known.
    pub(crate) fn new(buffer: Id, depth: usize) -> Self {
        Self { buffer, depth, uniform: None, ranges: None }
    }
}

/// A tensor with an axis whose size a run decides. In a list, each of its parts is stacked.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Bounded {
    pub buffer: Value,
    /// An `i32` for each axis that is bounded.
    pub lengths: Vec<Option<Value>>,
}

impl Bounded {
    /// What would have to be known for its shape to be fixed.
    pub(crate) fn unknowns(&self) -> impl Iterator<Item = Id> {
        self.lengths.iter().filter_map(|length| match length {
            &Some(Value::Tensor(id) | Value::Stacked(Stacked { buffer: id, .. })) => Some(id),
            _ => None,
        })
    }
}

/// A string with tensors in it, which can only be printed.
#[derive(Debug, PartialEq)]
pub(crate) struct Message {
    /// Each after the text that leads to it.
    pub tensors: Vec<(String, Value)>,
    pub end: String,
    /// How many elements are shown at each end of an axis. All are if it is negative.
    pub summarize: i64,
}

/// A TensorList, or the state of a TensorArray or a stack.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct List {
    /// An `i32`.
    pub length: Value,
    /// One item, with each of its tensors stacked. It is undefined until an item is written.
    pub items: Value,
    /// Absent if the items are not tensors.
    pub element: Option<ElementType>,
    /// The shape that is declared for an item.
    pub shape: PartialShape,
    /// A bound on the length at this point of the program.
    pub most: usize,
    /// The length beyond which pushing fails.
    pub limit: Option<usize>,
    /// Whether an item may never have been written, and so be zeros.
    pub has_gaps: bool,
    /// Whether the buffers may hold old items beyond the end, rather than zeros.
    pub was_popped: bool,
}

impl List {
    /// A list with no item written.
    pub(crate) fn new(length: Value, most: usize, element: Option<ElementType>, shape: PartialShape) -> Self {
        Self {
            length,
            items: UNDEFINED,
            element,
            shape,
            most,
            limit: None,
            has_gaps: false,
            was_popped: false,
        }
    }
}

/// TensorFlow's Optional, or the state of a variable, which is present once it is initialised.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Optional {
    pub is_present: Value,
    /// Empty if it is known to be absent.
    pub parts: Vec<Value>,
}

impl From<wootz_ir::Tensor<'_>> for Value {
    fn from(tensor: wootz_ir::Tensor) -> Self {
        Self::Tensor(tensor.value())
    }
}

impl From<Bounded> for Value {
    fn from(bounded: Bounded) -> Self {
        Self::Bounded(bounded.into())
    }
}

impl From<List> for Value {
    fn from(list: List) -> Self {
        Self::List(list.into())
    }
}

impl From<Optional> for Value {
    fn from(optional: Optional) -> Self {
        Self::Optional(optional.into())
    }
}

impl Value {
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Tensor(_) | Self::Bounded(_) | Self::Stacked(_) => "a tensor",
            Self::Handle(_) => "the handle of a resource",
            Self::Reference(_) => "a reference to a variable",
            Self::Text(_) | Self::Message(_) => "a string",
            Self::List(_) => "a TensorList",
            Self::Optional(_) => "an Optional",
            Self::Undefined(_) => "an undefined value",
        }
    }

    pub(crate) fn is_variant(&self) -> bool {
        matches!(self, Self::List(_) | Self::Optional(_))
    }

    /// How deeply lists and Optionals nest in it.
    pub(crate) fn nesting(&self) -> usize {
        match self {
            Self::List(list) => 1 + list.items.nesting(),
            Self::Optional(optional) => 1 + optional.parts.iter().map(Self::nesting).max().unwrap_or(0),
            _ => 0,
        }
    }

    /// This value, with everything in it that has no parts of its own replaced.
    pub(crate) fn map(&self, replace: &mut impl FnMut(&Self) -> Self) -> Self {
        match self {
            Self::List(list) => {
                List { length: list.length.map(replace), items: list.items.map(replace), ..List::clone(list) }
                    .into()
            }
            Self::Optional(optional) => Optional {
                is_present: optional.is_present.map(replace),
                parts: optional.parts.iter().map(|part| part.map(replace)).collect(),
            }
            .into(),
            Self::Bounded(bounded) => Bounded {
                buffer: replace(&bounded.buffer),
                lengths: bounded.lengths.iter().map(|length| length.as_ref().map(&mut *replace)).collect(),
            }
            .into(),
            leaf => replace(leaf),
        }
    }
}
