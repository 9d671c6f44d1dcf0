//! Reading the columns of a plot from any form of results, a row at a time.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use crate::failure::{Failure, Result, tell};
use crate::run_directory::{RunDirectory, Stage};
use crate::table::{Format, csv, parquet};

enum Form {
    File(Format),
    Directory(Box<RunDirectory>, BTreeSet<u64>),
}

pub struct Results {
    path: PathBuf,
    form: Form,
    pub names: Vec<String>,
}

impl Results {
    pub fn open(path: &Path) -> Result<Self> {
        let (form, names) = match Format::of(path) {
            _ if path.is_dir() => {
                let directory = RunDirectory::open(path)?;
                let finished = directory.finished()?;
                directory
                    .describe_missing(&finished)
                    .inspect(|missing| tell(format_args!("warning: {missing}")));
                let names =
                    directory.manifest.heading.columns.iter().map(|column| column.name.clone()).collect();
                (Form::Directory(directory.into(), finished), names)
            }
            Some(Format::Csv) => (Form::File(Format::Csv), csv::names(path)?),
            Some(Format::Parquet) => (Form::File(Format::Parquet), open_parquet(path)?.names()),
            None => {
                return Err(Failure::unreadable(path, "it is no .csv file, .parquet file or run directory"));
            }
        };
        Ok(Self { path: path.into(), form, names })
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|other| other == name)
    }

    pub fn column(&self, name: &str) -> Result<usize> {
        self.find(name).ok_or_else(|| {
            let distance =
                |other: &&String| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
            let nearest = self
                .names
                .iter()
                .min_by_key(distance)
                .filter(|near| distance(near) <= name.len().div_ceil(3));
            let hint = nearest.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
            let valid = crate::layout::some_of(&self.names, ", ");
            Failure::Input(format!("{} has no column `{name}` (valid: {valid}){hint}", self.path.display()))
        })
    }

    /// The columns of the names that the sweep varied.
    pub fn varied(&self) -> std::ops::Range<usize> {
        self.find("member").zip(self.find("t")).map_or(0..0, |(member, t)| member + 1..t)
    }

    /// Calls `each` with the `wanted` columns of each row. A status is 1 for a failure, or else 0.
    pub fn scan(&self, wanted: &[usize], mut each: impl FnMut(&[f64])) -> Result<()> {
        let read = match &self.form {
            Form::File(Format::Csv) => return csv::read_numbers(&self.path, wanted, each),
            Form::File(Format::Parquet) => open_parquet(&self.path)?.read_numbers(wanted, each),
            Form::Directory(directory, parts) => (parts.iter())
                .filter_map(|&part| directory.load(part, Stage::Finished))
                .try_for_each(|stored| stored.0.read_numbers(wanted, &mut each)),
        };
        read.map_err(|error| Failure::unreadable(&self.path, error))
    }
}

fn open_parquet(path: &Path) -> Result<parquet::Reader<File>> {
    File::open(path).and_then(parquet::Reader::new).map_err(|error| Failure::unreadable(path, error))
}
