//! The routine `evaluate`, which runs a program.
//!
//! Every rank plans the same passes. In each it takes a share of the space ([`share`]), fetches
//! the parts of the operands that it lacks ([`fetch`]), and gives its threads consecutive blocks
//! ([`sweep`]), on which they interpret the code ([`lane`]).

mod batch;
mod copy;
mod delay;
mod fetch;
mod frame;
mod group;
mod keys;
mod lane;
mod limits;
mod operand;
mod pinned;
mod share;
mod sink;
mod slabs;
mod sparse;
mod stores;
mod sweep;
mod value;
mod window;

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use alchemist_sdk::{Array, Job, Parameter, Result, Routine};

use self::batch::Loads;
use self::frame::Frame;
use self::limits::Limits;
use self::sweep::Sweep;
use self::value::Value;
use crate::plan::{self, Code, Root};
use crate::program::{self, Graph, Id, Op, Slice};

pub fn routine() -> Routine {
    let help = "Runs a graph of element-wise steps, views and reductions in as few passes as it \
                can. The outputs are named 0, 1 and so on.";
    let arrays = Parameter::array("arrays", "The program's inputs.");
    Routine::new("evaluate", help, run)
        .pure()
        .any_ranks()
        .parameter(Parameter::string(
            "program",
            "The steps and the outputs, in JSON.",
        ))
        .parameter(arrays.sparse().list().optional())
}

fn run(job: &Job) -> Result<()> {
    let arrays: Vec<Array> = job.list("arrays")?;
    let (mut graph, outputs) = program::parse(job.argument("program")?, &arrays)?;
    let mut engine = Engine::new(job, &graph, arrays)?;
    // The server gives an array another shape of row for nothing.
    let unshaped = |&id: &Id| match (&graph[id].op, &graph[id].of[..]) {
        (Op::Reshape, &[of]) if graph[of].shape.first() == graph[id].shape.first() => of,
        _ => id,
    };
    let wanted: Vec<Id> = outputs.iter().map(unshaped).collect();
    engine.compute_sparse(&mut graph, &wanted)?;
    engine.compute(&graph, &wanted, 0.0..1.0)?;
    for (number, (&id, &computed)) in outputs.iter().zip(&wanted).enumerate() {
        let (name, value) = (number.to_string(), engine.frozen(computed));
        match id == computed {
            true => job.output(&name, value.array())?,
            false => job.output(&name, &value.array().reshape(&graph[id].shape)?)?,
        }
    }
    Ok(())
}

struct Engine<'j> {
    job: &'j Job,
    limits: Limits,
    /// Of the inputs, and of the steps that are stored at present.
    values: HashMap<Id, Rc<Value<'j>>>,
    /// For some rows of an input, or of none.
    frames: HashMap<(Option<Id>, Slice), Rc<Frame<'j>>>,
}

impl<'j> Engine<'j> {
    /// Collective.
    fn new(job: &'j Job, graph: &Graph, arrays: Vec<Array<'j>>) -> Result<Self> {
        let mut arrays: Vec<_> = arrays.into_iter().map(Some).collect();
        let mut values = HashMap::new();
        for (id, number) in graph.inputs() {
            let array = arrays[number].take().expect("equal steps are merged");
            values.insert(id, Rc::new(Value::of(array)?));
        }
        for (a, b) in graph.pairs() {
            values[&a].array().check_paired(values[&b].array())?;
        }
        Ok(Self {
            job,
            limits: Limits::new(job)?,
            values,
            frames: HashMap::new(),
        })
    }

    /// A value that no pass is using, and that none will overwrite.
    fn frozen(&mut self, id: Id) -> Rc<Value<'j>> {
        let mut value = self.values.remove(&id).expect("it was computed");
        if value.is_writable() {
            value = Rc::new(Rc::into_inner(value).expect("no pass is running").frozen());
        }
        self.values.insert(id, value.clone());
        value
    }

    /// Collective. The frame of a step that has all its rows.
    fn full_frame(&mut self, graph: &Graph, id: Id) -> Result<Rc<Frame<'j>>> {
        let (origin, all) = (graph.origin(id, 0), Slice::from(0..graph[id].rows()));
        let key = origin.map_or((None, all), |origin| (Some(origin.input), origin.rows));
        if let Some(frame) = self.frames.get(&key) {
            return Ok(frame.clone());
        }
        let frame = match key.0.map(|input| &self.values[&input].frame) {
            Some(frame) if frame.is_full() && key.1 == (0..frame.rows()).into() => frame.clone(),
            Some(frame) => frame.sliced(key.1)?.into(),
            None => Frame::even(self.job, all.count)?.into(),
        };
        self.frames.insert(key, frame.clone());
        Ok(frame)
    }

    /// Collective. Stores the `wanted` steps, densely.
    fn compute(&mut self, graph: &Graph, wanted: &[Id], progress: Range<f64>) -> Result<()> {
        for &id in wanted {
            if graph[id].size() == 0 && !self.values.contains_key(&id) {
                let value = Value::zeros(&graph[id], &self.full_frame(graph, id)?)?;
                self.values.insert(id, value.into());
            }
        }
        let passes = plan::schedule(graph, wanted, &|id| self.values.contains_key(&id));
        let each = (progress.end - progress.start) / passes.len() as f64;
        for (number, pass) in passes.iter().enumerate() {
            let groups = self.groups(graph, &pass.roots);
            let at = |done: usize| {
                progress.start + each * (number as f64 + done as f64 / groups.len() as f64)
            };
            for (done, roots) in groups.iter().enumerate() {
                let is_last = done + 1 == groups.len();
                let spent = if is_last { &pass.spent[..] } else { &[] };
                self.pass(graph, roots, spent, at(done)..at(done + 1))?;
            }
            pass.spent.iter().for_each(|id| _ = self.values.remove(id));
        }
        Ok(())
    }

    /// Collective.
    fn pass(
        &mut self,
        graph: &Graph,
        roots: &[Root],
        spent: &[Id],
        progress: Range<f64>,
    ) -> Result<()> {
        let code = &Code::compile(graph, roots, &|id| self.values.contains_key(&id));
        let sources = code
            .loads
            .iter()
            .map(|load| self.values[&load.source].clone());
        let sources = sources.collect();
        let mut sweep = Sweep {
            job: self.job,
            limits: self.limits,
            graph,
            loads: Loads { code, sources },
            tile: code.tile(graph, self.limits.registers),
            progress,
        };
        self.job.note("fused blocks", code.operations());
        match code.stores.is_empty() {
            true => self.reduce(&mut sweep)?,
            false => self.store(&mut sweep, spent)?,
        }
        // The server may have to move it to meet another that lacks rows.
        if !self.values[&roots[0].id()].frame.is_full() {
            self.frozen(roots[0].id());
        }
        Ok(())
    }
}
