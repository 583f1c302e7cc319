//! Which devices a collective joins.

use wootz_ir::{Groups, Literal, Pairs};

use super::site::Site;
use crate::attribute::{self, Attribute, Attributes, integers};
use crate::{Grid, Result};

/// What the numbers in an op's groups stand for.
#[derive(Clone, Copy)]
pub(super) enum Ids {
    /// Replicas, apart in each partition.
    Replicas,
    /// Partitions, apart in each replica.
    Partitions,
    /// Replicas, each with all its partitions.
    WholeReplicas,
    Ranks,
}

impl Ids {
    /// For an op that has `use_global_device_ids`.
    pub fn of_reduction(site: &Site) -> Result<Self> {
        match (has_channel(site)?, site.or_default("use_global_device_ids")?) {
            (false, false) => Ok(Self::Replicas),
            (true, false) => Ok(Self::WholeReplicas),
            (true, true) => Ok(Self::Ranks),
            (false, true) => Err(invalid!("`use_global_device_ids` needs a channel")),
        }
    }

    pub fn of_movement(site: &Site) -> Result<Self> {
        Ok(if has_channel(site)? { Self::Partitions } else { Self::Replicas })
    }

    fn count(self, grid: Grid) -> usize {
        match self {
            Self::Replicas | Self::WholeReplicas => grid.replicas,
            Self::Partitions => grid.partitions,
            Self::Ranks => grid.devices(),
        }
    }

    /// The lists of ranks that one list of these stands for.
    fn ranks(self, grid: Grid, ids: &[i64]) -> Result<Vec<Box<[usize]>>> {
        let count = self.count(grid);
        let stray = ids.iter().find(|&&id| !(0..count as i64).contains(&id));
        ensure!(stray.is_none(), "a group names device {}, but there are {count}", stray.unwrap_or(&0));
        let ids = || ids.iter().map(|&id| id as usize);
        let in_partition = |partition| ids().map(move |replica| replica * grid.partitions + partition);
        let in_replica = |replica| ids().map(move |partition| replica * grid.partitions + partition);
        Ok(match self {
            Self::Replicas => {
                (0..grid.partitions).map(|partition| in_partition(partition).collect()).collect()
            }
            Self::Partitions => (0..grid.replicas).map(|replica| in_replica(replica).collect()).collect(),
            Self::WholeReplicas => vec![(0..grid.partitions).flat_map(in_partition).collect()],
            Self::Ranks => vec![ids().collect()],
        })
    }
}

/// Text keeps a channel's number in a record, and bytecode does not.
fn has_channel(site: &Site) -> Result<bool> {
    Ok(site.or_default::<i64>("handle")? > 0 || site.or_default::<i64>("channel_id")? > 0)
}

pub(super) fn groups(site: &Site, grid: Grid, ids: Ids) -> Result<Groups> {
    let listed = match site.get::<&Attribute>("replica_groups")? {
        Attribute::Dictionary(axes) => along_mesh_axes(site, axes, ids.count(grid))?,
        _ => rows(&site.get("replica_groups")?)?,
    };
    let listed = if listed.is_empty() { vec![(0..ids.count(grid) as i64).collect()] } else { listed };
    let groups = listed.iter().map(|group| ids.ranks(grid, group)).collect::<Result<Vec<_>>>()?;
    Ok(groups.into_iter().flatten().collect())
}

/// As [`groups`], for an op in which every device must take part.
pub(super) fn covering_groups(site: &Site, grid: Grid, ids: Ids) -> Result<Groups> {
    let groups = groups(site, grid, ids)?;
    let members: usize = groups.iter().map(|group| group.len()).sum();
    ensure!(
        members == grid.devices(),
        "the groups have {members} members, but there are {} devices",
        grid.devices()
    );
    Ok(groups)
}

pub(super) fn pairs(site: &Site, grid: Grid) -> Result<Pairs> {
    let (ids, attribute::Pairs(listed)) = (Ids::of_movement(site)?, site.get("source_target_pairs")?);
    let pairs = listed.into_iter().map(|(source, target)| ids.ranks(grid, &[source, target]));
    Ok(pairs.collect::<Result<Vec<_>>>()?.iter().flatten().map(|pair| (pair[0], pair[1])).collect())
}

/// Short groups are padded with -1.
fn rows(table: &Literal) -> Result<Vec<Vec<i64>>> {
    match (integers(table), &table.ty().dims[..]) {
        (Some(ids), &[_, width]) => Ok(ids
            .chunks(width.max(1))
            .map(|row| row.iter().copied().filter(|&id| id != -1).collect())
            .collect()),
        _ => Err(invalid!("`replica_groups` must be a matrix of integers, but is a {}", table.ty())),
    }
}

/// The groups whose members differ only along some axes of a mesh, the first of those changing slowest.
fn along_mesh_axes(site: &Site, groups: &Attributes, devices: usize) -> Result<Vec<Vec<i64>>> {
    let name: &str = groups.get("mesh")?;
    let is_named =
        |op: &&crate::tree::Operation| op.name == "sdy.mesh" && op.attributes.get("sym_name") == Ok(name);
    let mesh =
        site.tree().top_level.iter().find(is_named).ok_or_else(|| invalid!("there is no mesh @{name}"))?;
    let mesh: &Attributes = mesh.attributes.get("mesh")?;
    let (names, sizes) = (mesh.list::<&str>("names")?, mesh.get::<wootz_ir::Dims>("sizes")?);
    let size = sizes.iter().try_fold(1, |count: usize, &size| count.checked_mul(size));
    ensure!(size == Some(devices), "the mesh @{name} is not one of {devices} devices");

    // Each axis, or part of one, is a digit of a device's position: its stride, and how many values it has.
    let mut digits = Vec::new();
    for axis in groups.list::<&Attributes>("axes")? {
        let wanted: &str = axis.get("name")?;
        let at = names
            .iter()
            .position(|&name| name == wanted)
            .ok_or_else(|| invalid!("@{name} has no axis `{wanted}`"))?;
        let (before, size) =
            (axis.optional("before")?.unwrap_or(1usize), axis.optional("size")?.unwrap_or(sizes[at]));
        let whole = before.checked_mul(size).filter(|&whole| whole > 0 && sizes[at].is_multiple_of(whole));
        let whole = whole.ok_or_else(|| invalid!("({before}){size} is no part of the axis `{wanted}`"))?;
        digits.push((sizes[at..].iter().product::<usize>() / whole, size));
    }
    let members = digits.iter().try_fold(1, |count: usize, &(_, size)| count.checked_mul(size));
    ensure!(members.is_some_and(|members| members <= devices), "the axes of the groups overlap");
    let offsets = digits.iter().fold(vec![0], |offsets, &(stride, size)| {
        offsets.iter().flat_map(|offset| (0..size).map(move |digit| offset + digit * stride)).collect()
    });
    let order: Vec<i64> = mesh.or_default("device_ids")?;
    let id = |position: usize| order.get(position).copied().unwrap_or(position as i64);
    let firsts =
        (0..devices).filter(|position| digits.iter().all(|(stride, size)| position / stride % size == 0));
    Ok(firsts.map(|first| offsets.iter().map(|offset| id(first + offset)).collect()).collect())
}
