//! Loops and branches, as regions, labels and jumps.

use wootz_vir::{Body, Value};

use super::{Selector, class, widths};
use crate::code::{Jump, Label, Region, RegionId, Step};
use crate::instruction::Condition;

impl<'f> Selector<'f> {
    /// A label in the current region, at which `values` are defined.
    pub(super) fn label(&mut self, region: RegionId, values: &[Value]) -> Label {
        let mut parameter = |&value: &Value| {
            let temp = self.temp(class(self.ty(value)), widths(self.ty(value)));
            self.set(value, temp);
            temp.register
        };
        let parameters = values.iter().map(&mut parameter).collect();
        self.code.label(region, parameters)
    }

    pub(super) fn place(&mut self, label: Label) {
        self.region = self.code.labels[label.0].region;
        self.code.steps.push(Step::Label(label));
        self.shared.clear();
        self.effects += 1;
    }

    /// The condition is tested last, since getting a value may change it.
    pub(super) fn jump(&mut self, to: Label, values: &[Value], condition: Option<Value>, is_rare: bool) {
        let values = values.iter().map(|&value| self.get(value).register).collect();
        let condition = condition.map(|condition| self.test(condition));
        self.code.steps.push(Step::Jump(Jump { condition, to, values, is_rare }));
    }

    fn jump_on(&mut self, to: Label, condition: Condition) {
        self.code.steps.push(Step::Jump(Jump {
            condition: Some(condition),
            to,
            values: Vec::new(),
            is_rare: false,
        }));
    }

    /// A new region inside the current one, and its first label.
    fn region(
        &mut self,
        parameters: &[Value],
        [after, resume]: [Label; 2],
        is_loop: bool,
        is_rare: bool,
    ) -> Label {
        let (parent, first) = (self.region, self.label(self.code.regions.len(), parameters));
        let is_cold = is_rare || self.code.regions[parent].is_cold;
        self.code.regions.push(Region { parent, first, after, resume, is_loop, is_cold });
        first
    }

    pub(super) fn repeat(&mut self, body: &'f Body, initial: &[Value], results: &[Value]) {
        let exit = self.label(self.region, results);
        let head = self.region(&body.parameters, [exit; 2], true, false);
        self.jump(head, initial, None, false);
        self.place(head);
        let outer = std::mem::replace(&mut self.innermost_loop, self.region);
        self.exits.push(exit);
        self.body(body);
        self.jump(head, &body.yielded, None, false);
        self.exits.pop();
        self.innermost_loop = outer;
        self.place(exit);
    }

    /// The usual side goes first, so that it decides which registers hold what afterwards.
    pub(super) fn branch(
        &mut self,
        condition: Value,
        [then, otherwise]: [&'f Body; 2],
        is_rare: bool,
        results: &[Value],
    ) {
        let merge = self.label(self.region, results);
        let second = self.region(&[], [merge; 2], false, is_rare);
        let first = self.region(&[], [second, merge], false, false);
        let holds = self.test(condition);
        self.jump_on(second, if is_rare { holds } else { holds.opposite() });
        self.jump(first, &[], None, false);
        for (label, body) in
            [first, second].into_iter().zip(if is_rare { [otherwise, then] } else { [then, otherwise] })
        {
            self.place(label);
            self.body(body);
            self.jump(merge, &body.yielded, None, false);
        }
        self.place(merge);
    }

    /// `operands` are the condition and what to pass to the exit of that number.
    pub(super) fn leave_if(&mut self, exit: usize, operands: &[Value]) {
        self.jump(self.exits[exit], &operands[1..], Some(operands[0]), exit == 0);
    }
}
