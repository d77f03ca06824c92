//! Notices when the network under MPI is cut, while that of the heartbeats is not.
//!
//! Over TCP, MPI would wait a quarter of an hour or more. Its sockets are this process's, so the
//! kernel can say which of them get no answer. RDMA transports give up by themselves.

use std::collections::HashMap;
use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{FromRawFd, RawFd};
use std::time::Duration;

use socket2::{SockAddr, Socket};
use tokio::time::sleep;

use super::supervision::Fault;
use crate::error::Result;
use crate::team::Team;
use crate::wire::Patience;

pub struct Interconnect {
    /// Every address of the other hosts, with the first rank there.
    peers: HashMap<IpAddr, usize>,
}

impl Interconnect {
    /// Collective.
    pub fn survey(team: &Team) -> Result<Self> {
        let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
        let own: Vec<_> = interfaces.iter().map(if_addrs::Interface::ip).collect();
        let told = serde_json::to_vec(&own).expect("it is a list");
        let mut peers = HashMap::new();
        for (rank, heard) in team.exchange(&vec![told; team.size()])?.iter().enumerate() {
            let theirs: Vec<IpAddr> = serde_json::from_slice(heard).unwrap_or_default();
            for address in theirs.into_iter().filter(|ip| !own.contains(ip)) {
                peers.entry(address).or_insert(rank);
            }
        }
        Ok(Self { peers })
    }

    /// Resolves once another host has acknowledged nothing on some link for `patience`. Links at
    /// the ports in `served` are those of clients, whose loss is not the server's.
    pub async fn cut(self, served: Vec<u16>, patience: Patience) -> Fault {
        if self.peers.is_empty() {
            return std::future::pending().await;
        }
        // An idle link's last answer is old too, so the wait is counted from its first loss.
        let mut waits = HashMap::new();
        loop {
            sleep(patience.beat()).await;
            let earlier = std::mem::take(&mut waits);
            let stalled = descriptors().filter(|&socket| is_stalled(socket, patience.beat()));
            for link @ (near, far) in stalled.filter_map(ends) {
                let address = far.ip().to_canonical();
                let worker = self.peers.get(&address);
                let Some(&worker) = worker.filter(|_| !served.contains(&near.port())) else {
                    continue;
                };
                let waited = earlier
                    .get(&link)
                    .map_or(Duration::ZERO, |&waited| waited + patience.beat());
                // A beat later than the heartbeats, which say more if they have stopped too.
                if waited > patience.duration() {
                    return Fault::of_cut(worker, address);
                }
                waits.insert(link, waited);
            }
        }
    }
}

fn descriptors() -> impl Iterator<Item = RawFd> {
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// Whether it is a TCP socket that repeats itself, and has heard nothing for `span`. A peer that is
/// only busy or suspended never causes this, since its kernel answers.
fn is_stalled(socket: RawFd, span: Duration) -> bool {
    // SAFETY: it has only integers.
    let mut facts: libc::tcp_info = unsafe { std::mem::zeroed() };
    let (into, mut size) = (&raw mut facts, size_of_val(&facts) as libc::socklen_t);
    // SAFETY: it writes at most `size` bytes, and none if the descriptor is closed or not TCP's.
    unsafe {
        libc::getsockopt(
            socket,
            libc::SOL_TCP,
            libc::TCP_INFO,
            into.cast(),
            &mut size,
        )
    };
    (facts.tcpi_retransmits > 0 || facts.tcpi_probes > 0)
        && Duration::from_millis(facts.tcpi_last_ack_recv.into()) >= span
}

/// A socket's own address and its peer's. Unlike `getpeername`, it works while connecting.
fn ends(socket: RawFd) -> Option<(SocketAddr, SocketAddr)> {
    // SAFETY: it fails harmlessly if the owner has closed the descriptor.
    let copy = unsafe { libc::fcntl(socket, libc::F_DUPFD_CLOEXEC, 0) };
    // SAFETY: the copy is open, and nothing else owns it.
    let owned = (copy >= 0).then(|| unsafe { Socket::from_raw_fd(copy) })?;
    let near = owned.local_addr().ok()?;
    // SAFETY: the storage fits any address, and the kernel fills `size` bytes of it or fails.
    let far = unsafe {
        SockAddr::try_init(|into, size| {
            *size = near.len();
            let (level, name) = (libc::SOL_SOCKET, libc::SO_PEERNAME);
            let status = libc::getsockopt(copy, level, name, into.cast(), size);
            Ok(nix::errno::Errno::result(status)?)
        })
    };
    near.as_socket().zip(far.ok()?.1.as_socket())
}
