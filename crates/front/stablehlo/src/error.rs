//! Why a program was refused, and where.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use wootz_ir::Location;

macro_rules! invalid {
    ($($message:tt)+) => { $crate::Error::new($crate::ErrorKind::Invalid, format!($($message)+)) };
}

macro_rules! unsupported {
    ($($message:tt)+) => { $crate::Error::new($crate::ErrorKind::Unsupported, format!($($message)+)) };
}

/// Refuses the program as invalid unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err(invalid!($($message)+));
        }
    }};
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The program, or the arguments that it was given, break a rule.
    Invalid,
    /// The program may be valid, but uses something that Wootz does not implement.
    Unsupported,
}

/// Prints as `file:line:column: message`, followed by the line itself if the program is text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub location: Location,
    /// The byte of the file that is at fault.
    pub(crate) offset: Option<usize>,
    snippet: Option<Box<str>>,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self { kind, message, location: None, offset: None, snippet: None }
    }

    /// Points the error at a byte of the file, unless it already points somewhere.
    pub(crate) fn at(mut self, offset: usize) -> Self {
        self.offset.get_or_insert(offset);
        self
    }

    /// Names the op that is at fault, unless the error already points somewhere.
    pub(crate) fn about(mut self, op: &str) -> Self {
        if self.offset.is_none() {
            self.message = format!("`{op}`: {}", self.message);
        }
        self
    }

    /// Names the file, for an error that has no line to point at.
    pub(crate) fn in_file(mut self, file: &str) -> Self {
        self.message = format!("{file}: {}", self.message);
        self
    }

    /// Turns the offset into a line, a column and a snippet of `text`.
    pub(crate) fn in_text(mut self, file: &str, text: &str) -> Self {
        /// Characters shown on each side: a line that holds a constant can be megabytes long.
        const CONTEXT: usize = 80;
        let Some(offset) = self.offset else { return self };
        let (before, after) = text.split_at(text.floor_char_boundary(offset.min(text.trim_end().len())));
        let line = before.matches('\n').count() + 1;
        let before = before.rsplit('\n').next().unwrap_or_default();
        let after = after.lines().next().unwrap_or_default();
        let column = before.chars().count() + 1;
        self.location = Some(wootz_ir::SourcePosition::new(file, line as u32, column as u32));

        let before = &before[before.ceil_char_boundary(before.len().saturating_sub(CONTEXT))..];
        let after = &after[..after.floor_char_boundary(CONTEXT)];
        let in_word = |c: char| c.is_alphanumeric() || "%@#!\"._".contains(c);
        let word = after.find(|c| !in_word(c)).unwrap_or(after.len());
        let snippet = Snippet::source(format!("{before}{after}"))
            .line_start(line)
            .annotation(AnnotationKind::Primary.span(before.len()..before.len() + word));
        self.snippet =
            Some(Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]).into());
        self
    }
}

impl From<wootz_ir::Error> for Error {
    fn from(error: wootz_ir::Error) -> Self {
        Self::new(ErrorKind::Invalid, error.message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{location}: ")?;
        }
        f.write_str(&self.message)?;
        self.snippet.iter().try_for_each(|snippet| write!(f, "\n{snippet}"))
    }
}

impl std::error::Error for Error {}

impl From<Error> for wootz_source::Error {
    fn from(Error { kind, message, location, .. }: Error) -> Self {
        let kind = match kind {
            ErrorKind::Invalid => wootz_source::ErrorKind::InvalidProgram,
            ErrorKind::Unsupported => wootz_source::ErrorKind::Unsupported,
        };
        Self { kind, message, location }
    }
}
