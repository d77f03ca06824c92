//! The requests that load libraries and call their routines.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use super::arrays::KnownArray;
use super::context::{Context, Entry, Library};
use super::group::Group;
use super::scheduler::Errand;
use super::{Coordinator, lock};
use crate::error::Result;
use crate::plugins::{MAX_ARRAY_OUTPUTS, Source};
use crate::size;
use crate::store::Handle;
use crate::wire::{ArrayArgument, Call, ContextId, Header, Limits, Notices, Output, Value};
use crate::worker::{Outcome, RoutineCall, Stored, Task};

impl Context {
    pub async fn load_library(
        self: &Arc<Self>,
        group: &Arc<Group>,
        source: Source,
    ) -> Result<Arc<Library>> {
        let errand = Errand::new(Task::Load(source.clone()), group, Vec::new());
        let loaded = self.run(errand, |outcome, _| match outcome {
            Outcome::Loaded(key, description) => Ok(Arc::new(Library {
                source,
                key,
                description,
            })),
            other => unreachable!("{other:?} in answer to Load"),
        });
        loaded.await
    }

    async fn library(
        self: &Arc<Self>,
        group: &Arc<Group>,
        name: &str,
        path: Option<PathBuf>,
    ) -> Result<Arc<Library>> {
        if let (Some(library), None) = (lock(&self.libraries).get(name), &path) {
            return Ok(library.clone());
        }
        let source = path.map_or_else(|| Source::Bundled(name.into()), Source::File);
        let library = self.load_library(group, source).await?;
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
    ) -> Result<serde_json::Value> {
        let context = self.context(context)?;
        let steady = context.steady().await;
        let Library {
            key, description, ..
        } = &*context.library(&steady.group, name, path).await?;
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
        // The arguments are taken at once, so that a `free` cannot overtake a call that waits.
        let mut arrays = Vec::new();
        let mut find = |ArrayArgument { id, transposed }: ArrayArgument<String>| {
            arrays.push(context.array(&id)?);
            let id = arrays.len() - 1;
            Ok(ArrayArgument { id, transposed })
        };
        let mut arguments = map_arrays(std::mem::take(&mut call.arguments), &mut find)?;
        let steady = context.steady().await;
        let library = context.library(&steady.group, &call.library, None).await?;
        let title = format!("{}.{}", call.library, call.routine);
        let advice = match library.source {
            Source::Bundled(_) => "; if the client is newer than this server, upgrade the server",
            Source::File(_) => "",
        };
        let routine = library
            .description
            .routine(&call.library, &call.routine, advice)?;
        routine.check(&title, advice, &mut arguments)?;

        let seated = self.seat_call(&context, &steady.group, &arrays, routine.any_ranks);
        let (group, inputs) = seated.await?;
        drop(arrays);
        let arguments = map_arrays(arguments, &mut |argument: ArrayArgument<usize>| {
            let (id, transposed) = (inputs[argument.id].handle, argument.transposed);
            Ok(ArrayArgument { id, transposed })
        })?;
        let first = Handle(self.pool.numbers(MAX_ARRAY_OUTPUTS));
        let task = Task::Call(RoutineCall {
            library: library.key.clone(),
            title,
            routine: call.routine.clone(),
            arguments,
            outputs: first,
            checksum: call.checksum,
        });
        let id = call.id.clone();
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

fn map_arrays<A, B>(
    arguments: BTreeMap<String, Value<A>>,
    convert: &mut impl FnMut(A) -> Result<B>,
) -> Result<BTreeMap<String, Value<B>>> {
    let convert = |(name, value): (_, Value<A>)| Ok((name, value.map(convert)?));
    arguments.into_iter().map(convert).collect()
}
