//! x86-64 with AVX2 or AVX-512.

mod assemble;
mod convention;
mod encode;
mod frame;
mod kinds;
mod listing;
mod opcode;
mod select;

use wootz_link::Image;
use wootz_vir::{Body, Dot, FunctionId, Isa, Machine, Module, Op, StackUse, legalize};

use self::assemble::Assembler;
use self::convention::{LOW_VECTORS, PRESERVED};
use self::frame::Frame;
use self::kinds::feature;
use crate::allocate::allocate;
use crate::instruction::Registers;
use crate::schedule::schedule;
use crate::tidy::tidy;
use crate::{Emitted, Line};

#[derive(Clone, Copy, Debug)]
pub struct X86 {
    features: u8,
}

impl X86 {
    pub fn of(Machine { isa, extensions, .. }: Machine) -> Option<Self> {
        let [base, bytes, bf16] = match isa {
            Isa::Avx2 => [0, feature::AVX_VNNI, 0],
            Isa::Avx512 => [feature::AVX512, feature::AVX512_VNNI, feature::AVX512_BF16],
            _ => return None,
        };
        Some(Self {
            features: base | (bytes * u8::from(extensions.byte_dot)) | (bf16 * u8::from(extensions.bf16_dot)),
        })
    }

    /// Code for AVX-VNNI and AVX-512 BF16 has been disassembled, but neither a processor nor an emulator has run it.
    pub fn is_untried(self, body: &Body) -> bool {
        body.instructions.iter().any(|instruction| match instruction.op {
            Op::Dot(dot) => dot == Dot::Bf16 || self.features & feature::AVX_VNNI != 0,
            _ => instruction.op.bodies().any(|body| self.is_untried(body)),
        })
    }

    fn has_avx512(self) -> bool {
        self.features & feature::AVX512 != 0
    }
}

/// What its callers need to know of a function that is compiled.
#[derive(Clone, Copy, Default)]
struct Callee {
    clobbers: Registers,
    /// Whether it leaves the upper halves of vector registers in use, which slows code that knows only the lower.
    is_dirty: bool,
    /// The most stack that it takes, with its direct callees.
    depth: usize,
}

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
    let given = module.functions.len();
    let (module, entry) = legalize(module, entry, &x86);
    let mut reaches = vec![Reach::Nobody; module.functions.len()];
    reaches[entry.0] = Reach::Anyone;
    for (id, (_, function)) in module.functions.iter().enumerate().rev() {
        if reaches[id] > Reach::Nobody {
            note_reaches(&function.body, &mut reaches);
        }
    }

    let mut assembler = Assembler::new(x86, module.functions.len(), inner, lines);
    let (mut callees, mut task) = (vec![Callee::default(); module.functions.len()], 0);
    for (id, (name, function)) in
        module.functions.iter().enumerate().filter(|&(id, _)| reaches[id] > Reach::Nobody)
    {
        let (mut code, needs) = select::select(x86, function, &callees, reaches[id] == Reach::Anyone);
        tidy(&mut code, x86);
        schedule(&mut code, x86);
        let allocated = allocate(&mut code, x86);
        let frame = Frame::new(&needs, &allocated);
        let cleaned = if needs.cleans_up { LOW_VECTORS } else { Registers::NONE };
        callees[id] = Callee {
            clobbers: (allocated.written | cleaned | frame.clobbers()) - PRESERVED,
            is_dirty: needs.is_dirty && !needs.cleans_up,
            depth: frame.depth() + needs.callee_depth,
        };
        if reaches[id] == Reach::Anyone && id != entry.0 {
            task = callees[id].depth.max(task);
        }
        // The names are those that the vector IR shows, before any routine for copies went first.
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let name =
            id.checked_sub(module.functions.len() - given).map_or(name.clone(), |id| format!("{name}_{id}"));
        assembler.function(FunctionId(id), name, &code, &allocated, &frame);
    }
    // An indirect call is either to the host or to a task, which makes no such call itself.
    let stack = StackUse { entry: callees[entry.0].depth + task, task };
    Emitted { image: assembler.finish(&module, entry), stack }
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
