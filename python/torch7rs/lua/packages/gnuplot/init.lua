-- The gnuplot package. Figures in files are drawn by matplotlib. One in a window is kept for figprint, but not shown.
local python = require 'torch._python'

local fail = python.fail

gnuplot = {}

local figures, current, warned = {}, nil, {}

-- A missing picture is no reason to stop training.
local function warn(message)
   if not warned[message] then io.stderr:write('gnuplot: ', message, '\n') end
   warned[message] = true
end

local function draw(figure, path, format)
   local problem = python.import('formats.plot').draw(path, format, figure)
   if problem then warn(problem) end
end

-- Figures

function gnuplot.figure(number)
   current = number or table.maxn(figures) + 1
   figures[current] = figures[current] or {curves = {}}
   return current
end

local function active() return figures[figures[current] and current or gnuplot.figure()] end

for _, format in ipairs{'eps', 'pdf', 'png', 'svg'} do
   gnuplot[format .. 'figure'] = function(path, number)
      local figure = figures[gnuplot.figure(number)]
      figure.path, figure.format = path, format
      return current
   end
end

function gnuplot.figprint(path) draw(active(), path, require('paths').extname(path)) end

function gnuplot.plotflush(number)
   local figure = figures[number or current]
   if not (figure and figure.path and figure.is_changed) then return end
   figure.is_changed = false
   draw(figure, figure.path, figure.format)
end

function gnuplot.close(number)
   gnuplot.plotflush(number)
   figures[number or current or 1] = nil
end

function gnuplot.closeall()
   for number in pairs(figures) do gnuplot.close(number) end
end

require('torch._exit').write_at_end(gnuplot.closeall)

-- Settings

local function set(field, value)
   local figure = active()
   figure[field], figure.is_changed = value, true
end

for _, field in ipairs{'title', 'xlabel', 'ylabel', 'zlabel', 'grid', 'logscale', 'axis'} do
   gnuplot[field] = function(value) set(field, value) end
end

function gnuplot.movelegend(horizontal, vertical) set('legend', {horizontal, vertical}) end

for _, name in ipairs{'raw', 'setgnuplotexe', 'setterm'} do
   gnuplot[name] = function() warn(name .. ' is ignored, since the gnuplot program is not used') end
end

-- Plots

-- From {[name,] tensor..., [style]}. The tensors are copied, since the figure is drawn later.
local function parse_curve(arguments, kind)
   local curve = {kind = kind, name = '', style = ''}
   for i, argument in ipairs(arguments) do
      if type(argument) == 'string' then
         curve[i == 1 and 'name' or 'style'] = argument
      elseif torch.isTensor(argument) then
         table.insert(curve, torch.DoubleTensor(argument:size()):copy(argument))
      else
         fail('a plot takes [name,] tensors [, style], not a %s', torch.type(argument))
      end
   end
   return curve[1] and curve or fail('a plot needs a tensor')
end

for _, kind in ipairs{'plot', 'bar', 'imagesc', 'splot', 'scatter3'} do
   gnuplot[kind] = function(first, ...)
      local curves = type(first) == 'table' and {first, ...} or {{first, ...}}
      if type(curves[1][1]) == 'table' then curves = first end
      local parsed = {}
      for i, arguments in ipairs(curves) do parsed[i] = parse_curve(arguments, kind) end
      set('curves', parsed)
      if not active().path then warn('torch7rs opens no windows: use pngfigure or figprint to see a plot') end
   end
end

-- Gives {val = centre, nb = count} for each bin. `min` and `max` are the places of the emptiest and the fullest.
function gnuplot.histc(values, bins, low, high, is_raw)
   bins, low, high = bins or 72, low or values:min(), high or values:max()
   local counts, width = values:double():histc(bins, low, high), (high - low) / bins
   if is_raw then return counts end
   local histogram = {raw = counts, bins = bins, binwidth = width}
   histogram.min, histogram.max = select(2, counts:min(1))[1], select(2, counts:max(1))[1]
   for i = 1, bins do histogram[i] = {val = low + (i - 0.5) * width, nb = counts[i]} end
   return histogram
end

function gnuplot.hist(...)
   local histogram = gnuplot.histc(...)
   gnuplot.bar(torch.linspace(histogram[1].val, histogram[#histogram].val, #histogram), histogram.raw)
   return histogram
end

return gnuplot
