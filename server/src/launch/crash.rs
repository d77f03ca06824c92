//! Says why a rank dies, when a plugin crashes it or calls `exit`.
//!
//! A signal handler may do very little, so it wakes a thread that reports, and waits for that.

use std::ffi::{c_int, c_void};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::time::Duration;

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};

use super::supervision::Fault;
use crate::{log, pulse};

const FATAL: [Signal; 5] = [
    Signal::SIGSEGV,
    Signal::SIGBUS,
    Signal::SIGILL,
    Signal::SIGFPE,
    Signal::SIGABRT,
];
/// The crash may have left a lock held that the report needs.
const REPORT: Duration = Duration::from_secs(2);

static REPORTER: OnceLock<UnixStream> = OnceLock::new();
/// The handlers that were there before, such as MPI's, which prints a backtrace.
static EARLIER: OnceLock<Vec<(Signal, SigAction)>> = OnceLock::new();

pub fn report_crashes() -> io::Result<()> {
    let (near, mut far) = UnixStream::pair()?;
    near.set_read_timeout(Some(REPORT))?;
    _ = REPORTER.set(near);
    std::thread::Builder::new()
        .name("crash report".into())
        .spawn(move || {
            let mut number = [0];
            while far.read_exact(&mut number).is_ok() {
                let name = Signal::try_from(c_int::from(number[0])).map_or("", Signal::as_str);
                report(format!("crashed with {name}"));
                _ = far.write_all(&number);
            }
        })?;
    let ours = SigAction::new(
        SigHandler::SigAction(on_signal),
        SaFlags::SA_ONSTACK,
        SigSet::empty(),
    );
    // SAFETY: the handler makes only system calls that are allowed in one.
    let replace = |signal| Ok((signal, unsafe { sigaction(signal, &ours) }?));
    _ = EARLIER.set(FATAL.into_iter().map(replace).collect::<io::Result<_>>()?);
    // SAFETY: the function lives as long as the process.
    unsafe { libc::atexit(on_exit) };
    Ok(())
}

/// Of this rank, in whatever routine it is running.
pub fn report(how: String) {
    let worker = log::rank().unwrap_or_default();
    Fault {
        worker,
        how,
        routine: pulse::routine(),
    }
    .report();
}

extern "C" fn on_exit() {
    if pulse::routine().is_some() {
        report("was ended by exit()".into());
    }
}

extern "C" fn on_signal(number: c_int, details: *mut libc::siginfo_t, _: *mut c_void) {
    if let Some(mut reporter) = REPORTER.get() {
        _ = reporter
            .write(&[number as u8])
            .and_then(|_| reporter.read(&mut [0]));
    }
    let Ok(signal) = Signal::try_from(number) else {
        return;
    };
    // SAFETY: the kernel passes valid details.
    let recurs = unsafe { (*details).si_code } > 0;
    // A faulting instruction runs again on return, and meets the earlier handler. A signal that was
    // sent must be sent again, and that handler might swallow it.
    let mut earlier = EARLIER.get().into_iter().flatten();
    let earlier = earlier.find(|(known, _)| recurs && *known == signal);
    let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
    // SAFETY: it is the default action, or one that was installed before.
    _ = unsafe { sigaction(signal, earlier.map_or(&default, |(_, action)| action)) };
    if !recurs {
        _ = raise(signal);
    }
}
