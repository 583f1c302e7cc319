//! Matrix products and convolutions, generated in the vector IR.
//!
//! Every contraction is a batch of matrix products whose rows, columns and depth (the summed index)
//! may each run over several strided axes. The routines that do the work know no strides: they walk
//! constant *tables* of offsets. So one micro-kernel serves transposed, sliced, packed and convolved
//! operands alike, and all that a new shape adds to a program is its tables and a few scalar loops.
//!
//! Edges need no masks and no code of their own. A table repeats its last row to fill a tile, and
//! moves its last vector back to end where the columns end, so some results are computed twice.
//!
//! | Module | Decides or emits |
//! | --- | --- |
//! | `form` | which axis is in the vector lanes, the register tile, and what is packed |
//! | `blocking` | the blocks that fit the caches, and the chunks that threads take |
//! | `tile`, `transfer` | the shared routines: the micro-kernel, and the copies that pack and total |
//! | `window` | the room for one block of an operand that is computed, or of sums that an epilogue finishes |
//! | `driver`, `staging`, `mirror` | the jobs: the loops over blocks, and the passes that finish a staged or a symmetric output |

mod axis;
mod blocking;
mod cut;
mod driver;
mod form;
mod mirror;
mod staging;
mod table;
mod tile;
mod transfer;
mod window;

use wootz_vir::{Dot, FunctionId, Job, Machine, ModuleBuilder, Scalar};

pub use axis::Axis;
use blocking::Blocking;
use form::ProductForm;
use mirror::Mirror;
use staging::Staging;
use window::span;
pub use window::{Side, Window, pitches};

use crate::sharing::Sharing;

/// `out[Σ i·out] = Σ lhs[Σ i·lhs] · rhs[Σ i·rhs]`, with one index `i` for each axis.
///
/// The axes that are not summed must reach each element of the output exactly once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Contraction {
    /// That of the sums: `F32`, `F64` or `I32`.
    pub scalar: Scalar,
    pub axes: Vec<Axis>,
    /// If there is one, each element of the operands is a word of several narrow numbers.
    pub dot: Option<Dot>,
    /// The shape of each operand that is computed a [`Window`] at a time. Its strides are sums of its [`pitches`].
    pub computed: [Option<Vec<usize>>; 2],
    /// Whether the sums go to a [`Window`], and not to `out`, whose strides must then be row-major in some order.
    pub has_epilogue: bool,
    /// Whether each matrix of the output is known to equal its transpose.
    pub is_symmetric: bool,
}

impl Contraction {
    /// One whose operands and output are in memory.
    pub fn new(scalar: Scalar, axes: Vec<Axis>) -> Self {
        Self { scalar, axes, dot: None, computed: [None, None], has_epilogue: false, is_symmetric: false }
    }

    /// Whether the output would be symmetric if both operands started at one address.
    pub fn reads_sides_alike(&self) -> bool {
        let mut axes = axis::merged(&self.axes);
        axes.retain(|axis| axis.lhs != axis.rhs);
        matches!(axes[..], [a, b] if a.out != 0 && b.out != 0 && a.lhs * a.rhs == 0 && Axis { out: b.out, ..a } == b.swapped())
    }
}

/// One thing for `lhs`, one for `rhs` and one for `out`, where they have windows.
pub type ForWindows<T> = [Option<T>; 3];

/// How one contraction is computed. It depends on the shapes and the target alone.
#[derive(Clone, Debug)]
pub struct BlockedProduct {
    form: ProductForm,
    blocking: Blocking,
    staging: Option<Staging>,
    mirror: Option<Mirror>,
    /// In the form's order.
    windows: ForWindows<Window>,
    /// Whether the window of `lhs` holds all the terms of its rows, and so serves every block of the depth.
    keeps_lhs: bool,
}

/// `None` if register tiles gain nothing over a plain vectorised loop nest: for matrix-vector
/// products, very short sums and tiny matrices. Also if it has an epilogue, and would be quicker without.
pub fn schedule(contraction: &Contraction, machine: Machine) -> Option<BlockedProduct> {
    let mut form = ProductForm::choose(contraction, machine)?;
    let mirror = Mirror::of(&form).filter(|_| contraction.is_symmetric);
    form.is_halved = mirror.is_some();
    let division = blocking::divide(&form);
    let staging = (form.staged || division.parts > 1).then(|| Staging::redirect(&mut form, division.parts));
    if form.has_epilogue && (staging.is_some() || mirror.is_some()) {
        return None;
    }
    let blocking = Blocking::new(&form, division);
    let mut product =
        BlockedProduct { blocking, form, staging, mirror, windows: [None, None, None], keeps_lhs: false };
    product.open_windows();
    Some(product)
}

impl BlockedProduct {
    /// Makes the windows, and gives the points within a block their strides in those.
    fn open_windows(&mut self) {
        let Self { form, blocking, .. } = self;
        let (machine, scalar) = (form.machine, form.scalar);
        let of_block = |stride: fn(&Axis) -> isize, with_depth: &[Axis]| {
            let longest = [blocking.rows.longest(), blocking.columns.longest()].concat();
            span(&longest, stride) + span(with_depth, stride)
        };
        let window = |side: usize, stride, depth: &[Axis]| {
            Some(Window::of_operand(machine, scalar, form.computed[side].as_ref()?, of_block(stride, depth)))
        };
        let whole = window(0, |axis| axis.lhs, &form.depth)
            .filter(|whole| form.has_halo() && whole.bytes <= machine.cached_bytes());
        self.keeps_lhs = whole.is_some();
        let shortest =
            span(&[blocking.rows.shortest(), blocking.columns.shortest()].concat(), |axis| axis.out);
        let all = [&form.batch[..], &form.rows, &form.columns].concat();
        self.windows = [
            whole.or_else(|| window(0, |axis| axis.lhs, &blocking.depth.longest())),
            window(1, |axis| axis.rhs, &blocking.depth.longest()),
            (form.has_epilogue).then(|| {
                Window::of_output(machine, scalar, &all, [of_block(|axis| axis.out, &[]), shortest])
            }),
        ];

        let local =
            |at: usize, stride| self.windows[at].as_ref().map_or(stride, |window| window.local(stride));
        let restride = |axis: &mut Axis| {
            *axis =
                Axis { lhs: local(0, axis.lhs), rhs: local(1, axis.rhs), out: local(2, axis.out), ..*axis }
        };
        [&mut blocking.rows, &mut blocking.columns, &mut blocking.depth]
            .into_iter()
            .for_each(|cut| cut.restride(restride));
        if self.keeps_lhs {
            blocking.depth.restride_across(|axis| axis.lhs = local(0, axis.lhs));
        }
        form.restride(restride);
    }

    /// In the contraction's order.
    pub fn windows(&self) -> ForWindows<&Window> {
        self.form.ordered(self.windows.each_ref().map(Option::as_ref))
    }

    /// Scratch holds the staged output, if there is one.
    pub fn scratch_bytes(&self) -> usize {
        self.staging.as_ref().map_or(0, Staging::bytes)
    }

    /// A workspace holds packed blocks, the operands' windows, and a window for each block of sums that is under way.
    pub fn workspace_bytes(&self) -> usize {
        let sums = self.windows[2].as_ref().map_or(0, |window| window.bytes);
        self.window_offset(2) + self.blocking.open_blocks() * sums
    }

    fn window_offset(&self, window: usize) -> usize {
        let earlier = self.windows[..window].iter().flatten().map(|window| window.bytes);
        self.blocking.worker_bytes(&self.form) + earlier.sum::<usize>()
    }

    /// The jobs to run, in order. Their arguments are `lhs`, `rhs`, `out`, scratch and the workspaces.
    pub fn emit(&self, module: &ModuleBuilder, functions: ForWindows<FunctionId>) -> Vec<Job> {
        let multiply = driver::emit(self, module, self.form.ordered(functions));
        let staging = self.staging.iter().map(|staging| staging.emit(module));
        let mirror = self.mirror.iter().map(|mirror| mirror.emit(module));
        std::iter::once(multiply).chain(staging).chain(mirror).collect()
    }

    pub(crate) fn is_halved(&self) -> bool {
        self.mirror.is_some()
    }

    pub(crate) fn sharing(&self) -> Sharing {
        self.blocking.sharing
    }
}
