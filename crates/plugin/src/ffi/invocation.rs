//! Calls a foreign function.

use std::ffi::c_void;
use std::mem::offset_of;
use std::ptr;
use std::sync::{Arc, Mutex, OnceLock};

use smallvec::SmallVec;
use wootz_engine::Invocation;
use wootz_ir::{self as ir, TensorType};
use wootz_pjrt::c;
use wootz_pjrt::ffi::{self, ArgType, DataType, ExecutionStage};
use wootz_runtime::ThreadPool;

use super::attributes::Encoded;
use super::lapack::Batch;
use super::tasks::Tasks;
use super::{Handlers, RunContext, error, host};
use crate::error::{Error, Result};

/// A foreign function at one place in a program.
pub struct ForeignFunction {
    stages: Handlers,
    attributes: Encoded,
    /// What the function made when the program was loaded.
    states: States,
    batch: Option<Batch>,
    _op: Arc<ir::CustomCall>,
}

pub type States = Mutex<Vec<ForeignState>>;

pub struct ForeignState {
    pub stage: ExecutionStage,
    pub type_id: i64,
    pub data: *mut c_void,
    pub deleter: c::Deleter,
}

impl Drop for ForeignState {
    fn drop(&mut self) {
        if let Some(deleter) = self.deleter {
            // SAFETY: the deleter was registered for the state's type, and the state is ours.
            unsafe { deleter(self.data) }
        }
    }
}

/// What a function can learn of the run that calls it.
#[derive(Clone, Copy)]
pub struct CallingRun<'a> {
    pub id: i64,
    pub device: i32,
    pub threads: usize,
    pub context: Option<&'a RunContext>,
}

/// What an `InvokeContext` points to.
pub struct ForeignCall<'a> {
    pub run: CallingRun<'a>,
    pub tasks: Tasks,
    pub attrs: &'a ffi::Attrs,
    lasting_states: &'a States,
    states: States,
}

/// What a `Future` points to, as an `Arc` that the function and its caller share.
pub type Future = OnceLock<Result<()>>;

impl ForeignFunction {
    pub fn new(
        stages: Handlers,
        op: &Arc<ir::CustomCall>,
        operands: &[TensorType],
        threads: usize,
    ) -> Result<Self> {
        // XLA packs several such elements into a byte, and we do not.
        if let Some(ty) = operands.iter().chain(&op.results).find(|ty| (2..8).contains(&ty.element.bits())) {
            return Err(Error::unimplemented(format!("a foreign function cannot be given a {ty}")));
        }
        let foreign = Self {
            stages,
            attributes: Encoded::new(&op.attributes),
            states: States::default(),
            batch: Batch::of(op, operands),
            _op: op.clone(),
        };
        let run = CallingRun { id: 0, device: 0, threads, context: None };
        foreign.foreign_call(run).stage(stages.instantiate, ExecutionStage::INSTANTIATE, &[], 0)?;
        Ok(foreign)
    }

    fn foreign_call<'a>(&'a self, run: CallingRun<'a>) -> ForeignCall<'a> {
        let (tasks, attrs) = (Tasks::new(run.threads), &self.attributes.attrs);
        ForeignCall { run, tasks, attrs, lasting_states: &self.states, states: States::default() }
    }

    pub fn call(
        &self,
        call: &mut Invocation<'_, '_>,
        run: CallingRun<'_>,
        pool: Option<&ThreadPool>,
    ) -> Result<()> {
        let Invocation { op, operand_types, operands, results } = call;
        let addresses = operands.iter().map(|bytes| bytes.as_ptr().cast_mut());
        let addresses = addresses.chain(results.iter_mut().map(|bytes| bytes.as_mut_ptr()));
        let describe = |(position, (ty, data)): (usize, (&TensorType, _))| {
            let dims = op.logical_dims.get(position).unwrap_or(&ty.dims);
            ffi::Buffer {
                struct_size: size_of::<ffi::Buffer>(),
                extension_start: ptr::null_mut(),
                dtype: DataType::of(ty.element),
                data,
                rank: dims.len() as i64,
                dims: dims.as_ptr().cast(),
            }
        };
        let mut buffers: SmallVec<[_; 8]> =
            operand_types.iter().chain(&op.results).zip(addresses).enumerate().map(describe).collect();
        // Such a result starts as a copy of its operand, and the function expects the two to be one.
        for &(operand, result) in &op.aliases {
            buffers[operand].data = buffers[operands.len() + result].data;
        }

        match self.batch.as_ref().zip(pool) {
            Some((batch, pool)) => self.call_in_shares(batch, &buffers, operands.len(), run, pool),
            None => self.call_on(&buffers, operands.len(), run),
        }
    }

    /// Each matrix is done just as one call would do it. The first share that fails gives the error.
    fn call_in_shares(
        &self,
        batch: &Batch,
        buffers: &[ffi::Buffer],
        operands: usize,
        CallingRun { id, device, .. }: CallingRun<'_>,
        pool: &ThreadPool,
    ) -> Result<()> {
        struct Whole<'a>(&'a ForeignFunction, &'a [ffi::Buffer]);
        // SAFETY: LAPACK's handlers keep no state, and each share reads and writes its own part of each buffer.
        unsafe impl Sync for Whole<'_> {}

        let (whole, chunks) = (&Whole(self, buffers), if pool.threads() > 1 { batch.chunks } else { 1 });
        let outcomes = Vec::from_iter((0..chunks).map(|_| OnceLock::new()));
        pool.for_each(chunks, &|chunk| {
            let &Whole(function, buffers) = std::convert::identity(whole);
            let slices = Vec::from_iter(batch.slices(batch.share(chunk, chunks)));
            let share = buffers.iter().zip(&slices).map(|(buffer, (start, dims))| ffi::Buffer {
                data: buffer.data.wrapping_add(*start),
                rank: dims.len() as i64,
                dims: dims.as_ptr().cast(),
                ..*buffer
            });
            let run = CallingRun { id, device, threads: 1, context: None };
            outcomes[chunk].get_or_init(|| function.call_on(&Vec::from_iter(share), operands, run));
        });
        outcomes.into_iter().filter_map(OnceLock::into_inner).collect()
    }

    fn call_on(&self, buffers: &[ffi::Buffer], operands: usize, run: CallingRun<'_>) -> Result<()> {
        let (invocation, Handlers { prepare, initialize, execute, .. }) =
            (self.foreign_call(run), self.stages);
        invocation.stage(prepare, ExecutionStage::PREPARE, buffers, operands)?;
        invocation.stage(initialize, ExecutionStage::INITIALIZE, buffers, operands)?;
        invocation.stage(Some(execute), ExecutionStage::EXECUTE, buffers, operands)
    }
}

impl ForeignCall<'_> {
    pub fn states(&self, stage: ExecutionStage) -> &States {
        if stage == ExecutionStage::INSTANTIATE { self.lasting_states } else { &self.states }
    }

    /// Calls the handler, if there is one, and waits for all that it starts.
    fn stage(
        &self,
        handler: Option<ffi::Handler>,
        stage: ExecutionStage,
        buffers: &[ffi::Buffer],
        operands: usize,
    ) -> Result<()> {
        let Some(handler) = handler else { return Ok(()) };
        let pointers: SmallVec<[_; 8]> = buffers.iter().map(ptr::from_ref).collect();
        let (args, rets) = pointers.split_at(operands);
        let types = SmallVec::<[_; 8]>::from_elem(ArgType::BUFFER, buffers.len());
        let (struct_size, extension_start, types) = (size_of::<ffi::Args>(), ptr::null_mut(), types.as_ptr());
        let mut frame = ffi::CallFrame {
            // Handlers insist on exactly this size, which leaves the last field out.
            struct_size: offset_of!(ffi::CallFrame, future),
            extension_start,
            api: host::api(),
            ctx: ptr::from_ref(self).cast_mut().cast(),
            stage,
            args: ffi::Args {
                struct_size,
                extension_start,
                size: args.len() as i64,
                types,
                args: args.as_ptr(),
            },
            rets: ffi::Rets {
                struct_size,
                extension_start,
                size: rets.len() as i64,
                types,
                rets: rets.as_ptr(),
            },
            attrs: *self.attrs,
            future: ptr::null_mut(),
        };
        // SAFETY: the handler was registered as one, and all that the frame points to outlives its work. It
        // can have made an error or a future only through our functions.
        let outcome = unsafe {
            let returned = error::take(handler(&mut frame));
            let future = (!frame.future.is_null()).then(|| Arc::from_raw(frame.future.cast::<Future>()));
            returned.and(future.map_or(Ok(()), |future| future.wait().clone()))
        };
        self.tasks.join();
        outcome
    }
}
