cmake_minimum_required(VERSION 3.22)
project(numerics LANGUAGES NONE)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND "${Python_EXECUTABLE}" -m dpx --cmakedir
                OUTPUT_VARIABLE dpx_DIR OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(dpx 1.1 CONFIG REQUIRED COMPONENTS compiler)
enable_language(CXX)

dpx_add_sycl_module(numerics numerics.cpp)
find_package(pybind11 CONFIG REQUIRED)
target_link_libraries(numerics PRIVATE pybind11::headers)
install(TARGETS numerics DESTINATION .)
