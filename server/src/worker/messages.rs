//! What the coordinator and the workers say to each other. All ranks run one build, so this may
//! change freely.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::stretch::map_of;
use super::{Name, Save, Seats};
use crate::error::{Error, Result};
use crate::layout::Commit;
use crate::plugins::{Description, LibraryKey, Source};
use crate::store::{Array, Handle, UploadSpec};
use crate::wire::{Argument, ArrayArgument, ArrayFacts, ContextId, Cost, Fetched, Output, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CommandId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GroupId(pub u64);

/// A worker acts on its commands in the order sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Stage(CommandId, Handle, UploadSpec),
    Free(Handle),
    Usage(CommandId),
    /// For the MPI thread, which is idle on all of its ranks when this is sent.
    Run(Assignment),
    Cancel(CommandId),
    /// The group will run nothing more.
    Leave(GroupId),
    Exit,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub id: CommandId,
    pub context: ContextId,
    pub group: GroupId,
    pub ranks: Vec<usize>,
    pub task: Task,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Task {
    Commit {
        handle: Handle,
        commit: Commit,
        checksum: bool,
    },
    Load(Source),
    Call(RoutineCall),
    Save {
        array: ArrayArgument<Handle>,
        how: Save,
    },
    /// Loads a saved array.
    Open(Handle, Name),
    /// Gives arrays, by their old handles, new ones in another group.
    Move(Vec<(Handle, Handle)>, Seats),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoutineCall {
    pub library: LibraryKey,
    /// As the client knows the routine: `library.routine`.
    pub title: String,
    pub routine: String,
    pub arguments: BTreeMap<String, Argument<Handle>>,
    /// Array outputs take the handles from this one on.
    pub outputs: Handle,
    pub checksum: bool,
}

impl Task {
    /// As profiles and the status page show it.
    pub fn name(&self) -> &str {
        match self {
            Self::Commit { .. } => "send",
            Self::Load(_) => "library",
            Self::Call(call) => &call.title,
            Self::Save { .. } => "save",
            Self::Open(..) => "load",
            Self::Move(..) => "resize",
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Done(CommandId, Outcome),
    /// A task has ended on this rank.
    Ran(CommandId, Result<Outcome>, Cost),
    /// This rank has failed, and the others are slow to notice.
    Failing(CommandId, Error),
    Progress(CommandId, f64),
    /// A piece is whole.
    Staged {
        handle: Handle,
        rows: u64,
        bytes: u64,
    },
    Fetched(ContextId, Fetched),
    /// This rank got a signal to stop.
    Signalled,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// Also the whole outcome of a task on every rank but the group's first.
    Nothing,
    Usage(Usage),
    Made(Stored),
    /// With the stamp of its save.
    Opened(Stored, Option<String>),
    /// Each array's new segments.
    Moved(Vec<Vec<(usize, u64)>>),
    Loaded(LibraryKey, Description),
    Called {
        outputs: Vec<Output<Stored>>,
        method: String,
        flops: f64,
    },
}

impl Outcome {
    pub fn made(self) -> Stored {
        match self {
            Self::Made(stored) => stored,
            other => unreachable!("{other:?} in answer to a task that makes an array"),
        }
    }
}

/// What the coordinator needs to know of an array that the workers hold.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stored {
    pub handle: Handle,
    pub facts: ArrayFacts,
    /// The rank within the group, and the number of rows.
    pub segments: Vec<(usize, u64)>,
}

impl Stored {
    pub fn of(handle: Handle, array: &Array, checksum: Option<String>) -> Self {
        let map = map_of(array);
        let facts = ArrayFacts {
            dtype: array.dtype,
            shape: array.shape.clone(),
            stored_rows: map.stored_rows(),
            entries: array.entries,
            keys: map.keys.as_ref().map(|keys| keys.spec.clone()),
            order: map.order.clone(),
            checksum,
        };
        Self {
            handle,
            facts,
            segments: map.segments.iter().map(|s| (s.rank, s.count)).collect(),
        }
    }
}
