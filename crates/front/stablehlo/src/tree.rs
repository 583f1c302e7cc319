//! The generic op tree that text and bytecode are both read into.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wootz_ir::Location;

use crate::attribute::Attributes;
use crate::types::Type;

/// Values are numbered across the file as they are defined, an op's results after all in its regions.
/// So a value comes from outside a region exactly if it is below the region's first.
pub type ValueId = usize;

/// Every kind of `return` has this name.
pub const RETURN: &str = "stablehlo.return";

#[derive(Debug, Default)]
pub struct Operation {
    /// As in text, with the dialect: `stablehlo.add`.
    pub name: String,
    pub operands: SmallVec<[ValueId; 3]>,
    pub results: Range<ValueId>,
    pub attributes: Attributes,
    pub regions: Vec<Region>,
    /// Where the op is in the file.
    pub offset: usize,
    /// An index into [`Tree::origins`].
    pub origin: usize,
}

/// One block: StableHLO has no branches.
#[derive(Debug, Default)]
pub struct Region {
    pub arguments: Range<ValueId>,
    pub operations: Vec<Operation>,
}

/// What an MLIR location says.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub name: Option<Arc<str>>,
    pub source: Location,
}

#[derive(Debug, Default)]
pub struct Tree {
    pub top_level: Vec<Operation>,
    /// The declared type of each value.
    pub types: Vec<Type>,
    pub origins: Vec<Origin>,
    /// The origins of block arguments, which name a function's parameters.
    pub argument_origins: FxHashMap<ValueId, usize>,
}

impl Tree {
    pub fn define(&mut self, types: impl IntoIterator<Item = Type>) -> Range<ValueId> {
        let first = self.types.len();
        self.types.extend(types);
        first..self.types.len()
    }

    pub fn types_of<'t>(&'t self, values: &'t [ValueId]) -> impl ExactSizeIterator<Item = &'t Type> + Clone {
        values.iter().map(|&value| &self.types[value])
    }
}

impl Drop for Region {
    /// Any thread may drop the deepest program, so this takes it apart without recursion.
    fn drop(&mut self) {
        while let Some(mut op) = self.operations.pop() {
            op.regions.iter_mut().for_each(|region| self.operations.append(&mut region.operations));
        }
    }
}

impl Region {
    /// Calls `visit` on every op inside, at any depth.
    pub fn walk<'r>(&'r self, visit: &mut impl FnMut(&'r Operation)) {
        for operation in &self.operations {
            visit(operation);
            operation.regions.iter().for_each(|region| region.walk(visit));
        }
    }

    /// The values from outside that the region uses, once for each use.
    pub fn captures(&self) -> Vec<ValueId> {
        let mut captures = Vec::new();
        self.walk(&mut |op| {
            captures.extend(op.operands.iter().filter(|&&value| value < self.arguments.start))
        });
        captures
    }
}
