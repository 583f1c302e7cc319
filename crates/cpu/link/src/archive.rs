//! Static libraries.

use std::borrow::Cow;

const MAGIC: &str = "!<arch>\n";
const HEADER_BYTES: usize = 60;

/// How an archive lists its symbols.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Index {
    /// Windows' linkers read this one too.
    SystemV,
    /// For Apple's, which know a C name with an underscore before it.
    Bsd,
}

/// The pieces of a static library whose one member is `object`, which defines the C functions `symbols`. It records no
/// time and no owner.
pub fn archive<'o>(object: &'o [u8], symbols: &[String], index: Index) -> Vec<Cow<'o, [u8]>> {
    let (front, padding) = match index {
        Index::SystemV => (system_v(symbols, object.len()), &b"\n"[..object.len() % 2]),
        Index::Bsd => {
            let size = object.len().next_multiple_of(8);
            (bsd(symbols, size), &[0; 8][..size - object.len()])
        }
    };
    vec![MAGIC.as_bytes().into(), front.into(), object.into(), padding.into()]
}

fn header(name: &str, size: usize) -> Vec<u8> {
    format!("{name:16}{:<12}{:<6}{:<6}{:<8}{size:<10}`\n", 0, 0, 0, 644).into()
}

/// The index is the number of symbols, the offset of each one's member, and their names.
fn system_v(symbols: &[String], object_bytes: usize) -> Vec<u8> {
    let mut names = Vec::from_iter(symbols.iter().flat_map(|name| name.bytes().chain([0])));
    // Members start at even offsets.
    names.resize(names.len().next_multiple_of(2), 0);
    let size = 4 + 4 * symbols.len() + names.len();
    let [count, member] =
        [symbols.len(), MAGIC.len() + HEADER_BYTES + size].map(|n| (n as u32).to_be_bytes());
    [header("/", size), count.into(), member.repeat(symbols.len()), names, header("model.o/", object_bytes)]
        .concat()
}

/// The index is a list of the offsets of each symbol's name and member, and the names, each after its size.
fn bsd(symbols: &[String], object_bytes: usize) -> Vec<u8> {
    // A name follows its header. At this length, the contents start at a multiple of 8.
    const NAME_BYTES: usize = 12;
    let header = |name: &str, size| {
        [header(&format!("#1/{NAME_BYTES}"), NAME_BYTES + size), format!("{name:\0<NAME_BYTES$}").into()]
            .concat()
    };
    let word = |number: usize| (number as u32).to_le_bytes().to_vec();
    let (mut names, mut starts) = (Vec::new(), Vec::new());
    for name in symbols {
        starts.push(names.len());
        names.extend(format!("_{name}\0").bytes());
    }
    names.resize(names.len().next_multiple_of(8), 0);
    let size = 8 + 8 * symbols.len() + names.len();
    let member = MAGIC.len() + HEADER_BYTES + NAME_BYTES + size;
    let list = Vec::from_iter(starts.into_iter().flat_map(|start| [start, member]).flat_map(word));
    [
        header("__.SYMDEF", size),
        word(list.len()),
        list,
        word(names.len()),
        names,
        header("model.o", object_bytes),
    ]
    .concat()
}
