//! A plugin that uses all of the SDK, and fails on request.

#![forbid(unsafe_code)]

#[cfg(test)]
mod declarations;
mod sparse;

use std::path::Path;
use std::time::Duration;

use alchemist_sdk::{
    Access, Array, Error, Grid, Job, Keys, Layout, Level, Library, Parameter, Result, Routine,
    export,
};

/// Runs one collective of each kind. The last rank fails as `how` says before number `step`.
fn fail(job: &Job) -> Result<()> {
    let (a, how, step): (Array, &str, i64) = (
        job.argument("a")?,
        job.argument("how")?,
        job.argument("step")?,
    );
    let mut steps = 0..;
    let mut trip = || match how {
        _ if steps.next() != Some(step) || job.rank() + 1 != job.ranks() => Ok(()),
        "panic" => panic!("tripped at step {step}"),
        "input" => Err(Error::input(format!("tripped at step {step}"))),
        "numerical" => Err(Error::numerical("tripped")),
        "access" => Err(Error::access("tripped")),
        "library" => Err(Error::library("tripped\0here")),
        "budget" => job.buffer::<f64>(usize::MAX).map(drop),
        _ => Err(Error::memory("tripped")),
    };
    let mut held = job.buffer::<f64>(1000)?;
    trip()?;
    job.sum(&mut held)?;
    trip()?;
    let copy = a.convert(Layout::block_cyclic(Grid::default()));
    let copy = copy.shared::<f64>()?;
    let _pinned = copy.panel(0)?;
    trip()?;
    let team = job.split(job.rank() % 2)?;
    trip()?;
    team.broadcast(0, &mut held)?;
    trip()?;
    job.zeros::<f32>(&[3, 3], Layout::rows())?;
    trip()?;
    job.output("copy", &copy)?;
    trip()
}

/// Makes a mistake that plain MPI would answer with an abort or a hang.
fn misuse(job: &Job) -> Result<()> {
    let first = job.rank() == 0;
    match job.argument("how")? {
        "lengths" => job.broadcast(0, &mut vec![0.0; 2 - usize::from(!first)]),
        "operations" if first => job.sum(&mut [0.0]),
        "operations" => job.broadcast(0, &mut [0.0]),
        "root" => job.broadcast(job.ranks(), &mut [0.0]),
        "parts" => {
            let mut lengths = vec![0; job.ranks()];
            lengths[job.rank()] = 1;
            job.split(0)?.gather_all(&lengths, &mut [0.0])
        }
        "total" => job.split(0)?.gather_all(&vec![1; job.ranks()], &mut [0.0]),
        "type" => job.argument::<i64>("how").map(drop),
        "ignored" if first => Err(Error::library("the first failure")),
        _ => {
            let _ = job.sum(&mut [0.0]);
            let _ = job.sum(&mut [0.0]);
            Ok(())
        }
    }
}

fn echo(job: &Job) -> Result<()> {
    job.log(Level::Info, "echo was called");
    job.output("flag", job.argument::<bool>("flag")?)?;
    job.output("count", job.argument::<i64>("count")?)?;
    job.output("text", job.argument::<&str>("text")?)?;
    job.output("blob", job.argument::<&[u8]>("blob")?)?;
    job.output("real", job.argument::<Option<f64>>("real")?.unwrap_or(-1.0))?;
    job.output("words", job.list::<&str>("words")?.join("+").as_str())
}

/// The rows of all the arrays that each rank holds, appended in rank order.
fn stack(job: &Job) -> Result<()> {
    let arrays: Vec<Array> = job.list("arrays")?;
    let mut stacked = job.appender::<i64>(&arrays[0].info().shape[1..])?;
    for array in &arrays {
        for panel in array.convert(Layout::rows()).shared::<i64>()?.panels() {
            let panel = panel?;
            let mut added = stacked.append(panel.view().nrows())?;
            added.view_mut().assign(&panel.view());
        }
    }
    job.output("stacked", &stacked.freeze()?)
}

/// Adds 1000 × row + column to each element, in a block-cyclic copy, and the row in a row copy.
fn number(job: &Job) -> Result<()> {
    let a: Array = job.argument("a")?;
    let grid = Grid {
        rows: 1,
        columns: job.ranks().min(2),
        row_block: 3,
        column_block: 2,
    };
    let mut cyclic = a.convert(Layout::block_cyclic(grid)).writable::<f64>()?;
    if let Some([down, across]) = cyclic.info().cyclic {
        for ((i, j), value) in cyclic.panel_mut(0)?.view_mut().indexed_iter_mut() {
            *value += (1000 * down.global(i) + across.global(j)) as f64;
        }
    }
    job.output_rows_of("cyclic", &cyclic.freeze(), &a)?;
    let mut rows = a.convert(Layout::rows()).writable::<f64>()?;
    for row in 0..rows.info().local_rows {
        let position = rows.positions(row)?.start as f64;
        (rows.panel_mut(row)?.view_mut().row_mut(0)).map_inplace(|value| *value += position);
    }
    job.output("rows", &rows.freeze())
}

/// Sums, and broadcasts from the last rank, `length` numbers: index × (rank + 1).
fn exchange(job: &Job) -> Result<()> {
    let length = job.argument::<i64>("length")? as usize;
    for name in ["sum", "broadcast"] {
        let mut array = job.zeros::<i64>(&[length], Layout::replicated())?;
        let mut panel = array.panel_mut(0)?;
        let values = panel.view_mut().into_slice().expect("a panel has no gaps");
        (0..)
            .zip(&mut *values)
            .for_each(|(i, value)| *value = i * (job.rank() as i64 + 1));
        match name {
            "sum" => job.sum(values)?,
            _ => job.broadcast(job.ranks() - 1, values)?,
        }
        drop(panel);
        job.output(name, &array.freeze())?;
    }
    Ok(())
}

/// Rank 0 appends all but one of `rows` rows, of shape (2, 50) and filled with their number, and the
/// last rank the other. A row's key is its number modulo `period`, as text if `text` is set.
fn lopsided(job: &Job) -> Result<()> {
    let (rows, period): (i64, Option<i64>) = (job.argument("rows")?, job.argument("period")?);
    let start = if job.rank() == 0 { 0 } else { rows - 1 };
    let own = start..rows - i64::from(job.rank() + 1 < job.ranks());
    let mut array = job.appender::<i64>(&[2, 50])?;
    let mut panel = array.append(rows as usize + 7)?;
    (own.start..)
        .zip(panel.view_mut().rows_mut())
        .for_each(|(i, mut row)| row.fill(i));
    drop(panel);
    array.shorten(own.clone().count())?;
    let mut array = array.freeze()?;
    if let Some(period) = period {
        let keys = own.map(|i| i % period);
        let keys = match job.argument("text")? {
            Some(true) => Keys::Text(keys.map(|key| format!("σ{key}")).collect()),
            _ => Keys::Int(keys.collect()),
        };
        array = array.with_keys("id", &keys)?;
    }
    job.output("array", &array)
}

/// The most rows that a rank holds, and the array with each key doubled.
fn rekey(job: &Job) -> Result<()> {
    let a: Array = job.argument("a")?;
    let mut most = [a.info().local_rows as i64];
    job.max(&mut most)?;
    job.output("most", most[0])?;
    let Some((name, keys)) = a.keys()? else {
        return job.output("array", &a);
    };
    let keys = match keys {
        Keys::Int(keys) => Keys::Int(keys.iter().map(|key| 2 * key).collect()),
        Keys::Text(keys) => Keys::Text(keys.iter().map(|key| key.repeat(2)).collect()),
    };
    job.output("array", &a.with_keys(&name.repeat(2), &keys)?)
}

/// Where `name` leads, within each of the folders.
fn resolve(job: &Job) -> Result<()> {
    let (name, mut found): (&str, _) = (job.argument("name")?, Vec::new());
    for folder in job.list::<&Path>("folders")? {
        let real = job.resolve(folder.join(name), Access::Write)?;
        found.push(real.display().to_string());
    }
    job.output("found", found.join(":").as_str())
}

fn wait_for_cancel(job: &Job) -> Result<()> {
    let _held = job.buffer::<u8>(1 << 20)?;
    loop {
        job.progress(0.25);
        job.check_cancelled()?;
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn library() -> Library {
    let routine = |name, run, parameters: Vec<Parameter>| {
        (parameters.into_iter()).fold(Routine::new(name, "For tests.", run), Routine::parameter)
    };
    let (a, how) = (
        || Parameter::array("a", ""),
        || Parameter::string("how", ""),
    );
    let scalars = vec![
        Parameter::bool("flag", ""),
        Parameter::int("count", ""),
        Parameter::string("text", ""),
        Parameter::bytes("blob", ""),
        Parameter::float("real", "").optional(),
        Parameter::string("words", "").list().optional(),
    ];
    Library::new("Uses all of the SDK.")
        .routine(routine(
            "fail",
            fail,
            vec![a(), how(), Parameter::int("step", "")],
        ))
        .routine(routine("misuse", misuse, vec![how()]))
        .routine(routine("echo", echo, scalars))
        .routine(routine(
            "stack",
            stack,
            vec![Parameter::array("arrays", "").list()],
        ))
        .routine(routine("number", number, vec![a()]))
        .routine(routine(
            "exchange",
            exchange,
            vec![Parameter::int("length", "")],
        ))
        .routine(routine(
            "lopsided",
            lopsided,
            vec![
                Parameter::int("rows", ""),
                Parameter::int("period", "").optional(),
                Parameter::bool("text", "").optional(),
            ],
        ))
        .routine(routine("rekey", rekey, vec![a()]))
        .routine(routine(
            "resolve",
            resolve,
            vec![
                Parameter::path("folders", "").list(),
                Parameter::string("name", ""),
            ],
        ))
        .routine(routine(
            "twice",
            sparse::twice,
            vec![
                a().sparse(),
                Parameter::string("layout", ""),
                Parameter::bool("transpose", ""),
                Parameter::bool("sparse", ""),
                Parameter::array("like", "").optional(),
            ],
        ))
        .routine(routine("listed", sparse::listed, vec![a().sparse()]))
        .routine(routine(
            "rebuilt",
            sparse::rebuilt,
            vec![a().sparse(), Parameter::int("columns", "")],
        ))
        .routine(routine(
            "reshape",
            sparse::reshape,
            vec![a().sparse(), Parameter::int("shape", "").list()],
        ))
        .routine(routine("wait_for_cancel", wait_for_cancel, vec![]))
}

export!(library());
