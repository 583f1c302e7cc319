//! Prints ops among devices, as those of a program whose partitions are its ranks.

use wootz_ir::{Collective, Groups, Pairs, Route, group_size};

use crate::types::join;

const CHANNEL: &str = "channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>";

/// The op's name and its attributes.
pub(super) fn collective(op: &Collective) -> (&'static str, String) {
    let global = |groups| format!("{}, use_global_device_ids", replica_groups(groups));
    let (name, attributes) = match op {
        Collective::AllReduce { groups, .. } => ("all_reduce", global(groups)),
        Collective::ReduceScatter { groups, axis, .. } => {
            ("reduce_scatter", format!("{}, scatter_dimension = {axis} : i64", global(groups)))
        }
        Collective::AllGather { groups, axis } => {
            ("all_gather", format!("{}, all_gather_dim = {axis} : i64", global(groups)))
        }
        Collective::AllToAll { groups, split_axis, concat_axis } => {
            let axes =
                format!("split_dimension = {split_axis} : i64, concat_dimension = {concat_axis} : i64");
            (
                "all_to_all",
                format!("{}, {axes}, split_count = {} : i64", replica_groups(groups), group_size(groups)),
            )
        }
        Collective::Broadcast { groups } => ("collective_broadcast", replica_groups(groups)),
        Collective::Permute { pairs } => ("collective_permute", source_target_pairs(pairs)),
    };
    (name, format!("{CHANNEL}, {attributes}"))
}

/// For people to read. Nothing reads it back.
pub(super) fn routes(routes: &[Route]) -> String {
    let route = |route: &Route| match route {
        Route::Stack(groups) => format!("{{stack, {}}}", replica_groups(groups)),
        Route::Deal(groups) => format!("{{deal, {}}}", replica_groups(groups)),
        Route::Sum(groups) => format!("{{sum, {}}}", replica_groups(groups)),
        Route::Send(pairs) => format!("{{{}}}", source_target_pairs(pairs)),
    };
    format!("routes = [{}], has_side_effect = true", join(routes.iter().map(route)))
}

fn replica_groups(groups: &Groups) -> String {
    let width = groups.iter().map(|group| group.len()).max().unwrap_or(0);
    let row =
        |group: &[usize]| Vec::from_iter((0..width).map(|at| group.get(at).map_or(-1, |&rank| rank as i64)));
    format!("replica_groups = {}", matrix(groups.iter().map(|group| row(group)).collect(), width))
}

fn source_target_pairs(pairs: &Pairs) -> String {
    let rows = pairs.iter().map(|&(source, target)| vec![source as i64, target as i64]);
    format!("source_target_pairs = {}", matrix(rows.collect(), 2))
}

fn matrix(rows: Vec<Vec<i64>>, width: usize) -> String {
    let elements = if rows.is_empty() { String::new() } else { format!("{rows:?}") };
    format!("dense<{elements}> : tensor<{}x{width}xi64>", rows.len())
}
