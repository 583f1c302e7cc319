//! Loading a plugin, and calling its functions.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::mem::offset_of;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::{Client, Error, PluginPointer, Result, text};
use crate::Arguments;
use crate::c::{self, Error_Code};

/// From this version on, the fields that we use are where we declare them.
const OLDEST_MINOR: c_int = 54;

/// A loaded plugin. It is never unloaded, since its threads outlive its clients.
pub struct Plugin {
    table: FunctionTable,
    version: [c_int; 2],
    stablehlo_version: Option<[i64; 3]>,
    client: Mutex<Weak<Client>>,
}

/// The plugin's functions. It may be shorter than [`c::Api`], so no reference to one is ever made.
struct FunctionTable {
    start: PluginPointer<c::Api>,
    size: usize,
}

impl Plugin {
    /// Runs the library's code, so the path must be one that the user named. Each is initialised once.
    pub fn load(path: &Path) -> Result<&'static Self> {
        static LOADED: Mutex<BTreeMap<PathBuf, &Plugin>> = Mutex::new(BTreeMap::new());
        // An absolute path also keeps the loader from searching for a library of that name.
        let absolute = path.canonicalize().map_err(|error| {
            Error::new(Error_Code::NOT_FOUND, format!("cannot open the plugin {}: {error}", path.display()))
        })?;
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plugin) = loaded.get(&absolute) {
            return Ok(plugin);
        }
        let plugin = Self::initialize(&absolute)
            .map_err(|error| Error::new(error.code, format!("{} {error}", path.display())))?;
        Ok(loaded.entry(absolute).or_insert(Box::leak(Box::new(plugin))))
    }

    /// An error is what to say of the library after its name.
    fn initialize(path: &Path) -> Result<Self> {
        let (table, version @ [major, minor]) = FunctionTable::open(path)?;
        if major != c::API_MAJOR || minor < OLDEST_MINOR {
            let age = if major > c::API_MAJOR { "new" } else { "old" };
            return Err(Error::new(
                Error_Code::UNIMPLEMENTED,
                format!(
                    "is too {age}: it has PJRT API {major}.{minor}, and Wootz needs {0}.{OLDEST_MINOR} or a later {0}.x",
                    c::API_MAJOR
                ),
            ));
        }
        let failed = |error: Error| Error::new(error.code, format!("failed to start: {error}"));
        // SAFETY: neither function takes anything, and the attributes last as long as the process.
        let stablehlo_version = unsafe {
            call!(table, Plugin_Initialize {}).map_err(failed)?;
            let listed = call!(table, Plugin_Attributes {}).map_err(failed)?;
            crate::array(listed.attributes, listed.num_attributes).iter().find_map(|attribute| {
                let is_version = text(attribute.name, attribute.name_size) == "stablehlo_current_version"
                    && (attribute.r#type, attribute.value_size) == (c::NamedValue_Type::Int64List, 3);
                is_version.then(|| *std::ptr::with_exposed_provenance(attribute.int64_value as usize))
            })
        };
        Ok(Self { table, version, stablehlo_version, client: Mutex::default() })
    }

    /// The major and the minor version of its PJRT API.
    pub fn version(&self) -> [c_int; 2] {
        self.version
    }

    /// The newest StableHLO that it reads, if it says.
    pub fn stablehlo_version(&self) -> Option<[i64; 3]> {
        self.stablehlo_version
    }

    /// Its client, which is made with `flags` unless there is one already: a client claims its devices.
    pub fn client(&'static self, flags: &[(&'static str, bool)]) -> Result<Arc<Client>> {
        let mut known = self.client.lock().unwrap_or_else(PoisonError::into_inner);
        let client = known.upgrade().map_or_else(|| Client::new(self, flags).map(Arc::new), Ok)?;
        *known = Arc::downgrade(&client);
        Ok(client)
    }

    /// # Safety
    ///
    /// As for [`FunctionTable::call`].
    pub(super) unsafe fn call<A: Arguments>(&self, offset: usize, arguments: A) -> Result<A> {
        // SAFETY: the caller's promise.
        unsafe { self.table.call(offset, arguments) }
    }

    /// Waits for an event, if there is one, and releases it.
    ///
    /// # Safety
    ///
    /// The event must be null, or this plugin's and not used again.
    pub(super) unsafe fn finish(&self, event: *mut c::Event) -> Result<()> {
        if event.is_null() {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe {
            let outcome = call!(self, Event_Await { event: event });
            outcome.and(call!(self, Event_Destroy { event: event })).map(drop)
        }
    }
}

impl FunctionTable {
    fn open(path: &Path) -> Result<(Self, [c_int; 2])> {
        let refused = |why: &str| Error::new(Error_Code::INVALID_ARGUMENT, why);
        let foreign = |why: &str| refused(&format!("is not a PJRT plugin: {why}"));
        // SAFETY: the user named this library as a plugin, whose `GetPjrtApi` has this type and gives a
        // table that starts with its size. The library is never unloaded, so the table lasts.
        unsafe {
            let library = libloading::Library::new(path).map_err(|error| {
                let why = error.to_string().replace(&format!("{}: ", path.display()), "");
                refused(&format!("cannot be loaded as a shared library: {why}"))
            })?;
            let library = Box::leak(Box::new(library));
            let entry = library.get::<unsafe extern "C" fn() -> *mut c::Api>(b"GetPjrtApi");
            let start = entry.map_err(|_| foreign("it has no function GetPjrtApi"))?();
            if start.is_null() {
                return Err(foreign("its GetPjrtApi gives nothing"));
            }
            let table = Self { start: PluginPointer(start), size: start.cast::<usize>().read() };
            let version = table.field::<c::Api_Version>(offset_of!(c::Api, pjrt_api_version));
            let version = version.ok_or_else(|| foreign("its table has no version"))?;
            Ok((table, [version.major_version, version.minor_version]))
        }
    }

    /// # Safety
    ///
    /// If the table is long enough, it must have a `T` at `offset`.
    unsafe fn field<T>(&self, offset: usize) -> Option<T> {
        // SAFETY: the caller's promise, and the field is within the table.
        (offset + size_of::<T>() <= self.size)
            .then(|| unsafe { self.start.0.byte_add(offset).cast::<T>().read() })
    }

    /// # Safety
    ///
    /// `offset` must be that of the function that takes an `A`, and `arguments` as the header demands.
    unsafe fn call<A: Arguments>(&self, offset: usize, mut arguments: A) -> Result<A> {
        // SAFETY: the caller's promise.
        unsafe {
            let function = self.field::<Option<c::Function<A>>>(offset).flatten().ok_or_else(|| {
                Error::new(Error_Code::UNIMPLEMENTED, format!("the plugin has no function {}", A::FUNCTION))
            })?;
            match function(&mut arguments) {
                error if error.is_null() => Ok(arguments),
                error => Err(self.take(error)),
            }
        }
    }

    /// Reads an error and releases it.
    ///
    /// # Safety
    ///
    /// It must be this plugin's, and not be used again.
    unsafe fn take(&self, error: *mut c::Error) -> Error {
        /// The first two functions return nothing.
        type Infallible<A> = Option<unsafe extern "C" fn(*mut A)>;
        let mut message = c::Error_Message { error, ..Arguments::new() };
        let mut code = c::Error_GetCode { error, code: Error_Code::UNKNOWN, ..Arguments::new() };
        let mut destroy = c::Error_Destroy { error, ..Arguments::new() };
        // SAFETY: each function has the type that it is read as, and the message is copied while it lives.
        unsafe {
            if let Some(Some(read)) = self.field::<Infallible<_>>(offset_of!(c::Api, Error_Message)) {
                read(&raw mut message);
            }
            if let Some(Some(read)) = self.field::<Option<c::Function<_>>>(offset_of!(c::Api, Error_GetCode))
            {
                read(&raw mut code);
            }
            let taken = Error::new(code.code, text(message.message, message.message_size).trim_end());
            if let Some(Some(release)) = self.field::<Infallible<_>>(offset_of!(c::Api, Error_Destroy)) {
                release(&raw mut destroy);
            }
            taken
        }
    }
}
