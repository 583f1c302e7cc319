//! Bounds the stack that compiled code takes, from the frame sizes that LLVM reports and the graph of calls.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CStr, c_void};

use inkwell::context::Context;
use inkwell::llvm_sys::LLVMDiagnosticSeverity;
use inkwell::llvm_sys::core::{
    LLVMContextSetDiagnosticHandler, LLVMDisposeMessage, LLVMGetDiagInfoDescription, LLVMGetDiagInfoSeverity,
};
use inkwell::llvm_sys::prelude::LLVMDiagnosticInfoRef;
use wootz_vir::{Function, FunctionId, Op, StackUse};

use crate::partition::{LinkedModule, bodies};
use crate::{Error, Result};

/// With this attribute, LLVM warns of the size of every frame that is not empty. Its C interface has no
/// other way to ask.
pub const REPORT_FRAME: (&str, &str) = ("warn-stack-size", "0");

/// What a call adds to a frame's reported size: the return address, and the gap that aligns the frame.
const CALL_BYTES: usize = 80;
/// A microcontroller's frames hold the return address, and are never realigned.
const SMALL_CALL_BYTES: usize = 8;
/// A function that calls nothing, or only its compiler's helpers, may use this much beyond its frame.
const RED_ZONE_BYTES: usize = 128;

/// A function's symbol and the bytes of its frame.
pub type StackFrame = (String, usize);

type Diagnostics = RefCell<Vec<(LLVMDiagnosticSeverity, String)>>;

/// What `emit` gives, and the frames of the functions that it compiles in `context`.
pub fn with_frames<T>(context: &Context, emit: impl FnOnce() -> Result<T>) -> Result<(T, Vec<StackFrame>)> {
    extern "C" fn note(diagnostic: LLVMDiagnosticInfoRef, diagnostics: *mut c_void) {
        // SAFETY: LLVM passes a live diagnostic, and the pointer that was registered below, on the thread that
        // is inside `emit`. The description is a C string that is ours to free.
        unsafe {
            let description = LLVMGetDiagInfoDescription(diagnostic);
            let text = CStr::from_ptr(description).to_string_lossy().into_owned();
            LLVMDisposeMessage(description);
            (*diagnostics.cast::<Diagnostics>())
                .borrow_mut()
                .push((LLVMGetDiagInfoSeverity(diagnostic), text));
        }
    }
    let diagnostics = Diagnostics::default();
    // SAFETY: the context is live, and reports only while it compiles, which `diagnostics` outlasts.
    unsafe {
        LLVMContextSetDiagnosticHandler(context.raw(), Some(note), (&raw const diagnostics).cast_mut().cast())
    };
    let emitted = emit();
    // SAFETY: the context is live.
    unsafe { LLVMContextSetDiagnosticHandler(context.raw(), None, std::ptr::null_mut()) };

    let mut frames = Vec::new();
    for (severity, text) in diagnostics.take() {
        match severity {
            LLVMDiagnosticSeverity::LLVMDSError => return Err(Error::Llvm(text)),
            // A frame that went unread would void the bound.
            LLVMDiagnosticSeverity::LLVMDSWarning if text.contains("stack") => {
                frames.push(frame(&text).ok_or(Error::Llvm(text))?);
            }
            _ => {}
        }
    }
    Ok((emitted?, frames))
}

/// Reads `stack frame size (BYTES) exceeds limit (0) in function 'SYMBOL'`.
fn frame(warning: &str) -> Option<StackFrame> {
    let (bytes, rest) = warning.split_once("stack frame size (")?.1.split_once(')')?;
    let symbol = rest.strip_suffix('\'')?.rsplit_once('\'')?.1;
    Some((symbol.into(), bytes.parse().ok()?))
}

/// An indirect call is either to the host or to a task, which is a function whose address is taken, and which
/// makes no such call itself.
pub fn measure(program: &LinkedModule, entry: FunctionId, frames: &[StackFrame]) -> StackUse {
    let frames = HashMap::<_, _>::from_iter(frames.iter().map(|(symbol, bytes)| (symbol, *bytes)));
    let frame = |id| frames.get(&program.symbol(FunctionId(id)).0).copied().unwrap_or(0);
    let call_bytes = if program.module.machine.is_small { SMALL_CALL_BYTES } else { CALL_BYTES };
    let mut depths = Vec::from_iter((0..program.function_count()).map(|id| call_bytes + frame(id)));

    // A function comes after those that it uses.
    let mut task = 0;
    for (id, (_, function)) in program.module.functions.iter().enumerate() {
        let mut deepest = 0;
        for instruction in bodies(function).into_iter().flat_map(|body| &body.instructions) {
            match instruction.op {
                Op::Call(callee) => {
                    deepest = deepest.max(argument_bytes(program.function(callee)) + depths[callee.0]);
                }
                Op::FunctionAddress(callee) => task = task.max(depths[callee.0] + RED_ZONE_BYTES),
                _ => {
                    deepest =
                        deepest.max(program.routine_for(function, instruction).map_or(0, |id| depths[id.0]))
                }
            }
        }
        depths[id] += deepest;
    }
    StackUse { entry: depths[entry.0] + task + RED_ZONE_BYTES, task }
}

/// At most what a caller pushes for `callee`, which its frame need not include. An odd vector goes lane by lane.
fn argument_bytes(callee: &Function) -> usize {
    let bytes = |lanes: usize| if lanes == 1 { 8 } else { 8 * lanes.next_power_of_two() + 64 };
    callee.body.parameters.iter().map(|&parameter| bytes(callee.ty(parameter).lanes)).sum()
}
