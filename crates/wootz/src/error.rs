//! The one error type.

use std::fmt;
use std::sync::Arc;

use wootz_ir::{self as ir, Failure};
pub use wootz_ir::{ErrorKind, HostError};
use wootz_runtime::{Cancelled, OutOfMemory};

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A place in a program's source. It prints as `file:line:column`.
///
/// A TensorFlow graph has no lines: then the file describes a node, and the line and column are 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location(pub(crate) Arc<ir::SourcePosition>);

impl Location {
    /// The name of the file.
    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// Counted from 1.
    pub fn line(&self) -> u32 {
        self.0.line
    }

    /// Counted from 1.
    pub fn column(&self) -> u32 {
        self.0.column
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Why a program could not be read, compiled or run. It prints its place, if it has one, and its cause.
pub struct Error(Box<ErrorDetails>);

struct ErrorDetails {
    kind: ErrorKind,
    message: String,
    location: Option<Location>,
    source: Option<HostError>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(ErrorDetails { kind, message: message.to_string(), location: None, source: None }))
    }

    pub(crate) fn from_ir(kind: ErrorKind, error: ir::Error) -> Self {
        Self::new(kind, error.message).at(&error.location)
    }

    pub(crate) fn from_source(error: wootz_source::Error) -> Self {
        Failure::from(error).into()
    }

    pub(crate) fn into_source(self) -> wootz_source::Error {
        let kind = match self.kind() {
            kind @ (ErrorKind::Unsupported | ErrorKind::InvalidArgument | ErrorKind::Io) => kind,
            _ => ErrorKind::InvalidProgram,
        };
        wootz_source::Error { kind, message: self.0.message, location: self.0.location.map(|place| place.0) }
    }

    pub(crate) fn invalid_argument(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    pub(crate) fn out_of_memory(error: OutOfMemory) -> Self {
        Self::new(ErrorKind::OutOfMemory, error)
    }

    pub(crate) fn cancelled(error: Cancelled) -> Self {
        Self::new(ErrorKind::Cancelled, error)
    }

    pub(crate) fn at(mut self, location: &ir::Location) -> Self {
        self.0.location = self.0.location.or_else(|| location.clone().map(Location));
        self
    }

    /// What went wrong, broadly.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where in the program the cause lies, if that is known.
    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }
}

#[doc(hidden)]
impl From<Failure> for Error {
    fn from(Failure { kind, message, location, cause }: Failure) -> Self {
        Self(Box::new(ErrorDetails { kind, message, location: location.map(Location), source: cause }))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.location() {
            Some(location) => write!(f, "{location}: {}", self.message()),
            None => f.write_str(self.message()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {
    /// The error that a host function returned.
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}
