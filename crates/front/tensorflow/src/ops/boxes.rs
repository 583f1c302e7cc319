//! Choosing among bounding boxes.

use wootz_ir::ElementType::{F32, I32, I64};
use wootz_ir::{Extent, Tensor, TensorType, repeat_while};

use super::shapes::dims_of;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, many, one};

pub(super) const OPS: &[OpRow] = &[
    one("NonMaxSuppressionV2(boxes, scores, max_output_size, iou_threshold) -> selected_indices", |cx| {
        Ok(suppress(cx, cx.builder().full(&TensorType::scalar(F32), f32::MIN.into()))?.trimmed())
    }),
    one(
        "NonMaxSuppressionV3(boxes, scores, max_output_size, iou_threshold, score_threshold) -> selected_indices",
        |cx| Ok(suppress(cx, cx.input(4))?.trimmed()),
    ),
    many(
        "NonMaxSuppressionV4(boxes, scores, max_output_size, iou_threshold, score_threshold; \
         pad_to_max_output_size=false) -> selected_indices, valid_outputs",
        |cx| {
            let chosen = suppress(cx, cx.input(4))?;
            let padded = || Ok::<_, crate::Error>(chosen.indices.with_extents(&[cx.count(2, "boxes")?]));
            Ok(vec![
                if cx.attr("pad_to_max_output_size")? { padded()? } else { chosen.trimmed() },
                chosen.count,
            ])
        },
    ),
];

#[derive(Clone, Copy)]
struct Chosen<'b> {
    /// Zeros follow them.
    indices: Tensor<'b>,
    count: Tensor<'b>,
}

impl<'b> Chosen<'b> {
    fn trimmed(self) -> Tensor<'b> {
        self.indices.with_extents(&[Extent { bound: self.indices.size(0), length: Some(self.count) }])
    }
}

/// Takes the best box that is left, drops those that overlap it too much, and repeats.
fn suppress<'b>(cx: Context<'b>, least_score: Tensor<'b>) -> Result<Chosen<'b>> {
    let ([boxes, scores, _, most_overlap], least_score) =
        (cx.inputs().map(|x| x.convert(F32)), least_score.convert(F32));
    let mut rows = [cx.expect_size(boxes, 1, Extent::fixed(4))?, scores];
    cx.agree(&mut rows, |_| 0)?;
    let ([boxes, scores], [count]) = (rows, dims_of(rows[1], "`scores`")?);
    ensure!(boxes.dims()[..] == [count, 4], "expected {count} boxes of 4 numbers, found a {}", boxes.ty());
    dims_of::<0>(most_overlap, "`iou_threshold`")?;
    dims_of::<0>(least_score, "`score_threshold`")?;
    cx.check(most_overlap.ge(0.0) & most_overlap.le(1.0), "`iou_threshold` must be from 0 to 1")?;
    let wanted = cx.input(2).convert(I64);
    let most = cx.range(wanted)?.max.clamp(0, count as i128) as usize;
    cx.check(wanted.ge(0), "`max_output_size` is negative")?;
    let zeros = |dims: &[usize]| cx.builder().full(&TensorType::new(I32, dims), 0.0);
    if most == 0 {
        return Ok(Chosen { indices: zeros(&[0]), count: zeros(&[]) });
    }

    // A box past the length is out from the start.
    let is_left = cx.executor.padded(scores.gt(least_score))?.zeroed([0]);
    let (boxes, scores) = (cx.buffer(boxes)?, cx.buffer(scores)?);
    let [y1, x1, y2, x2] = [0, 1, 2, 3].map(|i| boxes.at(1, i));
    let results = repeat_while(
        cx.builder().zero(I64)..wanted.min(most as i64),
        &[zeros(&[most]), zeros(&[]), is_left],
        &[scores, most_overlap, y1.min(y2), x1.min(x2), y1.max(y2), x1.max(x2)],
        |in_range, state| in_range & state[2].any(&[0]),
        |step, state, given| {
            let (chosen, found, is_left, scores) = (state[0], state[1], state[2], given[0]);
            let indices = step.builder().iota(I32, &[count], 0);
            let is_best = is_left & scores.eq(is_left.select(scores, f64::NEG_INFINITY).reduce_max(&[0]));
            let best = is_best.select(indices, count as i64).reduce_min(&[0]);
            let edges = [2, 3, 4, 5].map(|i| given[i]);
            let is_dropped =
                overlap(edges, edges.map(|edge| edge.take(0, best))).gt(given[1]) | indices.eq(best);
            Ok(vec![chosen.write(0, step, best), found + 1, is_left & !is_dropped])
        },
    )?;
    Ok(Chosen { indices: results[0], count: results[1] })
}

/// Intersection over union, of boxes given as top, left, bottom and right. An empty box overlaps nothing.
fn overlap<'b>(a: [Tensor<'b>; 4], b: [Tensor<'b>; 4]) -> Tensor<'b> {
    let [area_a, area_b] = [a, b].map(|[top, left, bottom, right]| (bottom - top) * (right - left));
    let [height, width] = [0, 1].map(|i| (a[i + 2].min(b[i + 2]) - a[i].max(b[i])).max(0.0));
    let shared = height * width;
    (area_a.gt(0.0) & area_b.gt(0.0)).select(shared / (area_a + area_b - shared), 0.0)
}
