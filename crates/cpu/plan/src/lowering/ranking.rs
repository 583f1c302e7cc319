//! Finds out whether a combiner that chooses between its two sides may meet the elements in any order.
//!
//! Vector lanes and chunks each see some of the elements, so their results are merged out of order. That suits a
//! maximum, but not "the first of equals" or "the first NaN". A combiner that only compares and selects depends
//! on nothing but how its operands rank, so trying it on every ranking of three elements settles the matter.

use rustc_hash::FxHashMap;
use wootz_ir::{BinaryOp, Builder, Computation, Direction, ElementType, Op, Tensor, UnaryOp};

/// A combiner with more rankings than this is not tried, and keeps its order.
const MOST_RANKINGS: usize = 4096;

/// An element as a number whose digits, one for each of a reduction's operands, pick from [`RANKS`].
type Element = usize;
const RANKS: [f64; 4] = [0.0, 1.0, 2.0, f64::NAN];

/// A function that merges parts of a reduction in any order, and gives what `combiner` gives in order.
///
/// Operand `position`, if any, holds each element's place in that order, and the initial value's is not after
/// the first. What compares equal counts as the same, so the sign of a zero may differ.
pub(crate) fn merger(combiner: &Computation, position: Option<usize>) -> Option<Computation> {
    if !only_ranks(combiner) {
        return None;
    }
    let triples = triples(combiner, position)?;
    let mut combine = remembering(combiner.clone());
    let mut merges_alike = |merger: &Computation| {
        let mut merge = remembering(merger.clone());
        triples.iter().all(|&[x, y, z]| {
            let first_two = combine(x, y);
            let in_order = combine(first_two, z);
            [[x, y, z], [x, z, y], [y, z, x]].into_iter().all(|[a, b, c]| {
                let pair = merge(a, b);
                pair == merge(b, a) && merge(pair, c) == in_order
            })
        })
    };
    if merges_alike(combiner) {
        return Some(combiner.clone());
    }
    earlier_first(combiner, position?).filter(merges_alike)
}

/// `combiner`, with the side that has the earlier position on the left.
fn earlier_first(combiner: &Computation, position: usize) -> Option<Computation> {
    let builder = Builder::new(combiner.name());
    let sides =
        Vec::from_iter(combiner.types(combiner.parameters()).into_iter().map(|ty| builder.parameter(ty)));
    let (left, right) = sides.split_at(combiner.results().len());
    let is_swapped = right[position].lt(left[position]);
    let swapped = right.iter().chain(left);
    let sorted = swapped.zip(&sides).map(|(&other, &own)| is_swapped.select(other, own)).map(Tensor::value);
    let results = builder.inline(combiner, &Vec::from_iter(sorted)).ok()?;
    builder.finish(&results).ok()
}

/// Whether each number is only compared with, or chosen in place of, another of the same operand.
fn only_ranks(combiner: &Computation) -> bool {
    use BinaryOp::{And, Maximum, Minimum, Or, Xor};
    let is_boolean = |value| combiner.ty(value).element == ElementType::Bool;
    let mut origins = vec![None; combiner.value_count()];
    for (index, &parameter) in combiner.parameters().iter().enumerate() {
        origins[parameter.index()] = (!is_boolean(parameter)).then_some(index % combiner.results().len());
    }
    combiner.nodes().iter().all(|node| match (&node.op, &node.operands[..]) {
        (Op::Constant(_) | Op::Unary(UnaryOp::Not) | Op::Binary(And | Or | Xor), _) => {
            is_boolean(node.results[0])
        }
        (Op::Compare { total_order: false, .. } | Op::Select | Op::Binary(Maximum | Minimum), [.., a, b]) => {
            origins[node.results[0].index()] = origins[a.index()].filter(|_| !is_boolean(node.results[0]));
            origins[a.index()] == origins[b.index()]
        }
        _ => false,
    })
}

/// Three elements in every ranking that they can have.
fn triples(combiner: &Computation, position: Option<usize>) -> Option<Vec<[Element; 3]>> {
    let mut triples = vec![[0; 3]];
    for (operand, &result) in combiner.results().iter().enumerate().rev() {
        let count: usize = match combiner.ty(result).element {
            ElementType::Bool => 2,
            element if element.is_float() => 4,
            _ => 3,
        };
        let rankings = if position == Some(operand) {
            // The initial value may share the first element's position.
            vec![[0, 1, 2], [0, 0, 1]]
        } else {
            Vec::from_iter((0..count.pow(3)).map(|n| [n / count / count, n / count % count, n % count]))
        };
        if triples.len() * rankings.len() > MOST_RANKINGS {
            return None;
        }
        let extended = |triple: &[Element; 3], digits: &[usize; 3]| {
            [0, 1, 2].map(|at| triple[at] * RANKS.len() + digits[at])
        };
        triples = triples
            .iter()
            .flat_map(|triple| rankings.iter().map(|digits| extended(triple, digits)))
            .collect();
    }
    Some(triples)
}

fn remembering(function: Computation) -> impl FnMut(Element, Element) -> Element {
    let mut known = FxHashMap::default();
    move |left, right| *known.entry([left, right]).or_insert_with(|| evaluate(&function, [left, right]))
}

/// Runs a function that [`only_ranks`]. Booleans are 0 and 1.
fn evaluate(function: &Computation, sides: [Element; 2]) -> Element {
    let mut values = vec![0.0; function.value_count()];
    for (parameters, mut side) in function.parameters().chunks(function.results().len()).zip(sides) {
        for parameter in parameters {
            (values[parameter.index()], side) = (RANKS[side % RANKS.len()], side / RANKS.len());
        }
    }
    for node in function.nodes() {
        let x = |operand: usize| values[node.operands[operand].index()];
        values[node.results[0].index()] = match &node.op {
            Op::Constant(literal) => literal.bits_at(0) as f64,
            Op::Unary(UnaryOp::Not) => 1.0 - x(0),
            Op::Binary(_) if x(0).is_nan() || x(1).is_nan() => f64::NAN,
            Op::Binary(BinaryOp::And | BinaryOp::Minimum) => x(0).min(x(1)),
            Op::Binary(BinaryOp::Or | BinaryOp::Maximum) => x(0).max(x(1)),
            Op::Binary(BinaryOp::Xor) => f64::from(x(0) != x(1)),
            Op::Select => x(if x(0) == 1.0 { 1 } else { 2 }),
            Op::Compare { direction, .. } => f64::from(match direction {
                Direction::Eq => x(0) == x(1),
                Direction::Ne => x(0) != x(1),
                Direction::Lt => x(0) < x(1),
                Direction::Le => x(0) <= x(1),
                Direction::Gt => x(0) > x(1),
                Direction::Ge => x(0) >= x(1),
            }),
            op => unreachable!("{op:?} does more than rank"),
        };
    }
    let digit = |rank: f64| if rank.is_nan() { RANKS.len() - 1 } else { rank as usize };
    function
        .results()
        .iter()
        .rfold(0, |element, result| element * RANKS.len() + digit(values[result.index()]))
}

#[cfg(test)]
mod tests {
    use wootz_ir::ElementType::{F32, I32};

    use super::*;

    /// A combiner of a value and a position, which keeps the left side if `stays` holds.
    fn choosing(element: ElementType, stays: impl for<'b> Fn(&[Tensor<'b>]) -> Tensor<'b>) -> Computation {
        let choose = |x: &[Tensor<'_>]| stays(x).value();
        Builder::scalar_function("choose", &[element, I32].repeat(2), |builder, x| {
            let stays = builder.tensor(choose(x));
            vec![stays.select(x[0], x[2]), stays.select(x[1], x[3])]
        })
        .unwrap()
    }

    #[test]
    fn a_combiner_that_breaks_its_own_ties_merges_as_it_is() {
        let combiner = choosing(I32, |x| x[0].gt(x[2]) | (x[0].eq(x[2]) & x[1].lt(x[3])));
        assert_eq!(merger(&combiner, None), Some(combiner));
    }

    #[test]
    fn one_that_favours_a_side_needs_positions() {
        let first_nan = choosing(F32, |x| x[0].gt(x[2]) | x[0].ne(x[0]) | (x[0].eq(x[2]) & x[1].lt(x[3])));
        for combiner in [first_nan, choosing(I32, |x| x[0].ge(x[2])), choosing(I32, |x| x[0].gt(x[2]))] {
            assert_eq!(merger(&combiner, None), None);
            assert!(merger(&combiner, Some(1)).is_some_and(|merger| merger != combiner));
        }
    }

    #[test]
    fn one_that_a_nan_resets_keeps_its_order() {
        assert_eq!(merger(&choosing(F32, |x| x[0].ge(x[2])), Some(1)), None);
    }
}
