//! The table that a plugin exports, and the edge where the server's calls come in.

use std::any::Any;
use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use alchemist_abi as abi;

use crate::error::{Error, Result};
use crate::job::{Job, c_string, sized};
use crate::parameter::Parameter;

/// Exports the [`Library`] that the expression gives, as this shared object's plugin.
#[macro_export]
macro_rules! export {
    ($library:expr) => {
        /// The plugin's entry point.
        #[unsafe(no_mangle)]
        pub extern "C" fn alchemist_library() -> *const ::std::ffi::c_void {
            $crate::__publish(|| $library)
        }
    };
}

type Run = fn(&Job) -> Result<()>;

/// A routine, with its description.
#[must_use]
pub struct Routine {
    raw: abi::alchemist_routine,
    parameters: Vec<abi::alchemist_parameter>,
}

impl Routine {
    /// A routine that calls `run` on every rank.
    pub fn new(name: &str, help: &str, run: fn(&Job) -> Result<()>) -> Self {
        let raw = sized!(alchemist_routine {
            name: lasting(name),
            help: lasting(help),
            flags: abi::ALCHEMIST_ALWAYS_AGREES,
            run: Some(enter),
            data: Box::into_raw(Box::<Run>::new(run)).cast(),
        });
        let parameters = Vec::new();
        Self { raw, parameters }
    }

    /// Adds the next parameter.
    pub fn parameter(mut self, parameter: Parameter) -> Self {
        self.parameters.push(parameter.0);
        self
    }

    /// The outputs depend on the arguments alone and nothing else changes, so it may be run again.
    pub fn pure(mut self) -> Self {
        self.raw.flags |= abi::ALCHEMIST_PURE;
        self
    }

    /// It gives the same results on any number of ranks, and has little to do if its arrays are
    /// tiny. Such a call may then run on one rank alone.
    pub fn any_ranks(mut self) -> Self {
        self.raw.flags |= abi::ALCHEMIST_ANY_RANKS;
        self
    }
}

/// A plugin's routines. Pass it to [`export!`].
#[must_use]
pub struct Library {
    help: *const c_char,
    routines: Vec<abi::alchemist_routine>,
    diagnose: Option<fn() -> String>,
}

impl Library {
    /// A library with no routines yet.
    pub fn new(help: &str) -> Self {
        Self {
            help: lasting(help),
            routines: Vec::new(),
            diagnose: None,
        }
    }

    /// Adds a routine.
    pub fn routine(mut self, routine: Routine) -> Self {
        let mut raw = routine.raw;
        (raw.parameters, raw.parameter_count) = lasting_list(routine.parameters);
        self.routines.push(raw);
        self
    }

    /// Adds several routines.
    pub fn routines(self, routines: impl IntoIterator<Item = Routine>) -> Self {
        routines.into_iter().fold(self, Self::routine)
    }

    /// Gives lines for `alchemist doctor`. One that starts with "problem: " or "warning: " is
    /// shown as such.
    pub fn diagnose(mut self, lines: fn() -> String) -> Self {
        self.diagnose = Some(lines);
        self
    }
}

/// Each plugin has its own copy of this crate, and so of these.
static TABLE: OnceLock<AtomicPtr<abi::alchemist_plugin>> = OnceLock::new();
static DIAGNOSE: OnceLock<fn() -> String> = OnceLock::new();

/// Builds the table, once. Gives null if that panics.
pub fn publish(library: fn() -> Library) -> *const c_void {
    let build = || {
        let library = library();
        let (routines, routine_count) = lasting_list(library.routines);
        let mut table = sized!(alchemist_plugin {
            abi_version: abi::ALCHEMIST_ABI_VERSION,
            mpi_family: abi::ALCHEMIST_MPI_FAMILY,
            help: library.help,
            routine_count,
            routines,
        });
        if let Some(lines) = library.diagnose {
            DIAGNOSE.get_or_init(|| lines);
            table.diagnose = Some(diagnose);
        }
        Box::into_raw(Box::new(table))
    };
    let table = TABLE.get_or_init(|| catch_unwind(build).unwrap_or(ptr::null_mut()).into());
    table.load(Ordering::Relaxed).cast()
}

unsafe extern "C" fn enter(raw: *mut abi::alchemist_job, run: *const c_void) -> i32 {
    // SAFETY: the job is whole, since a server of an earlier ABI refuses the plugin. It lasts until
    // we return, and `run` is from `Routine::new`.
    let (job, run) = unsafe { (Job::new(raw), *run.cast::<Run>()) };
    let outcome = catch_unwind(AssertUnwindSafe(|| run(&job)));
    job.finish(outcome.unwrap_or_else(|panic| Err(Error::library(describe_panic(&*panic)))))
}

extern "C" fn diagnose() -> *const c_char {
    let lines = catch_unwind(|| DIAGNOSE.get().map(|lines| lines()).unwrap_or_default());
    lasting(&lines.unwrap_or_else(|panic| format!("problem: {}", describe_panic(&*panic))))
}

fn describe_panic(payload: &(dyn Any + Send)) -> String {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or(payload.downcast_ref::<&str>().copied());
    format!("panicked: {}", text.unwrap_or("no message"))
}

/// A C string that lasts as long as the process.
pub(crate) fn lasting(text: &str) -> *const c_char {
    c_string(text).into_raw()
}

fn lasting_list<T: 'static>(items: Vec<T>) -> (*const T, i32) {
    let count = i32::try_from(items.len()).expect("a table is short");
    (items.leak().as_ptr(), count)
}
