#![no_main]

use alchemist_formats::text::{Options, check};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    _ = check::libsvm(file, &Options::default());
});
