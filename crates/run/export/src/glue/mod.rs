//! The code between C and a program's image. It uses only its architecture's baseline instructions, so
//! that it can refuse a processor that lacks the image's.

mod call;
mod checks;
mod cpu;
mod entries;
mod host;
mod mode;
mod sizes;
mod state;
mod system;
mod threads;
mod words;

use std::cell::RefCell;
use std::collections::BTreeMap;

use wootz_abi::{Role, Status};
use wootz_ir::{Attribute, Op};
use wootz_plan::Interface;
use wootz_vir::{Builder, ModuleBuilder, Scalar, Ty, V};

use crate::abi::{Call, Refusal, Tensor};
use crate::code::{Code, IMAGE, Object, POOL, Surroundings};
use crate::data::DataPool;
use crate::description::LibraryDescription;
use crate::{Processor, Result};

pub use system::RANDOM_BYTES;

const POINTER: Ty = Ty { scalar: Scalar::Ptr, lanes: 1 };

/// The object file of a whole library.
pub fn object(description: &LibraryDescription, code: &Code, pool: DataPool) -> Result<Object> {
    let (name, processor) = (&description.options.names.library, description.options.processor);
    let module = ModuleBuilder::new(processor.baseline());
    let glue = Glue { module: &module, description, pool: RefCell::new(pool) };
    let exports = Vec::from_iter(description.entries.iter().flat_map(|entry| glue.exports(entry)));
    let pool = glue.pool.into_inner().bytes;
    let parts = Surroundings {
        name,
        glue: module.finish(),
        exports: &exports,
        pool: &pool,
        zeros: cpu::zeros(processor),
    };
    Object::new(Some(code), parts, processor)
}

/// The image's bound, with the glue's frames, its copies of the table, and its lists for host calls.
pub fn stack_bytes(interface: &Interface) -> usize {
    const FRAMES: usize = 4 << 10;
    const COPIES_OF_THE_TABLE: usize = 4;
    fn leaves(attributes: &BTreeMap<String, Attribute>) -> usize {
        attributes
            .values()
            .map(|it| if let Attribute::Dictionary(inner) = it { leaves(inner) } else { 1 })
            .sum()
    }
    let tensors = interface.host_calls.iter().map(|call| {
        let attributes = if let Op::CustomCall(op) = &call.op { leaves(&op.attributes) } else { 0 };
        call.operands.len().max(1) + call.results.len().max(1) + attributes.max(1)
    });
    let lists: usize = tensors.map(|count| size_of::<Call>() + 2 * count * size_of::<Tensor>()).sum();
    let pairs = interface.allocations.iter().filter(|each| matches!(each.role, Role::Donated { .. })).count();
    let tables = COPIES_OF_THE_TABLE * 8 * (interface.allocations.len() + pairs);
    (wootz_abi::STACK_BYTES + FRAMES + tables + lists).next_multiple_of(FRAMES)
}

pub fn empty_object(processor: Processor) -> Result<Vec<u8>> {
    let glue = ModuleBuilder::new(processor.baseline()).finish();
    let parts = Surroundings { name: "empty", glue, exports: &[], pool: &[], zeros: &[] };
    Ok(Object::new(None, parts, processor)?.bytes)
}

struct Glue<'g> {
    module: &'g ModuleBuilder,
    description: &'g LibraryDescription,
    pool: RefCell<DataPool>,
}

impl Glue<'_> {
    /// The address of a read-only copy of `bytes`.
    fn data<'b>(&self, b: &'b Builder<'b>, bytes: &[u8]) -> V<'b> {
        symbol(b, POOL).at(self.pool.borrow_mut().add(bytes, 16))
    }

    fn words<'b>(&self, b: &'b Builder<'b>, words: impl IntoIterator<Item = usize>) -> V<'b> {
        symbol(b, POOL).at(self.pool.borrow_mut().add_words(words))
    }

    /// `values[index]`, with no table if they are all the same.
    fn column<'b>(&self, index: V<'b>, values: &[usize]) -> V<'b> {
        match values.iter().all(|&value| value == values[0]) {
            true => index.builder().index(values[0] as i64),
            false => word(self.words(index.builder(), values.iter().copied()), index).load(Scalar::I64),
        }
    }
}

/// The address of a blob or of one of the user's functions.
fn symbol<'b>(b: &'b Builder<'b>, name: &str) -> V<'b> {
    b.data_address(b.module().data(name.as_bytes()))
}

/// The address of an item in one of our own arrays of pointers or sizes. For C's, see [`words`].
fn word<'b>(array: V<'b>, index: V<'b>) -> V<'b> {
    array.offset(index * 8)
}

fn null<'b>(b: &'b Builder<'b>) -> V<'b> {
    b.bits(Scalar::Ptr, 0)
}

fn is_null(pointer: V<'_>) -> V<'_> {
    pointer.eq(null(pointer.builder()))
}

fn status<'b>(b: &'b Builder<'b>, status: Status) -> V<'b> {
    b.bits(Scalar::I32, status.code().into())
}

fn refuse_if(condition: V<'_>, refusal: Refusal) {
    let b = condition.builder();
    b.return_if(condition, &[b.bits(Scalar::I32, refusal as u64)]);
}

fn for_each<'b>(b: &'b Builder<'b>, count: usize, body: impl FnOnce(V<'b>)) {
    if count > 0 {
        b.counted(b.index(0)..b.index(count as i64), 1, &[], |index, _| {
            body(index);
            Vec::new()
        });
    }
}
