//! The state of stateful random ops.
//!
//! Each word that changes is a resource of its own, which counts from zero. So a loop or a branch carries only
//! the words of the ops in it, and the number of words need not be known until the end.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;
use wootz_ir::random::{self, UNSEEDED_WORDS};
use wootz_ir::{Builder, Computation, ElementType, Literal, Tensor, TensorType};

use super::{Executor, Id, NodeSite, Resource, ResourceKind};
use crate::Result;

/// The word that numbers the streams of unseeded ops.
const STREAM_NUMBER: usize = UNSEEDED_WORDS - 1;

/// Gives each seeded op of a program its word, which is the same for every signature.
///
/// TensorFlow inlines calls, and then keeps a generator for each node. So an op is a node and the calls that
/// lead to it.
#[derive(Default)]
pub(crate) struct SeededOps(Mutex<FxHashMap<Vec<String>, usize>>);

impl SeededOps {
    fn word(&self, site: &NodeSite) -> usize {
        let names = site.chain().flat_map(|site| [site.function.unwrap_or_default(), &site.node.name]);
        let mut words = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let next = UNSEEDED_WORDS + words.len();
        *words.entry(names.map(String::from).collect()).or_insert(next)
    }
}

/// The words that have been asked for, by position.
#[derive(Default)]
pub(super) struct Words(BTreeMap<usize, Word>);

#[derive(Clone, Copy)]
struct Word {
    /// The parameter that has it as the call starts.
    start: Id,
    /// The resource that counts what has been added to it.
    added: usize,
}

impl Executor<'_> {
    /// Philox's key and counter, in a `u64[3]`, for a stream that no other node or call gets.
    pub(crate) fn unseeded_stream(&self) -> Result<Tensor<'_>> {
        let words = [
            self.word_now(0)?,
            self.word_now(1)?,
            self.advance(STREAM_NUMBER, self.builder.index(ElementType::U64, 1))?,
        ];
        Ok(self.builder.concatenate(&words.map(|word| word.reshape(&[1])), 0))
    }

    /// Sets `blocks` of a seeded op's stream aside, and tells where they start.
    pub(crate) fn reserve_blocks(&self, site: &NodeSite, blocks: Tensor) -> Result<Tensor<'_>> {
        self.advance(self.seeded_ops.word(site), blocks)
    }

    fn word(&self, position: usize) -> Word {
        *self.random.borrow_mut().0.entry(position).or_insert_with(|| {
            let initial = self.builder.constant(Literal::scalar(0u64)).into();
            Word {
                start: self.builder.parameter(TensorType::scalar(ElementType::U64)).value(),
                added: self.add_resource(Resource {
                    name: "random".into(),
                    kind: ResourceKind::Random,
                    initial,
                }),
            }
        })
    }

    fn word_now(&self, position: usize) -> Result<Tensor<'_>> {
        let Word { start, added } = self.word(position);
        Ok(self.builder.tensor(start) + self.tensor(None, &self.get(added))?)
    }

    /// Adds to a word, and gives what it was.
    fn advance(&self, position: usize, by: Tensor) -> Result<Tensor<'_>> {
        let (before, Word { added, .. }) = (self.word_now(position)?, self.word(position));
        let total = self.tensor(None, &self.get(added))? + self.builder.tensor(by.value());
        self.set(added, total.into())?;
        Ok(before)
    }

    /// The positions of the words that have been asked for, in that order.
    pub(crate) fn random_words(&self) -> Vec<usize> {
        let Words(words) = &*self.random.borrow();
        let mut positions = Vec::from_iter(words.keys().copied());
        positions.sort_by_key(|position| words[position].added);
        positions
    }

    /// Like [`finish`](Self::finish), but with the random state last among the parameters and the results, if it
    /// was used. Tells whether it was.
    pub(crate) fn finish_with_random_state(
        &self,
        name: &str,
        parameters: &[Id],
        results: &[Id],
    ) -> Result<(Computation, bool)> {
        let words = self.random.borrow().0.clone();
        let Some(&last) = words.keys().last() else {
            return Ok((self.finish(name, parameters, results)?, false));
        };
        let starts = Vec::from_iter(words.values().map(|word| word.start));
        let ends = words.keys().map(|&position| Ok(self.word_now(position)?.value()));
        let ends = ends.collect::<Result<Vec<_>>>()?;
        let by_words = self.finish(name, &[parameters, &starts].concat(), &[results, &ends].concat())?;

        let builder = Builder::new(name);
        let declare = |&parameter: &Id| builder.parameter(self.builder.tensor(parameter).ty()).value();
        let mut operands = Vec::from_iter(parameters.iter().map(declare));
        let state = builder.parameter(random::state_type(last + 1 - UNSEEDED_WORDS));
        let mut parts =
            Vec::from_iter((0..=last).map(|position| state.slice_axis(0, position..position + 1)));
        operands.extend(words.keys().map(|&position| parts[position].reshape(&[]).value()));
        let mut outputs = builder.inline(&by_words, &operands)?;
        for (&position, end) in words.keys().zip(outputs.split_off(results.len())) {
            parts[position] = builder.tensor(end).reshape(&[1]);
        }
        outputs.push(builder.concatenate(&parts, 0).value());
        Ok((builder.finish(&outputs)?, true))
    }
}
