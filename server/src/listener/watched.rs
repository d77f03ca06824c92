//! A rank's side of the supervisor's link.

use tokio::time::sleep;

use super::Services;
use crate::pulse;
use crate::wire::{Limits, Link, Request};

/// Answers each `watch` with the rank's pulse: at once the first time, and then when it changes or
/// a beat has passed. Nothing is sent unasked, so a supervisor that is suspended loses nothing.
pub async fn serve(mut link: Link, services: &Services) {
    link.probe_when_busy(services.patience);
    let mut changes = pulse::changes();
    loop {
        let pulse = changes.borrow_and_update().clone();
        _ = link.reply(Ok(pulse)).await;
        let Ok(Some(Request::Watch)) = link.reader.next(Limits::CLIENT).await else {
            break;
        };
        tokio::select! {
            _ = changes.changed() => {}
            () = sleep(services.patience.beat()) => {}
            () = link.reader.closed() => break,
        }
    }
    services.orphaned.notify_one();
}
