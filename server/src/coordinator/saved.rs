//! The requests about saved arrays.

use serde_json::{Value, json};

use super::Coordinator;
use super::arrays::KnownArray;
use super::context::Entry;
use super::scheduler::Errand;
use crate::error::Result;
use crate::store::Handle;
use crate::wire::{ArrayArgument, ArrayDescription, LoadRequest, SaveRequest};
use crate::worker::{Folder, Outcome, Save, Task};

const LONGEST_STAMP: usize = 64;

impl Coordinator {
    fn folder(&self) -> Result<&Folder> {
        self.saved.as_ref().ok_or_else(|| {
            error!(
                Input,
                "saved arrays need a state folder, and this server has none; start it with \
                 --state-dir D, or for a private server pass state_dir to connect"
            )
        })
    }

    pub async fn save(&self, request: SaveRequest) -> Result<ArrayDescription> {
        let context = self.context(request.context)?;
        let name = self.folder()?.name(&request.name)?;
        ensure!(
            (request.stamp.iter()).all(|stamp| stamp.len() <= LONGEST_STAMP),
            Input,
            "a stamp may have {LONGEST_STAMP} bytes"
        );
        let array = context.array(&request.array)?;
        let steady = context.steady().await;
        let held = context.on_whole(&steady.group, &[array]).await?;
        let task = Task::Save {
            array: ArrayArgument {
                id: held[0].handle,
                transposed: request.transposed,
            },
            how: Save {
                name,
                overwrite: request.overwrite,
                id: format!("{}-{}", self.incarnation, self.pool.numbers(1)),
                stamp: request.stamp,
            },
        };
        let errand = Errand::new(task, &steady.group, held);
        let (stored, record) = context
            .run(errand, |outcome, record| Ok((outcome.made(), record)))
            .await?;
        context.record(record);
        Ok(ArrayDescription {
            id: request.array,
            facts: stored.facts,
        })
    }

    pub async fn load(&self, request: LoadRequest) -> Result<Value> {
        let context = self.context(request.context)?;
        context.free(&request.free);
        let name = self.folder()?.name(&request.name)?;
        let claim = context.claim(&request.array)?;
        let steady = context.steady().await;
        let held = steady.group.hold(Handle(self.pool.numbers(1)));
        let errand = Errand::new(
            Task::Open(held.handle, name),
            &steady.group,
            vec![held.clone()],
        );
        let opened = context.run(errand, |outcome, record| match outcome {
            Outcome::Opened(stored, stamp) => Ok((stored, stamp, record)),
            other => unreachable!("{other:?} in answer to Open"),
        });
        let (stored, stamp, record) = opened.await?;
        let array = KnownArray::new(request.array.clone(), held, stored);
        claim.fulfil([(request.array.clone(), Entry::Ready(array.clone()))])?;
        context.record(record);
        let mut answer = json!(array.description);
        answer["stamp"] = json!(stamp);
        Ok(answer)
    }

    pub async fn saved(&self) -> Result<Value> {
        let folder = self.folder()?.clone();
        Ok(json!({ "names": on_disk(move || folder.names()).await? }))
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        let name = self.folder()?.name(name)?;
        on_disk(move || name.delete()).await
    }
}

/// A slow disk must not hold up the threads that serve the links.
async fn on_disk<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let done = tokio::task::spawn_blocking(work).await;
    done.expect("work on the folder does not panic")
}
