//! Matrix products and Einstein summation.

use wootz_ir::{Dims, DotAxes, ElementType, Op, SliceAxis, Tensor};

use super::indexing::vectors_in_range;
use super::operands::common_element;
use super::shapes::{broadcast_dims, dims_of};
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

pub(super) const OPS: &[OpRow] = &[
    one("MatMul(a, b; transpose_a=false, transpose_b=false) -> product", |cx| plain(cx, cx.inputs())),
    // Its operands are dense, and only promise many zeros.
    one("SparseMatMul(a, b; transpose_a=false, transpose_b=false) -> product", |cx| {
        plain(cx, cx.inputs().map(Tensor::promoted))
    }),
    one(
        "SparseTensorDenseMatMul(a_indices, a_values, const a_shape, b; adjoint_a=false, adjoint_b=false) \
         -> product",
        sparse_times_dense,
    ),
    one("BatchMatMul(x, y; adj_x=false, adj_y=false) -> output", |cx| {
        let [x, y] = cx.inputs().map(|x| x.dims());
        let is_same_batch = x.iter().rev().skip(2).eq(y.iter().rev().skip(2));
        ensure!(is_same_batch, "shapes {x:?} and {y:?} differ in their batch axes");
        batched(cx, cx.inputs())
    }),
    one("BatchMatMulV2(x, y; adj_x=false, adj_y=false) -> output", |cx| batched(cx, cx.inputs())),
    one("BatchMatMulV3(x, y; adj_x=false, adj_y=false) -> output", |cx| {
        let element = cx.attr("Tout")?;
        batched(cx, cx.inputs().map(|x| x.convert(element)))
    }),
    one("Einsum(inputs*N) -> output", |cx| einsum(cx, cx.attr("equation")?, &cx.list("inputs"))),
];

fn plain<'b>(cx: Context<'b>, [a, b]: [Tensor<'b>; 2]) -> Result<Tensor<'b>> {
    dims_of::<2>(a, "`a`")?;
    dims_of::<2>(b, "`b`")?;
    multiply(cx, [a, b], [cx.attr("transpose_a")?, cx.attr("transpose_b")?])
}

/// Each entry of the sparse matrix scales a row of the dense one, and adds it to a row of the product.
fn sparse_times_dense(cx: Context<'_>) -> Result<Tensor<'_>> {
    let ([indices, mut values, _, mut b], shape) = (cx.inputs(), cx.sizes(2)?);
    let ([entries], [_, _]) = (dims_of(values, "`a_values`")?, dims_of(b, "`b`")?);
    ensure!(
        shape.len() == 2 && indices.dims()[..] == [entries, 2],
        "a {} does not place {entries} entries in a matrix of shape {shape:?}",
        indices.ty()
    );
    cx.require_fixed(indices, [1]).and(cx.require_fixed(b, 0..2))?;
    let (mut outer, mut inner) = (0, 1);
    if cx.attr("adjoint_a")? {
        (outer, inner, values) = (inner, outer, values.conj());
    }
    if cx.attr("adjoint_b")? {
        b = b.transpose(&[1, 0]).conj();
    }
    let depths = [shape[inner], b.dims()[0]];
    ensure!(depths[0] == depths[1], "the inner sizes are {} and {}", depths[0], depths[1]);
    cx.check(vectors_in_range(indices, &shape)?, &format!("an index is outside shape {shape:?}"))?;
    let rows = b.take(0, indices.at(1, inner)).promoted();
    let terms = values.promoted().extend(&rows.dims()) * rows;
    Ok(terms.add_at(0, indices.at(1, outer), shape[outer])?.convert(b.element()))
}

fn batched<'b>(cx: Context<'b>, operands: [Tensor<'b>; 2]) -> Result<Tensor<'b>> {
    let adjoint = [cx.attr("adj_x")?, cx.attr("adj_y")?];
    multiply(cx, [0, 1].map(|i| if adjoint[i] { operands[i].conj() } else { operands[i] }), adjoint)
}

fn multiply<'b>(cx: Context<'b>, mut operands: [Tensor<'b>; 2], transposed: [bool; 2]) -> Result<Tensor<'b>> {
    let inner = [0, 1]
        .map(|side| operands[side].rank().wrapping_sub(1 + usize::from(transposed[side] == (side == 0))));
    cx.agree(&mut operands, |side| inner[side])?;
    let [a, b] = operands.map(|x| x.dims());
    ensure!(a.len() >= 2 && b.len() >= 2, "cannot multiply shapes {a:?} and {b:?} as matrices");
    let depths = [a[a.len() - 1 - usize::from(transposed[0])], b[b.len() - 2 + usize::from(transposed[1])]];
    ensure!(
        depths[0] == depths[1],
        "cannot multiply shapes {a:?} and {b:?}: the inner sizes are {} and {}",
        depths[0],
        depths[1]
    );
    let left = if transposed[0] { "ki" } else { "ik" };
    let right = if transposed[1] { "jk" } else { "kj" };
    einsum(cx, &format!("...{left},...{right}->...ij"), &operands)
}

#[derive(Clone, Copy, PartialEq)]
enum Label {
    Named(char),
    /// One of the axes that `...` stands for, counted from the last.
    Broadcast(usize),
}

/// The labels of a subscript whose `...`, if it has one, stands for `broadcast` axes.
fn labels(subscript: &str, broadcast: usize) -> Result<Vec<Label>> {
    let (before, after) = subscript.split_once("...").unwrap_or((subscript, ""));
    ensure!(!before.contains('.') && !after.contains('.'), "the subscript `{subscript}` has a stray `.`");
    let middle = (0..if subscript.contains("...") { broadcast } else { 0 }).rev().map(Label::Broadcast);
    Ok(before.chars().map(Label::Named).chain(middle).chain(after.chars().map(Label::Named)).collect())
}

/// A tensor with a label and a size for each axis.
#[derive(Clone)]
struct Labelled<'b> {
    tensor: Tensor<'b>,
    axes: Vec<(Label, usize)>,
}

impl<'b> Labelled<'b> {
    fn new(tensor: Tensor<'b>, subscript: &str) -> Result<Self> {
        let named = subscript.chars().filter(|&c| c != '.').count();
        let labels = labels(subscript, tensor.rank().saturating_sub(named))?;
        ensure!(labels.len() == tensor.rank(), "the subscript `{subscript}` does not suit a {}", tensor.ty());
        Ok(Self { tensor, axes: labels.into_iter().zip(tensor.dims()).collect() })
    }

    fn position(&self, label: Label) -> Option<usize> {
        self.axes.iter().position(|axis| axis.0 == label)
    }

    fn has(&self, label: Label) -> bool {
        self.position(label).is_some()
    }

    fn dims(&self) -> Dims {
        self.axes.iter().map(|axis| axis.1).collect()
    }

    fn broadcast_dims(&self) -> Dims {
        self.axes.iter().filter(|axis| matches!(axis.0, Label::Broadcast(_))).map(|axis| axis.1).collect()
    }

    /// Takes the diagonal wherever a label repeats.
    fn diagonals(mut self) -> Self {
        while let Some((first, second)) = (0..self.axes.len())
            .filter_map(|axis| Some((self.position(self.axes[axis].0)?, axis)))
            .find(|(first, second)| first != second)
        {
            let others = (0..self.axes.len()).filter(|&axis| axis != first && axis != second);
            let order: Dims = others.chain([first, second]).collect();
            let size = self.axes[first].1;
            self.axes = order[..order.len() - 1].iter().map(|&axis| self.axes[axis]).collect();
            let mut flat = self.dims();
            flat[order.len() - 2] = size.saturating_mul(size);
            let mut slices = SliceAxis::whole(&flat);
            slices[order.len() - 2].stride = size + 1;
            self.tensor = self.tensor.transpose(&order).reshape(&flat).apply(Op::Slice(slices));
        }
        self
    }

    /// Sums over the axes that are not wanted.
    fn keep(mut self, wanted: impl Fn(Label, usize) -> bool) -> Self {
        let summed: Dims =
            (0..self.axes.len()).filter(|&i| !wanted(self.axes[i].0, self.axes[i].1)).collect();
        let has_sums = summed.iter().any(|&axis| self.axes[axis].1 != 1);
        self.axes.retain(|&(label, size)| wanted(label, size));
        self.tensor = if has_sums { self.tensor.sum(&summed) } else { self.tensor.reshape(&self.dims()) };
        self
    }

    /// The product, summed over the shared labels that `output` lacks.
    fn times(&self, other: &Self, output: &[Label]) -> Self {
        let (mut roles, mut axes) = (DotAxes::default(), Vec::new());
        for (left, &(label, size)) in self.axes.iter().enumerate() {
            match other.position(label) {
                Some(right) if output.contains(&label) => {
                    roles.lhs_batch.push(left);
                    roles.rhs_batch.push(right);
                    axes.push((label, size));
                }
                Some(right) => {
                    roles.lhs_contracted.push(left);
                    roles.rhs_contracted.push(right);
                }
                None => {}
            }
        }
        axes.extend(self.axes.iter().filter(|axis| !other.has(axis.0)));
        axes.extend(other.axes.iter().filter(|axis| !self.has(axis.0)));
        Self { tensor: self.tensor.dot_general(other.tensor, roles), axes }
    }

    /// Orders the axes as `output` does. A label that repeats there puts the values on a diagonal.
    fn arranged(&self, output: &[Label]) -> Result<Tensor<'b>> {
        let sources: Option<Dims> = output.iter().map(|&label| self.position(label)).collect();
        let sources = sources.ok_or_else(|| invalid!("the output has a label that no input has"))?;
        if sources.len() == self.axes.len() {
            return Ok(self.tensor.transpose(&sources));
        }
        let dims: Dims = sources.iter().map(|&axis| self.axes[axis].1).collect();
        let firsts: Dims =
            (0..self.axes.len()).filter_map(|i| sources.iter().position(|&s| s == i)).collect();
        let iota = |axis: usize| self.tensor.builder().iota(ElementType::I64, &dims, axis);
        let repeats = (0..dims.len()).filter(|axis| !firsts.contains(axis));
        Ok(repeats.fold(self.tensor.broadcast(&dims, &firsts), |x, axis| {
            iota(axis).eq(iota(firsts[sources[axis]])).select(x, 0.0)
        }))
    }
}

/// Makes the bounded axes that have one label alike. Those on a diagonal are refused.
fn agree<'b>(cx: Context<'b>, operands: &mut [Labelled<'b>], result: &str) -> Result<()> {
    for x in &*operands {
        let repeats = |&axis: &usize| match x.axes[axis].0 {
            label @ Label::Named(name) => {
                x.axes.iter().filter(|other| other.0 == label).count().max(result.matches(name).count()) > 1
            }
            Label::Broadcast(_) => false,
        };
        cx.require_fixed(x.tensor, (0..x.axes.len()).filter(repeats))?;
    }
    let [a, b] = operands else { return Ok(()) };
    for left in 0..a.axes.len() {
        let Some(right) = b.position(a.axes[left].0) else { continue };
        if matches!(a.axes[left].0, Label::Broadcast(_)) {
            let (ours, theirs) = (cx.extent(a.tensor, left)?, cx.extent(b.tensor, right)?);
            if ours.is_bounded() || theirs.is_bounded() {
                let common = cx.broadcast_extent(ours, theirs)?;
                (a.tensor, b.tensor) =
                    (cx.stretched(a.tensor, left, common)?, cx.stretched(b.tensor, right, common)?);
            }
        } else {
            let mut both = [a.tensor, b.tensor];
            cx.agree(&mut both, |side| [left, right][side])?;
            [a.tensor, b.tensor] = both;
        }
        (a.axes[left].1, b.axes[right].1) = (a.tensor.size(left), b.tensor.size(right));
    }
    Ok(())
}

pub(super) fn einsum<'b>(cx: Context<'b>, equation: &str, inputs: &[Tensor<'b>]) -> Result<Tensor<'b>> {
    common_element(inputs)?;
    let (subscripts, result) =
        equation.split_once("->").ok_or_else(|| invalid!("the equation `{equation}` has no `->`"))?;
    ensure!(
        subscripts.split(',').count() == inputs.len() && inputs.len() <= 2,
        "the equation `{equation}` must have a subscript for each of one or two inputs, and there are {}",
        inputs.len()
    );
    let operands =
        inputs.iter().zip(subscripts.split(',')).map(|(&x, subscript)| Labelled::new(x, subscript));
    let mut operands = operands.collect::<Result<Vec<_>>>()?;
    agree(cx, &mut operands, result)?;

    let all: Vec<_> = operands.iter().flat_map(|operand| operand.axes.clone()).collect();
    for &(label, size) in &all {
        if let (Label::Named(name), Some(first)) = (label, all.iter().find(|axis| axis.0 == label)) {
            ensure!(first.1 == size, "in `{equation}`, `{name}` has both size {} and size {size}", first.1);
        }
    }
    let batch =
        operands.iter().try_fold(Dims::new(), |dims, x| broadcast_dims(&dims, &x.broadcast_dims()))?;
    ensure!(batch.is_empty() || result.contains("..."), "the output of `{equation}` needs a `...`");
    let output = labels(result, batch.len())?;

    let has_label = |operand: usize, label| operands.get(operand).is_some_and(|x| x.has(label));
    let reduced = |index: usize| {
        operands[index].clone().diagonals().keep(|label, size| match label {
            // An axis that would be broadcast is dropped, which leaves the other side's a free axis.
            Label::Broadcast(back) => size == batch[batch.len() - 1 - back],
            Label::Named(_) => output.contains(&label) || has_label(1 - index, label),
        })
    };
    let product = if operands.len() == 2 { reduced(0).times(&reduced(1), &output) } else { reduced(0) };
    product.arranged(&output)
}
