//! Makes one function of several that differ only in sizes, and in constants that follow from those.
//!
//! ```text
//! f9(x: 9x3)   = sum(x) / 9                f(x: 10x3, which) = sum(set_length(x, [9, 10][which]))
//! f10(x: 10x3) = sum(x) / 10        →                          / [9, 10][which]
//! ```
//!
//! Nothing is guessed: each *instance* is compared with the last, node by node, and what differs goes in a table.

mod windows;

use rustc_hash::FxHashMap;

use crate::ElementType::I32;
use crate::{
    Builder, Computation, Dims, Error, Extent, Literal, Node, Op, Result, SliceAxis, Tensor, TensorType,
    Value, element_count, indices, matching_runs, row_major_strides,
};

/// A constant with more elements is not worth keeping for each instance.
const MOST_TABULATED: usize = 64;

/// A function with the last instance's types, and one more parameter: the position of an instance, as an `i32`. It
/// takes that one's arguments from the starts of its own along each axis, and leaves its results likewise.
///
/// It is an error if the instances differ in any other way, or if the last is not the largest.
pub fn merge(instances: &[Computation]) -> Result<Computation> {
    let bounded = Merger::default().function(instances.to_vec())?;
    let whole = Builder::try_function(bounded.name(), &bounded.types(bounded.parameters()), |builder, x| {
        Ok(builder.expand(&bounded, x)?.into_iter().map(Tensor::without_lengths).collect())
    })?;
    Ok(super::remove(&whole, &[])?.computation)
}

#[derive(Default)]
struct Merger {
    done: FxHashMap<Vec<Computation>, Computation>,
}

/// One function as it is being merged.
struct Scope<'s, 'b> {
    instances: &'s [Computation],
    which: Tensor<'b>,
    numbers: FxHashMap<Vec<usize>, Tensor<'b>>,
}

fn differs(what: &str) -> Error {
    Error::new(format!("the sizes change {what}"))
}

fn is_uniform<T: PartialEq>(items: &[T]) -> bool {
    items.iter().all(|item| *item == items[0])
}

fn last<T>(items: &[T]) -> &T {
    items.last().expect("there is an instance")
}

impl Merger {
    fn function(&mut self, instances: Vec<Computation>) -> Result<Computation> {
        if let Some(done) = self.done.get(&instances) {
            return Ok(done.clone());
        }
        let largest = last(&instances);
        let is_wired_alike = |other: &Computation| {
            let wires = |(a, b): (&Node, &Node)| a.operands == b.operands && a.results == b.results;
            (other.parameters(), other.results()) == (largest.parameters(), largest.results())
                && other.nodes().len() == largest.nodes().len()
                && other.nodes().iter().zip(largest.nodes()).all(wires)
        };
        if !instances.iter().all(is_wired_alike) {
            return Err(differs("which operations there are"));
        }
        let types = [largest.types(largest.parameters()), vec![TensorType::scalar(I32)]].concat();
        let merged = Builder::try_function(largest.name(), &types, |builder, given| {
            let mut scope =
                Scope { instances: &instances, which: *last(given), numbers: FxHashMap::default() };
            let parameters = scope.with_lengths(largest.parameters(), given)?;
            let mut positions = 0..;
            largest.replay(parameters, |node, operands| {
                let position = positions.next().expect("it never ends");
                let nodes = Vec::from_iter(instances.iter().map(|instance| &instance.nodes()[position]));
                builder.set_location(node.location.clone());
                let results = self.node(&mut scope, &nodes, operands);
                let results = results.and_then(|results| scope.with_lengths(&node.results, &results));
                results.map_err(|error| error.at(&node.location))
            })
        })?;
        Ok(self.done.entry(instances).or_insert(merged).clone())
    }

    fn node<'b>(
        &mut self,
        scope: &mut Scope<'_, 'b>,
        nodes: &[&Node],
        x: &[Tensor<'b>],
    ) -> Result<Vec<Tensor<'b>>> {
        let (node, builder) = (*last(nodes), scope.which.builder());
        let ops = Vec::from_iter(nodes.iter().map(|node| &node.op));
        if ops.iter().any(|op| std::mem::discriminant(*op) != std::mem::discriminant(&node.op)) {
            return Err(differs("which operations there are"));
        }
        let is_same = is_uniform(&ops);
        let keeps_its_meaning = match &node.op {
            // Each of these takes `which` after its other operands.
            Op::While { .. } | Op::Case { .. } | Op::Call(_) if !is_same => {
                let regions = Vec::from_iter(ops.iter().map(|op| op.computations()));
                if regions.iter().any(|each| each.len() != regions[0].len()) {
                    return Err(differs("the number of branches"));
                }
                let mut regions = regions.into_iter().map(Vec::into_iter).collect::<Vec<_>>();
                let op = node.op.map_computations(|_| {
                    self.function(regions.iter_mut().filter_map(|each| each.next().cloned()).collect())
                })?;
                return builder.apply_many(op, &[x, &[scope.which]].concat());
            }
            Op::Constant(_) if !is_same => {
                let literals =
                    ops.iter().filter_map(|op| if let Op::Constant(x) = op { Some(x) } else { None });
                return Ok(vec![scope.constant(&Vec::from_iter(literals))?]);
            }
            Op::Slice(_) if !is_same => {
                let cuts =
                    ops.iter().filter_map(|op| if let Op::Slice(x) = op { Some(&x[..]) } else { None });
                return Ok(vec![scope.slice(x[0], &Vec::from_iter(cuts))?]);
            }
            Op::Reshape { dims } if !scope.reshapes_by_rows(node)? => {
                let shape = Vec::from_iter((0..dims.len()).map(|axis| scope.extent(node.results[0], axis)));
                return Ok(vec![x[0].flatten().without_lengths().unflatten(&shape)]);
            }
            Op::Reshape { .. } => true,
            Op::Iota { axis, .. } => {
                ops.iter().all(|op| matches!(op, Op::Iota { axis: own, .. } if own == axis))
            }
            Op::Broadcast { axes, .. } => {
                let is_kept = |(from, &to): (usize, &usize)| {
                    let sizes = scope.sizes(node.operands[0], from);
                    is_uniform(&sizes) || sizes == scope.sizes(node.results[0], to)
                };
                ops.iter().all(|op| matches!(op, Op::Broadcast { axes: own, .. } if own == axes))
                    && axes.iter().enumerate().all(is_kept)
            }
            Op::DynamicSlice { .. } => return scope.dynamic_slice(node, x),
            Op::Gather { axes, .. }
                if ops.iter().all(|op| matches!(op, Op::Gather { axes: own, .. } if own == axes)) =>
            {
                return scope.gather(node, x, axes);
            }
            Op::Scatter { axes, .. } if is_same => return scope.scatter(node, x, axes),
            Op::ReduceWindow { .. } => scope.slides_alike(node, &ops),
            _ => is_same,
        };
        match keeps_its_meaning {
            true => builder.apply_many(node.op.clone(), x),
            false => Err(differs("more of this operation than its shapes")),
        }
    }
}

impl<'s, 'b> Scope<'s, 'b> {
    fn types(&self, value: Value) -> impl Iterator<Item = &'s TensorType> + use<'s> {
        self.instances.iter().map(move |instance| instance.ty(value))
    }

    /// That of each instance. One that lacks the axis is refused by [`with_lengths`](Self::with_lengths).
    fn sizes(&self, value: Value, axis: usize) -> Vec<usize> {
        self.types(value).map(|ty| ty.dims.get(axis).copied().unwrap_or(0)).collect()
    }

    /// The run's own, of a number for each instance.
    fn number(&mut self, each: Vec<usize>) -> Tensor<'b> {
        let (which, builder) = (self.which, self.which.builder());
        *self.numbers.entry(each).or_insert_with_key(|each| {
            if is_uniform(each) {
                return builder.index(I32, each[0]);
            }
            let numbers = each.iter().map(|&number| i32::try_from(number).ok()).collect::<Option<Vec<_>>>();
            let table = numbers.ok_or_else(|| differs("an axis of 2^31 elements or more"));
            match table.and_then(|numbers| Literal::from_slice(&[numbers.len()], &numbers)) {
                Ok(table) => builder.constant(table).read(0, which),
                Err(error) => builder.fail(error),
            }
        })
    }

    fn extent(&mut self, value: Value, axis: usize) -> Extent<'b> {
        let sizes = self.sizes(value, axis);
        Extent { bound: *last(&sizes), length: (!is_uniform(&sizes)).then(|| self.number(sizes)) }
    }

    /// `tensors`, with the sizes that `values` have in the run's instance.
    fn with_lengths(&mut self, values: &[Value], tensors: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
        let sized = |(&value, &tensor): (&Value, &Tensor<'b>)| {
            let largest = last(self.instances).ty(value);
            let fits = |ty: &TensorType| {
                (ty.element, ty.rank()) == (largest.element, largest.rank())
                    && ty.dims.iter().zip(&largest.dims).all(|(size, bound)| size <= bound)
            };
            if !self.types(value).all(fits) {
                return Err(differs("a tensor to one that does not fit in the largest"));
            }
            let set = |x: Tensor<'b>, axis| x.with_length(axis, self.number(self.sizes(value, axis)));
            Ok((0..largest.rank()).fold(tensor, set))
        };
        values.iter().zip(tensors).map(sized).collect()
    }

    fn constant(&self, literals: &[&Literal]) -> Result<Tensor<'b>> {
        let (largest, builder) = (*last(literals), self.which.builder());
        let tabulate = |rows: &[&Literal]| {
            let ty = rows[0].ty();
            let bytes = Vec::from_iter(rows.iter().map(|row| row.bytes())).concat();
            let table = Literal::from_bytes(ty.with_dims(&[&[rows.len()], &ty.dims[..]].concat()), &bytes)?;
            Ok(builder.constant(table).read(0, self.which))
        };
        if literals.iter().all(|x| x.ty() == largest.ty()) && largest.ty().count() <= MOST_TABULATED {
            return tabulate(literals);
        }
        if literals.iter().all(|x| starts(x, largest)) {
            return Ok(builder.constant(largest.clone()));
        }
        match literals.iter().map(|x| x.splat_value()).collect::<Option<Vec<_>>>() {
            Some(scalars) => Ok(tabulate(&Vec::from_iter(&scalars))?.splat(&largest.ty().dims)),
            None => Err(differs("the elements of a large constant")),
        }
    }

    /// A slice's limits need only the result's lengths, but an axis whose start moves is gathered.
    fn slice(&mut self, mut x: Tensor<'b>, cuts: &[&[SliceAxis]]) -> Result<Tensor<'b>> {
        let mut largest = last(cuts).to_vec();
        for (axis, cut) in largest.iter_mut().enumerate() {
            if cuts.iter().any(|each| each[axis].stride != cut.stride) {
                return Err(differs("the stride of a slice"));
            }
            let starts = Vec::from_iter(cuts.iter().map(|each| each[axis].start));
            if !is_uniform(&starts) {
                let count = (cut.limit - cut.start).div_ceil(cut.stride);
                let steps = x.builder().iota(I32, &[count], 0) * cut.stride.min(cut.limit) as i64;
                (x, *cut) = (x.take(axis, steps + self.number(starts)), (0..count).into());
            }
        }
        Ok(x.slice(largest))
    }

    /// Whether the same axes are merged and split in every instance, and only the first of the new ones varies.
    fn reshapes_by_rows(&self, node: &Node) -> Result<bool> {
        let (operand, result) = (node.operands[0], node.results[0]);
        let (from, to) = (&last(self.instances).ty(operand).dims, &last(self.instances).ty(result).dims);
        if self.types(result).any(|ty| ty.rank() != to.len()) {
            return Err(differs("the rank of a tensor"));
        }
        if self.types(operand).all(|ty| ty.dims == *from) && self.types(result).all(|ty| ty.dims == *to) {
            return Ok(true);
        }
        let is_alike = |(sources, targets): (std::ops::Range<usize>, std::ops::Range<usize>)| {
            self.types(operand).zip(self.types(result)).all(|(own_from, own_to)| {
                element_count(&own_from.dims[sources.clone()]) == element_count(&own_to.dims[targets.clone()])
                    && own_to.dims[targets.clone()][1..] == to[targets.clone()][1..]
            })
        };
        Ok(!from.contains(&0) && matching_runs(from, to).into_iter().all(is_alike))
    }
}

/// Whether `part` is the start of `whole` along each axis.
fn starts(part: &Literal, whole: &Literal) -> bool {
    let (ty, strides) = (part.ty(), row_major_strides(&whole.ty().dims));
    let place = |index: Dims| index.iter().zip(&strides).map(|(at, stride)| at * stride).sum();
    (ty.element, ty.rank()) == (whole.ty().element, whole.ty().rank())
        && ty.dims.iter().zip(&whole.ty().dims).all(|(size, bound)| size <= bound)
        && indices(&ty.dims).enumerate().all(|(at, index)| part.bits_at(at) == whole.bits_at(place(index)))
}
