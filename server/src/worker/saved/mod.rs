//! Arrays that are kept by name in the state folder.

mod folder;
mod format;
mod load;
mod save;

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};

pub use folder::{Folder, Name};
use format::Manifest;
pub use load::Opened;
pub use save::save;

use crate::error::{Error, Result};
use crate::store::{Array, Handle, Store};
use crate::team::Team;

/// How to save an array.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Save {
    pub name: Name,
    pub overwrite: bool,
    pub id: String,
    pub stamp: Option<String>,
}

/// Tells one save from all others, and from itself once its file has been tampered with.
#[derive(Clone, Debug, PartialEq)]
pub struct Edition {
    id: String,
    state: FileState,
}

impl Edition {
    fn of(manifest: &Manifest, metadata: &Metadata) -> Self {
        Self {
            id: manifest.id.clone(),
            state: state_of(metadata),
        }
    }
}

/// Its length and when it was last written, which neither renaming nor deleting it changes.
type FileState = (u64, i64, i64);

fn state_of(metadata: &Metadata) -> FileState {
    (metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

fn not_shared() -> Error {
    error!(
        Input,
        "the workers do not see the same files in --state-dir; saved arrays need a folder that all \
         hosts share"
    )
}

/// The arrays on this rank that are the same as a saved one, with the ranks of their groups.
#[derive(Default)]
pub struct Copies(Vec<(Edition, Vec<usize>, Handle)>);

impl Copies {
    pub fn note(&mut self, store: &Store, edition: Edition, ranks: &[usize], handle: Handle) {
        self.0.retain(|&(.., known)| store.array(known).is_ok());
        self.0.push((edition, ranks.into(), handle));
    }

    /// Collective. A copy that no rank has freed yet, if there is one.
    pub fn find(
        &self,
        team: &Team,
        store: &Store,
        edition: &Edition,
        ranks: &[usize],
    ) -> Result<Option<Array>> {
        let here: Vec<_> = (self.0.iter())
            .filter(|known| known.0 == *edition && known.1 == ranks)
            .filter_map(|&(.., handle)| Some((handle.0, store.array(handle).ok()?)))
            .collect();
        let all = team.gather(here.iter().map(|(handle, _)| *handle))?;
        let common = (here.iter()).find(|(handle, _)| all.iter().all(|has| has.contains(handle)));
        Ok(common.map(|(_, array)| Array::clone(array)))
    }
}
