//! `alchemist doctor`: tries each part of the installation.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use super::print;
use crate::error::Result;
use crate::plugins::{Libraries, Source};
use crate::{flavour, installation, launch, size, supervisor};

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
    findings.note("MPI", &flavour::describe());
    examine_launchers(&mut findings);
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

    examine_libraries(&mut findings);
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

/// The one that `start` uses, and the one that a user who types `mpirun` gets.
fn examine_launchers(findings: &mut Findings) {
    let own = flavour::launcher();
    findings.check("launcher", crate::block_on(try_launcher(&own, "")));
    let file = |program: &Path| locate(program)?.canonicalize().ok();
    let typed = locate(Path::new("mpirun")).filter(|typed| file(typed) != file(&own));
    if let Some(typed) = typed {
        let trial = try_launcher(&typed, ", the mpirun on PATH,");
        findings.check("launcher", crate::block_on(trial));
    }
}

/// As a shell would.
fn locate(program: &Path) -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let mut candidates = env::split_paths(&folders).map(|folder| folder.join(program));
    candidates.find(|path| path.is_file())
}

async fn try_launcher(program: &Path, aside: &str) -> Result<String> {
    let mpirun = format!("{}{aside}", program.display());
    let late = |_| {
        error!(
            Lost,
            "{mpirun} started no server in {} s; check that it runs other programs",
            START_PATIENCE.as_secs()
        )
    };
    let trial = tokio::time::timeout(START_PATIENCE, supervisor::trial(program.into(), 2));
    let failed = |cause| error!(Lost, "{cause}\n{mpirun} starts no server");
    trial.await.map_err(late)?.map_err(failed)?;
    Ok(format!("{mpirun} starts a server of 2 ranks"))
}

fn examine_libraries(findings: &mut Findings) {
    let bundled = installation::libraries();
    if bundled.iter().all(|(name, _)| name != "linalg") {
        let folder = installation::library_folder();
        findings.note(
            "linalg",
            &format!(
                "problem: it is not in {}; install Alchemist again",
                folder.display()
            ),
        );
    }
    for (name, path) in bundled {
        findings.check(
            &name,
            try_library(&name, &path).map(|text| format!("{}\n{text}", path.display())),
        );
    }
}

fn try_library(name: &str, path: &Path) -> Result<String> {
    // A server trusts what is bundled, but a build may have linked another MPI's ScaLAPACK.
    flavour::check_plugin(path, &fs::read(path).unwrap_or_default())?;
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
