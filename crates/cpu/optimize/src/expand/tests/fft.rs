use wootz_ir::ElementType::{C64, C128};
use wootz_ir::{FftKind, Op};

use super::{check_close, uniform};
use crate::expand::fft;

fn check(batch: &[usize], lengths: &[usize]) {
    let rng = &mut fastrand::Rng::with_seed(1);
    for element in [C64, C128] {
        for &kind in FftKind::ALL {
            let mut dims = [batch, lengths].concat();
            if let (FftKind::RealInverse, Some(last)) = (kind, dims.last_mut()) {
                *last = *last / 2 + 1;
            }
            let element = if kind == FftKind::RealForward { element.real() } else { element };
            check_close(
                fft::run,
                &Op::Fft { kind, lengths: lengths.into() },
                &[uniform(rng, element, &dims)],
                4.0,
            );
        }
    }
}

#[test]
fn every_short_length() {
    (1..=40).for_each(|length| check(&[2], &[length]));
}

#[test]
fn longer_lengths() {
    [48, 64, 74, 97, 128, 210, 243, 256, 1000, 1024].into_iter().for_each(|length| check(&[], &[length]));
}

#[test]
fn batches_and_several_axes() {
    check(&[3, 4], &[12]);
    check(&[9], &[37]);
    check(&[], &[37, 6]);
    check(&[2], &[16, 9]);
    check(&[], &[72, 3]);
    check(&[2], &[3, 1, 4]);
    check(&[], &[4, 5, 1]);
}
