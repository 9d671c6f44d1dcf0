//! One file of results, encoded on every core and written in order.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use futures::{Stream, TryStreamExt};

use super::{Batch, Format, Heading, csv, parquet};
use crate::common::{in_parallel, parallel_depth};
use crate::failure::{Failure, Result};
use crate::whole::Whole;

pub struct Output {
    path: PathBuf,
    format: Format,
    file: Whole,
}

impl Output {
    pub fn create(path: &Path, format: Format) -> Result<Self> {
        Ok(Self { path: path.into(), format, file: Whole::output(path)? })
    }

    /// The values in a batch that suits the format. In Parquet each batch is a row group.
    pub fn batch_values(&self) -> u64 {
        match self.format {
            Format::Csv => 1 << 17,
            Format::Parquet => 1 << 20,
        }
    }

    /// Each of `makers` is called on some thread, and gives a batch and a note. The batches become
    /// the file, and the notes go to `written`.
    pub async fn write<T: Send + 'static>(
        self,
        heading: &Heading,
        makers: impl Stream<Item = Result<impl FnOnce() -> Result<(Batch, T)> + Send + 'static>>,
        written: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let Self { path, format, mut file } = self;
        let failed = |error| Failure::writing(&path, error);
        match format {
            Format::Csv => {
                file.write_all(csv::header(&heading.columns).as_bytes()).map_err(failed)?;
                let append = |text: Vec<u8>| file.write_all(&text).map_err(failed);
                pump(makers, |batch| Ok(csv::encode(batch)), append, written).await?;
            }
            Format::Parquet => {
                let encoder = parquet::Encoder::new(heading).map_err(failed)?;
                let mut writer = encoder.writer(&mut file).map_err(failed)?;
                let append = |group| writer.append(group).map_err(failed);
                pump(makers, move |batch| encoder.encode(batch), append, written).await?;
                writer.finish().map_err(failed)?;
            }
        }
        tracing::info_span!("sync").in_scope(|| file.finish()).map_err(failed)
    }
}

async fn pump<T: Send + 'static, Encoded: Send + 'static>(
    makers: impl Stream<Item = Result<impl FnOnce() -> Result<(Batch, T)> + Send + 'static>>,
    encode: impl FnOnce(&Batch) -> io::Result<Encoded> + Clone + Send + 'static,
    mut append: impl FnMut(Encoded) -> Result<()>,
    mut written: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let encoding = makers.map_ok(|make| {
        let encode = encode.clone();
        in_parallel(move || {
            let _span = tracing::info_span!("encode");
            let (batch, note) = make()?;
            Ok((encode(&batch).map_err(|error| Failure::Running(error.to_string()))?, note))
        })
    });
    let mut encoded = std::pin::pin!(encoding.try_buffered(parallel_depth()));
    while let Some((bytes, note)) = encoded.try_next().await? {
        tracing::info_span!("write").in_scope(|| append(bytes))?;
        written(note)?;
    }
    Ok(())
}
