//! The question that every piece of work answers: for some rows of your results, which rows of memory do you touch?

use std::collections::BTreeMap;

use wootz_ir::Value;
use wootz_ir::analysis::{RowAxes, RowAxis};

use crate::lowering::{Lowered, Lowering, Strided};
use crate::{Atom, AxisRole, Expr, Exprs, Index, Nest, Storage};

/// Work in rows, none of which depends on another.
#[derive(Clone, Debug)]
pub struct Rows {
    pub count: usize,
    /// For each storage that the work touches.
    pub reaches: BTreeMap<Storage, Reach>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The storage is made of spans of these bytes. Each is cut evenly among the rows, and a row keeps to its cut.
    OwnRow { span: usize },
    /// A row may touch any of it.
    Anywhere,
}

impl Rows {
    fn new(count: usize, accesses: impl IntoIterator<Item = (Storage, Reach)>) -> Self {
        let mut reaches = BTreeMap::new();
        for (storage, reach) in accesses {
            if *reaches.entry(storage).or_insert(reach) != reach {
                reaches.insert(storage, Reach::Anywhere);
            }
        }
        Self { count, reaches }
    }

    /// A nest's rows are the iterations of its outermost axis, and its indices show what each touches.
    pub(crate) fn of_nest(nest: &Nest) -> Option<Self> {
        let exprs = &nest.exprs;
        let axis = nest.outermost().filter(|&axis| nest.roles[axis] == AxisRole::Parallel)?;
        let along = |offset: &Index, like| reach(exprs, axis, offset, exprs.element(like).bytes());
        let loads = nest.evaluated().into_iter().filter_map(|id| match &exprs[id] {
            Expr::Load { storage, offset, limit: None } => Some((*storage, along(offset, id))),
            Expr::Load { storage, .. } => Some((*storage, Reach::Anywhere)),
            _ => None,
        });
        let writes = nest.writes().map(|write| (write.storage, along(&write.offset, write.value)));
        Some(Self::new(exprs.extents()[axis], loads.chain(writes)))
    }

    /// A routine, a loop, a branch or a call answers by its op. Of several axes, a routine gives the outermost, as
    /// its neighbours do, and the others give the longest.
    pub(crate) fn of_node(lowered: &Lowered, position: usize, axes: &mut RowAxes) -> Option<Self> {
        let (function, node) = (lowered.function, lowered.node(position));
        let whole =
            |values: &[Value]| Vec::from_iter(values.iter().map(|&value| Strided::whole(function, value)));
        let views = match lowered.lowering(position) {
            Lowering::Routine(call) => [&call.operands[..], &call.results].concat(),
            _ => [whole(&node.operands), whole(&node.results)].concat(),
        };
        let rank = |axis: &RowAxis| match (lowered.lowering(position), axis.results[0]) {
            (Lowering::Routine(call), Some(along)) => call.results[0].strides[along].unsigned_abs(),
            _ => axis.extent,
        };
        let is_useful = |axis: &RowAxis| axis.extent > 1 && axis.results.iter().any(Option::is_some);
        let best = axes.of(function, node).into_iter().rev().filter(is_useful).max_by_key(rank)?;
        let values = node.operands.iter().chain(&node.results).zip(best.operands.iter().chain(&best.results));
        let accesses = views.iter().zip(values).filter_map(|(view, (&value, axis))| {
            let ty = function.ty(value);
            let reach =
                axis.map_or(Reach::Anywhere, |axis| reach_of_view(view, &ty.dims, axis, ty.element.bytes()));
            (axis.is_some() || !lowered.setting.returns_in_registers(&node.op, ty))
                .then(|| (lowered.storage(view.base), reach))
        });
        Some(Self::new(best.extent, accesses))
    }

    /// The rows of several pieces of work that run as one. Each piece then has a whole number of its own in each.
    pub(crate) fn shared<'r>(all: impl Iterator<Item = &'r Self> + Clone) -> Self {
        let count = all.clone().map(|rows| rows.count).fold(0, wootz_ir::gcd);
        Self::new(count, all.flat_map(|rows| rows.reaches.clone()))
    }

    pub fn span(&self, storage: Storage) -> Option<usize> {
        if let Reach::OwnRow { span } = *self.reaches.get(&storage)? { Some(span) } else { None }
    }

    /// All the bytes that it goes through row by row.
    pub(crate) fn bytes(&self) -> usize {
        self.reaches.keys().filter_map(|&storage| self.span(storage)).fold(0, usize::saturating_add)
    }
}

fn reach(exprs: &Exprs, axis: usize, offset: &Index, element_bytes: usize) -> Reach {
    let span = exprs.stride(offset, axis).and_then(|stride| {
        let within_row = exprs.range(&(offset.clone() + &Index::from(Atom::Axis(axis)) * -stride));
        let row = (within_row.min >= 0 && within_row.max < stride.into()).then_some(stride as usize)?;
        row.checked_mul(element_bytes)?.checked_mul(exprs.extents()[axis])
    });
    span.map_or(Reach::Anywhere, |span| Reach::OwnRow { span })
}

fn reach_of_view(view: &Strided, dims: &[usize], axis: usize, element_bytes: usize) -> Reach {
    // An axis that moves by whole spans stays in the same cut of each.
    let span = (view.strides[axis] * dims[axis] as isize).max(1);
    let inner = view.strides.iter().enumerate().filter(|&(_, stride)| stride % span != 0);
    let add =
        |sum: Index, (axis, &stride): (usize, &isize)| sum + &Index::from(Atom::Axis(axis)) * stride as i64;
    let offset = inner.fold(Index::from((view.offset % span) as i64), add);
    reach(&Exprs::new(dims.to_vec()), axis, &offset, element_bytes)
}
