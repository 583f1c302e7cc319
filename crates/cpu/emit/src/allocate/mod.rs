//! Chooses registers, in one pass over the steps.
//!
//! - A temporary that is live and in no register is at its *home*: in the frame, or among the constants.
//! - When registers run out, the one that is needed last leaves. It is stored once, where it is defined, so that a
//!   loop never stores what it does not change. Only cold code stores a usual path's value by itself.
//! - A loop decides at its head what stays in registers: its state, and as many of the values that it reads most
//!   as its own leave room for. The first jump to any other label decides for that. Later jumps conform.

mod homes;
mod jumps;
mod liveness;
mod loops;
mod moves;

pub use self::homes::Homes;
use self::liveness::{Liveness, NEXT_TRIP, NextUse, Wish};
use crate::code::{Code, Constant, Fixed, Label, Step};
use crate::instruction::{
    Address, Class, Condition, Instruction, Place, Register, Registers, Selected, Target, Temp,
};

/// A value at home that is read again within so many steps is worth a free register.
const SOON: NextUse = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Register(Register),
    Home(Temp),
}

/// Moves all that a home holds, or else `bytes`. It leaves the condition as it is, and has a register at one end.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub to: Location,
    pub from: Location,
    pub class: Class,
    pub bytes: u8,
}

pub enum Placed<O> {
    Instruction(Instruction<O, Register>),
    Move(Move),
    Jump(Option<Condition>, Label),
    Label(Label),
}

pub struct Allocated<O> {
    /// The usual paths, which end with the function, and the rest.
    pub hot: Vec<Placed<O>>,
    pub cold: Vec<Placed<O>>,
    pub labels: usize,
    /// Those that the function or its callees change.
    pub written: Registers,
    pub homes: Homes,
}

pub fn allocate<T: Target>(code: &mut Code<T::Opcode>, target: T) -> Allocated<T::Opcode> {
    let spares = [(); 2]
        .map(|_| Class::ALL.map(|class| code.temp(class, target.register_bytes(class), None).register));
    let mut allocator = Allocator {
        code,
        target,
        liveness: Liveness::new(code),
        temps: vec![Whereabouts::default(); code.temps.len()],
        held: [None; 64],
        occupied: Registers::NONE,
        written: Registers::NONE,
        entries: (0..code.labels.len()).map(|_| None).collect(),
        loops: Vec::new(),
        position: 0,
        next_claim: 0,
        streams: [Vec::with_capacity(code.steps.len() * 5 / 4), Vec::new(), Vec::new()],
        stream: Stream::Hot,
        labels: code.labels.len(),
        spares,
    };
    for (position, step) in code.steps.iter().enumerate() {
        allocator.position = position;
        match step {
            Step::Plain(instruction) => allocator.plain(*instruction),
            Step::Fixed(fixed) => allocator.fixed(fixed),
            Step::Jump(jump) => allocator.jump(jump),
            &Step::Label(label) => allocator.enter(label),
        }
    }
    allocator.finish()
}

#[derive(Clone, Copy, Default)]
struct Whereabouts {
    register: Option<Register>,
    /// Its register as it is defined, and the stream and the length of that just after.
    definition: Option<(Register, Stream, u32)>,
    is_stored_at_definition: bool,
    has_home: bool,
    /// A loop's parameter that it becomes, and whose home it shares.
    host: Option<Temp>,
    /// The register of a label's parameter, once that is decided.
    seat: Option<Register>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stream {
    Hot,
    Cold,
    /// The moves of conditional jumps.
    Detours,
}

/// Which temporaries are in which registers at a label.
type Seating = Vec<(Temp, Register)>;

struct Allocator<'c, T: Target> {
    code: &'c Code<T::Opcode>,
    target: T,
    liveness: Liveness,
    temps: Vec<Whereabouts>,
    /// For each register that is `occupied`.
    held: [Option<(Temp, NextUse)>; 64],
    occupied: Registers,
    written: Registers,
    /// For each label that a jump has reached.
    entries: Vec<Option<Seating>>,
    /// The head of each open loop, and the registers of its parameters.
    loops: Vec<(Label, Registers)>,
    position: usize,
    /// The first of the liveness's claims that is still to come.
    next_claim: usize,
    streams: [Vec<Placed<T::Opcode>>; 3],
    stream: Stream,
    labels: usize,
    /// Temporaries that are only homes, by purpose and class.
    spares: [[Temp; 3]; 2],
}

impl<T: Target> Allocator<'_, T> {
    fn push(&mut self, placed: Placed<T::Opcode>) {
        self.streams[self.stream as usize].push(placed);
    }

    fn class(&self, temp: Temp) -> Class {
        self.code.temps[temp.index()].class
    }

    fn is_constant(&self, temp: Temp) -> bool {
        self.code.temps[temp.index()].constant.is_some()
    }

    fn register(&self, temp: Temp) -> Option<Register> {
        self.temps[temp.index()].register
    }

    fn owner_of_home(&mut self, temp: Temp) -> Temp {
        let owner = self.temps[temp.index()].host.unwrap_or(temp);
        self.temps[owner.index()].has_home = true;
        owner
    }

    fn home(&mut self, temp: Temp) -> Location {
        Location::Home(self.owner_of_home(temp))
    }

    fn location(&mut self, temp: Temp) -> Location {
        self.register(temp).map_or_else(|| self.home(temp), Location::Register)
    }

    fn move_of(&mut self, temp: Temp, to: Location) -> Move {
        let info = &self.code.temps[temp.index()];
        Move { to, from: self.location(temp), class: info.class, bytes: info.bytes }
    }

    /// Those that would cost the function a push and a pop more.
    fn unsaved(&self) -> Registers {
        self.target.preserved() - self.written
    }

    fn next_use(&self, temp: Temp) -> Option<NextUse> {
        let next = self.liveness.next_use(self.code, temp, self.position)?;
        // What the loop's head has in a register must be there again by the end of this trip.
        let is_seated = |&(head, _): &(Label, _)| {
            self.entries[head.0].iter().flatten().any(|&(seated, _)| seated == temp)
        };
        let is_next_trip = (NEXT_TRIP..2 * NEXT_TRIP).contains(&next);
        Some(if is_next_trip && self.loops.last().is_some_and(is_seated) { next - NEXT_TRIP } else { next })
    }

    fn occupy(&mut self, register: Register, temp: Temp, next_use: NextUse) {
        self.held[register.index()] = Some((temp, next_use));
        self.temps[temp.index()].register = Some(register);
        self.occupied |= register;
    }

    fn release(&mut self, register: Register) {
        if let Some((temp, _)) = self.held[register.index()].take() {
            self.temps[temp.index()].register = None;
        }
        self.occupied = self.occupied - register;
    }

    /// Notes when each of `registers` is next read, and frees those that never are.
    fn refresh(&mut self, registers: Registers) {
        for register in (registers & self.occupied).iter() {
            let (temp, _) = self.held[register.index()].expect("it is occupied");
            match self.next_use(temp) {
                Some(next_use) => self.held[register.index()] = Some((temp, next_use)),
                None => self.release(register),
            }
        }
    }

    /// Takes note that the last instruction left `temp` in `register`.
    fn define(&mut self, temp: Temp, register: Register) {
        self.written |= register;
        self.temps[temp.index()].definition =
            Some((register, self.stream, self.streams[self.stream as usize].len() as u32));
        if let Some(next_use) = self.next_use(temp) {
            self.occupy(register, temp, next_use);
        }
    }

    fn is_at_home(&self, temp: Temp) -> bool {
        let Whereabouts { definition, is_stored_at_definition, .. } = self.temps[temp.index()];
        // Constants and parameters that start at home have no register to be defined in.
        is_stored_at_definition || definition.is_none()
    }

    /// Sees that `temp`, which is in a register, is at home too. That may take a move here.
    fn send_home(&mut self, temp: Temp, is_cold: bool) -> Option<Move> {
        if self.is_at_home(temp) {
            return None;
        }
        let home = self.home(temp);
        if is_cold && !self.liveness.is_cold[self.liveness.life(temp).start as usize] {
            return Some(self.move_of(temp, home));
        }
        self.temps[temp.index()].is_stored_at_definition = true;
        None
    }

    fn wish(&self, temp: Temp) -> Option<Register> {
        const LONGEST_CHAIN: usize = 4;
        let further =
            |wish: &Wish| if let Wish::Like(other) = *wish { self.liveness.life(other).wish } else { None };
        std::iter::successors(self.liveness.life(temp).wish, further).take(LONGEST_CHAIN).find_map(|wish| {
            match wish {
                Wish::Register(register) => Some(register),
                Wish::Like(parameter) => self.temps[parameter.index()].seat,
            }
        })
    }

    /// A register for `temp` that is not `locked`, and if it is all the same, one that is `liked`.
    fn take_register(&mut self, temp: Temp, locked: Registers, liked: Registers) -> Register {
        let allowed = self.target.registers(self.class(temp)) - locked;
        let mut free = allowed - self.occupied;
        if free.is_empty() {
            return self.evict(allowed);
        }
        if let Some(&(position, claimed)) = self.liveness.claims.get(self.next_claim)
            && position < self.liveness.life(temp).end as usize
            && !self.is_constant(temp)
        {
            free = free.avoiding(claimed);
        }
        let state = self.loops.last().map_or(Registers::NONE, |&(_, state)| state);
        let best =
            || free.avoiding(state).preferring(liked).avoiding(self.unsaved()).first().expect("one is free");
        self.wish(temp).filter(|&wish| free.has(wish)).unwrap_or_else(best)
    }

    fn evict(&mut self, allowed: Registers) -> Register {
        let held = |register: Register| self.held[register.index()].expect("none is free");
        // One that needs no store is half as dear to lose.
        let distance = |&register: &Register| {
            let (temp, next_use) = held(register);
            next_use.saturating_sub(self.position as NextUse) << u32::from(self.is_at_home(temp))
        };
        let register =
            allowed.iter().max_by_key(distance).expect("an instruction needs fewer registers than there are");
        if let Some(store) = self.send_home(held(register).0, self.stream == Stream::Cold) {
            self.push_move(store);
        }
        self.release(register);
        register
    }

    fn plain(&mut self, mut instruction: Selected<T>) {
        if instruction.is_tied {
            instruction = self.best_tied(instruction);
        }
        if instruction.address.is_none() {
            instruction = self.reading_home(&instruction).unwrap_or(instruction);
        }
        // What is to be overwritten and is at home goes straight to the result's register.
        let tied = instruction.input(0).filter(|_| instruction.is_tied);
        let (mut read, mut tied_reads) = (Registers::NONE, 0);
        instruction.for_each_read(|temp| {
            read |= Registers::from_iter(self.register(temp));
            tied_reads += usize::from(Some(temp) == tied);
        });
        instruction.for_each_read(|temp| {
            if self.register(temp).is_none() && (Some(temp) != tied || tied_reads > 1) {
                let register = self.take_register(temp, read, Registers::NONE);
                let load = self.move_of(temp, Location::Register(register));
                self.push_move(load);
                self.occupy(register, temp, 0);
                read |= register;
            }
        });
        // A tied input is not encoded, so it does not matter what stands for one that is at home.
        let mut placed = instruction.map_reads(|temp| self.register(temp).unwrap_or(Register(0)));
        let (copy, overwritten) = (
            tied.map(|temp| self.move_of(temp, Location::Register(Register(0)))),
            tied.and_then(|temp| self.register(temp)),
        );
        self.refresh(read);

        let Some(result) = instruction.result else { return self.push(Placed::Instruction(placed)) };
        let register = match (copy, overwritten) {
            (_, Some(register)) if !self.occupied.has(register) => register,
            (Some(copy), _) => {
                // The input's own register will do, if the input is best sent home.
                let locked = overwritten.filter(|_| tied_reads == 1).map_or(read, |register| read - register);
                let register = self.take_register(result.register, locked, Registers::NONE);
                if overwritten != Some(register) {
                    self.push_move(Move { to: Location::Register(register), ..copy });
                }
                register
            }
            (None, _) => self.take_register(result.register, Registers::NONE, read),
        };
        placed.result = Some(result.of(register));
        self.push(Placed::Instruction(placed));
        self.define(result.register, register);
    }

    /// The form of an instruction that overwrites the input which is missed least.
    fn best_tied(&self, instruction: Selected<T>) -> Selected<T> {
        let wish = instruction.result.and_then(|result| self.wish(result.register));
        let merit = |position: usize| {
            let temp = instruction.input(position)?;
            Some(match self.register(temp) {
                Some(register) if self.next_use(temp).is_none() => 2 + u8::from(Some(register) == wish),
                Some(_) => 0,
                None => 1,
            })
        };
        let mut best = (merit(0), instruction);
        for position in 1..instruction.inputs.len() {
            if best.0 < Some(2 + u8::from(wish.is_some()))
                && let better @ Some(_) = merit(position).filter(|&merit| Some(merit) > best.0)
                && let Some(exchanged) = self.target.exchanged(&instruction, [0, position])
            {
                best = (better, exchanged);
            }
        }
        best.1
    }

    /// The form of an instruction that reads an input where it is at home, if that is better than loading it.
    fn reading_home(&mut self, instruction: &Selected<T>) -> Option<Selected<T>> {
        let first = usize::from(instruction.is_tied);
        let (temp, mut folded) = (first..instruction.inputs.len()).rev().find_map(|position| {
            let temp = instruction.input(position).filter(|&temp| self.register(temp).is_none())?;
            let info = &self.code.temps[temp.index()];
            let is_in_memory = matches!(info.constant, None | Some(Constant::Literal(_)));
            let is_read_once =
                (0..instruction.inputs.len()).filter(|&at| instruction.input(at) == Some(temp)).count() == 1;
            let has_room = (self.target.registers(info.class) - self.occupied).len() > 1;
            let is_wanted =
                has_room && self.next_use(temp).is_some_and(|next| next < self.position as NextUse + SOON);
            (is_in_memory && is_read_once && !is_wanted).then_some(())?;
            Some((temp, self.target.folded(instruction, [first, position], info.bytes.into())?))
        })?;
        folded.address = Some(Address::of(Place::Home(self.owner_of_home(temp))));
        Some(folded)
    }

    fn fixed(&mut self, fixed: &Fixed<T::Opcode>) {
        let (claimed, is_cold) = (fixed.claimed(), self.stream == Stream::Cold);
        self.next_claim += usize::from(!is_cold);
        let mut moves = Vec::from_iter(
            fixed.inputs.iter().map(|&(temp, register)| self.move_of(temp, Location::Register(register))),
        );
        self.refresh(self.occupied);

        let mut displaced = Vec::from_iter(
            (self.occupied & claimed)
                .iter()
                .map(|register| (self.held[register.index()].expect("it is occupied"), register)),
        );
        displaced.sort_by_key(|&((_, next_use), _)| next_use);
        for ((temp, next_use), register) in displaced {
            let safe = self.target.registers(self.class(temp)) - claimed - self.occupied;
            let refuge =
                safe.avoiding(self.unsaved()).first().filter(|_| !is_cold && !self.is_constant(temp));
            moves.extend(match refuge {
                Some(refuge) => Some(self.move_of(temp, Location::Register(refuge))),
                None => self.send_home(temp, is_cold),
            });
            self.release(register);
            refuge.into_iter().for_each(|refuge| self.occupy(refuge, temp, next_use));
        }
        let inputs = Registers::from_iter(fixed.inputs.iter().map(|&(_, register)| register));
        self.move_at_once(moves, self.occupied | inputs);
        fixed.instructions.iter().for_each(|&instruction| self.push(Placed::Instruction(instruction)));
        self.written |= fixed.clobbers;
        fixed.outputs.iter().for_each(|&(temp, register)| self.define(temp, register));
    }

    fn finish(mut self) -> Allocated<T::Opcode> {
        let all = || (0..self.code.temps.len()).map(Temp::new);
        let mut stores = Vec::new();
        for temp in all() {
            if let Whereabouts {
                is_stored_at_definition: true,
                definition: Some((register, stream, at)),
                ..
            } = self.temps[temp.index()]
            {
                let to = self.home(temp);
                stores.push((
                    (stream, at as usize),
                    Move { from: Location::Register(register), ..self.move_of(temp, to) },
                ));
            }
        }
        stores.sort_by_key(|&(place, _)| place);
        let mut stores = stores.into_iter().peekable();
        let mut with_stores = |stream: Stream| {
            let placed = std::mem::take(&mut self.streams[stream as usize]);
            if stores.peek().is_none_or(|&((of, _), _)| of != stream) {
                return placed;
            }
            let mut merged = Vec::with_capacity(placed.len() + stores.len());
            for (at, each) in placed.into_iter().enumerate() {
                merged.extend(
                    std::iter::from_fn(|| stores.next_if(|&(place, _)| place == (stream, at)))
                        .map(|(_, store)| Placed::Move(store)),
                );
                merged.push(each);
            }
            merged
        };
        let (hot, mut cold) = (with_stores(Stream::Hot), with_stores(Stream::Cold));
        cold.append(&mut self.streams[Stream::Detours as usize]);

        let lodger = |temp: Temp| {
            let life = self.liveness.life(temp);
            let region = self.liveness.regions[life.start as usize] as usize;
            let is_state =
                self.code.regions[region].is_loop && self.liveness.spans[region].start == life.start as usize;
            let end = match self.spares.as_flattened().contains(&temp) {
                true => u32::MAX,
                false if is_state => self.liveness.spans[region].end as u32,
                false => life.end.max(life.start),
            };
            (temp, self.code.temps[temp.index()].bytes.into(), life.written..=end)
        };
        let lodgers =
            all().filter(|&temp| self.temps[temp.index()].has_home && !self.is_constant(temp)).map(lodger);
        let homes = homes::assign(lodgers.collect(), self.temps.len());
        Allocated { hot, cold, labels: self.labels, written: self.written, homes }
    }
}
