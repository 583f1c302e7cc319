//! Reductions whose combiner is one binary op.

use crate::{BinaryOp, Builder, Computation, ElementType, Op, Result, Tensor, WindowAxis};

impl Builder {
    /// The function that applies `op` to two scalars.
    pub fn combiner(op: BinaryOp, element: ElementType) -> Result<Computation> {
        Self::scalar_function("combine", &[element; 2], |_, x| vec![x[0].binary(op, x[1])])
    }
}

impl Tensor<'_> {
    /// Combines the elements along `axes` by `op`, starting from the scalar `initial`.
    pub fn reduce(self, op: BinaryOp, initial: Self, axes: &[usize]) -> Self {
        match Builder::combiner(op, self.element()) {
            Ok(combiner) => self.builder.apply(Op::Reduce { axes: axes.into(), combiner }, &[self, initial]),
            Err(error) => self.builder.fail(error),
        }
    }

    pub fn sum(self, axes: &[usize]) -> Self {
        self.reduce(BinaryOp::Add, self.builder.zero(self.element()), axes)
    }

    pub fn product(self, axes: &[usize]) -> Self {
        self.reduce(BinaryOp::Multiply, self.scalar_like(1.0), axes)
    }

    pub fn all(self, axes: &[usize]) -> Self {
        self.reduce(BinaryOp::And, self.scalar_like(1.0), axes)
    }

    pub fn any(self, axes: &[usize]) -> Self {
        self.reduce(BinaryOp::Or, self.scalar_like(0.0), axes)
    }

    pub fn reduce_max(self, axes: &[usize]) -> Self {
        self.reduce(BinaryOp::Maximum, self.scalar_like(f64::NEG_INFINITY), axes)
    }

    pub fn reduce_min(self, axes: &[usize]) -> Self {
        self.reduce(BinaryOp::Minimum, self.scalar_like(f64::INFINITY), axes)
    }

    /// Combines the elements of each window by `op`. Padding and holes hold `initial`.
    pub fn reduce_window(self, op: BinaryOp, initial: Self, window: Vec<WindowAxis>) -> Result<Self> {
        let combiner = Builder::combiner(op, self.element())?;
        Ok(self.builder.apply_many(Op::ReduceWindow { window, combiner }, &[self, initial])?[0])
    }
}
