-- Writes named values as rows of a text file, and plots them. A column's key is its name, or after setNames its place.
local paths = require 'paths'
local python = require 'torch._python'
local sys = require 'sys'

local fail = python.fail

local TIMESTAMP = '-%Y_%m_%d_' .. (jit.os == 'Windows' and '%H-%M-%S' or '%X') -- There a name cannot hold colons.

local Logger = torch.class('optim.Logger')

function Logger:__init(path, timestamped)
   self.name, self.file = path or 'stdout', io.stdout
   if path then
      paths.mkdir(paths.dirname(path))
      local file, problem = io.open(timestamped and path .. os.date(TIMESTAMP) or path, 'w')
      self.file, self.epsfile = file or fail('cannot write the log: %s', problem), path .. '.eps'
   else
      print('<Logger> warning: no path provided, logging to std out')
   end
   self.names, self.idx, self.symbols, self.styles, self._columns = {}, {}, {}, {}, {}
   self.empty, self.showPlot, self.logscale, self.defaultStyle = true, true, false, '+'
end

local function write_row(self, cells)
   for _, cell in ipairs(cells) do self.file:write(cell, '\t') end
   self.file:write('\n')
   self.file:flush()
end

function Logger:setNames(names)
   local header = {}
   self.names, self.nsymbols, self.empty, self._columns = names, #names, false, {}
   for key, name in pairs(names) do
      self.idx[name], self.symbols[key], self.styles[key] = key, {}, self.styles[key] or {self.defaultStyle}
      table.insert(self._columns, key)
      table.insert(header, name)
   end
   write_row(self, header)
   return self
end

function Logger:add(values)
   if self.empty then
      local names = {}
      for key in pairs(values) do names[key] = key end
      self:setNames(names)
   end
   for key, value in pairs(values) do
      if not self.symbols[key] then fail('the log has no column %s', key) end
      if type(value) ~= 'number' and type(value) ~= 'string' then fail('can only log numbers and strings') end
   end
   local cells = {}
   for i, key in ipairs(self._columns) do
      local value = values[key]
      cells[i] = type(value) == 'number' and ('%11.4e'):format(value) or value or ''
      if value then table.insert(self.symbols[key], value) end
   end
   write_row(self, cells)
end

function Logger:style(styles)
   for key, style in pairs(styles) do
      if type(style) ~= 'string' and type(style) ~= 'table' then fail('a style is a string or a table of strings') end
      self.styles[key] = type(style) == 'table' and style or {style}
   end
   return self
end

function Logger:setlogscale(enabled) self.logscale = enabled end
function Logger:display(enabled) self.showPlot = enabled end

local function numbers(values)
   local converted = torch.DoubleTensor(#values)
   for i, value in ipairs(values) do converted[i] = tonumber(value) or 0 / 0 end
   return converted
end

-- Scripts plot after every step, and a drawing takes far longer than one. So after each, a logger rests this many
-- times as long. The columns that it is asked for meanwhile are drawn by a later call, or when the script ends.
local REST = 20
local put_off, resting_until = {}, setmetatable({}, {__mode = 'k'})

local function draw(self, keys)
   local curves, started = {}, sys.clock()
   put_off[self] = nil
   for _, key in ipairs(keys) do
      local name = tostring(self.names[key])
      for _, style in ipairs(#self.symbols[key] > 1 and self.styles[key] or {}) do
         table.insert(curves, {numbers(self.symbols[key]), kind = 'plot', name = name, style = style})
      end
   end
   if #curves == 0 or not self.epsfile or self.warned then return end
   local figure = {curves = curves, title = self.name, grid = true, logscale = self.logscale}
   local problem = python.import('formats.plot').draw(self.epsfile, paths.extname(self.epsfile), figure)
   resting_until[self] = sys.clock() + REST * (sys.clock() - started)
   if problem then
      print('<Logger> warning: ' .. problem)
      self.warned = true
   end
end

require('torch._exit').write_at_end(function()
   for logger, keys in pairs(put_off) do draw(logger, keys) end
end)

-- Draws the named columns, or all, into `epsfile`. Training goes on if it cannot.
function Logger:plot(...)
   local keys = ... and {} or self._columns
   for i, name in ipairs{...} do keys[i] = self.idx[name] or fail('the log has no column %s', name) end
   if sys.clock() < (resting_until[self] or 0) then put_off[self] = keys else draw(self, keys) end
end

return Logger
