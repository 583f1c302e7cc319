use std::sync::Arc;

use wootz_runtime::{Buffer, Code, OutOfMemory};

#[test]
fn buffers_are_aligned_and_start_as_zeros() {
    for len in [0, 1, 63, 1000, 5000, 3 << 20] {
        drop(Buffer::build(len, |bytes| bytes.fill(7)));
        let buffer = Buffer::build(len, |_| {}).unwrap();
        assert_eq!(buffer.bytes().as_ptr().addr() % 64, 0);
        assert!(buffer.bytes() == vec![0; len]);
    }
}

#[test]
fn only_a_sole_holder_writes() {
    let mut buffer = Buffer::copy_of(&[1, 2]).unwrap();
    let other = buffer.clone();
    assert_eq!(buffer.bytes_mut(), None);
    drop(other);
    assert_eq!(buffer.bytes_mut(), Some(&mut [1, 2][..]));
}

#[test]
fn borrowed_bytes_are_not_copied_or_written_and_are_given_back() {
    let owner: Arc<[u8]> = [1, 2, 3].into();
    let mut buffer = Buffer::borrowed(owner.clone()).unwrap();
    assert!(std::ptr::eq(buffer.bytes(), &*owner));
    assert_eq!(buffer.bytes_mut(), None);
    let other = buffer.clone();
    drop(buffer);
    assert_eq!(Arc::strong_count(&owner), 2);
    drop(other);
    assert_eq!(Arc::strong_count(&owner), 1);
}

#[test]
fn a_failed_allocation_is_an_error() {
    for bytes in [1 << 60, usize::MAX - 100, usize::MAX] {
        assert_eq!(Buffer::build(bytes, |_| {}).unwrap_err(), OutOfMemory { bytes });
    }
}

#[test]
fn code_runs_though_other_code_has_just_had_its_address() {
    for number in 0..100u8 {
        let returns_it = cfg_select! {
            target_arch = "x86_64" => [0xb8, number, 0, 0, 0, 0xc3],
            target_arch = "aarch64" => [0x5280_0000 | u32::from(number) << 5, 0xd65f_03c0].map(u32::to_le_bytes).concat(),
        };
        let code = Code::new(&returns_it).unwrap();
        // SAFETY: the code puts the number in the register for results, and returns.
        let function: extern "C" fn() -> u32 = unsafe { std::mem::transmute(code.address(0)) };
        assert_eq!(function(), number.into());
    }
}

#[cfg(target_os = "linux")]
#[test]
fn code_is_executable_but_not_writable_and_is_unmapped() {
    let permissions = |address: usize| {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        maps.lines().find_map(|line| {
            let (range, rest) = line.split_once(' ')?;
            let (start, end) = range.split_once('-')?;
            let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).unwrap());
            (start..end).contains(&address).then(|| rest[..3].to_owned())
        })
    };
    assert!(crate::passes_in_child(|| {
        let code = Code::new(&[1, 2, 3]).unwrap();
        let address = code.address(0).addr();
        assert_eq!((code.bytes(), permissions(address).as_deref()), (&[1, 2, 3][..], Some("r-x")));
        drop(code);
        assert_ne!(permissions(address).as_deref(), Some("r-x"));
    }));
}
