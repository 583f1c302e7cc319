//! Straight-line code, which is a nest with no loops.

use wootz_ir::{TensorType, Value};

use super::element::Elements;
use super::loaded;
use crate::expr::all_positions;
use crate::fusion::{Piece, Work};
use crate::lowering::Lowered;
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
    /// Short vectors are best cut from runs of this many elements. It depends on the shape alone.
    pub row: usize,
    /// Without one, the tensor is left in registers.
    pub destination: Option<Destination>,
}

#[derive(Clone, Debug)]
pub struct Destination {
    pub storage: Storage,
    /// One for each element.
    pub offsets: Vec<Index>,
}

impl SmallTensor {
    pub(crate) fn new(elements: Vec<ExprId>, dims: &[usize]) -> Self {
        // Two or three scalars run side by side anyway, and sharing a vector would chain their latencies.
        let row = match dims.iter().rfind(|&&dim| dim > 1) {
            _ if elements.len() < 4 => 1,
            Some(&row @ 3..) => row,
            _ => elements.len(),
        };
        Self { elements, row, destination: None }
    }
}

impl Straight {
    /// The code of a piece that is small enough to be written out.
    pub(crate) fn of(lowered: &Lowered, piece: Piece) -> Self {
        let mut elements = Elements::new(lowered, Vec::new());
        let dims = elements.dims(piece.mapped(lowered).expect("any other piece is a kernel"));
        let tensor = if let Work::Value(value) = piece.work {
            SmallTensor::new(all_positions(dims).map(|at| elements.compute(value, &at)).collect(), dims)
        } else {
            let stores = all_positions(dims).map(|at| elements.store(piece, &at));
            let (values, offsets) = stores.map(|store| (store.value, store.offset)).unzip();
            let storage = lowered.storage(lowered.node(piece.node).results[0]);
            SmallTensor {
                destination: Some(Destination { storage, offsets }),
                ..SmallTensor::new(values, dims)
            }
        };
        Self { exprs: elements.exprs, tensors: vec![tensor] }
    }

    /// Stores a value that is in registers to its place in memory.
    pub(crate) fn spill(value: Value, storage: Storage, ty: &TensorType) -> Self {
        let mut exprs = Exprs::default();
        let elements =
            (0..ty.count()).map(|position| exprs.add(Expr::Register { value, position }, ty.element));
        let destination =
            Some(Destination { storage, offsets: (0..ty.count() as i64).map(Index::from).collect() });
        Self {
            tensors: vec![SmallTensor { destination, ..SmallTensor::new(elements.collect(), &ty.dims) }],
            exprs,
        }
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
    let mut elements = Elements::new(lowered, Vec::new());
    let read = |value| {
        let dims = elements.dims(value);
        SmallTensor::new(all_positions(dims).map(|at| elements.read(value, &at)).collect(), dims)
    };
    Straight { tensors: values.into_iter().map(read).collect(), exprs: elements.exprs }
}
