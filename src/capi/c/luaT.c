/* luaT, on the classes of the bundled `torch` package. */
#include "luaT.h"

#include "engine.h"

/* The registry's table of the Lua functions that this calls. `torch/_c.lua` fills it in. */
#define HELPERS "torch7rs.luaT"

void *torch7rs_to_object(lua_State *L, int at);
INTERNAL void raise_in_running_lua(int argument, const char *message);

__attribute__((constructor)) static void send_errors_to_lua(void) { raise_in_lua = raise_in_running_lua; }

static int absolute(lua_State *L, int at) { return at < 0 && at > LUA_REGISTRYINDEX ? lua_gettop(L) + 1 + at : at; }

static void push_helper(lua_State *L, const char *name) {
  luaL_checkstack(L, 8, "luaT");
  lua_getfield(L, LUA_REGISTRYINDEX, HELPERS);
  if (lua_isnil(L, -1)) luaL_error(L, "luaT needs a Lua state that torch7rs has made");
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
}

void *luaT_realloc(lua_State *L, void *block, ptrdiff_t size) {
  if (size == 0) return free(block), NULL;
  block = size > 0 ? realloc(block, size) : NULL;
  if (!block) luaL_error(L, "not enough memory for %f bytes", (lua_Number)size);
  return block;
}
void *luaT_alloc(lua_State *L, ptrdiff_t size) { return luaT_realloc(L, NULL, size); }
void luaT_free(TH_UNUSED lua_State *L, void *block) { free(block); }

/* Classes */

const char *luaT_newlocalmetatable(lua_State *L, const char *name, const char *parent, lua_CFunction constructor,
                                   lua_CFunction destructor, lua_CFunction factory, int module) {
  const lua_CFunction functions[] = {constructor, destructor, factory};
  module = absolute(L, module);
  push_helper(L, "newmetatable");
  lua_pushstring(L, name);
  lua_pushstring(L, parent);
  for (int i = 0; i < 3; i++) functions[i] ? lua_pushcfunction(L, functions[i]) : lua_pushnil(L);
  module ? lua_pushvalue(L, module) : lua_pushnil(L);
  lua_call(L, 6, 1);
  return luaT_typenameid(L, name);
}

const char *luaT_newmetatable(lua_State *L, const char *name, const char *parent, lua_CFunction constructor,
                              lua_CFunction destructor, lua_CFunction factory) {
  return luaT_newlocalmetatable(L, name, parent, constructor, destructor, factory, 0);
}

int luaT_pushmetatable(lua_State *L, const char *name) {
  lua_getfield(L, LUA_REGISTRYINDEX, name);
  if (lua_isnil(L, -1)) { /* nn defines most of its classes when they are first asked for. */
    lua_pop(L, 1);
    push_helper(L, "find");
    lua_pushstring(L, name);
    lua_call(L, 1, 1);
  }
  if (lua_istable(L, -1)) return 1;
  lua_pop(L, 1);
  return 0;
}

/* Pops a class. The registry keeps its name alive. */
static const char *pop_name(lua_State *L) {
  lua_rawget(L, LUA_REGISTRYINDEX);
  const char *name = lua_tostring(L, -1);
  lua_pop(L, 1);
  return name;
}

const char *luaT_typenameid(lua_State *L, const char *name) { return luaT_pushmetatable(L, name) ? pop_name(L) : NULL; }

const char *luaT_typename(lua_State *L, int at) {
  if (lua_type(L, at) <= LUA_TTHREAD) return lua_getmetatable(L, at) ? pop_name(L) : NULL;
  at = absolute(L, at); /* It is cdata, which torch.metatype may have named. */
  push_helper(L, "typename");
  lua_pushvalue(L, at);
  lua_call(L, 1, 1);
  const char *name = lua_tostring(L, -1);
  lua_pop(L, 1);
  return name;
}

/* Objects. The userdata of a tensor, storage or generator is the engine's; any other holds a pointer. */

void luaT_pushudata(lua_State *L, void *object, const char *name) {
  if (!object) return lua_pushnil(L);
  if (!luaT_pushmetatable(L, name)) luaL_error(L, "unknown Torch class <%s>", name);
  lua_pushliteral(L, "__pushudata");
  lua_rawget(L, -2);
  if (lua_isnil(L, -1)) {
    lua_pop(L, 1);
    *(void **)lua_newuserdata(L, sizeof object) = object;
    lua_insert(L, -2);
    lua_setmetatable(L, -2);
    return;
  }
  lua_remove(L, -2);
  lua_pushnumber(L, (lua_Number)(size_t)object);
  lua_call(L, 1, 1);
}

static int is_instance(lua_State *L, int at, const char *name) {
  int top = lua_gettop(L), found = 0;
  lua_pushvalue(L, at);
  if (!luaT_pushmetatable(L, name)) luaL_error(L, "unknown Torch class <%s>", name);
  lua_pushliteral(L, "__cuda"); /* A CUDA tensor is a host tensor in all but its metatable. */
  lua_rawget(L, top + 2);
  while (!found && lua_getmetatable(L, top + 1)) {
    found = lua_rawequal(L, -1, top + 2) || lua_rawequal(L, -1, top + 3);
    if (lua_rawequal(L, -1, top + 1)) break; /* Some libraries' metatables are their own. */
    lua_replace(L, top + 1);
  }
  lua_settop(L, top);
  return found;
}

void *luaT_toudata(lua_State *L, int at, const char *name) {
  if (lua_type(L, at) != LUA_TUSERDATA || !is_instance(L, at, name)) return NULL;
  return lua_objlen(L, at) == sizeof(void *) ? *(void **)lua_touserdata(L, at) : torch7rs_to_object(L, at);
}

int luaT_isudata(lua_State *L, int at, const char *name) { return luaT_toudata(L, at, name) != NULL; }

void *luaT_checkudata(lua_State *L, int at, const char *name) {
  void *object = luaT_toudata(L, at, name);
  if (!object) luaT_typerror(L, at, name);
  return object;
}

static const char *describe(lua_State *L, int at) {
  const char *name = luaT_typename(L, at);
  return name ? name : luaL_typename(L, at);
}

int luaT_typerror(lua_State *L, int at, const char *name) {
  at = absolute(L, at);
  return luaL_argerror(L, at, lua_pushfstring(L, "%s expected, got %s", name, describe(L, at)));
}

/* For torch.pushudata: takes an address and the name of a class. */
int luaT_lua_pushudata(lua_State *L) {
  luaT_pushudata(L, (void *)(size_t)luaL_checknumber(L, 1), luaL_checkstring(L, 2));
  return 1;
}

/* For torch.pointer: gives the address that an object of one of C's classes holds, and nothing for any other value. */
int luaT_lua_pointer(lua_State *L) {
  if (lua_type(L, 1) != LUA_TUSERDATA || lua_objlen(L, 1) != sizeof(void *) || !luaT_typename(L, 1)) return 0;
  lua_pushnumber(L, (lua_Number) * (size_t *)lua_touserdata(L, 1));
  return 1;
}

/* Fields and arguments */

#define GET_FIELD(expected, is_right)                                                                           \
  lua_getfield(L, at, field);                                                                                   \
  if (!(is_right))                                                                                              \
    luaL_error(L, "bad argument #%d (field %s: %s expected, got %s)", at, field, expected, describe(L, -1))

void *luaT_getfieldcheckudata(lua_State *L, int at, const char *field, const char *name) {
  void *object;
  GET_FIELD(name, object = luaT_toudata(L, -1, name));
  return object;
}

void *luaT_getfieldchecklightudata(lua_State *L, int at, const char *field) {
  GET_FIELD("light userdata", lua_islightuserdata(L, -1));
  return lua_touserdata(L, -1);
}

double luaT_getfieldchecknumber(lua_State *L, int at, const char *field) {
  GET_FIELD("number", lua_isnumber(L, -1));
  return lua_tonumber(L, -1);
}

int luaT_getfieldcheckint(lua_State *L, int at, const char *field) { return luaT_getfieldchecknumber(L, at, field); }

const char *luaT_getfieldcheckstring(lua_State *L, int at, const char *field) {
  GET_FIELD("string", lua_isstring(L, -1));
  return lua_tostring(L, -1);
}

int luaT_getfieldcheckboolean(lua_State *L, int at, const char *field) {
  GET_FIELD("boolean", lua_isboolean(L, -1));
  return lua_toboolean(L, -1);
}

void luaT_getfieldchecktable(lua_State *L, int at, const char *field) { GET_FIELD("table", lua_istable(L, -1)); }

int luaT_checkboolean(lua_State *L, int at) {
  if (!lua_isboolean(L, at)) luaT_typerror(L, at, "boolean");
  return lua_toboolean(L, at);
}

int luaT_optboolean(lua_State *L, int at, int otherwise) { return luaL_opt(L, luaT_checkboolean, at, otherwise); }
void luaT_pushlong(lua_State *L, long number) { lua_pushnumber(L, number); }
long luaT_checklong(lua_State *L, int at) { return luaL_checknumber(L, at); }
long luaT_tolong(lua_State *L, int at) { return lua_tonumber(L, at); }
void luaT_pushinteger(lua_State *L, ptrdiff_t number) { luaT_pushlong(L, number); }
ptrdiff_t luaT_checkinteger(lua_State *L, int at) { return luaT_checklong(L, at); }

void luaT_setfuncs(lua_State *L, const luaL_Reg *functions, int upvalues) { luaL_setfuncs(L, functions, upvalues); }

void luaT_registeratname(lua_State *L, const luaL_Reg *functions, const char *name) {
  lua_pushstring(L, name);
  lua_rawget(L, -2);
  if (lua_isnil(L, -1)) {
    lua_pop(L, 1);
    lua_newtable(L);
    lua_pushstring(L, name);
    lua_pushvalue(L, -2);
    lua_rawset(L, -4);
  }
  luaL_setfuncs(L, functions, 0);
  lua_pop(L, 1);
}

/* Names */

const char *luaT_classrootname(const char *name) {
  const char *dot = strrchr(name, '.');
  return dot ? dot + 1 : name;
}

static int copy_until(const char *dot, const char *name, char *copy) {
  size_t length = dot ? dot - name : 0;
  memcpy(copy, name, length);
  copy[length] = '\0';
  return dot != NULL;
}

int luaT_fullparentname(const char *name, char *parent) { return copy_until(strrchr(name, '.'), name, parent); }
int luaT_outerparentname(const char *name, char *parent) { return copy_until(strchr(name, '.'), name, parent); }
int luaT_classmodulename(const char *name, char *module) { return luaT_fullparentname(name, module); }

int luaT_innerparentname(const char *name, char *parent) {
  int has_parent = luaT_fullparentname(name, parent);
  const char *inner = luaT_classrootname(parent);
  memmove(parent, inner, strlen(inner) + 1);
  return has_parent;
}

void luaT_stackdump(lua_State *L) {
  for (int at = 1; at <= lua_gettop(L); at++) {
    const char *class = luaT_typename(L, at);
    printf("%3d. ", at);
    switch (lua_type(L, at)) {
      case LUA_TSTRING: printf("'%s'\n", lua_tostring(L, at)); break;
      case LUA_TBOOLEAN: puts(lua_toboolean(L, at) ? "true" : "false"); break;
      case LUA_TNUMBER: printf("%g\n", lua_tonumber(L, at)); break;
      case LUA_TTABLE:
      case LUA_TUSERDATA:
        printf("%s %p [%s]\n", luaL_typename(L, at), lua_topointer(L, at), class ? class : "not a Torch object");
        break;
      default: printf("Lua object type: %s\n", luaL_typename(L, at));
    }
  }
  puts("---------------------------------------------");
}
