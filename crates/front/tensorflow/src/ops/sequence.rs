//! What TensorLists, TensorArrays and stacks have in common.

use wootz_ir::{Builder, Dims, ElementType, Extent, IndexingAxes, Literal, Op, Tensor, TensorType};

use super::shapes::integers;
use crate::Result;
use crate::context::Context;
use crate::execute::{List, Stacked, UNDEFINED, Value, needs_sizes};
use crate::types::PartialShape;

/// Lists and Optionals are walked recursively.
pub(super) const MAX_NESTING: usize = 16;

/// A list, and the node that works on it.
pub(super) struct Sequence<'b> {
    cx: Context<'b>,
    pub list: List,
}

impl From<Sequence<'_>> for Value {
    fn from(sequence: Sequence) -> Self {
        sequence.list.into()
    }
}

impl<'b> Sequence<'b> {
    /// A list of `length` items that have not been written.
    pub(super) fn new(
        cx: Context<'b>,
        element: Option<ElementType>,
        shape: PartialShape,
        length: usize,
    ) -> Result<Self> {
        let list = List::new(count(cx, length)?.into(), length, element, shape);
        Ok(Self { cx, list: List { has_gaps: length > 0, ..list } })
    }

    /// The list of the slices of `x` along its first axis.
    pub(super) fn from_tensor(cx: Context<'b>, x: Tensor<'b>, shape: PartialShape) -> Result<Self> {
        let mut sequence = Self::new(cx, Some(x.element()), shape, rows(x)?)?;
        sequence.expect_item(&x.ty().with_dims(&x.dims()[1..]))?;
        sequence.list.has_gaps = false;
        sequence.set_buffer(x);
        Ok(sequence)
    }

    /// The list, with only as many of its items as a bounded axis has.
    pub(super) fn with_length(mut self, extent: Extent) -> Self {
        self.list.length = extent.length.map_or(self.list.length, Value::from);
        self
    }

    pub(super) fn of(cx: Context<'b>, value: &Value) -> Result<Self> {
        match value {
            Value::List(list) => Ok(Self { cx, list: List::clone(list) }),
            other => Err(invalid!("expected a list, found {}", other.kind())),
        }
    }

    pub(super) fn length(&self) -> Result<Tensor<'b>> {
        self.cx.tensor(&self.list.length)
    }

    pub(super) fn constant_length(&self) -> Result<usize> {
        let value = self.length()?.value();
        let length = self.cx.executor.constant(value).and_then(|length| length.integer_at(0));
        length.and_then(|length| usize::try_from(length).ok()).ok_or_else(|| {
            invalid_argument!(
                "the length of the list must be known at compile time, but depends on what only a run knows"
            )
            .unless_known(value)
        })
    }

    pub(super) fn expect_element(&self, element: Option<ElementType>) -> Result<()> {
        match (self.list.element, element) {
            (Some(ours), Some(other)) if ours != other => {
                Err(invalid!("the list holds {ours}, but is used as {other}"))
            }
            _ => Ok(()),
        }
    }

    fn expect_item(&self, ty: &TensorType) -> Result<()> {
        ensure!(
            self.list.shape.accepts(&ty.dims),
            "the items have shape {}, but one is a {ty}",
            self.list.shape
        );
        self.expect_element(Some(ty.element))
    }

    /// The type of an item, if it has one yet. `hint` is what the node says of its shape.
    pub(super) fn item_type(&self, hint: &PartialShape) -> Result<Option<TensorType>> {
        let shape = self.list.shape.refined(hint)?;
        match &self.list.items {
            Value::Stacked(stacked) => {
                let ty = self.cx.builder().tensor(stacked.buffer).ty();
                ensure!(
                    shape.accepts(&ty.dims[1..]),
                    "the items have shape {:?}, not {shape}",
                    &ty.dims[1..]
                );
                Ok(Some(ty.with_dims(&ty.dims[1..])))
            }
            Value::Undefined(_) => {
                Ok(self.list.element.zip(shape.known()).map(|(element, dims)| TensorType { element, dims }))
            }
            Value::Bounded(items) => Err(needs_sizes(items)),
            other => Err(invalid!("each item must be a tensor, but is {}", other.kind())),
        }
    }

    /// The items as one tensor, with at least `size` rows.
    fn buffer(&self, hint: &PartialShape, size: usize) -> Result<Tensor<'b>> {
        let item = self.item_type(hint)?.ok_or_else(|| {
            invalid!("no item has been written, and the shape {} does not say what one is", self.list.shape)
                .unless_unrolled()
        })?;
        Ok(match &self.list.items {
            Value::Stacked(stacked) => {
                self.cx.executor.lengthened(self.cx.builder().tensor(stacked.buffer), size)
            }
            _ => self.cx.builder().full(&item.with_dims(&[&[size], &item.dims[..]].concat()), 0.0),
        })
    }

    fn set_buffer(&mut self, buffer: Tensor) {
        self.list.items = Value::Stacked(Stacked::new(buffer.value(), 1));
    }

    fn check_indices(&self, indices: Tensor<'b>, rank: usize) -> Result<()> {
        let is_valid = indices.rank() == rank && indices.element() == ElementType::I32;
        ensure!(is_valid, "indices must be i32 and of rank {rank}, but are a {}", indices.ty());
        self.cx.check(indices.ge(0i64) & indices.lt(self.length()?), "an index is outside the list")
    }

    fn item(&self, index: Tensor<'b>, hint: &PartialShape) -> Result<Value> {
        match self.list.items {
            Value::Undefined(_) if self.list.element.is_none() => Ok(UNDEFINED),
            Value::Undefined(_) => Ok(self.buffer(hint, 1).map(|one| one.reshape(&one.dims()[1..]))?.into()),
            _ => Ok(self.cx.executor.item(&self.list, index)),
        }
    }

    fn write(&mut self, index: Tensor<'b>, item: &Value) -> Result<()> {
        let item = self.cx.executor.dereferenced(Some(self.cx.site()), item)?;
        ensure!(item.nesting() < MAX_NESTING, "lists nest more than {MAX_NESTING} deep");
        if let Value::Tensor(_) = item {
            self.expect_item(&self.cx.tensor(&item)?.ty())?;
        }
        self.list.items = self.cx.executor.items_with(&self.list, index, &item)?;
        Ok(())
    }

    pub(super) fn get(&self, index: Tensor<'b>, hint: &PartialShape) -> Result<Value> {
        self.check_indices(index, 0)?;
        self.item(index, hint)
    }

    pub(super) fn set(&mut self, index: Tensor<'b>, item: &Value) -> Result<()> {
        // An item that is never written would have no length.
        if let Value::Bounded(item) = item {
            return Err(needs_sizes(item));
        }
        self.check_indices(index, 0)?;
        self.write(index, item)
    }

    /// Makes the list long enough for `indices`. If they are not known, there is room for one more item each.
    pub(super) fn reach(&mut self, indices: Tensor<'b>) -> Result<()> {
        ensure!(indices.element() == ElementType::I32, "indices must be i32, but are a {}", indices.ty());
        if self.list.was_popped {
            return Err(unsupported!("a list that has been popped cannot grow by a write beyond its end"));
        }
        let last = self.cx.builder().constant(Literal::scalar(-1));
        let last = indices.reduce(wootz_ir::BinaryOp::Maximum, last, &Dims::from_iter(0..indices.rank()));
        let last = if indices.rank() == 0 { indices } else { last };
        self.list.most = match self.cx.known(last).and_then(|last| last.integer_at(0)) {
            Some(last) => self.list.most.max((last + 1).max(0) as usize),
            None => self.list.most + indices.ty().count(),
        };
        let room =
            "an index is further beyond the end of the list than there is room for: give the list its size";
        self.cx.check(last.lt(count(self.cx, self.list.most)?), room)?;
        self.list.length = self.length()?.max(last + 1i64).into();
        self.list.has_gaps = true;
        Ok(())
    }

    pub(super) fn push(&mut self, item: &Value) -> Result<()> {
        let length = self.length()?;
        let known = self.cx.known(length).and_then(|length| usize::try_from(length.integer_at(0)?).ok());
        self.list.most = (known.unwrap_or(self.list.most) + 1).min(self.list.limit.unwrap_or(usize::MAX));
        if let Some(limit) = self.list.limit {
            self.cx
                .check(length.lt(count(self.cx, limit)?), &format!("the list is full, with {limit} items"))?;
        }
        self.list.length = (length + 1i64).into();
        self.write(length, item)
    }

    pub(super) fn pop(&mut self, hint: &PartialShape) -> Result<Value> {
        let last = self.length()? - 1i64;
        self.cx.check(last.ge(0i64), "the list is empty")?;
        self.list.length = last.into();
        self.list.most = self.list.most.saturating_sub(1);
        self.list.was_popped = true;
        self.item(last, hint)
    }

    pub(super) fn resize(&mut self, size: usize) -> Result<()> {
        let kept = self.constant_length()?.min(size);
        let executor = self.cx.executor;
        let cut = |buffer: Tensor<'b>| {
            executor.lengthened(buffer.slice_axis(0, 0..kept.min(buffer.dims()[0])), size)
        };
        self.list.items = executor.map_buffers(&self.list.items, cut);
        self.list.length = count(self.cx, size)?.into();
        (self.list.most, self.list.was_popped) = (size, false);
        self.list.has_gaps |= size > kept;
        Ok(())
    }

    /// All the items, of which there must be `expected` if that is given.
    pub(super) fn stack(&self, hint: &PartialShape, expected: Option<usize>) -> Result<Tensor<'b>> {
        if let Some(expected) = expected {
            self.cx.check(
                self.length()?.eq(count(self.cx, expected)?),
                &format!("the list must have {expected} items"),
            )?;
        }
        let known = expected.or_else(|| self.constant_length().ok());
        let rows = known.unwrap_or(self.list.most);
        let items = self.buffer(hint, rows)?.slice_axis(0, 0..rows);
        Ok(if known.is_some() { items } else { items.with_length(0, self.length()?) })
    }

    /// The items joined along their first axis, and the size of that axis in each.
    pub(super) fn concatenate(&self, hint: &PartialShape) -> Result<Vec<Tensor<'b>>> {
        let stacked = self.stack(hint, None)?;
        let [length, size, ref rest @ ..] = stacked.dims()[..] else {
            return Err(invalid!("the items must not be scalars"));
        };
        let sizes = integers(self.cx.builder(), ElementType::I64, &[], [size as i64])?.splat(&[length]);
        let sizes = sizes.with_extents(&[self.cx.extent(stacked, 0)?]);
        Ok(vec![stacked.reshape(&[&[length * size], rest].concat()), sizes])
    }

    /// Whether the indices are known to be 0, 1, 2 and so on.
    fn are_consecutive(&self, indices: Tensor<'b>) -> bool {
        let consecutive =
            |known: Literal| (0..known.ty().count()).all(|at| known.integer_at(at) == Some(at as i128));
        self.cx.executor.constant(indices.value()).is_some_and(consecutive)
    }

    pub(super) fn gather(&self, indices: Tensor<'b>, hint: &PartialShape) -> Result<Tensor<'b>> {
        self.check_indices(indices, 1)?;
        let wanted = rows(indices)?;
        if self.are_consecutive(indices) {
            return Ok(self.buffer(hint, wanted)?.slice_axis(0, 0..wanted));
        }
        Ok(self.buffer(hint, self.list.most.max(1))?.take(0, indices))
    }

    /// Writes the rows of `values`, or adds them to what is there.
    pub(super) fn scatter(&mut self, indices: Tensor<'b>, values: Tensor<'b>, adds: bool) -> Result<()> {
        self.check_indices(indices, 1)?;
        let count = rows(indices)?;
        ensure!(rows(values)? == count, "there are {count} indices for the rows of a {}", values.ty());
        let item = values.ty().with_dims(&values.dims()[1..]);
        self.expect_item(&item)?;
        self.list.element = Some(item.element);
        let is_blank = matches!(self.list.items, Value::Undefined(_));
        let buffer = self.buffer(&PartialShape::exactly(&item.dims), self.list.most)?;
        if is_blank && self.are_consecutive(indices) {
            self.set_buffer(self.cx.executor.lengthened(values, self.list.most));
            return Ok(());
        }
        let axes = IndexingAxes {
            window: (1..values.rank()).collect(),
            collapsed: [0][..].into(),
            indexed: [0][..].into(),
            index_vector: 1,
            ..IndexingAxes::default()
        };
        let combiner = Builder::scalar_function("write", &[item.element; 2], |_, x| {
            vec![if adds { x[0] + x[1] } else { x[1] }]
        })?;
        self.set_buffer(
            self.cx.builder().apply(Op::Scatter { axes: axes.into(), combiner }, &[buffer, indices, values]),
        );
        Ok(())
    }
}

fn count(cx: Context, count: usize) -> Result<Tensor> {
    let count = i32::try_from(count).map_err(|_| invalid!("a list cannot have {count} items"))?;
    Ok(cx.builder().constant(Literal::scalar(count)))
}

fn rows(x: Tensor) -> Result<usize> {
    x.dims().first().copied().ok_or_else(|| invalid!("a tensor of items must not be a scalar"))
}

/// `x`, cut along its first axis into parts of the given sizes, which are stacked.
pub(super) fn split<'b>(x: Tensor<'b>, sizes: &[usize]) -> Result<Tensor<'b>> {
    let size = sizes.first().copied().unwrap_or(0);
    if sizes.iter().any(|&other| other != size) {
        return Err(unsupported!("the items of a list must be alike, but their lengths are {sizes:?}"));
    }
    ensure!(
        size.checked_mul(sizes.len()) == Some(rows(x)?),
        "the lengths {sizes:?} do not add up to those of a {}",
        x.ty()
    );
    Ok(x.reshape(&[&[sizes.len(), size], &x.dims()[1..]].concat()))
}
