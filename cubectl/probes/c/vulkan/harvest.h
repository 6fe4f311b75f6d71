/* Finds the submissions that are done, one thread at a time. */
#ifndef CUBECTL_VULKAN_HARVEST_H
#define CUBECTL_VULKAN_HARVEST_H

#include "queues.h"

void harvest_add(struct device *device);
/* Records what the device has left, as it is about to be destroyed. */
void harvest_remove(struct device *device);
/* Waits a while for what has been submitted, and counts the rest as lost. */
void harvest_drain(void);
/* These do not wait for the device. */
void harvest_all(void);
void harvest_others(const struct queue *queue);

#endif
