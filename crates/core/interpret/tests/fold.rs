//! The constant folder gives what is known and cheap, and nothing else.

use wootz_interpret::fold::{Budget, Effort, Folder};
use wootz_ir::ElementType::I32;
use wootz_ir::{BinaryOp, Builder, Literal, Tensor, TensorType, WindowAxis, repeat};

/// What one folder knows of `x` with little effort, and then with full effort.
fn known(x: Tensor) -> [Option<i128>; 2] {
    let (mut folder, function) = (Folder::default(), x.builder().so_far());
    [Effort::Little, Effort::Full].map(|effort| folder.value(&function, x.value(), effort)?.integer_at(0))
}

#[test]
fn effort_limits_the_size_of_tensors() {
    let builder = Builder::new("main");
    let sum_below = |count| builder.iota(I32, &[count], 0).sum(&[0]);
    assert_eq!(known(sum_below(10)), [Some(45); 2]);
    assert_eq!(known(sum_below(2000)), [None, Some(1_999_000)]);
    assert_eq!(known(sum_below(1 << 30)), [None; 2]);
    assert_eq!(known(sum_below(10) + builder.parameter(TensorType::scalar(I32))), [None; 2]);
}

#[test]
fn a_vast_window_over_one_element_is_not_folded() {
    let builder = Builder::new("main");
    let sum = |size: usize| {
        let window = vec![WindowAxis { size, low: size as i64 - 1, ..WindowAxis::UNIT }];
        builder.index(I32, 7).splat(&[1]).reduce_window(BinaryOp::Add, builder.zero(I32), window).unwrap()
    };
    assert_eq!((known(sum(3)), known(sum(1 << 40))), ([Some(7); 2], [None; 2]));
}

#[test]
fn full_effort_follows_the_known_part_of_a_loop() {
    let builder = Builder::new("main");
    let state = [builder.index(I32, 1), builder.parameter(TensorType::scalar(I32))];
    let last = repeat(builder.up_to(10), &state, &[], |_, x, _| Ok(vec![x[0] * 2, x[1] + x[0]])).unwrap();
    assert_eq!((known(last[0]), known(last[1])), ([None, Some(1024)], [None; 2]));
}

#[test]
fn a_budget_runs_out_but_still_pays_for_tiny_nodes() {
    let mut budget = Budget { elements: usize::MAX, work: 250 };
    let mut negate = |count: usize| {
        let operand = Literal::from_slice(&[count], &vec![5; count]).unwrap();
        let function = Builder::function("main", &[operand.ty().clone()], |_, x| vec![-x[0]]).unwrap();
        budget.evaluate(&function, &function.nodes()[0], &[operand])?[0].integer_at(0)
    };
    assert_eq!([100, 100, 100, 64].map(&mut negate), [Some(-5), Some(-5), None, Some(-5)]);
}
