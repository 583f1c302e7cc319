//! Transposition in registers, between short pieces of many lines and vectors with a line in each lane.

use crate::V;

/// How many elements of each line to take: no more than 16 bytes, within which every target shuffles
/// cheaply.
pub fn transposed_depth(element_bytes: usize, lanes: usize) -> usize {
    lanes.min(16 / element_bytes).min(8)
}

impl<'b> V<'b> {
    /// Vector `i` of the result has element `i` of each piece. Both counts are powers of two, and
    /// there are at least as many pieces as each has elements.
    pub fn from_pieces(pieces: &[Self]) -> Vec<Self> {
        // Lines that are `depth` apart share a vector, which leaves small squares side by side.
        let depth = pieces[0].lanes();
        let lines =
            |first: usize| concatenate(&Vec::from_iter(pieces[first..].iter().copied().step_by(depth)));
        transpose_squares((0..depth).map(lines).collect())
    }

    /// The inverse of [`from_pieces`](Self::from_pieces).
    pub fn into_pieces(vectors: &[Self]) -> Vec<Self> {
        let (depth, squares) = (vectors.len(), transpose_squares(vectors.to_vec()));
        let piece = |line: usize| {
            let (vector, start) = (squares[line % depth], line / depth * depth);
            vector.shuffle(vector, start..start + depth)
        };
        (0..vectors[0].lanes()).map(piece).collect()
    }
}

fn transpose_squares(mut vectors: Vec<V<'_>>) -> Vec<V<'_>> {
    let (depth, lanes) = (vectors.len(), vectors[0].lanes());
    for _ in 0..depth.ilog2() {
        let interleave = |i: usize| {
            let pick =
                |lane: usize| lane % 2 * lanes + lane / depth * depth + i % 2 * depth / 2 + lane % depth / 2;
            vectors[i / 2].shuffle(vectors[i / 2 + depth / 2], (0..lanes).map(pick))
        };
        vectors = (0..depth).map(interleave).collect();
    }
    vectors
}

fn concatenate<'b>(pieces: &[V<'b>]) -> V<'b> {
    if let &[piece] = pieces {
        return piece;
    }
    let (low, high) = pieces.split_at(pieces.len() / 2);
    let low = concatenate(low);
    low.shuffle(concatenate(high), 0..2 * low.lanes())
}
