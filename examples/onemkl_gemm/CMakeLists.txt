# Needs the packages in requirements.txt, which put oneMKL beside the SYCL runtime.
cmake_minimum_required(VERSION 3.22)
project(onemkl_gemm LANGUAGES CXX)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m dpx --cmakedir
                OUTPUT_VARIABLE dpx_DIR OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(dpx 1.1 CONFIG REQUIRED)
find_package(pybind11 CONFIG REQUIRED)
set(MKL_PREFIX "${dpx_RUNTIME_PREFIX}" CACHE PATH "Where oneMKL's lib and include folders are")

pybind11_add_module(onemkl_gemm NO_EXTRAS onemkl_gemm.cpp)
target_link_libraries(onemkl_gemm PRIVATE dpx::dpx)
target_include_directories(onemkl_gemm SYSTEM PRIVATE "${MKL_PREFIX}/include")
target_compile_definitions(onemkl_gemm PRIVATE MKL_ILP64)
foreach(part sycl_blas.so.5 intel_ilp64.so.2 tbb_thread.so.2 core.so.2)
  target_link_libraries(onemkl_gemm PRIVATE "${MKL_PREFIX}/lib/libmkl_${part}")
endforeach()
# oneMKL's libraries find each other's symbols only if the module names them all.
target_link_options(onemkl_gemm PRIVATE LINKER:--no-as-needed,--disable-new-dtags)
set_target_properties(onemkl_gemm PROPERTIES INSTALL_RPATH "${MKL_PREFIX}/lib")
install(TARGETS onemkl_gemm DESTINATION .)
