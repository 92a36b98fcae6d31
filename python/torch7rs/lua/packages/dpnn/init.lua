-- nn has dpnn's layers already, but not the methods that it adds to all. The real dpnn on LUA_PATH is loaded instead.
local real = package.searchpath('dpnn', package.path)
if real then return dofile(real) end

return require 'nn'
