//! `/metrics`, in Prometheus's text format.

use std::fmt::Display;

use super::Snapshot;
use crate::wire::WorkerStatus;

type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
struct Exposition(String);

impl Exposition {
    /// A name that ends in `_total` is a counter's.
    fn family(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (Labels, impl Display)>,
    ) {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        self.0 += &format!("# HELP alchemist_{name} {help}\n# TYPE alchemist_{name} {kind}\n");
        for (labels, value) in samples {
            let pairs: Vec<_> = labels
                .iter()
                .map(|(label, text)| format!("{label}={}", quoted(text)))
                .collect();
            let labels = if pairs.is_empty() {
                String::new()
            } else {
                format!("{{{}}}", pairs.join(","))
            };
            self.0 += &format!("alchemist_{name}{labels} {value}\n");
        }
    }

    fn single(&mut self, name: &str, help: &str, value: impl Display) {
        self.family(name, help, [(Vec::new(), value)]);
    }
}

fn quoted(text: &str) -> String {
    let escaped = text
        .replace('\\', r"\\")
        .replace('"', r#"\""#)
        .replace('\n', r"\n");
    format!("\"{escaped}\"")
}

pub fn text(
    Snapshot {
        status,
        activity,
        uptime,
    }: &Snapshot,
) -> String {
    let mut all = Exposition::default();
    let version = vec![("version", crate::VERSION.into())];
    all.family("build_info", "The server's version.", [(version, 1)]);
    all.single(
        "uptime_seconds",
        "Since the last start or restart.",
        uptime.as_secs_f64(),
    );
    all.single("workers", "Ranks.", status.workers.len());

    let mut by_worker = |name, help, value: fn(&WorkerStatus) -> u64| {
        let sample = |worker: &WorkerStatus| {
            let address = &worker.facts.address;
            (
                vec![
                    ("rank", address.rank.to_string()),
                    ("host", address.host.clone()),
                ],
                value(worker),
            )
        };
        all.family(name, help, status.workers.iter().map(sample));
    };
    by_worker("memory_used_bytes", "Of the budget.", |w| {
        w.usage.memory_used
    });
    by_worker("memory_peak_bytes", "The most that was used.", |w| {
        w.usage.memory_peak
    });
    by_worker("memory_limit_bytes", "The budget.", |w| {
        w.facts.process.memory_limit
    });
    by_worker("spilled_bytes", "In spill files.", |w| w.usage.spilled);

    all.single("contexts", "Open contexts.", status.contexts.len());
    all.single("arrays", "Arrays in all contexts.", status.arrays());
    all.single(
        "calls_running",
        "Calls on the ranks now.",
        activity.running.len(),
    );
    all.single(
        "calls_waiting",
        "Calls that wait for their turn.",
        activity.waiting,
    );

    let totals = activity.totals.iter();
    let ended = totals.clone().flat_map(|(name, total)| {
        [("ok", total.succeeded), ("error", total.failed)].map(|(outcome, count)| {
            (
                vec![("name", name.clone()), ("outcome", outcome.into())],
                count,
            )
        })
    });
    all.family("calls_total", "Calls that have ended.", ended);
    let seconds = totals.map(|(name, total)| (vec![("name", name.clone())], total.seconds));
    all.family("call_seconds_total", "Their time on the ranks.", seconds);
    all.single(
        "received_bytes_total",
        "Rows from clients.",
        activity.bytes_received,
    );
    all.single("sent_bytes_total", "Rows to clients.", activity.bytes_sent);
    all.0
}
