//! Products of stacks of matrices. Each lies within a row, so BLAS multiplies them where they are.

use alchemist_dense::in_real_type;
use alchemist_dense::native::{Scalar, blas, threads};
use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2};
use alchemist_sdk::{Array, Dtype, Error, Job, Layout, Parameter, Result, Routine};

use super::{arguments, flat, place};

pub fn routine() -> Routine {
    let help = "The products of the matrices in the last two axes. The other axes must be the same \
                in both, or missing from one, which is then copied to every worker.";
    let factor = |name| {
        Parameter::array(name, "A stack of matrices, or one.")
            .dtypes(&[Dtype::Float64, Dtype::Float32])
    };
    Routine::new("matmul_stacks", help, run)
        .parameter(factor("a"))
        .parameter(factor("b"))
}

fn run(job: &Job) -> Result<()> {
    let (a, b): (Array, Array) = (job.argument("a")?, job.argument("b")?);
    let (left, right) = (&a.info().shape[..], &b.info().shape[..]);
    let (stack, sizes) = match (left, right) {
        ([first @ .., m, k], [second @ .., other, n])
            if k == other
                && (first.is_empty() != second.is_empty()
                    || first == second && !first.is_empty()) =>
        {
            (first.max(second), [*m, *k, *n])
        }
        _ => {
            let message = format!("cannot multiply stacks of the shapes {left:?} and {right:?}");
            return Err(Error::input(message));
        }
    };
    threads::set(job.threads());
    let flops = (stack.iter().chain(&sizes)).fold(2.0, |flops, &length| flops * length as f64);
    job.note("stacked products", flops);
    in_real_type!(a, b => multiply(&a, &b, stack, sizes))
}

fn multiply<T: Scalar>(a: &Array, b: &Array, stack: &[usize], [m, k, n]: [usize; 3]) -> Result<()> {
    let (job, stacked) = (a.job(), [a, b].map(|x| x.info().shape.len() > 2));
    let b_leads = !stacked[0] || stacked[1] && a.keys()?.is_none() && b.keys()?.is_some();
    let (lead, other) = if b_leads { (b, a) } else { (a, b) };
    let both = stacked == [true; 2];
    if both {
        a.check_paired(b)?;
    }
    let lead = place::whole::<T>(lead)?;
    let layout = if both {
        Layout::rows_of(&lead)
    } else {
        Layout::replicated()
    };
    let other = other.convert(layout).shared::<T>()?;
    let (a, b) = if b_leads {
        (&other, &lead)
    } else {
        (&lead, &other)
    };
    let mut c = job.zeros::<T>(&[stack, &[m, n]].concat(), Layout::rows_of(&lead))?;
    let all = flat::all(&c);
    let [size_a, size_b] = [arguments::size(&[m, k])?, arguments::size(&[k, n])?];
    // The factors' panels may end at other matrices than the product's.
    flat::walk_mut(&mut c, all, &mut |at, to| {
        let (first, count) = (at / (m * n), to.len() / (m * n));
        let of_a = if stacked[0] {
            first * size_a..(first + count) * size_a
        } else {
            0..size_a
        };
        flat::walk(a, of_a, &mut |at, left| {
            let (start, count) = match stacked[0] {
                true => (at / size_a, left.len() / size_a),
                false => (first, count),
            };
            let to = &mut to[(start - first) * m * n..][..count * m * n];
            if !stacked[1] {
                return flat::walk(b, 0..size_b, &mut |_, right| {
                    product(left, right, to, [count * m, k, n])
                });
            }
            flat::walk(
                b,
                start * size_b..(start + count) * size_b,
                &mut |at, right| {
                    (right.chunks_exact(size_b).zip(at / size_b - start..)).try_for_each(
                        |(right, i)| {
                            let left = if stacked[0] {
                                &left[i * size_a..][..size_a]
                            } else {
                                left
                            };
                            product(left, right, &mut to[i * m * n..][..m * n], [m, k, n])
                        },
                    )
                },
            )
        })
    })?;
    job.output("c", &c.freeze())
}

fn product<T: Scalar>(a: &[T], b: &[T], c: &mut [T], [m, k, n]: [usize; 3]) -> Result<()> {
    let whole = "the slices are whole matrices";
    blas::multiply(
        ArrayView2::from_shape((m, k), a).expect(whole),
        ArrayView2::from_shape((k, n), b).expect(whole),
        ArrayViewMut2::from_shape((m, n), c).expect(whole),
    )
}
