//! Traces for `jax.profiler`. While one is being taken, runs are timed kernel by kernel.

mod timeline;
mod xspace;

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::SystemTime;

use prost::Message;
use wootz_abi::Span;
use wootz_artifact::KernelInfo;
use wootz_pjrt::{c, profiler};
use wootz_runtime::ticks;

use crate::lock;

/// A loop may call kernels without end, and viewers fail on a few million events.
const MOST_SPANS_OF_RUN: usize = 1 << 16;
const MOST_SPANS: usize = 1 << 20;

/// Is read by every run, and so is apart from the lock. The host takes one trace at a time.
static IS_ON: AtomicBool = AtomicBool::new(false);
static RECORDING: Mutex<Recording> = Mutex::new(Recording { activities: Vec::new(), spans: 0 });

#[derive(Default)]
struct Recording {
    activities: Vec<Activity>,
    spans: usize,
}

/// What a trace says of a program.
pub struct Subject {
    pub name: String,
    pub kernels: Vec<KernelInfo>,
}

/// What one thread did for one device, from start to end.
struct Activity {
    subject: Arc<Subject>,
    device: i32,
    thread: ThreadId,
    /// The time of day at the first tick.
    began: SystemTime,
    ticks: [u64; 2],
    spans: Vec<Span>,
    may_lack_spans: bool,
}

#[inline]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Puts `work` in the trace, with the spans that it adds within their capacity.
pub fn record<T>(subject: Arc<Subject>, device: i32, work: impl FnOnce(&mut Vec<Span>) -> T) -> T {
    let room = MOST_SPANS.saturating_sub(lock(&RECORDING).spans).min(MOST_SPANS_OF_RUN);
    let mut spans = Vec::with_capacity(room);
    let (began, start) = (SystemTime::now(), ticks());
    let outcome = work(&mut spans);
    let (ticks, thread) = ([start, ticks()], thread::current().id());
    let may_lack_spans = spans.len() >= room && !subject.kernels.is_empty();
    let mut recording = lock(&RECORDING);
    if is_on() {
        recording.spans += spans.len();
        recording.activities.push(Activity {
            subject,
            device,
            thread,
            began,
            ticks,
            spans: spans.to_vec(),
            may_lack_spans,
        });
    }
    outcome
}

/// A profiler's handle is to the bytes that it has collected. None of these functions fails.
pub fn extension(base: c::Extension_Base) -> c::Profiler_Extension {
    let api = profiler::Api {
        struct_size: std::mem::offset_of!(profiler::Api, consume),
        r#priv: ptr::null_mut(),
        error_destroy: ptr::null(),
        error_message: ptr::null(),
        error_get_code: ptr::null(),
        create,
        destroy,
        start,
        stop,
        collect_data,
        consume: ptr::null(),
        consume_result_destroy: ptr::null(),
        serialize: ptr::null(),
    };
    c::Profiler_Extension { base, profiler_api: Box::leak(Box::new(api)), traceme_context_id: -1 }
}

unsafe extern "C" fn create(args: *mut profiler::Create_Args) -> *mut c_void {
    // SAFETY: the host passes its arguments.
    unsafe { (*args).profiler = Box::into_raw(Box::<Vec<u8>>::default()).cast() };
    ptr::null_mut()
}

unsafe extern "C" fn destroy(args: *mut profiler::Destroy_Args) -> *mut c_void {
    // SAFETY: the host passes what `create` gave, and never uses it again.
    drop(unsafe { Box::from_raw((*args).profiler.cast::<Vec<u8>>()) });
    ptr::null_mut()
}

extern "C" fn start(_: *mut profiler::Start_Args) -> *mut c_void {
    *lock(&RECORDING) = Recording::default();
    IS_ON.store(true, Relaxed);
    ptr::null_mut()
}

unsafe extern "C" fn stop(args: *mut profiler::Stop_Args) -> *mut c_void {
    IS_ON.store(false, Relaxed);
    let Recording { activities, .. } = std::mem::take(&mut *lock(&RECORDING));
    // SAFETY: the host passes what `create` gave, which nothing else uses during the call.
    unsafe { *(*args).profiler.cast::<Vec<u8>>() = timeline::of(&activities).encode_to_vec() };
    ptr::null_mut()
}

/// A host either brings a buffer, of the size that an earlier call told it, or borrows ours.
unsafe extern "C" fn collect_data(args: *mut profiler::CollectData_Args) -> *mut c_void {
    // SAFETY: the host passes what `create` gave, and a buffer as above.
    unsafe {
        let bytes = &mut *(*args).profiler.cast::<Vec<u8>>();
        match (*args).buffer {
            buffer if buffer.is_null() => (*args).buffer = bytes.as_mut_ptr(),
            buffer => ptr::copy(bytes.as_ptr(), buffer, bytes.len()),
        }
        (*args).buffer_size_in_bytes = bytes.len();
    }
    ptr::null_mut()
}
