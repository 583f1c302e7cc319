//! The square root of an `f64` in integers, for a processor that has only `f32`. Its compiler's helpers do the other
//! operations, but leave this one to the C library.

use wootz_vir::{Cast, Function, Isa, Machine, ModuleBuilder, Op, Scalar, Unary, Value};

pub fn calls_routine(machine: Machine, function: &Function, op: &Op, operands: &[Value]) -> bool {
    machine.isa == Isa::CortexM4
        && *op == Op::Unary(Unary::Sqrt)
        && function.ty(operands[0]).scalar == Scalar::F64
}

/// A function of one scalar. It finds a bit at a time, and rounds to nearest.
pub fn routine(machine: Machine) -> Function {
    const FRACTION: i64 = 52;
    const INFINITY: i64 = 0x7ff << FRACTION;
    const QUIET_NAN: i64 = INFINITY | 1 << (FRACTION - 1);
    let module = ModuleBuilder::new(machine);
    module.shared("root", &[Scalar::F64.into()], |b, x| {
        let bits = x[0].to_bits();
        b.return_if((bits << 1).eq(0) | bits.eq(INFINITY), x);
        b.return_if(b.index(INFINITY).lt_unsigned(bits), &[(bits | QUIET_NAN).cast(Cast::Bits, Scalar::F64)]);

        // The number is `whole` × 2^(`exponent` - 52), with 2^52 ≤ `whole` < 2^53.
        let stored = (bits >> FRACTION).max(1);
        let whole = bits - ((stored - 1) << FRACTION);
        let shift = whole.unary(Unary::CountLeadingZeros) - (63 - FRACTION);
        let exponent = stored - 1023 - shift;
        let whole = whole << (shift + (exponent & 1));

        // One more bit is found than is kept. No root lies half way, so that bit decides the rounding.
        let start = [whole << 1, b.index(0), b.index(1 << (FRACTION + 1))];
        let root = b.repeat(&start, |state| {
            let &[rest, root, bit] = state else { unreachable!("there are three") };
            let trial = (root << 1) + bit;
            let fits = trial.le(rest);
            let (rest, root) = (fits.select(rest - trial, rest), fits.select(root + bit, root));
            b.break_if(bit.eq(1), &[root]);
            vec![rest << 1, root, bit >> 1]
        })[0];
        vec![((((exponent >> 1) + 1022) << FRACTION) + ((root + 1) >> 1)).cast(Cast::Bits, Scalar::F64)]
    });
    module.finish().functions.remove(0).1
}

#[cfg(test)]
mod tests {
    use std::mem::transmute;

    use super::*;

    #[test]
    fn it_equals_the_instruction() {
        let machine = Machine::host();
        let module =
            wootz_vir::Module { machine, functions: vec![("root".into(), routine(machine))], data: vec![] };
        let image = wootz_link::link(crate::compile(&module, wootz_vir::FunctionId(0)).unwrap()).unwrap();
        let code = wootz_runtime::Code::new(&image.bytes).unwrap();
        // SAFETY: that is the routine's signature, and it is compiled for this processor.
        let root: extern "C" fn(f64) -> f64 = unsafe { transmute(code.address(image.entry)) };

        let special = [0.0, 1.0, 2.0, f64::MIN_POSITIVE, f64::MAX, f64::INFINITY, f64::NAN, 5e-324];
        let near = special.into_iter().flat_map(|x| [x, -x, x.next_up(), x.next_down()]);
        let scattered =
            (1..200_000u64).map(|n| f64::from_bits(n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (n % 24)));
        for x in near.chain(scattered) {
            let (found, expected) = (root(x), x.sqrt());
            assert!(found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan(), "{x:e}");
        }
    }
}
