//! Files for Alchemist. Every rank reads or writes its own share, in bounded pieces.

mod crew;
mod dense;
mod destinations;
mod detect;
mod draft;
mod exchange;
mod fault;
mod find;
mod format;
mod grid;
mod hdf;
mod labels;
mod npy;
mod parquet;
mod pick;
mod read;
mod recycle;
mod request;
mod rows;
mod share;
mod sheet;
mod sorter;
mod target;
mod text;
mod value;
mod write;

alchemist_sdk::export!(
    alchemist_sdk::Library::new("Reads and writes files under the server's data folders.")
        .routine(read::routine())
        .routine(write::routine())
        .diagnose(hdf::diagnose)
);
