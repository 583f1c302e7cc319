//! Distributions that take as many draws as they need. As in TensorFlow, each result has its own stretch of
//! the stream, so all can be drawn side by side.

use wootz_ir::ElementType::{self, Bool, F64, I32, U64};
use wootz_ir::{PhiloxStream, PhiloxWords, Tensor, TensorType, UnaryOp, element_count};

use super::philox::{first, normal, uniform};
use crate::Result;
use crate::ops::loops::settle;
use crate::ops::operands::finite_limit;
use crate::ops::shapes::broadcast_to;

/// The blocks in a result's stretch. Only parameters that are not finite use them up.
const STRETCH: usize = 256;

/// Normal numbers within two deviations. Those that one block could make share a stretch.
pub(super) fn truncated_normal<'b>(
    stream: PhiloxStream<'b>,
    dims: &[usize],
    element: ElementType,
) -> Result<Tensor<'b>> {
    let (builder, width) = (stream.key.builder(), PhiloxStream::per_block(element.bits()));
    let shape = [element_count(dims).div_ceil(width), width];
    let starts = builder.iota(U64, &shape[..1], 0) * (STRETCH * width / 4) as i64;
    let found = builder.full(&TensorType::new(I32, &shape[..1]), 0.0);
    let state = [builder.full(&TensorType::new(element, &shape), 0.0), found];
    let fixed = [stream.key, stream.low, stream.high, starts];
    let [results, _] =
        settle(STRETCH, found.eq(0), state, fixed, |step, state, [key, low, high, starts]| {
            let [mut results, mut found] = state;
            let slots = found.builder().iota(I32, &shape, 1);
            for candidate in
                normal(PhiloxStream { key, low, high }.block(starts + step.convert(U64)), element)
            {
                // One that is rejected stays in the next slot only until another comes.
                results =
                    results.unless(slots.eq(found.extend(&shape)), candidate.convert(element).extend(&shape));
                found = found + candidate.abs().lt(2.0).convert(I32);
            }
            (found.lt(width as i64), [results, found])
        })?;
    Ok(first(results, dims))
}

/// For results of shape `dims`, which ends with that of the parameters: each one's parameter in `f64`, and
/// the number of its stretch. The stretches of one parameter's results lie together.
fn stretches<'b>(parameters: Tensor<'b>, dims: &[usize]) -> Result<[Tensor<'b>; 2]> {
    ensure!(
        dims.ends_with(&parameters.dims()),
        "shape {dims:?} does not end with that of a {}",
        parameters.ty()
    );
    let shape = [element_count(&dims[..dims.len() - parameters.rank()]), parameters.ty().count()];
    let [sample, parameter] = [0, 1].map(|axis| parameters.builder().iota(U64, &shape, axis));
    Ok([broadcast_to(parameters.convert(F64), dims)?, (parameter * shape[0] as i64 + sample).reshape(dims)])
}

/// Hands out the two `f64` of a block one at a time, the second first.
#[derive(Clone, Copy)]
struct Spare<'b> {
    is_left: Tensor<'b>,
    value: Tensor<'b>,
}

impl<'b> Spare<'b> {
    /// The next number. Where it is `wanted`, it is used up, and `position` passes the block that it took.
    fn draw(
        &mut self,
        stream: PhiloxStream<'b>,
        position: &mut Tensor<'b>,
        wanted: Tensor<'b>,
        distribution: fn(PhiloxWords<'b>, ElementType) -> Vec<Tensor<'b>>,
    ) -> Tensor<'b> {
        let (fresh, refills) = (distribution(stream.block(*position), F64), wanted & !self.is_left);
        let number = self.is_left.select(self.value, fresh[1]);
        *position = *position + refills.convert(U64);
        *self = Self { is_left: self.is_left ^ wanted, value: refills.select(fresh[0], self.value) };
        number
    }
}

/// Marsaglia and Tsang, "A simple method for generating gamma variables".
pub(super) fn gamma<'b>(stream: PhiloxStream<'b>, dims: &[usize], shapes: Tensor<'b>) -> Result<Tensor<'b>> {
    let [alpha, numbers] = stretches(shapes, dims)?;
    let (is_small, is_exponential) = (alpha.lt(1.0), alpha.eq(1.0));
    let d = (alpha - 1.0 / 3.0).unless(is_small, alpha + 2.0 / 3.0);
    let (zeros, never) = (alpha.full_like(0.0), alpha.full_like(0.0).convert(Bool));
    let state = [zeros, numbers * STRETCH as i64, never, zeros, never, zeros];
    let fixed = [stream.key, stream.low, stream.high, d, (1.0 / 3.0) / d.sqrt()];
    let [sample, mut position, _, _, is_left, value] =
        settle(STRETCH, !is_exponential, state, fixed, |_, state, [key, low, high, d, c]| {
            let (stream, mut position) = (PhiloxStream { key, low, high }, state[1]);
            let [mut normals, mut uniforms] =
                [2, 4].map(|at| Spare { is_left: state[at], value: state[at + 1] });
            let x = normals.draw(stream, &mut position, state[2].full_like(1.0), normal);
            let root = c * x + 1.0;
            let (is_usable, v, square) = (!root.le(0.0), root * root * root, x * x);
            let u = uniforms.draw(stream, &mut position, is_usable, uniform);
            let is_under =
                u.lt(1.0 - 0.0331 * square * square) | u.log().lt(0.5 * square + d * (1.0 - v + v.log()));
            let next = [d * v, position, normals.is_left, normals.value, uniforms.is_left, uniforms.value];
            (!(is_usable & is_under), next)
        })?;
    let u = Spare { is_left, value }.draw(stream, &mut position, !never, uniform);
    let sample = sample.unless(is_small, sample * u.pow(1.0 / alpha)).unless(is_exponential, -(-u).log1p());
    Ok(sample.convert(shapes.element()))
}

/// Knuth's product of uniform numbers below a rate of 10, and Hörmann's transformed rejection from there on.
pub(super) fn poisson<'b>(
    stream: PhiloxStream<'b>,
    dims: &[usize],
    rates: Tensor<'b>,
    element: ElementType,
) -> Result<Tensor<'b>> {
    let [rate, numbers] = stretches(rates, dims)?;
    let greatest = element.integer_range().map_or(finite_limit(element), |(_, greatest)| greatest as f64);
    let state = [rate.full_like(0.0), rate.full_like(1.0), rate.full_like(1.0).convert(Bool)];
    let fixed = [stream.key, stream.low, stream.high, numbers * STRETCH as i64, rate];
    let [events, _, failed] = settle(STRETCH, state[2], state, fixed, |step, state, fixed| {
        let ([mut events, mut product, _], [key, low, high, starts, rate]) = (state, fixed);
        let draws = uniform(PhiloxStream { key, low, high }.block(starts + step.convert(U64)), F64);
        for &draw in draws.iter().rev() {
            product = product * draw;
            events = events + product.gt((-rate).exp()).convert(F64);
        }
        let (candidate, is_accepted) = poisson_candidate(rate, draws[1] - 0.5, draws[0]);
        let is_small = rate.lt(10.0);
        let goes_on = is_small.select(product.gt((-rate).exp()), !(is_accepted & candidate.le(greatest)));
        (goes_on, [is_small.select(events, candidate), product, goes_on])
    })?;
    Ok(events.unless(failed, rate).convert(element))
}

/// A candidate, and whether it is accepted, from `u` in `[-1/2, 1/2)` and `v` in `[0, 1)`.
fn poisson_candidate<'b>(rate: Tensor<'b>, u: Tensor<'b>, v: Tensor<'b>) -> (Tensor<'b>, Tensor<'b>) {
    let b = 0.931 + 2.53 * rate.sqrt();
    let (a, margin) = (-0.059 + 0.02483 * b, 0.5 - u.abs());
    let k = ((2.0 * a / margin + b) * u + rate + 0.43).floor();
    let is_surely_in = margin.ge(0.07) & v.le(0.9277 - 3.6224 / (b - 2.0));
    let is_surely_out = k.lt(0.0) | (margin.lt(0.013) & v.gt(margin));
    let height = (v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b)).log();
    let is_under = height.le(-rate + k * rate.log() - log_factorial(k));
    (k, is_surely_in | (is_under & !is_surely_out))
}

fn log_factorial(n: Tensor<'_>) -> Tensor<'_> {
    (n + 1.0).unary(UnaryOp::Lgamma)
}

/// Counts the rarer outcome: by summing the geometric waits for it if fewer than 10 are expected, and by
/// Hörmann's transformed rejection otherwise.
pub(super) fn binomial<'b>(
    stream: PhiloxStream<'b>,
    dims: &[usize],
    trials: Tensor<'b>,
    chances: Tensor<'b>,
) -> Result<Tensor<'b>> {
    const SHORT_STRETCH: i64 = 42;
    let rarer = chances.min(1.0 - chances);
    let ([n, numbers], [p, _]) = (stretches(trials, dims)?, stretches(rarer, dims)?);
    let is_small = broadcast_to((trials * rarer).lt(10.0), dims)?;
    let starts = is_small.select(numbers * SHORT_STRETCH, numbers * STRETCH as i64);
    let fixed = [stream.key, stream.low, stream.high, starts, n, p, is_small];
    let is_uncertain = n.gt(0.0) & p.gt(0.0);
    let [hits, _] = settle(STRETCH, is_uncertain, [n.full_like(0.0); 2], fixed, |step, state, fixed| {
        let ([mut hits, mut waited], [key, low, high, starts, n, p, is_small]) = (state, fixed);
        let draws = uniform(PhiloxStream { key, low, high }.block(starts + step.convert(U64)), F64);
        for &draw in draws.iter().rev() {
            waited = waited + (draw.log() / (-p).log1p()).unary(UnaryOp::Ceil);
            hits = hits + waited.le(n).convert(F64);
        }
        let (candidate, is_accepted) = binomial_candidate(n, p, draws[1] - 0.5, draws[0]);
        (is_small.select(waited.le(n), !is_accepted), [is_small.select(hits, candidate), waited])
    })?;
    let is_mirrored = broadcast_to(chances.gt(0.5), dims)?;
    Ok(hits.unless(is_mirrored, n - hits).unless(p.is_nan(), p).unless(n.le(0.0), 0.0))
}

/// As `poisson_candidate`, for `n` trials with a chance of `p`.
fn binomial_candidate<'b>(
    n: Tensor<'b>,
    p: Tensor<'b>,
    u: Tensor<'b>,
    v: Tensor<'b>,
) -> (Tensor<'b>, Tensor<'b>) {
    let deviation = (n * p * (1.0 - p)).sqrt();
    let b = 1.15 + 2.53 * deviation;
    let (a, margin, mode) = (-0.0873 + 0.0248 * b + 0.01 * p, 0.5 - u.abs(), ((n + 1.0) * p).floor());
    let k = ((2.0 * a / margin + b) * u + (n * p + 0.5)).floor();
    let is_surely_in = margin.ge(0.07) & v.le(0.92 - 4.2 / b);
    let height = (v * ((2.83 + 5.1 / b) * deviation) / (a / (margin * margin) + b)).log();
    let log_weight = |k: Tensor<'b>| k * (p / (1.0 - p)).log() - log_factorial(k) - log_factorial(n - k);
    (k, is_surely_in | (k.ge(0.0) & k.le(n) & height.le(log_weight(k) - log_weight(mode))))
}

/// Standard normal numbers from `least` to `greatest`, which are `f64` of the result's shape, after Robert,
/// "Simulation of truncated normal variables". Each takes its candidates from whichever of a normal, a uniform
/// and an exponential distribution has a fair share of them accepted.
pub(super) fn normal_between<'b>(
    stream: PhiloxStream<'b>,
    least: Tensor<'b>,
    greatest: Tensor<'b>,
) -> Result<Tensor<'b>> {
    let is_mirrored = greatest.lt(0.0);
    let (a, b) = (is_mirrored.select(-greatest, least), is_mirrored.select(-least, greatest));
    let starts = a.flatten().positions(0, U64).reshape(&a.dims()) * STRETCH as i64;
    let fixed = [stream.key, stream.low, stream.high, starts, a, b];
    let [z] = settle(STRETCH, a.lt(b), [a], fixed, |step, _, [key, low, high, starts, a, b]| {
        let block = PhiloxStream { key, low, high }.block(starts + step.convert(U64));
        let (draws, rate, nearest) = (uniform(block, F64), (a + (a * a + 4.0).sqrt()) * 0.5, a.max(0.0));
        let is_narrow = a.lt(0.0).select((b - a).lt(2.5), ((b - a) * rate).lt(1.0));
        let (flat, tail) = (a + (b - a) * draws[0], a - (-draws[0]).log1p() / rate);
        let z = is_narrow.select(flat, a.lt(0.0).select(normal(block, F64)[0], tail));
        let deficit = is_narrow.select(
            (z - nearest) * (z + nearest),
            a.lt(0.0).select(z.full_like(0.0), (z - rate) * (z - rate)),
        );
        (!(z.ge(a) & z.le(b) & draws[1].le((deficit * -0.5).exp())), [z])
    })?;
    Ok(z.unless(is_mirrored, -z))
}
