/* Random numbers, from the same generators as Lua's. The default one is `torch._gen`. */
#ifndef TH_RANDOM_INC
#define TH_RANDOM_INC

#include "THGeneral.h"

#define torch_Generator "torch.Generator"
typedef struct THGenerator THGenerator;

TH_API THGenerator *THGenerator_new(void);
TH_API THGenerator *THGenerator_copy(THGenerator *self, THGenerator *from);
TH_API void THGenerator_free(THGenerator *self);
TH_API int THGenerator_isValid(THGenerator *self);

TH_API unsigned long THRandom_seed(THGenerator *self);
TH_API void THRandom_manualSeed(THGenerator *self, unsigned long seed);
TH_API unsigned long THRandom_initialSeed(THGenerator *self);
/* 32 bits. */
TH_API unsigned long THRandom_random(THGenerator *self);
TH_API double THRandom_uniform(THGenerator *self, double low, double high);
TH_API double THRandom_normal(THGenerator *self, double mean, double deviation);
TH_API double THRandom_exponential(THGenerator *self, double rate);
TH_API double THRandom_cauchy(THGenerator *self, double median, double sigma);
TH_API double THRandom_logNormal(THGenerator *self, double mean, double deviation);
TH_API int THRandom_geometric(THGenerator *self, double p);
TH_API int THRandom_bernoulli(THGenerator *self, double p);

#endif
