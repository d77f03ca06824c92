//! The log: one line an event on standard error, as `key=value` pairs or as JSON.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::sync::OnceLock;
use std::{env, fmt};

use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

pub const LEVEL_VARIABLE: &str = "ALCHEMIST_LOG";

static RANK: OnceLock<usize> = OnceLock::new();

/// From now on each line carries it.
pub fn set_rank(rank: usize) {
    _ = RANK.set(rank);
}

/// `None` in a process that is no rank.
pub fn rank() -> Option<usize> {
    RANK.get().copied()
}

/// Whether another process of the server logged this.
pub fn is_event(line: &str) -> bool {
    line.starts_with("time=") || line.starts_with(r#"{"time":"#)
}

/// `level` holds unless the environment says otherwise.
pub fn start(level: Level) {
    let chosen = env::var(LEVEL_VARIABLE)
        .ok()
        .and_then(|level| level.parse().ok());
    let json = env::var("ALCHEMIST_LOG_FORMAT").is_ok_and(|format| format == "json");
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        // It would panic when no one reads the log any more.
        .log_internal_errors(false)
        .with_max_level(chosen.unwrap_or(level))
        .event_format(Format { json })
        .init();
    std::panic::set_hook(Box::new(|panic| {
        let trace = Backtrace::capture();
        let backtrace = (trace.status() == BacktraceStatus::Captured).then(|| trace.to_string());
        tracing::error!(backtrace, "{panic}");
    }));
}

struct Format {
    json: bool,
}

impl<S, N> FormatEvent<S, N> for Format
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<S, N>, mut line: Writer, event: &Event) -> fmt::Result {
        let mut time = String::new();
        SystemTime.format_time(&mut Writer::new(&mut time))?;
        let mut fields = Fields(vec![
            ("time", time.into()),
            (
                "level",
                event.metadata().level().as_str().to_lowercase().into(),
            ),
            ("rank", rank().map_or("supervisor".into(), Value::from)),
        ]);
        event.record(&mut fields);
        // Text is quoted as in JSON, so that a client's cannot end the line or add a field.
        let is_word = |text: &str| {
            let plain = |c: char| c.is_ascii_alphanumeric() || "._-:/".contains(c);
            !text.is_empty() && text.chars().all(plain)
        };
        let pairs = fields.0.iter().map(|(name, value)| match value {
            _ if self.json => format!("\"{name}\":{value}"),
            Value::String(word) if is_word(word) => format!("{name}={word}"),
            _ => format!("{name}={value}"),
        });
        let pairs: Vec<_> = pairs.collect();
        if self.json {
            writeln!(line, "{{{}}}", pairs.join(","))
        } else {
            writeln!(line, "{}", pairs.join(" "))
        }
    }
}

struct Fields(Vec<(&'static str, Value)>);

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.0.push((field.name(), format!("{value:?}").into()));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.push((field.name(), value.into()));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.push((field.name(), value.into()));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.0.push((field.name(), value.into()));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.0.push((field.name(), value.into()));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.0.push((field.name(), value.into()));
    }
}
