//! The micro-kernel: sums that stay in registers for the whole depth of a block.

use wootz_vir::{Cycles, Dot, FunctionId, Machine, ModuleBuilder, Scalar, Ty, V};

use crate::product::table;

/// A core starts two multiplications in a cycle and each takes four, so fewer sums than this leave it waiting.
const SUMS_IN_FLIGHT: usize = 8;

/// `rows` by `vectors` accumulators of `lanes` columns each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    pub rows: usize,
    pub vectors: usize,
    pub lanes: usize,
    /// Whether each column has its own elements of `lhs`, as each channel of a depthwise convolution does.
    /// They then lie as those of `rhs` do, and are loaded as vectors instead of being broadcast.
    pub lanewise: bool,
}

/// The terms of a sum that one entry of the depth table stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Burst {
    pub terms: usize,
    /// From one term to the next, in `[lhs, rhs]`.
    pub step: table::OffsetPair,
}

impl Burst {
    pub const SINGLE: Self = Self { terms: 1, step: [0, 0] };
}

/// What a micro-kernel depends on, besides its tile.
#[derive(Clone, Copy, Debug)]
pub struct Multiplier {
    pub scalar: Scalar,
    pub dot: Option<Dot>,
    pub burst: Burst,
    /// Whether it fetches the next block of `rhs` while it goes through this one.
    pub prefetches: bool,
}

impl Tile {
    /// The tiles that suit the machine's registers, the most generally useful first. They are few, so that the
    /// contractions of a program mostly share them: those that take most of the registers, and the smallest.
    pub fn family(machine: Machine, scalar: Scalar) -> impl Iterator<Item = Self> {
        const SHAPES: [[usize; 2]; 9] =
            [[6, 4], [6, 3], [4, 4], [8, 2], [4, 3], [6, 2], [4, 2], [8, 1], [2, 4]];
        let widest = machine.vector_bytes / scalar.bytes();
        let tile = |[rows, vectors]: [usize; 2], lanes| Self { rows, vectors, lanes, lanewise: false };
        let suits = move |&shape: &[usize; 2]| {
            let tile = tile(shape, widest);
            let registers = tile.registers(machine, scalar);
            registers <= machine.vector_registers
                && (2 * registers > machine.vector_registers || tile.sums() == SUMS_IN_FLIGHT)
        };
        halvings(widest)
            .flat_map(move |lanes| SHAPES.into_iter().filter(suits).map(move |shape| tile(shape, lanes)))
    }

    /// The lanewise tiles. Each has one vector, perhaps of two registers, so that a row needs one pointer.
    /// Their heights suit the taps of a filter, which are the rows of its gradient.
    pub fn lanewise_family(machine: Machine, scalar: Scalar) -> impl Iterator<Item = Self> {
        halvings(2 * machine.vector_bytes / scalar.bytes())
            .map(|lanes| [9, 7, 5].map(|rows| Self { rows, vectors: 1, lanes, lanewise: true }))
            .filter(move |tiles| tiles[0].registers(machine, scalar) <= machine.vector_registers)
            .flatten()
    }

    /// Those of the sums, of one term's vectors, of a factor, and of a product if it is rounded by itself.
    pub fn registers(self, machine: Machine, scalar: Scalar) -> usize {
        let each = (self.lanes * scalar.bytes()).div_ceil(machine.vector_bytes);
        (self.sums() + self.vectors) * each + 1 + usize::from(!machine.has_fma)
    }

    pub fn sums(self) -> usize {
        self.rows * self.vectors
    }

    pub fn columns(self) -> usize {
        self.vectors * self.lanes
    }

    /// About how many cycles one tile of the given depth takes.
    pub fn cycles(self, depth: usize) -> Cycles {
        let sums = self.sums() as f64;
        let loads = if self.lanewise { sums } else { self.rows as f64 } + self.vectors as f64;
        let step = sums.max(loads).max(SUMS_IN_FLIGHT as f64) / 2.0 + 0.25;
        step * depth as f64 + 12.0 + 1.5 * sums
    }

    /// Adds one term to each of the `sums`, which lie row by row: `left(row)` times `right(vector)`.
    fn add_products<'b>(
        self,
        dot: Option<Dot>,
        sums: &[V<'b>],
        left: impl Fn(usize) -> V<'b>,
        right: impl Fn(usize) -> V<'b>,
    ) -> Vec<V<'b>> {
        let right = Vec::from_iter((0..self.vectors).map(right));
        let row = |(row, sums): (usize, &[V<'b>])| {
            let left = left(row);
            let add = |(&right, &sum): (&V<'b>, &V<'b>)| match dot {
                Some(dot) => sum.add_dot(dot, [left, right]),
                None => right.mul_add(left, sum),
            };
            Vec::from_iter(right.iter().zip(sums).map(add))
        };
        sums.chunks(self.vectors).enumerate().flat_map(row).collect()
    }

    /// The routine `(lhs, rhs, out, rows, vectors, depth, accumulate)` that multiplies one block.
    ///
    /// The tables hold offsets into `[lhs, out]` for each row, `[rhs, out]` for each vector of columns,
    /// and `[lhs, rhs]` for each burst of the sum. The first two hold whole tiles. Rows may repeat and
    /// vectors may overlap, but only within a tile, which reads all its old results before it writes any.
    ///
    /// One that prefetches also takes `(next, lines, step)`. Each tile starts at the next offset of the table `lines`
    /// from `next`, and asks for one line with each burst, `step` bytes apart. So the requests are spread over the work.
    pub fn routine(self, module: &ModuleBuilder, multiplier: Multiplier) -> FunctionId {
        let Multiplier { scalar, dot, burst, prefetches } = multiplier;
        let kind = if self.lanewise { "multiply_lanes" } else { "multiply" };
        let mut name = format!("{kind}_{scalar:?}_{}x{}x{}", self.rows, self.vectors, self.lanes);
        name.extend(dot.map(|dot| format!("_of_{dot:?}")));
        if burst != Burst::SINGLE {
            name += &format!("_steps_{}_{}", burst.step[0], burst.step[1]).replace('-', "minus");
        }
        name.extend(prefetches.then_some("_prefetching"));
        let (pointer, integer) = (Scalar::Ptr.into(), Scalar::I64.into());
        let mut parameters = [&[pointer; 6][..], &[integer]].concat();
        parameters.extend([pointer, pointer, integer].into_iter().filter(|_| prefetches));
        module.shared(&name, &parameters, |b, arguments| {
            let &[lhs, rhs, out, rows, vectors, depth, accumulate, ref next @ ..] = arguments else {
                unreachable!()
            };
            // A few rows of `lhs` stay in the first-level cache while `rhs` streams past from the second.
            table::walk(rows, self.rows, &[b.index(0)], |rows, count| {
                table::walk(vectors, self.vectors, count, |vectors, count| {
                    let starts =
                        [rows, vectors].map(|entries| Vec::from_iter(entries.iter().map(|entry| entry[0])));
                    let ahead =
                        prefetches.then(|| [next[0].offset(table::first_at(next[1], count[0])), next[2]]);
                    let sums = self.sum(multiplier, [lhs, rhs], &starts, depth, ahead);
                    let places: Vec<V> = (rows.iter())
                        .flat_map(|row| vectors.iter().map(|columns| out.offset(row[1]).offset(columns[1])))
                        .collect();
                    // Adding the old results last makes this a blocked summation.
                    let added =
                        || places.iter().zip(&sums).map(|(at, &sum)| sum + at.load(sum.ty())).collect();
                    let results = b.branch(accumulate.ne(0), added, || sums.clone());
                    places.iter().zip(results).for_each(|(place, result)| place.store(result));
                    vec![count[0] + i64::from(prefetches)]
                })
            });
            Vec::new()
        })
    }

    /// The sums of the tile whose rows and vectors have these `starts`. `ahead` is where to prefetch, and the step.
    fn sum<'b>(
        self,
        Multiplier { scalar, dot, burst, .. }: Multiplier,
        [lhs, rhs]: [V<'b>; 2],
        [rows, vectors]: &[Vec<V<'b>>; 2],
        depth: V<'b>,
        ahead: Option<[V<'b>; 2]>,
    ) -> Vec<V<'b>> {
        let zeros = vec![depth.builder().bits(scalar.lanes(self.lanes), 0); self.sums()];
        let factor = if dot.is_some() { Scalar::I32 } else { scalar };
        let vector = factor.lanes(self.lanes);
        let initial = Vec::from_iter(zeros.into_iter().chain(ahead.map(|[line, _]| line)));
        let mut last = table::walk(depth, 1, &initial, |first, state| {
            let (sums, line) = state.split_at(self.sums());
            line.iter().for_each(|line| line.prefetch());
            let mut next = (0..burst.terms as isize).fold(sums.to_vec(), |sums, term| {
                // The constant comes last, so that it becomes an instruction's displacement.
                let load = |side: usize, line, ty: Ty| {
                    let further = term * burst.step[side] * scalar.bytes() as isize;
                    V::offset(line, first[0][side]).offset(further as i64).load(ty)
                };
                let left = |row: usize| match self.lanewise {
                    true => load(0, lhs.offset(rows[row]).offset(vectors[0]), vector),
                    false => load(0, lhs.offset(rows[row]), factor.into()),
                };
                self.add_products(dot, &sums, left, |at| load(1, rhs.offset(vectors[at]), vector))
            });
            next.extend(ahead.map(|[_, step]| line[0].offset(step)));
            next
        });
        last.truncate(self.sums());
        last
    }
}

/// `widest`, a power of two, and each smaller one that still makes a vector.
fn halvings(widest: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(widest), |&lanes| (lanes > 2).then_some(lanes / 2))
}
