//! One program built for several sizes. Merged, it must give for each just what that one's own program does.

use fastrand::Rng;
use wootz_interpret::{NoHost, evaluate};
use wootz_ir::ElementType::{F32, I32};
use wootz_ir::bounded::merge;
use wootz_ir::{
    BinaryOp, Builder, Computation, Dims, IndexingAxes, Literal, Op, SliceAxis, Tensor, TensorType,
    WindowAxis, indices, repeat, row_major_strides,
};

/// One more tensor. What is drawn must not depend on the sizes, all of which are 3 or more at first.
fn step<'b>(rng: &mut Rng, x: Tensor<'b>, other: Tensor<'b>) -> Option<Tensor<'b>> {
    let (builder, rank) = (x.builder(), x.rank());
    let (kind, axis, flag, offset) = (rng.usize(0..12), rng.usize(0..rank), rng.bool(), rng.i64(-1..5));
    let (size, all) = (x.size(axis), Dims::from_iter(0..rank));
    let start = other.sum(&Dims::from_iter(0..other.rank())).convert(I32) % 3 + offset;
    let shorter = x.dims_with(axis, &[size.saturating_sub(2)]);
    let along = || {
        let (window, indexed) = (Dims::from_iter(0..rank), Dims::from_iter([axis]));
        Box::new(IndexingAxes { window, indexed, index_vector: 0, ..IndexingAxes::default() })
    };
    Some(match kind {
        0 => x + x.sum(&all) * size as f64,
        1 => x.transpose(&Dims::from_iter((0..rank).rev())).reshape(&x.dims()),
        2 => x.flatten().reverse(&[0]),
        3 => x.slice_axis(axis, size.saturating_sub(2)..size),
        4 => {
            let mut axes = SliceAxis::whole(&x.dims());
            axes[axis] = SliceAxis { start: size / 2, limit: size, stride: 1 + usize::from(flag) };
            x.slice(axes)
        }
        5 => x.read_range(axis, start, shorter[axis]),
        6 => builder.apply(Op::Gather { axes: along(), slice_sizes: shorter }, &[x, start.reshape(&[1])]),
        7 => {
            let combiner =
                Builder::combiner(if flag { BinaryOp::Add } else { BinaryOp::Multiply }, F32).ok()?;
            let update = x.slice(SliceAxis::whole(&shorter)) + 1.0;
            builder.apply(Op::Scatter { axes: along(), combiner }, &[x, start.reshape(&[1]), update])
        }
        8 => {
            let (mut window, reach) = (vec![WindowAxis::UNIT; rank], size.max(1) as i64 - 1);
            let (low, high) = if flag { (0, reach) } else { (reach, 0) };
            window[axis] = WindowAxis { size: size.max(1), low, high, ..WindowAxis::UNIT };
            x.reduce_window(BinaryOp::Add, x.scalar_like(0.0), window).ok()?
        }
        9 => {
            let trip = repeat(builder.up_to(size + 2), &[x], &[], |_, state, _| {
                Ok(vec![(state[0].reverse(&[axis]) + state[0].sum(&all) + size as f64) % 7.0])
            });
            trip.ok()?[0]
        }
        10 => builder.concatenate(&[x, x.positions(axis, F32), x.full_like(size as f64)], axis),
        _ => {
            let ramp =
                Literal::from_slice(&[size], &Vec::from_iter((0..size).map(|at| (at * at % 7) as f32)))
                    .ok()?;
            x * builder.constant(ramp).broadcast(&x.dims(), &[axis])
        }
    })
}

fn generate(seed: u64, sizes: [usize; 2]) -> Computation {
    let mut rng = Rng::with_seed(seed);
    let mut shape =
        || Dims::from_iter((0..rng.usize(1..4)).map(|_| [sizes[0], sizes[1], 3][rng.usize(0..3)]));
    let types = [shape(), shape()].map(|dims| TensorType::new(F32, &dims));
    let function = Builder::function("instance", &types, |_, x| {
        let mut pool = x.to_vec();
        for _ in 0..4 {
            let [x, other] = [(); 2].map(|()| pool[rng.usize(0..pool.len())]);
            // Small integers keep every sum exact.
            pool.extend(step(&mut rng, x, other).map(|new| new % 5.0 + 0.0));
        }
        pool
    });
    function.unwrap()
}

/// The start of `x` along each axis, with NaN where it has no element.
fn resized(x: &Literal, dims: &[usize]) -> Literal {
    let (own, elements) = (&x.ty().dims, x.as_slice::<f32>().unwrap());
    let element = |index: Dims| match index.iter().zip(own).all(|(at, size)| at < size) {
        true => {
            elements[index.iter().zip(row_major_strides(own)).map(|(at, stride)| at * stride).sum::<usize>()]
        }
        false => f32::NAN,
    };
    Literal::from_slice(dims, &Vec::from_iter(indices(dims).map(element))).unwrap()
}

#[test]
fn a_merged_program_gives_the_results_of_each_instance() {
    let (seeds, mut merges) = (super::seeds(150, 20_000), 0);
    for seed in seeds.clone() {
        let instances = [[3, 4], [5, 3], [4, 6], [6, 6]].map(|sizes| generate(seed, sizes));
        let Ok(merged) = merge(&instances) else { continue };
        merges += 1;
        let mut rng = Rng::with_seed(seed);
        for (which, instance) in instances.iter().enumerate() {
            let draw = |ty: TensorType| {
                Literal::from_slice(
                    &ty.dims,
                    &Vec::from_iter((0..ty.count()).map(|_| f32::from(rng.i8(-4..5)))),
                )
                .unwrap()
            };
            let arguments = Vec::from_iter(instance.types(instance.parameters()).into_iter().map(draw));
            let padded =
                arguments.iter().zip(merged.parameters()).map(|(x, &room)| resized(x, &merged.ty(room).dims));
            let padded = Vec::from_iter(padded.chain([Literal::scalar(which as i32)]));
            let expected = evaluate(instance, &arguments, &mut NoHost).unwrap();
            for (found, expected) in evaluate(&merged, &padded, &mut NoHost).unwrap().iter().zip(expected) {
                let text = || wootz_stablehlo::print(instance);
                assert_eq!(resized(found, &expected.ty().dims), expected, "WOOTZ_SEED={seed}\n{}", text());
            }
        }
    }
    assert!(merges >= (seeds.end - seeds.start) * 3 / 4, "most programs merge, but only {merges} did");
}
