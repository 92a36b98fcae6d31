-- Lua 5.2's bit32, a compiled rock under LuaJIT. Unlike `bit`, its results are unsigned and its shifts do not wrap.
local bit = require 'bit'
local fail = require('torch._python').fail

bit32 = {}

local function unsigned(x) return x % 2 ^ 32 end

function bit32.band(...) return unsigned(bit.band(-1, ...)) end
function bit32.bor(...) return unsigned(bit.bor(0, ...)) end
function bit32.bxor(...) return unsigned(bit.bxor(0, ...)) end
function bit32.bnot(x) return unsigned(bit.bnot(x)) end
function bit32.btest(...) return bit32.band(...) ~= 0 end
function bit32.lrotate(x, by) return unsigned(bit.rol(x, by)) end
function bit32.rrotate(x, by) return unsigned(bit.ror(x, by)) end

function bit32.lshift(x, by)
   if math.abs(by) >= 32 then return 0 end
   return unsigned(by >= 0 and bit.lshift(x, by) or bit.rshift(x, -by))
end

function bit32.rshift(x, by) return bit32.lshift(x, -by) end

function bit32.arshift(x, by)
   return by < 0 and bit32.lshift(x, -by) or unsigned(bit.arshift(x, math.min(by, 31)))
end

local function mask(field, width)
   width = width or 1
   if field < 0 or width < 1 or field + width > 32 then fail('%d bits from bit %d are not within 32', width, field) end
   return bit.lshift(2 ^ width - 1, field)
end

function bit32.extract(x, field, width) return bit32.rshift(bit.band(x, mask(field, width)), field) end

function bit32.replace(x, value, field, width)
   local bits = mask(field, width)
   return bit32.bor(bit.band(x, bit.bnot(bits)), bit.band(bit.lshift(value, field), bits))
end

return bit32
