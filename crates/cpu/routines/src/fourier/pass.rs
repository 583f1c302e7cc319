//! One pass over memory: each item copies a *group* of transforms in, one to a lane, and copies their results out.

use wootz_ir::root_of_unity;
use wootz_vir::{Cast, Cycles, Effort, Job, Machine, ModuleBuilder, Scalar, V, transposed_depth};

use super::stages::{self, Points, table};
use super::{RESULT, SCRATCH};
use crate::number::{Field, Number};
use crate::sharing::{Sharing, digits, each};

/// What a vector of points costs in each stage, and to copy in or out.
const STAGE_CYCLES: Cycles = 6.0;

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub extent: usize,
    /// In complex numbers, of the source and of the target.
    pub strides: [usize; 2],
}

#[derive(Clone, Debug)]
pub struct Pass {
    pub machine: Machine,
    pub field: Field,
    pub lanes: usize,
    pub inverse: bool,
    pub points: Axis,
    /// The axes that number the transforms, fastest first: those that a group's lanes run across, and the rest.
    pub across: Vec<Axis>,
    pub around: Vec<Axis>,
    /// The positions of the source and the target among the job's arguments.
    pub buffers: [usize; 2],
    /// That of the transforms which the pass is all or half of.
    pub whole_length: usize,
}

/// Where a group's transforms lie in one buffer.
struct Side<'b> {
    starts: Vec<V<'b>>,
    /// The bytes from one point to the next.
    step: usize,
    /// Whether the lanes are neighbours in memory.
    is_contiguous: V<'b>,
}

fn count(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.extent).product()
}

impl Pass {
    fn layout(&self) -> Points {
        Points { field: self.field, lanes: self.lanes }
    }

    pub fn workspace_bytes(&self) -> usize {
        self.points.extent * self.layout().bytes()
    }

    fn groups(&self) -> usize {
        count(&self.across).div_ceil(self.lanes)
    }

    pub fn sharing(&self) -> Sharing {
        let (items, stages) =
            (self.groups() * count(&self.around), stages::radices(self.points.extent).len() + 2);
        Sharing::new(self.machine, items, (items * self.points.extent) as f64 * stages as f64 * STAGE_CYCLES)
    }

    pub fn emit(&self, module: &ModuleBuilder, workspace_bytes: usize) -> Job {
        let layout = [SCRATCH + 2, workspace_bytes];
        self.sharing().job(module, "fourier", Effort::Full, layout, |item, buffers, workspace| {
            let [group, rest] = digits(item, &[self.groups(), count(&self.around)])[..] else {
                unreachable!()
            };
            let first = group * self.lanes as i64;
            let [source, target] =
                [0, 1].map(|side| self.side(side, buffers[self.buffers[side]], [first, rest]));
            self.copy_in(&source, workspace);
            stages::transform(self.layout(), workspace, self.points.extent);
            self.copy_out(&target, workspace, first);
        })
    }

    /// Lanes past the last transform repeat it.
    fn side<'b>(&self, side: usize, buffer: V<'b>, [first, rest]: [V<'b>; 2]) -> Side<'b> {
        let (b, bytes, last) = (buffer.builder(), self.field.bytes(), count(&self.across) as i64 - 1);
        let offset = |axes: &[Axis], number| {
            let digits = digits(number, &Vec::from_iter(axes.iter().map(|axis| axis.extent)));
            axes.iter()
                .zip(digits)
                .fold(b.index(0), |sum, (axis, digit)| sum + digit * (axis.strides[side] * bytes) as i64)
        };
        let start = buffer.offset(offset(&self.around, rest));
        let starts =
            (0..self.lanes as i64).map(|lane| start.offset(offset(&self.across, (first + lane).min(last))));

        // So many transforms in a row are neighbours.
        let follow = |run, axis: &Axis| {
            if axis.strides[side] == run || axis.extent == 1 { Ok(run * axis.extent) } else { Err(run) }
        };
        let (Ok(run) | Err(run)) = self.across.iter().try_fold(1, follow);
        let is_contiguous = match run {
            _ if run < self.lanes || run.is_multiple_of(self.lanes) => {
                b.bits(Scalar::Bool, (run >= self.lanes).into())
            }
            _ => first.rem_unsigned(run as i64).le((run - self.lanes) as i64),
        };
        Side { starts: starts.collect(), step: self.points.strides[side] * bytes, is_contiguous }
    }

    /// The inverse transform is the forward one with real and imaginary parts swapped, before and after.
    fn oriented<'b>(&self, parts: &[V<'b>]) -> Number<'b> {
        Number::from_parts(&if self.inverse { [parts[1], parts[0]] } else { [parts[0], parts[1]] })
    }

    /// Runs `contiguous(point)` or `by_lanes(first point, how many)` over all of them.
    fn each_point<'b>(
        &self,
        side: &Side<'b>,
        contiguous: impl FnOnce(V<'b>),
        by_lanes: impl FnOnce(V<'b>, usize),
    ) {
        let (b, length) = (side.is_contiguous.builder(), self.points.extent);
        let all = || b.index(0)..b.index(length as i64);
        let most = (transposed_depth(self.field.scalar.bytes(), self.lanes) / 2).clamp(1, length);
        let together = if side.step == self.field.bytes() { most } else { 1 };
        b.branch(
            side.is_contiguous,
            || {
                each(all(), 1, contiguous);
                Vec::new()
            },
            || {
                let inside = |point: V<'b>| {
                    if length.is_multiple_of(together) {
                        point
                    } else {
                        point.min((length - together) as i64)
                    }
                };
                each(all(), together, |point| by_lanes(inside(point), together));
                Vec::new()
            },
        );
    }

    fn copy_in<'b>(&self, source: &Side<'b>, workspace: V<'b>) {
        let (layout, scalar, lanes) = (self.layout(), self.field.scalar, self.lanes);
        let store = |point: V<'b>, parts: &[V<'b>]| {
            layout.store(workspace.offset(point * layout.bytes() as i64), self.oriented(parts));
        };
        let contiguous = |point: V<'b>| {
            let place = source.starts[0].offset(point * source.step as i64);
            // The next group's.
            place.offset((2 * layout.bytes() - 1) as i64).prefetch();
            let pairs = place.load(scalar.lanes(2 * lanes));
            store(point, &[0, 1].map(|part| pairs.shuffle(pairs, (part..2 * lanes).step_by(2))));
        };
        self.each_point(source, contiguous, |first, count| {
            let piece =
                |start: &V<'b>| start.offset(first * source.step as i64).load(scalar.lanes(2 * count));
            let parts = V::from_pieces(&Vec::from_iter(source.starts.iter().map(piece)));
            (0..).zip(parts.chunks(2)).for_each(|(at, parts): (i64, _)| store(first + at, parts));
        });
    }

    fn copy_out<'b>(&self, target: &Side<'b>, workspace: V<'b>, first_transform: V<'b>) {
        let (b, layout, lanes) = (workspace.builder(), self.layout(), self.lanes);
        let positions =
            stages::positions(self.points.extent).flat_map(|position| (position as u32).to_le_bytes());
        let positions = b.data_address(b.module().data(&Vec::from_iter(positions)));
        let twist = (self.buffers[1] != RESULT).then(|| Twist::new(self, first_transform));
        let parts = |frequency: V<'b>| {
            let position =
                positions.offset(frequency * 4).load(Scalar::I32).cast(Cast::Unsigned, Scalar::I64);
            let point = layout.load(workspace.offset(position * layout.bytes() as i64));
            let finished = match &twist {
                Some(twist) => point.times(twist.factors(frequency)),
                None if self.inverse => point.map(|part| part * (self.whole_length as f64).recip()),
                None => point,
            };
            self.oriented(&finished.parts()).parts()
        };
        let contiguous = |frequency: V<'b>| {
            let (place, parts) = (target.starts[0].offset(frequency * target.step as i64), parts(frequency));
            place.offset((2 * layout.bytes() - 1) as i64).prefetch();
            place.store(parts[0].shuffle(parts[1], (0..2 * lanes).map(|at| at / 2 + at % 2 * lanes)));
        };
        self.each_point(target, contiguous, |first, count| {
            let pieces = V::into_pieces(&Vec::from_iter((0..count as i64).flat_map(|at| parts(first + at))));
            // The last transform overwrites the lanes that repeat it, which are twisted otherwise.
            for (start, piece) in target.starts.iter().zip(pieces).rev() {
                start.offset(first * target.step as i64).store(piece);
            }
        });
    }
}

/// The factors between two passes: the whole transform's root, to the power of frequency times column.
///
/// A short transform has a table of them all. A long one has it for the first group, and the others multiply that by
/// what their lanes share: the product of two entries, one for each half of the power's digits.
struct Twist<'b> {
    layout: Points,
    first_column: V<'b>,
    by_lane: V<'b>,
    by_digit: Option<[V<'b>; 2]>,
    low_bits: u32,
}

impl<'b> Twist<'b> {
    fn new(pass: &Pass, first_column: V<'b>) -> Self {
        let (b, order, lanes, rows) =
            (first_column.builder(), pass.whole_length, pass.lanes, pass.points.extent);
        let is_short = order * pass.field.bytes() <= pass.machine.block_bytes() / 4;
        let factors = (0..rows * if is_short { pass.groups() } else { 1 }).flat_map(|at| {
            let root = |lane| root_of_unity(at % rows * (at / rows * lanes + lane), order);
            let roots = Vec::from_iter((0..lanes).map(root));
            (0..2 * lanes).map(move |at| roots[at % lanes][at / lanes])
        });
        let (by_lane, low_bits) = (table(b, pass.field.scalar, factors), order.ilog2().div_ceil(2));
        let digits = [(1 << low_bits, 1), (order.div_ceil(1 << low_bits), 1 << low_bits)];
        let powers = |(count, weight)| {
            table(b, Scalar::F64, (0..count).flat_map(|k| root_of_unity(k * weight, order)))
        };
        let (by_lane, by_digit) = match is_short {
            true => (by_lane.offset(first_column * (rows * pass.field.bytes()) as i64), None),
            false => (by_lane, Some(digits.map(powers))),
        };
        Self { layout: pass.layout(), first_column, by_lane, by_digit, low_bits }
    }

    fn factors(&self, frequency: V<'b>) -> Number<'b> {
        let (layout, power) = (self.layout, frequency * self.first_column);
        let own = layout.load(self.by_lane.offset(frequency * layout.bytes() as i64));
        let Some(tables) = self.by_digit else { return own };
        let wide = Points { field: Field { scalar: Scalar::F64, is_complex: true }, lanes: 1 };
        let digits = [power & ((1 << self.low_bits) - 1), power >> i64::from(self.low_bits)];
        let [low, high] = [0, 1].map(|at| wide.load(tables[at].offset(digits[at] * wide.bytes() as i64)));
        own.times(
            low.times(high).map(|part| part.cast(Cast::Signed, layout.field.scalar).splat(layout.lanes)),
        )
    }
}
