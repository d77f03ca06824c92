//! The routine `qr`.

use alchemist_dense::in_real_type;
use alchemist_dense::native::{Scalar, threads};
use alchemist_dense::operand::{self, Operand};
use alchemist_dense::qr::{self, Qr};
use alchemist_sdk::{Array, Error, Job, Layout, Parameter, Result, Routine};

pub fn routine() -> Routine {
    let help = "The reduced factorisation a = q @ r. r has a non-negative diagonal.";
    let mode = "\"reduced\" (the default) gives q and r, and \"r\" gives r alone.";
    Routine::new("qr", help, run)
        .pure()
        .parameter(operand::parameter())
        .parameter(Parameter::string("mode", mode).optional())
}

fn run(job: &Job) -> Result<()> {
    threads::set(job.threads());
    let a: Array = job.argument("a")?;
    let with_q = match job.argument("mode")? {
        None | Some("reduced") => true,
        Some("r") => false,
        Some(mode) => {
            return Err(Error::input(format!(
                "qr has no mode \"{mode}\"; use \"reduced\" or \"r\""
            )));
        }
    };
    in_real_type!(a => output(job, &a, with_q))
}

fn output<T: Scalar>(job: &Job, argument: &Array, with_q: bool) -> Result<()> {
    let (m, n) = operand::shape("qr", argument)?;
    let a = Operand::<T>::of_argument(argument, false)?;
    let Qr { q, r } = if m == 0 || n == 0 {
        let q = with_q
            .then(|| job.zeros(&[m, 0], Layout::rows()))
            .transpose()?;
        let r = job.zeros(&[0, n], Layout::rows())?.freeze();
        Qr { q, r }
    } else {
        qr::factor(&a, with_q)?
    };
    if let Some(q) = q {
        job.output_rows_of("q", &q.freeze(), argument)?;
    }
    job.output("r", &r)
}
