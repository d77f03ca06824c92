//! Reads a program's JSON, and checks every step.
//!
//! Released clients send this format, so it may only grow. A program has `steps`, and the numbers
//! of those that are its `outputs`. A step has its `op`, the earlier steps that it is `of`, its
//! `shape` and `dtype`, and:
//!
//! | `op` | Operands | Fields |
//! |---|---|---|
//! | `input` | | `array`, its number among the arguments; `from_spark` |
//! | `constant` | | `value`, as text |
//! | `position` | | |
//! | `random` | | `kind`, `key`, and for integers `low` and `high` |
//! | `view` | 1 | `start` and `axes`, as in [`View`] |
//! | `reshape` | 1 | |
//! | `update` | base, value | `start`, `axes`, and the view's shape as `region` |
//! | `reduce` | 1 | `kind`, `axes`, `skip_nan`, `correction` |
//! | `cast`, `where`, or a ufunc's name | 1 to 3 | |

use alchemist_sdk::{Array, Dtype, Element, Error, Result};
use serde::Deserialize;

use super::{Graph, Id, MOST_AXES, Op, Reduction, Sent, View, size};
use crate::kernel::{BlockMut, Distribution, Random};

/// Ends the error for whatever a later version may know.
const UPGRADE: &str = concat!(
    "if the client is newer than this server (",
    env!("CARGO_PKG_VERSION"),
    "), upgrade the server"
);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Program {
    steps: Vec<Given>,
    outputs: Vec<usize>,
}

/// The fields of every kind of step.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Given {
    op: String,
    #[serde(default)]
    of: Vec<usize>,
    shape: Vec<usize>,
    dtype: String,
    array: Option<usize>,
    /// Whether an input's rows are in the order of a send from Spark. The server does not say.
    #[serde(default)]
    from_spark: bool,
    value: Option<String>,
    kind: Option<String>,
    key: Option<[u64; 2]>,
    low: Option<i64>,
    high: Option<i64>,
    start: Option<Vec<i64>>,
    axes: Option<Vec<Option<Axis>>>,
    region: Option<Vec<usize>>,
    skip_nan: Option<bool>,
    correction: Option<f64>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
enum Axis {
    Reduced(usize),
    Viewed(usize, isize),
}

/// Why a step is refused.
enum Fault {
    Malformed(String),
    /// It is well formed, and its arithmetic fails.
    Failed(Error),
}

impl<S: Into<String>> From<S> for Fault {
    fn from(reason: S) -> Self {
        Self::Malformed(reason.into())
    }
}

type Checked<T> = std::result::Result<T, Fault>;

fn require(condition: bool, reason: &str) -> Checked<()> {
    condition.then_some(()).ok_or_else(|| reason.into())
}

fn field<T>(value: Option<T>, name: &str) -> Checked<T> {
    value.ok_or_else(|| format!("it has no valid '{name}'").into())
}

fn unknown(what: String) -> Fault {
    format!("there is no {what}; {UPGRADE}").into()
}

/// The graph, and its outputs.
pub fn parse(text: &str, arrays: &[Array]) -> Result<(Graph, Vec<Id>)> {
    let program: Program = serde_json::from_str(text).map_err(|error| match error.is_data() {
        true => Error::input(format!("the program is not understood: {error}; {UPGRADE}")),
        false => Error::input(format!("the program is malformed: {error}")),
    })?;
    let (mut graph, mut ids) = (Graph::default(), Vec::new());
    for (number, step) in program.steps.iter().enumerate() {
        let id = add(&mut graph, step, &ids, arrays).map_err(|fault| match fault {
            Fault::Failed(error) => error,
            Fault::Malformed(reason) => Error::input(format!(
                "step {number} of the program ({}) is wrong: {reason}",
                step.op
            )),
        });
        ids.push(id?);
    }
    let output = |&number: &usize| {
        let missing = || Error::input(format!("the program has no step {number} to output"));
        ids.get(number).copied().ok_or_else(missing)
    };
    let outputs = program.outputs.iter().map(output).collect::<Result<_>>()?;
    Ok((graph, outputs))
}

fn add(graph: &mut Graph, given: &Given, earlier: &[Id], arrays: &[Array]) -> Checked<Id> {
    let dtype = match given.dtype.as_str() {
        "float64" => Dtype::Float64,
        "float32" => Dtype::Float32,
        "int64" => Dtype::Int64,
        "bool" => Dtype::Bool,
        other => return Err(unknown(format!("dtype '{other}'"))),
    };
    let of = given.of.iter().map(|&number| earlier.get(number).copied());
    let of: Vec<Id> = (of.collect::<Option<_>>()).ok_or("its operands must be earlier steps")?;
    let shape = &given.shape[..];
    check_size(shape)?;
    let id = match (given.op.as_str(), &of[..]) {
        ("input", []) => input(graph, given, arrays)?,
        ("constant", []) => {
            let word = given.value.as_ref().and_then(|text| constant(text, dtype));
            graph.generator(Op::Constant(field(word, "value")?), shape, dtype)
        }
        ("position", []) => graph.generator(Op::Position, shape, Dtype::Int64),
        ("random", []) => graph.generator(Op::Random(random(given, dtype)?), shape, dtype),
        ("view", &[source]) => graph.view(source, view(given, &graph[source].shape, shape)?, shape),
        ("reshape", &[source]) => {
            require(graph[source].size() == size(shape), "the sizes differ")?;
            graph.reshape(source, shape)
        }
        ("update", &[base, value]) => {
            let region = field(given.region.as_ref(), "region")?;
            check_size(region)?;
            let view = view(given, &graph[base].shape, region)?;
            let mut axes = view.axes.iter().zip(region);
            let repeats = axes.any(|(axis, &length)| axis.is_none() && length > 1);
            require(!repeats, "its region repeats elements")?;
            require(graph[base].dtype == graph[value].dtype, "the types differ")?;
            let value = broadcast(graph, value, region)?;
            graph.update(base, value, view)
        }
        ("reduce", &[source]) => reduce(graph, given, source)?,
        _ => map(graph, &given.op, &of, shape, dtype)?,
    };
    let step = &graph[id];
    match step.shape == shape && step.dtype == dtype {
        true => Ok(id),
        false => Err(format!("it gives {} of shape {:?}", step.dtype, step.shape).into()),
    }
}

/// Every product of some of the lengths must be an offset.
fn check_size(shape: &[usize]) -> Checked<()> {
    require(shape.len() <= MOST_AXES, "an array has at most 32 axes")?;
    let size = (shape.iter()).try_fold(1usize, |size, &length| size.checked_mul(length.max(1)));
    let fits = size.is_some_and(|size| size < isize::MAX as usize);
    require(fits, "an array has fewer than 2⁶³ elements")
}

fn input(graph: &mut Graph, given: &Given, arrays: &[Array]) -> Checked<Id> {
    let number = field(given.array, "array")?;
    let array = field(arrays.get(number), "array")?;
    let info = array.info();
    let sent = match array.keys().map_err(Fault::Failed)? {
        Some(_) => Sent::WithKeys,
        None if given.from_spark => Sent::FromSpark(info.columns),
        None => Sent::Columns(info.columns),
    };
    Ok(graph.input(number, &info.shape, info.dtype, sent))
}

fn constant(text: &str, dtype: Dtype) -> Option<i64> {
    fn word<T: Element>(value: T) -> i64 {
        let mut word = [0];
        BlockMut::in_words(&mut word, T::DTYPE, 1).values()[0] = value;
        word[0]
    }
    let real = || text.parse::<f64>().ok();
    match dtype {
        Dtype::Float64 => real().map(word),
        Dtype::Float32 => real().map(|value| word(value as f32)),
        Dtype::Int64 => text.parse::<i64>().ok().map(word),
        _ => text.parse::<bool>().ok().map(|flag| word(u8::from(flag))),
    }
}

fn random(given: &Given, dtype: Dtype) -> Checked<Random> {
    let distribution = match field(given.kind.as_deref(), "kind")? {
        "uniform" => Distribution::Uniform,
        "normal" => Distribution::Normal,
        "integers" => Distribution::Integers {
            low: field(given.low, "low")?,
            high: field(given.high, "high")?,
        },
        other => return Err(unknown(format!("distribution '{other}'"))),
    };
    Random::new(distribution, field(given.key, "key")?, dtype).map_err(Fault::Failed)
}

fn view(given: &Given, source: &[usize], shape: &[usize]) -> Checked<View> {
    let axis = |axis: &Option<Axis>| match *axis {
        None => Ok(None),
        Some(Axis::Viewed(source, step)) => Ok(Some((source, step))),
        Some(Axis::Reduced(_)) => field(None, "axes"),
    };
    let axes = field(given.axes.as_ref(), "axes")?.iter().map(axis);
    // An empty slice may start anywhere, also at -1. Any other is then out of bounds.
    let start = field(given.start.as_ref(), "start")?.iter();
    let view = View {
        start: start.map(|&index| index as usize).collect(),
        axes: axes.collect::<Checked<_>>()?,
    };
    match view.fits(source, shape) {
        true => Ok(view),
        false => Err(format!("it is not a view of an array of shape {source:?}").into()),
    }
}

fn broadcast(graph: &mut Graph, id: Id, shape: &[usize]) -> Checked<Id> {
    (graph.broadcast(id, shape))
        .ok_or_else(|| format!("{:?} cannot be broadcast to {shape:?}", graph[id].shape).into())
}

fn reduce(graph: &mut Graph, given: &Given, source: Id) -> Checked<Id> {
    let axis = |axis: &Option<Axis>| match *axis {
        Some(Axis::Reduced(axis)) if axis < graph[source].shape.len() => Ok(axis),
        _ => field(None, "axes"),
    };
    let axes = field(given.axes.as_ref(), "axes")?.iter().map(axis);
    let mut axes = axes.collect::<Checked<Vec<_>>>()?;
    axes.sort_unstable();
    require(axes.is_sorted_by(|a, b| a < b), "an axis is repeated")?;
    let reduction = Reduction {
        skip_nan: given.skip_nan.unwrap_or(false),
        correction: given.correction.unwrap_or(0.0).to_bits(),
        ..Reduction::of_kind(field(given.kind.as_deref(), "kind")?)
    };
    let dtype = graph[source].dtype;
    if reduction.find(dtype).is_none() {
        return Err(unknown(format!(
            "reduction '{}' of {dtype}",
            reduction.kind
        )));
    }
    (graph.reduce(source, reduction, &axes)).map_err(Fault::Failed)
}

fn map(graph: &mut Graph, name: &str, of: &[Id], shape: &[usize], dtype: Dtype) -> Checked<Id> {
    let kernel = (graph.find_kernel(name, of, dtype)).filter(|kernel| kernel.arity() == of.len());
    let kernel =
        kernel.ok_or_else(|| unknown("such step for that number and type of operands".into()))?;
    let mut types = of.iter().map(|&id| graph[id].dtype);
    if name == "where" {
        let is_bool = types.next() == Some(Dtype::Bool);
        require(is_bool, "its condition is not bool")?;
    }
    let first = types.next();
    require(types.all(|own| Some(own) == first), "the types differ")?;
    let of = of.iter().map(|&id| broadcast(graph, id, shape));
    let of = of.collect::<Checked<Vec<_>>>()?;
    (graph.map(name, &of, kernel.result())).map_err(Fault::Failed)
}
