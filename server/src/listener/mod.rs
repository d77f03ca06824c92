//! Accepts a rank's links, and admits those that prove the token.

mod relay;
mod requests;
mod session;
mod watched;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio_rustls::TlsAcceptor;

use crate::coordinator::Coordinator;
use crate::error::Kind;
use crate::wire::{self, Connection, Done, Link, Patience};
use crate::worker::Worker;

const MAX_STRANGERS: usize = 256;
const MAX_LINKS: usize = 4096;

/// What answers on one rank's port.
pub struct Services {
    pub worker: Worker,
    /// On rank 0.
    pub coordinator: Option<Coordinator>,
    /// How this rank reaches the others.
    pub connection: Connection,
    pub tls: Option<TlsAcceptor>,
    pub patience: Patience,
    /// Notified when the supervisor's link ends.
    pub orphaned: Notify,
}

struct Door {
    services: Arc<Services>,
    /// The links that have yet to prove the token, oldest first. Dropping an entry closes its link,
    /// so idle strangers cannot keep a client out.
    strangers: Mutex<BTreeMap<u64, oneshot::Sender<()>>>,
    places: Semaphore,
}

pub async fn accept(listener: TcpListener, services: Arc<Services>) {
    // The other workers' links come on top of the clients'.
    let workers = services
        .coordinator
        .as_ref()
        .map_or(0, |coordinator| coordinator.pool.size() - 1);
    let places = Semaphore::new(MAX_LINKS + workers);
    let door = Arc::new(Door {
        services,
        strangers: Mutex::default(),
        places,
    });
    for number in 0.. {
        match listener.accept().await {
            Ok((stream, _)) => {
                let (stay, evicted) = oneshot::channel();
                let mut strangers = door
                    .strangers
                    .lock()
                    .expect("nothing panics under this lock");
                strangers.insert(number, stay);
                if strangers.len() > MAX_STRANGERS + workers {
                    strangers.pop_first();
                }
                tokio::spawn(door.clone().serve(stream, number, evicted));
            }
            Err(cause) => {
                tracing::warn!("cannot accept a link: {cause}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

impl Door {
    async fn serve(
        self: Arc<Self>,
        stream: TcpStream,
        number: u64,
        evicted: oneshot::Receiver<()>,
    ) {
        let admission = async {
            let Services {
                worker,
                tls,
                patience,
                ..
            } = &*self.services;
            _ = stream.set_nodelay(true);
            let mut link = match tls {
                Some(acceptor) => Link::accept_tls(stream, acceptor).await?,
                None => Link::plain(stream),
            };
            link.probe_when_idle(*patience);
            let place = wire::admit(&mut link, &worker.identity, *patience)
                .await
                .and_then(|()| {
                    self.places.try_acquire().map_err(|_| {
                        error!(
                            Protocol,
                            "this worker has {MAX_LINKS} links open, its limit; close some clients"
                        )
                    })
                });
            match place {
                Ok(place) => link.reply(Ok(Done {})).await.ok().map(|()| (link, place)),
                Err(error) => {
                    if error.kind == Kind::Access {
                        tracing::debug!("refused a link: {error}");
                    }
                    link.refuse(error).await;
                    None
                }
            }
        };
        let admitted = tokio::select! {
            admitted = admission => admitted,
            _ = evicted => None,
        };
        self.strangers
            .lock()
            .expect("nothing panics under this lock")
            .remove(&number);
        if let Some((link, _place)) = admitted {
            session::serve(link, &self.services).await;
        }
    }
}
