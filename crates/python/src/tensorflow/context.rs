//! What a kernel may ask of TensorFlow during one run.

use std::cell::Cell;
use std::ffi::c_int;
use std::{ptr, slice};

use wootz::Array;

use super::Fault;
use super::api::{LockHolder, RawContext, RawTensor, Status, api};
use super::tensor::Tensor;

const RESOURCE: c_int = 20;

pub struct Context {
    raw: *mut RawContext,
    status: Status,
}

/// How a variable is kept apart from those who have read it. TensorFlow has both ways.
#[derive(Clone, Copy, PartialEq)]
pub enum Copying {
    /// Readers share its memory, so whoever wants that to itself first gives the variable a copy.
    OnWrite,
    /// Readers take copies. TensorFlow's sparse ops ask for this, and the variable then stays so.
    OnRead,
}

/// The locks of some variables.
pub struct Locks<'c> {
    context: &'c Context,
    holder: *mut LockHolder,
    copying: Copying,
}

/// What a locked variable holds.
pub struct Contents {
    /// Only the variable shares its memory.
    pub tensor: Tensor,
    /// The tensor that it held before, if it had to be given a copy.
    pub replaced: Option<Tensor>,
}

thread_local! {
    /// The original of the last copy. The callback has no argument to leave it in.
    static REPLACED: Cell<Option<Tensor>> = const { Cell::new(None) };
}

unsafe extern "C" fn copy(_: *mut RawContext, source: *mut RawTensor, target: *mut RawTensor) {
    // SAFETY: TensorFlow hands over two tensors of one type and shape, of which the target is new.
    unsafe {
        if let (Ok(source), Ok(target)) = (Tensor::adopt(source), Tensor::adopt(target)) {
            target.overwrite(source.as_ref());
            REPLACED.set(Some(source));
        }
    }
}

impl Context {
    /// # Safety
    ///
    /// `raw` must be the context of a run that outlasts the result.
    pub unsafe fn new(raw: *mut RawContext) -> Self {
        Self { raw, status: Status::new() }
    }

    pub fn input_count(&self) -> usize {
        // SAFETY: the context is live.
        unsafe { (api().input_count)(self.raw) as usize }
    }

    pub fn input(&self, position: usize) -> Result<Array, Fault> {
        let mut tensor = ptr::null_mut();
        // SAFETY: the context is live. TensorFlow checks the position, and the tensor is ours if it succeeds.
        unsafe {
            (api().input)(self.raw, position as c_int, &mut tensor, self.status.as_ptr());
            self.status.check()?;
            Tensor::adopt(tensor)?.into_array()
        }
    }

    pub fn set_outputs(&self, arrays: Vec<Array>) -> Result<(), Fault> {
        // SAFETY: the context is live.
        if arrays.len() != unsafe { (api().output_count)(self.raw) } as usize {
            return Err(Fault::invalid("the launch op has other outputs than its function"));
        }
        for (position, array) in (0..).zip(arrays) {
            // SAFETY: the op has that output, and the tensor has its type.
            unsafe {
                let tensor = Tensor::sharing(array, (api().output_type)(self.raw, position))?;
                (api().set_output)(self.raw, position, tensor.as_ptr(), self.status.as_ptr());
            }
            self.status.check()?;
        }
        Ok(())
    }

    pub fn fail(&self, fault: &Fault) {
        // SAFETY: the context is live, and copies the status.
        unsafe { (api().fail)(self.raw, Status::of(fault).as_ptr()) }
    }

    /// Locks the variables at these positions, in an order that cannot deadlock. Only those that copy on read can
    /// be shared, since taking the tensor of any other may replace it.
    pub fn lock(&self, positions: &[c_int], copying: Copying, may_share: bool) -> Result<Locks<'_>, Fault> {
        let count = self.input_count() as c_int;
        // SAFETY: the context is live, and has such an input.
        let is_handle = |&at: &c_int| at < count && unsafe { (api().input_type)(self.raw, at) } == RESOURCE;
        if !positions.iter().all(is_handle) {
            return Err(Fault::invalid("the launch op has other inputs than its function"));
        }
        let take = |is_exclusive: bool| {
            let mut locks = Locks { context: self, holder: ptr::null_mut(), copying };
            let (is_sparse, status) = (copying == Copying::OnRead, self.status.as_ptr());
            let (start, len, holder) = (positions.as_ptr(), positions.len(), &mut locks.holder);
            // SAFETY: the context is live, and each position is that of a handle.
            unsafe {
                (api().lock_variables)(self.raw, is_exclusive, is_sparse, start, len, copy, holder, status)
            };
            REPLACED.take();
            self.status.check().map(|()| locks)
        };
        // TensorFlow changes a variable's mode under whichever lock is asked for, so the first is exclusive.
        let exclusive = take(true)?;
        if !(may_share && copying == Copying::OnRead) {
            return Ok(exclusive);
        }
        drop(exclusive);
        take(false)
    }
}

impl Locks<'_> {
    /// `position` must be among those that were locked.
    pub fn contents(&self, position: c_int) -> Result<Contents, Fault> {
        let Context { raw, status } = self.context;
        let (mut tensor, is_sparse) = (ptr::null_mut(), self.copying == Copying::OnRead);
        // SAFETY: the variable is locked as its mode needs, and the tensor is ours if the call succeeds.
        unsafe {
            (api().variable)(*raw, position, true, false, is_sparse, copy, &mut tensor, status.as_ptr());
            let replaced = REPLACED.take();
            status.check()?;
            Ok(Contents { tensor: Tensor::adopt(tensor)?, replaced })
        }
    }

    /// Equal for the handles of one variable, and only for those. It is slow.
    pub fn name(&self, position: c_int) -> Result<Vec<u8>, Fault> {
        let Context { raw, status } = self.context;
        // SAFETY: the input is a handle. The buffer is read only if it was filled, and is deleted once.
        unsafe {
            let buffer = (api().new_buffer)();
            (api().describe_handle)(*raw, position, buffer, status.as_ptr());
            let name =
                status.check().map(|()| slice::from_raw_parts((*buffer).data, (*buffer).length).to_vec());
            (api().delete_buffer)(buffer);
            name
        }
    }
}

impl Drop for Locks<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the holder's one owner, and a null one is ignored.
        unsafe { (api().unlock_variables)(self.holder) }
    }
}
