//! A library's code, as it waits to be joined with its glue.

use wootz_compile::BackEnd;
use wootz_link::Image;
use wootz_plan::Interface;
use wootz_vir::{FunctionId, Module};

use crate::{Processor, Result};

pub struct Code(pub Image);

impl Code {
    /// The interface may get more scratch.
    pub fn new(
        module: &Module,
        entry: FunctionId,
        interface: &mut Interface,
        processor: Processor,
    ) -> Result<Self> {
        BackEnd::ReproducibleLlvm(processor.tuning).image(module, entry, interface).map(Self)
    }
}
