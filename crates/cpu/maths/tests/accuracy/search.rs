//! An exhaustive search of `f32`. It only nominates arguments: the independent reference judges them.

use wootz_jit::Jit;
use wootz_maths::{Function, Linkage, apply};
use wootz_vir::Scalar::{F32, F64, I32};
use wootz_vir::{Cast, Effort, Isa, Machine};

use crate::Arguments;

/// For each binade from 2^-26 to where `function` stops changing its method, the arguments on which the
/// `F32` and `F64` versions differ most.
pub fn hardest_arguments(function: Function, isa: Isa) -> Vec<Arguments> {
    let lanes = Machine::of(isa).vector_bytes / 4;
    let jit = Jit::kernel(isa, Effort::Full, 2, |b, pointers| {
        let first = pointers[0].load(I32) + b.constant_lanes(I32, 0..lanes as u64);
        let initial = [first, b.float(F64.lanes(lanes), 0.0), first];
        let last = b.counted(b.index(0)..b.index(1 << 23), lanes as i64, &initial, |_, state| {
            let (bits, worst, hardest) = (state[0], state[1], state[2]);
            let x = bits.cast(Cast::Bits, F32);
            let [single, double] = [F32, F64].map(|to| {
                apply(function, &[x.cast(Cast::Signed, to)], Linkage::Inline).cast(Cast::Signed, F64)
            });
            let binade =
                (double.to_bits() & 0x7ff << 52).cast(Cast::Bits, F64).max(f64::from(f32::MIN_POSITIVE));
            let error = (single - double).abs() / binade;
            let is_worse = error.gt(worst) & error.lt(f64::INFINITY);
            vec![bits + lanes as i64, is_worse.select(error, worst), is_worse.select(bits, hardest)]
        });
        pointers[1].store(last[2]);
    });
    let end = if matches!(function, Function::Sin | Function::Cos | Function::Tan) { 20 } else { 8 };
    let search = |mut first: f32| {
        let mut hardest = vec![0f32; lanes];
        // SAFETY: the kernel reads one float and writes one for each lane.
        unsafe { jit.run(&[(&raw mut first).cast(), hardest.as_mut_ptr().cast()]) };
        hardest
    };
    let binades = (-26..end).flat_map(|power| [2f32.powi(power), -(2f32.powi(power))]);
    binades.flat_map(search).map(|x| [x.into(), 0.0, 0.0]).collect()
}
