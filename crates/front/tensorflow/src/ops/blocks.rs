//! Ops that move blocks of an image to its batch or its channels, and ops on data formats.

use wootz_ir::{Dims, ElementType, PadAxis, Tensor, element_count};

use super::shapes::{dims_of, integers};
use super::window::ImageAxes;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

pub(super) const OPS: &[OpRow] = &[
    one("SpaceToBatchND(input, const block_shape, const paddings) -> output", |cx| {
        space_to_batch(cx.input(0), &Blocks::new(cx, cx.sizes(1)?, 2)?)
    }),
    one("BatchToSpaceND(input, const block_shape, const crops) -> output", |cx| {
        batch_to_space(cx.input(0), &Blocks::new(cx, cx.sizes(1)?, 2)?)
    }),
    one("SpaceToBatch(input, const paddings) -> output", |cx| {
        space_to_batch(cx.input(0), &Blocks::square(cx)?)
    }),
    one("BatchToSpace(input, const crops) -> output", |cx| batch_to_space(cx.input(0), &Blocks::square(cx)?)),
    one("SpaceToDepth(input; data_format='NHWC') -> output", |cx| {
        with_channels_last(cx, |x, [batch, height, width, channels], block| {
            ensure!(
                height % block == 0 && width % block == 0,
                "a {height} by {width} image does not divide into blocks of {block}"
            );
            let (height, width) = (height / block, width / block);
            let split = x.reshape(&[batch, height, block, width, block, channels]);
            let channels = channels.saturating_mul(block * block);
            Ok(split.transpose(&[0, 1, 3, 2, 4, 5]).reshape(&[batch, height, width, channels]))
        })
    }),
    one("DepthToSpace(input; data_format='NHWC') -> output", |cx| {
        with_channels_last(cx, |x, [batch, height, width, channels], block| {
            ensure!(
                channels % (block * block) == 0,
                "{channels} channels do not fill {block} by {block} blocks"
            );
            let channels = channels / (block * block);
            let split = x.reshape(&[batch, height, width, block, block, channels]);
            let [height, width] = [height, width].map(|size| size.saturating_mul(block));
            Ok(split.transpose(&[0, 1, 3, 2, 4, 5]).reshape(&[batch, height, width, channels]))
        })
    }),
    one("DataFormatDimMap(x; src_format='NHWC', dst_format='NCHW') -> y", |cx| {
        let (x, places) = (cx.input(0), positions(cx.attr("src_format")?, cx.attr("dst_format")?)?);
        let rank = places.len() as i64;
        let table = integers(cx.builder(), x.element(), &[places.len()], places)?;
        Ok(table.take(0, (x + rank) % rank))
    }),
    one("DataFormatVecPermute(x; src_format='NHWC', dst_format='NCHW') -> y", |cx| {
        let x = cx.input(0);
        let [mut from, mut to] = [cx.attr::<&str>("src_format")?, cx.attr("dst_format")?].map(String::from);
        if x.dims().first() != Some(&from.len()) {
            [from, to] = [from, to].map(|format| format.replace(['N', 'C'], ""));
        }
        ensure!(x.dims().first() == Some(&from.len()), "a {} does not have an entry for each axis", x.ty());
        let sources = positions(&to, &from)?;
        Ok(x.take(0, integers(cx.builder(), ElementType::I32, &[sources.len()], sources)?))
    }),
];

/// Where each axis of one data format is in another.
fn positions(of: &str, within: &str) -> Result<Vec<i64>> {
    let found: Option<Vec<_>> = of.chars().map(|axis| within.find(axis).map(|at| at as i64)).collect();
    let is_permutation = !of.is_empty() && of.len() == within.len() && within.chars().all(|c| of.contains(c));
    found.filter(|_| is_permutation).ok_or_else(|| invalid!("`{of}` is not a permutation of `{within}`"))
}

/// The blocks along the axes after the batch, and what is added to or cut from each end of those axes.
struct Blocks {
    sizes: Dims,
    margins: Dims,
}

impl Blocks {
    fn new(cx: Context, sizes: Dims, margins: usize) -> Result<Self> {
        ensure!(!sizes.contains(&0), "the block shape must be positive, but is {sizes:?}");
        let (x, table) = (cx.input(0), cx.input(margins));
        ensure!(x.rank() > sizes.len(), "a {} has too few axes for blocks of shape {sizes:?}", x.ty());
        ensure!(
            table.dims()[..] == [sizes.len(), 2],
            "blocks of shape {sizes:?} need two margins for each axis, not a {}",
            table.ty()
        );
        Ok(Self { sizes, margins: cx.sizes(margins)? })
    }

    fn square(cx: Context) -> Result<Self> {
        dims_of::<4>(cx.input(0), "the input")?;
        Self::new(cx, Dims::from_elem(cx.attr("block_size")?, 2), 1)
    }

    /// Adds the margins to `x`, or with a `sign` of -1 cuts them off.
    fn with_margins<'b>(&self, x: Tensor<'b>, sign: i64) -> Result<Tensor<'b>> {
        let mut axes = vec![PadAxis::default(); x.rank()];
        for (axis, ends) in axes.iter_mut().skip(1).zip(self.margins.chunks(2)) {
            (axis.low, axis.high) = (sign * ends[0] as i64, sign * ends[1] as i64);
        }
        let padded = x.pad(x.scalar_like(0.0), axes);
        x.builder().status()?;
        Ok(padded)
    }
}

fn space_to_batch<'b>(x: Tensor<'b>, blocks: &Blocks) -> Result<Tensor<'b>> {
    let (padded, rank) = (blocks.with_margins(x, 1)?, blocks.sizes.len());
    let dims = padded.dims();
    let (spatial, rest) = dims[1..].split_at(rank);
    ensure!(
        spatial.iter().zip(&blocks.sizes).all(|(size, block)| size % block == 0),
        "the padded shape {spatial:?} does not divide into blocks of shape {:?}",
        blocks.sizes
    );
    let counts: Dims = spatial.iter().zip(&blocks.sizes).map(|(size, block)| size / block).collect();
    let pairs: Dims = counts.iter().zip(&blocks.sizes).flat_map(|(&count, &block)| [count, block]).collect();
    let split = [&dims[..1], &pairs, rest].concat();
    let within = (0..rank).map(|axis| 2 * axis + 2);
    let order = within.clone().chain([0]).chain(within.map(|axis| axis - 1)).chain(2 * rank + 1..split.len());
    let batch = dims[0].saturating_mul(element_count(&blocks.sizes));
    Ok(padded
        .reshape(&split)
        .transpose(&order.collect::<Dims>())
        .reshape(&[&[batch], &counts[..], rest].concat()))
}

fn batch_to_space<'b>(x: Tensor<'b>, blocks: &Blocks) -> Result<Tensor<'b>> {
    let (dims, rank) = (x.dims(), blocks.sizes.len());
    ensure!(
        dims[0] % element_count(&blocks.sizes) == 0,
        "a batch of {} does not divide into blocks of shape {:?}",
        dims[0],
        blocks.sizes
    );
    let batch = dims[0] / element_count(&blocks.sizes);
    let split = [&blocks.sizes[..], &[batch], &dims[1..]].concat();
    let pairs = (0..rank).flat_map(|axis| [rank + 1 + axis, axis]);
    let order: Dims = [rank].into_iter().chain(pairs).chain(2 * rank + 1..split.len()).collect();
    let mut whole = [&[batch], &dims[1..]].concat();
    whole[1..].iter_mut().zip(&blocks.sizes).for_each(|(size, &block)| *size = size.saturating_mul(block));
    blocks.with_margins(x.reshape(&split).transpose(&order).reshape(&whole), -1)
}

/// Hands `rearrange` the input as NHWC, with its shape and the block size.
fn with_channels_last<'b>(
    cx: Context<'b>,
    rearrange: impl Fn(Tensor<'b>, [usize; 4], usize) -> Result<Tensor<'b>>,
) -> Result<Tensor<'b>> {
    let block: usize = cx.attr("block_size")?;
    ensure!((2..=i32::MAX as usize).contains(&block), "`block_size` must be at least 2, but is {block}");
    dims_of::<4>(cx.input(0), "the input")?;
    let [there, back] =
        if ImageAxes::of(cx)?.channels_first { [[0, 2, 3, 1], [0, 3, 1, 2]] } else { [[0, 1, 2, 3]; 2] };
    let x = cx.input(0).transpose(&there);
    Ok(rearrange(x, dims_of(x, "the input")?, block)?.transpose(&back))
}
