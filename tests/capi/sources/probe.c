/* A module for the tests, which is also a library for the FFI. */
#include <TH.h>
#include <luaT.h>
#include <pthread.h>

#define TENSOR "torch.DoubleTensor"

static int blocks, refuses;

static void *counted_malloc(void *context, ptrdiff_t size) {
  if (refuses) THError("no more blocks");
  return ++*(int *)context, malloc(size);
}
static void counted_free(void *context, void *block) { --*(int *)context, free(block); }
static THAllocator counted = {counted_malloc, NULL, counted_free};

static int counted_storage(lua_State *L) {
  THDoubleStorage *storage = THDoubleStorage_newWithAllocator(luaL_checkint(L, 1), &counted, &blocks);
  THDoubleStorage_fill(storage, 7);
  luaT_pushudata(L, storage, "torch.DoubleStorage");
  return 1;
}

static int count_blocks(lua_State *L) {
  refuses = lua_toboolean(L, 1);
  lua_pushinteger(L, blocks);
  return 1;
}

/* Numbers the elements of the first in the order of the walk, and copies them to the second. */
static int number(lua_State *L) {
  THDoubleTensor *x = luaT_checkudata(L, 1, TENSOR), *y = luaT_checkudata(L, 2, TENSOR);
  double next = 0;
  TH_TENSOR_APPLY(double, x, *x_data = next++;)
  TH_TENSOR_APPLY2(double, y, double, x, *y_data = *x_data;)
  return 0;
}

static int accumulate(lua_State *L) {
  THDoubleTensor *x = luaT_checkudata(L, 1, TENSOR);
  int dim = luaL_checkint(L, 2);
  TH_TENSOR_DIM_APPLY(double, x, dim, for (long i = 1; i < x_size; i++) x_data[i * x_stride] += x_data[(i - 1) * x_stride];)
  return 0;
}

static void *view_often(void *tensor) {
  THDoubleTensor *x = tensor;
  for (int i = 0; i < 2000; i++) {
    THDoubleTensor *row = THDoubleTensor_newSelect(x, 0, i % x->size[0]);
    THDoubleStorage_retain(x->storage);
    THAssert(THDoubleTensor_sumall(row) == row->size[0]);
    THDoubleStorage_free(x->storage);
    THDoubleTensor_free(row);
  }
  return NULL;
}

static int view_in_threads(lua_State *L) {
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, view_often, luaT_checkudata(L, 1, TENSOR));
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  return 0;
}

static void *spin(void *count) {
  while (THAtomicAddLong(count, 1) >= 0) continue;
  return NULL;
}

void leave_a_thread(void) {
  static long count;
  pthread_t thread;
  pthread_create(&thread, NULL, spin, &count);
  while (!THAtomicGetLong(&count)) continue;
}

double checked(double x) {
  THArgCheck(x >= 0, 1, "%.1f is negative", x);
  return x;
}

static int check(lua_State *L) {
  lua_pushnumber(L, checked(luaL_checknumber(L, 1)));
  return 1;
}

static int cell_new(lua_State *L) {
  double *cell = luaT_alloc(L, sizeof *cell);
  *cell = luaL_checknumber(L, 1);
  luaT_pushudata(L, cell, "probe.Cell");
  return 1;
}

static int cell_get(lua_State *L) {
  lua_pushnumber(L, *(double *)luaT_checkudata(L, 1, "probe.Cell"));
  return 1;
}

int luaopen_probe(lua_State *L) {
  static const luaL_Reg methods[] = {{"get", cell_get}, {NULL, NULL}};
  static const luaL_Reg functions[] = {
      {"counted_storage", counted_storage}, {"blocks", count_blocks}, {"number", number}, {"accumulate", accumulate},
      {"view_in_threads", view_in_threads}, {"check", check},         {NULL, NULL}};
  luaL_register(L, "probe", functions);
  luaT_newmetatable(L, "probe.Cell", NULL, cell_new, NULL, NULL);
  luaT_setfuncs(L, methods, 0);
  lua_pop(L, 1);
  return 1;
}
