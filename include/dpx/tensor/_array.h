/* Another name for the header that Cython generates for the array class. */
#include "dpx/engine/array.h"
