//! Instructions as text, in Intel's syntax.

use super::convention::number;
use super::encode::operands;
use super::frame::{Concrete, whole};
use crate::instruction::{Address, Base, Class, Input, Place, Register, View};

pub fn text(instruction: &Concrete) -> String {
    let operand = |operand| match (operand, instruction.address) {
        (Input::Register(view), _) => name(view),
        (Input::Memory(bytes), address) => {
            let size =
                instruction.opcode.lane_bytes.map_or_else(|| size(bytes, "ptr"), |lane| size(lane, "bcst"));
            size + &memory(address.expect("it has an address"))
        }
    };
    let mut operands = Vec::from_iter(operands(instruction).map(operand));
    if let Some(mask) = instruction.predicate {
        operands[0] += &format!("{{k{}}}", number(mask, Class::Mask));
    }
    operands.extend(instruction.immediate.map(|number| number.to_string()));
    format!("{:?} {}", instruction.opcode.mnemonic, operands.join(", ")).to_lowercase().trim_end().into()
}

fn name(View { register, class, bytes }: View<Register>) -> String {
    let (number, size) = (number(register, class) as usize, bytes.ilog2() as usize);
    match class {
        Class::Mask => format!("k{number}"),
        Class::Vector => format!("{}mm{number}", ["x", "y", "z"][size - 4]),
        Class::General if number >= 8 => format!("r{number}{}", ["b", "w", "d", ""][size]),
        Class::General => {
            let word = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"][number];
            [format!("{}l", word.trim_end_matches('x')), word.into(), format!("e{word}"), format!("r{word}")]
                [size]
                .clone()
        }
    }
}

fn memory(Address { base, index, shift, displacement }: Address<Register>) -> String {
    let base = match base {
        Base::Register(base) => name(whole(base)),
        Base::Place(Place::Data(data)) => format!("data.{data}"),
        Base::Place(Place::Function(_)) => "function".into(),
        Base::Place(_) => "literals".into(),
    };
    let index = index.map(|index| format!(" + {}*{}", name(whole(index)), 1 << shift)).unwrap_or_default();
    let displacement = match displacement {
        0 => String::new(),
        ..0 => format!(" - {}", displacement.unsigned_abs()),
        _ => format!(" + {displacement}"),
    };
    format!("[{base}{index}{displacement}]")
}

fn size(bytes: u8, access: &str) -> String {
    let sizes = ["byte", "word", "dword", "qword", "xmmword", "ymmword", "zmmword"];
    bytes.checked_ilog2().map(|size| format!("{} {access} ", sizes[size as usize])).unwrap_or_default()
}
