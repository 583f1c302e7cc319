//! TensorFlow's variables, as ours for the time of one launch.
//!
//! A launch that writes holds the locks of all its variables, and works in their own memory. One that only reads
//! takes their tensors at one moment, and lets the locks go.
//!
//! The C API gives no tensor out of a variable without first making the variable its only holder. That copies it
//! if another reader has it still, and always if it [copies on read](Copying::OnRead). A launch that keeps causing
//! such copies asks for the second mode for all its variables, and then causes none.

use std::collections::hash_map::Entry;
use std::ffi::c_int;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use wootz::{Array, Variable};

use super::Fault;
use super::context::{Contents, Context, Copying, Locks};
use super::tensor::Tensor;

/// Copying less takes no longer than the rest of a launch.
const DEAR_BYTES: usize = 256 << 10;
/// A launch with dear copies adds this to the score, and any other takes one off.
const PENALTY: u32 = 4;
const SCORE_TO_COPY_ON_READ: u32 = 4 * PENALTY;

/// The variables whose handles a launch op takes.
pub struct Attached {
    positions: Vec<c_int>,
    shapes: Vec<Vec<usize>>,
    is_written: bool,
    score: AtomicU32,
}

/// The fields are dropped in order: a variable's memory has no other holder by the time it is unlocked.
pub struct Held<'c> {
    /// One for each handle. Those of one variable are clones.
    pub variables: Vec<Variable>,
    /// The memory of each, if the launch writes, with the position of its first handle.
    tensors: FxHashMap<usize, Tensor>,
    _locks: Option<Locks<'c>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Memory(usize),
    /// For a variable that has no memory.
    Name(Vec<u8>),
}

impl Attached {
    /// Takes the position and the shape of each, in order.
    pub fn new(variables: Vec<(c_int, Vec<usize>)>, is_written: bool) -> Self {
        let (positions, shapes) = variables.into_iter().unzip();
        Self { positions, shapes, is_written, score: AtomicU32::new(0) }
    }

    pub fn index_of(&self, position: usize) -> Option<usize> {
        self.positions.binary_search(&(position as c_int)).ok()
    }

    /// # Safety
    ///
    /// No clone of the variables, or of their values, may outlive the result.
    pub unsafe fn hold<'c>(&self, context: &'c Context) -> Result<Held<'c>, Fault> {
        let mut held = Held { variables: Vec::new(), tensors: FxHashMap::default(), _locks: None };
        if self.positions.is_empty() {
            return Ok(held);
        }
        let is_spared = self.score.load(Relaxed) >= SCORE_TO_COPY_ON_READ;
        let copying = if is_spared { Copying::OnRead } else { Copying::OnWrite };
        let locks = held._locks.insert(context.lock(&self.positions, copying, !self.is_written)?);
        for (index, found) in self.contents(locks)?.into_iter().enumerate() {
            let variable = match found {
                Err(first) => held.variables[first].clone(),
                // That is what a variable holds before it is first assigned.
                Ok(Contents { tensor, .. })
                    if tensor.bytes().is_empty()
                        && self.shapes[index] != [0]
                        && tensor.ty()?.dims[..] == [0] =>
                {
                    Variable::uninitialised()
                }
                Ok(Contents { tensor, .. }) if self.is_written => {
                    // SAFETY: the tensor is kept, and its only other holder is locked, for as long as `held` lives.
                    let value = unsafe { tensor.to_writable_array()? };
                    held.tensors.insert(self.positions[index] as usize, tensor);
                    Variable::new(value)
                }
                // The new tensor may be overwritten as soon as it is unlocked, but never the old one.
                Ok(Contents { tensor, replaced }) => Variable::new(replaced.unwrap_or(tensor).into_array()?),
            };
            held.variables.push(variable);
        }
        if !self.is_written && copying == Copying::OnWrite {
            held._locks = None;
        }
        Ok(held)
    }

    /// For each handle, what its variable holds, or else the index of an earlier handle of the same one.
    fn contents(&self, locks: &Locks) -> Result<Vec<Result<Contents, usize>>, Fault> {
        let mut all = Vec::with_capacity(self.positions.len());
        let mut firsts = FxHashMap::with_capacity_and_hasher(self.positions.len(), Default::default());
        let mut copied = 0;
        for (index, &position) in self.positions.iter().enumerate() {
            let contents = locks.contents(position)?;
            let identity = |tensor: &Tensor| match tensor.bytes().len() {
                0 => locks.name(position).map(Identity::Name),
                _ => Ok(Identity::Memory(tensor.bytes().addr().get())),
            };
            let mut first = index;
            if let Some(replaced) = &contents.replaced {
                copied += replaced.bytes().len();
                first = firsts.remove(&identity(replaced)?).unwrap_or(index);
            }
            match firsts.entry(identity(&contents.tensor)?) {
                Entry::Occupied(earlier) => first = *earlier.get(),
                Entry::Vacant(entry) => drop(entry.insert(first)),
            }
            all.push(Err(first));
            all[first] = Ok(contents);
        }
        let next = |score: u32| if copied >= DEAR_BYTES { score + PENALTY } else { score.saturating_sub(1) };
        _ = self
            .score
            .fetch_update(Relaxed, Relaxed, |score| (score < SCORE_TO_COPY_ON_READ).then(|| next(score)));
        Ok(all)
    }
}

impl Held<'_> {
    /// Whether the variable whose first handle is at `position` can take a value of this shape. The C API cannot
    /// give a locked variable another tensor.
    pub fn can_store(&self, position: usize, shape: &[usize]) -> bool {
        self.tensors.get(&position).is_some_and(|tensor| tensor.ty().is_ok_and(|ty| ty.dims[..] == *shape))
    }

    /// Does nothing if the value was made in place.
    pub fn store(&self, position: usize, value: &Array) {
        // SAFETY: the variable is locked, and the call that was given its memory has ended.
        unsafe { self.tensors[&position].overwrite(value.bytes()) }
    }
}
