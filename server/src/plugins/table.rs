//! Reads and checks the table that a plugin's entry point returns.

use std::collections::HashSet;
use std::ffi::{c_char, c_void};

use alchemist_abi as abi;

use super::description::{Description, Parameter, Routine, Type};
use super::ffi;
use crate::error::Result;
use crate::flavour::{Family, check_family};
use crate::store::Dtype;

pub struct Plugin {
    pub description: Description,
    /// One for each routine of the description.
    pub entries: Vec<Entry>,
    diagnose: Option<unsafe extern "C" fn() -> *const c_char>,
}

pub struct Entry {
    pub run: unsafe extern "C" fn(*mut abi::alchemist_job, *const c_void) -> abi::alchemist_status,
    pub data: *const c_void,
    pub always_agrees: bool,
}

fn check_names<'a>(what: &str, names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        ensure!(!name.is_empty(), Library, "a {what} has no name");
        ensure!(seen.insert(name), Library, "two {what}s are named '{name}'");
    }
    Ok(())
}

impl Plugin {
    /// # Safety
    /// `table` must be null or a table as `alchemist.h` describes it, which lasts for ever.
    pub unsafe fn read(table: *const abi::alchemist_plugin) -> Result<Self> {
        // SAFETY: the caller vouches for the table.
        let table = unsafe { ffi::read(table)? };
        let (version, ours) = (table.abi_version, abi::ALCHEMIST_ABI_VERSION);
        ensure!(
            (1..=ours).contains(&version),
            Library,
            "it has ABI version {version}, and this server has {ours}; {}rebuild it with \
             `alchemist config --cflags`",
            if version > ours {
                "upgrade the server, or "
            } else {
                ""
            }
        );
        check_family(Family::of_code(table.mpi_family))?;
        // SAFETY: the caller vouches for all that the table points to.
        let (help, routines) = unsafe {
            let routines = ffi::read_all(table.routines, table.routine_count)?;
            (
                ffi::text(table.help),
                routines
                    .iter()
                    .map(|r| read_routine(r))
                    .collect::<Result<Vec<_>>>()?,
            )
        };
        let (routines, entries): (Vec<_>, _) = routines.into_iter().unzip();
        check_names("routine", routines.iter().map(|routine| &routine.name))?;
        Ok(Self {
            description: Description { help, routines },
            entries,
            diagnose: table.diagnose,
        })
    }

    pub fn diagnose(&self) -> String {
        // SAFETY: the header lets it be called at any time, and has it return a C string.
        self.diagnose
            .map(|diagnose| unsafe { ffi::text(diagnose()) })
            .unwrap_or_default()
    }
}

/// # Safety
/// The pointers in `raw` must be as `alchemist.h` describes them.
unsafe fn read_routine(raw: &abi::alchemist_routine) -> Result<(Routine, Entry)> {
    // SAFETY: the caller vouches for them.
    let (name, help, parameters) = unsafe {
        let parameters = ffi::read_all(raw.parameters, raw.parameter_count)?;
        let parameters = parameters
            .iter()
            .map(|p| read_parameter(p))
            .collect::<Result<Vec<_>>>()?;
        (ffi::text(raw.name), ffi::text(raw.help), parameters)
    };
    check_names(
        "parameter",
        parameters.iter().map(|parameter| &parameter.name),
    )?;
    let run = raw
        .run
        .ok_or_else(|| error!(Library, "the routine '{name}' has no function"))?;
    let has = |flag| raw.flags & flag != 0;
    let entry = Entry {
        run,
        data: raw.data,
        always_agrees: has(abi::ALCHEMIST_ALWAYS_AGREES),
    };
    Ok((
        Routine {
            name,
            help,
            pure: has(abi::ALCHEMIST_PURE),
            any_ranks: has(abi::ALCHEMIST_ANY_RANKS),
            parameters,
        },
        entry,
    ))
}

/// # Safety
/// The strings in `raw` must be null or C strings.
unsafe fn read_parameter(raw: &abi::alchemist_parameter) -> Result<Parameter> {
    // SAFETY: the caller vouches for them.
    let (name, help) = unsafe { (ffi::text(raw.name), ffi::text(raw.help)) };
    let value_type = match raw.type_ {
        abi::ALCHEMIST_TYPE_BOOL => Type::Bool,
        abi::ALCHEMIST_TYPE_INT => Type::Int,
        abi::ALCHEMIST_TYPE_FLOAT => Type::Float,
        abi::ALCHEMIST_TYPE_STRING => Type::String,
        abi::ALCHEMIST_TYPE_PATH => Type::Path,
        abi::ALCHEMIST_TYPE_BYTES => Type::Bytes,
        abi::ALCHEMIST_TYPE_ARRAY => Type::Array,
        other => {
            return Err(error!(
                Library,
                "the parameter '{name}' cannot have the type {other}"
            ));
        }
    };
    let dense = raw.storage == 0 || raw.storage & abi::ALCHEMIST_DENSE != 0;
    let sparse = raw.storage & abi::ALCHEMIST_SPARSE != 0;
    ensure!(
        dense || sparse,
        Library,
        "the parameter '{name}' accepts no storage that this server has"
    );
    let accepted = |&dtype: &Dtype| raw.dtypes == 0 || raw.dtypes & ffi::bit_of(dtype) != 0;
    let has = |flag| raw.flags & flag != 0;
    Ok(Parameter {
        name,
        help,
        value_type,
        list: has(abi::ALCHEMIST_LIST),
        optional: has(abi::ALCHEMIST_OPTIONAL),
        dtypes: Dtype::ALL
            .into_iter()
            .filter(|_| value_type == Type::Array)
            .filter(accepted)
            .collect(),
        takes_transposed: has(abi::ALCHEMIST_TAKES_TRANSPOSED),
        dense,
        sparse,
    })
}
