//! The commands that run a supervisor: `start`, `launch`, and the doctor's trial.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches, value_parser};
use serde_json::json;

use super::{Dismissal, Launcher, Supervisor};
use crate::error::{Error, Kind, Result};
use crate::launch::{self, ServeFlags};
use crate::wire::{Connection, Reply};

/// One rank a core is fastest. Beyond this many, starting them costs more than most jobs gain, and
/// threads fill the other cores.
const MOST_BY_DEFAULT: usize = 16;

#[derive(Args)]
pub struct Start {
    /// Where to write the address and the token, once every worker is ready
    #[arg(long, value_name = "F")]
    connection_file: PathBuf,
    #[command(flatten)]
    flags: Flags,
    /// Options for the launcher, such as its list of hosts
    #[arg(last = true, value_name = "LAUNCHER OPTIONS")]
    options: Vec<OsString>,
}

#[derive(Args)]
struct Flags {
    /// How many ranks [default: one for each of this host's cores, at most 16]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    workers: Option<u16>,
    /// Give up after this many restarts in a row. A job that completes a call, a send, a save or a
    /// load, or lasts 10 s, ends the row
    #[arg(long, value_name = "N", default_value = "10")]
    max_restarts: u32,
    #[command(flatten)]
    serve: ServeFlags,
}

impl Flags {
    fn workers(&self) -> usize {
        let fitting = launch::usable_cores() / self.serve.threads.map_or(1, usize::from);
        self.workers
            .map_or(fitting.clamp(1, MOST_BY_DEFAULT), usize::from)
    }

    fn supervisor(&self, launcher: Launcher, dismissal: Dismissal) -> Result<Supervisor> {
        Ok(Supervisor {
            launcher,
            identity: self.serve.identity()?,
            patience: self.serve.patience,
            max_restarts: self.max_restarts,
            dismissal,
        })
    }
}

/// The flags of `serve` among those that were given, as words to pass on.
fn serve_words(given: &ArgMatches) -> Vec<OsString> {
    let mut words = Vec::new();
    for flag in ServeFlags::augment_args(Command::default()).get_arguments() {
        let (id, long) = (flag.get_id().as_str(), flag.get_long().unwrap_or_default());
        if given.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        for value in given.get_raw(id).into_iter().flatten() {
            let mut word = OsString::from(format!("--{long}"));
            if flag.get_action().takes_values() {
                word.extend(["=".as_ref(), value]);
            }
            words.push(word);
        }
    }
    words
}

/// `given` is what `start` was parsed from.
pub async fn start(start: Start, given: &ArgMatches) -> Result<()> {
    let Start {
        connection_file: file,
        flags,
        options,
    } = start;
    let dismissal = Dismissal::default();
    dismissal.on_signals();
    launch::check_unclaimed(&file).await?;
    let launcher = Launcher::shared(flags.workers(), options, serve_words(given));
    let mut written = None;
    let announce = |connection: &Connection| {
        if written.as_ref() != Some(connection) {
            connection.write(&file)?;
            written = Some(connection.clone());
        }
        Ok(())
    };
    let ended = flags.supervisor(launcher, dismissal)?.run(announce).await;
    written.inspect(|connection| connection.remove(&file));
    ended
}

fn private(arguments: Vec<OsString>, dismissal: Dismissal) -> Result<Supervisor> {
    let command = Flags::augment_args(Command::default())
        .no_binary_name(true)
        .disable_help_flag(true);
    let parsed = command.try_get_matches_from(arguments);
    let parsed = parsed.and_then(|given| Ok((Flags::from_arg_matches(&given)?, given)));
    let (flags, given) = parsed.map_err(|cause| {
        let cause = cause.to_string();
        let cause = cause.split("\n\n").next().unwrap_or_default();
        let words: Vec<_> = cause
            .trim_start_matches("error: ")
            .split_whitespace()
            .collect();
        error!(Input, "cannot start a private server: {}", words.join(" "))
    })?;
    flags.supervisor(
        Launcher::private(flags.workers(), serve_words(&given)),
        dismissal,
    )
}

/// A server on this host that lives as long as the client that started it. `docs/protocol.md`
/// describes the exchange with that client.
pub async fn launch(arguments: Vec<OsString>) -> Result<()> {
    // Ctrl-C at the client's terminal cancels a call, and must not reach the server.
    _ = nix::unistd::setsid();
    let dismissal = Dismissal::default();
    dismissal.on_signals();
    dismissal.on_end_of_input();
    let answer = |reply: Reply<&Connection>| {
        _ = std::io::stdout().write_all(format!("{}\n", json!(reply)).as_bytes());
    };
    let mut answered = false;
    let announce = |connection: &Connection| {
        if !std::mem::replace(&mut answered, true) {
            answer(Reply::Ok(connection));
        }
        Ok(())
    };
    match async { private(arguments, dismissal)?.run(announce).await }.await {
        Err(error) if !answered => {
            answer(Reply::Error(error.clone()));
            Err(Error {
                kind: Kind::Stopped,
                ..error
            })
        }
        ended => ended,
    }
}

/// Starts a private server through `launcher`, and stops it again.
pub async fn trial(launcher: PathBuf, workers: usize) -> Result<()> {
    let dismissal = Dismissal::default();
    let mut supervisor = private(
        vec![format!("--workers={workers}").into()],
        dismissal.clone(),
    )?;
    supervisor.launcher.program = launcher;
    let announce = |_: &Connection| {
        dismissal.dismiss();
        Ok(())
    };
    supervisor.run(announce).await
}
