/* TH: Torch7's tensors, for C.
 *
 * Dimensions, offsets and the indices that a function returns count from 0. The indices that it is given count from 1.
 * The fields of a tensor or storage are always current, and are for reading: only `flag` may be assigned. */
#ifndef TH_INC
#define TH_INC

#include "THAtomic.h"
#include "THGeneral.h"
#include "THRandom.h"
#include "THTensorApply.h"

#define THStorage TH_CONCAT_3(TH, Real, Storage)
#define THStorage_(NAME) TH_CONCAT_4(TH, Real, Storage_, NAME)
#define THTensor TH_CONCAT_3(TH, Real, Tensor)
#define THTensor_(NAME) TH_CONCAT_4(TH, Real, Tensor_, NAME)
#define THBlas_(NAME) TH_CONCAT_4(TH, Real, Blas_, NAME)
#define THVector_(NAME) TH_CONCAT_4(TH, Real, Vector_, NAME)

#define TH_STORAGE_REFCOUNTED 1
#define TH_STORAGE_RESIZABLE 2
#define TH_STORAGE_FREEMEM 4
#define TH_STORAGE_VIEW 8
#define TH_TENSOR_REFCOUNTED 1

/* Elements, with no checks. */
#define TH_STORAGE_GET(storage, i) ((storage)->data[i])
#define TH_STORAGE_SET(storage, i, value) ((storage)->data[i] = (value))
#define TH_ELEMENT(t, offset) ((t)->storage->data[(t)->storageOffset + (offset)])
#define TH_STEPS(t, dim, i) ((i) * (t)->stride[dim])
#define THTensor_fastGet1d(t, i) TH_ELEMENT(t, TH_STEPS(t, 0, i))
#define THTensor_fastGet2d(t, i, j) TH_ELEMENT(t, TH_STEPS(t, 0, i) + TH_STEPS(t, 1, j))
#define THTensor_fastGet3d(t, i, j, k) TH_ELEMENT(t, TH_STEPS(t, 0, i) + TH_STEPS(t, 1, j) + TH_STEPS(t, 2, k))
#define THTensor_fastGet4d(t, i, j, k, l) \
  TH_ELEMENT(t, TH_STEPS(t, 0, i) + TH_STEPS(t, 1, j) + TH_STEPS(t, 2, k) + TH_STEPS(t, 3, l))
#define THTensor_fastSet1d(t, i, value) (THTensor_fastGet1d(t, i) = (value))
#define THTensor_fastSet2d(t, i, j, value) (THTensor_fastGet2d(t, i, j) = (value))
#define THTensor_fastSet3d(t, i, j, k, value) (THTensor_fastGet3d(t, i, j, k) = (value))
#define THTensor_fastSet4d(t, i, j, k, l, value) (THTensor_fastGet4d(t, i, j, k, l) = (value))

#define TH_GENERIC_FILE "lists/structs.h"
#include "THGenerateEveryType.h"

/* Each function is one row of a list: its type, name and parameters, and then its body, which only the library
 * itself compiles. */
#define TH_FUNCTION(type, name, parameters, ...) TH_API type name parameters;
#define TH_STORAGE(type, name, ...) TH_FUNCTION(type, THStorage_(name), __VA_ARGS__)
#define TH_TENSOR(type, name, ...) TH_FUNCTION(type, THTensor_(name), __VA_ARGS__)
#define TH_GENERIC_FILE "lists/all.h"
#include "THGenerateEveryType.h"
#define TH_GENERIC_FILE "lists/blas.h"
#include "THGenerateAllTypes.h"
#undef TH_FUNCTION

TH_API THDescBuff THLongStorage_sizeDesc(const THLongStorage *sizes);

#endif
