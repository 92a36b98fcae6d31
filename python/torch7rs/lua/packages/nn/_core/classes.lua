-- The classes of nn and its neighbours: defining ours, letting scripts replace them, and finding the rest on first use.
local class_system = require 'torch._class'

local classes = {packages = {nn = {}, cudnn = {}, graph = {}, nngraph = {}}}

-- Scripts and rocks bring their own versions of classes that we have, such as nn.InstanceNormalization. Theirs win.
local replaceable, newmetatable = {}, torch.newmetatable

function torch.newmetatable(name, ...)
   if replaceable[name] then replaceable[name], class_system.registry[name] = nil, nil end
   return newmetatable(name, ...)
end

-- Scripts ask whether nn.LSTM and its kin exist before they define them, so until `require 'rnn'` only files see ours.
local recurrent = {}

-- Like torch.class, but it needs no global for the package.
function classes.define(name, parent_name, version, is_recurrent)
   local holder = not is_recurrent and classes.packages[name:match('^(%w+)%.[^.]*$')] or {}
   local class, parent = torch.class(name, parent_name, holder)
   recurrent[name] = is_recurrent
   replaceable[name] = true
   class.__implementation, class.__version = name, version or 1
   return class, parent
end

-- Saved models hold these classes whether or not their packages have been required.
local SOURCES = {
   {'^cudnn%.', 'nn._layers.cudnn'},
   {'^graph%.', 'graph._classes'},
   {'^nngraph%.', 'nngraph._classes'},
   {'^nn%.gModule$', 'nngraph._classes'},
   {'^nn%.ModuleFromCriterion$', 'nngraph._classes'},
}

function class_system.supply(name)
   if name:find('^torch%.') then return end
   for _, source in ipairs(SOURCES) do
      if name:find(source[1]) then require(source[2]) end
   end
   if not class_system.registry[name] then require('nn._core.python').define(name) end
end

for _, prefix in ipairs{'nn', 'cudnn'} do
   local package = classes.packages[prefix]
   local lazy = {}
   function lazy.__index(_, key)
      local name = type(key) == 'string' and key:find('^%u') and prefix .. '.' .. key
      local constructor = name and torch.getconstructortable(name)
      return (classes.shows_recurrent or not recurrent[name]) and constructor or nil
   end
   function lazy.__pairs()
      require('nn._core.python').define_all()
      return next, package
   end
   setmetatable(package, lazy)
end

return classes
