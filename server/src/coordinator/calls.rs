//! The requests that load libraries and call their routines.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::arrays::KnownArray;
use super::context::{Context, Entry, Library};
use super::scheduler::Errand;
use super::{Coordinator, lock};
use crate::error::Result;
use crate::plugins::{MAX_ARRAY_OUTPUTS, Source};
use crate::size;
use crate::store::Handle;
use crate::wire::{
    ArrayArgument, Call, ContextId, Header, Limits, Notices, Outcome, Output, Stored, Task,
};

impl Context {
    async fn library(self: &Arc<Self>, name: &str, path: Option<PathBuf>) -> Result<Library> {
        if let (Some(library), None) = (lock(&self.libraries).get(name), &path) {
            return Ok(library.clone());
        }
        let source = path.map_or_else(|| Source::Bundled(name.into()), Source::File);
        let loaded = self.run(
            Errand::new(Task::Load(source), &self.group(), Vec::new()),
            |outcome, _| match outcome {
                Outcome::Loaded(key, description) => Ok(Arc::new((key, description))),
                other => unreachable!("{other:?} in answer to Load"),
            },
        );
        let library = loaded.await?;
        lock(&self.libraries).insert(name.into(), library.clone());
        Ok(library)
    }
}

impl Coordinator {
    pub async fn library(
        &self,
        context: ContextId,
        name: &str,
        path: Option<PathBuf>,
    ) -> Result<Value> {
        let (key, description) = &*self.context(context)?.library(name, path).await?;
        Ok(json!({
            "name": name,
            "digest": key,
            "help": description.help,
            "routines": description.routines,
        }))
    }

    pub async fn call(&self, mut call: Call, notices: Notices) -> Result<Header> {
        let context = self.context(call.context)?;
        context.free(&call.free);
        let claim = context.claim(&call.id)?;
        let mut inputs = Vec::new();
        let mut resolve = |ArrayArgument { id, transposed }: ArrayArgument<String>| {
            let held = context.array(&id)?.place().held;
            let id = held.handle;
            inputs.push(held);
            Ok(ArrayArgument { id, transposed })
        };
        let given = std::mem::take(&mut call.arguments).into_iter();
        let mut arguments = given
            .map(|(name, value)| Ok((name, value.map(&mut resolve)?)))
            .collect::<Result<_>>()?;
        let (key, description) = &*context.library(&call.library, None).await?;
        let title = format!("{}.{}", call.library, call.routine);
        description
            .routine(&call.library, &call.routine)?
            .check(&title, &mut arguments)?;

        let first = Handle(self.pool.numbers(MAX_ARRAY_OUTPUTS));
        let task = Task::Call {
            library: key.clone(),
            title,
            routine: call.routine.clone(),
            arguments,
            outputs: first,
            checksum: call.checksum,
        };
        let (group, id) = (context.group(), call.id.clone());
        let errand = Errand {
            notices: Some(notices),
            alone: call.alone,
            ..Errand::new(task, &group, inputs)
        };
        let adopt = move |outcome, record| {
            let Outcome::Called { outputs, .. } = outcome else {
                unreachable!("{outcome:?} in answer to Call")
            };
            let mut arrays = Vec::new();
            let mut name = |stored: Stored| {
                let id = format!("{id}.{}", arrays.len());
                let array = KnownArray::adopt(id.clone(), &group, stored);
                arrays.push((id, Entry::Ready(array.clone())));
                Ok(array.description.clone())
            };
            let outputs: Vec<Output<_>> = outputs
                .into_iter()
                .map(|output| output.map(&mut name))
                .collect::<Result<_>>()?;
            let answer = Header::ok(json!({ "outputs": outputs }));
            Ok((answer, arrays, record))
        };
        let (answer, arrays, record) = context.run(errand, adopt).await?;
        ensure!(
            answer.bytes() <= Limits::CLIENT.header,
            Library,
            "the outputs of {} take {} as text, which is too much for one answer; make them arrays",
            call.routine,
            size::show(answer.bytes())
        );
        claim.fulfil(arrays)?;
        context.record(record);
        Ok(answer)
    }
}
