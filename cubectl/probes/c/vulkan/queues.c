#include "queues.h"

#include <stdatomic.h>
#include <stdlib.h>

struct queue *queue_of(struct device *device, VkQueue handle, uint32_t family) {
  static _Atomic uint32_t next_id;
  pthread_mutex_lock(&device->lock);
  struct queue *queue = device->queues;
  while (queue && queue->handle != handle) queue = queue->next;
  if (!queue && (queue = allocate(sizeof *queue))) {
    *queue = (struct queue){device->queues, device, handle, .id = next_id++, .family = family};
    device->queues = queue;
  }
  pthread_mutex_unlock(&device->lock);
  return queue;
}

struct submission *submission_new(struct queue *queue) {
  struct device *device = queue->device;
  pthread_mutex_lock(&device->lock);
  struct submission *submission = queue->spare;
  if (submission) queue->spare = submission->next;
  pthread_mutex_unlock(&device->lock);
  if (submission || !(submission = allocate(sizeof *submission))) return submission;
  VkFenceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  if (succeeded(device->vk.CreateFence(device->handle, &info, NULL, &submission->fence),
                "make a fence"))
    return submission;
  free(submission);
  return NULL;
}

static VkResult add_copier(struct queue *queue, struct submission *submission) {
  const struct device *device = queue->device;
  VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                  .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                  .queueFamilyIndex = queue->family};
  VkResult result = VK_SUCCESS;
  if (!queue->pool)
    result = device->vk.CreateCommandPool(device->handle, &pool, NULL, &queue->pool);
  VkCommandBufferAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                      .commandPool = queue->pool,
                                      .commandBufferCount = 1};
  VkCommandBuffer copier = NULL;
  if (!result) result = device->vk.AllocateCommandBuffers(device->handle, &info, &copier);
  if (result) return result;
  /* The loader does this for the program's handles, and the layers below rely on it. */
  *(void **)copier = dispatch_key(device->handle);
  return APPEND(submission->copiers, copier) ? VK_SUCCESS : VK_ERROR_OUT_OF_HOST_MEMORY;
}

VkCommandBuffer submission_copier(struct queue *queue, struct submission *submission) {
  if (submission->copiers_used == submission->copiers.count &&
      !succeeded(add_copier(queue, submission), "make a command buffer"))
    return NULL;
  VkCommandBuffer copier = submission->copiers.items[submission->copiers_used++];
  VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                   .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  VkResult result = queue->device->vk.BeginCommandBuffer(copier, &info);
  return succeeded(result, "begin a command buffer") ? copier : NULL;
}

static void mark_contests(const struct queue *queue, struct submission *submission) {
  for (const struct queue *other = queue->device->queues; other; other = other->next) {
    if (other == queue) continue;
    for (struct submission *rival = other->oldest; rival; rival = rival->next)
      if (rival->simultaneous & submission->simultaneous)
        rival->is_contested = submission->is_contested = true;
  }
}

void submission_launch(struct queue *queue, struct submission *submission) {
  pthread_mutex_lock(&queue->device->lock);
  if (submission->simultaneous) mark_contests(queue, submission);
  submission->next = NULL;
  *(queue->oldest ? &queue->newest->next : &queue->oldest) = submission;
  queue->newest = submission;
  queue->in_flight++;
  pthread_mutex_unlock(&queue->device->lock);
}

struct submission *queue_oldest(struct queue *queue) {
  pthread_mutex_lock(&queue->device->lock);
  struct submission *oldest = queue->oldest;
  pthread_mutex_unlock(&queue->device->lock);
  return oldest;
}

void queue_advance(struct queue *queue) {
  pthread_mutex_lock(&queue->device->lock);
  queue->oldest = queue->oldest->next;
  queue->in_flight--;
  pthread_mutex_unlock(&queue->device->lock);
}

uint32_t queue_in_flight(struct queue *queue) {
  pthread_mutex_lock(&queue->device->lock);
  uint32_t count = queue->in_flight;
  pthread_mutex_unlock(&queue->device->lock);
  return count;
}

void submission_recycle(struct queue *queue, struct submission *submission) {
  for (uint32_t i = 0; i < submission->scripts.count; i++)
    script_clear(queue->device, &submission->scripts.items[i]);
  submission->scripts.count = submission->copiers_used = 0;
  submission->simultaneous = 0;
  submission->is_contested = submission->is_lost = false;
  pthread_mutex_lock(&queue->device->lock);
  submission->next = queue->spare;
  queue->spare = submission;
  pthread_mutex_unlock(&queue->device->lock);
}

void queues_destroy(struct device *device) {
  for (struct queue *queue; (queue = device->queues);) {
    device->queues = queue->next;
    for (struct submission *submission; (submission = queue->oldest);) {
      queue_advance(queue);
      submission_recycle(queue, submission);
    }
    for (struct submission *submission; (submission = queue->spare);) {
      queue->spare = submission->next;
      device->vk.DestroyFence(device->handle, submission->fence, NULL);
      free((void *)submission->copiers.items);
      free(submission->scripts.items);
      free(submission);
    }
    device->vk.DestroyCommandPool(device->handle, queue->pool, NULL);
    free(queue);
  }
}
