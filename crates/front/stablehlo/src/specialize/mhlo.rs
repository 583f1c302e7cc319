//! Rules for the ops that XLA leaves in a partitioned program because StableHLO has none like them.

use wootz_ir::Op;

use super::elementwise;
use super::rules::{Rule, identity};
use super::site::{Outputs, Site, parameters_like};

pub(super) fn find(name: &str) -> Option<Rule> {
    Some(match name.strip_prefix("mhlo.")? {
        "copy" | "domain" => identity,
        "add_dependency" => |site| site.trailing().map(|(values, [_token])| values.to_vec()),
        "fusion" => fusion,
        "topk" => |site| match site.optional("largest")? {
            Some(false) => Err(unsupported!("only the largest elements can be asked for")),
            _ => site.emit(Op::TopK { k: site.get("k")? }),
        },
        _ => {
            like_chlo(name)?;
            |site| site.emit(like_chlo(site.name).ok_or_else(|| invalid!("there is no such op"))?)
        }
    })
}

fn like_chlo(name: &str) -> Option<Op> {
    elementwise::named(&name.replacen("mhlo.", "chlo.", 1))
}

/// Its region is copied in, since we fuse for ourselves.
fn fusion<'b>(site: &Site<'b>) -> Outputs<'b> {
    let body =
        site.region("fused", &site.op.regions[0], &parameters_like(&site.inputs), &Default::default())?;
    let arguments = Vec::from_iter(site.inputs.iter().map(|x| x.value()));
    Ok(site
        .builder()
        .inline(&body, &arguments)?
        .into_iter()
        .map(|value| site.builder().tensor(value))
        .collect())
}
