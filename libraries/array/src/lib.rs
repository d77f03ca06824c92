//! NumPy-style arrays for Alchemist.

alchemist_sdk::export!(alchemist_sdk::Library::new(
    "The operations behind alchemist.array."
));
