use std::error::Error;
use std::num::ParseIntError;
use std::sync::Mutex;

use wootz::num_complex::Complex;
use wootz::{Array, Client, Computation, ErrorKind, Type};

use crate::{assert_fails, on_each_engine_of, scalar_type, vector};

/// Passes an `i32` through the custom call `target`, and adds 1.
fn through(target: &str) -> Computation {
    Computation::build(|b| {
        let [y] = b.custom_call(target, &[b.parameter(scalar_type::<i32>())], [scalar_type::<i32>()]);
        vec![y + 1]
    })
    .unwrap()
}

#[test]
fn a_host_function_reads_operands_and_writes_results() {
    let mut client = Client::new().unwrap();
    client.register("parts", |call| {
        assert_eq!(call.operand_types(), [Type::of::<Complex<f32>>(&[2]), Type::of::<f64>(&[0])]);
        assert!(call.operand::<f64>(1)?.is_empty() && call.result::<i64>(2)?.is_empty());
        let z = call.operand::<Complex<f32>>(0)?;
        call.result(0)?.copy_from_slice(&[z[1].im, z[0].re]);
        call.result_bytes(1)?[1] = 0xff;
        Ok(())
    });
    let computation = Computation::build(|b| {
        let x = b.parameter(Type::of::<f32>(&[2]));
        let results = [Type::of::<f32>(&[2]), Type::of::<bool>(&[2]), Type::of::<i64>(&[0])];
        let [y, flags, _] =
            b.custom_call("parts", &[x.with_imag(-x), b.constant(&vector::<f64>(&[]))], results);
        vec![y * 2.0, !flags]
    });
    for executable in on_each_engine_of(&client, &computation.unwrap()) {
        assert_eq!(
            executable.run(&[vector(&[1.0f32, 2.0])]).unwrap(),
            [vector(&[-4.0f32, 2.0]), vector(&[true, false])]
        );
    }
}

#[test]
fn an_opaque_pointer_reaches_calls_in_a_loop() {
    let mut client = Client::new().unwrap();
    client.register("log", |call| {
        // SAFETY: the runs below pass a log that outlives them.
        let log = unsafe { &*call.opaque::<Mutex<Vec<i32>>>(0)? };
        log.lock().unwrap().extend(call.operand::<i32>(1)?);
        Ok(())
    });
    let computation = Computation::build(|b| {
        let initial = [b.parameter(Type::opaque()), b.scalar(0)];
        b.while_loop(
            initial,
            |_, [_, i]| i.lt(4),
            |b, [log, i]| {
                b.custom_call("log", &[log, i * i], []);
                [log, i + 1]
            },
        );
        Vec::new()
    });
    for executable in on_each_engine_of(&client, &computation.unwrap()) {
        let log = Mutex::new(Vec::<i32>::new());
        executable.run(&[Array::opaque(&log)]).unwrap();
        assert_eq!(log.into_inner().unwrap(), [0, 1, 4, 9]);
    }
}

#[test]
fn an_error_or_a_panic_of_the_host_becomes_the_runs_error() {
    let mut client = Client::new().unwrap();
    client.register("moody", |call| {
        match call.operand::<i32>(0)?[0] {
            1 => _ = "one".parse::<i32>()?,
            2 => panic!("two"),
            3 => _ = call.result::<f32>(0)?,
            4 => _ = call.operand_bytes(1)?,
            _ => {}
        }
        Ok(())
    });
    for executable in on_each_engine_of(&client, &through("moody")) {
        let (run, kind) = (|x: i32| executable.run(&[Array::scalar(x)]), ErrorKind::HostCall);
        let error = assert_fails(run(1), kind, "`moody` failed: invalid digit");
        assert!(error.source().unwrap().is::<ParseIntError>() && error.location().is_some());
        assert_fails(run(2), kind, "`moody` panicked: two");
        assert_fails(run(3), kind, "expected elements of f32, but found a tensor<i32>");
        assert_fails(run(4), kind, "there is no operand 1");
        assert_eq!(run(5).unwrap(), [Array::scalar(1)]);
    }
}

#[test]
fn a_host_function_may_compile_and_run() {
    let mut client = Client::new().unwrap();
    let inner = client.clone();
    client.register("square", move |call| {
        let square = Computation::build(|b| vec![b.parameter(scalar_type::<i32>()).pow(2)])?;
        let results = inner.compile(&square)?.run(&[Array::new(&[], call.operand::<i32>(0)?)?])?;
        call.result_bytes(0)?.copy_from_slice(results[0].bytes());
        Ok(())
    });
    for executable in on_each_engine_of(&client, &through("square")) {
        assert_eq!(executable.run(&[Array::scalar(7)]).unwrap(), [Array::scalar(50)]);
    }
}

#[test]
fn an_unknown_target_is_refused_when_compiling() {
    let error =
        assert_fails(Client::new().unwrap().compile(&through("nobody")), ErrorKind::Unsupported, "`nobody`");
    assert_eq!(error.location().unwrap().file(), file!());
}
