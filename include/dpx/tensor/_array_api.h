/* Another name for the header that Cython generates for the array class. */
#include "dpx/engine/array_api.h"

#define import_dpx__tensor___array import_dpx__engine__array
