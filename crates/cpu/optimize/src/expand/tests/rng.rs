use wootz_ir::ElementType::{F32, I16, U4, U8, U32, U64};
use wootz_ir::{Literal, Op, RngAlgorithm, TensorType};

use super::{check_exact, run, wrap};
use crate::expand::rng;

#[test]
fn any_shape_and_type() {
    let words = [0x0123_4567_89AB_CDEFu64, u64::MAX - 2, 77];
    for (algorithm, count) in
        [(RngAlgorithm::ThreeFry, 2), (RngAlgorithm::Philox, 2), (RngAlgorithm::Philox, 3)]
    {
        let state = [Literal::from_slice(&[count], &words[..count]).unwrap()];
        for element in [U4, U8, I16, U32, F32, U64] {
            for dims in [&[][..], &[1], &[7], &[16], &[3, 4, 2], &[3, 5, 5], &[1, 1]] {
                check_exact(rng::run, &Op::RngBits { algorithm, ty: TensorType::new(element, dims) }, &state);
            }
        }
    }
}

/// The known answers that the generators' authors give for a key and a counter of zero.
#[test]
fn known_answers() {
    let cases: [(_, &[u32]); 2] = [
        (RngAlgorithm::ThreeFry, &[0x6B20_0159, 0x99BA_4EFE]),
        (RngAlgorithm::Philox, &[0x6627_E8D5, 0xE169_C58D, 0xBC57_AC4C, 0x9B00_DBD8]),
    ];
    for (algorithm, expected) in cases {
        let op = Op::RngBits { algorithm, ty: TensorType::new(U32, &[expected.len()]) };
        let state = [Literal::from_slice(&[2], &[0u64; 2]).unwrap()];
        let results = run(&rng::run(&wrap(&op, &state)).unwrap(), &state);
        assert_eq!(results[0].as_slice::<u64>().unwrap(), [0, 1]);
        assert_eq!(results[1].as_slice::<u32>().unwrap(), expected);
    }
}
