//! Chooses where each rank listens, and which address it tells clients.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs, UdpSocket};
use std::str::FromStr;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use socket2::{Domain, Socket, Type};

use crate::error::Result;
use crate::wire::{Address, Place};

/// Enough for all the tasks of a large Spark job to connect at once.
const BACKLOG: i32 = 4096;

#[derive(Clone, Debug, PartialEq)]
pub struct Listen {
    host: String,
    port: u16,
}

impl Default for Listen {
    fn default() -> Self {
        Self {
            host: Ipv4Addr::LOCALHOST.to_string(),
            port: 0,
        }
    }
}

impl FromStr for Listen {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let bare = |host: &str| {
            host.trim_start_matches('[')
                .trim_end_matches(']')
                .to_owned()
        };
        let split = text
            .rsplit_once(':')
            .filter(|_| bare(text).parse::<IpAddr>().is_err());
        let (host, port) = split.unwrap_or((text, "0"));
        let port = port
            .parse()
            .map_err(|_| format!("'{port}' is not a port number"))?;
        if host.is_empty() {
            return Err("the host is missing; 0.0.0.0 stands for every interface".into());
        }
        Ok(Self {
            host: bare(host),
            port,
        })
    }
}

pub fn host_name() -> String {
    nix::unistd::gethostname().map_or("localhost".into(), |name| name.to_string_lossy().into())
}

/// What the other ranks need to know of how rank 0 listens.
#[derive(Clone, Serialize, Deserialize)]
pub struct Leader {
    pub place: Place,
    pub bound: IpAddr,
}

impl Listen {
    /// `port`, if given, replaces that of `flag`. Gives the address that clients are told too.
    pub fn bind(&self, flag: &str, port: Option<u16>) -> Result<(TcpListener, SocketAddr)> {
        let (host, port) = (&self.host, port.unwrap_or(self.port));
        let listen = || {
            let listener = bind(resolve(host, port)?)?;
            let mut public = listener.local_addr()?;
            if public.ip().is_unspecified() {
                public.set_ip(public_address());
            }
            Ok((listener, public))
        };
        listen().map_err(|cause: io::Error| {
            error!(
                Input,
                "cannot listen on {host}:{port}: {cause}; change {flag}"
            )
        })
    }
}

pub fn worker_address(rank: usize, public: SocketAddr) -> Address {
    Address {
        rank,
        host: host_name(),
        address: public.ip().to_string(),
        port: public.port(),
    }
}

impl Leader {
    /// Listens on a free port. Clients are told rank 0's address, or from another host that of the
    /// interface which leads there, so one network reaches every worker.
    pub fn bind_follower(&self, rank: usize, same_host: bool) -> Result<(TcpListener, SocketAddr)> {
        let leader = &self.place.host;
        let leader: IpAddr = leader.parse().expect("rank 0 wrote an address");
        ensure!(
            same_host || !leader.is_loopback(),
            Input,
            "the workers span several hosts, so they cannot listen on loopback ({leader}); pass \
             --listen with an address of rank 0's host, or 0.0.0.0"
        );
        let listen = || {
            let public = if same_host {
                leader
            } else {
                interface_towards(leader)?
            };
            let everywhere = self.bound.is_unspecified();
            let listener = bind((if everywhere { self.bound } else { public }, 0).into())?;
            let port = listener.local_addr()?.port();
            Ok((listener, (public, port).into()))
        };
        listen().map_err(|cause: io::Error| {
            error!(
                Input,
                "worker {rank} on {} cannot listen on the network of {leader}: {cause}; change \
                 --listen",
                host_name()
            )
        })
    }
}

/// Prefers IPv4, which more clients can reach.
fn resolve(host: &str, port: u16) -> io::Result<SocketAddr> {
    let found = (host, port)
        .to_socket_addrs()?
        .min_by_key(SocketAddr::is_ipv6);
    found.ok_or_else(|| io::ErrorKind::AddrNotAvailable.into())
}

fn bind(wanted: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(wanted), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&wanted.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

/// Asks the routing table. Connecting a UDP socket sends nothing.
fn interface_towards(peer: IpAddr) -> io::Result<IpAddr> {
    let socket = UdpSocket::bind((if peer.is_ipv4() { "0.0.0.0" } else { "::" }, 0))?;
    socket.connect((peer, 1))?;
    Ok(socket.local_addr()?.ip())
}

/// Of this host's interfaces: the one that its name resolves to, else that of its default route,
/// else the first but loopback.
fn public_address() -> IpAddr {
    let mut usable = if_addrs::get_if_addrs().unwrap_or_default();
    usable.retain(|i| !i.is_loopback() && !i.is_link_local() && i.ip().is_ipv4());
    let named = || {
        let named = resolve(&host_name(), 0).ok()?.ip();
        usable.iter().find(|i| i.ip() == named)
    };
    let routed = || {
        let routes = fs::read_to_string("/proc/net/route").ok()?;
        let mut routes = routes.lines().filter_map(|line| line.split_once('\t'));
        let (name, _) = routes.find(|(_, destination)| destination.starts_with("00000000"))?;
        usable.iter().find(|i| i.name == name)
    };
    match &usable[..] {
        [] => Ipv4Addr::LOCALHOST.into(),
        [only] => only.ip(),
        [first, ..] => named().or_else(routed).unwrap_or(first).ip(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_may_come_with_a_port() {
        let cases = [
            ("node7", "node7", 0),
            ("node7:80", "node7", 80),
            ("::1", "::1", 0),
            ("[::1]", "::1", 0),
            ("[::1]:80", "::1", 80),
        ];
        for (text, host, port) in cases {
            assert_eq!(
                text.parse(),
                Ok(Listen {
                    host: host.into(),
                    port
                })
            );
        }
        for text in ["", ":80", "node7:", "node7:http", "node7:70000"] {
            assert!(text.parse::<Listen>().is_err(), "{text}");
        }
    }
}
