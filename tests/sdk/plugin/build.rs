//! Generates the declarations of `alchemist.h` afresh, for `src/declarations.rs` to compare.

use std::path::PathBuf;
use std::{env, fs};

const HEADER: &str = "../../../libraries/abi/include/alchemist.h";

fn main() {
    println!("cargo::rerun-if-changed={HEADER}");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    // All that the header takes from MPI, so that the result is the same for every family.
    fs::write(folder.join("mpi.h"), "typedef int MPI_Fint;").expect("OUT_DIR is writable");
    bindgen::builder()
        .header(HEADER)
        .clang_arg(format!("-I{}", folder.display()))
        .default_macro_constant_type(bindgen::MacroTypeVariation::Signed)
        .allowlist_type("alchemist_.*")
        .allowlist_var("ALCHEMIST_.*")
        .blocklist_var("ALCHEMIST_MPI_FAMILY")
        .derive_default(true)
        .generate_comments(false)
        .layout_tests(false)
        .disable_header_comment()
        .raw_line("// bindgen made this from alchemist.h. Do not edit it.")
        .formatter(bindgen::Formatter::Prettyplease)
        .generate()
        .expect("alchemist.h is valid C")
        .write_to_file(folder.join("generated.rs"))
        .expect("OUT_DIR is writable");
}
