//! What element types are called in generated source.

use wootz_ir::ElementType::{self, *};

/// XLA's name and number for each type.
pub const CODES: &[(ElementType, &str, u32)] = &[
    (Bool, "PRED", 1),
    (I8, "S8", 2),
    (I16, "S16", 3),
    (I32, "S32", 4),
    (I64, "S64", 5),
    (U8, "U8", 6),
    (U16, "U16", 7),
    (U32, "U32", 8),
    (U64, "U64", 9),
    (F16, "F16", 10),
    (F32, "F32", 11),
    (F64, "F64", 12),
    (C64, "C64", 15),
    (Bf16, "BF16", 16),
    (Token, "TOKEN", 17),
    (C128, "C128", 18),
    (F8E5M2, "F8E5M2", 19),
    (F8E4M3Fn, "F8E4M3FN", 20),
    (I4, "S4", 21),
    (U4, "U4", 22),
    (F8E4M3B11Fnuz, "F8E4M3B11FNUZ", 23),
    (F8E5M2Fnuz, "F8E5M2FNUZ", 24),
    (F8E4M3Fnuz, "F8E4M3FNUZ", 25),
    (I2, "S2", 26),
    (U2, "U2", 27),
    (F8E4M3, "F8E4M3", 28),
    (F8E3M4, "F8E3M4", 29),
    (F4E2M1Fn, "F4E2M1FN", 32),
    (F8E8M0Fnu, "F8E8M0FNU", 33),
    (F6E3M2Fn, "F6E3M2FN", 35),
    (F6E2M3Fn, "F6E2M3FN", 36),
];

/// XLA's name and number.
pub fn code(element: ElementType) -> (&'static str, u32) {
    let &(_, name, number) = CODES.iter().find(|code| code.0 == element).expect("every type has a code");
    (name, number)
}

/// The type in C and in Rust. One that they lack is carried as its bits.
pub fn spellings(element: ElementType) -> (&'static str, &'static str) {
    match element {
        Bool => ("bool", "bool"),
        I8 => ("int8_t", "i8"),
        I16 => ("int16_t", "i16"),
        I32 => ("int32_t", "i32"),
        I64 => ("int64_t", "i64"),
        U16 | F16 | Bf16 => ("uint16_t", "u16"),
        U32 => ("uint32_t", "u32"),
        U64 => ("uint64_t", "u64"),
        F32 => ("float", "f32"),
        F64 => ("double", "f64"),
        C64 => ("wootz_complex64", "[f32; 2]"),
        C128 => ("wootz_complex128", "[f64; 2]"),
        _ => ("uint8_t", "u8"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_has_its_own_code_and_a_spelling_of_its_size() {
        let mut numbers: Vec<_> = ElementType::ALL.iter().map(|&element| code(element).1).collect();
        numbers.sort_unstable();
        numbers.dedup();
        assert_eq!(numbers.len(), ElementType::ALL.len());
        assert!(ElementType::ALL.iter().all(|&element| spellings(element).1 != "u8" || element.bytes() <= 1));
    }
}
