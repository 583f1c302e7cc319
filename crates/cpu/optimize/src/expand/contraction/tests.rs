use fastrand::Rng;
use wootz_interpret::{NoHost, evaluate};
use wootz_ir::{Builder, ConvolutionAxes, ElementType, Literal};

use super::*;

/// Expands `op` on `i8` and `i16` operands of the given shapes, and checks it against the interpreter.
fn check(op: Op, shapes: [&[usize]; 2], rng: &mut Rng) -> Computation {
    let count = |dims: &[usize]| 0..dims.iter().product();
    let lhs: Vec<_> = count(shapes[0]).map(|_: usize| rng.i8(..)).collect();
    let rhs: Vec<_> = count(shapes[1]).map(|_: usize| rng.i16(..)).collect();
    let arguments =
        [Literal::from_slice(shapes[0], &lhs).unwrap(), Literal::from_slice(shapes[1], &rhs).unwrap()];
    let types = arguments.each_ref().map(|argument| argument.ty().clone());
    let original = Builder::function("f", &types, |b, operands| vec![b.apply(op.clone(), operands)]).unwrap();
    let expanded = run(&original, &Options::default())
        .unwrap_or_else(|error| panic!("{error} for {op:?} on {shapes:?}"));
    let [expected, found] = [&original, &expanded].map(|f| evaluate(f, &arguments, &mut NoHost).unwrap());
    assert_eq!(found, expected, "{op:?} on {shapes:?}");
    for node in expanded.nodes().iter().filter(|node| matches!(node.op, Op::Dot { .. } | Op::Convolution(_)))
    {
        assert!(node.operands.iter().all(|&operand| expanded.ty(operand).element == ElementType::I32));
        if let Op::Convolution(convolution) = &node.op {
            assert!(
                convolution.window.iter().all(|axis| (axis.low, axis.high, axis.base_dilation) == (0, 0, 1))
            );
        }
    }
    expanded
}

fn check_convolution(window: Vec<WindowAxis>, sizes: &[usize], rng: &mut Rng) -> Computation {
    let (feature_groups, batch_groups) = [(1, 1), (2, 1), (1, 2)][rng.usize(..3)];
    let mut lay_out = |batch: usize, feature: usize, spatial: &[usize]| {
        let mut order: Vec<_> = (0..spatial.len() + 2).collect();
        rng.shuffle(&mut order);
        let mut dims = order.clone();
        order.iter().zip([batch, feature].iter().chain(spatial)).for_each(|(&axis, &size)| dims[axis] = size);
        (ConvolutionAxes { batch: order[0], feature: order[1], spatial: order[2..].into() }, dims)
    };
    let (input, input_dims) = lay_out(2, 2 * feature_groups, sizes);
    let (kernel, kernel_dims) = lay_out(2, 2, &window.iter().map(|axis| axis.size).collect::<Vec<_>>());
    let ((output, _), result) = (lay_out(0, 0, sizes), ElementType::I32);
    let op = Convolution { input, kernel, output, window, feature_groups, batch_groups, result };
    check(Op::Convolution(Box::new(op)), [&input_dims, &kernel_dims], rng)
}

fn count(function: &Computation, wanted: impl Fn(&Op) -> bool) -> usize {
    function.nodes().iter().filter(|node| wanted(&node.op)).count()
}

#[test]
fn random_convolutions_keep_their_values() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..600 {
        let sizes: Vec<_> = (0..rng.usize(0..3)).map(|_| rng.usize(0..7)).collect();
        let axis = |_| WindowAxis {
            size: rng.usize(1..5),
            stride: rng.usize(1..5),
            low: rng.i64(-4..7),
            high: rng.i64(-4..7),
            base_dilation: rng.usize(1..5),
            window_dilation: rng.usize(1..4),
        };
        check_convolution(sizes.iter().map(axis).collect(), &sizes, rng);
    }
}

#[test]
fn a_transposed_convolution_multiplies_no_holes() {
    let window = WindowAxis { size: 3, low: 2, high: 1, base_dilation: 2, ..WindowAxis::UNIT };
    let expanded = check_convolution(vec![window; 2], &[4, 5], &mut Rng::with_seed(2));
    assert_eq!(count(&expanded, |op| matches!(op, Op::Convolution(_))), 4);
    assert_eq!(count(&expanded, |op| matches!(op, Op::Pad(_))), 1);
    assert_eq!(
        count(&expanded, |op| matches!(op, Op::Pad(axes) if axes.iter().any(|axis| axis.interior > 0))),
        0
    );
}

#[test]
fn a_wide_dilation_makes_few_convolutions() {
    let window = WindowAxis { size: 10, base_dilation: 9, ..WindowAxis::UNIT };
    let expanded = check_convolution(vec![window; 2], &[3, 3], &mut Rng::with_seed(3));
    assert_eq!(count(&expanded, |op| matches!(op, Op::Convolution(_))), 9);
}

#[test]
fn a_dot_with_one_term_is_a_product() {
    let rng = &mut Rng::with_seed(4);
    let mut dots = |axes: [&[usize]; 4], shapes| {
        let [lhs_batch, rhs_batch, lhs_contracted, rhs_contracted] = axes.map(Dims::from);
        let axes = Box::new(DotAxes { lhs_batch, rhs_batch, lhs_contracted, rhs_contracted });
        count(&check(Op::Dot { axes, result: ElementType::I32 }, shapes, rng), |op| {
            matches!(op, Op::Dot { .. })
        })
    };
    assert_eq!(dots([&[], &[], &[], &[]], [&[], &[3]]), 0);
    assert_eq!(dots([&[2, 0], &[0, 2], &[], &[]], [&[2, 3, 4], &[4, 5, 2]]), 0);
    assert_eq!(dots([&[2], &[1], &[0], &[2]], [&[1, 3, 4], &[5, 4, 1]]), 0);
    assert_eq!(dots([&[], &[], &[1], &[0]], [&[2, 3], &[3, 4]]), 1);
}

/// The elements are the largest of their types, but for a few. The machine multiplies only bytes of mixed signs.
#[test]
fn bytes_multiply_exactly_in_words() {
    use ElementType::{I4, I8, I32, I64, U8};
    let cases = [
        ([(I8, -128), (I8, -128)], I32, [1, 100], I32),
        ([(I8, -128), (I8, 127)], I64, [2, 50], I32),
        ([(U8, 255), (I8, -128)], I32, [3, 40], I32),
        ([(U8, 255), (U8, 255)], I8, [1, 300], I32),
        ([(I4, -8), (U8, 255)], I32, [20, 1], I32),
        ([(U8, 255), (U8, 255)], I64, [3, 12_000], I64),
    ];
    let options = Options { machine: Machine::invented(Machine::host().isa), ..Options::default() };
    for (operands, result, [inner, outer], sums) in cases {
        let arguments = operands.map(|(element, largest)| {
            let value =
                |at: usize| Literal::from_integer(element, if at % 97 == 5 { 1 } else { largest }).bytes()[0];
            let bytes = Vec::from_iter((0..8 * outer * inner).map(value));
            Literal::from_bytes(TensorType::new(element, &[outer, 8, inner]), &bytes).unwrap()
        });
        let contracted = Dims::from_slice(&[2, 0]);
        let axes =
            DotAxes { lhs_contracted: contracted.clone(), rhs_contracted: contracted, ..DotAxes::default() };
        let types = arguments.each_ref().map(|argument| argument.ty().clone());
        let op = Op::Dot { axes: Box::new(axes), result };
        let original = Builder::function("f", &types, |b, x| vec![b.apply(op, x)]).unwrap();
        let expanded = run(&original, &options).unwrap();
        assert_eq!(
            count(&expanded, |op| matches!(op, Op::Dot { result, .. } if *result == sums)),
            1,
            "{types:?}"
        );
        let [expected, found] = [&original, &expanded].map(|f| evaluate(f, &arguments, &mut NoHost).unwrap());
        assert_eq!(found, expected, "{types:?}");
    }
}
