//! Decides how each node is lowered, and where each value lives.
//!
//! ```text
//! %1 = reduce(%x, max)        Reduction   in memory
//! %2 = broadcast(%1)          View        inlined: it only changes the index that %3 reads
//! %3 = subtract(%x, %2)       Formula     inlined: it has one reader
//! %4 = exponential(%3)        Formula     in memory: it has two, and costs more than a store and a load
//! ```
//!
//! `choose` goes from producers to users, and takes the cheapest of a node's candidates. `placement` then goes back,
//! so that it knows how each value is read. Later passes look the answers up, and never work them out again.

mod choose;
mod expense;
mod narrow;
mod placement;
mod product;
mod ranking;
mod reduction;
mod strided;
mod uses;
mod widening;

use wootz_ir::{Definition, Dims, Function, Node, Op, Value};
use wootz_routines::Routine;
use wootz_vir::Cycles;

pub(crate) use self::product::{Computed, Product};
pub use self::reduction::Combine;
pub(crate) use self::reduction::{Regrouping, Terms, identities};
pub(crate) use self::strided::Strided;
pub(crate) use self::uses::{Uses, overwritten, updated_parameter};
use crate::Storage;
use crate::setting::Setting;
use crate::steps::Boundary;

pub(crate) enum Lowering {
    /// Needs no code: a constant, a token, or a transpose that the kernel before it writes.
    Given,
    /// Each result has the bytes of the operand in its place.
    Alias,
    /// Only changes indices.
    View,
    /// Any element can be computed alone, at this cost.
    Formula(Cycles),
    /// Small, and written out element by element.
    Straight,
    /// A concatenation, each of whose operands is written to its place. Or a pad, whose border is written apart.
    Parts,
    /// One that is only a part of the concatenation at node `outer`, and writes its own parts to their places in that.
    InnerParts {
        outer: usize,
    },
    /// An update of a slice, in place. One that reads what it overwrites is staged: stored whole first.
    Update {
        is_staged: bool,
    },
    Scatter,
    Scan,
    /// A reduction with a loop nest of its own.
    Reduction(Box<Reducer>),
    Routine(Box<RoutineCall>),
    /// A loop, a branch or a call. A loop's stacked state is written whole, so it need not start as its operand.
    Control {
        stacked: Vec<usize>,
    },
    Host,
    Check,
}

pub(crate) struct Reducer {
    pub terms: Terms,
    pub results: Vec<Strided>,
    /// Without it, the terms are taken in order.
    pub regrouping: Option<Regrouping>,
}

pub(crate) struct RoutineCall {
    pub routine: Routine,
    pub operands: Vec<Strided>,
    pub results: Vec<Strided>,
    pub product: Option<Product>,
}

impl RoutineCall {
    /// An operand that is not taken as a buffer.
    pub fn computed(&self, operand: usize) -> Option<&Computed> {
        self.product.as_ref()?.computed[operand].as_ref()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    /// Computed by each of its readers.
    Inline,
    Registers,
    Memory,
}

/// What is decided for one value.
#[derive(Clone, Copy)]
struct Home {
    placement: Placement,
    /// Whether something needs it as a whole buffer.
    is_stored: bool,
    /// The value whose bytes it shares.
    owner: Value,
}

/// The decisions for one function.
pub(crate) struct Lowered<'f> {
    pub function: &'f Function,
    pub setting: Setting,
    pub uses: Uses,
    lowerings: Vec<Lowering>,
    homes: Vec<Home>,
}

impl<'f> Lowered<'f> {
    pub fn new(function: &'f Function, boundary: &Boundary, setting: Setting) -> Self {
        let home = |owner| Home { placement: Placement::Memory, is_stored: false, owner };
        let (uses, homes) = (Uses::of(function), function.values().map(home).collect());
        let mut lowered = Self { function, setting, uses, lowerings: Vec::new(), homes };
        let expenses = lowered.choose(boundary);
        lowered.place(&expenses, boundary);
        lowered
    }

    pub fn node(&self, position: usize) -> &'f Node {
        &self.function.nodes()[position]
    }

    pub fn lowering(&self, node: usize) -> &Lowering {
        &self.lowerings[node]
    }

    pub fn placement(&self, value: Value) -> Placement {
        self.homes[value.index()].placement
    }

    pub fn is_stored(&self, value: Value) -> bool {
        self.homes[value.index()].is_stored
    }

    pub fn owner(&self, value: Value) -> Value {
        self.homes[value.index()].owner
    }

    pub fn storage(&self, value: Value) -> Storage {
        Storage::new(self.owner(value).index())
    }

    pub fn storages(&self, values: &[Value]) -> Vec<Storage> {
        values.iter().map(|&value| self.storage(value)).collect()
    }

    /// The values that a node's code writes, which may be the transposes of its results.
    pub fn written(&self, node: usize) -> Vec<Value> {
        let bases = |results: &[Strided]| results.iter().map(|result| result.base).collect();
        match self.lowering(node) {
            Lowering::Reduction(reducer) => bases(&reducer.results),
            Lowering::Routine(call) => bases(&call.results),
            &Lowering::InnerParts { outer } => self.written(outer),
            _ => self.node(node).results.to_vec(),
        }
    }

    /// Whether a value is a concatenation that has no memory of its own.
    pub fn is_inner_part(&self, value: Value) -> bool {
        matches!(self.function.definition(value), Definition::Result { node, .. }
            if matches!(self.lowering(node), Lowering::InnerParts { .. }))
    }

    /// Where the result of a concatenation starts in the value that it [writes](Self::written).
    pub fn corner(&self, node: usize) -> Dims {
        let result = self.node(node).results[0];
        let Lowering::InnerParts { outer } = *self.lowering(node) else {
            return self.function.ty(result).dims.iter().map(|_| 0).collect();
        };
        let (mut corner, Node { op, operands, .. }) = (self.corner(outer), self.node(outer));
        if let Op::Concatenate { axis } = *op {
            let before = operands.iter().take_while(|&&part| part != result);
            corner[axis] += before.map(|&part| self.function.ty(part).dims[axis]).sum::<usize>();
        }
        corner
    }

    /// Whether a value is a transpose that the kernel of its operand writes.
    fn is_written_transposed(&self, value: Value) -> bool {
        let transpose = self.function.producer(value).filter(|node| matches!(node.op, Op::Transpose { .. }));
        transpose.is_some_and(|transpose| match self.function.definition(transpose.operands[0]) {
            Definition::Result { node, .. } => self.written(node).contains(&value),
            Definition::Parameter(_) => false,
        })
    }
}

fn changes_width(function: &Function, node: &Node) -> bool {
    let (from, to) = (function.ty(node.operands[0]).element, function.ty(node.results[0]).element);
    matches!(node.op, Op::Bitcast(_)) && (from.bits() != to.bits() || from.is_complex() || to.is_complex())
}

/// Whether a node reads its operands at the row-major position of the element that it computes.
pub(crate) fn keeps_index(function: &Function, node: &Node) -> bool {
    match node.op {
        Op::Reshape { .. } | Op::Barrier => true,
        Op::Bitcast(_) => !changes_width(function, node),
        ref op => op.is_elementwise(),
    }
}
