//! Carries values between interpreters that stand for the devices of one program, each on its own thread.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use wootz_ir::{Error, Literal, Result};

use crate::Host;

#[derive(Clone, Copy, PartialEq)]
enum Activity {
    Running,
    WaitsFor(usize),
    Finished,
}

struct Office {
    /// By source and target.
    letters: BTreeMap<(usize, usize), VecDeque<Literal>>,
    /// By rank.
    activities: Vec<Activity>,
}

struct PostOffice {
    office: Mutex<Office>,
    changed: Condvar,
}

/// One device's end. Dropping it tells the others that nothing more will come from it.
pub struct Mailbox {
    pub rank: usize,
    shared: Arc<PostOffice>,
}

impl Mailbox {
    /// By rank.
    pub fn for_devices(count: usize) -> Vec<Self> {
        let office = Office { letters: BTreeMap::new(), activities: vec![Activity::Running; count] };
        let shared = Arc::new(PostOffice { office: Mutex::new(office), changed: Condvar::new() });
        (0..count).map(|rank| Self { rank, shared: shared.clone() }).collect()
    }

    fn office(&self) -> MutexGuard<'_, Office> {
        self.shared.office.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Host for &Mailbox {
    fn rank(&self) -> Result<usize> {
        Ok(self.rank)
    }

    fn post(&mut self, target: usize, value: Literal) -> Result<()> {
        let mut office = self.office();
        office.letters.entry((self.rank, target)).or_default().push_back(value);
        if let Some(activity) =
            office.activities.get_mut(target).filter(|it| **it == Activity::WaitsFor(self.rank))
        {
            *activity = Activity::Running;
        }
        self.shared.changed.notify_all();
        Ok(())
    }

    fn collect(&mut self, source: usize) -> Result<Literal> {
        let mut office = self.office();
        loop {
            if let Some(value) = office.letters.get_mut(&(source, self.rank)).and_then(VecDeque::pop_front) {
                return Ok(value);
            }
            office.activities[self.rank] = Activity::WaitsFor(source);
            if !office.activities.contains(&Activity::Running) {
                return Err(Error::new("the devices did not all reach the same collective"));
            }
            office = self.shared.changed.wait(office).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        self.office().activities[self.rank] = Activity::Finished;
        self.shared.changed.notify_all();
    }
}
