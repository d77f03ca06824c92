//! Chooses where each rank listens, and which address it tells clients.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs, UdpSocket};
use std::str::FromStr;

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
        let bound = resolve(host, port).and_then(bind);
        bound.map_err(|cause| {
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
    /// Listens on a free port: on rank 0's address, or from another host on the interface that
    /// leads there.
    pub fn bind_follower(&self, rank: usize, same_host: bool) -> Result<(TcpListener, SocketAddr)> {
        ensure!(
            same_host || !self.bound.is_loopback(),
            Input,
            "the workers span several hosts, so they cannot listen on loopback; pass --listen with \
             the name of rank 0's host, or 0.0.0.0"
        );
        let own = if same_host || self.bound.is_unspecified() {
            Ok(self.bound)
        } else {
            interface_towards(self.bound)
        };
        own.and_then(|ip| bind((ip, 0).into())).map_err(|cause| {
            error!(
                Input,
                "worker {rank} cannot listen: {cause}; change --listen"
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

fn bind(wanted: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = Socket::new(Domain::for_address(wanted), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&wanted.into())?;
    socket.listen(BACKLOG)?;
    let listener = TcpListener::from(socket);
    let ip = if wanted.ip().is_unspecified() {
        public_address()
    } else {
        wanted.ip()
    };
    let port = listener.local_addr()?.port();
    Ok((listener, (ip, port).into()))
}

/// Asks the routing table. Connecting a UDP socket sends nothing.
fn interface_towards(peer: IpAddr) -> io::Result<IpAddr> {
    let socket = UdpSocket::bind((if peer.is_ipv4() { "0.0.0.0" } else { "::" }, 0))?;
    socket.connect((peer, 1))?;
    Ok(socket.local_addr()?.ip())
}

/// Of this host's interfaces: the one that its name resolves to, else the first but loopback.
fn public_address() -> IpAddr {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    let usable = interfaces
        .iter()
        .filter(|i| !i.is_loopback() && !i.is_link_local() && i.ip().is_ipv4());
    let usable: Vec<_> = usable.map(if_addrs::Interface::ip).collect();
    let named = || {
        resolve(&host_name(), 0)
            .ok()
            .map(|named| named.ip())
            .filter(|ip| usable.contains(ip))
    };
    match usable[..] {
        [] => Ipv4Addr::LOCALHOST.into(),
        [only] => only,
        [first, ..] => named().unwrap_or(first),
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
