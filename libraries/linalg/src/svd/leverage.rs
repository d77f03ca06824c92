//! The routine `leverage_scores`: the squared norms of the rows of the top k left singular vectors.

use alchemist_dense::native::{Scalar, threads};
use alchemist_dense::svd::{self, Request, Vectors};
use alchemist_dense::{in_real_type, operand, rows};
use alchemist_sdk::{Array, Job, Layout, Parameter, Result, Routine};

use crate::output;

pub fn routine() -> Routine {
    let help = "The scores of a's rows: the squared norms of the rows of its top k left singular \
                vectors. They add up to k.";
    (Routine::new("leverage_scores", help, run).pure())
        .parameter(operand::parameter().sparse().takes_transposed())
        .parameter(Parameter::int("k", "From 1 to min(m, n)."))
}

fn run(job: &Job) -> Result<()> {
    threads::set(job.threads());
    let a: Array = job.argument("a")?;
    operand::shape("leverage_scores", &a)?;
    in_real_type!(a => score(job, &a, job.argument("k")?))
}

fn score<T: Scalar>(job: &Job, argument: &Array, k: i64) -> Result<()> {
    let u = svd::terms::<T>(argument, &Request::top(k, Vectors::Both))?.u;
    let u = u.expect("U was asked for");
    let mut scores = job.zeros::<T>(&[u.info().rows], Layout::rows_of(&u))?;
    rows::zip_mut(&u, &mut scores, |u, mut scores| {
        (scores.iter_mut().zip(u.rows())).for_each(|(score, row)| *score = row.dot(&row));
        Ok(())
    })?;
    output::rows("scores", &scores.freeze(), argument)
}
