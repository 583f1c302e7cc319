//! Printing for people.

use wootz_ir::{Computation, Function, Literal, Node, SourcePosition};

use super::{BodyPrinter, PrintedModule, constants, whole};

/// What to show of a program. The default is as [`print`](super::print) has it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Listing {
    /// Whether each op ends with the place that it came from.
    pub locations: bool,
    /// Whether constants too large to list are left out, which gives text that cannot be run.
    pub elides_constants: bool,
}

impl Listing {
    /// A module whose `@main` is `computation`.
    pub fn print(self, computation: &Computation) -> String {
        whole(PrintedModule { listing: self, ..PrintedModule::default() }, computation)
    }

    /// One of the nodes of `function`.
    pub fn print_node(self, function: &Function, node: &Node) -> String {
        BodyPrinter { function, depth: 0 }
            .node(&mut PrintedModule { listing: self, ..PrintedModule::default() }, node)
    }

    pub(super) fn location(self, node: &Node) -> String {
        match node.location.as_deref() {
            Some(SourcePosition { file, line, column, .. }) if self.locations => {
                format!(" loc({}:{line}:{column})", constants::string(file.as_bytes()))
            }
            _ => String::new(),
        }
    }

    pub(super) fn constant(self, literal: &Literal) -> String {
        if self.elides_constants && literal.ty().count() > constants::MAX_LISTED {
            format!("dense_resource<__elided__> : {}", literal.ty())
        } else {
            constants::dense(literal)
        }
    }
}
