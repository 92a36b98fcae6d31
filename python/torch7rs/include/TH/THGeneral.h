/* Errors, memory, and the macros that templates are made with. */
#ifndef TH_GENERAL_INC
#define TH_GENERAL_INC

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __cplusplus
#define TH_EXTERNC extern "C"
#else
#define TH_EXTERNC extern
#endif
#define TH_API TH_EXTERNC
#define TH_UNUSED __attribute__((unused))

#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
#define TH_INDEX_BASE 1
#define TH_MAX_DIMENSIONS 64

#define TH_PASTE(a, b, c, d) a##b##c##d
#define TH_CONCAT_2(a, b) TH_PASTE(a, b, , )
#define TH_CONCAT_3(a, b, c) TH_PASTE(a, b, c, )
#define TH_CONCAT_4(a, b, c, d) TH_PASTE(a, b, c, d)
#define TH_QUOTE(a, b, c, d) #a #b #c #d
#define TH_CONCAT_STRING_2(a, b) TH_QUOTE(a, b, , )
#define TH_CONCAT_STRING_3(a, b, c) TH_QUOTE(a, b, c, )
#define TH_CONCAT_STRING_4(a, b, c, d) TH_QUOTE(a, b, c, d)

#define THMin(a, b) ((a) < (b) ? (a) : (b))
#define THMax(a, b) ((a) > (b) ? (a) : (b))

/* An error goes to the thread's handler, or else to the Lua that the thread runs, or else to the default handler.
 * If there is none, or it returns, the message is printed and the program ends. The formats are printf's. */
typedef void (*THErrorHandlerFunction)(const char *message, void *data);
typedef void (*THArgErrorHandlerFunction)(int argument, const char *message, void *data);
TH_API void THSetErrorHandler(THErrorHandlerFunction handler, void *data);
TH_API void THSetDefaultErrorHandler(THErrorHandlerFunction handler, void *data);
TH_API void THSetArgErrorHandler(THArgErrorHandlerFunction handler, void *data);
TH_API void THSetDefaultArgErrorHandler(THArgErrorHandlerFunction handler, void *data);

TH_API void _THError(const char *file, int line, const char *format, ...) __attribute__((noreturn));
TH_API void _THArgCheck(const char *file, int line, int condition, int argument, const char *format, ...);
TH_API void _THAssertionFailed(const char *file, int line, const char *assertion, const char *format, ...);

#define THError(...) _THError(__FILE__, __LINE__, __VA_ARGS__)
#define THCleanup(...) __VA_ARGS__
#define THArgCheckWithCleanup(condition, cleanup, ...) \
  do {                                                 \
    if (!(condition)) {                                \
      cleanup;                                         \
      _THArgCheck(__FILE__, __LINE__, 0, __VA_ARGS__); \
    }                                                  \
  } while (0)
#define THArgCheck(condition, ...) THArgCheckWithCleanup(condition, , __VA_ARGS__)
#define THAssertMsg(assertion, ...)                                                    \
  do {                                                                                 \
    if (!(assertion)) _THAssertionFailed(__FILE__, __LINE__, #assertion, __VA_ARGS__); \
  } while (0)
#define THAssert(assertion) THAssertMsg(assertion, "")

/* Sizes as text, such as "[2 x 3]". */
#define TH_DESC_BUFF_LEN 64
typedef struct {
  char str[TH_DESC_BUFF_LEN];
} THDescBuff;
TH_API THDescBuff _THSizeDesc(const long *sizes, long dimensions);

/* The C library's memory. No bytes give NULL, and a failure raises. */
TH_API void *THAlloc(ptrdiff_t size);
TH_API void *THRealloc(void *block, ptrdiff_t size);
TH_API void THFree(void *block);

typedef struct THAllocator {
  void *(*malloc)(void *context, ptrdiff_t size);
  void *(*realloc)(void *context, void *block, ptrdiff_t size);
  void (*free)(void *context, void *block);
} THAllocator;
TH_API THAllocator THDefaultAllocator;

#define TH_ALLOCATOR_MAPPED_SHARED 1
#define TH_ALLOCATOR_MAPPED_SHAREDMEM 2

TH_API void THSetNumThreads(int count);
TH_API int THGetNumThreads(void);
TH_API int THGetNumCores(void);

typedef struct {
  unsigned short x;
} THHalf;
TH_API THHalf TH_float2half(float number);
TH_API float TH_half2float(THHalf number);

#define THLog2Pi 1.83787706640934548355
#define THLogZero (-DBL_MAX)
#define THLogOne 0.0
TH_API double THLog1p(double x);
/* log(exp(a) + exp(b)), log(exp(a) - exp(b)) and exp(-x). */
TH_API double THLogAdd(double a, double b);
TH_API double THLogSub(double a, double b);
TH_API double THExpMinusApprox(double x);

static inline double TH_sigmoid(double x) { return 1 / (1 + exp(-x)); }
static inline double TH_frac(double x) { return x - trunc(x); }
static inline double TH_rsqrt(double x) { return 1 / sqrt(x); }
static inline double TH_lerp(double a, double b, double weight) { return a + weight * (b - a); }

#endif
