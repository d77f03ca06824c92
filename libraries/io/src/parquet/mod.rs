//! Parquet. Its number, list and vector columns are laid side by side, as in a send.

mod column;
mod decimal;
mod decoder;
mod dense;
mod encode;
mod file;
mod footer;
mod keys;
mod leaf;
mod pages;
mod plain;
mod plan;
mod row;
mod schema;
mod select;
mod sparse;
mod survey;
mod write;

use alchemist_sdk::{Dtype, Job, Result};

pub use write::write;

use crate::request::Request;
use crate::share::Share;
use crate::value::in_type;
use crate::{exchange, labels};
use dense::read_dense;
use plan::Plan;
use sparse::read_sparse;

/// Collective.
pub fn read(job: &Job, request: &Request) -> Result<()> {
    let plan = Plan::new(job, request)?;
    let lengths = || plan.groups.iter().map(|group| group.rows);
    let mut share = Share::new(job, &request.rows, lengths())?;
    let read_as = |dtype| match plan.is_sparse {
        true => in_type!(dtype => read_sparse(job, &plan, &share)),
        false => in_type!(dtype => read_dense(job, &plan, &share)),
    };
    // Integers turn out to need NaN only once a null is met.
    let array = match read_as(plan.dtype)? {
        Some(array) => array,
        None => read_as(Dtype::Float64)?.expect("floats can be NaN"),
    };
    if plan.is_sparse && plan.id.is_some() {
        // The rows are still in rank order, but may have been evened out by their entries.
        let counts = exchange::gather(job, &array.info().local_rows)?;
        let start: usize = counts[..job.rank()].iter().sum();
        share = Share::at(&request.rows, lengths(), |_| {
            start..start + counts[job.rank()]
        })?;
    }
    labels::output(job, &array, Some(&share), keys::read(job, &plan, &share)?)
}
