//! What the host can learn of an executable.

use std::ptr;

use wootz_abi::Role;
use wootz_pjrt::c;

use super::program::PjrtExecutable;
use crate::buffer::host_type;
use crate::device::MEMORY_KINDS;
use crate::error::Error;
use crate::layout::Layouts;
use crate::serve::{Unimplemented, getter, give_bytes, method, text};
use crate::shape::Shape;

/// The arrays that the host is lent, which must last as long as the executable.
pub struct Description {
    pub parameters: ValueDescriptions,
    pub results: ValueDescriptions,
    cost: [c::NamedValue; 2],
}

pub struct ValueDescriptions {
    elements: Vec<c::Buffer_Type>,
    ranks: Vec<usize>,
    /// Every shape, one after another.
    dims: Vec<i64>,
    memory_kinds: (Vec<*const u8>, Vec<usize>),
    shardings: (Vec<*const u8>, Vec<usize>),
    pub layouts: Layouts,
}

impl Description {
    pub fn new(program: &PjrtExecutable) -> Self {
        let PjrtExecutable { origin, parameters, results, .. } = program;
        let kernels = || program.native().manifest().kernels.iter();
        Self {
            parameters: ValueDescriptions::new(
                parameters,
                &origin.parameter_memories,
                &origin.parameter_shardings,
            ),
            results: ValueDescriptions::new(results, &origin.result_memories, &origin.result_shardings),
            cost: [
                c::NamedValue::float("flops", kernels().fold(0.0, |sum, kernel| sum + kernel.flops as f32)),
                c::NamedValue::float(
                    "bytes accessed",
                    kernels().fold(0.0, |sum, kernel| sum + kernel.bytes as f32),
                ),
            ],
        }
    }
}

impl ValueDescriptions {
    fn new(shapes: &[Shape], memories: &[u8], shardings: &[Vec<u8>]) -> Self {
        let types = || shapes.iter().map(Shape::tensor_type).map(host_type);
        Self {
            elements: types().map(|(element, _)| element).collect(),
            ranks: types().map(|(_, dims)| dims.len()).collect(),
            dims: types().flat_map(|(_, dims)| dims).copied().collect(),
            memory_kinds: memories.iter().map(|&kind| text(MEMORY_KINDS[usize::from(kind)])).unzip(),
            shardings: shardings.iter().map(|encoded| (encoded.as_ptr(), encoded.len())).unzip(),
            layouts: Layouts::new(shapes),
        }
    }

    /// Null says that nothing is sharded.
    fn shardings(&self, is_sharded: bool) -> (usize, *const *const u8, *const usize) {
        let (starts, sizes) = &self.shardings;
        if is_sharded {
            (starts.len(), starts.as_ptr(), sizes.as_ptr())
        } else {
            (0, ptr::null(), ptr::null())
        }
    }

    fn memory_kinds(&self) -> (usize, *const *const u8, *const usize) {
        (self.ranks.len(), self.memory_kinds.0.as_ptr(), self.memory_kinds.1.as_ptr())
    }
}

fn memory_statistics(program: &PjrtExecutable, args: &mut c::Executable_GetCompiledMemoryStats) {
    let sum = |counts: fn(Role) -> bool| {
        let counted =
            program.native().manifest().allocations.iter().filter(|allocation| counts(allocation.role));
        counted.fold(0i64, |sum, allocation| {
            sum.saturating_add_unsigned(allocation.bytes_for(program.sites.threads()) as u64)
        })
    };
    let (all, scratch) = (sum(|_| true), sum(Role::is_temporary));
    args.generated_code_size_in_bytes =
        program.native().image().len() as i64 + sum(|role| matches!(role, Role::Constant(_)));
    args.argument_size_in_bytes = sum(|role| matches!(role, Role::Parameter(_) | Role::Donated { .. }));
    args.output_size_in_bytes = sum(|role| matches!(role, Role::Result(_) | Role::Donated { .. }));
    args.alias_size_in_bytes = sum(|role| matches!(role, Role::Donated { .. }));
    (args.temp_size_in_bytes, args.peak_unpadded_heap_bytes) = (scratch, scratch);
    (args.peak_memory_in_bytes, args.total_size_in_bytes, args.total_allocation_bytes) = (all, all, all);
    args.indefinite_allocations = all - scratch;
    [
        args.host_generated_code_size_in_bytes,
        args.host_argument_size_in_bytes,
        args.host_output_size_in_bytes,
        args.host_alias_size_in_bytes,
        args.host_temp_size_in_bytes,
    ] = [0; 5];
}

pub fn serve(api: &mut c::Api) {
    getter(&mut api.Executable_Name, |program, args| {
        (args.executable_name, args.executable_name_size) = text(&program.origin.name);
    });
    getter(&mut api.Executable_NumReplicas, |program, args| args.num_replicas = program.grid().replicas);
    getter(&mut api.Executable_NumPartitions, |program, args| {
        args.num_partitions = program.grid().partitions
    });
    getter(&mut api.Executable_NumOutputs, |program, args| args.num_outputs = program.results.len());
    getter(&mut api.Executable_OutputElementTypes, |program, args| {
        let elements = &program.description().results.elements;
        (args.output_types, args.num_output_types) = (elements.as_ptr(), elements.len());
    });
    getter(&mut api.Executable_OutputDimensions, |program, args| {
        let ValueDescriptions { ranks, dims, .. } = &program.description().results;
        (args.num_outputs, args.dim_sizes, args.dims) = (ranks.len(), ranks.as_ptr(), dims.as_ptr());
    });
    getter(&mut api.Executable_ParameterMemoryKinds, |program, args| {
        (args.num_parameters, args.memory_kinds, args.memory_kind_sizes) =
            program.description().parameters.memory_kinds();
    });
    getter(&mut api.Executable_OutputMemoryKinds, |program, args| {
        (args.num_outputs, args.memory_kinds, args.memory_kind_sizes) =
            program.description().results.memory_kinds();
    });
    getter(&mut api.Executable_GetCompileOptions, |program, args| {
        (
            args.serialized_bytes,
            args.serialized_bytes_size,
            args.serialized_compile_options,
            args.serialized_compile_options_deleter,
        ) = give_bytes(program.origin.options.clone());
    });
    getter(&mut api.Executable_SizeOfGeneratedCodeInBytes, |program, args| {
        args.size_in_bytes = program.native().image().len() as i64;
    });
    getter(&mut api.Executable_GetCompiledMemoryStats, |program, args| memory_statistics(program, args));
    getter(&mut api.Executable_GetCostAnalysis, |program, args| {
        let cost = &program.description().cost;
        (args.properties, args.num_properties) = (cost.as_ptr(), cost.len());
    });
    method(&mut api.Executable_OptimizedProgram, |program, args| {
        // SAFETY: the host lends the struct to be filled. Only `code` need be set, and its size if it is.
        unsafe {
            let (code, out) = (program.text()?, args.program);
            if !(*out).code.is_null() {
                if (*out).code_size < code.len() {
                    return Err(Error::invalid(format!("the program needs room for {} bytes", code.len())));
                }
                (*out).code.copy_from_nonoverlapping(code.as_ptr(), code.len());
            }
            (((*out).format, (*out).format_size), (*out).code_size) = (text("mlir"), code.len());
        }
        Ok(())
    });
}

/// Without this, the host would have the program printed to look for its shardings.
pub fn shardings_extension(base: c::Extension_Base) -> c::Shardings_Extension {
    let mut api = c::Shardings_Extension::new::<Unimplemented>(base);
    getter(&mut api.Shardings_PJRT_Executable_ParameterShardings, |program, args| {
        (args.num_parameters, args.shardings, args.sharding_sizes) =
            program.description().parameters.shardings(program.grid().partitions > 1);
    });
    getter(&mut api.Shardings_PJRT_Executable_OutputShardings, |program, args| {
        (args.num_outputs, args.shardings, args.sharding_sizes) =
            program.description().results.shardings(program.grid().partitions > 1);
    });
    api
}
