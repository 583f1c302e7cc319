//! Random collectives, compiled and run on threads, against the interpreter.

use wootz::Engine;
use wootz_engine::{Connections, Executable, Peer, on_devices};
use wootz_ir::{Builder, Collective, Computation, ElementType, Groups, Literal, Op, Tensor, TensorType};
use wootz_optimize::{Options, optimize};

use crate::native;

const ELEMENTS: [ElementType; 7] = [
    ElementType::F32,
    ElementType::I8,
    ElementType::Bf16,
    ElementType::F64,
    ElementType::C64,
    ElementType::U64,
    ElementType::I4,
];

/// The order of its terms shows in every type.
fn combiner(element: ElementType) -> Computation {
    Builder::scalar_function("combiner", &[element; 2], |_, p| vec![p[0] + p[0] - p[1]]).unwrap()
}

fn groups(rng: &mut fastrand::Rng, devices: usize, size: usize) -> Groups {
    let mut ranks = Vec::from_iter(0..devices);
    rng.shuffle(&mut ranks);
    ranks.chunks(size).map(Box::from).collect()
}

fn collective<'b>(rng: &mut fastrand::Rng, devices: usize, x: Tensor<'b>) -> Tensor<'b> {
    let size =
        rng.choice((1..=devices).filter(|&size| devices.is_multiple_of(size)).collect::<Vec<_>>()).unwrap();
    let (even, any_size, combiner) =
        (groups(rng, devices, size), rng.usize(1..=devices), combiner(x.element()));
    let addition = Builder::scalar_function("add", &[x.element(); 2], |_, p| vec![p[0] + p[1]]).unwrap();
    let combiner = if rng.bool() { addition } else { combiner };
    let (uneven, some): (_, Groups) =
        (groups(rng, devices, any_size), even[rng.usize(..even.len())..].into());
    let op = match rng.usize(..6) {
        0 => Collective::AllReduce { groups: uneven, combiner },
        1 => Collective::ReduceScatter { groups: even, axis: 1, combiner },
        2 => Collective::AllGather { groups: some, axis: rng.usize(..3) },
        3 => Collective::AllToAll { groups: some, split_axis: 1, concat_axis: rng.usize(..3) },
        4 => Collective::Broadcast { groups: uneven },
        _ => Collective::Permute {
            pairs: some.iter().flatten().map(|&to| (rng.usize(..devices), to)).collect(),
        },
    };
    x.apply(Op::Collective(op.into()))
}

fn run(
    function: &Computation,
    arguments: &[Vec<Literal>],
    engine: Engine,
) -> wootz_engine::Result<Vec<Vec<Literal>>> {
    let executable = match engine {
        Engine::Interpreter => Executable::interpreted(function),
        _ => native::compile(function, &native::options()),
    };
    on_devices(&vec![&executable.unwrap(); arguments.len()], |executable, peer: &Peer| {
        executable
            .run_literals(&arguments[peer.rank()], Connections { peer: Some(peer), ..native::threads() })
    })
}

fn small_integers(rng: &mut fastrand::Rng, dims: &[usize]) -> Vec<Literal> {
    let values = Vec::from_iter((0..dims.iter().product()).map(|_| rng.i32(1..7)));
    vec![Literal::from_slice(dims, &values).unwrap()]
}

#[test]
fn random_collectives_agree_with_the_interpreter() {
    for seed in 0..100 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let devices = [2, 3, 4, 6][rng.usize(..4)];
        let dims = [[0, 1, 3, 2_001][rng.usize(..4)], devices, rng.usize(1..3)];
        let element = ELEMENTS[rng.usize(..ELEMENTS.len())];
        let function = Builder::function("main", &[TensorType::new(ElementType::I32, &dims)], |b, p| {
            let x = (p[0] + b.apply(Op::Rank, &[]).convert(ElementType::I32).splat(&dims)).convert(element);
            let first = [(); 3].map(|()| collective(rng, devices, x));
            let same_shape = first.iter().find(|result| result.dims() == x.dims()).unwrap_or(&x);
            [&first[..], &[collective(rng, devices, *same_shape + x)]].concat()
        });
        let (function, arguments) =
            (function.unwrap(), Vec::from_iter((0..devices).map(|_| small_integers(rng, &dims))));
        let [native, interpreted] =
            [Engine::Native, Engine::Interpreter].map(|engine| run(&function, &arguments, engine));
        assert!(
            native.unwrap() == interpreted.unwrap(),
            "seed {seed}:\n{}",
            wootz_stablehlo::print(&function)
        );
    }
}

fn sum(x: Tensor, devices: usize) -> Tensor {
    let (groups, combiner) = ([(0..devices).collect()].into(), combiner(x.element()));
    x.apply(Op::Collective(Collective::AllReduce { groups, combiner }.into()))
}

#[test]
fn a_hundred_devices_combine_in_order() {
    let function = Builder::function("main", &[], |b, _| {
        vec![sum(b.apply(Op::Rank, &[]).convert(ElementType::U64), 100)]
    });
    let expected = (1..100u64).fold(0u64, |total, rank| total.wrapping_mul(2).wrapping_sub(rank));
    let results = run(&function.unwrap(), &vec![Vec::new(); 100], Engine::Native).unwrap();
    assert_eq!(results, vec![vec![Literal::scalar(expected)]; 100]);
}

#[test]
fn independent_all_reduces_share_one_exchange() {
    let function = Builder::function("main", &[TensorType::new(ElementType::F32, &[5])], |_, p| {
        let first = sum(p[0], 2);
        vec![
            sum(first.exp(), 2),
            sum(p[0] * 2.0, 2),
            sum(p[0].convert(ElementType::I32), 2),
            sum(first * 3.0, 2),
        ]
    });
    let optimised = optimize(&function.unwrap(), &Options::default()).unwrap();
    let exchanges = optimised.nodes().iter().filter(|node| matches!(node.op, Op::Exchange(_)));
    assert_eq!(Vec::from_iter(exchanges.map(|node| node.operands.len())), [3, 2]);
}

#[test]
fn a_failed_check_on_one_device_releases_the_others() {
    let function = Builder::function("main", &[], |b, _| {
        let rank = b.apply(Op::Rank, &[]);
        b.apply_many(
            Op::Check { message: "not the first".into() },
            &[rank.ne(b.constant(Literal::scalar(0u32)))],
        )
        .unwrap();
        vec![sum(rank, 3)]
    });
    for engine in [Engine::Native, Engine::Interpreter] {
        let error = run(function.as_ref().unwrap(), &vec![Vec::new(); 3], engine).unwrap_err();
        assert_eq!(error.message, "not the first");
    }
}
