//! The summary, the fusion groups, the schedules and the buffer table, for a terminal.

use wootz_compile::Stages;
use wootz_plan::{Block, Plan, Rows, Storage};

use crate::memory::{self, BUFFER_COLUMNS, size};
use crate::outline::{self, Row};
use crate::sources::Sources;

/// Text from a model, in which no character can command a terminal.
fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows = Vec::from_iter([heading.map(String::from)].into_iter().chain(rows));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        format!("{}\n", String::from_iter(cells).trim_end())
    };
    rows.iter().map(line).collect()
}

fn totals(plan: &Plan) -> String {
    let row = |(purpose, bytes): (&str, usize)| [purpose.into(), size(bytes), bytes.to_string()];
    table(["memory", "size", "bytes"], memory::totals(plan).map(row))
}

pub fn summary(stages: &Stages) -> String {
    let plan = &stages.plan;
    let kernels = plan.interface.kernels.iter().enumerate().map(|(number, kernel)| {
        let source = kernel.location.as_ref().map_or(String::new(), |source| printable(&source.to_string()));
        [number.to_string(), kernel.name.clone(), source]
    });
    let names = Vec::from_iter(stages.list().into_iter().map(|stage| stages.name(stage)));
    format!(
        "{}\n{}\n{}\ntarget: {:?}\nstages: {}\n",
        table(["pass", "ops", "time"], crate::pass_table(stages)),
        table(["kernel", "name", "source"], kernels),
        totals(plan),
        plan.machine.isa,
        names.join(", ")
    )
}

pub fn fusion(plan: &Plan) -> String {
    let mut sources = Sources::default();
    steps(plan, |block, row| details(block, row, &mut sources))
}

pub fn schedule(plan: &Plan) -> String {
    steps(plan, |block, row| {
        let rows = row.independent.iter().map(|rows| independent_rows(block, rows));
        row.schedule.iter().cloned().chain(rows).collect()
    })
}

/// Each block's steps, with some lines about each.
fn steps(plan: &Plan, mut about: impl FnMut(&Block, &Row) -> Vec<String>) -> String {
    let mut lines = Vec::new();
    for section in outline::sections(plan) {
        lines.push(section.title);
        for (position, row) in section.rows.iter().enumerate() {
            lines.push(format!("{position:>4}  {}", row.title));
            lines.extend(about(section.block, row).iter().map(|line| format!("        {line}")));
        }
        lines.push(String::new());
    }
    Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n")
}

fn independent_rows(block: &Block, rows: &Rows) -> String {
    let (own, whole): (Vec<_>, Vec<_>) =
        rows.reaches.keys().partition(|&&storage| rows.span(storage).is_some());
    let lists = [list(block, "its own of", own), list(block, "any of", whole)];
    format!("{} rows; each touches {}", rows.count, Vec::from_iter(lists.into_iter().flatten()).join(" and "))
}

fn list(block: &Block, heading: &str, storages: impl IntoIterator<Item = Storage>) -> Option<String> {
    let names = Vec::from_iter(storages.into_iter().map(|storage| memory::name(block, storage)));
    (!names.is_empty()).then(|| format!("{heading} {}", names.join(", ")))
}

fn details(block: &Block, row: &Row, sources: &mut Sources) -> Vec<String> {
    let mut lines = Vec::from_iter(row.location.iter().map(|source| match sources.line(source) {
        Some(line) => format!("from {source}: {line}"),
        None => format!("from {source}"),
    }));
    lines.extend(row.schedule.clone());
    lines.extend(traffic(block, row));
    lines.extend(row.nested.iter().map(|(role, number)| format!("{role}: block {number}")));
    lines.extend(row.ops.iter().flat_map(|op| op.lines()).map(|line| format!("| {line}")));
    lines
}

/// The buffers that a row reads and writes.
pub fn traffic(block: &Block, row: &Row) -> Option<String> {
    let lists = [("reads", &row.reads), ("writes", &row.writes)];
    let lists = Vec::from_iter(
        lists.iter().filter_map(|(verb, storages)| list(block, verb, storages.iter().copied())),
    );
    (!lists.is_empty()).then(|| lists.join("; "))
}

pub fn buffers(plan: &Plan) -> String {
    let mut text = totals(plan);
    for section in outline::sections(plan) {
        let buffers = memory::buffers(&section);
        if !buffers.is_empty() {
            text += &format!("\n{}; {}\n", section.title, memory::scratch_use(section.block, &buffers));
            text += &table(BUFFER_COLUMNS, buffers.iter().map(memory::BufferRow::cells));
        }
    }
    text
}
