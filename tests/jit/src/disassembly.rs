//! Has GNU objdump, which shares nothing with the encoder, say what the emitter's bytes mean.

use std::collections::HashMap;
use std::process::Command;

use wootz_emit::{Line, Listing};

/// Panics unless each instruction of the listing is what objdump reads at its offset.
pub fn check_encodings(listing: &Listing) {
    let end =
        listing.image.functions.iter().map(|function| function.offset + function.size).max().unwrap_or(0);
    let file = tempfile::NamedTempFile::new().expect("there is a temporary file");
    std::fs::write(&file, &listing.image.bytes[..end]).expect("it can be written");
    let mut objdump = Command::new("objdump");
    objdump
        .args(["-D", "-b", "binary", "-m", "i386:x86-64", "-M", "intel", "--no-show-raw-insn"])
        .arg(file.path());
    let output =
        String::from_utf8(objdump.output().expect("binutils is installed").stdout).expect("it is text");
    let instruction = |line: &'_ str| {
        let (offset, text) = line.trim().split_once(":\t")?;
        Some((usize::from_str_radix(offset, 16).ok()?, text.to_lowercase()))
    };
    let mut decoded = HashMap::<_, _>::from_iter(output.lines().filter_map(instruction));
    for Line { offset, text } in &listing.lines {
        let theirs = decoded.remove(offset).unwrap_or_default();
        assert!(agree(text, &theirs), "at {offset:#x} we meant `{text}`, but objdump reads `{theirs}`");
    }
    decoded.retain(|_, text| !text.starts_with("nop") && !text.ends_with("ax,ax"));
    assert!(decoded.is_empty(), "objdump finds more than padding: {decoded:?}");
}

fn agree(ours: &str, theirs: &str) -> bool {
    // Only the image's layout tells what an address from the instruction pointer should be, and runs check that.
    let (theirs, is_relative) = theirs.split_once('#').map_or((theirs, false), |(text, _)| (text, true));
    let [ours, theirs] =
        [ours, theirs.trim_start_matches("{vex} ").trim_start_matches("{evex} ")].map(|text| {
            match text.split_once('[').filter(|_| is_relative) {
                Some((before, rest)) => {
                    format!("{before} {}", rest.split_once(']').map_or("", |(_, after)| after))
                }
                None => text.into(),
            }
        });
    let (ours, mut theirs) = (tokens(&ours), tokens(&theirs));
    // objdump puts a comparison's predicate in its name.
    let floats = [(0, "eq"), (1, "lt"), (2, "le"), (3, "unord"), (4, "neq"), (13, "ge"), (14, "gt")];
    let integers = [(0, "eq"), (1, "lt"), (2, "le"), (4, "neq"), (5, "nlt"), (6, "nle")];
    for (stem, predicates) in [("vcmp", &floats[..]), ("vpcmp", &integers)] {
        let (Some(suffix), Some(name)) = (ours[0].strip_prefix(stem), theirs.first_mut()) else { continue };
        if let Some((number, _)) =
            predicates.iter().find(|(_, predicate)| *name == format!("{stem}{predicate}{suffix}"))
        {
            name.clone_from(&ours[0]);
            theirs.push(number.to_string());
        }
    }
    // It shows a negative immediate as the bits of its operand.
    let is_bits_of = |ours: &str, theirs: &str| {
        let number = ours.parse::<i64>().ok().filter(|&number| number < 0);
        number.is_some_and(|number| {
            [8, 16, 32, 64].iter().any(|bits| {
                number >> (bits - 1) == -1 && (number as u64 & u64::MAX >> (64 - bits)).to_string() == theirs
            })
        })
    };
    ours.len() == theirs.len()
        && ours.iter().zip(&theirs).all(|(ours, theirs)| ours == theirs || is_bits_of(ours, theirs))
}

/// Names, and numbers in decimal. A displacement of zero is none. Only objdump says how often a lane is repeated.
fn tokens(text: &str) -> Vec<String> {
    let text = text.replace("movabs", "mov").replace("+0x0]", "]").replace(" - ", "-").replace('-', " -");
    let token = |word: &str| {
        let (sign, digits) = word.split_at(usize::from(word.starts_with('-')));
        let number = digits.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
        number.map_or(word.into(), |number| format!("{sign}{number}"))
    };
    text.split([' ', ',', '+', '[', ']'])
        .filter(|word| !word.is_empty() && !word.starts_with("{1to"))
        .map(token)
        .collect()
}
