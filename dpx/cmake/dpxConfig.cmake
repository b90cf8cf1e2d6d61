# find_package(dpx CONFIG [COMPONENTS compiler]) gives:
#
#   dpx::dpx                                 dpx's and SYCL's headers and libsycl, for any compiler
#   dpx_add_sycl_module(<name> <source>...)  a Python extension module that may hold kernels
#   dpx_enable_sycl(<target>)                the same settings for a target made some other way
#   dpx_install_import_check(<package>)      _import_check.py, for the package to import first
#   dpx_SYCL_COMPILER                        the compiler that matches dpx's runtime, if installed
#
# The `compiler` component makes that the C++ compiler, so ask for it before CXX is enabled.
# DPX_PYTHON names the interpreter that has dpx, where it is not the one being built for.

if(NOT Python_EXECUTABLE AND NOT DPX_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
endif()
if(NOT DPX_PYTHON)
  set(DPX_PYTHON "${Python_EXECUTABLE}")
endif()

# The runtime is wherever pip or conda put it, so dpx is asked. -E looks past pip's build
# isolation, and the working folder makes it this very dpx.
execute_process(
  COMMAND "${DPX_PYTHON}" -E -c "from dpx.cli._flags import cmake_settings; print(cmake_settings())"
  WORKING_DIRECTORY "${CMAKE_CURRENT_LIST_DIR}/../.."
  RESULT_VARIABLE _dpx_status OUTPUT_VARIABLE _dpx_settings ERROR_VARIABLE _dpx_error
  OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT _dpx_status EQUAL 0)
  set(dpx_FOUND FALSE)
  set(dpx_NOT_FOUND_MESSAGE
      "${DPX_PYTHON} cannot import dpx; set DPX_PYTHON to a Python that can.\n${_dpx_error}")
  return()
endif()
list(POP_FRONT _dpx_settings dpx_INCLUDE_DIR dpx_RUNTIME_PREFIX dpx_SYCL_COMPILER
     dpx_LIBSYCL_MAJOR dpx_RUNTIME_REQUIREMENT)

if("compiler" IN_LIST dpx_FIND_COMPONENTS AND NOT CMAKE_CXX_COMPILER)
  if(NOT dpx_SYCL_COMPILER)
    set(dpx_FOUND FALSE)
    set(dpx_NOT_FOUND_MESSAGE "There is no SYCL compiler. Run: ${DPX_PYTHON} -m dpx toolchain")
    return()
  endif()
  set(CMAKE_CXX_COMPILER "${dpx_SYCL_COMPILER}" CACHE FILEPATH "The C++ compiler")
endif()

if(NOT TARGET dpx::dpx)
  add_library(dpx::dpx INTERFACE IMPORTED)
  target_include_directories(dpx::dpx INTERFACE "${dpx_INCLUDE_DIR}" "${dpx_RUNTIME_PREFIX}/include")
  target_compile_definitions(dpx::dpx INTERFACE SYCL_DISABLE_FSYCL_SYCLHPP_WARNING)
  target_compile_features(dpx::dpx INTERFACE cxx_std_17)
  target_link_libraries(dpx::dpx INTERFACE "${dpx_RUNTIME_PREFIX}/lib/libsycl.so")
endif()

function(dpx_enable_sycl target)
  if(NOT CMAKE_CXX_COMPILER_ID MATCHES "IntelLLVM|Clang")
    message(FATAL_ERROR
      "${target} holds SYCL kernels, which ${CMAKE_CXX_COMPILER} cannot compile. Write "
      "project(... LANGUAGES NONE), find_package(dpx CONFIG REQUIRED COMPONENTS compiler) and "
      "enable_language(CXX) in that order, or set CMAKE_CXX_COMPILER to what "
      "`python -m dpx --compiler` prints.")
  endif()
  target_link_libraries(${target} PRIVATE dpx::dpx)
  # By default a range is limited to 2^31 items.
  target_compile_options(${target} PRIVATE -fsycl -fno-sycl-id-queries-fit-in-int)
  target_link_options(${target} PRIVATE -fsycl)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "IntelLLVM")
    # By default icpx uses fast maths, and links libraries that the module could not find.
    target_compile_options(${target} PRIVATE -fp-model=precise)
    # Debian 12's GPU driver crashes on what this pass makes of a kernel.
    target_compile_options(${target} PRIVATE "SHELL:-Xarch_device -mllvm=-disable-vector-combine")
    target_link_options(${target} PRIVATE -static-intel)
  endif()
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden)
endfunction()

# A macro, so that what find_package(Python) defines reaches pybind11's search in the caller.
macro(dpx_add_sycl_module name)
  if(NOT TARGET Python::Module)
    find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  endif()
  Python_add_library(${name} MODULE WITH_SOABI ${ARGN})
  dpx_enable_sycl(${name})
endmacro()

# Installs <package>/_import_check.py, which loads the runtime or says what is missing.
function(dpx_install_import_check package)
  # A wheel that asks pip for another year's runtime than it links could never be imported.
  set(project ${CMAKE_SOURCE_DIR}/pyproject.toml)
  if(EXISTS ${project})
    file(STRINGS ${project} declared REGEX "^[^#]*intel-sycl-rt *[>=~]= *[0-9]")
    string(REGEX MATCH "intel-sycl-rt *[>=~]= *([0-9]+)" declared "${declared}")
    set(year "${CMAKE_MATCH_1}")
    if(declared AND NOT dpx_RUNTIME_REQUIREMENT MATCHES ">=${year}")
      message(FATAL_ERROR
        "pyproject.toml asks for the runtime of ${year}, but this build is for "
        "libsycl.so.${dpx_LIBSYCL_MAJOR}. Write \"${dpx_RUNTIME_REQUIREMENT}\" there.")
    endif()
  endif()
  set(check ${CMAKE_CURRENT_BINARY_DIR}/_import_check.py)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/import_check.py.in ${check} @ONLY)
  install(FILES ${check} DESTINATION ${package})
endfunction()
