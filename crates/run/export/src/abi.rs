//! The layouts and numbers of the headers in `include` that the glue relies on. They can never change.
//!
//! A `Word` is a pointer or a `size_t`, so it is a `u32` on some targets.

/// `WOOTZ_MAX_WORKERS`. A library does not know its threads, so its scratch has room for this many.
pub const MAX_WORKERS: usize = 32;

/// The statuses that the glue adds to those of [`wootz_abi::Status`].
#[derive(Clone, Copy)]
pub enum Refusal {
    UnsupportedCpu = 3,
    NullPointer = 4,
    Misaligned = 5,
    Overlap = 6,
    WrongLibrary = 7,
    OutOfMemory = 8,
    BadSize = 9,
}

/// `wootz_facts`.
#[repr(C)]
pub struct Facts {
    pub signature: u64,
    pub scratch_bytes: u64,
    pub num_counters: u64,
    pub num_checks: u64,
    pub texts: u64,
    /// How far on the entry's [`Listing`](crate::Listing) is, which no header reads. Libraries of 0.1 have 0 here.
    pub listing: u64,
    pub listing_bytes: u64,
}

/// `wootz_caller`.
#[repr(C)]
pub struct Caller {
    pub signature: u64,
    pub scratch_bytes: u64,
    pub num_counters: u64,
    pub is_plain: u64,
}

/// `wootz_run_options`.
#[repr(C)]
pub struct RunOptions<Word = u64> {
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
pub struct Tensor<Word = u64> {
    pub data: Word,
    pub bytes: Word,
    pub dims: Word,
    pub rank: u32,
    pub element: u32,
    pub name: Word,
}

/// `wootz_call`. Each list is a pointer and a count.
#[repr(C)]
pub struct Call<Word = u64> {
    pub user: Word,
    pub operands: [Word; 2],
    pub results: [Word; 2],
    pub attributes: [Word; 2],
    pub failed: i32,
}
