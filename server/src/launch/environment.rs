//! The environment variables through which MPI and BLAS are set up.

use std::env;

use crate::flavour::{ranks_here, ranks_launched};

/// Suits MPI to this launch, wherever the user has not chosen.
///
/// # Safety
/// No other thread may use the environment meanwhile.
pub unsafe fn prepare_mpi() {
    let (ranks, here) = (ranks_launched(), ranks_here());
    let mut settings = Vec::new();
    if here.is_some() && here == ranks {
        // On one host, MPI need not probe or listen on any network.
        settings.extend([
            ("UCX_TLS", "self,sm"),
            ("I_MPI_FABRICS", "shm"),
            ("OMPI_MCA_pml", "ob1"),
            ("OMPI_MCA_btl", "^tcp,openib,ofi,uct,usnic"),
        ]);
    }
    if here.is_some_and(|here| here > super::usable_cores()) {
        // A rank that spins would keep the core from the one that it waits for.
        settings.extend([
            ("MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1"),
            ("MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT", "64"),
            ("I_MPI_THREAD_YIELD", "2"),
            ("I_MPI_SPIN_COUNT", "1"),
            ("OMPI_MCA_mpi_yield_when_idle", "1"),
        ]);
    }
    for (name, value) in settings
        .into_iter()
        .filter(|(name, _)| env::var_os(name).is_none())
    {
        // SAFETY: the caller vouches for the other threads.
        unsafe { env::set_var(name, value) };
    }
}

/// Sets the thread count of every BLAS that a plugin may load. An inherited one is replaced:
/// Spark's is 1.
///
/// # Safety
/// No other thread may use the environment meanwhile.
pub unsafe fn set_thread_variables(threads: usize) {
    for name in ["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"] {
        // SAFETY: the caller vouches for the other threads.
        unsafe { env::set_var(name, threads.to_string()) };
    }
}
