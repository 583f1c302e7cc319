//! The micro-kernel: sums that stay in registers for the whole depth of a block.

use wootz_vir::{FunctionId, Isa, Machine, ModuleBuilder, Scalar, Ty, V};

use crate::product::table;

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
    pub step: table::Entry,
}

impl Burst {
    pub const SINGLE: Self = Self { terms: 1, step: [0, 0] };
}

impl Tile {
    /// The tiles that fit the target's registers, the most generally useful first. They are few, so
    /// that the contractions of a program mostly share them.
    pub fn family(machine: Machine, scalar: Scalar) -> impl Iterator<Item = Self> {
        let shapes: &[_] = match machine.isa {
            Isa::Sse2 => &[(6, 2), (4, 2), (8, 1), (2, 4)],
            Isa::Avx2 => &[(4, 3), (6, 2), (4, 2), (8, 1), (2, 4)],
            Isa::Avx512 | Isa::Neon => &[(6, 4), (6, 3), (4, 4), (8, 2), (4, 2), (8, 1), (2, 4)],
        };
        let widest = machine.vector_bytes / scalar.bytes();
        (1..=widest.ilog2()).rev().flat_map(move |log| {
            shapes.iter().map(move |&(rows, vectors)| Self {
                rows,
                vectors,
                lanes: 1 << log,
                lanewise: false,
            })
        })
    }

    /// The lanewise tiles. Each has one vector, perhaps of two registers, so that a row needs one pointer.
    /// Their heights suit the taps of a filter, which are the rows of its gradient.
    pub fn lanewise_family(machine: Machine, scalar: Scalar) -> impl Iterator<Item = Self> {
        let registers = if matches!(machine.isa, Isa::Avx512 | Isa::Neon) { 2 } else { 1 };
        let widest = registers * machine.vector_bytes / scalar.bytes();
        (1..=widest.ilog2())
            .rev()
            .flat_map(|log| [9, 7, 5].map(|rows| Self { rows, vectors: 1, lanes: 1 << log, lanewise: true }))
    }

    pub fn columns(self) -> usize {
        self.vectors * self.lanes
    }

    /// About how many cycles one tile of the given depth takes.
    pub fn cycles(self, depth: usize) -> f64 {
        const FMA_LATENCY: f64 = 4.0;
        let sums = (self.rows * self.vectors) as f64;
        let loads = if self.lanewise { sums } else { self.rows as f64 } + self.vectors as f64;
        let step = (sums / 2.0).max(loads / 2.0).max(FMA_LATENCY) + 0.25;
        step * depth as f64 + 12.0 + 1.5 * sums
    }

    /// The routine `(lhs, rhs, out, rows, vectors, depth, accumulate)` that multiplies one block.
    ///
    /// The tables hold offsets into `[lhs, out]` for each row, `[rhs, out]` for each vector of columns,
    /// and `[lhs, rhs]` for each burst of the sum. The first two hold whole tiles. Rows may repeat and
    /// vectors may overlap, but only within a tile, which reads all its old results before it writes any.
    pub fn routine(self, module: &ModuleBuilder, scalar: Scalar, burst: Burst) -> FunctionId {
        let kind = if self.lanewise { "multiply_lanes" } else { "multiply" };
        let mut name = format!("{kind}_{scalar:?}_{}x{}x{}", self.rows, self.vectors, self.lanes);
        if burst != Burst::SINGLE {
            name += &format!("_steps_{}_{}", burst.step[0], burst.step[1]).replace('-', "minus");
        }
        let mut parameters = vec![Scalar::Ptr.into(); 6];
        parameters.push(Scalar::I64.into());
        module.shared(&name, &parameters, |b, arguments| {
            let &[lhs, rhs, out, rows, vectors, depth, accumulate] = arguments else { unreachable!() };
            let vector = scalar.lanes(self.lanes);
            // A few rows of `lhs` stay in the first-level cache while `rhs` streams past from the second.
            table::for_each(rows, self.rows, |rows| {
                table::for_each(vectors, self.vectors, |vectors| {
                    let zeros = vec![b.float(vector, 0.0); self.rows * self.vectors];
                    let sums = table::walk(depth, 1, &zeros, |first, sums| {
                        (0..burst.terms as isize).fold(sums.to_vec(), |sums, term| {
                            // The constant comes last, so that it becomes an instruction's displacement.
                            let load = |side: usize, line, ty: Ty| {
                                let further = term * burst.step[side] * scalar.bytes() as isize;
                                V::offset(line, first[0][side]).offset(further as i64).load(ty)
                            };
                            let right: Vec<V> = vectors
                                .iter()
                                .map(|columns| load(1, rhs.offset(columns[0]), vector))
                                .collect();
                            let mut next = Vec::new();
                            for (row, sums) in rows.iter().zip(sums.chunks(self.vectors)) {
                                let left = match self.lanewise {
                                    true => load(0, lhs.offset(row[0]).offset(vectors[0][0]), vector),
                                    false => load(0, lhs.offset(row[0]), scalar.into()),
                                };
                                next.extend(
                                    right.iter().zip(sums).map(|(right, &sum)| right.mul_add(left, sum)),
                                );
                            }
                            next
                        })
                    });

                    let places: Vec<V> = (rows.iter())
                        .flat_map(|row| vectors.iter().map(|columns| out.offset(row[1]).offset(columns[1])))
                        .collect();
                    // Adding the old results last makes this a blocked summation.
                    let added = || places.iter().zip(&sums).map(|(at, &sum)| sum + at.load(vector)).collect();
                    let results = b.branch(accumulate.ne(0), added, || sums.clone());
                    places.iter().zip(results).for_each(|(place, result)| place.store(result));
                });
            });
            Vec::new()
        })
    }
}
