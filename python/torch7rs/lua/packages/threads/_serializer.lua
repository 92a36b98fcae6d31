-- Sending a value to another thread: it is serialized, but for the objects in it that the threads share.
--
-- Those go into a parcel, a native vector, each followed by the module that has its methods. The bytes start with
-- the parcel's id.
local classes = require 'torch._class'
local codec = require 'torch._file.codec'
local python = require 'torch._python'

local engine, fail = python.engine, python.fail
local vectors, native = engine.tds, engine.threads

local serializer = {}

-- The parcel that belongs to each saved storage. Whoever sends the storage sends this too, to keep it alive.
serializer.parcels = setmetatable({}, {__mode = 'k'})

local MODULES = {
   ['tds.AtomicCounter'] = 'tds', ['tds.Hash'] = 'tds', ['tds.Vec'] = 'tds',
   ['threads.Condition'] = 'threads._locks', ['threads.Mutex'] = 'threads._locks', ['threads.Queue'] = 'threads.queue',
}

-- A shared object is written as an empty one of this class, whose version is its place in the parcel.
local RECEIPT = 'threads.Receipt'

-- A memory file that treats what classes' own `write` and `read` methods pass to it in the same way.
local Message = {}
for name, member in pairs(torch.getmetatable('torch.MemoryFile')) do Message[name] = member end
setmetatable(classes.register('threads.Message', Message), torch.getmetatable('torch.File'))

local function open(session, ...)
   local file = torch.MemoryFile(...):binary()
   debug.setmetatable(file, Message)
   torch.setenv(file, session)
   return file
end

function Message:writeObject(value, name)
   local session = torch.getenv(self)
   local hooks, root = codec.writer(self, value, name, session.receipt_for)
   local describe = hooks.describe
   function hooks.describe(object)
      local place = session.places[session.receipt_for(object)]
      if place then return 'object', RECEIPT, place, {{}} end
      return describe(object)
   end
   engine.write_object(self, hooks, root)
end

function Message:readObject()
   local session, hooks = torch.getenv(self), codec.reader(self)
   local create, fill = hooks.create_object, hooks.fill
   function hooks.create_object(class, place)
      if class ~= RECEIPT then return create(class, place) end
      local parcel = native.find(session.parcel_id) or fail('the shared objects of this message have been freed')
      require(vectors.vector_get(parcel, place + 1))
      local object = vectors.vector_get(parcel, place)
      session.received[object] = true
      return object
   end
   function hooks.fill(object, ...)
      if not session.received[object] then fill(object, ...) end
   end
   return (engine.read_object(self, hooks))
end

local function load(storage)
   local session = {received = {}}
   local file = open(session, storage, 'r')
   session.parcel_id = file:readDouble()
   local loaded, value = pcall(file.readObject, file)
   file:close()
   if not loaded then error(value, 0) end
   return value
end

local function save(value, is_shared)
   local parcel, receipts, session = vectors.new_vector(), {}, {places = {}}
   function session.receipt_for(object)
      local class = type(object) == 'userdata' and torch.typename(object)
      if not (class and (class:find('^threads%.') and MODULES[class] or is_shared(class))) then return object end
      if not receipts[object] then
         local place = vectors.vector_size(parcel) + 1
         vectors.vector_set(parcel, place, object)
         vectors.vector_set(parcel, place + 1, MODULES[class] or class:find('^torch%.Cuda') and 'cutorch' or 'torch')
         receipts[object] = {}
         session.places[receipts[object]] = place
      end
      return receipts[object]
   end

   local file = open(session)
   file:writeDouble(native.id(parcel))
   local saved, problem = pcall(file.writeObject, file, value)
   local storage = file:storage()
   file:close()
   if not saved then error(problem, 0) end
   serializer.parcels[storage] = parcel
   return storage
end

-- A serialization that shares locks, queues, and the objects whose class name `is_shared` accepts.
function serializer.new(is_shared)
   return {load = load, save = function(value) return save(value, is_shared) end}
end

-- The two values that carry `value` through a queue.
function serializer.pack(serialization, value)
   local storage = require(serialization).save(value)
   return storage, serializer.parcels[storage]
end

function serializer.unpack(serialization, storage, parcel)
   serializer.parcels[storage] = parcel
   local value = require(serialization).load(storage)
   serializer.parcels[storage] = nil
   return value
end

return serializer
