-- LuaJIT built with Lua 5.2 compatibility, as Torch7's was.
std = 'luajit'
max_line_length = 120
-- A method need not use its `self`.
self = false

read_globals = {'rawlen', table = {fields = {'pack', 'unpack'}}, package = {fields = {'searchers'}}}
-- Torch7's packages are global tables, which other packages add to.
globals = {
   'bit32', 'cudnn', 'cutorch', 'dok', 'gnuplot', 'graph', 'hdf5', 'image', 'include', 'lfs',
   'loadcaffe', 'nn', 'nngraph', 'nnx', 'optim', 'paths', 'sys', 'torch', 'xlua',
}
