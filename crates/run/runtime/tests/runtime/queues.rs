use std::num::NonZero;
use std::panic::{self, AssertUnwindSafe};
use std::thread;

use wootz_runtime::{Cancel, Cancelled, Feed, FeedError, Stream};

#[test]
fn a_bounded_feed_keeps_order_and_drains_after_closing() {
    let feed = Feed::new(NonZero::new(2).unwrap());
    thread::scope(|scope| {
        scope.spawn(|| {
            (0..100).for_each(|item| feed.push(item, None).unwrap());
            feed.close();
        });
        assert!(std::iter::from_fn(|| feed.pop(None).ok()).eq(0..100));
    });
    assert_eq!(feed.push(0, None), Err(FeedError::Closed));
}

#[test]
fn cancelling_frees_both_ends_of_a_feed() {
    let ([empty, full], cancel) = ([(); 2].map(|()| Feed::new(NonZero::<usize>::MIN)), Cancel::new());
    full.push((), None).unwrap();
    thread::scope(|scope| {
        let waiters =
            [scope.spawn(|| empty.pop(Some(&cancel))), scope.spawn(|| full.push((), Some(&cancel)))];
        thread::sleep(std::time::Duration::from_millis(10));
        cancel.set();
        assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [Err(Cancelled.into()); 2]);
    });
}

#[test]
fn a_stream_outlives_a_panic_and_a_fork() {
    let stream = Stream::default();
    let failed = stream.enqueue(|| panic!("on purpose")).unwrap();
    assert_eq!(stream.enqueue(|| 1).unwrap().wait(), 1);
    assert!(panic::catch_unwind(AssertUnwindSafe(|| failed.wait())).is_err());
    assert!(crate::passes_in_child(|| assert_eq!(stream.enqueue(|| 2).unwrap().wait(), 2)));
}
