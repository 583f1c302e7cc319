//! The folder of the disk cache. An entry is a whole file or none, and so processes need no lock to share it.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::SystemTime;

use etcetera::BaseStrategy;

use super::key::CacheKey;

const MOST_BYTES: u64 = 1 << 30;
/// A small entry counts as this much, which bounds their number too.
const LEAST_ENTRY_BYTES: u64 = 1 << 17;
/// Ends the names of entries, and of those that are being written. No other file is ever removed.
const SUFFIX: &str = ".wootz-code";

pub(super) struct DiskCache {
    folder: PathBuf,
    most_bytes: u64,
    /// How much this process may write before it looks at the folder again.
    allowance: Mutex<u64>,
}

impl DiskCache {
    /// The one that `WOOTZ_CACHE` names, or else the user's.
    pub fn of_process() -> Option<&'static Self> {
        static CACHE: LazyLock<Option<DiskCache>> = LazyLock::new(|| {
            let folder = match env::var_os("WOOTZ_CACHE").filter(|setting| !setting.is_empty()) {
                Some(setting) if setting == "0" => return None,
                Some(setting) if setting != "1" => std::path::absolute(setting).ok()?,
                _ => etcetera::choose_base_strategy().ok()?.cache_dir().join("wootz"),
            };
            Some(DiskCache::new(folder, MOST_BYTES))
        });
        CACHE.as_ref()
    }

    fn new(folder: PathBuf, most_bytes: u64) -> Self {
        Self { folder, most_bytes, allowance: Mutex::new(0) }
    }

    fn path(&self, key: &CacheKey) -> PathBuf {
        self.folder.join(format!("{key}{SUFFIX}"))
    }

    pub fn read(&self, key: &CacheKey) -> io::Result<Vec<u8>> {
        let mut file = File::open(self.path(key))?;
        let metadata = file.metadata()?;
        // An entry is code that will be run, so it must be one that nobody else could have written.
        if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        drop(file.set_modified(SystemTime::now()));
        Ok(bytes)
    }

    pub fn write(&self, key: &CacheKey, bytes: &[u8]) -> io::Result<()> {
        let size = LEAST_ENTRY_BYTES.max(bytes.len() as u64);
        if size > self.most_bytes / 4 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let mut allowance = self.allowance.lock().unwrap_or_else(PoisonError::into_inner);
        if *allowance < size {
            let room = size.max(self.most_bytes / 16);
            self.shrink_to(self.most_bytes - room)?;
            *allowance = room;
        }
        *allowance -= size;
        drop(allowance);

        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.folder)?;
        file.write_all(bytes)?;
        file.persist(self.path(key))?;
        Ok(())
    }

    /// Removes the entries that were used longest ago, and with them what killed processes left behind.
    fn shrink_to(&self, mut bytes: u64) -> io::Result<()> {
        let ours = |entry: io::Result<fs::DirEntry>| {
            let entry = entry
                .ok()
                .filter(|entry| entry.file_name().as_encoded_bytes().ends_with(SUFFIX.as_bytes()))?;
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len().max(LEAST_ENTRY_BYTES), entry.path()))
        };
        let mut entries = Vec::from_iter(fs::read_dir(&self.folder)?.filter_map(ours));
        entries.sort_unstable();
        for (_, size, path) in entries.into_iter().rev() {
            match bytes.checked_sub(size) {
                Some(left) => bytes = left,
                None => drop(fs::remove_file(path)),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_entries_used_longest_ago_go_first_and_other_files_stay() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("notes.txt"), "mine").unwrap();
        let cache = DiskCache::new(folder.path().into(), 4 * LEAST_ENTRY_BYTES);
        let keys = [0, 1, 2, 3, 4, 5].map(|number| CacheKey(blake3::hash(&[number])));
        for (age, key) in (1..5).rev().zip(&keys) {
            cache.write(key, key.bytes()).unwrap();
            let written = SystemTime::now() - Duration::from_secs(60 * age);
            File::open(cache.path(key)).unwrap().set_modified(written).unwrap();
        }
        assert_eq!(cache.read(&keys[0]).unwrap(), keys[0].bytes());
        keys[4..].iter().for_each(|key| cache.write(key, key.bytes()).unwrap());
        assert_eq!(
            keys.each_ref().map(|key| cache.path(key).exists()),
            [true, false, false, true, true, true]
        );
        assert!(folder.path().join("notes.txt").exists());
        assert!(cache.write(&keys[1], &vec![0; 2 * LEAST_ENTRY_BYTES as usize]).is_err());
    }
}
