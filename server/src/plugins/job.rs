//! The state of one routine's call on one rank: what it holds, and what it has said.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{CString, c_char};
use std::hash::Hash;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use alchemist_abi as abi;

use super::collectives::outline;
use super::description::Type;
use super::ffi;
use crate::error::{Error, Kind, Result};
use crate::layout::Target;
use crate::store::{Access, Account, Array, Buffer, Panel, Pin, RowMap, Runs, Store};
use crate::team::Team;
use crate::wire::{Argument, Output, Value};

#[derive(Clone, Copy, Debug)]
pub struct Threads {
    pub each: usize,
    /// For a rank that works while the others on its host wait.
    pub solo: usize,
}

/// A plugin's `alchemist_array *` is this number, so a stale one is an error and not a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArrayRef(pub usize);

pub(super) struct Held {
    pub array: Array,
    /// The kind of layout that it was asked for in.
    pub kind: i32,
    pub is_writable: bool,
    /// This rank's row positions, where the layout does not list them. Made on first use.
    pub positions: Option<Runs>,
    /// Made on first use.
    pub key_name: Option<CString>,
}

/// What a routine has said of its methods.
#[derive(Debug, Default)]
pub struct Notes {
    /// In order, each once.
    pub methods: Vec<String>,
    pub flops: f64,
}

/// An array output, before it is moved into rows.
pub struct Unsettled {
    pub array: Array,
    pub rows_of: Option<Arc<RowMap>>,
}

/// Dropping it releases all that the routine still held.
#[derive(Default)]
pub struct Holdings {
    /// A string has a zero byte added at its end.
    pub arguments: BTreeMap<String, (Type, Option<Argument<ArrayRef>>)>,
    arrays: HashMap<ArrayRef, Held>,
    pins: HashMap<u64, (Pin, Arc<Panel>)>,
    workspace: HashMap<*mut u8, Buffer>,
    resolved: CString,
    issued: usize,
}

pub struct Job<'a> {
    pub team: &'a Team<'a>,
    pub store: &'a Store,
    pub account: Account,
    pub title: &'a str,
    pub progress: &'a dyn Fn(f64),
    pub holdings: Holdings,
    pub outputs: Vec<Output<Unsettled>>,
    pub errors: Vec<Error>,
    pub redistributing: Duration,
    pub notes: Notes,
}

impl<'a> Job<'a> {
    pub fn new(
        team: &'a Team<'a>,
        store: &'a Store,
        title: &'a str,
        progress: &'a dyn Fn(f64),
    ) -> Self {
        Self {
            team,
            store,
            account: store.budget.account(title),
            title,
            progress,
            holdings: Holdings::default(),
            outputs: Vec::new(),
            errors: Vec::new(),
            redistributing: Duration::ZERO,
            notes: Notes::default(),
        }
    }

    pub fn note(&mut self, method: String, flops: f64) {
        tracing::debug!(routine = self.title, "{method}");
        if !method.is_empty() && !self.notes.methods.contains(&method) {
            self.notes.methods.push(method);
        }
        if flops.is_finite() && flops > 0.0 {
            self.notes.flops += flops;
        }
    }

    pub fn resolve(&mut self, path: &Path, access: i32) -> Result<*const c_char> {
        let access = match access {
            abi::ALCHEMIST_READ => Access::Read,
            abi::ALCHEMIST_WRITE => Access::Write,
            other => return Err(error!(Library, "{other} is not a kind of access")),
        };
        let real = self.store.folders.resolve(path, access)?.into_os_string();
        self.holdings.resolved = CString::new(real.into_vec()).expect("it is made of C strings");
        Ok(self.holdings.resolved.as_ptr())
    }

    /// Keeps the first error of each kind for the client, and gives its status.
    pub fn record(&mut self, error: Error) -> i32 {
        let status = ffi::status_of(error.kind);
        if self.errors.iter().all(|known| known.kind != error.kind) {
            self.errors.push(error);
        }
        status
    }

    /// What a status from the routine stands for.
    pub fn result_of(&self, status: i32) -> Result<()> {
        if status == abi::ALCHEMIST_OK {
            return Ok(());
        }
        let kind = ffi::kind_of(status);
        let own = || {
            self.errors
                .iter()
                .filter(|error| error.kind != Kind::Stopped)
        };
        // A routine that passes on "stopped" may be the one that failed, in an earlier callback.
        let recorded = own().find(|error| error.kind == kind).or_else(|| {
            own()
                .next()
                .filter(|_| matches!(kind, Kind::Stopped | Kind::Library))
        });
        let silent = || Error {
            kind,
            message: format!(
                "{} returned status {status} and gave no message",
                self.title
            ),
        };
        Err(recorded.cloned().unwrap_or_else(silent))
    }

    /// What must be the same on every rank for the outputs to be moved into rows.
    pub fn outline_outputs(&self) -> impl Hash {
        let outlines = self.outputs.iter().map(|output| match &output.value {
            Value::Array(Unsettled { array, rows_of }) => {
                let rows_of = Target::Rows(rows_of.clone());
                (&output.name, Some((outline(array), rows_of)))
            }
            _ => (&output.name, None),
        });
        outlines.collect::<Vec<_>>()
    }

    pub fn hold(&mut self, array: Array, kind: i32, is_writable: bool) -> ArrayRef {
        self.holdings.issued += 1;
        let reference = ArrayRef(self.holdings.issued);
        self.holdings.arrays.insert(
            reference,
            Held {
                array,
                kind,
                is_writable,
                positions: None,
                key_name: None,
            },
        );
        reference
    }

    pub fn release(&mut self, reference: ArrayRef) {
        self.holdings.arrays.remove(&reference);
    }

    pub(super) fn held(&mut self, reference: ArrayRef) -> Result<&mut Held> {
        let held = self.holdings.arrays.get_mut(&reference);
        held.ok_or_else(|| error!(Library, "an array is NULL, released, or from another call"))
    }

    pub fn array(&mut self, reference: ArrayRef) -> Result<&Array> {
        Ok(&self.held(reference)?.array)
    }

    /// The map behind a `rows_of`, which may be null.
    pub fn rows_of(&mut self, reference: ArrayRef) -> Result<Option<Arc<RowMap>>> {
        if reference.0 == 0 {
            return Ok(None);
        }
        let map = self.array(reference)?.row_map().cloned();
        map.map(Some)
            .ok_or_else(|| error!(Library, "rows_of must be an array that is in rows"))
    }

    /// Keeps `panel` in memory until `unpin` gets the result.
    pub fn keep_pinned(&mut self, pin: Pin, panel: Arc<Panel>) -> u64 {
        self.holdings.issued += 1;
        self.holdings
            .pins
            .insert(self.holdings.issued as u64, (pin, panel));
        self.holdings.issued as u64
    }

    pub fn unpin(&mut self, pin: u64) {
        self.holdings.pins.remove(&pin);
    }

    pub fn allocate(&mut self, bytes: u64) -> Result<*mut u8> {
        let buffer = self.account.buffer(bytes)?;
        let pointer = buffer.pointer();
        self.holdings.workspace.insert(pointer, buffer);
        Ok(pointer)
    }

    pub fn deallocate(&mut self, pointer: *mut u8) {
        self.holdings.workspace.remove(&pointer);
    }
}
