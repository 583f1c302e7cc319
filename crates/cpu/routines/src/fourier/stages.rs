//! A transform in place, by decimation in frequency. Its results are left in the order of their reversed digits.
//!
//! A stage of radix `r` turns each block into `r` shorter ones, whose transforms interleave to make the block's.

use wootz_ir::{prime_factors, root_of_unity};
use wootz_vir::{Builder, Scalar, V};

use super::butterfly::butterfly;
use crate::number::{Field, Number};
use crate::sharing::each;

/// How points lie in a workspace: a vector of real parts, and then one of imaginary parts.
#[derive(Clone, Copy)]
pub struct Points {
    pub field: Field,
    pub lanes: usize,
}

impl Points {
    pub fn bytes(self) -> usize {
        self.lanes * self.field.bytes()
    }

    pub fn load(self, place: V<'_>) -> Number<'_> {
        let part = |at: usize| {
            place.offset((at * self.bytes() / 2) as i64).load(self.field.scalar.lanes(self.lanes))
        };
        Number::from_parts(&[part(0), part(1)])
    }

    pub fn store<'b>(self, place: V<'b>, point: Number<'b>) {
        (0..)
            .zip(point.parts())
            .for_each(|(at, part): (i64, _)| place.offset(at * self.bytes() as i64 / 2).store(part));
    }
}

/// The address of a table of the numbers, as `scalar`s.
pub fn table<'b>(b: &'b Builder<'b>, scalar: Scalar, numbers: impl Iterator<Item = f64>) -> V<'b> {
    let bytes: Vec<u8> = match scalar {
        Scalar::F32 => numbers.flat_map(|x| (x as f32).to_le_bytes()).collect(),
        _ => numbers.flat_map(f64::to_le_bytes).collect(),
    };
    b.data_address(b.module().data(&bytes))
}

/// The primes, with the twos joined into eights and fours.
pub fn radices(length: usize) -> Vec<usize> {
    let (twos, odd) = (length.trailing_zeros() as usize, prime_factors(length).filter(|&prime| prime > 2));
    let stages = twos.div_ceil(3);
    (0..stages).map(|stage| 1 << ((twos + stages - 1 - stage) / stages)).chain(odd).collect()
}

/// Where each frequency is left.
pub fn positions(length: usize) -> impl Iterator<Item = usize> {
    let radices = radices(length);
    (0..length).map(move |mut frequency| {
        radices.iter().fold(0, |position, radix| {
            let digit = frequency % radix;
            frequency /= radix;
            position * radix + digit
        })
    })
}

/// Transforms the `length` points at `start`.
pub fn transform(points: Points, start: V<'_>, length: usize) {
    by_radices(points, start, [length, length], &radices(length));
}

/// Takes `count` points, in blocks of `length`, through the stages that are left.
fn by_radices(points: Points, start: V<'_>, [count, length]: [usize; 2], radices: &[usize]) {
    let (b, bytes) = (start.builder(), |count: usize| (count * points.bytes()) as i64);
    let Some((&radix, rest)) = radices.split_first() else { return };
    let cached = b.machine().first_cache_bytes as i64 / 2;
    if count > length && bytes(count) > cached && 4 * bytes(length) > cached / 4 {
        // A block stays in the cache from one stage to the next.
        return each(b.index(0)..b.index(bytes(count)), bytes(length) as usize, |block| {
            by_radices(points, start.offset(block), [length; 2], radices);
        });
    }
    let (part, is_last) = (length / radix, rest.is_empty());
    let roots = (0..part).flat_map(|j| (1..radix).flat_map(move |k| root_of_unity(j * k, length)));
    let twiddles = if is_last { start } else { table(b, points.field.scalar, roots) };
    let arguments = [start, b.index(bytes(count)), b.index(bytes(part)), twiddles];
    let name = format!("fourier_{}_{radix}_{}", if is_last { "last" } else { "stage" }, points.field.name());
    let stage = b.module().shared(&name, &arguments.map(V::ty), |_, x| {
        if is_last {
            last_stage(points, radix, x[0], x[1])
        } else {
            stage(points, radix, [x[0], x[1], x[2], x[3]])
        }
        Vec::new()
    });
    b.call(stage, &arguments);
    by_radices(points, start, [count, part], rest);
}

fn stage(points: Points, radix: usize, [start, all_bytes, part_bytes, twiddles]: [V<'_>; 4]) {
    let (b, field) = (start.builder(), points.field);
    b.repeat(&[b.index(0)], |block| {
        let first = start.offset(block[0]);
        b.counted(b.index(0)..part_bytes, points.bytes() as i64, &[twiddles], |within, twiddles| {
            let places =
                Vec::from_iter((0..radix as i64).map(|k| first.offset(within).offset(part_bytes * k)));
            let sums = butterfly(&Vec::from_iter(places.iter().map(|&place| points.load(place))));
            points.store(places[0], sums[0]);
            for k in 1..radix {
                let twiddle =
                    Points { lanes: 1, field }.load(twiddles[0].offset(((k - 1) * field.bytes()) as i64));
                points.store(places[k], sums[k].times(twiddle.splat(points.lanes)));
            }
            vec![twiddles[0].offset(((radix - 1) * field.bytes()) as i64)]
        });
        let next = block[0] + part_bytes * radix as i64;
        b.break_if(next.ge(all_bytes), &[]);
        vec![next]
    });
}

fn last_stage<'b>(points: Points, radix: usize, start: V<'b>, all_bytes: V<'b>) {
    each(all_bytes.like(0)..all_bytes, radix * points.bytes(), |block| {
        let places =
            Vec::from_iter((0..radix).map(|k| start.offset(block).offset((k * points.bytes()) as i64)));
        let sums = butterfly(&Vec::from_iter(places.iter().map(|&place| points.load(place))));
        places.into_iter().zip(sums).for_each(|(place, sum)| points.store(place, sum));
    });
}
