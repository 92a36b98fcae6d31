/* What TH's functions are written with: the engine's side is in the folder above. */
#ifndef TORCH7RS_ENGINE_H
#define TORCH7RS_ENGINE_H

#include "TH.h"

#define INTERNAL __attribute__((visibility("hidden")))

/* `Argument` in call.rs. */
typedef struct {
  enum { IS_NIL, IS_FLAG, IS_INT, IS_REAL, IS_TYPE, IS_TEXT, IS_OBJECT, IS_INTS, IS_OBJECTS } kind;
  union {
    long integer;
    double number;
    struct {
      const void *pointer;
      size_t count;
    };
  };
} Argument;

/* `Allocator` in storage.rs. */
typedef struct {
  void *(*allocate)(const THByteStorage *storage, size_t bytes);
  void (*free)(const THByteStorage *storage, void *block);
} Allocator;

const char *torch7rs_call(const char *name, const Argument *arguments, size_t count, size_t results, Argument *answer);
void *torch7rs_adopt(size_t type, void *data, size_t size, const Allocator *allocator);
void torch7rs_retain(const void *object);
void torch7rs_release(const void *object);

/* Raises in the Lua that this thread runs, and returns if there is none. `argument` is 0 unless one is at fault. */
INTERNAL extern void (*raise_in_lua)(int argument, const char *message);

/* Calls a function of the overload table, and raises its error. `answer` says in which form its value is wanted. */
INTERNAL Argument call(const char *name, const Argument *arguments, size_t count, size_t results, Argument answer);

/* A storage that owns `data`, which came from the allocator. */
INTERNAL void *adopt(size_t type, void *data, ptrdiff_t size, THAllocator *allocator, void *context);

#define NIL ((Argument){.kind = IS_NIL})
#define TYPE ((Argument){IS_TYPE, .integer = TH_TYPE})
static inline Argument flag(long value) { return (Argument){IS_FLAG, .integer = value}; }
static inline Argument integer(long value) { return (Argument){IS_INT, .integer = value}; }
static inline Argument number(double value) { return (Argument){IS_REAL, .number = value}; }
static inline Argument text(const char *value) { return (Argument){IS_TEXT, .pointer = value}; }
static inline Argument object(const void *value) { return (Argument){IS_OBJECT, .pointer = value}; }
static inline Argument objects(const void *first, int count) {
  return (Argument){IS_OBJECTS, .pointer = first, .count = THMax(count, 0)};
}
static inline Argument itself(Argument value) { return value; }

#define ARGUMENT(x)                                                                                        \
  _Generic((x), Argument: itself, float: number, double: number, unsigned char: integer, char: integer,    \
           short: integer, int: integer, long: integer, const char *: text, default: object)(x)
#define EACH_1(x) ARGUMENT(x)
#define EACH_2(x, ...) ARGUMENT(x), EACH_1(__VA_ARGS__)
#define EACH_3(x, ...) ARGUMENT(x), EACH_2(__VA_ARGS__)
#define EACH_4(x, ...) ARGUMENT(x), EACH_3(__VA_ARGS__)
#define EACH_5(x, ...) ARGUMENT(x), EACH_4(__VA_ARGS__)
#define EACH_6(x, ...) ARGUMENT(x), EACH_5(__VA_ARGS__)
#define EACH_7(x, ...) ARGUMENT(x), EACH_6(__VA_ARGS__)
#define EIGHTH(a, b, c, d, e, f, g, h, ...) h
#define COUNT(...) EIGHTH(__VA_ARGS__, 7, 6, 5, 4, 3, 2, 1, )
#define ARGUMENTS(...) (Argument[]){TH_CONCAT_2(EACH_, COUNT(__VA_ARGS__))(__VA_ARGS__)}, COUNT(__VA_ARGS__)

/* For a call's effect alone. With FILL, the first one, two or three arguments are the results. */
#define DO(name, ...) call(#name, ARGUMENTS(__VA_ARGS__), 0, NIL)
#define FILL(name, ...) call(#name, ARGUMENTS(__VA_ARGS__), 1, NIL)
#define FILL2(name, ...) call(#name, ARGUMENTS(__VA_ARGS__), 2, NIL)
#define FILL3(name, ...) call(#name, ARGUMENTS(__VA_ARGS__), 3, NIL)
/* For its value. NUMBER gives an `accreal`, and NEW a reference that the caller must free. */
#define INT(name, ...) call(#name, ARGUMENTS(__VA_ARGS__), 0, integer(0)).integer
#define DOUBLE(name, ...) call(#name, ARGUMENTS(__VA_ARGS__), 0, number(0)).number
#define NUMBER(...) _Generic((accreal)0, long: INT(__VA_ARGS__), default: DOUBLE(__VA_ARGS__))
#define NEW(...) SET(NULL, __VA_ARGS__)
/* Sets the tensor `self` to the view that the call gives. */
#define SET(self, name, ...) mutable(call(#name, ARGUMENTS(__VA_ARGS__), 0, object(self)).pointer)
static inline void *mutable(const void *pointer) { return (void *)pointer; }

/* From here on, a row of a list in the headers is a definition. */
#define TH_FUNCTION(type, name, parameters, ...) \
  type name parameters { __VA_ARGS__; }

#endif
