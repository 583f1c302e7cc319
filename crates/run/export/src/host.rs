//! What a library does for each of its program's host calls.

use std::sync::Arc;

use wootz_abi::Status;
use wootz_ir::{CustomCall, Failure, Op, TensorType};
use wootz_plan::HostCall;

use crate::{Options, Result, located, names};

/// How the names start of the custom calls that jaxlib itself defines.
const JAXLIB_TARGETS: &[&str] =
    &["lapack_", "blas_", "ducc_", "dynamic_ducc_", "cpu_csr_", "tridiagonal_solve_"];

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
    /// Adds to `failures` what the site's status means, if it has one of its own.
    pub fn new(call: &HostCall, options: &Options, failures: &mut Vec<String>) -> Result<Self> {
        let refuse = |message: String| Err(Failure::unsupported(message).at(&call.location));
        let action = match &call.op {
            Op::Infeed { .. } => Action::Infeed,
            Op::Outfeed => Action::Outfeed,
            Op::CustomCall(op) => match op.target.as_str() {
                target if is_callback(target) && options.callbacks_fail => {
                    let status = Status::CheckFailed(failures.len() as u32);
                    failures.push(located(&call.location, "the program reached a Python callback"));
                    Action::Fail(status)
                }
                target if is_callback(target) => {
                    return refuse(
                        "a library cannot call back into Python; if this callback only reports errors, \
                         choose `fail` for callbacks, and a run that reaches it returns a status"
                            .into(),
                    );
                }
                target if JAXLIB_TARGETS.iter().any(|start| target.starts_with(start)) => {
                    return refuse(format!(
                        "`{target}` is a function of jaxlib, which a library must do without"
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
