-- torch.File and its three kinds.
local classes = require 'torch._class'
local python = require 'torch._python'

local engine, torch = python.engine, package.loaded.torch
local methods = engine.file_methods

local File = torch.newmetatable('torch.File')
for name, method in pairs(methods) do File[name] = method end
File.storage = nil

-- The path or command of each disk or pipe file.
local names = setmetatable({}, {__mode = 'k'})

local function opener(class_name)
   local open = engine.constructors[class_name]
   return function(name, ...)
      local file = open(name, ...)
      if not methods.isOpened(file) then return nil end -- It was opened quietly.
      names[file] = name
      return file
   end
end

classes.builtin('torch.DiskFile', 'torch.File', opener('torch.DiskFile'))
classes.builtin('torch.PipeFile', 'torch.DiskFile', opener('torch.PipeFile'))
classes.builtin('torch.MemoryFile', 'torch.File', engine.constructors['torch.MemoryFile']).storage = methods.storage

function File:__tostring__()
   local class = torch.type(self)
   local place = names[self] and ' on <' .. names[self] .. '>' or ''
   local label = class == 'torch.DiskFile' and 'mode' or 'mode:' -- As Torch7 prints them.
   local mode = (self:isReadable() and 'r' or ' ') .. (self:isWritable() and 'w' or ' ')
   return ('%s%s [status: %s -- %s %s]'):format(class, place, self:isOpened() and 'open' or 'closed', label, mode)
end
