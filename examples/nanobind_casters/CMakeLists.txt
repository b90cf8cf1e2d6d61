cmake_minimum_required(VERSION 3.22)
project(nanobind_scale LANGUAGES NONE)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND "${Python_EXECUTABLE}" -m dpx --cmakedir
                OUTPUT_VARIABLE dpx_DIR OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(dpx 1 CONFIG REQUIRED COMPONENTS compiler)
enable_language(CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
nanobind_add_module(nanobind_scale NOMINSIZE nanobind_scale.cpp)
dpx_enable_sycl(nanobind_scale)
install(TARGETS nanobind_scale DESTINATION .)
