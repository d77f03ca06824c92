//! Tells `alchemist doctor` which BLAS does the work.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;

use super::{kernel, threads};

/// The library that the products go to. Others may be loaded too, if this one was preloaded.
struct Provider {
    path: String,
    handle: *mut c_void,
}

impl Provider {
    fn of_products() -> Option<Self> {
        let product = threads::find(c"dgemm_")?;
        // SAFETY: null pointers are valid in `facts`. On success it names a file that is loaded,
        // by a C string, so opening that runs no code.
        unsafe {
            let mut facts: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(product, &mut facts) != 0).then_some(())?;
            let handle = libc::dlopen(facts.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            let path = CStr::from_ptr(facts.dli_fname).to_string_lossy().into();
            (!handle.is_null()).then_some(Self { path, handle })
        }
    }

    /// In this library, or one that it needs.
    fn find(&self, name: &CStr) -> Option<*mut c_void> {
        // SAFETY: the handle is open, and the name is a C string.
        let address = unsafe { libc::dlsym(self.handle, name.as_ptr()) };
        (!address.is_null()).then_some(address)
    }

    fn as_openblas(&self) -> Option<String> {
        let text = |name| {
            // SAFETY: each function asked for below takes nothing, and gives a static C string.
            unsafe {
                let get =
                    transmute::<*mut c_void, extern "C" fn() -> *const c_char>(self.find(name)?);
                Some(CStr::from_ptr(get()).to_string_lossy())
            }
        };
        let (config, name) = (
            text(c"openblas_get_config")?,
            text(c"openblas_get_corename")?,
        );
        let warning = kernel::warning(&name).unwrap_or_default();
        Some(format!(
            "BLAS: {}\nBLAS kernel: {name}\n{warning}",
            config.trim()
        ))
    }

    fn as_mkl(&self) -> Option<String> {
        let (get, mut text) = (self.find(c"MKL_Get_Version_String")?, [0_u8; 256]);
        // SAFETY: this is its signature, and it writes no more bytes than it is told.
        unsafe {
            transmute::<*mut c_void, extern "C" fn(*mut u8, c_int)>(get)(text.as_mut_ptr(), 255)
        };
        let version = CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy();
        Some(format!("BLAS: MKL ({})\n", version.trim()))
    }

    fn threads(&self) -> &'static str {
        let serial = self.find(c"openblas_get_parallel").is_some_and(|get| {
            // SAFETY: this is the function's signature.
            unsafe { transmute::<*mut c_void, extern "C" fn() -> c_int>(get)() == 0 }
        });
        if serial {
            "warning: this OpenBLAS has no threads; install one that has, or run a worker a core"
        } else if threads::SETTERS
            .iter()
            .any(|name| self.find(name).is_some())
        {
            "BLAS threads: set for each call, from --threads"
        } else {
            "warning: --threads does not reach this BLAS; set its own variable, such as \
             OMP_NUM_THREADS"
        }
    }
}

/// Lines for `alchemist doctor`.
pub fn diagnose() -> String {
    let Some(blas) = Provider::of_products() else {
        return "BLAS: linked statically, so its kernel and threads are unknown".into();
    };
    let named = blas.as_mkl().or_else(|| blas.as_openblas());
    let named =
        named.unwrap_or("BLAS: neither OpenBLAS nor MKL, so its kernel is unknown\n".into());
    format!("{named}BLAS file: {}\n{}", blas.path, blas.threads())
}
