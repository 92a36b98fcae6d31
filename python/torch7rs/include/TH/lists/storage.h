TH_STORAGE(real *, data, (const THStorage *self), return self->data)
TH_STORAGE(ptrdiff_t, size, (const THStorage *self), return self->size)
TH_STORAGE(size_t, elementSize, (void), return sizeof(real))
TH_STORAGE(real, get, (const THStorage *self, ptrdiff_t i), return self->data[within(i, self->size)])
TH_STORAGE(void, set, (THStorage *self, ptrdiff_t i, real value), self->data[within(i, self->size)] = value)

TH_STORAGE(THStorage *, new, (void), return NEW(Storage, TYPE))
TH_STORAGE(THStorage *, newWithSize, (ptrdiff_t size), return NEW(Storage, TYPE, size))
TH_STORAGE(THStorage *, newWithSize1, (real a), STORAGE_OF(a))
TH_STORAGE(THStorage *, newWithSize2, (real a, real b), STORAGE_OF(a, b))
TH_STORAGE(THStorage *, newWithSize3, (real a, real b, real c), STORAGE_OF(a, b, c))
TH_STORAGE(THStorage *, newWithSize4, (real a, real b, real c, real d), STORAGE_OF(a, b, c, d))
TH_STORAGE(THStorage *, newWithMapping, (const char *file, ptrdiff_t size, int flags),
           return NEW(Storage, TYPE, file, flag(flags), size, flag(flags & TH_ALLOCATOR_MAPPED_SHAREDMEM)))

/* The storage takes over `data`, which is from THAlloc or the allocator, unless TH_STORAGE_FREEMEM is cleared. */
TH_STORAGE(THStorage *, newWithDataAndAllocator, (real *data, ptrdiff_t size, THAllocator *allocator, void *context),
           return adopt(TH_TYPE, data, size, allocator, context))
TH_STORAGE(THStorage *, newWithData, (real *data, ptrdiff_t size),
           return adopt(TH_TYPE, data, size, &THDefaultAllocator, NULL))
TH_STORAGE(THStorage *, newWithAllocator, (ptrdiff_t size, THAllocator *allocator, void *context),
           return adopt(TH_TYPE, allocator->malloc(context, bytes_of(size, sizeof(real))), size, allocator, context))

TH_STORAGE(void, setFlag, (THStorage *self, char flags), self->flag |= flags)
TH_STORAGE(void, clearFlag, (THStorage *self, char flags), CLEAR_FLAGS(self, flags))
TH_STORAGE(void, retain, (THStorage *self), if (IS_COUNTED(self)) torch7rs_retain(self))
TH_STORAGE(void, free, (THStorage *self), if (IS_COUNTED(self)) torch7rs_release(self))

TH_STORAGE(void, resize, (THStorage *self, ptrdiff_t size), DO(resize, self, size))
TH_STORAGE(void, fill, (THStorage *self, real value), for (ptrdiff_t i = 0; i < self->size; i++) self->data[i] = value)
TH_STORAGE(void, rawCopy, (THStorage *self, real *source), memmove(self->data, source, self->size * sizeof(real)))
TH_STORAGE(void, copy, (THStorage *self, THStorage *source), DO(copy, self, source))

#define TH_COPIES_FROM(Type)                                                                            \
  TH_STORAGE(void, copy##Type, (THStorage *self, TH##Type##Storage *source), DO(copy, self, source))    \
  TH_TENSOR(void, copy##Type, (THTensor *self, TH##Type##Tensor *source), DO(copy, self, source))
TH_COPIES_FROM(Byte) TH_COPIES_FROM(Char) TH_COPIES_FROM(Short) TH_COPIES_FROM(Int)
TH_COPIES_FROM(Long) TH_COPIES_FROM(Float) TH_COPIES_FROM(Double) TH_COPIES_FROM(Half)
#undef TH_COPIES_FROM
