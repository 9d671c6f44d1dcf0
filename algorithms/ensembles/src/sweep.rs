//! [`Sweep`], the task that users build, read from a file, or pass through serde.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use clotilla_core::{Precision, Real};
use clotilla_input::{Document, InputError, Key, Tree, compact};
use clotilla_models::{Formula, formula_text};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use crate::Schema;
use crate::check::Problem;
use crate::define::{
    Axis, Data, Dose, DoseRecords, Event, GradientSettings, Method, Model, Rescue, Sample, Settings,
    SummaryDefinition, file,
};

/// The task of solving a [`Model`] for many members, in the precision `T`.
///
/// Members come from a [`list`](Self::list), a grid ([`vary`](Self::vary)), a [`sample`](Self::sample)
/// and [`replicates`](Self::replicates). These multiply, the first varying slowest, and with none of
/// them there is one member. Submitting a sweep gives an
/// [`Ensemble`](crate::Ensemble), and streaming it gives [`Chunk`](crate::Chunk)s in bounded
/// memory. Mistakes are reported then, or earlier by [`schema`](Self::schema).
///
/// Other numbers (values, tolerances, times or counts) never make a device compile again.
///
/// It is `Serialize` and `Deserialize` with the keys of a sweep file. Both check it, and a sweep that
/// [`range`](Self::range) has narrowed cannot be serialised.
///
/// ```
/// # use clotilla_ensembles::{Axis, Method, Sweep};
/// # use clotilla_models::{Event, Model};
/// let growth = Model::builder().parameter("rate", 1.0).state("y", 0.01, "rate * y * (1 - y)").build()?;
/// let sweep = Sweep::<f64>::new(growth, 0.0..20.0)
///     .method(Method::Vern7)
///     .rtol(1e-9)
///     .vary("rate", Axis::geomspace(0.1, 10.0, 1000))
///     .vary("y", [0.01, 0.1])
///     .event(Event::new("half", "y - 0.5"))
///     .summary("level", "mean(y)");
/// assert_eq!(sweep.schema()?.member_count(), 2000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Sweep<T> {
    settings: Arc<Settings>,
    /// The outcome of checking `settings`. Clones share it until one of them is changed.
    checked: Arc<OnceLock<Result<Arc<Problem>, InputError>>>,
    /// The numbers of the members to solve. `None` means all of them.
    range: Option<Range<u64>>,
    precision: PhantomData<T>,
}

impl<T: Real> Sweep<T> {
    /// One member of `model`, from the start of `time` to its end, which may be the earlier.
    pub fn new(model: Model, time: Range<f64>) -> Self {
        Self::unchecked(Settings::new(model, [time.start, time.end], T::PRECISION))
    }

    /// Reads a sweep file, and the files that it names, which are relative to it.
    ///
    /// # Errors
    /// With the line and the cause, for any mistake, or if the file names another precision.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, InputError> {
        Self::from_document(&Document::from_path(path.as_ref())?)
    }

    /// Reads the text of a sweep file. It never opens a file, so the text may name none.
    ///
    /// # Errors
    /// As [`from_path`](Self::from_path).
    pub fn from_toml(text: &str) -> Result<Self, InputError> {
        Self::from_document(&Document::from_text(text)?)
    }

    fn from_document(document: &Document) -> Result<Self, InputError> {
        document.read(|tree| Self::read(tree, Some(document)))
    }

    /// Reads and checks a sweep. `source` is the document that it is from, if any.
    pub(crate) fn read(tree: Tree, source: Option<&Document>) -> Result<Self, InputError> {
        file::read(tree, source, Some(T::PRECISION), |settings| Self::check(settings, source))
    }

    fn check(settings: Settings, source: Option<&Document>) -> Result<Self, InputError> {
        let has_ids =
            settings.dose_records.is_some() || settings.data.as_ref().is_some_and(|it| it.ids.is_some());
        let awaits_members = has_ids && settings.listed.is_empty() && settings.labels.is_empty();
        let sweep = Self::unchecked(settings);
        // A members file may yet list the members that a file's records and data are for. Until then, that is its mistake.
        if let Some(document) = source.filter(|source| awaits_members && source.path().is_some()) {
            let without_ids = |sweep: &mut Settings| {
                sweep.dose_records = None;
                sweep.data.iter_mut().for_each(|data| Arc::make_mut(data).ids = None);
            };
            sweep.clone().change(without_ids).problem()?;
            let problem = Problem::new(sweep.settings.clone()).map_err(|error| document.locate(error));
            _ = sweep.checked.set(problem.map(Arc::new));
        } else {
            sweep.problem()?;
        }
        Ok(sweep)
    }

    pub(crate) fn unchecked(settings: Settings) -> Self {
        Self { settings: Arc::new(settings), checked: Arc::default(), range: None, precision: PhantomData }
    }

    pub(crate) fn change(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(Arc::make_mut(&mut self.settings));
        Self { checked: Arc::default(), ..self }
    }

    /// The model that it solves.
    pub fn model(&self) -> &Model {
        &self.settings.model
    }

    /// Solves over this span of time instead.
    pub fn time(self, time: Range<f64>) -> Self {
        self.change(|sweep| sweep.time = [time.start, time.end])
    }

    /// The method, by default [`Method::Tsit5`].
    pub fn method(self, method: Method) -> Self {
        self.change(|sweep| sweep.method = method)
    }

    /// The relative tolerance of each step, by default 1e-6.
    pub fn rtol(self, rtol: f64) -> Self {
        self.change(|sweep| sweep.rtol = rtol)
    }

    /// The absolute tolerance of the states that have none of their own, by default 1e-9.
    pub fn atol(self, atol: f64) -> Self {
        self.change(|sweep| sweep.atol = atol)
    }

    /// The absolute tolerance of one state, or of all the elements of an array that have none of their own.
    pub fn state_atol(self, state: impl Into<String>, atol: f64) -> Self {
        self.change(|sweep| sweep.state_atols.push((state.into(), atol)))
    }

    /// Takes steps of this length, with no control of the error. The last may be shorter.
    pub fn dt(self, dt: f64) -> Self {
        self.change(|sweep| sweep.dt = Some(dt))
    }

    /// No adaptive step is longer than this.
    pub fn max_dt(self, max_dt: f64) -> Self {
        self.change(|sweep| sweep.max_dt = Some(max_dt))
    }

    /// How many steps a member may attempt, by default 100,000. With a fixed step, it counts only
    /// the further ones that events cause.
    pub fn max_steps(self, max_steps: u64) -> Self {
        self.change(|sweep| sweep.max_steps = max_steps)
    }

    /// Solves the members that fail again, in another way.
    pub fn rescue(self, rescue: Rescue) -> Self {
        self.change(|sweep| sweep.rescue = Some(rescue))
    }

    /// Gives a parameter or an initial state another value, for every member. The name of an array
    /// stands for all of its elements.
    pub fn set(self, name: impl Into<String>, value: f64) -> Self {
        self.change(|sweep| sweep.values.push((name.into(), value)))
    }

    /// Varies a parameter or an initial state over a grid, whose last axis varies fastest. A name
    /// that has an axis already keeps its place and gets this one.
    pub fn vary(self, name: impl Into<String>, axis: impl Into<Axis>) -> Self {
        let (name, axis) = (name.into(), axis.into());
        let spelling = compact(&name);
        let is_same =
            |varied: &str| varied == spelling || varied.contains(' ') && compact(varied) == spelling;
        self.change(|sweep| match sweep.axes.iter_mut().find(|(varied, _)| is_same(varied)) {
            Some((_, old)) => *old = axis,
            None => sweep.axes.push((name, axis)),
        })
    }

    /// Draws members. The draws repeat at each point of a grid, and differ between listed members.
    pub fn sample(self, sample: Sample) -> Self {
        self.change(|sweep| sweep.sample = Some(sample))
    }

    /// Lists each member's value of a parameter or an initial state.
    pub fn list(self, name: impl Into<String>, values: impl Into<Arc<[f64]>>) -> Self {
        self.change(|sweep| sweep.listed.push((name.into(), values.into())))
    }

    /// Gives each listed member a text, which its results carry. Labels alone list members too.
    pub fn label(self, name: impl Into<String>, texts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.change(|sweep| sweep.labels.push((name.into(), texts.into_iter().map(Into::into).collect())))
    }

    /// Solves each member `count` times, and adds the column `replicate`.
    pub fn replicates(self, count: u64) -> Self {
        self.change(|sweep| sweep.replicates = Some(count))
    }

    /// Sets what the model's noise means, by default as in Itô's calculus.
    pub fn calculus(self, calculus: crate::Calculus) -> Self {
        self.change(|sweep| sweep.calculus = calculus)
    }

    /// Sets the seed of the random numbers that members draw as they run, by default 0. A member's numbers
    /// depend only on this and on its own number. A [`Sample`] has a seed of its own.
    pub fn seed(self, seed: u64) -> Self {
        self.change(|sweep| sweep.seed = Some(seed))
    }

    /// Adds an event. Those that fire at one time act in the order in which they were added.
    pub fn event(self, event: Event) -> Self {
        self.change(|sweep| sweep.events.push(clotilla_models::EventDefinition::of(event)))
    }

    /// Adds a dose, which every member is given.
    pub fn dose(self, dose: Dose) -> Self {
        self.change(|sweep| sweep.doses.push(clotilla_models::DoseFile::of(dose)))
    }

    /// Gives each listed member the doses that `records` have for its label `ID`, in place of any earlier records.
    pub fn dose_records(self, records: DoseRecords) -> Self {
        self.change(|sweep| sweep.dose_records = Some(Arc::new(records)))
    }

    /// Compares each member with `data`, in place of any earlier ones. That adds the summary `loss`, which is NaN
    /// for a member that failed, or that stopped before its last measurement.
    pub fn data(self, data: Data) -> Self {
        self.change(|sweep| sweep.data = Some(Arc::new(data)))
    }

    /// Whether to keep the log of the events that have [`record`](Event::record), as it does by default.
    /// Without it the other results are the same, and a member takes less memory. It is not serialised.
    pub fn event_log(self, is_kept: bool) -> Self {
        if is_kept == self.settings.keeps_log { self } else { self.change(|sweep| sweep.keeps_log = is_kept) }
    }

    /// Keeps only these states in the results and their statistics, in this order. The name of an array
    /// stands for all of its elements. The other states are solved, but never stored or downloaded.
    pub fn output_states(self, states: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.change(|sweep| sweep.output_states = Some(states.into_iter().map(Into::into).collect()))
    }

    /// Saves the states and values at these times, in the order of integration. It does not change the steps.
    pub fn save_at(self, times: impl Into<Axis>) -> Self {
        self.change(|sweep| sweep.save_at = Some(times.into()))
    }

    /// Adds a column that has the value of an expression at each row, or a column for each element of a
    /// family such as `"flux[i in 0..n]"`. Other values and summaries may use its name, and results are asked
    /// for it as they are for a state.
    pub fn output_value(self, name: impl Into<String>, expression: impl Into<Formula>) -> Self {
        self.change(|sweep| sweep.output_values.push((name.into(), formula_text(expression))))
    }

    /// Adds a summary over time: `min`, `max`, `argmin`, `argmax`, `mean`, `rms` or `integral` of an
    /// expression, as in `"mean(abs(v))"`.
    pub fn summary(self, name: impl Into<String>, expression: impl Into<String>) -> Self {
        let summary = SummaryDefinition { of: expression.into(), over: None };
        self.change(|sweep| sweep.summaries.push((name.into(), summary)))
    }

    /// Adds a [`summary`](Self::summary) over the window from `start` to `end`, which are numbers or
    /// expressions of parameters. A member whose own window is reversed or outside the span gets NaN.
    pub fn summary_over(
        self,
        name: impl Into<String>,
        expression: impl Into<String>,
        start: impl Into<Formula>,
        end: impl Into<Formula>,
    ) -> Self {
        let over = Some([formula_text(start), formula_text(end)]);
        self.change(|sweep| {
            sweep.summaries.push((name.into(), SummaryDefinition { of: expression.into(), over }))
        })
    }

    /// Adds a column such as `d(x)/d(k)` for the derivative of each state, value or summary in `of` by each
    /// parameter or initial state in `by`, in place of any earlier ones. The name of an array stands for all of its
    /// elements. [`Member::gradient`](crate::Member::gradient) reads them.
    pub fn gradients(
        self,
        of: impl IntoIterator<Item = impl Into<String>>,
        by: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let (of, by) = (of.into_iter().map(Into::into).collect(), by.into_iter().map(Into::into).collect());
        self.change(|sweep| sweep.gradients = Some(GradientSettings { of, by }))
    }

    /// Makes [`Statistics`](crate::Statistics) count a state, a value or a summary in `bins` equal bins.
    pub fn histogram(self, name: impl Into<String>, range: Range<f64>, bins: u64) -> Self {
        self.change(|sweep| {
            sweep.reports_statistics = true;
            sweep.histograms.push((name.into(), range, bins));
        })
    }

    /// Makes [`Statistics`](crate::Statistics) cover each saved time as well as the end.
    pub fn statistics_at_saved(self) -> Self {
        self.change(|sweep| (sweep.reports_statistics, sweep.statistics_at_saved) = (true, true))
    }

    /// Makes [`Statistics`](crate::Statistics) have these [quantiles](crate::Quantity::quantiles), each from 0
    /// to 1, of every quantity.
    pub fn quantiles(self, levels: impl IntoIterator<Item = f64>) -> Self {
        self.change(|sweep| (sweep.reports_statistics, sweep.quantiles) = (true, Vec::from_iter(levels)))
    }

    /// Makes [`Statistics`](crate::Statistics) keep the [points](crate::Statistics::points) apart. A point is the
    /// draws and replicates of one listed member at one place in the grid.
    pub fn statistics_by_point(self) -> Self {
        self.change(|sweep| (sweep.reports_statistics, sweep.statistics_by_point) = (true, true))
    }

    /// Solves only the members with these numbers. They keep their numbers and their values.
    pub fn range(self, members: Range<u64>) -> Self {
        Self { range: Some(members), ..self }
    }

    /// The task of finding only the [`Statistics`](crate::Statistics), so that no member has to
    /// leave its device.
    pub fn reduce(self) -> Reduction<T> {
        Reduction(self)
    }

    /// Checks the sweep, and describes its results.
    ///
    /// # Errors
    /// The one that submitting it would give.
    pub fn schema(&self) -> Result<Schema, InputError> {
        Ok(Schema(self.checked()?.0))
    }

    fn problem(&self) -> Result<Arc<Problem>, InputError> {
        self.checked.get_or_init(|| Problem::new(self.settings.clone()).map(Arc::new)).clone()
    }

    /// Whether the sweep has been checked, which for a new model can take seconds.
    pub(crate) fn is_checked(&self) -> bool {
        self.checked.get().is_some()
    }

    /// The bytes of the members' listed values and dose records.
    pub(crate) fn listed_bytes(&self) -> u64 {
        let values = self.settings.listed.iter().map(|(_, values)| size_of_val::<[f64]>(values));
        let labels = self.settings.labels.iter().map(|(_, texts)| size_of_val::<[String]>(texts));
        values
            .chain(labels)
            .chain(self.settings.dose_records.iter().map(|it| size_of_val(&it.doses[..])))
            .sum::<usize>() as u64
    }

    /// The problem, and which of its members to solve.
    pub(crate) fn checked(&self) -> Result<(Arc<Problem>, Range<u64>), InputError> {
        let problem = self.problem()?;
        let count = problem.members.count;
        match self.range.clone().unwrap_or(0..count) {
            range if range.start <= range.end && range.end <= count => Ok((problem, range)),
            range => {
                Err(Key::default().invalid(format!("members {range:?} are not among the sweep's {count}")))
            }
        }
    }
}

impl<T: Real> Serialize for Sweep<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Only a checked sweep is sure to fit the file's keys: a table cannot hold one name twice.
        let (problem, members) = self.checked().map_err(ser::Error::custom)?;
        if members != (0..problem.members.count) {
            return Err(ser::Error::custom(format!(
                "a sweep file has no key for `range({members:?})`; serialise the whole sweep, and keep the \
                 range beside it"
            )));
        }
        file::write(&problem.settings, serializer)
    }
}

impl<'de, T: Real> Deserialize<'de> for Sweep<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Tree::deserialize_with(deserializer, |tree| Self::read(tree, None))
    }
}

impl<T> fmt::Debug for Sweep<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sweep").field("settings", &self.settings).field("range", &self.range).finish()
    }
}

/// The task of finding a sweep's [`Statistics`](crate::Statistics), from [`Sweep::reduce`].
///
/// Streaming it gives those of one range of members after another.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reduction<T>(pub(crate) Sweep<T>);

/// A sweep in whichever precision its file names. No release will add a third.
///
/// It is `Serialize` and `Deserialize`, as a [`Sweep`] is.
#[derive(Clone, Debug)]
pub enum AnySweep {
    /// Single precision.
    F32(Sweep<f32>),
    /// Double precision, which is the default.
    F64(Sweep<f64>),
}

impl AnySweep {
    /// Reads a sweep file, and the files that it names, which are relative to it.
    ///
    /// # Errors
    /// With the line and the cause, for any mistake.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, InputError> {
        Self::from_document(&Document::from_path(path.as_ref())?)
    }

    /// Reads the text of a sweep file. It never opens a file, so the text may name none.
    ///
    /// # Errors
    /// As [`from_path`](Self::from_path).
    pub fn from_toml(text: &str) -> Result<Self, InputError> {
        Self::from_document(&Document::from_text(text)?)
    }

    fn from_document(document: &Document) -> Result<Self, InputError> {
        document.read(|tree| Self::read(tree, Some(document)))
    }

    /// Reads and checks a sweep. `source` is the document that it is from, if any.
    fn read(tree: Tree, source: Option<&Document>) -> Result<Self, InputError> {
        file::read(tree, source, None, |settings| match settings.precision {
            Precision::F32 => Sweep::check(settings, source).map(Self::F32),
            _ => Sweep::check(settings, source).map(Self::F64),
        })
    }
}

impl Serialize for AnySweep {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::F32(sweep) => sweep.serialize(serializer),
            Self::F64(sweep) => sweep.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for AnySweep {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Tree::deserialize_with(deserializer, |tree| Self::read(tree, None))
    }
}
