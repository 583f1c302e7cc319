//! What a library does for each of its program's host calls.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wootz_abi::Status;
use wootz_ir::{CustomCall, Failure, Location, Op, TensorType};
use wootz_plan::HostCall;

use crate::{Options, Result, located, names};

/// How the names start of the custom calls that jaxlib itself defines.
const JAXLIB_TARGETS: &[&str] =
    &["lapack_", "blas_", "ducc_", "dynamic_ducc_", "cpu_csr_", "tridiagonal_solve_"];

/// What users call the functions that come to those, by a part of the target's name.
const JAXLIB_FUNCTIONS: &[(&str, &str)] = &[
    ("geev", "`jnp.linalg.eig`, which `eigvals`, `jnp.roots` and `jnp.poly` use too,"),
    ("gees", "`jax.scipy.linalg.schur`, which `sqrtm` and `funm` use too,"),
    ("gehrd", "`jax.scipy.linalg.hessenberg`"),
    ("sytrd", "`jax.lax.linalg.tridiagonal`"),
    ("hetrd", "`jax.lax.linalg.tridiagonal`"),
    ("geqp3", "`jax.scipy.linalg.qr` with pivoting"),
    ("gtsv", "`jax.lax.linalg.tridiagonal_solve`"),
    ("tridiagonal_solve", "`jax.lax.linalg.tridiagonal_solve`"),
    ("csr", "a product with a `jax.experimental.sparse.BCSR` matrix"),
];

/// What the statuses from the first check's on mean. Equal messages share one, in whichever programs they are.
#[derive(Default)]
pub struct Messages {
    pub texts: Vec<String>,
    positions: FxHashMap<String, u32>,
}

impl Messages {
    pub fn status(&mut self, location: &Location, message: &str) -> Status {
        Status::CheckFailed(*self.positions.entry(located(location, message)).or_insert_with_key(|text| {
            self.texts.push(text.clone());
            self.texts.len() as u32 - 1
        }))
    }
}

pub struct HostSite {
    pub action: Action,
    pub operands: Vec<TensorType>,
    pub results: Vec<TensorType>,
}

pub enum Action {
    Infeed,
    Outfeed,
    /// Calls the C function of the target's name.
    Call(Arc<CustomCall>),
    /// Ends the run.
    Fail(Status),
}

impl HostSite {
    /// Adds to `messages` what the site's status means, if it has one of its own.
    pub fn new(call: &HostCall, options: &Options, messages: &mut Messages) -> Result<Self> {
        let refuse = |message: String| Err(Failure::unsupported(message).at(&call.location));
        let action = match &call.op {
            Op::Infeed { .. } => Action::Infeed,
            Op::Outfeed => Action::Outfeed,
            Op::CustomCall(op) => match op.target.as_str() {
                target if is_callback(target) && options.callbacks_fail => {
                    Action::Fail(messages.status(&call.location, "the program reached a Python callback"))
                }
                target if is_callback(target) => {
                    return refuse(
                        "a library cannot call back into Python; if this callback only reports errors, \
                         choose `fail` for callbacks, and a run that reaches it returns a status"
                            .into(),
                    );
                }
                target if JAXLIB_TARGETS.iter().any(|start| target.starts_with(start)) => {
                    let known = JAXLIB_FUNCTIONS.iter().find(|(part, _)| target.contains(part));
                    let function = known.map_or(format!("`{target}`"), |&(_, function)| function.into());
                    return refuse(format!(
                        "{function} needs jaxlib as it runs, and a library must do without that"
                    ));
                }
                target if !names::is_identifier(target) => {
                    return refuse(format!(
                        "the custom call {target:?} cannot be linked: C has no such name"
                    ));
                }
                target if options.names.is_own(target) => {
                    return refuse(format!(
                        "the custom call `{target}` has a name that the library itself defines"
                    ));
                }
                _ => Action::Call(op.clone()),
            },
            op => unreachable!("{op:?} is no host call"),
        };
        Ok(Self { action, operands: call.operands.clone(), results: call.results.clone() })
    }

    pub fn target(&self) -> Option<&str> {
        if let Action::Call(op) = &self.action { Some(&op.target) } else { None }
    }
}

fn is_callback(target: &str) -> bool {
    target.starts_with("xla_") && target.contains("_python_") && target.contains("_callback")
}
