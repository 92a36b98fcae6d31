-- The engine has the functions. Here are Lua's own ways to call them: tables of named arguments and of options.
local python = require 'torch._python'
require 'dok'
require 'sys'
require 'xlua'

local engine, fail = python.engine.image, python.fail

image = {}
for name, call in pairs(engine) do image[name] = call end
image.compress = nil

local host

local function hosted(name)
   return function(...)
      host = host or python.import('formats.image')
      return host[name](...)
   end
end

-- The default tensor type is this state's own, so the engine is told it: by name, or by an empty result.

for _, name in ipairs{'colormap', 'jetColormap'} do
   image[name] = function(...) return engine[name](...):type(torch.getdefaulttensortype()) end
end

for _, name in ipairs{'lena', 'fabio'} do
   image[name] = function() return engine[name]():type(torch.getdefaulttensortype()) end
end

local TYPE_NAMES = {['torch.ByteTensor'] = 'byte', ['torch.FloatTensor'] = 'float', ['torch.DoubleTensor'] = 'double'}

for _, name in ipairs{'load', 'decompress'} do
   image[name] = function(source, depth, type_name)
      local default = torch.getdefaulttensortype()
      if type_name or TYPE_NAMES[default] then return engine[name](source, depth, type_name or TYPE_NAMES[default]) end
      return engine[name](source, depth, 'double'):type(default)
   end
end

-- Files.

for _, name in ipairs{'save', 'savePNG', 'saveJPG', 'savePPM', 'savePGM'} do
   local save = hosted(name)
   image[name] = function(path, picture) save(path, picture) end
end

local function sizes(path) return unpack(engine.getSize(path):totable()) end

for _, format in ipairs{'PNG', 'JPG', 'PPM'} do
   image['load' .. format], image['get' .. format .. 'size'] = image.load, sizes
end
image.decompressPNG, image.decompressJPG = image.decompress, image.decompress

function image.compressPNG(picture) return engine.compress(picture, 'png') end
function image.compressJPG(picture, quality) return engine.compress(picture, 'jpg', quality) end

image.supported_filetypes = {}
for ending, format in pairs{png = 'PNG', jpg = 'JPG', jpeg = 'JPG', ppm = 'PPM', pgm = 'PGM'} do
   local handlers = {loader = image.load, saver = image['save' .. format], sizer = sizes}
   image.supported_filetypes[ending], image.supported_filetypes[ending:upper()] = handlers, handlers
end

function image.is_supported(ending) return image.supported_filetypes[ending] ~= nil end

-- Named arguments.

local FLAGS = {normalize = true, scaleeach = true, symm = true, symmetric = true, saturate = true, inplace = true}

-- The arguments by name, whether they came in the order of `names` or in one table.
local function named(names, ...)
   local first = ...
   if select('#', ...) == 1 and torch.type(first) == 'table' and #first == 0 then return first end
   local arguments, nth = {}, 0
   for name in names:gmatch('%S+') do
      nth = nth + 1
      arguments[name] = select(nth, ...)
   end
   return arguments
end

-- Calls the engine with the arguments in the order of `names`, after the result if there is one.
local function apply(call, names, arguments, result)
   local list, count = {result}, result and 1 or 0
   for name in names:gmatch('%S+') do
      local value = arguments[name]
      count = count + 1
      if FLAGS[name] and value ~= nil then list[count] = value and true else list[count] = value or nil end
   end
   return call(unpack(list, 1, count))
end

local BELL = 'size sigma amplitude normalize width height sigma_horz sigma_vert mean_horz mean_vert'

for name, names in pairs{gaussian = BELL, laplacian = BELL, gaussian1D = 'size sigma amplitude normalize mean'} do
   image[name] = function(...)
      local arguments = named(names .. ' tensor', ...)
      return apply(engine[name], names, arguments, arguments.tensor or torch.Tensor())
   end
end

function image.minmax(arguments)
   if torch.type(arguments) ~= 'table' then fail('minmax takes a table, as in image.minmax{tensor = x}') end
   local result = arguments.tensorOut or not arguments.inplace and torch.Tensor() or nil
   return apply(engine.minmax, 'tensor min max symm saturate inplace', arguments, result)
end

local LAYOUT = 'padding nrow scaleeach min max symmetric saturate'

local function arranged(pictures, arguments)
   if torch.type(pictures) == 'table' then -- They may differ in type.
      local list = pictures
      pictures = {}
      for nth, picture in ipairs(list) do pictures[nth] = picture:type(torch.getdefaulttensortype()) end
   end
   return apply(engine.toDisplayTensor, LAYOUT, arguments, pictures):type(torch.getdefaulttensortype())
end

function image.toDisplayTensor(...)
   local arguments = named('input ' .. LAYOUT, ...)
   return arranged(arguments.input, arguments)
end

local DISPLAY = 'image zoom min max legend win x y scaleeach gui offscreen padding symmetric nrow saturate'
local show = hosted('show')

-- A window is a table with the path of a file.
function image.display(...)
   local arguments = named(DISPLAY, ...)
   local window = type(arguments.win) == 'table' and arguments.win or {}
   window.image = arranged(arguments.image, arguments)
   window.path = show(window.image, arguments.zoom or 1, tostring(arguments.legend or ''), window.path)
   return window
end

function image.window() fail('image.window needs Qt, which torch7rs does not have: image.display writes a file') end

-- Other forms.

function image.gaussianpyramid(...)
   if select('#', ...) < 3 then return engine.gaussianpyramid(...) end
   local levels = ...
   for nth, level in ipairs(engine.gaussianpyramid(select(2, ...))) do
      levels[nth] = levels[nth] and levels[nth]:resize(level:size()):copy(level) or level
   end
   return levels
end

local function unchanged(picture, options) return options.inplace and picture or picture:clone() end

function image.drawRect(picture, x1, y1, x2, y2, options)
   options = options or {}
   if not (x1 and y1 and x2 and y2) then return unchanged(picture, options) end
   return engine.drawRect(picture, x1, y1, x2, y2, options.lineWidth or 1, options.color, options.inplace and true)
end

function image.drawText(picture, text, x, y, options)
   options = options or {}
   if not text or not tostring(text):find('%S') then return unchanged(picture, options) end
   local background = options.bg and options.bg[1] ~= -1 and options.bg or nil
   return engine.drawText(picture, tostring(text), x or 1, y or 1, options.color, background, options.size or 1,
      options.wrap ~= false, options.inplace and true)
end

return image
