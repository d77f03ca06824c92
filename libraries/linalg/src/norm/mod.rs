//! The norms of `numpy.linalg.norm`. Absent rows count, as zeros.

mod singular;

use std::ops::Range;

use alchemist_dense::native::{Scalar, threads};
use alchemist_dense::sparse::Kept;
use alchemist_dense::{in_real_type, norm};
use alchemist_sdk::{Array, Dtype, Error, Job, Layout, Parameter, Result, Routine};

use self::singular::Singular;

pub fn routine() -> Routine {
    let help = "A norm of a, as in numpy.linalg.norm: a number, or an array if axes remain. NaN \
                propagates, but is refused by the norms that need singular values.";
    let a = Parameter::array("a", "An array.").dtypes(&[Dtype::Float64, Dtype::Float32]);
    let ord = "For vectors, any power or ±inf; for matrices, ±1, ±2 or ±inf. The default is the \
               root of the sum of squares.";
    let axes = "The axis of the vectors, or the two of the matrices. The default is all.";
    Routine::new("norm", help, run)
        .pure()
        .parameter(a.sparse().takes_transposed())
        .parameter(Parameter::float("ord", ord).optional())
        .parameter(Parameter::string("kind", "In place of ord, \"fro\" or \"nuc\".").optional())
        .parameter(Parameter::int("axes", axes).list().optional())
        .parameter(
            Parameter::bool("keepdims", "Whether those axes stay, with length 1.").optional(),
        )
}

/// A norm, with axes numbered as the array is stored.
enum Norm {
    /// Of the vectors along some consecutive axes.
    Vector(Range<usize>, f64),
    /// The norms along one axis, and then the norm of those along another.
    Nested([(usize, f64); 2]),
    Singular([usize; 2], Singular),
}

impl Norm {
    fn new(ord: Option<f64>, kind: Option<&str>, axes: &[usize], is_whole: bool) -> Result<Self> {
        const INFINITY: f64 = f64::INFINITY;
        let refuse = |problem: String| Err(Error::input(problem));
        let sorted = |i: usize, j: usize| [i.min(j), i.max(j)];
        Ok(match (axes, ord, kind) {
            (_, Some(_), Some(_)) => return refuse("give norm an ord or a kind, not both".into()),
            (_, Some(p), _) if p.is_nan() => return refuse("ord is NaN; give a number".into()),
            (_, None, None) if is_whole => Self::Vector(0..axes.len(), 2.0),
            (&[i], _, None) => Self::Vector(i..i + 1, ord.unwrap_or(2.0)),
            ([_], _, Some(kind)) => {
                return refuse(format!(
                    "vectors have no norm \"{kind}\"; give a number as ord"
                ));
            }
            (&[i, j], None, None | Some("fro" | "f")) => match sorted(i, j) {
                [i, j] if j == i + 1 => Self::Vector(i..j + 1, 2.0),
                [i, j] => Self::Nested([(j, 2.0), (i, 2.0)]),
            },
            (&[i, j], None, Some("nuc")) => Self::Singular(sorted(i, j), Singular::Sum),
            (&[i, j], Some(2.0), _) => Self::Singular(sorted(i, j), Singular::Largest),
            (&[i, j], Some(-2.0), _) => Self::Singular(sorted(i, j), Singular::Least),
            (&[i, j], Some(p @ (1.0 | -1.0)), _) => Self::Nested([(i, 1.0), (j, p * INFINITY)]),
            (&[i, j], Some(p), _) if p.is_infinite() => Self::Nested([(j, 1.0), (i, p)]),
            ([_, _], ..) => {
                let given = kind.map_or(ord.unwrap_or(0.0).to_string(), |kind| format!("{kind:?}"));
                return refuse(format!(
                    "matrices have no norm {given}; use ±1, ±2, ±inf, \"fro\" or \"nuc\""
                ));
            }
            _ => {
                return refuse(format!(
                    "this norm is over 1 or 2 axes, not {}; say which with axis",
                    axes.len()
                ));
            }
        })
    }
}

fn run(job: &Job) -> Result<()> {
    threads::set(job.threads());
    let a: Array = job.argument("a")?;
    let (ndim, given) = (a.info().shape.len(), job.list::<i64>("axes")?);
    let mut axes = match given[..] {
        [] => (0..ndim).collect(),
        _ => read_axes(&given, ndim)?,
    };
    if a.is_transposed() {
        axes.iter_mut().for_each(|axis| *axis = ndim - 1 - *axis);
    }
    let norm = Norm::new(
        job.argument("ord")?,
        job.argument("kind")?,
        &axes,
        given.is_empty(),
    )?;
    let keepdims = job.argument::<Option<bool>>("keepdims")? == Some(true);
    let dropped = if keepdims { &[] } else { &axes[..] };
    in_real_type!(a => output(job, &a, norm, dropped))
}

fn read_axes(given: &[i64], ndim: usize) -> Result<Vec<usize>> {
    let mut axes = Vec::new();
    for &axis in given {
        let from_start = usize::try_from(if axis < 0 { axis + ndim as i64 } else { axis });
        let Some(found) = from_start.ok().filter(|&found| found < ndim) else {
            return Err(Error::input(format!(
                "there is no axis {axis} in an array of {ndim} dimensions"
            )));
        };
        if axes.contains(&found) {
            return Err(Error::input(format!("axis {found} is given twice")));
        }
        axes.push(found);
    }
    Ok(axes)
}

fn output<T: Scalar>(job: &Job, a: &Array, norm: Norm, dropped: &[usize]) -> Result<()> {
    let first = |axes, p, is_of_matrix: bool| {
        let elements = a.info().stored_rows as f64 * a.info().columns as f64;
        let elements = a.info().entries.map_or(elements, |entries| entries as f64);
        job.note("norm by rows", 2.0 * elements);
        let rows = a.convert(Layout::rows()).sparse(a.is_sparse());
        let mut rows = rows.shared::<T>()?;
        // One empty column gives a matrix the same norm as any number.
        if is_of_matrix && let Some(kept) = Kept::if_few_columns(&rows, 0)? {
            rows = kept.select(&rows)?;
        }
        norm::along(&rows, axes, p)
    };
    let norms = match norm {
        Norm::Vector(axes, p) => first(axes, p, false)?,
        Norm::Nested([(i, p), (j, q)]) => {
            let norms = first(i..i + 1, p, a.info().shape.len() == 2)?;
            norm::along(&norms, j..j + 1, q)?
        }
        Norm::Singular(axes, kind) => singular::along::<T>(a, axes, kind)?,
    };
    let lengths = norms.info().shape.iter().enumerate();
    let kept = lengths.filter(|(axis, _)| !dropped.contains(axis));
    let shape: Vec<usize> = kept.map(|(_, &length)| length).collect();

    if shape.is_empty() {
        let norm = norms.convert(Layout::replicated()).shared::<f64>()?;
        return job.output("norm", norm.panel(0)?.view()[(0, 0)]);
    }
    let turned = a.is_transposed() && shape.len() == 2;
    let norms = norms.reshape(&shape)?;
    let norms = norms.convert(Layout::rows()).transposed(turned);
    job.output("norm", &norms.shared::<T>()?)
}
