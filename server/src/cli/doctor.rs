//! `alchemist doctor`: tries each part of the installation.

use std::fs;
use std::time::Duration;

use super::print;
use crate::error::Result;
use crate::plugins::{Libraries, Source};
use crate::{installation, launch, size, supervisor};

const START_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Findings {
    problems: usize,
}

impl Findings {
    /// A line that starts with "problem: " counts as one.
    fn note(&mut self, topic: &str, text: &str) {
        for line in text.lines() {
            self.problems += usize::from(line.starts_with("problem: "));
            print(format_args!("{topic:<10} {line}"));
        }
    }

    fn check(&mut self, topic: &str, result: Result<String>) {
        self.note(
            topic,
            &result.unwrap_or_else(|error| format!("problem: {error}")),
        );
    }
}

/// Prints the findings, and says whether all is well.
pub fn examine() -> bool {
    let mut findings = Findings::default();
    let cores = launch::usable_cores();
    // SAFETY: the process has no other thread yet.
    unsafe { launch::set_thread_variables(cores) };
    findings.note(
        "Alchemist",
        &format!("{} at {}", crate::VERSION, installation::binary().display()),
    );
    let version = mpi::environment::library_version().unwrap_or_default();
    let version: Vec<_> = version
        .lines()
        .next()
        .unwrap_or_default()
        .trim_end_matches('\0')
        .split_whitespace()
        .collect();
    findings.note("MPI", &version.join(" "));
    findings.check("launcher", crate::block_on(try_launcher()));
    findings.note(
        "threads",
        &format!("{cores} usable cores, shared among the workers on this host"),
    );
    findings.note(
        "memory",
        &format!(
            "{} on this host or in this cgroup",
            size::show(launch::host_memory())
        ),
    );
    let huge_pages = fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
    if huge_pages.is_ok_and(|mode| mode.contains("[never]")) {
        findings.note(
            "memory",
            "warning: transparent huge pages are off, which slows transfers; set them to madvise",
        );
    }

    let bundled = installation::libraries();
    if bundled.iter().all(|(name, _)| name != "linalg") {
        let folder = installation::library_folder();
        findings.note(
            "linalg",
            &format!(
                "problem: it is not in {}; run scripts/setup",
                folder.display()
            ),
        );
    }
    for (name, path) in bundled {
        findings.check(
            &name,
            try_library(&name).map(|text| format!("{}\n{text}", path.display())),
        );
    }
    let jar = installation::jar("4").map(|jar| jar.display().to_string());
    findings.note(
        "jar",
        &jar.unwrap_or_else(|error| format!("warning: {error}")),
    );

    match findings.problems {
        0 => print("\nNo problems found."),
        count => print(format_args!("\nProblems found: {count}.")),
    }
    findings.problems == 0
}

async fn try_launcher() -> Result<String> {
    let mpirun = installation::mpirun();
    let mpirun = mpirun.display();
    let late = |_| {
        error!(
            Lost,
            "{mpirun} started no server in {} s; check that it runs other programs",
            START_PATIENCE.as_secs()
        )
    };
    let trial = tokio::time::timeout(START_PATIENCE, supervisor::trial(2));
    trial.await.map_err(late)??;
    Ok(format!("{mpirun} starts a server of 2 ranks"))
}

fn try_library(name: &str) -> Result<String> {
    let mut libraries = Libraries::new(&[])?;
    let key = libraries.load(&Source::Bundled(name.into()))?;
    let plugin = libraries.get(&key);
    let routines: Vec<_> = plugin
        .description
        .routines
        .iter()
        .map(|routine| &*routine.name)
        .collect();
    Ok(format!(
        "routines: {}\n{}",
        routines.join(", "),
        plugin.diagnose()
    ))
}
