//! Brings `Dot` and `Convolution` to core form: operands of the result's type, no padding and no base
//! dilation.

use std::ops::Range;

use wootz_ir::{
    Computation, Convolution, Dims, DotAxes, ElementType, Op, PadAxis, Result, SliceAxis, Tensor, TensorType,
    WindowAxis, gcd, indices, result_types,
};
use wootz_machine::{ByteSigns, Machine};

use crate::Options;
use crate::rebuild::rebuild_if;

/// The most convolutions that one may become. Past this, the holes of a dilation are filled with zeros.
const MAX_PHASES: usize = 64;
/// A product of bytes is readied for the machine's instructions if no side is shorter than this.
const SHORTEST_SIDE: usize = 8;

pub fn run(function: &Computation, options: &Options) -> Result<Computation> {
    let has_work = |op: &Op| matches!(op, Op::Dot { .. } | Op::Convolution(_));
    rebuild_if(function, has_work, |_, op, operands| {
        let result = match (op, operands) {
            (Op::Dot { axes, result }, &[lhs, rhs]) => {
                dot_of_bytes([lhs, rhs], axes, *result, options.machine)
                    .unwrap_or_else(|| dot(lhs.convert(*result), rhs.convert(*result), axes))
            }
            (Op::Convolution(convolution), &[input, kernel]) => {
                let ty = result_types(op, &[&input.ty(), &kernel.ty()])?.remove(0);
                convolve(input.convert(ty.element), kernel.convert(ty.element), convolution, &ty)
            }
            _ => return Ok(None),
        };
        Ok(Some(vec![result]))
    })
}

/// Where each sum has one term, the dot is a product of broadcasts, which fuses with its neighbours.
fn dot<'b>(lhs: Tensor<'b>, rhs: Tensor<'b>, axes: &DotAxes) -> Tensor<'b> {
    if axes.lhs_contracted.iter().any(|&axis| lhs.dims()[axis] != 1) {
        return lhs.dot_general(rhs, axes.clone());
    }
    let batch_then_free = |operand: Tensor<'b>, batch: &[usize], contracted: &[usize]| {
        let free = (0..operand.rank()).filter(|axis| !batch.contains(axis) && !contracted.contains(axis));
        let kept: Vec<_> = batch.iter().copied().chain(free).collect();
        let operand = operand.transpose(&[&kept, contracted].concat());
        operand.reshape(&operand.dims()[..kept.len()])
    };
    let lhs = batch_then_free(lhs, &axes.lhs_batch, &axes.lhs_contracted);
    let rhs = batch_then_free(rhs, &axes.rhs_batch, &axes.rhs_contracted);
    let batch = axes.lhs_batch.len();
    let dims = [&lhs.dims()[..], &rhs.dims()[batch..]].concat();
    let rhs_axes: Dims = (0..batch).chain(lhs.rank()..dims.len()).collect();
    lhs.extend(&dims) * rhs.broadcast(&dims, &rhs_axes)
}

/// Multiplies matrices of narrow integers in `i32`, which is what the instructions for them sum in. A narrower result
/// wraps all the same.
fn dot_of_bytes<'b>(
    operands: [Tensor<'b>; 2],
    axes: &DotAxes,
    result: ElementType,
    machine: Machine,
) -> Option<Tensor<'b>> {
    let size = |axes: &[usize]| axes.iter().map(|&axis| operands[0].dims()[axis]).product::<usize>();
    let (batch, depth) = (size(&axes.lhs_batch), size(&axes.lhs_contracted));
    let suits = |x: &Tensor| {
        x.element().is_integer()
            && x.element().bits() <= 8
            && x.ty().count() >= (batch * depth).saturating_mul(SHORTEST_SIDE)
    };
    let may_overflow = depth > i32::MAX as usize / usize::from(u8::MAX).pow(2);
    if !result.is_integer()
        || result.bits() > 32 && may_overflow
        || depth < SHORTEST_SIDE
        || !operands.iter().all(suits)
    {
        return None;
    }
    let [lhs, rhs] = operands.map(|x| x.convert(ElementType::I32));
    let elements = operands.map(Tensor::element);
    if machine.byte_dot != Some(ByteSigns::Mixed)
        || elements != [ElementType::I8; 2] && elements != [ElementType::U8; 2]
    {
        return Some(lhs.dot_general(rhs, axes.clone()).convert(result));
    }
    // Σ a b = Σ a (b + shift) - shift Σ a, where the shift gives `b` the other sign.
    let shift: i64 = if elements[0].is_signed() { 128 } else { -128 };
    let shifted = lhs.dot_general(rhs + shift, axes.clone());
    let kept = Vec::from_iter((0..lhs.rank()).filter(|axis| !axes.lhs_contracted.contains(axis)));
    let mut free = axes.lhs_batch.len()..;
    let place = |axis: &usize| axes.lhs_batch.iter().position(|batch| batch == axis).or_else(|| free.next());
    let places = kept.iter().filter_map(place).collect::<Dims>();
    let mut summed = axes.lhs_contracted.clone();
    summed.sort_unstable();
    Some((shifted - (lhs.sum(&summed) * shift).broadcast(&shifted.dims(), &places)).convert(result))
}

/// Outputs that are a whole number of dilation periods apart meet the input's elements with the same
/// taps of the kernel. Each such *phase* is a plain convolution, along one axis.
struct Phase {
    taps: SliceAxis,
    window: WindowAxis,
    /// The positions of the input that it reads. Those outside the input are padding.
    reach: Range<i128>,
}

/// The phases of one spatial axis. `None` is one whose taps all fall in holes.
struct Phases {
    each: Vec<Option<Phase>>,
    /// How many outputs each computes. The last ones may lie past the end of the result.
    outputs: usize,
}

/// The distance between the outputs of one phase.
fn period(window: &WindowAxis) -> usize {
    window.base_dilation / gcd(window.stride, window.base_dilation)
}

impl Phases {
    fn new(window: &WindowAxis, outputs: usize) -> Self {
        let (count, dilation) = (period(window).min(outputs), window.base_dilation);
        let outputs = outputs.div_ceil(count);
        let tap_step = dilation / gcd(window.window_dilation, dilation);
        let stride = window.stride / gcd(window.stride, dilation);
        let window_dilation = window.window_dilation / gcd(window.window_dilation, dilation);
        let phase = |first_output: usize| {
            let position = |tap: usize| {
                (first_output * window.stride + tap * window.window_dilation) as i128 - i128::from(window.low)
            };
            let start = (0..window.size.min(tap_step)).find(|&tap| position(tap) % dilation as i128 == 0)?;
            let size = (window.size - start).div_ceil(tap_step);
            let first = position(start) / dilation as i128;
            Some(Phase {
                taps: SliceAxis { start, limit: window.size, stride: tap_step },
                window: WindowAxis { size, stride, window_dilation, ..WindowAxis::UNIT },
                reach: first..first + ((outputs - 1) * stride + (size - 1) * window_dilation + 1) as i128,
            })
        };
        Self { each: (0..count).map(phase).collect(), outputs }
    }

    /// The positions that any phase reads.
    fn reach(&self) -> Range<i128> {
        let reaches = self.each.iter().flatten().map(|phase| phase.reach.clone());
        reaches.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
    }
}

fn convolve<'b>(mut input: Tensor<'b>, kernel: Tensor<'b>, op: &Convolution, ty: &TensorType) -> Tensor<'b> {
    let zero = input.builder().zero(ty.element);
    if [&input.dims(), &kernel.dims(), &ty.dims].iter().any(|dims| dims.contains(&0)) {
        return zero.splat(&ty.dims);
    }
    let mut padding = vec![PadAxis::default(); input.rank()];
    let (mut spatial, mut convolutions) = (Vec::new(), 1usize);
    for ((&axis, &output_axis), mut window) in
        op.input.spatial.iter().zip(&op.output.spatial).zip(op.window.clone())
    {
        let (mut size, outputs) = (input.dims()[axis], ty.dims[output_axis]);
        if convolutions.saturating_mul(period(&window).min(outputs)) > MAX_PHASES {
            padding[axis].interior = std::mem::replace(&mut window.base_dilation, 1) - 1;
            size += (size - 1) * padding[axis].interior;
        }
        let phases = Phases::new(&window, outputs);
        convolutions *= phases.each.len();
        let reach = phases.reach();
        (padding[axis].low, padding[axis].high) = (-reach.start as i64, (reach.end - size as i128) as i64);
        spatial.push(phases);
    }
    // All phases share one padded input. Where nothing is added, a slice says so, and costs no copy.
    if padding.iter().any(|pad| pad.low > 0 || pad.high > 0 || pad.interior > 0) {
        input = input.pad(zero, padding);
    } else {
        let kept = |(pad, &size): (&PadAxis, &usize)| SliceAxis {
            start: -pad.low as usize,
            limit: size - pad.high.unsigned_abs() as usize,
            stride: 1,
        };
        input = input.slice(padding.iter().zip(&input.dims()).map(kept).collect());
    }
    Interleaver { input, kernel, zero, op, dims: &ty.dims, spatial }.result()
}

/// Puts the result together from one plain convolution for each combination of phases.
struct Interleaver<'a, 'b> {
    /// Padded and cut to what the phases read.
    input: Tensor<'b>,
    kernel: Tensor<'b>,
    zero: Tensor<'b>,
    op: &'a Convolution,
    dims: &'a [usize],
    spatial: Vec<Phases>,
}

impl<'b> Interleaver<'_, 'b> {
    /// Stacks the phases' outputs. Only views then interleave them, so whatever reads the result can fuse.
    fn result(&self) -> Tensor<'b> {
        let counts: Dims = self.spatial.iter().map(|phases| phases.each.len()).collect();
        let parts: Vec<_> = indices(&counts).map(|chosen| self.plain(&chosen)).collect();
        if let [only] = parts[..] {
            return only;
        }
        let (mut order, mut dims) = (Dims::new(), parts[0].dims());
        let stacked = self.input.builder().concatenate(&parts, 0).reshape(&[&counts[..], &dims].concat());
        for (axis, size) in dims.iter_mut().enumerate() {
            order.push(counts.len() + axis);
            if let Some(spatial) = self.op.output.spatial.iter().position(|&output| output == axis) {
                order.push(spatial);
                *size *= counts[spatial];
            }
        }
        stacked.transpose(&order).reshape(&dims).resize(self.dims)
    }

    fn plain(&self, chosen: &[usize]) -> Tensor<'b> {
        let [mut read, mut taps] = [self.input, self.kernel].map(|x| SliceAxis::whole(&x.dims()));
        let (mut dims, mut window) = (self.dims.to_vec(), Vec::new());
        for (i, (phases, &phase)) in self.spatial.iter().zip(chosen).enumerate() {
            dims[self.op.output.spatial[i]] = phases.outputs;
            if let Some(phase) = &phases.each[phase] {
                let [start, limit] =
                    [phase.reach.start, phase.reach.end].map(|at| (at - phases.reach().start) as usize);
                read[self.op.input.spatial[i]] = SliceAxis { start, limit, stride: 1 };
                taps[self.op.kernel.spatial[i]] = phase.taps;
                window.push(phase.window);
            }
        }
        if window.len() < chosen.len() {
            return self.zero.splat(&dims);
        }
        let op = Op::Convolution(Box::new(Convolution { window, ..self.op.clone() }));
        self.input.builder().apply(op, &[self.input.slice(read), self.kernel.slice(taps)])
    }
}

#[cfg(test)]
mod tests;
