//! The lines of the user's source that locations point at.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wootz_ir::SourcePosition;

/// A model can name any file, and a page is passed around, so only programs are quoted.
const EXTENSIONS: &[&str] = &["py", "rs", "mlir", "stablehlo", "hlo"];
const LARGEST_FILE: u64 = 1 << 26;
const LONGEST_LINE: usize = 160;

#[derive(Default)]
pub struct Sources(FxHashMap<Arc<str>, Vec<String>>);

impl Sources {
    /// `None` if the file is not there to be read.
    pub fn line(&mut self, source: &SourcePosition) -> Option<String> {
        let lines = self
            .0
            .entry(source.file.clone())
            .or_insert_with(|| read(source.file.as_ref().as_ref()).unwrap_or_default());
        lines.get((source.line as usize).checked_sub(1)?).cloned()
    }
}

fn read(path: &Path) -> Option<Vec<String>> {
    EXTENSIONS.contains(&path.extension()?.to_str()?).then_some(())?;
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= LARGEST_FILE)?;
    let text = fs::read_to_string(path).ok()?;
    Some(
        text.trim_start_matches('\u{feff}')
            .lines()
            .map(|line| shortened(line.trim(), LONGEST_LINE))
            .collect(),
    )
}

pub fn shortened(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}
