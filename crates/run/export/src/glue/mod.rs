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
use wootz_ir::{Attribute, Failure, Op};
use wootz_link::{Blob, Contents};
use wootz_plan::Interface;
use wootz_vir::{Builder, FunctionId, ModuleBuilder, Scalar, Ty, V};

use crate::abi::{Call, Refusal, Tensor};
use crate::code::Code;
use crate::data::DataPool;
use crate::description::LibraryDescription;
use crate::{Processor, Result};

/// The symbols of the object's blobs. The dots keep them apart from the names of custom calls.
const IMAGE: &str = "wootz.entry";
const POOL: &str = "wootz.constants";

/// Code reaches data by 32-bit distances, and the rest of the program needs some of that room.
const MOST_BYTES: usize = 1900 << 20;

const POINTER: Ty = Ty { scalar: Scalar::Ptr, lanes: 1 };

/// The object file of a whole library.
pub fn object(description: &LibraryDescription, Code(image): &Code, pool: DataPool) -> Result<Vec<u8>> {
    let (name, processor) = (&description.options.names.library, description.options.processor);
    let module = ModuleBuilder::new(processor.baseline());
    let glue = Glue { module: &module, description, pool: RefCell::new(pool) };
    let exports = Vec::from_iter(description.entries.iter().flat_map(|entry| glue.exports(entry)));
    let pool = glue.pool.into_inner().bytes;
    if pool.len() + image.bytes.len() > MOST_BYTES {
        let message = format!(
            "the constants take {} MiB, but a library holds at most {} MiB: pass weights as arguments instead",
            pool.len() >> 20,
            MOST_BYTES >> 20
        );
        return Err(Failure::unsupported(message));
    }

    let mut blobs = vec![
        Blob { name: IMAGE, contents: Contents::Image(image) },
        Blob { name: POOL, contents: Contents::ReadOnly(&pool) },
    ];
    blobs.extend(cpu::blobs(processor.machine));
    blobs.extend(mode::blobs(processor.machine.isa));
    blobs.push(system::blob(processor.machine.isa));
    wrap(name, module, &exports, &blobs)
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
    wrap("empty", ModuleBuilder::new(processor.baseline()), &[], &[])
}

fn wrap(
    name: &str,
    module: ModuleBuilder,
    exports: &[(FunctionId, String)],
    blobs: &[Blob],
) -> Result<Vec<u8>> {
    let object = wootz_llvm::open_object(&module.finish(), exports).map_err(Failure::internal)?;
    wootz_link::wrap(name, &object, blobs).map_err(Failure::internal)
}

struct Glue<'g> {
    module: &'g ModuleBuilder,
    description: &'g LibraryDescription,
    pool: RefCell<DataPool>,
}

impl Glue<'_> {
    /// The address of a read-only copy of `bytes`.
    fn data<'b>(&self, b: &'b Builder<'b>, bytes: &[u8]) -> V<'b> {
        at(symbol(b, POOL), self.pool.borrow_mut().add(bytes, 16))
    }

    fn words<'b>(&self, b: &'b Builder<'b>, words: impl IntoIterator<Item = usize>) -> V<'b> {
        at(symbol(b, POOL), self.pool.borrow_mut().add_words(words))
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

fn at(pointer: V<'_>, offset: usize) -> V<'_> {
    pointer.offset(offset as i64)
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
