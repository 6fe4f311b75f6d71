/* The submissions that each queue has in flight. */
#ifndef CUBECTL_VULKAN_QUEUES_H
#define CUBECTL_VULKAN_QUEUES_H

#include "script.h"

/* One call of vkQueueSubmit. It is used again, with its fence and command buffers. */
struct submission {
  struct submission *next;
  VkFence fence;
  LIST(VkCommandBuffer) copiers;
  LIST(struct script) scripts;
  uint32_t copiers_used, thread;
  uint64_t time, first_order, simultaneous;
  bool is_contested; /* Another queue may have written its slots meanwhile. */
  bool is_lost;      /* It has been counted as dropped. */
};

struct queue {
  struct queue *next;
  struct device *device;
  VkQueue handle;
  uint32_t id, family;
  VkCommandPool pool; /* Used only in a submit, of which a queue has one at a time. */
  struct submission *oldest, *newest, *spare;
  uint32_t in_flight;
  /* The rest is the harvest's alone. */
  uint64_t last_end;
  struct timestamp last_stamp; /* The program's. */
  bool has_closed;             /* That one ended a stretch which the program times. */
  struct record_window timed;  /* The launches in that stretch, if `first` is not 0. */
  uint64_t first_since, last_since; /* Orders of those since the stamp, or 0. */
};

/* These return NULL after they have stopped the recording. */
struct queue *queue_of(struct device *device, VkQueue handle, uint32_t family);
struct submission *submission_new(struct queue *queue);
/* A command buffer of the layer's own, begun. */
VkCommandBuffer submission_copier(struct queue *queue, struct submission *submission);

/* Its fence is submitted. */
void submission_launch(struct queue *queue, struct submission *submission);
struct submission *queue_oldest(struct queue *queue);
/* Takes the oldest out of flight. */
void queue_advance(struct queue *queue);
uint32_t queue_in_flight(struct queue *queue);
/* For one that is not in flight. */
void submission_recycle(struct queue *queue, struct submission *submission);
void queues_destroy(struct device *device);

#endif
