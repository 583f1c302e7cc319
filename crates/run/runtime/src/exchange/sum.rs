//! Adds up blocks of floats where they lie.

use std::ops::AddAssign;
use std::slice;

/// The total is made this many elements at a time, so that it stays in the nearest cache.
const BLOCK: usize = 1 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    F32,
    F64,
}

/// Writes the sum of `terms`, from the left, to `total`.
///
/// # Safety
///
/// There must be a term. All must be as long as the total and apart from it, and aligned for `float`.
pub(super) unsafe fn add_up(float: Float, total: *mut [u8], terms: &[*const u8]) {
    // SAFETY: the caller's promise.
    unsafe {
        match float {
            Float::F32 => add_up_as::<f32>(total, terms),
            Float::F64 => add_up_as::<f64>(total, terms),
        }
    }
}

/// # Safety
///
/// As for [`add_up`].
unsafe fn add_up_as<T: Copy + AddAssign>(total: *mut [u8], terms: &[*const u8]) {
    let count = total.len() / size_of::<T>();
    for start in (0..count).step_by(BLOCK) {
        let length = BLOCK.min(count - start);
        // SAFETY: the block lies within each, and the total's is written before it is viewed.
        unsafe {
            let block = total.cast::<T>().add(start);
            block.copy_from_nonoverlapping(terms[0].cast::<T>().add(start), length);
            for term in &terms[1..] {
                let term = slice::from_raw_parts(term.cast::<T>().add(start), length);
                slice::from_raw_parts_mut(block, length).iter_mut().zip(term).for_each(|(sum, &x)| *sum += x);
            }
        }
    }
}
