//! A sample of the programs on XLA, which finds a meaning that the interpreter and the compiler both mistake.
//!
//! XLA flushes subnormals, fuses products with sums, takes `x + 0` for `x`, and lacks some element types. So these
//! programs move, index and reduce plain numbers, and a zero may have either sign.

use std::process::{Command, Stdio};

use wootz::{Client, Device, internal};
use wootz_engine::Array;
use wootz_ir::{ElementType, Function, Literal, Node, Op};
use wootz_optimize::rebuild::rebuild;

use super::scope::{self, Moves};
use super::{RandomProgram, compare, control_flow, data, indexing, reductions, search, views};
use crate::native;

/// Two of XLA's passes are wrong now and then. Fusion lets an update of a slice read what it has just written, and
/// the simplifier merges dynamic slices without clamping each.
const FLAGS: &str = "--xla_disable_hlo_passes=fusion,algsimp --xla_backend_optimization_level=0";

const STEPS: Moves = &[
    (1, views::broadcast),
    (1, views::reshape),
    (1, views::transpose),
    (1, views::reverse),
    (1, views::slice),
    (1, views::pad),
    (1, views::concatenate),
    (2, indexing::dynamic_slice),
    (2, indexing::dynamic_update),
    (3, indexing::gather),
    (6, indexing::scatter),
    (2, indexing::guarded_update),
    (2, reductions::normalise),
    (4, reductions::argmax),
    (2, reductions::window),
    (1, reductions::select_and_scatter),
    (1, reductions::scan),
    (1, reductions::long_scan),
    (1, reductions::dot),
    (1, reductions::sort),
    (1, control_flow::stack),
    (1, control_flow::case),
];

#[test]
#[ignore = "it needs the Python packages that `make test` puts in WOOTZ_SITE_PACKAGES"]
fn compiled_programs_match_xla() {
    let packages = std::env::var("WOOTZ_SITE_PACKAGES").expect("WOOTZ_SITE_PACKAGES is set");
    // XLA takes its flags from the environment, so the test runs again in a process that has them.
    if std::env::var("XLA_FLAGS").as_deref() != Ok(FLAGS) {
        let mut again = Command::new(std::env::current_exe().unwrap());
        again
            .args(["--ignored", "--exact", "random::xla::compiled_programs_match_xla"])
            .env("XLA_FLAGS", FLAGS);
        let outcome = again.stderr(Stdio::inherit()).output().unwrap();
        let report = String::from_utf8_lossy(&outcome.stdout);
        return assert!(report.contains("ok. 1 passed"), "{}\n{report}", outcome.status);
    }
    let device = Device::open(&format!("pjrt:{packages}/xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so")).unwrap();
    let xla = Client::new().unwrap().on(&device);
    search(120, 1_000, generate, |program| {
        let ours = native::compile(&program.function, &native::options());
        let ours = ours.and_then(|code| native::run(&code, &program.arguments)).map_err(wootz::Error::from);
        let [ours, theirs] = [ours, run_on(&xla, program)].map(|results| {
            let results = results.map_err(|error| error.to_string())?;
            Ok::<Vec<_>, String>(results.iter().map(|result| with_zeros(result, |x| x == 0.0)).collect())
        });
        compare::results(&program.function, &ours?, &theirs?)
    });
}

fn run_on(client: &Client, program: &RandomProgram) -> wootz::Result<Vec<Literal>> {
    let executable = client.compile(&internal::computation(program.function.clone()))?;
    let arguments =
        program.arguments.iter().map(|literal| Array::from_literal(literal).map(internal::from_engine));
    let results = executable.run(&arguments.collect::<Result<Vec<_>, _>>()?)?;
    results.into_iter().map(|array| Ok(internal::into_engine(array).to_literal()?)).collect()
}

/// The first plain program of those that `seed` stands for, without its subnormals.
fn generate(seed: u64) -> RandomProgram {
    let mut candidates = (0..).map(|attempt: u64| scope::generate(attempt << 32 | seed, 3000, STEPS));
    let program = candidates.find(|program| is_plain(&program.function)).unwrap();
    let flushed = |literal: &Literal| with_zeros(literal, |x| x.abs() < f32::MIN_POSITIVE.into());
    let function = rebuild(&program.function, |builder, op, _| {
        Ok(if let Op::Constant(literal) = op { Some(vec![builder.constant(flushed(literal))]) } else { None })
    });
    RandomProgram {
        function: function.unwrap(),
        arguments: program.arguments.iter().map(flushed).collect(),
        ..program
    }
}

fn is_plain(function: &Function) -> bool {
    let is_plain_type = |element: ElementType| {
        matches!(element, ElementType::Bool | ElementType::F32 | ElementType::F64)
            || element.is_integer() && element.bits() >= 8
    };
    function.values().all(|value| is_plain_type(function.ty(value).element))
        && function.nodes().iter().all(|node| is_settled(function, node))
        && function.nodes().iter().flat_map(|node| node.op.computations()).all(|nested| is_plain(nested))
}

/// Whether the specification settles what the node gives, and XLA keeps to that.
fn is_settled(function: &Function, node: &Node) -> bool {
    let has_byte_index =
        |operand: usize| node.operands.get(operand).is_some_and(|&x| function.ty(x).element.bits() == 8);
    match &node.op {
        // XLA reaches outside a tensor whose size the type of its indices cannot hold.
        Op::DynamicSlice { .. } | Op::Gather { .. } | Op::Scatter { .. } if has_byte_index(1) => false,
        Op::DynamicUpdateSlice if has_byte_index(2) => false,
        // It folds a gather as if its indices were signed.
        Op::Gather { .. } => function.ty(node.operands[1]).element != ElementType::U64,
        // It refuses some of these, crashes on others, and takes a window's combiner to commute.
        Op::Scatter { .. } | Op::Scan { .. } | Op::ReduceWindow { .. } if node.results.len() > 1 => false,
        // It takes one window after another, which is row-major order only if overlapping ones run along later axes.
        Op::Scatter { axes, .. } => {
            let [rank, _, updates] = [0, 1, 2].map(|operand| function.ty(node.operands[operand]).rank());
            let mut moved =
                axes.spanned(rank).zip(&axes.window).filter(|pair| axes.indexed.contains(&pair.0));
            moved.all(|(_, &first)| (first..updates).all(|axis| axes.window.contains(&axis)))
        }
        // It aborts on some windows of one element.
        Op::ReduceWindow { window, .. } => window.iter().any(|axis| axis.size > 1),
        // It leaves the initial values out of a reduction of one element.
        Op::Reduce { .. } => function.ty(node.operands[0]).count() > function.ty(node.results[0]).count(),
        // It may select padding.
        Op::SelectAndScatter { window, .. } => window.iter().all(|axis| axis.low == 0 && axis.high == 0),
        _ => true,
    }
}

/// `literal`, with +0 for each float that `is_zero`.
fn with_zeros(literal: &Literal, is_zero: impl Fn(f64) -> bool) -> Literal {
    let mut positions = 0..;
    data::literal(literal.ty(), |element| {
        let position = positions.next().unwrap();
        Literal::from_bits(
            element,
            if literal.float_at(position).is_some_and(&is_zero) { 0 } else { literal.bits_at(position) },
        )
    })
}
