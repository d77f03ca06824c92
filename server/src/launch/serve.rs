//! `alchemist serve`: brings one rank up, and runs its MPI thread.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, mpsc};

use mpi::Threading;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;

use super::address::{Leader, worker_address};
use super::interconnect::Interconnect;
use super::leader::{self, Sockets};
use super::lifetime::{Rank, abandon};
use super::resources::{self, Resources};
use super::supervision::{Note, accept_supervision};
use super::{ServeFlags, crash, environment};
use crate::coordinator::Coordinator;
use crate::error::{Kind, Result};
use crate::listener::Services;
use crate::plugins::Libraries;
use crate::store::Store;
use crate::team::Team;
use crate::wire::{Certificate, Connection, Identity, Place, Process};
use crate::worker::{Executor, Worker};

/// Who tells clients of the server.
pub enum Owner {
    /// Rank 0, in this connection file.
    Itself(PathBuf),
    /// It asked the launcher for this many ranks.
    Supervisor(usize),
}

/// What a rank has once all have started.
struct Started {
    resources: Resources,
    libraries: Libraries,
    store: Store,
    sockets: Sockets,
    interconnect: Interconnect,
    place: Place,
    identity: Identity,
}

pub fn serve(owner: Owner, flags: &ServeFlags) -> Result<()> {
    if matches!(owner, Owner::Itself(_)) {
        return run(owner, flags);
    }
    accept_supervision();
    // A suspended rank must wake to see that it is alone.
    _ = nix::sys::prctl::set_pdeathsig(Signal::SIGCONT);
    run(owner, flags).map_err(|error| {
        if error.kind != Kind::Stopped {
            Note::Refused(error).send();
        }
        error!(Stopped, "the supervisor has been told")
    })
}

fn run(owner: Owner, flags: &ServeFlags) -> Result<()> {
    crate::flavour::check_launcher()?;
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
    crate::log::set_rank(rank);
    let Started {
        resources,
        libraries,
        store,
        sockets,
        interconnect,
        place,
        identity,
    } = team.agree(start(&team, &owner, flags))?;
    let Resources {
        threads, memory, ..
    } = resources;
    // SAFETY: the only other threads are MPI's own, which read the environment while MPI starts.
    unsafe { environment::set_thread_variables(threads.each) };

    let file = match owner {
        Owner::Itself(file) => Some(file),
        Owner::Supervisor(_) => None,
    };
    let connection = Connection::new(&place, &identity, file.is_none())?;
    let (report, reports) = tokio::sync::mpsc::unbounded_channel();
    let services = Arc::new(Services {
        connection,
        tls: identity
            .certificate
            .as_ref()
            .map(Certificate::acceptor)
            .transpose()?,
        patience: flags.patience,
        orphaned: Default::default(),
        coordinator: (rank == 0).then(|| {
            Coordinator::new(
                ranks,
                identity.incarnation.clone(),
                flags.state_dir.as_deref(),
                flags.tiny,
            )
        }),
        worker: Worker::new(rank, identity, store, report),
    });
    let process = Process {
        pid: std::process::id(),
        threads: threads.each,
        memory_limit: memory,
    };
    let (work, queue) = mpsc::channel();
    let life = Rank {
        services: services.clone(),
        address: worker_address(rank, sockets.public),
        place,
        process,
        file,
    };
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads.each.clamp(2, 8))
        .enable_all()
        .build();
    let runtime = runtime.map_err(|cause| error!(Memory, "cannot start threads: {cause}"))?;
    _ = crash::report_crashes();
    runtime.spawn(life.live(sockets, interconnect, reports, work));
    // The sockets stay open until the process has ended, which is what `stop` waits for.
    std::mem::forget(runtime);

    Executor::new(&services.worker, libraries, threads, abandon).run(&world, queue);
    Ok(())
}

/// Collective.
fn start(team: &Team, owner: &Owner, flags: &ServeFlags) -> Result<Started> {
    let asked = match *owner {
        Owner::Supervisor(asked) => Some(asked),
        Owner::Itself(_) => None,
    };
    crate::flavour::check_ranks(asked, team.size())?;
    let resources = resources::share(team, flags)?;
    let interconnect = Interconnect::survey(team)?;
    let (mut sockets, mut announcement) = (None, Vec::new());
    if team.rank() == 0 {
        let (own, leader, identity) = leader::prepare(owner, flags)?;
        announcement = serde_json::to_vec(&(leader, identity)).expect("it has only string keys");
        sockets = Some(own);
    }
    let announcement = &team.exchange(&vec![announcement; team.size()])?[0];
    let (leader, identity): (Leader, _) = serde_json::from_slice(announcement).map_err(|_| {
        error!(
            Input,
            "the ranks run different builds of Alchemist; install one on every host"
        )
    })?;
    let sockets = match sockets {
        Some(sockets) => sockets,
        None => {
            let (clients, public) = leader.bind_follower(team.rank(), resources.with_leader)?;
            Sockets {
                clients,
                public,
                http: None,
            }
        }
    };
    flags.check_folders()?;
    let libraries = Libraries::new(&flags.library_dir)?;
    let store = flags.store(team.rank(), resources.memory)?;
    Ok(Started {
        resources,
        libraries,
        store,
        sockets,
        interconnect,
        place: leader.place,
        identity,
    })
}
