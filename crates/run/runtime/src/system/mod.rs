//! All that asks more of the operating system than the standard library offers. A port to another changes only this.

mod code;
mod fork;
mod memory_limit;
mod pages;
mod threads;

pub use code::Code;
pub(crate) use fork::{Process, around_forks};
pub(crate) use memory_limit::memory_limit;
pub(crate) use pages::{Access, HUGE_PAGE, Pages, page_bytes, trim_heap};
pub use threads::as_compiler;
pub(crate) use threads::{Cores, current_core, move_off};
