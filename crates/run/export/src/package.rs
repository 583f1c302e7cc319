//! The files that tell CMake and pkg-config of a library. They name no folder, so they can be moved along with it.

use wootz_llvm::System;

use crate::Processor;

/// The module that defines `wootz_add_library`.
pub const CMAKE_FUNCTION: &str = include_str!("../include/Wootz.cmake");

/// Microsoft's linker looks only for the first form, and the others' for both.
pub fn archive_name(name: &str, processor: Processor) -> String {
    if processor.system == System::Windows { format!("{name}.lib") } else { format!("lib{name}.a") }
}

pub fn cmake(name: &str, processor: Processor, shared: Option<&str>) -> String {
    let imported = |target: &str, kind: &str, file: &str| {
        format!(
            "
if(NOT TARGET {name}::{target})
  add_library({name}::{target} {kind} IMPORTED)
  set_target_properties({name}::{target} PROPERTIES
    IMPORTED_LOCATION \"${{CMAKE_CURRENT_LIST_DIR}}/{file}\"
    INTERFACE_INCLUDE_DIRECTORIES \"${{CMAKE_CURRENT_LIST_DIR}}\")
endif()
"
        )
    };
    format!(
        "# {name}, compiled by Wootz for {}. Do not edit.\n{}{}",
        processor.description(),
        imported("static", "STATIC", &archive_name(name, processor)),
        shared.map_or(String::new(), |file| imported("shared", "SHARED", file))
    )
}

pub fn pkg_config(name: &str, processor: Processor) -> String {
    format!(
        "Name: {name}
Description: compiled by Wootz for {}
Version: {}
Cflags: -I${{pcfiledir}}
Libs: -L${{pcfiledir}} -l{name}
",
        processor.description(),
        env!("CARGO_PKG_VERSION")
    )
}
