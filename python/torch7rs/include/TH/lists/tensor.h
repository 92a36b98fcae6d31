TH_TENSOR(THStorage *, storage, (const THTensor *self), return self->storage)
TH_TENSOR(ptrdiff_t, storageOffset, (const THTensor *self), return self->storageOffset)
TH_TENSOR(int, nDimension, (const THTensor *self), return self->nDimension)
TH_TENSOR(long, size, (const THTensor *self, int dim), return self->size[THWalk_dimension(dim, self->nDimension)])
TH_TENSOR(long, stride, (const THTensor *self, int dim), return self->stride[THWalk_dimension(dim, self->nDimension)])
TH_TENSOR(THLongStorage *, newSizeOf, (THTensor *self), return NEW(size, self))
TH_TENSOR(THLongStorage *, newStrideOf, (THTensor *self), return NEW(stride, self))
TH_TENSOR(real *, data, (const THTensor *self), return self->storage ? self->storage->data + self->storageOffset : NULL)
TH_TENSOR(ptrdiff_t, nElement, (const THTensor *self), return count_of(self->size, self->nDimension))
TH_TENSOR(int, isContiguous, (const THTensor *self), return INT(isContiguous, self))
TH_TENSOR(int, isSameSizeAs, (const THTensor *self, const THTensor *other), return INT(isSameSizeAs, self, other))
TH_TENSOR(int, isSetTo, (const THTensor *self, const THTensor *other), return INT(isSetTo, self, other))
TH_TENSOR(int, isSize, (const THTensor *self, const THLongStorage *size), return INT(isSize, self, size))
TH_TENSOR(THDescBuff, sizeDesc, (const THTensor *self), return _THSizeDesc(self->size, self->nDimension))

TH_TENSOR(void, setFlag, (THTensor *self, char flags), self->flag |= flags)
TH_TENSOR(void, clearFlag, (THTensor *self, char flags), CLEAR_FLAGS(self, flags))
TH_TENSOR(void, retain, (THTensor *self), if (IS_COUNTED(self)) torch7rs_retain(self))
TH_TENSOR(void, free, (THTensor *self), if (IS_COUNTED(self)) torch7rs_release(self))

/* Sizes end before the first that is not positive. A stride that is negative or missing is the contiguous one. */
TH_TENSOR(THTensor *, new, (void), return NEW(Tensor, TYPE))
TH_TENSOR(THTensor *, newWithTensor, (THTensor *source), return NEW(Tensor, TYPE, source))
TH_TENSOR(THTensor *, newWithSize, (THLongStorage *size, THLongStorage *stride),
          return place(NULL, TYPE, NULL, 0, shape_of(size, stride)))
TH_TENSOR(THTensor *, newWithStorage,
          (THStorage *storage, ptrdiff_t offset, THLongStorage *size, THLongStorage *stride),
          return place(NULL, TYPE, storage, offset, shape_of(size, stride)))
TH_TENSOR(void, set, (THTensor *self, THTensor *source), DO(set, self, source))
TH_TENSOR(void, setStorage,
          (THTensor *self, THStorage *storage, ptrdiff_t offset, THLongStorage *size, THLongStorage *stride),
          place(self, TYPE, storage, offset, shape_of(size, stride)))
TH_TENSOR(void, setStorageNd,
          (THTensor *self, THStorage *storage, ptrdiff_t offset, int dimensions, long *size, long *stride),
          place(self, TYPE, storage, offset, shape(dimensions, size, stride)))
TH_TENSOR(void, resize, (THTensor *self, THLongStorage *size, THLongStorage *stride), resize(self, shape_of(size, stride)))
TH_TENSOR(void, resizeNd, (THTensor *self, int dimensions, long *size, long *stride),
          resize(self, shape(dimensions, size, stride)))
TH_TENSOR(void, resizeAs, (THTensor *self, THTensor *other), DO(resizeAs, self, other))
TH_TENSOR(void, resize5d, (THTensor *self, long a, long b, long c, long d, long e),
          resize(self, shape(5, LONGS(a, b, c, d, e), NULL)))

/* newWithSize2d(a, b), resize2d(self, a, b), get2d(self, a, b), set2d(self, a, b, value),
 * newWithStorage2d(storage, offset, a, a_stride, b, b_stride), setStorage2d(self, storage, ...), and so on. */
#define TH_LIST(...) __VA_ARGS__
#define TH_OF_RANK(n, numbers, pairs, names, strides)                                                          \
  TH_TENSOR(THTensor *, newWithSize##n##d, numbers, return place(NULL, TYPE, NULL, 0, shape(n, LONGS names, NULL))) \
  TH_TENSOR(THTensor *, newWithStorage##n##d, (THStorage *storage, ptrdiff_t offset, TH_LIST pairs),           \
            return place(NULL, TYPE, storage, offset, shape(n, LONGS names, LONGS strides)))                   \
  TH_TENSOR(void, setStorage##n##d, (THTensor *self, THStorage *storage, ptrdiff_t offset, TH_LIST pairs),     \
            place(self, TYPE, storage, offset, shape(n, LONGS names, LONGS strides)))                          \
  TH_TENSOR(void, resize##n##d, (THTensor *self, TH_LIST numbers), resize(self, shape(n, LONGS names, NULL)))  \
  TH_TENSOR(real, get##n##d, (const THTensor *self, TH_LIST numbers), return ELEMENT(self, n, LONGS names))    \
  TH_TENSOR(void, set##n##d, (THTensor *self, TH_LIST numbers, real value), ELEMENT(self, n, LONGS names) = value)
TH_OF_RANK(1, (long a), (long a, long sa), (a), (sa))
TH_OF_RANK(2, (long a, long b), (long a, long sa, long b, long sb), (a, b), (sa, sb))
TH_OF_RANK(3, (long a, long b, long c), (long a, long sa, long b, long sb, long c, long sc), (a, b, c), (sa, sb, sc))
TH_OF_RANK(4, (long a, long b, long c, long d), (long a, long sa, long b, long sb, long c, long sc, long d, long sd),
           (a, b, c, d), (sa, sb, sc, sd))
#undef TH_OF_RANK

/* narrow(self, x, ...) makes `self` a view of `x`, or of itself if that is NULL. newNarrow(x, ...) gives a new view. */
#define TH_VIEW(name, newName, parameters, source, ...)                                                            \
  TH_TENSOR(void, name, (THTensor *self, THTensor *x, TH_LIST parameters),                                         \
            x = x ? x : self; SET(self, name, source, __VA_ARGS__))                                                \
  TH_TENSOR(THTensor *, newName, (THTensor *x, TH_LIST parameters), return NEW(name, source, __VA_ARGS__))
TH_VIEW(narrow, newNarrow, (int dim, long first, long size), x, at(dim), at(first), size)
TH_VIEW(select, newSelect, (int dim, long index), sliceable(x), at(dim), at(index))
TH_VIEW(transpose, newTranspose, (int dim, int other), x, at(dim), at(other))
TH_VIEW(unfold, newUnfold, (int dim, long size, long step), x, at(dim), size, step)
TH_VIEW(expand, newExpand, (THLongStorage *size), x, size)
#undef TH_VIEW
#undef TH_LIST
TH_TENSOR(THTensor *, newView, (THTensor *x, THLongStorage *size), return NEW(view, x, size))
TH_TENSOR(void, squeeze, (THTensor *self, THTensor *x), FILL(squeeze, self, x ? x : self))
TH_TENSOR(void, squeeze1d, (THTensor *self, THTensor *x, int dim), FILL(squeeze, self, x ? x : self, at(dim)))
TH_TENSOR(void, unsqueeze1d, (THTensor *self, THTensor *x, int dim), SET(self, unsqueeze, x ? x : self, at(dim)))

TH_TENSOR(void, copy, (THTensor *self, THTensor *source), DO(copy, self, source))
TH_TENSOR(THTensor *, newClone, (THTensor *self), return NEW(clone, self))
/* The tensor itself, retained, if it is contiguous. freeCopyTo undoes either. */
TH_TENSOR(THTensor *, newContiguous, (THTensor *self), return NEW(contiguous, self))
TH_TENSOR(void, freeCopyTo, (THTensor *self, THTensor *to), if (self != to) DO(copy, to, self); THTensor_(free)(self))
