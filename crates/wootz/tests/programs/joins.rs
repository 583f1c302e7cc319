//! Large concatenations: inside one another, of many parts, and under views.

use wootz_abi::Role;
use wootz_interpret::{NoHost, evaluate};
use wootz_ir::{Builder, ElementType, Literal, Tensor, TensorType};

use crate::native::{self, Options};

/// Compares with the interpreter on each machine, and gives the host's scratch bytes and kernels.
fn check(
    count: usize,
    dims: &[usize],
    body: impl for<'b> FnOnce(&[Tensor<'b>]) -> Tensor<'b>,
) -> (usize, Vec<String>) {
    let ty = TensorType::new(ElementType::I32, dims);
    let numbers =
        |at: usize| Vec::from_iter((at * ty.count()..(at + 1) * ty.count()).map(|number| number as i32));
    let arguments = Vec::from_iter((0..count).map(|at| Literal::from_slice(dims, &numbers(at)).unwrap()));
    let function = Builder::function("main", &vec![ty; count], |_, x| vec![body(x)]).unwrap();
    let expected = evaluate(&function, &arguments, &mut NoHost).unwrap();
    let compiled = Vec::from_iter(
        native::machines()
            .into_iter()
            .map(|machine| native::compile(&function, &Options::new(machine)).unwrap()),
    );
    assert!(compiled.iter().all(|compiled| native::run(compiled, &arguments).unwrap() == expected));
    let allocations = &compiled[0].native().unwrap().manifest().allocations;
    let scratch = allocations.iter().filter(|allocation| allocation.role == Role::Scratch);
    (scratch.map(|allocation| allocation.bytes).sum(), native::kernel_names(&compiled[0]))
}

/// As `jax.numpy.pad` does it.
fn reflected<'b>(x: Tensor<'b>, axis: usize) -> Tensor<'b> {
    let mirror = |x: Tensor<'b>, start: usize| x.slice_axis(axis, start..start + 2).reverse(&[axis]);
    let started = x.builder().concatenate(&[mirror(x, 1), x], axis);
    x.builder().concatenate(&[started, mirror(started, started.size(axis) - 3)], axis)
}

#[test]
fn padding_by_reflection_stores_nothing_whole_on_the_way() {
    for dims in [&[601, 503][..], &[65, 67, 71]] {
        let (scratch_bytes, _) = check(1, dims, |x| (0..dims.len()).fold(x[0], reflected));
        assert!(scratch_bytes < dims.iter().product(), "{scratch_bytes} bytes for {dims:?}");
    }
}

#[test]
fn a_part_that_is_used_twice_is_stored() {
    check(2, &[400, 401], |x| {
        let inner = x[0].builder().concatenate(x, 0);
        x[0].builder().concatenate(&[inner, inner], 1)
    });
}

#[test]
fn copies_of_many_narrow_parts_go_a_few_at_a_time() {
    let (_, kernels) = check(20, &[1100, 7], |x| x[0].builder().concatenate(x, 1));
    assert!(kernels.iter().all(|name| !name.contains("19 more")), "{kernels:?}");
}

#[test]
fn layers_are_stacked_where_a_transpose_wants_them() {
    let (scratch_bytes, _) =
        check(3, &[150, 151], |x| Tensor::stack(&[x[0] * x[1], x[1], -x[2]], 0).transpose(&[1, 2, 0]));
    assert_eq!(scratch_bytes, 0);
}
