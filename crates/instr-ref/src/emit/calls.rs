//! Gives recipes to what calls pass, so that their callees' entry values can be resolved.

use limpid_ir::{Kind, List};
use limpid_lower::Constant;
use limpid_machine::debug::{DebugInfo, Operator, Step};
use limpid_machine::{RegisterClass, Symbol, VReg};

use super::{Emitter, Steps, recipes};

impl Emitter<'_> {
    /// Returns the values that are passed zero-extended under their own name, each with its width.
    pub(super) fn name_call_operands(&mut self) -> Vec<(VReg, u8)> {
        let mut constants: Vec<(VReg, Constant)> = self.selection.constants().collect();
        constants.sort_unstable_by_key(|constant| constant.0);
        for (register, constant) in constants {
            let (base, offset) = match constant {
                Constant::Bits(bits) if self.machine.values[register].class != RegisterClass::Vector128 => {
                    (Step::Constant(bits as u64), 0)
                }
                Constant::Frame(slot, offset) => (Step::Frame(slot), offset),
                Constant::Symbol { symbol: Symbol::Global(global), offset, .. }
                    if self.module.globals[global].is_defined() && !self.module.triple.is_apple() =>
                {
                    (Step::Global(global), offset)
                }
                _ => continue,
            };
            self.add_recipe(register, &[base, Step::Constant(i64::from(offset) as u64), Step::Apply(Operator::Add)]);
        }
        let (values, mut widened) = (&self.function.values, Vec::new());
        for (operands, _) in self.function.order.iter().filter_map(|&value| values[value].kind.call()) {
            for &operand in values[operands].iter().filter(|&&operand| {
                matches!(values.kind(operand), Kind::Offset { .. } | Kind::Binary(..) | Kind::Cast(..))
            }) {
                let mut steps = Steps::new();
                self.steps_of(operand, recipes::DEEPEST - 1, &mut steps);
                if let [Step::Value(name), Step::ZeroExtend(bits), ..] = steps[..] {
                    widened.push((name, bits));
                }
            }
        }
        widened
    }

    /// A callee reads the upper bits of these values, which their registers have clear, so their recipes must too.
    pub(super) fn widen_recipes(&mut self, mut widened: Vec<(VReg, u8)>) {
        widened.sort_unstable();
        let DebugInfo { recipes, steps, .. } = &mut self.machine.debug;
        for recipe in recipes {
            if let Ok(index) = widened.binary_search_by_key(&recipe.value, |entry| entry.0) {
                let start = steps.len();
                steps.extend_from_within(recipe.expression.range());
                Step::ZeroExtend(widened[index].1).fold_into(steps, start);
                recipe.expression = List::since(start, steps);
            }
        }
    }
}
