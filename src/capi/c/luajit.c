/* What takes a knowledge of LuaJIT's insides: raising with no lua_State at hand, and keeping libraries loaded. */
#include "lauxlib.h"
#include "lj_obj.h"

#define INTERNAL __attribute__((visibility("hidden")))

lua_State *torch7rs_running_lua(void);

/* An error must be raised in the coroutine that is running, and a call through the FFI may come from compiled code. */
INTERNAL void raise_in_running_lua(int argument, const char *message) {
  lua_State *L = torch7rs_running_lua();
  if (!L) return;
  lua_State *current = gco2th(gcref(G(L)->cur_L));
  if (current->cframe) L = current;
  /* Compiled code does not keep the stack's bounds up to date. */
  TValue *compiled_base = tvref(G(L)->jit_base);
  if (compiled_base) L->base = compiled_base;
  if (curr_funcisL(L)) L->top = curr_topL(L);
  if (compiled_base) {
    lua_pushstring(L, message);
    lua_error(L);
  }
  if (argument) luaL_argerror(L, argument, message);
  luaL_error(L, "%s", message);
}

/* LuaJIT's calls are linked to this one. A library may have left threads, handlers or an allocator behind, so it stays. */
INTERNAL int dlclose(void *library) {
  (void)library;
  return 0;
}
