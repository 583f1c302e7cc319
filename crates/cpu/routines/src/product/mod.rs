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
//! | `driver`, `staging` | the jobs: the loops over blocks, and the pass that finishes a staged output |

mod axis;
mod blocking;
mod cut;
mod driver;
mod form;
mod staging;
mod table;
mod tile;
mod transfer;

use wootz_vir::{Job, Machine, ModuleBuilder, Scalar};

pub use axis::Axis;
use blocking::Blocking;
use form::ProductForm;
use staging::Staging;
pub(crate) use tile::Tile;

use crate::sharing::Sharing;

/// `out[Σ i·out] = Σ lhs[Σ i·lhs] · rhs[Σ i·rhs]`, with one index `i` for each axis.
///
/// The axes that are not summed must reach each element of the output exactly once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Contraction {
    /// `F32` or `F64`.
    pub scalar: Scalar,
    pub axes: Vec<Axis>,
}

/// How one contraction is computed. It depends on the shapes and the target alone.
#[derive(Clone, Debug)]
pub struct BlockedProduct {
    form: ProductForm,
    blocking: Blocking,
    staging: Option<Staging>,
}

/// `None` if register tiles gain nothing over a plain vectorised loop nest: for matrix-vector
/// products, very short sums and tiny matrices.
pub fn schedule(contraction: &Contraction, machine: Machine) -> Option<BlockedProduct> {
    let mut form = ProductForm::choose(contraction, machine)?;
    let division = blocking::divide(&form);
    let staging = (form.staged || division.parts > 1).then(|| Staging::redirect(&mut form, division.parts));
    Some(BlockedProduct { blocking: Blocking::new(&form, division), form, staging })
}

impl BlockedProduct {
    /// Scratch holds the staged output, if there is one.
    pub fn scratch_bytes(&self) -> usize {
        self.staging.as_ref().map_or(0, Staging::bytes)
    }

    /// A workspace holds packed blocks.
    pub fn workspace_bytes(&self) -> usize {
        self.blocking.worker_bytes(&self.form)
    }

    /// The jobs to run, in order. Their arguments are `lhs`, `rhs`, `out`, scratch and the workspaces.
    pub fn emit(&self, module: &ModuleBuilder) -> Vec<Job> {
        let finish = self.staging.iter().map(|staging| staging.emit(module));
        std::iter::once(driver::emit(self, module)).chain(finish).collect()
    }

    pub(crate) fn sharing(&self) -> Sharing {
        self.blocking.sharing
    }
}
