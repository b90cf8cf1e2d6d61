# The version that find_package(dpx X.Y) asks for is that of the C API: the same major, and at
# least that minor.
file(READ "${CMAKE_CURRENT_LIST_DIR}/../include/dpx/types.h" _dpx_types)
string(REGEX MATCH "DPX_API_MAJOR ([0-9]+)\n#define DPX_API_MINOR ([0-9]+)" _ "${_dpx_types}")
set(PACKAGE_VERSION "${CMAKE_MATCH_1}.${CMAKE_MATCH_2}")

if(PACKAGE_FIND_VERSION_MAJOR EQUAL CMAKE_MATCH_1
   AND PACKAGE_FIND_VERSION VERSION_LESS_EQUAL PACKAGE_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_FIND_VERSION VERSION_EQUAL PACKAGE_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
