/* A Vulkan layer that times each dispatch and buffer copy on the device, or counts its work.
 *
 * While the program records a command buffer, the layer adds commands that write timestamps or
 * counts into slots, and lists them in a script (commands.c, script.c). A submission takes the
 * scripts along with a fence of the layer's own (submit.c). Another thread finds that fence
 * signalled, reads the slots and writes the records (harvest.c). */
#ifndef CUBECTL_VULKAN_LAYER_H
#define CUBECTL_VULKAN_LAYER_H

#include "containers.h"
#include "record.h"
#include "types.h"
/* After the types, which a test replaces with the real ones. */
#include "functions.h"

#define DECLARE_FIELD(result, name, ...) PFN_vk##name name;

struct instance {
  VkInstance handle;
  PFN_vkGetInstanceProcAddr next;
  struct { INSTANCE_FUNCTIONS(DECLARE_FIELD) } vk;
};

/* One instant on both clocks. */
struct clock {
  PFN_vkGetCalibratedTimestampsKHR calibrate; /* NULL if the driver cannot. */
  double period_ns;
  uint64_t ticks, host_ns;
};

struct device {
  VkDevice handle;
  PFN_vkGetDeviceProcAddr next;
  struct { DEVICE_FUNCTIONS(DECLARE_FIELD) } vk;
  uint16_t id;
  VkPhysicalDeviceMemoryProperties memory;
  VkQueueFamilyProperties *families;
  LIST(uint32_t) used_families;
  struct clock clock; /* The harvest's alone. */
  struct map allocations, buffers, modules, pipelines, pools, recorders;

  pthread_mutex_t kernels_lock;
  struct map kernels;
  struct counters *counters; /* NULL unless work is counted. */

  pthread_mutex_t lock; /* Guards what follows, and each queue's lists. */
  struct chunk *spare_chunks[2];
  struct queue *queues;
  struct device *older; /* In the harvest's list. */
};

/* The device that a device, queue or command buffer belongs to. */
struct device *device_of(const void *handle);
struct instance *instance_of(const void *handle);
/* The loader's table, which all handles of one instance or device start with. */
static inline void *dispatch_key(const void *handle) { return *(void *const *)handle; }

bool has_extension(VkPhysicalDevice physical, const char *name);
/* The first structure of a type in a pNext chain, or NULL. */
const void *find_in_chain(const void *chain, VkStructureType type);
/* Whether `result` is a success. If not, stops the recording. */
bool succeeded(VkResult result, const char *doing);
/* How many submissions the process has made while it was recorded. */
extern _Atomic uint64_t submission_count;
/* Says what the layer cannot do here. It goes on recording. */
static inline void record_note(const char *text) { record_text(RECORD_FAULT, NULL, 0, text); }

/* Each file lists the functions that it intercepts, and ends the list with zeros. */
struct hook {
  const char *name;
  PFN_vkVoidFunction function;
};
#define HOOK(name, function) {"vk" #name, (PFN_vkVoidFunction)(1 ? (function) : (PFN_vk##name)0)}

extern const struct hook command_hooks[], device_hooks[], memory_hooks[], pipeline_hooks[],
    recorder_hooks[], submit_hooks[], wait_hooks[];

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                       Allocator allocator, VkDevice *created);

#endif
