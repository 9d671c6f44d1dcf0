//! A checked sweep of either precision, so that the rest of the command need not be generic.

use std::ops::Range;
use std::path::Path;

use clotilla::{
    AnySweep, Chunks, ColumnKind, Real, Report, Scheduler, Schema, Statistics, StreamTask, Sweep, Task,
};
use futures::TryStreamExt;
use futures::future::{FutureExt, LocalBoxFuture};

use super::builds::Builds;
use super::piece::Piece;
use super::{Source, members};
use crate::common::Common;
use crate::failure::{Failure, Result};
use crate::run_directory::Manifest;
use crate::table::{Column, Heading, Kind};

/// Evaluates `$body` with `$inner` bound to the sweep, whatever its precision.
macro_rules! with_sweep {
    ($any:expr, $inner:ident => $body:expr) => {
        match $any {
            AnySweep::F32($inner) => $body,
            AnySweep::F64($inner) => $body,
        }
    };
}

pub struct Study {
    sweep: AnySweep,
    pub schema: Schema,
    pub heading: Heading,
}

impl Study {
    pub fn load(source: &Source) -> Result<Self> {
        let mut sweep = AnySweep::from_path(&source.file)?;
        // Checked alone first, so that any later mistake is known to be the members file's.
        let mut schema = with_sweep!(&sweep, sweep => sweep.schema())?;
        if let Some(path) = &source.members {
            schema = with_sweep!(&mut sweep, sweep => list(sweep, path))?;
        }
        let column = |column: &clotilla::Column| {
            let kind = match column.kind() {
                ColumnKind::Integer => Kind::Integer,
                ColumnKind::Status => Kind::Status,
                _ if matches!(sweep, AnySweep::F32(_)) => Kind::F32,
                _ => Kind::F64,
            };
            Column { name: column.name().into(), kind }
        };
        let heading = Heading {
            version: env!("CARGO_PKG_VERSION").into(),
            columns: schema.columns().iter().map(column).collect(),
            sweep: schema.source().unwrap_or_default().into(),
        };
        Ok(Self { sweep, schema, heading })
    }

    pub fn manifest(&self) -> Manifest {
        let definition = self.schema.definition().into_iter().collect();
        Manifest::new(
            self.heading.clone(),
            definition,
            self.schema.member_count(),
            self.schema.rows_per_member(),
        )
    }

    pub fn values_per_member(&self) -> u64 {
        self.schema.rows_per_member() * self.heading.columns.len() as u64
    }

    /// Starts a scheduler that is ready for [`rows`](Self::rows).
    pub async fn start_for_rows(&self, common: &Common) -> Result<(Scheduler, Builds)> {
        with_sweep!(&self.sweep, sweep => start(common, sweep).await)
    }

    /// Starts a scheduler that is ready for [`statistics`](Self::statistics).
    pub async fn start_for_statistics(&self, common: &Common) -> Result<(Scheduler, Builds)> {
        with_sweep!(&self.sweep, sweep => start(common, &sweep.clone().reduce()).await)
    }

    pub fn rows(&self, scheduler: &Scheduler, members: Range<u64>) -> Rows {
        with_sweep!(&self.sweep, sweep => {
            Rows { feed: Box::new(scheduler.stream(sweep.clone().range(members))), rest: None }
        })
    }

    /// Of every member, reduced on the devices, a share at a time.
    pub fn statistics(&self, scheduler: &Scheduler) -> Box<dyn Feed<Statistics>> {
        with_sweep!(&self.sweep, sweep => Box::new(scheduler.stream(sweep.clone().reduce())))
    }
}

async fn start(common: &Common, task: &impl Task) -> Result<(Scheduler, Builds)> {
    let scheduler = common.start_for(task).await?;
    let builds = Builds::begin(&scheduler, task).await?;
    Ok((scheduler, builds))
}

fn list<T: Real>(sweep: &mut Sweep<T>, path: &Path) -> Result<Schema> {
    let members::Listed { line, columns } = members::read(path, sweep.model())?;
    *sweep = columns.into_iter().fold(sweep.clone(), |sweep, (name, values)| sweep.list(name, values));
    sweep.schema().map_err(|error| Failure::Input(format!("{}:{line}: {}", path.display(), error.message())))
}

/// Solved members in order, in pieces that end where the reader wants.
pub struct Rows {
    feed: Box<dyn Feed<Piece>>,
    rest: Option<Piece>,
}

impl Rows {
    /// At most `members` of them, which must not be 0.
    pub async fn next(&mut self, members: u64) -> Result<Option<Piece>> {
        let mut next = if self.rest.is_some() { self.rest.take() } else { self.feed.next().await? };
        self.rest = next.as_mut().and_then(|piece| piece.split_off(members));
        Ok(next)
    }

    pub fn report(&self) -> Report {
        self.feed.report()
    }
}

/// A running task's results, in order.
pub trait Feed<Item> {
    fn next(&mut self) -> LocalBoxFuture<'_, Result<Option<Item>>>;

    fn report(&self) -> Report;
}

impl<T: StreamTask<Chunk: Into<Item>>, Item> Feed<Item> for Chunks<T> {
    fn next(&mut self) -> LocalBoxFuture<'_, Result<Option<Item>>> {
        async { Ok(self.try_next().await?.map(Into::into)) }.boxed_local()
    }

    fn report(&self) -> Report {
        Chunks::report(self)
    }
}
