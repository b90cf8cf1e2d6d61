# Builds every dpx/**/*.pyx into an extension module. setup.py runs this and names the runtime.
cmake_minimum_required(VERSION 3.22)
project(dpx LANGUAGES CXX)

set(DPX_SYCL_ROOT "" CACHE PATH "The folder with the SYCL runtime's include/ and lib/")
set(DPX_RUNTIME_RELEASE "" CACHE STRING "The runtime's release, as in 2025.3.*")

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# dpx loads libsycl itself before any module, so no module carries a run path.
set(CMAKE_SKIP_RPATH ON)

set(sycl_include ${DPX_SYCL_ROOT}/include)
if(NOT EXISTS ${sycl_include}/sycl/version.hpp)
  message(FATAL_ERROR
    "No SYCL headers in '${sycl_include}'; install intel-sycl-rt, or set DPX_SYCL_ROOT")
endif()
file(STRINGS ${sycl_include}/sycl/version.hpp line REGEX "define __LIBSYCL_MAJOR_VERSION")
string(REGEX MATCH "[0-9]+$" sycl_major "${line}")
if(NOT DPX_RUNTIME_RELEASE)
  math(EXPR year "2017 + ${sycl_major}") # libsycl 8 came with the releases of 2025
  set(DPX_RUNTIME_RELEASE "${year}.*")
endif()

add_library(settings INTERFACE)
target_include_directories(settings INTERFACE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/generated)
target_include_directories(settings SYSTEM INTERFACE ${sycl_include})
target_compile_definitions(settings INTERFACE
  SYCL_DISABLE_FSYCL_SYCLHPP_WARNING CYTHON_CLINE_IN_TRACEBACK=0)
target_compile_options(settings INTERFACE
  -fno-strict-aliasing -fwrapv -Wno-deprecated-declarations
  -ffile-prefix-map=${PROJECT_BINARY_DIR}/= -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=
  -ffile-prefix-map=${DPX_SYCL_ROOT}/=)
target_link_options(settings INTERFACE LINKER:--as-needed $<$<CONFIG:Release>:-s>)
target_link_libraries(settings INTERFACE
  ${DPX_SYCL_ROOT}/lib/libsycl.so.${sycl_major} ${CMAKE_DL_LIBS} pthread)

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} dpx/*.pyx)
foreach(pyx IN LISTS modules)
  cmake_path(GET pyx PARENT_PATH folder)
  cmake_path(GET pyx STEM name)
  string(REPLACE "/" "." target ${folder}/${name})
  set(cpp ${PROJECT_BINARY_DIR}/generated/${folder}/${name}.cpp)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated/${folder})
  add_custom_command(
    OUTPUT ${cpp}
    COMMAND Python::Interpreter -P -m cython --cplus -3 --depfile -I ${PROJECT_SOURCE_DIR}
            --module-name ${target} ${PROJECT_SOURCE_DIR}/${pyx} -o ${cpp}
    DEPENDS ${pyx}
    DEPFILE ${cpp}.dep
    COMMENT "Cythonizing ${pyx}"
    VERBATIM)
  python_add_library(${target} MODULE WITH_SOABI ${cpp})
  target_include_directories(${target} PRIVATE ${folder})
  target_link_libraries(${target} PRIVATE settings)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/modules/${folder})
  install(TARGETS ${target} LIBRARY DESTINATION ${folder})
endforeach()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/modules/dpx/runtime/_built.py CONTENT [[
"""Written by the build: the SYCL runtime that dpx was compiled against."""

LIBSYCL = "libsycl.so.@sycl_major@"
RELEASE = "@DPX_RUNTIME_RELEASE@"
]] @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/modules/dpx/runtime/_built.py DESTINATION dpx/runtime)
install(DIRECTORY include/ DESTINATION dpx/include)
install(DIRECTORY ${PROJECT_BINARY_DIR}/generated/ DESTINATION dpx/include
        FILES_MATCHING PATTERN "*.h")
