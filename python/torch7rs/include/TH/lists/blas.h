/* BLAS, whose matrices are column-major, and loops over contiguous vectors. With a beta of 0, a result is not read. */
#define TH_BLAS(type, name, ...) TH_FUNCTION(type, THBlas_(name), __VA_ARGS__)
#define TH_VECTOR(name, parameters, element) \
  TH_FUNCTION(void, THVector_(name), parameters, EACH(n) r[i] = element)

TH_BLAS(void, swap, (long n, real *x, long incx, real *y, long incy),
        EACH(n) { real kept = x[i * incx]; x[i * incx] = y[i * incy]; y[i * incy] = kept; })
TH_BLAS(void, scal, (long n, real a, real *x, long incx), EACH(n) x[i * incx] = a == 0 ? 0 : a * x[i * incx])
TH_BLAS(void, copy, (long n, real *x, long incx, real *y, long incy), EACH(n) y[i * incy] = x[i * incx])
TH_BLAS(void, axpy, (long n, real a, real *x, long incx, real *y, long incy), EACH(n) y[i * incy] += a * x[i * incx])
TH_BLAS(real, dot, (long n, real *x, long incx, real *y, long incy),
        accreal sum = 0; EACH(n) sum += (accreal)x[i * incx] * y[i * incy]; return sum)

TH_BLAS(void, gemm,
        (char transa, char transb, long m, long n, long k, real alpha, real *a, long lda, real *b, long ldb, real beta,
         real *c, long ldc),
        if (k > 0) PRODUCT(matrix('n', c, m, n, ldc), beta, alpha, matrix(transa, a, m, k, lda), matrix(transb, b, k, n, ldb));
        else EACH(n) THBlas_(scal)(m, beta, c + i * ldc, 1))
TH_BLAS(void, gemv,
        (char trans, long m, long n, real alpha, real *a, long lda, real *x, long incx, real beta, real *y, long incy),
        long rows = is_transposed(trans) ? n : m, columns = m + n - rows;
        PRODUCT(matrix('t', y, rows, 1, incy), beta, alpha, matrix(trans, a, rows, columns, lda),
                matrix('t', x, columns, 1, incx)))
TH_BLAS(void, ger, (long m, long n, real alpha, real *x, long incx, real *y, long incy, real *a, long lda),
        EACH(n) THBlas_(axpy)(m, alpha * y[i * incy], x, incx, a + i * lda, 1))

TH_VECTOR(fill, (real *r, real value, ptrdiff_t n), value)
TH_VECTOR(copy, (real *r, const real *x, ptrdiff_t n), x[i])
TH_VECTOR(adds, (real *r, const real *x, real value, ptrdiff_t n), x[i] + value)
TH_VECTOR(muls, (real *r, const real *x, real value, ptrdiff_t n), x[i] * value)
TH_VECTOR(divs, (real *r, const real *x, real value, ptrdiff_t n), x[i] / value)
TH_VECTOR(cadd, (real *r, const real *x, const real *y, real alpha, ptrdiff_t n), x[i] + alpha * y[i])
TH_VECTOR(cmul, (real *r, const real *x, const real *y, ptrdiff_t n), x[i] * y[i])
TH_VECTOR(cdiv, (real *r, const real *x, const real *y, ptrdiff_t n), x[i] / y[i])

#undef TH_BLAS
#undef TH_VECTOR
