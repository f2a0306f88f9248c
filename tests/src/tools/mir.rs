//! Going on from MIR gives the same object for what clang writes: switches, labels, exceptions and assembly included.

use std::sync::Arc;

use limpid::Pass;

use super::{Assembler, Workshop, output};
use crate::mir_input::assert_resumes;
use crate::support::{TARGETS, path};

#[test]
fn going_on_from_the_mir_of_real_code_gives_the_same_object() {
    for target in TARGETS {
        let (workshop, mut options) = (Workshop::new(target), target.optimized());
        options.assembler = Some(Arc::new(Assembler::Gnu));
        options.verify = false;
        // Bitcode has its locations in line.
        for source in ["programs/control.c", "programs/assembly.c", "fixtures/passage.cpp"] {
            output(workshop.clang().args(["-O2", "-g", "-fPIC", "-c", "-emit-llvm", "-o", "in.bc"]).arg(path(source)));
            let bitcode = std::fs::read(workshop.path("in.bc")).unwrap();
            assert_resumes(source, &bitcode, &options, &[Pass::InstrRef, Pass::LayOutBlocks]);
        }
    }
}
