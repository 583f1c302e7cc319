//! Why a function could not be specialised.

use std::fmt;

use wootz_ir::Location;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The function is malformed, or breaks a shape rule.
    InvalidProgram,
    Unsupported,
    /// What the caller gave does not suit it, such as a variable that is read before it has a value.
    InvalidArgument,
    /// A file could not be read.
    Io,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub location: Location,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), location: None }
    }
}

impl From<wootz_ir::Error> for Error {
    fn from(error: wootz_ir::Error) -> Self {
        Self { kind: ErrorKind::InvalidProgram, message: error.message, location: error.location }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Some(location) => write!(f, "{location}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}
