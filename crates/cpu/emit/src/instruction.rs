//! One machine instruction of any processor, on temporaries or on registers.

use std::num::NonZeroU32;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use wootz_vir::{DataId, FunctionId};

/// A value that needs a register. It is written once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Temp(NonZeroU32);

impl Temp {
    pub fn new(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    General,
    Vector,
    Mask,
}

impl Class {
    pub const ALL: [Self; 3] = [Self::General, Self::Vector, Self::Mask];
}

/// The registers of all classes are numbered together, below 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(pub u8);

impl Register {
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A set, which iterates from its lowest number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers(pub u64);

impl Registers {
    pub const NONE: Self = Self(0);

    pub fn has(self, register: Register) -> bool {
        self.0 >> register.0 & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn first(self) -> Option<Register> {
        (!self.is_empty()).then(|| Register(self.0.trailing_zeros() as u8))
    }

    pub fn iter(self) -> impl Iterator<Item = Register> {
        let rest = |set: &Self| Some(Self(set.0 & set.0.wrapping_sub(1)));
        std::iter::successors(Some(self), rest).map_while(Self::first)
    }

    /// Those that are also `liked`, if there are any, and otherwise all.
    pub fn preferring(self, liked: Self) -> Self {
        if (self & liked).is_empty() { self } else { self & liked }
    }

    pub fn avoiding(self, disliked: Self) -> Self {
        self.preferring(self - disliked)
    }
}

impl From<Register> for Registers {
    fn from(register: Register) -> Self {
        Self(1 << register.0)
    }
}

impl FromIterator<Register> for Registers {
    fn from_iter<I: IntoIterator<Item = Register>>(registers: I) -> Self {
        registers.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}

impl<T: Into<Self>> BitOr<T> for Registers {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<T: Into<Self>> BitOrAssign<T> for Registers {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl BitAnd for Registers {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl<T: Into<Self>> Sub<T> for Registers {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        Self(self.0 & !other.into().0)
    }
}

/// So many low bytes of a temporary or a register. Any beyond those that were written are arbitrary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct View<R> {
    pub register: R,
    pub class: Class,
    pub bytes: u8,
}

impl<R> View<R> {
    pub fn sized(self, bytes: usize) -> Self {
        Self { bytes: bytes as u8, ..self }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.into()
    }

    pub fn of<S>(self, register: S) -> View<S> {
        View { register, class: self.class, bytes: self.bytes }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input<R> {
    Register(View<R>),
    /// So many bytes at the instruction's address. With none, only the address counts.
    Memory(u8),
}

/// Memory whose address takes no register to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// Where a call's arguments and results are, if there are too many for registers.
    Arguments,
    /// The function's stack slots, end to end.
    Locals,
    /// Where a temporary is when it is in no register.
    Home(Temp),
    Data(u32),
    Function(u32),
}

impl From<DataId> for Place {
    fn from(data: DataId) -> Self {
        Self::Data(data.0 as u32)
    }
}

impl From<FunctionId> for Place {
    fn from(function: FunctionId) -> Self {
        Self::Function(function.0 as u32)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base<R> {
    Register(R),
    Place(Place),
}

/// `base + (index << shift) + displacement`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<R> {
    pub base: Base<R>,
    pub index: Option<R>,
    pub shift: u8,
    pub displacement: i32,
}

impl<R> Address<R> {
    pub fn at(base: Base<R>, displacement: i32) -> Self {
        Self { base, index: None, shift: 0, displacement }
    }

    pub fn of(place: impl Into<Place>) -> Self {
        Self::at(Base::Place(place.into()), 0)
    }
}

/// What the passes between selection and encoding have to know of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It only makes its result.
    Plain,
    /// Its result's low bytes are its one input. From memory, that is a load which a reader may take over.
    Move,
    /// Every lane of its result is its one input. From memory, some readers can take that over too.
    Splat,
    /// It stays, and no access of memory moves past it.
    Effect,
    /// It sets the condition for the steps right after it.
    Test,
    /// It reads the condition.
    Conditional,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction<O, R> {
    pub opcode: O,
    pub kind: Kind,
    pub result: Option<View<R>>,
    pub inputs: [Option<Input<R>>; 3],
    /// Whether the result takes the first input's register.
    pub is_tied: bool,
    /// A mask of the lanes that it acts on.
    pub predicate: Option<R>,
    pub address: Option<Address<R>>,
    pub immediate: Option<i64>,
}

impl<O, R: Copy> Instruction<O, R> {
    pub fn new(opcode: O) -> Self {
        let (result, predicate, address, immediate) = (None, None, None, None);
        Self {
            opcode,
            kind: Kind::Plain,
            result,
            inputs: [None; 3],
            is_tied: false,
            predicate,
            address,
            immediate,
        }
    }

    pub fn of_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub fn tied(self) -> Self {
        Self { is_tied: true, ..self }
    }

    pub fn with(self, immediate: i64) -> Self {
        Self { immediate: Some(immediate), ..self }
    }

    pub fn under(self, mask: View<R>) -> Self {
        Self { predicate: Some(mask.register), ..self }
    }

    pub fn writing(self, result: View<R>) -> Self {
        Self { result: Some(result), ..self }
    }

    /// With these inputs after any that it has.
    pub fn reading(self, inputs: &[View<R>]) -> Self {
        inputs.iter().fold(self, |so_far, &input| so_far.and(Input::Register(input)))
    }

    /// With memory as its next input, or as what it stores to.
    pub fn touching(self, address: Address<R>, bytes: usize) -> Self {
        Self { address: Some(address), ..self.and(Input::Memory(bytes as u8)) }
    }

    fn and(mut self, input: Input<R>) -> Self {
        *self.inputs.iter_mut().find(|slot| slot.is_none()).expect("three inputs are enough") = Some(input);
        self
    }

    /// The register at a position of the inputs.
    pub fn input(&self, position: usize) -> Option<R> {
        if let Some(Input::Register(view)) = self.inputs[position] { Some(view.register) } else { None }
    }

    /// How many bytes of memory it reads or writes.
    pub fn memory_bytes(&self) -> usize {
        let bytes =
            |input: &Option<Input<R>>| if let Some(Input::Memory(bytes)) = *input { bytes } else { 0 };
        self.inputs.iter().map(bytes).sum::<u8>().into()
    }

    /// Calls `visit` for each register that it reads, as often as it does.
    pub fn for_each_read(&self, mut visit: impl FnMut(R)) {
        (0..self.inputs.len()).filter_map(|position| self.input(position)).for_each(&mut visit);
        if let Some(Address { base, index, .. }) = self.address {
            if let Base::Register(base) = base {
                visit(base);
            }
            index.into_iter().for_each(&mut visit);
        }
        self.predicate.into_iter().for_each(visit);
    }

    /// The same with other registers to read, and no result.
    pub fn map_reads<S>(self, mut new: impl FnMut(R) -> S) -> Instruction<O, S> {
        let Self { opcode, kind, inputs, is_tied, predicate, address, immediate, .. } = self;
        let inputs = inputs.map(|input| match input? {
            Input::Register(view) => Some(Input::Register(view.of(new(view.register)))),
            Input::Memory(bytes) => Some(Input::Memory(bytes)),
        });
        let address = address.map(|Address { base, index, shift, displacement }| {
            let base = match base {
                Base::Register(base) => Base::Register(new(base)),
                Base::Place(place) => Base::Place(place),
            };
            Address { base, index: index.map(&mut new), shift, displacement }
        });
        Instruction {
            opcode,
            kind,
            result: None,
            inputs,
            is_tied,
            predicate: predicate.map(new),
            address,
            immediate,
        }
    }
}

/// What a jump asks of the last test. Opposites differ in the lowest bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(pub u8);

impl Condition {
    pub fn opposite(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// What the passes between selection and encoding have to know of a processor.
pub trait Target: Copy {
    type Opcode: Copy;

    /// Those that may hold temporaries.
    fn registers(self, class: Class) -> Registers;

    /// Those that a function must save before it uses them.
    fn preserved(self) -> Registers;

    fn register_bytes(self, class: Class) -> usize;

    /// An instruction that does the same with two of its inputs exchanged. The first position is the lower.
    fn exchanged(self, instruction: &Selected<Self>, positions: [usize; 2]) -> Option<Selected<Self>>;

    /// An instruction that reads the input at `position` from memory instead. It has no address yet.
    fn reading_memory(self, instruction: &Selected<Self>, position: usize) -> Option<Selected<Self>>;

    /// One that reads a lane of so many `bytes` from memory, and repeats it, where `instruction` reads a vector.
    fn repeating_lane(self, instruction: &Selected<Self>, bytes: usize) -> Option<Selected<Self>>;

    /// [`reading_memory`](Self::reading_memory), for an input of which memory has only `bytes`. Inputs from `first` on
    /// may be exchanged for it.
    fn folded(
        self,
        instruction: &Selected<Self>,
        [first, position]: [usize; 2],
        bytes: usize,
    ) -> Option<Selected<Self>> {
        let moved = |to: usize| self.reading_memory(&self.exchanged(instruction, [position, to])?, to);
        let later = || {
            (position + 1..3)
                .rev()
                .filter(|&to| position >= first && instruction.inputs[to].is_some())
                .find_map(moved)
        };
        self.reading_memory(instruction, position)
            .or_else(later)
            .filter(|folded| folded.memory_bytes() <= bytes)
    }
}

/// An instruction before its registers are chosen.
pub type Selected<T> = Instruction<<T as Target>::Opcode, Temp>;
