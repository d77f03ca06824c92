//! What a client hears while its request is unanswered.

use std::pin::pin;
use std::time::Duration;

use serde_json::json;
use tokio::io::AsyncWrite;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::{Header, Patience, Writer};
use crate::error::Result;

/// A client whose socket takes nothing for this long is not waited for.
const STALLED: Duration = Duration::from_secs(1);

/// The second part is dropped once the first is on the socket.
type Notice = (Header, Option<oneshot::Sender<()>>);

/// Reaches the client of one request, for as long as that is unanswered.
#[derive(Clone)]
pub struct Notices(mpsc::UnboundedSender<Notice>);

impl Notices {
    pub fn progress(&self, fraction: f64) {
        _ = self
            .0
            .send((Header::of(&json!({ "progress": fraction })), None));
    }

    /// Returns once the client will hear of it even if this process dies.
    pub async fn started(&self) {
        let (written, wait) = oneshot::channel();
        _ = self
            .0
            .send((Header::of(&json!({ "started": {} })), Some(written)));
        _ = timeout(STALLED, wait).await;
    }
}

impl<W: AsyncWrite + Unpin> Writer<W> {
    /// Does `work`, and meanwhile sends its notices, or else heartbeats.
    pub async fn attend<T, F: Future<Output = Result<T>>>(
        &mut self,
        patience: Patience,
        work: impl FnOnce(Notices) -> F,
    ) -> Result<T> {
        let (notices, mut queue) = mpsc::unbounded_channel();
        let mut work = pin!(work(Notices(notices)));
        loop {
            let (header, _written) = tokio::select! {
                biased;
                done = &mut work => return done,
                Some(notice) = queue.recv() => notice,
                () = sleep(patience.beat()) => (Header::alive(), None),
            };
            // The work goes on even if the client has stopped reading: it may hold others' turns.
            let mut sending = pin!(self.send(&header));
            tokio::select! {
                biased;
                sent = &mut sending => sent?,
                done = &mut work => return sending.await.and(done),
            }
        }
    }
}
