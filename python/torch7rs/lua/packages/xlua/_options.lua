-- xlua.OptionParser. An option lists its flags, with `dest`, `action`, `default`, `req`, `metavar` and `help`.
local Parser = {}
Parser.__index = Parser

local function takes_value(option) return option.action == nil or option.action == 'store' end
local function program() return arg and arg[0] or 'interpreted.lua' end

function Parser:option(option)
   table.insert(self.option_descriptions, option)
   for _, flag in ipairs(option) do self.option_of[flag] = option end
end

function Parser:flags(option)
   local forms = {}
   for i, flag in ipairs(option) do
      local separator = #flag == 2 and ' ' or '='
      forms[i] = flag .. (takes_value(option) and separator .. (option.metavar or option.dest:upper()) or '')
   end
   return table.concat(forms, ', ')
end

function Parser:help()
   local width = 0
   for _, option in ipairs(self.option_descriptions) do width = math.max(width, #self:flags(option)) end
   io.stdout:write('Usage: ', (self.usage or '%prog [options]'):gsub('%%prog', program), '\n\nOptions:\n')
   for _, option in ipairs(self.option_descriptions) do
      local flags = self:flags(option)
      local note = option.req and ' [REQUIRED]' or option.default and (' [default = %s]'):format(option.default) or ''
      io.stdout:write('  ', flags, (' '):rep(width - #flags + 2), option.help or '', note, '\n')
   end
end

function Parser:fail(message)
   io.stderr:write(message, '\n')
   self:help()
   os.exit(1)
end

-- Gives the options, over those in `values`, and the other words of the command line.
function Parser:parse(values)
   local words, others = {unpack(arg or {})}, {}
   values = values or {}
   self.options, values.__main__ = values, arg ~= nil
   for _, option in ipairs(self.option_descriptions) do
      if values[option.dest] == nil then values[option.dest] = option.default end
   end
   while #words > 0 do
      local word = table.remove(words, 1)
      local flag, attached = word:match('^(%-%-[^=]+)=(.*)')
      local option = self.option_of[flag or word]
      if not option then
         table.insert(others, word:find('^%-') and self:fail('invalid option ' .. word) or word)
      elseif takes_value(option) then
         values[option.dest] = attached or table.remove(words, 1) or option.default
            or self:fail('option requires an argument ' .. word)
      else
         values[option.dest] = option.action ~= 'store_false'
      end
   end
   if values.help then
      self:help()
      os.exit(0)
   end
   for _, option in ipairs(arg and self.option_descriptions or {}) do
      if option.req and not values[option.dest] then self:fail('option ' .. option[1] .. ' is required') end
   end
   return values, others
end

-- The options as a report, or as a file name made of those whose first flag is `wanted`.
function Parser:tostring(as_file_name, wanted)
   local parts, is_wanted = {}, {}
   if not as_file_name then
      for name, value in pairs(self.options) do table.insert(parts, (' + %s = %s\n'):format(name, value)) end
      table.sort(parts)
      return ('<%s> configuration:\n%s'):format(program():gsub('%.lua$', ''), table.concat(parts))
   end
   for _, flag in ipairs(wanted or {}) do is_wanted[flag] = true end
   for _, option in ipairs(self.option_descriptions) do
      local value = self.options[option.dest]
      if value and (is_wanted[option[1]] or not next(is_wanted)) then
         table.insert(parts, ('%s=%s'):format(option[1], value))
      end
   end
   return (table.concat(parts, ','):gsub('[/ ]', {['/'] = '|', [' '] = '_'}))
end

function Parser:summarize(compact) io.write(self:tostring(compact)) end

return function(usage)
   local parser = setmetatable({usage = usage, option_descriptions = {}, option_of = {}}, Parser)
   parser:option{'-h', '--help', action = 'store_true', dest = 'help', help = 'show this help message and exit'}
   return parser
end
