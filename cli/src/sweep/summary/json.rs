//! A sweep's summary for scripts, which rely on its keys.

use clotilla::statistics::{Point, SobolIndex};
use clotilla::{Column, DeviceInfo, Histogram, Quantity, Schema, Statistics};
use serde_json::{Map, Value, json};

use super::facts::{end_states, status_counts};
use crate::sweep::progress::Outcome;

pub fn summary(Outcome { statistics, shares, seconds }: &Outcome, schema: &Schema) -> Value {
    let status = status_counts(statistics).map(|(status, members)| (status.to_string(), members.into()));
    let mut ends = end_states(statistics, schema)
        .map(|(name, [min, mean, max])| (name.clone(), json!({"min": min, "mean": mean, "max": max})));
    let mut summary = json!({
        "members": statistics.member_count(),
        "seconds": seconds,
        "status": Map::from_iter(status),
        "rescued": statistics.rescued(),
        "devices": Vec::from_iter(shares.iter().map(share)),
        "states": Map::from_iter(ends.by_ref().take(schema.states().len())),
    });
    if !schema.values().is_empty() {
        summary["values"] = Map::from_iter(ends).into();
    }
    if schema.reports_statistics() {
        summary["statistics"] = statistics_json(statistics, schema);
    }
    summary
}

/// What a sweep's summary has under `statistics`.
pub fn statistics_json(statistics: &Statistics, schema: &Schema) -> Value {
    // Where statistics are by point, only the points have quantiles.
    let levels = if schema.point_count().is_some() { 0 } else { schema.quantiles().len() };
    let mut value = at_times(statistics.at_end(), statistics.at_saved(), levels);
    add_indices(&mut value, &statistics.indices());
    if schema.point_count().is_some() {
        value["points"] = statistics.points().map(|it| point(it, schema)).collect();
    }
    value
}

fn point(point: Point<'_>, schema: &Schema) -> Value {
    let mut value = at_times(&point.at_end(), point.at_saved(), schema.quantiles().len());
    let cell = |column: &Column| match schema.point_label(column, point.number()) {
        Some(label) => (column.name().into(), json!(label)),
        None => (column.name().into(), json!(schema.point_value(column, point.number()))),
    };
    add_indices(&mut value, &point.indices());
    value["point"] = Map::from_iter(schema.point_columns().map(cell)).into();
    value
}

fn add_indices(statistics: &mut Value, indices: &[SobolIndex]) {
    for index in indices {
        statistics["indices"][index.quantity()][index.name()] = json!({
            "first": index.first(),
            "total": index.total(),
            "first_interval": index.first_interval(),
            "total_interval": index.total_interval(),
            "count": index.count(),
        });
    }
}

/// The quantities at the end and at each saved time, which have this many `levels` of quantiles.
fn at_times(
    end: &[Quantity],
    saved: impl Iterator<Item = (f64, impl AsRef<[Quantity]>)>,
    levels: usize,
) -> Value {
    let by_name = |quantities: &[Quantity]| {
        Value::from_iter(quantities.iter().map(|each| (each.name(), quantity(each, levels))))
    };
    let saved =
        saved.map(|(t, states)| Value::from_iter([("t", t.into()), ("states", by_name(states.as_ref()))]));
    Value::from_iter([("end", by_name(end)), ("saved", saved.collect())])
}

fn share((device, members): &(DeviceInfo, u64)) -> Value {
    json!({"id": device.id(), "name": device.name(), "kind": device.kind(), "members": members})
}

fn quantity(quantity: &Quantity, levels: usize) -> Value {
    let (min, max) = (quantity.min(), quantity.max());
    let mut value = json!({
        "count": quantity.count(),
        "mean": quantity.mean(),
        "variance": quantity.variance(),
        "min": min.map(|min| min.value()),
        "min_member": min.map(|min| min.member()),
        "max": max.map(|max| max.value()),
        "max_member": max.map(|max| max.member()),
    });
    if levels > 0 {
        value["quantiles"] =
            quantity.quantiles().map_or_else(|| vec![Value::Null; levels].into(), Value::from);
    }
    if let Some(bins) = quantity.histogram() {
        value["histogram"] = histogram(bins);
    }
    value
}

fn histogram(histogram: &Histogram) -> Value {
    let range = [histogram.range().start, histogram.range().end];
    let (below, above) = (histogram.below(), histogram.above());
    json!({"range": range, "counts": histogram.counts(), "below": below, "above": above})
}
