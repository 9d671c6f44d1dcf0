//! The keys of the sweep file, which serde reads and writes too.
//!
//! Each section is a struct with a field for each key, and a conversion from and to [`Settings`]. Only
//! the shape is checked here. What the values mean is checked later, as it is for builders.

mod axis;
mod constant;
mod data;
mod fit;
mod members;
mod output;
mod records;
mod sample;
mod solve;
mod statistics;
mod summary;

use clotilla_core::Precision;
use clotilla_input::{Document, InputError, Joined, Key, Named, NamedFiles, Tree};
use clotilla_models::{BaseModel, DoseFile, EventFile, Model, ModelExt, ModelFile};
use serde::{Deserialize, Serialize, Serializer};

use self::axis::AxisFile;
use self::constant::Evaluator;
use self::data::DataFile;
use self::fit::FitFile;
use self::output::OutputFile;
use self::records::RecordsFile;
use self::sample::SampleFile;
use self::solve::SolveFile;
use self::statistics::StatisticsFile;
use super::Settings;

/// The sections of a sweep file, other than those of its model.
#[derive(Serialize, Deserialize)]
struct SweepFile {
    /// Merging has taken this key out. It is here so that a misspelling of it gets a suggestion.
    #[serde(rename = "model", default, skip_serializing)]
    _model: (),
    solve: SolveFile,
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    sweep: Named<AxisFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sample: Option<SampleFile>,
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    members: Named<Vec<members::Cell>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    events: Vec<EventFile>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    doses: Vec<DoseFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dose_records: Option<RecordsFile>,
    #[serde(default, skip_serializing_if = "OutputFile::is_empty")]
    output: OutputFile,
    #[serde(skip_serializing_if = "Option::is_none")]
    statistics: Option<StatisticsFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<DataFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fit: Option<FitFile>,
}

/// Reads a sweep. `source` is the document that it is from, if any, and only one with a path may name
/// other files. If a precision is `wanted`, it is the default, and the other one is refused. The errors of
/// `check` are placed in the file that they are about, which may be that of the key `model`.
pub(crate) fn read<T>(
    mut tree: Tree,
    source: Option<&Document>,
    wanted: Option<Precision>,
    check: impl FnOnce(Settings) -> Result<T, InputError>,
) -> Result<T, InputError> {
    let mut files = source.and_then(Document::path).map(NamedFiles::beside).unwrap_or_default();
    let base = BaseModel::merge::<SweepFile>(&mut tree, &mut files)?;
    let sweep = read_sections(tree, source, wanted, files).and_then(check);
    sweep.map_err(|error| base.iter().fold(error, |error, base| base.locate(error)))
}

fn read_sections(
    tree: Tree,
    source: Option<&Document>,
    wanted: Option<Precision>,
    mut files: NamedFiles,
) -> Result<Settings, InputError> {
    let (model, sections) = tree.split::<ModelFile, SweepFile>()?;
    let model = Model::read(model, &mut files)?;
    let constants = &mut Evaluator::new(model.equations());
    let SweepFile {
        _model,
        solve,
        sweep,
        sample,
        members,
        events,
        doses,
        dose_records,
        output,
        statistics,
        data,
        fit,
    } = sections.read()?;
    let mut settings = solve.into_settings(model.clone(), wanted, constants)?;
    settings.source = source.map(|source| source.text().into());
    for (name, axis) in sweep.0 {
        let axis = axis.into_axis(&Key::of(&["sweep", &name]), constants)?;
        settings.axes.push((name, axis));
    }
    settings.sample = sample.map(SampleFile::into_sample);
    members::apply(members, &mut settings)?;
    settings.events = (events.into_iter().enumerate())
        .map(|(index, event)| event.into_definition(&Key::of(&["events"]).item(index)))
        .collect::<Result<_, _>>()?;
    settings.doses = doses;
    settings.dose_records = dose_records.map(RecordsFile::into_records).transpose()?.map(Into::into);
    output.apply(&mut settings, constants)?;
    if let Some(statistics) = statistics {
        statistics.apply(&mut settings);
    }
    settings.data = data.map(|data| data.into_data(&settings, &mut files)).transpose()?.map(Into::into);
    settings.fit = fit.map(FitFile::into_settings);
    settings.named_files = files.into_paths();
    Ok(settings)
}

/// Serialises `settings`, which must have passed their checks, with the keys of a sweep file.
pub(crate) fn write<S: Serializer>(settings: &Settings, serializer: S) -> Result<S::Ok, S::Error> {
    let model = settings.model.file().with_values(&settings.values);
    let sections = SweepFile {
        _model: (),
        solve: SolveFile::of(settings),
        sweep: Named::from_entries(&settings.axes, AxisFile::of),
        sample: settings.sample.as_ref().map(SampleFile::of),
        members: members::of(settings),
        events: settings.events.iter().cloned().map(Into::into).collect(),
        doses: settings.doses.clone(),
        dose_records: settings.dose_records.as_deref().map(RecordsFile::of),
        output: OutputFile::of(settings),
        statistics: settings.reports_statistics.then(|| StatisticsFile::of(settings)),
        data: settings.data.as_deref().map(DataFile::of),
        fit: settings.fit.as_ref().map(FitFile::of),
    };
    model
        .key_order()
        .with("sweep", Some(&sections.sweep))
        .with("sample.vary", sections.sample.as_ref().map(|sample| &sample.vary))
        .with("members", Some(&sections.members))
        .with("output.values", Some(&sections.output.values))
        .with("output.summaries", Some(&sections.output.summaries))
        .with("data.observe", sections.data.as_ref().map(DataFile::observed))
        .with("fit.vary", sections.fit.as_ref().map(|fit| &fit.vary))
        .serialize_after(Joined { first: model, second: sections }, serializer)
}
