//! Loops that use the processor's wider instructions, which the build may not assume.

/// Runs `work`, compiled for AVX2 and FMA if the processor has them. Mark the closure, and the
/// functions that it calls, `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn wide<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the processor has the features that the function was compiled for.
        return unsafe { wide(work) };
    }
    work()
}
