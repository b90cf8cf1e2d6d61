// Arrays, memory and ordered submission for C++, over the C API.
//
// Include dpx/pybind11.hpp or dpx/nanobind.hpp, which add the casters. Everything here takes the
// GIL when it needs it, so it may be used with or without it, unless its comment says otherwise.
#pragma once

#include "detail/array.hpp"
#include "detail/create.hpp"
#include "detail/dispatch.hpp"
#include "detail/indexer.hpp"
#include "detail/operand.hpp"
#include "detail/submit.hpp"
