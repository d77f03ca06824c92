//! Sees to it that no process of a job is left on this host, whatever its launcher does.

use std::collections::HashMap;
use std::fs;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use tokio::time::sleep;

/// An orphan may be clearing up after its parent, as the one that removes a write's draft does.
const TIDYING: Duration = Duration::from_secs(1);
/// One that takes longer is stuck in a driver, or belongs to another user.
const DYING: Duration = Duration::from_secs(10);

pub struct Descendants {
    /// Children from before this program, such as a shell's `tee`.
    inherited: Vec<Pid>,
}

impl Descendants {
    /// From now on, the orphans among them become this process's children.
    pub fn adopt() -> Self {
        _ = nix::sys::prctl::set_child_subreaper(true);
        Self {
            inherited: children(),
        }
    }

    /// Does nothing to a process that is not one of them.
    pub fn kill(&self, pid: u32) {
        let pid = Pid::from_raw(pid as i32);
        if std::iter::successors(parent(pid), |&pid| parent(pid)).any(|pid| pid == Pid::this()) {
            _ = kill(pid, Signal::SIGKILL);
        }
    }

    /// Collects them, a generation at a time, and kills those that do not end by themselves. Call
    /// it once the launcher is collected.
    pub async fn sweep(&self) {
        let (began, mut adopted) = (Instant::now(), HashMap::new());
        loop {
            let mut left = children();
            left.retain(|pid| !self.inherited.contains(pid));
            if left.is_empty() {
                return;
            }
            if began.elapsed() > DYING {
                return tracing::warn!("cannot end the processes {left:?}");
            }
            for &pid in &left {
                if adopted.entry(pid).or_insert_with(Instant::now).elapsed() > TIDYING {
                    _ = kill(pid, Signal::SIGKILL);
                }
            }
            sleep(Duration::from_millis(5)).await;
            left.iter()
                .for_each(|&pid| _ = waitpid(pid, Some(WaitPidFlag::WNOHANG)));
        }
    }
}

fn parent(pid: Pid) -> Option<Pid> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let after_name = stat.rsplit_once(") ")?.1;
    after_name
        .split(' ')
        .nth(1)?
        .parse()
        .ok()
        .map(Pid::from_raw)
}

fn children() -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.map(Pid::from_raw)
        .filter(|&pid| parent(pid) == Some(Pid::this()))
        .collect()
}
