//! What clients ask, and the answers that have a fixed form.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Argument;
use crate::store::{Dtype, Handle, KeySpec, Shape, UploadSpec};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ContextId(pub u64);

#[derive(Debug, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Request {
    Open {
        workers: Option<i64>,
    },
    Close {
        context: ContextId,
    },
    Ping {
        context: ContextId,
    },
    Status,
    Workers,
    Stop,
    Begin(Begin),
    Route(Route),
    Commit(CommitRequest),
    Locate(Locate),
    Label {
        context: ContextId,
        array: String,
        label: String,
    },
    Free {
        context: ContextId,
        arrays: Vec<String>,
    },
    Library {
        context: ContextId,
        name: String,
        path: Option<PathBuf>,
    },
    Call(Call),
    Profile {
        context: ContextId,
    },
    Save(SaveRequest),
    Load(LoadRequest),
    Saved,
    Delete {
        name: String,
    },
    Resize {
        context: ContextId,
        workers: Option<i64>,
    },
    Put(Put),
    Keep,
    Get(Get),
    Relay {
        rank: usize,
    },
    /// The supervisor's request, for a rank's pulse. It and `Join` are not promised to clients.
    Watch,
    /// A worker's first request, after which its link carries commands and reports.
    Join {
        worker: Address,
        process: Process,
    },
}

#[derive(Debug, Deserialize)]
pub struct Begin {
    pub context: ContextId,
    pub array: String,
    #[serde(flatten)]
    pub spec: UploadSpec,
    /// If the sender knows it already.
    pub shape: Option<Vec<u64>>,
    #[serde(default)]
    pub free: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct Route {
    pub context: ContextId,
    pub array: String,
    pub host: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct CommitRequest {
    pub context: ContextId,
    pub array: String,
    pub shape: Vec<Option<u64>>,
    pub receipts: Vec<Receipt>,
    pub order: Option<String>,
    #[serde(default)]
    pub fill: bool,
    #[serde(default)]
    pub sparse: bool,
    #[serde(default)]
    pub checksum: bool,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum Locate {
    Id { context: ContextId, array: String },
    Label { label: String },
}

#[derive(Debug, Deserialize)]
pub struct Call {
    pub context: ContextId,
    pub id: String,
    pub library: String,
    pub routine: String,
    #[serde(default)]
    pub arguments: BTreeMap<String, Argument<String>>,
    #[serde(default)]
    pub checksum: bool,
    #[serde(default)]
    pub alone: bool,
    #[serde(default)]
    pub free: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct SaveRequest {
    pub context: ContextId,
    pub array: String,
    #[serde(default)]
    pub transposed: bool,
    pub name: String,
    #[serde(default)]
    pub overwrite: bool,
    pub stamp: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct LoadRequest {
    pub context: ContextId,
    pub array: String,
    pub name: String,
    #[serde(default)]
    pub free: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct Put {
    pub handle: Handle,
    pub rows: u64,
    pub columns: u64,
    /// Given if the block is sparse.
    pub entries: Option<u64>,
    #[serde(default)]
    pub last: bool,
    /// Whether the piece that this finishes still ends with the link, until `keep`.
    #[serde(default)]
    pub hold: bool,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Get {
    pub handle: Handle,
    pub start: u64,
    pub count: u64,
    #[serde(default)]
    pub values: bool,
    /// Whether a sparse array's values come as they are stored, and not as dense rows.
    #[serde(default)]
    pub sparse: bool,
    #[serde(default)]
    pub indices: bool,
    #[serde(default)]
    pub keys: bool,
}

/// An answer with nothing to say.
#[derive(Debug, Serialize, Deserialize)]
pub struct Done {}

#[derive(Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub incarnation: String,
    pub rank: usize,
    pub piece: u64,
    pub rows: u64,
    pub columns: u64,
    pub checksum: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Address {
    pub rank: usize,
    pub host: String,
    pub address: String,
    pub port: u16,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub threads: usize,
    pub memory_limit: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArrayFacts {
    pub dtype: Dtype,
    pub shape: Shape,
    pub stored_rows: u64,
    pub entries: Option<u64>,
    pub keys: Option<KeySpec>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checksum: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArrayDescription {
    pub id: String,
    #[serde(flatten)]
    pub facts: ArrayFacts,
}

/// A reader that has no use for the arrays can ignore them, and so the types of a later server.
#[derive(Debug, Serialize, Deserialize)]
pub struct Status<A = ArrayDescription> {
    pub workers: Vec<WorkerStatus>,
    pub contexts: Vec<ContextStatus<A>>,
}

impl Status {
    pub fn arrays(&self) -> usize {
        self.contexts
            .iter()
            .map(|context| context.arrays.len())
            .sum()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Workers {
    pub workers: Vec<WorkerFacts>,
}

/// What the coordinator knows of a worker without asking it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerFacts {
    #[serde(flatten)]
    pub address: Address,
    #[serde(flatten)]
    pub process: Process,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Usage {
    pub memory_used: u64,
    pub memory_peak: u64,
    /// The bytes in its spill files.
    pub spilled: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct WorkerStatus {
    #[serde(flatten)]
    pub facts: WorkerFacts,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ContextStatus<A = ArrayDescription> {
    pub id: ContextId,
    pub ranks: Vec<usize>,
    pub arrays: Vec<A>,
}
