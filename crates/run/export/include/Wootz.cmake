# wootz_add_library(NAME MODEL path [TARGET triple] [OPTIONS flag...] [DEPENDS file...])
#
# Adds the static library NAME, which `wootz build` compiles from a file or a SavedModel's folder, and compiles again
# whenever that, Wootz or one of DEPENDS changes. The target is the toolchain's unless it is given. Whatever links to
# NAME can include NAME.h. This file is what `wootz cmake` prints.
include_guard(GLOBAL)
cmake_policy(VERSION 3.19...4.0)

find_program(WOOTZ_COMMAND wootz REQUIRED)

function(_wootz_toolchain_target result)
  string(TOLOWER "${CMAKE_SYSTEM_PROCESSOR}" processor)
  if(APPLE AND CMAKE_OSX_ARCHITECTURES)
    set(processor "${CMAKE_OSX_ARCHITECTURES}")
  endif()
  string(REGEX REPLACE "^armv7.*" "armv7" processor "${processor}")

  if(CMAKE_C_COMPILER_TARGET)
    set(target "${CMAKE_C_COMPILER_TARGET}")
  elseif(CMAKE_SYSTEM_NAME MATCHES "^(Emscripten|WASI)$")
    set(target wasm32)
  elseif(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    set(target "${processor}")
  elseif(CMAKE_SYSTEM_NAME STREQUAL "Android")
    set(target "${processor}-linux-android")
  elseif(CMAKE_SYSTEM_NAME STREQUAL "iOS" AND CMAKE_OSX_SYSROOT MATCHES "[Ss]imulator")
    set(target "${processor}-apple-ios-sim")
  elseif(CMAKE_SYSTEM_NAME MATCHES "^(Darwin|iOS|Windows)$")
    string(TOLOWER "${processor}-${CMAKE_SYSTEM_NAME}" target)
  else()
    message(FATAL_ERROR "wootz_add_library cannot tell the target of the system ${CMAKE_SYSTEM_NAME}: give TARGET")
  endif()
  set(${result} "${target}" PARENT_SCOPE)
endfunction()

function(wootz_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "MODEL;TARGET" "OPTIONS;DEPENDS")
  if(NOT given_MODEL OR given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Use wootz_add_library(NAME MODEL path [TARGET triple] [OPTIONS flag...] [DEPENDS file...])")
  endif()
  if(NOT given_TARGET)
    _wootz_toolchain_target(given_TARGET)
  endif()

  get_filename_component(model "${given_MODEL}" ABSOLUTE)
  set(inputs "${model}")
  if(IS_DIRECTORY "${model}")
    file(GLOB_RECURSE inputs CONFIGURE_DEPENDS "${model}/*")
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.wootz")
  set(archive "${folder}/lib${name}.a")
  if(given_TARGET MATCHES "windows|mingw")
    set(archive "${folder}/${name}.lib")
  endif()

  # CMake wants an imported target's folder of headers to exist before anything is built.
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(
    OUTPUT "${archive}" "${folder}/${name}.h"
    COMMAND "${WOOTZ_COMMAND}" build "${model}" --name ${name} --out "${folder}" --target ${given_TARGET} ${given_OPTIONS}
    DEPENDS ${inputs} "${WOOTZ_COMMAND}" ${given_DEPENDS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling ${given_MODEL} for ${given_TARGET}"
    VERBATIM)
  add_custom_target(${name}_wootz DEPENDS "${archive}")
  add_library(${name} STATIC IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES IMPORTED_LOCATION "${archive}" INTERFACE_INCLUDE_DIRECTORIES "${folder}")
  add_dependencies(${name} ${name}_wootz)
endfunction()
