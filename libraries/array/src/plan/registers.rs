//! Gives each instruction a register, and reuses those whose values are no longer needed.

use super::code::{Action, Code};

impl Code {
    pub(super) fn assign_registers(&mut self) {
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
            ending.retain(|&value| last_uses[value] == at);
            ending.sort_unstable();
            ending.dedup();
            let register = match (&instruction.action, &instruction.of[..]) {
                (Action::Update(_), &[base, value]) if base != value && last_uses[base] == at => {
                    ending.retain(|&value| value != base);
                    self.instructions[base].register
                }
                _ => free.pop().unwrap_or_else(|| {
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
