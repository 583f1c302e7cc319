//! The generated Fourier transforms, in each way that their lanes can lie.

use wootz_interpret::{NoHost, evaluate};
use wootz_ir::{Builder, ElementType, Literal, Op, TensorType};

use crate::native::{self, Options};

/// Transforms the middle axis of each shape, on each machine, to within three roundings of the interpreter's norm.
fn check(shapes: &[[usize; 3]]) {
    let mut rng = fastrand::Rng::with_seed(1);
    let argument = |(at, dims): (usize, &[usize; 3])| {
        let element = [ElementType::F32, ElementType::F64][at % 2];
        Literal::build(TensorType::new(element, &[&dims[..], &[2]].concat()), |bytes| {
            for slot in bytes.chunks_mut(element.bytes()) {
                slot.copy_from_slice(Literal::from_f64(element, rng.f64() - 0.5).bytes());
            }
        })
        .unwrap()
    };
    let arguments = Vec::from_iter(shapes.iter().enumerate().map(argument));
    let types = Vec::from_iter(arguments.iter().map(|argument| argument.ty().clone()));
    let function = Builder::function("main", &types, |_, x| {
        x.iter().enumerate().map(|(at, x)| x.apply(Op::Dft { axis: 1, inverse: at % 3 == 1 })).collect()
    })
    .unwrap();
    let expected = evaluate(&function, &arguments, &mut NoHost).unwrap();
    for machine in native::machines() {
        let compiled = native::compile(&function, &Options::new(machine)).unwrap();
        for (actual, expected) in native::run(&compiled, &arguments).unwrap().iter().zip(&expected) {
            let pairs =
                (0..expected.ty().count()).map(|at| [actual, expected].map(|x| x.float_at(at).unwrap()));
            let (error, norm) =
                pairs.fold((0f64, 0f64), |(error, norm), [a, b]| (error.hypot(a - b), norm.hypot(b)));
            let ulps =
                error / norm * 2f64.powi(expected.ty().element.float_format().unwrap().mantissa_bits as i32);
            assert!(ulps <= 3.0, "{} on {machine:?} is off by {ulps} ulps", expected.ty());
        }
    }
}

#[test]
fn every_radix() {
    check(&[2, 3, 4, 5, 7, 8, 16, 9, 11, 13, 17, 19, 23, 29, 31, 62, 75, 512].map(|length| [19, length, 1]));
}

#[test]
fn columns() {
    check(&[[1, 24, 32], [3, 24, 16], [2, 10, 19], [3, 45, 7], [9, 12, 3], [5, 6, 2], [1, 700, 17]]);
}

#[test]
fn few_or_long_transforms_take_two_passes() {
    check(&[[1, 32, 1], [1, 35, 1], [2, 961, 1], [1, 1000, 2], [3, 8190, 1], [1, 6250, 3], [1, 1 << 15, 1]]);
}
