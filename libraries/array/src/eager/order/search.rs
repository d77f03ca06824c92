//! Where values belong in a sorted vector. Each goes to the rank that holds its place.

use alchemist_sdk::{Array, Job, Layout, Parameter, Result, Routine};

use super::key::{Keyed, Order};
use crate::eager::owners::Owners;
use crate::eager::post::{self, Survey};
use crate::eager::stretches::{Rows, Stretch, Stretches};
use crate::eager::{arguments, flat, place};
use crate::kernel::by_dtype;

pub fn routine() -> Routine {
    let help = "For each of the values, how many elements of a are less, with the values' keys.";
    Routine::new("search", help, run)
        .parameter(Parameter::array(
            "a",
            "An ascending vector, with any NaN last.",
        ))
        .parameter(Parameter::array("values", "Any array of a's type."))
        .parameter(Parameter::bool("right", "Whether equal elements count too.").optional())
}

fn run(job: &Job) -> Result<()> {
    let (a, values) = (
        arguments::array(job, "a")?,
        arguments::array(job, "values")?,
    );
    arguments::same_type(&a, &values)?;
    let ndim = a.info().shape.len();
    arguments::require(ndim == 1, || {
        format!("a must be a vector, but has {ndim} dimensions")
    })?;
    let right = arguments::flag(job, "right")?;
    job.note("binary search", 0.0);
    job.output(
        "places",
        &by_dtype!(a.info().dtype, T => search::<T>(&a, &values, right))?,
    )
}

fn key<T: Keyed>(value: T) -> i64 {
    Order::ASCENDING.key(value, false)
}

/// Collective.
fn search<'j, T: Keyed>(a: &Array<'j>, values: &Array<'j>, right: bool) -> Result<Array<'j, i64>> {
    let (job, values) = (a.job(), place::whole::<T>(values)?);
    let mut a = place::in_rank_order::<T>(a)?;
    let copied = post::is_worth_copying(&a, arguments::size(&values.info().shape)?)?;
    if copied {
        a = a.convert(Layout::replicated()).shared()?;
    }
    let is_spread = !copied && job.ranks() > 1;
    let source = Stretches::new(&a)?;
    let owners = is_spread.then(|| owners(&a, right)).transpose()?;
    let survey = Survey {
        questions: &|start, to| {
            flat::walk(&values, start..start + to.len(), &mut |at, values| {
                (to[at - start..].iter_mut().zip(values)).for_each(|(to, &value)| *to = key(value));
                Ok(())
            })
        },
        owners: owners.as_ref(),
        answer: &|keys, to| {
            source.visit(0..a.info().rows, &mut |stretches| {
                let work = |keys: &[i64], to: &mut [i64]| count_below(stretches, right, keys, to);
                flat::in_shares(job, keys.len(), keys, to, &work)
            })
        },
        width: 1,
        few_rounds: !source.fit(),
    };
    let mut places = job.zeros(&values.info().shape, Layout::rows_of(&values))?;
    survey.run(&mut places)?;
    Ok(places.freeze())
}

/// Collective. A key belongs to the last rank whose first element counts towards its place.
fn owners<T: Keyed>(a: &Array<T>, right: bool) -> Result<Owners> {
    let first = a.panel(0)?.view().first().map(|&first| key(first));
    let start = first.and_then(|first| first.checked_add(i64::from(!right)));
    let starts = place::gather(a.job(), start.as_slice())?
        .into_iter()
        .zip(0..);
    let starts = starts.filter_map(|(start, rank)| Some((*start.first()?, rank)));
    let mut starts: Vec<_> = starts.collect();
    // As in NumPy, a vector that is not sorted gives places of no meaning, but no error.
    starts.sort_unstable();
    Ok(Owners::new(starts))
}

/// Sets the places of those `keys` towards which the first element of the `stretches` counts.
fn count_below<T: Keyed>(stretches: &[Stretch<T>], right: bool, keys: &[i64], places: &mut [i64]) {
    let parts: Vec<(usize, &[T])> = (stretches.iter())
        .map(|stretch| match stretch.rows {
            Rows::Dense(values) => (stretch.positions.start, values),
            Rows::Sparse(_) => unreachable!("the vector is dense"),
        })
        .collect();
    for (&wanted, place) in keys.iter().zip(places) {
        let Some(most) = wanted.checked_sub(i64::from(!right)) else {
            continue;
        };
        let counts = |&value: &T| key(value) <= most;
        if let Some((start, values)) =
            parts[..parts.partition_point(|part| counts(&part.1[0]))].last()
        {
            *place = (start + values.partition_point(counts)) as i64;
        }
    }
}
