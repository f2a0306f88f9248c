//! Checks allocated code by running it symbolically: every operand's place must hold the value that it names.

use limpid_ir::Id;
use limpid_machine::contents::{Contents, Place};
use limpid_machine::{Fault, MachineFunction, Operand, generic};

pub fn check(function: &MachineFunction) -> Result<(), Fault> {
    let graph = function.graph();
    let mut contents = Contents::default();
    contents.compute(function, &graph, &[]);
    for &block in &graph.reverse_postorder {
        let mut state = *contents.entry(block);
        for (index, instruction) in function.instructions(block).iter().enumerate() {
            let operands = function.operands(instruction);
            let fail = |problem| Err(Fault { block, instruction: Some(index), problem });
            // A copy is right if whatever later reads its result is.
            for &operand in operands.iter().filter(|operand| !operand.is_def() && instruction.opcode != generic::COPY) {
                let (Some(value), Some(place)) = (operand.value(), Place::of(function, operand)) else { continue };
                let found = contents.read(&state, place);
                if found != Some(value) {
                    let place = match place {
                        Place::Register(register) => format!("${}", (function.description.register_name)(register, 8)),
                        Place::Slot(slot) => format!("frame.{}", slot.index()),
                    };
                    let found = found.filter(|found| found.index() < function.values.len());
                    let found = found.map_or("no one value".to_owned(), |found| format!("%{}", found.index()));
                    return fail(format!("{place} should hold %{}, but holds {found}", value.index()));
                }
            }
            if instruction.opcode == generic::JUMP {
                let parameters = function.parameters(function.successors(block)[0].block);
                let is_passed =
                    |(&parameter, &argument): (&Operand, &Operand)| match (argument, Place::of(function, parameter)) {
                        (Operand::Passed(value), place) => {
                            place.is_some_and(|slot| contents.read(&state, slot) == Some(value))
                        }
                        (_, place) => place == Place::of(function, argument),
                    };
                if !parameters.iter().zip(operands).all(is_passed) {
                    return fail("an argument is not in its parameter's place".to_owned());
                }
            }
            contents.step(function, instruction, &mut state);
        }
    }
    Ok(())
}
