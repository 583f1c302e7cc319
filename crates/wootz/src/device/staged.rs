//! Running one program again and again on a device, to time it.

use crate::{Array, Executable, Result};

/// Copies the arguments to the executable's device, unless that is this processor, and gives a function that runs
/// it once. A result that takes an operand over is the next run's operand.
pub fn staged<'e>(
    executable: &'e Executable,
    arguments: &[Array],
) -> Result<Option<impl FnMut() -> Result<()> + use<'e>>> {
    let Some(foreign) = executable.foreign() else { return Ok(None) };
    executable.check_arguments(arguments)?;
    let mut operands = foreign.upload(arguments.iter().map(Array::bytes))?;
    Ok(Some(move || {
        let results = foreign.run(&mut Vec::from_iter(&mut operands))?;
        foreign
            .donations
            .iter()
            .for_each(|&(parameter, result)| operands[parameter] = results[result].clone());
        Ok(())
    }))
}
