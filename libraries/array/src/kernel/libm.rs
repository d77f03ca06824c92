//! Calling the C library's mathematical functions on blocks.
//!
//! glibc has their vector forms in `libmvec`: `exp`, `log`, `pow`, `sin` and `cos` since 2.22, and
//! the rest since 2.35. Each is sought at run time, and the scalar form serves if it is absent.

use std::sync::OnceLock;

use alchemist_sdk::Real;

use super::block::{Block, BlockMut};
use super::loops::zip_calling;

/// A function of one or two arguments. One of one argument is given it twice.
pub struct Function<T> {
    scalar: fn(T, T) -> T,
    name: &'static str,
    arity: usize,
    vector: OnceLock<Option<Vector>>,
}

impl<T: Real> Function<T> {
    /// # Safety
    /// `name` is that of a function in C's `math.h`, from `arity` `T`s to one.
    pub const unsafe fn new(name: &'static str, arity: usize, scalar: fn(T, T) -> T) -> Self {
        Self {
            scalar,
            name,
            arity,
            vector: OnceLock::new(),
        }
    }

    /// Applies it to `operands`, which are scalars or as long as `out`.
    pub fn run(&self, operands: &[Block], out: BlockMut) {
        let operands = [operands[0], operands[operands.len() - 1]];
        match self
            .vector
            .get_or_init(|| Vector::find::<T>(self.name, self.arity))
        {
            Some(vector) => vector.run(operands, out.values::<T>()),
            None => zip_calling(&operands, out, self.scalar),
        }
    }

    pub fn map(&self, values: &[T], out: &mut [T]) {
        self.run(&[Block::new(values)], BlockMut::new(out));
    }
}

/// The `&'static Function` of a declaration from `math.h`.
macro_rules! function {
    ($name:ident($($x:ident),*): $T:ty) => {{
        unsafe extern "C" {
            safe fn $name($($x: $T),*) -> $T;
        }
        const ARITY: usize = [$(stringify!($x)),*].len();
        // SAFETY: that is the declaration above.
        static FUNCTION: $crate::kernel::libm::Function<$T> = unsafe {
            $crate::kernel::libm::Function::new(stringify!($name), ARITY, |a, b| {
                let [$($x,)* ..] = [a, b];
                $name($($x),*)
            })
        };
        &FUNCTION
    }};
}
pub(super) use function;

#[cfg(target_arch = "x86_64")]
use avx2::Vector;

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::asm;
    use std::arch::x86_64::{__m256d, _mm256_loadu_pd, _mm256_storeu_pd};
    use std::ffi::CString;

    use alchemist_sdk::Real;

    use crate::kernel::block::Block;
    use crate::kernel::processor::has_avx2;

    /// The lanes of the narrower float.
    const MOST_LANES: usize = 8;

    /// The address of a function from one or two AVX registers to one.
    pub struct Vector(usize);

    impl Vector {
        pub fn find<T>(name: &str, arity: usize) -> Option<Self> {
            if !has_avx2() {
                return None;
            }
            // The x86-64 vector function ABI's name for the unmasked AVX2 form.
            let symbol = format!("_ZGVdN{}{}_{name}", lanes::<T>(), "v".repeat(arity));
            let symbol = CString::new(symbol).ok()?;
            // SAFETY: both names end in a zero, and the library is glibc's own. It is never closed.
            let address = unsafe {
                let library = libc::dlopen(c"libmvec.so.1".as_ptr(), libc::RTLD_NOW);
                (!library.is_null()).then(|| libc::dlsym(library, symbol.as_ptr()))?
            };
            (!address.is_null()).then_some(Self(address as usize))
        }

        /// The tail is padded to a whole register, so that it gets the same bits as the rest.
        pub fn run<T: Real>(&self, operands: [Block; 2], out: &mut [T]) {
            let lanes = lanes::<T>();
            let whole = out.len() / lanes * lanes;
            let (out, tail) = out.split_at_mut(whole);
            let lasts = operands.map(|x| {
                assert!(x.is_scalar() || x.len() == whole + tail.len());
                let rest = &x.values::<T>()[if x.is_scalar() { 0 } else { whole }..];
                let mut last = [rest.first().copied().unwrap_or_default(); MOST_LANES];
                last[..rest.len()].copy_from_slice(rest);
                last
            });
            let sources = [0, 1].map(|k| match operands[k].is_scalar() {
                true => (lasts[k].as_ptr().cast(), 0),
                false => (operands[k].values::<T>().as_ptr().cast(), 1),
            });
            // SAFETY: a `Vector` exists only with AVX2. A source is as long as `out`, or is a whole
            // register with a step of 0.
            unsafe { self.call(sources, out.as_mut_ptr().cast(), whole / lanes) };
            if !tail.is_empty() {
                let mut last = [T::zero(); MOST_LANES];
                let sources = lasts.each_ref().map(|last| (last.as_ptr().cast(), 0));
                // SAFETY: as above, and each of these arrays fills a register.
                unsafe { self.call(sources, last.as_mut_ptr().cast(), 1) };
                tail.copy_from_slice(&last[..tail.len()]);
            }
        }

        /// Stable Rust cannot pass vectors to C, hence the assembly.
        ///
        /// # Safety
        /// `out` has room for `count` registers, and each source has as many, its step apart.
        #[target_feature(enable = "avx2,fma")]
        unsafe fn call(
            &self,
            sources: [(*const __m256d, usize); 2],
            out: *mut __m256d,
            count: usize,
        ) {
            let [(mut a, a_step), (mut b, b_step)] = sources;
            for index in 0..count {
                // SAFETY: the caller vouches for the memory. The function takes ymm0 and ymm1,
                // returns in ymm0, and otherwise keeps to the C convention.
                unsafe {
                    let mut x = _mm256_loadu_pd(a.cast());
                    asm!(
                        "call {}",
                        in(reg) self.0,
                        inout("ymm0") x,
                        in("ymm1") _mm256_loadu_pd(b.cast()),
                        clobber_abi("C"),
                    );
                    _mm256_storeu_pd(out.add(index).cast(), x);
                    (a, b) = (a.add(a_step), b.add(b_step));
                }
            }
        }
    }

    fn lanes<T>() -> usize {
        size_of::<__m256d>() / size_of::<T>()
    }
}

#[cfg(not(target_arch = "x86_64"))]
enum Vector {}

#[cfg(not(target_arch = "x86_64"))]
impl Vector {
    fn find<T>(_name: &str, _arity: usize) -> Option<Self> {
        None
    }

    fn run<T>(&self, _operands: [Block; 2], _out: &mut [T]) {
        match *self {}
    }
}
