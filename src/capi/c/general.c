/* The parts of TH that have no element type: errors, memory, atomics and generators. */
#include "engine.h"

#include <setjmp.h>
#include <stdint.h>

#define LONGEST_MESSAGE 2048

typedef struct {
  THErrorHandlerFunction on_error;
  THArgErrorHandlerFunction on_argument;
  void *error_data, *argument_data;
} Handlers;

static Handlers defaults;
static _Thread_local Handlers own;
/* Set while the engine has called C, since no error may pass through its frames. */
static _Thread_local jmp_buf *barrier;
void (*raise_in_lua)(int argument, const char *message);

void THSetErrorHandler(THErrorHandlerFunction handler, void *data) { own.on_error = handler, own.error_data = data; }
void THSetArgErrorHandler(THArgErrorHandlerFunction handler, void *data) {
  own.on_argument = handler, own.argument_data = data;
}
void THSetDefaultErrorHandler(THErrorHandlerFunction handler, void *data) {
  defaults.on_error = handler, defaults.error_data = data;
}
void THSetDefaultArgErrorHandler(THArgErrorHandlerFunction handler, void *data) {
  defaults.on_argument = handler, defaults.argument_data = data;
}

static void offer(const Handlers *handlers, int argument, const char *message) {
  if (argument && handlers->on_argument) handlers->on_argument(argument, message, handlers->argument_data);
  else if (handlers->on_error) handlers->on_error(message, handlers->error_data);
}

static _Noreturn void fail(int argument, const char *message) {
  if (barrier) longjmp(*barrier, 1);
  offer(&own, argument, message);
  if (raise_in_lua) raise_in_lua(argument, message);
  offer(&defaults, argument, message);
  fprintf(stderr, "TH error: %s\n", message);
  exit(EXIT_FAILURE);
}

/* Fails with `message`, then the text of the enclosing function's format, then its file and line. */
#define FAIL_WITH_FORMAT(argument, message)                                   \
  va_list values;                                                             \
  va_start(values, format);                                                   \
  vsnprintf(REST_OF(message), format, values);                                \
  va_end(values);                                                             \
  snprintf(REST_OF(message), " at %s:%d", file, line);                        \
  fail(argument, message)
#define REST_OF(buffer) buffer + strlen(buffer), sizeof buffer - strlen(buffer)

void _THError(const char *file, int line, const char *format, ...) {
  char message[LONGEST_MESSAGE] = "";
  FAIL_WITH_FORMAT(0, message);
}

void _THArgCheck(const char *file, int line, int condition, int argument, const char *format, ...) {
  if (condition) return;
  char message[LONGEST_MESSAGE] = "";
  FAIL_WITH_FORMAT(argument, message);
}

void _THAssertionFailed(const char *file, int line, const char *assertion, const char *format, ...) {
  char message[LONGEST_MESSAGE];
  snprintf(message, sizeof message, "Assertion `%s' failed. ", assertion);
  FAIL_WITH_FORMAT(0, message);
}

Argument call(const char *name, const Argument *arguments, size_t count, size_t results, Argument answer) {
  const char *error = torch7rs_call(name, arguments, count, results, &answer);
  if (error) fail(0, error);
  return answer;
}

THDescBuff _THSizeDesc(const long *sizes, long dimensions) {
  THDescBuff description = {"["};
  for (long dim = 0; dim < dimensions; dim++) snprintf(REST_OF(description.str), dim ? " x %ld" : "%ld", sizes[dim]);
  if (snprintf(REST_OF(description.str), "]") && !strchr(description.str, ']'))
    strcpy(description.str + TH_DESC_BUFF_LEN - sizeof "...]", "...]");
  return description;
}

THDescBuff THLongStorage_sizeDesc(const THLongStorage *sizes) { return _THSizeDesc(sizes->data, sizes->size); }

void *THRealloc(void *block, ptrdiff_t size) {
  if (size == 0) return free(block), NULL;
  block = size > 0 ? realloc(block, size) : NULL;
  if (!block) THError("not enough memory for %td bytes", size);
  return block;
}
void *THAlloc(ptrdiff_t size) { return THRealloc(NULL, size); }
void THFree(void *block) { free(block); }

static void *default_malloc(TH_UNUSED void *context, ptrdiff_t size) { return THAlloc(size); }
static void *default_realloc(TH_UNUSED void *context, void *block, ptrdiff_t size) { return THRealloc(block, size); }
static void default_free(TH_UNUSED void *context, void *block) { THFree(block); }
THAllocator THDefaultAllocator = {default_malloc, default_realloc, default_free};

/* Runs a statement that the engine asked for. An error ends only the statement. */
#define BEHIND_BARRIER(statement)   \
  jmp_buf here, *outer = barrier;   \
  barrier = &here;                  \
  if (!setjmp(here)) statement;     \
  barrier = outer

/* A growing storage never uses `realloc`, since a running operation may still read its old block. */
static void *allocate_for(const THByteStorage *storage, size_t bytes) {
  void *volatile block = NULL;
  if (!storage->allocator->malloc || bytes > PTRDIFF_MAX) return NULL;
  BEHIND_BARRIER(block = storage->allocator->malloc(storage->allocatorContext, bytes));
  return block;
}

static void free_for(const THByteStorage *storage, void *block) {
  if (!storage->allocator || !storage->allocator->free) return;
  BEHIND_BARRIER(storage->allocator->free(storage->allocatorContext, block));
}

void *adopt(size_t type, void *data, ptrdiff_t size, THAllocator *allocator, void *context) {
  THByteStorage *storage = torch7rs_adopt(type, data, size, &(Allocator){allocate_for, free_for});
  if (!storage) THError("a storage cannot have %td elements at the address %p", size, data);
  storage->allocator = allocator, storage->allocatorContext = context;
  return storage;
}

void THSetNumThreads(int count) { DO(setnumthreads, count); }
int THGetNumThreads(void) { return INT(getnumthreads, NIL); }
int THGetNumCores(void) { return INT(getnumcores, NIL); }

#define ATOMICS(type, Suffix)                                                                                \
  void THAtomicSet##Suffix(type volatile *at, type value) { __atomic_store_n(at, value, __ATOMIC_SEQ_CST); } \
  type THAtomicGet##Suffix(type volatile *at) { return __atomic_load_n(at, __ATOMIC_SEQ_CST); }              \
  type THAtomicAdd##Suffix(type volatile *at, type value) { return __sync_fetch_and_add(at, value); }        \
  type THAtomicCompareAndSwap##Suffix(type volatile *at, type expected, type value) {                        \
    return __sync_bool_compare_and_swap(at, expected, value);                                                \
  }
ATOMICS(int, )
ATOMICS(long, Long)
ATOMICS(ptrdiff_t, Ptrdiff)
void THAtomicIncrementRef(int volatile *count) { THAtomicAdd(count, 1); }
int THAtomicDecrementRef(int volatile *count) { return THAtomicAdd(count, -1) == 1; }

double THLog1p(double x) { return log1p(x); }
double THExpMinusApprox(double x) { return exp(-x); }

double THLogAdd(double a, double b) {
  if (a < b) return THLogAdd(b, a);
  return isinf(a) ? a : a + log1p(exp(b - a));
}

double THLogSub(double a, double b) {
  if (a < b) THError("THLogSub: %g is less than %g", a, b);
  return a == b ? THLogZero : a + log1p(-exp(b - a));
}

THGenerator *THGenerator_new(void) { return NEW(Generator, NIL); }
int THGenerator_isValid(THGenerator *self) { return self != NULL; }

void THGenerator_free(THGenerator *self) {
  if (self) torch7rs_release(self);
}

THGenerator *THGenerator_copy(THGenerator *self, THGenerator *from) {
  THByteTensor *state = NEW(getRNGState, from);
  DO(setRNGState, self, state);
  THByteTensor_free(state);
  return self;
}

unsigned long THRandom_seed(THGenerator *self) { return INT(seed, self); }
void THRandom_manualSeed(THGenerator *self, unsigned long seed) { DO(manualSeed, self, (long)seed); }
unsigned long THRandom_initialSeed(THGenerator *self) { return INT(initialSeed, self); }
unsigned long THRandom_random(THGenerator *self) { return INT(random, self); }
double THRandom_uniform(THGenerator *self, double low, double high) { return DOUBLE(uniform, self, low, high); }
double THRandom_normal(THGenerator *self, double mean, double spread) { return DOUBLE(normal, self, mean, spread); }
double THRandom_exponential(THGenerator *self, double rate) { return DOUBLE(exponential, self, rate); }
double THRandom_cauchy(THGenerator *self, double median, double sigma) { return DOUBLE(cauchy, self, median, sigma); }
double THRandom_logNormal(THGenerator *self, double mean, double spread) { return DOUBLE(logNormal, self, mean, spread); }
int THRandom_geometric(THGenerator *self, double p) { return INT(geometric, self, p); }
int THRandom_bernoulli(THGenerator *self, double p) { return INT(bernoulli, self, p); }
