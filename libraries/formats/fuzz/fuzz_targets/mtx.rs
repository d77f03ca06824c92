#![no_main]

use alchemist_formats::text::{Options, check};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    // Chance would seldom get past the banner.
    for banner in [
        "",
        "coordinate integer skew-symmetric\n",
        "array real general\n",
    ] {
        let file = [b"%%MatrixMarket matrix ", banner.as_bytes(), file].concat();
        _ = check::mtx(&file, &Options::default());
    }
});
