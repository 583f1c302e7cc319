//! The layouts and numbers of `include/common.h` and `include/linked.h` that the glue relies on. They can never change.

/// `WOOTZ_MAX_WORKERS`. A library does not know its threads, so its scratch has room for this many.
pub const MAX_WORKERS: usize = 32;

/// A pointer or a `size_t`. Every target has 64 bits.
type Word = u64;

/// The statuses that the glue adds to those of [`wootz_abi::Status`].
#[derive(Clone, Copy)]
pub enum Refusal {
    UnsupportedCpu = 3,
    NullPointer = 4,
    Misaligned = 5,
    Overlap = 6,
    WrongLibrary = 7,
    OutOfMemory = 8,
}

/// `wootz_facts`.
#[repr(C)]
pub struct Facts {
    pub signature: Word,
    pub scratch_bytes: Word,
    pub num_counters: Word,
    pub num_checks: Word,
    pub texts: Word,
}

/// `wootz_caller`.
#[repr(C)]
pub struct Caller {
    pub signature: Word,
    pub scratch_bytes: Word,
    pub num_counters: Word,
    pub is_plain: Word,
}

/// `wootz_run_options`.
#[repr(C)]
pub struct RunOptions {
    pub parallel_for: Word,
    pub pool: Word,
    pub infeed: Word,
    pub outfeed: Word,
    pub user: Word,
    pub cancel: Word,
    pub counters: Word,
    pub reserved: [Word; 9],
}

/// `wootz_tensor`.
#[repr(C)]
pub struct Tensor {
    pub data: Word,
    pub bytes: Word,
    pub dims: Word,
    pub rank: u32,
    pub element: u32,
    pub name: Word,
}

/// `wootz_call`. Each list is a pointer and a count.
#[repr(C)]
pub struct Call {
    pub user: Word,
    pub operands: [Word; 2],
    pub results: [Word; 2],
    pub attributes: [Word; 2],
    pub failed: i32,
}
