//! The routines that move blocks: packing operands, and totalling a staged output.

use wootz_vir::{Builder, Cycles, Scalar, Ty, V};

use crate::product::table;

/// What is moved from one place to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Movement {
    /// One vector, or one scalar. What lies `ahead` elements further on is prefetched.
    Copy { lanes: usize, ahead: isize },
    /// A few elements from each of `lanes` lines that are `stride` elements apart. They become
    /// consecutive vectors with one line in each lane.
    Transpose { lanes: usize, stride: isize },
    /// The sum of `parts` vectors that are `stride` elements apart.
    Sum { lanes: usize, parts: usize, stride: isize },
}

/// How many elements of each line a `Transpose` takes.
pub fn transposed_depth(scalar: Scalar, lanes: usize) -> usize {
    wootz_vir::transposed_depth(scalar.bytes(), lanes)
}

impl Movement {
    /// About how many cycles it takes for each element written.
    pub fn cycles(self) -> Cycles {
        let per_vector = match self {
            Self::Copy { lanes, .. } => 1.0 + 0.5 * lanes as f64,
            Self::Transpose { lanes, .. } => 1.5 + 0.5 * lanes as f64,
            Self::Sum { lanes, parts, .. } => (1.0 + 0.5 * lanes as f64) * (parts + 1) as f64,
        };
        per_vector / self.lanes() as f64
    }

    pub fn lanes(self) -> usize {
        let (Self::Copy { lanes, .. } | Self::Transpose { lanes, .. } | Self::Sum { lanes, .. }) = self;
        lanes
    }

    /// Makes this transfer at every sum of an `outer` and an `inner` entry, which hold offsets into
    /// `[source, target]`.
    pub fn call<'b>(self, scalar: Scalar, source: V<'b>, target: V<'b>, outer: V<'b>, inner: V<'b>) {
        let b = source.builder();
        let bytes = |elements: isize| b.index(elements as i64 * scalar.bytes() as i64);
        let (name, extra) = match self {
            Self::Copy { ahead, .. } => ("copy", vec![bytes(ahead)]),
            Self::Transpose { stride, .. } => ("transpose", vec![bytes(stride)]),
            Self::Sum { parts, stride, .. } => ("sum", vec![bytes(stride), b.index(parts as i64)]),
        };
        let arguments = [vec![source, target, outer, inner], extra].concat();
        let parameters: Vec<Ty> = arguments.iter().map(|argument| argument.ty()).collect();
        let vector = scalar.lanes(self.lanes());
        let name = format!("{name}_{scalar:?}x{}", vector.lanes);
        let routine = b.module().shared(&name, &parameters, |b, arguments| {
            let &[source, target, outer, inner, ref extra @ ..] = arguments else { unreachable!() };
            table::for_each(outer, 1, |outer| {
                let (source, target) = (source.offset(outer[0][0]), target.offset(outer[0][1]));
                table::for_each(inner, 1, |inner| {
                    let [from, to] = inner[0];
                    let vectors = match self {
                        Self::Copy { .. } => {
                            source.offset(extra[0]).offset(from).prefetch();
                            vec![source.offset(from).load(vector)]
                        }
                        Self::Transpose { .. } => transpose(vector, source, from, extra[0]),
                        Self::Sum { .. } => sum(b, vector, source.offset(from), extra[0], extra[1]),
                    };
                    for (i, value) in vectors.into_iter().enumerate() {
                        target.offset(to).offset((i * vector.lanes * scalar.bytes()) as i64).store(value);
                    }
                });
            });
            Vec::new()
        });
        b.call(routine, &arguments);
    }
}

fn transpose<'b>(vector: Ty, source: V<'b>, from: V<'b>, stride: V<'b>) -> Vec<V<'b>> {
    let depth = transposed_depth(vector.scalar, vector.lanes);
    let lines = std::iter::successors(Some(source), |line| Some(line.offset(stride))).take(vector.lanes);
    let pieces: Vec<V> = lines.map(|line| line.offset(from).load(vector.scalar.lanes(depth))).collect();
    V::from_pieces(&pieces)
}

fn sum<'b>(b: &'b Builder<'b>, vector: Ty, first: V<'b>, stride: V<'b>, parts: V<'b>) -> Vec<V<'b>> {
    b.counted(b.index(0)..parts, 1, &[b.bits(vector, 0)], |part, total| {
        vec![total[0] + first.offset(part * stride).load(vector)]
    })
}
