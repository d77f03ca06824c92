//! What one rank keeps. Nothing here knows of sockets or of MPI.

mod array;
mod folders;
mod grid;
mod keys;
mod memory;
mod panel;
pub mod plain;
mod row_map;
mod runs;
mod shape;
mod sparse;
mod upload;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

pub use array::{Array, Layout};
pub use folders::{Access, DataFolders, canonical_folders, follow_links};
pub use grid::{Cycle, Grid};
pub use keys::{KeyColumn, KeySpec, KeyType, Keys};
pub use memory::{Account, Budget, Buffer, Intent, Origin, Pin, Reservation};
pub use panel::{Panel, Panels, Start};
pub use row_map::{RowMap, Segment, segments};
pub use runs::{NOWHERE, Run, Runs};
pub use shape::{Dtype, MAX_DIMENSIONS, Shape};
pub use sparse::{Csr, Draft, NARROW_COLUMNS, Pattern, index_bytes};
pub use upload::{Piece, Upload, UploadSpec};

use crate::error::{Error, Result};

/// The number by which all workers know an array. It is never used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Handle(pub u64);

enum Entry {
    Upload(Upload),
    Array(Arc<Array>),
}

pub struct Store {
    pub budget: Arc<Budget>,
    pub folders: DataFolders,
    entries: Mutex<HashMap<Handle, Entry>>,
}

impl Store {
    pub fn new(budget: Arc<Budget>, folders: DataFolders) -> Self {
        Self {
            budget,
            folders,
            entries: Mutex::default(),
        }
    }

    fn entries(&self) -> MutexGuard<'_, HashMap<Handle, Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin_upload(&self, handle: Handle, spec: UploadSpec) {
        self.entries().insert(
            handle,
            Entry::Upload(Upload {
                spec,
                pieces: HashMap::new(),
            }),
        );
    }

    pub fn with_upload<T>(&self, handle: Handle, act: impl FnOnce(&mut Upload) -> T) -> Result<T> {
        match self.entries().get_mut(&handle) {
            Some(Entry::Upload(upload)) => Ok(act(upload)),
            _ => Err(upload_is_over()),
        }
    }

    pub fn take_upload(&self, handle: Handle) -> Result<Upload> {
        match self.entries().remove(&handle) {
            Some(Entry::Upload(upload)) => Ok(upload),
            _ => Err(upload_is_over()),
        }
    }

    pub fn insert(&self, handle: Handle, array: Array) {
        array.panels.iter().for_each(|panel| panel.let_go());
        self.entries().insert(handle, Entry::Array(Arc::new(array)));
    }

    pub fn array(&self, handle: Handle) -> Result<Arc<Array>> {
        match self.entries().get(&handle) {
            Some(Entry::Array(array)) => Ok(array.clone()),
            _ => Err(error!(Input, "the array was freed, or its context closed")),
        }
    }

    pub fn free(&self, handle: Handle) {
        // Bound to a name so that the memory is unmapped after the lock is released.
        let _entry = self.entries().remove(&handle);
    }
}

pub fn upload_is_over() -> Error {
    error!(
        Input,
        "this send is over: it was committed or abandoned, or its context closed"
    )
}
