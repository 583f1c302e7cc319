//! Draws a block's steps in layers, with an arrow for each result that one hands to another.

use maud::{Markup, html};

use super::anchor;
use crate::outline::Row;
use crate::sources::shortened;

const WIDTH: usize = 200;
const HEIGHT: usize = 38;
const COLUMN: usize = WIDTH + 36;
const LAYER: usize = HEIGHT + 26;
const MARGIN: usize = 8;
const LABEL_LENGTH: usize = 28;

/// The top left corner of each row's box.
fn lay_out(rows: &[Row]) -> Vec<(usize, usize)> {
    let mut layers: Vec<usize> = Vec::new();
    for row in rows {
        layers.push(row.inputs.iter().map(|&input| layers[input] + 1).max().unwrap_or(0));
    }
    // What waits for nothing moves down to its first user.
    let mut first_uses = vec![None; rows.len()];
    for (position, row) in rows.iter().enumerate().rev() {
        if let Some(first_use) = first_uses[position].filter(|_| row.inputs.is_empty()) {
            layers[position] = first_use - 1;
        }
        for &input in &row.inputs {
            first_uses[input] = Some(layers[position].min(first_uses[input].unwrap_or(usize::MAX)));
        }
    }

    // A box goes under the mean of its inputs, or as little to the right of that as there is room.
    let mut order = Vec::from_iter(0..rows.len());
    order.sort_by_key(|&row| layers[row]);
    let mut corners = vec![(0, 0); rows.len()];
    for layer in order.chunk_by(|&a, &b| layers[a] == layers[b]) {
        let mean = |row: usize| {
            let inputs = &rows[row].inputs;
            inputs.iter().map(|&input| corners[input].0).sum::<usize>().checked_div(inputs.len())
        };
        let mut wishes = Vec::from_iter(layer.iter().map(|&row| (mean(row), row)));
        wishes.sort_by_key(|&(wish, row)| (wish.is_none(), wish, row));
        let mut free = MARGIN;
        for (wish, row) in wishes {
            corners[row] = (free.max(wish.unwrap_or(0)), MARGIN + layers[row] * LAYER);
            free = corners[row].0 + COLUMN;
        }
    }
    corners
}

/// An arrow that passes other layers leaves from the side, and bows out so as not to hide behind their boxes.
fn arrow((x0, y0): (usize, usize), (x1, y1): (usize, usize)) -> String {
    if y1 - y0 == LAYER {
        let (x0, x1, y0) = (x0 + WIDTH / 2, x1 + WIDTH / 2, y0 + HEIGHT);
        format!("M{x0} {y0}C{x0} {} {x1} {} {x1} {y1}", y0 + 12, y1 - 16)
    } else {
        let (x0, x1, y0, y1) = (x0 + WIDTH, x1 + WIDTH, y0 + HEIGHT / 2, y1 + HEIGHT / 2);
        let bow = x0.max(x1) + 20 + ((y1 - y0) / 8).min(COLUMN / 2);
        format!("M{x0} {y0}C{bow} {y0} {bow} {y1} {x1} {y1}")
    }
}

/// `shares` has each row's part of the time of a run, if that was measured.
pub fn draw(section: usize, rows: &[Row], shares: &[Option<f64>]) -> Markup {
    let corners = lay_out(rows);
    let width = corners.iter().map(|corner| corner.0).max().unwrap_or(0) + COLUMN + COLUMN / 2;
    let height = corners.iter().map(|corner| corner.1).max().unwrap_or(0) + HEIGHT + MARGIN;
    html! {
        svg.graph width=(width) height=(height) role="img" aria-label="kernel graph" {
            marker id={ "head-" (section) } viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto" {
                path d="M0 0L8 4L0 8z" {}
            }
            g.arrows marker-end={ "url(#head-" (section) ")" } {
                @for (row, &corner) in rows.iter().zip(&corners) {
                    @for &input in &row.inputs { path d=(arrow(corners[input], corner)) {} }
                }
            }
            @for (position, (row, &(x, y))) in rows.iter().zip(&corners).enumerate() {
                @let (kind, name) = row.title.split_once(": ").unwrap_or(("", &row.title));
                a href={ "#" (anchor(section, position)) } {
                    title { (row.title) @if let Some(location) = &row.location { "\n" (location) } }
                    // These show while the pointer is on the box.
                    @for &input in &row.inputs { path d=(arrow(corners[input], (x, y))) {} }
                    rect.other[row.kernel.is_none()] x=(x) y=(y) width=(WIDTH) height=(HEIGHT) rx="5" {}
                    @if let Some(share) = shares[position] {
                        rect.heat x=(x) y=(y) width=(WIDTH) height=(HEIGHT) rx="5"
                            fill-opacity=(format!("{:.2}", 0.8 * share.sqrt())) {}
                        text x=(x + WIDTH - 8) y=(y + 15) text-anchor="end" { (format!("{:.1}%", 100.0 * share)) }
                    }
                    text.note x=(x + 8) y=(y + 15) { "step " (position) @if !kind.is_empty() { " · " (shortened(kind, 12)) } }
                    text x=(x + 8) y=(y + 30) { (shortened(name, LABEL_LENGTH)) }
                }
            }
        }
    }
}
