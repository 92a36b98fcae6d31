/* The functions of one type's storages and tensors. */
#include "storage.h"
#include "tensor.h"
#ifndef TH_REAL_IS_HALF
#include "maths.h"
#endif
