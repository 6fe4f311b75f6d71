/* A layer that makes lavapipe look like other devices. It has two queues, and its timestamps have
 * ODD_BITS bits, tick every 4 ns, and wrap right after the first that is read. It reads the
 * host's clock by the older extension or, with ODD_UNCALIBRATED, not at all. With
 * ODD_SAYS_BARRIERS it prints a word for each barrier. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vk_layer.h>

static PFN_vkGetInstanceProcAddr next_of_instance;
static PFN_vkGetDeviceProcAddr next_of_device;
static VkInstance instance;
static VkQueue only_queue;
static void *second_queue[1];
static uint64_t first_ns;

#define INSTANCE(name) ((PFN_##name)next_of_instance(instance, #name))

/* Looked up with the device. Later that could deadlock: it takes the loader's lock, which a thread
 * that destroys the device holds while it waits for the probe's. */
#define EACH_BELOW(X)                                                                              \
  X(vkGetDeviceQueue) X(vkQueueSubmit) X(vkQueueSubmit2) X(vkGetQueryPoolResults)                  \
  X(vkGetCalibratedTimestampsEXT) X(vkCmdPipelineBarrier)
#define DEVICE(name) below_##name
#define DECLARE(name) static PFN_##name DEVICE(name);
#define LOOK_UP(name) DEVICE(name) = (PFN_##name)next_of_device(*created, #name);
EACH_BELOW(DECLARE)

static uint32_t bits(void) { return (uint32_t)atoi(getenv("ODD_BITS")); }

static uint64_t to_ticks(uint64_t ns) {
  if (bits() == 64) return ns;
  if (!first_ns) first_ns = ns;
  return (uint64_t)((int64_t)(ns - first_ns) / 4 - 1) & ((UINT64_C(1) << bits()) - 1);
}

static void *take_link(const void *chain, VkStructureType type) {
  VkLayerInstanceCreateInfo *info = (void *)chain;
  while (info->sType != type || info->function != VK_LAYER_LINK_INFO) info = (void *)info->pNext;
  VkLayerInstanceLink *link = info->u.pLayerInfo;
  info->u.pLayerInfo = link->pNext;
  return link;
}

static VkResult CreateInstance(const VkInstanceCreateInfo *info,
                               const VkAllocationCallbacks *allocator, VkInstance *created) {
  VkLayerInstanceLink *link = take_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
  next_of_instance = link->pfnNextGetInstanceProcAddr;
  VkResult result = INSTANCE(vkCreateInstance)(info, allocator, created);
  instance = *created;
  return result;
}

static PFN_vkGetPhysicalDeviceQueueFamilyProperties list_families;
static PFN_vkGetPhysicalDeviceProperties get_properties;
static PFN_vkEnumerateDeviceExtensionProperties list_extensions;

static VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                             const VkAllocationCallbacks *allocator, VkDevice *created) {
  VkLayerDeviceLink *link = take_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
  next_of_device = link->pfnNextGetDeviceProcAddr;
  VkDeviceQueueCreateInfo queue = *info->pQueueCreateInfos;
  VkDeviceCreateInfo real = *info;
  queue.queueCount = 1;
  real.pQueueCreateInfos = &queue;
  PFN_vkCreateDevice create =
      (PFN_vkCreateDevice)link->pfnNextGetInstanceProcAddr(instance, "vkCreateDevice");
  VkResult result = create(physical, &real, allocator, created);
  if (result != VK_SUCCESS) return result;
  EACH_BELOW(LOOK_UP)
  return result;
}

static void GetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice physical, uint32_t *count,
                                                   VkQueueFamilyProperties *families) {
  list_families(physical, count, families);
  if (!families) return;
  families->queueCount = 2;
  families->timestampValidBits = bits();
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice physical,
                                        VkPhysicalDeviceProperties *properties) {
  get_properties(physical, properties);
  if (bits() != 64) properties->limits.timestampPeriod = 4;
}

static VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice physical, const char *layer,
                                                   uint32_t *count, VkExtensionProperties *all) {
  VkResult result = list_extensions(physical, layer, count, all);
  for (uint32_t i = 0; all && i < *count; i++)
    if (strstr(all[i].extensionName, getenv("ODD_UNCALIBRATED") ? "calibrated" : "KHR_calibrated"))
      all[i].extensionName[3] = 'X';
  return result;
}

static void GetDeviceQueue(VkDevice handle, uint32_t family, uint32_t index, VkQueue *queue) {
  DEVICE(vkGetDeviceQueue)(handle, family, 0, &only_queue);
  second_queue[0] = *(void **)handle;
  *queue = index ? (VkQueue)second_queue : only_queue;
}

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *all, VkFence fence) {
  return DEVICE(vkQueueSubmit)(only_queue, count, all, fence);
}

static VkResult QueueSubmit2(VkQueue queue, uint32_t count, const VkSubmitInfo2 *all,
                             VkFence fence) {
  return DEVICE(vkQueueSubmit2)(only_queue, count, all, fence);
}

static VkResult GetQueryPoolResults(VkDevice handle, VkQueryPool pool, uint32_t first,
                                    uint32_t count, size_t size, void *data, VkDeviceSize stride,
                                    VkQueryResultFlags flags) {
  VkResult result =
      DEVICE(vkGetQueryPoolResults)(handle, pool, first, count, size, data, stride, flags);
  for (uint64_t *value = data; count--; value++) *value = to_ticks(*value);
  return result;
}

static VkResult GetCalibratedTimestampsEXT(VkDevice handle, uint32_t count,
                                           const VkCalibratedTimestampInfoKHR *clocks,
                                           uint64_t *now, uint64_t *deviation) {
  VkResult result = DEVICE(vkGetCalibratedTimestampsEXT)(handle, count, clocks, now, deviation);
  for (uint32_t i = 0; i < count; i++)
    if (clocks[i].timeDomain == VK_TIME_DOMAIN_DEVICE_KHR) now[i] = to_ticks(now[i]);
  return result;
}

static void CmdPipelineBarrier(VkCommandBuffer commands, uint32_t before, uint32_t after,
                               uint32_t flags, uint32_t memory_count, const void *memory,
                               uint32_t buffer_count, const void *buffers, uint32_t image_count,
                               const void *images) {
  if (getenv("ODD_SAYS_BARRIERS")) puts("barrier");
  DEVICE(vkCmdPipelineBarrier)(commands, before, after, flags, memory_count, memory, buffer_count,
                               buffers, image_count, images);
}

#define HOOK(function) if (!strcmp(name, "vk" #function)) return (PFN_vkVoidFunction)function
#define WRAP(function, below)                                                                      \
  if (!strcmp(name, "vk" #function))                                                               \
  return below = below ? below : INSTANCE(vk##function), (PFN_vkVoidFunction)function

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice handle, const char *name) {
  HOOK(GetDeviceProcAddr);
  HOOK(CmdPipelineBarrier);
  HOOK(GetDeviceQueue);
  HOOK(QueueSubmit);
  HOOK(QueueSubmit2);
  HOOK(GetQueryPoolResults);
  HOOK(GetCalibratedTimestampsEXT);
  return next_of_device(handle, name);
}

static PFN_vkVoidFunction GetInstanceProcAddr(VkInstance handle, const char *name) {
  HOOK(GetInstanceProcAddr);
  HOOK(CreateInstance);
  HOOK(CreateDevice);
  if (!instance) return NULL;
  WRAP(GetPhysicalDeviceQueueFamilyProperties, list_families);
  WRAP(GetPhysicalDeviceProperties, get_properties);
  WRAP(EnumerateDeviceExtensionProperties, list_extensions);
  return next_of_instance(handle, name);
}

VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface) {
  interface->pfnGetInstanceProcAddr = GetInstanceProcAddr;
  interface->pfnGetDeviceProcAddr = GetDeviceProcAddr;
  return VK_SUCCESS;
}
