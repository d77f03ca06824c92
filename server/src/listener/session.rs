//! Answers the requests of one admitted link, in turn.

use super::{Services, relay, requests, watched};
use crate::coordinator::{Coordinator, Lifeline};
use crate::error::{Kind, Result};
use crate::wire::{Done, Header, Limits, Link, Request};
use crate::worker::{self, Receiver};

struct Session<'a> {
    services: &'a Services,
    receiver: Receiver<'a>,
    contexts: Vec<Lifeline<'a>>,
}

pub async fn serve(mut link: Link, services: &Services) {
    let mut session = Session {
        services,
        receiver: Receiver::new(&services.worker),
        contexts: Vec::new(),
    };
    let error = loop {
        let header = match link.reader.header(Limits::CLIENT).await {
            Ok(Some(header)) => header,
            Ok(None) => return,
            Err(error) => break error,
        };
        let request = match header.parse(Limits::CLIENT) {
            Ok(request) => request,
            // A later client may do without, so it keeps its link and its contexts.
            Err(error) if error.kind == Kind::Version => {
                _ = link.reply(Err::<(), _>(error)).await;
                continue;
            }
            Err(error) => break error,
        };
        drop(header);
        if link.reader.unread() > 0 && !matches!(request, Request::Put(_)) {
            break error!(Protocol, "only 'put' takes a payload");
        }
        // The first three give the link another use.
        let answered = match (request, &services.coordinator) {
            (Request::Join { worker, process }, Some(coordinator)) => {
                let pool = &coordinator.pool;
                return pool.join(link, services.patience, worker, process).await;
            }
            (Request::Watch, _) => return watched::serve(link, services).await,
            (Request::Relay { rank }, Some(coordinator)) if rank != 0 => {
                let reach = |_| relay::reach(services, coordinator, rank);
                match link.writer.attend(services.patience, reach).await {
                    Ok(onward) => return relay::carry(link, onward).await,
                    Err(error) => Err(error),
                }
            }
            (request, _) => session.answer(request, &mut link).await,
        };
        match answered {
            Ok(()) => {}
            Err(error) if matches!(error.kind, Kind::Protocol | Kind::Lost) => break error,
            Err(error) => _ = link.reply(Err::<(), _>(error)).await,
        }
    };
    drop(session);
    link.refuse(error).await;
}

impl<'a> Session<'a> {
    /// Sends the answer, or returns the error to send.
    async fn answer(&mut self, request: Request, link: &mut Link) -> Result<()> {
        let Services {
            worker, patience, ..
        } = self.services;
        if matches!(request, Request::Open { .. }) {
            link.probe_when_busy(*patience);
        }
        let Link { reader, writer, .. } = link;
        let answer = match request {
            Request::Put(put) => {
                let receive = self.receiver.put(&put, reader);
                writer.attend(*patience, |_| receive).await?.map(Header::ok)
            }
            Request::Get(get) => return worker::get(worker, &get, *patience, writer).await,
            Request::Keep => {
                self.receiver.keep();
                None
            }
            // This is a link to worker 0 already.
            Request::Relay { .. } => self.coordinator().map(|_| None)?,
            request => {
                let (coordinator, contexts) = (self.coordinator()?, &mut self.contexts);
                let coordinate = |notices| async {
                    let answer = async {
                        // After a restart, clients may be here before the workers.
                        coordinator.pool.complete().await;
                        requests::answer(coordinator, request, notices, contexts).await
                    };
                    tokio::select! {
                        biased;
                        answer = answer => answer,
                        () = reader.closed() => Err(error!(Lost, "it was cancelled")),
                    }
                };
                writer.attend(*patience, coordinate).await?
            }
        };
        writer
            .send(&answer.unwrap_or_else(|| Header::ok(Done {})))
            .await
    }

    fn coordinator(&self) -> Result<&'a Coordinator> {
        self.services.coordinator.as_ref().ok_or_else(|| {
            error!(
                Protocol,
                "this request is for the coordinator, at the connection file's address"
            )
        })
    }
}
