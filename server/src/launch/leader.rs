//! What rank 0 settles for all, before the others listen.

use std::net::{SocketAddr, TcpListener};

use super::address::Leader;
use super::supervision::Handover;
use super::{Owner, ServeFlags, check_unclaimed};
use crate::error::Result;
use crate::wire::{Identity, Place};

pub struct Sockets {
    pub clients: TcpListener,
    /// Where clients are told to find that one.
    pub public: SocketAddr,
    pub http: Option<TcpListener>,
}

pub fn prepare(owner: &Owner, flags: &ServeFlags) -> Result<(Sockets, Leader, Identity)> {
    // Rank 0 checks first, so that a mistake that all would find is reported once.
    flags.check_folders()?;
    let Handover {
        identity,
        place: last,
    } = match owner {
        Owner::Supervisor(_) => Handover::receive()?,
        Owner::Itself(file) => {
            crate::block_on(check_unclaimed(file))?;
            Handover {
                identity: flags.identity()?,
                place: None,
            }
        }
    };
    let listen = flags.listen.clone().unwrap_or_default();
    let (clients, public) = listen.bind("--listen", last.as_ref().map(|last| last.port))?;
    let http_port = last.and_then(|last| last.http).map(|http| http.port());
    let http = flags
        .http
        .as_ref()
        .map(|http| http.bind("--http", http_port));
    let (http, http_address) = http.transpose()?.unzip();

    let bound = |listener: &TcpListener| listener.local_addr().expect("it is bound").ip();
    for (listener, exposed) in [
        (Some(&clients), "what clients send"),
        (http.as_ref(), "the token of --http"),
    ] {
        if identity.certificate.is_none() && listener.is_some_and(|it| !bound(it).is_loopback()) {
            tracing::warn!(
                "listening beyond loopback without TLS, so others on the network can read \
                 {exposed}; pass --tls"
            );
        }
    }
    let place = Place {
        host: public.ip().to_string(),
        port: public.port(),
        http: http_address,
    };
    let leader = Leader {
        place,
        bound: bound(&clients),
    };
    Ok((
        Sockets {
            clients,
            public,
            http,
        },
        leader,
        identity,
    ))
}
