//! A function's instructions as one list of steps, in which the vector IR's loops and branches are still known.
//!
//! Each label is reached only by jumps, which pass it values. Only the jump that ends a loop goes backwards.

use std::ops::Range;

use crate::instruction::{Class, Condition, Instruction, Place, Register, Registers, Temp, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub usize);

/// An index into [`Code::regions`].
pub type RegionId = usize;

pub enum Step<O> {
    Plain(Instruction<O, Temp>),
    Fixed(Box<Fixed<O>>),
    Jump(Jump),
    Label(Label),
}

/// Instructions that choose their own registers: a call, a division, or the start or end of the function.
pub struct Fixed<O> {
    pub instructions: Vec<Instruction<O, Register>>,
    pub inputs: Vec<(Temp, Register)>,
    pub outputs: Vec<(Temp, Register)>,
    /// Those that it changes besides.
    pub clobbers: Registers,
    pub has_effect: bool,
}

impl<O> Fixed<O> {
    /// Every register in which no other value outlasts it.
    pub fn claimed(&self) -> Registers {
        self.clobbers
            | Registers::from_iter(self.inputs.iter().chain(&self.outputs).map(|&(_, register)| register))
    }
}

pub struct Jump {
    pub condition: Option<Condition>,
    pub to: Label,
    pub values: Vec<Temp>,
    pub is_rare: bool,
}

impl<O> Step<O> {
    pub fn for_each_read(&self, visit: impl FnMut(Temp)) {
        match self {
            Step::Plain(instruction) => instruction.for_each_read(visit),
            Step::Fixed(fixed) => fixed.inputs.iter().map(|&(temp, _)| temp).for_each(visit),
            Step::Jump(jump) => jump.values.iter().copied().for_each(visit),
            Step::Label(_) => {}
        }
    }
}

pub struct LabelInfo {
    pub parameters: Vec<Temp>,
    /// That of the steps after it.
    pub region: RegionId,
}

/// The whole function, a loop, or one side of a branch. What is defined in one is not seen outside it.
#[derive(Clone, Copy)]
pub struct Region {
    pub parent: RegionId,
    /// Its steps lie from `first` to just before `after`, and a run goes on at `resume`.
    pub first: Label,
    pub after: Label,
    pub resume: Label,
    pub is_loop: bool,
    /// Whether it seldom runs, or is inside one that seldom does.
    pub is_cold: bool,
}

/// A temporary that no step defines, since it can be made wherever it is wanted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Integer(i64),
    /// These of [`Code::literals`].
    Literal(Range<u32>),
    Address(Place, i32),
}

#[derive(Clone)]
pub struct TempInfo {
    pub class: Class,
    /// How many are worth keeping.
    pub bytes: u8,
    pub constant: Option<Constant>,
}

pub struct Code<O> {
    pub steps: Vec<Step<O>>,
    pub temps: Vec<TempInfo>,
    pub labels: Vec<LabelInfo>,
    /// The first is the whole function, whose labels mean nothing.
    pub regions: Vec<Region>,
    pub literals: Vec<u8>,
}

impl<O> Code<O> {
    pub fn with_capacity(steps: usize) -> Self {
        let nowhere = Label(0);
        let whole = Region {
            parent: 0,
            first: nowhere,
            after: nowhere,
            resume: nowhere,
            is_loop: false,
            is_cold: false,
        };
        let (steps, temps) = (Vec::with_capacity(steps), Vec::with_capacity(steps));
        Self { steps, temps, labels: Vec::new(), regions: vec![whole], literals: Vec::new() }
    }

    pub fn temp(&mut self, class: Class, bytes: usize, constant: Option<Constant>) -> View<Temp> {
        self.temps.push(TempInfo { class, bytes: bytes as u8, constant });
        View { register: Temp::new(self.temps.len() - 1), class, bytes: bytes as u8 }
    }

    pub fn label(&mut self, region: RegionId, parameters: Vec<Temp>) -> Label {
        self.labels.push(LabelInfo { parameters, region });
        Label(self.labels.len() - 1)
    }

    pub fn is_loop_head(&self, label: Label) -> bool {
        let region = &self.regions[self.labels[label.0].region];
        region.is_loop && region.first == label
    }

    /// Calls `visit` for each temporary that a step defines.
    pub fn for_each_write(&self, step: &Step<O>, visit: impl FnMut(Temp)) {
        match step {
            Step::Plain(instruction) => {
                instruction.result.iter().map(|result| result.register).for_each(visit)
            }
            Step::Fixed(fixed) => fixed.outputs.iter().map(|&(temp, _)| temp).for_each(visit),
            Step::Jump(_) => {}
            Step::Label(label) => self.labels[label.0].parameters.iter().copied().for_each(visit),
        }
    }
}
