//! `alchemist serve`: brings one rank up, and runs its MPI thread.

use std::net::TcpListener;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, mpsc};

use mpi::Threading;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::address::Leader;
use super::lifetime::{Rank, abandon};
use super::resources::{self, Resources};
use super::{ServeFlags, environment, storage};
use crate::coordinator::Coordinator;
use crate::error::Result;
use crate::listener::Services;
use crate::plugins::Libraries;
use crate::store::Store;
use crate::team::Team;
use crate::wire::{Address, Connection, Identity, Process};
use crate::worker::{Executor, Worker};

/// What a rank has once all have started.
struct Started {
    resources: Resources,
    libraries: Libraries,
    store: Store,
    listener: TcpListener,
    address: Address,
    leader: Leader,
    identity: Identity,
}

pub fn serve(connection_file: &Path, flags: &ServeFlags) -> Result<()> {
    // SAFETY: the process has no other thread yet.
    unsafe { environment::prepare_mpi() };
    if let Ok((_, most)) = getrlimit(Resource::RLIMIT_NOFILE) {
        _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
    }
    let (universe, threading) =
        mpi::initialize_with_threading(Threading::Funneled).expect("MPI starts once");
    ensure!(
        threading >= Threading::Funneled,
        Input,
        "this MPI does not allow threads; use one with MPI_THREAD_FUNNELED"
    );
    let (world, never) = (universe.world(), AtomicBool::new(false));
    let team = Team::new(&world, &never, &|_, _| ());
    let (rank, ranks) = (team.rank(), team.size());
    let Started {
        resources,
        libraries,
        store,
        listener,
        address,
        leader,
        identity,
    } = team.agree(start(&team, connection_file, flags))?;
    let Resources {
        threads, memory, ..
    } = resources;
    // SAFETY: the only other threads are MPI's own, which read the environment while MPI starts.
    unsafe { environment::set_thread_variables(threads.each) };

    let connection = Connection::new(
        leader.address.address,
        leader.address.port,
        identity.token.clone(),
    );
    let (report, reports) = tokio::sync::mpsc::unbounded_channel();
    let services = Arc::new(Services {
        coordinator: (rank == 0).then(|| Coordinator::new(ranks, identity.incarnation.clone())),
        worker: Worker::new(rank, identity, store, report),
    });
    let process = Process {
        pid: std::process::id(),
        threads: threads.each,
        memory_limit: memory,
    };
    let (work, queue) = mpsc::channel();
    let sockets = Rank {
        services: services.clone(),
        address,
        process,
        connection,
        file: connection_file.into(),
    };
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads.each.clamp(2, 8))
        .enable_all()
        .build();
    let runtime = runtime.map_err(|cause| error!(Memory, "cannot start threads: {cause}"))?;
    runtime.spawn(sockets.live(listener, reports, work));
    // The sockets stay open until the process has ended, which is what `stop` waits for.
    std::mem::forget(runtime);

    let _span = tracing::info_span!("worker", rank).entered();
    Executor {
        worker: &services.worker,
        libraries,
        threads,
        abandon,
    }
    .run(&world, queue);
    Ok(())
}

/// Collective.
fn start(team: &Team, connection_file: &Path, flags: &ServeFlags) -> Result<Started> {
    let resources = resources::share(team, flags)?;
    let (mut listener, mut announcement) = (None, Vec::new());
    if team.rank() == 0 {
        // Rank 0 checks first, so that a mistake that all would find is reported once.
        flags.check_folders()?;
        check_unclaimed(connection_file)?;
        let (bound, leader) = flags.listen.clone().unwrap_or_default().bind_leader()?;
        announcement =
            serde_json::to_vec(&(leader, Identity::random())).expect("it has only string keys");
        listener = Some(bound);
    }
    let announcement = &team.exchange(&vec![announcement; team.size()])?[0];
    let (leader, identity): (Leader, _) = serde_json::from_slice(announcement).map_err(|_| {
        error!(
            Input,
            "the ranks run different builds of Alchemist; install one on every host"
        )
    })?;
    let (listener, address) = match listener {
        Some(listener) => (listener, leader.address.clone()),
        None => leader.bind_follower(team.rank(), resources.with_leader)?,
    };
    flags.check_folders()?;
    let libraries = Libraries::new(&flags.library_dir)?;
    let store = storage::open(team, flags, resources.memory)?;
    Ok(Started {
        resources,
        libraries,
        store,
        listener,
        address,
        leader,
        identity,
    })
}

/// Refuses to take the file of a server that still runs, which nothing could then reach or stop.
/// Nor does it replace other data. A dead server's file is removed, so that clients wait for the
/// new one.
fn check_unclaimed(file: &Path) -> Result<()> {
    let Some(found) = file
        .metadata()
        .ok()
        .filter(|found| !found.is_file() || found.len() > 0)
    else {
        return Ok(());
    };
    let connection =
        (found.is_file() && found.len() < 1 << 16).then(|| Connection::read(file).ok());
    let connection = connection.flatten().ok_or_else(|| {
        let name = file.display();
        error!(
            Input,
            "{name} exists and is not a connection file; remove it, or choose another"
        )
    })?;
    ensure!(
        crate::block_on(connection.link()).is_err(),
        Input,
        "a running server owns {}; stop it, or choose another --connection-file",
        file.display()
    );
    connection.remove(file);
    Ok(())
}
