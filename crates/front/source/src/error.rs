//! Why a function could not be specialised.

use std::fmt;

pub use wootz_ir::ErrorKind;
use wootz_ir::{Failure, Location};

pub type Result<T, E = Error> = std::result::Result<T, E>;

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

impl From<Error> for Failure {
    fn from(Error { kind, message, location }: Error) -> Self {
        Self { kind, message, location, cause: None }
    }
}

impl From<Failure> for Error {
    fn from(Failure { kind, message, location, .. }: Failure) -> Self {
        Self { kind, message, location }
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
