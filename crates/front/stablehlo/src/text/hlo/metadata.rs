//! Where in the user's program an instruction came from.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wootz_ir::SourcePosition;

use super::tokens;
use crate::Result;
use crate::text::Parser;
use crate::tree::Origin;

/// The place of each frame of a stack trace, by its number. Newer releases list them after the header.
pub struct Frames(FxHashMap<u32, Arc<SourcePosition>>);

impl Frames {
    pub fn read(parser: &mut Parser) -> Result<Self> {
        let files = table(parser, "FileNames", |parser| text(parser).map(Some))?;
        table(parser, "FunctionNames", |parser| text(parser).map(Some))?;
        let places = table(parser, "FileLocations", |parser| {
            let [file, line, column] = numbers(parser, ["file_name_id", "line", "column"])?;
            Ok(files.get(&file).map(|file| SourcePosition::new(file.clone(), line, column)))
        })?;
        let frame = |parser: &mut Parser| {
            numbers(parser, ["file_location_id"]).map(|[place]| places.get(&place).cloned())
        };
        table(parser, "StackFrames", frame).map(Self)
    }

    /// `{op_name="name" stack_frame_id=3}`, or with the file and the line spelled out.
    pub fn origin(&self, parser: &mut Parser) -> Result<Origin> {
        let (mut origin, mut file, mut line, mut column) = (Origin::default(), None, 0, 0);
        tokens::record(parser, |parser, key| {
            match key {
                "op_name" => origin.name = Some(text(parser)?),
                "stack_frame_id" => origin.source = self.0.get(&number(parser)?).cloned(),
                "source_file" => file = Some(text(parser)?),
                "source_line" => line = number(parser)?,
                "source_column" => column = number(parser)?,
                _ => drop(tokens::value(parser)?),
            }
            Ok(())
        })?;
        Ok(Origin {
            source: file.map(|file| SourcePosition::new(file, line, column)).or(origin.source),
            ..origin
        })
    }
}

/// A title and numbered rows, if the title is next.
fn table<T>(
    parser: &mut Parser,
    title: &str,
    row: impl Fn(&mut Parser) -> Result<Option<T>>,
) -> Result<FxHashMap<u32, T>> {
    let (is_there, mut rows) = (parser.eat(title), FxHashMap::default());
    while is_there && parser.peek().is_some_and(|byte| byte.is_ascii_digit()) {
        let number = parser.integer()?;
        rows.extend(row(parser)?.map(|row| (number, row)));
    }
    Ok(rows)
}

fn text(parser: &mut Parser) -> Result<Arc<str>> {
    Ok(String::from_utf8_lossy(&tokens::string(parser)?).into())
}

/// XLA writes -1 for a line or a column that it does not know, and we keep 0.
fn number(parser: &mut Parser) -> Result<u32> {
    Ok(parser.integer::<i64>()?.try_into().unwrap_or(0))
}

/// The fields of a record that have these names.
fn numbers<const N: usize>(parser: &mut Parser, names: [&str; N]) -> Result<[u32; N]> {
    let mut values = [0; N];
    tokens::record(parser, |parser, key| match names.iter().position(|&name| name == key) {
        Some(position) => number(parser).map(|value| values[position] = value),
        None => tokens::value(parser).map(drop),
    })?;
    Ok(values)
}
