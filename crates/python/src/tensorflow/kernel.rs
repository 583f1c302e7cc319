//! The op `WootzLaunch`, and its kernel for the CPU.
//!
//! | | Inputs | Outputs |
//! | --- | --- | --- |
//! | first | the function's arguments, with the value of a detached variable in place of its handle | its results |
//! | then, for each detached variable | whether it is initialised | whether it has changed, and its value |
//!
//! A launch that replays takes the random state as its last argument, and gives it as its last result.

use std::ffi::{CStr, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::Arc;

use wootz::{Argument, Array, Variable};

use super::api::{Construction, RawContext, Status, api};
use super::context::Context;
use super::{Fault, Shared};

const OP: &CStr = c"WootzLaunch";

pub fn register() -> Result<(), Fault> {
    let (api, status) = (api(), Status::new());
    // SAFETY: each builder is used up by its registration, the strings are static, and the callbacks have the
    // signatures that are asked for.
    unsafe {
        let op = (api.new_op)(OP.as_ptr());
        (api.add_input)(op, c"inputs: Tin".as_ptr());
        (api.add_output)(op, c"output: Tout".as_ptr());
        for attribute in [c"Tin: list(type) >= 0", c"Tout: list(type) >= 0", c"launch: int"] {
            (api.add_attribute)(op, attribute.as_ptr());
        }
        (api.set_stateful)(op, true);
        (api.set_shape_rule)(op, api.unknown_shapes);
        (api.register_op)(op, status.as_ptr());
        status.check()?;
        let kernel = (api.new_kernel)(OP.as_ptr(), c"CPU".as_ptr(), create, compute, delete);
        (api.register_kernel)(OP.as_ptr(), kernel, status.as_ptr());
    }
    status.check()
}

unsafe extern "C" fn create(construction: *mut Construction) -> *mut c_void {
    let (mut id, status) = (0, Status::new());
    // SAFETY: TensorFlow passes a live construction.
    unsafe { (api().integer_attribute)(construction, c"launch".as_ptr(), &mut id, status.as_ptr()) };
    match status.check().and_then(|()| Shared::find(id)) {
        Ok(launch) => Arc::into_raw(launch).cast_mut().cast(),
        Err(fault) => {
            // SAFETY: as above. TensorFlow never runs a kernel whose construction has failed.
            unsafe { (api().fail_construction)(construction, Status::of(&fault).as_ptr()) };
            ptr::null_mut()
        }
    }
}

unsafe extern "C" fn delete(launch: *mut c_void) {
    if !launch.is_null() {
        // SAFETY: this is the pointer that `create` gave, and TensorFlow deletes a kernel once.
        drop(unsafe { Arc::from_raw(launch.cast::<Shared>()) });
    }
}

unsafe extern "C" fn compute(launch: *mut c_void, context: *mut RawContext) {
    // SAFETY: TensorFlow passes what `create` gave, and a context that lasts for this call.
    let (launch, context) = unsafe { (&*launch.cast::<Shared>(), Context::new(context)) };
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| run(launch, &context)));
    if let Err(fault) = outcome.unwrap_or_else(|_| Err(Fault::internal("Wootz panicked"))) {
        context.fail(&fault);
    }
    launch.report_compilations();
}

fn run(launch: &Shared, context: &Context) -> Result<(), Fault> {
    let Shared { attached, detached, replays, .. } = launch;
    let function = launch.function()?;
    let count = context.input_count().saturating_sub(detached.len());
    // SAFETY: all that is made from the variables is declared below, and so is dropped first. No result of a
    // call shares a variable's memory.
    let held = unsafe { attached.hold(context)? };

    let (mut arguments, mut copies) = (Vec::<Argument>::with_capacity(count), Vec::new());
    for position in 0..count {
        arguments.push(if let Some(index) = attached.index_of(position) {
            (&held.variables[index]).into()
        } else if detached.get(copies.len()) == Some(&position) {
            let (value, flag) = (context.input(position)?, context.input(count + copies.len())?);
            let variable =
                if flag.to_scalar()? { Variable::new(value.clone()) } else { Variable::uninitialised() };
            copies.push((variable, value, false));
            (&copies[copies.len() - 1].0).into()
        } else {
            context.input(position)?.into()
        });
    }
    let mut replay = None;
    if *replays {
        replay = Some(context.input(count.wrapping_sub(1))?.as_slice::<u64>()?.to_vec());
        // The function ignores it, and its length must not reach the signature.
        arguments[count - 1] = Array::new::<u64>(&[0], &[])?.into();
    }

    let call = launch.prepare(function, &arguments)?;
    let mut written = Vec::new();
    for update in call.compilation.updates() {
        match attached.index_of(update.argument) {
            Some(index) if held.can_store(update.argument, update.ty.shape()) => {
                written.push((update.argument, &held.variables[index]));
            }
            Some(_) => {
                return Err(Fault::invalid(format!(
                    "the variable `{}` of `{}` is assigned a {}, but holds no value of that shape; \
                     one whose shape changes must be made with `shape=tf.TensorShape(None)`",
                    function.parameters()[update.argument].name,
                    function.name(),
                    update.ty,
                )));
            }
            None => detached.iter().zip(&mut copies).for_each(|(&at, copy)| copy.2 |= at == update.argument),
        }
    }
    let mut outputs = call.run(&Default::default(), replay.as_mut())?;

    if let (Some(words), Some(last)) = (replay, outputs.last_mut()) {
        *last = Array::new(&[words.len()], &words)?;
    }
    for (variable, before, is_changed) in copies {
        outputs.extend([Array::scalar(is_changed), if is_changed { variable.read()? } else { before }]);
    }
    // A download from a device may fail, so nothing is stored until all have ended.
    let values = written.iter().map(|(_, variable)| variable.read()).collect::<Result<Vec<_>, _>>()?;
    context.set_outputs(outputs)?;
    written.iter().zip(&values).for_each(|(&(position, _), value)| held.store(position, value));
    Ok(())
}
