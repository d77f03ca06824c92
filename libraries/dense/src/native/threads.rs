//! The BLAS library's threads, through whichever vendor's functions it has.

use std::ffi::{CStr, c_int, c_void};
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::mem::transmute;
use std::sync::LazyLock;

use alchemist_sdk::{Job, Result};

/// Each takes an `int` by value.
pub(super) const SETTERS: [&CStr; 3] = [
    c"openblas_set_num_threads",
    c"MKL_Set_Num_Threads",
    c"flexiblas_set_num_threads",
];

static FOUND_SETTERS: LazyLock<Vec<extern "C" fn(c_int)>> = LazyLock::new(|| {
    let found = SETTERS.into_iter().filter_map(find);
    // SAFETY: this is the signature of each of `SETTERS`.
    found
        .map(|setter| unsafe { transmute::<*mut c_void, extern "C" fn(c_int)>(setter) })
        .collect()
});

/// Less work than this, some tens of milliseconds, does not take the other ranks' cores. OpenBLAS's
/// threads spin for about as long after their work, and would slow those ranks' next step.
const LEAST_SOLO_FLOPS: usize = 1 << 30;

pub(super) fn find(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the name is a C string. The default scope includes this plugin's own dependencies.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    (!address.is_null()).then_some(address)
}

/// Lets BLAS use `threads` from now on.
pub fn set(threads: usize) {
    for setter in FOUND_SETTERS.iter() {
        setter(c_int::try_from(threads).unwrap_or(c_int::MAX));
    }
}

/// Collective. Runs `work`, of about so many `flops`, on rank 0 alone, with the cores that the
/// waiting ranks leave. Tells every rank its answer.
pub fn solo(job: &Job, flops: usize, work: impl FnOnce() -> Result<bool>) -> Result<bool> {
    if job.rank() != 0 {
        return job.all(true);
    }
    set(if flops >= LEAST_SOLO_FLOPS {
        job.solo_threads()
    } else {
        job.threads()
    });
    let answer = work();
    set(job.threads());
    job.all(answer?)
}

/// Collective. As `solo`, for work that has no answer.
pub fn alone(job: &Job, flops: f64, work: impl FnOnce() -> Result<()>) -> Result<()> {
    solo(job, flops as usize, || work().map(|()| true)).map(drop)
}

/// The same number on all processes that may run on the same cores of one host, and on few others.
pub fn cores_identity() -> u32 {
    static IDENTITY: LazyLock<u32> = LazyLock::new(|| {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let (host, status) = (read("/proc/sys/kernel/hostname"), read("/proc/self/status"));
        match status
            .lines()
            .find(|line| line.starts_with("Cpus_allowed:"))
        {
            Some(mask) => BuildHasherDefault::<DefaultHasher>::new().hash_one((host, mask)) as u32,
            None => fastrand::u32(..),
        }
    });
    *IDENTITY
}
