//! What a running program may ask of the world outside it.

use wootz_ir::{CustomCall, Error, Literal, Result, TensorType};

/// Each service is absent unless it is overridden. The types of a host's answers are checked.
pub trait Host {
    /// The next tensors of the infeed, without the token.
    fn infeed(&mut self, _types: &[TensorType]) -> Result<Vec<Literal>> {
        Err(Error::new("the program reads an infeed, but the run has none"))
    }

    /// Takes the tensors of an outfeed, without the token.
    fn outfeed(&mut self, _values: &[Literal]) -> Result<()> {
        Err(Error::new("the program writes an outfeed, but the run has none"))
    }

    /// The results of `call`. Tokens are among the operands and results like any other value.
    fn custom_call(&mut self, call: &CustomCall, _operands: &[Literal]) -> Result<Vec<Literal>> {
        Err(Error::new(format!("no host function is registered for the custom call `{}`", call.target)))
    }

    /// Which of the program's devices this is.
    fn rank(&self) -> Result<usize> {
        Err(alone())
    }

    /// Leaves a value for the device `target`, without waiting for it.
    fn post(&mut self, _target: usize, _value: Literal) -> Result<()> {
        Err(alone())
    }

    /// The next value that the device `source` posts to this one.
    fn collect(&mut self, _source: usize) -> Result<Literal> {
        Err(alone())
    }

    /// Asked before each op and each turn of a loop. Once it is true, the run ends with an error.
    fn is_cancelled(&self) -> bool {
        false
    }
}

fn alone() -> Error {
    Error::new("the program is for several devices, but the run has one")
}

/// The host that offers nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoHost;

impl Host for NoHost {}
