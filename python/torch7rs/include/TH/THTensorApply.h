/* Loops over tensors. They allocate nothing, so their bodies may raise errors.
 *
 * TH_TENSOR_APPLY(type, x, body) runs the body for each element in row-major order, with `x_data` pointing to it.
 * APPLY2 and APPLY3 take tensors of equally many elements. To stop: `TH_TENSOR_APPLY_hasFinished = 1; break;`.
 *
 * TH_TENSOR_DIM_APPLY(type, x, dim, body) runs it for each vector along `dim`, which is `x_size` elements from
 * `x_data` on, `x_stride` apart. DIM_APPLY2 and DIM_APPLY3 take tensors whose other dimensions agree. */
#ifndef TH_TENSOR_APPLY_INC
#define TH_TENSOR_APPLY_INC

#include "THGeneral.h"

/* Visits the starts of a tensor's runs, by counting through its first `outer` dimensions except `skipped`. */
typedef struct {
  const long *sizes, *strides;
  int dimensions, outer, skipped;
  long size, stride;
  ptrdiff_t elements, offset;
  long counter[TH_MAX_DIMENSIONS];
} THWalk;

/* Runs are along `dim`, or if that is negative, are as many trailing dimensions as are evenly spaced. */
static inline void THWalk_start(THWalk *walk, const long *sizes, const long *strides, int dimensions, int dim) {
  int d;
  walk->sizes = sizes, walk->strides = strides, walk->dimensions = walk->outer = dimensions, walk->skipped = dim;
  walk->elements = dimensions > 0, walk->offset = 0;
  for (d = 0; d < dimensions; d++) walk->elements *= sizes[d], walk->counter[d] = 0;
  walk->size = dim < 0 ? 1 : sizes[dim], walk->stride = dim < 0 ? 1 : strides[dim];
  for (d = dimensions - 1; dim < 0 && d >= 0; walk->outer = d--) {
    if (walk->size == 1) walk->stride = strides[d];
    if (sizes[d] != 1 && strides[d] != walk->size * walk->stride) break;
    walk->size *= sizes[d];
  }
}

/* Whether there was another run. */
static inline int THWalk_next(THWalk *walk) {
  int d;
  for (d = walk->outer - 1; d >= 0; d--) {
    if (d == walk->skipped) continue;
    walk->offset += walk->strides[d];
    if (++walk->counter[d] < walk->sizes[d]) return 1;
    walk->offset -= walk->sizes[d] * walk->strides[d];
    walk->counter[d] = 0;
  }
  return 0;
}

static inline void THWalk_match(const THWalk *a, const THWalk *b) {
  int d, fits = a->skipped < 0 ? a->elements == b->elements : a->dimensions == b->dimensions;
  for (d = 0; fits && a->skipped >= 0 && d < a->dimensions; d++) fits = d == a->skipped || a->sizes[d] == b->sizes[d];
  if (!fits) {
    THDescBuff first = _THSizeDesc(a->sizes, a->dimensions), second = _THSizeDesc(b->sizes, b->dimensions);
    THError("inconsistent tensor size: %s and %s", first.str, second.str);
  }
}

static inline int THWalk_dimension(int dim, int dimensions) {
  if (dim < 0 || dim >= dimensions) THError("invalid dimension %d of a tensor that has %d", dim, dimensions);
  return dim;
}

#define TH_WALK(type, x, dim)                                                                       \
  THWalk x##_walk;                                                                                  \
  type *x##_data = (THWalk_start(&x##_walk, x->size, x->stride, x->nDimension, dim),                \
                    x##_walk.elements ? x->storage->data + x->storageOffset : NULL);                \
  TH_UNUSED long x##_size = x##_walk.size, x##_stride = x##_walk.stride, x##_i = 0;
#define TH_WALK_NEXT(x, finished) \
  (finished |= !THWalk_next(&x##_walk), x##_data = x->storage->data + x->storageOffset + x##_walk.offset, x##_i = 0)
#define TH_WALK_STEP(x) (x##_i++, x##_data += x##_stride)
#define TH_WALK_WRAP(x) \
  if (x##_i == x##_size) TH_WALK_NEXT(x, TH_TENSOR_APPLY_hasFinished);

#define TH_TENSOR_APPLY(type, x, ...)                                                    \
  {                                                                                      \
    TH_WALK(type, x, -1)                                                                 \
    int TH_TENSOR_APPLY_hasFinished = !x##_walk.elements;                                \
    for (; !TH_TENSOR_APPLY_hasFinished; TH_WALK_NEXT(x, TH_TENSOR_APPLY_hasFinished)) { \
      for (; x##_i < x##_size; TH_WALK_STEP(x)) { __VA_ARGS__ }                          \
    }                                                                                    \
  }

#define TH_TENSOR_APPLY2(xtype, x, ytype, y, ...)                                                    \
  {                                                                                                  \
    TH_WALK(xtype, x, -1) TH_WALK(ytype, y, -1)                                                      \
    int TH_TENSOR_APPLY_hasFinished = !x##_walk.elements;                                            \
    THWalk_match(&x##_walk, &y##_walk);                                                              \
    while (!TH_TENSOR_APPLY_hasFinished) {                                                           \
      for (; x##_i < x##_size && y##_i < y##_size; TH_WALK_STEP(x), TH_WALK_STEP(y)) { __VA_ARGS__ } \
      TH_WALK_WRAP(x) TH_WALK_WRAP(y)                                                                \
    }                                                                                                \
  }

#define TH_TENSOR_APPLY3(xtype, x, ytype, y, ztype, z, ...)                   \
  {                                                                           \
    TH_WALK(xtype, x, -1) TH_WALK(ytype, y, -1) TH_WALK(ztype, z, -1)         \
    int TH_TENSOR_APPLY_hasFinished = !x##_walk.elements;                     \
    THWalk_match(&x##_walk, &y##_walk);                                       \
    THWalk_match(&x##_walk, &z##_walk);                                       \
    while (!TH_TENSOR_APPLY_hasFinished) {                                    \
      for (; x##_i < x##_size && y##_i < y##_size && z##_i < z##_size;        \
           TH_WALK_STEP(x), TH_WALK_STEP(y), TH_WALK_STEP(z)) { __VA_ARGS__ } \
      TH_WALK_WRAP(x) TH_WALK_WRAP(y) TH_WALK_WRAP(z)                         \
    }                                                                         \
  }

#define TH_DIM_WALK(type, x, dim) TH_WALK(type, x, THWalk_dimension(dim, x->nDimension))
#define TH_DIM_NEXT(x) TH_WALK_NEXT(x, TH_TENSOR_DIM_APPLY_hasFinished)
#define TH_DIM_STATE(x)                                           \
  TH_UNUSED long *TH_TENSOR_DIM_APPLY_counter = x##_walk.counter; \
  int TH_TENSOR_DIM_APPLY_hasFinished = 0;

#define TH_TENSOR_DIM_APPLY(type, x, dim, ...)                               \
  {                                                                          \
    TH_DIM_WALK(type, x, dim) TH_DIM_STATE(x)                                \
    for (; !TH_TENSOR_DIM_APPLY_hasFinished; TH_DIM_NEXT(x)) { __VA_ARGS__ } \
  }

#define TH_TENSOR_DIM_APPLY2(xtype, x, ytype, y, dim, ...)                                   \
  {                                                                                          \
    TH_DIM_WALK(xtype, x, dim) TH_DIM_WALK(ytype, y, dim) TH_DIM_STATE(x)                    \
    THWalk_match(&x##_walk, &y##_walk);                                                      \
    for (; !TH_TENSOR_DIM_APPLY_hasFinished; TH_DIM_NEXT(x), TH_DIM_NEXT(y)) { __VA_ARGS__ } \
  }

#define TH_TENSOR_DIM_APPLY3(xtype, x, ytype, y, ztype, z, dim, ...)                                         \
  {                                                                                                          \
    TH_DIM_WALK(xtype, x, dim) TH_DIM_WALK(ytype, y, dim) TH_DIM_WALK(ztype, z, dim) TH_DIM_STATE(x)         \
    THWalk_match(&x##_walk, &y##_walk);                                                                      \
    THWalk_match(&x##_walk, &z##_walk);                                                                      \
    for (; !TH_TENSOR_DIM_APPLY_hasFinished; TH_DIM_NEXT(x), TH_DIM_NEXT(y), TH_DIM_NEXT(z)) { __VA_ARGS__ } \
  }

#endif
