//! What a loop keeps in registers from one trip to the next.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::liveness::{NextUse, Span};
use super::{Allocator, Seating};
use crate::code::{Jump, Step};
use crate::instruction::{Class, Register, Registers, Target, Temp};

/// How many times as much a use counts for each loop that it lies deeper in.
const TRIPS: usize = 8;
/// Loops this much deeper are not searched, so that deep nests take linear time.
const DEEPEST_SEARCH: usize = 2;

impl<T: Target> Allocator<'_, T> {
    /// `entry` is the jump into the loop.
    pub(super) fn seat_loop(&mut self, entry: &Jump) -> Seating {
        let head = &self.code.labels[entry.to.0];
        let span = self.liveness.spans[head.region];
        self.share_homes(&head.parameters, span);
        let (invariants, survivors) = (self.invariants(span), self.survivors(entry.to));
        let mut seating = Seating::new();
        for class in Class::ALL {
            let all = self.target.registers(class);
            let (pressure, safe) = (span.pressure[class as usize], all - span.claimed);
            let state = self.state_in_registers(entry, class, span);

            // Those that stay at home need a register to pass through.
            let read = Vec::from_iter(invariants.iter().copied().filter(|&temp| self.class(temp) == class));
            let room = all
                .len()
                .saturating_sub(pressure.max(state.len()))
                .min(safe.len().saturating_sub(state.len()));
            let room =
                if read.len() > room && room + pressure >= all.len() { room.saturating_sub(1) } else { room };
            let mut idle = Vec::from_iter(
                survivors
                    .iter()
                    .copied()
                    .filter(|&(temp, register)| safe.has(register) && !read.contains(&temp)),
            );
            idle.sort_by_key(|&(_, register)| self.held[register.index()].map(|(_, next_use)| next_use));
            let kept =
                Vec::from_iter(read.into_iter().chain(idle.into_iter().map(|(temp, _)| temp)).take(room));

            // Each keeps the register that it has if it can, and the rest share out what is left.
            let guests = Vec::from_iter(kept.iter().map(|&temp| (temp, temp)).chain(state));
            let (mut free, mut seats) = (all, vec![None::<Register>; guests.len()]);
            for is_first_choice in [true, false] {
                for (&(temp, value), seat) in guests.iter().zip(&mut seats).filter(|(_, seat)| seat.is_none())
                {
                    let is_read_early = temp != value
                        && span
                            .first_claim
                            .is_none_or(|claim| self.first_use(temp, span) <= claim as NextUse);
                    *seat = match is_first_choice {
                        true => self.register(value).filter(|&register| (free & safe).has(register)),
                        false => {
                            free.preferring(safe).avoiding(self.occupied).avoiding(self.unsaved()).first()
                        }
                    }
                    .filter(|&register| safe.has(register) || is_read_early);
                    free = free - Registers::from_iter(*seat);
                }
            }
            for ((temp, value), seat) in guests.into_iter().zip(seats) {
                if temp != value {
                    self.temps[temp.index()].seat = seat;
                }
                seating.extend(seat.map(|register| (temp, register)));
            }
        }
        seating
    }

    fn first_use(&self, parameter: Temp, span: Span) -> NextUse {
        self.liveness.next_use(self.code, parameter, span.start).unwrap_or(NextUse::MAX)
    }

    /// The parameters that are to have registers, with their first values. If the rest of the loop needs too
    /// many, they are those that are read first.
    fn state_in_registers(&self, entry: &Jump, class: Class, span: Span) -> Vec<(Temp, Temp)> {
        let pairs = self.code.labels[entry.to.0].parameters.iter().copied().zip(entry.values.iter().copied());
        let mut state = Vec::from_iter(
            pairs.filter(|&(temp, _)| self.class(temp) == class && self.liveness.life(temp).end > 0),
        );
        let (registers, others) =
            (self.target.registers(class).len(), span.pressure[class as usize].saturating_sub(state.len()));
        state.sort_by_cached_key(|&(parameter, _)| self.first_use(parameter, span));
        let spare = if state.len() + others > registers { others.max(2) } else { others };
        state.truncate(registers.saturating_sub(spare).max(registers / 4));
        state
    }

    /// The values from outside that the loop's usual paths read, those that it reads most first.
    fn invariants(&self, span: Span) -> Vec<Temp> {
        let (mut weights, mut position) = (FxHashMap::<Temp, usize>::default(), span.start);
        while position < span.end {
            let inner = &self.liveness.spans[self.liveness.regions[position] as usize];
            if inner.depth > span.depth + DEEPEST_SEARCH {
                position = inner.end;
                continue;
            }
            if self.liveness.is_cold[position] == self.liveness.is_cold[span.start] {
                self.code.steps[position].for_each_read(|temp| {
                    if (self.liveness.life(temp).start as usize) < span.start {
                        *weights.entry(temp).or_default() += TRIPS.pow((inner.depth - span.depth) as u32);
                    }
                });
            }
            position += 1;
        }
        let mut invariants = Vec::from_iter(weights.keys().copied());
        invariants.sort_by_key(|&temp| (Reverse(weights[&temp]), self.is_constant(temp), temp));
        invariants
    }

    /// A value that is made after the last use of the parameter that it becomes can go straight to that one's home.
    fn share_homes(&mut self, parameters: &[Temp], span: Span) {
        let Step::Jump(back) = &self.code.steps[span.end - 1] else {
            unreachable!("a loop ends with a jump")
        };
        for (&next, &parameter) in back.values.iter().zip(parameters) {
            let (life, bytes) =
                (self.liveness.life(next), [next, parameter].map(|temp| self.code.temps[temp.index()].bytes));
            if life.written as usize > span.start
                && life.written >= self.liveness.life(parameter).end
                && bytes[0] == bytes[1]
            {
                self.temps[next.index()].host.get_or_insert(parameter);
            }
        }
    }
}
