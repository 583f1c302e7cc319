//! Runs functions node by node, and hands each op to the module that defines it.

use smallvec::SmallVec;
use wootz_ir::{Error, Function, Literal, Op, Result, TensorType, Value};

use crate::scalar::Scalar;
use crate::storage::{Cells, collect};
use crate::{
    Host, collective, contraction, elementwise, fft, indexing, linalg, movement, reduction, rng, sort,
};

pub fn expect_types(noun: &str, values: &[Literal], types: &[TensorType]) -> Result<()> {
    if values.len() != types.len() {
        return Err(Error::new(format!("expected {} {noun}s, but found {}", types.len(), values.len())));
    }
    match values.iter().zip(types).enumerate().find(|(_, (value, ty))| value.ty() != *ty) {
        Some((index, (value, ty))) => {
            Err(Error::new(format!("{noun} {index} should be a {ty}, but is a {}", value.ty())))
        }
        None => Ok(()),
    }
}

/// The live values of one call. A value leaves at its last use, so that memory is freed early and an
/// update of a tensor that nobody else holds happens in place.
struct LiveValues {
    values: Vec<Option<Literal>>,
    uses_left: Vec<u32>,
}

impl LiveValues {
    fn new(function: &Function) -> Self {
        let mut uses_left = vec![0; function.value_count()];
        for used in function.nodes().iter().flat_map(|node| &node.operands).chain(function.results()) {
            uses_left[used.index()] += 1;
        }
        Self { values: vec![None; function.value_count()], uses_left }
    }

    fn define(&mut self, values: &[Value], literals: Vec<Literal>) {
        for (value, literal) in values.iter().zip(literals) {
            self.values[value.index()] = (self.uses_left[value.index()] > 0).then_some(literal);
        }
    }

    fn consume(&mut self, values: &[Value]) -> Vec<Literal> {
        let consume_one = |value: &Value| {
            let (slot, uses_left) = (&mut self.values[value.index()], &mut self.uses_left[value.index()]);
            *uses_left -= 1;
            if *uses_left == 0 { slot.take() } else { slot.clone() }.expect("operands are defined first")
        };
        values.iter().map(consume_one).collect()
    }
}

pub fn call(function: &Function, arguments: Vec<Literal>, host: &mut dyn Host) -> Result<Vec<Literal>> {
    let mut frame = LiveValues::new(function);
    frame.define(function.parameters(), arguments);
    for node in function.nodes() {
        poll(host)?;
        let results = apply(&node.op, frame.consume(&node.operands), &function.types(&node.results), host);
        frame.define(&node.results, results.map_err(|error| error.at(&node.location))?);
    }
    Ok(frame.consume(function.results()))
}

fn poll(host: &dyn Host) -> Result<()> {
    if host.is_cancelled() { Err(Error::new("the run was cancelled")) } else { Ok(()) }
}

/// Control flow is kept apart from [`compute`], whose large stack frame should not pile up as calls nest.
pub fn apply(
    op: &Op,
    mut operands: Vec<Literal>,
    types: &[TensorType],
    host: &mut dyn Host,
) -> Result<Vec<Literal>> {
    match op {
        Op::Call(callee) => call(callee, operands, host),
        Op::Batch(batch) => call(&*batch.in_order()?, operands, host),
        Op::Case { branches } => {
            let index = Scalar::at(&operands.remove(0), 0).integer();
            let last = branches.len() - 1;
            call(&branches[usize::try_from(index).map_or(last, |index| index.min(last))], operands, host)
        }
        Op::While { condition, body } => {
            let invariants = operands.split_off(types.len());
            loop {
                poll(host)?;
                let verdict = call(condition, [&operands[..], &invariants].concat(), host)?;
                if !Scalar::at(&verdict[0], 0).is_true() {
                    return Ok(operands);
                }
                operands.extend_from_slice(&invariants);
                operands = call(body, operands, host)?;
            }
        }
        _ if !op.has_effects() && types.iter().all(|ty| ty.count() == 0) => {
            types.iter().map(|ty| collect(ty, [])).collect()
        }
        _ => compute(op, operands, types, host),
    }
}

/// Unless the op has effects, some result has elements.
fn compute(
    op: &Op,
    mut operands: Vec<Literal>,
    types: &[TensorType],
    host: &mut dyn Host,
) -> Result<Vec<Literal>> {
    let x = &operands[..];
    let one = |result: Result<Literal>| Ok(vec![result?]);
    match op {
        Op::Constant(literal) => Ok(vec![literal.clone()]),
        Op::Iota { ty, axis } => one(movement::iota(ty, *axis)),

        Op::Unary(_)
        | Op::Binary(_)
        | Op::Fma
        | Op::Compare { .. }
        | Op::Select
        | Op::Convert(_)
        | Op::ReducePrecision { .. } => one(elementwise::tensor(op, x, &types[0])),
        Op::Bitcast(_) => one(movement::bitcast(&x[0], &types[0])),
        Op::Map(function) => map(&mut ScalarFunction::new(function, host), x, types),

        Op::Broadcast { axes, .. } => one(movement::broadcast(&x[0], axes, &types[0])),
        Op::Reshape { dims } => one(movement::reshape(&x[0], dims)),
        Op::Transpose { permutation } => one(movement::transpose(&x[0], permutation)),
        Op::Reverse { axes } => one(movement::reverse(&x[0], axes)),
        Op::Slice(axes) => one(movement::slice(&x[0], axes, &types[0])),
        Op::Pad(axes) => one(movement::pad(&x[0], &x[1], axes, &types[0])),
        Op::Concatenate { axis } => one(movement::concatenate(x, *axis, &types[0])),
        Op::DynamicSlice { .. } => one(movement::dynamic_slice(&x[0], &x[1..], &types[0])),
        Op::DynamicUpdateSlice => {
            one(movement::dynamic_update_slice(operands.remove(0), &operands[0], &operands[1..]))
        }
        Op::Gather { axes, slice_sizes } => one(indexing::gather(&x[0], &x[1], axes, slice_sizes, &types[0])),
        Op::Scatter { axes, combiner } => {
            indexing::scatter(x, axes, &mut ScalarFunction::new(combiner, host))
        }

        Op::Reduce { axes, combiner } => {
            reduction::reduce(x, axes, &mut ScalarFunction::new(combiner, host), types)
        }
        Op::ReduceWindow { window, combiner } => {
            reduction::reduce_window(x, window, &mut ScalarFunction::new(combiner, host), types)
        }
        Op::Scan { axis, reverse, combiner } => {
            reduction::scan(x, *axis, *reverse, &mut ScalarFunction::new(combiner, host), types)
        }
        Op::SelectAndScatter { window, select, scatter } => {
            let chosen = reduction::select(&x[0], &x[1], window, &mut ScalarFunction::new(select, host))?;
            one(reduction::scatter_to(
                &chosen,
                &x[1],
                &x[2],
                &mut ScalarFunction::new(scatter, host),
                &types[0],
            ))
        }
        Op::Sort { axis, comparator } => sort::sort(x, *axis, &mut ScalarFunction::new(comparator, host)),
        Op::TopK { k } => sort::top_k(&x[0], *k, types),

        Op::Dot { axes, .. } => one(contraction::dot(&x[0], &x[1], axes, &types[0])),
        Op::Convolution(convolution) => one(contraction::convolve(&x[0], &x[1], convolution, &types[0])),
        Op::Fft { kind, lengths } => one(fft::fft(&x[0], *kind, lengths, &types[0])),
        Op::Dft { axis, inverse } => one(fft::dft(&x[0], *axis, *inverse)),
        Op::Cholesky { .. }
        | Op::TriangularSolve(_)
        | Op::Lu
        | Op::Qr
        | Op::HouseholderProduct
        | Op::HouseholderMultiply { .. }
        | Op::Eigh { .. }
        | Op::Svd { .. } => linalg::apply(op, x, types),
        Op::RngBits { algorithm, ty } => rng::bits(*algorithm, &x[0], ty),

        Op::While { .. } | Op::Case { .. } | Op::Call(_) | Op::Batch(_) => apply(op, operands, types, host),
        Op::Barrier => Ok(operands),
        Op::AfterAll => Ok(vec![Literal::token()]),
        Op::Infeed { types } => {
            let mut values = host.infeed(types)?;
            expect_types("infeed value", &values, types)?;
            values.push(Literal::token());
            Ok(values)
        }
        Op::Outfeed => host.outfeed(&x[..x.len() - 1]).map(|()| vec![Literal::token()]),
        Op::CustomCall(call) => {
            let results = host.custom_call(call, x)?;
            expect_types(&format!("`{}` result", call.target), &results, types).map(|()| results)
        }
        Op::SetLength { .. } | Op::Length { .. } => {
            Err(Error::new("bounded axes must be removed before a run"))
        }
        Op::Seed => Err(Error::new("a seed is drawn from a random state, and the program has none")),
        Op::Prebuilt { executable, .. } => Err(executable.needs_device()),
        Op::Rank => Ok(vec![Literal::scalar(host.rank()? as u32)]),
        Op::Collective(op) => one(collective::collective(op, &x[0], &types[0], host)),
        Op::Exchange(routes) => routes
            .iter()
            .zip(x)
            .zip(types)
            .map(|((route, x), ty)| collective::route(route, x, ty, host))
            .collect(),
        Op::Check { .. } if Scalar::at(&x[0], 0).is_true() => Ok(Vec::new()),
        Op::Check { message } => Err(Error::new(&**message)),
    }
}

fn map(function: &mut ScalarFunction, operands: &[Literal], types: &[TensorType]) -> Result<Vec<Literal>> {
    let mut results = Cells::zeroed(types)?;
    for position in 0..types[0].count() {
        results.set(position, &function.call(Scalar::across(operands, position))?);
    }
    results.finish()
}

pub type Scalars = SmallVec<[Scalar; 2]>;

/// A combiner, comparator or mapped function, ready to be called many times.
pub struct ScalarFunction<'a> {
    pub function: &'a Function,
    host: &'a mut dyn Host,
    /// A place for each value, if the function is nothing but arithmetic on scalars and so needs no literals.
    registers: Option<Vec<Scalar>>,
}

impl<'a> ScalarFunction<'a> {
    fn new(function: &'a Function, host: &'a mut dyn Host) -> Self {
        let is_arithmetic = |op: &Op| {
            matches!(op, Op::Constant(_) | Op::Bitcast(_)) || op.is_elementwise() && !matches!(op, Op::Map(_))
        };
        let is_plain = function.values().all(|value| function.ty(value).rank() == 0)
            && function.nodes().iter().all(|node| is_arithmetic(&node.op));
        let registers = is_plain.then(|| vec![Scalar::from(false); function.value_count()]);
        Self { function, host, registers }
    }

    pub fn call(&mut self, arguments: impl IntoIterator<Item = Scalar>) -> Result<Scalars> {
        let function = self.function;
        let Some(registers) = &mut self.registers else {
            let results = call(function, arguments.into_iter().map(Scalar::literal).collect(), self.host)?;
            return Ok(Scalar::across(&results, 0).collect());
        };
        for (parameter, argument) in function.parameters().iter().zip(arguments) {
            registers[parameter.index()] = argument;
        }
        for node in function.nodes() {
            let operand = |index: usize| registers[node.operands[index].index()];
            let result = node.results[0];
            registers[result.index()] = elementwise::scalar(&node.op, operand, function.ty(result).element)?;
        }
        Ok(function.results().iter().map(|result| registers[result.index()]).collect())
    }

    pub fn holds(&mut self, arguments: impl IntoIterator<Item = Scalar>) -> Result<bool> {
        Ok(self.call(arguments)?[0].is_true())
    }
}
