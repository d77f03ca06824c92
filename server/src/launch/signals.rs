//! The signals that ask a server to end.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::signal::unix::{SignalKind, signal};

static UNDER_NOHUP: AtomicBool = AtomicBool::new(false);

/// UCX, which MPI may bring, takes over SIGHUP as it is loaded. This runs before any library does.
// SAFETY: the section holds such pointers, and the function needs nothing to have been set up.
#[unsafe(link_section = ".preinit_array")]
#[used]
static BEFORE_LIBRARIES: extern "C" fn() = note_nohup;

extern "C" fn note_nohup() {
    // The kernel's action, which begins with the handler. UCX replaces libc's `sigaction` too.
    let (mut action, none, mask_bytes) = ([0_usize; 4], std::ptr::null::<u8>(), 8_usize);
    // SAFETY: with no new action, it only writes the present one, for which there is room.
    unsafe {
        libc::syscall(
            libc::SYS_rt_sigaction,
            libc::SIGHUP,
            none,
            &raw mut action,
            mask_bytes,
        )
    };
    UNDER_NOHUP.store(action[0] == libc::SIG_IGN, Relaxed);
}

/// Resolves on the first of them.
pub fn termination() -> impl Future<Output = ()> {
    let listen = |kind| signal(kind).expect("these signals can be caught");
    let (mut term, mut interrupt, mut hang_up) = (
        listen(SignalKind::terminate()),
        listen(SignalKind::interrupt()),
        listen(SignalKind::hangup()),
    );
    async move {
        tokio::select! {
            _ = term.recv() => {}
            _ = interrupt.recv() => {}
            _ = hang_up.recv(), if !UNDER_NOHUP.load(Relaxed) => {}
        }
    }
}
