/* Compiles the bodies in the list of BLAS and vector functions, for every type. */
#include "engine.h"

#define EACH(n) for (ptrdiff_t i = 0; i < n; i++)
#define PRODUCT(c, beta, alpha, a, b) product(TH_TYPE, c, ARGUMENT(beta), ARGUMENT(alpha), a, b)

typedef struct {
  void *data;
  long sizes[2], strides[2];
} Matrix;

static int is_transposed(char trans) { return trans != 'n' && trans != 'N'; }

/* The sizes are those after any transposition. */
static Matrix matrix(char trans, void *data, long rows, long columns, long leading) {
  int is_row_major = is_transposed(trans);
  if ((is_row_major ? rows : columns) <= 1) leading = 1;
  if (leading < 1) THError("BLAS needs a positive leading dimension or increment, not %ld", leading);
  return (Matrix){data, {rows, columns}, {is_row_major ? leading : 1, is_row_major ? 1 : leading}};
}

/* A tensor over memory that stays the caller's. */
static void *borrow(size_t type, const Matrix *m) {
  static THAllocator none;
  ptrdiff_t extent = 1 + (m->sizes[0] - 1) * m->strides[0] + (m->sizes[1] - 1) * m->strides[1];
  void *storage = adopt(type, m->data, extent, &none, NULL);
  Argument class = {IS_TYPE, .integer = type};
  Argument sizes = {IS_INTS, .pointer = m->sizes, .count = 2}, strides = {IS_INTS, .pointer = m->strides, .count = 2};
  void *tensor = NEW(Tensor, class, storage, 1, sizes, strides);
  torch7rs_release(storage);
  return tensor;
}

static void product(size_t type, Matrix c, Argument beta, Argument alpha, Matrix a, Matrix b) {
  if (c.sizes[0] <= 0 || c.sizes[1] <= 0 || a.sizes[1] <= 0) return;
  void *result = borrow(type, &c), *left = borrow(type, &a), *right = borrow(type, &b);
  FILL(addmm, result, beta, result, alpha, left, right);
  torch7rs_release(result), torch7rs_release(left), torch7rs_release(right);
}

#define TH_GENERIC_FILE "lists/blas.h"
#include "THGenerateAllTypes.h"
