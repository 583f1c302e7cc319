//! Makes a compiled program into a C library that needs nothing, with its header.
//!
//! A [`Recipe`] settles a function's arguments and variables, and has its computation compiled just
//! as it would be to run it. A [`CLibrary`] wraps that image with glue: the plain call, the full call,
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
mod code;
mod data;
mod files;
mod glue;
mod host;
mod names;
mod program;
mod recipe;
mod target;
mod text;
mod types;

use wootz_abi::Role;
use wootz_ir::{ElementType, Failure, Location, TensorType};
use wootz_plan::Interface;

pub use files::Files;
pub use recipe::{Exported, Generate, Recipe};
pub use target::Processor;

use crate::code::Code;
use crate::data::DataPool;
use crate::host::HostSite;
use crate::names::Names;
use crate::program::{CSignature, Exportable, Port};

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

/// One entry of the buffer table.
struct TableEntry {
    role: Role,
    ty: TensorType,
    name: Option<String>,
    /// Where among the library's data its first value is.
    initial: Option<usize>,
}

impl TableEntry {
    /// What the full call demands.
    fn alignment(&self) -> usize {
        if self.role == Role::Scratch { wootz_abi::ALIGNMENT } else { self.ty.element.real().bytes() }
    }
}

/// All that the glue, the header and the bindings must agree on.
struct LibraryDescription {
    options: Options,
    signature: CSignature,
    /// The caller's table: the arguments, the results and scratch.
    buffers: Vec<TableEntry>,
    /// Where among the library's data each constant is.
    constants: Vec<usize>,
    /// Where in scratch each allocation of workspaces is.
    workspaces: Vec<usize>,
    /// One for each host call.
    sites: Vec<HostSite>,
    /// What each status from the first check's on means.
    failures: Vec<String>,
    /// Empty unless the code is profiled.
    kernels: Vec<String>,
    /// The most that a call takes of any thread's stack, apart from the user's own functions.
    stack_bytes: usize,
}

impl LibraryDescription {
    fn scratch(&self) -> &TableEntry {
        self.buffers.last().expect("the table ends with scratch")
    }

    /// How far into the library's data the first values reach.
    fn first_values_end(&self) -> Option<usize> {
        self.buffers.iter().filter_map(|buffer| Some(buffer.initial? + buffer.ty.bytes())).max()
    }

    fn custom_calls(&self) -> Vec<&str> {
        let mut targets: Vec<_> = self.sites.iter().filter_map(HostSite::target).collect();
        targets.sort_unstable();
        targets.dedup();
        targets
    }
}

pub struct CLibrary {
    description: LibraryDescription,
    object: Vec<u8>,
}

impl CLibrary {
    /// `code` and `interface` are those of the program's computation, compiled with no donation.
    fn new(program: Exportable, code: &Code, interface: Interface, options: Options) -> Result<Self> {
        let mut failures: Vec<_> =
            interface.checks.iter().map(|check| located(&check.location, &check.message)).collect();
        let sites = interface.host_calls.iter().map(|call| HostSite::new(call, &options, &mut failures));
        let sites = sites.collect::<Result<_>>()?;
        let profiled = interface.kernels.iter().filter(|_| options.profile);
        let kernels = profiled.map(|kernel| located(&kernel.location, &kernel.name)).collect();

        let mut pool = DataPool::new();
        let (workspaces, scratch_bytes) = lay_out_scratch(&interface);
        let buffers = buffers(&program.signature, &interface, scratch_bytes, &mut pool);
        let constants = interface.constants.iter().map(|value| pool.add(value.bytes(), wootz_abi::ALIGNMENT));
        let (signature, constants) = (program.signature, constants.collect());
        let stack_bytes = glue::stack_bytes(&interface);
        let description = LibraryDescription {
            options,
            signature,
            buffers,
            constants,
            workspaces,
            sites,
            failures,
            kernels,
            stack_bytes,
        };
        let texts = pool.add_texts(description.failures.iter().chain(&description.kernels));
        pool.set_facts(abi::Facts {
            signature: description.signature.hash(),
            scratch_bytes: description.scratch().ty.bytes() as u64,
            num_counters: description.kernels.len() as u64,
            num_checks: description.failures.len() as u64,
            texts: texts as u64,
        });
        let object = glue::object(&description, code, pool)?;
        Ok(Self { description, object })
    }

    /// The one object file that is the whole library.
    pub fn object(&self) -> &[u8] {
        &self.object
    }

    pub fn archive(&self) -> Result<Vec<std::borrow::Cow<'_, [u8]>>> {
        wootz_link::archive(&self.object).map_err(Failure::internal)
    }

    /// An object file for the same processor with nothing in it, for build rules that expect more than one.
    pub fn empty_object(&self) -> Result<Vec<u8>> {
        glue::empty_object(self.description.options.processor)
    }

    pub fn header(&self) -> String {
        text::header(&self.description)
    }

    /// A Rust function over the full call.
    pub fn rust(&self) -> String {
        text::rust(&self.description)
    }

    /// The C functions that a program which links the library must define.
    pub fn custom_calls(&self) -> Vec<&str> {
        self.description.custom_calls()
    }
}

/// The caller's scratch holds the image's, and then its workspaces. Returns where those start, and the whole size.
fn lay_out_scratch(interface: &Interface) -> (Vec<usize>, usize) {
    let (mut starts, mut end) = (Vec::new(), 0usize);
    for allocation in interface.allocations.iter().filter(|allocation| allocation.role.is_temporary()) {
        let start = end.next_multiple_of(wootz_abi::ALIGNMENT);
        starts.extend((allocation.role != Role::Scratch).then_some(start));
        end = start + allocation.bytes_for(abi::MAX_WORKERS);
    }
    (starts, end)
}

fn buffers(
    signature: &CSignature,
    interface: &Interface,
    scratch_bytes: usize,
    pool: &mut DataPool,
) -> Vec<TableEntry> {
    let expected = (0..signature.arguments.len() + usize::from(signature.takes_entropy))
        .map(Role::Parameter)
        .chain((0..signature.results.len()).map(Role::Result))
        .chain((0..interface.constants.len()).map(Role::Constant))
        .chain([Role::Scratch]);
    let roles = interface.allocations.iter().map(|allocation| allocation.role);
    let roles = roles.take_while(|role| !matches!(role, Role::Workspaces { .. }));
    assert!(roles.eq(expected), "the glue fills the image's table in this order");

    let describe = |allocation: &wootz_abi::Allocation| {
        let (name, ty, initial) = match allocation.role {
            Role::Parameter(index) => {
                let Port { name, ty } = signature.arguments.get(index)?;
                (
                    name.clone(),
                    ty.clone(),
                    signature.variable(index).and_then(|variable| variable.initial.as_ref()),
                )
            }
            Role::Result(index) => {
                (signature.results[index].name.clone(), signature.results[index].ty.clone(), None)
            }
            Role::Scratch => (None, TensorType::new(ElementType::U8, &[scratch_bytes]), None),
            Role::Constant(_) | Role::Donated { .. } | Role::Workspaces { .. } => return None,
        };
        let initial = initial.map(|literal| pool.add(literal.bytes(), wootz_abi::ALIGNMENT));
        Some(TableEntry { role: allocation.role, ty, name, initial })
    };
    interface.allocations.iter().filter_map(describe).collect()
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
