//! `[sample]` in a sweep file.

use clotilla_input::{Count, Named, Pair};
use serde::{Deserialize, Serialize};

use crate::define::{Distribution, Law, Sample, Sampling};

#[derive(Serialize, Deserialize)]
pub(super) struct SampleFile {
    count: Count,
    #[serde(default)]
    method: Sampling,
    seed: Option<Count>,
    #[serde(default)]
    pub(super) vary: Named<DistributionFile>,
}

impl SampleFile {
    pub(super) fn of(sample: &Sample) -> Self {
        Self {
            count: Count(sample.count),
            method: sample.method,
            seed: Some(Count(sample.seed)),
            vary: Named::from_entries(&sample.varied, |&distribution| DistributionFile(distribution)),
        }
    }

    pub(super) fn into_sample(self) -> Sample {
        Sample {
            count: self.count.0,
            method: self.method,
            seed: self.seed.map_or(0, |seed| seed.0),
            varied: self.vary.into_entries(|distribution| distribution.0),
        }
    }
}

/// A [`DistributionTable`] that has exactly one key.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "DistributionTable", into = "DistributionTable")]
pub(super) struct DistributionFile(Distribution);

#[derive(Serialize, Deserialize)]
struct DistributionTable {
    #[serde(skip_serializing_if = "Option::is_none")]
    uniform: Option<Pair>,
    #[serde(skip_serializing_if = "Option::is_none")]
    loguniform: Option<Pair>,
    #[serde(skip_serializing_if = "Option::is_none")]
    normal: Option<Pair>,
}

impl TryFrom<DistributionTable> for DistributionFile {
    type Error = String;

    fn try_from(
        DistributionTable { uniform, loguniform, normal }: DistributionTable,
    ) -> Result<Self, String> {
        let keys = [(Law::Uniform, uniform), (Law::LogUniform, loguniform), (Law::Normal, normal)];
        let mut given =
            keys.iter().filter_map(|&(law, numbers)| Some(Distribution { law, numbers: numbers?.0 }));
        match (given.next(), given.next()) {
            (Some(only), None) => Ok(Self(only)),
            _ => Err(format!("expected exactly one of {}", keys.map(|(law, _)| law.word()).join(", "))),
        }
    }
}

impl From<DistributionFile> for DistributionTable {
    fn from(DistributionFile(Distribution { law, numbers }): DistributionFile) -> Self {
        let under = |key| (law == key).then_some(Pair(numbers));
        Self { uniform: under(Law::Uniform), loguniform: under(Law::LogUniform), normal: under(Law::Normal) }
    }
}
