-- The interface of torch-hdf5, over h5py. Its objects are a file's number and a path, so threads can pass them on.
local python = require 'torch._python'

local fail, host = python.fail, python.import('formats.hdf5')

hdf5 = {}

local File, Group = torch.class('hdf5.HDF5File'), torch.class('hdf5.HDF5Group')
local DataSet, Options = torch.class('hdf5.HDF5DataSet'), torch.class('hdf5.DataSetOptions')

function Options:__init() end

function Options:setChunked(...)
   self._chunking = {...}
   return self
end

function Options:setDeflate(level)
   self._deflate = level or 6
   return self
end

function Options:close() end

function Options:__tostring__()
   return ('[DataSetOptions: chunking=%s]'):format(self._chunking and table.concat(self._chunking, 'x') or 'none')
end

for name, class in pairs{HDF5Group = Group, HDF5DataSet = DataSet} do
   function class:__init(file, path) self._fileID, self._path = file, path end
   function class:__tostring__() return ('[%s %s]'):format(name, self._path) end
   function class:close() end -- It closes with its file.
end

function DataSet:dataspaceSize() return host.sizes(self._fileID, self._path) end
function DataSet:all() return host.read(self._fileID, self._path) end

-- Takes an index or {first, last} for each dimension.
function DataSet:partial(...)
   local bounds = {}
   for i, range in ipairs{...} do
      if type(range) ~= 'table' then range = {range, range} end
      bounds[2 * i - 1], bounds[2 * i] = range[1], range[2] or range[1]
   end
   return host.read_part(self._fileID, self._path, unpack(bounds))
end

-- `path` is text with slashes, or a list of names.
local function below(group, path)
   if type(path) == 'table' then path = table.concat(path, '/') end
   return ((group._path .. '/' .. (path or '')):gsub('/+', '/'):gsub('(.)/$', '%1'))
end

function Group:read(path)
   path = below(self, path)
   return (host.is_group(self._fileID, path) and hdf5.HDF5Group or hdf5.HDF5DataSet)(self._fileID, path)
end

-- Scripts list a group through its field `_children`.
function Group:__index__(key)
   if key ~= '_children' then return false end
   local children = {}
   for _, name in ipairs(host.names(self._fileID, self._path)) do children[name] = self:read(name) end
   return children, true
end

function Group:all()
   local contents = self._children
   for name, child in pairs(contents) do contents[name] = child:all() end
   return contents
end

function Group:getOrCreateChild(name)
   host.require_group(self._fileID, below(self, name))
   return self:read(name)
end

Group.createChild = Group.getOrCreateChild

for _, method in ipairs{'write', 'append'} do
   Group[method] = function(self, path, data, options)
      if torch.isTensor(data) then
         options = options or {}
         return host[method](self._fileID, below(self, path), data, options._deflate, unpack(options._chunking or {}))
      end
      if type(data) ~= 'table' then fail('hdf5 takes tensors and tables of them, not a %s', torch.type(data)) end
      local group = self:getOrCreateChild(path)
      for name, value in pairs(data) do group[method](group, name, value, options) end
   end
end

function File:__init(name, mode)
   self._fileID, self._filename = host.open_file(name, mode or 'a')
   self._rootGroup = hdf5.HDF5Group(self._fileID, '/')
end

for _, method in ipairs{'read', 'all', 'write', 'append'} do
   File[method] = function(self, ...) return self._rootGroup[method](self._rootGroup, ...) end
end

function File:filename() return self._filename end
function File:close() host.close(self._fileID) end
function File:__tostring__() return ('[HDF5File: %s]'):format(self._filename) end
function File.open(name, mode) return hdf5.HDF5File(name, mode) end
hdf5.open = File.open

function hdf5.debugMode() end

return hdf5
