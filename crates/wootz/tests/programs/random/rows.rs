//! Whatever says that its rows are independent must keep them so: a change to one row reaches no other.

use wootz_interpret::{NoHost, evaluate};
use wootz_ir::analysis::{RowAxes, RowAxis};
use wootz_ir::{Builder, Function, Literal, Node, Tensor};

use super::{RandomProgram, effects, scope, search};

#[test]
fn a_change_to_one_row_reaches_no_other() {
    let checked = std::cell::Cell::new(0);
    search(
        300,
        20_000,
        |seed| scope::generate(seed, 400, scope::STEPS),
        |program| {
            let values = all_values(program);
            let (function, mut axes) = (&program.function, RowAxes::default());
            for node in function.nodes() {
                let operands =
                    Vec::from_iter(node.operands.iter().map(|operand| values[operand.index()].clone()));
                for axis in axes.of(function, node).iter().filter(|axis| axis.extent > 1) {
                    let [plain, changed] = [false, true]
                        .map(|is_changed| later_rows(function, node, axis, &operands, is_changed));
                    if plain != changed {
                        return Err(format!("{:?} mixes the rows of {axis:?}", node.op));
                    }
                    checked.set(checked.get() + usize::from(node.op.is_control_flow()));
                }
            }
            Ok(())
        },
    );
    assert!(checked.get() > 0, "no loop, branch or call had rows");
}

fn all_values(program: &RandomProgram) -> Vec<Literal> {
    let (old, values) = (&program.function, Vec::from_iter(program.function.values()));
    let showing = Builder::try_function("all", &old.types(old.parameters()), |builder, parameters| {
        old.replay_for(&values, parameters.iter().copied(), |node, x| builder.apply_many(node.op.clone(), x))
    });
    evaluate(&showing.unwrap(), &program.arguments, &mut effects::Record::default()).unwrap()
}

/// All but the first row of each result that is used, where the operands' first rows may be replaced by their last.
fn later_rows(
    function: &Function,
    node: &Node,
    axis: &RowAxis,
    operands: &[Literal],
    is_changed: bool,
) -> Option<Vec<Literal>> {
    fn rest(x: Tensor, along: usize) -> Tensor {
        x.slice_axis(along, 1..x.size(along))
    }
    let cut = Builder::try_function("rows", &function.types(&node.operands), |builder, x| {
        let mut x = x.to_vec();
        for (x, along) in x.iter_mut().zip(&axis.operands).filter(|_| is_changed) {
            if let &Some(along) = along {
                *x = builder.concatenate(
                    &[x.slice_axis(along, axis.extent - 1..axis.extent), rest(*x, along)],
                    along,
                );
            }
        }
        let results = builder.apply_many(node.op.clone(), &x)?.into_iter().zip(&axis.results);
        let uses = function.use_counts();
        let results = results
            .zip(&node.results)
            .filter_map(|(pair, result)| (uses[result.index()] > 0).then_some(pair));
        Ok(results.map(|(result, along)| along.map_or(result, |along| rest(result, along))).collect())
    });
    evaluate(&cut.unwrap(), operands, &mut NoHost).ok()
}
