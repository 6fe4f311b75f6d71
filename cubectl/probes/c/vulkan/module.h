/* The little that the layer reads of a SPIR-V module. */
#ifndef CUBECTL_VULKAN_MODULE_H
#define CUBECTL_VULKAN_MODULE_H

#include "layer.h"

struct code {
  const uint32_t *words;
  size_t count;
};

/* Of the code and of the values of its specialization constants, which may be NULL. */
uint64_t module_hash(struct code code, const VkSpecializationInfo *constants);
bool module_has_compute(struct code code);
/* The low 32 bits of the value that an entry of `constants` gives. */
uint32_t specialized_value(const VkSpecializationInfo *constants, uint32_t entry);
/* A size that is computed from other constants is left 0. */
void module_block_size(struct code code, const char *entry_point,
                       const VkSpecializationInfo *constants, uint16_t block[3]);
/* Writes it to the folder that CUBECTL_PROBE_MODULES names, if any. */
void module_keep(struct code code, const char *entry_point, uint64_t hash);

#endif
