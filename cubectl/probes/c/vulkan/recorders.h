/* What the layer knows of each of the program's command buffers. */
#ifndef CUBECTL_VULKAN_RECORDERS_H
#define CUBECTL_VULKAN_RECORDERS_H

#include "script.h"

struct recorder {
  struct device *device;
  VkCommandBuffer handle;
  VkCommandPool pool;
  uint32_t family;
  bool can_measure;
  /* The rest starts afresh with each recording. */
  bool is_followed, runs_once;
  uint32_t last_stages;    /* What the last command may have been. */
  uint32_t ordered_stages; /* Those that a barrier holds back until it is done. */
  struct kernel *bound;
  struct script script;
};

enum { WORK_STAGES = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT };

/* NULL if that command buffer is not being recorded. */
struct recorder *recorder_of(struct device *device, VkCommandBuffer commands);
void recorder_free(void *recorder);

#endif
