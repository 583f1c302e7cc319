//! Cuts a function into pieces of work, merges those that can share loops, and orders the groups.

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::{Definition, Op, Value};

use crate::Role;
use crate::block::Boundary;
use crate::graph::Graph;
use crate::placement::{Placement, Placements, keeps_index};
use crate::reduction::Fold;
use crate::setting::Setting;
use crate::uses::overwritten;

/// A larger group would touch more streams than registers and prefetchers can follow.
const MAX_SIBLINGS: usize = 24;
/// Most of the values that join their users are never stored, so there may be more of them.
const MAX_PIECES: usize = 96;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    pub node: usize,
    pub work: Work,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Work {
    /// Computes every element of a value by its formula.
    Value(Value),
    /// Writes one operand of a concatenation, which starts at `start` on its axis.
    Part {
        operand: usize,
        start: usize,
    },
    /// Writes the update of a `DynamicUpdateSlice`.
    Update,
    Fold,
    Scan,
    Scatter,
    /// Control flow, a host call or a routine.
    Opaque,
}

/// The axes that a piece loops over, outermost first. One without a role can take any.
pub(crate) type Space = Vec<(usize, Option<Role>)>;

#[derive(Default)]
pub(crate) struct Group {
    /// In program order.
    pub pieces: Vec<Piece>,
    /// `None` for straight-line code and for opaque work.
    pub space: Option<Space>,
}

pub(crate) struct Fusion {
    /// In the order in which they run.
    pub groups: Vec<Group>,
    /// Values that only their own group reads, and that are therefore never stored.
    pub transient: FxHashSet<Value>,
}

/// A piece that reads a value, and whether it reads only the position that it is at.
type Reader = (usize, bool);

pub(crate) fn fuse(placements: &Placements, boundary: &Boundary, setting: Setting) -> Fusion {
    let function = placements.function;
    let mut pieces = Vec::from_iter((0..function.nodes().len()).flat_map(|node| pieces_of(placements, node)));
    pieces.sort_by_cached_key(|&piece| turn_of(placements, piece));
    let mut graph = Graph::default();
    let mut writers: FxHashMap<Value, Vec<usize>> = FxHashMap::default();
    let mut readers: Vec<Vec<Reader>> = vec![Vec::new(); function.value_count()];
    let mut viewers: Vec<Vec<Reader>> = readers.clone();
    let (mut candidates, mut last_effect) = (Vec::new(), None);
    for &piece in &pieces {
        let id = graph.add_vertex();
        let Sources { stored, views } = sources(placements, &direct_reads(placements, piece));
        views.into_iter().for_each(|view| viewers[view.index()].push((id, true)));
        for (value, aligned) in stored {
            readers[value.index()].push((id, aligned));
            for &writer in writers.get(&value).into_iter().flatten() {
                let mergeable = aligned && matches!(pieces[writer].work, Work::Value(_));
                graph.add_edge(writer, id, mergeable);
                candidates.extend(mergeable.then_some((writer, id, MAX_PIECES)));
            }
        }
        written(placements, piece).into_iter().for_each(|value| writers.entry(value).or_default().push(id));
        if function.nodes()[piece.node].op.has_effects() {
            last_effect.replace(id).into_iter().for_each(|before| graph.add_edge(before, id, false));
        }
    }

    // Where it can be arranged, a buffer's readers go before whatever would like to overwrite it.
    // So do the checks, if a failure must leave it as it was.
    let kept = boundary.aliases.iter().filter(|_| boundary.outlives_failure);
    let kept: FxHashSet<_> = kept.map(|&(parameter, _)| function.parameters()[parameter]).collect();
    let mut overwrite = |old: Value, writer: usize| {
        if let Some(effect) = last_effect.filter(|_| kept.contains(&placements.owner(old))) {
            graph.add_edge(effect, writer, false);
        }
        for &(reader, aligned) in &readers[placements.owner(old).index()] {
            graph.add_edge(reader, writer, aligned && matches!(pieces[writer].work, Work::Value(_)));
        }
    };
    for (id, piece) in pieces.iter().enumerate() {
        if matches!(piece.work, Work::Update | Work::Scatter | Work::Opaque) {
            let pairs = overwritten(&function.nodes()[piece.node]).into_iter();
            pairs
                .filter(|pair| placements.of(pair.1) == Placement::Memory)
                .for_each(|(old, _)| overwrite(old, id));
        }
    }
    for &(parameter, result) in &boundary.aliases {
        for &writer in writers.get(&placements.owner(function.results()[result])).into_iter().flatten() {
            overwrite(function.parameters()[parameter], writer);
        }
    }

    // Producers join their consumers first; then parts that share cache lines, and pieces that read the same
    // tensor, or the same view of one.
    let interleaved = (1..pieces.len())
        .filter(|&id| pieces[id - 1].node == pieces[id].node && is_narrow(placements, pieces[id]));
    candidates.extend(interleaved.map(|id| (id - 1, id, MAX_PIECES)));
    let is_part = |id: usize| matches!(pieces[id].work, Work::Part { .. });
    for readers in readers.iter().chain(&viewers) {
        let aligned: Vec<_> = readers.iter().filter(|reader| reader.1).map(|reader| reader.0).collect();
        for (position, &reader) in aligned.iter().enumerate() {
            let most = |earlier| if is_part(earlier) && is_part(reader) { MAX_PIECES } else { MAX_SIBLINGS };
            let earlier = aligned[..position].iter().rev().take(3);
            candidates.extend(earlier.map(|&earlier| (earlier, reader, most(earlier))));
        }
    }
    let mut groups: Vec<_> = pieces
        .iter()
        .map(|&piece| Group { pieces: vec![piece], space: space_of(placements, piece, setting) })
        .collect();
    for (a, b, most) in candidates
        .into_iter()
        .filter(|&(a, b, _)| shares_loops(placements, pieces[a]) && shares_loops(placements, pieces[b]))
    {
        let (a, b) = (graph.find(a), graph.find(b));
        if a != b
            && groups[a].pieces.len() + groups[b].pieces.len() <= most
            && let Some(space) =
                groups[a].space.as_ref().zip(groups[b].space.as_ref()).and_then(|(a, b)| common_space(a, b))
            && graph.merge(a, b)
        {
            let merged = std::mem::take(&mut groups[b].pieces);
            groups[a].pieces.extend(merged);
            groups[a].pieces.sort_by_key(|piece| piece.node);
            groups[a].space = Some(space);
        }
    }

    let results: Vec<_> = function.results().iter().map(|&result| (result, false)).collect();
    let returned: FxHashSet<_> =
        sources(placements, &results).stored.into_iter().map(|source| source.0).collect();
    let transient = pieces.iter().enumerate().filter_map(|(id, piece)| {
        let Work::Value(value) = piece.work else { return None };
        let stays_inside = readers[value.index()].iter().all(|reader| graph.find(reader.0) == graph.find(id));
        (stays_inside && !placements.is_stored(value) && !returned.contains(&value)).then_some(value)
    });
    Fusion {
        transient: transient.collect(),
        groups: graph.order().into_iter().map(|id| std::mem::take(&mut groups[id])).collect(),
    }
}

fn pieces_of(placements: &Placements, position: usize) -> Vec<Piece> {
    let function = placements.function;
    let node = &function.nodes()[position];
    let in_memory = node.results.first().is_some_and(|&result| placements.of(result) == Placement::Memory);
    let work = match &node.op {
        Op::Constant(_) | Op::AfterAll => vec![],
        Op::Transpose { .. } if placements.written_by_folds.contains(&node.results[0]) => vec![],
        Op::While { .. } | Op::Case { .. } | Op::Call(_) | Op::Sort { .. } | Op::TopK { .. } => {
            vec![Work::Opaque]
        }
        Op::Check { .. } => vec![Work::Opaque],
        op if op.is_host_call() => vec![Work::Opaque],
        op if op.is_linear_algebra() => vec![Work::Opaque],
        _ if placements.products.contains_key(&position) => vec![Work::Opaque],
        _ if placements.outputs.contains_key(&position) => vec![Work::Fold],
        Op::Scan { .. } => vec![Work::Scan],
        Op::Scatter { .. } => vec![Work::Scatter],
        Op::DynamicUpdateSlice if in_memory && !placements.rewritten.contains(&position) => {
            vec![Work::Update]
        }
        Op::Concatenate { axis } if in_memory => {
            let sizes = node.operands.iter().map(|&part| function.ty(part).dims[*axis]);
            let starts = sizes.scan(0, |end, size| Some(std::mem::replace(end, *end + size)));
            starts.enumerate().map(|(operand, start)| Work::Part { operand, start }).collect()
        }
        _ => {
            let is_computed = |value: &&Value| {
                placements.of(**value) != Placement::Inline && placements.owner(**value) == **value
            };
            node.results.iter().filter(is_computed).map(|&value| Work::Value(value)).collect()
        }
    };
    work.into_iter().map(|work| Piece { node: position, work }).collect()
}

/// Pieces are in program order, but a few elements are put into their tensor as soon as they are known. Scans
/// save their outputs last, and to hold them until then would spill them all.
fn turn_of(placements: &Placements, piece: Piece) -> usize {
    if !placements.lone_updates.contains(&piece.node) {
        return piece.node;
    }
    let defined = |source: &(Value, bool)| match placements.function.definition(source.0) {
        Definition::Parameter(_) => 0,
        Definition::Result { node, .. } => node,
    };
    sources(placements, &direct_reads(placements, piece)).stored.iter().map(defined).max().unwrap_or(0)
}

/// Whether a piece writes a part of a concatenation whose rows are shorter than a cache line or two.
fn is_narrow(placements: &Placements, piece: Piece) -> bool {
    let node = &placements.function.nodes()[piece.node];
    let (Work::Part { operand, .. }, &Op::Concatenate { axis }) = (piece.work, &node.op) else {
        return false;
    };
    let part = placements.function.ty(node.operands[operand]);
    part.dims[axis..].iter().product::<usize>() * part.element.bytes() < 128
}

fn written(placements: &Placements, piece: Piece) -> Vec<Value> {
    match (piece.work, placements.outputs.get(&piece.node)) {
        (Work::Value(value), _) => vec![value],
        (_, Some(outputs)) => outputs.iter().map(|output| output.value).collect(),
        _ => placements.function.nodes()[piece.node].results.to_vec(),
    }
}

/// A piece's operands, each with whether it is read at the row-major position that the piece is at.
fn direct_reads(placements: &Placements, piece: Piece) -> Vec<(Value, bool)> {
    let node = &placements.function.nodes()[piece.node];
    let aligned = match piece.work {
        Work::Part { operand, .. } => return vec![(node.operands[operand], true)],
        Work::Value(_) if keeps_index(placements.function, node) => 0..node.operands.len(),
        Work::Update => 1..2,
        Work::Fold if matches!(node.op, Op::Reduce { .. }) => 0..node.results.len(),
        _ => 0..0,
    };
    let operands =
        node.operands.iter().enumerate().map(|(index, &operand)| (operand, aligned.contains(&index)));
    let buffers = placements.products.get(&piece.node).into_iter().flat_map(|product| &product.operands);
    operands.chain(buffers.map(|operand| (operand.base, false))).collect()
}

/// What some reads come down to, through all that is inlined.
struct Sources {
    /// Values in registers or memory, each with whether it is read aligned.
    stored: Vec<(Value, bool)>,
    /// Inlined values that are read aligned, and take a different element of another for each of theirs.
    views: Vec<Value>,
}

fn sources(placements: &Placements, reads: &[(Value, bool)]) -> Sources {
    let mut views = Vec::new();
    let function = placements.function;
    let (mut pending, mut seen, mut found) = (reads.to_vec(), FxHashSet::default(), Vec::new());
    while let Some((value, aligned)) = pending.pop() {
        let owner = placements.owner(value);
        match function.producer(value).filter(|_| placements.of(value) == Placement::Inline) {
            _ if !seen.insert((value, aligned)) => {}
            Some(node) if node.op == Op::Barrier => {
                pending.extend(
                    node.operands
                        .iter()
                        .zip(&node.results)
                        .filter(|pair| *pair.1 == value)
                        .map(|pair| (*pair.0, aligned)),
                );
            }
            Some(node) => {
                let is_view = matches!(node.op, Op::Slice(_) | Op::Transpose { .. } | Op::Gather { .. });
                views.extend((aligned && is_view).then_some(value));
                let aligned = aligned && keeps_index(function, node);
                pending.extend(node.operands.iter().map(|&operand| (operand, aligned)));
            }
            None => found.push((owner, aligned && owner == value)),
        }
    }
    // A value that is read in both ways is not aligned, and `false` sorts first.
    found.sort_unstable();
    found.dedup_by_key(|source| source.0);
    Sources { stored: found, views }
}

fn shares_loops(placements: &Placements, piece: Piece) -> bool {
    match (piece.work, &placements.function.nodes()[piece.node].op) {
        (Work::Value(_) | Work::Part { .. } | Work::Update, _) => true,
        // A reduction that must keep its order would keep its neighbours from being vectorised.
        (Work::Fold, Op::Reduce { .. }) => placements.regroupings.contains_key(&piece.node),
        _ => false,
    }
}

fn space_of(placements: &Placements, piece: Piece, setting: Setting) -> Option<Space> {
    let function = placements.function;
    let node = &function.nodes()[piece.node];
    let with_roles = |value: Value, role: &dyn Fn(usize) -> Role| -> Space {
        function.ty(value).dims.iter().enumerate().map(|(axis, &dim)| (dim, Some(role(axis)))).collect()
    };
    let folded_if = |folded: bool| if folded { Role::Folded } else { Role::Parallel };
    let free = |value: Value| {
        let ty = function.ty(value);
        (!setting.is_small(ty)).then(|| ty.dims.iter().map(|&dim| (dim, None)).collect())
    };
    let space: Space = match (piece.work, &node.op) {
        (Work::Value(value), _) => free(value)?,
        (Work::Part { operand, .. }, _) => free(node.operands[operand])?,
        (Work::Update, _) => free(node.operands[1])?,
        (Work::Fold, Op::Reduce { axes, .. }) => {
            with_roles(node.operands[0], &|axis| folded_if(axes.contains(&axis)))
        }
        (Work::Fold, _) => {
            let fold = Fold::of(function, node)?;
            let result = fold.result.iter().map(|&dim| (dim, Some(Role::Parallel)));
            result.chain(fold.folded.iter().map(|&dim| (dim, Some(Role::Folded)))).collect()
        }
        (Work::Scan, Op::Scan { axis: scanned, .. }) => {
            with_roles(node.operands[0], &|axis| folded_if(axis == *scanned))
        }
        (Work::Scatter, Op::Scatter { axes, .. }) => {
            let updates = node.operands[node.operands.len() - 1];
            // Two updates can meet only if they agree on batch axes and on windows that no index moves.
            let windows = axes.spanned(function.ty(node.operands[0]).rank()).zip(&axes.window);
            let fixed =
                windows.filter(|(operand_axis, _)| !axes.indexed.contains(operand_axis)).map(|pair| *pair.1);
            let points: Vec<_> =
                (0..function.ty(updates).rank()).filter(|axis| !axes.window.contains(axis)).collect();
            let batches =
                axes.indices_batch.iter().map(|&axis| points[axis - usize::from(axis > axes.index_vector)]);
            let independent: Vec<_> = fixed.chain(batches).collect();
            with_roles(updates, &|axis| {
                if independent.contains(&axis) { Role::Parallel } else { Role::Ordered }
            })
        }
        _ => return None,
    };
    Some(space.into_iter().filter(|axis| axis.0 > 1).collect())
}

/// The coarsest space that is each of two with some axes split.
fn common_space(a: &Space, b: &Space) -> Option<Space> {
    let (mut a, mut b, mut common) = (a.clone(), b.clone(), Space::new());
    while let Some((x, y)) = a.last_mut().zip(b.last_mut()) {
        let extent = x.0.min(y.0);
        if x.0.max(y.0) % extent != 0 || x.1.zip(y.1).is_some_and(|(x, y)| x != y) {
            return None;
        }
        common.insert(0, (extent, x.1.or(y.1)));
        (x.0, y.0) = (x.0 / extent, y.0 / extent);
        a.pop_if(|axis| axis.0 == 1);
        b.pop_if(|axis| axis.0 == 1);
    }
    (a.is_empty() && b.is_empty()).then_some(common)
}
