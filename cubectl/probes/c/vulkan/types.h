/* The part of Vulkan's binary interface that the layer uses, so that building it needs no SDK.
 * Fields that it never touches are named `unused`. A test compares the rest with real headers. */
#ifndef CUBECTL_VULKAN_TYPES_H
#define CUBECTL_VULKAN_TYPES_H

#include <stddef.h>
#include <stdint.h>

_Static_assert(sizeof(void *) == 8, "the layer is for 64-bit programs");

typedef void *VkInstance, *VkPhysicalDevice, *VkDevice, *VkQueue, *VkCommandBuffer, *VkBuffer,
    *VkCommandPool, *VkDeviceMemory, *VkFence, *VkPipeline, *VkPipelineCache, *VkQueryPool,
    *VkShaderEXT, *VkShaderModule;
typedef int32_t VkResult, VkStructureType;
typedef uint32_t VkCommandBufferLevel, VkPipelineBindPoint, VkPipelineStageFlagBits,
    VkShaderStageFlagBits, VkTimeDomainKHR;
typedef void (*PFN_vkVoidFunction)(void);
typedef PFN_vkVoidFunction (*PFN_vkGetInstanceProcAddr)(VkInstance, const char *);
typedef PFN_vkVoidFunction (*PFN_vkGetDeviceProcAddr)(VkDevice, const char *);

/* Only passed on. */
typedef struct VkAllocationCallbacks VkAllocationCallbacks;
typedef struct VkBufferMemoryBarrier VkBufferMemoryBarrier;
typedef struct VkImageMemoryBarrier VkImageMemoryBarrier;
typedef struct VkSemaphoreWaitInfo VkSemaphoreWaitInfo;

enum {
  VK_SUCCESS = 0,
  VK_ERROR_OUT_OF_HOST_MEMORY = -1,
  VK_ERROR_INITIALIZATION_FAILED = -3,

  VK_API_VERSION_1_1 = 0x401000,
  VK_API_VERSION_1_2 = 0x402000,

  VK_STRUCTURE_TYPE_APPLICATION_INFO = 0,
  VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO = 5,
  VK_STRUCTURE_TYPE_FENCE_CREATE_INFO = 8,
  VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO = 11,
  VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO = 12,
  VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO = 16,
  VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO = 39,
  VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO = 40,
  VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO = 42,
  VK_STRUCTURE_TYPE_MEMORY_BARRIER = 46,
  VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO = 47,
  VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO = 48,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES = 51,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2 = 1000059000,
  VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO = 1000060000,
  VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO = 1000060005,
  VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO = 1000072000,
  VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT = 1000178000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_INT64_FEATURES = 1000180000,
  VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_KHR = 1000184000,
  VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO = 1000244001,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES = 1000257000,

  VK_ACCESS_MEMORY_READ_BIT = 0x8000,
  VK_ACCESS_MEMORY_WRITE_BIT = 0x10000,
  VK_BUFFER_USAGE_TRANSFER_SRC_BIT = 1,
  VK_BUFFER_USAGE_TRANSFER_DST_BIT = 2,
  VK_BUFFER_USAGE_STORAGE_BUFFER_BIT = 0x20,
  VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT = 0x20000,
  VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT = 1,
  VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT = 4,
  VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT = 2,
  VK_COMMAND_POOL_CREATE_PROTECTED_BIT = 4,
  VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT = 0x80,
  VK_LAYER_LINK_INFO = 0,
  VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT = 2,
  VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT = 1,
  VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT = 2,
  VK_MEMORY_PROPERTY_HOST_COHERENT_BIT = 4,
  VK_MEMORY_PROPERTY_HOST_CACHED_BIT = 8,
  VK_PHYSICAL_DEVICE_TYPE_CPU = 4,
  VK_PIPELINE_BIND_POINT_COMPUTE = 1,
  VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT = 1,
  VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT = 0x800,
  VK_PIPELINE_STAGE_TRANSFER_BIT = 0x1000,
  VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT = 0x2000,
  VK_PIPELINE_STAGE_HOST_BIT = 0x4000,
  VK_PIPELINE_STAGE_ALL_COMMANDS_BIT = 0x10000,
  VK_QUERY_RESULT_64_BIT = 1,
  VK_QUERY_RESULT_WAIT_BIT = 2,
  VK_QUERY_TYPE_TIMESTAMP = 2,
  VK_QUEUE_GRAPHICS_BIT = 1,
  VK_QUEUE_COMPUTE_BIT = 2,
  VK_SHADER_CODE_TYPE_SPIRV_EXT = 1,
  VK_SHADER_STAGE_COMPUTE_BIT = 0x20,
  VK_SHARING_MODE_CONCURRENT = 1,
  VK_TIME_DOMAIN_DEVICE_KHR = 0,
  VK_TIME_DOMAIN_CLOCK_MONOTONIC_KHR = 1,
};

#define VK_WHOLE_SIZE UINT64_MAX

#define PLAIN(name, ...) typedef struct name { __VA_ARGS__ } name
#define CHAINED(name, ...) PLAIN(name, VkStructureType sType; const void *pNext; __VA_ARGS__)

/* The loader's chain of layers. */
PLAIN(VkNegotiateLayerInterface, uint32_t sType; void *pNext; uint32_t loaderLayerInterfaceVersion;
      PFN_vkGetInstanceProcAddr pfnGetInstanceProcAddr;
      PFN_vkGetDeviceProcAddr pfnGetDeviceProcAddr;
      PFN_vkVoidFunction pfnGetPhysicalDeviceProcAddr;);
PLAIN(VkLayerInstanceLink, struct VkLayerInstanceLink *pNext;
      PFN_vkGetInstanceProcAddr pfnNextGetInstanceProcAddr; void *unused;);
PLAIN(VkLayerDeviceLink, struct VkLayerDeviceLink *pNext;
      PFN_vkGetInstanceProcAddr pfnNextGetInstanceProcAddr;
      PFN_vkGetDeviceProcAddr pfnNextGetDeviceProcAddr;);
CHAINED(VkLayerInstanceCreateInfo, uint32_t function;
        union { VkLayerInstanceLink *pLayerInfo; void *unused[2]; } u;);
CHAINED(VkLayerDeviceCreateInfo, uint32_t function; union { VkLayerDeviceLink *pLayerInfo; } u;);

/* Instances and devices. */
CHAINED(VkBaseInStructure, );
CHAINED(VkApplicationInfo, void *unused[3]; uint32_t engineVersion, apiVersion;);
CHAINED(VkInstanceCreateInfo, uint32_t flags; const VkApplicationInfo *pApplicationInfo;
        void *unused[4];);
PLAIN(VkPhysicalDeviceFeatures, uint32_t unused[40], shaderInt64, unused2[14];);
CHAINED(VkPhysicalDeviceFeatures2, VkPhysicalDeviceFeatures features;);
CHAINED(VkPhysicalDeviceVulkan12Features, uint32_t unused[5], shaderBufferInt64Atomics,
        unused2[32], bufferDeviceAddress, unused3[8];);
CHAINED(VkPhysicalDeviceShaderAtomicInt64Features, uint32_t shaderBufferInt64Atomics, unused;);
CHAINED(VkPhysicalDeviceBufferDeviceAddressFeatures, uint32_t bufferDeviceAddress, unused[2];);
CHAINED(VkDeviceQueueCreateInfo, uint32_t flags, queueFamilyIndex; void *unused[2];);
CHAINED(VkDeviceCreateInfo, uint32_t flags, queueCreateInfoCount;
        const VkDeviceQueueCreateInfo *pQueueCreateInfos; void *unused[2];
        uint32_t enabledExtensionCount; const char *const *ppEnabledExtensionNames;
        const VkPhysicalDeviceFeatures *pEnabledFeatures;);
PLAIN(VkExtensionProperties, char extensionName[256]; uint32_t unused;);
PLAIN(VkPhysicalDeviceLimits, uint64_t unused[53]; float timestampPeriod; uint32_t unused2[19];);
PLAIN(VkPhysicalDeviceProperties, uint32_t apiVersion, unused[3], deviceType; char deviceName[256];
      uint8_t unused2[16]; VkPhysicalDeviceLimits limits; uint32_t unused3[5];);
PLAIN(VkQueueFamilyProperties, uint32_t queueFlags, queueCount, timestampValidBits, unused[3];);
CHAINED(VkCalibratedTimestampInfoKHR, VkTimeDomainKHR timeDomain;);

/* Memory. */
PLAIN(VkMemoryType, uint32_t propertyFlags, heapIndex;);
PLAIN(VkPhysicalDeviceMemoryProperties, uint32_t memoryTypeCount; VkMemoryType memoryTypes[32];
      uint32_t memoryHeapCount; uint64_t unused[32];);
PLAIN(VkMemoryRequirements, uint64_t size, alignment; uint32_t memoryTypeBits;);
CHAINED(VkMemoryAllocateInfo, uint64_t allocationSize; uint32_t memoryTypeIndex;);
CHAINED(VkMemoryAllocateFlagsInfo, uint32_t flags, deviceMask;);
CHAINED(VkBufferCreateInfo, uint32_t flags; uint64_t size;
        uint32_t usage, sharingMode, queueFamilyIndexCount; const uint32_t *pQueueFamilyIndices;);
CHAINED(VkExternalMemoryBufferCreateInfo, uint32_t handleTypes;);
CHAINED(VkImportMemoryHostPointerInfoEXT, uint32_t handleType; void *pHostPointer;);
CHAINED(VkBindBufferMemoryInfo, VkBuffer buffer; VkDeviceMemory memory; uint64_t memoryOffset;);
CHAINED(VkBufferDeviceAddressInfo, VkBuffer buffer;);

/* Kernels. */
CHAINED(VkShaderModuleCreateInfo, uint32_t flags; size_t codeSize; const uint32_t *pCode;);
PLAIN(VkSpecializationMapEntry, uint32_t constantID, offset; size_t size;);
PLAIN(VkSpecializationInfo, uint32_t mapEntryCount; const VkSpecializationMapEntry *pMapEntries;
      size_t dataSize; const void *pData;);
CHAINED(VkPipelineShaderStageCreateInfo, uint32_t flags, stage; VkShaderModule module;
        const char *pName; const VkSpecializationInfo *pSpecializationInfo;);
CHAINED(VkComputePipelineCreateInfo, uint32_t flags; VkPipelineShaderStageCreateInfo stage;
        void *unused[3];);
CHAINED(VkShaderCreateInfoEXT, uint32_t flags, stage, nextStage, codeType; size_t codeSize;
        const void *pCode; const char *pName; void *unused[4];
        const VkSpecializationInfo *pSpecializationInfo;);

/* Commands. */
CHAINED(VkCommandPoolCreateInfo, uint32_t flags, queueFamilyIndex;);
CHAINED(VkCommandBufferAllocateInfo, VkCommandPool commandPool; VkCommandBufferLevel level;
        uint32_t commandBufferCount;);
CHAINED(VkCommandBufferBeginInfo, uint32_t flags; void *unused;);
CHAINED(VkQueryPoolCreateInfo, uint32_t flags, queryType, queryCount, unused;);
CHAINED(VkMemoryBarrier, uint32_t srcAccessMask, dstAccessMask;);
PLAIN(VkBufferCopy, uint64_t srcOffset, dstOffset, size;);
CHAINED(VkBufferCopy2, uint64_t srcOffset, dstOffset, size;);
CHAINED(VkCopyBufferInfo2, VkBuffer srcBuffer, dstBuffer; uint32_t regionCount;
        const VkBufferCopy2 *pRegions;);

/* Submissions. */
CHAINED(VkFenceCreateInfo, uint32_t flags;);
CHAINED(VkSubmitInfo, void *unused[3]; uint32_t commandBufferCount;
        const VkCommandBuffer *pCommandBuffers; void *unused2[2];);
CHAINED(VkCommandBufferSubmitInfo, VkCommandBuffer commandBuffer; uint32_t deviceMask;);
CHAINED(VkSubmitInfo2, void *unused[2]; uint32_t commandBufferInfoCount;
        const VkCommandBufferSubmitInfo *pCommandBufferInfos; void *unused2[2];);

#endif
