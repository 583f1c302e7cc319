//! When each temporary is needed. A *position* is the number of a step.

use crate::code::{Code, Label, RegionId, Step};
use crate::instruction::{Class, Register, Registers, Temp};

/// A position, plus any of the penalties below. A larger one is needed less soon.
pub type NextUse = u64;

/// For a use that is only in the next trip of a loop.
pub const NEXT_TRIP: NextUse = 1 << 32;
/// For each loop that must end before the use.
const AFTER_LOOP: NextUse = 1 << 36;
/// If only code that seldom runs may use it.
const SELDOM: NextUse = 1 << 56;

/// How many uses in cold code to look past. A constant can have thousands.
const LONGEST_SEARCH: usize = 8;

/// A region, in positions.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: usize,
    pub end: usize,
    resume: usize,
    /// How many loops it is in, counting itself.
    pub depth: usize,
    /// For each class, the most temporaries of its own that are live at once.
    pub pressure: [usize; 3],
    /// What its usual paths claim for calls and their like, and the position of the first of those.
    pub claimed: Registers,
    pub first_claim: Option<usize>,
}

#[derive(Clone, Copy, Default)]
pub struct Life {
    /// Where it is defined. A constant is at 0.
    pub start: u32,
    /// Where it is first written, which for a label's parameter is a jump.
    pub written: u32,
    /// Its last use, or the end of a loop that comes round to that again.
    pub end: u32,
    /// Where its uses begin in the list of all.
    uses: u32,
    pub wish: Option<Wish>,
}

/// The register in which a temporary would save a move.
#[derive(Clone, Copy)]
pub enum Wish {
    Register(Register),
    /// The one that a label's parameter has.
    Like(Temp),
}

pub struct Liveness {
    /// One for each temporary, and one to end the last one's uses.
    lives: Vec<Life>,
    uses: Vec<u32>,
    pub spans: Vec<Span>,
    pub label_positions: Vec<usize>,
    /// For each position.
    pub regions: Vec<u32>,
    pub is_cold: Vec<bool>,
    /// The position of each call or its like on a usual path, and what it claims.
    pub claims: Vec<(usize, Registers)>,
}

impl Liveness {
    pub fn new<O>(code: &Code<O>) -> Self {
        let mut this = Self {
            lives: vec![Life::default(); code.temps.len() + 1],
            uses: Vec::new(),
            spans: Vec::new(),
            label_positions: vec![0; code.labels.len()],
            regions: Vec::with_capacity(code.steps.len()),
            is_cold: Vec::with_capacity(code.steps.len()),
            claims: Vec::new(),
        };
        this.find_definitions(code);
        this.find_uses(code);
        this.measure_regions(code);
        this
    }

    pub fn life(&self, temp: Temp) -> Life {
        self.lives[temp.index()]
    }

    fn uses(&self, temp: Temp) -> &[u32] {
        &self.uses[self.lives[temp.index()].uses as usize..self.lives[temp.index() + 1].uses as usize]
    }

    /// Also counts the uses.
    fn find_definitions<O>(&mut self, code: &Code<O>) {
        let mut region = 0;
        for (position, step) in code.steps.iter().enumerate() {
            let mut is_rare = false;
            match step {
                &Step::Label(label) => {
                    (self.label_positions[label.0], region) = (position, code.labels[label.0].region)
                }
                Step::Jump(jump) => is_rare = jump.is_rare,
                Step::Fixed(fixed) if !code.regions[region].is_cold => {
                    self.claims.push((position, fixed.claimed()))
                }
                Step::Fixed(_) | Step::Plain(_) => {}
            }
            self.regions.push(region as u32);
            self.is_cold.push(is_rare || code.regions[region].is_cold);
            step.for_each_read(|temp| self.lives[temp.index()].uses += 1);
            code.for_each_write(step, |temp| {
                let (life, position) = (&mut self.lives[temp.index()], position as u32);
                (life.start, life.written) = (position, position);
            });
        }
        self.spans.push(Span { end: code.steps.len(), ..Span::default() });
        for region in &code.regions[1..] {
            let [start, end, resume] =
                [region.first, region.after, region.resume].map(|Label(at)| self.label_positions[at]);
            let depth = self.spans[region.parent].depth + usize::from(region.is_loop);
            self.spans.push(Span { start, end, resume, depth, ..Span::default() });
        }
    }

    /// Goes backwards, so that a temporary's last use is met first.
    fn find_uses<O>(&mut self, code: &Code<O>) {
        let mut total = 0;
        for life in &mut self.lives {
            total += life.uses;
            life.uses = total;
        }
        self.uses = vec![0; total as usize];
        for (position, step) in code.steps.iter().enumerate().rev() {
            self.note_wishes(code, step, position);
            step.for_each_read(|temp| {
                let life = &mut self.lives[temp.index()];
                life.uses -= 1;
                self.uses[life.uses as usize] = position as u32;
                if life.end == 0 {
                    let around = std::iter::successors(Some(self.regions[position] as usize), |&at| {
                        Some(code.regions[at].parent)
                    });
                    let repeating = around
                        .take_while(|&at| self.spans[at].start > life.start as usize)
                        .filter(|&at| code.regions[at].is_loop);
                    life.end = repeating.last().map_or(position, |at| self.spans[at].end) as u32;
                }
            });
        }
    }

    fn note_wishes<O>(&mut self, code: &Code<O>, step: &Step<O>, position: usize) {
        let lives = &mut self.lives;
        let wish =
            |life: &mut Life, wish: Option<Wish>| life.wish = if life.end == 0 { wish } else { life.wish };
        match step {
            // An accumulator is the oldest input of each step that takes it in, and so keeps one register throughout.
            Step::Plain(instruction) if let Some(result) = instruction.result => {
                let inputs = (0..instruction.inputs.len()).filter_map(|position| instruction.input(position));
                let ends_here = |temp: &Temp| {
                    lives[temp.index()].end == 0
                        && code.temps[temp.index()].class == result.class
                        && code.temps[temp.index()].constant.is_none()
                };
                let oldest =
                    if instruction.is_tied { instruction.input(0) } else { inputs.filter(ends_here).min() };
                let inherited = lives[result.register.index()].wish;
                oldest.into_iter().for_each(|temp| wish(&mut lives[temp.index()], inherited));
            }
            Step::Fixed(fixed) => {
                fixed.inputs.iter().for_each(|&(temp, register)| {
                    wish(&mut lives[temp.index()], Some(Wish::Register(register)))
                });
            }
            Step::Jump(jump) => {
                for (value, &parameter) in jump.values.iter().zip(&code.labels[jump.to.0].parameters) {
                    wish(&mut lives[value.index()], Some(Wish::Like(parameter)).filter(|_| !jump.is_rare));
                    let written = &mut lives[parameter.index()].written;
                    *written = (*written).min(position as u32);
                }
            }
            Step::Plain(_) | Step::Label(_) => {}
        }
    }

    fn measure_regions<O>(&mut self, code: &Code<O>) {
        if !code.regions.iter().any(|region| region.is_loop) {
            return;
        }
        let mut changes = vec![[0i32; 3]; code.steps.len() + 1];
        for (info, life) in
            code.temps.iter().zip(&self.lives).filter(|(info, life)| info.constant.is_none() && life.end > 0)
        {
            changes[life.start as usize][info.class as usize] += 1;
            changes[life.end as usize][info.class as usize] -= 1;
        }
        // Whatever is live just before a loop is live all through it.
        let (mut live, mut outer) = ([0i32; 3], vec![[0; 3]; code.regions.len()]);
        for (position, change) in changes[..code.steps.len()].iter().enumerate() {
            let region = self.regions[position] as RegionId;
            let span = &mut self.spans[region];
            if span.start == position {
                outer[region] = live;
            }
            for class in Class::ALL.map(|class| class as usize) {
                live[class] += change[class];
                span.pressure[class] = span.pressure[class].max(live[class] as usize);
            }
        }
        for &(position, claimed) in self.claims.iter().rev() {
            let span = &mut self.spans[self.regions[position] as usize];
            (span.claimed, span.first_claim) = (span.claimed | claimed, Some(position));
        }
        // A region comes after the one that it is in.
        for (at, region) in code.regions.iter().enumerate().skip(1).rev() {
            let span = self.spans[at];
            if region.is_cold == code.regions[region.parent].is_cold {
                let parent = &mut self.spans[region.parent];
                parent.pressure = [0, 1, 2].map(|class| parent.pressure[class].max(span.pressure[class]));
                parent.claimed |= span.claimed;
                parent.first_claim = parent.first_claim.into_iter().chain(span.first_claim).min();
            }
            self.spans[at].pressure =
                [0, 1, 2].map(|class| span.pressure[class].saturating_sub(outer[at][class] as usize));
        }
    }

    /// When `temp` is next read after `position`, unless it never is.
    pub fn next_use<O>(&self, code: &Code<O>, temp: Temp, position: usize) -> Option<NextUse> {
        let life = self.life(temp);
        if life.end as usize <= position {
            return None;
        }
        let (uses, mut region) = (self.uses(temp), self.regions[position] as RegionId);
        let (mut from, mut penalty, mut seldom) = (position + 1, 0, None);
        let is_usual = code.regions[region].is_cold;
        let mut first_in = |from: usize, end: usize| {
            let later =
                uses[uses.partition_point(|&at| (at as usize) < from)..].iter().map(|&at| at as usize);
            let mut inside =
                later.take_while(|&at| at < end).take(LONGEST_SEARCH).inspect(|_| seldom = Some(SELDOM));
            inside.find(|&at| is_usual || !self.is_cold[at]).map(|at| at as NextUse)
        };
        loop {
            let span = &self.spans[region];
            if let Some(at) = first_in(from, span.end) {
                return Some(at + penalty);
            }
            if life.start as usize >= span.start {
                return seldom;
            }
            if code.regions[region].is_loop {
                if let Some(at) = first_in(span.start, span.end) {
                    return Some(at + (span.end - span.start) as NextUse + penalty + NEXT_TRIP);
                }
                penalty += AFTER_LOOP;
            }
            (from, region) = (span.resume, code.regions[region].parent);
        }
    }
}
