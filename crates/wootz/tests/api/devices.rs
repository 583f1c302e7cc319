//! Functions and variables on a plugin's devices. Each test that counts transfers has a device of its own.

use std::env;

use wootz::ElementType::I32;
use wootz::{Array, Client, Declaration, Device, ErrorKind, Function, FunctionOptions, Type, Variable};

use crate::{assert_fails, vector};

/// A device of the Python package `xla-cpu-pjrt`, which has four.
fn device(ordinal: usize) -> Device {
    let packages = env::var("WOOTZ_SITE_PACKAGES").expect("WOOTZ_SITE_PACKAGES is set");
    Device::open(&format!("pjrt:{packages}/xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so:{ordinal}")).unwrap()
}

/// Adds 1 to a matrix, and gives the sums of its rows.
fn increment(device: &Device, options: &FunctionOptions) -> Function {
    let client = Client::new().unwrap().on(device);
    let function =
        Function::build(&client, Declaration::new("increment").resource("v"), options, |_, scope| {
            let v = scope.resource("v")?;
            v.assign(v.read(I32)? + 1)?;
            Ok(vec![v.read(I32)?.sum(&[1])])
        });
    function.unwrap()
}

fn matrix(first: i32) -> Array {
    Array::new(&[2, 2], &[first, first + 1, first + 2, first + 3]).unwrap()
}

#[test]
#[ignore = "it needs the Python packages that `make test` puts in WOOTZ_SITE_PACKAGES"]
fn the_hook_decides_the_stored_shape_on_the_device() {
    let device = device(0);
    let flat = FunctionOptions::new().variable_representation(|ty| vec![ty.shape().iter().product()]);
    let (flattening, plain) = (increment(&device, &flat), increment(&device, &FunctionOptions::new()));
    let v = Variable::new(matrix(0));
    let arguments = [(&v).into()];
    assert_eq!(flattening.call(&arguments).unwrap(), [vector(&[3, 7])]);
    assert_eq!(plain.call(&arguments).unwrap(), [vector(&[5, 9])]);
    assert_eq!(flattening.call(&arguments).unwrap(), [vector(&[7, 11])]);
    let transfers = device.transfers();
    assert_eq!((transfers.uploads, transfers.downloads), (1, 3), "the variable went in, and the sums out");

    assert_eq!(flattening.compile(&arguments).unwrap().inputs()[0].ty, Type::of::<i32>(&[4]));
    assert_eq!((v.read_stored().unwrap(), v.read().unwrap()), (vector(&[3, 4, 5, 6]), matrix(3)));
    assert_eq!(v.device(), device);
}

#[test]
#[ignore = "it needs the Python packages that `make test` puts in WOOTZ_SITE_PACKAGES"]
fn a_variable_on_another_device_is_refused_until_it_is_moved() {
    let (first, second) = (device(1), device(2));
    let v = Variable::new(matrix(0));
    let arguments = [(&v).into()];
    increment(&first, &FunctionOptions::new()).call(&arguments).unwrap();
    for (from, to) in [(&first, &second), (&second, &Device::cpu())] {
        let function = increment(to, &FunctionOptions::new());
        let message = format!("argument `v` of `increment` is on `{from}`, but the call is on `{to}`");
        assert_fails(function.call(&arguments), ErrorKind::InvalidArgument, &message);
        v.move_to(to).unwrap();
        assert_eq!(v.device(), *to);
        function.call(&arguments).unwrap();
    }
    assert_eq!(v.read().unwrap(), matrix(3));
}
