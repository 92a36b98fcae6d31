-- What each thread of a pool does: it takes jobs until the queue is closed, and answers each.
local errors = require 'torch._errors'
local serializer = require 'threads._serializer'
local native = require('torch._python').engine.threads

local ANY_READER = 0

local function run(serialization, storage, parcel)
   local job = serializer.unpack(serialization, storage, parcel)
   return serializer.pack(serialization, table.pack(job[1](unpack(job, 2, job.n))))
end

local function with_traceback(problem) return errors.traced(tostring(problem)) end

return function(id, serialization, jobs_id, results_id)
   _G.__threadid = id
   local jobs, results = native.find(jobs_id), native.find(results_id)
   while jobs and results do
      local number, storage, parcel = native.pop(jobs, id)
      if not number then return end
      native.push(results, ANY_READER, number, id, xpcall(run, with_traceback, serialization, storage, parcel))
   end
end
