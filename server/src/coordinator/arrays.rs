//! What the coordinator knows of an array, and the requests that find one.

use std::sync::{Arc, Mutex, Weak};

use serde_json::{Value, json};

use super::group::{Group, Held};
use super::{Coordinator, lock};
use crate::error::Result;
use crate::wire::{ArrayDescription, ContextId, Locate};
use crate::worker::Stored;

const LONGEST_LABEL: usize = 64;

pub struct KnownArray {
    pub description: ArrayDescription,
    place: Mutex<Place>,
}

/// Where an array's rows are.
#[derive(Clone)]
pub struct Place {
    pub held: Arc<Held>,
    /// The rank within the group, and the number of rows.
    pub segments: Arc<[(usize, u64)]>,
}

impl KnownArray {
    pub fn new(id: String, held: Arc<Held>, stored: Stored) -> Arc<Self> {
        let (facts, segments) = (stored.facts, stored.segments.into());
        Arc::new(Self {
            description: ArrayDescription { id, facts },
            place: Mutex::new(Place { held, segments }),
        })
    }

    /// For an array that a task of `group` has just made.
    pub fn adopt(id: String, group: &Arc<Group>, stored: Stored) -> Arc<Self> {
        Self::new(id, group.hold(stored.handle), stored)
    }

    pub fn place(&self) -> Place {
        lock(&self.place).clone()
    }

    pub fn set_place(&self, place: Place) {
        *lock(&self.place) = place;
    }
}

impl Coordinator {
    pub fn label(&self, context: ContextId, id: &str, label: String) -> Result<()> {
        ensure!(
            label.len() <= LONGEST_LABEL,
            Input,
            "a label may have {LONGEST_LABEL} bytes"
        );
        let array = self.context(context)?.array(id)?;
        let mut labels = lock(&self.labels);
        labels.retain(|_, array| array.strong_count() > 0);
        labels.insert(label, Arc::downgrade(&array));
        Ok(())
    }

    pub fn locate(&self, wanted: Locate) -> Result<Value> {
        let array = match wanted {
            Locate::Id { context, array } => self.context(context)?.array(&array)?,
            Locate::Label { label } => {
                let found = lock(&self.labels).get(&label).and_then(Weak::upgrade);
                found.ok_or_else(|| {
                    error!(
                        Input,
                        "the array labelled '{label:.64}' was freed, or its context closed"
                    )
                })?
            }
        };
        let Place { held, segments } = array.place();
        let segments = (segments.iter()).map(|&(rank, count)| (held.group.ranks[rank], count));
        Ok(json!({
            "handle": held.handle,
            "workers": held.group.workers(),
            "segments": segments.collect::<Vec<_>>(),
            "array": array.description,
        }))
    }
}
