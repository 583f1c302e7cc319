//! Prints IR as StableHLO text that reads back to the same IR.
//!
//! A region of a loop or a branch is one call to a function that follows, since the IR passes arguments
//! where StableHLO captures. An op that StableHLO lacks is a custom call.

mod collectives;
mod constants;
mod entry;
mod listing;
mod ops;

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::{Computation, Function, Node, Value};

use crate::types::join;

pub use entry::CallingConvention;
pub use listing::Listing;

/// A module whose `@main` is `computation`.
pub fn print(computation: &Computation) -> String {
    whole(PrintedModule::default(), computation)
}

/// For XLA, which shows a program by turning it into HLO, where there are no CHLO ops. They are spelt as custom
/// calls, so the text is only to be looked at.
pub fn print_without_chlo(computation: &Computation) -> String {
    whole(PrintedModule { hides_chlo: true, ..PrintedModule::default() }, computation)
}

fn whole(mut module: PrintedModule, computation: &Computation) -> String {
    module.name(computation, "main");
    format!("module {{\n{}}}\n", functions(module))
}

/// The functions that `module` has named, and all that they call.
fn functions(mut module: PrintedModule) -> String {
    let mut text = String::new();
    let mut printed = 0;
    while let Some(function) = module.functions.get(printed).cloned() {
        let name = module.names[&function].clone();
        let visibility = if name == "main" { "public" } else { "private" };
        let printer = BodyPrinter { function: &function, depth: 0 };
        let (parameters, results) = (printer.parameters(), printer.types(function.results()));
        text += &format!("  func.func {visibility} @{name}({parameters}) -> ({results}) {{\n");
        text += &printer.body(&mut module, "return");
        text += "  }\n";
        printed += 1;
    }
    text
}

/// The functions that have been named, in that order. Equal functions are one.
#[derive(Default)]
struct PrintedModule {
    listing: Listing,
    functions: Vec<Computation>,
    names: FxHashMap<Computation, String>,
    taken: FxHashSet<String>,
    full_precision: bool,
    hides_chlo: bool,
}

impl PrintedModule {
    fn name(&mut self, function: &Computation, wanted: &str) -> String {
        if let Some(name) = self.names.get(function) {
            return name.clone();
        }
        let mut name = wanted.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            name.insert(0, '_');
        }
        // No wanted name has a dot, so this one is new.
        if !self.taken.insert(name.clone()) {
            name = format!("{name}.{}", self.functions.len());
        }
        self.functions.push(function.clone());
        self.names.insert(function.clone(), name.clone());
        name
    }

    fn symbol(&mut self, function: &Computation) -> String {
        format!("@{}", self.name(function, function.name()))
    }
}

/// A function's body, inside `depth` regions.
#[derive(Clone, Copy)]
struct BodyPrinter<'f> {
    function: &'f Function,
    depth: usize,
}

impl BodyPrinter<'_> {
    /// A region may not hide the names around it, so each depth has its own.
    fn value(self, value: Value) -> String {
        match self.depth {
            0 => format!("%{}", value.index()),
            depth => format!("%r{depth}_{}", value.index()),
        }
    }

    fn values(self, values: &[Value]) -> String {
        join(values.iter().map(|&value| self.value(value)))
    }

    fn types(self, values: &[Value]) -> String {
        join(values.iter().map(|&value| self.function.ty(value)))
    }

    fn parameters(self) -> String {
        let parameters = self.function.parameters().iter();
        join(parameters.map(|&value| format!("{}: {}", self.value(value), self.function.ty(value))))
    }

    fn indent(self) -> String {
        "  ".repeat(self.depth + 2)
    }

    fn node(self, module: &mut PrintedModule, node: &Node) -> String {
        let op = ops::NodePrinter { module, printer: self, node }.print();
        format!("{}{op}{}", assignment(&self.values(&node.results)), module.listing.location(node))
    }

    fn body(self, module: &mut PrintedModule, terminator: &str) -> String {
        let (mut text, indent) = (String::new(), self.indent());
        for node in self.function.nodes() {
            text += &format!("{indent}{}\n", self.node(module, node));
        }
        let results = self.function.results();
        text + &format!("{indent}{terminator}{}\n", typed(&self.values(results), &self.types(results)))
    }
}

fn assignment(results: &str) -> String {
    if results.is_empty() { String::new() } else { format!("{results} = ") }
}

/// The operands of a `return`.
fn typed(values: &str, types: &str) -> String {
    if values.is_empty() { String::new() } else { format!(" {values} : {types}") }
}
