//! What a user is told about a program that cannot be read.

use wootz_stablehlo::ErrorKind::{self, Invalid, Unsupported};
use wootz_stablehlo::{MAX_NESTING, parse};

use crate::read;

/// A function with `line` as its second line.
fn function(line: &str) -> String {
    format!("func.func @main(%x: tensor<2x3xf32>, %n: tensor<1xi32>) {{\n  {line}\n  return\n}}\n")
}

#[track_caller]
fn refuses(text: &str, kind: ErrorKind, expected: &str) {
    let error = read(text).unwrap_err();
    assert_eq!(
        (error.kind, error.to_string().lines().next().unwrap()),
        (kind, &*format!("test.mlir:{expected}"))
    );
}

#[test]
fn an_error_shows_the_line_and_both_sides() {
    let text = function("%y = stablehlo.reshape %x : (tensor<2x3xf32>) -> tensor<5xf32>");
    let expected = "\
test.mlir:2:8: `stablehlo.reshape`: cannot reshape a tensor<2x3xf32> of 6 elements to a tensor<5xf32> of 5
  |
2 |   %y = stablehlo.reshape %x : (tensor<2x3xf32>) -> tensor<5xf32>
  |        ^^^^^^^^^^^^^^^^^";
    assert_eq!(read(&text).unwrap_err().to_string(), expected);
    assert_eq!(read(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap_err().to_string(), expected);
}

#[test]
fn malformed_programs() {
    for (line, expected) in [
        ("%y = stablehlo.abs %z : tensor<f32>", "2:22: %z is not defined"),
        ("%x = stablehlo.abs %x : tensor<2x3xf32>", "2:3: %x is defined twice"),
        (
            "%y = stablehlo.abs %x : tensor<3xf32>",
            "2:8: operand 0 is a tensor<2x3xf32>, but is used as a tensor<3xf32>",
        ),
        ("%y = stablehlo.abs %x tensor<2x3xf32>", "2:25: expected `:`, found `tensor`"),
        ("%y = stablehlo.absolute %x : tensor<2x3xf32>", "2:8: `stablehlo.absolute`: there is no such op"),
        ("%y = stablehlo.abs %x : tensor<2x3xfloat>", "2:38: `float` is not a type"),
        ("%y = stablehlo.constant dense<[1, 300]> : tensor<2xi8>", "2:37: 300 is not a value of type i8"),
        (
            "%y = stablehlo.constant dense<[1, 2]> : tensor<3xi8>",
            "2:33: axis 0 of a tensor<3xi8> has size 3, but 2 items are listed",
        ),
        ("%y = stablehlo.abs %x : tensor<2x3xf32> loc(#nowhere)", "2:47: #nowhere is not defined"),
        ("call @other() : () -> ()", "2:3: `func.call`: there is no function @other"),
        (
            "%y = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<2x3xf32>",
            "2:8: `stablehlo.transpose`: the result is declared as a tensor<2x3xf32>, but is a tensor<3x2xf32>",
        ),
        (
            "%y = stablehlo.constant dense_resource<__elided__> : tensor<9xf32>",
            "2:27: `stablehlo.constant`: its data was elided when the program was printed; print it in full, or save it as bytecode",
        ),
    ] {
        refuses(&function(line), Invalid, expected);
    }
    refuses("func.func @main() {\n  return\n", Invalid, "2:9: expected an op, found the end of the file");
    let binary = parse("test.mlir", b"PK\x03\x04\xff").unwrap_err();
    assert_eq!(binary.message, "the file is neither UTF-8 text nor MLIR bytecode");
    assert_eq!(read("").unwrap_err().to_string(), "test.mlir has no public function");
}

#[test]
fn what_is_left_out() {
    for (line, expected) in [
        (
            "%y = \"stablehlo.collective_permute\"(%n) : (tensor<1xi32>) -> tensor<1xi32>",
            "2:8: `stablehlo.collective_permute`: outside a program for several devices, ops among them are not supported",
        ),
        (
            "%y = stablehlo.convert %n : (tensor<1xi32>) -> tensor<1x!quant.uniform<i8:f32, 1.0>>",
            "2:8: `stablehlo.convert`: quantised types are not supported",
        ),
        (
            "%y = stablehlo.dynamic_iota %n, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>",
            "2:8: `stablehlo.dynamic_iota`: shapes that depend on run-time data are not supported without a bound, and the shape is not a constant",
        ),
        ("%y = chlo.scan(%x) inits() dimension=0 {}", "2:8: `chlo.scan`: this op is not supported"),
        (
            "call @main(%x, %n) : (tensor<2x3xf32>, tensor<1xi32>) -> ()",
            "2:3: `func.call`: recursion is not supported, and @main calls itself",
        ),
    ] {
        refuses(&function(line), Unsupported, expected);
    }
    let sharded = format!("module attributes {{mhlo.num_partitions = 4 : i32}} {{\n{}}}", function(""));
    refuses(
        &sharded,
        Unsupported,
        "2:1: programs for several devices are not supported outside JAX, and this one is sharded over 4",
    );
}

#[test]
fn nesting_is_bounded() {
    let regions = |depth: usize| {
        let open = "\"stablehlo.case\"(%i) ({\n".repeat(depth);
        let close = "stablehlo.return }) : (tensor<i32>) -> ()\n".repeat(depth);
        format!("func.func @main(%i: tensor<i32>) {{\n{open}{close}return }}")
    };
    let calls = |depth: usize| {
        let link =
            |level| format!("func.func private @f{level}() {{ call @f{}() : () -> () return }}\n", level + 1);
        (0..depth).map(link).collect::<String>().replacen("private @f0", "@main", 1)
            + &format!("func.func private @f{depth}() {{ return }}")
    };
    assert_eq!(read(&regions(MAX_NESTING - 5)).unwrap().depth(), MAX_NESTING - 5);
    assert_eq!(read(&calls(MAX_NESTING - 5)).unwrap().depth(), MAX_NESTING - 5);

    let aliases = (1..2_000)
        .fold("!t0 = tensor<f32>\n".to_owned(), |text, n| text + &format!("!t{n} = tuple<!t{}>\n", n - 1));
    let repeated = ["tuple<", "[", "{a = "].map(|open| format!("#a = {}", open.repeat(100_000)));
    for text in [regions(10_000), calls(2_000), aliases, format!("#a = loc({}", "callsite(".repeat(100_000))]
        .iter()
        .chain(&repeated)
    {
        let message = read(text).unwrap_err().message;
        assert!(message.contains("more than 1024 deep"), "{message}");
    }
}
