/* Follows each submission with a fence. A command buffer that runs once hands over its script. One
 * that may run again is followed by one of the layer's own, which copies its slots. */
#include <stdatomic.h>
#include <stdlib.h>

#include "harvest.h"
#include "recorders.h"

/* Submissions in flight on a queue: past the first figure the program's thread helps to harvest
 * them, and past the second it drops new ones. */
enum { MANY = 512, TOO_MANY = 4096 };

/* A submission that takes longer than this was held up in the driver. */
enum { BLOCKED_NS = 1000000 };

_Atomic uint64_t submission_count;

/* The program's call, on its way down. */
struct call {
  uint64_t start;
  struct device *device;
  VkQueue handle;
  struct queue *queue;
  struct submission *submission; /* NULL until there is something to record. */
  uint64_t dropped;
  LIST(struct handover { struct recorder *from; uint32_t to; }) handovers;
};

static bool has_room(struct call *call, const struct recorder *recorder) {
  if (call->submission) return true;
  if (!(call->queue = queue_of(call->device, call->handle, recorder->family))) return false;
  if (queue_in_flight(call->queue) >= MANY) harvest_all();
  if (queue_in_flight(call->queue) >= TOO_MANY) return false;
  return (call->submission = submission_new(call->queue));
}

/* Returns a command buffer that has to run right after `commands`, or NULL. */
static VkCommandBuffer take_in(struct call *call, VkCommandBuffer commands, bool can_add) {
  struct recorder *recorder = recorder_of(call->device, commands);
  if (!recorder || !recorder->script.events.count) return NULL;
  const struct script *script = &recorder->script;
  if (!has_room(call, recorder)) {
    for (uint32_t i = 0; i < script->events.count; i++)
      call->dropped += script->events.items[i].kind != EVENT_TIMESTAMP;
    return NULL;
  }
  struct submission *submission = call->submission;
  uint32_t index = submission->scripts.count;
  if (!APPEND(submission->scripts, (struct script){0})) return NULL;
  submission->simultaneous |= script->simultaneous;
  if (recorder->runs_once) {
    (void)APPEND(call->handovers, (struct handover){recorder, index});
    return NULL;
  }
  VkCommandBuffer copier =
      can_add && script->chunks ? submission_copier(call->queue, submission) : NULL;
  script_append(call->device, &submission->scripts.items[index], script, copier);
  if (copier && succeeded(call->device->vk.EndCommandBuffer(copier), "end a command buffer"))
    return copier;
  return NULL;
}

/* The fence to submit with: the layer's own, if the program has none. */
static VkFence prepare(struct call *call, VkFence fence) {
  static _Atomic uint64_t next_order = 1;
  struct submission *submission = call->submission;
  if (!submission) return fence;
  uint64_t events = 0;
  for (uint32_t i = 0; i < submission->scripts.count; i++)
    events += submission->scripts.items[i].events.count;
  /* Taken now: once it is submitted, another thread may see it end and record it anew. */
  for (uint32_t i = 0; i < call->handovers.count; i++) {
    const struct handover *handover = &call->handovers.items[i];
    events += handover->from->script.events.count;
    submission->scripts.items[handover->to] = handover->from->script;
    handover->from->script = (struct script){0};
  }
  /* An earlier run on another queue is no rival if it is over. */
  if (submission->simultaneous) harvest_others(call->queue);
  submission->first_order = atomic_fetch_add(&next_order, events);
  submission->time = call->start;
  submission->thread = record_thread();
  return fence ? fence : submission->fence;
}

static VkResult conclude(struct call *call, VkFence fence, VkResult result) {
  struct submission *submission = call->submission;
  if (submission && result != VK_SUCCESS) {
    /* The program may try again with the same command buffers. */
    for (uint32_t i = 0; i < call->handovers.count; i++) {
      const struct handover *handover = &call->handovers.items[i];
      handover->from->script = submission->scripts.items[handover->to];
      submission->scripts.items[handover->to] = (struct script){0};
    }
    submission_recycle(call->queue, submission);
  } else if (submission) {
    if (fence)
      succeeded(call->device->vk.QueueSubmit(call->handle, 0, NULL, submission->fence),
                "submit a fence");
    submission_launch(call->queue, submission);
  }
  if (result == VK_SUCCESS) record_dropped(call->dropped);
  if (record_now() - call->start >= BLOCKED_NS) record_host_span(HOST_BLOCKED, call->start);
  submission_count++;
  free(call->handovers.items);
  return result;
}

static VkResult submit(VkQueue handle, uint32_t count, const VkSubmitInfo *batches, VkFence fence) {
  if (!record_is_taking()) return device_of(handle)->vk.QueueSubmit(handle, count, batches, fence);
  struct call call = {record_now(), device_of(handle), .handle = handle};
  size_t most = 0;
  for (uint32_t i = 0; i < count; i++) most += 2 * (size_t)batches[i].commandBufferCount;
  VkSubmitInfo *longer = duplicate(batches, count * sizeof *batches);
  VkCommandBuffer *all = (VkCommandBuffer *)allocate(most * sizeof *all), *next = all;
  for (uint32_t i = 0; longer && all && i < count; i++) {
    /* A group of devices has a mask for each command buffer, in a chain that is the program's. */
    bool can_add = !find_in_chain(batches[i].pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO);
    longer[i].pCommandBuffers = next;
    for (uint32_t j = 0; j < batches[i].commandBufferCount; j++) {
      VkCommandBuffer copier = take_in(&call, *next++ = batches[i].pCommandBuffers[j], can_add);
      if (copier) *next++ = copier;
    }
    longer[i].commandBufferCount = (uint32_t)(next - longer[i].pCommandBuffers);
  }
  VkResult result =
      call.device->vk.QueueSubmit(handle, count, longer ? longer : batches, prepare(&call, fence));
  free((void *)all);
  free(longer);
  return conclude(&call, fence, result);
}

static VkResult submit2(VkQueue handle, uint32_t count, const VkSubmitInfo2 *batches,
                        VkFence fence) {
  if (!record_is_taking()) return device_of(handle)->vk.QueueSubmit2(handle, count, batches, fence);
  struct call call = {record_now(), device_of(handle), .handle = handle};
  size_t most = 0;
  for (uint32_t i = 0; i < count; i++) most += 2 * (size_t)batches[i].commandBufferInfoCount;
  VkSubmitInfo2 *longer = duplicate(batches, count * sizeof *batches);
  VkCommandBufferSubmitInfo *all = allocate(most * sizeof *all), *next = all;
  for (uint32_t i = 0; longer && all && i < count; i++) {
    longer[i].pCommandBufferInfos = next;
    for (uint32_t j = 0; j < batches[i].commandBufferInfoCount; j++) {
      const VkCommandBufferSubmitInfo *info = &batches[i].pCommandBufferInfos[j];
      VkCommandBuffer copier = take_in(&call, info->commandBuffer, true);
      *next++ = *info;
      if (copier)
        *next++ = (VkCommandBufferSubmitInfo){info->sType, NULL, copier, info->deviceMask};
    }
    longer[i].commandBufferInfoCount = (uint32_t)(next - longer[i].pCommandBufferInfos);
  }
  VkResult result =
      call.device->vk.QueueSubmit2(handle, count, longer ? longer : batches, prepare(&call, fence));
  free(all);
  free(longer);
  return conclude(&call, fence, result);
}

const struct hook submit_hooks[] = {HOOK(QueueSubmit, submit), HOOK(QueueSubmit2, submit2), {0}};
