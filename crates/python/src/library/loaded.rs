//! An exported library in this process, with its variables and its scratch. Nothing here knows of Python.

use std::ffi::{CStr, OsString, c_int};
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError, RwLock};
use std::{ptr, slice};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use object::{Object, ObjectSymbol, ReadCache};
use smallvec::SmallVec;
use wootz_abi::Status;
use wootz_export::abi::{Caller, Facts, Refusal};
use wootz_export::{ListedArray, Listing};
use wootz_ir::{ErrorKind, Failure, TensorType};

pub type Result<T> = std::result::Result<T, Failure>;
pub type Pointers = SmallVec<[*mut u8; 16]>;

type CheckedCall = unsafe extern "C" fn(*const Caller, *const *mut u8, *const u8) -> c_int;

pub struct Loaded {
    pub entries: Vec<LoadedEntry>,
    /// Their names and types. Entries share those that are alike in both.
    pub variables: Vec<(String, TensorType)>,
    values: RwLock<Vec<Value>>,
    /// As many as there have been calls at once.
    idle_scratch: Mutex<Vec<Memory>>,
    /// What seems static in the other fields lasts as long as this.
    _code: Library,
}

pub struct LoadedEntry {
    pub listing: Listing,
    /// At the bounds.
    pub inputs: Vec<TensorType>,
    pub outputs: Vec<TensorType>,
    pub plain_call: usize,
    /// The position of each of its variables among the library's.
    variables: Vec<usize>,
    facts: &'static Facts,
    call: CheckedCall,
}

enum Value {
    Missing,
    /// The library's first value, which nothing has written yet.
    Carried(&'static [u8]),
    Own(Memory),
}

/// Bytes on a 64-byte boundary.
struct Memory(Vec<MaybeUninit<Line>>);

#[repr(C, align(64))]
struct Line([u8; wootz_abi::ALIGNMENT]);

impl Memory {
    fn uninitialised(bytes: usize) -> Result<Self> {
        let (mut lines, count) = (Vec::new(), bytes.div_ceil(size_of::<Line>()));
        let no_memory = |_| Failure::new(ErrorKind::OutOfMemory, format!("cannot allocate {bytes} bytes"));
        lines.try_reserve_exact(count).map_err(no_memory)?;
        lines.resize_with(count, MaybeUninit::uninit);
        Ok(Self(lines))
    }

    fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut memory = Self::uninitialised(bytes.len())?;
        // SAFETY: it is new, and has room.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), memory.0.as_mut_ptr().cast(), bytes.len()) };
        Ok(memory)
    }
}

impl Value {
    fn start(&self) -> Option<*const u8> {
        match self {
            Self::Missing => None,
            Self::Carried(bytes) => Some(bytes.as_ptr()),
            Self::Own(memory) => Some(memory.0.as_ptr().cast()),
        }
    }

    fn start_to_write(&mut self) -> Result<Option<*mut u8>> {
        if let Self::Carried(bytes) = self {
            *self = Self::Own(Memory::copy_of(bytes)?);
        }
        Ok(if let Self::Own(memory) = self { Some(memory.0.as_mut_ptr().cast()) } else { None })
    }
}

impl Loaded {
    /// # Safety
    ///
    /// If the file has the symbols of a Wootz library, it must be one, and stay as it is while it is loaded.
    pub unsafe fn open(path: &Path) -> Result<Self> {
        let fault = |kind, why: &dyn std::fmt::Display| {
            Failure::new(kind, format!("cannot load {}: {why}", path.display()))
        };
        let file = File::open(path).map_err(|cause| fault(ErrorKind::Io, &cause))?;
        let spelling = own_spelling(path, &file).map_err(|cause| fault(ErrorKind::Io, &cause))?;
        let unfit = |why: &dyn std::fmt::Display| fault(ErrorKind::InvalidArgument, why);
        let names = entry_names(file);
        if names.is_empty() {
            return Err(unfit(&"it is not a shared library that Wootz exported"));
        }
        // SAFETY: our libraries run nothing as they are loaded.
        let code = unsafe { Library::open(Some(&spelling), RTLD_NOW | RTLD_LOCAL) }.map_err(|cause| {
            let cause = cause.to_string().replace(&format!("{}: ", spelling.display()), "");
            match cause.contains("undefined symbol") {
                true => unfit(&format!(
                    "{cause}; first load the library that has this custom call, with RTLD_GLOBAL"
                )),
                false => unfit(&format!("it is damaged, or is for another processor: {cause}")),
            }
        })?;
        // SAFETY: the caller's promise, and `code` is kept with them.
        let entries =
            names.iter().map(|name| unsafe { LoadedEntry::find(&code, name) }).collect::<Option<Vec<_>>>();
        let mut entries =
            entries.ok_or_else(|| unfit(&"another version of Wootz made it, so export it again"))?;
        entries.sort_by_key(|entry| ptr::from_ref(entry.facts));

        let (mut variables, mut values) = (Vec::new(), Vec::new());
        for entry in &mut entries {
            for (position, listed) in entry.listing.variables.iter().enumerate() {
                let ty = tensor_type(listed).ok_or_else(|| unfit(&"a later version of Wootz made it"))?;
                let is_random = entry.listing.is_random && position + 1 == entry.listing.variables.len();
                // Each entry has its own random ops.
                let owner =
                    entry.listing.entry.as_ref().filter(|_| is_random).map(|entry| format!("{entry}/"));
                let name = owner.unwrap_or_default() + listed.name.as_deref().unwrap_or_default();
                let is_it = |&at: &usize| {
                    variables[at] == (name.clone(), ty.clone()) && !entry.variables.contains(&at)
                };
                let known = (0..variables.len()).find(is_it);
                entry.variables.push(known.unwrap_or(variables.len()));
                if known.is_none() {
                    values.push(match listed.initial {
                        // SAFETY: the listing says that a value of this type is there.
                        Some(distance) => Value::Carried(unsafe { data(entry.facts, distance, ty.bytes()) }),
                        None if is_random => Value::Own(Memory::copy_of(&vec![0; ty.bytes()])?),
                        None => Value::Missing,
                    });
                    variables.push((name, ty));
                }
            }
        }
        Ok(Self {
            entries,
            variables,
            values: RwLock::new(values),
            idle_scratch: Mutex::default(),
            _code: code,
        })
    }

    pub fn read(&self, variable: usize) -> Option<Vec<u8>> {
        let values = self.values.read().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: a value has all the bytes of its type, and the lock keeps writers out.
        Some(
            unsafe { slice::from_raw_parts(values[variable].start()?, self.variables[variable].1.bytes()) }
                .into(),
        )
    }

    pub fn assign(&self, variable: usize, bytes: &[u8]) -> Result<()> {
        assert_eq!(bytes.len(), self.variables[variable].1.bytes(), "the value is of the variable's type");
        let value = Value::Own(Memory::copy_of(bytes)?);
        self.values.write().unwrap_or_else(PoisonError::into_inner)[variable] = value;
        Ok(())
    }

    /// Runs one of its entries on this thread. Calls that write variables take turns.
    ///
    /// # Safety
    ///
    /// There must be a pointer to an array of its type at these sizes for each input and output, and a size for each
    /// that the entry has. Nothing else may use the outputs, or write the inputs.
    pub unsafe fn run(
        &self,
        entry: &LoadedEntry,
        sizes: &[usize],
        inputs: &[*mut u8],
        outputs: &[*mut u8],
    ) -> Result<()> {
        let listed = || entry.variables.iter().zip(&entry.listing.variables);
        let missing = |at: usize| {
            let name = &self.variables[at].0;
            Failure::invalid_argument(format!(
                "the library has no value for the variable `{name}`: set it in `variables`"
            ))
        };
        let (mut table, mut written, mut reading, mut writing) =
            (Pointers::from_slice(inputs), Pointers::new(), None, None);
        if listed().any(|(_, variable)| variable.next.is_some()) {
            let values = writing.insert(self.values.write().unwrap_or_else(PoisonError::into_inner));
            written.resize(listed().filter(|(_, variable)| variable.next.is_some()).count(), ptr::null_mut());
            for (&at, variable) in listed() {
                let start = match variable.next {
                    Some(next) => values[at]
                        .start_to_write()?
                        .inspect(|&start| written[next as usize - outputs.len()] = start),
                    None => values[at].start().map(<*const u8>::cast_mut),
                };
                table.push(start.ok_or_else(|| missing(at))?);
            }
        } else if !entry.variables.is_empty() {
            let values = reading.insert(self.values.read().unwrap_or_else(PoisonError::into_inner));
            for &at in &entry.variables {
                table.push(values[at].start().ok_or_else(|| missing(at))?.cast_mut());
            }
        }
        table.extend_from_slice(outputs);
        table.extend_from_slice(&written);
        table.extend((!sizes.is_empty()).then_some(sizes.as_ptr().cast_mut().cast()));

        let &Facts { signature, scratch_bytes, .. } = entry.facts;
        let idle = || self.idle_scratch.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = if scratch_bytes == 0 { Some(Memory(Vec::new())) } else { idle().pop() };
        let mut scratch = kept.map_or_else(|| Memory::uninitialised(scratch_bytes as usize), Ok)?;
        table.push(scratch.0.as_mut_ptr().cast());
        let caller = Caller { signature, scratch_bytes, num_counters: 0, is_plain: 0 };
        // SAFETY: the table is in the order of the listing. The caller vouches for its arrays, and the locks are held
        // for the variables.
        let status = unsafe { (entry.call)(&raw const caller, table.as_ptr(), ptr::null()) };
        if scratch_bytes > 0 {
            idle().push(scratch);
        }
        if status == 0 { Ok(()) } else { Err(entry.failure(status as u32)) }
    }
}

impl LoadedEntry {
    /// `None` if it has no listing that this version understands.
    ///
    /// # Safety
    ///
    /// `code` must be a Wootz library, and outlast the entry.
    unsafe fn find(code: &Library, name: &str) -> Option<Self> {
        // SAFETY: these are the types of an entry's functions. Its facts have room for every field in any version.
        let (facts, call, plain_call) = unsafe {
            let facts = code
                .get::<unsafe extern "C" fn() -> &'static Facts>(format!("{name}_wootz_facts").as_bytes());
            let call = *code.get::<CheckedCall>(format!("{name}_wootz_call").as_bytes()).ok()?;
            (facts.ok()?(), call, code.get::<*const u8>(name.as_bytes()).ok()?.into_raw() as usize)
        };
        // SAFETY: the facts say that it is there.
        let listing =
            (facts.listing > 0).then(|| unsafe { data(facts, facts.listing, facts.listing_bytes as usize) });
        let listing = Listing::from_bytes(listing?)?;
        let types = |arrays: &[ListedArray]| arrays.iter().map(tensor_type).collect::<Option<_>>();
        let (inputs, outputs) = (types(&listing.inputs)?, types(&listing.outputs)?);
        Some(Self { listing, inputs, outputs, plain_call, variables: Vec::new(), facts, call })
    }

    fn failure(&self, status: u32) -> Failure {
        Failure::invalid_argument(match Status::from_code(status) {
            Some(Status::CheckFailed(check)) => {
                // SAFETY: the library gave this status, so at `texts` it has the distance to a C string for it.
                let text = unsafe {
                    let distance =
                        *data(self.facts, self.facts.texts, 0).as_ptr().cast::<u64>().add(check as usize);
                    CStr::from_ptr(data(self.facts, distance, 0).as_ptr().cast())
                };
                text.to_string_lossy().into_owned()
            }
            Some(Status::HostCallFailed) => "a custom call failed, or the program uses a feed".into(),
            _ if status == Refusal::BadSize as u32 => {
                "the program does not allow arrays of these sizes".into()
            }
            _ if status == Refusal::UnsupportedCpu as u32 => {
                "this processor lacks instructions that the library was built for".into()
            }
            _ => format!("the library returned the status {status}"),
        })
    }
}

/// # Safety
///
/// The library's data must have so many bytes at this distance from `facts`.
unsafe fn data(facts: &'static Facts, distance: u64, bytes: usize) -> &'static [u8] {
    let start = ptr::with_exposed_provenance(ptr::from_ref(facts).addr() + distance as usize);
    // SAFETY: the caller's promise. The data are never written.
    unsafe { slice::from_raw_parts(start, bytes) }
}

fn tensor_type(array: &ListedArray) -> Option<TensorType> {
    Some(TensorType {
        element: array.element_type()?,
        dims: array.axes.iter().map(|axis| axis.length as usize).collect(),
    })
}

/// Reads only the symbols, so that a library which is not ours is never loaded.
fn entry_names(file: File) -> Vec<String> {
    let cache = ReadCache::new(file);
    let Ok(object) = object::File::parse(&cache) else { return Vec::new() };
    let defined = object.dynamic_symbols().filter(ObjectSymbol::is_definition);
    defined.filter_map(|symbol| Some(symbol.name().ok()?.strip_suffix("_wootz_facts")?.into())).collect()
}

/// A way to write `path` that is only for this very file. `dlopen` answers a path that it has seen with the library that
/// it loaded then, though a later export has replaced it. So the path spells out the inode, in `/.` and `//.`.
fn own_spelling(path: &Path, file: &File) -> std::io::Result<OsString> {
    let (path, inode) = (path.canonicalize()?, file.metadata()?.ino());
    let mut spelling = OsString::from_iter(
        (0..u64::BITS - inode.leading_zeros())
            .map(|bit| OsString::from(if inode >> bit & 1 == 0 { "/." } else { "//." })),
    );
    spelling.push(path);
    Ok(spelling)
}
