//! Makes a compiled program into a C library that needs nothing, with its header.
//!
//! A [`Recipe`] settles the arguments, variables and sizes of each [`Entry`], which gives it one or more *programs* of
//! fixed shapes. All of them are compiled just as they would be to run them, into one image. A [`CLibrary`] wraps
//! that with glue: each entry's plain call and full call, the choice of a program,
//! the checks of the caller and the processor, the floating-point mode, and the way to threads, feeds and custom calls.
//!
//! Invariants:
//!
//! - Output depends on the program and the options alone.
//! - A program that was compiled with one build's header works with any build of the same signature. What else the
//!   header knows, it tells the library, which does not take it on trust.
//! - Text from the model reaches generated source only as an identifier of ours or inside a string literal.

#![forbid(unsafe_code)]

pub mod abi;
mod blame;
mod code;
mod data;
mod description;
mod entry;
mod files;
mod folder;
mod glue;
mod host;
mod ladder;
mod listing;
mod names;
mod package;
mod program;
mod programs;
mod recipe;
mod sizes;
mod target;
mod text;
mod triple;
mod types;

use wootz_ir::{Failure, Location};
use wootz_link::Index;
use wootz_llvm::System;

pub use entry::Entry;
pub use files::Files;
pub use folder::Exported;
pub use listing::{ListedArray, Listing};
pub use package::CMAKE_FUNCTION;
pub use recipe::{Generate, Recipe};
pub use sizes::{Formula, Size};
pub use target::Processor;

use crate::code::Object;
use crate::description::LibraryDescription;
use crate::entry::SettledEntry;
use crate::names::Names;
use crate::programs::Compiled;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
struct Options {
    pub names: Names,
    pub processor: Processor,
    /// Whether a callback ends the run with a status, rather than being refused.
    pub callbacks_fail: bool,
    /// Whether the code was compiled with profile counters.
    pub profile: bool,
}

pub struct CLibrary {
    description: LibraryDescription,
    object: Object,
}

impl CLibrary {
    fn new(entries: Vec<SettledEntry>, compiled: Compiled, options: Options) -> Result<Self> {
        let Compiled { code, joint, interfaces } = compiled;
        let stack_bytes = interfaces.iter().flatten().map(glue::stack_bytes).max().unwrap_or(0);
        let entries = entries.into_iter().zip(interfaces).collect();
        let (mut description, pool) =
            LibraryDescription::new(entries, &joint.allocations, stack_bytes, options)?;
        code::check_room(&description, pool.bytes.len())?;
        let object = glue::object(&description, &code, pool)?;
        description.stack_bytes = object.stack_bytes.unwrap_or(stack_bytes);
        Ok(Self { description, object })
    }

    /// The one object file that is the whole library.
    pub fn object(&self) -> &[u8] {
        &self.object.bytes
    }

    pub fn archive(&self) -> Vec<std::borrow::Cow<'_, [u8]>> {
        let index =
            if self.description.options.processor.system.is_apple() { Index::Bsd } else { Index::SystemV };
        wootz_link::archive(&self.object.bytes, &self.object.symbols, index)
    }

    /// An object file for the same processor with nothing in it, for build rules that expect more than one.
    pub fn empty_object(&self) -> Result<Vec<u8>> {
        glue::empty_object(self.description.options.processor)
    }

    pub fn header(&self) -> String {
        text::header(&self.description)
    }

    /// A Rust function for each entry.
    pub fn rust(&self) -> String {
        text::rust(&self.description)
    }

    /// The C functions that a program which links the library must define.
    pub fn needed_functions(&self) -> impl Iterator<Item = &str> {
        let LibraryDescription { entries, options, .. } = &self.description;
        let needs_entropy = entries.iter().any(|entry| entry.signature.takes_entropy)
            && options.processor.system == System::None;
        self.description.custom_calls().into_iter().chain(needs_entropy.then_some(glue::RANDOM_BYTES))
    }
}

/// The file's folder is left out, so that a library is the same wherever it is built.
fn located(location: &Location, text: &str) -> String {
    match location {
        Some(source) => {
            let file = source.file.rsplit('/').next().unwrap_or_default();
            format!("{file}:{}:{}: {text}", source.line, source.column)
        }
        None => text.into(),
    }
}
