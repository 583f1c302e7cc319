//! Sums of products of narrow numbers, by the machine's instruction or else by plain arithmetic.

use crate::{Cast, Dot, Op, Scalar, V};

impl V<'_> {
    /// This sum, plus the products of the numbers that each `I32` lane of the two `factors` holds.
    pub fn add_dot(self, dot: Dot, factors: [Self; 2]) -> Self {
        let factors = factors.map(|factor| factor.splat(self.lanes()));
        if self.builder.machine().runs_dot(dot, self.lanes()) {
            return self.builder.pure(Op::Dot(dot), &[self, factors[0], factors[1]], self.ty);
        }
        let bits = 32 / dot.terms() as i64;
        (0..dot.terms() as i64).fold(self, |sum, term| {
            let [a, b] = [0, 1].map(|side| {
                let highest = factors[side] << (32 - bits * (term + 1));
                match (dot, dot.signs()[side]) {
                    (Dot::Bf16, _) => (highest & (-1 << bits)).cast(Cast::Bits, Scalar::F32),
                    (_, true) => highest >> (32 - bits),
                    (_, false) => highest.shr_unsigned(32 - bits),
                }
            });
            a.mul_add(b, sum)
        })
    }
}
