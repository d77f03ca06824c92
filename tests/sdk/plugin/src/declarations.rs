//! Keeps the committed declarations of `alchemist-abi` equal to the header.

/// Without what formatters differ in.
fn tokens(source: &str) -> String {
    source.replace([' ', '\n', ','], "")
}

#[test]
fn the_committed_declarations_are_those_of_the_header() {
    let fresh = include_str!(concat!(env!("OUT_DIR"), "/generated.rs"));
    let committed = include_str!("../../../../libraries/abi/src/generated.rs");
    assert!(
        tokens(fresh) == tokens(committed),
        "alchemist.h has changed; run: cp {}/generated.rs libraries/abi/src/",
        env!("OUT_DIR")
    );
}
