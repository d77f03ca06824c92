//! Answers the requests of one admitted link, in turn.

use tokio::sync::mpsc;

use super::{Services, requests};
use crate::coordinator::{Coordinator, Lifeline};
use crate::error::{Error, Kind, Result};
use crate::wire::{Done, Header, Limits, Link, Notices, Request};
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
        let answered = match (
            link.reader.next(Limits::CLIENT).await,
            &services.coordinator,
        ) {
            (Ok(None), _) => return,
            (Ok(Some(Request::Join { worker, process })), Some(coordinator)) => {
                return coordinator.pool.join(link, worker, process).await;
            }
            (Ok(Some(request)), _) => session.answer(request, &mut link).await,
            (Err(error), _) => Err(error),
        };
        match answered {
            Ok(()) => {}
            Err(
                error @ Error {
                    kind: Kind::Protocol | Kind::Lost,
                    ..
                },
            ) => break error,
            Err(error) => _ = link.reply(Err::<(), _>(error)).await,
        }
    };
    drop(session);
    link.refuse(error).await;
}

impl<'a> Session<'a> {
    /// Sends the answer, or returns the error to send.
    async fn answer(&mut self, request: Request, link: &mut Link) -> Result<()> {
        let worker = &self.services.worker;
        let bare = link.reader.unread() == 0 || matches!(request, Request::Put(_));
        ensure!(bare, Protocol, "only 'put' takes a payload");
        let answer = match request {
            Request::Put(put) => self
                .receiver
                .put(&put, &mut link.reader)
                .await?
                .map(Header::ok),
            Request::Get(get) => return worker::get(worker, &get, &mut link.writer).await,
            Request::Keep => {
                self.receiver.keep();
                None
            }
            request => {
                let (notices, mut noticed) = mpsc::unbounded_channel();
                let mut work = std::pin::pin!(self.coordinate(request, notices));
                loop {
                    tokio::select! {
                        biased;
                        Some(notice) = noticed.recv() => link.writer.send(&Header::of(&notice)).await?,
                        answer = &mut work => break answer?,
                        () = link.reader.closed() => return Err(error!(Lost, "it was cancelled")),
                    }
                }
            }
        };
        link.writer
            .send(&answer.unwrap_or_else(|| Header::ok(Done {})))
            .await
    }

    async fn coordinate(&mut self, request: Request, notices: Notices) -> Result<Option<Header>> {
        let misdirected = || {
            error!(
                Protocol,
                "this request is for the coordinator, at the connection file's address"
            )
        };
        let coordinator: &'a Coordinator =
            self.services.coordinator.as_ref().ok_or_else(misdirected)?;
        requests::answer(coordinator, request, notices, &mut self.contexts).await
    }
}
