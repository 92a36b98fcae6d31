-- The interface of Lua CJSON 2.1.
return require('cjson._module')()
