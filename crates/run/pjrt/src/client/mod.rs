//! A client of any PJRT plugin, which is safe but for loading an executable from bytes.
//!
//! Each handle has one owner, which releases it when it is dropped, and which keeps its client alive.
//! Every call has ended when it returns, so no host memory is lent past its borrow. A plugin is trusted to
//! keep the header's promises, among them that any thread may use any handle.

/// Calls a function of a plugin with the given fields set, and gives its arguments back. It is unsafe.
macro_rules! call {
    ($plugin:expr, $function:ident { $($field:ident: $value:expr),* $(,)? }) => {
        $plugin.call(
            std::mem::offset_of!(crate::c::Api, $function),
            crate::c::$function { $($field: $value,)* ..crate::Arguments::new() },
        )
    };
}

mod buffer;
mod device;
mod executable;
mod name;
mod plugin;
mod vendor;

use std::fmt;

pub use buffer::Buffer;
pub use device::{Client, Device};
pub use executable::{Executable, compile_for_topology};
pub use name::DeviceName;
pub use plugin::Plugin;
pub use vendor::set_python_path;

use crate::c::Error_Code;

pub type Result<T> = std::result::Result<T, Error>;

/// A plugin's own error, or what is wrong with the plugin.
#[derive(Debug)]
pub struct Error {
    pub code: Error_Code,
    pub message: String,
}

impl Error {
    fn new(code: Error_Code, message: impl fmt::Display) -> Self {
        Self { code, message: message.to_string() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// A pointer that a plugin gave.
struct PluginPointer<T>(*mut T);

// SAFETY: PJRT's objects may be used from any thread, and from several at once.
unsafe impl<T> Send for PluginPointer<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for PluginPointer<T> {}

/// # Safety
///
/// `start` must point to `length` bytes.
unsafe fn text(start: *const u8, length: usize) -> String {
    // SAFETY: the caller's promise.
    String::from_utf8_lossy(unsafe { crate::array(start, length) }).into_owned()
}
