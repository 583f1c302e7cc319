//! Runs contractions in buffers that lie against inaccessible pages.

use std::ops::Range;

use fastrand::Rng;
use memmap2::MmapMut;
use wootz_abi::MOST_WORKERS;
use wootz_jit::Jit;
use wootz_routines::product::{Axis, BlockedProduct, Contraction, schedule};
use wootz_vir::{Job, Machine, ModuleBuilder, Scalar};

/// A multiple of every page size.
const GUARD: usize = 64 << 10;
/// A NaN in both float types, so that reading what was never written shows.
const POISON: u8 = 0xff;

struct Guarded {
    map: MmapMut,
    used: Range<usize>,
}

impl Guarded {
    fn new(bytes: usize, at_end: bool) -> Self {
        let room = bytes.next_multiple_of(GUARD);
        let mut map = MmapMut::map_anon(room + 2 * GUARD).unwrap();
        map[GUARD..GUARD + room].fill(POISON);
        for start in [0, GUARD + room] {
            // SAFETY: the pages are the map's own, and are never touched again.
            let status =
                unsafe { libc::mprotect(map.as_mut_ptr().add(start).cast(), GUARD, libc::PROT_NONE) };
            assert_eq!(status, 0);
        }
        let start = GUARD + if at_end { room - bytes } else { 0 };
        Self { map, used: start..start + bytes }
    }

    fn bytes(&mut self) -> &mut [u8] {
        &mut self.map[self.used.clone()]
    }
}

/// The values of one array, and the position among them of the element whose indices are all zero.
#[derive(Clone)]
struct Array {
    values: Vec<f64>,
    origin: isize,
}

impl Array {
    fn new(axes: &[Axis], stride: fn(&Axis) -> isize, value: impl FnMut() -> f64) -> Self {
        let reaches = axes.iter().map(|axis| stride(axis) * (axis.extent as isize - 1));
        let count = reaches.clone().map(isize::unsigned_abs).sum::<usize>() + 1;
        Self {
            values: std::iter::repeat_with(value).take(count).collect(),
            origin: reaches.map(|reach| -reach.min(0)).sum(),
        }
    }

    fn encoded(&self, scalar: Scalar) -> Vec<u8> {
        match scalar {
            Scalar::F32 => self.values.iter().flat_map(|&value| (value as f32).to_ne_bytes()).collect(),
            _ => bytemuck::cast_slice(&self.values).to_vec(),
        }
    }
}

/// Operands and the result that a plain sum in `f64` gives.
struct Case {
    scalar: Scalar,
    arrays: [Array; 3],
}

impl Case {
    fn new(
        Contraction { scalar, axes, is_symmetric, .. }: &Contraction,
        mut value: impl FnMut() -> f64,
    ) -> Self {
        fn add(axes: &[Axis], [l, r, o]: [isize; 3], lhs: &[f64], rhs: &[f64], out: &mut [f64]) {
            let Some((axis, inner)) = axes.split_first() else {
                return out[o as usize] += lhs[l as usize] * rhs[r as usize];
            };
            for i in 0..axis.extent as isize {
                add(inner, [l + i * axis.lhs, r + i * axis.rhs, o + i * axis.out], lhs, rhs, out);
            }
        }
        let lhs = Array::new(axes, |axis| axis.lhs, &mut value);
        let rhs = if *is_symmetric { lhs.clone() } else { Array::new(axes, |axis| axis.rhs, &mut value) };
        let mut out = Array::new(axes, |axis| axis.out, || 0.0);
        add(axes, [lhs.origin, rhs.origin, out.origin], &lhs.values, &rhs.values, &mut out.values);
        Self { scalar: *scalar, arrays: [lhs, rhs, out] }
    }

    /// Runs the chunks in a random order on random workers, and returns the output.
    fn run(
        &self,
        jit: &Jit,
        jobs: &[Job],
        numbers: Range<usize>,
        schedule: &BlockedProduct,
        at_end: bool,
    ) -> Vec<f64> {
        let size = self.scalar.bytes();
        let mut buffers = self.arrays.each_ref().map(|array| Guarded::new(array.values.len() * size, at_end));
        for (buffer, array) in buffers.iter_mut().zip(&self.arrays).take(2) {
            buffer.bytes().copy_from_slice(&array.encoded(self.scalar));
        }
        let mut scratch = Guarded::new(schedule.scratch_bytes(), at_end);
        let mut workspaces =
            Guarded::new(jobs[numbers.start].chunks.min(MOST_WORKERS) * schedule.workspace_bytes(), at_end);
        let origin = |(buffer, array): (&mut Guarded, &Array)| {
            buffer.bytes().as_mut_ptr().wrapping_add(array.origin as usize * size)
        };
        let mut arguments: Vec<_> = buffers.iter_mut().zip(&self.arrays).map(origin).collect();
        arguments.extend([&mut scratch, &mut workspaces].map(|buffer| buffer.bytes().as_mut_ptr()));

        let mut rng = Rng::with_seed(at_end.into());
        for number in numbers {
            let mut chunks: Vec<_> = (0..jobs[number].chunks).collect();
            rng.shuffle(&mut chunks);
            for &chunk in &chunks {
                let worker = rng.usize(..chunks.len().min(MOST_WORKERS));
                // SAFETY: each buffer spans what its strides reach, and scratch has the size asked for.
                unsafe { jit.task(number)(arguments.as_ptr(), chunk, worker) };
            }
        }
        match self.scalar {
            Scalar::F32 => {
                bytemuck::cast_slice::<_, f32>(buffers[2].bytes()).iter().map(|&x| x.into()).collect()
            }
            _ => bytemuck::cast_slice(buffers[2].bytes()).to_vec(),
        }
    }
}

/// Checks those of `contractions` that are scheduled, which must be most, for every machine.
/// The operands are small integers, so every order of summation is exact.
pub fn check(contractions: &[Contraction]) {
    let mut rng = Rng::with_seed(0);
    let cases: Vec<_> =
        contractions.iter().map(|contraction| Case::new(contraction, || rng.i8(-9..=9).into())).collect();
    for machine in crate::machines::runnable() {
        let module = ModuleBuilder::new(machine);
        let (mut jobs, mut scheduled) = (Vec::new(), Vec::new());
        for (contraction, case) in contractions.iter().zip(&cases) {
            if let Some(schedule) = schedule(contraction, machine) {
                let first = jobs.len();
                jobs.extend(schedule.emit(&module, [None; 3]));
                scheduled.push((contraction, case, schedule, first..jobs.len()));
            }
        }
        assert!(
            2 * scheduled.len() > cases.len(),
            "only {} of {} are scheduled",
            scheduled.len(),
            cases.len()
        );
        let jit = Jit::new(module, &jobs);
        for (contraction, case, schedule, numbers) in scheduled {
            for at_end in [false, true] {
                let found = case.run(&jit, &jobs, numbers.clone(), &schedule, at_end);
                assert!(found == case.arrays[2].values, "{contraction:?}\n{schedule:?}");
            }
        }
    }
}

/// The greatest relative error with positive operands, whose rounding errors do not cancel.
pub fn worst_error(contraction: &Contraction) -> f64 {
    let mut rng = Rng::with_seed(0);
    let case = Case::new(contraction, || rng.f32().into());
    let module = ModuleBuilder::new(Machine::host());
    let schedule = schedule(contraction, module.machine()).unwrap();
    let jobs = schedule.emit(&module, [None; 3]);
    let found = case.run(&Jit::new(module, &jobs), &jobs, 0..jobs.len(), &schedule, true);
    let errors = found.iter().zip(&case.arrays[2].values).map(|(found, exact)| (found / exact - 1.0).abs());
    errors.max_by(f64::total_cmp).unwrap()
}
