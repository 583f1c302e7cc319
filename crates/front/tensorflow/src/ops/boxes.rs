//! Choosing among bounding boxes.

use wootz_ir::ElementType::{F32, I32};
use wootz_ir::{ElementType, Tensor, TensorType, repeat};

use super::shapes::dims_of;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, many};

pub(super) const OPS: &[OpRow] = &[many(
    "NonMaxSuppressionV4(boxes, scores, const max_output_size, iou_threshold, score_threshold; \
     pad_to_max_output_size=false) -> selected_indices, valid_outputs",
    suppress,
)];

/// Takes the best box that is left, drops those that overlap it too much, and repeats.
fn suppress(cx: Context) -> Result<Vec<Tensor>> {
    if !cx.attr("pad_to_max_output_size")? {
        return Err(unsupported!("the result's shape depends on the data without `pad_to_max_output_size`"));
    }
    let [boxes, scores, _, most_overlap, least_score] = cx.inputs().map(|x| x.convert(F32));
    let [count] = dims_of(scores, "`scores`")?;
    ensure!(boxes.dims()[..] == [count, 4], "expected {count} boxes of 4 numbers, found a {}", boxes.ty());
    dims_of::<0>(most_overlap, "`iou_threshold`")?;
    dims_of::<0>(least_score, "`score_threshold`")?;
    cx.check(most_overlap.ge(0.0) & most_overlap.le(1.0), "`iou_threshold` must be from 0 to 1")?;
    let wanted = usize::try_from(cx.integer(2)?).map_err(|_| invalid!("`max_output_size` is negative"))?;

    let zeros = |dims: &[usize]| cx.builder().full(&TensorType::new(I32, dims), 0.0);
    if wanted.min(count) == 0 {
        return Ok(vec![zeros(&[wanted]), zeros(&[])]);
    }
    let [y1, x1, y2, x2] = [0, 1, 2, 3].map(|i| boxes.slice_axis(1, i..i + 1).reshape(&[count]));
    let state = [zeros(&[wanted]), zeros(&[]), scores.gt(least_score)];
    let given = [scores, most_overlap, y1.min(y2), x1.min(x2), y1.max(y2), x1.max(x2)];
    let mut results = repeat(
        cx.builder().range(ElementType::I64, wanted.min(count)),
        &state,
        &given,
        |step, state, given| {
            let (chosen, found, is_left, scores) = (state[0], state[1], state[2], given[0]);
            let indices = step.builder().iota(I32, &[count], 0);
            let is_best = is_left & scores.eq(is_left.select(scores, f64::NEG_INFINITY).reduce_max(&[0]));
            let best = is_best.select(indices, count as i64).reduce_min(&[0]);
            let exists = best.lt(count as i64);
            let edges = [2, 3, 4, 5].map(|i| given[i]);
            let is_dropped =
                overlap(edges, edges.map(|edge| edge.take(0, best))).gt(given[1]) | indices.eq(best);
            let chosen = chosen.dynamic_update_slice(exists.select(best, 0).reshape(&[1]), &[step]);
            Ok(vec![chosen, found + exists.convert(I32), is_left & !is_dropped])
        },
    )?;
    results.truncate(2);
    Ok(results)
}

/// Intersection over union, of boxes given as top, left, bottom and right. An empty box overlaps nothing.
fn overlap<'b>(a: [Tensor<'b>; 4], b: [Tensor<'b>; 4]) -> Tensor<'b> {
    let [area_a, area_b] = [a, b].map(|[top, left, bottom, right]| (bottom - top) * (right - left));
    let [height, width] = [0, 1].map(|i| (a[i + 2].min(b[i + 2]) - a[i].max(b[i])).max(0.0));
    let shared = height * width;
    (area_a.gt(0.0) & area_b.gt(0.0)).select(shared / (area_a + area_b - shared), 0.0)
}
