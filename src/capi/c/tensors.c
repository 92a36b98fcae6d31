/* Compiles the bodies in the lists of storages', tensors' and mathematical functions, for every type. */
#include "engine.h"

#include <stdint.h>

#define LONGS(...) ((const long[]){__VA_ARGS__})
#define IS_COUNTED(self) (self && (self->flag & TH_TENSOR_REFCOUNTED))

/* An object that is no longer counted is never freed. */
#define CLEAR_FLAGS(self, flags)                                           \
  if (self->flag & flags & TH_TENSOR_REFCOUNTED) torch7rs_retain(self);    \
  self->flag &= ~flags

#define STORAGE_OF(...)                                                           \
  real values[] = {__VA_ARGS__};                                                  \
  THStorage *storage = THStorage_(newWithSize)(sizeof values / sizeof *values);   \
  THStorage_(rawCopy)(storage, values);                                           \
  return storage

#define ELEMENT(self, rank, index) \
  (*(real *)element((const THByteTensor *)self, sizeof(real), rank, index))

static long within(long index, long size) {
  if (index < 0 || index >= size) THError("index %ld is out of range for size %ld", index, size);
  return index;
}

/* Every type's structs have one layout, so Byte's stand for all. */
static inline void *element(const THByteTensor *x, size_t width, int rank, const long *index) {
  THArgCheck(x->nDimension == rank, 1, "the tensor must have %d dimensions, not %d", rank, x->nDimension);
  ptrdiff_t offset = x->storageOffset;
  for (int dim = 0; dim < rank; dim++) offset += within(index[dim], x->size[dim]) * x->stride[dim];
  return x->storage->data + width * within(offset, x->storage->size);
}

static ptrdiff_t count_of(const long *sizes, int dimensions) {
  ptrdiff_t count = dimensions > 0;
  while (dimensions--) count *= sizes[dimensions];
  return count;
}

static ptrdiff_t bytes_of(ptrdiff_t count, ptrdiff_t width) {
  if (count < 0 || count > PTRDIFF_MAX / width) THError("not enough memory for %td elements", count);
  return count * width;
}

/* The table counts from 1, and would count a negative position from the end. */
static long at(long position) { return within(position, LONG_MAX) + 1; }
static Argument at_or_default(int dim) { return dim < 0 ? NIL : integer(at(dim)); }

static void *sliceable(void *tensor) {
  THArgCheck(((THByteTensor *)tensor)->nDimension > 1, 1, "cannot select on a vector");
  return tensor;
}

typedef struct {
  Argument sizes, strides;
} Shape;

static Shape shape(long dimensions, const long *sizes, const long *strides) {
  long count = 0;
  while (count < dimensions && sizes[count] > 0) count++;
  return (Shape){{IS_INTS, .pointer = sizes, .count = count}, {IS_INTS, .pointer = strides, .count = strides ? count : 0}};
}

static Shape shape_of(const THLongStorage *sizes, const THLongStorage *strides) {
  if (!sizes) return shape(0, NULL, NULL);
  if (strides && strides->size != sizes->size) THError("%td sizes do not go with %td strides", sizes->size, strides->size);
  return shape(sizes->size, sizes->data, strides ? strides->data : NULL);
}

static void resize(void *self, Shape to) { DO(resize, self, to.sizes, to.strides.count ? to.strides : NIL); }

/* Sets `self`, or a new tensor if that is NULL, to a view of the storage, or of a new one. */
static void *place(void *self, Argument type, void *storage, ptrdiff_t offset, Shape shape) {
  if (!storage) return SET(self, Tensor, type, shape.sizes, shape.strides);
  return SET(self, Tensor, type, storage, at(offset), shape.sizes, shape.strides);
}

static void from_zero(void *indices) { FILL(add, indices, indices, -1); }

static void reduced(void *result, int dim, int keepdim) {
  if (!keepdim) FILL(squeeze, result, result, at(dim));
}

static void picked(void *values, void *indices, int dim, int keepdim) {
  from_zero(indices);
  reduced(values, dim, keepdim);
  reduced(indices, dim, keepdim);
}

#define TH_GENERIC_FILE "lists/all.h"
#include "THGenerateEveryType.h"
