//! Variables, TensorArrays and stacks.

use std::sync::{Barrier, Once};
use std::thread;

use wootz::ElementType::{F32, I32};
use wootz::{
    Array, CancelToken, Client, Declaration, ErrorKind, Function, FunctionOptions, RunOptions, Stack,
    TensorArray, Type, Variable,
};

use crate::functions::add_then_read;
use crate::{assert_fails, build_function, vector};

/// More than fits in registers.
const LARGE: usize = 4096;

fn address(variable: &Variable) -> *const u8 {
    variable.read().unwrap().bytes().as_ptr()
}

#[test]
fn an_update_is_in_place_unless_somebody_holds_the_value() {
    let function = add_then_read(&FunctionOptions::new());
    let v = Variable::new(vector(&[0; LARGE]));
    let arguments = [vector(&[1; LARGE]).into(), (&v).into()];
    let first = address(&v);
    function.call(&arguments).unwrap();
    assert_eq!(address(&v), first);

    let held = v.read().unwrap();
    function.call(&arguments).unwrap();
    assert_eq!((held, v.read().unwrap()), (vector(&[1; LARGE]), vector(&[2; LARGE])));

    // The array is the variable's own value, so the call must not overwrite it as it reads it.
    let outputs = function.call(&[v.read().unwrap().into(), (&v).into()]).unwrap();
    assert_eq!((outputs, v.read().unwrap()), (vec![vector(&[5; LARGE])], vector(&[4; LARGE])));
}

#[test]
fn a_failed_check_leaves_variables_unchanged() {
    let declaration = || Declaration::new("step").resource("v").array("limit");
    let after = build_function(declaration(), |b, scope| {
        let v = scope.resource("v")?;
        v.assign(v.read(I32)? + 1)?;
        b.check(v.read(I32)?.reduce_max(&[0]).le(scope.array("limit")?), "too large");
        Ok(vec![])
    });
    let sliced = build_function(declaration(), |b, scope| {
        let (v, one) = (scope.resource("v")?, b.scalar(1));
        let old = v.read(I32)?;
        v.assign(old.dynamic_update_slice(&[b.scalar(0)], (old.slice(0, 0..1) + one).reshape(&[1])))?;
        b.check(v.read(I32)?.reduce_max(&[0]).le(scope.array("limit")?), "too large");
        Ok(vec![])
    });
    let inside_a_loop = build_function(declaration(), |b, scope| {
        let v = scope.resource("v")?;
        let [next, ..] = b.while_loop(
            [v.read(I32)?, scope.array("limit")?, scope.array("limit")? - 1],
            |_, [_, _, trip]| trip.lt(3),
            |b, [v, limit, trip]| {
                b.check((v.reduce_max(&[0]) + trip).le(limit), "too large");
                [v + trip - 1, limit, trip + 1]
            },
        );
        v.assign(next).map(|()| vec![])
    });
    for (function, limits) in [(after, [2, 1]), (sliced, [2, 1]), (inside_a_loop, [3, 1])] {
        let v = Variable::new(vector(&[1; LARGE]));
        let first = address(&v);
        let outcome = function.call(&[(&v).into(), Array::scalar(limits[1]).into()]);
        assert_fails(outcome, ErrorKind::CheckFailed, "too large");
        assert_eq!(v.read().unwrap(), vector(&[1; LARGE]));
        function.call(&[(&v).into(), Array::scalar(limits[0]).into()]).unwrap();
        assert_eq!((v.read().unwrap().as_slice::<i32>().unwrap()[0], address(&v)), (2, first));
    }
}

/// Adds 1 to `v`, and hands the sum to the custom call `host` before it returns.
fn with_host_call(host: impl Fn() -> Result<(), wootz::HostError> + Send + Sync + 'static) -> Function {
    let mut client = Client::new().unwrap();
    client.register("host", move |_| host());
    let declaration = Declaration::new("f").resource("v").resource("step");
    Function::build(&client, declaration, &FunctionOptions::new(), |b, scope| {
        let v = scope.resource("v")?;
        v.assign(v.read(I32)? + 1)?;
        b.custom_call("host", &[v.read(I32)?], []);
        Ok(vec![scope.resource("step")?.read(I32)? + 1])
    })
    .unwrap()
}

#[test]
fn a_failed_host_call_leaves_variables_unchanged() {
    let (v, step) = (Variable::new(vector(&[1; LARGE])), Variable::new(Array::scalar(0)));
    let outcome = with_host_call(|| Err("no".into())).call(&[(&v).into(), (&step).into()]);
    assert_fails(outcome, ErrorKind::HostCall, "no");
    assert_eq!(v.read().unwrap(), vector(&[1; LARGE]));
}

#[test]
fn a_variable_that_is_only_read_may_be_assigned_during_the_call() {
    let (v, step) = (Variable::new(vector(&[1])), Variable::new(vector(&[5; LARGE])));
    let during = step.clone();
    let function = with_host_call(move || {
        during.assign(Array::scalar(0.5f32));
        Ok(())
    });
    assert_eq!(function.call(&[(&v).into(), (&step).into()]).unwrap(), [vector(&[6; LARGE])]);
    assert_eq!(step.read().unwrap(), Array::scalar(0.5f32));
}

#[test]
fn only_cancelling_a_run_spoils_a_variable() {
    let (token, mut client) = (CancelToken::new(), Client::new().unwrap());
    let inside = token.clone();
    client.register("cancel", move |_| {
        inside.cancel();
        Ok(())
    });
    let declaration = Declaration::new("for_ever").resource("own").resource("held");
    let function = Function::build(&client, declaration, &FunctionOptions::new(), |b, scope| {
        let (own, held) = (scope.resource("own")?, scope.resource("held")?);
        b.custom_call("cancel", &[], []);
        let [x, y] = b.while_loop(
            [own.read(I32)?, held.read(I32)?],
            |b, _| b.scalar(true),
            // Were its elements independent, a batch would leave the state alone until the end.
            |_, [x, y]| [x + x.sum(&[0]), y + y.sum(&[0])],
        );
        own.assign(x).and(held.assign(y)).map(|()| vec![])
    })
    .unwrap();
    let value = vector(&[1; LARGE]);
    let (own, held) = (Variable::new(vector(&[1; LARGE])), Variable::new(value.clone()));
    let call =
        || function.call_with(&[(&own).into(), (&held).into()], &RunOptions::new().cancel_token(&token));
    assert_fails(call(), ErrorKind::Cancelled, "");
    assert_eq!(held.read().unwrap(), value);
    assert_fails(own.read(), ErrorKind::InvalidArgument, "spoiled");
    assert_fails(call(), ErrorKind::InvalidArgument, "argument `own` of `for_ever` was spoiled");

    own.assign(vector(&[1; LARGE]));
    assert_fails(call(), ErrorKind::Cancelled, "");
    assert_eq!(own.read().unwrap(), value, "the token was cancelled before this run began");
}

#[test]
fn cancelling_between_kernels_spoils_no_variable() {
    const SIDE: usize = 512;
    let (token, mut client) = (CancelToken::new(), Client::new().unwrap());
    let inside = token.clone();
    client.register("cancel", move |_| {
        inside.cancel();
        Ok(())
    });
    let declaration = Declaration::new("powers").resource("v");
    let function = Function::build(&client, declaration, &FunctionOptions::new(), |b, scope| {
        let v = scope.resource("v")?;
        let [zeros] = b.custom_call("cancel", &[], [Type::of::<f32>(&[SIDE, SIDE])]);
        let x = v.read(F32)?;
        v.assign(x + (0..4).fold(zeros, |power, _| power.matmul(x))).map(|()| vec![])
    })
    .unwrap();
    let ones = || Array::new(&[SIDE, SIDE], &vec![1f32; SIDE * SIDE]).unwrap();
    let v = Variable::new(ones());
    let outcome = function.call_with(&[(&v).into()], &RunOptions::new().cancel_token(&token));
    assert_fails(outcome, ErrorKind::Cancelled, "");
    assert_eq!(v.read().unwrap(), ones());
}

#[test]
fn an_uninitialised_variable_may_be_assigned_but_not_read() {
    let function = build_function(Declaration::new("count").resource("v"), |b, scope| {
        let v = scope.resource("v")?;
        let next =
            if v.is_initialised() { b.concatenate(&[v.read(I32)?; 2], 0) } else { b.iota(I32, &[2], 0) };
        v.assign(next).map(|()| vec![])
    });
    let v = Variable::uninitialised();
    assert_fails(v.read(), ErrorKind::InvalidArgument, "uninitialised");
    let outcome = add_then_read(&FunctionOptions::new()).call(&[vector(&[1]).into(), (&v).into()]);
    assert_fails(outcome, ErrorKind::InvalidArgument, "the variable `v` is read before it has a value");
    for expected in [&[0, 1][..], &[0, 1, 0, 1]] {
        function.call(&[(&v).into()]).unwrap();
        assert_eq!((v.ty(), v.read().unwrap()), (Some(Type::of::<i32>(&[expected.len()])), vector(expected)));
    }
}

#[test]
fn a_variable_keeps_its_element_type() {
    let v = Variable::new(vector(&[1.0f32]));
    let outcome = add_then_read(&FunctionOptions::new()).call(&[vector(&[1]).into(), (&v).into()]);
    assert_fails(
        outcome,
        ErrorKind::InvalidArgument,
        "the variable `v` holds a tensor<1xf32>, but is read as i32",
    );
    let assign = build_function(Declaration::new("f").resource("v"), |b, scope| {
        scope.resource("v")?.assign(b.scalar(1)).map(|()| vec![])
    });
    assert_fails(assign.call(&[(&v).into()]), ErrorKind::InvalidArgument, "but is assigned a tensor<i32>");
    assert_fails(
        assign.call(&[(&Stack::new(1)).into()]),
        ErrorKind::InvalidArgument,
        "the stack `v` is used as a variable",
    );
}

/// `from -= 1; to += 1; return from`
fn transfer() -> Function {
    build_function(Declaration::new("transfer").resource("from").resource("to"), |_, scope| {
        let (from, to) = (scope.resource("from")?, scope.resource("to")?);
        from.assign(from.read(I32)? - 1)?;
        to.assign(to.read(I32)? + 1)?;
        Ok(vec![from.read(I32)?])
    })
}

#[test]
fn a_variable_passed_twice_stays_one() {
    let (function, a, b) = (transfer(), Variable::new(Array::scalar(5)), Variable::new(Array::scalar(5)));
    assert_eq!(function.call(&[(&a).into(), (&a).into()]).unwrap(), [Array::scalar(5)]);
    assert_eq!(function.call(&[(&a).into(), (&b).into()]).unwrap(), [Array::scalar(4)]);
    assert_eq!([a, b].map(|variable| variable.read().unwrap()), [4, 6].map(Array::scalar));
}

#[test]
fn two_variables_made_from_one_array_stay_two() {
    let value = vector(&[5; LARGE]);
    let (a, b) = (Variable::new(value.clone()), Variable::new(value));
    transfer().call(&[(&a).into(), (&b).into()]).unwrap();
    assert_eq!([a, b].map(|variable| variable.read().unwrap()), [vector(&[4; LARGE]), vector(&[6; LARGE])]);
}

#[test]
fn concurrent_calls_in_either_order_lose_no_update() {
    let (function, [a, b]) = (transfer(), [(); 2].map(|()| Variable::new(vector(&[0; 64]))));
    let start = Barrier::new(4);
    thread::scope(|scope| {
        for (from, to, calls) in [(&a, &b, 3000), (&b, &a, 1000), (&a, &b, 3000), (&b, &a, 1000)] {
            let (function, start) = (&function, &start);
            scope.spawn(move || {
                start.wait();
                (0..calls).for_each(|_| drop(function.call(&[from.into(), to.into()]).unwrap()));
            });
        }
    });
    assert_eq!([a, b].map(|variable| variable.read().unwrap()), [vector(&[-4000; 64]), vector(&[4000; 64])]);
}

#[test]
fn a_concurrent_assignment_of_another_shape_breaks_no_call() {
    let function = build_function(Declaration::new("total").resource("v"), |_, scope| {
        let v = scope.resource("v")?;
        v.assign(-v.read(I32)?)?;
        Ok(vec![v.read(I32)?.sum(&[0]).abs()])
    });
    let v = Variable::new(vector(&[1; 3]));
    thread::scope(|scope| {
        let calls = scope.spawn(|| {
            for _ in 0..2000 {
                let total = function.call(&[(&v).into()]).unwrap()[0].to_scalar::<i32>().unwrap();
                assert!([3, 2 * LARGE as i32].contains(&total), "{total}");
            }
        });
        for value in
            [vector(&[2; LARGE]), vector(&[1; 3])].iter().cycle().take_while(|_| !calls.is_finished())
        {
            v.assign(value.clone());
            thread::yield_now();
        }
    });
}

#[test]
fn a_variable_may_change_while_its_call_compiles() {
    let v = Variable::new(vector(&[1]));
    let (meddler, start) = (v.clone(), Once::new());
    let function = build_function(Declaration::new("size").resource("v"), move |_, scope| {
        // The first compilation holds no lock, so this cannot wait.
        start.call_once(|| meddler.assign(vector(&[1, 2, 3])));
        Ok(vec![scope.resource("v")?.read(I32)?.sum(&[0])])
    });
    assert_eq!(function.call(&[(&v).into()]).unwrap(), [Array::scalar(6)]);
    assert_eq!(function.cache_statistics().misses, 2);
}

#[test]
fn a_tensor_array_is_an_argument_with_its_gradients() {
    let declaration = Declaration::new("f").resource("items").array("at");
    let flattening = FunctionOptions::new().variable_representation(|ty| vec![ty.shape().iter().product()]);
    let accumulate = |source: &'static str| {
        Function::build(&Client::new().unwrap(), declaration.clone(), &flattening, move |_, scope| {
            let (items, at) = (scope.resource("items")?, scope.array("at")?);
            let gradient = items.gradient(source)?;
            gradient.set_item(at, gradient.item(at)? + items.item(at)?)?;
            Ok(vec![gradient.item(at)?])
        })
        .unwrap()
    };
    let matrix = |elements: [f32; 4]| Array::new(&[2, 2], &elements).unwrap();
    let items = TensorArray::from_items(matrix([1.0, 2.0, 3.0, 4.0])).unwrap();
    let arguments = |at: i32| [(&items).into(), Array::scalar(at).into()];
    let (late, early) = (accumulate("z"), accumulate("a"));
    late.call(&arguments(1)).unwrap();
    assert_eq!(late.call(&arguments(1)).unwrap(), [vector(&[6.0f32, 8.0])]);

    let compilation = early.compile(&arguments(0)).unwrap();
    let update = &compilation.updates()[0];
    assert_eq!((&update.ty, update.modified, update.results.len()), (&Type::of::<f32>(&[2]), true, 3));
    assert_eq!(update.gradients_touched, ["a"]);
    assert_eq!(compilation.inputs()[0].ty, Type::of::<f32>(&[2, 2]), "the hook is for variables only");
    early.call(&arguments(0)).unwrap();
    assert_fails(early.call(&arguments(2)), ErrorKind::CheckFailed, "`items` is read at an index outside it");
    assert_eq!(items.items().unwrap(), matrix([1.0, 2.0, 3.0, 4.0]));
    assert_eq!(items.gradient("a").unwrap(), matrix([1.0, 2.0, 0.0, 0.0]));
    assert_eq!(items.gradient("z").unwrap(), matrix([0.0, 0.0, 6.0, 8.0]));
    assert_fails(items.gradient("b"), ErrorKind::InvalidArgument, "no gradient for `b`");
}

#[test]
fn the_first_write_settles_a_tensor_arrays_type() {
    let write = build_function(Declaration::new("write").resource("items").array("x"), |b, scope| {
        scope.resource("items")?.set_item(b.scalar(1u8), scope.array("x")?).map(|()| vec![])
    });
    let items = TensorArray::new(3);
    assert_fails(items.items(), ErrorKind::InvalidArgument, "uninitialised");
    write.call(&[(&items).into(), Array::scalar(7).into()]).unwrap();
    assert_eq!(items.items().unwrap(), vector(&[0, 7, 0]));
    let outcome = write.call(&[(&items).into(), vector(&[7]).into()]);
    assert_fails(
        outcome,
        ErrorKind::InvalidArgument,
        "holds items of tensor<i32>, but is given a tensor<1xi32>",
    );
    assert_fails(TensorArray::from_items(Array::scalar(1)), ErrorKind::InvalidArgument, "no axis");
}

#[test]
fn a_stack_is_an_argument() {
    let push = build_function(Declaration::new("push").resource("stack").array("x"), |_, scope| {
        scope.resource("stack")?.push(scope.array("x")?.convert(F32)).map(|()| vec![])
    });
    let pop = build_function(Declaration::new("pop").resource("stack"), |_, scope| {
        Ok(vec![scope.resource("stack")?.pop()?])
    });
    let (fresh, given) = (Stack::new(2), Stack::from_items(2, &vector(&[1.0f32])).unwrap());
    push.call(&[(&fresh).into(), Array::scalar(1).into()]).unwrap();
    for stack in [&fresh, &given] {
        let push = |x: i32| push.call(&[stack.into(), Array::scalar(x).into()]);
        assert_eq!(stack.items().unwrap(), vector(&[1.0f32]));
        push(2).unwrap();
        assert_fails(push(3), ErrorKind::CheckFailed, "`stack` is full");
        for top in [2.0f32, 1.0] {
            assert_eq!(pop.call(&[stack.into()]).unwrap(), [Array::scalar(top)]);
        }
        assert_fails(pop.call(&[stack.into()]), ErrorKind::CheckFailed, "`stack` is empty");
        assert_eq!(stack.items().unwrap(), vector::<f32>(&[]));
    }
    assert_fails(Stack::from_items(1, &vector(&[1, 2])), ErrorKind::InvalidArgument, "cannot hold 2 items");
}
