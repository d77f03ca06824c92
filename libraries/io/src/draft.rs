//! The hidden file that a write goes to, and seeing that none is left behind.

use std::fs::{self, DirEntry, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, UNIX_EPOCH};

const MARK: &str = ".alchemist-";
/// Locks may not reach across hosts, so another target's draft must also have been idle this long.
const IDLE: Duration = Duration::from_secs(3600);

/// It is locked while its writer lives, and removed when this is dropped or the process dies.
pub struct Draft {
    pub path: PathBuf,
    sweeper: Option<Child>,
    locked: Option<File>,
}

impl Draft {
    pub fn create(target: &Path) -> io::Result<Self> {
        // 50 characters leave room in a name of 255 bytes.
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        let (folder, prefix) = (folder_of(target), format!(".{name:.50}{MARK}"));
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if is_abandoned(&entry, &prefix).is_some() {
                _ = fs::remove_file(entry.path());
            }
        }
        let time = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let path = folder.join(format!("{prefix}{}-{time:x}", std::process::id()));
        // The sweeper comes first, so that the file is never without one.
        let mut draft = Self {
            sweeper: sweeper(&path).ok(),
            path,
            locked: None,
        };
        lock(draft.locked.insert(File::create_new(&draft.path)?));
        Ok(draft)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
        if let Some(sweeper) = &mut self.sweeper {
            _ = sweeper.kill();
            _ = sweeper.wait();
        }
    }
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// A shell that removes `path` once this process has died, and so closed its input. It is in a
/// group of its own, since a launcher kills the rank's.
fn sweeper(path: &Path) -> io::Result<Child> {
    Command::new("/bin/sh")
        .args([
            "-c",
            r#"trap '' HUP INT TERM; read -r _; exec rm -f -- "$0""#,
        ])
        .arg(path)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
}

/// A draft outlives its sweeper too if the host fails. `prefix` is that of the same target's.
fn is_abandoned(entry: &DirEntry, prefix: &str) -> Option<()> {
    let name = entry.file_name().into_string().ok()?;
    let (process, time) = name
        .strip_prefix('.')?
        .rsplit_once(MARK)?
        .1
        .split_once('-')?;
    process.parse::<u32>().ok()?;
    u128::from_str_radix(time, 16).ok()?;
    let draft = entry.metadata().ok().filter(fs::Metadata::is_file)?;
    let is_idle = (draft.modified().ok()?.elapsed()).is_ok_and(|idle| idle > IDLE);
    // An empty draft may be about to be locked.
    (is_idle || name.starts_with(prefix) && draft.len() > 0).then_some(())?;
    lock(&File::options().write(true).open(entry.path()).ok()?).then_some(())
}

fn lock(file: &File) -> bool {
    // SAFETY: the descriptor is open.
    unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) == 0 }
}
