#define _GNU_SOURCE
#include "harvest.h"

#include <stdlib.h>

#include "results.h"

/* It fails when taken twice, so that a signal handler that calls `exit` cannot hang. */
static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static struct device *newest_device;

/* New queues join at the front, so the rest of the list can be walked without the lock. */
static struct queue *first_queue(struct device *device) {
  pthread_mutex_lock(&device->lock);
  struct queue *queue = device->queues;
  pthread_mutex_unlock(&device->lock);
  return queue;
}

static bool is_done(const struct device *device, VkFence fence, uint64_t deadline) {
  uint64_t now = deadline ? record_now() : 0;
  if (now < deadline)
    return device->vk.WaitForFences(device->handle, 1, &fence, 1, deadline - now) == VK_SUCCESS;
  return device->vk.GetFenceStatus(device->handle, fence) == VK_SUCCESS;
}

static void harvest(struct queue *queue, uint64_t deadline) {
  const struct device *device = queue->device;
  struct submission *submission = NULL;
  while ((submission = queue_oldest(queue)) && is_done(device, submission->fence, deadline)) {
    queue_advance(queue);
    record_results(queue, submission);
    succeeded(device->vk.ResetFences(device->handle, 1, &submission->fence), "reset a fence");
    submission_recycle(queue, submission);
  }
}

static void harvest_last(struct device *device, uint64_t deadline) {
  for (struct queue *queue = first_queue(device); queue; queue = queue->next) {
    harvest(queue, deadline);
    pthread_mutex_lock(&device->lock);
    for (struct submission *left = queue->oldest; left; left = left->next) record_lost(left);
    pthread_mutex_unlock(&device->lock);
    record_timed_stretch(queue);
  }
}

void harvest_all(void) {
  if (pthread_mutex_lock(&lock)) return;
  for (struct device *device = newest_device; device; device = device->older)
    for (struct queue *queue = first_queue(device); queue; queue = queue->next) harvest(queue, 0);
  pthread_mutex_unlock(&lock);
}

void harvest_drain(void) {
  if (pthread_mutex_lock(&lock)) return;
  uint64_t deadline = record_now() + RECORD_PATIENCE_NS;
  for (struct device *device = newest_device; device; device = device->older)
    harvest_last(device, deadline);
  pthread_mutex_unlock(&lock);
}

void harvest_others(const struct queue *queue) {
  struct queue *other = first_queue(queue->device);
  if (!other->next || pthread_mutex_lock(&lock)) return;
  for (; other; other = other->next)
    if (other != queue) harvest(other, 0);
  pthread_mutex_unlock(&lock);
}

static void at_exit(void) {
  if (!record_is_on() || pthread_mutex_lock(&lock)) return;
  uint64_t deadline = record_now() + RECORD_PATIENCE_NS;
  for (; newest_device; newest_device = newest_device->older) harvest_last(newest_device, deadline);
  pthread_mutex_unlock(&lock);
}

/* The parent's devices are not the child's to use. */
static void in_forked_child(void) {
  lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  newest_device = NULL;
}

static void watch_forks(void) { pthread_atfork(NULL, NULL, in_forked_child); }

void harvest_add(struct device *device) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  /* The newest handler runs first, and what lies below may add one of its own with each device, as
   * the validation layer does. */
  (void)atexit(at_exit);
  pthread_mutex_lock(&lock);
  device->older = newest_device;
  newest_device = device;
  pthread_mutex_unlock(&lock);
}

void harvest_remove(struct device *device) {
  if (pthread_mutex_lock(&lock)) return;
  struct device **link = &newest_device;
  while (*link && *link != device) link = &(*link)->older;
  if (*link) {
    *link = device->older;
    harvest_last(device, record_now() + RECORD_PATIENCE_NS);
  }
  if (!newest_device) record_end();
  pthread_mutex_unlock(&lock);
}
