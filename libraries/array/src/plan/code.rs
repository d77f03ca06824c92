//! The instructions that compute one block of a pass.

use std::collections::HashMap;
use std::ops::Range;

use alchemist_sdk::Dtype;

use super::schedule::Root;
use super::scope::{Scope, Scopes};
use crate::kernel::{Kernel, Random, Reducer};
use crate::program::{Graph, Id, Op, View};

pub enum Action {
    /// The load of this number.
    Load(usize),
    Constant(i64),
    Position,
    Random(Random),
    Map(Kernel),
    /// Repeats and permutes: for each axis, the operand's that it runs along.
    Arrange(Vec<Option<usize>>),
    Update(View),
    Reduce(Reducer, Range<usize>),
    /// Gives the operand to the store of this number.
    Store(usize),
    /// Adds the operand to the sink of this number.
    Feed(usize),
}

/// It gives its scope's window in row-major order, or one element that stands for all of it.
pub struct Instruction {
    pub action: Action,
    /// Earlier instructions.
    pub of: Vec<usize>,
    pub scope: usize,
    /// The scope of its last operand.
    pub inner: usize,
    pub dtype: Dtype,
    pub register: usize,
    /// A store to which it may write in place of its register.
    pub store: Option<usize>,
    /// Whether every block of one size gives the same. It then has a register to itself.
    pub is_steady: bool,
}

/// A read of a stored step.
#[derive(Clone, Copy)]
pub struct Load {
    pub source: Id,
    pub scope: usize,
}

pub struct Code {
    pub instructions: Vec<Instruction>,
    pub scopes: Vec<Scope>,
    pub loads: Vec<Load>,
    /// Each store's step, and its scope.
    pub stores: Vec<(Id, usize)>,
    /// Each sink's step, and the scope of its operand.
    pub sinks: Vec<(Id, usize)>,
    pub registers: usize,
}

struct Compiler<'a> {
    graph: &'a Graph,
    is_known: &'a dyn Fn(Id) -> bool,
    code: Code,
    scopes: Scopes,
    /// The instruction that gives a step in a scope.
    values: HashMap<(Id, usize), usize>,
}

impl Code {
    /// The roots have one space. Steps whose values are known are loaded.
    pub fn compile(graph: &Graph, roots: &[Root], is_known: &dyn Fn(Id) -> bool) -> Self {
        let code = Self {
            instructions: Vec::new(),
            scopes: Vec::new(),
            loads: Vec::new(),
            stores: Vec::new(),
            sinks: Vec::new(),
            registers: 0,
        };
        let mut compiler = Compiler {
            graph,
            is_known,
            code,
            scopes: Scopes::default(),
            values: HashMap::new(),
        };
        roots.iter().for_each(|&root| compiler.root(root));
        let mut code = compiler.code;
        code.scopes = compiler.scopes.into_list();
        code.assign_registers();
        code
    }

    pub fn space(&self) -> &[usize] {
        &self.scopes[0].space
    }

    /// The arithmetic over the whole space.
    pub fn operations(&self) -> f64 {
        let count = |instruction: &Instruction| match instruction.action {
            Action::Map(_) | Action::Feed(_) => self.scopes[instruction.scope].volume(),
            Action::Reduce(..) => self.scopes[instruction.inner].volume(),
            _ => 0.0,
        };
        self.instructions.iter().map(count).sum()
    }
}

impl Compiler<'_> {
    fn root(&mut self, root: Root) {
        let domain = root.domain(self.graph);
        let scope = self.scopes.number(Scope::root(&self.graph[domain].shape));
        let value = self.value(domain, scope);
        let code = &mut self.code;
        let action = match root {
            Root::Store(id) => {
                code.instructions[value]
                    .store
                    .get_or_insert(code.stores.len());
                code.stores.push((id, scope));
                Action::Store(code.stores.len() - 1)
            }
            Root::Sink(id) => {
                code.sinks.push((id, scope));
                Action::Feed(code.sinks.len() - 1)
            }
        };
        self.push(action, vec![value], scope, domain);
    }

    /// The deepest operand goes first, which keeps few registers in use.
    fn value(&mut self, id: Id, scope: usize) -> usize {
        let mut pending = vec![((id, scope), None)];
        while let Some((key @ (id, scope), operands)) = pending.pop() {
            if self.values.contains_key(&key) {
                continue;
            }
            let Some(operands): Option<Vec<_>> = operands else {
                let mut operands = match (self.is_known)(id) {
                    true => Vec::new(),
                    false => self.scopes.operands(self.graph, id, scope),
                };
                pending.push((key, Some(operands.clone())));
                operands.sort_by_key(|&(id, _)| self.graph.depth(id));
                pending.extend(operands.into_iter().map(|key| (key, None)));
                continue;
            };
            let value = self.emit(id, scope, &operands);
            self.values.insert(key, value);
        }
        self.values[&(id, scope)]
    }

    fn emit(&mut self, id: Id, scope: usize, operands: &[(Id, usize)]) -> usize {
        let (graph, step) = (self.graph, &self.graph[id]);
        let of: Vec<usize> = operands.iter().map(|key| self.values[key]).collect();
        let action = match &step.op {
            _ if (self.is_known)(id) => {
                self.code.loads.push(Load { source: id, scope });
                Action::Load(self.code.loads.len() - 1)
            }
            Op::Input(_) => unreachable!("inputs are known"),
            &Op::Constant(word) => Action::Constant(word),
            Op::Position => Action::Position,
            &Op::Random(random) => Action::Random(random),
            Op::Map(_) => Action::Map(graph.kernel(id)),
            Op::Reshape => return of[0],
            Op::View(_) if graph[step.of[0]].size() == 1 => return of[0],
            Op::View(view) if self.keeps_order(view, scope) => return of[0],
            Op::View(view) => Action::Arrange(view.axes.iter().map(|a| a.map(|a| a.0)).collect()),
            Op::Update(_) if of.len() == 1 => return of[0],
            Op::Update(view) => Action::Update(view.clone()),
            Op::Reduce(_) => {
                let (reducer, axes) = graph.reducer(id);
                Action::Reduce(reducer, axes)
            }
        };
        let given = operands.iter().map(|&(_, scope)| scope).next_back();
        let value = self.push(action, of, scope, id);
        self.code.instructions[value].inner = given.unwrap_or(scope);
        value
    }

    /// Whether a view's window has its operand's elements, in their order.
    fn keeps_order(&self, view: &View, scope: usize) -> bool {
        let axes = view.axes.iter().zip(&self.scopes[scope].axes);
        let long = axes.filter(|(_, axis)| axis.slice.count > 1);
        let sources: Option<Vec<usize>> = long.map(|(axis, _)| axis.map(|axis| axis.0)).collect();
        sources.is_some_and(|sources| sources.is_sorted())
    }

    fn push(&mut self, action: Action, of: Vec<usize>, scope: usize, id: Id) -> usize {
        self.code.instructions.push(Instruction {
            action,
            of,
            scope,
            inner: scope,
            dtype: self.graph[id].dtype,
            register: 0,
            store: None,
            is_steady: false,
        });
        self.code.instructions.len() - 1
    }
}
