//! Why a model was refused.

use std::fmt;

use wootz_source::ErrorKind;

macro_rules! invalid {
    ($($message:tt)+) => { $crate::Error::new(wootz_source::ErrorKind::InvalidProgram, format!($($message)+)) };
}

macro_rules! unsupported {
    ($($message:tt)+) => { $crate::Error::new(wootz_source::ErrorKind::Unsupported, format!($($message)+)) };
}

macro_rules! invalid_argument {
    ($($message:tt)+) => { $crate::Error::new(wootz_source::ErrorKind::InvalidArgument, format!($($message)+)) };
}

/// Refuses the model as invalid unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err(invalid!($($message)+));
        }
    }};
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// Whether the message names its node.
    pub is_located: bool,
    /// Whether the cause might go away if a loop around it were unrolled.
    pub wants_unrolling: bool,
    /// Whether the unknowns decide a size, and so are worth knowing even if they come from data such as a mask.
    pub is_about_size: bool,
    /// The values that would have to be known at compile time for the cause to go away.
    pub unknowns: Vec<wootz_ir::Value>,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self {
            kind,
            message,
            is_located: false,
            wants_unrolling: false,
            is_about_size: false,
            unknowns: Vec::new(),
        }
    }

    /// Puts what is at fault, such as a file, before the message.
    pub(crate) fn about(self, subject: impl fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }

    /// Notes that knowing `value` at compile time might help. Unrolling a loop can make it known.
    pub(crate) fn unless_known(mut self, value: wootz_ir::Value) -> Self {
        self.unknowns.push(value);
        self.unless_unrolled()
    }

    /// Notes that the cause would go away if these sizes were known at compile time.
    pub(crate) fn unless_sized(self, sizes: impl IntoIterator<Item = wootz_ir::Value>) -> Self {
        sizes.into_iter().fold(Self { is_about_size: true, ..self }, Self::unless_known)
    }

    pub(crate) fn unless_unrolled(self) -> Self {
        Self { wants_unrolling: true, ..self }
    }
}

impl From<wootz_ir::Error> for Error {
    fn from(error: wootz_ir::Error) -> Self {
        Self::new(ErrorKind::InvalidProgram, error.message)
    }
}

impl From<wootz_stablehlo::Error> for Error {
    fn from(error: wootz_stablehlo::Error) -> Self {
        let kind = match error.kind {
            wootz_stablehlo::ErrorKind::Invalid => ErrorKind::InvalidProgram,
            wootz_stablehlo::ErrorKind::Unsupported => ErrorKind::Unsupported,
        };
        Self::new(kind, error.to_string())
    }
}

impl From<Error> for wootz_source::Error {
    fn from(error: Error) -> Self {
        Self::new(error.kind, error.message)
    }
}
