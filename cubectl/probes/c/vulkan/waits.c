/* The calls in which the program waits for the device. */
#include "layer.h"

/* A call that returns sooner than this found the work done. */
enum { BLOCKED_NS = 50000 };

struct wait {
  uint64_t start, submissions;
};

static struct wait start_wait(void) { return (struct wait){record_now(), submission_count}; }

/* A program may spin on a call with no timeout, and CubeCL's polling thread waits again and again
 * for the same finished work. So a call counts if it blocked or is the first for some work. */
static VkResult waited(struct wait wait, uint64_t timeout, VkResult result) {
  static _Thread_local uint64_t waited_for;
  if (!timeout) return result;
  if (wait.submissions != waited_for || record_now() - wait.start >= BLOCKED_NS)
    record_host_span(HOST_WAIT, wait.start);
  waited_for = wait.submissions;
  return result;
}

static VkResult wait_for_fences(VkDevice handle, uint32_t count, const VkFence *fences,
                                uint32_t for_all, uint64_t timeout) {
  struct wait wait = start_wait();
  return waited(wait, timeout,
                device_of(handle)->vk.WaitForFences(handle, count, fences, for_all, timeout));
}

static VkResult wait_for_semaphores(VkDevice handle, const VkSemaphoreWaitInfo *info,
                                    uint64_t timeout) {
  struct wait wait = start_wait();
  return waited(wait, timeout, device_of(handle)->vk.WaitSemaphores(handle, info, timeout));
}

static VkResult wait_for_queue(VkQueue queue) {
  uint64_t start = record_now();
  VkResult result = device_of(queue)->vk.QueueWaitIdle(queue);
  record_host_span(HOST_WAIT, start);
  return result;
}

static VkResult wait_for_device(VkDevice handle) {
  uint64_t start = record_now();
  VkResult result = device_of(handle)->vk.DeviceWaitIdle(handle);
  record_host_span(HOST_WAIT, start);
  return result;
}

const struct hook wait_hooks[] = {
    HOOK(WaitForFences, wait_for_fences),
    HOOK(WaitSemaphores, wait_for_semaphores),
    HOOK(QueueWaitIdle, wait_for_queue),
    HOOK(DeviceWaitIdle, wait_for_device),
    {0},
};
