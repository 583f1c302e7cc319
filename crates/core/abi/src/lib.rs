//! What generated code and its host agree on.
//!
//! A program is one function, an [`Entry`]. It is given a table with one pointer for each of the
//! program's [`Allocation`]s, in order. Buffers are row-major, and need only the alignment of their
//! element type, except scratch and workspaces, which are on an [`ALIGNMENT`] boundary. No buffer that the program
//! writes overlaps another.
//!
//! These types are those of a 64-bit host. Code for a machine with narrower pointers keeps the same offsets, with each
//! pointer at the start of its 8 bytes, and takes a `u64` for each `usize`. Only a library's glue calls such code.

#![forbid(unsafe_code)]

use std::ffi::c_void;
use std::sync::atomic::AtomicU32;

pub const ALIGNMENT: usize = 64;

/// The most threads that work on one job.
pub const MOST_WORKERS: usize = 128;

/// The most that a program takes of any thread's stack, not counting the host's functions that it calls. One
/// whose frames are larger keeps them in scratch.
pub const STACK_BYTES: usize = 32 << 10;

/// Returns a [`Status`] code.
pub type Entry = unsafe extern "C" fn(options: *const RunOptions, table: *const *mut u8) -> u32;

/// Does one chunk of a job. Two chunks that run at once have different `worker`s.
pub type Task = unsafe extern "C" fn(arguments: *const *mut u8, chunk: usize, worker: usize);

/// Runs `task` on each of `0..chunks`, in any order, and returns when all are done. `worker` is below `chunks`,
/// and below the number of threads for which the host sized the [`Role::Workspaces`].
pub type ParallelFor =
    unsafe extern "C" fn(pool: *const c_void, task: Task, arguments: *const *mut u8, chunks: usize);

/// Performs the program's host call number `index`: an infeed, an outfeed or a custom call. `buffers`
/// has the op's operands and then its results, tokens included. Returns 0 for success.
pub type HostCall = unsafe extern "C" fn(host: *mut c_void, index: usize, buffers: *const *mut u8) -> u32;

/// What the host lends to one run. Any field may be null.
#[repr(C)]
#[derive(Debug, Default)]
pub struct RunOptions {
    pub parallel_for: Option<ParallelFor>,
    pub pool: *const c_void,
    pub host_call: Option<HostCall>,
    pub host: *mut c_void,
    /// Polled when a loop repeats, and between large kernels where that can spoil no donated parameter. The run
    /// ends once it is not zero.
    pub cancel: *const AtomicU32,
    /// One counter for each kernel. Only code compiled for profiling looks at it.
    pub counters: *mut Counter,
    /// Where that code notes each call of a kernel, for as long as there is room.
    pub spans: *mut SpanRoom,
}

/// The part of an array that has not been filled yet.
#[repr(C)]
#[derive(Debug)]
pub struct SpanRoom {
    pub next: *mut Span,
    pub end: *mut Span,
}

/// One call of a kernel, in ticks of the processor's clock.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub kernel: u64,
    pub start: u64,
    pub end: u64,
}

/// What a run adds for each call of a kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Counter {
    pub calls: u64,
    /// In ticks of the processor's clock.
    pub ticks: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Success,
    Cancelled,
    /// A host call failed, or the host lent none.
    HostCallFailed,
    /// The program's check with this number failed.
    CheckFailed(u32),
}

impl Status {
    const FIRST_CHECK: u32 = 256;

    pub fn code(self) -> u32 {
        match self {
            Self::Success => 0,
            Self::Cancelled => 1,
            Self::HostCallFailed => 2,
            Self::CheckFailed(check) => Self::FIRST_CHECK + check,
        }
    }

    pub fn from_code(code: u32) -> Option<Self> {
        let check = code.checked_sub(Self::FIRST_CHECK).map(Self::CheckFailed);
        check
            .or([Self::Success, Self::Cancelled, Self::HostCallFailed].into_iter().find(|s| s.code() == code))
    }
}

/// One entry of the buffer table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub role: Role,
    /// What is enough for any number of threads.
    pub bytes: usize,
}

impl Allocation {
    /// What is enough for a run on so many threads.
    pub fn bytes_for(self, threads: usize) -> usize {
        match self.role {
            Role::Workspaces { worker_bytes } => self.bytes.min(worker_bytes.saturating_mul(threads)),
            _ => self.bytes,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Only read.
    Parameter(usize),
    /// Written; what it held before does not matter.
    Result(usize),
    /// Holds the parameter on entry and the result on return.
    Donated {
        parameter: usize,
        result: usize,
    },
    /// Only read: the program's constant with this number.
    Constant(usize),
    Scratch,
    /// Scratch that a job's workers divide among themselves. None takes more than `worker_bytes`.
    Workspaces {
        worker_bytes: usize,
    },
}

impl Role {
    /// Whether it holds nothing before a run or after it.
    pub fn is_temporary(self) -> bool {
        matches!(self, Self::Scratch | Self::Workspaces { .. })
    }
}
