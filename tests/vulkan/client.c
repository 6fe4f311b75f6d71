/* A Vulkan program that does what a script says, one command a line. See `step` for the commands.
 *
 * Buffers 0 to 3 are storage at those bindings, 4 is uniform, and 5 and 6 are for staging. Command
 * buffers 0 to 3 are primary, and 4 to 7 secondary. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#define CHECK(call) ((call) < 0 ? (fprintf(stderr, "failed: %s\n", #call), exit(9)) : (void)0)
#define INFO(type, name, ...) (&(type){.sType = VK_STRUCTURE_TYPE_##name, __VA_ARGS__})
#define EXTENSION(name) ((PFN_##name)vkGetDeviceProcAddr(gpu->device, #name))

enum { BUFFERS = 7, BOUND = 5, BYTES = 1 << 20, KERNELS = 64, PRIMARIES = 4, COMMANDS = 8 };

struct gpu {
  VkInstance instance;
  VkPhysicalDevice physical;
  VkDevice device;
  VkQueue queues[2];
  pthread_mutex_t queue_lock;
  VkBuffer buffers[BUFFERS];
  VkDeviceMemory memory[BUFFERS];
  void *mapped[BUFFERS];
  VkDescriptorSetLayout set_layout;
  VkDescriptorPool set_pool;
  VkDescriptorSet set;
  VkPipelineLayout layout;
  VkPipeline pipelines[KERNELS];
  VkShaderEXT shaders[KERNELS];
  VkQueryPool stamps;
  VkSemaphore gate;
};

/* What one thread works with. */
struct state {
  struct gpu *gpu;
  VkCommandPool pool;
  VkCommandBuffer commands[COMMANDS], current;
  VkFence fence;
  pthread_t threads[8];
  int thread_count;
  char *script;
};

static const VkPushConstantRange push_range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, 16};

static char *read_file(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  CHECK(file ? fseek(file, 0, SEEK_END) : -1);
  *size = (size_t)ftell(file);
  char *bytes = calloc(1, *size + 4);
  rewind(file);
  CHECK(fread(bytes, 1, *size, file) == *size ? fclose(file) : -1);
  return bytes;
}

static void create_device(struct gpu *gpu, const char *kind, uint32_t queues) {
  static const VkPhysicalDeviceVulkan12Features read_only = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  const char *extensions[] = {"VK_KHR_maintenance5", "VK_EXT_shader_object",
                              "VK_KHR_cooperative_matrix"};
  void *chain = INFO(VkPhysicalDeviceCooperativeMatrixFeaturesKHR,
                     PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR, .cooperativeMatrix = 1);
  chain = INFO(VkPhysicalDeviceShaderObjectFeaturesEXT, PHYSICAL_DEVICE_SHADER_OBJECT_FEATURES_EXT,
               .pNext = chain, .shaderObject = 1);
  chain = INFO(VkPhysicalDeviceMaintenance5Features, PHYSICAL_DEVICE_MAINTENANCE_5_FEATURES,
               .pNext = chain, .maintenance5 = 1);
  chain = INFO(VkPhysicalDeviceVulkan13Features, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
               .pNext = chain, .synchronization2 = 1, .maintenance4 = 1, .computeFullSubgroups = 1);
  chain = INFO(VkPhysicalDeviceVulkan11Features, PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
               .pNext = chain, .storageBuffer16BitAccess = 1);
  VkPhysicalDeviceVulkan12Features *newer =
      INFO(VkPhysicalDeviceVulkan12Features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .pNext = chain,
           .timelineSemaphore = 1, .vulkanMemoryModel = 1, .vulkanMemoryModelDeviceScope = 1,
           .shaderFloat16 = 1);
  VkDeviceCreateInfo *info =
      INFO(VkDeviceCreateInfo, DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
           .pQueueCreateInfos = INFO(VkDeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO,
                                     .queueCount = queues, .pQueuePriorities = (float[]){1, 1}));
  VkPhysicalDeviceFeatures2 *all = INFO(VkPhysicalDeviceFeatures2, PHYSICAL_DEVICE_FEATURES_2,
                                        .pNext = newer, .features.shaderInt64 = 1);
  if (!strcmp(kind, "constant")) info->pNext = &read_only;
  if (!strcmp(kind, "modern")) {
    info->pNext = all;
    info->enabledExtensionCount = 3;
    info->ppEnabledExtensionNames = extensions;
  }
  CHECK(vkCreateDevice(gpu->physical, info, NULL, &gpu->device));
  CHECK(newer->bufferDeviceAddress || newer->shaderBufferInt64Atomics ? -1 : 0);
  for (uint32_t i = 0; i < queues; i++) vkGetDeviceQueue(gpu->device, 0, i, &gpu->queues[i]);
  const void *timeline = INFO(VkSemaphoreTypeCreateInfo, SEMAPHORE_TYPE_CREATE_INFO,
                              .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE);
  if (info->pNext == all)
    CHECK(vkCreateSemaphore(gpu->device,
                            INFO(VkSemaphoreCreateInfo, SEMAPHORE_CREATE_INFO, .pNext = timeline),
                            NULL, &gpu->gate));
}

static void create_buffer(struct gpu *gpu, int i) {
  uint32_t usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  if (i < BOUND)
    usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
             VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT;
  CHECK(vkCreateBuffer(gpu->device,
                       INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = BYTES, .usage = usage),
                       NULL, &gpu->buffers[i]));
  VkPhysicalDeviceMemoryProperties memory;
  vkGetPhysicalDeviceMemoryProperties(gpu->physical, &memory);
  uint32_t type = 0, wanted = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT |
                              VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                              VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  while ((memory.memoryTypes[type].propertyFlags & wanted) != wanted) type++;
  CHECK(vkAllocateMemory(gpu->device,
                         INFO(VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = BYTES,
                              .memoryTypeIndex = type),
                         NULL, &gpu->memory[i]));
  CHECK(vkBindBufferMemory(gpu->device, gpu->buffers[i], gpu->memory[i], 0));
  CHECK(vkMapMemory(gpu->device, gpu->memory[i], 0, BYTES, 0, &gpu->mapped[i]));
  memset(gpu->mapped[i], 0, BYTES);
}

static void create_layout(struct gpu *gpu) {
  VkDescriptorSetLayoutBinding bindings[BOUND];
  for (uint32_t i = 0; i < BOUND; i++)
    bindings[i] = (VkDescriptorSetLayoutBinding){
        i, i < 4 ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER : VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 1,
        VK_SHADER_STAGE_COMPUTE_BIT, NULL};
  CHECK(vkCreateDescriptorSetLayout(
      gpu->device,
      INFO(VkDescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
           .bindingCount = BOUND, .pBindings = bindings),
      NULL, &gpu->set_layout));
  VkDescriptorPoolSize sizes[] = {{bindings[0].descriptorType, 4}, {bindings[4].descriptorType, 1}};
  CHECK(vkCreateDescriptorPool(gpu->device,
                               INFO(VkDescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO,
                                    .maxSets = 1, .poolSizeCount = 2, .pPoolSizes = sizes),
                               NULL, &gpu->set_pool));
  CHECK(vkAllocateDescriptorSets(gpu->device,
                                 INFO(VkDescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO,
                                      .descriptorPool = gpu->set_pool, .descriptorSetCount = 1,
                                      .pSetLayouts = &gpu->set_layout),
                                 &gpu->set));
  for (uint32_t i = 0; i < BOUND; i++) {
    VkDescriptorBufferInfo range = {gpu->buffers[i], 0, i < 4 ? BYTES : 256};
    vkUpdateDescriptorSets(gpu->device, 1,
                           INFO(VkWriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = gpu->set,
                                .dstBinding = i, .descriptorCount = 1,
                                .descriptorType = bindings[i].descriptorType,
                                .pBufferInfo = &range),
                           0, NULL);
  }
  CHECK(vkCreatePipelineLayout(gpu->device,
                               INFO(VkPipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO,
                                    .setLayoutCount = 1, .pSetLayouts = &gpu->set_layout,
                                    .pushConstantRangeCount = 1,
                                    .pPushConstantRanges = &push_range),
                               NULL, &gpu->layout));
}

/* `kind` is `old` for Vulkan 1.0, `modern`, or `constant` for features in read-only memory. */
static struct gpu *open_gpu(const char *kind, uint32_t queues) {
  struct gpu *gpu = calloc(1, sizeof *gpu);
  VkApplicationInfo *application =
      INFO(VkApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3);
  CHECK(vkCreateInstance(INFO(VkInstanceCreateInfo, INSTANCE_CREATE_INFO,
                              .pApplicationInfo = strcmp(kind, "old") ? application : NULL),
                         NULL, &gpu->instance));
  CHECK(vkEnumeratePhysicalDevices(gpu->instance, &(uint32_t){1}, &gpu->physical));
  create_device(gpu, kind, queues ? queues : 1);
  for (int i = 0; i < BUFFERS; i++) create_buffer(gpu, i);
  create_layout(gpu);
  CHECK(vkCreateQueryPool(gpu->device,
                          INFO(VkQueryPoolCreateInfo, QUERY_POOL_CREATE_INFO,
                               .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = 8),
                          NULL, &gpu->stamps));
  return gpu;
}

static void close_gpu(struct gpu *gpu) {
  for (int i = 0; i < KERNELS; i++) {
    vkDestroyPipeline(gpu->device, gpu->pipelines[i], NULL);
    if (gpu->shaders[i]) EXTENSION(vkDestroyShaderEXT)(gpu->device, gpu->shaders[i], NULL);
  }
  for (int i = 0; i < BUFFERS; i++) {
    vkDestroyBuffer(gpu->device, gpu->buffers[i], NULL);
    vkFreeMemory(gpu->device, gpu->memory[i], NULL);
  }
  vkDestroySemaphore(gpu->device, gpu->gate, NULL);
  vkDestroyQueryPool(gpu->device, gpu->stamps, NULL);
  vkDestroyPipelineLayout(gpu->device, gpu->layout, NULL);
  vkDestroyDescriptorPool(gpu->device, gpu->set_pool, NULL);
  vkDestroyDescriptorSetLayout(gpu->device, gpu->set_layout, NULL);
  vkDestroyDevice(gpu->device, NULL);
  vkDestroyInstance(gpu->instance, NULL);
  free(gpu);
}

static void allocate_commands(struct state *state, int first, uint32_t count) {
  CHECK(vkAllocateCommandBuffers(state->gpu->device,
                                 INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
                                      .commandPool = state->pool, .level = first >= PRIMARIES,
                                      .commandBufferCount = count),
                                 state->commands + first));
}

static void open_pool(struct state *state) {
  VkDevice device = state->gpu->device;
  CHECK(vkCreateCommandPool(device,
                            INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO,
                                 .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT),
                            NULL, &state->pool));
  allocate_commands(state, 0, PRIMARIES);
  allocate_commands(state, PRIMARIES, COMMANDS - PRIMARIES);
  CHECK(vkCreateFence(device, INFO(VkFenceCreateInfo, FENCE_CREATE_INFO), NULL, &state->fence));
}

static void close_pool(struct state *state) {
  vkDestroyFence(state->gpu->device, state->fence, NULL);
  vkDestroyCommandPool(state->gpu->device, state->pool, NULL);
}

/* `how` is `module`, `inline` or `object`. `constant`, unless 0, is for SpecId 0. */
static void create_kernel(struct gpu *gpu, uint32_t id, const char *path, const char *entry,
                          const char *how, uint32_t constant) {
  size_t size = 0;
  uint32_t *code = (uint32_t *)read_file(path, &size);
  VkSpecializationMapEntry place = {0, 0, 4};
  VkSpecializationInfo special = {constant != 0, &place, 4, &constant};
  VkShaderModuleCreateInfo *module =
      INFO(VkShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, .codeSize = size, .pCode = code);
  VkPipelineShaderStageCreateInfo stage =
      *INFO(VkPipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO,
            .pNext = strcmp(how, "inline") ? NULL : module, .stage = VK_SHADER_STAGE_COMPUTE_BIT,
            .pName = entry, .pSpecializationInfo = &special);
  if (!strcmp(how, "module")) CHECK(vkCreateShaderModule(gpu->device, module, NULL, &stage.module));
  vkDestroyPipeline(gpu->device, gpu->pipelines[id], NULL);
  if (strcmp(how, "object"))
    CHECK(vkCreateComputePipelines(gpu->device, NULL, 1,
                                   INFO(VkComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO,
                                        .stage = stage, .layout = gpu->layout),
                                   NULL, &gpu->pipelines[id]));
  else
    CHECK(EXTENSION(vkCreateShadersEXT)(
        gpu->device, 1,
        INFO(VkShaderCreateInfoEXT, SHADER_CREATE_INFO_EXT, .stage = stage.stage,
             .codeType = VK_SHADER_CODE_TYPE_SPIRV_EXT, .codeSize = size, .pCode = code,
             .pName = entry, .setLayoutCount = 1, .pSetLayouts = &gpu->set_layout,
             .pushConstantRangeCount = 1, .pPushConstantRanges = &push_range,
             .pSpecializationInfo = &special),
        NULL, &gpu->shaders[id]));
  vkDestroyShaderModule(gpu->device, stage.module, NULL);
  free(code);
}

static void begin(struct state *state, uint32_t id, const char *use) {
  uint32_t flags = !strcmp(use, "once")           ? VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
                   : !strcmp(use, "simultaneous") ? VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT
                                                  : 0;
  const void *inherited = INFO(VkCommandBufferInheritanceInfo, COMMAND_BUFFER_INHERITANCE_INFO);
  CHECK(vkBeginCommandBuffer(state->current = state->commands[id],
                             INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO,
                                  .flags = flags, .pInheritanceInfo = inherited)));
}

static void bind(const struct state *state, uint32_t id, uint32_t pushed) {
  const struct gpu *gpu = state->gpu;
  VkShaderStageFlagBits stage = VK_SHADER_STAGE_COMPUTE_BIT;
  if (gpu->shaders[id])
    EXTENSION(vkCmdBindShadersEXT)(state->current, 1, &stage, &gpu->shaders[id]);
  else vkCmdBindPipeline(state->current, VK_PIPELINE_BIND_POINT_COMPUTE, gpu->pipelines[id]);
  vkCmdBindDescriptorSets(state->current, VK_PIPELINE_BIND_POINT_COMPUTE, gpu->layout, 0, 1,
                          &gpu->set, 0, NULL);
  vkCmdPushConstants(state->current, gpu->layout, stage, 0, 16, (uint32_t[4]){pushed});
}

static void barrier(VkCommandBuffer commands) {
  vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                       VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                       INFO(VkMemoryBarrier, MEMORY_BARRIER,
                            .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                            .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT |
                                             VK_ACCESS_MEMORY_WRITE_BIT),
                       0, NULL, 0, NULL);
}

/* `ids` has a digit for each command buffer. `how` is `plain`, `fenced`, which also waits, `second`
 * for vkQueueSubmit2, or `gated`, which runs only after `open`. */
static void submit(struct state *state, uint32_t queue, const char *ids, const char *how) {
  struct gpu *gpu = state->gpu;
  uint32_t count = 0;
  VkCommandBuffer commands[16];
  VkCommandBufferSubmitInfo infos[16];
  for (; ids[count]; count++) {
    commands[count] = state->commands[ids[count] - '0'];
    infos[count] = *INFO(VkCommandBufferSubmitInfo, COMMAND_BUFFER_SUBMIT_INFO,
                         .commandBuffer = commands[count]);
  }
  bool is_gated = !strcmp(how, "gated"), is_fenced = !strcmp(how, "fenced");
  pthread_mutex_lock(&gpu->queue_lock);
  if (is_gated || !strcmp(how, "second"))
    CHECK(vkQueueSubmit2(
        gpu->queues[queue], 1,
        INFO(VkSubmitInfo2, SUBMIT_INFO_2, .waitSemaphoreInfoCount = is_gated,
             .pWaitSemaphoreInfos =
                 INFO(VkSemaphoreSubmitInfo, SEMAPHORE_SUBMIT_INFO, .semaphore = gpu->gate,
                      .value = 1, .stageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT),
             .commandBufferInfoCount = count, .pCommandBufferInfos = infos),
        NULL));
  else
    CHECK(vkQueueSubmit(
        gpu->queues[queue], 1,
        INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = count, .pCommandBuffers = commands),
        is_fenced ? state->fence : NULL));
  pthread_mutex_unlock(&gpu->queue_lock);
  if (!is_fenced) return;
  CHECK(vkWaitForFences(gpu->device, 1, &state->fence, VK_TRUE, UINT64_MAX));
  CHECK(vkResetFences(gpu->device, 1, &state->fence));
}

static void transfer(struct gpu *gpu, bool is_load, uint32_t buffer, const char *path) {
  FILE *file = fopen(path, is_load ? "rb" : "wb");
  CHECK(file ? 0 : -1);
  if (is_load) CHECK(fread(gpu->mapped[buffer], 1, BYTES, file) ? 0 : -1);
  else fwrite(gpu->mapped[buffer], 1, BYTES, file);
  fclose(file);
}

static void print_stamp(const struct gpu *gpu, uint32_t query) {
  unsigned long long ticks = 0;
  CHECK(vkGetQueryPoolResults(gpu->device, gpu->stamps, query, 1, 8, &ticks, 8,
                              VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
  printf("%llu\n", ticks);
}

static void print_clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  printf("%lld\n", now.tv_sec * 1000000000LL + now.tv_nsec);
}

static void print_resident_pages(void) {
  long pages = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  CHECK(fscanf(file, "%*d %ld", &pages) - 1);
  fclose(file);
  printf("%ld\n", pages);
}

static void run(struct state *state, const char *lines);

static void *in_thread(void *argument) {
  struct state *state = argument;
  open_pool(state);
  run(state, state->script);
  close_pool(state);
  free(state->script);
  free(state);
  return NULL;
}

static void start_thread(struct state *state, const char *path) {
  struct state *own = calloc(1, sizeof *own);
  own->gpu = state->gpu;
  own->script = read_file(path, &(size_t){0});
  pthread_create(&state->threads[state->thread_count++], NULL, in_thread, own);
}

static void step(struct state *state, char **word, const uint32_t *n) {
#define IS(name) (!strcmp(word[0], name))
  struct gpu *gpu = state->gpu;
  VkCommandBuffer commands = state->current;
  if (IS("device")) state->gpu = open_gpu(word[1], n[2]), open_pool(state);
  else if (IS("destroy")) close_pool(state), close_gpu(gpu);
  else if (IS("kernel")) create_kernel(gpu, n[1], word[2], word[3], word[4], n[5]);
  else if (IS("load") || IS("dump")) transfer(gpu, IS("load"), n[1], word[2]);
  else if (IS("begin")) begin(state, n[1], word[2]);
  else if (IS("end")) barrier(commands), CHECK(vkEndCommandBuffer(commands));
  else if (IS("bind")) bind(state, n[1], n[2]);
  else if (IS("dispatch")) vkCmdDispatch(commands, n[1], n[2], n[3]);
  else if (IS("base")) vkCmdDispatchBase(commands, 0, 0, 0, n[1], n[2], n[3]);
  else if (IS("indirect")) vkCmdDispatchIndirect(commands, gpu->buffers[n[1]], 0);
  else if (IS("barrier")) barrier(commands);
  else if (IS("stages")) vkCmdPipelineBarrier(commands, n[1], n[2], 0, 0, NULL, 0, NULL, 0, NULL);
  else if (IS("copy"))
    vkCmdCopyBuffer(commands, gpu->buffers[n[1]], gpu->buffers[n[2]], 2,
                    (VkBufferCopy[]){{0, 0, 4}, {4, 4, n[3] - 4}});
  else if (IS("copy2"))
    vkCmdCopyBuffer2(commands,
                     INFO(VkCopyBufferInfo2, COPY_BUFFER_INFO_2, .srcBuffer = gpu->buffers[n[1]],
                          .dstBuffer = gpu->buffers[n[2]], .regionCount = 1,
                          .pRegions = INFO(VkBufferCopy2, BUFFER_COPY_2, .size = n[3])));
  else if (IS("update")) vkCmdUpdateBuffer(commands, gpu->buffers[n[1]], 0, 12, n + 2);
  else if (IS("fill")) vkCmdFillBuffer(commands, gpu->buffers[n[1]], n[2], VK_WHOLE_SIZE, 0);
  else if (IS("stamp")) {
    vkCmdResetQueryPool(commands, gpu->stamps, n[1], 1);
    vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, gpu->stamps, n[1]);
  } else if (IS("execute"))
    vkCmdExecuteCommands(commands, n[2] ? 2 : 1,
                         (VkCommandBuffer[]){state->commands[n[1]], state->commands[n[2]]});
  else if (IS("submit")) submit(state, n[1], word[2], word[3]);
  else if (IS("open"))
    CHECK(vkSignalSemaphore(gpu->device, INFO(VkSemaphoreSignalInfo, SEMAPHORE_SIGNAL_INFO,
                                              .semaphore = gpu->gate, .value = 1)));
  else if (IS("wait-gate"))
    CHECK(vkWaitSemaphores(gpu->device,
                           INFO(VkSemaphoreWaitInfo, SEMAPHORE_WAIT_INFO, .semaphoreCount = 1,
                                .pSemaphores = &gpu->gate, .pValues = &(uint64_t){1}),
                           UINT64_MAX));
  else if (IS("wait")) CHECK(vkDeviceWaitIdle(gpu->device));
  else if (IS("reset")) CHECK(vkResetCommandPool(gpu->device, state->pool, 0));
  else if (IS("free")) {
    vkFreeCommandBuffers(gpu->device, state->pool, 1, &state->commands[n[1]]);
    allocate_commands(state, (int)n[1], 1);
  } else if (IS("thread")) start_thread(state, word[1]);
  else if (IS("join"))
    while (state->thread_count) pthread_join(state->threads[--state->thread_count], NULL);
  else if (IS("fork")) fork() ? (void)wait(NULL) : _exit(0);
  else if (IS("print-stamp")) print_stamp(gpu, n[1]);
  else if (IS("print-clock")) print_clock();
  else if (IS("print-memory")) print_resident_pages();
  else if (IS("pause")) puts("paused"), fflush(stdout), (void)getchar();
  else if (IS("exit")) exit((int)n[1]);
  else CHECK(-1 /* The command is not known. */);
}

/* `repeat N` runs the lines up to `done`. */
static void run(struct state *state, const char *lines) {
  const char *loop = NULL;
  for (uint32_t left = 0; *lines;) {
    char line[1024] = {0}, *word[8], *rest = line;
    size_t length = strcspn(lines, "\n");
    memcpy(line, lines, length);
    lines += length + (lines[length] != 0);
    uint32_t n[8];
    for (int i = 0; i < 8; i++) {
      word[i] = rest ? strsep(&rest, " ") : "";
      n[i] = (uint32_t)strtoul(word[i], NULL, 10);
    }
    if (IS("repeat")) left = n[1], loop = lines;
    else if (IS("done")) lines = --left ? loop : lines;
    else step(state, word, n);
  }
}

int main(int count, char **arguments) {
  static struct state state;
  CHECK(count - 2);
  state.script = read_file(arguments[1], &(size_t){0});
  run(&state, state.script);
  free(state.script);
}
