//! The public API, as a user meets it. What does not depend on the engine is tested on both.

mod arrays;
mod building;
mod caching;
mod custom_calls;
mod devices;
mod exporting;
mod functions;
mod libraries;
mod loading;
mod random;
mod resources;
mod running;
mod streams;

use wootz::{
    Array, Builder, Client, CompileOptions, Computation, Declaration, Engine, Error, ErrorKind, Executable,
    Function, FunctionOptions, Result, Scope, Tensor, Type,
};

fn on_each_engine_of(client: &Client, computation: &Computation) -> [Executable; 2] {
    [Engine::Interpreter, Engine::Native]
        .map(|engine| client.compile_with(computation, &CompileOptions::new().engine(engine)).unwrap())
}

fn on_each_engine(computation: &Computation) -> [Executable; 2] {
    on_each_engine_of(&Client::new().unwrap(), computation)
}

#[track_caller]
fn assert_gives(computation: &Computation, arguments: &[Array], expected: &[Array]) {
    for executable in on_each_engine(computation) {
        assert_eq!(executable.run(arguments).unwrap(), expected);
    }
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, message: &str) -> Error {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.message().contains(message), "{error:?}");
    error
}

fn build_function(
    declaration: Declaration,
    body: impl for<'b> Fn(&'b Builder, &Scope<'b>) -> Result<Vec<Tensor<'b>>> + Send + Sync + 'static,
) -> Function {
    Function::build(&Client::new().unwrap(), declaration, &FunctionOptions::new(), body).unwrap()
}

fn vector<T: wootz::Element>(elements: &[T]) -> Array {
    Array::new(&[elements.len()], elements).unwrap()
}

fn scalar_type<T: wootz::Element>() -> Type {
    Type::of::<T>(&[])
}
