//! The rules and the tables of a sample.

use std::f64::consts::{LN_2, LOG2_E};

use clotilla_core::PrecisionExt;
use clotilla_input::{InputError, InputErrorKind, Key, within};

use super::grid::geometric;
use super::rule::{self, Rule, Shape, Source, mix};
use super::{correlations, normal, sobol};
use crate::define::{Distribution, Law, Sample, Sampling};
use crate::layout::Constants;
use crate::numbers::{positive, width};

/// A log-normal value must be a normal number this many deviations from its median.
const DEVIATIONS: f64 = 7.5;

/// A rule for each drawn name, whose tables it appends to `constants`. The first is rule number `first`.
pub(super) fn rules(
    sample: &Sample,
    first: usize,
    constants: &mut Constants,
) -> Result<Vec<Rule>, InputError> {
    let vary = Key::of(&["sample", "vary"]);
    if sample.varied.is_empty() {
        return Err(vary.error(InputErrorKind::Missing, "a sample needs at least one name to vary"));
    }
    let source = if sample.method == Sampling::Random { Source::Random } else { Source::Sobol };
    let is_saltelli = sample.method == Sampling::Saltelli;
    if is_saltelli {
        within(&vary, sample.varied.len(), sobol::DIMENSIONS / 2, "names in a saltelli sample")?;
    } else if source == Source::Sobol {
        let what = "names in a Sobol sample (a random one has no limit)";
        within(&vary, sample.varied.len(), sobol::DIMENSIONS, what)?;
    }
    let (mut rules, mut directions, mut quantiles) = (Vec::new(), sobol::directions(), None);
    let mut of_second_points = sobol::directions().skip(sample.varied.len());
    let names = sample.varied.iter().zip(correlations::scores(sample)?);
    for (dimension, ((name, Distribution { law, numbers }), score)) in (1..).zip(names) {
        let key = vary.at(name).at(law.word());
        let width = width(*numbers, &key, constants.precision)?;
        let mut rule = match law {
            Law::Normal | Law::LogNormal if numbers[1] < 0.0 => {
                return Err(key.invalid("the deviation must not be negative"));
            }
            Law::Normal => Rule::new(source, Shape::Normal, constants.push_reals(*numbers)),
            Law::LogNormal => Rule::new(source, Shape::LogNormal, log_normal(*numbers, &key, constants)?),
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
        if matches!(law, Law::Normal | Law::LogNormal) {
            rule.quantiles =
                *quantiles.get_or_insert_with(|| constants.push_reals(normal::cubics().iter().copied()));
            rule.count = score.len() as u64;
            rule.weights = constants.push_reals(score.iter().map(|&(_, weight)| weight));
        }
        rule.terms = constants.push_words(score.iter().map(|&(name, _)| (first + name) as u32));
        rule.seed = mix(mix(sample.seed, 0), dimension);
        if let Some(directions) = directions.next().filter(|_| source == Source::Sobol) {
            let words =
                |all: [u64; sobol::BITS]| all.into_iter().flat_map(|it| [it as u32, (it >> 32) as u32]);
            rule.directions = constants.push_words(words(directions));
            if is_saltelli {
                rule.is_saltelli = true;
                constants.push_words(of_second_points.next().into_iter().flat_map(words));
                constants.push_words([sample.draw_size() as u32, dimension as u32 + 1]);
            }
        }
        rules.push(rule);
    }
    Ok(rules)
}

/// The points of Sobol's sequence in a cube from 0 to 1, shifted by the seed.
pub(crate) fn unit_points(dimensions: usize, seed: u64) -> impl Iterator<Item = Vec<f64>> {
    let directions = Vec::from_iter(sobol::directions().take(dimensions));
    let mut bits = Vec::from_iter((1..=dimensions as u64).map(|dimension| mix(mix(seed, 0), dimension)));
    (1u64..).map(move |next| {
        let point = bits.iter().map(|&bits| bits as f64 / 2f64.powi(64)).collect();
        bits.iter_mut().zip(&directions).for_each(|(bits, own)| *bits ^= own[next.trailing_zeros() as usize]);
        point
    })
}

/// Appends the median, sigma in octaves, and the Taylor coefficients of 2ˣ from the highest. Returns their offset.
fn log_normal([median, sigma]: [f64; 2], key: &Key, constants: &mut Constants) -> Result<u32, InputError> {
    let precision = constants.precision;
    if median <= 0.0 {
        return Err(key.invalid(format!("the median must be above zero, but is {median}")));
    }
    positive(key, median, precision)?;
    let [least, most] =
        [-DEVIATIONS, DEVIATIONS].map(|score| precision.round(median * libm::exp(sigma * score)));
    if least < precision.least_normal() || most.is_infinite() {
        return Err(key.invalid(format!("a sigma of {sigma} gives values beyond the range of {precision}")));
    }
    let coefficient =
        |power: u32| (1..=power).fold(1.0, |product, factor| product * LN_2 / f64::from(factor));
    let coefficients = (0..rule::POWER_TERMS).rev().map(coefficient);
    Ok(constants.push_reals([median, sigma * LOG2_E].into_iter().chain(coefficients)))
}
