//! The command line.

mod doctor;
mod new_library;
mod remote;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use tracing::Level;

use crate::error::{Kind, Result};
use crate::launch::{self, Owner, ServeFlags};
use crate::{block_on, installation, log, supervisor};

/// A bridge from Spark and Python to MPI.
#[derive(Parser)]
#[command(name = "alchemist", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Launch a server, watch its ranks, and start them again after a crash
    Start(supervisor::Start),
    /// Run one rank of a server: mpirun -n 4 alchemist serve --connection-file al.json
    Serve {
        /// Where to write the address and the token, once every worker is ready
        #[arg(long, value_name = "F", required_unless_present = "supervised")]
        connection_file: Option<PathBuf>,
        /// How many ranks the supervisor has launched
        #[arg(long, hide = true, conflicts_with = "connection_file")]
        supervised: Option<usize>,
        #[command(flatten)]
        flags: ServeFlags,
    },
    /// Show a server's workers and contexts
    Status {
        #[command(flatten)]
        server: remote::Named,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Stop a server, and return once every rank has exited
    Stop(remote::Named),
    /// Check MPI, BLAS and the bundled libraries, and say how to mend what is wrong
    Doctor,
    /// Print the path of the client jar, for Spark's --jars
    Jar {
        /// The version of Spark
        #[arg(long, default_value = "4", value_parser = ["3.5", "4"])]
        spark: String,
    },
    /// Print what the build of a plugin needs to know
    Config(Config),
    /// Write a plugin to start from, with a build file and a test
    NewLibrary(new_library::NewLibrary),
    /// Start a private server for a client
    #[command(hide = true, disable_help_flag = true)]
    Launch {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct Config {
    /// The compiler flags for a C plugin
    #[arg(long)]
    cflags: bool,
    /// The path of a bundled library
    #[arg(long, value_name = "NAME")]
    library: Option<String>,
}

/// Prints a line. A reader that has seen enough, such as `head`, is no error.
fn print(line: impl std::fmt::Display) {
    _ = writeln!(std::io::stdout(), "{line}");
}

/// Quoted only if a shell needs that.
fn shell_word(path: &Path) -> String {
    shell_words::quote(&path.to_string_lossy()).into_owned()
}

/// Says whether the command succeeded, if it has printed why not.
fn execute(command: Command, given: &ArgMatches) -> Result<bool> {
    match command {
        Command::Serve {
            connection_file,
            supervised,
            flags,
        } => {
            let owner = connection_file
                .map(Owner::Itself)
                .or(supervised.map(Owner::Supervisor));
            launch::serve(owner.expect("one of them is required"), &flags)?;
        }
        Command::Start(start) => block_on(supervisor::start(start, given))?,
        Command::Status { server, json } => block_on(remote::status(&server.connection()?, json))?,
        Command::Stop(server) => block_on(remote::stop(&server.connection()?))?,
        Command::Doctor => return Ok(doctor::examine()),
        Command::Jar { spark } => print(installation::jar(&spark)?.display()),
        Command::Config(Config {
            library: Some(name),
            ..
        }) => print(installation::library(&name)?.display()),
        Command::Config(_) => {
            let folders = installation::include_folders()?;
            let flags: Vec<_> = folders
                .iter()
                .map(|folder| format!("-I{}", shell_word(folder)))
                .collect();
            print(flags.join(" "));
        }
        Command::NewLibrary(library) => new_library::write(library)?,
        Command::Launch { arguments } => block_on(supervisor::launch(arguments))?,
    }
    Ok(true)
}

pub fn run() -> ExitCode {
    let given = Cli::command().get_matches();
    let Cli { command } = Cli::from_arg_matches(&given).unwrap_or_else(|error| error.exit());
    let is_server = matches!(command, Command::Serve { .. } | Command::Start(_));
    log::start(if is_server { Level::INFO } else { Level::WARN });
    match execute(
        command,
        given.subcommand().map_or(&given, |(_, given)| given),
    ) {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => {}
        // Another process has the error, and prints it.
        Err(error) if error.kind == Kind::Stopped => {}
        Err(error) if is_server => tracing::error!("{error}"),
        Err(error) => eprintln!("alchemist: {error}"),
    }
    ExitCode::FAILURE
}
