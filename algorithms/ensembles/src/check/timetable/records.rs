//! Matching dose records to listed members, and packing those of some members for a device.

use std::collections::HashMap;
use std::sync::Arc;

use clotilla_core::Precision;
use clotilla_input::{InputError, InputErrorKind, Key, suggestion, within};
use clotilla_models::ModelExt;

use super::limits::{Bounds, Spacing, sort_into_tracks};
use super::states::compartment_states;
use crate::check::chance::check_dose;
use crate::check::ids::{FirstRows, member_ids};
use crate::define::{DoseRecords, Method, RecordedDose, Settings, cell_key};
use crate::layout::{Reals, SeriesPart};
use crate::limits;
use crate::numbers::finite;

/// What ends a track.
const END: [f64; SeriesPart::COUNT] = [f64::NAN; SeriesPart::COUNT];

/// About how many reals are made at a time for an upload.
const PART_REALS: usize = 8_192;

/// A sweep's dose records, by the row of its list of members.
#[derive(Debug)]
pub(crate) struct MatchedRecords {
    records: Arc<DoseRecords>,
    /// The state that each of the records' compartments is.
    pub(super) states: Vec<usize>,
    /// For each listed row, the first row with the same `ID`, which has their doses.
    owners: Vec<u32>,
    /// The places of the doses among the records: the short series of each row, and then its long ones.
    order: Vec<u32>,
    /// For each row, where its short series and where its long ones start in `order`. The end follows.
    starts: Vec<u32>,
}

/// The tracks of some members, whose reals are made when they are asked for.
pub(crate) struct PackedRecords<'a> {
    /// For each member, the offset among the reals of its column 0. Its short series run up from there, and its
    /// long ones down. Members with one `ID` share their tracks.
    pub(crate) origins: Vec<u32>,
    /// How many reals there are.
    pub(crate) len: usize,
    matched: &'a MatchedRecords,
    /// The listed rows whose tracks follow one another.
    owners: Vec<u32>,
    /// The target that each of the records' compartments is.
    targets: Vec<f64>,
    precision: Precision,
}

impl PackedRecords<'_> {
    /// All the reals.
    pub(crate) fn reals(&self) -> Reals {
        self.reals_of(&self.owners)
    }

    /// The reals in parts that stay in the cache. One fresh list of all would cost more than its upload.
    pub(crate) fn parts(&self) -> impl Iterator<Item = Reals> {
        let owners = (PART_REALS * self.owners.len() / self.len.max(1)).max(1);
        self.owners.chunks(owners).map(|owners| self.reals_of(owners))
    }

    fn reals_of(&self, owners: &[u32]) -> Reals {
        let series = |&place: &u32| {
            let dose = &self.matched.records.doses[place as usize];
            let Spacing { start, period, count } = spacing(dose);
            [start, period, count, dose.amount, duration(dose), self.targets[dose.compartment as usize]]
        };
        let tracks = owners.iter().map(|&owner| self.matched.tracks(owner));
        let mut all =
            Vec::with_capacity(tracks.clone().map(|(short, long)| short.len() + long.len() + 2).sum());
        for (short, long) in tracks {
            all.push(END);
            all.extend(long.iter().rev().chain(short).map(series));
            all.push(END);
        }
        Reals::new(self.precision, all.into_flattened())
    }
}

fn spacing(dose: &RecordedDose) -> Spacing {
    let period = if dose.additional > 0 { dose.interval } else { 1.0 };
    Spacing { start: dose.time, period, count: f64::from(dose.additional) + 1.0 }
}

fn duration(dose: &RecordedDose) -> f64 {
    if dose.rate > 0.0 { dose.amount / dose.rate } else { 0.0 }
}

impl MatchedRecords {
    pub(in crate::check) fn new(settings: &Settings, records: &Arc<DoseRecords>) -> Result<Self, InputError> {
        let states = compartment_states(settings.model.equations(), records)?;
        check_numbers(records, Bounds::new(settings))?;
        for dose in records.doses.iter().filter(|_| settings.method == Method::Ssa) {
            let (state, is_infusion) = (states[dose.compartment as usize], duration(dose) != 0.0);
            let key = || cell_key(if is_infusion { "RATE" } else { "AMT" }, dose.row);
            check_dose(settings, state, (Some(dose.amount), is_infusion), key)?;
        }
        let labels = member_ids(settings).ok_or_else(|| {
            let message =
                "doses are matched to members by `ID`, so the sweep needs a list of members with that column";
            Key::of(&["dose_records"]).name().error(InputErrorKind::Missing, message)
        })?;
        let first_rows = FirstRows::new(&labels);
        let (rows, owners) = (rows_of_ids(records, &labels, &first_rows)?, first_rows.owners);

        let row_of = |place: u32| rows[records.doses[place as usize].id as usize] as usize;
        let mut order = Vec::from_iter(0..records.doses.len() as u32);
        order.sort_by_key(|&place| row_of(place));
        let (mut starts, mut start) = (Vec::with_capacity(2 * labels.len() + 1), 0);
        for row in 0..labels.len() {
            let count = order[start..].iter().take_while(|&&place| row_of(place) == row).count();
            if let Some(&place) = order[start..start + count].get(limits::MEMBER_DOSE_RECORDS) {
                let key = cell_key("ID", records.doses[place as usize].row);
                within(&key, count, limits::MEMBER_DOSE_RECORDS, "rows of doses for this ID")?;
            }
            let short = sort_into_tracks(&mut order[start..start + count], |place| {
                let dose = &records.doses[place as usize];
                [dose.time, spacing(dose).last() + duration(dose)]
            });
            starts.extend([start as u32, (start + short) as u32]);
            start += count;
        }
        starts.push(start as u32);
        Ok(Self { records: records.clone(), states, owners, order, starts })
    }

    /// A warning if there is no dose, or if any comes before the span.
    pub(super) fn warning(&self, bounds: Bounds) -> Option<String> {
        if self.records.doses.is_empty() {
            return Some("no row of the dose records gives a dose".into());
        }
        self.records.doses.iter().find_map(|dose| {
            bounds.early_dose(dose.time, || format!("a dose of ID {:?}", self.records.ids.get(dose.id)))
        })
    }

    /// About how many reals the tracks of one listed row have.
    pub(crate) fn mean_reals(&self) -> usize {
        (self.order.len().div_ceil(self.owners.len().max(1)) + 2) * SeriesPart::COUNT
    }

    /// The places among the records of a listed row's short series, and of its long ones.
    fn tracks(&self, row: u32) -> (&[u32], &[u32]) {
        let [short, long, end] = [0, 1, 2].map(|at| self.starts[2 * row as usize + at] as usize);
        (&self.order[short..long], &self.order[long..end])
    }

    /// The tracks of the members with these listed `rows`, for a solver that can dose the states `dosed`.
    pub(crate) fn pack(
        &self,
        rows: impl Iterator<Item = usize>,
        dosed: &[usize],
        precision: Precision,
    ) -> PackedRecords<'_> {
        let (mut origins, mut owners, mut known, mut len) = (Vec::new(), Vec::new(), HashMap::new(), 0);
        let mut latest = None;
        for owner in rows.map(|row| self.owners[row]) {
            // A grid or a sample gives each listed row many members, one after another.
            let origin =
                latest.filter(|&(other, _)| other == owner).map(|(_, origin)| origin).unwrap_or_else(|| {
                    *known.entry(owner).or_insert_with(|| {
                        let (short, long) = self.tracks(owner);
                        owners.push(owner);
                        len += (short.len() + long.len() + 2) * SeriesPart::COUNT;
                        (len - (short.len() + 1) * SeriesPart::COUNT) as u32
                    })
                });
            origins.push(origin);
            latest = Some((owner, origin));
        }
        let targets = self.states.iter().map(|state| dosed.partition_point(|it| it < state) as f64).collect();
        PackedRecords { origins, len, matched: self, owners, targets, precision }
    }
}

/// Refuses what the span or the precision cannot hold.
fn check_numbers(records: &DoseRecords, bounds: Bounds) -> Result<(), InputError> {
    bounds.check_forwards(&Key::of(&["dose_records"]).name())?;
    for dose in &records.doses {
        let cells =
            [("TIME", dose.time), ("AMT", dose.amount), ("II", dose.interval), ("RATE", duration(dose))];
        if let Some((column, value)) = cells.into_iter().find(|&(_, value)| !bounds.is_finite(value)) {
            finite(&cell_key(column, dose.row), value, bounds.precision)?;
        }
        bounds.check_period(spacing(dose), || cell_key("II", dose.row))?;
    }
    Ok(())
}

/// For each of the records' IDs, the first listed row that has it. `labels` has the ID of each row.
fn rows_of_ids(
    records: &DoseRecords,
    labels: &[String],
    first_rows: &FirstRows<'_>,
) -> Result<Vec<u32>, InputError> {
    let row = |(id, first): &(String, u32)| {
        first_rows.get(id).ok_or_else(|| {
            let hint = suggestion(id, labels.iter().map(String::as_str));
            let message = format!("a dose is for the ID {id:?}, which no member has{hint}");
            cell_key("ID", *first).error(InputErrorKind::Unknown, message)
        })
    };
    records.ids.entries.iter().map(row).collect()
}
