//! The foreign functions and the types of state that the process has registered.

use std::collections::BTreeMap;
use std::sync::Mutex;

use wootz_pjrt::c::{self, Error_Code};

use super::{Handlers, Target};
use crate::error::{Error, Result};
use crate::serve::{Unimplemented, function, method};
use crate::{embedder, lock};

static TARGETS: Mutex<BTreeMap<Vec<u8>, Handlers>> = Mutex::new(BTreeMap::new());
static TYPES: Mutex<BTreeMap<Vec<u8>, (i64, c::Deleter)>> = Mutex::new(BTreeMap::new());

pub(super) fn find(name: &str) -> Result<Target> {
    if let Some(&stages) = lock(&TARGETS).get(name.as_bytes()) {
        return Ok(Target::Foreign(stages));
    }
    let found = embedder::get().map_or(Ok(None), |embedder| embedder.find_target(name));
    let found = found.map_err(Error::unimplemented)?;
    found.ok_or_else(|| {
        Error::new(Error_Code::NOT_FOUND, "no function of that name is registered for the CPU")
    })
}

/// Records how to free a state of this type, and returns the type's number: `id`, or a new one if that is 0.
pub fn register_type(name: &[u8], id: i64, deleter: c::Deleter) -> i64 {
    let mut types = lock(&TYPES);
    let id = match types.get(name) {
        _ if id != 0 => id,
        Some(&(known, _)) => known,
        None => (1..).find(|&id| types.values().all(|&(taken, _)| taken != id)).unwrap_or_default(),
    };
    types.insert(name.into(), (id, deleter));
    id
}

pub(super) fn deleter(type_id: i64) -> c::Deleter {
    lock(&TYPES).values().find(|&&(id, _)| id == type_id)?.1
}

pub fn extension(base: c::Extension_Base) -> c::FFI_Extension {
    let mut api = c::FFI_Extension::new::<Unimplemented>(base);
    method(&mut api.user_data_add, |context, args| {
        lock(&context.0).push(args.user_data);
        Ok(())
    });
    // SAFETY: the name and the information last for the call.
    function(&mut api.type_register, |args| unsafe {
        let deleter = args.type_info.as_ref().and_then(|info| info.deleter);
        args.type_id =
            register_type(wootz_pjrt::array(args.type_name, args.type_name_size), args.type_id, deleter);
        Ok(())
    });
    function(&mut api.register_handler, |args| {
        let execute = args.handler.ok_or_else(|| Error::invalid("the handler is null"))?;
        // SAFETY: the name lasts for the call.
        let name = unsafe { wootz_pjrt::array(args.target_name, args.target_name_size) };
        lock(&TARGETS)
            .insert(name.into(), Handlers { instantiate: None, prepare: None, initialize: None, execute });
        Ok(())
    });
    api
}
