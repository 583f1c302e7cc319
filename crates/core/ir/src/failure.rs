//! Why a program could not be read, compiled or run, as every stage reports it to a door.

use std::fmt;

use crate::{Error, Location};

/// What a host function fails with.
pub type HostError = Box<dyn std::error::Error + Send + Sync>;

/// What went wrong, broadly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The program is malformed, or breaks a shape rule.
    InvalidProgram,
    /// The program is valid, but needs something that Wootz or this processor lacks.
    Unsupported,
    /// An array or an option is not what was expected.
    InvalidArgument,
    /// An allocation failed. Later runs are not affected.
    OutOfMemory,
    /// The run's `CancelToken` was cancelled.
    Cancelled,
    /// One of the program's own checks failed.
    CheckFailed,
    /// An infeed, an outfeed or a custom call failed.
    HostCall,
    /// The operating system refused something, such as reading a file.
    Io,
    /// A device or its plugin is missing, or failed.
    Device,
    /// A bug in Wootz.
    Internal,
}

/// An [`Error`] whose kind is known. It prints its place, if it has one, and its message.
#[derive(Debug)]
pub struct Failure {
    pub kind: ErrorKind,
    pub message: String,
    pub location: Location,
    /// What a host function returned.
    pub cause: Option<HostError>,
}

impl Failure {
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), location: None, cause: None }
    }

    pub fn invalid_argument(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    pub fn unsupported(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub fn out_of_memory(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::OutOfMemory, message)
    }

    pub fn internal(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    /// Points it at `location`, unless it already points somewhere.
    pub fn at(mut self, location: &Location) -> Self {
        self.location = self.location.or_else(|| location.clone());
        self
    }
}

impl Error {
    pub fn of_kind(self, kind: ErrorKind) -> Failure {
        Failure { kind, message: self.message, location: self.location, cause: None }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Some(source) => write!(f, "{source}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Failure {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}
