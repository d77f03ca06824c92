//! Statistics for Alchemist. Columns are the variables, and only stored rows are observations.

mod observations;
mod pairs;
mod pca;
mod summary;

alchemist_sdk::export!(
    alchemist_sdk::Library::new("Statistics of columns. Absent rows do not count.")
        .routine(summary::routine().any_ranks())
        .routine(pairs::cov_routine().any_ranks())
        .routine(pairs::corrcoef_routine().any_ranks())
        .routine(pairs::cosines_routine().any_ranks())
        .routine(pca::routine().any_ranks())
);
