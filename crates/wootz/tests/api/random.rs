//! The random ops of StableHLO and HLO, which keep no state that a caller sees.

use std::collections::BTreeSet;

use wootz::{Array, Client, Computation, Declaration, ErrorKind, Function, FunctionOptions};

use crate::{assert_fails, build_function, on_each_engine};

/// Draws twice through one callee, in each of three trips, in a branch, and as an optimised module does.
const EVERYWHERE: &str = "HloModule draws
draw {
  low = f64[] constant(0)
  high = f64[] constant(1)
  ROOT x = f64[1] rng(low, high), distribution=rng_uniform
}
branch {
  unused = s32[] parameter(0)
  ROOT x = f64[1] call(), to_apply=draw
}
goes_on {
  state = (s32[], f64[3]) parameter(0)
  i = s32[] get-tuple-element(state), index=0
  three = s32[] constant(3)
  ROOT less = pred[] compare(i, three), direction=LT
}
step {
  state = (s32[], f64[3]) parameter(0)
  i = s32[] get-tuple-element(state), index=0
  all = f64[3] get-tuple-element(state), index=1
  x = f64[1] conditional(i, i, i), branch_computations={branch, branch}
  more = f64[3] dynamic-update-slice(all, x, i)
  one = s32[] constant(1)
  next = s32[] add(i, one)
  ROOT both = (s32[], f64[3]) tuple(next, more)
}
ENTRY main {
  a = f64[1] call(), to_apply=draw
  b = f64[1] call(), to_apply=draw
  zero = s32[] constant(0)
  zeros = f64[3] constant({0, 0, 0})
  start = (s32[], f64[3]) tuple(zero, zeros)
  end = (s32[], f64[3]) while(start), condition=goes_on, body=step
  trips = f64[3] get-tuple-element(end), index=1
  state = u64[2] rng-get-and-update-state(), delta=4
  words = f64[2] convert(state)
  ROOT all = f64[7] concatenate(a, b, trips, words), dimensions={0}
}";

#[track_caller]
fn assert_all_differ(run: impl Fn() -> wootz::Result<Vec<Array>>) {
    let mut seen = BTreeSet::new();
    for _ in 0..3 {
        let [draws] = &run().unwrap()[..] else { panic!("the state is no result") };
        seen.extend(draws.as_slice::<f64>().unwrap().iter().map(|draw| draw.to_bits()));
    }
    assert_eq!(seen.len(), 21);
}

#[test]
fn every_op_trip_and_run_draws_anew() {
    let computation = Computation::parse("draws.hlo", EVERYWHERE).unwrap();
    let printed = Computation::parse("printed", computation.to_string()).unwrap();
    for executable in [&computation, &printed].into_iter().flat_map(on_each_engine) {
        assert_all_differ(|| executable.run(&[]));
    }
    let function =
        Function::from_stablehlo(&Client::new().unwrap(), "draws.hlo", EVERYWHERE, &FunctionOptions::new());
    assert_all_differ(|| function.as_ref().unwrap().run(&[]));
    let caller = build_function(Declaration::new("caller"), move |b, _| Ok(b.call(&computation, &[])));
    assert_all_differ(|| caller.run(&[]));
}

#[test]
fn a_condition_draws_for_each_trip() {
    let text = "func.func @main(%limit: tensor<f32>) -> tensor<i32> {
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %trips = stablehlo.while(%i = %zero) : tensor<i32> cond {
        %low = stablehlo.constant dense<0.0> : tensor<f32>
        %high = stablehlo.constant dense<1.0> : tensor<f32>
        %shape = stablehlo.constant dense<> : tensor<0xi64>
        %x = stablehlo.rng %low, %high, %shape, distribution = UNIFORM
            : (tensor<f32>, tensor<f32>, tensor<0xi64>) -> tensor<f32>
        %less = stablehlo.compare LT, %x, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %less : tensor<i1>
      } do {
        %one = stablehlo.constant dense<1> : tensor<i32>
        %next = stablehlo.add %i, %one : tensor<i32>
        stablehlo.return %next : tensor<i32>
      }
      return %trips : tensor<i32>
    }";
    let executable = Client::new().unwrap().compile(&Computation::parse("a.mlir", text).unwrap()).unwrap();
    let trips = |_| executable.run(&[Array::scalar(0.75f32)]).unwrap()[0].to_scalar::<i32>().unwrap();
    // The trips are geometric, with a mean of 3 and a variance of 12. The bound is seven standard errors.
    assert!(((0..1200).map(trips).sum::<i32>() - 3600).abs() < 840);
}

#[test]
fn a_function_of_scalars_cannot_draw() {
    let text = "HloModule noisy
    jitter {
      x = f32[] parameter(0)
      ROOT y = f32[] rng(x, x), distribution=rng_normal
    }
    ENTRY main {
      x = f32[4] parameter(0)
      ROOT y = f32[4] map(x), dimensions={0}, to_apply=jitter
    }";
    let compiled = Computation::parse("noisy.hlo", text).and_then(|noisy| Client::new()?.compile(&noisy));
    assert_fails(compiled, ErrorKind::Unsupported, "random numbers in a function of scalars");
}
