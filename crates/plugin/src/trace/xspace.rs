//! The parts of XLA's `xplane.proto` that our traces use.

use std::collections::BTreeMap;

use prost::Message;

#[derive(Message)]
pub struct Space {
    #[prost(message, repeated, tag = "1")]
    pub planes: Vec<Plane>,
}

#[derive(Message)]
pub struct Plane {
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, repeated, tag = "3")]
    pub lines: Vec<Line>,
    #[prost(btree_map = "int64, message", tag = "4")]
    pub event_kinds: BTreeMap<i64, Kind>,
    #[prost(btree_map = "int64, message", tag = "5")]
    pub stat_kinds: BTreeMap<i64, Kind>,
}

/// Events that nest, and otherwise do not overlap.
#[derive(Message)]
pub struct Line {
    #[prost(int64, tag = "1")]
    pub id: i64,
    #[prost(string, tag = "2")]
    pub name: String,
    /// Since 1970.
    #[prost(int64, tag = "3")]
    pub timestamp_ns: i64,
    #[prost(message, repeated, tag = "4")]
    pub events: Vec<Event>,
}

#[derive(Message)]
pub struct Event {
    #[prost(int64, tag = "1")]
    pub kind: i64,
    /// From the line's timestamp.
    #[prost(int64, optional, tag = "2")]
    pub offset_ps: Option<i64>,
    #[prost(int64, tag = "3")]
    pub duration_ps: i64,
    #[prost(message, repeated, tag = "4")]
    pub stats: Vec<Stat>,
}

/// `XEventMetadata` and `XStatMetadata`, which start alike.
#[derive(Clone, PartialEq, Message)]
pub struct Kind {
    #[prost(int64, tag = "1")]
    pub id: i64,
    #[prost(string, tag = "2")]
    pub name: String,
}

#[derive(Clone, Message)]
pub struct Stat {
    #[prost(int64, tag = "1")]
    pub kind: i64,
    /// The kind of stat whose name is the text.
    #[prost(uint64, optional, tag = "7")]
    pub text: Option<u64>,
}
