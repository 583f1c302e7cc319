//! Lays functions out as bytes, and then the constants and data that they refer to.

use iced_x86::Mnemonic::*;
use iced_x86::{Code as Encoding, Encoder};
use rustc_hash::FxHashMap;
use wootz_link::{Image, Symbol};
use wootz_vir::{FunctionId, Module};

use super::convention::{R11, RSP};
use super::frame::{Concrete, Frame, PAGE_BYTES, on_stack, whole};
use super::opcode::{Opcode, condition, op};
use super::{X86, encode, listing};
use crate::Line;
use crate::allocate::{Allocated, Location, Move, Placed};
use crate::code::{Code, Constant, Label};
use crate::instruction::{Address, Base, Class, Condition, Place, Register, Temp, View};

/// Of functions, and of loops that hold no other. Processors fetch code in such blocks.
const CODE_ALIGNMENT: usize = 32;
const DATA_ALIGNMENT: usize = 64;
/// A jump of two bytes is sure to reach over so many instructions.
const SHORT_JUMP_REACH: usize = 8;

pub struct Assembler<'l> {
    x86: X86,
    /// It holds the bytes so far.
    encoder: Encoder,
    length: usize,
    symbols: Vec<Symbol>,
    function_offsets: Vec<usize>,
    /// What all data stands for, if there was an image already.
    inner_entry: Option<usize>,
    literals: Vec<u8>,
    literal_offsets: FxHashMap<Box<[u8]>, i32>,
    /// Each is the position of a displacement, which counts from the image's start in place of its place's.
    references: Vec<(usize, Place)>,
    lines: Option<&'l mut Vec<Line>>,
}

impl<'l> Assembler<'l> {
    pub fn new(x86: X86, functions: usize, inner: Option<Image>, lines: Option<&'l mut Vec<Line>>) -> Self {
        let (inner_entry, mut encoder) = (inner.as_ref().map(|image| image.entry), Encoder::new(64));
        let (bytes, symbols) = inner.map(|image| (image.bytes, image.functions)).unwrap_or_default();
        let (length, function_offsets) = (bytes.len(), vec![0; functions]);
        encoder.set_buffer(bytes);
        let (literals, literal_offsets, references) = Default::default();
        Self {
            x86,
            encoder,
            length,
            symbols,
            function_offsets,
            inner_entry,
            literals,
            literal_offsets,
            references,
            lines,
        }
    }

    pub fn function(
        &mut self,
        id: FunctionId,
        name: String,
        code: &Code<Opcode>,
        allocated: &Allocated<Opcode>,
        frame: &Frame,
    ) {
        self.align();
        let offset = self.length;
        self.function_offsets[id.0] = offset;
        let (labels, literals) = (vec![None; allocated.labels], FxHashMap::default());
        FunctionAssembler {
            image: self,
            code,
            allocated,
            frame,
            labels,
            forward_jumps: Vec::new(),
            literals,
        }
        .assemble();
        self.symbols.push(Symbol { name, offset, size: self.length - offset });
    }

    pub fn finish(mut self, module: &Module, entry: FunctionId) -> Image {
        let mut bytes = self.encoder.take_buffer();
        let append = |bytes: &mut Vec<u8>, data: &[u8]| {
            bytes.resize(bytes.len().next_multiple_of(DATA_ALIGNMENT), 0);
            bytes.extend(data);
            bytes.len() - data.len()
        };
        let (literals, mut data) =
            (append(&mut bytes, &self.literals), vec![self.inner_entry; module.data.len()]);
        for (position, place) in self.references {
            let start = match place {
                Place::Function(id) => self.function_offsets[id as usize],
                Place::Data(id) => {
                    *data[id as usize].get_or_insert_with(|| append(&mut bytes, &module.data[id as usize]))
                }
                _ => literals,
            };
            let field = bytes[position..].first_chunk_mut().expect("the displacement is there");
            *field = i32::from_le_bytes(*field).wrapping_add(start as i32).to_le_bytes();
        }
        Image { bytes, entry: self.function_offsets[entry.0], functions: self.symbols }
    }

    fn encode(&mut self, instruction: &iced_x86::Instruction, text: impl FnOnce() -> String) {
        if let Some(lines) = &mut self.lines {
            lines.push(Line { offset: self.length, text: text() });
        }
        let length = self.encoder.encode(instruction, self.length as u64);
        self.length +=
            length.unwrap_or_else(|error| panic!("{:?} cannot be encoded: {error}", instruction.code()));
    }

    /// Its address is in registers or in the image. A call with no operand is of the function at its address.
    fn put(&mut self, instruction: &Concrete) {
        let (start, place) = (self.length, instruction.address.map(|address| address.base));
        if let (Call, Some(Base::Place(Place::Function(id)))) = (instruction.opcode.mnemonic, place) {
            return self.branch(Encoding::Call_rel32_64, self.function_offsets[id as usize]);
        }
        self.encode(&encode::concrete(self.x86, instruction), || listing::text(instruction));
        if let Some(Base::Place(place)) = place {
            self.references.push((start + self.encoder.get_constant_offsets().displacement_offset(), place));
        }
    }

    fn branch(&mut self, encoding: Encoding, target: usize) {
        let instruction =
            iced_x86::Instruction::with_branch(encoding, target as u64).expect("it is a branch");
        self.encode(&instruction, || format!("{:?} {target:#x}", encoding.mnemonic()).to_lowercase());
    }

    fn jump(&mut self, condition: Option<Condition>, is_short: bool, target: usize) {
        use Encoding::*;
        let near = [
            Jo_rel32_64,
            Jno_rel32_64,
            Jb_rel32_64,
            Jae_rel32_64,
            Je_rel32_64,
            Jne_rel32_64,
            Jbe_rel32_64,
            Ja_rel32_64,
            Js_rel32_64,
            Jns_rel32_64,
            Jp_rel32_64,
            Jnp_rel32_64,
            Jl_rel32_64,
            Jge_rel32_64,
            Jle_rel32_64,
            Jg_rel32_64,
        ];
        let near = condition.map_or(Jmp_rel32_64, |Condition(number)| near[usize::from(number)]);
        self.branch(if is_short { near.as_short_branch() } else { near }, target);
    }

    /// Pads with few instructions, since a run may go through them.
    fn align(&mut self) {
        const NOPS: [&[u8]; 8] = [
            b"\x90",
            b"\x66\x90",
            b"\x0f\x1f\x00",
            b"\x0f\x1f\x40\x00",
            b"\x0f\x1f\x44\x00\x00",
            b"\x66\x0f\x1f\x44\x00\x00",
            b"\x0f\x1f\x80\x00\x00\x00\x00",
            b"\x0f\x1f\x84\x00\x00\x00\x00\x00",
        ];
        while let missing @ 1.. = self.length.next_multiple_of(CODE_ALIGNMENT) - self.length {
            let nop = NOPS[missing.min(NOPS.len()) - 1];
            nop.iter().for_each(|&byte| self.encoder.write_u8(byte));
            self.length += nop.len();
        }
    }

    fn literal(&mut self, bytes: &[u8]) -> i32 {
        self.literal_offsets.get(bytes).copied().unwrap_or_else(|| {
            let offset = self.literals.len().next_multiple_of(bytes.len());
            self.literals.resize(offset, 0);
            self.literals.extend(bytes);
            *self.literal_offsets.entry(bytes.into()).or_insert(offset as i32)
        })
    }
}

/// A jump whose label was not yet placed.
struct ForwardJump {
    end: usize,
    is_short: bool,
    label: Label,
    line: Option<usize>,
}

struct FunctionAssembler<'a, 'l> {
    image: &'a mut Assembler<'l>,
    code: &'a Code<Opcode>,
    allocated: &'a Allocated<Opcode>,
    frame: &'a Frame,
    labels: Vec<Option<usize>>,
    forward_jumps: Vec<ForwardJump>,
    literals: FxHashMap<Temp, i32>,
}

impl FunctionAssembler<'_, '_> {
    fn assemble(mut self) {
        let (hot, cold) = (&self.allocated.hot, &self.allocated.cold);
        self.prologue();
        self.steps(hot, true);
        self.frame.epilogue().iter().for_each(|instruction| self.image.put(instruction));
        self.steps(cold, false);

        let mut bytes = self.image.encoder.take_buffer();
        for ForwardJump { end, is_short, label, line } in self.forward_jumps {
            let target = self.labels[label.0].expect("each label is placed");
            let (distance, size) = ((target - end).to_le_bytes(), if is_short { 1 } else { 4 });
            assert!(target - end < 1 << (8 * size - 1), "a jump reaches its label");
            bytes[end - size..end].copy_from_slice(&distance[..size]);
            if let Some((lines, line)) = self.image.lines.as_mut().zip(line) {
                let text = &mut lines[line].text;
                text.replace_range(text.find(' ').expect("a jump has a target").., &format!(" {target:#x}"));
            }
        }
        self.image.encoder.set_buffer(bytes);
    }

    fn prologue(&mut self) {
        let image = &mut *self.image;
        self.frame.opening().iter().for_each(|instruction| image.put(instruction));
        // A large frame touches each of its pages in turn, so that it cannot step over the guard page.
        let (pages, rest) = (self.frame.bytes / PAGE_BYTES, self.frame.bytes % PAGE_BYTES);
        if pages > 0 {
            image.put(&op(Mov).writing(whole(R11)).with(pages as i64));
            let head = image.length;
            image.put(&Frame::grow(PAGE_BYTES));
            image.put(&op(Or).touching(on_stack(0), 1).with(0));
            image.put(&op(Sub).writing(whole(R11)).with(1));
            image.jump(Some(condition::NOT_EQUAL), true, head);
        }
        let rest = (rest > 0).then(|| Frame::grow(rest));
        rest.into_iter().chain(self.frame.opened()).for_each(|instruction| image.put(&instruction));
    }

    fn steps(&mut self, mut steps: &[Placed<Opcode>], aligns_loops: bool) {
        while let Some((step, rest)) = steps.split_first() {
            steps = rest;
            match (step, rest) {
                (Placed::Instruction(instruction), _) => self.put(*instruction),
                (Placed::Move(each), _) => self.put(self.moving(each)),
                (&Placed::Label(label), _) => {
                    if aligns_loops && self.is_innermost_head(label, rest) {
                        self.image.align();
                    }
                    self.labels[label.0] = Some(self.image.length);
                }
                (&Placed::Jump(_, label), _) if is_next(label, rest) => {}
                (&Placed::Jump(Some(condition), over), [Placed::Jump(None, label), after @ ..])
                    if is_next(over, after) =>
                {
                    steps = after;
                    self.jump(Some(condition.opposite()), *label, after);
                }
                (&Placed::Jump(condition, label), _) => self.jump(condition, label, rest),
            }
        }
    }

    fn is_head(&self, label: Label) -> bool {
        label.0 < self.code.labels.len() && self.code.is_loop_head(label)
    }

    fn is_innermost_head(&self, label: Label, rest: &[Placed<Opcode>]) -> bool {
        let ends_or_nests = |step: &Placed<Opcode>| match *step {
            Placed::Jump(_, to) if self.is_head(to) => Some(to == label),
            _ => None,
        };
        self.is_head(label) && rest.iter().find_map(ends_or_nests) == Some(true)
    }

    fn jump(&mut self, condition: Option<Condition>, label: Label, rest: &[Placed<Opcode>]) {
        let here = self.image.length;
        if let Some(target) = self.labels[label.0] {
            return self.image.jump(condition, here + 2 - target <= 128, target);
        }
        let labels = rest
            .iter()
            .take(SHORT_JUMP_REACH + 1)
            .filter_map(|step| if let Placed::Label(label) = *step { Some(label) } else { None });
        let is_short = labels.take_while(|&near| !self.is_head(near)).any(|near| near == label);
        let line = self.image.lines.as_ref().map(|lines| lines.len());
        self.image.jump(condition, is_short, here);
        self.forward_jumps.push(ForwardJump { end: self.image.length, is_short, label, line });
    }

    fn put(&mut self, mut instruction: Concrete) {
        if let Some(address) = &mut instruction.address
            && let Base::Place(place) = address.base
        {
            let in_frame = |offset: usize| (Base::Register(RSP), on_stack(offset).displacement);
            let (base, offset) = match place {
                Place::Arguments => in_frame(0),
                Place::Locals => in_frame(self.frame.locals),
                Place::Home(temp) if let Some(bytes) = literal(self.code, temp) => {
                    (address.base, *self.literals.entry(temp).or_insert_with(|| self.image.literal(bytes)))
                }
                Place::Home(temp) => {
                    in_frame(self.frame.homes + self.allocated.homes.offsets[temp.index()] as usize)
                }
                Place::Data(_) | Place::Function(_) => (address.base, 0),
            };
            (address.base, address.displacement) = (base, address.displacement + offset);
        }
        self.image.put(&instruction);
    }

    fn moving(&self, &Move { to, from, class, bytes }: &Move) -> Concrete {
        let info = |temp: Temp| &self.code.temps[temp.index()];
        let view = |register, bytes: u8| View {
            register,
            class,
            bytes: if class == Class::Vector { bytes.max(16) } else { 8 },
        };
        let mnemonic = |bytes: u8| match (class, bytes) {
            (Class::General, _) => Mov,
            (Class::Mask, _) => Kmovq,
            (Class::Vector, 8) => Vmovsd,
            (Class::Vector, _) => Vmovups,
        };
        match (to, from) {
            (Location::Register(to), Location::Register(from)) => {
                op(mnemonic(bytes.max(16))).writing(view(to, bytes)).reading(&[view(from, bytes)])
            }
            (Location::Home(temp), Location::Register(from)) => {
                let bytes = info(temp).bytes;
                op(mnemonic(bytes))
                    .touching(Address::of(Place::Home(temp)), bytes.into())
                    .reading(&[view(from, bytes)])
            }
            (Location::Register(to), Location::Home(temp)) => match info(temp).constant {
                Some(Constant::Integer(number)) => integer(to, number),
                Some(Constant::Address(place, offset)) => {
                    op(Lea).writing(whole(to)).touching(Address::at(Base::Place(place), offset), 0)
                }
                _ if class == Class::Vector
                    && literal(self.code, temp).is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0)) =>
                {
                    op(Vxorps).writing(view(to, 16)).reading(&[view(to, 16); 2])
                }
                _ => {
                    let bytes = info(temp).bytes;
                    op(mnemonic(bytes))
                        .writing(view(to, bytes))
                        .touching(Address::of(Place::Home(temp)), bytes.into())
                }
            },
            (Location::Home(_), Location::Home(_)) => unreachable!("a move has a register at one end"),
        }
    }
}

/// Whether a run that goes on to `steps` is at `label` before it has done anything.
fn is_next(label: Label, steps: &[Placed<Opcode>]) -> bool {
    match steps {
        [Placed::Label(next), rest @ ..] => *next == label || is_next(label, rest),
        [Placed::Jump(None, to), Placed::Label(next), rest @ ..] if to == next => {
            *next == label || is_next(label, rest)
        }
        _ => false,
    }
}

fn literal(code: &Code<Opcode>, temp: Temp) -> Option<&[u8]> {
    let Some(Constant::Literal(range)) = &code.temps[temp.index()].constant else { return None };
    Some(&code.literals[range.start as usize..range.end as usize])
}

/// Zero is no exception, since `xor` would change the condition.
fn integer(register: Register, number: i64) -> Concrete {
    match u32::try_from(number) {
        Ok(short) => op(Mov).writing(whole(register).sized(4)).with((short as i32).into()),
        Err(_) => op(Mov).writing(whole(register)).with(number),
    }
}
