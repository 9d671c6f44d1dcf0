//! From a sweep's grid, sample or list to a rule for each varied name.

use std::sync::Arc;

use clotilla_input::{InputError, InputErrorKind, Key, within};

use super::rule::{self, Rule, Shape, Source, mix};
use super::{normal, sobol};
use crate::define::{Axis, Distribution, Law, Points, Sample, Sampling, Settings};
use crate::layout::Constants;
use crate::limits;
use crate::numbers::{decades, width};

/// A column for each varied name, with an entry for each member. Empty unless members are listed.
pub(crate) type Listed = Arc<[Arc<[f64]>]>;

/// How many members a sweep has, and how each gets its varied values.
#[derive(Debug)]
pub(crate) struct MemberGenerator {
    pub(crate) count: u64,
    pub(crate) rules: Vec<Rule>,
    pub(crate) listed: Listed,
}

/// The varied names, each with its key.
pub(crate) fn varied_names(settings: &Settings) -> Result<Vec<(&str, Key)>, InputError> {
    let Settings { axes, sample, listed, .. } = settings;
    let ways = [
        (!axes.is_empty(), "[sweep]"),
        (sample.is_some(), "[sample]"),
        (!listed.is_empty(), "a list of members"),
    ];
    if let [first, second, ..] =
        ways.iter().filter(|(used, _)| *used).map(|(_, way)| way).collect::<Vec<_>>()[..]
    {
        let key = Key::of(&[if axes.is_empty() { "sample" } else { "sweep" }]);
        return Err(key.invalid(format!("members come from {first} or from {second}, not from both")));
    }
    let axes = axes.iter().map(|(name, _)| (&**name, Key::of(&["sweep", name])));
    let drawn = sample
        .iter()
        .flat_map(|sample| &sample.varied)
        .map(|(name, _)| (&**name, Key::of(&["sample", "vary", name])));
    Ok(axes
        .chain(drawn)
        .chain(listed.iter().map(|(name, _)| (&**name, Key::of(&["members", name]))))
        .collect())
}

impl MemberGenerator {
    /// Appends to `constants` the tables that the rules refer to.
    pub(crate) fn new(settings: &Settings, constants: &mut Constants) -> Result<Self, InputError> {
        match (&settings.sample, &settings.axes[..]) {
            (Some(sample), _) => Self::drawn(sample, constants),
            // A lone axis of values is treated as a list, so that each chunk uploads only its own values.
            (_, [(_, Axis(Points::Values(values)))]) => Ok(Self::listed([values.clone()].into())),
            _ if settings.listed.is_empty() => Self::grid(&settings.axes, constants),
            _ => {
                let (first, values) = &settings.listed[0];
                if let Some((name, other)) =
                    settings.listed.iter().find(|(_, other)| other.len() != values.len())
                {
                    let message =
                        format!("`{name}` has {} values, but `{first}` has {}", other.len(), values.len());
                    return Err(Key::of(&["members", name]).error(InputErrorKind::Shape, message));
                }
                Ok(Self::listed(settings.listed.iter().map(|(_, values)| values.clone()).collect()))
            }
        }
    }

    fn listed(listed: Listed) -> Self {
        let rules = vec![Rule::new(Source::Listed, Shape::Values, 0); listed.len()];
        Self { count: listed[0].len() as u64, rules, listed }
    }

    fn grid(axes: &[(String, Axis)], constants: &mut Constants) -> Result<Self, InputError> {
        let (mut count, mut rules) = (1u64, Vec::new());
        for (name, axis) in axes.iter().rev() {
            let (key, stride) = (Key::of(&["sweep", name]), count);
            count = count
                .checked_mul(axis.count())
                .filter(|&count| count.max(axis.count()) <= limits::MEMBERS)
                .ok_or_else(|| {
                    key.error(
                        InputErrorKind::Limit,
                        format!("the grid has more than the limit of {} members", limits::MEMBERS),
                    )
                })?;
            let (shape, data) = match &axis.0 {
                Points::Linear(ends, count) => {
                    let width = width(*ends, &key.at("linspace"), constants.precision)?;
                    (
                        Shape::Linear,
                        constants.push_reals([ends[0], ends[1], width / (count.max(&2) - 1) as f64]),
                    )
                }
                Points::Geometric(ends, count) => {
                    (Shape::Geometric, geometric(*ends, *count, &key.at("geomspace"), constants)?)
                }
                Points::Values(values) => {
                    within(&key, values.len(), limits::AXIS_VALUES, "values on one axis of a grid")?;
                    (Shape::Values, constants.push_reals(values.iter().copied()))
                }
            };
            rules.insert(0, Rule { count: axis.count(), stride, ..Rule::new(Source::Grid, shape, data) });
        }
        Ok(Self { count, rules, listed: Listed::default() })
    }

    fn drawn(sample: &Sample, constants: &mut Constants) -> Result<Self, InputError> {
        let vary = Key::of(&["sample", "vary"]);
        within(&Key::of(&["sample", "count"]), sample.count, limits::MEMBERS, "members")?;
        if sample.varied.is_empty() {
            return Err(vary.error(InputErrorKind::Missing, "a sample needs at least one name to vary"));
        }
        if sample.method == Sampling::Sobol {
            within(
                &vary,
                sample.varied.len(),
                sobol::DIMENSIONS,
                "names in a Sobol sample (a random one has no limit)",
            )?;
        }
        let (mut rules, mut directions, mut quantiles) = (Vec::new(), sobol::directions(), None);
        for (dimension, (name, Distribution { law, numbers })) in (1..).zip(&sample.varied) {
            let key = vary.at(name).at(law.word());
            let width = width(*numbers, &key, constants.precision)?;
            let source = if sample.method == Sampling::Sobol { Source::Sobol } else { Source::Random };
            let mut rule = match law {
                Law::Normal if numbers[1] < 0.0 => {
                    return Err(key.invalid("the deviation must not be negative"));
                }
                Law::Normal => Rule {
                    quantiles: *quantiles
                        .get_or_insert_with(|| constants.push_reals(normal::cubics().iter().copied())),
                    ..Rule::new(source, Shape::Normal, constants.push_reals(*numbers))
                },
                _ if width < 0.0 => return Err(key.invalid("the lower end must come first")),
                Law::Uniform => {
                    Rule::new(source, Shape::Uniform, constants.push_reals([numbers[0], numbers[1], width]))
                }
                Law::LogUniform => {
                    let count = 1 << rule::LOG_UNIFORM_BITS;
                    Rule {
                        count,
                        ..Rule::new(source, Shape::Geometric, geometric(*numbers, count, &key, constants)?)
                    }
                }
            };
            rule.stride = mix(mix(sample.seed, 0), dimension);
            if let Some(directions) = directions.next().filter(|_| source == Source::Sobol) {
                rule.directions = constants
                    .push_words(directions.iter().flat_map(|&bits| [bits as u32, (bits >> 32) as u32]));
            }
            rules.push(rule);
        }
        Ok(Self { count: sample.count, rules, listed: Listed::default() })
    }
}

/// Appends the two ends, and then a table of factors for each byte of an index. Returns their offset.
fn geometric(ends: [f64; 2], count: u64, key: &Key, constants: &mut Constants) -> Result<u32, InputError> {
    let (decades, last) = (decades(ends, key, constants.precision)?, count.max(2) - 1);
    let factor = |steps: u64| libm::pow(10.0, steps.min(last) as f64 * decades / last as f64);
    let start = constants.push_reals(ends);
    constants.push_reals((0..256).map(|digit| ends[0] * factor(digit)));
    for byte in 1..=last.ilog2() / 8 {
        constants.push_reals((0..256).map(|digit| factor(digit << (8 * byte))));
    }
    Ok(start)
}
