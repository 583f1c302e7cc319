//! Draws a block's scratch memory: steps across, addresses down, and a box for each buffer.

use maud::{Markup, html};
use wootz_plan::Place;

use super::anchor;
use crate::memory::{BufferRow, size};
use crate::outline::Section;

const LEFT: f64 = 76.0;
const TOP: f64 = 22.0;
const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 240.0;
const MOST_TICKS: usize = 25;
const CHARACTER_WIDTH: f64 = 7.0;

pub fn draw(number: usize, Section { block, rows, .. }: &Section, buffers: &[BufferRow]) -> Markup {
    if block.scratch_bytes == 0 {
        return html! {};
    }
    let (step_width, byte_height) = (WIDTH / rows.len() as f64, HEIGHT / block.scratch_bytes as f64);
    let short = |length: f64| format!("{length:.1}");
    html! {
        svg.lifetimes viewBox={ "0 0 " (LEFT + WIDTH + 2.0) " " (TOP + HEIGHT + 8.0) } role="img" aria-label="buffer lifetimes" {
            rect.frame x=(LEFT) y=(TOP) width=(WIDTH) height=(HEIGHT) {}
            text.note x=(LEFT - 8.0) y="12" text-anchor="end" { "step" }
            @for step in (0..rows.len()).step_by(rows.len().div_ceil(MOST_TICKS).max(1)) {
                text.note x=(short(LEFT + (step as f64 + 0.5) * step_width)) y="12" text-anchor="middle" { (step) }
            }
            @for bytes in [0, block.scratch_bytes / 2, block.scratch_bytes] {
                text.note x=(LEFT - 8.0) y=(short(TOP + 6.0 + bytes as f64 * byte_height)) text-anchor="end" { (size(bytes)) }
            }
            @for buffer in buffers {
                @if let Place::Scratch { offset } = buffer.place {
                    @let (x, y) = (LEFT + buffer.first as f64 * step_width, TOP + offset as f64 * byte_height);
                    @let width = (buffer.last + 1 - buffer.first) as f64 * step_width;
                    @let height = (buffer.bytes as f64 * byte_height).max(1.0);
                    a href={ "#" (anchor(number, buffer.first)) } {
                        title { (buffer.cells().join(" · ")) }
                        rect.temporary[buffer.name.starts_with('t')] x=(short(x)) y=(short(y)) width=(short(width)) height=(short(height)) {}
                        @if height >= 14.0 && width > CHARACTER_WIDTH * (buffer.name.len() + 1) as f64 {
                            text x=(short(x + 4.0)) y=(short(y + 11.0)) { (buffer.name) }
                        }
                    }
                }
            }
        }
    }
}
