//! Takes each function of a module through the passes, on as many threads as the work is worth.
//!
//! A function's code depends only on its callees', and functions are assembled in the module's order, so the threads
//! cannot change the image.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use wootz_link::Image;
use wootz_vir::{Body, FunctionId, LegalModule, Module, Op, StackUse, legalize, threads};

use super::assemble::Assembler;
use super::convention::{LOW_VECTORS, PRESERVED};
use super::frame::Frame;
use super::opcode::Opcode;
use super::select::select;
use super::{Callee, X86};
use crate::allocate::{Allocated, allocate};
use crate::code::Code;
use crate::instruction::Registers;
use crate::schedule::schedule;
use crate::tidy::tidy;
use crate::{Emitted, Line};

/// So many values take a few times as long to compile as a thread does to start.
const VALUES_FOR_A_THREAD: usize = 500;

/// Who may call a function.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Reach {
    Nobody,
    OurCode,
    /// Its address is taken, so it is a task or a function for the host.
    Anyone,
}

pub fn compile(
    x86: X86,
    module: &Module,
    entry: FunctionId,
    inner: Option<Image>,
    lines: Option<&mut Vec<Line>>,
) -> Emitted {
    if cfg!(debug_assertions) {
        // Only a whole module can be verified.
        legalize(module, entry, &x86);
    }
    let legal = LegalModule::new(module, &x86);
    let reaches = [vec![Reach::OurCode; legal.added()], reaches(module, entry)].concat();
    let used = Vec::from_iter(legal.ids().filter(|id| reaches[id.0] > Reach::Nobody));
    let threads = threads_for(used.iter().map(|&id| legal.source(id).1.values.len()));
    let waiting = used.iter().map(|id| (id.0, None)).collect();
    let assembler = Assembler::new(x86, reaches.len(), inner, lines);
    let callees = vec![OnceLock::new(); reaches.len()];
    let driver = Driver { x86, legal, reaches, callees, output: Mutex::new(Output { assembler, waiting }) };
    threads::map(&used, threads, |&id| driver.callee(id));

    let entry = driver.legal.moved(entry);
    let tasks = used.iter().filter(|&&id| driver.reaches[id.0] == Reach::Anyone && id != entry);
    let task = tasks.map(|&id| driver.callee(id).depth).max().unwrap_or(0);
    // An indirect call is either to the host or to a task, which makes no such call itself.
    let stack = StackUse { entry: driver.callee(entry).depth + task, task };
    let output = driver.output.into_inner().unwrap_or_else(PoisonError::into_inner);
    Emitted { image: output.assembler.finish(module, entry), stack }
}

/// One thread takes the longest function, and others as much of the rest as pays for them.
fn threads_for(sizes: impl Iterator<Item = usize> + Clone) -> usize {
    let (all, longest) = (sizes.clone().sum::<usize>(), sizes.max().unwrap_or(1));
    match ((all - longest) / VALUES_FOR_A_THREAD).min(all / longest.max(1)) {
        0 => 1,
        helpers => threads::available().min(1 + helpers),
    }
}

struct Driver<'m> {
    x86: X86,
    legal: LegalModule<'m>,
    reaches: Vec<Reach>,
    callees: Vec<OnceLock<Callee>>,
    output: Mutex<Output<'m>>,
}

impl Driver<'_> {
    /// Compiles the function, unless that is done or another thread is at it.
    fn callee(&self, id: FunctionId) -> Callee {
        let mut made = None;
        let callee = *self.callees[id.0].get_or_init(|| made.insert(self.finished(id)).callee);
        if let Some(finished) = made {
            self.output.lock().unwrap_or_else(PoisonError::into_inner).add(id, finished);
        }
        callee
    }

    fn finished(&self, id: FunctionId) -> Finished {
        let (x86, is_public) = (self.x86, self.reaches[id.0] == Reach::Anyone);
        let (mut code, needs) = select(x86, &self.legal.function(id), &|id| self.callee(id), is_public);
        tidy(&mut code, x86);
        schedule(&mut code, x86);
        let allocated = allocate(&mut code, x86);
        let frame = Frame::new(&needs, &allocated);
        let cleaned = if needs.cleans_up { LOW_VECTORS } else { Registers::NONE };
        let callee = Callee {
            clobbers: (allocated.written | cleaned | frame.clobbers()) - PRESERVED,
            is_dirty: needs.is_dirty && !needs.cleans_up,
            depth: frame.depth() + needs.callee_depth,
        };
        Finished { name: self.name(id), code, allocated, frame, callee }
    }

    /// The one that the vector IR shows, before any routine for copies went first.
    fn name(&self, id: FunctionId) -> String {
        let name = self.legal.source(id).0.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        id.0.checked_sub(self.legal.added()).map_or_else(|| name.clone(), |old| format!("{name}_{old}"))
    }
}

/// A function that only needs assembling.
struct Finished {
    name: String,
    code: Code<Opcode>,
    allocated: Allocated<Opcode>,
    frame: Frame,
    callee: Callee,
}

struct Output<'l> {
    assembler: Assembler<'l>,
    /// The functions that are not assembled yet.
    waiting: BTreeMap<usize, Option<Finished>>,
}

impl Output<'_> {
    fn add(&mut self, id: FunctionId, finished: Finished) {
        *self.waiting.get_mut(&id.0).expect("only a function that is used is compiled") = Some(finished);
        while let Some(mut next) = self.waiting.first_entry()
            && let Some(Finished { name, code, allocated, frame, .. }) = next.get_mut().take()
        {
            let (id, _) = next.remove_entry();
            self.assembler.function(FunctionId(id), name, &code, &allocated, &frame);
        }
    }
}

fn reaches(module: &Module, entry: FunctionId) -> Vec<Reach> {
    let mut reaches = vec![Reach::Nobody; module.functions.len()];
    reaches[entry.0] = Reach::Anyone;
    for (id, (_, function)) in module.functions.iter().enumerate().rev() {
        if reaches[id] > Reach::Nobody {
            note_reaches(&function.body, &mut reaches);
        }
    }
    reaches
}

fn note_reaches(body: &Body, reaches: &mut [Reach]) {
    for instruction in &body.instructions {
        match instruction.op {
            Op::FunctionAddress(id) => reaches[id.0] = Reach::Anyone,
            Op::Call(id) | Op::CallOnStack(id) if reaches[id.0] == Reach::Nobody => {
                reaches[id.0] = Reach::OurCode
            }
            _ => instruction.op.bodies().for_each(|body| note_reaches(body, reaches)),
        }
    }
}
