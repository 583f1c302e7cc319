//! Names this build by a hash of the compiler's source, so that code saved by another is never run.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// The folders of the crates that may decide what code a program becomes, or how it is called.
const ROOMS: &[&str] = &["../../core", "../../front", "../../cpu", "../../run"];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    let rooms = ROOMS.iter().map(|room| entries(room.as_ref())).collect::<io::Result<Vec<_>>>()?;
    let crates = rooms.into_iter().flatten();
    for folder in crates.map(|path| path.join("src")).filter(|folder| folder.is_dir()) {
        println!("cargo::rerun-if-changed={}", folder.display());
        hash(&folder, &mut hasher)?;
    }
    println!("cargo::rustc-env=WOOTZ_BUILD={:016x}", hasher.finish());
    Ok(())
}

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        return fs::read(path).map(|bytes| bytes.hash(hasher));
    }
    entries(path)?.iter().try_for_each(|entry| hash(entry, hasher))
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    Ok(entries)
}
