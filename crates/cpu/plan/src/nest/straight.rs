//! Straight-line code, which is a nest with no loops.

use wootz_ir::{TensorType, Value};

use super::element::Elements;
use super::loaded;
use crate::expr::all_positions;
use crate::fusion::{Piece, Work};
use crate::lowering::Lowered;
use crate::setting::Setting;
use crate::{Expr, ExprId, Exprs, Index, Storage};

/// Code with no loops. Every load comes before every store.
#[derive(Clone, Debug)]
pub struct Straight {
    pub exprs: Exprs,
    pub tensors: Vec<SmallTensor>,
}

#[derive(Clone, Debug)]
pub struct SmallTensor {
    pub elements: Vec<ExprId>,
    pub packing: Packing,
    /// Without one, the tensor is left in registers.
    pub destination: Option<Destination>,
}

#[derive(Clone, Debug)]
pub struct Destination {
    pub storage: Storage,
    /// One for each element.
    pub offsets: Vec<Index>,
}

/// A vector has up to `lanes` neighbouring elements, all from one run of `row`.
#[derive(Clone, Copy, Debug)]
pub struct Packing {
    pub row: usize,
    pub lanes: usize,
}

impl Straight {
    /// The code of a piece that is small enough to be written out.
    pub(crate) fn of(lowered: &Lowered, piece: Piece) -> Self {
        let mut builder = Elements::new(lowered, Vec::new());
        let ty = lowered.function.ty(piece.mapped(lowered).expect("any other piece is a kernel"));
        let (elements, destination) = if let Work::Value(value) = piece.work {
            (all_positions(&ty.dims).map(|at| builder.compute(value, &at)).collect(), None)
        } else {
            let stores = all_positions(&ty.dims).map(|at| builder.store(piece, &at));
            let (elements, offsets) = stores.map(|store| (store.value, store.offset)).unzip();
            (
                elements,
                Some(Destination { storage: lowered.storage(lowered.written(piece.node)[0]), offsets }),
            )
        };
        Self {
            exprs: builder.exprs,
            tensors: vec![SmallTensor { elements, packing: lowered.setting.packing(ty), destination }],
        }
    }

    /// Stores a value that is in registers to its place in memory.
    pub(crate) fn spill(value: Value, storage: Storage, ty: &TensorType, setting: Setting) -> Self {
        let mut exprs = Exprs::default();
        let elements = (0..ty.count())
            .map(|position| exprs.add(Expr::Register { value, position }, ty.element))
            .collect();
        let destination =
            Some(Destination { storage, offsets: (0..ty.count() as i64).map(Index::from).collect() });
        Self { tensors: vec![SmallTensor { elements, packing: setting.packing(ty), destination }], exprs }
    }

    pub(crate) fn stored(&self) -> Vec<Storage> {
        self.tensors.iter().filter_map(|tensor| Some(tensor.destination.as_ref()?.storage)).collect()
    }

    pub(crate) fn loaded(&self) -> Vec<Storage> {
        loaded(&self.exprs, self.evaluated())
    }

    /// All that it evaluates, operands first.
    pub fn evaluated(&self) -> Vec<ExprId> {
        let offsets = self
            .tensors
            .iter()
            .flat_map(|tensor| &tensor.destination)
            .flat_map(|destination| &destination.offsets);
        let elements = self.tensors.iter().flat_map(|tensor| tensor.elements.iter().copied());
        self.exprs.needed_for(elements.chain(offsets.flat_map(Index::exprs)))
    }
}

/// Code that brings values into registers.
pub(crate) fn fetch(lowered: &Lowered, values: impl IntoIterator<Item = Value>) -> Straight {
    let mut builder = Elements::new(lowered, Vec::new());
    let read = |value| {
        let ty = lowered.function.ty(value);
        let elements = all_positions(&ty.dims).map(|at| builder.read(value, &at)).collect();
        SmallTensor { elements, packing: lowered.setting.packing(ty), destination: None }
    };
    Straight { tensors: values.into_iter().map(read).collect(), exprs: builder.exprs }
}
