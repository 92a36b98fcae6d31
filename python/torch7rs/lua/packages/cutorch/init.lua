-- The cutorch package: one device, which is the CPU.
local errors = require 'torch._errors'
local generator = require('cutorch._tensors').generator
local python = require 'torch._python'

cutorch = {hasHalf = true}

if not rawget(_G, '__threadid') then
   io.stderr:write('cutorch: there is no GPU here, so its one device is the CPU\n')
end

local function check_device(device)
   if device and tonumber(device) ~= 1 then python.fail('invalid device %s: the only one is 1', tostring(device)) end
end

cutorch.setDevice = check_device

function cutorch.withDevice(device, action)
   check_device(device)
   return action()
end

for name, answer in pairs{
   getDevice = 1, getDeviceCount = 1, getStream = 0, getNumStreams = 0, getBlasHandle = 1, getNumBlasHandles = 1,
   getDriverVersion = 8000, getRuntimeVersion = 8000, getPeerToPeerAccess = true, getKernelPeerToPeerAccess = false,
   isCachingAllocatorEnabled = false, hasHalfInstructions = false, hasFastHalfInstructions = false,
} do
   cutorch[name] = function() return answer end
end

-- Every call has finished when it returns, so there is nothing to wait for or to order.
for name in ([[deviceReset reserveBlasHandles reserveStreams setBlasHandle setDefaultStream setHeapTracking
   setKernelPeerToPeerAccess setPeerToPeerAccess setStream streamBarrier streamBarrierMultiDevice streamSynchronize
   streamWaitFor streamWaitForMultiDevice synchronize synchronizeAll]]):gmatch('%a+') do
   cutorch[name] = function() end
end

torch.class('cutorch.Event').waitOn = function() end

-- These two serve only to call kernels.
for _, name in ipairs{'getState', 'launchPTX'} do
   cutorch[name] = function() errors.refuse(('what calls cutorch.%s %s'):format(name, errors.NEEDS_CUDA)) end
end

function cutorch.getMemoryUsage(device)
   check_device(device)
   return python.import('device').memory()
end

function cutorch.getDeviceProperties(device)
   local free, total = cutorch.getMemoryUsage(device)
   return {
      name = 'CPU', major = 3, minor = 5, totalGlobalMem = total, freeGlobalMem = free,
      multiProcessorCount = torch.getnumcores(), maxThreadsPerBlock = 1, warpSize = 1, integrated = 1,
   }
end

for _, name in ipairs{'seed', 'manualSeed', 'initialSeed', 'getRNGState', 'setRNGState'} do
   local takes_value = name == 'manualSeed' or name == 'setRNGState'
   cutorch[name] = function(value) return torch[name](generator, takes_value and value or nil) end
end
cutorch.seedAll, cutorch.manualSeedAll = cutorch.seed, cutorch.manualSeed

for _, element in ipairs{'Byte', 'Int', 'Long', 'Float', 'Double', 'Half'} do
   cutorch['createCudaHost' .. element .. 'Tensor'] = function(...) return torch[element .. 'Tensor'](...) end
end
cutorch.createCudaHostTensor = cutorch.createCudaHostFloatTensor

return cutorch
