/* The Vulkan functions that the layer calls, as X(result, name, parameters...). */
#ifndef CUBECTL_VULKAN_FUNCTIONS_H
#define CUBECTL_VULKAN_FUNCTIONS_H

typedef const VkAllocationCallbacks *Allocator;

#define INSTANCE_FUNCTIONS(X)                                                                      \
  X(void, DestroyInstance, VkInstance, Allocator)                                                  \
  X(VkResult, EnumerateDeviceExtensionProperties, VkPhysicalDevice, const char *, uint32_t *,      \
    VkExtensionProperties *)                                                                       \
  X(void, GetPhysicalDeviceProperties, VkPhysicalDevice, VkPhysicalDeviceProperties *)             \
  X(void, GetPhysicalDeviceFeatures2, VkPhysicalDevice, VkPhysicalDeviceFeatures2 *)               \
  X(void, GetPhysicalDeviceMemoryProperties, VkPhysicalDevice, VkPhysicalDeviceMemoryProperties *) \
  X(void, GetPhysicalDeviceQueueFamilyProperties, VkPhysicalDevice, uint32_t *,                    \
    VkQueueFamilyProperties *)

/* Each is looked up under its extension's name first, as the device may be of an older version. */
#define DEVICE_FUNCTIONS(X)                                                                        \
  X(void, DestroyDevice, VkDevice, Allocator)                                                      \
  X(VkResult, AllocateMemory, VkDevice, const VkMemoryAllocateInfo *, Allocator, VkDeviceMemory *) \
  X(void, FreeMemory, VkDevice, VkDeviceMemory, Allocator)                                         \
  X(VkResult, MapMemory, VkDevice, VkDeviceMemory, uint64_t, uint64_t, uint32_t, void **)          \
  X(VkResult, CreateBuffer, VkDevice, const VkBufferCreateInfo *, Allocator, VkBuffer *)           \
  X(void, DestroyBuffer, VkDevice, VkBuffer, Allocator)                                            \
  X(void, GetBufferMemoryRequirements, VkDevice, VkBuffer, VkMemoryRequirements *)                 \
  X(VkResult, BindBufferMemory, VkDevice, VkBuffer, VkDeviceMemory, uint64_t)                      \
  X(VkResult, BindBufferMemory2, VkDevice, uint32_t, const VkBindBufferMemoryInfo *)               \
  X(uint64_t, GetBufferDeviceAddress, VkDevice, const VkBufferDeviceAddressInfo *)                 \
  X(VkResult, CreateShaderModule, VkDevice, const VkShaderModuleCreateInfo *, Allocator,           \
    VkShaderModule *)                                                                              \
  X(void, DestroyShaderModule, VkDevice, VkShaderModule, Allocator)                                \
  X(VkResult, CreateComputePipelines, VkDevice, VkPipelineCache, uint32_t,                         \
    const VkComputePipelineCreateInfo *, Allocator, VkPipeline *)                                  \
  X(void, DestroyPipeline, VkDevice, VkPipeline, Allocator)                                        \
  X(VkResult, CreateShadersEXT, VkDevice, uint32_t, const VkShaderCreateInfoEXT *, Allocator,      \
    VkShaderEXT *)                                                                                 \
  X(void, DestroyShaderEXT, VkDevice, VkShaderEXT, Allocator)                                      \
  X(VkResult, CreateQueryPool, VkDevice, const VkQueryPoolCreateInfo *, Allocator, VkQueryPool *)  \
  X(void, DestroyQueryPool, VkDevice, VkQueryPool, Allocator)                                      \
  X(VkResult, GetQueryPoolResults, VkDevice, VkQueryPool, uint32_t, uint32_t, size_t, void *,      \
    uint64_t, uint32_t)                                                                            \
  X(VkResult, CreateCommandPool, VkDevice, const VkCommandPoolCreateInfo *, Allocator,             \
    VkCommandPool *)                                                                               \
  X(void, DestroyCommandPool, VkDevice, VkCommandPool, Allocator)                                  \
  X(VkResult, AllocateCommandBuffers, VkDevice, const VkCommandBufferAllocateInfo *,               \
    VkCommandBuffer *)                                                                             \
  X(void, FreeCommandBuffers, VkDevice, VkCommandPool, uint32_t, const VkCommandBuffer *)          \
  X(VkResult, BeginCommandBuffer, VkCommandBuffer, const VkCommandBufferBeginInfo *)               \
  X(VkResult, EndCommandBuffer, VkCommandBuffer)                                                   \
  X(void, CmdBindPipeline, VkCommandBuffer, VkPipelineBindPoint, VkPipeline)                       \
  X(void, CmdBindShadersEXT, VkCommandBuffer, uint32_t, const VkShaderStageFlagBits *,             \
    const VkShaderEXT *)                                                                           \
  X(void, CmdDispatch, VkCommandBuffer, uint32_t, uint32_t, uint32_t)                              \
  X(void, CmdDispatchBase, VkCommandBuffer, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t,      \
    uint32_t)                                                                                      \
  X(void, CmdDispatchIndirect, VkCommandBuffer, VkBuffer, uint64_t)                                \
  X(void, CmdCopyBuffer, VkCommandBuffer, VkBuffer, VkBuffer, uint32_t, const VkBufferCopy *)      \
  X(void, CmdCopyBuffer2, VkCommandBuffer, const VkCopyBufferInfo2 *)                              \
  X(void, CmdUpdateBuffer, VkCommandBuffer, VkBuffer, uint64_t, uint64_t, const void *)            \
  X(void, CmdFillBuffer, VkCommandBuffer, VkBuffer, uint64_t, uint64_t, uint32_t)                  \
  X(void, CmdPipelineBarrier, VkCommandBuffer, uint32_t, uint32_t, uint32_t, uint32_t,             \
    const VkMemoryBarrier *, uint32_t, const VkBufferMemoryBarrier *, uint32_t,                    \
    const VkImageMemoryBarrier *)                                                                  \
  X(void, CmdResetQueryPool, VkCommandBuffer, VkQueryPool, uint32_t, uint32_t)                     \
  X(void, CmdWriteTimestamp, VkCommandBuffer, VkPipelineStageFlagBits, VkQueryPool, uint32_t)      \
  X(void, CmdWriteTimestamp2, VkCommandBuffer, uint64_t, VkQueryPool, uint32_t)                    \
  X(void, CmdCopyQueryPoolResults, VkCommandBuffer, VkQueryPool, uint32_t, uint32_t, VkBuffer,     \
    uint64_t, uint64_t, uint32_t)                                                                  \
  X(void, CmdExecuteCommands, VkCommandBuffer, uint32_t, const VkCommandBuffer *)                  \
  X(VkResult, QueueSubmit, VkQueue, uint32_t, const VkSubmitInfo *, VkFence)                       \
  X(VkResult, QueueSubmit2, VkQueue, uint32_t, const VkSubmitInfo2 *, VkFence)                     \
  X(VkResult, CreateFence, VkDevice, const VkFenceCreateInfo *, Allocator, VkFence *)              \
  X(void, DestroyFence, VkDevice, VkFence, Allocator)                                              \
  X(VkResult, ResetFences, VkDevice, uint32_t, const VkFence *)                                    \
  X(VkResult, GetFenceStatus, VkDevice, VkFence)                                                   \
  X(VkResult, WaitForFences, VkDevice, uint32_t, const VkFence *, uint32_t, uint64_t)              \
  X(VkResult, WaitSemaphores, VkDevice, const VkSemaphoreWaitInfo *, uint64_t)                     \
  X(VkResult, QueueWaitIdle, VkQueue)                                                              \
  X(VkResult, DeviceWaitIdle, VkDevice)

/* These are looked up by hand. */
#define OTHER_FUNCTIONS(X)                                                                         \
  X(VkResult, CreateInstance, const VkInstanceCreateInfo *, Allocator, VkInstance *)               \
  X(VkResult, CreateDevice, VkPhysicalDevice, const VkDeviceCreateInfo *, Allocator, VkDevice *)   \
  X(VkResult, GetPhysicalDeviceCalibrateableTimeDomainsKHR, VkPhysicalDevice, uint32_t *,          \
    VkTimeDomainKHR *)                                                                             \
  X(VkResult, GetCalibratedTimestampsKHR, VkDevice, uint32_t,                                      \
    const VkCalibratedTimestampInfoKHR *, uint64_t *, uint64_t *)

#define DECLARE_POINTER(result, name, ...) typedef result (*PFN_vk##name)(__VA_ARGS__);
INSTANCE_FUNCTIONS(DECLARE_POINTER)
DEVICE_FUNCTIONS(DECLARE_POINTER)
OTHER_FUNCTIONS(DECLARE_POINTER)

#endif
