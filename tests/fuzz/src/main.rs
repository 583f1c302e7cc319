//! libFuzzer, on the reader that `WOOTZ_READER` names.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

static READER: LazyLock<String> = LazyLock::new(|| std::env::var("WOOTZ_READER").expect("WOOTZ_READER"));
static FOLDER: LazyLock<PathBuf> = LazyLock::new(std::env::temp_dir);

fuzz_target!(|bytes: &[u8]| {
    wootz_fuzz::read(&READER, bytes, &FOLDER);
});

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    if *READER != "graph" || seed.is_multiple_of(8) {
        return fuzzer_mutate(data, size, most);
    }
    let damage = |bytes: &mut Vec<u8>| {
        let (size, most) = (bytes.len(), bytes.len() + 16);
        bytes.resize(most, 0);
        let size = fuzzer_mutate(bytes, size, most);
        bytes.truncate(size);
    };
    let mutant =
        wootz_fuzz::protobuf::mutate(&data[..size], &mut fastrand::Rng::with_seed(seed.into()), &damage);
    let size = mutant.len().min(most);
    data[..size].copy_from_slice(&mutant[..size]);
    size
});
