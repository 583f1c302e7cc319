//! Makes a function of one row into a function of a band, in which whatever varies by row has one more axis, the last.

use rustc_hash::FxHashMap;
use wootz_ir::{
    Builder, Computation, Dims, ElementType, IndexingAxes, Node, Op, PadAxis, Result, SliceAxis, Tensor,
    WindowAxis,
};

/// How a value differs from lane to lane.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Variance {
    Uniform,
    /// It is the row's number, so it is kept as that of the first lane.
    Row,
    Varying,
}

#[derive(Clone, Copy)]
pub(super) struct Laned<'b> {
    pub tensor: Tensor<'b>,
    pub variance: Variance,
}

impl<'b> Laned<'b> {
    pub fn varying(tensor: Tensor<'b>) -> Self {
        Self { tensor, variance: Variance::Varying }
    }

    pub fn varies(self) -> bool {
        self.variance != Variance::Uniform
    }

    /// The shape that it has in one lane.
    pub fn dims(self) -> Dims {
        let dims = self.tensor.dims();
        dims[..dims.len() - usize::from(self.variance == Variance::Varying)].into()
    }
}

pub(super) struct Lanes {
    pub count: usize,
    /// Of the whole batch.
    rows: usize,
    /// As wide as most of the numbers that a mask selects.
    pub mask_element: ElementType,
    pub has_fma: bool,
    /// Set when an op is met that cannot be done in lanes.
    is_stuck: bool,
    pub variances: FxHashMap<(Computation, Vec<Variance>), Vec<Variance>>,
    pub callees: FxHashMap<(Computation, Vec<Variance>, bool), Computation>,
}

impl Lanes {
    pub fn new(count: usize, rows: usize, element_bytes: usize, has_fma: bool) -> Self {
        let mask_element = if element_bytes == 8 { ElementType::I64 } else { ElementType::I32 };
        Self {
            count,
            rows,
            mask_element,
            has_fma,
            is_stuck: false,
            variances: FxHashMap::default(),
            callees: FxHashMap::default(),
        }
    }

    /// The body of a batch, whose results have their rows on `axes`. `None` if some op cannot be done in lanes.
    pub fn band(mut self, row: &Computation, axes: &[usize]) -> Result<Option<Computation>> {
        let band = Builder::try_function("band", &row.types(row.parameters()), |builder, parameters| {
            let variance =
                |index| if index + 1 == parameters.len() { Variance::Row } else { Variance::Uniform };
            let laned = |(index, &tensor)| Laned { tensor, variance: variance(index) };
            let arguments = Vec::from_iter(parameters.iter().enumerate().map(laned));
            let results = self.inline(builder, row, &arguments, None)?;
            let in_rows = |(result, &axis)| {
                let spread = self.spread(result);
                moved(spread.regroup(axis..axis + 1, &[]), spread.rank() - 2, axis)
            };
            Ok(results.into_iter().zip(axes).map(in_rows).collect())
        });
        if self.is_stuck { Ok(None) } else { band.map(Some) }
    }

    /// Where `mask` is false, a lane's results do not matter, and its checks and loops must not count.
    pub fn inline<'b>(
        &mut self,
        builder: &'b Builder,
        function: &Computation,
        arguments: &[Laned<'b>],
        mask: Option<Tensor<'b>>,
    ) -> Result<Vec<Laned<'b>>> {
        function.replay(arguments.iter().copied(), |node, operands| {
            builder.set_location(node.location.clone());
            let results = self.node(builder, node, operands, mask)?;
            builder.status().map(|()| results)
        })
    }

    /// With its lanes, whether or not they differ.
    pub fn spread<'b>(&self, x: Laned<'b>) -> Tensor<'b> {
        let dims = self.with_lanes(&x.tensor.dims());
        match x.variance {
            Variance::Uniform => x.tensor.extend(&dims),
            Variance::Row => x.tensor.splat(&dims) + x.tensor.builder().iota(x.tensor.element(), &dims, 0),
            Variance::Varying => x.tensor,
        }
    }

    pub fn with_lanes(&self, dims: &[usize]) -> Dims {
        dims.iter().copied().chain([self.count]).collect()
    }

    fn node<'b>(
        &mut self,
        builder: &'b Builder,
        node: &Node,
        x: &[Laned<'b>],
        mask: Option<Tensor<'b>>,
    ) -> Result<Vec<Laned<'b>>> {
        let as_they_are = |variance| {
            let results = builder.apply_many(node.op.clone(), &Vec::from_iter(x.iter().map(|x| x.tensor)))?;
            Ok(results.into_iter().map(|tensor| Laned { tensor, variance }).collect())
        };
        match &node.op {
            _ if x.iter().all(|x| !x.varies()) => as_they_are(Variance::Uniform),
            op if keeps_row(op, x[0].variance) => as_they_are(Variance::Row),
            op if op.is_control_flow() => self.control_flow(builder, op, x, mask),
            Op::Check { .. } => {
                let holds = mask.map_or(x[0].tensor, |mask| x[0].tensor | !mask);
                builder.apply_many(node.op.clone(), &[holds.all(&[0])]).map(|_| Vec::new())
            }
            op => Ok(self.varying(builder, op.clone(), x)?.into_iter().map(Laned::varying).collect()),
        }
    }

    /// An op without functions on tensors, some of whose operands vary.
    fn varying<'b>(&mut self, builder: &'b Builder, mut op: Op, x: &[Laned<'b>]) -> Result<Vec<Tensor<'b>>> {
        let (rank, count) = (x[0].dims().len(), self.count);
        let spread = |x: &[Laned<'b>]| Vec::from_iter(x.iter().map(|&x| self.spread(x)));
        let are_uniform = |x: &[Laned]| x.iter().all(|x| !x.varies());
        // So many operands get lanes. The rest are scalars.
        let mut tensors = x.len();
        match &mut op {
            // No core op moves complex numbers.
            Op::Bitcast(to) if to.is_complex() || x[0].tensor.element().is_complex() => {
                return self.give_up();
            }
            Op::Bitcast(to) if to.bits() == x[0].tensor.element().bits() => {}
            op if op.is_elementwise() => {}
            Op::Reverse { .. } | Op::Concatenate { .. } | Op::Barrier => {}
            Op::Broadcast { dims, axes } => {
                axes.push(dims.len());
                dims.push(count);
            }
            Op::Reshape { dims } => dims.push(count),
            Op::Transpose { permutation } => permutation.push(rank),
            Op::Slice(axes) => axes.push(SliceAxis { start: 0, limit: count, stride: 1 }),
            Op::Pad(axes) => return Ok(vec![self.pad(axes, x[0], x[1])]),
            Op::DynamicSlice { sizes } => return Ok(vec![self.dynamic_slice(x[0], &x[1..], sizes)]),
            Op::DynamicUpdateSlice => return Ok(vec![self.dynamic_update(x[0], x[1], &x[2..])?]),
            Op::Dot { axes, .. } => return Ok(vec![self.dot(axes, x[0], x[1])]),
            Op::Gather { axes, slice_sizes } => {
                let result_rank = axes.window.len() + x[1].dims().len()
                    - usize::from(axes.index_vector < x[1].dims().len());
                add_lanes(axes, x[0].varies().then_some(rank), x[1], result_rank);
                slice_sizes.extend(x[0].varies().then_some(if x[1].varies() { 1 } else { count }));
                let given = |x: &Laned<'b>| if x.varies() { self.spread(*x) } else { x.tensor };
                return builder.apply_many(op, &Vec::from_iter(x.iter().map(given)));
            }
            Op::Scatter { axes, .. } => {
                let (indices, mut operands) = (x[x.len() / 2], spread(x));
                add_lanes(axes, Some(rank), indices, x[x.len() - 1].dims().len());
                if !indices.varies() {
                    operands[x.len() / 2] = indices.tensor;
                }
                return builder.apply_many(op, &operands);
            }
            Op::Reduce { .. } | Op::Scan { .. } if are_uniform(&x[x.len() / 2..]) => tensors = x.len() / 2,
            Op::ReduceWindow { window, .. } if are_uniform(&x[x.len() / 2..]) => {
                window.push(WindowAxis::UNIT);
                tensors = x.len() / 2;
            }
            // These work on their last axes.
            op if op.is_linear_algebra()
                || matches!(op, Op::Sort { .. } | Op::TopK { .. } | Op::Dft { .. } | Op::Bitcast(_)) =>
            {
                if let Op::Sort { axis, .. } | Op::Dft { axis, .. } = op {
                    *axis += 1;
                }
                let operands = Vec::from_iter(spread(x).into_iter().map(|x| moved(x, x.rank() - 1, 0)));
                let results = builder.apply_many(op.clone(), &operands)?;
                return Ok(results.into_iter().map(|result| moved(result, 0, result.rank() - 1)).collect());
            }
            _ => return self.give_up(),
        }
        let scalars = x[tensors..].iter().map(|x| x.tensor);
        builder.apply_many(op, &Vec::from_iter(spread(&x[..tensors]).into_iter().chain(scalars)))
    }

    fn give_up<T>(&mut self) -> Result<T> {
        self.is_stuck = true;
        Err(wootz_ir::Error::new("an op cannot be done in lanes"))
    }

    fn pad<'b>(&self, axes: &[PadAxis], x: Laned<'b>, padding: Laned<'b>) -> Tensor<'b> {
        let (x, builder) = (self.spread(x), x.tensor.builder());
        let padded = |x: Tensor<'b>, with| x.pad(with, axes.iter().copied().chain([PadAxis::default()]));
        if !padding.varies() {
            return padded(x, padding.tensor);
        }
        let never = builder.zero(ElementType::Bool);
        let (is_inside, inside) =
            (padded((!never).splat(&x.dims()), never), padded(x, builder.zero(x.element())));
        is_inside.select(inside, across(self.spread(padding), &inside.dims()))
    }

    fn dynamic_slice<'b>(&self, x: Laned<'b>, starts: &[Laned<'b>], sizes: &[usize]) -> Tensor<'b> {
        let (dims, mut firsts) = (x.dims(), Vec::from_iter(starts.iter().map(|start| start.tensor)));
        let moving = Vec::from_iter((0..starts.len()).filter(|&axis| starts[axis].varies()));
        match moving[..] {
            [] => {
                firsts.push(
                    x.tensor.builder().zero(firsts.first().map_or(ElementType::I32, |first| first.element())),
                );
                self.spread(x).dynamic_slice(&firsts, &self.with_lanes(sizes))
            }
            // Each lane reads the row after the last lane's, and none is clamped.
            [axis]
                if starts[axis].variance == Variance::Row
                    && !x.varies()
                    && sizes[axis] == 1
                    && dims[axis] >= self.rows =>
            {
                let band =
                    x.tensor.dynamic_slice(&firsts, &wootz_ir::spliced(sizes, axis..axis + 1, &[self.count]));
                moved(band, axis, dims.len() - 1).reshape(&self.with_lanes(sizes))
            }
            _ => {
                let (indices, axes) = self.start_vectors(x, starts, sizes);
                let slice_sizes = sizes.iter().copied().chain(x.varies().then_some(1)).collect();
                x.tensor.builder().apply(Op::Gather { axes, slice_sizes }, &[x.tensor, indices])
            }
        }
    }

    fn dynamic_update<'b>(
        &self,
        x: Laned<'b>,
        update: Laned<'b>,
        starts: &[Laned<'b>],
    ) -> Result<Tensor<'b>> {
        let (builder, sizes, [x, update]) =
            (x.tensor.builder(), update.dims(), [x, update].map(|x| self.spread(x)));
        if starts.iter().all(|start| !start.varies()) {
            let zero = builder.zero(starts.first().map_or(ElementType::I32, |start| start.tensor.element()));
            return Ok(x.dynamic_update_slice(
                update,
                &Vec::from_iter(starts.iter().map(|start| start.tensor).chain([zero])),
            ));
        }
        let (indices, axes) = self.start_vectors(Laned::varying(x), starts, &sizes);
        let combiner = Builder::scalar_function("replace", &[x.element(); 2], |_, x| vec![x[1]])?;
        Ok(builder.apply(Op::Scatter { axes, combiner }, &[x, indices, update]))
    }

    /// The clamped starts of a slice of `x` as the indices of a gather or a scatter, and how that reads them.
    fn start_vectors<'b>(
        &self,
        x: Laned<'b>,
        starts: &[Laned<'b>],
        sizes: &[usize],
    ) -> (Tensor<'b>, Box<IndexingAxes>) {
        let dims = x.dims();
        let mut indexed = Dims::from_iter((0..dims.len()).filter(|&axis| sizes[axis] < dims[axis]));
        if indexed.is_empty() {
            indexed.push(0);
        }
        let clamped = |&axis: &usize| {
            let (start, last) = (self.spread(starts[axis]), (dims[axis] - sizes[axis]) as i128);
            let most = start.element().integer_range().map_or(last, |(_, most)| most.min(last));
            start.max(0).min(most as i64)
        };
        let axes = IndexingAxes {
            window: (0..dims.len()).collect(),
            collapsed: Dims::new(),
            operand_batch: x.varies().then_some(dims.len()).into_iter().collect(),
            indices_batch: x.varies().then_some(1).into_iter().collect(),
            indexed: indexed.clone(),
            index_vector: 0,
        };
        (Tensor::stack(&Vec::from_iter(indexed.iter().map(clamped)), 0), Box::new(axes))
    }
}

/// Whether an op gives the row's number if that is its operand.
pub(super) fn keeps_row(op: &Op, first: Variance) -> bool {
    first == Variance::Row
        && matches!(
            op,
            Op::Convert(ElementType::I32 | ElementType::I64 | ElementType::U32 | ElementType::U64)
        )
}

/// One element for each lane, repeated to a shape that ends in the lanes.
pub(super) fn across<'b>(each: Tensor<'b>, dims: &[usize]) -> Tensor<'b> {
    each.broadcast(dims, &[dims.len() - 1])
}

pub(super) fn moved(x: Tensor<'_>, from: usize, to: usize) -> Tensor<'_> {
    let mut order = Dims::from_iter((0..x.rank()).filter(|&axis| axis != from));
    order.insert(to, from);
    x.transpose(&order)
}

/// Gives a gather or a scatter the lanes, which are `lane_axis` of its tensor if that has them, and follow the other
/// `window_rank` axes of its windows.
fn add_lanes(axes: &mut IndexingAxes, lane_axis: Option<usize>, indices: Laned, window_rank: usize) {
    let index_rank = indices.dims().len();
    if !indices.varies() {
        return axes.window.push(window_rank);
    }
    axes.index_vector += usize::from(axes.index_vector == index_rank);
    if let Some(axis) = lane_axis {
        axes.operand_batch.push(axis);
        axes.indices_batch.push(index_rank);
    }
}
