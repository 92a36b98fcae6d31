/* luaT: Torch7's classes, for C. C and Lua share one set of them, in the registry. */
#ifndef LUAT_UTILS_INC
#define LUAT_UTILS_INC

#include <stddef.h>

#ifdef __cplusplus
#define LUA_EXTERNC extern "C"
extern "C" {
#else
#define LUA_EXTERNC extern
#endif

#include <lauxlib.h>
#include <lua.h>

#define DLL_EXPORT
#define DLL_IMPORT
#define LUAT_API LUA_EXTERNC

#define lua_pushglobaltable(L) lua_pushvalue(L, LUA_GLOBALSINDEX)
#define lua_setuservalue lua_setfenv
#define lua_getuservalue lua_getfenv

/* The C library's memory. No bytes give NULL, and a failure raises. */
void *luaT_alloc(lua_State *L, ptrdiff_t size);
void *luaT_realloc(lua_State *L, void *block, ptrdiff_t size);
void luaT_free(lua_State *L, void *block);

/* These leave the class's metatable on the stack, and give its name as luaT_typenameid does. */
const char *luaT_newmetatable(lua_State *L, const char *name, const char *parent, lua_CFunction constructor,
                              lua_CFunction destructor, lua_CFunction factory);
const char *luaT_newlocalmetatable(lua_State *L, const char *name, const char *parent, lua_CFunction constructor,
                                   lua_CFunction destructor, lua_CFunction factory, int module);
int luaT_pushmetatable(lua_State *L, const char *name);
const char *luaT_typenameid(lua_State *L, const char *name);
const char *luaT_typename(lua_State *L, int at);

/* Lua takes over one reference to the object. NULL gives nil. */
void luaT_pushudata(lua_State *L, void *object, const char *name);
void *luaT_toudata(lua_State *L, int at, const char *name);
int luaT_isudata(lua_State *L, int at, const char *name);
void *luaT_checkudata(lua_State *L, int at, const char *name);
int luaT_typerror(lua_State *L, int at, const char *name);

/* These leave the field on the stack. */
void *luaT_getfieldcheckudata(lua_State *L, int at, const char *field, const char *name);
void *luaT_getfieldchecklightudata(lua_State *L, int at, const char *field);
double luaT_getfieldchecknumber(lua_State *L, int at, const char *field);
int luaT_getfieldcheckint(lua_State *L, int at, const char *field);
const char *luaT_getfieldcheckstring(lua_State *L, int at, const char *field);
int luaT_getfieldcheckboolean(lua_State *L, int at, const char *field);
void luaT_getfieldchecktable(lua_State *L, int at, const char *field);

int luaT_checkboolean(lua_State *L, int at);
int luaT_optboolean(lua_State *L, int at, int otherwise);
void luaT_pushlong(lua_State *L, long number);
long luaT_checklong(lua_State *L, int at);
long luaT_tolong(lua_State *L, int at);
void luaT_pushinteger(lua_State *L, ptrdiff_t number);
ptrdiff_t luaT_checkinteger(lua_State *L, int at);

void luaT_setfuncs(lua_State *L, const luaL_Reg *functions, int upvalues);
/* Adds functions to the table in the field `name` of the table on top. */
void luaT_registeratname(lua_State *L, const luaL_Reg *functions, const char *name);

/* Of "a.b.C": the root is "C", the module and the full parent "a.b", the outer parent "a" and the inner one "b". */
const char *luaT_classrootname(const char *name);
int luaT_classmodulename(const char *name, char *module);
int luaT_fullparentname(const char *name, char *parent);
int luaT_outerparentname(const char *name, char *parent);
int luaT_innerparentname(const char *name, char *parent);

void luaT_stackdump(lua_State *L);

/* The names of luaT's first version, which old packages use. */
#define luaT_pushmetaclass luaT_pushmetatable
#define luaT_id luaT_typename
#define luaT_id2typename luaT_typenameid
#define luaT_typename2id luaT_typenameid
#define luaT_checktypename2id luaT_typenameid
#define luaT_getmetaclass lua_getmetatable

#ifdef __cplusplus
}
#endif
#endif
