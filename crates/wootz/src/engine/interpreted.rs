//! Running on the reference interpreter.

use wootz_interpret::{Mailbox, NoHost};
use wootz_ir::{self as ir, Literal, Op, TensorType};
use wootz_runtime::{Argument, Buffer};

use super::peers::Peer;
use crate::array::literal;
use crate::host::Host;
use crate::{Array, Computation, CustomCall, Error, ErrorKind, Result, Type};

pub(crate) struct Interpreted(pub Computation);

impl Interpreted {
    pub fn run<'a>(
        &self,
        parameters: &[Type],
        arguments: impl Iterator<Item = Argument<'a>>,
        host: Host<'_, '_>,
    ) -> Result<Vec<Array>> {
        host.check_cancel()?;
        let arguments = parameters.iter().zip(arguments).map(|(ty, buffer)| literal(&ty.0, buffer.bytes()));
        let mut adapter = Adapter { host, failure: None };
        match wootz_interpret::evaluate(&self.0.0, &arguments.collect::<Result<Vec<_>>>()?, &mut adapter) {
            Ok(results) => results.iter().map(Array::from_literal).collect(),
            Err(error) => Err(match adapter.failure.or_else(|| adapter.host.check_cancel().err()) {
                Some(failure) => failure.at(&error.location),
                None => self.classify(error),
            }),
        }
    }

    /// Left to itself, the interpreter fails only at a check or for want of memory.
    fn classify(&self, error: ir::Error) -> Error {
        let is_cause =
            |node: &&ir::Node| matches!(&node.op, Op::Check { message } if **message == error.message);
        let is_check = self.0.nodes().iter().any(is_cause);
        Error::from_ir(if is_check { ErrorKind::CheckFailed } else { ErrorKind::OutOfMemory }, error)
    }
}

/// Keeps a host call's error whole, since the interpreter carries only a message.
struct Adapter<'a, 'h> {
    host: Host<'a, 'h>,
    failure: Option<Error>,
}

impl<'a, 'h> Adapter<'a, 'h> {
    fn mailbox(&self) -> Option<&'a Mailbox> {
        match self.host.options.peer.as_deref()? {
            Peer::Interpreted(mailbox) => Some(mailbox),
            Peer::Native { .. } => None,
        }
    }

    fn attempt<T>(&mut self, call: impl FnOnce(&mut Host<'a, 'h>) -> Result<T>) -> ir::Result<T> {
        call(&mut self.host).map_err(|error| ir::Error::new(self.failure.insert(error).message()))
    }
}

impl wootz_interpret::Host for Adapter<'_, '_> {
    fn infeed(&mut self, types: &[TensorType]) -> ir::Result<Vec<Literal>> {
        self.attempt(|host| host.infeed(types)?.iter().map(Array::to_literal).collect())
    }

    fn outfeed(&mut self, values: &[Literal]) -> ir::Result<()> {
        self.attempt(|host| host.outfeed(values.iter().map(Array::from_literal).collect::<Result<_>>()?))
    }

    fn custom_call(&mut self, op: &ir::CustomCall, operands: &[Literal]) -> ir::Result<Vec<Literal>> {
        self.attempt(|host| {
            let zeroed = |ty: &TensorType| Buffer::build(ty.bytes(), |_| {}).map_err(Error::out_of_memory);
            let mut buffers = op.results.iter().map(zeroed).collect::<Result<Vec<_>>>()?;
            host.custom_call(CustomCall {
                op,
                operand_types: &Vec::from_iter(operands.iter().map(|operand| operand.ty().clone())),
                operands: &Vec::from_iter(operands.iter().map(Literal::bytes)),
                results: &mut Vec::from_iter(buffers.iter_mut().flat_map(Buffer::bytes_mut)),
            })?;
            op.results.iter().zip(&buffers).map(|(ty, buffer)| literal(ty, buffer.bytes())).collect()
        })
    }

    fn rank(&self) -> ir::Result<usize> {
        self.mailbox().map_or_else(|| NoHost.rank(), |mailbox| mailbox.rank())
    }

    fn post(&mut self, target: usize, value: Literal) -> ir::Result<()> {
        match self.mailbox() {
            Some(mut mailbox) => mailbox.post(target, value),
            None => NoHost.post(target, value),
        }
    }

    fn collect(&mut self, source: usize) -> ir::Result<Literal> {
        let collected =
            self.mailbox().map_or_else(|| NoHost.collect(source), |mut mailbox| mailbox.collect(source));
        self.attempt(|_| collected.map_err(|error| Error::from_ir(ErrorKind::HostCall, error)))
    }

    fn is_cancelled(&self) -> bool {
        self.host.check_cancel().is_err()
    }
}
