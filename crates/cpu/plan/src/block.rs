//! What a plan consists of: blocks of steps over registers and placed buffers.

use std::collections::BTreeSet;
use std::rc::Rc;

use wootz_abi::Allocation;
pub use wootz_artifact::{HostCall, KernelInfo};
pub use wootz_ir::Check;
use wootz_ir::{Computation, Literal, Value};
use wootz_routines::Routine;
use wootz_vir::Machine;

use crate::{Abreast, Banded, Rows, ScheduledNest, Straight, WindowNest};

#[derive(Debug)]
pub struct Plan {
    pub machine: Machine,
    pub entry: Block,
    pub interface: Interface,
}

/// All that a host needs to know of a compiled program.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    /// The buffer table. Each parameter and each result has exactly one entry.
    pub allocations: Vec<Allocation>,
    pub constants: Vec<Literal>,
    pub host_calls: Vec<HostCall>,
    pub checks: Vec<Check>,
    /// One for each profile counter.
    pub kernels: Vec<KernelInfo>,
    /// Whether a run that is cancelled may have begun to overwrite a donated parameter.
    pub cancelling_may_spoil: bool,
}

/// The memory of one value, or a temporary, within a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Storage {
    index: usize,
}

impl Storage {
    pub fn new(index: usize) -> Self {
        Self { index }
    }

    pub fn index(self) -> usize {
        self.index
    }
}

impl<T> std::ops::Index<Storage> for Vec<T> {
    type Output = T;

    fn index(&self, storage: Storage) -> &T {
        &self[storage.index]
    }
}

impl<T> std::ops::IndexMut<Storage> for Vec<T> {
    fn index_mut(&mut self, storage: Storage) -> &mut T {
        &mut self[storage.index]
    }
}

/// Where a storage is, in terms that the block's caller gives meaning to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place {
    Parameter(usize),
    /// A result that shares no parameter's buffer.
    Result(usize),
    Constant(usize),
    Scratch {
        offset: usize,
    },
}

/// A function's body: the entry, a callee, a branch, or a loop's condition or body.
#[derive(Debug)]
pub struct Block {
    /// What it computes. Each value's storage has the value's number, and temporaries follow.
    pub function: Computation,
    /// The parameters that arrive in registers.
    pub register_parameters: Vec<Value>,
    /// The last of them leave each result that is in memory in its place.
    pub steps: Vec<Step>,
    /// The results that leave in registers.
    pub register_results: Vec<Value>,
    /// These two are for each storage.
    pub places: Vec<Place>,
    pub bytes: Vec<usize>,
    pub scratch_bytes: usize,
    /// Only a loop's body has any.
    pub rotations: Vec<Rotation>,
    /// About how often the block runs in one run of the program.
    pub repeats: u64,
    /// About how many operations and bytes its kernels go through, with one trip of each loop.
    pub work: u64,
}

/// Parts of a loop's state that pass their buffers along after each trip, in place of a copy.
///
/// The body leaves the next value of the first in a spare buffer, which is its [`Place::Result`], and that of
/// each other where the one before it was. The last one's old buffer is the next spare.
pub type Rotation = Vec<usize>;

/// The buffers that a step lends to the blocks that it runs. What travels in registers has none.
#[derive(Debug)]
pub struct Frame {
    pub parameters: Vec<Option<Storage>>,
    pub results: Vec<Option<Storage>>,
    pub scratch: Storage,
    pub rows: Option<Rows>,
}

/// A long program has a step for each scalar op, so the large parts are in boxes.
#[derive(Debug)]
pub enum Step {
    /// From here on, the code's tensors are the registers of `defines`.
    Straight {
        code: Box<Straight>,
        defines: Vec<Value>,
    },
    Kernel(Box<Kernel>),
    Copy {
        to: Storage,
        from: Storage,
        bytes: usize,
    },
    /// `initial` gives the state that is in registers, and `defines` takes its last value.
    While {
        initial: Box<Straight>,
        condition: Box<Block>,
        body: Box<Block>,
        frame: Box<Frame>,
        /// One for each of the body's rotations.
        spares: Vec<Storage>,
        defines: Vec<Value>,
    },
    /// `arguments` gives the index, then the arguments that are in registers.
    Case {
        arguments: Box<Straight>,
        branches: Vec<Block>,
        frame: Box<Frame>,
        defines: Vec<Value>,
    },
    Call {
        callee: Rc<Block>,
        frame: Box<Frame>,
    },
    /// `body` takes a band's number in a register. Its results are shared by all the bands.
    Batch {
        body: Box<Block>,
        frame: Box<Frame>,
        sharing: Box<Sharing>,
    },
    Host {
        call: usize,
        operands: Vec<Storage>,
        results: Vec<Storage>,
    },
    Check {
        predicate: Box<Straight>,
        check: usize,
    },
    /// Ends the run if it has been cancelled.
    Poll,
}

/// Memory of which each worker of a step has a part to itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Workspaces {
    pub worker_bytes: usize,
    /// That of a step with one worker. Steps with more take turns on the run's, which the host sizes by its threads.
    pub storage: Option<Storage>,
}

/// How a batch's bands are shared among threads.
#[derive(Debug)]
pub struct Sharing {
    pub bands: usize,
    pub height: usize,
    pub chunks: usize,
    /// The frame's scratch holds the chunks' statuses, and these hold the body's.
    pub workspaces: Workspaces,
    /// Its number in the profile, which counts the whole batch as one kernel.
    pub counter: usize,
}

impl Sharing {
    /// A word for each chunk, and one for a chunk that is known to have failed.
    pub fn status_bytes(&self) -> usize {
        (size_of::<u32>() * (self.chunks + 1)).next_multiple_of(wootz_abi::ALIGNMENT)
    }
}

/// Work that is a task, or a few, apart from the block's own code.
#[derive(Debug)]
pub struct Kernel {
    /// Its number in the profile.
    pub counter: usize,
    /// The positions of the function's nodes that are fused into it.
    pub nodes: BTreeSet<usize>,
    pub code: KernelCode,
}

#[derive(Debug)]
pub enum KernelCode {
    Nest(ScheduledNest),
    Banded(Banded),
    Abreast(Abreast),
    /// The last of the results is scratch.
    Routine {
        routine: Routine,
        operands: Vec<Start>,
        results: Vec<Storage>,
        /// For a product's operands and its result, where a nest takes the place of the buffer.
        windows: Box<[Option<WindowNest>; 3]>,
        workspaces: Workspaces,
        rows: Option<Rows>,
    },
}

/// Where an operand starts, in bytes from the start of its storage.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    pub storage: Storage,
    pub offset: isize,
}

impl Step {
    /// The storages that the step's code may load from.
    pub fn reads(&self) -> Vec<Storage> {
        let lent = |frame: &Frame| Vec::from_iter(frame.parameters.iter().flatten().copied());
        match self {
            Self::Straight { code, .. } | Self::Check { predicate: code, .. } => code.loaded(),
            Self::Kernel(kernel) => match &kernel.code {
                KernelCode::Nest(scheduled) => scheduled.nest.loaded(),
                KernelCode::Banded(banded) => banded.loaded(),
                KernelCode::Abreast(abreast) => abreast.loaded(),
                KernelCode::Routine { operands, windows, .. } => {
                    let loaded = windows.iter().flatten().flat_map(|window| window.scheduled.nest.loaded());
                    operands.iter().map(|start| start.storage).chain(loaded).collect()
                }
            },
            Self::Copy { from, .. } => vec![*from],
            Self::While { initial: code, frame, .. } | Self::Case { arguments: code, frame, .. } => {
                [code.loaded(), lent(frame)].concat()
            }
            Self::Call { frame, .. } | Self::Batch { frame, .. } => lent(frame),
            Self::Host { operands, .. } => operands.clone(),
            Self::Poll => Vec::new(),
        }
    }

    /// The storages that it may store to, scratch included.
    pub fn writes(&self) -> Vec<Storage> {
        let owned =
            |frame: &Frame| Vec::from_iter(frame.results.iter().flatten().copied().chain([frame.scratch]));
        match self {
            Self::Straight { code, .. } => code.stored(),
            Self::Kernel(kernel) => match &kernel.code {
                KernelCode::Nest(scheduled) => scheduled.nest.stored(),
                KernelCode::Banded(banded) => banded.stored(),
                KernelCode::Abreast(abreast) => abreast.stored(),
                KernelCode::Routine { results, windows, workspaces, .. } => {
                    let stored = windows.iter().flatten().flat_map(|window| window.scheduled.nest.stored());
                    results.iter().copied().chain(stored).chain(workspaces.storage).collect()
                }
            },
            Self::Copy { to, .. } => vec![*to],
            Self::While { frame, spares, .. } => [&owned(frame), &spares[..]].concat(),
            Self::Case { frame, .. } | Self::Call { frame, .. } => owned(frame),
            Self::Batch { frame, sharing, .. } => {
                owned(frame).into_iter().chain(sharing.workspaces.storage).collect()
            }
            Self::Host { results, .. } => results.clone(),
            Self::Check { .. } | Self::Poll => Vec::new(),
        }
    }

    /// How its work falls into independent rows, if it does.
    pub fn rows(&self) -> Option<&Rows> {
        match self {
            Self::Kernel(kernel) => match &kernel.code {
                KernelCode::Nest(ScheduledNest { rows, .. }) | KernelCode::Routine { rows, .. } => {
                    rows.as_ref()
                }
                KernelCode::Banded(banded) => Some(&banded.rows),
                KernelCode::Abreast(_) => None,
            },
            Self::While { frame, .. } | Self::Case { frame, .. } | Self::Call { frame, .. } => {
                frame.rows.as_ref()
            }
            _ => None,
        }
    }

    /// The values that it leaves in registers.
    pub fn defines(&self) -> &[Value] {
        match self {
            Self::Straight { defines, .. } | Self::While { defines, .. } | Self::Case { defines, .. } => {
                defines
            }
            _ => &[],
        }
    }

    /// The blocks that it runs.
    pub(crate) fn blocks(&self) -> Vec<&Block> {
        match self {
            Self::While { condition, body, .. } => vec![condition, body],
            Self::Case { branches, .. } => branches.iter().collect(),
            Self::Call { callee, .. } => vec![callee],
            Self::Batch { body, .. } => vec![body],
            _ => Vec::new(),
        }
    }

    /// Whether it has a check or a host call in it.
    pub(crate) fn can_fail(&self) -> bool {
        matches!(self, Self::Check { .. } | Self::Host { .. })
            || self.blocks().into_iter().flat_map(|block| &block.steps).any(Self::can_fail)
    }
}
