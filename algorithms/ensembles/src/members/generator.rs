//! Each member's varied values, from its number alone.
//!
//! Devices compute them with `members.cl`, so nothing is uploaded for a grid or a sample, and the
//! host computes the same bits with `recipe.rs`, so nothing is downloaded. Both use only integers,
//! products and fused multiply-adds, on tables that are made here.

mod normal;
mod recipe;
mod sobol;

use clotilla_core::PrecisionExt;
use std::sync::Arc;

use clotilla_input::{InputError, InputErrorKind, Key};
pub(super) use recipe::{RECIPE_WORDS, Recipe};

use self::recipe::{Shape, Source, mix};
use super::check::limits::{self, within};
use super::check::{Tape, finite};
use super::define::{Law, Points, Settings};
use super::{Axis, Distribution, Sample, Sampling};
use clotilla_core::Precision;

pub(super) const KERNEL: &str = include_str!("members.cl");

/// A column for each varied name, with an entry for each member. Empty unless members are listed.
pub(super) type Listed = Arc<[Arc<[f64]>]>;

#[derive(Debug)]
pub(super) struct Members {
    pub(super) count: u64,
    pub(super) recipes: Vec<Recipe>,
    pub(super) listed: Listed,
}

/// The varied names, each with its key.
pub(super) fn names(settings: &Settings) -> Result<Vec<(&str, Key)>, InputError> {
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

impl Members {
    /// Adds to `tape` what the recipes refer to.
    pub(super) fn new(settings: &Settings, tape: &mut Tape) -> Result<Self, InputError> {
        match (&settings.sample, &settings.axes[..]) {
            (Some(sample), _) => Self::drawn(sample, tape),
            // Each chunk then uploads only its own values.
            (_, [(_, Axis(Points::Values(values)))]) => Ok(Self::listed([values.clone()].into())),
            _ if settings.listed.is_empty() => Self::grid(&settings.axes, tape),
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
        let recipes = vec![Recipe::new(Source::Listed, Shape::Values, 0); listed.len()];
        Self { count: listed[0].len() as u64, recipes, listed }
    }

    fn grid(axes: &[(String, Axis)], tape: &mut Tape) -> Result<Self, InputError> {
        let (mut count, mut recipes) = (1u64, Vec::new());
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
                    let width = width(*ends, &key.at("linspace"), tape.precision)?;
                    (Shape::Linear, tape.reals([ends[0], ends[1], width / (count.max(&2) - 1) as f64]))
                }
                Points::Geometric(ends, count) => {
                    (Shape::Geometric, geometric(*ends, *count, &key.at("geomspace"), tape)?)
                }
                Points::Values(values) => {
                    within(&key, values.len(), limits::AXIS_VALUES, "values on one axis of a grid")?;
                    (Shape::Values, tape.reals(values.iter().copied()))
                }
            };
            recipes
                .insert(0, Recipe { count: axis.count(), stride, ..Recipe::new(Source::Grid, shape, data) });
        }
        Ok(Self { count, recipes, listed: Listed::default() })
    }

    fn drawn(sample: &Sample, tape: &mut Tape) -> Result<Self, InputError> {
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
        let (mut recipes, mut directions, mut quantiles) = (Vec::new(), sobol::directions(), None);
        for (dimension, (name, Distribution { law, numbers })) in (1..).zip(&sample.varied) {
            let key = vary.at(name).at(law.word());
            let width = width(*numbers, &key, tape.precision)?;
            let source = if sample.method == Sampling::Sobol { Source::Sobol } else { Source::Random };
            let mut recipe = match law {
                Law::Normal if numbers[1] < 0.0 => {
                    return Err(key.invalid("the deviation must not be negative"));
                }
                Law::Normal => Recipe {
                    table: *quantiles.get_or_insert_with(|| tape.reals(normal::cubics().iter().copied())),
                    ..Recipe::new(source, Shape::Normal, tape.reals(*numbers))
                },
                _ if width < 0.0 => return Err(key.invalid("the lower end must come first")),
                Law::Uniform => {
                    Recipe::new(source, Shape::Uniform, tape.reals([numbers[0], numbers[1], width]))
                }
                Law::LogUniform => {
                    let count = 1 << recipe::LOG_UNIFORM_BITS;
                    Recipe {
                        count,
                        ..Recipe::new(source, Shape::Geometric, geometric(*numbers, count, &key, tape)?)
                    }
                }
            };
            recipe.stride = mix(mix(sample.seed, 0), dimension);
            if let Some(directions) = directions.next().filter(|_| source == Source::Sobol) {
                recipe.words = tape.words.len() as u32;
                tape.words.extend(directions.iter().flat_map(|&bits| [bits as u32, (bits >> 32) as u32]));
            }
            recipes.push(recipe);
        }
        Ok(Self { count: sample.count, recipes, listed: Listed::default() })
    }
}

fn width([first, last]: [f64; 2], key: &Key, precision: Precision) -> Result<f64, InputError> {
    finite(key, first, precision).and(finite(key, last, precision)).and(finite(key, last - first, precision))
}

/// The logarithm of the ratio of `ends`.
pub(super) fn decades(ends: [f64; 2], key: &Key, precision: Precision) -> Result<f64, InputError> {
    width(ends, key, precision)?;
    let [first, last] = ends.map(|end| precision.round(end));
    if first == 0.0 || last == 0.0 || (first < 0.0) != (last < 0.0) {
        return Err(key.invalid(format!("the ends must have the same sign, and not be zero in {precision}")));
    }
    if [first / last, last / first].iter().any(|&ratio| precision.round(ratio) < precision.least_normal()) {
        return Err(key.invalid(format!("the ratio of the ends is too large for {precision}")));
    }
    Ok(libm::log10(ends[1].abs()) - libm::log10(ends[0].abs()))
}

/// Adds the two ends, and then a table of factors for each byte of an index.
fn geometric(ends: [f64; 2], count: u64, key: &Key, tape: &mut Tape) -> Result<u32, InputError> {
    let (decades, last) = (decades(ends, key, tape.precision)?, count.max(2) - 1);
    let factor = |steps: u64| libm::pow(10.0, steps.min(last) as f64 * decades / last as f64);
    let start = tape.reals(ends);
    tape.reals((0..256).map(|digit| ends[0] * factor(digit)));
    for byte in 1..=last.ilog2() / 8 {
        tape.reals((0..256).map(|digit| factor(digit << (8 * byte))));
    }
    Ok(start)
}
