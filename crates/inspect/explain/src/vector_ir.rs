//! Prints the vector IR.

use std::fmt::Debug;

use wootz_vir::{ANY_LANE, Body, Function, FunctionId, Instruction, Module, Op, Scalar, Ty, Value};

pub fn print(module: &Module) -> String {
    let mut text = format!("target {}\n", word(module.machine.isa));
    for (id, data) in module.data.iter().enumerate() {
        text += &format!("data.{id}: {} bytes\n", data.len());
    }
    for (id, (_, function)) in module.functions.iter().enumerate() {
        let mut printer = Printer { module, function, text: &mut text };
        let (name, parameters) = (printer.name(FunctionId(id)), printer.declared(&function.body.parameters));
        *printer.text += &format!("\nfunction {name}({parameters}) effort {} {{\n", word(function.effort));
        printer.body(&function.body, 1, "return");
        text += "}\n";
    }
    text
}

/// A variant's name in snake case.
fn word(variant: impl Debug) -> String {
    let mut word = String::new();
    for c in format!("{variant:?}").chars() {
        word.extend((c.is_uppercase() && !word.is_empty()).then_some('_'));
        word.push(c.to_ascii_lowercase());
    }
    word
}

fn ty(Ty { scalar, lanes }: Ty) -> String {
    if lanes == 1 { word(scalar) } else { format!("{}x{lanes}", word(scalar)) }
}

fn list(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

fn number(scalar: Scalar, bits: u64) -> String {
    match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::F32 => format!("{:?}", f32::from_bits(bits as u32)),
        Scalar::F64 => format!("{:?}", f64::from_bits(bits)),
        _ => ((bits as i64) << (64 - scalar.bits()) >> (64 - scalar.bits())).to_string(),
    }
}

struct Printer<'p> {
    module: &'p Module,
    function: &'p Function,
    text: &'p mut String,
}

impl Printer<'_> {
    /// As LLVM's IR, the assembly and `perf` have it.
    fn name(&self, id: FunctionId) -> String {
        let name = self.module.functions[id.0].0.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        format!("@{name}_{}", id.0)
    }

    fn declared(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| format!("%{}: {}", value.0, ty(self.function.ty(value)))))
    }

    /// A constant stands for itself.
    fn used(&self, values: &[Value]) -> String {
        list(values.iter().map(|value| {
            let info = &self.function.values[value.0 as usize];
            match info.constant.as_deref() {
                None => format!("%{}", value.0),
                Some([first, rest @ ..]) if rest.iter().all(|bits| bits == first) => {
                    number(info.ty.scalar, *first)
                }
                Some(lanes) => format!("[{}]", list(lanes.iter().map(|&bits| number(info.ty.scalar, bits)))),
            }
        }))
    }

    fn line(&mut self, depth: usize, line: &str) {
        *self.text += &format!("{}{}\n", "  ".repeat(depth), line.trim_end());
    }

    fn body(&mut self, body: &Body, depth: usize, terminator: &str) {
        body.instructions.iter().for_each(|instruction| self.instruction(instruction, depth));
        if !body.yielded.is_empty() {
            self.line(depth, &format!("{terminator} {}", self.used(&body.yielded)));
        }
    }

    fn instruction(&mut self, Instruction { op, operands, results }: &Instruction, depth: usize) {
        let assignment =
            if results.is_empty() { String::new() } else { format!("{} = ", self.declared(results)) };
        let name = match op {
            Op::Loop(body) => {
                let start = |(&name, &value)| format!("{} = {}", self.declared(&[name]), self.used(&[value]));
                let state = list(body.parameters.iter().zip(operands).map(start));
                self.line(depth, &format!("{assignment}loop({state}) {{"));
                self.body(body, depth + 1, "continue");
                return self.line(depth, "}");
            }
            Op::If { then, otherwise, rare } => {
                let hint = if *rare { " rarely" } else { "" };
                self.line(depth, &format!("{assignment}if{hint} {} {{", self.used(operands)));
                self.body(then, depth + 1, "yield");
                if **otherwise != Body::default() {
                    self.line(depth, "} else {");
                    self.body(otherwise, depth + 1, "yield");
                }
                return self.line(depth, "}");
            }
            Op::Unary(op) => word(op),
            Op::Binary(op) => word(op),
            Op::Compare(condition) => format!("compare.{}", word(condition)),
            Op::Cast(cast) => format!("cast.{}", word(cast)),
            Op::Extract { lane } => format!("extract[{lane}]"),
            Op::Insert { lane } => format!("insert[{lane}]"),
            Op::Shuffle(lanes) => format!("shuffle{lanes:?}").replace(&ANY_LANE.to_string(), "_"),
            Op::StackSlot { bytes } => format!("stack_slot[{bytes}]"),
            Op::DataAddress(data) => format!("address data.{}", data.0),
            Op::FunctionAddress(function) => format!("address {}", self.name(*function)),
            Op::Call(function) => format!("call {}", self.name(*function)),
            plain => word(plain),
        };
        self.line(depth, &format!("{assignment}{name} {}", self.used(operands)));
    }
}
