//! Wootz as a PJRT plugin, which stands in for the `cpu` platform.
//!
//! Invariants:
//!
//! - No panic crosses the C boundary, and every slot of every table has a function.
//! - Work is synchronous: what a call returns is ready, or has failed, unless the user interrupted it.
//! - No lock is held while a program runs, as its custom calls may come back into the plugin.
//! - Memory that the host lent, or that it still looks at, is never written.
//! - Nothing here knows of Python. What a host adds comes through [`Embedder`].

mod buffer;
mod client;
mod device;
mod embedder;
mod error;
mod event;
mod executable;
mod ffi;
mod layout;
mod serve;
mod shape;
mod trace;

use std::ptr;
use std::sync::LazyLock;

use wootz_pjrt::c;

pub use crate::embedder::{Embedder, Interrupts, embed};
pub use crate::executable::{Partitioned, cancel_background_runs};
pub use crate::ffi::{Handlers, RunContext, Target, meet_xla, register_type};
use crate::serve::{Unimplemented, function, header};

/// The newest StableHLO that we read. JAX writes the older of this and its own.
const STABLEHLO_NEWEST: [i64; 3] = [1, 25, 3];
const STABLEHLO_OLDEST: [i64; 3] = [0, 9, 0];

/// The plugin's table of functions, which lasts as long as the library.
#[unsafe(no_mangle)]
pub extern "C" fn GetPjrtApi() -> *const c::Api {
    static API: LazyLock<c::Api> = LazyLock::new(api);
    &*API
}

fn api() -> c::Api {
    let version = c::Api_Version {
        struct_size: size_of::<c::Api_Version>(),
        extension_start: ptr::null_mut(),
        major_version: c::API_MAJOR,
        minor_version: c::API_MINOR,
    };
    let mut api = c::Api::new::<Unimplemented>(
        size_of::<c::Api>(),
        extensions(),
        version,
        error::destroy,
        error::message,
    );
    function(&mut api.Plugin_Initialize, |_| Ok(()));
    function(&mut api.Plugin_Attributes, |args| {
        static ATTRIBUTES: LazyLock<[c::NamedValue; 2]> = LazyLock::new(|| {
            [
                c::NamedValue::integers("stablehlo_current_version", &STABLEHLO_NEWEST),
                c::NamedValue::integers("stablehlo_minimum_version", &STABLEHLO_OLDEST),
            ]
        });
        (args.attributes, args.num_attributes) = (ATTRIBUTES.as_ptr(), ATTRIBUTES.len());
        Ok(())
    });
    let parts = [
        error::serve,
        event::serve,
        client::serve,
        device::serve,
        buffer::serve,
        executable::serve,
        ffi::serve,
    ];
    parts.into_iter().for_each(|serve| serve(&mut api));
    api
}

/// The head of the list of extensions.
fn extensions() -> *const c::Extension_Base {
    fn lasting<T>(extension: T) -> *const c::Extension_Base {
        Box::into_raw(Box::new(extension)).cast()
    }
    let ffi = ffi::extension(header::<c::FFI_Extension>(c::Extension_Type::FFI, ptr::null()));
    let layouts = layout::extension(header::<c::Layouts_Extension>(c::Extension_Type::Layouts, lasting(ffi)));
    let shardings = header::<c::Shardings_Extension>(c::Extension_Type::Shardings, lasting(layouts));
    let shardings = lasting(executable::shardings_extension(shardings));
    lasting(trace::extension(header::<c::Profiler_Extension>(c::Extension_Type::Profiler, shardings)))
}

/// A panic leaves nothing half changed under the plugin's locks.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
