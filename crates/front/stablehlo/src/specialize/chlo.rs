//! Rules for the CHLO ops that the IR has no op for.

use wootz_ir::{Dims, Literal, Op, Tensor, UnaryOp};

use super::elementwise;
use super::rules::Rule;
use super::site::{Outputs, Site};

pub(super) fn find(name: &str) -> Option<Rule> {
    Some(match name.strip_prefix("chlo.")? {
        "top_k" => |site| site.emit(Op::TopK { k: site.get("k")? }),
        "tan" => |site| site.emit(Op::Unary(UnaryOp::Tan)),
        "conj" => |site| site.operands().map(|[x]| vec![x.conj()]),
        "is_inf" => |site| is_infinite(site, Tensor::abs),
        "is_pos_inf" => |site| is_infinite(site, |x| x),
        "is_neg_inf" => |site| is_infinite(site, |x| -x),
        "constant_like" => constant_like,
        "broadcast_compare" => |site| broadcasting(site, elementwise::comparison(site)?),
        "broadcast_select" => |site| broadcasting(site, Op::Select),
        _ => {
            broadcast_binary(name)?;
            |site| {
                broadcasting(
                    site,
                    broadcast_binary(site.name).ok_or_else(|| invalid!("there is no such op"))?,
                )
            }
        }
    })
}

fn broadcast_binary(name: &str) -> Option<Op> {
    let name = name.strip_prefix("chlo.broadcast_")?;
    let op =
        ["stablehlo", "chlo"].iter().find_map(|dialect| elementwise::named(&format!("{dialect}.{name}")));
    op.filter(|op| matches!(op, Op::Binary(_)))
}

/// Whether `magnitude(x)` is positive infinity, which some formats do not have.
fn is_infinite<'b>(site: &Site<'b>, magnitude: fn(Tensor<'b>) -> Tensor<'b>) -> Outputs<'b> {
    let [x] = site.operands()?;
    Ok(vec![!x.is_finite() & magnitude(x).gt(0.0)])
}

fn constant_like<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [x] = site.operands()?;
    Ok(vec![site.builder().constant(site.get::<Literal>("value")?).splat(&x.dims())])
}

/// Broadcasts as NumPy does, unless `broadcast_dimensions` places the operand of lower rank.
fn broadcasting<'b>(site: &Site<'b>, op: Op) -> Outputs<'b> {
    let rank = site.inputs.iter().map(|x| x.rank()).max().unwrap_or(0);
    let placement: Option<Dims> = site.optional("broadcast_dimensions")?;
    let axes_of = |x: Tensor| match &placement {
        Some(axes) if 0 < x.rank() && x.rank() < rank => axes.clone(),
        _ => (rank - x.rank()..rank).collect(),
    };
    let mut dims = Dims::from_elem(1, rank);
    for &x in &site.inputs {
        for (axis, size) in axes_of(x).into_iter().zip(x.dims()) {
            dims.get_mut(axis).filter(|_| size != 1).into_iter().for_each(|slot| *slot = size);
        }
    }
    let stretch = |&x: &Tensor<'b>| if x.dims() == dims { x } else { x.broadcast(&dims, &axes_of(x)) };
    site.emit_on(op, &site.inputs.iter().map(stretch).collect::<Vec<_>>())
}
