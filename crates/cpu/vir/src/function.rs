//! Functions, bodies and instructions.

use smallvec::SmallVec;

use crate::{DataId, Dot, FunctionId, Ty};

/// An index into [`Function::values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub u32);

pub type Values = SmallVec<[Value; 3]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ValueInfo {
    pub ty: Ty,
    /// The bits of each lane, if the value is a constant. No instruction defines a constant.
    pub constant: Option<SmallVec<[u64; 1]>>,
}

/// How hard a back end should work on a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effort {
    /// The code runs so little that compile time is what counts.
    Quick,
    Full,
}

/// Functions follow the C calling convention where their signature is one that C has.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub values: Vec<ValueInfo>,
    /// Its parameters and yielded values are the function's parameters and results.
    pub body: Body,
    pub effort: Effort,
}

impl Function {
    pub fn ty(&self, value: Value) -> Ty {
        self.values[value.0 as usize].ty
    }

    pub fn types(&self, values: &[Value]) -> Vec<Ty> {
        values.iter().map(|&value| self.ty(value)).collect()
    }
}

/// A value defined in a body is visible from there to the end of that body.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Body {
    pub parameters: Vec<Value>,
    pub instructions: Vec<Instruction>,
    pub yielded: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub op: Op,
    pub operands: Values,
    pub results: Values,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Unary(Unary),
    Binary(Binary),
    Fma,
    /// Operands: the sums, and two `I32` vectors of as many lanes.
    Dot(Dot),
    /// Gives a *mask*: a `Bool` for each lane. In a [legal](crate::legalize) module, a vector's mask has integers as
    /// wide as its lanes instead, which are -1 for true and 0 for false.
    Compare(Condition),
    /// Operands: a `Bool` scalar or a mask, the value if true, the value if false.
    Select,
    Cast(Cast),

    Splat,
    Extract {
        lane: usize,
    },
    /// Operands: the vector and the scalar.
    Insert {
        lane: usize,
    },
    /// Picks two or more lanes from two vectors of one type, laid end to end. A pick may be [`ANY_LANE`].
    Shuffle(Box<[u32]>),
    /// Whether any lane of a mask is true.
    Any,

    /// Operands: a pointer and an `I64` count of bytes. The result may point anywhere.
    Offset,
    /// Memory accesses assume no alignment, and touch exactly the bytes of their type.
    Load,
    /// Operands: the pointer and a mask. A lane that is masked off touches no memory and is zero.
    MaskedLoad,
    /// Loads an aligned scalar that another thread may be writing.
    AtomicLoad,
    /// Operands: the pointer and the value.
    Store,
    /// Operands: the target, the source and an `I64` count of bytes. They do not overlap.
    Copy,
    Prefetch,
    /// The address of memory on a 64-byte boundary that lasts until the function returns.
    StackSlot {
        bytes: usize,
    },
    /// The address of read-only data, on a 64-byte boundary.
    DataAddress(DataId),
    FunctionAddress(FunctionId),
    /// The processor's tick count, as an `I64`.
    Clock,

    Call(FunctionId),
    /// Operands: the function's address, then its arguments.
    CallIndirect,
    /// Calls a function on another stack. Operands: that stack's top, on a 16-byte boundary, then the arguments
    /// after the first. The first is the top of what is free of this stack.
    CallOnStack(FunctionId),
    /// Operands: the first values of the body's parameters. What it yields are the next. The results
    /// are those of the `BreakIf` that ends it.
    Loop(Box<Body>),
    /// Operands: a `Bool`, then the results of the innermost loop.
    BreakIf,
    /// Operands: a `Bool`, which is seldom true, then the results of the function.
    ReturnIf,
    /// The results are what the chosen body yields. With `rare`, the condition is seldom true.
    If {
        then: Box<Body>,
        otherwise: Box<Body>,
        rare: bool,
    },
}

/// A lane of a shuffle whose value does not matter.
pub const ANY_LANE: u32 = u32::MAX;

impl Op {
    pub fn bodies(&self) -> impl Iterator<Item = &Body> {
        let bodies = match self {
            Op::Loop(body) => [Some(&**body), None],
            Op::If { then, otherwise, .. } => [Some(&**then), Some(&**otherwise)],
            _ => [None, None],
        };
        bodies.into_iter().flatten()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Of floats or integers.
    Negate,
    /// Of floats or signed integers; the least integer is its own.
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    RoundEven,
    Popcount,
    /// Of 0, the width.
    CountLeadingZeros,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// These three take floats or integers, which wrap.
    Add,
    Subtract,
    Multiply,
    /// The high half of the whole product of signed integers.
    MultiplyHigh,
    MultiplyHighUnsigned,
    /// Of floats or signed integers. An integer divisor is never 0, and the quotient never overflows.
    Divide,
    DivideUnsigned,
    /// Of signed integers, under the conditions of `Divide`.
    Remainder,
    RemainderUnsigned,
    /// Of floats or signed integers: `a < b ? a : b`, so that NaN on either side gives `b`.
    Min,
    /// `a > b ? a : b`.
    Max,
    MinUnsigned,
    MaxUnsigned,
    And,
    Or,
    Xor,
    /// A shift by the width or more gives an arbitrary value, which only a `Select` may discard.
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
}

/// Without `Unsigned`, of floats or signed integers. Only `Ne` and `Unordered` hold for NaN.
/// `Eq` and `Ne` take pointers too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Eq,
    Ne,
    Lt,
    Le,
    LtUnsigned,
    LeUnsigned,
    Unordered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cast {
    /// Keeps the bits, and may change the lane count.
    Bits,
    /// Between any two of signed integers and floats. Integers are truncated or sign-extended. A float
    /// out of an integer's range gives an arbitrary value, which only a `Select` may discard.
    Signed,
    /// Likewise for unsigned integers.
    Unsigned,
    /// From the `I16` bits of an IEEE half to `F32`.
    HalfToFloat,
    FloatToHalf,
}
