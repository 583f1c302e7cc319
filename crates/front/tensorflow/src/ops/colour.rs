//! Colour spaces and adjustments.

use wootz_ir::{Dims, Tensor};

use super::operands::widened;
use super::shapes::dims_of;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

pub(super) const OPS: &[OpRow] = &[
    one("RGBToHSV(images) -> output", |cx| per_pixel(cx, |rgb| Ok(to_hsv(rgb)))),
    one("HSVToRGB(images) -> output", |cx| per_pixel(cx, |hsv| Ok(to_rgb(hsv)))),
    one("AdjustHue(images, delta) -> output", |cx| {
        per_pixel(cx, |rgb| {
            let (least, greatest) = extremes(rgb);
            let turned = hue(rgb) + amount(cx)?;
            Ok(primaries(turned - turned.floor()).map(|share| least + share * (greatest - least)))
        })
    }),
    one("AdjustSaturation(images, scale) -> output", |cx| {
        per_pixel(cx, |rgb| {
            let [hue, saturation, value] = to_hsv(rgb);
            Ok(to_rgb([hue, (saturation * amount(cx)?).max(0.0).min(1.0), value]))
        })
    }),
    one("AdjustContrastv2(images, contrast_factor) -> output", |cx| {
        let x = widened(cx.input(0))?;
        let (dims, rank) = (x.dims(), x.rank());
        ensure!(rank >= 3, "the images must have rank 3 or more, but are a {}", x.ty());
        let mean = x.sum(&[rank - 3, rank - 2]) / (dims[rank - 3] as f64 * dims[rank - 2] as f64);
        let mean = mean.broadcast(&dims, &(0..rank - 3).chain([rank - 1]).collect::<Dims>());
        Ok(((x - mean) * amount(cx)? + mean).convert(cx.input(0).element()))
    }),
];

type Pixel<'b> = [Tensor<'b>; 3];

/// The scalar that says how much to adjust by.
fn amount(cx: Context) -> Result<Tensor> {
    dims_of::<0>(cx.input(1), "the adjustment")?;
    Ok(cx.input(1).convert(widened(cx.input(0))?.element()))
}

fn per_pixel<'b>(cx: Context<'b>, formula: impl Fn(Pixel<'b>) -> Result<Pixel<'b>>) -> Result<Tensor<'b>> {
    let x = widened(cx.input(0))?;
    ensure!(x.dims().last() == Some(&3), "the images must have 3 channels, but are a {}", x.ty());
    let last = x.rank() - 1;
    let channels = formula([0, 1, 2].map(|channel| x.slice_axis(last, channel..channel + 1)))?;
    Ok(cx.builder().concatenate(&channels, last).convert(cx.input(0).element()))
}

fn extremes([red, green, blue]: Pixel) -> (Tensor, Tensor) {
    (red.min(green).min(blue), red.max(green).max(blue))
}

/// In turns from red. Grey has none.
fn hue(rgb: Pixel) -> Tensor {
    let ([red, green, blue], (least, greatest)) = (rgb, extremes(rgb));
    let sixth = 1.0 / (greatest - least) * (1.0 / 6.0);
    let not_red =
        green.eq(greatest).select(sixth * (blue - red) + 2.0 / 6.0, sixth * (red - green) + 4.0 / 6.0);
    let hue = greatest.gt(least).select(red.eq(greatest).select(sixth * (green - blue), not_red), 0.0);
    hue.lt(0.0).select(hue + 1.0, hue)
}

/// The purest colour of a hue.
fn primaries(hue: Tensor) -> Pixel {
    let distance = |sixths: f64| (hue * 6.0 - sixths).abs();
    [distance(3.0) - 1.0, 2.0 - distance(2.0), 2.0 - distance(4.0)].map(|share| share.max(0.0).min(1.0))
}

fn to_hsv(rgb: Pixel) -> Pixel {
    let (least, greatest) = extremes(rgb);
    [hue(rgb), greatest.gt(0.0).select((greatest - least) / greatest, 0.0), greatest]
}

fn to_rgb([hue, saturation, value]: Pixel) -> Pixel {
    primaries(hue).map(|share| (1.0 - saturation + saturation * share) * value)
}
