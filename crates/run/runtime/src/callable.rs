//! Generated code with its buffer table, and one run of it.

use std::any::Any;
use std::borrow::Cow;
use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::{mem, ptr, slice};

use smallvec::SmallVec;
use wootz_abi::{Allocation, Counter, Entry, Role, RunOptions, Span, SpanRoom, Status};

use crate::exchange::Seat;
use crate::float_mode::FloatMode;
use crate::memory::AlignedMemory;
use crate::{Buffer, Cancel, Cancelled, Code, Guard, OutOfMemory, ThreadPool};

/// The size in bytes of each buffer of one host call.
#[derive(Clone, Debug)]
pub struct HostCallSizes {
    pub operands: Vec<usize>,
    pub results: Vec<usize>,
}

/// Performs a program's infeeds, outfeeds and custom calls, on the thread that started the run.
pub trait Host {
    /// Performs host call number `index`, and tells whether it succeeded. The results are zero at first.
    fn call(&mut self, index: usize, operands: &[&[u8]], results: &mut [&mut [u8]]) -> bool;
}

/// How a run is given a parameter's buffer. Only a donated parameter with no other holder is overwritten.
pub enum GivenBuffer<'a> {
    /// It is never overwritten.
    Shared(&'a Buffer),
    Owned(Buffer),
    /// The caller keeps it, so that it outlives a run that fails.
    Lent(&'a mut Buffer),
}

impl<'a> From<Cow<'a, Buffer>> for GivenBuffer<'a> {
    fn from(buffer: Cow<'a, Buffer>) -> Self {
        match buffer {
            Cow::Borrowed(buffer) => Self::Shared(buffer),
            Cow::Owned(buffer) => Self::Owned(buffer),
        }
    }
}

impl GivenBuffer<'_> {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Shared(buffer) => buffer.bytes(),
            Self::Owned(buffer) => buffer.bytes(),
            Self::Lent(buffer) => buffer.bytes(),
        }
    }

    /// A buffer with these bytes that nobody can read while the argument's borrow lasts.
    fn into_writable(self) -> Result<Buffer, OutOfMemory> {
        match self {
            Self::Owned(mut buffer) => match buffer.bytes_mut() {
                Some(_) => Ok(buffer),
                None => Buffer::copy_of(buffer.bytes()),
            },
            Self::Lent(buffer) => match buffer.bytes_mut() {
                Some(_) => Ok(buffer.clone()),
                None => Buffer::copy_of(buffer.bytes()),
            },
            Self::Shared(buffer) => Buffer::copy_of(buffer.bytes()),
        }
    }
}

/// What a run may use.
#[derive(Default)]
pub struct Services<'a> {
    pub pool: Option<&'a ThreadPool>,
    pub host: Option<&'a mut dyn Host>,
    pub cancel: Option<&'a Cancel>,
    pub guard: Option<Guard>,
    /// Performs the host calls that are exchanges. Its schedule must be this program's.
    pub seat: Option<&'a Seat>,
    /// Code that is profiled adds each call of a kernel, within the capacity.
    pub spans: Option<&'a mut Vec<Span>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
    #[error("a host call failed")]
    HostCallFailed,
    #[error("check {0} failed")]
    CheckFailed(usize),
    #[error("the arguments' number or sizes are not the program's")]
    WrongArguments,
}

/// An entry of the buffer table that each run fills.
#[derive(Clone, Copy, Debug)]
struct BufferSlot {
    position: usize,
    bytes: usize,
    /// For a parameter, the result that takes over its buffer; for a result, that parameter.
    partner: Option<usize>,
}

/// Any number of threads may run it at once.
#[derive(Debug)]
pub struct Callable {
    entry: Entry,
    code: Option<Code>,
    allocations: Vec<Allocation>,
    parameters: Vec<BufferSlot>,
    results: Vec<BufferSlot>,
    /// The positions of what lasts for one run.
    scratch: Vec<usize>,
    constants: Vec<(usize, Buffer)>,
    host_calls: Vec<HostCallSizes>,
    counters: usize,
}

impl Callable {
    /// The program whose [`Entry`] is at `offset` in `code`, and which writes `counters` profile counters.
    ///
    /// # Safety
    ///
    /// There must be such a function at that offset, in instructions that this processor has. It must keep to the
    /// calling convention for these buffers, and write all of each result.
    pub unsafe fn new(
        code: Code,
        offset: usize,
        allocations: &[Allocation],
        constants: &[Buffer],
        host_calls: Vec<HostCallSizes>,
        counters: usize,
    ) -> Self {
        // SAFETY: the caller's promise, and the code stays mapped for as long as the entry is kept.
        unsafe {
            let entry = mem::transmute::<*const u8, Entry>(code.address(offset));
            Self { code: Some(code), ..Self::from_entry(entry, allocations, constants, host_calls, counters) }
        }
    }

    /// The program of a function that is already in this process.
    ///
    /// # Safety
    ///
    /// `entry` must keep to the calling convention for these buffers, and write all of each result.
    pub unsafe fn from_entry(
        entry: Entry,
        allocations: &[Allocation],
        constants: &[Buffer],
        host_calls: Vec<HostCallSizes>,
        counters: usize,
    ) -> Self {
        let (mut parameters, mut results, mut scratch, mut placed) = (vec![], vec![], vec![], vec![]);
        for (position, &Allocation { role, bytes }) in allocations.iter().enumerate() {
            let slot = |partner| BufferSlot { position, bytes, partner };
            match role {
                Role::Parameter(parameter) => parameters.push((parameter, slot(None))),
                Role::Result(result) => results.push((result, slot(None))),
                Role::Donated { parameter, result } => {
                    parameters.push((parameter, slot(Some(result))));
                    results.push((result, slot(Some(parameter))));
                }
                Role::Constant(constant) => placed.push((position, constants[constant].clone())),
                Role::Scratch | Role::Workspaces { .. } => scratch.push(position),
            }
        }
        Self {
            entry,
            code: None,
            allocations: allocations.into(),
            parameters: in_order(parameters),
            results: in_order(results),
            scratch,
            constants: placed,
            host_calls,
            counters,
        }
    }

    /// The image that was mapped. It is empty if the function was already in this process.
    pub fn code(&self) -> &[u8] {
        self.code.as_ref().map_or(&[], Code::bytes)
    }

    pub fn counters(&self) -> usize {
        self.counters
    }

    /// A donated parameter is overwritten if its [`GivenBuffer`] allows that, and is copied if not.
    /// `counters` has one entry for each of the program's. A panic of the host resumes here.
    pub fn run<'a>(
        &self,
        arguments: impl ExactSizeIterator<Item = impl Into<GivenBuffer<'a>>>,
        services: Services<'_>,
        counters: &mut [Counter],
    ) -> Result<impl ExactSizeIterator<Item = Buffer>, RunError> {
        assert_eq!(counters.len(), self.counters, "there is a counter for each kernel");
        let mut table = SmallVec::<[*mut u8; 32]>::from_elem(ptr::null_mut(), self.allocations.len());
        let mut results = SmallVec::<[Option<Buffer>; 8]>::from_elem(None, self.results.len());
        let mut held = SmallVec::<[Buffer; 8]>::new();
        let mut scratch = SmallVec::<[AlignedMemory; 2]>::new();

        let mut arguments = arguments.map(Into::into);
        if arguments.len() != self.parameters.len() {
            return Err(RunError::WrongArguments);
        }
        for slot in &self.parameters {
            let argument = arguments.next().filter(|argument| argument.bytes().len() == slot.bytes);
            table[slot.position] = match (argument.ok_or(RunError::WrongArguments)?, slot.partner) {
                (argument, Some(result)) => results[result].insert(argument.into_writable()?).as_ptr(),
                (GivenBuffer::Shared(buffer), None) => buffer.as_ptr(),
                (GivenBuffer::Lent(buffer), None) => buffer.as_ptr(),
                (GivenBuffer::Owned(buffer), None) => {
                    held.push(buffer);
                    held[held.len() - 1].as_ptr()
                }
            };
        }
        for (slot, result) in self.results.iter().zip(&mut results).filter(|(slot, _)| slot.partner.is_none())
        {
            // SAFETY: a run that succeeds has written it, and after one that fails it is dropped unread.
            table[slot.position] = result.insert(unsafe { Buffer::uninitialised(slot.bytes)? }).as_ptr();
        }
        let threads = services.pool.map_or(1, ThreadPool::threads);
        for &position in &self.scratch {
            let block = AlignedMemory::new(self.allocations[position].bytes_for(threads))?;
            table[position] = block.start().as_ptr();
            scratch.push(block);
        }
        for (position, constant) in &self.constants {
            table[*position] = constant.as_ptr();
        }

        // SAFETY: each entry of the table is a live buffer of its size, and nobody else can read those written.
        unsafe { self.call(&table, services, counters)? };
        Ok(results.into_iter().map(|result| result.expect("each result has a buffer")))
    }

    /// # Safety
    ///
    /// `table` must be a buffer table for this program, on the threads of the services' pool.
    unsafe fn call(
        &self,
        table: &[*mut u8],
        mut services: Services<'_>,
        counters: &mut [Counter],
    ) -> Result<(), RunError> {
        services.cancel.map_or(Ok(()), Cancel::check)?;
        let mode = FloatMode::STANDARD.enter();
        let mut bridge = Bridge {
            host: services.host,
            seat: services.seat,
            mode: mode.outer,
            sizes: &self.host_calls,
            panic: None,
        };
        let spare = services.spans.as_mut().map(|spans| spans.spare_capacity_mut().as_mut_ptr_range());
        let mut room = spare.map(|spare| SpanRoom { next: spare.start.cast(), end: spare.end.cast() });
        let options = RunOptions {
            parallel_for: services.pool.map(|_| ThreadPool::parallel_for as _),
            pool: services.pool.map_or(ptr::null(), |pool| ptr::from_ref(pool).cast()),
            host_call: Some(Bridge::host_call),
            host: (&raw mut bridge).cast(),
            cancel: services.cancel.map_or(ptr::null(), |cancel| &cancel.0),
            counters: if counters.is_empty() { ptr::null_mut() } else { counters.as_mut_ptr() },
            spans: room.as_mut().map_or(ptr::null_mut(), ptr::from_mut),
        };
        // SAFETY: the caller vouches for the table, and all that the options point to outlives the call.
        let code = unsafe {
            match services.guard.or_else(Guard::of_process) {
                Some(guard) => guard.call(self.entry, options, table, &self.allocations),
                None => (self.entry)(&options, table.as_ptr()),
            }
        };
        if let Some((spans, room)) = services.spans.zip(room) {
            // SAFETY: the code has filled the spare capacity up to `next`.
            unsafe { spans.set_len(spans.capacity() - room.end.offset_from_unsigned(room.next)) };
        }
        if let Some(payload) = bridge.panic {
            panic::resume_unwind(payload);
        }
        match Status::from_code(code).expect("an entry returns a status") {
            Status::Success => Ok(()),
            Status::Cancelled => Err(Cancelled.into()),
            Status::HostCallFailed => Err(RunError::HostCallFailed),
            Status::CheckFailed(check) => Err(RunError::CheckFailed(check as usize)),
        }
    }
}

fn in_order(mut numbered: Vec<(usize, BufferSlot)>) -> Vec<BufferSlot> {
    numbered.sort_by_key(|&(number, _)| number);
    let is_complete = numbered.iter().map(|&(number, _)| number).eq(0..numbered.len());
    assert!(is_complete, "each parameter and result has one allocation");
    numbered.into_iter().map(|(_, slot)| slot).collect()
}

/// Carries host calls from generated code to a [`Host`], and a panic around it.
struct Bridge<'a, 'h> {
    host: Option<&'h mut dyn Host>,
    seat: Option<&'a Seat>,
    /// That of the run's caller.
    mode: FloatMode,
    sizes: &'a [HostCallSizes],
    panic: Option<Box<dyn Any + Send>>,
}

impl Bridge<'_, '_> {
    unsafe extern "C" fn host_call(bridge: *mut c_void, index: usize, buffers: *const *mut u8) -> u32 {
        // SAFETY: generated code hands back the pointer in its options, on the thread that runs it.
        let bridge = unsafe { &mut *bridge.cast::<Self>() };
        // SAFETY: generated code passes the buffers of that call.
        match panic::catch_unwind(AssertUnwindSafe(|| unsafe { bridge.forward(index, buffers) })) {
            Ok(succeeded) => u32::from(!succeeded),
            Err(payload) => {
                bridge.panic = Some(payload);
                1
            }
        }
    }

    /// # Safety
    ///
    /// `buffers` has the operands and then the results of host call `index`, and no result overlaps
    /// another buffer. The pointer of an empty one may be anything.
    unsafe fn forward(&mut self, index: usize, buffers: *const *mut u8) -> bool {
        // SAFETY: the caller vouches for the buffers, and whoever gave the seat for its schedule.
        if let Some(succeeded) = self.seat.and_then(|seat| unsafe { seat.exchange(index, buffers) }) {
            return succeeded;
        }
        let Some(host) = &mut self.host else { return false };
        let sizes = &self.sizes[index];
        // SAFETY: the caller vouches for the buffers, and the results are initialised before they are lent.
        let (operands, mut results): (SmallVec<[_; 8]>, SmallVec<[_; 8]>) = unsafe {
            // An empty slice is aligned for every element type too.
            let start = |position: usize, bytes: usize| match bytes {
                0 => ptr::dangling_mut::<u128>().cast(),
                _ => *buffers.add(position),
            };
            let operand = |(position, &bytes)| slice::from_raw_parts(start(position, bytes), bytes);
            let result = |(position, &bytes)| {
                start(position, bytes).write_bytes(0, bytes);
                slice::from_raw_parts_mut(start(position, bytes), bytes)
            };
            (
                (0..).zip(&sizes.operands).map(operand).collect(),
                (sizes.operands.len()..).zip(&sizes.results).map(result).collect(),
            )
        };
        let _mode = self.mode.enter();
        host.call(index, &operands, &mut results)
    }
}
