//! `A = L Lᴴ`, from the lower triangle of `A`.

use wootz_ir::{Result, Tensor, repeat};

use super::arithmetic::{each_part, real_part};
use super::blocks::{Region, panel_widths, subtract_product, whole_panels};
use super::{INDEX, coordinates, entries, sides, spread, transposed};

/// A diagonal entry of `L`, as a real number. A pivot that is not positive gives NaN, which spreads.
fn root(pivot: Tensor) -> Tensor {
    let pivot = real_part(pivot);
    pivot.gt(0.0).select(pivot.sqrt(), f64::NAN)
}

pub fn unrolled(a: Tensor) -> Tensor {
    let mut a = entries::split(a);
    let (order, nothing) = (a.len(), a[0][0].full_like(0.0));
    for j in 0..order {
        for i in j..order {
            a[i][j] = (0..j).fold(a[i][j], |rest, k| rest - a[i][k] * a[j][k].conj());
        }
        let diagonal = root(a[j][j]);
        a[j][j] = diagonal.convert(nothing.element());
        a[j][j + 1..].fill(nothing);
        for row in &mut a[j + 1..] {
            row[j] = each_part(row[j], |part| part / diagonal);
        }
    }
    entries::join(&a)
}

pub fn looped(a: Tensor) -> Result<Tensor> {
    let [order, _] = sides(a);
    let widths = panel_widths(order);
    let padded = a.resize(&[whole_panels(order, widths); 2]);
    Ok(factor_panel(padded, a.builder().zero(INDEX), widths)?.resize(&[order; 2]))
}

fn factor_panel<'b>(panel: Tensor<'b>, top: Tensor<'b>, widths: &[usize]) -> Result<Tensor<'b>> {
    let Some((&width, narrower)) = widths.split_first() else { return factor_columns(panel, top) };
    let [_, columns] = sides(panel);
    let factored = repeat(top.builder().up_to(columns / width), &[panel], &[top], |step, panel, top| {
        let left = step * width as i64;
        let block = factor_panel(panel[0].read_range(1, left, width), top[0] + left, narrower)?;
        let mirror = transposed(block.read_range(0, top[0], columns)).conj();
        let next = left + width as i64;
        let panel = panel[0].write_range(1, left, block);
        Ok(vec![subtract_product(panel, [block, mirror], [top[0] + next, next], Region::LowerTriangle)?])
    })?;
    Ok(factored[0])
}

/// Works on the transpose, in which a column is contiguous.
fn factor_columns<'b>(panel: Tensor<'b>, top: Tensor<'b>) -> Result<Tensor<'b>> {
    let steps = top.builder().up_to(sides(panel)[1]);
    let factored = repeat(steps, &[transposed(panel)], &[top], |j, columns, top| {
        let (columns, row) = (columns[0], top[0] + j);
        let terms = columns * spread(columns.read(1, row).conj(), columns, 0);
        let column = columns.read(0, j) - coordinates(columns)[0].lt(j).select(terms, 0.0).sum(&[0]);
        let (diagonal, rows) = (root(column.read(0, row)), column.positions(0, INDEX));
        let upper = rows.eq(row).select(diagonal.convert(column.element()), 0.0);
        Ok(vec![columns.write(0, j, rows.gt(row).select(each_part(column, |part| part / diagonal), upper))])
    })?;
    Ok(transposed(factored[0]))
}
