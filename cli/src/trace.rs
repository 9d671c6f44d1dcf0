//! What the library says through `tracing`: warnings for the terminal, and spans for `--trace`.
//!
//! The timeline is in the Trace Event Format, which Perfetto and Chrome open.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use clotilla_files::AtomicFile;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::{Layer, Registry};

use crate::console::print_message;
use crate::failure::{Failure, Result};

/// Receives everything that is traced in this process. It has a timeline only with `--trace`, and only
/// until it is finished.
#[derive(Clone)]
pub struct Tracer(Option<Arc<Mutex<Option<Timeline>>>>);

struct Timeline {
    path: PathBuf,
    file: BufWriter<AtomicFile>,
    /// The first error in writing `file`, after which nothing more is written.
    written: io::Result<()>,
    start: Instant,
    /// For each track (a device, or else a span's name), its rows with no open span. Spans on one row
    /// must nest, so a track has as many rows as it has had spans open at once.
    free_rows: HashMap<String, Vec<usize>>,
    row_count: usize,
}

/// A span that has not closed.
struct OpenSpan {
    fields: Fields,
    track: String,
    row: usize,
    start: Instant,
}

/// The fields of a span or an event, as JSON.
#[derive(Default)]
struct Fields(Map<String, Value>);

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().into(), value.into());
    }
}

impl Tracer {
    pub fn install(timeline: Option<&Path>) -> Result<Self> {
        let timeline = timeline.map(Timeline::create).transpose()?;
        let tracer = Self(timeline.map(|timeline| Arc::new(Mutex::new(Some(timeline)))));
        tracing::subscriber::set_global_default(Registry::default().with(tracer.clone()))
            .map_err(|error| Failure::Runtime(error.to_string()))?;
        Ok(tracer)
    }

    /// Ends the timeline, and puts it in place if it is to be kept.
    pub fn finish(&self, keep: bool) -> Result<()> {
        let timeline = self.0.as_ref().and_then(|timeline| timeline.lock().take()).filter(|_| keep);
        let Some(Timeline { path, mut file, written, .. }) = timeline else { return Ok(()) };
        let ended = written.and_then(|()| file.write_all(b"\n]}\n")).and_then(|()| Ok(file.into_inner()?));
        Ok(ended.map_err(|error| Failure::write_failed(&path, error))?.commit()?)
    }

    fn with_timeline(&self, change: impl FnOnce(&mut Timeline)) {
        self.0.as_ref().map(|timeline| timeline.lock().as_mut().map(change));
    }
}

impl Timeline {
    fn create(path: &Path) -> Result<Self> {
        let mut file = BufWriter::new(AtomicFile::create(path)?);
        let name = json!({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "clotilla"}});
        let written = write!(file, "{{\"traceEvents\": [\n{name}");
        Ok(Self {
            path: path.into(),
            file,
            written,
            start: Instant::now(),
            free_rows: HashMap::new(),
            row_count: 0,
        })
    }

    fn push(&mut self, event: &Value) {
        if self.written.is_ok() {
            self.written = write!(self.file, ",\n{event}");
        }
    }

    fn take_row(&mut self, track: &str) -> usize {
        self.free_rows.get_mut(track).and_then(Vec::pop).unwrap_or_else(|| {
            self.row_count += 1;
            self.push(&json!({
                "ph": "M", "name": "thread_name", "pid": 1, "tid": self.row_count, "args": {"name": track},
            }));
            self.row_count
        })
    }

    fn microseconds(&self, at: Instant) -> u64 {
        (at - self.start).as_micros() as u64
    }
}

impl Layer<Registry> for Tracer {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, Registry>) -> bool {
        if metadata.is_span() { self.0.is_some() } else { *metadata.level() <= Level::WARN }
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, Registry>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let parts: Vec<_> = fields.0.values().map(text).collect();
        print_message(format_args!("warning: {}", parts.join(": ")));
        self.with_timeline(|timeline| {
            let at = timeline.microseconds(Instant::now());
            timeline.push(
                &json!({"ph": "i", "s": "g", "name": parts.first(), "pid": 1, "ts": at, "args": fields.0}),
            );
        });
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, Registry>) {
        let Some(span) = context.span(id) else { return };
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        let track = fields.0.get("device").and_then(Value::as_str).unwrap_or(span.name()).to_owned();
        self.with_timeline(|timeline| {
            let row = timeline.take_row(&track);
            span.extensions_mut().insert(OpenSpan { fields, track, row, start: Instant::now() });
        });
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, Registry>) {
        let Some(span) = context.span(id) else { return };
        span.extensions_mut()
            .get_mut::<OpenSpan>()
            .into_iter()
            .for_each(|open| values.record(&mut open.fields));
    }

    fn on_close(&self, id: Id, context: Context<'_, Registry>) {
        let Some(span) = context.span(&id) else { return };
        let Some(OpenSpan { fields, track, row, start }) = span.extensions_mut().remove() else { return };
        self.with_timeline(|timeline| {
            let (start, end) = (timeline.microseconds(start), timeline.microseconds(Instant::now()));
            timeline.push(&json!({
                "ph": "X", "name": span.name(), "pid": 1, "tid": row, "ts": start, "dur": end - start,
                "args": fields.0,
            }));
            timeline.free_rows.entry(track).or_default().push(row);
        });
    }
}
