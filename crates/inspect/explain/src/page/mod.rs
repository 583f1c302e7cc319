//! The HTML page. It has no script and fetches nothing, and its policy tells the browser to hold it to that.

mod graph;
mod lifetimes;

use std::time::Duration;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use wootz_compile::Stages;
use wootz_ir::Location;

use crate::memory::{self, BUFFER_COLUMNS, size};
use crate::outline::{self, Row, Section};
use crate::sources::Sources;
use crate::text;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
const STYLE: &str = include_str!("style.css");

/// The means over some runs of a program.
pub struct Profile {
    /// How it was measured.
    pub method: String,
    pub run: Duration,
    /// The calls and the time of each kernel.
    pub kernels: Vec<(f64, Duration)>,
}

impl Profile {
    fn share(&self, time: Duration) -> f64 {
        (time.as_secs_f64() / self.run.as_secs_f64().max(f64::MIN_POSITIVE)).min(1.0)
    }
}

/// An HTML page that refers to no other file. In place of a profile, it may say why there is none.
pub fn page(stages: &Stages, title: &str, profile: Result<&Profile, &str>) -> String {
    let (plan, sections, sources) = (&stages.plan, outline::sections(&stages.plan), &mut Sources::default());
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Wootz" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { (title) }
                dl.figures {
                    @if let Ok(profile) = profile { div { dt { "one run" } dd { (format!("{:.1?}", profile.run)) } } }
                    div { dt { "kernels" } dd { (plan.interface.kernels.len()) } }
                    @for (purpose, bytes) in memory::totals(plan).into_iter().rev().filter(|total| total.1 > 0) {
                        div { dt { (purpose) } dd { (size(bytes)) } }
                    }
                    div { dt { "target" } dd { (format!("{:?}", plan.machine.isa)) } }
                }
                h2 { "Profile" }
                @match profile {
                    Ok(profile) => { (profile_table(stages, &sections, profile, sources)) }
                    Err(reason) => { p.note { "There is none: " (reason) "." } }
                }
                @for (number, section) in sections.iter().enumerate() { (block(number, section, profile.ok(), sources)) }
                h2 { "Passes" }
                (table(["pass", "ops", "time"], crate::pass_table(stages)))
            }
        }
    };
    page.into_string()
}

fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Markup {
    html! {
        table.plain {
            tr { @for cell in heading { th { (cell) } } }
            @for row in rows { tr { @for cell in row { td { (cell) } } } }
        }
    }
}

/// The id of a row in the tables of steps.
fn anchor(section: usize, row: usize) -> String {
    format!("step-{section}-{row}")
}

fn source(location: &Location, sources: &mut Sources) -> Markup {
    html! {
        @if let Some(location) = location {
            @if let Some(line) = sources.line(location) { code { (line) } }
            div.note { (location) }
        }
    }
}

fn profile_table(stages: &Stages, sections: &[Section], profile: &Profile, sources: &mut Sources) -> Markup {
    let mut kernels = Vec::new();
    for (number, section) in sections.iter().enumerate() {
        for (position, row) in section.rows.iter().enumerate() {
            let Some(kernel) = row.kernel else { continue };
            let (calls, time) = profile.kernels[kernel];
            kernels.push((
                time,
                calls,
                &stages.plan.interface.kernels[kernel],
                row,
                anchor(number, position),
            ));
        }
    }
    kernels.retain(|kernel| kernel.1 > 0.0);
    kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.0));
    let rest = profile.run.saturating_sub(kernels.iter().map(|kernel| kernel.0).sum());
    let timing = |time: Duration| {
        html! {
            td.number { (format!("{time:.1?}")) }
            td.number { (format!("{:.1}%", 100.0 * profile.share(time))) }
            td { meter value=(format!("{:.3}", profile.share(time))) {} }
        }
    };
    html! {
        p.note { (profile.method) " The rates rest on estimated counts of operations and bytes." }
        div.scroll {
            table #profile {
                tr {
                    th.number { "time" } th.number { "share" } th {} th.number { "calls" }
                    th.number { "GFLOP/s" } th.number { "GB/s" } th { "kernel" } th { "source" }
                }
                @for (time, calls, info, row, anchor) in kernels {
                    tr {
                        (timing(time))
                        td.number { (format!("{calls:.0}")) }
                        @for work in [info.flops, info.bytes] {
                            td.number { (format!("{:.1}", work as f64 * calls / time.as_nanos().max(1) as f64)) }
                        }
                        td { a href={ "#" (anchor) } { (row.title) } }
                        td { (source(&row.location, sources)) }
                    }
                }
                tr { (timing(rest)) td colspan="3" {} td colspan="2" { "outside kernels: small tensors, copies and control flow" } }
            }
        }
    }
}

fn block(number: usize, section: &Section, profile: Option<&Profile>, sources: &mut Sources) -> Markup {
    let buffers = memory::buffers(section);
    let time = |row: &Row| Some(profile?.kernels[row.kernel?].1);
    let shares = Vec::from_iter(section.rows.iter().map(|row| Some(profile?.share(time(row)?))));
    html! {
        h2 id={ "block-" (number) } { (section.title) }
        @if section.rows.len() > 1 {
            h3 { "Kernel graph" }
            div.scroll { (graph::draw(number, &section.rows, &shares)) }
        }
        @if !buffers.is_empty() {
            h3 { "Buffer lifetimes" }
            p.note { "It has " (memory::scratch_use(section.block, &buffers)) ". Values are blue, and temporaries orange." }
            (lifetimes::draw(number, section, &buffers))
            details { summary { "All buffers" } (table(BUFFER_COLUMNS, buffers.iter().map(memory::BufferRow::cells))) }
        }
        h3 { "Steps" }
        table.steps {
            @for (position, row) in section.rows.iter().enumerate() {
                tr id=(anchor(number, position)) {
                    td.number { (position) }
                    td { (step(section, row)) }
                    td.number { @if let Some(time) = time(row) { (format!("{time:.1?}")) } }
                    td { (source(&row.location, sources)) }
                }
            }
        }
    }
}

fn step(section: &Section, row: &Row) -> Markup {
    html! {
        b { (row.title) }
        @for (role, nested) in &row.nested { " " a href={ "#block-" (nested) } { (role) } }
        @for line in row.schedule.iter().chain(&text::traffic(section.block, row)) { div.note { (line) } }
        @if !row.ops.is_empty() { details { summary { "ops: " (row.ops.len()) } pre { (row.ops.join("\n")) } } }
    }
}
