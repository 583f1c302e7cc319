//! Makes C functions of closures, and handles of Rust values.

use std::ffi::c_void;
use std::{mem, ptr};

use wootz_pjrt::{Arguments, Fallback, Method, c};

use crate::error::{Error, Report, Result};

/// A C type whose pointers are really to `Object`s.
pub trait Handle {
    type Object: 'static;
}

macro_rules! handles {
    ($($handle:ident => $object:ty),* $(,)?) => {
        $(impl $crate::serve::Handle for wootz_pjrt::c::$handle { type Object = $object; })*
    };
}
pub(crate) use handles;

/// A handle that owns `object`, for the host to destroy.
pub fn give<H: Handle>(object: H::Object) -> *mut H {
    Box::into_raw(Box::new(object)).cast()
}

/// A handle that the host does not own.
pub fn lend<H: Handle>(object: &H::Object) -> *mut H {
    ptr::from_ref(object).cast_mut().cast()
}

pub fn lend_all<H: Handle>(objects: &[&H::Object]) -> (*const *mut H, usize) {
    (objects.as_ptr().cast(), objects.len())
}

/// # Safety
///
/// `handle` must be null, or from [`give`] or [`lend`] with an object that outlives `'a`.
pub unsafe fn object<'a, H: Handle>(handle: *mut H) -> Option<&'a H::Object> {
    // SAFETY: the caller's promise.
    unsafe { handle.cast::<H::Object>().as_ref() }
}

pub fn text(text: &str) -> (*const u8, usize) {
    (text.as_ptr(), text.len())
}

/// Bytes for the host to keep: their start, their number, their owner and the function that frees it.
pub fn give_bytes(bytes: Vec<u8>) -> (*const u8, usize, *mut c_void, c::Deleter) {
    unsafe extern "C" fn free(owner: *mut c_void) {
        // SAFETY: the host passes back, once, the owner that it was given.
        drop(unsafe { Box::from_raw(owner.cast::<Vec<u8>>()) });
    }
    (bytes.as_ptr(), bytes.len(), Box::into_raw(Box::new(bytes)).cast(), Some(free))
}

pub fn header<T>(r#type: c::Extension_Type, next: *const c::Extension_Base) -> c::Extension_Base {
    c::Extension_Base { struct_size: size_of::<T>(), r#type, next }
}

/// Fills a slot of a table with `body`, which must capture nothing. The pointers in its arguments are as
/// the interface's header describes them: that is the host's promise, which `unsafe` blocks may rely on.
pub fn function<A: Arguments, E: Report, F>(slot: &mut unsafe extern "C" fn(*mut A) -> *mut E, _body: F)
where
    F: Fn(&mut A) -> Result<()> + Copy,
{
    unsafe extern "C" fn entry<A: Arguments, E: Report, F: Fn(&mut A) -> Result<()> + Copy>(
        args: *mut A,
    ) -> *mut E {
        const { assert!(size_of::<F>() == 0, "a C function has nowhere to keep captures") };
        // SAFETY: `F` has no bytes and is `Copy`, so this is a copy of the closure that `function` was given.
        // The host passes a struct of the size that it says.
        let call = || unsafe { A::lend(args, mem::zeroed::<F>()) };
        Error::catching(A::FUNCTION, call).err().map_or(ptr::null_mut(), E::report)
    }
    *slot = entry::<A, E, F>;
}

/// As [`function`], with the object that the first argument stands for.
pub fn method<A, H: Handle>(slot: &mut c::Function<A>, body: impl Fn(&H::Object, &mut A) -> Result<()> + Copy)
where
    A: Method<Subject = *mut H>,
{
    function(slot, move |args| {
        // SAFETY: the host passes a handle that we made, and does not destroy it during the call.
        let subject = unsafe { object(args.subject()) };
        body(subject.ok_or_else(|| Error::invalid(format!("{} was given a null handle", A::FUNCTION)))?, args)
    });
}

/// As [`method`], for one that cannot fail.
pub fn getter<A, H: Handle>(slot: &mut c::Function<A>, body: impl Fn(&H::Object, &mut A) + Copy)
where
    A: Method<Subject = *mut H>,
{
    method(slot, move |subject, args| {
        body(subject, args);
        Ok(())
    });
}

/// Fills a slot with the function that destroys what [`give`] made.
pub fn destructor<A: Method<Subject = *mut H>, H: Handle>(slot: &mut c::Function<A>) {
    function(slot, |args| {
        if !args.subject().is_null() {
            // SAFETY: the host passes a handle from `give`, and never uses it again.
            drop(unsafe { Box::from_raw(args.subject().cast::<H::Object>()) });
        }
        Ok(())
    });
}

/// What a slot has until it is filled.
pub struct Unimplemented;

impl<E: Report> Fallback<E> for Unimplemented {
    fn function<A: Arguments>() -> unsafe extern "C" fn(*mut A) -> *mut E {
        extern "C" fn refuse<A: Arguments, E: Report>(_: *mut A) -> *mut E {
            E::report(Error::unimplemented(format!("Wootz does not implement {}", A::FUNCTION)))
        }
        refuse
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        let mut slot: c::Function<c::Plugin_Initialize> = Unimplemented::function();
        function(&mut slot, |_| panic!("a bug"));
        // SAFETY: the arguments are whole, and the error is one of ours.
        let error = unsafe { Error::from_handle(slot(&mut Arguments::new())) }.unwrap_err();
        assert_eq!(error.to_string(), "PJRT_Plugin_Initialize met a bug in Wootz: a bug");
    }
}
