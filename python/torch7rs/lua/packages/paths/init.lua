-- The paths package: file names, directories, and loading files relative to the running one.
local python = require 'torch._python'
local system = python.import('system')

local paths = {home = os.getenv('HOME') or os.getenv('USERPROFILE') or '.'}

local SEPARATORS = package.config:sub(1, 1) == '/' and '/' or '/\\'
local SEPARATOR, NAME = '[' .. SEPARATORS .. ']', '[^' .. SEPARATORS .. ']'

-- A number counts as its text. Python would take it for a file descriptor.
local function text(path)
   if type(path) ~= 'string' and type(path) ~= 'number' then
      python.fail('a path must be a string, not %s', torch.type(path))
   end
   return tostring(path)
end
paths._text, paths._separators = text, SEPARATORS

local function split(path)
   local folder, name = text(path):gsub(SEPARATOR .. '+$', ''):match('^(.-)(' .. NAME .. '*)$')
   return folder, name
end

-- The last part of a path, without `suffix` (whose dot is optional).
function paths.basename(path, suffix)
   local _, name = split(path)
   local ending = suffix and '.' .. text(suffix):gsub('^%.', '')
   return ending and #name > #ending and name:sub(-#ending) == ending and name:sub(1, -#ending - 1) or name
end

function paths.dirname(path)
   local folder = split(path):gsub(SEPARATOR .. '+$', '')
   if SEPARATORS ~= '/' and folder:find('^%a:$') then return folder .. '/' end -- A drive alone is not its root.
   return folder ~= '' and folder or text(path):match('^' .. SEPARATOR) or '.'
end

function paths.extname(path)
   return text(path):match('%.([^.' .. SEPARATORS .. ']+)$')
end

-- The absolute path that the parts lead to, starting from the working directory.
function paths.concat(...)
   local parts = {}
   for i = 1, select('#', ...) do parts[i] = text((select(i, ...))) end
   return system.absolute(unpack(parts))
end

function paths.cwd() return system.absolute() end
function paths.filep(path) return system.is_file(text(path)) end
function paths.dirp(path) return system.is_directory(text(path)) end
function paths.dir(path) return system.list_directory(text(path)) end
function paths.mkdir(path) return system.make_directories(text(path)) end
function paths.rmdir(path) return system.remove_directory(text(path)) end

function paths.rmall(path, confirmation)
   if confirmation ~= 'yes' then return nil, "missing second argument ('yes')" end
   return system.remove_all(text(path))
end

-- Iterates over a directory's entries, in order of name. `filter` is a pattern or a function of the name.
function paths.files(folder, filter)
   local names, position = paths.dir(folder) or {}, 0
   local accepts = type(filter) == 'function' and filter or function(name) return name:find(filter or '') end
   return function()
      repeat position = position + 1 until not names[position] or accepts(names[position])
      return names[position]
   end
end

function paths.iterfiles(folder)
   return paths.files(folder, function(name) return paths.filep(paths.concat(folder, name)) end)
end

function paths.iterdirs(folder)
   return paths.files(folder, function(name)
      return name ~= '.' and name ~= '..' and paths.dirp(paths.concat(folder, name))
   end)
end

local function pack(...) return {n = select('#', ...), ...} end

-- Keeps a frame that holds `path`: a file that ends in a tail call to paths.dofile leaves none of its own.
local function run_file(path)
   local chunk, problem = loadfile(path)
   if not chunk then error(problem, 0) end
   local results = pack(chunk())
   return unpack(results, 1, results.n)
end

-- The file of the calling script, or of the one `depth - 2` calls above it. Nil for code that has no file.
local function calling_file(depth)
   local to_skip = (depth or 2) - 2
   for level = 2, math.huge do
      local frame = debug.getinfo(level, 'Sf')
      if not frame then return nil end
      if frame.func == run_file then return paths.concat((select(2, debug.getlocal(level, 1)))) end
      if python.is_script(frame) then
         if to_skip <= 0 then return frame.source:match('^@') and paths.concat(frame.source:sub(2)) end
         to_skip = to_skip - 1
      end
   end
end

-- The running file's absolute path, or that of `name` beside it.
function paths.thisfile(name, depth)
   local file = calling_file(depth)
   if name == nil then return file end
   return file and paths.concat(paths.dirname(file), name) or name
end

function paths.dofile(name, depth)
   return run_file(paths.thisfile(text(name), depth))
end

function paths.require(name) return require(name) end

function paths.findprogram(...)
   for _, name in ipairs{...} do
      local found = system.which(text(name))
      if found then return paths.concat(found) end
   end
end

paths.tmpname = system.temporary_name
function paths.execdir() return system.scripts_folder() end
paths.uname = system.uname

function paths.getregistryvalue(root, key, name) return system.registry_value(root, key, name) end

function paths.is_win() return (paths.uname():match('Windows')) end
function paths.is_mac() return (paths.uname():match('Darwin')) end

return paths
