//! The source that comes with a library: its header, its C++ class and its Rust function.

mod class;
mod header;
mod javascript;
mod rust;

pub use header::header;
pub use javascript::JavaScript;
pub use rust::rust;

use crate::description::EntryDescription;
use crate::names::{Namer, stem};
use crate::program::Port;
use crate::{Size, types};

const BASICS: &str = include_str!("../../include/common.h");
const LINKED: &str = include_str!("../../include/linked.h");
const STATE: &str = include_str!("../../include/state.h");
const COMPLEX: &str = include_str!("../../include/complex.h");
const POOL: &str = include_str!("../../include/pool.h");
const CLASS: &str = include_str!("../../include/class.h");
const FITTED: &str = include_str!("../../include/fitted.h");

/// The parts that are the same in every header that has them.
pub const COMMON: [&str; 7] = [BASICS, LINKED, STATE, COMPLEX, POOL, CLASS, FITTED];

/// A parameter of the plain call.
struct PlainParameter<'d> {
    slot: &'d Port,
    is_result: bool,
    /// `arg0` or `result0`.
    position: String,
    /// `arg_x` or `result_y`, or else the position. The prefix keeps it from being a keyword or a macro.
    identifier: String,
}

/// The arguments and then the results.
fn labelled(entry: &EntryDescription) -> Vec<PlainParameter<'_>> {
    let (signature, mut namer, mut all) = (&entry.signature, Namer::new([""]), Vec::new());
    for (prefix, slots) in [("arg", &signature.arguments), ("result", &signature.results)] {
        for (index, slot) in slots.iter().enumerate() {
            let position = format!("{prefix}{index}");
            let says_more = |stem: &String| *stem != position && stem != prefix;
            let identifier = match slot.name.as_deref().and_then(stem).filter(says_more) {
                Some(stem) => namer.claim(&format!("{prefix}_{stem}")),
                None => position.clone(),
            };
            all.push(PlainParameter { slot, is_result: prefix == "result", position, identifier });
        }
    }
    all
}

/// The initialiser of a `wootz_caller`.
fn caller(entry: &EntryDescription, scratch_bytes: &str, is_plain: bool) -> String {
    let (signature, counters) = (entry.hash, entry.kernels.len());
    format!("{{{signature:#x}u, {scratch_bytes}, {counters}, {}}}", u8::from(is_plain))
}

/// `f32[N, 3]`.
fn shape(port: &Port, sizes: &[Size]) -> String {
    let names = Vec::from_iter(sizes.iter().map(|size| size.name.clone()));
    format!("{}[{}]", types::code(port.ty.element).0.to_lowercase(), lengths(port, &names).join(", "))
}

/// An expression for the length of each axis, given one for each size.
fn lengths(port: &Port, sizes: &[String]) -> Vec<String> {
    let axes = port.formulas.iter().zip(&port.ty.dims);
    axes.map(|(formula, fixed)| formula.map_or(fixed.to_string(), |it| it.text(&sizes[it.size as usize])))
        .collect()
}

fn join(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// Each item, and a newline after it.
fn lines(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| item + "\n").collect()
}

/// A C string literal of only printable ASCII. A question mark is escaped, since it could start a trigraph.
fn quoted(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}
