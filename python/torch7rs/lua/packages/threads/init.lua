-- The threads package. Calling the package itself makes a pool, as in its first versions.
local locks = require 'threads._locks'
local Threads = require 'threads.threads'

local threads = {
   Condition = locks.Condition,
   Mutex = locks.Mutex,
   Thread = require 'threads._thread',
   Threads = Threads,
   safe = require 'threads.safe',
}

return setmetatable(threads, getmetatable(Threads))
