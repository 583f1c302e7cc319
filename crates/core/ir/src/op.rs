//! The ops. Where nothing else is said, an op means what StableHLO's op of that name means.
//!
//! Element-wise ops never broadcast: all their operands have one shape.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use crate::{Batch, Collective, Computation, Dims, ElementType, Literal, Route, TensorType};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Constant(Literal),
    Iota {
        ty: TensorType,
        axis: usize,
    },

    Unary(UnaryOp),
    Binary(BinaryOp),
    /// `a * b + c`, rounded once.
    Fma,
    /// With `total_order`, floats are ordered as IEEE 754's `totalOrder` has them.
    Compare {
        direction: Direction,
        total_order: bool,
    },
    /// Operands: predicate, value if true, value if false.
    Select,
    /// Float to integer saturates, with NaN as 0.
    Convert(ElementType),
    /// Between types of different widths, the narrower side has one more axis, the last.
    /// A 6-bit float, which has no integer of its width, keeps its shape to and from the low bits of `U8`.
    Bitcast(ElementType),
    ReducePrecision {
        exponent_bits: u32,
        mantissa_bits: u32,
    },
    /// Applies a function of scalars to each element.
    Map(Computation),

    /// Operand axis `i` is result axis `axes[i]`; it has that axis's size, or 1.
    Broadcast {
        dims: Dims,
        axes: Dims,
    },
    Reshape {
        dims: Dims,
    },
    /// Result axis `i` is operand axis `permutation[i]`.
    Transpose {
        permutation: Dims,
    },
    Reverse {
        axes: Dims,
    },
    Slice(Vec<SliceAxis>),
    /// Operands: the tensor, and the scalar to pad it with.
    Pad(Vec<PadAxis>),
    Concatenate {
        axis: usize,
    },
    /// Operands: the tensor, and an `i32` from 0 to the size of `axis`. Makes that axis [bounded](crate::bounded),
    /// with so many of the buffer's elements. The constant size of the buffer makes it whole again.
    SetLength {
        axis: usize,
    },
    /// The size of an axis that may be bounded, as an `i32`.
    Length {
        axis: usize,
    },
    /// Operands: the tensor, and a scalar start for each axis, clamped so that the slice lies inside.
    DynamicSlice {
        sizes: Dims,
    },
    /// Operands: the tensor, the update, and a scalar start for each axis, clamped likewise.
    DynamicUpdateSlice,
    /// Operands: the tensor and the indices. Starts are clamped.
    Gather {
        axes: Box<IndexingAxes>,
        slice_sizes: Dims,
    },
    /// Operands: N tensors, the indices, N updates. `combiner` takes N old values and N updates.
    /// Updates apply in row-major order. A window that is not wholly inside the tensor is skipped, as XLA
    /// skips it: the specification would apply the part that is inside.
    Scatter {
        axes: Box<IndexingAxes>,
        combiner: Computation,
    },

    /// Operands: N tensors and N initial scalars. `combiner` takes N accumulators and N elements.
    /// Operands have the combiner's element types: a front end converts those that StableHLO promotes.
    Reduce {
        axes: Dims,
        combiner: Computation,
    },
    /// Operands as for `Reduce`. Padding and dilation holes hold the initial values.
    ReduceWindow {
        window: Vec<WindowAxis>,
        combiner: Computation,
    },
    /// Operands as for `Reduce`. Element `i` combines the initial values with elements `0..=i` of
    /// `axis`, in that order; or, if `reverse`, with the elements from the last one down to `i`.
    /// A combiner that [rounds](crate::Function::rounds) is taken to be associative, and unless it is a plain
    /// sum or product, the initial values to be its identities: a long scan combines groups of elements first.
    Scan {
        axis: usize,
        reverse: bool,
        combiner: Computation,
    },
    /// Operands: the tensor, the source and the initial scalar. The window has no dilation.
    SelectAndScatter {
        window: Vec<WindowAxis>,
        select: Computation,
        scatter: Computation,
    },
    /// Always stable. `comparator` takes two elements of the first operand, two of the second, and so on.
    Sort {
        axis: usize,
        comparator: Computation,
    },
    /// The `k` greatest elements of the last axis in total order, greatest first and ties by position,
    /// and their `i32` positions.
    TopK {
        k: usize,
    },

    /// The result's axes are the batch axes, then the free axes of each side. The operands' element
    /// types may differ from `result`, in which case they are converted to it first.
    Dot {
        axes: Box<DotAxes>,
        result: ElementType,
    },
    /// Element types are as for `Dot`.
    Convolution(Box<Convolution>),
    Fft {
        kind: FftKind,
        lengths: Dims,
    },
    /// What is left of an `Fft` among the core ops: the complex transform along one axis, whose length
    /// [is smooth](crate::is_smooth). The operand's last axis holds each number's two parts. An inverse is divided by the length.
    Dft {
        axis: usize,
        inverse: bool,
    },
    /// Reads one triangle and zeroes the other. A matrix that is not positive definite gives NaN on the
    /// diagonal, from the first bad pivot on.
    Cholesky {
        lower: bool,
    },
    /// Operands: `a` and `b`.
    TriangularSolve(TriangularSolve),
    /// LAPACK's `getrf`: the packed factors, and the `i32` row that each step swapped in, counted from 0.
    Lu,
    /// LAPACK's `geqrf`: R packed with the Householder vectors, and their scales.
    Qr,
    /// LAPACK's `orgqr`: from packed vectors (`m` by `n`, `m >= n`) and scales, the first `n` columns of Q.
    HouseholderProduct,
    /// LAPACK's `ormqr`: from packed vectors, scales and `c`, the product of `c` with Q or its adjoint.
    HouseholderMultiply {
        left: bool,
        adjoint: bool,
    },
    /// Of the Hermitian matrix that one triangle stands for: the eigenvectors as columns, and the real
    /// eigenvalues in ascending order. A vector's sign or phase is unspecified. If an entry that is read
    /// is not finite, all are NaN.
    Eigh {
        lower: bool,
    },
    /// `a = u diag(s) vh`: the real `s` in descending order, `u` and `vh`, which are square if `full`.
    /// Signs and entries that are not finite go as for `Eigh`.
    Svd {
        full: bool,
    },
    /// From a state, the next state and random bits of type `ty`, as XLA computes them.
    RngBits {
        algorithm: RngAlgorithm,
        ty: TensorType,
    },
    /// A new state for Philox whenever it runs. [`with_state`](crate::random::with_state) must replace it first.
    Seed,

    /// Operands: the state, then values that do not change. Both functions take all of them. `body`
    /// returns the next state, and the results are the last.
    While {
        condition: Computation,
        body: Computation,
    },
    /// Operands: an `i32` index, then the arguments, which every branch takes. An index out of range
    /// picks the last branch.
    Case {
        branches: Vec<Computation>,
    },
    Call(Computation),
    Batch(Box<Batch>),
    /// Returns its operands, and hides them from rewrites.
    Barrier,
    /// Joins any number of tokens into one.
    AfterAll,
    /// From a token: tensors of the given types, then a token.
    Infeed {
        types: Vec<TensorType>,
    },
    /// Operands: tensors, then a token. The result is a token.
    Outfeed,
    CustomCall(Arc<CustomCall>),
    /// Runs what a device's plugin compiled ahead of time. It is the only node of its function, takes all the
    /// parameters and gives all the results.
    Prebuilt {
        executable: Arc<Prebuilt>,
        results: Vec<TensorType>,
    },
    /// This device's rank, as a `u32`.
    Rank,
    Collective(Box<Collective>),
    /// Moves each operand by its route, all in one meeting of the devices.
    Exchange(Arc<[Route]>),
    /// Ends the run with `message` if its scalar operand is false. It has no result.
    Check {
        message: Arc<str>,
    },
}

impl Op {
    /// A hash for tables, which takes only a sample of a large constant.
    pub fn hash_briefly(&self, state: &mut impl Hasher) {
        match self {
            Op::Constant(literal) => literal.hash_briefly(state),
            _ => self.hash(state),
        }
    }

    /// The functions that this op runs.
    pub fn computations(&self) -> Vec<&Computation> {
        match self {
            Op::Map(function) | Op::Call(function) | Op::Sort { comparator: function, .. } => vec![function],
            Op::Scatter { combiner, .. }
            | Op::Reduce { combiner, .. }
            | Op::ReduceWindow { combiner, .. }
            | Op::Scan { combiner, .. } => vec![combiner],
            Op::SelectAndScatter { select, scatter, .. } => vec![select, scatter],
            Op::While { condition, body } => vec![condition, body],
            Op::Case { branches } => branches.iter().collect(),
            Op::Batch(batch) => vec![&batch.body],
            Op::Collective(collective) => collective.combiner().into_iter().collect(),
            _ => Vec::new(),
        }
    }

    /// This op with each of its functions replaced.
    pub fn map_computations<E>(
        &self,
        mut replace: impl FnMut(&Computation) -> Result<Computation, E>,
    ) -> Result<Op, E> {
        let mut op = self.clone();
        let slots = match &mut op {
            Op::Map(function) | Op::Call(function) | Op::Sort { comparator: function, .. } => vec![function],
            Op::Scatter { combiner, .. }
            | Op::Reduce { combiner, .. }
            | Op::ReduceWindow { combiner, .. }
            | Op::Scan { combiner, .. } => vec![combiner],
            Op::SelectAndScatter { select, scatter, .. } => vec![select, scatter],
            Op::While { condition, body } => vec![condition, body],
            Op::Case { branches } => branches.iter_mut().collect(),
            Op::Batch(batch) => vec![&mut batch.body],
            Op::Collective(collective) => collective.combiner_mut().into_iter().collect(),
            _ => Vec::new(),
        };
        for slot in slots {
            *slot = replace(slot)?;
        }
        Ok(op)
    }

    /// Whether the op must run, in order with others of its kind, even if its results are unused.
    pub fn has_effects(&self) -> bool {
        match self {
            Op::Infeed { .. } | Op::Outfeed | Op::Collective(_) | Op::Exchange(_) | Op::Check { .. } => true,
            Op::Seed | Op::Prebuilt { .. } => true,
            Op::CustomCall(call) => call.has_effects,
            _ => self.computations().iter().any(|function| function.has_effects()),
        }
    }

    /// Whether the op runs its functions on whole tensors, rather than on scalars inside a kernel.
    pub fn is_control_flow(&self) -> bool {
        matches!(self, Op::While { .. } | Op::Case { .. } | Op::Call(_) | Op::Batch(_))
    }

    /// Whether the host performs the op, on whole buffers.
    pub fn is_host_call(&self) -> bool {
        matches!(self, Op::Infeed { .. } | Op::Outfeed | Op::CustomCall(_) | Op::Rank | Op::Exchange(_))
    }

    /// Whether the op factorises matrices, or applies factors.
    pub fn is_linear_algebra(&self) -> bool {
        matches!(
            self,
            Op::Cholesky { .. }
                | Op::TriangularSolve(_)
                | Op::Lu
                | Op::Qr
                | Op::HouseholderProduct
                | Op::HouseholderMultiply { .. }
                | Op::Eigh { .. }
                | Op::Svd { .. }
        )
    }

    /// Whether the op only shows its one operand's elements in other places.
    pub fn is_view(&self) -> bool {
        matches!(
            self,
            Op::Broadcast { .. }
                | Op::Reshape { .. }
                | Op::Transpose { .. }
                | Op::Reverse { .. }
                | Op::Slice(_)
        )
    }

    /// Whether each element of the result depends only on the operands' elements at the same index.
    /// `Bitcast` is left out, since it may change the shape.
    pub fn is_elementwise(&self) -> bool {
        matches!(
            self,
            Op::Unary(_)
                | Op::Binary(_)
                | Op::Fma
                | Op::Compare { .. }
                | Op::Select
                | Op::Convert(_)
                | Op::ReducePrecision { .. }
                | Op::Map(_)
        )
    }
}

macro_rules! named {
    ($(#[$doc:meta])* $enum:ident { $($(#[$note:meta])* $variant:ident $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $enum { $($(#[$note])* $variant),* }

        impl $enum {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name in StableHLO text.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }
        }
    };
}

named! {
    UnaryOp {
        Abs "stablehlo.abs",
        Negate "stablehlo.negate",
        Sign "stablehlo.sign",
        Not "stablehlo.not",
        Popcount "stablehlo.popcnt",
        CountLeadingZeros "stablehlo.count_leading_zeros",
        Floor "stablehlo.floor",
        Ceil "stablehlo.ceil",
        RoundAway "stablehlo.round_nearest_afz",
        RoundEven "stablehlo.round_nearest_even",
        IsFinite "stablehlo.is_finite",
        Real "stablehlo.real",
        Imag "stablehlo.imag",
        Sqrt "stablehlo.sqrt",
        Rsqrt "stablehlo.rsqrt",
        Cbrt "stablehlo.cbrt",
        Exp "stablehlo.exponential",
        Exp2 "stablehlo.exp2",
        Expm1 "stablehlo.exponential_minus_one",
        Log "stablehlo.log",
        Log2 "stablehlo.log2",
        Log1p "stablehlo.log_plus_one",
        Logistic "stablehlo.logistic",
        Sin "stablehlo.sine",
        Cos "stablehlo.cosine",
        Tan "stablehlo.tan",
        Tanh "stablehlo.tanh",
        Square "chlo.square",
        Asin "chlo.asin",
        Acos "chlo.acos",
        Atan "chlo.atan",
        Sinh "chlo.sinh",
        Cosh "chlo.cosh",
        Asinh "chlo.asinh",
        Acosh "chlo.acosh",
        Atanh "chlo.atanh",
        Erf "chlo.erf",
        Erfc "chlo.erfc",
        ErfInv "chlo.erf_inv",
        Lgamma "chlo.lgamma",
        Digamma "chlo.digamma",
        BesselI1e "chlo.bessel_i1e",
    }
}

named! {
    BinaryOp {
        Add "stablehlo.add",
        Subtract "stablehlo.subtract",
        Multiply "stablehlo.multiply",
        /// For integers, `x / 0 = -1` (all ones) and `MIN / -1 = MIN`.
        Divide "stablehlo.divide",
        /// For integers, `x % 0 = x` and `MIN % -1 = 0`.
        Remainder "stablehlo.remainder",
        Maximum "stablehlo.maximum",
        Minimum "stablehlo.minimum",
        And "stablehlo.and",
        Or "stablehlo.or",
        Xor "stablehlo.xor",
        ShiftLeft "stablehlo.shift_left",
        ShiftRightArithmetic "stablehlo.shift_right_arithmetic",
        ShiftRightLogical "stablehlo.shift_right_logical",
        Power "stablehlo.power",
        Atan2 "stablehlo.atan2",
        Complex "stablehlo.complex",
        /// The high half of the double-width product of two integers.
        MultiplyHigh "chlo.mulhi",
        NextAfter "chlo.next_after",
        Zeta "chlo.zeta",
        Polygamma "chlo.polygamma",
    }
}

named! {
    Direction { Eq "EQ", Ne "NE", Lt "LT", Le "LE", Gt "GT", Ge "GE", }
}

named! {
    FftKind { Forward "FFT", Inverse "IFFT", RealForward "RFFT", RealInverse "IRFFT", }
}

named! {
    RngAlgorithm { ThreeFry "THREE_FRY", Philox "PHILOX", }
}

named! {
    Transposition { None "NO_TRANSPOSE", Transpose "TRANSPOSE", Adjoint "ADJOINT", }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SliceAxis {
    pub start: usize,
    pub limit: usize,
    pub stride: usize,
}

impl SliceAxis {
    /// The slice that keeps all of a tensor of shape `dims`, or that much of the start of a larger one.
    pub fn whole(dims: &[usize]) -> Vec<Self> {
        dims.iter().map(|&size| (0..size).into()).collect()
    }
}

impl From<Range<usize>> for SliceAxis {
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start, limit: range.end, stride: 1 }
    }
}

/// A negative `low` or `high` removes elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PadAxis {
    pub low: i64,
    pub high: i64,
    pub interior: usize,
}

/// How a window slides along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WindowAxis {
    pub size: usize,
    pub stride: usize,
    pub low: i64,
    pub high: i64,
    /// The distance between the operand's elements, before padding.
    pub base_dilation: usize,
    /// The distance between the window's elements.
    pub window_dilation: usize,
}

impl WindowAxis {
    /// A window of one element that visits each once.
    pub const UNIT: Self = Self { size: 1, stride: 1, low: 0, high: 0, base_dilation: 1, window_dilation: 1 };

    /// The window that does on the result of [`pad_for_window`](crate::Tensor::pad_for_window) what `window`
    /// did on its operand.
    pub fn without_padding(window: &[Self]) -> Vec<Self> {
        window.iter().map(|&axis| Self { low: 0, high: 0, base_dilation: 1, ..axis }).collect()
    }
}

/// How `Gather` and `Scatter` relate the operand, the indices and the windows (the result of a gather,
/// or the updates of a scatter).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct IndexingAxes {
    /// The axes of the windows that run within a window: `offset_dims` or `update_window_dims`.
    pub window: Dims,
    /// Operand axes that windows leave out: `collapsed_slice_dims` or `inserted_window_dims`.
    pub collapsed: Dims,
    pub operand_batch: Dims,
    pub indices_batch: Dims,
    /// The operand axis that each component of an index vector applies to.
    pub indexed: Dims,
    /// The axis of the indices that holds the vectors; their rank if each is one scalar.
    pub index_vector: usize,
}

impl IndexingAxes {
    /// The operand axis that each of `window` runs along.
    pub fn spanned(&self, operand_rank: usize) -> impl Iterator<Item = usize> {
        (0..operand_rank).filter(|axis| !self.collapsed.contains(axis) && !self.operand_batch.contains(axis))
    }

    /// The size of one window along each operand axis, from the shape of all the windows.
    pub fn window_sizes(&self, operand_rank: usize, windows: &[usize]) -> Dims {
        let mut sizes = Dims::from_elem(1, operand_rank);
        self.spanned(operand_rank)
            .zip(&self.window)
            .for_each(|(axis, &source)| sizes[axis] = windows[source]);
        sizes
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DotAxes {
    pub lhs_batch: Dims,
    pub rhs_batch: Dims,
    pub lhs_contracted: Dims,
    pub rhs_contracted: Dims,
}

/// The role of each axis of a convolution's input, kernel or output.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConvolutionAxes {
    /// The batch axis; in the kernel, the output features.
    pub batch: usize,
    /// The feature axis; in the kernel, the input features.
    pub feature: usize,
    pub spatial: Dims,
}

/// A front end turns `window_reversal` into a `Reverse` of the kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    pub input: ConvolutionAxes,
    pub kernel: ConvolutionAxes,
    pub output: ConvolutionAxes,
    /// One for each spatial axis, with the kernel's size.
    pub window: Vec<WindowAxis>,
    pub feature_groups: usize,
    pub batch_groups: usize,
    pub result: ElementType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TriangularSolve {
    pub left_side: bool,
    pub lower: bool,
    pub unit_diagonal: bool,
    pub transposition: Transposition,
}

/// A call to a function of the host. Its buffers are row-major: a front end spells other layouts out
/// as transposes around the call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CustomCall {
    pub target: String,
    pub results: Vec<TensorType>,
    pub has_effects: bool,
    /// `(operand, result)` pairs that the host function expects to be one buffer.
    pub aliases: Vec<(usize, usize)>,
    pub attributes: BTreeMap<String, Attribute>,
    /// The shapes that the host function is told, operands first and then results, if a layout made
    /// any differ from its buffer's. Otherwise empty.
    pub logical_dims: Vec<Dims>,
}

/// A constant that a custom call hands to its host function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attribute {
    Bytes(Vec<u8>),
    /// A scalar or an array.
    Literal(Literal),
    Dictionary(BTreeMap<String, Attribute>),
}

/// A plugin's own executable, and how to run it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Prebuilt {
    /// What it was built for, in words.
    pub target: String,
    /// `(operand, result)` pairs that are one buffer.
    pub donations: Vec<(usize, usize)>,
    /// If there are any, it has one more result: 0, or the number, from 1, of the first that failed.
    pub checks: Vec<Check>,
    /// As the plugin serialised it.
    pub code: Vec<u8>,
}

impl Prebuilt {
    /// The refusal of whatever would compile or run it for this processor.
    pub fn needs_device(&self) -> crate::Error {
        crate::Error::new(format!("the executable was built for {}: name that device to run it", self.target))
    }
}

/// What compiled code keeps of an [`Op::Check`], to report its failure.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Check {
    pub message: Arc<str>,
    pub location: crate::Location,
}
