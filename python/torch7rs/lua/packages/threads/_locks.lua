-- threads.Mutex and threads.Condition.
local define = require 'threads._class'
local native = require('torch._python').engine.threads

local function is_id(id) return id ~= nil end

local Mutex, new_mutex = define('threads.Mutex', native.new_mutex, is_id)
Mutex.lock, Mutex.unlock = native.lock, native.unlock

local Condition, new_condition = define('threads.Condition', native.new_condition, is_id)
Condition.wait, Condition.signal = native.wait, native.signal

return {Mutex = new_mutex, Condition = new_condition}
