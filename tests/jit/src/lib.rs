//! Runs vector IR in this process, for the tests of crates that emit it. Failures panic.

mod bochs;
mod disassembly;
mod route;
mod unsupported;

pub use bochs::{Call, run_with_avx512};
pub use disassembly::check_encodings;
pub use route::Route;
pub use unsupported::{avx2, avx512, neon, sse2};
use wootz_runtime::Code;
pub use wootz_vir::Isa;
use wootz_vir::{Builder, Effort, FunctionId, Job, Machine, ModuleBuilder, Scalar, V};

/// Every instruction set, whether or not this processor runs it.
pub const ALL_ISAS: [Isa; 4] = [Isa::Sse2, Isa::Avx2, Isa::Avx512, Isa::Neon];

/// Compiled jobs, to be run one after another on the calling thread.
pub struct Jit {
    isa: Isa,
    code: Code,
    entry: usize,
    jobs: Vec<Job>,
}

impl Jit {
    /// Compiles as a program would be, but for any instruction set.
    pub fn new(module: ModuleBuilder, jobs: &[Job]) -> Self {
        let entry = dispatcher(&module, jobs);
        let module = module.finish();
        let image = Route::usual(module.machine).compile(&module, entry);
        let code = Code::new(&image.bytes).expect("the image can be mapped");
        Self { isa: module.machine.isa, code, entry: image.entry, jobs: jobs.to_vec() }
    }

    /// Compiles one function of `count` pointers.
    pub fn kernel(
        isa: Isa,
        effort: Effort,
        count: usize,
        body: impl for<'b> FnOnce(&'b Builder<'b>, &[V<'b>]),
    ) -> Self {
        let module = ModuleBuilder::new(Machine::of(isa));
        let task = module.define("kernel", effort, &Job::PARAMETERS, |b, parameters| {
            let pointer = |index| parameters[0].offset(8 * index as i64).load(Scalar::Ptr);
            body(b, &(0..count).map(pointer).collect::<Vec<_>>());
            Vec::new()
        });
        Self::new(module, &[Job { task, chunks: 1 }])
    }

    /// Whether this processor runs the code.
    pub fn runs_here(&self) -> bool {
        Isa::available().contains(&self.isa)
    }

    /// Runs each job's chunks in order, as worker 0.
    ///
    /// # Safety
    /// The jobs must touch only memory that `arguments` lets them.
    pub unsafe fn run(&self, arguments: &[*mut u8]) {
        for (index, job) in self.jobs.iter().enumerate() {
            // SAFETY: the caller vouches for the arguments.
            (0..job.chunks).for_each(|chunk| unsafe { self.task(index)(arguments.as_ptr(), chunk, 0) });
        }
    }

    /// The task of job number `index`, for tests that hand out chunks themselves. It lives as long as `self`.
    pub fn task(&self, index: usize) -> Task {
        assert!(self.runs_here(), "this processor does not run {:?}", self.isa);
        assert!(index < self.jobs.len(), "there is no job {index}");
        // SAFETY: the entry is `dispatcher`'s function, which has this signature and touches no memory.
        unsafe {
            std::mem::transmute::<*const u8, extern "C" fn(usize) -> Task>(self.code.address(self.entry))(
                index,
            )
        }
    }
}

pub type Task = unsafe extern "C" fn(arguments: *const *mut u8, chunk: usize, worker: usize);

/// A function from a job's number to the address of its task.
fn dispatcher(module: &ModuleBuilder, jobs: &[Job]) -> FunctionId {
    module.define("task_address", Effort::Quick, &[Scalar::I64.into()], |b, index| {
        let choose = |other, (job, number): (&Job, i64)| {
            index[0].eq(number).select(b.function_address(job.task), other)
        };
        vec![jobs.iter().zip(0..).fold(b.bits(Scalar::Ptr, 0), choose)]
    })
}
