//! Copies between arrays of any strides.

use smallvec::SmallVec;
use wootz_ir::TensorType;

/// A block of no more elements stays in the cache on both sides, however it is walked.
const BLOCK_ELEMENTS: usize = 1024;

#[derive(Clone, Copy)]
struct StridedAxis {
    size: usize,
    from: isize,
    to: isize,
}

/// Each side is its first element's address, and its strides in bytes.
///
/// # Safety
///
/// Every element must be readable on the one side and writable on the other, and the two must not overlap.
pub unsafe fn copy(ty: &TensorType, from: (*const u8, &[isize]), to: (*mut u8, &[isize])) {
    let axis = |axis: usize| StridedAxis { size: ty.dims[axis], from: from.1[axis], to: to.1[axis] };
    let mut axes: SmallVec<[StridedAxis; 8]> =
        (0..ty.rank()).map(axis).filter(|axis| axis.size != 1).collect();
    // Rows with no gaps on either side move as one wide element.
    let mut width = ty.element.bytes();
    while let Some(last) = axes.last().filter(|last| last.from == width as isize && last.to == last.from) {
        width *= last.size;
        axes.pop();
    }
    if ty.bytes() > 0 {
        // SAFETY: the caller's promise.
        unsafe { copy_in_blocks(&mut axes, width, from.0, to.0) }
    }
}

/// Halves the longest axis until the block is small.
unsafe fn copy_in_blocks(axes: &mut [StridedAxis], width: usize, from: *const u8, to: *mut u8) {
    let is_large = axes.iter().map(|axis| axis.size).product::<usize>() > BLOCK_ELEMENTS;
    let longest = (0..axes.len()).max_by_key(|&axis| axes[axis].size);
    // SAFETY: each call is for some of the elements that `copy`'s caller vouched for.
    unsafe {
        match (longest.filter(|_| is_large), width) {
            (Some(longest), _) => {
                let whole = axes[longest];
                let half = whole.size / 2;
                axes[longest].size = half;
                copy_in_blocks(axes, width, from, to);
                axes[longest].size = whole.size - half;
                let [from_step, to_step] = [whole.from, whole.to].map(|stride| stride * half as isize);
                copy_in_blocks(axes, width, from.offset(from_step), to.offset(to_step));
                axes[longest] = whole;
            }
            // A constant width makes each copy one load and one store.
            (None, 1) => walk(axes, from, to, &|from, to| to.copy_from_nonoverlapping(from, 1)),
            (None, 2) => walk(axes, from, to, &|from, to| to.copy_from_nonoverlapping(from, 2)),
            (None, 4) => walk(axes, from, to, &|from, to| to.copy_from_nonoverlapping(from, 4)),
            (None, 8) => walk(axes, from, to, &|from, to| to.copy_from_nonoverlapping(from, 8)),
            (None, _) => walk(axes, from, to, &|from, to| to.copy_from_nonoverlapping(from, width)),
        }
    }
}

fn walk(axes: &[StridedAxis], from: *const u8, to: *mut u8, visit: &impl Fn(*const u8, *mut u8)) {
    let Some((axis, inner)) = axes.split_first() else { return visit(from, to) };
    for index in 0..axis.size as isize {
        let (from, to) = (from.wrapping_offset(index * axis.from), to.wrapping_offset(index * axis.to));
        if inner.is_empty() { visit(from, to) } else { walk(inner, from, to, visit) }
    }
}
