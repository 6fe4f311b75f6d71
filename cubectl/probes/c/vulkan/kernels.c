/* Modules, pipelines and shader objects: where kernels come from. */
#include "kernels.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "counters.h"

/* A copy, as the program may free its own before it makes a pipeline. */
struct module {
  struct code code;
  uint32_t words[];
};

void kernel_free(void *kernel) {
  struct kernel *freed = kernel;
  free((void *)freed->counted.words);
  free(freed->recorded);
  free(freed);
}

struct kernel *kernel_for(struct device *device, const struct code *code, const char *entry_point,
                          const VkSpecializationInfo *constants) {
  static _Atomic uint32_t next_id;
  if (!record_is_on()) return NULL;
  uint64_t hash = code ? module_hash(*code, constants) : 0;
  const void *key = text_key(hash, entry_point);
  pthread_mutex_lock(&device->kernels_lock);
  struct kernel *kernel = map_get(&device->kernels, key);
  if (!kernel && (kernel = allocate(sizeof *kernel))) {
    struct record_kernel record = {.code_hash = hash, .id = kernel->id = next_id++};
    record_text(RECORD_KERNEL, &record, sizeof record, entry_point);
    if (code) {
      module_block_size(*code, entry_point, constants, kernel->block);
      module_keep(*code, entry_point, hash);
      if (device->counters) counters_attach(device, kernel, *code, hash, constants);
    }
    if (!map_put(&device->kernels, key, kernel)) {
      kernel_free(kernel);
      kernel = NULL;
    }
  }
  pthread_mutex_unlock(&device->kernels_lock);
  return kernel;
}

static struct code code_in(const void *words, size_t size) {
  return (struct code){words, size / sizeof(uint32_t)};
}

static VkResult create_module(VkDevice handle, const VkShaderModuleCreateInfo *info,
                              Allocator allocator, VkShaderModule *created) {
  struct device *device = device_of(handle);
  uint64_t start = record_now();
  VkResult result = device->vk.CreateShaderModule(handle, info, allocator, created);
  record_host_span(HOST_COMPILE, start);
  if (result != VK_SUCCESS || !module_has_compute(code_in(info->pCode, info->codeSize)))
    return result;
  struct module *module = allocate(sizeof *module + info->codeSize);
  if (!module) return result;
  module->code = code_in(memcpy(module->words, info->pCode, info->codeSize), info->codeSize);
  if (!map_put(&device->modules, *created, module)) free(module);
  return result;
}

static void destroy_module(VkDevice handle, VkShaderModule module, Allocator allocator) {
  struct device *device = device_of(handle);
  free(map_take(&device->modules, module));
  device->vk.DestroyShaderModule(handle, module, allocator);
}

static struct kernel *kernel_of_stage(struct device *device,
                                      const VkPipelineShaderStageCreateInfo *stage) {
  const struct module *module = map_get(&device->modules, stage->module);
  const VkShaderModuleCreateInfo *inlined =
      find_in_chain(stage->pNext, VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
  struct code code = {0};
  if (module) code = module->code;
  else if (inlined) code = code_in(inlined->pCode, inlined->codeSize);
  return kernel_for(device, code.words ? &code : NULL, stage->pName, stage->pSpecializationInfo);
}

/* The counted form of a kernel as a module, or NULL. */
static VkShaderModule counted_module(const struct device *device, const struct kernel *kernel) {
  if (!kernel || !kernel->counted.words) return NULL;
  VkShaderModuleCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                   .codeSize = kernel->counted.count * sizeof(uint32_t),
                                   .pCode = kernel->counted.words};
  VkShaderModule module = NULL;
  VkResult result = device->vk.CreateShaderModule(device->handle, &info, NULL, &module);
  return succeeded(result, "make a counted module") ? module : NULL;
}

static VkResult create_pipelines(VkDevice handle, VkPipelineCache cache, uint32_t count,
                                 const VkComputePipelineCreateInfo *infos, Allocator allocator,
                                 VkPipeline *created) {
  struct device *device = device_of(handle);
  PFN_vkCreateComputePipelines create = device->vk.CreateComputePipelines;
  VkComputePipelineCreateInfo *swapped = duplicate(infos, count * sizeof *infos);
  struct kernel **kernels = (struct kernel **)allocate(count * sizeof(void *));
  uint32_t known = swapped && kernels ? count : 0;
  bool has_swaps = false;
  for (uint32_t i = 0; i < known; i++) {
    kernels[i] = kernel_of_stage(device, &infos[i].stage);
    VkShaderModule counted = counted_module(device, kernels[i]);
    if (counted) swapped[i].stage.module = counted;
    has_swaps |= counted != NULL;
  }
  uint64_t start = record_now();
  VkResult result = create(handle, cache, count, has_swaps ? swapped : infos, allocator, created);
  if (result < 0 && has_swaps) {
    succeeded(result, "have a counted module compiled");
    for (uint32_t i = 0; i < count; i++) device->vk.DestroyPipeline(handle, created[i], allocator);
    result = create(handle, cache, count, infos, allocator, created);
  }
  record_host_span(HOST_COMPILE, start);
  for (uint32_t i = 0; i < known; i++) {
    if (created[i] && kernels[i]) map_put(&device->pipelines, created[i], kernels[i]);
    if (swapped[i].stage.module != infos[i].stage.module)
      device->vk.DestroyShaderModule(handle, swapped[i].stage.module, NULL);
  }
  free((void *)kernels);
  free(swapped);
  return result;
}

static void destroy_pipeline(VkDevice handle, VkPipeline pipeline, Allocator allocator) {
  struct device *device = device_of(handle);
  map_take(&device->pipelines, pipeline);
  device->vk.DestroyPipeline(handle, pipeline, allocator);
}

static VkResult create_shaders(VkDevice handle, uint32_t count, const VkShaderCreateInfoEXT *infos,
                               Allocator allocator, VkShaderEXT *created) {
  struct device *device = device_of(handle);
  VkShaderCreateInfoEXT *swapped = duplicate(infos, count * sizeof *infos);
  struct kernel **kernels = (struct kernel **)allocate(count * sizeof(void *));
  uint32_t known = swapped && kernels ? count : 0;
  for (uint32_t i = 0; i < known; i++) {
    if (infos[i].stage != VK_SHADER_STAGE_COMPUTE_BIT) continue;
    struct code code = code_in(infos[i].pCode, infos[i].codeSize);
    bool is_spirv = infos[i].codeType == VK_SHADER_CODE_TYPE_SPIRV_EXT;
    kernels[i] =
        kernel_for(device, is_spirv ? &code : NULL, infos[i].pName, infos[i].pSpecializationInfo);
    if (!kernels[i] || !kernels[i]->counted.words) continue;
    swapped[i].pCode = kernels[i]->counted.words;
    swapped[i].codeSize = kernels[i]->counted.count * sizeof(uint32_t);
  }
  uint64_t start = record_now();
  VkResult result =
      device->vk.CreateShadersEXT(handle, count, known ? swapped : infos, allocator, created);
  record_host_span(HOST_COMPILE, start);
  for (uint32_t i = 0; i < known; i++)
    if (created[i] && kernels[i]) map_put(&device->pipelines, created[i], kernels[i]);
  free((void *)kernels);
  free(swapped);
  return result;
}

static void destroy_shader(VkDevice handle, VkShaderEXT shader, Allocator allocator) {
  struct device *device = device_of(handle);
  map_take(&device->pipelines, shader);
  device->vk.DestroyShaderEXT(handle, shader, allocator);
}

const struct hook pipeline_hooks[] = {
    HOOK(CreateShaderModule, create_module),
    HOOK(DestroyShaderModule, destroy_module),
    HOOK(CreateComputePipelines, create_pipelines),
    HOOK(DestroyPipeline, destroy_pipeline),
    HOOK(CreateShadersEXT, create_shaders),
    HOOK(DestroyShaderEXT, destroy_shader),
    {0},
};
