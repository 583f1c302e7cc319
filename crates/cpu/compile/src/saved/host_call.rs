//! The messages for the ops that a host performs.

use std::collections::BTreeMap;

use prost::{Message, Oneof};
use wootz_artifact as artifact;
use wootz_artifact::wire::{self, Encodes, damaged, read_each, read_optional, read_required};
use wootz_ir as ir;

use crate::Result;

#[derive(Message)]
pub(super) struct HostCall {
    #[prost(message, repeated, tag = "1")]
    operands: Vec<wire::TensorType>,
    #[prost(message, repeated, tag = "2")]
    results: Vec<wire::TensorType>,
    #[prost(message, optional, tag = "3")]
    location: Option<wire::Location>,
    #[prost(oneof = "HostOp", tags = "4, 5, 6, 7, 8")]
    op: Option<HostOp>,
}

impl Encodes<artifact::HostCall> for HostCall {
    fn of(call: &artifact::HostCall) -> Self {
        Self {
            operands: Encodes::of_each(&call.operands),
            results: Encodes::of_each(&call.results),
            location: call.location.as_ref().map(Encodes::of),
            op: Some(Encodes::of(&call.op)),
        }
    }

    fn read(self) -> Result<artifact::HostCall> {
        Ok(artifact::HostCall {
            op: read_required(self.op)?,
            operands: read_each(self.operands)?,
            results: read_each(self.results)?,
            location: read_optional(self.location)?,
        })
    }
}

/// The ops of `calls` alone, as they would be saved.
pub(crate) fn encoded_ops(calls: &[artifact::HostCall]) -> Vec<u8> {
    let mut bytes = Vec::new();
    calls.iter().for_each(|call| HostOp::of(&call.op).encode(&mut bytes));
    bytes
}

#[derive(Oneof)]
enum HostOp {
    #[prost(message, tag = "4")]
    Infeed(Infeed),
    #[prost(message, tag = "5")]
    Outfeed(()),
    #[prost(message, tag = "6")]
    CustomCall(CustomCall),
    #[prost(message, tag = "7")]
    Rank(()),
    #[prost(message, tag = "8")]
    Exchange(Exchange),
}

#[derive(Message)]
struct Infeed {
    #[prost(message, repeated, tag = "1")]
    types: Vec<wire::TensorType>,
}

#[derive(Message)]
struct Exchange {
    #[prost(message, repeated, tag = "1")]
    routes: Vec<Route>,
}

impl Encodes<ir::Op> for HostOp {
    fn of(op: &ir::Op) -> Self {
        match op {
            ir::Op::Infeed { types } => Self::Infeed(Infeed { types: Encodes::of_each(types) }),
            ir::Op::Outfeed => Self::Outfeed(()),
            ir::Op::CustomCall(call) => Self::CustomCall(Encodes::of(&**call)),
            ir::Op::Rank => Self::Rank(()),
            ir::Op::Exchange(routes) => Self::Exchange(Exchange { routes: Encodes::of_each(&**routes) }),
            _ => unreachable!("it is no host call"),
        }
    }

    fn read(self) -> Result<ir::Op> {
        Ok(match self {
            Self::Infeed(Infeed { types }) => ir::Op::Infeed { types: read_each(types)? },
            Self::Outfeed(()) => ir::Op::Outfeed,
            Self::CustomCall(call) => ir::Op::CustomCall(call.read()?.into()),
            Self::Rank(()) => ir::Op::Rank,
            Self::Exchange(Exchange { routes }) => ir::Op::Exchange(read_each(routes)?),
        })
    }
}

/// The sizes of a shape, or the ranks of a group.
#[derive(Message)]
struct Numbers {
    #[prost(uint64, repeated, tag = "1")]
    items: Vec<u64>,
}

impl<List: FromIterator<usize> + AsRef<[usize]>> Encodes<List> for Numbers {
    fn of(list: &List) -> Self {
        Self { items: Encodes::of_each(list.as_ref()) }
    }

    fn read(self) -> Result<List> {
        read_each(self.items)
    }
}

#[derive(Message)]
struct Route {
    #[prost(oneof = "RouteKind", tags = "1, 2, 3, 4")]
    kind: Option<RouteKind>,
}

#[derive(Oneof)]
enum RouteKind {
    #[prost(message, tag = "1")]
    Stack(Groups),
    #[prost(message, tag = "2")]
    Deal(Groups),
    #[prost(message, tag = "3")]
    Sum(Groups),
    #[prost(message, tag = "4")]
    Send(Pairs),
}

#[derive(Message)]
struct Groups {
    #[prost(message, repeated, tag = "1")]
    groups: Vec<Numbers>,
}

#[derive(Message)]
struct Pairs {
    #[prost(message, repeated, tag = "1")]
    pairs: Vec<wire::Pair>,
}

impl Encodes<ir::Route> for Route {
    fn of(route: &ir::Route) -> Self {
        let encode = |groups: &ir::Groups| Groups { groups: Encodes::of_each(&**groups) };
        let kind = match route {
            ir::Route::Stack(groups) => RouteKind::Stack(encode(groups)),
            ir::Route::Deal(groups) => RouteKind::Deal(encode(groups)),
            ir::Route::Sum(groups) => RouteKind::Sum(encode(groups)),
            ir::Route::Send(pairs) => RouteKind::Send(Pairs { pairs: Encodes::of_each(&**pairs) }),
        };
        Self { kind: Some(kind) }
    }

    fn read(self) -> Result<ir::Route> {
        let read = |Groups { groups }| read_each::<Box<[usize]>, _>(groups);
        Ok(match self.kind.ok_or_else(damaged)? {
            RouteKind::Stack(groups) => ir::Route::Stack(read(groups)?),
            RouteKind::Deal(groups) => ir::Route::Deal(read(groups)?),
            RouteKind::Sum(groups) => ir::Route::Sum(read(groups)?),
            RouteKind::Send(Pairs { pairs }) => ir::Route::Send(read_each(pairs)?),
        })
    }
}

#[derive(Message)]
struct CustomCall {
    #[prost(string, tag = "1")]
    target: String,
    #[prost(message, repeated, tag = "2")]
    results: Vec<wire::TensorType>,
    #[prost(bool, tag = "3")]
    has_effects: bool,
    #[prost(message, repeated, tag = "4")]
    aliases: Vec<wire::Pair>,
    /// A dictionary's entries follow it in this one list, since they may nest deeper than messages can.
    #[prost(message, repeated, tag = "5")]
    attributes: Vec<NamedAttribute>,
    #[prost(message, repeated, tag = "6")]
    logical_dims: Vec<Numbers>,
}

#[derive(Message)]
struct NamedAttribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(oneof = "AttributeValue", tags = "2, 3, 4")]
    value: Option<AttributeValue>,
}

#[derive(Oneof)]
enum AttributeValue {
    #[prost(bytes, tag = "2")]
    Bytes(Vec<u8>),
    #[prost(message, tag = "3")]
    Literal(wire::Literal),
    /// The number of its entries.
    #[prost(uint64, tag = "4")]
    Dictionary(u64),
}

impl Encodes<ir::CustomCall> for CustomCall {
    fn of(call: &ir::CustomCall) -> Self {
        Self {
            target: call.target.clone(),
            results: Encodes::of_each(&call.results),
            has_effects: call.has_effects,
            aliases: Encodes::of_each(&call.aliases),
            attributes: flattened(&call.attributes),
            logical_dims: Encodes::of_each(&call.logical_dims),
        }
    }

    fn read(self) -> Result<ir::CustomCall> {
        Ok(ir::CustomCall {
            target: self.target,
            results: read_each(self.results)?,
            has_effects: self.has_effects,
            aliases: read_each(self.aliases)?,
            attributes: nested(self.attributes)?,
            logical_dims: read_each(self.logical_dims)?,
        })
    }
}

fn flattened(attributes: &BTreeMap<String, ir::Attribute>) -> Vec<NamedAttribute> {
    let (mut list, mut pending) = (Vec::new(), Vec::from_iter(attributes.iter().rev()));
    while let Some((name, attribute)) = pending.pop() {
        let value = match attribute {
            ir::Attribute::Bytes(bytes) => AttributeValue::Bytes(bytes.clone()),
            ir::Attribute::Literal(literal) => AttributeValue::Literal(Encodes::of(literal)),
            ir::Attribute::Dictionary(entries) => {
                pending.extend(entries.iter().rev());
                AttributeValue::Dictionary(Encodes::of(&entries.len()))
            }
        };
        list.push(NamedAttribute { name: name.clone(), value: Some(value) });
    }
    list
}

/// Reads from the end, so that a dictionary finds its entries on top of those that are done.
fn nested(list: Vec<NamedAttribute>) -> Result<BTreeMap<String, ir::Attribute>> {
    let mut done = Vec::new();
    for NamedAttribute { name, value } in list.into_iter().rev() {
        let attribute = match value.ok_or_else(damaged)? {
            AttributeValue::Bytes(bytes) => ir::Attribute::Bytes(bytes),
            AttributeValue::Literal(literal) => ir::Attribute::Literal(literal.read()?),
            AttributeValue::Dictionary(count) => {
                let first = done.len().checked_sub(count.read()?).ok_or_else(damaged)?;
                ir::Attribute::Dictionary(done.drain(first..).collect())
            }
        };
        done.push((name, attribute));
    }
    Ok(done.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_reads_back(op: ir::Op) {
        let call = artifact::HostCall { op, operands: Vec::new(), results: Vec::new(), location: None };
        let message: HostCall = wire::decode(&HostCall::of(&call).encode_to_vec()).unwrap();
        assert_eq!(message.read().unwrap().op, call.op);
    }

    #[test]
    fn attributes_may_nest_deeper_than_messages() {
        let level = |inner, depth: u8| {
            BTreeMap::from([
                ("a".into(), ir::Attribute::Bytes(vec![depth])),
                ("b".into(), ir::Attribute::Dictionary(inner)),
                ("c".into(), ir::Attribute::Literal(ir::Literal::scalar(depth))),
            ])
        };
        let call = ir::CustomCall {
            target: "deep".into(),
            results: vec![ir::TensorType::new(ir::ElementType::Bf16, &[2, 3])],
            has_effects: true,
            aliases: vec![(1, 0)],
            attributes: (0..200).fold(BTreeMap::new(), level),
            logical_dims: vec![[3, 2][..].into(), ir::Dims::new()],
        };
        assert_reads_back(ir::Op::CustomCall(call.into()));
    }

    #[test]
    fn every_route_reads_back() {
        let groups = ir::Groups::from([[0, 2].into(), [3, 1].into()]);
        let routes = [ir::Route::Stack, ir::Route::Deal, ir::Route::Sum].map(|route| route(groups.clone()));
        assert_reads_back(ir::Op::Exchange(
            [&routes[..], &[ir::Route::Send([(0, 1), (2, 0)].into())]].concat().into(),
        ));
    }
}
