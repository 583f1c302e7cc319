//! Calls, and the two ends of a function.

use iced_x86::Mnemonic::*;
use wootz_vir::{Op, Value};

use super::{Operand, Selector, class, widths};
use crate::code::{Fixed, Step};
use crate::instruction::{Address, Base, Class, Kind, Place, Register, Registers, Target, Temp};
use crate::x86::convention::{self, PRESERVED, R10, R11, RAX, RDI, RDX, RSP, Seat};
use crate::x86::frame::{Concrete, whole};
use crate::x86::opcode::op;

type Seated = Vec<(Temp, Register)>;

impl Selector<'_> {
    fn shapes<'a>(&'a self, values: &'a [Value]) -> impl Iterator<Item = (Class, usize)> + 'a {
        values.iter().map(|&value| (class(self.ty(value)), widths(self.ty(value))[1]))
    }

    fn any_is_wide(&self, values: &[Value]) -> bool {
        self.shapes(values).any(|(_, bytes)| bytes > 16)
    }

    pub(super) fn fixed(
        &mut self,
        instructions: Vec<Concrete>,
        [inputs, outputs]: [Seated; 2],
        clobbers: Registers,
        has_effect: bool,
    ) {
        self.effects += 1;
        self.code.steps.push(Step::Fixed(Box::new(Fixed {
            instructions,
            inputs,
            outputs,
            clobbers,
            has_effect,
        })));
    }

    /// Stores those of `operands` whose seats are in memory, and gives the registers of the rest.
    fn give(&mut self, values: &[Value], operands: &[Operand], seats: &[Seat], area: Base<Temp>) -> Seated {
        let mut seated = Vec::new();
        for ((&value, &operand), &seat) in values.iter().zip(operands).zip(seats) {
            match seat {
                Seat::Register(register) => seated.push((operand.register, register)),
                Seat::Memory(offset) => self.store_at(Address::at(area, offset), operand, self.ty(value)),
            }
        }
        seated
    }

    /// New temporaries for those of `values` that arrive in registers.
    fn expect(&mut self, values: &[Value], seats: &[Seat]) -> Seated {
        let each = |(&value, &seat): (&Value, &Seat)| {
            let Seat::Register(register) = seat else { return None };
            let temp = self.temp(class(self.ty(value)), widths(self.ty(value)));
            self.set(value, temp);
            Some((temp.register, register))
        };
        values.iter().zip(seats).filter_map(each).collect()
    }

    /// Loads those of `values` that have arrived in memory.
    fn take(&mut self, values: &[Value], seats: &[Seat], area: Base<Temp>) {
        for (&value, &seat) in values.iter().zip(seats) {
            if let Seat::Memory(offset) = seat {
                let loaded = self.load_from(Address::at(area, offset), self.ty(value), Kind::Move);
                self.set(value, loaded);
            }
        }
    }

    pub(super) fn whole_function(&mut self, is_public: bool) {
        let body = &self.function.body;
        let (arguments, taken) = convention::arguments(self.shapes(&body.parameters));
        let (results, given) = convention::results(self.shapes(&body.yielded));
        let (area, mut outputs) =
            (self.temp(Class::General, [8; 2]).register, self.expect(&body.parameters, &arguments));
        self.needs.reads_caller = taken + given > 0;
        outputs.extend(self.needs.reads_caller.then_some((area, R10)));
        self.fixed(Vec::new(), [Vec::new(), outputs], Registers::NONE, true);
        self.take(&body.parameters, &arguments, Base::Register(area));

        let returned = Vec::from_iter(
            body.yielded.iter().map(|&value| self.temp(class(self.ty(value)), widths(self.ty(value)))),
        );
        let exit = self.code.label(0, returned.iter().map(|operand| operand.register).collect());
        self.exits.push(exit);
        self.body(body);
        self.jump(exit, &body.yielded, None, false);
        self.place(exit);
        let inputs = self.give(&body.yielded, &returned, &results, Base::Register(area));
        self.needs.cleans_up = is_public && self.needs.is_dirty && !self.any_is_wide(&body.yielded);
        self.fixed(
            Vec::from_iter(self.needs.cleans_up.then(|| op(Vzeroupper))),
            [inputs, Vec::new()],
            Registers::NONE,
            true,
        );
    }

    pub(super) fn call(&mut self, kind: &Op, operands: &[Value], results: &[Value]) {
        let arguments = &operands[usize::from(*kind == Op::CallIndirect)..];
        let (seats, given) = convention::arguments(self.shapes(arguments));
        let (result_seats, taken) = convention::results(self.shapes(results));
        let (area, values) =
            (Base::Place(Place::Arguments), Vec::from_iter(arguments.iter().map(|&value| self.get(value))));
        let mut inputs = self.give(arguments, &values, &seats, area);
        (self.needs.has_calls, self.needs.argument_bytes) =
            (true, self.needs.argument_bytes.max(given).max(taken));

        let (instructions, clobbers) = match *kind {
            Op::Call(id) | Op::CallOnStack(id) => {
                let (callee, mut call) = ((self.callees)(id), op(Call));
                (self.needs.is_dirty, call.address) =
                    (self.needs.is_dirty | callee.is_dirty, Some(Address::of(id)));
                if let Op::Call(_) = kind {
                    self.needs.callee_depth = self.needs.callee_depth.max(callee.depth);
                    (vec![call], callee.clobbers)
                } else {
                    assert_eq!(given + taken, 0, "a call on another stack passes all in registers");
                    // The old stack pointer is the first argument. Two copies keep the new one aligned.
                    let (swap, push) =
                        (op(Xchg).reading(&[whole(RDI), whole(RSP)]), op(Push).reading(&[whole(RDI)]));
                    (vec![swap, push, push, call, op(Pop).writing(whole(RSP))], callee.clobbers)
                }
            }
            _ => {
                inputs.push((self.get(operands[0]).register, R11));
                let clean = (!self.any_is_wide(arguments)).then(|| op(Vzeroupper));
                let all = Class::ALL
                    .into_iter()
                    .fold(Registers::NONE, |all, class| all | self.x86.registers(class));
                (clean.into_iter().chain([op(Call).reading(&[whole(R11)])]).collect(), all - PRESERVED)
            }
        };
        let outputs = self.expect(results, &result_seats);
        self.fixed(instructions, [inputs, outputs], clobbers, true);
        self.take(results, &result_seats, area);
    }

    pub(super) fn clock(&mut self) -> Operand {
        let [low, high] = [(); 2].map(|_| self.temp(Class::General, [8; 2]));
        self.fixed(
            vec![op(Rdtsc)],
            [Vec::new(), vec![(low.register, RAX), (high.register, RDX)]],
            Registers::NONE,
            true,
        );
        let high = self.alike(op(Shl).tied().with(32), &[high]);
        self.alike(op(Or).tied(), &[low, high])
    }
}
