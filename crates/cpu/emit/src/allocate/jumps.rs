//! Jumps and labels: where the paths that meet agree on registers.

use super::{Allocator, Location, Move, Placed, Seating, Stream};
use crate::code::{Jump, Label};
use crate::instruction::{Registers, Target, Temp};

impl<T: Target> Allocator<'_, T> {
    pub(super) fn jump(&mut self, jump: &Jump) {
        if self.entries[jump.to.0].is_none() {
            let seating =
                if self.code.is_loop_head(jump.to) { self.seat_loop(jump) } else { self.seat_as_found(jump) };
            self.entries[jump.to.0] = Some(seating);
        }
        let (moves, kept) = self.conform(jump);
        if jump.condition.is_some() && !moves.is_empty() {
            let (detour, stream) = (Label(self.labels), self.stream);
            self.push(Placed::Jump(jump.condition, detour));
            (self.labels, self.stream) = (self.labels + 1, Stream::Detours);
            self.push(Placed::Label(detour));
            self.move_at_once(moves, kept);
            self.push(Placed::Jump(None, jump.to));
            self.stream = stream;
        } else {
            self.move_at_once(moves, kept);
            self.push(Placed::Jump(jump.condition, jump.to));
        }
        if jump.condition.is_some() {
            self.refresh(jump.values.iter().filter_map(|&value| self.register(value)).collect());
        }
    }

    /// Whether a value from before `label` is needed after it.
    pub(super) fn outlives(&self, temp: Temp, label: Label) -> bool {
        let (position, start) =
            (self.liveness.label_positions[label.0], self.liveness.life(temp).start as usize);
        start < position && self.liveness.next_use(self.code, temp, position).is_some()
    }

    /// What is in a register now, and needed after `label`.
    pub(super) fn survivors(&self, label: Label) -> Seating {
        let held =
            self.occupied.iter().filter_map(|register| Some((self.held[register.index()]?.0, register)));
        held.filter(|&(temp, _)| self.outlives(temp, label)).collect()
    }

    /// Leaves all where it is. A rare jump must not decide that for the usual ones, so it goes by wishes.
    fn seat_as_found(&mut self, jump: &Jump) -> Seating {
        let mut seating = self.survivors(jump.to);
        let mut taken = Registers::from_iter(seating.iter().map(|&(_, register)| register));
        for is_first_choice in [true, false] {
            for (&value, &parameter) in jump.values.iter().zip(&self.code.labels[jump.to.0].parameters) {
                let free = self.target.registers(self.class(parameter)) - taken;
                let choice = match (is_first_choice, jump.is_rare) {
                    (true, false) => self.register(value),
                    (true, true) => self.wish(parameter),
                    (false, false) => free
                        .preferring(Registers::from_iter(self.wish(parameter)))
                        .avoiding(self.unsaved())
                        .first(),
                    (false, true) => None,
                };
                let seat = &mut self.temps[parameter.index()].seat;
                if let Some(register) = choice.filter(|&register| seat.is_none() && free.has(register)) {
                    *seat = Some(register);
                    seating.push((parameter, register));
                    taken |= register;
                }
            }
        }
        seating
    }

    /// The moves that put all where the label has it, and the registers that are in use there.
    fn conform(&mut self, jump: &Jump) -> (Vec<Move>, Registers) {
        let (seating, mut moves) = (self.entries[jump.to.0].take().expect("it is decided"), Vec::new());
        let position = self.liveness.label_positions[jump.to.0] as u32;
        for (&value, &parameter) in jump.values.iter().zip(&self.code.labels[jump.to.0].parameters) {
            let to =
                self.temps[parameter.index()].seat.map_or_else(|| self.home(parameter), Location::Register);
            let is_there = self.temps[value.index()].host == Some(parameter)
                && self.is_at_home(value)
                && matches!(to, Location::Home(_));
            if !is_there && self.liveness.life(parameter).end > 0 {
                moves.push(self.move_of(value, to));
            }
        }
        let mut unseated = self.occupied;
        for &(temp, register) in &seating {
            if self.liveness.life(temp).start == position {
                continue;
            }
            unseated = unseated - Registers::from_iter(self.register(temp));
            moves.push(self.move_of(temp, Location::Register(register)));
        }
        for register in unseated.iter() {
            let (temp, _) = self.held[register.index()].expect("it is occupied");
            if !self.is_at_home(temp) && self.outlives(temp, jump.to) {
                moves.extend(self.send_home(temp, self.liveness.is_cold[self.position]));
            }
        }
        moves.retain(|each| each.to != each.from);
        let kept = seating.iter().map(|&(_, register)| register).collect();
        self.entries[jump.to.0] = Some(seating);
        (moves, kept)
    }

    pub(super) fn enter(&mut self, label: Label) {
        let (code, position) = (self.code, self.position);
        let region = code.labels[label.0].region;
        self.stream = if code.regions[region].is_cold { Stream::Cold } else { Stream::Hot };
        self.push(Placed::Label(label));
        while self
            .loops
            .last()
            .is_some_and(|&(head, _)| self.liveness.spans[code.labels[head.0].region].end <= position)
        {
            self.loops.pop();
        }
        if code.is_loop_head(label) {
            let seats = code.labels[label.0]
                .parameters
                .iter()
                .filter_map(|parameter| self.temps[parameter.index()].seat);
            self.loops.push((label, seats.collect()));
        }
        self.occupied.iter().for_each(|register| self.release(register));
        // Nothing jumps to the end of a loop that only a return leaves.
        for (temp, register) in self.entries[label.0].clone().unwrap_or_default() {
            if self.liveness.life(temp).start as usize == position {
                self.define(temp, register);
            } else if let Some(next_use) = self.next_use(temp) {
                self.occupy(register, temp, next_use);
            }
        }
    }
}
