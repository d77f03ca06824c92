//! The classes among the labels, and what each weighs.

use alchemist_sdk::{Error, Result};

use crate::input;
use crate::linear::request::Request;
use crate::linear::table::Table;

/// More labels than this are a regression's target.
const MOST_CLASSES: usize = 1 << 16;
/// Beyond this, two integers may have become one `f64`.
const LARGEST: f64 = ((1u64 << 53) - 1) as f64;

pub struct Classes {
    /// Ascending.
    pub labels: Vec<f64>,
    /// Takes a row's share of the table's weight to its share after the classes are weighted.
    pub factors: Vec<f64>,
    /// Each class's share of the `total_weight`.
    pub shares: Vec<f64>,
    pub total_weight: f64,
}

/// Labels in ascending order, each with its weight.
#[derive(Default)]
struct Tally(Vec<(f64, f64)>);

impl Tally {
    fn add(&mut self, label: f64, weight: f64) {
        // Adding zero makes −0 the same label as 0.
        let label = label + 0.0;
        match self.0.binary_search_by(|known| known.0.total_cmp(&label)) {
            Ok(at) => self.0[at].1 += weight,
            Err(at) if self.0.len() <= MOST_CLASSES => self.0.insert(at, (label, weight)),
            Err(_) => (),
        }
    }

    /// Collective.
    fn of(table: &Table, least: f64) -> Result<Self> {
        let (job, mut own, mut row, mut bad) = (table.job, Self::default(), 0, None);
        table.each_label(|weight, y| {
            match (least..=LARGEST).contains(&y[0]) && y[0] == y[0] as i64 as f64 {
                true => own.add(y[0], weight),
                false => bad = bad.or(Some((row, y[0]))),
            }
            row += 1;
        })?;
        if let Some((row, label)) = bad {
            let kind = if least == 0.0 {
                "integers from 0"
            } else {
                "integers"
            };
            return Err(Error::input(format!(
                "the label of row {} is {label}, but classes must be {kind}, below 2⁵³; for a \
                 continuous target, use a regressor",
                table.y.positions(row)?.start
            )));
        }
        let mut counts = vec![0; job.ranks()];
        counts[job.rank()] = own.0.len() as i64;
        job.sum(&mut counts)?;
        let before = |rank: usize| counts[..rank].iter().sum::<i64>() as usize;
        let mut all = job.buffer(2 * before(job.ranks()))?;
        for (to, &(label, weight)) in all.chunks_mut(2).skip(before(job.rank())).zip(&own.0) {
            to.copy_from_slice(&[label, weight]);
        }
        job.sum(&mut all)?;
        let mut tally = Self::default();
        all.chunks(2).for_each(|pair| tally.add(pair[0], pair[1]));
        Ok(tally)
    }
}

impl Classes {
    /// Collective.
    pub fn find(table: &Table, request: &Request) -> Result<Self> {
        let job = table.job;
        if table.y.info().columns != 1 {
            return Err(Error::input(format!(
                "y has shape {:?}, but must have one label for each row",
                table.y.info().shape
            )));
        }
        let mut tally = Tally::of(table, if request.is_spark() { 0.0 } else { -LARGEST })?;
        let largest = tally.0[tally.0.len() - 1].0;
        let mut count = tally.0.len();
        if request.is_spark() {
            count = input::count(job, "classes", 1)?.unwrap_or((largest + 1.0) as usize);
            if largest >= count as f64 && count <= MOST_CLASSES {
                return Err(Error::input(format!(
                    "there is a label {largest}, but only {count} classes, which count from 0"
                )));
            }
            (0..count.min(MOST_CLASSES)).for_each(|label| tally.add(label as f64, 0.0));
        }
        if count > MOST_CLASSES {
            return Err(Error::input(format!(
                "the labels make more than {MOST_CLASSES} classes; number the classes from 0, or \
                 use a regressor"
            )));
        }
        let (labels, weights): (Vec<f64>, Vec<f64>) = tally.0.into_iter().unzip();
        let mut factors = class_weights(table, &labels, &weights)?;
        let mut shares: Vec<f64> = weights.iter().zip(&factors).map(|(a, b)| a * b).collect();
        if shares.iter().filter(|&&share| share > 0.0).count() < 2 {
            return Err(Error::input(
                "logistic regression needs samples of at least 2 classes, but only one class has \
                 any weight",
            ));
        }
        let total_weight: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total_weight);
        (factors.iter_mut()).for_each(|factor| *factor *= table.total_weight / total_weight);
        Ok(Self {
            labels,
            factors,
            shares,
            total_weight,
        })
    }

    /// The number of a label that is among them.
    pub fn number(&self, label: f64) -> usize {
        self.labels.partition_point(|&known| known < label)
    }
}

/// What the arguments multiply each class's weight by.
fn class_weights(table: &Table, labels: &[f64], weights: &[f64]) -> Result<Vec<f64>> {
    let job = table.job;
    if input::flag(job, "balanced")? {
        let each = table.total_weight / labels.len() as f64;
        return Ok((weights
            .iter()
            .map(|&own| if own > 0.0 { each / own } else { 0.0 }))
        .collect());
    }
    let (named, given) = (
        job.list::<f64>("weighted_labels")?,
        input::amounts(job, "label_weights")?,
    );
    if named.len() != given.len() {
        return Err(Error::input(
            "weighted_labels and label_weights must be equally long",
        ));
    }
    let place = |label: &f64| named.iter().position(|named| named == label);
    // A fold may lack a class. But a weight for no class beside a class with none is a slip.
    let (stray, missed) = (
        named.iter().find(|label| !labels.contains(label)),
        labels.iter().find(|label| place(label).is_none()),
    );
    if let (Some(stray), Some(missed)) = (stray, missed) {
        return Err(Error::input(format!(
            "class_weight names {stray}, which is not in y, and leaves out the class {missed}"
        )));
    }
    Ok((labels
        .iter()
        .map(|label| place(label).map_or(1.0, |at| given[at])))
    .collect())
}
