//! Where a program without loops looks at the cancel flag.

use wootz_compile::Stages;
use wootz_ir::ElementType::F32;
use wootz_ir::{Builder, Tensor, TensorType};
use wootz_plan::Step;

use crate::native::{self, Options};

/// The steps of a function of two matrices: `k` for a kernel, and `?` for a poll.
fn outline(
    side: usize,
    options: Options,
    body: impl for<'b> FnOnce(&[Tensor<'b>]) -> Vec<Tensor<'b>>,
) -> String {
    let function = Builder::function("main", &vec![TensorType::new(F32, &[side, side]); 2], |_, x| body(x));
    let plan = Stages::new(&function.unwrap(), &options).unwrap().plan;
    assert!(!plan.interface.cancelling_may_spoil);
    let letter = |step: &Step| match step {
        Step::Kernel { .. } => Some('k'),
        Step::Poll => Some('?'),
        _ => None,
    };
    plan.entry.steps.iter().filter_map(letter).collect()
}

fn cubed(x: Tensor) -> Tensor {
    x.matmul(x).matmul(x)
}

#[test]
fn only_large_kernels_have_polls_between_them() {
    assert_eq!(outline(512, native::options(), |x| vec![cubed(cubed(x[0]))]), "k?k?k?k");
    assert_eq!(outline(32, native::options(), |x| vec![cubed(cubed(x[0]))]), "kkkk");
}

#[test]
fn none_follows_the_first_write_to_a_donated_parameter() {
    let steps = outline(512, Options { donations: vec![(0, 0)], ..native::options() }, |x| {
        let updated = x[0] + cubed(x[1]);
        vec![updated, cubed(updated)]
    });
    // The second product adds its sums to the parameter.
    assert_eq!(steps, "k?kkk");
}
