//! Threads for the tasks that a foreign function schedules.
//!
//! Tasks may block and may schedule more, which the compiled code's fork-join pool does not allow. Few
//! functions have any, so a call starts its own threads, and they end with it.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};

use crate::lock;

/// LAPACK keeps large arrays on the stack.
const STACK_BYTES: usize = 8 << 20;

pub struct ForeignTask(pub unsafe extern "C" fn(*mut c_void), pub *mut c_void);

// SAFETY: a task is scheduled in order to run on another thread.
unsafe impl Send for ForeignTask {}

pub struct Tasks {
    limit: usize,
    queue: OnceLock<Arc<Mutex<Queue>>>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<ForeignTask>,
    workers: usize,
    threads: Vec<JoinHandle<()>>,
}

impl Tasks {
    pub fn new(limit: usize) -> Self {
        Self { limit, queue: OnceLock::new() }
    }

    pub fn schedule(&self, task: ForeignTask) {
        let shared = self.queue.get_or_init(Arc::default);
        let mut queue = lock(shared);
        queue.waiting.push_back(task);
        if queue.workers < self.limit {
            queue.workers += 1;
            let clone = shared.clone();
            match thread::Builder::new().stack_size(STACK_BYTES).spawn(move || work(&clone)) {
                Ok(thread) => queue.threads.push(thread),
                Err(_) => {
                    drop(queue);
                    work(shared);
                }
            }
        }
    }

    pub fn join(&self) {
        let next = || lock(self.queue.get()?).threads.pop();
        // A task is a C function, which cannot panic.
        std::iter::from_fn(next).for_each(|thread| drop(thread.join()));
    }
}

fn work(queue: &Mutex<Queue>) {
    let next = || {
        let mut queue = lock(queue);
        let task = queue.waiting.pop_front();
        queue.workers -= usize::from(task.is_none());
        task
    };
    // SAFETY: the function scheduled the task to be called once, with its data.
    std::iter::from_fn(next).for_each(|ForeignTask(task, data)| unsafe { task(data) });
}
