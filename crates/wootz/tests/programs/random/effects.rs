//! Steps that speak to the host or must keep their place, and the host that they speak to.

use std::sync::Arc;

use fastrand::Rng;
use wootz_engine::Invocation;
use wootz_ir::{CustomCall, Function, HostError, Literal, Op, Result, Tensor, TensorType};

use super::data;
use super::scope::Scope;

/// The custom call, whose result is its operand with the elements in reverse order.
const TARGET: &str = "backwards";

pub fn any(s: &mut Scope) -> Option<()> {
    let x = s.any();
    let token = |s: &Scope<'_>| s.builder.push(Op::AfterAll, &[]).unwrap()[0];
    match s.rng.usize(..5) {
        0 => {
            let operands = [x, s.any()];
            s.keep_all(Op::Barrier, &operands)
        }
        1 => {
            let operands = [s.without_nan(x).value(), token(s)];
            s.builder.push(Op::Outfeed, &operands).ok().map(drop)
        }
        2 => {
            let item = s.builder.push(Op::Infeed { types: vec![x.ty()] }, &[token(s)]).unwrap()[0];
            s.keep(s.builder.tensor(item))
        }
        3 => {
            let holds = always_true(s, x);
            s.keep_all(Op::Check { message: "it was to hold".into() }, &[holds])
        }
        _ => {
            let call = CustomCall {
                target: TARGET.into(),
                results: vec![x.ty()],
                has_effects: s.rng.bool(),
                aliases: if s.rng.bool() { vec![(0, 0)] } else { Vec::new() },
                attributes: Default::default(),
                logical_dims: Vec::new(),
            };
            s.keep_all(Op::CustomCall(Arc::new(call)), &[x])
        }
    }
}

/// A square is 0 or 1 modulo 4, which no rewrite knows.
fn always_true<'b>(s: &mut Scope<'b>, x: Tensor<'b>) -> Tensor<'b> {
    let scalar = super::scope::cast(s.fit(x, &[]), wootz_ir::ElementType::U32);
    ((scalar * scalar) & 3).lt(2)
}

pub fn has_any(function: &Function) -> bool {
    function.nodes().iter().any(|node| {
        matches!(node.op, Op::Infeed { .. } | Op::Outfeed | Op::CustomCall(_))
            || node.op.computations().into_iter().any(|nested| has_any(nested))
    })
}

fn backwards(bytes: &[u8], size: usize) -> Vec<u8> {
    bytes.rchunks(size).flatten().copied().collect()
}

/// The custom call, for generated code.
pub fn serve(call: &mut Invocation<'_, '_>) -> Result<(), HostError> {
    call.results[0].copy_from_slice(&backwards(call.operands[0], call.operand_types[0].element.bytes()));
    Ok(())
}

/// The interpreter's host. It makes the infeed up, and notes all that comes and goes.
#[derive(Default)]
pub struct Record {
    pub infeed: Vec<Literal>,
    pub outfeed: Vec<Literal>,
}

impl wootz_interpret::Host for Record {
    fn infeed(&mut self, types: &[TensorType]) -> Result<Vec<Literal>> {
        let mut rng = Rng::with_seed(self.infeed.len() as u64);
        self.infeed.push(data::literal(&types[0], |element| data::wild(&mut rng, element)));
        Ok(self.infeed[self.infeed.len() - 1..].to_vec())
    }

    fn outfeed(&mut self, values: &[Literal]) -> Result<()> {
        self.outfeed.extend_from_slice(values);
        Ok(())
    }

    fn custom_call(&mut self, _: &CustomCall, operands: &[Literal]) -> Result<Vec<Literal>> {
        let ty = operands[0].ty();
        Ok(vec![Literal::from_bytes(ty.clone(), &backwards(operands[0].bytes(), ty.element.bytes()))?])
    }
}
