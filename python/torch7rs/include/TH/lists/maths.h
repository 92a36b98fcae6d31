/* A result, `r`, is resized. Operands of a pointwise function need equally many elements, not equal sizes. */
#define TH_UNARY(name) TH_TENSOR(void, name, (THTensor *r, THTensor *x), FILL(name, r, x))
#define TH_BY_VALUE(name, row) TH_TENSOR(void, name, (THTensor *r, THTensor *x, real value), FILL(row, r, x, value))
#define TH_BY_TENSOR(name, row) TH_TENSOR(void, name, (THTensor *r, THTensor *x, THTensor *y), FILL(row, r, x, y))
#define TH_BY_EITHER(name) TH_BY_VALUE(name, name) TH_BY_TENSOR(c##name, c##name)
#define TH_COMPARISON(name)                                                                            \
  TH_TENSOR(void, name##Value, (THByteTensor *r, THTensor *x, real value), FILL(name, r, x, value))    \
  TH_TENSOR(void, name##Tensor, (THByteTensor *r, THTensor *x, THTensor *y), FILL(name, r, x, y))      \
  TH_BY_VALUE(name##ValueT, name) TH_BY_TENSOR(name##TensorT, name)
#define TH_PRODUCT(name)                                                                              \
  TH_TENSOR(void, name, (THTensor *r, real beta, THTensor *m, real alpha, THTensor *x, THTensor *y),  \
            FILL(name, r, beta, m, alpha, x, y))
#define TH_TOTAL(name)                                                                                \
  TH_TENSOR(accreal, name##all, (THTensor *x), return NUMBER(name, x))                                \
  TH_TENSOR(void, name, (THTensor *r, THTensor *x, int dim, int keepdim),                             \
            FILL(name, r, x, at(dim)); reduced(r, dim, keepdim))
#define TH_PICK(name)                                                                                 \
  TH_TENSOR(void, name, (THTensor *r, THLongTensor *indices, THTensor *x, int dim, int keepdim),      \
            FILL2(name, r, indices, x, at(dim)); picked(r, indices, dim, keepdim))

/* Making */
TH_TENSOR(void, fill, (THTensor *self, real value), DO(fill, self, value))
TH_TENSOR(void, zero, (THTensor *self), DO(zero, self))
TH_TENSOR(void, zeros, (THTensor *r, THLongStorage *size), FILL(zeros, r, size))
TH_TENSOR(void, ones, (THTensor *r, THLongStorage *size), FILL(ones, r, size))
TH_TENSOR(void, zerosLike, (THTensor *r, THTensor *x), FILL(zeros_like, r, x))
TH_TENSOR(void, onesLike, (THTensor *r, THTensor *x), FILL(ones_like, r, x))
TH_TENSOR(void, eye, (THTensor *r, long rows, long columns), FILL(eye, r, rows, columns > 0 ? columns : rows))
TH_TENSOR(void, range, (THTensor *r, accreal first, accreal last, accreal step), FILL(range, r, first, last, step))
TH_TENSOR(void, arange, (THTensor *r, accreal first, accreal end, accreal step), FILL(arange, r, first, end, step))
TH_TENSOR(void, diag, (THTensor *r, THTensor *x, int k), FILL(diag, r, x, k))
TH_TENSOR(void, tril, (THTensor *r, THTensor *x, long k), FILL(tril, r, x, k))
TH_TENSOR(void, triu, (THTensor *r, THTensor *x, long k), FILL(triu, r, x, k))
TH_TENSOR(void, reshape, (THTensor *r, THTensor *x, THLongStorage *size), FILL(reshape, r, x, size))
TH_TENSOR(void, cat, (THTensor *r, THTensor *x, THTensor *y, int dim), FILL(cat, r, x, y, at_or_default(dim)))
TH_TENSOR(void, catArray, (THTensor *r, THTensor **inputs, int count, int dim),
          FILL(cat, r, objects(inputs, count), at_or_default(dim)))

/* Indexing */
TH_TENSOR(void, maskedFill, (THTensor *self, THByteTensor *mask, real value), DO(maskedFill, self, mask, value))
TH_TENSOR(void, maskedCopy, (THTensor *self, THByteTensor *mask, THTensor *x), DO(maskedCopy, self, mask, x))
TH_TENSOR(void, maskedSelect, (THTensor *r, THTensor *x, THByteTensor *mask), FILL(maskedSelect, r, x, mask))
TH_TENSOR(void, nonzero, (THLongTensor *indices, THTensor *x), FILL(nonzero, indices, x); from_zero(indices))
#define TH_READ(name, row) \
  TH_TENSOR(void, name, (THTensor *r, THTensor *x, int dim, THLongTensor *index), FILL(row, r, x, at(dim), index))
#define TH_WRITE(name, row, type) \
  TH_TENSOR(void, name, (THTensor *self, int dim, THLongTensor *index, type x), DO(row, self, at(dim), index, x))
TH_READ(indexSelect, index) TH_READ(gather, gather)
TH_WRITE(indexCopy, indexCopy, THTensor *) TH_WRITE(indexAdd, indexAdd, THTensor *) TH_WRITE(indexFill, indexFill, real)
TH_WRITE(scatter, scatter, THTensor *) TH_WRITE(scatterFill, scatter, real)

/* Pointwise */
TH_UNARY(abs) TH_UNARY(neg) TH_UNARY(sign)
TH_BY_VALUE(add, add) TH_BY_VALUE(sub, csub) TH_BY_VALUE(cmaxValue, cmax) TH_BY_VALUE(cminValue, cmin)
TH_BY_TENSOR(cmax, cmax) TH_BY_TENSOR(cmin, cmin)
TH_BY_EITHER(mul) TH_BY_EITHER(div) TH_BY_EITHER(pow) TH_BY_EITHER(fmod) TH_BY_EITHER(remainder)
TH_BY_EITHER(lshift) TH_BY_EITHER(rshift) TH_BY_EITHER(bitand) TH_BY_EITHER(bitor) TH_BY_EITHER(bitxor)
TH_COMPARISON(lt) TH_COMPARISON(le) TH_COMPARISON(gt) TH_COMPARISON(ge) TH_COMPARISON(eq) TH_COMPARISON(ne)
TH_TENSOR(void, clamp, (THTensor *r, THTensor *x, real low, real high), FILL(clamp, r, x, low, high))
TH_TENSOR(void, cadd, (THTensor *r, THTensor *x, real alpha, THTensor *y), FILL(add, r, x, alpha, y))
TH_TENSOR(void, csub, (THTensor *r, THTensor *x, real alpha, THTensor *y), FILL(csub, r, x, alpha, y))
TH_TENSOR(void, addcmul, (THTensor *r, THTensor *m, real alpha, THTensor *x, THTensor *y),
          FILL(addcmul, r, m, alpha, x, y))
TH_TENSOR(void, addcdiv, (THTensor *r, THTensor *m, real alpha, THTensor *x, THTensor *y),
          FILL(addcdiv, r, m, alpha, x, y))

/* Products */
TH_PRODUCT(addmv) TH_PRODUCT(addmm) TH_PRODUCT(addr) TH_PRODUCT(addbmm) TH_PRODUCT(baddbmm)
TH_TENSOR(accreal, dot, (THTensor *x, THTensor *y), return NUMBER(dot, x, y))
TH_TENSOR(void, cross, (THTensor *r, THTensor *x, THTensor *y, int dim), FILL(cross, r, x, y, at_or_default(dim)))
TH_TENSOR(void, match, (THTensor *r, THTensor *x, THTensor *y, real gain), FILL(match, r, x, y, gain))

/* Reductions and order */
TH_TOTAL(sum) TH_TOTAL(prod) TH_PICK(max) TH_PICK(min) TH_PICK(median) TH_PICK(mode)
TH_TENSOR(ptrdiff_t, numel, (THTensor *x), return THTensor_(nElement)(x))
TH_TENSOR(real, maxall, (THTensor *x), return NUMBER(max, x))
TH_TENSOR(real, minall, (THTensor *x), return NUMBER(min, x))
TH_TENSOR(real, medianall, (THTensor *x),
          THTensor *flat = NEW(reshape, x, THTensor_(nElement)(x)); THLongTensor *index = THLongTensor_new();
          THTensor_(median)(flat, index, flat, 0, 1); real median = THTensor_(get1d)(flat, 0);
          THTensor_(free)(flat); THLongTensor_free(index); return median)
TH_TENSOR(accreal, trace, (THTensor *x), return NUMBER(trace, x))
TH_TENSOR(int, equal, (THTensor *x, THTensor *y), return INT(equal, x, y))
TH_TENSOR(void, cumsum, (THTensor *r, THTensor *x, int dim), FILL(cumsum, r, x, at(dim)))
TH_TENSOR(void, cumprod, (THTensor *r, THTensor *x, int dim), FILL(cumprod, r, x, at(dim)))
TH_TENSOR(void, kthvalue, (THTensor *r, THLongTensor *indices, THTensor *x, long k, int dim, int keepdim),
          FILL2(kthvalue, r, indices, x, k, at(dim)); picked(r, indices, dim, keepdim))
TH_TENSOR(void, sort, (THTensor *r, THLongTensor *indices, THTensor *x, int dim, int descending),
          FILL2(sort, r, indices, x, at(dim), flag(descending)); from_zero(indices))
TH_TENSOR(void, topk, (THTensor *r, THLongTensor *indices, THTensor *x, long k, int dim, int largest, int sorted),
          FILL2(topk, r, indices, x, k, at(dim), flag(largest), flag(sorted)); from_zero(indices))
#ifdef TH_REAL_IS_BYTE
TH_TENSOR(int, logicalall, (THTensor *x), return INT(all, x))
TH_TENSOR(int, logicalany, (THTensor *x), return INT(any, x))
#endif

/* Random numbers */
#define TH_LAW1(name, row, type) TH_TENSOR(void, name, (THTensor *self, THGenerator *from, type a), DO(row, self, from, a))
#define TH_LAW2(name) \
  TH_TENSOR(void, name, (THTensor *self, THGenerator *from, double a, double b), DO(name, self, from, a, b))
TH_LAW1(geometric, geometric, double) TH_LAW1(bernoulli, bernoulli, double)
TH_LAW1(bernoulli_FloatTensor, bernoulli, THFloatTensor *) TH_LAW1(bernoulli_DoubleTensor, bernoulli, THDoubleTensor *)
TH_TENSOR(void, random, (THTensor *self, THGenerator *from), DO(random, self, from))
TH_TENSOR(void, clampedRandom, (THTensor *self, THGenerator *from, long low, long end),
          DO(random, self, from, low, end - 1))
TH_TENSOR(void, cappedRandom, (THTensor *self, THGenerator *from, long end), DO(random, self, from, 0, end - 1))
TH_TENSOR(void, randperm, (THTensor *r, THGenerator *from, long n), FILL(randperm, r, from, n); from_zero(r))

#if defined(TH_REAL_IS_FLOAT) || defined(TH_REAL_IS_DOUBLE)
TH_LAW1(exponential, exponential, double) TH_LAW2(uniform) TH_LAW2(normal) TH_LAW2(cauchy) TH_LAW2(logNormal)
TH_TENSOR(void, rand, (THTensor *r, THGenerator *from, THLongStorage *size), FILL(rand, r, from, size))
TH_TENSOR(void, randn, (THTensor *r, THGenerator *from, THLongStorage *size), FILL(randn, r, from, size))
TH_TENSOR(void, multinomial, (THLongTensor *indices, THGenerator *from, THTensor *weights, int n, int replacing),
          FILL(multinomial, indices, from, weights, n, flag(replacing)); from_zero(indices))

TH_UNARY(exp) TH_UNARY(log) TH_UNARY(log1p) TH_UNARY(sqrt) TH_UNARY(rsqrt) TH_UNARY(cinv) TH_UNARY(sigmoid)
TH_UNARY(sin) TH_UNARY(cos) TH_UNARY(tan) TH_UNARY(asin) TH_UNARY(acos) TH_UNARY(atan) TH_BY_TENSOR(atan2, atan2)
TH_UNARY(sinh) TH_UNARY(cosh) TH_UNARY(tanh)
TH_UNARY(ceil) TH_UNARY(floor) TH_UNARY(round) TH_UNARY(trunc) TH_UNARY(frac)
TH_TENSOR(void, tpow, (THTensor *r, real base, THTensor *x), FILL(pow, r, base, x))
TH_TENSOR(void, lerp, (THTensor *r, THTensor *x, THTensor *y, real weight), FILL(lerp, r, x, y, weight))
TH_TENSOR(void, linspace, (THTensor *r, real first, real last, long n), FILL(linspace, r, first, last, n))
TH_TENSOR(void, logspace, (THTensor *r, real first, real last, long n), FILL(logspace, r, first, last, n))

#define TH_SPREAD(name)                                                                               \
  TH_TENSOR(accreal, name##all, (THTensor *x, int biased), return NUMBER(name, x, flag(biased)))      \
  TH_TENSOR(void, name, (THTensor *r, THTensor *x, int dim, int biased, int keepdim),                 \
            FILL(name, r, x, at(dim), flag(biased)); reduced(r, dim, keepdim))
#define TH_HISTOGRAM(name) \
  TH_TENSOR(void, name, (THTensor *r, THTensor *x, long bins, real low, real high), FILL(name, r, x, bins, low, high))
TH_TOTAL(mean) TH_SPREAD(var) TH_SPREAD(std) TH_HISTOGRAM(histc) TH_HISTOGRAM(bhistc)
TH_TENSOR(accreal, normall, (THTensor *x, real p), return NUMBER(norm, x, p))
TH_TENSOR(void, norm, (THTensor *r, THTensor *x, real p, int dim, int keepdim),
          FILL(norm, r, x, p, at(dim)); reduced(r, dim, keepdim))
TH_TENSOR(void, renorm, (THTensor *r, THTensor *x, real p, int dim, real most), FILL(renorm, r, x, p, at(dim), most))
TH_TENSOR(accreal, dist, (THTensor *x, THTensor *y, real p), return NUMBER(dist, x, y, p))

/* Solvers and factorisations */
TH_TENSOR(void, gesv, (THTensor *x, THTensor *lu, THTensor *b, THTensor *a), FILL2(gesv, x, lu, b ? b : x, a ? a : lu))
TH_TENSOR(void, gels, (THTensor *x, THTensor *qr, THTensor *b, THTensor *a), FILL2(gels, x, qr, b ? b : x, a ? a : qr))
TH_TENSOR(void, trtrs,
          (THTensor *x, THTensor *copy, THTensor *b, THTensor *a, const char *uplo, const char *trans, const char *diag),
          FILL2(trtrs, x, copy, b ? b : x, a ? a : copy, uplo, trans, diag))
TH_TENSOR(void, syev, (THTensor *values, THTensor *vectors, THTensor *a, const char *jobz, const char *uplo),
          FILL2(symeig, values, vectors, a ? a : vectors, jobz, uplo))
TH_TENSOR(void, geev, (THTensor *values, THTensor *vectors, THTensor *a, const char *jobvr),
          FILL2(eig, values, vectors, a, jobvr))
TH_TENSOR(void, gesvd, (THTensor *u, THTensor *s, THTensor *v, THTensor *a, const char *jobu), FILL3(svd, u, s, v, a, jobu))
TH_TENSOR(void, getri, (THTensor *r, THTensor *a), FILL(inverse, r, a ? a : r))
TH_TENSOR(void, potrf, (THTensor *r, THTensor *a, const char *uplo), FILL(potrf, r, a ? a : r, uplo))
TH_TENSOR(void, potri, (THTensor *r, THTensor *a, const char *uplo), FILL(potri, r, a ? a : r, uplo))
TH_TENSOR(void, potrs, (THTensor *r, THTensor *b, THTensor *a, const char *uplo), FILL(potrs, r, b ? b : r, a, uplo))
TH_TENSOR(void, pstrf, (THTensor *r, THIntTensor *pivots, THTensor *a, const char *uplo, real tolerance),
          FILL2(pstrf, r, pivots, a, uplo, tolerance))
TH_TENSOR(void, qr, (THTensor *q, THTensor *r, THTensor *a), FILL2(qr, q, r, a))
TH_TENSOR(void, geqrf, (THTensor *r, THTensor *tau, THTensor *a), FILL2(geqrf, r, tau, a ? a : r))
TH_TENSOR(void, orgqr, (THTensor *r, THTensor *a, THTensor *tau), FILL(orgqr, r, a ? a : r, tau))
TH_TENSOR(void, ormqr, (THTensor *r, THTensor *a, THTensor *tau, THTensor *c, const char *side, const char *trans),
          FILL(ormqr, r, a ? a : r, tau, c, side, trans))
#endif
