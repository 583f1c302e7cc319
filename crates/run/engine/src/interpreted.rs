//! Running on the reference interpreter.

use wootz_interpret::{Mailbox, NoHost};
use wootz_ir::{self as ir, Computation, ErrorKind, Failure, Literal, Op, TensorType};
use wootz_runtime::{Buffer, GivenBuffer};

use crate::array::literal;
use crate::{Array, Connections, Invocation, Peer, Result};

pub(crate) struct Interpreted(pub Computation);

impl Interpreted {
    pub fn run<'a>(
        &self,
        arguments: impl Iterator<Item = GivenBuffer<'a>>,
        connections: Connections<'_>,
    ) -> Result<Vec<Array>> {
        let Self(computation) = self;
        connections.check_cancel()?;
        let types = computation.parameters().iter().map(|&parameter| computation.ty(parameter));
        let arguments = types.zip(arguments).map(|(ty, buffer)| literal(ty, buffer.bytes()));
        let mut host = InterpreterHost { connections, failure: None };
        match wootz_interpret::evaluate(computation, &arguments.collect::<Result<Vec<_>>>()?, &mut host) {
            Ok(results) => results.iter().map(Array::from_literal).collect(),
            Err(error) => Err(match host.failure.or_else(|| host.connections.check_cancel().err()) {
                Some(failure) => failure.at(&error.location),
                None => self.classify(error),
            }),
        }
    }

    /// Left to itself, the interpreter fails only at a check or for want of memory.
    fn classify(&self, error: ir::Error) -> Failure {
        let is_cause =
            |node: &ir::Node| matches!(&node.op, Op::Check { message } if **message == error.message);
        let is_check = self.0.all_nodes().into_iter().any(is_cause);
        error.of_kind(if is_check { ErrorKind::CheckFailed } else { ErrorKind::OutOfMemory })
    }
}

/// Keeps a host call's error whole, since the interpreter carries only a message.
struct InterpreterHost<'a> {
    connections: Connections<'a>,
    failure: Option<Failure>,
}

impl<'a> InterpreterHost<'a> {
    fn mailbox(&self) -> Option<&'a Mailbox> {
        self.connections.peer.and_then(Peer::mailbox)
    }

    fn attempt<T>(&mut self, call: impl FnOnce(&mut Connections<'a>) -> Result<T>) -> ir::Result<T> {
        call(&mut self.connections)
            .map_err(|error| ir::Error::new(self.failure.insert(error).message.clone()))
    }
}

impl wootz_interpret::Host for InterpreterHost<'_> {
    fn infeed(&mut self, types: &[TensorType]) -> ir::Result<Vec<Literal>> {
        self.attempt(|connections| connections.infeed(types)?.iter().map(Array::to_literal).collect())
    }

    fn outfeed(&mut self, values: &[Literal]) -> ir::Result<()> {
        self.attempt(|connections| {
            connections.outfeed(values.iter().map(Array::from_literal).collect::<Result<_>>()?)
        })
    }

    fn custom_call(&mut self, op: &ir::CustomCall, operands: &[Literal]) -> ir::Result<Vec<Literal>> {
        self.attempt(|connections| {
            let zeroed = |ty: &TensorType| Buffer::build(ty.bytes(), |_| {}).map_err(Failure::out_of_memory);
            let mut buffers = op.results.iter().map(zeroed).collect::<Result<Vec<_>>>()?;
            connections.custom_call(Invocation {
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
        self.attempt(|_| collected.map_err(|error| error.of_kind(ErrorKind::HostCall)))
    }

    fn is_cancelled(&self) -> bool {
        self.connections.check_cancel().is_err()
    }
}
