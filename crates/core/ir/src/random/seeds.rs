//! Seeds that differ each time, for programs that have no state to draw them from.
//!
//! A reader puts an [`Op::Seed`] wherever it needs one. Before the program is compiled, [`with_state`] makes them
//! all descend from one parameter: each function that draws takes a seed, and derives another for each op in it
//! that draws. Only a loop has to carry anything.

use rustc_hash::FxHashMap;

use super::state_type;
use crate::{Builder, Computation, Error, Literal, Node, Op, Result, RngAlgorithm, Tensor};

/// If `computation` has an [`Op::Seed`]: one without any, which takes the random state last and returns the next
/// state last.
pub fn with_state(computation: &Computation) -> Result<Option<Computation>> {
    let mut threader = Threader::default();
    if !threader.draws(computation) {
        return Ok(None);
    }
    let seeded = threader.function(computation)?;
    let (builder, types) = (Builder::new(seeded.name()), seeded.types(seeded.parameters()));
    let parameters = Vec::from_iter(types.into_iter().map(|ty| builder.parameter(ty).value()));
    let mut results = builder.inline(&seeded, &parameters)?;
    results.push((builder.tensor(parameters[parameters.len() - 1]) + words(&builder, [0, 0, 1])?).value());
    builder.finish(&results).map(Some)
}

#[derive(Default)]
struct Threader {
    drawing: FxHashMap<Computation, bool>,
    done: FxHashMap<Computation, Computation>,
}

impl Threader {
    fn draws(&mut self, function: &Computation) -> bool {
        if !function.has_effects() {
            return false;
        }
        if let Some(&known) = self.drawing.get(function) {
            return known;
        }
        let draws = function.nodes().iter().any(|node| self.op_draws(&node.op));
        self.drawing.insert(function.clone(), draws);
        draws
    }

    fn op_draws(&mut self, op: &Op) -> bool {
        *op == Op::Seed || op.computations().into_iter().any(|nested| self.draws(nested))
    }

    /// `old` with a seed as its last parameter.
    fn function(&mut self, old: &Computation) -> Result<Computation> {
        if let Some(new) = self.done.get(old) {
            return Ok(new.clone());
        }
        let builder = Builder::new(old.name());
        let declare = |&parameter| (parameter, builder.parameter(old.ty(parameter).clone()));
        let mut copies = FxHashMap::from_iter(old.parameters().iter().map(declare));
        let own = builder.parameter(state_type(0));
        for (number, node) in (0..).zip(old.nodes()) {
            builder.set_location(node.location.clone());
            let operands = Vec::from_iter(node.operands.iter().map(|operand| copies[operand]));
            let results = match self.op_draws(&node.op) {
                true => self.seeded(node, operands, child(own, number)?)?,
                false => builder.apply_many(node.op.clone(), &operands)?,
            };
            copies.extend(node.results.iter().copied().zip(results));
        }
        let results = Vec::from_iter(old.results().iter().map(|result| copies[result].value()));
        let new = builder.finish(&results)?;
        self.done.insert(old.clone(), new.clone());
        Ok(new)
    }

    /// The results of a node that draws.
    fn seeded<'b>(
        &mut self,
        node: &Node,
        mut operands: Vec<Tensor<'b>>,
        seed: Tensor<'b>,
    ) -> Result<Vec<Tensor<'b>>> {
        let builder = seed.builder();
        match &node.op {
            Op::Seed => Ok(vec![seed]),
            Op::Call(_) | Op::Case { .. } => {
                operands.push(seed);
                builder.apply_many(node.op.map_computations(|nested| self.function(nested))?, &operands)
            }
            // The seed goes at the end of what the loop carries, before the operands that do not change.
            Op::While { condition, body } => {
                let carried = node.results.len();
                let condition = trip(&self.function(condition)?, carried, 0, None)?;
                let body = trip(&self.function(body)?, carried, 1, Some(2))?;
                operands.insert(carried, seed);
                let mut results = builder.apply_many(Op::While { condition, body }, &operands)?;
                results.truncate(carried);
                Ok(results)
            }
            _ => {
                let message = "random numbers in a function of scalars, such as a reducer, are not supported";
                Err(Error::new(message).at(&node.location))
            }
        }
    }
}

/// A loop's condition or body, with its seed moved to `position`. It draws from the child `own` of that, and
/// returns the child `next` too.
fn trip(seeded: &Computation, position: usize, own: u64, next: Option<u64>) -> Result<Computation> {
    let builder = Builder::new(seeded.name());
    let mut types = Vec::from_iter(seeded.types(seeded.parameters()));
    types[position..].rotate_right(1);
    let mut operands = Vec::from_iter(types.into_iter().map(|ty| builder.parameter(ty).value()));
    let seed = builder.tensor(operands.remove(position));
    operands.push(child(seed, own)?.value());
    let mut results = builder.inline(seeded, &operands)?;
    results.extend(next.map(|next| child(seed, next)).transpose()?.map(Tensor::value));
    builder.finish(&results)
}

/// The seed that is item `number` of the stream that `seed` starts.
fn child(seed: Tensor<'_>, number: u64) -> Result<Tensor<'_>> {
    const BLOCKS_PER_SEED: u64 = 2;
    let builder = seed.builder();
    let start = seed + words(builder, [0, number * BLOCKS_PER_SEED, 0])?;
    Ok(builder.apply_many(Op::RngBits { algorithm: RngAlgorithm::Philox, ty: state_type(0) }, &[start])?[1])
}

fn words(builder: &Builder, words: [u64; 3]) -> Result<Tensor<'_>> {
    Ok(builder.constant(Literal::from_slice(&[3], &words)?))
}
