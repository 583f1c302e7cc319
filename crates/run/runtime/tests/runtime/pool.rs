use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Barrier, Mutex};
use std::time::Duration;
use std::{ptr, thread};

use wootz_runtime::ThreadPool;

fn parallel_for<F: Fn(usize, usize) + Sync>(pool: &ThreadPool, chunks: usize, body: F) {
    unsafe extern "C" fn task<F: Fn(usize, usize)>(body: *const *mut u8, chunk: usize, worker: usize) {
        // SAFETY: the pointer is to the closure below.
        unsafe { (*body.cast::<F>())(chunk, worker) }
    }
    // SAFETY: the closure is `Sync` and outlives the job.
    unsafe {
        ThreadPool::parallel_for(ptr::from_ref(pool).cast(), task::<F>, ptr::from_ref(&body).cast(), chunks)
    }
}

/// Checks that each chunk runs once, under a worker number that is allowed and not in use.
fn check_job(pool: &ThreadPool, chunks: usize) {
    let runs: Vec<_> = (0..chunks).map(|_| AtomicUsize::new(0)).collect();
    let in_use: Vec<_> = (0..chunks.min(pool.threads())).map(|_| AtomicBool::new(false)).collect();
    parallel_for(pool, chunks, |chunk, worker| {
        assert!(!in_use[worker].swap(true, Relaxed));
        runs[chunk].fetch_add(1, Relaxed);
        if (chunk + chunks).is_multiple_of(29) {
            thread::yield_now();
        }
        in_use[worker].store(false, Relaxed);
    });
    assert!(runs.into_iter().all(|runs| runs.into_inner() == 1));
}

/// Ends only if all the pool's threads take part, and gives the first chunk of each.
fn meet(pool: &ThreadPool, chunks: usize) -> Vec<Option<usize>> {
    let (barrier, firsts) = (Barrier::new(pool.threads()), Mutex::new(vec![None; pool.threads()]));
    parallel_for(pool, chunks, |chunk, worker| {
        if *firsts.lock().unwrap()[worker].get_or_insert(chunk) == chunk {
            barrier.wait();
        }
    });
    firsts.into_inner().unwrap()
}

#[test]
fn each_chunk_runs_once() {
    for threads in [1, 2, 7] {
        let pool = ThreadPool::new(threads);
        (0..1000).for_each(|job| check_job(&pool, job * 7 % 19));
    }
}

#[test]
fn a_large_pool_uses_all_its_threads_or_one_for_each_chunk() {
    for threads in [3, 48, 128] {
        let pool = ThreadPool::new(threads);
        assert!(meet(&pool, 2 * threads).iter().all(Option::is_some));
        (0..300).for_each(|job| check_job(&pool, job * 37 % 301));
    }
}

#[test]
fn parked_threads_wake_and_start_on_their_own_runs() {
    let pool = ThreadPool::new(5);
    let rounds = [(); 8].map(|()| {
        thread::sleep(Duration::from_millis(3));
        meet(&pool, 20)
    });
    // A thread that is late from one job may begin the next with a chunk of another's.
    assert!(rounds[1..].iter().any(|firsts| *firsts == [0, 4, 8, 12, 16].map(Some)), "{rounds:?}");
}

#[test]
fn the_caller_takes_the_chunks_of_a_thread_that_is_stuck() {
    let (pool, done) = (ThreadPool::new(2), AtomicUsize::new(0));
    parallel_for(&pool, 10, |_, worker| {
        while worker == 1 && done.load(Relaxed) < 9 {
            thread::yield_now();
        }
        done.fetch_add(1, Relaxed);
    });
    assert_eq!(done.into_inner(), 10);
}

#[test]
fn a_re_entered_pool_runs_the_job_on_the_callers_thread() {
    let (pool, total) = (ThreadPool::new(3), AtomicUsize::new(0));
    parallel_for(&pool, 6, |_, _| {
        let caller = thread::current().id();
        parallel_for(&pool, 5, |_, _| {
            total.fetch_add((thread::current().id() == caller).into(), Relaxed);
        });
    });
    assert_eq!(total.into_inner(), 30);
}

#[test]
fn many_threads_share_a_pool() {
    let pool = ThreadPool::new(3);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..1000).for_each(|job| check_job(&pool, job % 9)));
        }
    });
}

#[test]
fn a_pool_has_threads_again_after_a_fork_in_the_middle_of_a_job() {
    let (pool, passed) = (ThreadPool::new(3), AtomicBool::new(false));
    parallel_for(&pool, 3, |chunk, _| {
        if chunk == 0 {
            passed.store(crate::passes_in_child(|| assert_eq!(meet(&pool, 3), [0, 1, 2].map(Some))), Relaxed);
        }
    });
    assert!(passed.into_inner());
}

#[test]
fn the_environment_sets_the_number_of_threads() {
    assert!(crate::passes_in_child(|| {
        let with = |value: &std::ffi::CStr| {
            // SAFETY: the child has one thread.
            unsafe { libc::setenv(c"WOOTZ_THREADS".as_ptr(), value.as_ptr(), 1) };
            ThreadPool::default_threads().ok()
        };
        assert_eq!([c"3", c"0", c"many"].map(with), [Some(3), None, None]);
    }));
}

/// The portable form of the system knows nothing of cores, so there they inherit the caller's one.
#[cfg(target_os = "linux")]
#[test]
fn workers_have_every_core_though_their_first_caller_is_pinned() {
    let is_portable =
        cfg!(debug_assertions) && std::env::var("WOOTZ_SYSTEM").is_ok_and(|name| name == "posix");
    let cores = || {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        status.lines().find(|line| line.starts_with("Cpus_allowed_list")).unwrap().to_owned()
    };
    let (all, count) = (cores(), ThreadPool::default_threads().unwrap());
    let pinned = move || {
        // SAFETY: a set is plain bits, and the core that this thread is on is within it.
        unsafe {
            let mut one: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut one);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&one), &one), 0);
        }
        assert_eq!(ThreadPool::default_threads().unwrap(), if is_portable { 1 } else { count });
        let (pool, barrier, seen) = (ThreadPool::new(2), Barrier::new(2), Mutex::new(None));
        parallel_for(&pool, 2, |_, worker| {
            barrier.wait();
            if worker == 1 {
                *seen.lock().unwrap() = Some(cores());
            }
        });
        assert_eq!(seen.into_inner().unwrap(), Some(if is_portable { cores() } else { all }));
    };
    thread::spawn(pinned).join().unwrap();
}
