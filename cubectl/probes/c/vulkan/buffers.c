#include "buffers.h"

#include <stdlib.h>

struct allocation {
  uint64_t size;
  uint32_t properties;
};

struct buffer {
  uint64_t size;
  uint32_t usage;
  bool is_on_host;
};

static bool is_on_host(struct device *device, VkBuffer handle) {
  const struct buffer *buffer = map_get(&device->buffers, handle);
  return buffer && buffer->is_on_host;
}

enum copy_kind copy_direction(struct device *device, VkBuffer from, VkBuffer to) {
  if (is_on_host(device, from)) return is_on_host(device, to) ? COPY_OTHER : COPY_TO_DEVICE;
  return is_on_host(device, to) ? COPY_TO_HOST : COPY_WITHIN;
}

uint64_t buffer_size(struct device *device, VkBuffer handle) {
  const struct buffer *buffer = map_get(&device->buffers, handle);
  return buffer ? buffer->size : 0;
}

static void record_change(const struct device *device, const struct allocation *allocation,
                          int sign) {
  if (!allocation || !(allocation->properties & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)) return;
  struct record_memory change = {
      .time = record_now(), .bytes = sign * (int64_t)allocation->size, .device = device->id};
  record_memory_change(change);
}

static VkResult allocate_memory(VkDevice handle, const VkMemoryAllocateInfo *info,
                                Allocator allocator, VkDeviceMemory *created) {
  struct device *device = device_of(handle);
  uint64_t start = record_now();
  VkResult result = device->vk.AllocateMemory(handle, info, allocator, created);
  record_host_span(HOST_ALLOCATE, start);
  if (result != VK_SUCCESS) return result;
  struct allocation made = {info->allocationSize,
                            device->memory.memoryTypes[info->memoryTypeIndex].propertyFlags};
  record_change(device, &made, 1);
  struct allocation *allocation = duplicate(&made, sizeof made);
  if (allocation && !map_put(&device->allocations, *created, allocation)) free(allocation);
  return result;
}

static void free_memory(VkDevice handle, VkDeviceMemory memory, Allocator allocator) {
  struct device *device = device_of(handle);
  struct allocation *allocation = map_take(&device->allocations, memory);
  uint64_t start = record_now();
  device->vk.FreeMemory(handle, memory, allocator);
  if (allocation) record_host_span(HOST_ALLOCATE, start);
  record_change(device, allocation, -1);
  free(allocation);
}

static VkResult create_buffer(VkDevice handle, const VkBufferCreateInfo *info, Allocator allocator,
                              VkBuffer *created) {
  struct device *device = device_of(handle);
  VkResult result = device->vk.CreateBuffer(handle, info, allocator, created);
  if (result != VK_SUCCESS) return result;
  struct buffer made = {.size = info->size, .usage = info->usage};
  struct buffer *buffer = duplicate(&made, sizeof made);
  if (buffer && !map_put(&device->buffers, *created, buffer)) free(buffer);
  return result;
}

static void destroy_buffer(VkDevice handle, VkBuffer buffer, Allocator allocator) {
  struct device *device = device_of(handle);
  free(map_take(&device->buffers, buffer));
  device->vk.DestroyBuffer(handle, buffer, allocator);
}

/* Memory that both sides reach is the host's side of a copy if no kernel can use the buffer. */
static void note_binding(struct device *device, VkBuffer handle, VkDeviceMemory memory) {
  const uint32_t transfers = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  struct buffer *buffer = map_get(&device->buffers, handle);
  const struct allocation *allocation = map_get(&device->allocations, memory);
  if (!buffer || !allocation) return;
  bool is_for_staging = buffer->usage && !(buffer->usage & ~transfers);
  buffer->is_on_host =
      !(allocation->properties & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT) ||
      (allocation->properties & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT && is_for_staging);
}

static VkResult bind_memory(VkDevice handle, VkBuffer buffer, VkDeviceMemory memory,
                            uint64_t offset) {
  struct device *device = device_of(handle);
  note_binding(device, buffer, memory);
  return device->vk.BindBufferMemory(handle, buffer, memory, offset);
}

static VkResult bind_memory2(VkDevice handle, uint32_t count, const VkBindBufferMemoryInfo *infos) {
  struct device *device = device_of(handle);
  for (uint32_t i = 0; i < count; i++) note_binding(device, infos[i].buffer, infos[i].memory);
  return device->vk.BindBufferMemory2(handle, count, infos);
}

const struct hook memory_hooks[] = {
    HOOK(AllocateMemory, allocate_memory),
    HOOK(FreeMemory, free_memory),
    HOOK(CreateBuffer, create_buffer),
    HOOK(DestroyBuffer, destroy_buffer),
    HOOK(BindBufferMemory, bind_memory),
    HOOK(BindBufferMemory2, bind_memory2),
    {0},
};
