//! Every op is compiled for every instruction set by every back end, and run where this processor can. With
//! `WOOTZ_LONG=1`, AVX-512 runs under an emulator where it cannot.

mod control;
mod lanewise;
mod random;

use wootz_emit::Emitter;
use wootz_jit::{ALL_ISAS, Call, Route, check_encodings, run_with_avx512};
use wootz_link::Image;
use wootz_runtime::Code;
use wootz_vir::Scalar::{I32, Ptr};
use wootz_vir::{Builder, Effort, Isa, Machine, ModuleBuilder, V};

wootz_jit::report_unsupported_isas!();

fn is_long() -> bool {
    std::env::var_os("WOOTZ_LONG").is_some()
}

#[derive(Clone, Copy, Debug)]
struct Configuration {
    isa: Isa,
    effort: Effort,
    route: Route,
}

fn configurations() -> impl Iterator<Item = Configuration> {
    let llvm = ALL_ISAS.into_iter().flat_map(|isa| {
        [Effort::Quick, Effort::Full].map(|effort| Configuration { isa, effort, route: Route::Llvm })
    });
    let ours = ALL_ISAS.into_iter().filter_map(|isa| Some((isa, Emitter::new(Machine::of(isa))?)));
    llvm.chain(ours.flat_map(|(isa, emitter)| {
        // LLVM splits the wider registers, so any processor runs what is legal for them.
        [(Machine::host().isa, Route::Legalized(emitter)), (isa, Route::Direct(emitter))]
            .map(|(isa, route)| Configuration { isa, effort: Effort::Quick, route })
    }))
}

impl Configuration {
    fn is_emulated(self) -> bool {
        is_long()
            && matches!(self.route, Route::Direct(_))
            && self.isa == Isa::Avx512
            && !Machine::of(self.isa).runs_here()
    }

    fn runs(self) -> bool {
        Machine::of(self.isa).runs_here() || self.is_emulated()
    }

    /// An entry that runs `body` on the `count` pointers of its table.
    fn compile(self, count: usize, body: impl for<'b> FnOnce(&'b Builder<'b>, &[V<'b>])) -> Image {
        let module = ModuleBuilder::new(Machine::of(self.isa));
        let kernel = module.define("kernel", self.effort, &vec![Ptr.into(); count], |b, pointers| {
            body(b, pointers);
            Vec::new()
        });
        let entry = module.define("entry", Effort::Quick, &[Ptr.into(); 2], |b, x| {
            b.call(kernel, &Vec::from_iter((0..count as i64).map(|index| x[1].offset(8 * index).load(Ptr))));
            vec![b.bits(I32, 0)]
        });
        let module = module.finish();
        let Route::Direct(emitter) = self.route else { return self.route.compile(&module, entry) };
        let listing = emitter.listing(&module, entry);
        check_encodings(&listing);
        listing.image
    }

    /// Makes the calls, if it [`runs`](Self::runs).
    ///
    /// # Safety
    ///
    /// Each must touch only its buffers.
    unsafe fn run(self, calls: &mut [Call]) {
        if self.is_emulated() {
            return run_with_avx512(calls);
        }
        for calls in calls.chunk_by_mut(|a, b| std::ptr::eq(a.image, b.image)).filter(|_| self.runs()) {
            let code = Code::new(&calls[0].image.bytes).unwrap();
            for Call { image, buffers, status } in calls {
                type Entry = unsafe extern "C" fn(*const u8, *const *mut u8) -> u32;
                let table = Vec::from_iter(buffers.iter_mut().map(|buffer| buffer.as_mut_ptr()));
                // SAFETY: `compile` gave the entry this signature, and the caller vouches for what it touches.
                *status = unsafe {
                    std::mem::transmute::<*const u8, Entry>(code.address(image.entry))(
                        std::ptr::null(),
                        table.as_ptr(),
                    )
                };
            }
        }
    }
}

/// Runs `body` on a copy of `input` and a zeroed output, in every configuration.
fn check<T: bytemuck::Pod + PartialEq + std::fmt::Debug, I: bytemuck::Pod>(
    input: &[I],
    expected: &[T],
    body: impl for<'b> Fn(&'b Builder<'b>, V<'b>, V<'b>),
) {
    check_in(configurations(), input, expected, body);
}

fn check_in<T: bytemuck::Pod + PartialEq + std::fmt::Debug, I: bytemuck::Pod>(
    configurations: impl Iterator<Item = Configuration>,
    input: &[I],
    expected: &[T],
    body: impl for<'b> Fn(&'b Builder<'b>, V<'b>, V<'b>),
) {
    for configuration in configurations {
        let image = &configuration.compile(2, |b, pointers| body(b, pointers[0], pointers[1]));
        let mut calls = [Call {
            image,
            buffers: vec![bytemuck::cast_slice(input).into(), vec![0; size_of_val(expected)]],
            status: 0,
        }];
        // SAFETY: each test's kernel stays within its input and its expected output.
        unsafe { configuration.run(&mut calls) };
        let output =
            Vec::from_iter(calls[0].buffers[1].chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>));
        assert!(
            output == expected || !configuration.runs(),
            "{configuration:?} gives {output:?}, not {expected:?}"
        );
    }
}
