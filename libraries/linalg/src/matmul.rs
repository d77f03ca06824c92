//! The routine `matmul`.

use alchemist_dense::in_real_type;
use alchemist_dense::matmul::{self, Product};
use alchemist_dense::native::{Scalar, threads};
use alchemist_sdk::{Array, Dtype, Job, Parameter, Result, Routine};

pub fn routine() -> Routine {
    let factor = |name| {
        Parameter::array(name, "A matrix or a vector.")
            .dtypes(&[Dtype::Float64, Dtype::Float32])
            .sparse()
            .takes_transposed()
    };
    let help = "The product c = a @ b, with the keys of a's rows. NaN and infinity propagate, \
                also through the zeros of an absent row. The exception is an absent row of an a \
                that is not transposed: it is absent from c too, and so zero whatever b holds. \
                The zeros that a sparse matrix leaves out take no part, and c is sparse if both are.";
    let routine = Routine::new("matmul", help, run).pure();
    routine.parameter(factor("a")).parameter(factor("b"))
}

fn run(job: &Job) -> Result<()> {
    threads::set(job.threads());
    let (a, b): (Array, Array) = (job.argument("a")?, job.argument("b")?);
    let product = Product::of(&a, &b)?;
    in_real_type!(a, b => multiply(job, &product))
}

fn multiply<T: Scalar>(job: &Job, product: &Product) -> Result<()> {
    let c = matmul::compute::<T>(job, product)?;
    match product.source_of_rows() {
        Some(source) => job.output_rows_of("c", &c, source),
        None => job.output("c", &c),
    }
}
