//! Programs with bounded axes. Each is built twice: on buffers that hold NaNs past their lengths, and on tensors of
//! just those lengths. Once its bounds are removed, the first must give the results of the second.

use fastrand::Rng;
use wootz_engine::Array;
use wootz_interpret::{NoHost, evaluate};
use wootz_ir::ElementType::{F32, I32};
use wootz_ir::bounded::{self, Unbounded};
use wootz_ir::{
    BinaryOp, Builder, Computation, Convolution, ConvolutionAxes, Dims, DotAxes, Extent, Literal, Op,
    PadAxis, SliceAxis, Tensor, TensorType, Value, WindowAxis, element_count, indices, repeat,
};

use crate::native;

/// One tensor in both programs.
#[derive(Clone, Copy)]
struct Twin<'b> {
    exact: Tensor<'b>,
    padded: Tensor<'b>,
}

impl<'b> Twin<'b> {
    fn map(self, step: impl Fn(Tensor<'b>) -> Tensor<'b>) -> Self {
        Self { exact: step(self.exact), padded: step(self.padded) }
    }

    fn zip(self, other: Self, step: impl Fn(Tensor<'b>, Tensor<'b>) -> Tensor<'b>) -> Self {
        Self { exact: step(self.exact, other.exact), padded: step(self.padded, other.padded) }
    }

    fn sizes(self) -> Vec<(usize, usize)> {
        self.exact.dims().into_iter().zip(self.padded.dims()).collect()
    }
}

/// A start that depends on data, and is often out of range.
fn start(x: Tensor<'_>, offset: i64) -> Tensor<'_> {
    x.sum(&Dims::from_iter(0..x.rank())).convert(I32) % 4 + offset
}

fn window(rng: &mut Rng) -> WindowAxis {
    let (size, stride, low, high) = (rng.usize(1..4), rng.usize(1..3), rng.i64(0..3), rng.i64(0..3));
    WindowAxis { size, stride, low, high, base_dilation: rng.usize(1..3), window_dilation: rng.usize(1..3) }
}

/// One more tensor, made from those in `pool`, unless the step that is drawn does not suit them.
fn step<'b>(rng: &mut Rng, pool: &[Twin<'b>]) -> Option<Twin<'b>> {
    let (x, other) = (*rng.choice(pool)?, *rng.choice(pool)?);
    let (rank, axis) = (x.exact.rank(), rng.choice(0..x.exact.rank())?);
    let (length, bound) = x.sizes()[axis];
    let alike = rng.choice(Vec::from_iter(pool.iter().copied().filter(|y| y.sizes() == x.sizes())))?;
    let mut order = Dims::from_iter(0..rank);
    rng.shuffle(&mut order);
    let (flag, small, offset) = (rng.bool(), rng.usize(1..4), rng.i64(-1..4));
    let with_axis =
        |own: WindowAxis| Vec::from_iter((0..rank).map(|at| if at == axis { own } else { WindowAxis::UNIT }));
    Some(match rng.usize(0..24) {
        0 => x.zip(alike, |a, b| a.lt(b).select(a * b, a + a.positions(axis, F32))),
        1 => x.map(|x| x.transpose(&order)),
        2 => x.map(|x| x.broadcast(&[&[small + 1], &x.dims()[..]].concat(), &Dims::from_iter(1..=rank))),
        3 => x.map(|x| x.sum(&order[..small.min(rank)])),
        4 => x.map(|x| x.reduce(BinaryOp::Maximum, x.scalar_like(-9.0), &[axis])),
        5 => x.map(|x| x.reverse(&order[..small.min(rank)])),
        6 if axis + 1 < rank => x.map(|x| x.regroup(axis..axis + 2, &[x.size(axis) * x.size(axis + 1)])),
        7 => {
            let size =
                |&axis: &usize| Extent { bound: x.padded.size(axis), length: Some(x.padded.length(axis)) };
            let shape = Vec::from_iter(order.iter().map(size));
            let exact = x.exact.reshape(&wootz_ir::pick(&x.exact.dims(), &order));
            Twin { exact, padded: x.padded.flatten().without_lengths().unflatten(&shape) }
        }
        8 => {
            let (first, limit) = (rng.usize(0..bound), rng.usize(0..=bound));
            x.map(|x| {
                let (mut axes, size) = (SliceAxis::whole(&x.dims()), x.size(axis));
                axes[axis] =
                    SliceAxis { start: first.min(size), limit: limit.max(first).min(size), stride: small };
                x.slice(axes)
            })
        }
        9 => {
            let own = PadAxis { low: offset.max(0), high: rng.i64(0..3), interior: rng.usize(0..2) };
            x.map(|x| {
                x.pad(
                    x.scalar_like(3.0),
                    (0..rank).map(|at| if at == axis { own } else { PadAxis::default() }),
                )
            })
        }
        10 => {
            let suits = |y: &Twin| {
                y.exact.rank() == rank && (0..rank).all(|at| at == axis || y.sizes()[at] == x.sizes()[at])
            };
            let y = rng.choice(Vec::from_iter(pool.iter().copied().filter(suits)))?;
            x.zip(y, |a, b| a.builder().concatenate(&[a, b, a], axis))
        }
        11 => x.map(|x| {
            let combiner = Builder::combiner(BinaryOp::Add, F32).unwrap();
            x.builder().apply(Op::Scan { axis, reverse: flag, combiner }, &[x, x.scalar_like(0.0)])
        }),
        12 => x.zip(alike, |keys, payload| {
            let comparator = Builder::scalar_function("order", &[F32; 4], |_, x| {
                vec![if flag { x[0].lt(x[1]) } else { x[0].gt(x[1]) }]
            });
            let sorted = keys
                .builder()
                .apply_many(Op::Sort { axis, comparator: comparator.unwrap() }, &[keys, payload])
                .unwrap();
            sorted[0] + sorted[1] * 2.0
        }),
        13 => x.map(|x| {
            let best = x.builder().apply_many(Op::TopK { k: x.size(rank - 1).min(small + 1) }, &[x]).unwrap();
            best[0] + best[1].convert(F32)
        }),
        14 => {
            let window = with_axis(window(rng));
            x.map(|x| x.reduce_window(BinaryOp::Add, x.scalar_like(0.0), window.clone()).unwrap())
        }
        15 if small <= length && small < bound => {
            x.zip(other, |x, y| x.read_range(axis, start(y, offset), small))
        }
        16 => {
            let part = alike.map(|y| y.slice_axis(axis, small.min(y.size(axis))..y.size(axis)));
            let update = |x: Tensor<'b>, part, y| x.write_range(axis, start(y, offset), part);
            Twin {
                exact: update(x.exact, part.exact, other.exact),
                padded: update(x.padded, part.padded, other.padded),
            }
        }
        17 if length > 0 => x.zip(other, |x, y| x.take(axis, y.convert(I32) + offset)),
        18 if rank == 1 || axis == 0 => x.map(|x| {
            let indices = x.sum(&Dims::from_iter(1..rank)).convert(I32) % 5;
            x.add_at(0, indices, small + 1).unwrap()
        }),
        19 => {
            let shared = other.sizes().iter().position(|&sizes| sizes == (length, bound))?;
            let axes = DotAxes {
                lhs_contracted: [axis][..].into(),
                rhs_contracted: [shared][..].into(),
                ..DotAxes::default()
            };
            let batch = DotAxes {
                lhs_batch: axes.lhs_contracted.clone(),
                rhs_batch: axes.rhs_contracted.clone(),
                ..DotAxes::default()
            };
            x.zip(other, |a, b| a.dot_general(b, if flag { batch.clone() } else { axes.clone() }))
        }
        20 if rank == 3 => {
            let (roles, window) =
                (ConvolutionAxes { batch: 0, feature: 2, spatial: [1][..].into() }, window(rng));
            let [input, kernel, output] = [(); 3].map(|()| roles.clone());
            let convolution = Convolution {
                input,
                kernel,
                output,
                window: vec![window],
                feature_groups: 1,
                batch_groups: 1,
                result: F32,
            };
            x.map(|x| {
                let weights = x.sum(&[1]).broadcast(&x.dims_with(1, &[window.size]), &[0, 2]) % 3.0;
                x.builder().apply(Op::Convolution(convolution.clone().into()), &[x, weights])
            })
        }
        // The state starts with no length, and gets one from the body.
        21 => x.zip(alike, |x, y| {
            let body = repeat(x.builder().up_to(small), &[x.full_like(1.0)], &[x, y], |_, state, given| {
                let mixed = (state[0] + given[0]).reverse(&[axis]);
                Ok(vec![(mixed + given[1] + mixed.sum(&order)) % 5.0])
            });
            body.unwrap()[0]
        }),
        22 => x.zip(alike, |x, y| {
            let branch = |flips: bool| {
                Builder::function("branch", &[x.ty(), y.ty()], |_, p| {
                    vec![if flips { p[0].reverse(&[axis]) } else { p[1] * p[0].sum(&order) }]
                })
            };
            let branches = vec![branch(flag).unwrap(), branch(!flag).unwrap()];
            x.builder().apply(Op::Case { branches }, &[start(y, 0) % 2, x, y])
        }),
        23 => {
            let exact = x.exact + length as f64;
            let callee = Builder::function("longer", &[x.padded.ty()], |_, p| {
                vec![p[0] + p[0].length(axis).convert(F32)]
            });
            Twin { exact, padded: x.padded.apply(Op::Call(callee.unwrap())) }
        }
        _ => return None,
    })
}

struct Programs {
    padded: Unbounded,
    arguments: Vec<Literal>,
    expected: Vec<Literal>,
}

fn generate(seed: u64) -> Programs {
    let (mut rng, builders) = (Rng::with_seed(seed), [Builder::new("exact"), Builder::new("padded")]);
    // Few sizes, so that tensors often suit each other.
    let sizes = [(); 3].map(|()| {
        let bound = if rng.usize(0..6) == 0 { rng.usize(17..70) } else { rng.usize(2..7) };
        if rng.usize(0..4) == 0 { (None, bound) } else { (Some(rng.usize(0..=bound)), bound) }
    });
    let (mut pool, mut arguments, mut given) = (Vec::new(), [Vec::new(), Vec::new()], Vec::new());
    while pool.len() < 3 {
        let shape = Vec::from_iter((0..rng.usize(1..4)).map(|_| sizes[rng.usize(0..3)]));
        let (lengths, bounds): (Dims, Dims) =
            shape.iter().map(|&(length, bound)| (length.unwrap_or(bound), bound)).unzip();
        if element_count(&bounds) > 500 {
            continue;
        }
        let element = |index: Dims| {
            if index.iter().zip(&lengths).all(|(a, b)| a < b) { f32::from(rng.i8(-4..5)) } else { f32::NAN }
        };
        let buffer = Vec::from_iter(indices(&bounds).map(element));
        arguments[0].push(
            Literal::from_slice(&lengths, &Vec::from_iter(buffer.iter().copied().filter(|x| !x.is_nan())))
                .unwrap(),
        );
        let position = arguments[1].len();
        arguments[1].push(Literal::from_slice(&bounds, &buffer).unwrap());
        let exact = builders[0].parameter(TensorType::new(F32, &lengths));
        let mut padded = builders[1].parameter(TensorType::new(F32, &bounds));
        // A length is set by the program, or comes with its parameter.
        for (axis, length) in
            shape.iter().enumerate().filter_map(|(axis, size)| Some((axis, Literal::scalar(size.0? as i32))))
        {
            if rng.bool() {
                padded = padded.with_length(axis, builders[1].parameter(length.ty().clone()));
                arguments[1].push(length);
            } else {
                given.push(((position, axis), length));
            }
        }
        pool.push(Twin { exact, padded });
    }
    let mut results = Vec::new();
    for _ in 0..14 {
        // Small integers keep every sum exact, and a NaN survives the remainder.
        let Some(new) = step(&mut rng, &pool).map(|new| new.map(|x| x % 5.0 + 0.0)) else { continue };
        if new.padded.ty().count() <= 2000 {
            results.push(new);
            pool.extend(new.padded.dims().iter().all(|&bound| bound > 1).then_some(new));
        }
    }
    let (exact, padded): (Vec<Value>, Vec<Value>) =
        results.iter().map(|x| (x.exact.value(), x.padded.value())).unzip();
    let ([exact_builder, padded_builder], [exact_arguments, mut arguments]) = (builders, arguments);
    let finished = |builder: Builder, results| -> Computation { builder.finish(results).unwrap() };
    let (places, lengths): (Vec<_>, Vec<_>) = given.into_iter().unzip();
    arguments.extend(lengths);
    Programs {
        padded: bounded::remove(&finished(padded_builder, &padded), &places).unwrap(),
        arguments,
        expected: evaluate(&finished(exact_builder, &exact), &exact_arguments, &mut NoHost).unwrap(),
    }
}

fn check(quick: u64, long: u64, run: impl Fn(&Computation, &[Literal]) -> Vec<Literal>) {
    let (mut cropped, seeds) = (0, super::seeds(quick, long));
    for seed in seeds.clone() {
        let Programs { padded: Unbounded { computation, lengths }, arguments, expected } = generate(seed);
        let mut results =
            Vec::from_iter(run(&computation, &arguments).iter().map(|x| Array::from_literal(x).unwrap()));
        for (length, (result, axis)) in results.split_off(expected.len()).iter().zip(lengths) {
            let bound = results[result].ty.dims[axis];
            results[result] = results[result].clone().cropped(axis, length).unwrap();
            cropped += u64::from(results[result].ty.dims[axis] < bound);
        }
        for (position, (actual, expected)) in results.iter().zip(expected).enumerate() {
            let text = || wootz_stablehlo::print(&computation);
            assert_eq!(
                actual.to_literal().unwrap(),
                expected,
                "WOOTZ_SEED={seed}, result {position} of\n{}",
                text()
            );
        }
    }
    assert!(
        cropped >= (seeds.end - seeds.start) / 2,
        "most programs have results that are shorter than their bounds"
    );
}

#[test]
fn nothing_past_a_length_reaches_an_interpreted_result() {
    check(1000, 100_000, |function, arguments| evaluate(function, arguments, &mut NoHost).unwrap());
}

#[test]
fn nothing_past_a_length_reaches_a_compiled_result() {
    check(60, 10_000, |function, arguments| {
        native::run(&native::compile(function, &native::options()).unwrap(), arguments).unwrap()
    });
}
