//! HLO's `bitcast`, which reads the memory of one layout in another.

use wootz_ir::{Dims, PadAxis, SliceAxis, Tensor, inverse, pick};

use super::site::{Outputs, Site};
use crate::Result;
use crate::attribute::{Attributes, naturals};

/// XLA uses two at most.
const MAX_TILES: usize = 8;

pub(super) fn bitcast<'b>(site: &Site<'b>) -> Outputs<'b> {
    let ([x], ty) = (site.operands()?, site.static_result()?);
    let mut memory = Relayout::new(site.get("operand_layout")?, &x.dims())?.store(x);
    let ratio = ty.element.bits().checked_div(x.element().bits()).unwrap_or(0) as usize;
    if ratio > 1 {
        memory = memory.reshape(&[memory.ty().count() / ratio, ratio]);
    }
    if ty.element != x.element() {
        memory = memory.bitcast(ty.element);
    }
    Ok(vec![Relayout::new(site.get("result_layout")?, &ty.dims)?.load(memory)])
}

/// The steps from a tensor to one whose row-major order is that of the memory.
struct Relayout {
    /// The tensor's axes, slowest first, and their sizes.
    order: Dims,
    ordered: Dims,
    tilings: Vec<Tiling>,
}

/// Pads the last axes to whole tiles, splits each in two, and moves the axes within a tile to the end.
struct Tiling {
    dims: Dims,
    padded: Dims,
    split: Dims,
    order: Dims,
}

impl Relayout {
    fn new(layout: &Attributes, dims: &[usize]) -> Result<Self> {
        let order: Dims = layout.get::<Dims>("minor_to_major")?.into_iter().rev().collect();
        let mut sorted = order.clone();
        sorted.sort_unstable();
        ensure!(sorted.into_iter().eq(0..dims.len()), "the layout does not order {} axes", dims.len());
        let (ordered, tiles) = (pick(dims, &order), layout.list::<Vec<i64>>("tiles")?);
        ensure!(tiles.len() <= MAX_TILES, "the layout has more than {MAX_TILES} tiles");
        let (mut stored, mut tilings) = (ordered.clone(), Vec::new());
        for tile in tiles {
            let tile =
                naturals(&tile).ok_or_else(|| unsupported!("tiles that merge axes are not supported"))?;
            let tiling = Tiling::new(&stored, &tile)?;
            stored = pick(&tiling.split, &tiling.order);
            tilings.push(tiling);
        }
        Ok(Self { order, ordered, tilings })
    }

    fn store<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        self.tilings.iter().fold(x.transpose(&self.order), |x, Tiling { dims, padded, split, order }| {
            let pad = |(size, padded): (&usize, &usize)| PadAxis {
                low: 0,
                high: (padded - size) as i64,
                interior: 0,
            };
            let zero = x.builder().full(&x.ty().with_dims(&[]), 0.0);
            x.reshape(dims).pad(zero, dims.iter().zip(padded).map(pad)).reshape(split).transpose(order)
        })
    }

    fn load<'b>(&self, memory: Tensor<'b>) -> Tensor<'b> {
        let untile = |x: Tensor<'b>, Tiling { dims, padded, split, order }: &Tiling| {
            x.reshape(&pick(split, order))
                .transpose(&inverse(order))
                .reshape(padded)
                .slice(SliceAxis::whole(dims))
        };
        let untiled = self.tilings.iter().rev().fold(memory, untile);
        untiled.reshape(&self.ordered).transpose(&inverse(&self.order))
    }
}

impl Tiling {
    fn new(dims: &[usize], tile: &[usize]) -> Result<Self> {
        let missing = std::iter::repeat_n(1, tile.len().saturating_sub(dims.len()));
        let dims: Dims = missing.chain(dims.iter().copied()).collect();
        let first = dims.len() - tile.len();
        let (mut padded, mut split) = (Dims::from(&dims[..first]), Dims::from(&dims[..first]));
        for (&size, &side) in dims[first..].iter().zip(tile) {
            let whole = size
                .checked_next_multiple_of(side)
                .ok_or_else(|| invalid!("a tile cannot have a side of {side}"))?;
            padded.push(whole);
            split.extend([whole / side, side]);
        }
        let (outer, inner) = ((first..split.len()).step_by(2), (first + 1..split.len()).step_by(2));
        Ok(Self { order: (0..first).chain(outer).chain(inner).collect(), dims, padded, split })
    }
}
