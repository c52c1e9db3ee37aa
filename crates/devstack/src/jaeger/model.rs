//! The messages of Jaeger's `api_v2` protocol, with only the fields that we send.

use prost::{Enumeration, Message};

#[derive(Message)]
pub struct PostSpansRequest {
    #[prost(message, tag = "1")]
    pub batch: Option<Batch>,
}

#[derive(Message)]
pub struct Batch {
    #[prost(message, repeated, tag = "1")]
    pub spans: Vec<Span>,
    #[prost(message, tag = "2")]
    pub service: Option<Service>,
}

#[derive(Message)]
pub struct Service {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "2")]
    pub tags: Vec<Tag>,
}

#[derive(Message)]
pub struct Span {
    #[prost(bytes, tag = "1")]
    pub trace_id: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub span_id: Vec<u8>,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(message, repeated, tag = "4")]
    pub references: Vec<Reference>,
    #[prost(message, tag = "6")]
    pub start: Option<Time>,
    #[prost(message, tag = "7")]
    pub duration: Option<Time>,
    #[prost(message, repeated, tag = "8")]
    pub tags: Vec<Tag>,
    #[prost(message, repeated, tag = "9")]
    pub logs: Vec<Log>,
}

#[derive(Message)]
pub struct Reference {
    #[prost(bytes, tag = "1")]
    pub trace_id: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub span_id: Vec<u8>,
    #[prost(enumeration = "Relation", tag = "3")]
    pub relation: i32,
}

#[derive(Clone, Copy, Debug, Enumeration)]
pub enum Relation {
    ChildOf = 0,
    FollowsFrom = 1,
}

#[derive(Message)]
pub struct Log {
    #[prost(message, tag = "1")]
    pub time: Option<Time>,
    #[prost(message, repeated, tag = "2")]
    pub fields: Vec<Tag>,
}

#[derive(Message)]
pub struct Tag {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(enumeration = "TagType", tag = "2")]
    pub holds: i32,
    #[prost(string, tag = "3")]
    pub text: String,
    #[prost(bool, tag = "4")]
    pub flag: bool,
    #[prost(int64, tag = "5")]
    pub integer: i64,
    #[prost(double, tag = "6")]
    pub float: f64,
}

#[derive(Clone, Copy, Debug, Enumeration)]
pub enum TagType {
    Text = 0,
    Flag = 1,
    Integer = 2,
    Float = 3,
}

/// Protobuf's `Timestamp` and `Duration`, which are the same on the wire.
#[derive(Message)]
pub struct Time {
    #[prost(uint64, tag = "1")]
    pub seconds: u64,
    #[prost(uint64, tag = "2")]
    pub nanos: u64,
}
