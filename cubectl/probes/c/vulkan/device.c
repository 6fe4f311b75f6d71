/* A device's life, and what the layer asks of it besides what the program does. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "counters.h"
#include "needs.h"
#include "harvest.h"
#include "kernels.h"
#include "recorders.h"

static struct map devices = EMPTY_MAP;
static _Atomic uint16_t next_id;

struct device *device_of(const void *handle) { return map_get(&devices, dispatch_key(handle)); }

/* Takes this layer's link off the loader's list. */
static const VkLayerDeviceLink *take_link(const void *chain) {
  VkLayerDeviceCreateInfo *info = NULL;
  while ((info = (void *)find_in_chain(chain, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO))) {
    if (info->function == VK_LAYER_LINK_INFO) {
      const VkLayerDeviceLink *link = info->u.pLayerInfo;
      info->u.pLayerInfo = link->pNext;
      return link;
    }
    chain = info->pNext;
  }
  return NULL;
}

static PFN_vkVoidFunction load(const struct device *device, const char *name) {
  char of_extension[64];
  (void)snprintf(of_extension, sizeof of_extension, "%sKHR", name);
  PFN_vkVoidFunction found = device->next(device->handle, of_extension);
  return found ? found : device->next(device->handle, name);
}

/* A new list of extensions that has `name`, which `info` then points to. */
static void *add_extension(VkDeviceCreateInfo *info, const char *name) {
  uint32_t count = info->enabledExtensionCount;
  for (uint32_t i = 0; i < count; i++)
    if (strcmp(info->ppEnabledExtensionNames[i], name) == 0) return NULL;
  const char **names = (const char **)allocate((count + 1) * sizeof *names);
  if (!names) return NULL;
  for (uint32_t i = 0; i < count; i++) names[i] = info->ppEnabledExtensionNames[i];
  names[info->enabledExtensionCount++] = name;
  info->ppEnabledExtensionNames = names;
  return (void *)names;
}

static void describe(struct device *device, VkPhysicalDevice physical,
                     const VkDeviceCreateInfo *info, const VkPhysicalDeviceProperties *properties) {
  const struct instance *instance = instance_of(physical);
  instance->vk.GetPhysicalDeviceMemoryProperties(physical, &device->memory);
  uint32_t count = 0;
  instance->vk.GetPhysicalDeviceQueueFamilyProperties(physical, &count, NULL);
  if ((device->families = allocate(count * sizeof *device->families)))
    instance->vk.GetPhysicalDeviceQueueFamilyProperties(physical, &count, device->families);
  for (uint32_t family = 0; family < count; family++) {
    bool is_used = false;
    for (uint32_t i = 0; i < info->queueCreateInfoCount; i++)
      is_used |= info->pQueueCreateInfos[i].queueFamilyIndex == family;
    if (is_used && !APPEND(device->used_families, family)) break;
  }
  device->id = next_id++;
  device->clock.period_ns = properties->limits.timestampPeriod;
  struct record_device record = {device->id, (uint32_t)(1000 * device->clock.period_ns + 0.5)};
  record_text(RECORD_DEVICE, &record, sizeof record, properties->deviceName);
}

static struct device *new_device(VkDevice handle, PFN_vkGetDeviceProcAddr next) {
  struct device found = {
      .handle = handle,
      .next = next,
      .allocations = EMPTY_MAP,
      .buffers = EMPTY_MAP,
      .modules = EMPTY_MAP,
      .pipelines = EMPTY_MAP,
      .pools = EMPTY_MAP,
      .recorders = EMPTY_MAP,
      .kernels = EMPTY_MAP,
      .kernels_lock = PTHREAD_MUTEX_INITIALIZER,
      .lock = PTHREAD_MUTEX_INITIALIZER,
  };
#define LOAD(result, name, ...) found.vk.name = (PFN_vk##name)load(&found, "vk" #name);
  DEVICE_FUNCTIONS(LOAD)
  struct device *device = duplicate(&found, sizeof found);
  if (device && map_put(&devices, dispatch_key(handle), device)) return device;
  free(device);
  return NULL;
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                       Allocator allocator, VkDevice *created) {
  const VkLayerDeviceLink *link = take_link(info->pNext);
  const struct instance *instance = instance_of(physical);
  if (!link || !instance) return VK_ERROR_INITIALIZATION_FAILED;
  PFN_vkGetDeviceProcAddr next = link->pfnNextGetDeviceProcAddr;
  PFN_vkCreateDevice create =
      (PFN_vkCreateDevice)link->pfnNextGetInstanceProcAddr(instance->handle, "vkCreateDevice");
  VkPhysicalDeviceProperties properties;
  instance->vk.GetPhysicalDeviceProperties(physical, &properties);

  static const struct record_probe probe = {API_VULKAN, harvest_all, harvest_drain, NULL};
  bool is_on = record_start(&probe);
  VkDeviceCreateInfo extended = *info;
  struct needs needs = {0};
  bool counts = is_on && counting_is_wanted() &&
                needs_add(&needs, physical, &properties, &extended);
  const struct calibration *calibration = is_on && !counts ? clock_find_extension(physical) : NULL;
  bool imports = counts && properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU &&
                 has_extension(physical, HOST_MEMORY_EXTENSION);
  void *names = NULL;
  if (calibration) names = add_extension(&extended, calibration->extension);
  else if (imports) names = add_extension(&extended, HOST_MEMORY_EXTENSION);
  VkResult result = create(physical, &extended, allocator, created);
  needs_restore(&needs);
  free(names);
  if (result != VK_SUCCESS) return result;

  struct device *device = new_device(*created, next);
  if (!device) {
    ((PFN_vkDestroyDevice)next(*created, "vkDestroyDevice"))(*created, allocator);
    return VK_ERROR_OUT_OF_HOST_MEMORY;
  }
  describe(device, physical, info, &properties);
  if (counts) counters_create(device, imports);
  else clock_start(device, calibration);
  harvest_add(device);
  return VK_SUCCESS;
}

static void destroy_device(VkDevice handle, Allocator allocator) {
  if (!handle) return;
  struct device *device = map_take(&devices, dispatch_key(handle));
  harvest_remove(device);
  queues_destroy(device);
  map_clear(&device->recorders, recorder_free);
  chunks_destroy(device);
  counters_destroy(device);
  map_clear(&device->kernels, kernel_free);
  map_clear(&device->pipelines, NULL);
  map_clear(&device->pools, free);
  map_clear(&device->modules, free);
  map_clear(&device->buffers, free);
  map_clear(&device->allocations, free);
  device->vk.DestroyDevice(handle, allocator);
  free(device->used_families.items);
  free(device->families);
  free(device);
}

const struct hook device_hooks[] = {HOOK(DestroyDevice, destroy_device), {0}};
