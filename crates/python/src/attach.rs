//! Calling Python from a function that Python did not call.

use pyo3::{Python, ffi};

/// As `Python::attach`, which believes a count of its own and does nothing if that says that the thread is
/// attached. Other libraries detach without telling it, as jaxlib does around every call of the plugin.
#[expect(clippy::disallowed_methods, reason = "the count is true once the interpreter has been asked")]
pub fn attach<T>(work: impl for<'py> FnOnce(Python<'py>) -> T) -> T {
    struct Attached(ffi::PyGILState_STATE);

    impl Drop for Attached {
        fn drop(&mut self) {
            // SAFETY: the state is from the matching call, on this thread.
            unsafe { ffi::PyGILState_Release(self.0) }
        }
    }

    // SAFETY: the interpreter has been initialised, since it loaded this library.
    let _attached = Attached(unsafe { ffi::PyGILState_Ensure() });
    Python::attach(work)
}
