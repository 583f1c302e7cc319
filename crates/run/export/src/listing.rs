//! What an entry says of its buffers to a caller that has no header, such as `wootz.load`.
//!
//! It is a protobuf message among the library's data, so later versions can add to it.

use prost::Message;
use wootz_ir::ElementType;

use crate::description::EntryDescription;
use crate::program::Port;
use crate::sizes::Formula;
use crate::types;

#[derive(Clone, Message)]
pub struct Listing {
    /// What follows the library's name in the entry's, if anything does.
    #[prost(string, optional, tag = "1")]
    pub entry: Option<String>,
    #[prost(string, repeated, tag = "2")]
    pub sizes: Vec<String>,
    #[prost(uint64, repeated, tag = "3")]
    pub bounds: Vec<u64>,
    #[prost(message, repeated, tag = "4")]
    pub inputs: Vec<ListedArray>,
    #[prost(message, repeated, tag = "5")]
    pub variables: Vec<ListedArray>,
    /// The results, but for the next values of the variables, which follow them in the table.
    #[prost(message, repeated, tag = "6")]
    pub outputs: Vec<ListedArray>,
    /// Whether the last variable is the state of random ops.
    #[prost(bool, tag = "7")]
    pub is_random: bool,
}

#[derive(Clone, Message)]
pub struct ListedArray {
    #[prost(string, optional, tag = "1")]
    pub name: Option<String>,
    /// XLA's number for it.
    #[prost(uint32, tag = "2")]
    element: u32,
    #[prost(message, repeated, tag = "3")]
    pub axes: Vec<ListedAxis>,
    /// For a variable that is written, the result with its next value.
    #[prost(uint64, optional, tag = "4")]
    pub next: Option<u64>,
    /// How far after the entry's facts a variable's first value is.
    #[prost(uint64, optional, tag = "5")]
    pub initial: Option<u64>,
}

#[derive(Clone, Message)]
pub struct ListedAxis {
    /// At the bounds.
    #[prost(uint64, tag = "1")]
    pub length: u64,
    #[prost(message, optional, tag = "2")]
    pub formula: Option<Formula>,
}

impl Listing {
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::decode(bytes).ok()
    }

    pub(crate) fn bytes_of(entry: &EntryDescription) -> Vec<u8> {
        let signature = &entry.signature;
        let (inputs, variables) = signature.arguments.split_at(signature.inputs());
        let variable = |(index, port): (usize, &Port)| ListedArray {
            next: signature.variables[index].next.map(|next| next as u64),
            initial: entry.buffers[inputs.len() + index].initial.map(|distance| distance as u64),
            ..ListedArray::of(port)
        };
        let written = signature.variables.iter().filter(|variable| variable.next.is_some()).count();
        let listing = Self {
            entry: entry.suffix.clone(),
            sizes: signature.sizes.iter().map(|size| size.name.clone()).collect(),
            bounds: signature.sizes.iter().map(|size| size.bound as u64).collect(),
            inputs: inputs.iter().map(ListedArray::of).collect(),
            variables: variables.iter().enumerate().map(variable).collect(),
            outputs: signature.results[..signature.results.len() - written]
                .iter()
                .map(ListedArray::of)
                .collect(),
            is_random: signature.is_random,
        };
        listing.encode_to_vec()
    }
}

impl ListedArray {
    fn of(Port { name, ty, formulas }: &Port) -> Self {
        let axes = ty
            .dims
            .iter()
            .zip(formulas)
            .map(|(&length, &formula)| ListedAxis { length: length as u64, formula });
        Self {
            name: name.clone(),
            element: types::code(ty.element).1,
            axes: axes.collect(),
            next: None,
            initial: None,
        }
    }

    /// `None` for one that only a later version knows.
    pub fn element_type(&self) -> Option<ElementType> {
        types::CODES.iter().find(|code| code.2 == self.element).map(|code| code.0)
    }
}
