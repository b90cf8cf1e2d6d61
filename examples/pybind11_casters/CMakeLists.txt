cmake_minimum_required(VERSION 3.22)
project(casters_mod LANGUAGES NONE)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND "${Python_EXECUTABLE}" -m dpx --cmakedir
                OUTPUT_VARIABLE dpx_DIR OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(dpx 1 CONFIG REQUIRED COMPONENTS compiler)
enable_language(CXX)

dpx_add_sycl_module(casters_mod casters_mod.cpp)
find_package(pybind11 CONFIG REQUIRED)
target_link_libraries(casters_mod PRIVATE pybind11::headers)
install(TARGETS casters_mod DESTINATION .)
