//! Orders moves that are meant to happen at once.

use rustc_hash::FxHashMap;

use super::{Allocator, Location, Move, Placed};
use crate::instruction::{Class, Register, Registers, Target};

/// What the spare homes are for.
#[derive(Clone, Copy)]
pub(super) enum Spare {
    /// The value that opens a cycle.
    Cycle,
    /// The register that a move from memory to memory borrows.
    Borrowed,
}

fn register_of(location: Location) -> Registers {
    if let Location::Register(register) = location { register.into() } else { Registers::NONE }
}

impl<T: Target> Allocator<'_, T> {
    /// No two moves have one target. The registers that are `kept` hold what they should, or will once they are moved to.
    pub(super) fn move_at_once(&mut self, mut moves: Vec<Move>, kept: Registers) {
        moves.retain(|each| each.to != each.from);
        // Stores come first, while the registers that are to be filled can still serve them.
        moves.sort_by_key(|each| matches!(each.to, Location::Register(_)));
        let mut readers = FxHashMap::<Location, usize>::default();
        moves.iter().for_each(|each| *readers.entry(each.from).or_default() += 1);
        let writers = FxHashMap::from_iter(moves.iter().enumerate().map(|(at, each)| (each.to, at)));
        let ends = |end: fn(&Move) -> Location| {
            moves.iter().fold(Registers::NONE, |all, each| all | register_of(end(each)))
        };
        let mut busy = (kept - ends(|each| each.to)) | ends(|each| each.from);
        let kept = kept - ends(|each| each.to);

        let mut pending = Vec::from_iter(moves.into_iter().map(Some));
        // The first round does every chain of moves from its free end. What is left is cycles.
        for (first, is_cycle) in
            [false, true].into_iter().flat_map(|round| (0..writers.len()).map(move |at| (at, round)))
        {
            let Some(head) = pending[first] else { continue };
            let mut last = None;
            if is_cycle {
                let free = (self.target.registers(head.class) - busy).avoiding(self.unsaved()).first();
                let spare = free.map_or_else(|| self.spare(Spare::Cycle, head.class), Location::Register);
                self.move_one(Move { to: spare, ..head }, &mut busy);
                (pending[first], last) = (None, Some(Move { from: spare, ..head }));
            } else if readers.get(&head.to).is_some_and(|&count| count > 0) {
                continue;
            }
            let mut next = if is_cycle {
                Some(head)
            } else {
                pending[first].take().inspect(|&each| self.move_one(each, &mut busy))
            };
            while let Some(done) = next {
                let count = readers.get_mut(&done.from).expect("its source was counted");
                *count -= 1;
                if *count > 0 {
                    break;
                }
                busy = busy - (register_of(done.from) - kept);
                next = writers.get(&done.from).and_then(|&at| pending[at].take());
                next.into_iter().for_each(|each| self.move_one(each, &mut busy));
            }
            if let Some(last) = last {
                self.move_one(last, &mut busy);
                busy = busy - register_of(last.from);
            }
        }
    }

    /// Leaves every `busy` register as it is but for its target, which it adds to them.
    fn move_one(&mut self, each: Move, busy: &mut Registers) {
        let all = self.target.registers(each.class);
        match (each.to, each.from, (all - *busy).avoiding(self.unsaved()).first()) {
            (Location::Home(_), Location::Home(_), Some(free)) => self.move_through(each, free),
            (Location::Home(_), Location::Home(_), None) => {
                let (register, home) =
                    (all.first().expect("the class has registers"), self.spare(Spare::Borrowed, each.class));
                let save = Move { to: home, from: Location::Register(register), ..each };
                self.push_move(save);
                self.move_through(each, register);
                self.push_move(Move { to: save.from, from: save.to, ..each });
            }
            _ => self.push_move(each),
        }
        *busy |= register_of(each.to);
    }

    fn move_through(&mut self, each: Move, register: Register) {
        self.push_move(Move { to: Location::Register(register), ..each });
        self.push_move(Move { from: Location::Register(register), ..each });
    }

    pub(super) fn push_move(&mut self, each: Move) {
        self.written |= register_of(each.to);
        self.push(Placed::Move(each));
    }

    fn spare(&mut self, purpose: Spare, class: Class) -> Location {
        self.home(self.spares[purpose as usize][class as usize])
    }
}
