//! Nests in bands, at sizes that do not fit the cache.

use wootz_interpret::{NoHost, evaluate};
use wootz_ir::{BinaryOp, Builder, Literal, Tensor};

use crate::native::{self, Options};

/// Compiles a function of one tensor of whole numbers, which is donated, and compares it with the interpreter.
/// Returns the names of its kernels on each machine.
fn check(dims: &[usize], body: impl for<'b> FnOnce(Tensor<'b>) -> Vec<Tensor<'b>>) -> Vec<Vec<String>> {
    let mut rng = fastrand::Rng::with_seed(1);
    let elements = Vec::from_iter((0..dims.iter().product()).map(|_: usize| rng.i32(-999..999)));
    let input = [Literal::from_slice(dims, &elements).unwrap()];
    let function = Builder::function("main", &[input[0].ty().clone()], |_, x| body(x[0])).unwrap();
    let expected = evaluate(&function, &input, &mut NoHost).unwrap();
    let mut names = Vec::new();
    for machine in native::machines() {
        let options = Options { donations: vec![(0, 0)], ..Options::new(machine) };
        let compiled = native::compile(&function, &options).unwrap();
        assert!(native::run(&compiled, &input).unwrap() == expected, "{machine:?}");
        names.push(native::kernel_names(&compiled));
    }
    names
}

/// Has the shape of a softmax: each pass over a row needs a sum of the last.
fn normalise(x: Tensor) -> Tensor {
    let (last, zero) = (x.rank() - 1, x.builder().constant(Literal::from_integer(x.element(), 0)));
    let spread = |y: Tensor| y.dims().iter().enumerate().map(|pair| pair.0).collect::<Vec<_>>();
    let greatest = x.reduce(BinaryOp::Maximum, zero, &[last]);
    let shifted = (x - greatest.broadcast(&x.dims(), &spread(greatest))) / (x | 1);
    let total = shifted.sum(&[last]) % 77;
    shifted * total.broadcast(&x.dims(), &spread(total))
}

#[test]
fn passes_over_rows_are_one_kernel() {
    for dims in [&[1025, 300][..], &[67, 4999], &[3, 171, 600]] {
        for kernels in check(dims, |x| vec![normalise(x)]) {
            assert!(matches!(&kernels[..], [only] if only.contains("loops around")), "{dims:?}: {kernels:?}");
        }
    }
}

#[test]
fn a_pass_that_reads_other_rows_waits_for_them() {
    for axis in [0, 1] {
        let kernels = check(&[600, 600], |x| {
            let y = normalise(x);
            vec![normalise(y + if axis == 0 { y.reverse(&[0]) } else { y.transpose(&[1, 0]) }), y]
        });
        assert!(kernels.iter().all(|kernels| kernels.len() > 1), "{kernels:?}");
    }
}
