/* A reset needs no hook: the command buffer cannot run until it is begun again. */
#include "recorders.h"

#include <stdatomic.h>
#include <stdlib.h>

struct pool {
  uint32_t family;
  bool can_measure;
};

/* While it is 0, as between windows, a command costs no look-up. */
static _Atomic size_t followed_count;

struct recorder *recorder_of(struct device *device, VkCommandBuffer commands) {
  if (!followed_count || !record_is_on()) return NULL;
  struct recorder *recorder = map_get(&device->recorders, commands);
  return recorder && recorder->is_followed ? recorder : NULL;
}

static void set_followed(struct recorder *recorder, bool is_followed) {
  if (is_followed && !recorder->is_followed) followed_count++;
  if (!is_followed && recorder->is_followed) followed_count--;
  recorder->is_followed = is_followed;
}

void recorder_free(void *recorder) {
  struct recorder *freed = recorder;
  if (!freed) return;
  set_followed(freed, false);
  script_clear(freed->device, &freed->script);
  free(freed);
}

static bool can_measure(const struct device *device, const VkCommandPoolCreateInfo *info) {
  const VkQueueFamilyProperties *family = &device->families[info->queueFamilyIndex];
  /* Queries cannot be reset on a queue that only transfers. */
  return family->queueFlags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT) &&
         (device->counters || family->timestampValidBits) &&
         !(info->flags & VK_COMMAND_POOL_CREATE_PROTECTED_BIT);
}

static VkResult create_pool(VkDevice handle, const VkCommandPoolCreateInfo *info,
                            Allocator allocator, VkCommandPool *created) {
  struct device *device = device_of(handle);
  VkResult result = device->vk.CreateCommandPool(handle, info, allocator, created);
  if (result != VK_SUCCESS || !record_is_on()) return result;
  struct pool found = {info->queueFamilyIndex, can_measure(device, info)};
  struct pool *pool = duplicate(&found, sizeof found);
  if (pool && !map_put(&device->pools, *created, pool)) free(pool);
  return result;
}

static bool free_if_in_pool(void *recorder, void *pool) {
  if (((struct recorder *)recorder)->pool != pool) return false;
  recorder_free(recorder);
  return true;
}

static void destroy_pool(VkDevice handle, VkCommandPool pool, Allocator allocator) {
  struct device *device = device_of(handle);
  map_sweep(&device->recorders, free_if_in_pool, pool);
  free(map_take(&device->pools, pool));
  device->vk.DestroyCommandPool(handle, pool, allocator);
}

static VkResult allocate_buffers(VkDevice handle, const VkCommandBufferAllocateInfo *info,
                                 VkCommandBuffer *created) {
  struct device *device = device_of(handle);
  VkResult result = device->vk.AllocateCommandBuffers(handle, info, created);
  const struct pool *pool = map_get(&device->pools, info->commandPool);
  for (uint32_t i = 0; result == VK_SUCCESS && pool && i < info->commandBufferCount; i++) {
    struct recorder made = {.device = device,
                            .handle = created[i],
                            .pool = info->commandPool,
                            .family = pool->family,
                            .can_measure = pool->can_measure};
    struct recorder *recorder = duplicate(&made, sizeof made);
    if (recorder && !map_put(&device->recorders, created[i], recorder)) free(recorder);
  }
  return result;
}

static void free_buffers(VkDevice handle, VkCommandPool pool, uint32_t count,
                         const VkCommandBuffer *freed) {
  struct device *device = device_of(handle);
  for (uint32_t i = 0; i < count; i++) recorder_free(map_take(&device->recorders, freed[i]));
  device->vk.FreeCommandBuffers(handle, pool, count, freed);
}

static VkResult begin(VkCommandBuffer commands, const VkCommandBufferBeginInfo *info) {
  static _Atomic uint32_t simultaneous_count;
  struct device *device = device_of(commands);
  struct recorder *recorder = record_is_on() ? map_get(&device->recorders, commands) : NULL;
  if (recorder) {
    script_clear(device, &recorder->script);
    if (info->flags & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT)
      recorder->script.simultaneous = UINT64_C(1) << (simultaneous_count++ % 64);
    recorder->runs_once = info->flags & VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
    /* One that can run again may do so in a later window. */
    set_followed(recorder, record_is_taking() || !recorder->runs_once);
    recorder->last_stages = WORK_STAGES;
    recorder->ordered_stages = 0;
    recorder->bound = NULL;
  }
  return device->vk.BeginCommandBuffer(commands, info);
}

const struct hook recorder_hooks[] = {
    HOOK(CreateCommandPool, create_pool),
    HOOK(DestroyCommandPool, destroy_pool),
    HOOK(AllocateCommandBuffers, allocate_buffers),
    HOOK(FreeCommandBuffers, free_buffers),
    HOOK(BeginCommandBuffer, begin),
    {0},
};
