//! A rank's part in each kind of task.

use std::cell::Cell;
use std::time::{Duration, Instant};

use mpi::traits::AsRaw;

use super::checksum::checksum;
use super::executor::{Executor, Group};
use super::regroup::{Seats, regroup};
use super::saved::{self, Name, Opened, Save};
use super::{CommandId, Outcome, Report, RoutineCall, Stored, Task};
use crate::error::Result;
use crate::layout::{self, Conversion, Target};
use crate::plugins::{Call, Returned, Source};
use crate::store::{Array, Handle, Store};
use crate::team::{Team, digest};
use crate::wire::ArrayArgument;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

/// What a task gives on one rank.
pub struct Product {
    pub outcome: Outcome,
    /// To keep if it succeeded on all ranks.
    pub arrays: Vec<(Handle, Array)>,
    /// The time in a routine, less its conversions. The rest of a task's is redistribution.
    pub compute: Duration,
}

impl Product {
    fn new(outcome: Outcome, arrays: Vec<(Handle, Array)>) -> Self {
        Self {
            outcome,
            arrays,
            compute: Duration::ZERO,
        }
    }
}

/// One task's turn on this rank. All its methods are collective.
pub struct Turn<'a> {
    pub id: CommandId,
    pub team: &'a Team<'a>,
    pub store: &'a Store,
    pub group: &'a Group,
    /// Set while a plugin's own code is on the stack.
    pub in_routine: &'a Cell<bool>,
}

impl Turn<'_> {
    pub fn perform(&self, executor: &mut Executor, task: Task) -> Result<Product> {
        match task {
            Task::Commit {
                handle,
                commit,
                checksum,
            } => {
                let account = self
                    .store
                    .budget
                    .account("putting the rows that were sent in order");
                let upload = self.store.take_upload(handle)?;
                let array = layout::assemble(self.team, &account, upload, &commit)?;
                let outcome = Outcome::Made(self.describe(handle, &array, checksum)?);
                Ok(Product::new(outcome, vec![(handle, array)]))
            }
            Task::Load(source) => self.load_library(executor, &source),
            Task::Call(call) => self.call(executor, call),
            Task::Save { array, how } => self.save(executor, array, &how),
            Task::Open(handle, name) => self.open(executor, handle, &name),
            Task::Move(handles, seats) => self.move_arrays(&handles, &seats),
        }
    }

    fn describe(&self, handle: Handle, array: &Array, summed: bool) -> Result<Stored> {
        let sum = || checksum(self.team, &self.store.budget.account("a checksum"), array);
        Ok(Stored::of(handle, array, summed.then(sum).transpose()?))
    }

    fn load_library(&self, executor: &mut Executor, source: &Source) -> Result<Product> {
        let key = executor.libraries.load(source)?;
        let versions = self.team.gather_one(digest(&key))?;
        ensure!(
            versions.iter().all(|&version| version == versions[0]),
            Library,
            "the workers see different files at that path; copy one build to every host"
        );
        let description = executor.libraries.get(&key).description.clone();
        Ok(Product::new(Outcome::Loaded(key, description), Vec::new()))
    }

    fn call(&self, executor: &Executor, call: RoutineCall) -> Result<Product> {
        let RoutineCall {
            library,
            title,
            routine,
            arguments,
            outputs: first,
            checksum,
        } = call;
        let (team, store, worker) = (self.team, self.store, executor.worker);
        let reported = Cell::new(Instant::now());
        let progress = |fraction: f64| {
            if team.rank() == 0
                && reported.get().elapsed() > PROGRESS_INTERVAL
                && !fraction.is_nan()
            {
                reported.set(Instant::now());
                worker.report(Report::Progress(self.id, fraction.clamp(0.0, 1.0)));
            }
        };
        let call = Call {
            plugin: executor.libraries.get(&library),
            routine: &routine,
            title: &title,
            store,
            // SAFETY: the communicator is alive, and this is the MPI thread.
            comm: unsafe { mpi::ffi::RSMPI_Comm_c2f(self.group.for_plugins.as_raw()) },
            threads: executor.threads,
            progress: &progress,
            in_routine: self.in_routine,
        };
        let Returned {
            outputs,
            method,
            flops,
            compute,
        } = call.run(team, arguments)?;
        let mut arrays = Vec::new();
        let mut keep = |array| {
            let handle = Handle(first.0 + arrays.len() as u64);
            let stored = self.describe(handle, &array, checksum)?;
            arrays.push((handle, array));
            Ok(stored)
        };
        let outputs = outputs
            .into_iter()
            .map(|output| output.map(&mut keep))
            .collect::<Result<_>>()?;
        Ok(Product {
            outcome: Outcome::Called {
                outputs,
                method,
                flops,
            },
            arrays,
            compute,
        })
    }

    fn save(
        &self,
        executor: &mut Executor,
        given: ArrayArgument<Handle>,
        how: &Save,
    ) -> Result<Product> {
        let (team, account) = (self.team, self.store.budget.account("saving an array"));
        let mut array = Array::clone(&*self.store.array(given.id)?);
        let ndim = array.shape.dimensions().len();
        let transpose = given.transposed && ndim > 1;
        if transpose {
            ensure!(
                ndim == 2,
                Input,
                "a transposed array must have 2 dimensions, not {ndim}"
            );
            let how = Conversion {
                transpose,
                ..Conversion::keeping(&array)
            };
            array = layout::convert(team, &account, array, &Target::Rows(None), how)?;
        }
        let sum = checksum(team, &account, &array)?;
        let edition = saved::save(team, &account, &array, sum.clone(), how)?;
        if !transpose {
            executor
                .copies
                .note(self.store, edition, &self.group.ranks, given.id);
        }
        let stored = Stored::of(given.id, &array, Some(sum));
        Ok(Product::new(Outcome::Made(stored), Vec::new()))
    }

    fn open(&self, executor: &mut Executor, handle: Handle, name: &Name) -> Result<Product> {
        let (team, store, ranks) = (self.team, self.store, &self.group.ranks);
        let opened = Opened::new(team, name)?;
        let array = match executor.copies.find(team, store, &opened.edition, ranks)? {
            Some(array) => array,
            None => opened.array(team, &store.budget.account("loading a saved array"))?,
        };
        executor.copies.note(store, opened.edition, ranks, handle);
        let stored = Stored::of(handle, &array, Some(opened.manifest.checksum));
        let outcome = Outcome::Opened(stored, opened.manifest.stamp);
        Ok(Product::new(outcome, vec![(handle, array)]))
    }

    fn move_arrays(&self, handles: &[(Handle, Handle)], seats: &Seats) -> Result<Product> {
        let here = handles
            .iter()
            .filter(|_| seats.before(self.team.rank()).is_some());
        let arrays: Vec<_> = here
            .map(|&(old, _)| self.store.array(old))
            .collect::<Result<_>>()?;
        let account = self.store.budget.account("resizing the context");
        let (mut segments, mut kept) = (Vec::new(), Vec::new());
        for moved in regroup(self.team, &account, seats, &arrays)? {
            segments.push(moved.segments);
            kept.extend(moved.array.map(|array| (handles[moved.index].1, array)));
        }
        Ok(Product::new(Outcome::Moved(segments), kept))
    }
}
