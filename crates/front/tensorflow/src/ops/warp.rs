//! Ops that sample images at places known only at run time.

use wootz_ir::ElementType::{F32, I64};
use wootz_ir::{Tensor, UnaryOp};

use super::shapes::dims_of;
use super::window::check_gradient;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

pub(super) const OPS: &[OpRow] = &[
    one(
        "ImageProjectiveTransformV2(images, transforms, const output_shape; fill_mode='CONSTANT') \
         -> transformed_images",
        |cx| project(cx, cx.input(0).scalar_like(0.0)),
    ),
    one(
        "ImageProjectiveTransformV3(images, transforms, const output_shape, fill_value; fill_mode='CONSTANT') \
         -> transformed_images",
        |cx| {
            dims_of::<0>(cx.input(3), "`fill_value`")?;
            project(cx, cx.input(3).convert(cx.input(0).element()))
        },
    ),
    one(
        "CropAndResize(image, boxes, box_ind, const crop_size; method='bilinear', extrapolation_value=0.0) \
         -> crops",
        crop,
    ),
    one(
        "CropAndResizeGradImage(grads, boxes, box_ind, const image_size; method='bilinear') -> output",
        crop_image_gradient,
    ),
    one("CropAndResizeGradBoxes(grads, image, boxes, box_ind) -> output", crop_box_gradient),
];

/// A row and a column. Each is a tensor with one element for each new pixel.
type Point<'b> = [Tensor<'b>; 2];

/// The shape of a batch of images, and the one that each new pixel is read from.
struct Sampling<'b> {
    dims: [usize; 4],
    image: Tensor<'b>,
}

impl<'b> Sampling<'b> {
    fn new(dims: &[usize], image: Tensor<'b>) -> Result<Self> {
        let is_valid =
            |dims: &[usize; 4]| dims[1] > 0 && dims[2] > 0 && dims.iter().all(|&dim| dim < 1 << 31);
        let checked = dims.try_into().ok().filter(is_valid);
        let dims = checked.ok_or_else(|| invalid!("{dims:?} is not the shape of a batch of images"))?;
        Ok(Self { dims, image: image.convert(I64) })
    }

    fn pixel_count(&self) -> usize {
        (self.dims[0] * self.dims[1]).saturating_mul(self.dims[2])
    }

    fn contains(&self, [row, column]: Point<'b>) -> Tensor<'b> {
        row.ge(0.0)
            & row.le(self.dims[1] as f64 - 1.0)
            & column.ge(0.0)
            & column.le(self.dims[2] as f64 - 1.0)
    }

    /// The position of a whole point among all the pixels of the batch.
    fn position(&self, [row, column]: Point<'b>) -> Tensor<'b> {
        (self.image * self.dims[1] as i64 + row.convert(I64)) * self.dims[2] as i64 + column.convert(I64)
    }

    /// The pixels at whole points. What is read outside an image means nothing.
    fn read(&self, images: Tensor<'b>, point: Point<'b>) -> Tensor<'b> {
        images.reshape(&[self.pixel_count(), self.dims[3]]).take(0, self.position(point))
    }
}

fn size(cx: Context, index: usize) -> Result<[usize; 2]> {
    match cx.sizes(index)?[..] {
        [height, width] if height > 0 && width > 0 => Ok([height, width]),
        ref other => Err(invalid!("the new size must be a positive height and width, but is {other:?}")),
    }
}

/// Column `index` of a matrix with a row for each new image, or one for all, at each new pixel.
fn coefficient<'b>(matrix: Tensor<'b>, index: usize, dims: &[usize]) -> Tensor<'b> {
    matrix.slice_axis(1, index..index + 1).broadcast(dims, &[0, 1])
}

fn rounded(point: Point, op: UnaryOp) -> Point {
    point.map(|x| x.unary(op))
}

fn project<'b>(cx: Context<'b>, fill: Tensor<'b>) -> Result<Tensor<'b>> {
    let [images, transforms] = cx.inputs();
    let ([batch, ..], [height, width]) = (dims_of::<4>(images, "the images")?, size(cx, 2)?);
    ensure!(
        transforms.dims()[..] == [batch, 8] || transforms.dims()[..] == [1, 8],
        "`transforms` must have 8 numbers for all images or for each of {batch}, but is a {}",
        transforms.ty()
    );
    let dims = [batch, height, width];
    let source = Sampling::new(&images.dims(), cx.builder().iota(I64, &dims, 0))?;
    let [y, x] = [1, 2].map(|axis| cx.builder().iota(F32, &dims, axis));
    let t = |index| coefficient(transforms, index, &dims);
    let depth = t(6) * x + t(7) * y + 1.0;
    let mode = cx.attr("fill_mode")?;
    let point = [
        fold_inside((t(3) * x + t(4) * y + t(5)) / depth, source.dims[1] as f64, mode)?,
        fold_inside((t(0) * x + t(1) * y + t(2)) / depth, source.dims[2] as f64, mode)?,
    ];

    let or_fill = |keep: Tensor<'b>, pixels: Tensor<'b>| keep.extend(&pixels.dims()).select(pixels, fill);
    let read = |point: Point<'b>| or_fill(source.contains(point), source.read(images, point));
    let pixels = match cx.attr("interpolation")? {
        "NEAREST" => read(rounded(point, UnaryOp::RoundAway)),
        "BILINEAR" => {
            let low = rounded(point, UnaryOp::Floor);
            let blend = |axis: usize, [first, second]: [Tensor<'b>; 2]| {
                (low[axis] + 1.0 - point[axis]).extend(&first.dims()) * first
                    + (point[axis] - low[axis]).extend(&second.dims()) * second
            };
            let row = |down: f64| {
                blend(1, [0.0, 1.0].map(|right| read([low[0] + down, low[1] + right]).convert(F32)))
            };
            blend(0, [0.0, 1.0].map(row)).convert(images.element())
        }
        other => return Err(invalid!("`{other}` is not a kind of interpolation")),
    };
    Ok(or_fill(depth.ne(0.0), pixels))
}

/// Where a fill mode sends a coordinate along an axis of `length` pixels.
fn fold_inside<'b>(x: Tensor<'b>, length: f64, mode: &str) -> Result<Tensor<'b>> {
    let periods = |period: f64| (x.abs() / period).floor();
    let (before, after) = match mode {
        "CONSTANT" => return Ok(x),
        "NEAREST" => (x, x),
        "WRAP" | "REFLECT" if length == 1.0 => (x, x),
        "WRAP" => (x + (periods(length - 1.0) + 1.0) * length, x - periods(length - 1.0) * length),
        "REFLECT" => {
            let period = 2.0 * length;
            let (before, after) = (periods(period) * period + x, x - periods(period) * period);
            let after = after.ge(length).select(period - after - 1.0, after);
            (before.lt(-length).select(before + period, -before - 1.0), after)
        }
        other => return Err(invalid!("`{other}` is not a fill mode")),
    };
    Ok(x.lt(0.0).select(before, x.gt(length - 1.0).select(after, x)).max(0.0).min(length - 1.0))
}

/// Where the pixels of each crop lie in its image.
struct Crops<'b> {
    source: Sampling<'b>,
    point: Point<'b>,
    /// The boxes, and a crop's height and width.
    dims: [usize; 3],
}

impl<'b> Crops<'b> {
    /// The boxes are the input at `first`, and the images that they are in the next.
    fn new(cx: Context<'b>, first: usize, images: &[usize], [height, width]: [usize; 2]) -> Result<Self> {
        let (boxes, owners) = (cx.input(first), cx.input(first + 1));
        let [count] = dims_of(owners, "`box_ind`")?;
        ensure!(
            boxes.dims()[..] == [count, 4],
            "expected {count} boxes of 4 numbers, found a {}",
            boxes.ty()
        );
        let dims = [count, height, width];
        let source = Sampling::new(images, owners.broadcast(&dims, &[0]))?;
        let message = format!("`box_ind` is outside the range [0, {})", images[0]);
        cx.check(owners.ge(0) & owners.lt(images[0] as i64), &message)?;
        let point = [0, 1].map(|i| {
            let (start, end) = (coefficient(boxes, i, &dims), coefficient(boxes, i + 2, &dims));
            let last = images[i + 1] as f64 - 1.0;
            match dims[i + 1] as f64 - 1.0 {
                0.0 => 0.5 * (start + end) * last,
                gaps => start * last + cx.builder().iota(F32, &dims, i + 1) * ((end - start) * last / gaps),
            }
        });
        Ok(Self { source, point, dims })
    }

    /// The crops that a gradient, the first input, belongs to.
    fn of_gradient(cx: Context<'b>, first: usize, images: &[usize]) -> Result<Self> {
        let [_, height, width, _] = dims_of(cx.input(0), "the gradient")?;
        let crops = Self::new(cx, first, images, [height, width])?;
        check_gradient(cx.input(0), &[&crops.dims[..], &images[3..]].concat())?;
        Ok(crops)
    }

    /// The four pixels round each point, by row and then by column.
    fn corners(&self) -> [[Point<'b>; 2]; 2] {
        let ends = [UnaryOp::Floor, UnaryOp::Ceil].map(|op| rounded(self.point, op));
        ends.map(|[row, _]| ends.map(|[_, column]| [row, column]))
    }

    /// How far each point is from its first corner, for each channel of `pixels`.
    fn fractions(&self, pixels: Tensor<'b>) -> Point<'b> {
        self.point.map(|x| (x - x.floor()).extend(&pixels.dims()))
    }

    fn inside_or(&self, pixels: Tensor<'b>, outside: f64) -> Tensor<'b> {
        self.source.contains(self.point).extend(&pixels.dims()).select(pixels, outside)
    }
}

fn is_bilinear(cx: Context) -> Result<bool> {
    let method: &str = cx.attr("method")?;
    ensure!(matches!(method, "bilinear" | "nearest"), "`{method}` is not a method of resizing");
    Ok(method == "bilinear")
}

fn crop(cx: Context) -> Result<Tensor> {
    let images = cx.input(0).convert(F32);
    let crops = Crops::new(cx, 1, &images.dims(), size(cx, 3)?)?;
    cx.check(cx.input(1).is_finite(), "a box is not finite")?;
    let pixels = if is_bilinear(cx)? {
        let corners = crops.corners().map(|row| row.map(|point| crops.source.read(images, point)));
        let [down, right] = crops.fractions(corners[0][0]);
        let [top, bottom] = corners.map(|[first, second]| first + (second - first) * right);
        top + (bottom - top) * down
    } else {
        crops.source.read(images, rounded(crops.point, UnaryOp::RoundAway))
    };
    Ok(crops.inside_or(pixels, cx.attr("extrapolation_value")?))
}

fn crop_image_gradient(cx: Context) -> Result<Tensor> {
    let (gradient, dims) = (cx.input(0), cx.sizes(3)?);
    let crops = Crops::of_gradient(cx, 1, &dims)?;
    let (points, shares): (Vec<_>, Vec<_>) = if is_bilinear(cx)? {
        let [rows, columns] = crops.fractions(gradient).map(|fraction| [1.0 - fraction, fraction]);
        let shares = rows.map(|row| columns.map(|column| column * (row * gradient)));
        (crops.corners().concat(), shares.concat())
    } else {
        (vec![rounded(crops.point, UnaryOp::RoundAway)], vec![gradient])
    };
    let positions: Vec<_> = points.into_iter().map(|point| crops.source.position(point)).collect();
    let shares: Vec<_> = shares.into_iter().map(|share| crops.inside_or(share, 0.0)).collect();
    let [shares, positions] = [shares, positions].map(|parts| cx.builder().concatenate(&parts, 0));
    Ok(shares.add_at(0, positions, crops.source.pixel_count())?.reshape(&dims).convert(cx.attr("T")?))
}

fn crop_box_gradient(cx: Context) -> Result<Tensor> {
    let (gradient, images) = (cx.input(0), cx.input(1).convert(F32));
    let crops = Crops::of_gradient(cx, 2, &images.dims())?;
    let [[top_left, top_right], [bottom_left, bottom_right]] =
        crops.corners().map(|row| row.map(|point| crops.source.read(images, point)));
    let [down, right] = crops.fractions(gradient);
    let slopes = [
        (1.0 - right) * (bottom_left - top_left) + right * (bottom_right - top_right),
        (1.0 - down) * (top_right - top_left) + down * (bottom_right - bottom_left),
    ];
    // A box's edges move each point by shares that depend on where it lies between them.
    let edges = [0, 1, 2, 3].map(|edge| {
        let (axis, is_far) = (edge % 2 + 1, edge >= 2);
        let far = match crops.dims[axis] as f64 - 1.0 {
            0.0 => gradient.full_like(0.5),
            gaps => cx.builder().iota(F32, &gradient.dims(), axis) / gaps,
        };
        let share = if is_far { far } else { 1.0 - far } * (crops.source.dims[axis] as f64 - 1.0);
        crops.inside_or(slopes[axis - 1] * gradient * share, 0.0).sum(&[1, 2, 3]).reshape(&[crops.dims[0], 1])
    });
    Ok(cx.builder().concatenate(&edges, 1))
}
