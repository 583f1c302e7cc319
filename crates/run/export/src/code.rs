//! A program's code, as it waits to be joined with its glue.

use wootz_compile::{BackEnd, Stages};
use wootz_link::Image;
use wootz_plan::Interface;

use crate::{Processor, Result};

pub struct Code(pub Image);

impl Code {
    /// The interface may have more scratch than the plan's.
    pub fn new(stages: Stages, processor: Processor) -> Result<(Self, Interface)> {
        let (back_end, mut interface) = (BackEnd::ReproducibleLlvm(processor.tuning), stages.plan.interface);
        Ok((Self(back_end.image(&stages.module, stages.entry, &mut interface)?), interface))
    }
}
