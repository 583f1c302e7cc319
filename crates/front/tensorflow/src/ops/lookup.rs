//! Tables from integers to numbers, which are filled once. One is its keys in order, and their values.

use wootz_ir::{ElementType, Tensor};

use super::indexing::take_rows;
use super::shapes::integers;
use super::sort::{Side, search};
use crate::Result;
use crate::context::Context;
use crate::execute::{Resource, ResourceKind, Value};
use crate::table::{OpRow, effect, general, one};

pub(super) const OPS: &[OpRow] = &[
    general("HashTableV2(; container='', shared_name='') -> table_handle", |cx| {
        Ok(vec![Value::Handle(table(cx)?)])
    }),
    effect("LookupTableImportV2(any table_handle, const keys, values)", fill),
    effect("InitializeTableV2(any table_handle, const keys, values)", fill),
    one("LookupTableFindV2(any table_handle, keys, default_value) -> values", find),
    one("LookupTableSizeV2(any table_handle) -> size", |cx| {
        Ok(cx.builder().index(ElementType::I64, entries(cx)?.map_or(0, |[keys, _]| keys.size(0))))
    }),
];

fn table(cx: Context) -> Result<usize> {
    let ([key, _], node) = ([cx.attr::<ElementType>("key_dtype")?, cx.attr("value_dtype")?], cx.site().node);
    ensure!(key.is_integer(), "the keys of a table must be integers, but are {key}");
    let name = Some(cx.attr("shared_name")?).filter(|name: &&str| !name.is_empty()).unwrap_or(&node.name);
    let make = || Resource {
        name: node.name.clone(),
        kind: ResourceKind::Table,
        initial: cx.executor.optional(None),
    };
    Ok(cx.executor.shared_resource(format!("table {:?} {name}", cx.attr::<&str>("container")?), make))
}

/// The keys and the values of the table in the first input, unless it has not been filled.
fn entries(cx: Context<'_>) -> Result<Option<[Tensor<'_>; 2]>> {
    let table = cx.resource(0)?;
    let Resource { name, kind, .. } = cx.executor.resource(table);
    let (ResourceKind::Table, Value::Optional(state)) = (kind, cx.executor.get(table)) else {
        return Err(unsupported!("`{name}` is not a table that the model itself makes and fills"));
    };
    let [keys, values] = &state.parts[..] else { return Ok(None) };
    cx.check(cx.tensor(&state.is_present)?, &format!("the table `{name}` is not initialised"))?;
    Ok(Some([cx.tensor(keys)?, cx.tensor(values)?]))
}

fn fill(cx: Context) -> Result<()> {
    let (keys, values) = (cx.integers(1)?, cx.input(2));
    let fits = cx.input(1).rank() == 1 && values.dims()[..] == [keys.len()];
    ensure!(fits, "a {} does not have one value for each key in a {}", values.ty(), cx.input(1).ty());
    let mut order = Vec::from_iter(0..keys.len());
    order.sort_by_key(|&position| keys[position]);
    let repeats = order.windows(2).filter(|pair| keys[pair[0]] == keys[pair[1]]);
    let (earlier, later): (Vec<_>, Vec<_>) = repeats.map(|pair| (pair[0], pair[1])).unzip();
    if !earlier.is_empty() {
        cx.check(take_rows(values, &earlier)?.eq(take_rows(values, &later)?), "a key has two values")?;
    }
    order.dedup_by_key(|position| keys[*position]);
    let sorted = integers(
        cx.builder(),
        cx.input(1).element(),
        &[order.len()],
        order.iter().map(|&position| keys[position]),
    )?;
    let parts = [sorted, take_rows(values, &order)?];
    let Some(old) = entries(cx)? else {
        return cx.executor.set(cx.resource(0)?, cx.executor.optional(Some(parts.map(Value::from).to_vec())));
    };
    const TWICE: &str = "the table is already initialised, with other entries";
    ensure!(old.map(Tensor::ty) == parts.map(Tensor::ty), "{TWICE}");
    cx.check(old[0].eq(parts[0]) & old[1].eq(parts[1]), TWICE)
}

fn find(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (wanted, default) = (cx.input(1), cx.input(2));
    let [keys, values] = entries(cx)?.ok_or_else(|| invalid_argument!("the table is not initialised"))?;
    ensure!(default.ty().count() == 1, "the default must be one value, but is a {}", default.ty());
    let default = default.reshape(&[]);
    if keys.size(0) == 0 {
        return Ok(default.splat(&wanted.dims()).with_extents(&cx.extents(wanted)?));
    }
    let places = search(keys, wanted, Side::Left);
    Ok(keys.take(0, places).eq(wanted).select(values.take(0, places), default))
}
