//! Which part of the coordinator answers each request.

use crate::coordinator::{Coordinator, Ending, Lifeline};
use crate::error::Result;
use crate::pulse;
use crate::wire::{Header, Notices, Request};

/// `None` is an answer with nothing to say. `contexts` are those that end with the link, and
/// `notices` reach the client before the answer.
pub async fn answer<'a>(
    coordinator: &'a Coordinator,
    request: Request,
    notices: Notices,
    contexts: &mut Vec<Lifeline<'a>>,
) -> Result<Option<Header>> {
    let is_work = matches!(
        request,
        Request::Call(_) | Request::Commit(_) | Request::Save(_) | Request::Load(_)
    );
    let answer = match request {
        Request::Open { workers } => {
            let (lifeline, answer) = coordinator.open(workers)?;
            contexts.push(lifeline);
            Header::ok(answer)
        }
        Request::Close { context } => return coordinator.close(context).await.map(|()| None),
        Request::Free { context, arrays } => {
            return coordinator.free(context, &arrays).await.map(|()| None);
        }
        Request::Stop => {
            coordinator.pool.end(Ending::Stopped);
            return Ok(None);
        }
        Request::Workers => Header::ok(coordinator.workers()),
        Request::Status => Header::ok(coordinator.status().await?),
        Request::Begin(begin) => Header::ok(coordinator.begin(begin).await?),
        Request::Route(route) => Header::ok(coordinator.route(route)?),
        Request::Commit(commit) => Header::ok(coordinator.commit(commit).await?),
        Request::Locate(wanted) => Header::ok(coordinator.locate(wanted)?),
        Request::Label {
            context,
            array,
            label,
        } => return coordinator.label(context, &array, label).map(|()| None),
        Request::Ping { context } => return coordinator.ping(context).await.map(|()| None),
        Request::Profile { context } => Header::ok(coordinator.profile(context).await?),
        Request::Library {
            context,
            name,
            path,
        } => Header::ok(coordinator.library(context, &name, path).await?),
        Request::Save(save) => Header::ok(coordinator.save(save).await?),
        Request::Load(load) => Header::ok(coordinator.load(load).await?),
        Request::Saved => Header::ok(coordinator.saved().await?),
        Request::Delete { name } => return coordinator.delete(&name).await.map(|()| None),
        Request::Resize { context, workers } => {
            Header::ok(coordinator.resize(context, workers).await?)
        }
        Request::Call(call) => coordinator.call(call, notices).await?,
        Request::Put(_)
        | Request::Get(_)
        | Request::Keep
        | Request::Join { .. }
        | Request::Relay { .. }
        | Request::Watch => {
            unreachable!("answered by the worker")
        }
    };
    if is_work {
        pulse::note_service();
    }
    Ok(Some(answer))
}
