// bindgen made this from alchemist.h. Do not edit it.

pub const ALCHEMIST_ABI_VERSION: i32 = 1;
pub const ALCHEMIST_MPI_OTHER: i32 = 0;
pub const ALCHEMIST_MPI_MPICH: i32 = 1;
pub const ALCHEMIST_MPI_OPEN_MPI: i32 = 2;
pub const ALCHEMIST_OK: i32 = 0;
pub const ALCHEMIST_INPUT_ERROR: i32 = 1;
pub const ALCHEMIST_NUMERICAL_ERROR: i32 = 2;
pub const ALCHEMIST_MEMORY_ERROR: i32 = 3;
pub const ALCHEMIST_ACCESS_ERROR: i32 = 4;
pub const ALCHEMIST_LIBRARY_ERROR: i32 = 5;
pub const ALCHEMIST_STOPPED: i32 = 6;
pub const ALCHEMIST_FLOAT64: i32 = 1;
pub const ALCHEMIST_FLOAT32: i32 = 2;
pub const ALCHEMIST_INT64: i32 = 4;
pub const ALCHEMIST_BOOL: i32 = 8;
pub const ALCHEMIST_DENSE: i32 = 1;
pub const ALCHEMIST_SPARSE: i32 = 2;
pub const ALCHEMIST_ROWS: i32 = 0;
pub const ALCHEMIST_ROW_BLOCKS: i32 = 1;
pub const ALCHEMIST_BLOCK_CYCLIC: i32 = 2;
pub const ALCHEMIST_REPLICATED: i32 = 3;
pub const ALCHEMIST_APPENDED: i32 = 4;
pub const ALCHEMIST_WRITABLE: i32 = 1;
pub const ALCHEMIST_STORED_ROWS: i32 = 2;
pub const ALCHEMIST_TRANSPOSE: i32 = 4;
pub const ALCHEMIST_TYPE_NONE: i32 = 0;
pub const ALCHEMIST_TYPE_BOOL: i32 = 1;
pub const ALCHEMIST_TYPE_INT: i32 = 2;
pub const ALCHEMIST_TYPE_FLOAT: i32 = 3;
pub const ALCHEMIST_TYPE_STRING: i32 = 4;
pub const ALCHEMIST_TYPE_BYTES: i32 = 5;
pub const ALCHEMIST_TYPE_ARRAY: i32 = 6;
pub const ALCHEMIST_TYPE_LIST: i32 = 7;
pub const ALCHEMIST_TYPE_PATH: i32 = 8;
pub const ALCHEMIST_LOG_ERROR: i32 = 1;
pub const ALCHEMIST_LOG_WARN: i32 = 2;
pub const ALCHEMIST_LOG_INFO: i32 = 3;
pub const ALCHEMIST_LOG_DEBUG: i32 = 4;
pub const ALCHEMIST_READ: i32 = 1;
pub const ALCHEMIST_WRITE: i32 = 2;
pub const ALCHEMIST_OPTIONAL: i32 = 1;
pub const ALCHEMIST_LIST: i32 = 2;
pub const ALCHEMIST_TAKES_TRANSPOSED: i32 = 4;
pub const ALCHEMIST_PURE: i32 = 1;
pub const ALCHEMIST_ALWAYS_AGREES: i32 = 2;
pub const ALCHEMIST_ANY_RANKS: i32 = 4;
pub type MPI_Fint = ::std::os::raw::c_int;
pub type alchemist_status = i32;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct alchemist_array {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct alchemist_layout {
    pub size: usize,
    pub kind: i32,
    pub rows_of: *const alchemist_array,
    pub local_rows: i64,
    pub grid_rows: i64,
    pub grid_columns: i64,
    pub row_block: i64,
    pub column_block: i64,
    pub storage: i32,
}
impl Default for alchemist_layout {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct alchemist_array_info {
    pub size: usize,
    pub dtype: i32,
    pub storage: i32,
    pub layout: i32,
    pub ndim: i32,
    pub shape: *const i64,
    pub rows: i64,
    pub columns: i64,
    pub stored_rows: i64,
    pub local_rows: i64,
    pub local_columns: i64,
    pub grid_rows: i64,
    pub grid_columns: i64,
    pub row_block: i64,
    pub column_block: i64,
    pub grid_row: i64,
    pub grid_column: i64,
    pub entries: i64,
    pub local_entries: i64,
}
impl Default for alchemist_array_info {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct alchemist_panel {
    pub size: usize,
    pub data: *mut ::std::os::raw::c_void,
    pub rows: i64,
    pub columns: i64,
    pub leading: i64,
    pub pin: u64,
    pub entries: i64,
    pub starts: *const i64,
    pub indices: *const ::std::os::raw::c_void,
    pub index_bytes: i32,
}
impl Default for alchemist_panel {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct alchemist_keys {
    pub size: usize,
    pub type_: i32,
    pub name: *const ::std::os::raw::c_char,
    pub count: i64,
    pub integers: *const i64,
    pub text: *const ::std::os::raw::c_char,
}
impl Default for alchemist_keys {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct alchemist_value {
    pub size: usize,
    pub type_: i32,
    pub transposed: i32,
    pub integer: i64,
    pub real: f64,
    pub bytes: *const ::std::os::raw::c_char,
    pub length: i64,
    pub array: *const alchemist_array,
    pub rows_of: *const alchemist_array,
}
impl Default for alchemist_value {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct alchemist_job {
    pub size: usize,
    pub comm: MPI_Fint,
    pub rank: i32,
    pub ranks: i32,
    pub threads: i32,
    pub solo_threads: i32,
    pub fail: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            status: alchemist_status,
            message: *const ::std::os::raw::c_char,
        ) -> alchemist_status,
    >,
    pub agree: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            status: alchemist_status,
        ) -> alchemist_status,
    >,
    pub cancelled: ::std::option::Option<
        unsafe extern "C" fn(arg1: *mut alchemist_job) -> i32,
    >,
    pub progress: ::std::option::Option<
        unsafe extern "C" fn(arg1: *mut alchemist_job, fraction: f64),
    >,
    pub log: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            level: i32,
            message: *const ::std::os::raw::c_char,
        ),
    >,
    pub allocate: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            bytes: u64,
            memory: *mut *mut ::std::os::raw::c_void,
        ) -> alchemist_status,
    >,
    pub deallocate: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            memory: *mut ::std::os::raw::c_void,
        ),
    >,
    pub memory_free: ::std::option::Option<
        unsafe extern "C" fn(arg1: *mut alchemist_job) -> u64,
    >,
    pub argument: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            name: *const ::std::os::raw::c_char,
            value: *mut alchemist_value,
        ) -> alchemist_status,
    >,
    pub item: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            name: *const ::std::os::raw::c_char,
            i: i64,
            value: *mut alchemist_value,
        ) -> alchemist_status,
    >,
    pub output: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            name: *const ::std::os::raw::c_char,
            value: *const alchemist_value,
        ) -> alchemist_status,
    >,
    pub describe: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            arg2: *const alchemist_array,
            arg3: *mut alchemist_array_info,
        ) -> alchemist_status,
    >,
    pub position: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            arg2: *const alchemist_array,
            local_row: i64,
            row: *mut i64,
            run: *mut i64,
        ) -> alchemist_status,
    >,
    pub check_paired: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            arg2: *const alchemist_array,
            arg3: *const alchemist_array,
        ) -> alchemist_status,
    >,
    pub convert: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            arg2: *const alchemist_array,
            arg3: *const alchemist_layout,
            dtype: i32,
            flags: i32,
            result: *mut *const alchemist_array,
        ) -> alchemist_status,
    >,
    pub create: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            dtype: i32,
            ndim: i32,
            shape: *const i64,
            arg2: *const alchemist_layout,
            result: *mut *const alchemist_array,
        ) -> alchemist_status,
    >,
    pub append: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            arg2: *const alchemist_array,
            rows: i64,
            arg3: *mut alchemist_panel,
        ) -> alchemist_status,
    >,
    pub release: ::std::option::Option<
        unsafe extern "C" fn(arg1: *mut alchemist_job, arg2: *const alchemist_array),
    >,
    pub pin: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            arg2: *const alchemist_array,
            local_row: i64,
            arg3: *mut alchemist_panel,
        ) -> alchemist_status,
    >,
    pub unpin: ::std::option::Option<
        unsafe extern "C" fn(arg1: *mut alchemist_job, arg2: *const alchemist_panel),
    >,
    pub note: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            method: *const ::std::os::raw::c_char,
            flops: f64,
        ),
    >,
    pub resolve: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            path: *const ::std::os::raw::c_char,
            access: i32,
            resolved: *mut *const ::std::os::raw::c_char,
        ) -> alchemist_status,
    >,
    pub keys: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            arg2: *const alchemist_array,
            arg3: *mut alchemist_keys,
        ) -> alchemist_status,
    >,
    pub with_keys: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            arg2: *const alchemist_array,
            arg3: *const alchemist_keys,
            result: *mut *const alchemist_array,
        ) -> alchemist_status,
    >,
    pub shorten: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            arg2: *const alchemist_array,
            rows: i64,
        ) -> alchemist_status,
    >,
    pub reshape: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            arg2: *const alchemist_array,
            ndim: i32,
            shape: *const i64,
            result: *mut *const alchemist_array,
        ) -> alchemist_status,
    >,
    pub append_sparse: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            arg2: *const alchemist_array,
            arg3: *const alchemist_panel,
        ) -> alchemist_status,
    >,
    pub with_columns: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            arg2: *const alchemist_array,
            columns: i64,
            rows_of: *const alchemist_array,
            result: *mut *const alchemist_array,
        ) -> alchemist_status,
    >,
    pub from_entries: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            rows: *const alchemist_array,
            columns: *const alchemist_array,
            values: *const alchemist_array,
            shape: *const i64,
            result: *mut *const alchemist_array,
        ) -> alchemist_status,
    >,
    pub panel_bytes: u64,
    pub array_room: ::std::option::Option<
        unsafe extern "C" fn(arg1: *mut alchemist_job) -> u64,
    >,
    pub pin_to_read: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            arg2: *const alchemist_array,
            local_row: i64,
            arg3: *mut alchemist_panel,
        ) -> alchemist_status,
    >,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct alchemist_parameter {
    pub size: usize,
    pub name: *const ::std::os::raw::c_char,
    pub help: *const ::std::os::raw::c_char,
    pub type_: i32,
    pub flags: i32,
    pub dtypes: i32,
    pub storage: i32,
}
impl Default for alchemist_parameter {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct alchemist_routine {
    pub size: usize,
    pub name: *const ::std::os::raw::c_char,
    pub help: *const ::std::os::raw::c_char,
    pub flags: i32,
    pub parameter_count: i32,
    pub parameters: *const alchemist_parameter,
    pub run: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *mut alchemist_job,
            data: *const ::std::os::raw::c_void,
        ) -> alchemist_status,
    >,
    pub data: *const ::std::os::raw::c_void,
}
impl Default for alchemist_routine {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct alchemist_plugin {
    pub size: usize,
    pub abi_version: i32,
    pub mpi_family: i32,
    pub help: *const ::std::os::raw::c_char,
    pub routine_count: i32,
    pub routines: *const alchemist_routine,
    pub diagnose: ::std::option::Option<
        unsafe extern "C" fn() -> *const ::std::os::raw::c_char,
    >,
}
impl Default for alchemist_plugin {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
