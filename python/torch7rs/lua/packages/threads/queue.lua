-- threads.Queue: a bounded queue of jobs, which any thread can add to or take from.
local define = require 'threads._class'
local serializer = require 'threads._serializer'
local native = require('torch._python').engine.threads

local ANY_READER = 0
local SMALLEST_ID = 2 ^ 32

local function new(size, serialization) return native.new_queue(size, serialization or 'threads.serialize') end
local function is_id(number) return type(number) == 'number' and number >= SMALLEST_ID end

local Queue, new_queue = define('threads.Queue', new, is_id)

function Queue:__index(key)
   if Queue[key] ~= nil then return Queue[key] end
   local count, size, serialization = native.queue_status(self, ANY_READER)
   local fields = {isempty = count == 0 and 1 or 0, isfull = count == size and 1 or 0}
   fields.size, fields.serialize = size, serialization
   return fields[key]
end

function Queue:addjob(callback, ...)
   native.push(self, ANY_READER, serializer.pack(self.serialize, table.pack(callback, ...)))
end

function Queue:dojob()
   local job = serializer.unpack(self.serialize, native.pop(self, ANY_READER))
   return job[1](unpack(job, 2, job.n))
end

return new_queue
