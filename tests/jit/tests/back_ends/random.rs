//! Seeded random vector IR, on which the emitter must give LLVM's bits. It has what plans seldom make: every type
//! and lane count, any shuffle, and more live values, state and arguments than there are registers.
//!
//! `WOOTZ_SEED` is the first seed and `WOOTZ_COUNT` the number of functions.

use std::cell::{Cell, RefCell};

use fastrand::Rng;
use wootz_jit::{Call, Route};
use wootz_vir::Scalar::{self, *};
use wootz_vir::{Binary, Builder, Cast, Condition, Effort, Machine, Ty, Unary, V};

use crate::{Configuration, configurations, is_long};

const NUMBERS: [Scalar; 6] = [I8, I16, I32, I64, F32, F64];
const LANES: [usize; 16] = [1, 1, 1, 2, 3, 4, 4, 5, 7, 8, 8, 12, 16, 16, 32, 64];
const INPUT_BYTES: usize = 2048;
/// Each store has room for the widest vector, and goes round the output.
const SLOT_BYTES: usize = 512;
const SLOTS: usize = 96;

struct Grower<'g, 'b> {
    b: &'b Builder<'b>,
    rng: &'g RefCell<Rng>,
    /// The input and the output.
    pointers: [V<'b>; 2],
    /// The few that this function likes, so that its values meet.
    types: &'g [Ty],
    stores: &'g Cell<usize>,
    values: Vec<V<'b>>,
    /// The types of the innermost loop's results.
    exit: Option<Vec<Ty>>,
    may_return: bool,
    depth: usize,
}

/// The back ends need not agree on which NaN an op gives.
fn without_nan(x: V<'_>) -> V<'_> {
    if x.scalar().is_float() { x.is_nan().select(x.like(7.0), x) } else { x }
}

impl<'b> Grower<'_, 'b> {
    fn below(&self, count: usize) -> usize {
        self.rng.borrow_mut().usize(..count)
    }

    fn one_of<T: Copy>(&self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    fn ty(&self) -> Ty {
        let ty = self.one_of(self.types);
        match self.below(8) {
            0 => ty.scalar.into(),
            1 => Bool.lanes(ty.lanes),
            _ => ty,
        }
    }

    fn bits(&self, scalar: Scalar) -> u64 {
        let (any, power) = (self.below(usize::MAX) as u64, 1u64 << self.below(scalar.bits() as usize));
        let number = self.one_of(&[0.0, -0.0, 1.0, -1.0, 0.5, 4.0, 1e-3, 3.7, -250.25, 1e10, f64::INFINITY]);
        match scalar {
            F32 => (number as f32).to_bits().into(),
            F64 => number.to_bits(),
            _ => self.one_of(&[
                0,
                1,
                !0,
                any,
                any >> 32,
                any % 100,
                any % 100,
                power,
                power - 1,
                power.wrapping_neg(),
            ]),
        }
    }

    fn constant(&self, ty: Ty) -> V<'b> {
        match self.below(3) {
            0 => {
                self.b.constant_lanes(ty.scalar, Vec::from_iter((0..ty.lanes).map(|_| self.bits(ty.scalar))))
            }
            _ => self.b.bits(ty, self.bits(ty.scalar)),
        }
    }

    /// Somewhere in the input, by a constant or by a value.
    fn address(&self) -> V<'b> {
        let fixed = self.pointers[0].offset(8 * self.below(64) as i64);
        let index =
            self.values.iter().rev().find(|value| value.ty() == I64.into()).filter(|_| self.below(2) == 0);
        index.map_or(fixed, |&index| fixed.offset((index & 31) * self.one_of(&[1, 2, 4, 8, 24])).offset(8))
    }

    fn get(&self, ty: Ty) -> V<'b> {
        let known = Vec::from_iter(self.values.iter().copied().filter(|value| value.ty() == ty));
        match self.below(10) {
            0 => self.constant(ty),
            1..=5 if !known.is_empty() => self.one_of(&known[known.len().saturating_sub(3)..]),
            6..=8 if !known.is_empty() => self.one_of(&known),
            _ if ty.scalar == Bool => self.comparison(self.one_of(self.types).scalar.lanes(ty.lanes)),
            _ => self.address().load(ty),
        }
    }

    fn comparison(&self, ty: Ty) -> V<'b> {
        use Condition::*;
        let all = [Unordered, Eq, Ne, Lt, Le, Lt, LtUnsigned, LeUnsigned];
        let condition = self.one_of(if ty.scalar.is_float() { &all[..6] } else { &all });
        self.get(ty).compare(condition, self.get(ty))
    }

    fn arithmetic(&self, ty: Ty) -> V<'b> {
        use Binary::*;
        let (x, y, bits) = (self.get(ty), self.get(ty), i64::from(ty.scalar.bits()));
        let shift = 1 + self.below(bits as usize * 4) as i64 % (bits - 1).max(1);
        match (ty.scalar, self.below(12)) {
            (Bool, 0..=2) => !x,
            (Bool, _) => x.binary(self.one_of(&[And, Or, Xor]), y),
            (F32 | F64, 0..=1) => {
                use Unary::*;
                x.unary(self.one_of(&[Negate, Negate, Abs, Sqrt, Floor, Ceil, Trunc, RoundEven]))
            }
            (F32 | F64, 2..=4) => x.mul_add(y, self.get(ty)),
            (F32 | F64, _) => {
                x.binary(self.one_of(&[Add, Add, Subtract, Multiply, Multiply, Divide, Min, Max]), y)
            }
            (_, 0) => {
                x.unary(self.one_of(&[Unary::Negate, Unary::Abs, Unary::Popcount, Unary::CountLeadingZeros]))
            }
            (_, 1 | 2) => {
                let by =
                    if self.below(2) == 0 { y & (bits - 1) } else { y.like(self.one_of(&[shift, bits - 1])) };
                x.binary(self.one_of(&[ShiftLeft, ShiftRight, ShiftRightUnsigned]), by)
            }
            (_, 3) => {
                let left = self.one_of(&[shift, 8.min(bits - 1), bits / 2]);
                x << left | x.shr_unsigned(bits - left)
            }
            (_, 4) => {
                // Neither kind of divisor is ever 0 or -1.
                let known = self
                    .b
                    .bits(ty, self.bits(ty.scalar))
                    .known_integer()
                    .filter(|&known| known != 0 && known != -1);
                let divisor = known
                    .filter(|_| ty.lanes > 8 || self.below(3) > 0)
                    .map_or(y & !2 | 1, |known| y.like(known));
                x.binary(self.one_of(&[Divide, DivideUnsigned, Remainder, RemainderUnsigned]), divisor)
            }
            (_, 5) => x.binary(
                self.one_of(&[Min, Max, MinUnsigned, MaxUnsigned, MultiplyHigh, MultiplyHighUnsigned]),
                y,
            ),
            (_, 6) => !x & y,
            _ => x.binary(self.one_of(&[Add, Add, Subtract, Multiply, And, Or, Xor]), y),
        }
    }

    fn conversion(&self, ty: Ty) -> V<'b> {
        let from = if self.below(2) == 0 { self.ty().scalar } else { self.one_of(&NUMBERS) };
        let (x, cast) = (self.get(from.lanes(ty.lanes)), self.one_of(&[Cast::Signed, Cast::Unsigned]));
        let width = |ty: Ty| ty.lanes * ty.scalar.bits() as usize;
        match self.below(3) {
            0 if width(ty).is_multiple_of(from.bits() as usize) && width(ty) <= 64 * from.bits() as usize => {
                without_nan(self.get(from.lanes(width(ty) / from.bits() as usize))).reinterpret(ty)
            }
            1 if (from, ty.scalar) == (I16, F32) => x.cast(Cast::HalfToFloat, F32),
            1 if (from, ty.scalar) == (F32, I16) => without_nan(x).cast(Cast::FloatToHalf, I16),
            _ if from.is_float() && !ty.scalar.is_float() => {
                let range = 2f64.powi(ty.scalar.bits() as i32);
                let least = if cast == Cast::Signed { -range / 2.0 } else { 0.0 };
                (x.ge(least) & x.lt(least + range)).select(x, 0.0).cast(cast, ty.scalar)
            }
            _ => x.cast(cast, ty.scalar),
        }
    }

    fn rearrangement(&self, ty: Ty) -> V<'b> {
        let from = ty.scalar.lanes(self.one_of(&[ty.lanes, ty.lanes, self.ty().lanes, self.one_of(&LANES)]));
        let (x, y, count, scalar) =
            (self.get(from), self.get(from), from.lanes, || self.get(ty.scalar.into()));
        let (run, turn, segment) = (1 << self.below(5), self.below(2 * count), 16 / ty.scalar.bytes());
        let picks = Vec::from_iter((0..ty.lanes).map(|_| self.below(2 * count)));
        let (sources, kind) = (self.one_of(&[1, 2, 2]) * count, self.below(9));
        let pick = |lane: usize| match kind {
            0 => picks[lane],
            1 => picks[lane / run] / run * run + lane % run,
            2 => lane + turn,
            3 => lane * run + turn % run,
            4 => lane + picks[lane / run] % 2 * count,
            5 => turn,
            6 => {
                lane / segment * segment
                    + picks[lane % segment] % segment
                    + picks[lane % segment] / count * count
            }
            7 => lane / segment * segment + (turn % 2 * segment + lane % segment) / 2 + lane % 2 * count,
            _ => {
                lane / segment * segment
                    + (lane % segment + turn % segment) % segment
                    + (lane % segment + turn % segment) / segment * count
            }
        };
        match self.below(8) {
            0 => scalar().splat(ty.lanes),
            1 => (0..=self.below(3))
                .fold(self.get(ty), |vector, _| vector.with_lane(self.below(ty.lanes), scalar())),
            2 if ty.lanes <= 16 => V::from_lanes(&Vec::from_iter((0..ty.lanes).map(|_| scalar()))),
            _ => x.shuffle(y, (0..ty.lanes).map(|lane| pick(lane) % sources)),
        }
    }

    fn value(&self, ty: Ty) -> V<'b> {
        match self.below(16) {
            0..=1 => self.conversion(ty),
            2..=4 => self.rearrangement(ty),
            5..=6 => {
                self.get(Bool.lanes(self.one_of(&[1, ty.lanes, ty.lanes]))).select(self.get(ty), self.get(ty))
            }
            7 if ty == Bool.into() => self.get(Bool.lanes(self.ty().lanes)).any(),
            7 if ty.scalar != Bool && ty.lanes <= 16 => {
                self.address().load_masked(ty.scalar, self.get(Bool.lanes(ty.lanes)))
            }
            8..=10 if ty.scalar == Bool => self.comparison(self.ty().scalar.lanes(ty.lanes)),
            _ => self.arithmetic(ty),
        }
    }

    fn store(&self, value: V<'b>) {
        let slot = self.stores.replace(self.stores.get() + 1) % SLOTS;
        let value = if value.scalar() == Bool { value.cast(Cast::Unsigned, I8) } else { without_nan(value) };
        self.pointers[1].offset((slot * SLOT_BYTES) as i64).store(value);
    }

    fn some_types(&self) -> Vec<Ty> {
        Vec::from_iter((0..self.one_of(&[0, 1, 2, 3, 6, 20])).map(|_| self.ty()))
    }

    fn all(&self, types: &[Ty]) -> Vec<V<'b>> {
        types.iter().map(|&ty| self.get(ty)).collect()
    }

    /// What a body yields that sees all values so far, and `parameters`.
    fn nested(&self, parameters: &[V<'b>], exit: Option<Vec<Ty>>, yields: &[Ty]) -> Vec<V<'b>> {
        let mut inner =
            Grower { values: [&self.values, parameters].concat(), exit, depth: self.depth + 1, ..*self };
        inner.grow(self.one_of(&[0, 2, 6, 20]));
        inner.all(yields)
    }

    fn control(&self) -> Vec<V<'b>> {
        let (b, types, condition) = (self.b, self.some_types(), self.get(Bool.into()));
        let side = || self.nested(&[], self.exit.clone(), &types);
        match self.below(8) {
            0..=2 => {
                let trips = (self.address().load(I64) & 3) + 1;
                b.counted(b.index(0)..trips, 1, &self.all(&types), |counter, state| {
                    self.nested(&[state, &[counter]].concat(), Some(types.clone()), &types)
                })
            }
            3 => b.branch(condition, side, side),
            4 => b.branch_rarely(condition, side, side),
            5 => b.rarely(condition, side, &self.all(&types)),
            _ => {
                let parameters = [vec![Ptr.into(); 2], self.some_types()].concat();
                let Self { rng, types: liked, stores, depth, .. } = *self;
                let callee = b.module().define("callee", Effort::Full, &parameters, |b, x| {
                    let outer = Grower {
                        b,
                        rng,
                        pointers: [x[0], x[1]],
                        types: liked,
                        stores,
                        values: Vec::new(),
                        exit: None,
                        may_return: types.is_empty(),
                        depth,
                    };
                    outer.nested(&x[2..], None, &types)
                });
                let arguments = [self.pointers.into(), self.all(&parameters[2..])].concat();
                if self.below(4) == 0 {
                    b.call_indirect(b.function_address(callee), &arguments, &types)
                } else {
                    b.call(callee, &arguments)
                }
            }
        }
    }

    fn grow(&mut self, steps: usize) {
        for _ in 0..steps {
            let seldom = || self.get(Bool.into()) & (self.get(I32.into()) & 7).eq(3);
            match self.below(24) {
                0..3 if self.depth < 3 => self.values.extend(self.control()),
                3 if let Some(exit) = &self.exit => self.b.break_if(seldom(), &self.all(exit)),
                4 if self.may_return && self.depth > 0 => self.b.return_if(seldom() & seldom(), &[]),
                5..=6 => self.store(self.get(self.ty())),
                _ => self.values.push(self.value(self.ty())),
            }
        }
    }
}

fn compile(configuration: Configuration, seed: u64) -> wootz_link::Image {
    let mut rng = Rng::with_seed(seed);
    let lanes = [(); 2].map(|_| LANES[rng.usize(..LANES.len())]);
    let types = Vec::from_iter(
        (0..rng.usize(1..5)).map(|_| NUMBERS[rng.usize(..NUMBERS.len())].lanes(lanes[rng.usize(..2)])),
    );
    let (rng, stores) = (&RefCell::new(rng), &Cell::new(0));
    configuration.compile(2, |b, x| {
        let mut grower = Grower {
            b,
            rng,
            pointers: [x[0], x[1]],
            types: &types,
            stores,
            values: Vec::new(),
            exit: None,
            may_return: true,
            depth: 0,
        };
        grower.grow(grower.one_of(&[4, 12, 30]));
        grower.values.iter().rev().take(24).for_each(|&value| grower.store(value));
    })
}

/// Any bits, small integers and ordinary floats.
fn input(seed: u64) -> Vec<u8> {
    let mut rng = Rng::with_seed(seed);
    let word = |_| match rng.u8(..4) {
        0 => rng.u64(..),
        1 => rng.u64(..) & 0x0000_0003_0000_0103,
        2 => (200.0 * rng.f64() - 100.0).to_bits(),
        _ => [(); 2]
            .map(|_| (20.0 * rng.f32() - 10.0).to_bits())
            .into_iter()
            .fold(0, |word, half| word << 32 | u64::from(half)),
    };
    (0..INPUT_BYTES / 8).map(word).flat_map(u64::to_le_bytes).collect()
}

#[test]
fn the_emitter_gives_the_bits_that_llvm_gives() {
    const INPUTS: u64 = 3;
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let (first, count) = (
        number("WOOTZ_SEED").unwrap_or(0),
        number("WOOTZ_COUNT").unwrap_or(if is_long() { 5000 } else { 100 }),
    );
    let outputs = |configuration: Configuration, seeds: &[u64]| {
        let images = Vec::from_iter(seeds.iter().map(|&seed| compile(configuration, seed)));
        let call = |image, seed: u64| Call {
            image,
            buffers: vec![input(seed), vec![0; SLOTS * SLOT_BYTES]],
            status: 0,
        };
        let calls = images
            .iter()
            .zip(seeds)
            .flat_map(|(image, seed)| (0..INPUTS).map(move |each| call(image, INPUTS * seed + each)));
        let mut calls = Vec::from_iter(calls);
        // SAFETY: a load starts in the input's first 1,264 bytes and has 512 at most, and a store fills at most its slot.
        unsafe { configuration.run(&mut calls) };
        Vec::from_iter(calls.into_iter().map(|mut call| call.buffers.remove(1)))
    };
    if Machine::host().has_fma {
        let mut failures = Vec::new();
        for seeds in Vec::from_iter(first..first + count).chunks(100) {
            let expected = outputs(
                Configuration { isa: Machine::host().isa, effort: Effort::Full, route: Route::Llvm },
                seeds,
            );
            for configuration in configurations().filter(|each| matches!(each.route, Route::Direct(_))) {
                let actual = outputs(configuration, seeds);
                for (call, (actual, expected)) in
                    actual.iter().zip(&expected).enumerate().filter(|_| configuration.runs())
                {
                    let differing = actual.iter().zip(expected).position(|(a, b)| a != b);
                    failures.extend(
                        differing.map(|byte| (configuration.isa, seeds[call / INPUTS as usize], byte)),
                    );
                }
            }
        }
        assert!(
            failures.is_empty(),
            "these instruction sets and seeds first differ at these bytes: {failures:?}"
        );
    }
}
