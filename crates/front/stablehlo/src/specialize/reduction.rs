//! Rules for ops that combine or order elements by a function of scalars.

use wootz_ir::{Builder, Computation, Dims, ElementType, Op, Tensor, WindowAxis};

use super::movement::{SCATTER_AXES, indexing_axes};
use super::site::{Outputs, Site, same_lengths};
use crate::Result;
use crate::attribute::Pairs;

/// Converts `x` to the type of the combiner's parameter at `position`, if StableHLO promotes it so.
/// Any other mismatch is left for the shape rule to report.
pub(super) fn promote<'b>(x: Tensor<'b>, combiner: &Computation, position: usize) -> Tensor<'b> {
    let Some(&parameter) = combiner.parameters().get(position) else { return x };
    let (from, to) = (x.element(), combiner.ty(parameter).element);
    let same_kind = from.kind() == to.kind() || from.is_integer() && to.is_integer();
    if same_kind && from.bits() <= to.bits() { x.convert(to) } else { x }
}

/// Promotes N tensors, and then N more, to the combiner's N types.
fn promote_all<'b>(operands: &[Tensor<'b>], combiner: &Computation) -> Vec<Tensor<'b>> {
    operands.iter().enumerate().map(|(position, &x)| promote(x, combiner, position)).collect()
}

pub(super) fn reduce<'b>(site: &Site<'b>) -> Outputs<'b> {
    let combiner = site.scalar_function("combiner", 0)?;
    let operands = promote_all(&site.inputs, &combiner);
    site.emit_on(Op::Reduce { axes: site.get("dimensions")?, combiner }, &operands)
}

pub(super) fn scatter<'b>(site: &Site<'b>) -> Outputs<'b> {
    let combiner = site.scalar_function("combiner", 0)?;
    let count = site.inputs.len() / 2;
    let mut operands = site.inputs.clone();
    if operands.len() % 2 == 1 {
        let indices = operands.remove(count);
        operands = promote_all(&operands, &combiner);
        operands.insert(count, indices);
    }
    site.emit_on(Op::Scatter { axes: indexing_axes(site, SCATTER_AXES)?, combiner }, &operands)
}

/// A window from its sizes, from lists of strides, base dilations and window dilations with their names,
/// and from its padding. What is absent has its default.
pub(super) fn window(
    sizes: &[usize],
    lists: [(&str, Option<Dims>); 3],
    padding: Option<Pairs>,
) -> Result<Vec<WindowAxis>> {
    let rank = sizes.len();
    let lists = lists.map(|(name, list)| (name, list.unwrap_or_else(|| Dims::from_elem(1, rank))));
    let padding = padding.map_or_else(|| vec![(0, 0); rank], |pairs| pairs.0);
    for (name, length) in
        lists.iter().map(|(name, list)| (*name, list.len())).chain([("padding", padding.len())])
    {
        ensure!(length == rank, "the window has {rank} axes, but `{name}` has {length}");
    }
    let [strides, base_dilations, window_dilations] = lists.map(|(_, list)| list);
    let axis = |axis: usize| WindowAxis {
        size: sizes[axis],
        stride: strides[axis],
        low: padding[axis].0,
        high: padding[axis].1,
        base_dilation: base_dilations[axis],
        window_dilation: window_dilations[axis],
    };
    Ok((0..rank).map(axis).collect())
}

const WINDOW_LISTS: [&str; 3] = ["window_strides", "base_dilations", "window_dilations"];

pub(super) fn window_lists<'n>(site: &Site, [a, b, c]: [&'n str; 3]) -> Result<[(&'n str, Option<Dims>); 3]> {
    Ok([(a, site.optional(a)?), (b, site.optional(b)?), (c, site.optional(c)?)])
}

fn declared_window(site: &Site) -> Result<Vec<WindowAxis>> {
    window(
        &site.or_default::<Dims>("window_dimensions")?,
        window_lists(site, WINDOW_LISTS)?,
        site.optional("padding")?,
    )
}

pub(super) fn constant_padding(site: &Site, padding: Tensor) -> Result<Pairs> {
    let pairs = Pairs::from_matrix(&site.constant("the padding", padding)?);
    pairs.ok_or_else(|| invalid!("the padding must have two columns, but is a {}", padding.ty()))
}

pub(super) fn reduce_window<'b>(site: &Site<'b>) -> Outputs<'b> {
    let combiner = site.scalar_function("combiner", 0)?;
    let operands = promote_all(&site.inputs, &combiner);
    site.emit_on(Op::ReduceWindow { window: declared_window(site)?, combiner }, &operands)
}

pub(super) fn dynamic_reduce_window<'b>(site: &Site<'b>) -> Outputs<'b> {
    let (operands, [sizes, strides, base_dilations, window_dilations, padding]) = site.trailing()?;
    let list = |name, list| site.constant_sizes(name, list).map(|list| (name, Some(list)));
    let [a, b, c] = WINDOW_LISTS;
    let lists = [list(a, strides)?, list(b, base_dilations)?, list(c, window_dilations)?];
    let window =
        window(&site.constant_sizes("the window", sizes)?, lists, Some(constant_padding(site, padding)?))?;
    let combiner = site.called_computation()?;
    let operands = promote_all(operands, &combiner);
    site.emit_on(Op::ReduceWindow { window, combiner }, &operands)
}

pub(super) fn select_and_scatter<'b>(site: &Site<'b>) -> Outputs<'b> {
    let (mut select, scatter) = (site.scalar_function("selector", 0)?, site.scalar_function("combiner", 1)?);
    let operands = site.operands::<3>()?.map(|x| promote(x, &scatter, 0));
    let (narrow, wide) = (site.inputs[0].element(), operands[0].element());
    if narrow != wide {
        select = converting(&select, wide, narrow)?;
    }
    site.emit_on(Op::SelectAndScatter { window: declared_window(site)?, select, scatter }, &operands)
}

/// `select`, on two scalars that are first converted from one type to another.
fn converting(select: &Computation, from: ElementType, to: ElementType) -> Result<Computation> {
    let builder = Builder::new(select.name());
    let arguments =
        [(); 2].map(|()| builder.parameter(wootz_ir::TensorType::scalar(from)).convert(to).value());
    let results = builder.inline(select, &arguments)?;
    Ok(builder.finish(&results)?)
}

pub(super) fn sort<'b>(site: &Site<'b>) -> Outputs<'b> {
    let rank = site.inputs.first().ok_or_else(|| invalid!("there is nothing to sort"))?.rank() as i64;
    let axis = site.optional("dimension")?.unwrap_or(-1);
    ensure!((-rank..rank).contains(&axis), "axis {axis} is out of range for rank {rank}");
    site.emit(Op::Sort {
        axis: axis.rem_euclid(rank) as usize,
        comparator: site.scalar_function("comparator", 0)?,
    })
}

/// The exact answer, which is one that `ApproxTopK` may give: N tensors sorted together and cut to `k`.
pub(super) fn approximate_top_k<'b>(
    site: &Site<'b>,
    operands: &[Tensor<'b>],
    axis: usize,
    k: usize,
) -> Outputs<'b> {
    same_lengths(&[("operands", operands.len()), ("results, twice over", 2 * site.result_types().len())])?;
    let sorted = site.emit_on(
        Op::Sort { axis, comparator: site.called_computation()? },
        &operands[..operands.len() / 2],
    )?;
    // Without `aggregate_to_topk`, the results hold more candidates than `k`.
    let declared = site.static_results().ok().and_then(|types| types[0].dims.get(axis).copied());
    Ok(sorted.iter().map(|x| x.slice_axis(axis, 0..declared.unwrap_or(k))).collect())
}
