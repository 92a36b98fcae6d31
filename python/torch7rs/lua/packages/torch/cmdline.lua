-- torch.CmdLine: options, a name for a run, and a log of what it prints.
local fail = require('torch._python').fail

local HELP_FLAGS = {['-h'] = true, ['-help'] = true, ['--help'] = true}

local CmdLine = torch.class('torch.CmdLine')

local function bare(key)
   return (key:gsub('^%-+', ''))
end

local function sorted_keys(t)
   local keys = {}
   for key in pairs(t) do keys[#keys + 1] = key end
   table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
   return keys
end

function CmdLine:__init(argseparator, keyseparator)
   self.argseparator, self.keyseparator = argseparator or ',', keyseparator or '='
   self.options, self.arguments, self.helplines = {}, {}, {}
   self.silentio = false
end

function CmdLine:text(line)
   if line ~= nil and type(line) ~= 'string' then fail('a line of help is a string, not a %s', type(line)) end
   table.insert(self.helplines, line or '')
end

function CmdLine:argument(key, help, kind)
   local argument = {key = key, help = help, type = kind}
   table.insert(self.arguments, argument)
   table.insert(self.helplines, argument)
end

function CmdLine:option(key, default, help, kind)
   if default == nil then fail('option %s has no default value', key) end
   if kind and kind ~= type(default) then fail('the default of option %s is not a %s', key, kind) end
   self.options[key] = {key = key, default = default, help = help, type = type(default)}
   table.insert(self.helplines, self.options[key])
end

function CmdLine:default()
   local params = {}
   for key, option in pairs(self.options) do params[bare(key)] = option.default end
   return params
end

local function label_of(entry)
   return entry.default == nil and '<' .. bare(entry.key) .. '>' or entry.key
end

function CmdLine:help(words)
   local usage, width = {words and words[0] and words[0] .. ' [options]' or '[options]'}, 0
   for _, argument in ipairs(self.arguments) do usage[#usage + 1] = label_of(argument) end
   io.write('Usage: ' .. table.concat(usage, ' ') .. '\n')
   for _, entry in ipairs(self.helplines) do
      if type(entry) == 'table' then width = math.max(width, #label_of(entry)) end
   end
   for _, entry in ipairs(self.helplines) do
      local line = entry
      if type(entry) == 'table' then
         line = '  ' .. label_of(entry) .. (' '):rep(width - #label_of(entry))
         if entry.help then line = line .. ' ' .. entry.help end
         if entry.default ~= nil then line = line .. ' [' .. tostring(entry.default) .. ']' end
      end
      io.write(line .. '\n')
   end
end

function CmdLine:error(message)
   io.write('\n')
   io.flush()
   io.stderr:write(message, '\n')
   io.write('\n')
   self:help()
   os.exit(1)
end

local function value_of(self, entry, word)
   if word == nil then self:error('missing argument for option ' .. entry.key) end
   if entry.type == nil or entry.type == 'string' then return word end
   local number = entry.type == 'number' and tonumber(word)
   return number or self:error(('invalid type for %s (should be %s): %s'):format(label_of(entry), entry.type, word))
end

function CmdLine:parse(words)
   if type(words) ~= 'table' then fail('parse needs a list of words, such as arg') end
   local params, given, i = self:default(), 0, 1
   while i <= #words do
      local word, option = words[i], self.options[words[i]]
      if HELP_FLAGS[word] then
         self:help(words)
         os.exit(0)
      elseif option and option.type == 'boolean' then
         params[bare(word)] = not option.default
      elseif option then
         i = i + 1
         params[bare(word)] = value_of(self, option, words[i])
      else
         given = given + 1
         local argument = self.arguments[given] or self:error('invalid argument: ' .. word)
         params[bare(argument.key)] = value_of(self, argument, word)
      end
      i = i + 1
   end
   if given < #self.arguments then self:error('not enough arguments') end
   return params
end

-- A name for a run: the arguments, then the options that differ from their defaults.
-- `ignore[name]` is true to leave a parameter out, and false to put it in always.
function CmdLine:string(prefix, params, ignore)
   ignore = ignore or {}
   local function setting(name)
      local value = params[name]
      return name .. self.keyseparator .. (value == true and 't' or value == false and 'f' or tostring(value))
   end
   local parts, changed = {}, {}
   for _, argument in ipairs(self.arguments) do
      local name = bare(argument.key)
      if params[name] ~= nil and not ignore[name] then parts[#parts + 1] = setting(name) end
   end
   for name, default in pairs(self:default()) do
      if params[name] ~= nil and not ignore[name] and (params[name] ~= default or ignore[name] == false) then
         changed[#changed + 1] = setting(name)
      end
   end
   table.sort(changed)
   for _, text in ipairs(changed) do parts[#parts + 1] = text end
   return table.concat({prefix or '', unpack(parts)}, self.argseparator)
end

function CmdLine:silent()
   self.silentio = true
end

function CmdLine:addTime(name, format)
   if format ~= nil and type(format) ~= 'string' then fail('the format of the time must be a string') end
   local label = name and '[' .. tostring(name):gsub('%%', '%%%%') .. ']: ' or ''
   self.dateformat = (format or '%Y-%m-%d %H:%M:%S') .. label
end

local plain_print -- A second log replaces the first, and does not feed it.

-- From now on, `print` also writes to `file`: a name or an open file.
function CmdLine:log(file, params)
   if io.type(file) ~= 'file' then
      if type(file) ~= 'string' then fail('a log is a name or an open file, not %s', io.type(file) or type(file)) end
      local opened, problem = io.open(file, 'w')
      file = opened or fail('cannot write the log: %s', problem)
   end
   plain_print = plain_print or print
   function print(...)
      if not self.silentio then plain_print(...) end
      local words = {self.dateformat and os.date(self.dateformat)}
      for i = 1, select('#', ...) do words[#words + 1] = tostring((select(i, ...))) end
      words[#words + 1] = '\n'
      file:write(table.concat(words, ' '))
      file:flush()
   end
   print('[program started on ' .. os.date() .. ']')
   print('[command line arguments]')
   for _, name in ipairs(sorted_keys(params or {})) do print(name, params[name]) end
   print('[----------------------]')
end
