-- readObject and writeObject, and the functions that save to a path, a string or a storage.
local codec = require 'torch._file.codec'
local python = require 'torch._python'

local engine, fail, torch = python.engine, python.fail, package.loaded.torch
local File = torch.getmetatable('torch.File')

local WRITE_MODES = {binary = true, ascii = true}
local READ_MODES = {binary = true, ascii = true, b32 = true, b64 = true}

function File:isWritableObject(value) return codec.tag_of(value) end

function File:writeObject(value, name, replace) engine.write_object(self, codec.writer(self, value, name, replace)) end

function File:readObject() return (engine.read_object(self, codec.reader(self))) end

local function check_options(mode, modes, referenced)
   if mode ~= nil and not modes[mode] then
      fail('the mode must be "binary"%s or "ascii", not %s', modes.b32 and ', "b32", "b64"' or '', tostring(mode))
   end
   if referenced ~= nil and type(referenced) ~= 'boolean' then
      fail('referenced must be true or false, not %s', type(referenced))
   end
end

local function check_path(path)
   if type(path) ~= 'string' and type(path) ~= 'number' then fail('a file name expected, not %s', torch.type(path)) end
   return tostring(path)
end

-- Calls action(file, ...) and closes the file, whatever happens. The first error wins.
local function using(file, action, ...)
   local done, result = pcall(action, file, ...)
   local closed, problem = pcall(engine.file_methods.close, file)
   if not done then error(result, 0) end
   if not closed then error(problem, 0) end
   return result
end

local function write(file, value, mode, referenced, trimmed)
   file[mode or 'binary'](file)
   file:referenced(referenced ~= false)
   local hooks, root = codec.writer(file, value)
   engine.write_object(file, hooks, root, trimmed)
end

local function read(file, mode, referenced)
   return (engine.load(file, codec.reader(file), mode, referenced ~= false))
end

local host

function torch.save(path, value, mode, referenced)
   check_options(mode, WRITE_MODES, referenced)
   host = host or python.import('process')
   local pending, temporary = host.begin_saving(check_path(path))
   local saved, problem = pcall(function()
      using(torch.DiskFile(temporary, 'w'), write, value, mode, referenced, true)
   end)
   host.finish_saving(pending, saved)
   if not saved then error(problem, 0) end
end

function torch.load(path, mode, referenced)
   check_options(mode, READ_MODES, referenced)
   return using(torch.DiskFile(check_path(path), 'r'), read, mode, referenced)
end

torch.saveobj, torch.loadobj = torch.save, torch.load

function torch.serializeToStorage(value, mode)
   check_options(mode, WRITE_MODES)
   local storage = using(torch.MemoryFile(), function(file)
      write(file, value, mode)
      return file:storage()
   end)
   return storage:resize(storage:size() - 1) -- A memory file ends in a zero byte.
end

function torch.serialize(value, mode) return torch.serializeToStorage(value, mode):string() end

function torch.deserializeFromStorage(storage, mode)
   check_options(mode, READ_MODES)
   if torch.type(storage) ~= 'torch.CharStorage' then fail('a CharStorage expected, not %s', torch.type(storage)) end
   local size = storage:size()
   local terminated = torch.CharStorage(size + 1)
   if size > 0 then torch.CharStorage(terminated, 1, size):copy(storage) end
   return using(torch.MemoryFile(terminated, 'r'), read, mode)
end

function torch.deserialize(text, mode)
   if type(text) ~= 'string' then fail('a string expected, not %s', torch.type(text)) end
   return torch.deserializeFromStorage(torch.CharStorage():string(text), mode)
end
