//! Results as Parquet. Row groups are encoded apart from the file, so that many can be at once.

use std::io::{self, Write};
use std::sync::Arc;

use ::parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical};
use ::parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use ::parquet::column::writer::{
    ColumnCloseResult, ColumnWriterImpl, get_column_writer, get_typed_column_writer_mut,
};
use ::parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, FloatType, Int64Type};
use ::parquet::errors::{ParquetError, Result};
use ::parquet::file::metadata::KeyValue;
use ::parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use ::parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use ::parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use ::parquet::schema::types::{ColumnPath, SchemaDescPtr, SchemaDescriptor, Type};
use bytes::Bytes;

use super::{Batch, Column, Heading, Kind, Values};

/// The most values that are decoded at once.
const VALUES_READ: usize = 1 << 21;

#[derive(Clone)]
pub struct Encoder {
    schema: SchemaDescPtr,
    properties: WriterPropertiesPtr,
}

pub struct RowGroup(Vec<(Bytes, ColumnCloseResult)>);

impl Encoder {
    pub fn new(heading: &Heading) -> io::Result<Self> {
        let metadata = [("clotilla.version", &heading.version), ("clotilla.sweep", &heading.sweep)];
        let metadata = metadata.map(|(key, value)| KeyValue::new(key.into(), value.clone()));
        // Snappy shrinks the values that repeat from row to row, and skips quickly over computed ones.
        // Indexes of pages would make the footer grow quickly.
        let mut properties = WriterProperties::builder()
            .set_key_value_metadata(Some(metadata.into()))
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let mut fields = Vec::new();
        for Column { name, kind } in &heading.columns {
            let path = ColumnPath::from(name.as_str());
            let field = |physical, repetition| {
                Type::primitive_type_builder(name, physical).with_repetition(repetition)
            };
            let field = match kind {
                Kind::F32 => field(Physical::FLOAT, Repetition::OPTIONAL),
                Kind::F64 => field(Physical::DOUBLE, Repetition::OPTIONAL),
                Kind::Integer => {
                    properties = properties.set_column_encoding(path, Encoding::DELTA_BINARY_PACKED);
                    field(Physical::INT64, Repetition::REQUIRED)
                }
                Kind::Status => {
                    properties = properties.set_column_dictionary_enabled(path, true);
                    field(Physical::BYTE_ARRAY, Repetition::REQUIRED)
                        .with_logical_type(Some(LogicalType::String))
                }
            };
            fields.push(Arc::new(field.build()?));
        }
        let root = Type::group_type_builder("results").with_fields(fields).build()?;
        Ok(Self {
            schema: Arc::new(SchemaDescriptor::new(root.into())),
            properties: properties.build().into(),
        })
    }

    pub fn encode(&self, batch: &Batch) -> io::Result<RowGroup> {
        let encode = |(values, column): (&Values, &Arc<_>)| {
            let mut bytes = TrackedWrite::new(Vec::new());
            let pages = Box::new(SerializedPageWriter::new(&mut bytes));
            let mut writer = get_column_writer(Arc::clone(column), self.properties.clone(), pages);
            match values {
                Values::F32(values) => {
                    write_reals::<FloatType>(get_typed_column_writer_mut(&mut writer), values)?
                }
                Values::F64(values) => {
                    write_reals::<DoubleType>(get_typed_column_writer_mut(&mut writer), values)?
                }
                Values::Integer(values) => {
                    get_typed_column_writer_mut::<Int64Type>(&mut writer).write_batch(values, None, None)?;
                }
                Values::Status(values) => {
                    let (writer, mut words) =
                        (get_typed_column_writer_mut::<ByteArrayType>(&mut writer), Vec::new());
                    for statuses in values.chunks(1024) {
                        words.clear();
                        words.extend(
                            statuses.iter().map(|status| ByteArray::from(Bytes::from(status.as_str()))),
                        );
                        writer.write_batch(&words, None, None)?;
                    }
                }
            }
            let closed = writer.close()?;
            Ok((bytes.into_inner()?.into(), closed))
        };
        Ok(RowGroup(batch.0.iter().zip(self.schema.columns()).map(encode).collect::<Result<_>>()?))
    }

    pub fn writer<W: Write + Send>(&self, to: W) -> io::Result<Writer<W>> {
        Ok(Writer(SerializedFileWriter::new(to, self.schema.root_schema_ptr(), self.properties.clone())?))
    }
}

fn write_reals<T: DataType<T: Copy + Into<f64>>>(
    writer: &mut ColumnWriterImpl<'_, T>,
    values: &[T::T],
) -> Result<()> {
    let is_present = |value: T::T| !value.into().is_nan();
    let levels: Vec<i16> = values.iter().map(|&value| is_present(value).into()).collect();
    let present =
        levels.contains(&0).then(|| values.iter().copied().filter(|&v| is_present(v)).collect::<Vec<_>>());
    writer.write_batch(present.as_deref().unwrap_or(values), Some(&levels), None).map(drop)
}

pub struct Writer<W: Write + Send>(SerializedFileWriter<W>);

impl<W: Write + Send> Writer<W> {
    pub fn append(&mut self, RowGroup(columns): RowGroup) -> io::Result<()> {
        let appended = self.0.next_row_group().and_then(|mut group| {
            columns.into_iter().try_for_each(|(bytes, closed)| group.append_column(&bytes, closed))?;
            group.close()
        });
        appended.map(drop).map_err(plain)
    }

    pub fn annotate(&mut self, key: &str, value: String) {
        self.0.append_key_value_metadata(KeyValue::new(key.into(), value));
    }

    pub fn finish(self) -> io::Result<W> {
        self.0.into_inner().map_err(plain)
    }
}

/// So that a full disk reads as one.
fn plain(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => io::Error::other(cause),
        other => other.into(),
    }
}

pub struct Reader<R: ChunkReader>(SerializedFileReader<R>);

impl<R: ChunkReader + 'static> Reader<R> {
    pub fn new(from: R) -> io::Result<Self> {
        SerializedFileReader::new(from).map(Self).map_err(plain)
    }

    pub fn names(&self) -> Vec<String> {
        let columns = self.0.metadata().file_metadata().schema_descr().columns();
        columns.iter().map(|column| column.name().into()).collect()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        let pairs = self.0.metadata().file_metadata().key_value_metadata()?;
        pairs.iter().find(|pair| pair.key == key)?.value.as_deref()
    }

    /// Every row, which must be of these columns.
    pub fn read_all(&self, columns: &[Column]) -> io::Result<Batch> {
        let mut batch = Batch::empty(columns);
        for group in 0..self.0.num_row_groups() {
            let group = self.0.get_row_group(group)?;
            for (index, values) in batch.0.iter_mut().enumerate() {
                read(&mut group.get_column_reader(index)?, group.metadata().num_rows() as usize, values)?;
            }
        }
        Ok(batch)
    }

    /// Calls `each` with the `wanted` columns of each row, as [`Values::number`] gives them.
    pub fn read_numbers(&self, wanted: &[usize], mut each: impl FnMut(&[f64])) -> io::Result<()> {
        let mut row = vec![0.0; wanted.len()];
        for group in 0..self.0.num_row_groups() {
            let group = self.0.get_row_group(group)?;
            let mut readers =
                wanted.iter().map(|&column| group.get_column_reader(column)).collect::<Result<Vec<_>>>()?;
            loop {
                let next = |reader: &mut ColumnReader| {
                    let mut values = Values::empty(kind_of(reader));
                    read(reader, VALUES_READ.div_ceil(wanted.len()), &mut values).map(|()| values)
                };
                let batch = Batch(readers.iter_mut().map(next).collect::<Result<_>>()?);
                let Some(rows @ 1..) = batch.0.iter().map(Values::len).min() else { break };
                for index in 0..rows {
                    row.iter_mut().zip(&batch.0).for_each(|(cell, values)| *cell = values.number(index));
                    each(&row);
                }
            }
        }
        Ok(())
    }
}

fn kind_of(reader: &ColumnReader) -> Kind {
    match reader {
        ColumnReader::Int64ColumnReader(_) => Kind::Integer,
        ColumnReader::FloatColumnReader(_) => Kind::F32,
        ColumnReader::ByteArrayColumnReader(_) => Kind::Status,
        _ => Kind::F64,
    }
}

/// Appends up to `rows` rows to `values`.
fn read(reader: &mut ColumnReader, rows: usize, values: &mut Values) -> Result<()> {
    let foreign = || ParquetError::General("a column is not as clotilla writes it".into());
    match (reader, values) {
        (ColumnReader::Int64ColumnReader(reader), Values::Integer(values)) => {
            values.extend(filled(reader, rows, 0)?)
        }
        (ColumnReader::FloatColumnReader(reader), Values::F32(values)) => {
            values.extend(filled(reader, rows, f32::NAN)?)
        }
        (ColumnReader::DoubleColumnReader(reader), Values::F64(values)) => {
            values.extend(filled(reader, rows, f64::NAN)?)
        }
        (ColumnReader::ByteArrayColumnReader(reader), Values::Status(values)) => {
            for word in filled(reader, rows, ByteArray::from(""))? {
                values.push(word.as_utf8()?.parse().map_err(|_| foreign())?);
            }
        }
        _ => return Err(foreign()),
    }
    Ok(())
}

/// Up to `rows` values, with `absent` for each null.
fn filled<T: DataType>(reader: &mut ColumnReaderImpl<T>, rows: usize, absent: T::T) -> Result<Vec<T::T>> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    let (rows, present, _) = reader.read_records(rows, Some(&mut levels), None, &mut values)?;
    if present == rows {
        return Ok(values);
    }
    let mut values = values.into_iter();
    let value = |&level: &i16| (level > 0).then(|| values.next()).flatten().unwrap_or_else(|| absent.clone());
    Ok(levels.iter().map(value).collect())
}
