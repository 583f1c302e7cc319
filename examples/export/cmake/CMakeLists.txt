# Compiles a model as part of a C program's build, and again whenever the model changes.
#
# cmake -B build && cmake --build build && build/fit
cmake_minimum_required(VERSION 3.19)
project(fit C)

find_program(WOOTZ_COMMAND wootz REQUIRED)
execute_process(COMMAND ${WOOTZ_COMMAND} cmake OUTPUT_FILE ${CMAKE_BINARY_DIR}/Wootz.cmake COMMAND_ERROR_IS_FATAL ANY)
include(${CMAKE_BINARY_DIR}/Wootz.cmake)

wootz_add_library(least_squares MODEL ../rust/least_squares.mlir)

add_executable(fit main.c)
target_link_libraries(fit PRIVATE least_squares)
