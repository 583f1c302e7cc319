//! Random numbers.
//!
//! A stateless op draws the bits that TensorFlow's CPU kernel draws. A stateful one is the same op on a
//! stream of its own, along which it moves as far as that kernel does if it has a seed.

mod philox;
mod rejection;
mod threefry;

use wootz_ir::ElementType::{self, Bf16, F16, F32, F64, I32, I64, U32, U64};
use wootz_ir::{
    Dims, Extent, Literal, Op, PhiloxStream, RngAlgorithm, Tensor, TensorType, index_type, repeat,
};

use self::philox::{fill, normal, scrambled, stream_at, uniform, words};
use self::threefry::Threefry;
use super::operands::scalar;
use super::reduction::running;
use super::shapes::{broadcast, broadcast_to, dims_of};
use super::sort::{Side, search};
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, effect, many, one};

pub(super) const OPS: &[OpRow] = &[
    one("RandomUniform(size shape; seed=0, seed2=0) -> output", |cx| {
        uniform_floats(cx, stateful_for_shape(cx)?)
    }),
    one("RandomUniformInt(size shape, minval, maxval; seed=0, seed2=0) -> output", |cx| {
        integers_between(cx, stateful_for_shape(cx)?)
    }),
    one("RandomStandardNormal(size shape; seed=0, seed2=0) -> output", |cx| {
        normal_floats(cx, stateful_for_shape(cx)?)
    }),
    one("TruncatedNormal(size shape; seed=0, seed2=0) -> output", |cx| {
        truncated_normal(cx, stateful_for_shape(cx)?)
    }),
    one("RandomGamma(const shape, alpha; seed=0, seed2=0) -> output", |cx| {
        let dims = for_each(cx)?;
        rejection::gamma(stateful(cx, &dims)?, &dims, cx.input(1))
    }),
    one("RandomPoissonV2(const shape, rate; dtype=int64, seed=0, seed2=0) -> output", |cx| {
        let dims = for_each(cx)?;
        rejection::poisson(stateful(cx, &dims)?, &dims, cx.input(1), cx.attr("dtype")?)
    }),
    one("Multinomial(logits, const num_samples; output_dtype=int64, seed=0, seed2=0) -> output", |cx| {
        // TensorFlow rounds a row's samples up to whole blocks, and allows two numbers for each.
        let ([rows, _], samples) = (dims_of(cx.input(0), "logits")?, cx.integer(1)?.max(0) as usize);
        categorical(cx, stateful(cx, &[rows, samples.next_multiple_of(4), 2])?)
    }),
    one("RandomShuffle(value; seed=0, seed2=0) -> output", |cx| {
        let x = cx.input(0);
        let swaps = x.dims().first().filter(|_| x.ty().count() > 0).map_or(0, |rows| rows - 1);
        shuffle(x, reserved(cx, swaps.div_ceil(4) as u64)?)
    }),
    one(
        "ParameterizedTruncatedNormal(const shape, means, stdevs, minvals, maxvals; seed=0, seed2=0) -> output",
        |cx| {
            // Each row has its own parameters.
            let dims = cx.sizes(0)?;
            let parameters = [1, 2, 3, 4].map(|index| cx.input(index).extend(&dims));
            normal_between(cx, stateful(cx, &dims)?, parameters)
        },
    ),
    // From a seed.
    one(
        "StatelessParameterizedTruncatedNormal(const shape, seed, means, stddevs, minvals, maxvals) -> output",
        |cx| {
            let dims = cx.sizes(0)?;
            let [means, deviations, least, greatest] =
                [2, 3, 4, 5].map(|index| broadcast_to(cx.input(index), &dims));
            normal_between(cx, seeded(cx)?, [means?, deviations?, least?, greatest?])
        },
    ),
    one("StatelessRandomUniform(size shape, seed; dtype=float32) -> output", |cx| {
        uniform_floats(cx, seeded(cx)?)
    }),
    one("StatelessRandomUniformInt(size shape, seed, minval, maxval) -> output", |cx| {
        integers_between(cx, seeded(cx)?)
    }),
    one("StatelessRandomUniformFullInt(size shape, seed; dtype=uint64) -> output", |cx| {
        any_integers(cx, seeded(cx)?)
    }),
    one("StatelessRandomNormal(size shape, seed; dtype=float32) -> output", |cx| {
        normal_floats(cx, seeded(cx)?)
    }),
    one("StatelessTruncatedNormal(size shape, seed; dtype=float32) -> output", |cx| {
        truncated_normal(cx, seeded(cx)?)
    }),
    one("StatelessRandomGammaV2(const shape, seed, alpha) -> output", |cx| {
        rejection::gamma(seeded(cx)?, &cx.sizes(0)?, cx.input(2))
    }),
    one("StatelessRandomPoisson(const shape, seed, lam) -> output", |cx| {
        rejection::poisson(seeded(cx)?, &cx.sizes(0)?, cx.input(2), cx.attr("dtype")?)
    }),
    one("StatelessRandomBinomial(const shape, seed, counts, probs; dtype=int64) -> output", |cx| {
        let [trials, chances] = broadcast([cx.input(2), cx.input(3)])?;
        Ok(rejection::binomial(seeded(cx)?, &cx.sizes(0)?, trials, chances)?.convert(cx.attr("dtype")?))
    }),
    one("StatelessMultinomial(logits, const num_samples, seed; output_dtype=int64) -> output", |cx| {
        categorical(cx, scrambled(cx.input(2))?)
    }),
    // From a key and a counter.
    many("StatelessRandomGetKeyCounter(seed) -> key, counter", |cx| Ok(key_and_counter(cx)?.to_vec())),
    many("StatelessRandomGetKeyCounterAlg(seed) -> key, counter, alg", |cx| {
        Ok([&key_and_counter(cx)?[..], &[algorithm(cx)?]].concat())
    }),
    one("StatelessRandomGetAlg() -> alg", algorithm),
    one("StatelessRandomUniformV2(size shape, key, counter, const alg; dtype=float32) -> output", |cx| {
        uniform_floats(cx, keyed(cx)?)
    }),
    one("StatelessRandomUniformIntV2(size shape, key, counter, const alg, minval, maxval) -> output", |cx| {
        integers_between(cx, keyed(cx)?)
    }),
    one(
        "StatelessRandomUniformFullIntV2(size shape, key, counter, const alg; dtype=uint64) -> output",
        |cx| any_integers(cx, keyed(cx)?),
    ),
    one("StatelessRandomNormalV2(size shape, key, counter, const alg; dtype=float32) -> output", |cx| {
        normal_floats(cx, keyed(cx)?)
    }),
    one("StatelessTruncatedNormalV2(size shape, key, counter, const alg; dtype=float32) -> output", |cx| {
        truncated_normal(cx, keyed(cx)?)
    }),
    one("StatelessRandomGammaV3(const shape, key, counter, const alg, alpha) -> output", |cx| {
        rejection::gamma(keyed_philox(cx)?, &cx.sizes(0)?, cx.input(4))
    }),
    one("StatelessShuffle(value, key, counter, const alg) -> output", |cx| {
        shuffle(cx.input(0), keyed_philox(cx)?)
    }),
    many(
        "XlaRngBitGenerator(const algorithm, initial_state, const shape; dtype=uint64) -> output_key, output",
        |cx| {
            let algorithm = if is_threefry(cx, 0)? { RngAlgorithm::ThreeFry } else { RngAlgorithm::Philox };
            let op = Op::RngBits { algorithm, ty: TensorType::new(cx.attr("dtype")?, &cx.sizes(2)?) };
            Ok(cx.builder().apply_many(op, &[cx.input(1)])?)
        },
    ),
    // The state of a `tf.random.Generator`.
    one("RngReadAndSkip(var resource, const alg, delta) -> value", read_and_skip),
    effect("RngSkip(var resource, const algorithm, delta)", |cx| read_and_skip(cx).map(drop)),
];

const PHILOX: i32 = 1;
const THREEFRY: i32 = 2;
const ANY_ALGORITHM: i32 = 3;

fn algorithm(cx: Context<'_>) -> Result<Tensor<'_>> {
    Ok(cx.builder().constant(Literal::scalar(PHILOX)))
}

/// Whether an input names Threefry rather than Philox.
fn is_threefry(cx: Context, index: usize) -> Result<bool> {
    match i32::try_from(cx.integer(index)?) {
        Ok(id @ (PHILOX | THREEFRY | ANY_ALGORITHM)) => Ok(id == THREEFRY),
        _ => Err(invalid!("there is no random algorithm {}", cx.integer(index)?)),
    }
}

/// Where an op that is given an algorithm draws from.
#[derive(Clone, Copy)]
enum Generator<'b> {
    Philox(PhiloxStream<'b>),
    Threefry(Threefry<'b>),
}

impl<'b> From<PhiloxStream<'b>> for Generator<'b> {
    fn from(stream: PhiloxStream<'b>) -> Self {
        Self::Philox(stream)
    }
}

impl<'b> Generator<'b> {
    /// Integers of 32 or 64 bits.
    fn integers(self, dims: &[usize], element: ElementType) -> Result<Tensor<'b>> {
        match self {
            Self::Philox(stream) => Ok(fill(stream, dims, element, words)),
            Self::Threefry(threefry) => Ok(threefry.words(dims, element)?.bitcast(element)),
        }
    }
}

const BLOCKS_PER_NUMBER: u64 = 256;

/// The stream of a stateful op that draws a number for each element of the shape in its first input.
fn stateful_for_shape(cx: Context<'_>) -> Result<PhiloxStream<'_>> {
    match Extent::product(&cx.shape(0)?) {
        Extent { length: Some(count), .. } => reserved_now(cx, count.convert(U64) * BLOCKS_PER_NUMBER as i64),
        Extent { bound, .. } => stateful(cx, &[bound]),
    }
}

/// What `draw` gives for the shape in the first input. Philox's numbers do not depend on how many follow them.
fn shaped<'b>(cx: Context<'b>, draw: impl FnOnce(&[usize]) -> Result<Tensor<'b>>) -> Result<Tensor<'b>> {
    let shape = cx.shape(0)?;
    Ok(draw(&Extent::bounds(&shape))?.unflatten(&shape))
}

/// The stream of a stateful op that draws a number for each element of `dims`.
fn stateful<'b>(cx: Context<'b>, dims: &[usize]) -> Result<PhiloxStream<'b>> {
    reserved(cx, dims.iter().fold(BLOCKS_PER_NUMBER, |blocks, &size| blocks.wrapping_mul(size as u64)))
}

/// The stream of a stateful op, which starts `blocks` later the next time. Two zeros stand for no seed.
fn reserved(cx: Context<'_>, blocks: u64) -> Result<PhiloxStream<'_>> {
    reserved_now(cx, cx.builder().constant(Literal::scalar(blocks)))
}

fn reserved_now<'b>(cx: Context<'b>, blocks: Tensor<'b>) -> Result<PhiloxStream<'b>> {
    let seeds: [i64; 2] = [cx.attr("seed")?, cx.attr("seed2")?];
    if seeds == [0, 0] {
        let words = cx.executor.unseeded_stream()?;
        return stream_at(words.slice_axis(0, 0..1), words.slice_axis(0, 1..3));
    }
    let [key, high] = seeds.map(|seed| cx.builder().constant(Literal::scalar(seed as u64)));
    Ok(PhiloxStream { key, low: cx.executor.reserve_blocks(cx.site(), blocks)?, high })
}

fn seeded(cx: Context<'_>) -> Result<PhiloxStream<'_>> {
    scrambled(cx.input(1))
}

fn keyed(cx: Context<'_>) -> Result<Generator<'_>> {
    match is_threefry(cx, 3)? {
        true => Threefry::new(cx.input(1), cx.input(2)).map(Generator::Threefry),
        false => stream_at(cx.input(1), cx.input(2)).map(Generator::Philox),
    }
}

fn keyed_philox(cx: Context<'_>) -> Result<PhiloxStream<'_>> {
    match keyed(cx)? {
        Generator::Philox(stream) => Ok(stream),
        Generator::Threefry(_) => {
            Err(unsupported!("the op does not support 'threefry'; use 'philox' or 'auto_select'"))
        }
    }
}

fn key_and_counter(cx: Context<'_>) -> Result<[Tensor<'_>; 2]> {
    let PhiloxStream { key, low, high } = scrambled(cx.input(0))?;
    Ok([key.reshape(&[1]), Tensor::stack(&[low, high], 0)])
}

/// Gives a generator's state, which is its counter and then its key, and sets 256 blocks aside for each of
/// `delta` numbers.
fn read_and_skip(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (state, words) = (cx.read(0)?, if is_threefry(cx, 1)? { 2 } else { 3 });
    let [size] = dims_of(state, "a generator's state")?;
    ensure!(state.element() == I64 && size >= words, "a generator's state cannot be a {}", state.ty());
    if words == 2 {
        let counter = state.slice_axis(0, 0..1) + scalar(cx.input(2), "delta")?.convert(I64) * 256;
        cx.write(0, cx.builder().concatenate(&[counter, state.slice_axis(0, 1..size)], 0))?;
        return Ok(state.slice_axis(0, 0..2).resize(&[3]));
    }
    let bits = state.bitcast(U64);
    let stream =
        stream_at(bits.slice_axis(0, 2..3), bits)?.skip(scalar(cx.input(2), "delta")?.convert(U64) * 256);
    let counter = Tensor::stack(&[stream.low, stream.high], 0).bitcast(I64);
    cx.write(0, cx.builder().concatenate(&[counter, state.slice_axis(0, 2..size)], 0))?;
    Ok(state.slice_axis(0, 0..3))
}

/// The shape that has the first input's samples for each parameter in the second.
fn for_each(cx: Context) -> Result<Dims> {
    Ok(cx.sizes(0)?.into_iter().chain(cx.input(1).dims()).collect())
}

fn one_of(element: ElementType, allowed: [ElementType; 4]) -> Result<ElementType> {
    ensure!(allowed.contains(&element), "the op does not draw numbers of type {element}");
    Ok(element)
}

fn float_type(cx: Context) -> Result<ElementType> {
    one_of(cx.attr("dtype")?, [F16, Bf16, F32, F64])
}

fn uniform_floats<'b>(cx: Context<'b>, generator: impl Into<Generator<'b>>) -> Result<Tensor<'b>> {
    shaped(cx, |dims| match generator.into() {
        Generator::Philox(stream) => Ok(fill(stream, dims, float_type(cx)?, uniform)),
        Generator::Threefry(threefry) => threefry.uniform(dims, float_type(cx)?),
    })
}

fn normal_floats<'b>(cx: Context<'b>, generator: impl Into<Generator<'b>>) -> Result<Tensor<'b>> {
    shaped(cx, |dims| match generator.into() {
        Generator::Philox(stream) => Ok(fill(stream, dims, float_type(cx)?, normal)),
        Generator::Threefry(threefry) => threefry.normal(dims, float_type(cx)?),
    })
}

fn truncated_normal<'b>(cx: Context<'b>, generator: impl Into<Generator<'b>>) -> Result<Tensor<'b>> {
    shaped(cx, |dims| match generator.into() {
        Generator::Philox(stream) => rejection::truncated_normal(stream, dims, float_type(cx)?),
        Generator::Threefry(threefry) => threefry.truncated_normal(dims, float_type(cx)?),
    })
}

/// From the mean, the deviation and the two ends of each number.
fn normal_between<'b>(
    cx: Context<'b>,
    stream: PhiloxStream<'b>,
    parameters: [Tensor<'b>; 4],
) -> Result<Tensor<'b>> {
    let element = one_of(parameters[0].element(), [F16, Bf16, F32, F64])?;
    let [mean, deviation, least, greatest] = parameters.map(|x| x.convert(F64));
    let is_valid = deviation.gt(0.0) & least.lt(greatest) & (least.is_finite() | greatest.is_finite());
    cx.check(is_valid, "the deviation must be positive, and the ends in order and not both infinite")?;
    let standard =
        rejection::normal_between(stream, (least - mean) / deviation, (greatest - mean) / deviation)?;
    Ok((standard * deviation + mean).max(least).min(greatest).convert(element))
}

fn any_integers<'b>(cx: Context<'b>, generator: impl Into<Generator<'b>>) -> Result<Tensor<'b>> {
    shaped(cx, |dims| generator.into().integers(dims, one_of(cx.attr("dtype")?, [I32, I64, U32, U64])?))
}

/// Integers from the last input but one up to the last.
fn integers_between<'b>(cx: Context<'b>, generator: impl Into<Generator<'b>>) -> Result<Tensor<'b>> {
    let (dims, last) = (Extent::bounds(&cx.shape(0)?), cx.input_count() - 1);
    let (least, limit) = (scalar(cx.input(last - 1), "minval")?, scalar(cx.input(last), "maxval")?);
    let element = one_of(least.element(), [I32, I64, U32, U64])?;
    if !dims.contains(&0) {
        cx.check(least.lt(limit), "minval is not less than maxval")?;
    }
    let unsigned = if element.bits() == 64 { U64 } else { U32 };
    shaped(cx, |dims| {
        Ok((generator.into().integers(dims, unsigned)? % (limit - least).bitcast(unsigned)).bitcast(element)
            + least)
    })
}

/// Looks uniform numbers up in each row's running total. A logit that is not finite has no share of it.
fn categorical<'b>(cx: Context<'b>, stream: PhiloxStream<'b>) -> Result<Tensor<'b>> {
    let (logits, samples) = (cx.input(0).convert(F64), cx.integer(1)?);
    let dims @ [rows, classes] = dims_of(logits, "logits")?;
    ensure!(classes > 0 && samples >= 0, "cannot draw {samples} samples from {classes} classes");
    let counts = logits.is_finite();
    let greatest = counts.select(logits, f64::NEG_INFINITY).reduce_max(&[1]).extend(&dims);
    let totals =
        running(counts.select((logits - greatest).exp(), 0), 1, false, logits.scalar_like(0.0), |a, b| {
            a + b
        })?;
    let shape = [rows, samples as usize];
    let targets = fill(stream, &shape, F64, uniform) * totals.at(1, classes - 1).extend(&shape);
    Ok(search(totals, targets, Side::Right).convert(cx.attr("output_dtype")?))
}

/// Fisher and Yates's shuffle of the rows.
fn shuffle<'b>(x: Tensor<'b>, stream: PhiloxStream<'b>) -> Result<Tensor<'b>> {
    let Some(&size @ 2..) = x.dims().first() else { return Ok(x) };
    let steps = x.builder().iota(I64, &[size], 0);
    let partners = steps + fill(stream, &[size], U32, words).convert(I64) % (-steps + size as i64);
    let rows = steps.convert(index_type(size));
    let rows = repeat(
        x.builder().range(ElementType::I64, size - 1),
        &[rows],
        &[partners],
        |step, rows, partners| {
            let (rows, partner) = (rows[0], partners[0].dynamic_slice(&[step], &[1]).reshape(&[]));
            let [own, other] = [step, partner].map(|place| rows.dynamic_slice(&[place], &[1]));
            Ok(vec![rows.dynamic_update_slice(other, &[step]).dynamic_update_slice(own, &[partner])])
        },
    )?[0];
    Ok(x.take(0, rows))
}
