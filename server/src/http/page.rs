//! The status page. `page.js` fetches it again and again, and swaps its `main`.

use std::time::Duration;

use super::Snapshot;
use super::html::{Html, html};
use crate::coordinator::{Activity, Ended, Running};
use crate::size;
use crate::wire::{ArrayDescription, ContextStatus, WorkerFacts, WorkerStatus};

const ARRAYS_A_CONTEXT: usize = 10;
const RECENT_CALLS: usize = 20;

pub fn sign_in() -> String {
    html!(include_str!("page.html"), "", "").0
}

pub fn status(snapshot: &Snapshot) -> String {
    let Snapshot {
        status, activity, ..
    } = snapshot;
    let sections = [
        summary(snapshot),
        table(
            "Running",
            "Call,Context,Ranks,#Time,Progress",
            activity.running.values().map(running),
        ),
        table(
            "Workers",
            "Rank,Host,#Process,#Threads,Memory,#Peak,#Spilled",
            status.workers.iter().map(worker),
        ),
        table(
            "Contexts and arrays",
            "Context,Ranks,Array,Shape,Type,Storage,Keys",
            status.contexts.iter().map(context),
        ),
        table(
            "Recent calls",
            "Call,Context,#Time,#Ended,Result",
            activity.recent.iter().take(RECENT_CALLS).map(ended),
        ),
    ];
    html!(
        include_str!("page.html"),
        "hidden",
        Html::from_iter(sections)
    )
    .0
}

fn summary(
    Snapshot {
        status,
        activity,
        uptime,
    }: &Snapshot,
) -> Html {
    let bytes = |of: fn(&WorkerStatus) -> u64| {
        size::show(status.workers.iter().map(of).fold(0, u64::saturating_add))
    };
    let Activity {
        running,
        waiting,
        totals,
        ..
    } = activity;
    let failed: u64 = totals.values().map(|total| total.failed).sum();
    let succeeded: u64 = totals.values().map(|total| total.succeeded).sum();
    let (received, sent) = (
        size::show(activity.bytes_received),
        size::show(activity.bytes_sent),
    );
    let tiles = [
        (
            "Workers",
            status.workers.len().to_string(),
            format!("up {}", age(*uptime)),
        ),
        (
            "Memory",
            bytes(|w| w.usage.memory_used),
            format!("of {}", bytes(|w| w.facts.process.memory_limit)),
        ),
        ("Spilled", bytes(|w| w.usage.spilled), "on disk".into()),
        (
            "Arrays",
            status.arrays().to_string(),
            format!("in {}", count(status.contexts.len(), "context")),
        ),
        (
            "Running",
            running.len().to_string(),
            format!("{waiting} waiting"),
        ),
        (
            "Calls",
            grouped(succeeded + failed),
            format!("{} failed", grouped(failed)),
        ),
        ("Received", received, format!("{sent} sent")),
    ];
    let tiles = tiles.map(|(name, value, detail)| {
        html!(
            "<div><dt>{}</dt><dd><b>{}</b>{}</dd></div>",
            name,
            value,
            detail
        )
    });
    html!("<dl>{}</dl>", Html::from_iter(tiles))
}

/// A column whose name starts with `#` holds numbers.
fn table(title: &str, columns: &str, rows: impl Iterator<Item = Html>) -> Html {
    let head = columns.split(',').map(|name| match name.strip_prefix('#') {
        Some(name) => html!("<th class=n>{}", name),
        None => html!("<th>{}", name),
    });
    let body = match Html::from_iter(rows) {
        rows if rows.0.is_empty() => html!("<p class=faint>None</p>"),
        rows => html!(
            "<table><thead><tr>{}<tbody>{}</table>",
            Html::from_iter(head),
            rows
        ),
    };
    html!("<section><h2>{}</h2><div>{}</div></section>", title, body)
}

fn running(call: &Running) -> Html {
    let progress = call
        .progress
        .map_or(html!("<span class=faint>not reported</span>"), |part| {
            html!(
                "<progress value={}></progress>{}%",
                part,
                (100.0 * part).floor()
            )
        });
    html!(
        "<tr><td class=text>{}<td>{}<td>{}<td class=n>{}<td>{}",
        call.name,
        call.context.0,
        ranks(&call.ranks),
        span(call.began.elapsed().as_secs_f64()),
        progress
    )
}

fn worker(WorkerStatus { facts, usage }: &WorkerStatus) -> Html {
    let WorkerFacts { address, process } = facts;
    let (used, limit) = (usage.memory_used, process.memory_limit);
    let memory = html!(
        "<progress value={} max={}></progress>{} <span class=faint>of {}</span>",
        used,
        limit,
        size::show(used),
        size::show(limit)
    );
    html!(
        "<tr><td>{}<td>{}<td class=n>{}<td class=n>{}<td>{}<td class=n>{}<td class=n>{}",
        address.rank,
        address.host,
        process.pid,
        process.threads,
        memory,
        size::show(usage.memory_peak),
        size::show(usage.spilled)
    )
}

fn context(
    ContextStatus {
        id,
        ranks: group,
        arrays,
    }: &ContextStatus,
) -> Html {
    let mut lines: Vec<_> = arrays.iter().take(ARRAYS_A_CONTEXT).map(array).collect();
    let remark = match arrays.len() {
        0 => Some("no arrays".into()),
        all if all > lines.len() => Some(format!("and {} more", all - lines.len())),
        _ => None,
    };
    lines.extend(remark.map(|remark| html!("<td colspan=5 class=faint>{}", remark)));
    let mut head = html!(
        "<td rowspan={0}>{1}<td rowspan={0}>{2}",
        lines.len(),
        id.0,
        ranks(group)
    );
    lines
        .into_iter()
        .map(|line| html!("<tr>{}{}", std::mem::take(&mut head), line))
        .collect()
}

fn array(ArrayDescription { id, facts, .. }: &ArrayDescription) -> Html {
    let shape: Vec<_> = facts
        .shape
        .dimensions()
        .iter()
        .map(|&length| grouped(length))
        .collect();
    let storage = facts.entries.map_or("dense".into(), |n| {
        format!("sparse, {} entries", grouped(n))
    });
    html!(
        "<td class=text>{}<td>{}<td>{}<td>{}<td class=text>{}",
        id,
        if shape.is_empty() {
            "scalar".into()
        } else {
            shape.join(" × ")
        },
        facts.dtype,
        storage,
        facts.keys.as_ref().map_or("", |keys| &keys.name)
    )
}

fn ended(call: &Ended) -> Html {
    let result = match &call.error {
        Some(error) => html!("<span class=bad>Failed</span> {}", error),
        None => html!("<span class=good>Done</span> {}", call.method),
    };
    html!(
        "<tr><td class=text>{}<td>{}<td class=n>{}<td class=n>{} ago<td class=prose>{}",
        call.name,
        call.context.0,
        span(call.seconds),
        age(call.ended.elapsed()),
        result
    )
}

/// Such as "0–3, 7".
fn ranks(ranks: &[usize]) -> String {
    let runs = ranks.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}–{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(", ")
}

fn age(age: Duration) -> String {
    match age.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds => span(seconds as f64),
    }
}

fn span(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.1} ms", seconds * 1e3),
        ..120.0 => format!("{seconds:.1} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.1} h", seconds / 3600.0),
        _ => format!("{:.1} days", seconds / 86400.0),
    }
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// With commas between the thousands.
fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}
