//! The functions of `alchemist_job`. They only move values across the boundary.
//!
//! # Safety
//! Each is `unsafe` for the same reason: it trusts the plugin to pass the job that it was given,
//! during its routine and on that thread, and pointers that are null or as `alchemist.h` describes.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr;

use alchemist_abi::{self as abi, alchemist_array, alchemist_job, alchemist_status as Status};

use super::ffi::{self, count};
use super::job::{ArrayRef, Job, Threads};
use super::keys::read_keys;
use super::values::{named, raw_value, read_output, read_shape};
use crate::error::{Error, Result, without_panic};
use crate::layout::Conversion;
use crate::store::{Array, Intent};
use crate::wire::{Output, Value};

/// What a plugin's `alchemist_job *` points to.
#[repr(C)]
pub struct Host<'a> {
    table: alchemist_job,
    pub job: Job<'a>,
}

impl<'a> Host<'a> {
    pub fn new(job: Job<'a>, comm: std::ffi::c_int, threads: Threads) -> Self {
        let table = alchemist_job {
            size: size_of::<alchemist_job>(),
            comm,
            rank: job.team.rank() as i32,
            ranks: job.team.size() as i32,
            threads: threads.each as i32,
            solo_threads: threads.solo as i32,
            fail: Some(fail),
            agree: Some(agree),
            cancelled: Some(cancelled),
            progress: Some(progress),
            log: Some(log),
            allocate: Some(allocate),
            deallocate: Some(deallocate),
            memory_free: Some(memory_free),
            argument: Some(argument),
            item: Some(item),
            output: Some(output),
            describe: Some(describe),
            position: Some(position),
            check_paired: Some(check_paired),
            convert: Some(convert),
            create: Some(create),
            append: Some(append),
            release: Some(release),
            pin: Some(pin),
            unpin: Some(unpin),
            note: Some(note),
            resolve: Some(resolve),
            keys: Some(keys),
            with_keys: Some(with_keys),
            shorten: Some(shorten),
            reshape: Some(reshape),
            append_sparse: Some(append_sparse),
            with_columns: Some(with_columns),
            from_entries: Some(from_entries),
            panel_bytes: job.account.panel_bytes(),
            array_room: Some(array_room),
            pin_to_read: Some(pin_to_read),
        };
        Self { table, job }
    }
}

/// Defines callbacks, in whose bodies the first parameter is the [`Job`].
macro_rules! callbacks {
    ($(fn $name:ident($job:ident $(, $arg:ident: $type:ty)*) $(-> $out:ty)? $body:block)+) => {$(
        unsafe extern "C" fn $name(table: *mut alchemist_job $(, $arg: $type)*) $(-> $out)? {
            // SAFETY: see the module's comment. The table is the first field of a `Host`, which
            // nothing else uses while the routine runs.
            unsafe {
                let $job = &mut (*table.cast::<Host>()).job;
                $body
            }
        }
    )+};
}

callbacks! {
    fn fail(job, status: Status, message: *const c_char) -> Status {
        job.record(Error { kind: ffi::kind_of(status), message: ffi::text(message) })
    }

    fn agree(job, status: Status) -> Status {
        local(job, |job| job.team.agree_on("agree", job.result_of(status)))
    }

    fn cancelled(job) -> i32 {
        job.team.is_cancelled().into()
    }

    fn progress(job, fraction: f64) {
        (job.progress)(fraction);
    }

    fn log(job, level: i32, message: *const c_char) {
        let (routine, message) = (job.title, ffi::text(message));
        match level {
            abi::ALCHEMIST_LOG_ERROR => tracing::error!(routine, "{message}"),
            abi::ALCHEMIST_LOG_WARN => tracing::warn!(routine, "{message}"),
            abi::ALCHEMIST_LOG_INFO => tracing::info!(routine, "{message}"),
            _ => tracing::debug!(routine, "{message}"),
        }
    }

    fn allocate(job, bytes: u64, memory: *mut *mut c_void) -> Status {
        local(job, |job| give(memory, job.allocate(bytes)?.cast()))
    }

    fn deallocate(job, memory: *mut c_void) {
        job.deallocate(memory.cast());
    }

    fn memory_free(job) -> u64 {
        job.account.free()
    }

    fn array_room(job) -> u64 {
        job.account.array_room()
    }

    fn argument(job, name: *const c_char, value: *mut abi::alchemist_value) -> Status {
        local(job, |job| {
            let (declared, argument) = named(job, &ffi::text(name))?;
            ffi::write(value, raw_value(declared, argument))
        })
    }

    fn item(job, name: *const c_char, i: i64, value: *mut abi::alchemist_value) -> Status {
        local(job, |job| match named(job, &ffi::text(name))? {
            (declared, Some(Value::List(items))) if (0..items.len() as i64).contains(&i) => {
                ffi::write(value, raw_value(declared, Some(&items[i as usize])))
            }
            _ => Err(error!(Library, "the argument '{}' has no item {i}", ffi::text(name))),
        })
    }

    fn output(job, name: *const c_char, value: *const abi::alchemist_value) -> Status {
        local(job, |job| {
            let (name, value) = (ffi::text(name), read_output(job, &ffi::read(value)?)?);
            let fresh = !name.is_empty() && job.outputs.iter().all(|output| output.name != name);
            ensure!(fresh, Library, "the name of the output '{name}' is empty or repeated");
            job.outputs.push(Output { name, value });
            Ok(())
        })
    }

    fn describe(job, array: Pointer, info: *mut abi::alchemist_array_info) -> Status {
        local(job, |job| ffi::write(info, job.describe(reference(array))?))
    }

    fn position(job, array: Pointer, local_row: i64, row: *mut i64, run: *mut i64) -> Status {
        local(job, |job| {
            let (start, len) = job.position(reference(array), count(local_row, "local_row")?)?;
            // A caller may have no use for the run.
            _ = give(run, len as i64);
            give(row, start as i64)
        })
    }

    fn check_paired(job, a: Pointer, b: Pointer) -> Status {
        local(job, |job| job.check_paired(reference(a), reference(b)))
    }

    fn convert(
        job, array: Pointer, layout: Wanted, dtype: i32, flags: i32, result: *mut Pointer
    ) -> Status {
        let copy = flags & abi::ALCHEMIST_WRITABLE != 0;
        collective(job, result, copy, |job| {
            let layout = ffi::read(layout)?;
            let how = Conversion {
                dtype: (dtype != 0).then(|| ffi::dtype_of(dtype)).transpose()?,
                transpose: flags & abi::ALCHEMIST_TRANSPOSE != 0,
                copy,
                sparse: ffi::is_sparse(layout.storage)?,
            };
            let source = job.array(reference(array))?.clone();
            let (target, stored) = (job.target(&layout)?, flags & abi::ALCHEMIST_STORED_ROWS != 0);
            Ok((job.convert(source, &target, how, stored)?, layout.kind))
        })
    }

    fn create(
        job, dtype: i32, ndim: i32, shape: *const i64, layout: Wanted, result: *mut Pointer
    ) -> Status {
        collective(job, result, true, |job| {
            let layout = ffi::read(layout)?;
            let (target, sparse) = (job.target(&layout)?, ffi::is_sparse(layout.storage)?);
            Ok((job.create(dtype, read_shape(ndim, shape)?, &target, sparse)?, layout.kind))
        })
    }

    fn append(job, array: Pointer, rows: i64, panel: *mut abi::alchemist_panel) -> Status {
        local(job, |job| ffi::write(panel, job.append(reference(array), count(rows, "rows")?)?))
    }

    fn release(job, array: Pointer) {
        job.release(reference(array));
    }

    fn pin(job, array: Pointer, row: i64, panel: *mut abi::alchemist_panel) -> Status {
        local(job, |job| {
            ffi::write(panel, job.pin(reference(array), count(row, "local_row")?, Intent::Write)?)
        })
    }

    fn pin_to_read(job, array: Pointer, row: i64, panel: *mut abi::alchemist_panel) -> Status {
        local(job, |job| {
            ffi::write(panel, job.pin(reference(array), count(row, "local_row")?, Intent::Read)?)
        })
    }

    fn unpin(job, panel: *const abi::alchemist_panel) {
        job.unpin(ffi::read(panel).map_or(0, |panel| panel.pin));
    }

    fn note(job, method: *const c_char, flops: f64) {
        job.note(ffi::text(method), flops);
    }

    fn resolve(job, path: *const c_char, access: i32, resolved: *mut *const c_char) -> Status {
        local(job, |job| {
            ensure!(!path.is_null(), Library, "a path is NULL");
            let path = OsStr::from_bytes(CStr::from_ptr(path).to_bytes()).to_owned();
            give(resolved, job.resolve(path.as_ref(), access)?)
        })
    }

    fn keys(job, array: Pointer, keys: *mut abi::alchemist_keys) -> Status {
        local(job, |job| ffi::write(keys, job.keys(reference(array))?))
    }

    fn with_keys(
        job, array: Pointer, keys: *const abi::alchemist_keys, result: *mut Pointer
    ) -> Status {
        collective(job, result, false, |job| {
            let keys = read_keys(&ffi::read(keys)?)?;
            Ok((job.with_keys(reference(array), keys)?, abi::ALCHEMIST_ROWS))
        })
    }

    fn shorten(job, array: Pointer, rows: i64) -> Status {
        local(job, |job| job.shorten(reference(array), count(rows, "rows")?))
    }

    fn reshape(job, array: Pointer, ndim: i32, shape: *const i64, result: *mut Pointer) -> Status {
        collective(job, result, false, |job| {
            Ok((job.reshape(reference(array), read_shape(ndim, shape)?)?, abi::ALCHEMIST_ROWS))
        })
    }

    fn append_sparse(job, array: Pointer, panel: *const abi::alchemist_panel) -> Status {
        local(job, |job| job.append_sparse(reference(array), &ffi::read(panel)?))
    }

    fn with_columns(
        job, array: Pointer, columns: i64, rows_of: Pointer, result: *mut Pointer
    ) -> Status {
        collective(job, result, false, |job| {
            let columns = count(columns, "columns")?;
            let array = job.with_columns(reference(array), columns, reference(rows_of))?;
            Ok((array, abi::ALCHEMIST_ROWS))
        })
    }

    fn from_entries(
        job, rows: Pointer, columns: Pointer, values: Pointer, shape: *const i64,
        result: *mut Pointer
    ) -> Status {
        collective(job, result, false, |job| {
            let lists = [rows, columns, values].map(reference);
            Ok((job.matrix_of_entries(lists, read_shape(2, shape)?)?, abi::ALCHEMIST_ROWS))
        })
    }
}

type Pointer = *const alchemist_array;
type Wanted = *const abi::alchemist_layout;

pub fn reference(array: Pointer) -> ArrayRef {
    ArrayRef(array.addr())
}

fn local(job: &mut Job, work: impl FnOnce(&mut Job) -> Result<()>) -> Status {
    without_panic(|| work(job)).map_or_else(|error| job.record(error), |()| abi::ALCHEMIST_OK)
}

/// Makes an array, on all ranks or on none. `make` also gives its kind of layout.
///
/// # Safety
/// `result` must be null or valid.
unsafe fn collective(
    job: &mut Job,
    result: *mut Pointer,
    is_writable: bool,
    make: impl FnOnce(&mut Job) -> Result<(Array, i32)>,
) -> Status {
    local(job, |job| {
        let made = without_panic(|| {
            let (array, kind) = make(job)?;
            // SAFETY: the caller vouches for `result`.
            unsafe {
                give(
                    result,
                    ptr::without_provenance(job.hold(array, kind, is_writable).0),
                )
            }
        });
        job.team.agree(made)
    })
}

/// # Safety
/// `place` must be null or writable.
unsafe fn give<T>(place: *mut T, value: T) -> Result<()> {
    ensure!(
        !place.is_null(),
        Library,
        "the pointer for a callback's result is NULL"
    );
    // SAFETY: the caller vouches for it.
    unsafe { place.write(value) };
    Ok(())
}
