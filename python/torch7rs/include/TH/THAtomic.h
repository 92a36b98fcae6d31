/* Atomic operations, all sequentially consistent. Add gives the value that was there before. */
#ifndef TH_ATOMIC_INC
#define TH_ATOMIC_INC

#include "THGeneral.h"

#define TH_ATOMICS(type, Suffix)                                   \
  TH_API void THAtomicSet##Suffix(type volatile *at, type value);  \
  TH_API type THAtomicGet##Suffix(type volatile *at);              \
  TH_API type THAtomicAdd##Suffix(type volatile *at, type value);  \
  TH_API type THAtomicCompareAndSwap##Suffix(type volatile *at, type expected, type value);
TH_ATOMICS(int, )
TH_ATOMICS(long, Long)
TH_ATOMICS(ptrdiff_t, Ptrdiff)
#undef TH_ATOMICS

TH_API void THAtomicIncrementRef(int volatile *count);
/* Whether the count has reached 0. */
TH_API int THAtomicDecrementRef(int volatile *count);

#endif
