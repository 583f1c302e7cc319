//! Compiled contractions against a plain sum.

mod harness;
#[path = "../machines/mod.rs"]
mod machines;
mod shapes;

use fastrand::Rng;
use wootz_jit::{ALL_ISAS, Jit};
use wootz_routines::product::{Contraction, schedule};
use wootz_vir::Scalar::{F32, F64};
use wootz_vir::{Isa, Machine, ModuleBuilder};

use harness::{check, worst_error};
use shapes::{convolution, depthwise, einsum, gradient};

/// Whether the code for `case` has a function with `part` in its name, on a machine of 16 registers and real caches.
fn uses(case: &Contraction, part: &str) -> bool {
    let emit = |module: &ModuleBuilder| {
        schedule(case, module.machine()).map(|product| product.emit(module, [None; 3]))
    };
    machines::functions(Machine::of(Isa::Avx2), emit).iter().any(|name| name.contains(part))
}

wootz_jit::report_unsupported_isas!();

#[test]
fn random_strided_contractions() {
    let rounds = if std::env::var_os("WOOTZ_LONG").is_some() { 20 } else { 1 };
    for seed in 0..rounds {
        let rng = &mut Rng::with_seed(seed);
        check(&(0..150).map(|_| shapes::random(rng)).collect::<Vec<_>>());
    }
}

#[test]
fn every_edge_of_a_tile() {
    let sizes = (2..=36).flat_map(|n| [[n % 13 + 2, n, 300], [29, n, 401]]);
    check(&sizes.map(|[m, n, k]| einsum(F32, "mk,kn->mn", "mnk", &[m, n, k])).collect::<Vec<_>>());
}

#[test]
fn several_blocks_in_every_layout() {
    let mut cases = Vec::new();
    for (layout, scalar) in
        ["mk,kn->mn", "km,kn->mn", "mk,nk->mn", "km,nk->nm"].into_iter().zip([F32, F64].repeat(2))
    {
        for sizes in [[197, 67, 103], [5, 1059, 97], [13, 21, 4001]] {
            cases.push(einsum(scalar, layout, "mnk", &sizes));
        }
    }
    cases.push(einsum(F32, "km,kn->mn", "mnk", &[99, 81, 400]));
    cases.push(einsum(F32, "bmk,bkn->bmn", "bmnk", &[301, 16, 16, 16]));
    cases.push(einsum(F64, "bmk,bkn->mnb", "bmnk", &[3, 17, 19, 900]));
    for transfer in ["copy_", "transpose_", "sum_"] {
        assert!(cases.iter().any(|case| uses(case, transfer)), "no case needs a `{transfer}`");
    }
    check(&cases);
}

#[test]
fn products_that_are_worth_bursts() {
    let layouts = ["mk,kn->mn", "km,kn->mn", "mk,nk->mn", "km,nk->nm"].into_iter().zip([F32, F64, F64, F32]);
    let cases = layouts.flat_map(|(layout, scalar)| {
        [[131, 67, 1044], [10, 1031, 836]].map(|sizes| einsum(scalar, layout, "mnk", &sizes))
    });
    let cases = Vec::from_iter(cases);
    assert!(cases.iter().all(|case| uses(case, "_steps_")));
    check(&cases);
}

#[test]
fn convolutions_and_their_gradients() {
    let mut cases = Vec::new();
    for channels_last in [true, false] {
        for (side, stride, features) in [(7, 1, [24, 20]), (13, 2, [5, 33]), (28, 1, [1, 32])] {
            let forward = convolution(3, side, stride, features, channels_last);
            cases.extend([forward.clone(), gradient(forward)]);
        }
    }
    check(&cases);
}

#[test]
fn depthwise_convolutions_and_their_gradients() {
    let mut cases = Vec::new();
    for (scalar, side, stride, taps, channels) in
        [(F32, 5, 1, 7, 32), (F32, 30, 2, 5, 24), (F32, 4, 1, 4, 1200), (F64, 9, 1, 5, 12)]
    {
        let forward = depthwise(scalar, side, stride, taps, channels);
        cases.extend([forward.clone(), gradient(forward)]);
    }
    cases.push(einsum(F32, "kb,knb->nb", "bnk", &[48, 11, 600]));
    assert!(cases.iter().all(|case| uses(case, "multiply_lanes")));
    check(&cases);
}

#[test]
fn symmetric_products_are_mirrored() {
    let layouts = [("bmk,bnk->bmn", F64, [1, 203, 203, 70]), ("bkm,bkn->bmn", F32, [2, 150, 150, 600])];
    let cases = layouts.map(|(layout, scalar, sizes)| einsum(scalar, layout, "bmnk", &sizes));
    assert!(cases.iter().all(Contraction::reads_sides_alike));
    assert!(!einsum(F32, "mk,kn->mn", "mnk", &[64; 3]).reads_sides_alike());
    let cases = cases.map(|case| Contraction { is_symmetric: true, ..case });
    assert!(cases.iter().all(|case| uses(case, "mirror")));
    check(&cases);
}

#[test]
fn strips_are_read_in_place_and_fetched_ahead() {
    let cases = [[1, 40, 8, 600], [5, 40, 8, 600], [37, 17, 8, 1100]]
        .map(|sizes| einsum(F32, "mk,skl->msl", "mslk", &sizes));
    assert!(cases.iter().all(|case| uses(case, "_prefetching") && !uses(case, "copy_")));
    check(&cases);
}

#[test]
fn a_long_sum_is_shared_by_threads_and_stays_accurate() {
    let long = einsum(F32, "km,kn->mn", "mnk", &[2, 4, 400_000]);
    let jobs =
        schedule(&long, Machine::host()).unwrap().emit(&ModuleBuilder::new(Machine::host()), [None; 3]);
    assert!(jobs[0].chunks > 1 && uses(&long, "sum_"));
    assert!(worst_error(&long) < 8.0 * f64::from(f32::EPSILON));
}

#[test]
fn shapes_that_tiles_do_not_help_are_declined() {
    for sizes in [
        [1, 1, 500, 500],
        [1, 500, 1, 500],
        [1, 500, 500, 1],
        [999, 4, 4, 4],
        [0, 64, 64, 64],
        [1, 64, 64, 0],
    ] {
        assert!(
            schedule(&einsum(F32, "bmk,bkn->bmn", "bmnk", &sizes), Machine::host()).is_none(),
            "{sizes:?}"
        );
    }
}

#[test]
fn the_commonest_tile_fills_the_registers() {
    let case = einsum(F32, "mk,kn->mn", "mnk", &[192, 192, 64]);
    for (machine, tile) in [
        (Machine::of(Isa::Sse2), "6x2x4"),
        (Machine::of(Isa::Avx2), "4x3x8"),
        (Machine::of(Isa::Avx512), "6x4x16"),
        (Machine::of(Isa::Neon), "6x4x4"),
        (Machine::invented(Isa::Avx2), "4x2x2"),
    ] {
        let functions =
            machines::functions(machine, |module| schedule(&case, machine).unwrap().emit(module, [None; 3]));
        assert!(functions[0].starts_with(&format!("multiply_F32_{tile}")), "{functions:?} on {machine:?}");
    }
}

#[test]
fn another_shape_adds_only_a_driver() {
    let functions = |count: usize| {
        let module = ModuleBuilder::new(Machine::of(Isa::Avx2));
        for size in (1..=count).map(|i| 192 * i) {
            schedule(&einsum(F32, "mk,kn->mn", "mnk", &[size, 1024, 256]), module.machine())
                .unwrap()
                .emit(&module, [None; 3]);
        }
        module.finish().functions.len()
    };
    // The first has so few rows that it takes the micro-kernel that prefetches, and the second takes the other.
    assert_eq!(functions(5), functions(2) + 3);
}

#[test]
fn every_instruction_set_compiles() {
    let cases: Vec<Contraction> = vec![
        einsum(F32, "km,nk->mn", "mnk", &[200, 300, 400]),
        einsum(F64, "mk,nk->mn", "mnk", &[24, 64, 9000]),
        depthwise(F32, 9, 1, 5, 64),
    ];
    for isa in ALL_ISAS {
        let module = ModuleBuilder::new(Machine::of(isa));
        let emit = |case| schedule(case, module.machine()).unwrap().emit(&module, [None; 3]);
        let jobs: Vec<_> = cases.iter().flat_map(emit).collect();
        assert_eq!(Jit::new(module, &jobs).runs_here(), Isa::available().contains(&isa));
    }
}
