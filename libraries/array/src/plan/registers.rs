//! Gives each instruction a register, and reuses those whose values are no longer needed.

use super::code::{Action, Code};

/// Each takes a register that others could have shared.
const MOST_STEADY: usize = 32;

impl Code {
    /// Finds the vectors that are repeated down the rows, so that each is laid out only once.
    fn mark_steady(&mut self) {
        let (axes, mut left) = (self.space().len(), MOST_STEADY);
        for at in 0..self.instructions.len() {
            let own = &self.instructions[at];
            let is_steady = match own.action {
                Action::Load(_) => !(0..axes).any(|axis| self.scopes[own.scope].varies_along(axis)),
                Action::Arrange(_) => axes == 1 && self.instructions[own.of[0]].is_steady,
                _ => false,
            };
            if is_steady && own.store.is_none() && left > 0 {
                (self.instructions[at].is_steady, left) = (true, left - 1);
            }
        }
    }

    pub(super) fn assign_registers(&mut self) {
        self.mark_steady();
        let mut last_uses = vec![0; self.instructions.len()];
        for (at, instruction) in self.instructions.iter().enumerate() {
            instruction
                .of
                .iter()
                .for_each(|&value| last_uses[value] = at);
        }
        // The last freed is the likeliest to be in the cache.
        let mut free = Vec::new();
        for at in 0..self.instructions.len() {
            let instruction = &self.instructions[at];
            let mut ending = instruction.of.clone();
            ending.retain(|&value| last_uses[value] == at && !self.instructions[value].is_steady);
            ending.sort_unstable();
            ending.dedup();
            let register = match (&instruction.action, &instruction.of[..]) {
                (Action::Update(_), &[base, value]) if base != value && ending.contains(&base) => {
                    ending.retain(|&value| value != base);
                    self.instructions[base].register
                }
                _ => (free.pop_if(|_| !instruction.is_steady)).unwrap_or_else(|| {
                    self.registers += 1;
                    self.registers - 1
                }),
            };
            self.instructions[at].register = register;
            // Nothing uses a store or a feed, which need a register only while they run.
            ending.extend((last_uses[at] == 0).then_some(at));
            free.extend(
                ending
                    .iter()
                    .map(|&value| self.instructions[value].register),
            );
        }
    }

    /// How many elements each register must hold, for blocks of `tile`.
    pub fn register_lengths(&self, tile: &[usize]) -> Vec<usize> {
        let most: Vec<usize> = self.scopes.iter().map(|scope| scope.most(tile)).collect();
        let mut lengths = vec![1; self.registers];
        for instruction in &self.instructions {
            let length = &mut lengths[instruction.register];
            *length = most[instruction.scope].max(*length);
        }
        lengths
    }
}
