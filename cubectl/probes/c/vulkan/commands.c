/* The commands that are measured, and those that say what they mean. */
#include "counters.h"
#include "kernels.h"
#include "buffers.h"
#include "recorders.h"

enum { STAMPS = 2, RESET_AT_ONCE = 16 };

/* A command on its way into a command buffer. */
struct command {
  struct device *device;
  struct recorder *recorder; /* NULL if nothing is being recorded. */
  struct event event;
};

static struct command command_for(VkCommandBuffer commands) {
  struct device *device = device_of(commands);
  return (struct command){.device = device, .recorder = recorder_of(device, commands)};
}

/* Both stamps are written when all earlier work is done, so a wait at a barrier is not timed. */
static void stamp(const struct command *command, uint32_t which) {
  const struct slots *slots = &command->event.slots;
  command->device->vk.CmdWriteTimestamp(command->recorder->handle,
                                        VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, slots->chunk->pool,
                                        slots->first + which);
}

static uint32_t stage_of(const struct event *event) {
  return event->kind == EVENT_LAUNCH ? VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT
                                     : VK_PIPELINE_STAGE_TRANSFER_BIT;
}

static void note_work(struct recorder *recorder, uint32_t stages) {
  recorder->last_stages = stages;
  recorder->ordered_stages = 0;
}

static void start_timing(struct command *command) {
  struct device *device = command->device;
  struct recorder *recorder = command->recorder;
  if (!recorder || !recorder->can_measure || device->counters) return;
  struct slots slots = chunks_take(device, &recorder->script.chunks, CHUNK_QUERIES, STAMPS);
  if (!slots.chunk) return;
  command->event.slots = slots;
  if (slots.first % RESET_AT_ONCE == 0)
    device->vk.CmdResetQueryPool(recorder->handle, slots.chunk->pool, slots.first, RESET_AT_ONCE);
  /* A command that ran beside the one before it would hide in that one's time. */
  if (!(recorder->ordered_stages & stage_of(&command->event)))
    device->vk.CmdPipelineBarrier(recorder->handle, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                  VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 0, NULL);
  stamp(command, 0);
}

static void finish(struct command *command) {
  struct recorder *recorder = command->recorder;
  struct event *event = &command->event;
  if (!recorder) return;
  if (event->slots.chunk) stamp(command, 1);
  else if (event->kind == EVENT_LAUNCH && recorder->can_measure)
    event->slots = counters_copy(recorder, event->launch.kernel);
  if (event->kind != EVENT_TIMESTAMP) note_work(recorder, stage_of(event));
  (void)APPEND(recorder->script.events, *event);
}

static struct command start_launch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z,
                                   uint16_t flags) {
  struct command command = command_for(commands);
  if (!command.recorder) return command;
  struct kernel *kernel = command.recorder->bound;
  /* What the layer did not see bound, such as a pipeline made in device memory, has no name. */
  if (!kernel) kernel = kernel_for(command.device, NULL, "(unknown)", NULL);
  if (!kernel) command.recorder = NULL;
  command.event = (struct event){EVENT_LAUNCH, .launch = {kernel, {x, y, z}, flags}};
  start_timing(&command);
  return command;
}

static void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  struct command command = start_launch(commands, x, y, z, 0);
  command.device->vk.CmdDispatch(commands, x, y, z);
  finish(&command);
}

static void dispatch_base(VkCommandBuffer commands, uint32_t base_x, uint32_t base_y,
                          uint32_t base_z, uint32_t x, uint32_t y, uint32_t z) {
  struct command command = start_launch(commands, x, y, z, 0);
  command.device->vk.CmdDispatchBase(commands, base_x, base_y, base_z, x, y, z);
  finish(&command);
}

static void dispatch_indirect(VkCommandBuffer commands, VkBuffer grid, uint64_t offset) {
  struct command command = start_launch(commands, 0, 0, 0, LAUNCH_INDIRECT);
  command.device->vk.CmdDispatchIndirect(commands, grid, offset);
  finish(&command);
}

static void start_copy(struct command *command, enum copy_kind kind, uint64_t bytes) {
  command->event = (struct event){EVENT_COPY, .copy = {bytes, kind}};
  start_timing(command);
}

static void copy(VkCommandBuffer commands, VkBuffer from, VkBuffer to, uint32_t count,
                 const VkBufferCopy *regions) {
  struct command command = command_for(commands);
  uint64_t bytes = 0;
  for (uint32_t i = 0; i < count; i++) bytes += regions[i].size;
  if (command.recorder) start_copy(&command, copy_direction(command.device, from, to), bytes);
  command.device->vk.CmdCopyBuffer(commands, from, to, count, regions);
  finish(&command);
}

static void copy2(VkCommandBuffer commands, const VkCopyBufferInfo2 *info) {
  struct command command = command_for(commands);
  uint64_t bytes = 0;
  for (uint32_t i = 0; i < info->regionCount; i++) bytes += info->pRegions[i].size;
  start_copy(&command, copy_direction(command.device, info->srcBuffer, info->dstBuffer), bytes);
  command.device->vk.CmdCopyBuffer2(commands, info);
  finish(&command);
}

static void update(VkCommandBuffer commands, VkBuffer to, uint64_t offset, uint64_t bytes,
                   const void *data) {
  struct command command = command_for(commands);
  start_copy(&command, COPY_TO_DEVICE, bytes);
  command.device->vk.CmdUpdateBuffer(commands, to, offset, bytes, data);
  finish(&command);
}

static void fill(VkCommandBuffer commands, VkBuffer to, uint64_t offset, uint64_t bytes,
                 uint32_t word) {
  struct command command = command_for(commands);
  uint64_t filled = bytes == VK_WHOLE_SIZE ? buffer_size(command.device, to) - offset : bytes;
  start_copy(&command, COPY_FILL, filled - filled % sizeof word);
  command.device->vk.CmdFillBuffer(commands, to, offset, bytes, word);
  finish(&command);
}

static struct device *note_timestamp(VkCommandBuffer commands, VkQueryPool pool, uint32_t query) {
  struct command command = command_for(commands);
  command.event = (struct event){EVENT_TIMESTAMP, .timestamp = {pool, query}};
  finish(&command);
  return command.device;
}

static void write_timestamp(VkCommandBuffer commands, VkPipelineStageFlagBits stage,
                            VkQueryPool pool, uint32_t query) {
  note_timestamp(commands, pool, query)->vk.CmdWriteTimestamp(commands, stage, pool, query);
}

static void write_timestamp2(VkCommandBuffer commands, uint64_t stage, VkQueryPool pool,
                             uint32_t query) {
  note_timestamp(commands, pool, query)->vk.CmdWriteTimestamp2(commands, stage, pool, query);
}

/* The stages of work that one side of a barrier covers. `every` is that side's word for all. */
static uint32_t stages_in(uint32_t mask, uint32_t every) {
  return mask & (every | VK_PIPELINE_STAGE_ALL_COMMANDS_BIT) ? WORK_STAGES : mask & WORK_STAGES;
}

/* A barrier orders only the stages that it names. Where none is seen to keep two commands apart,
 * the layer adds its own, which does no harm beside one that it did not see. */
static void barrier(VkCommandBuffer commands, uint32_t before, uint32_t after, uint32_t flags,
                    uint32_t memory_count, const VkMemoryBarrier *memory, uint32_t buffer_count,
                    const VkBufferMemoryBarrier *buffers, uint32_t image_count,
                    const VkImageMemoryBarrier *images) {
  struct command command = command_for(commands);
  struct recorder *recorder = command.recorder;
  if (recorder &&
      !(recorder->last_stages & ~stages_in(before, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT)))
    recorder->ordered_stages |= stages_in(after, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT);
  command.device->vk.CmdPipelineBarrier(commands, before, after, flags, memory_count, memory,
                                        buffer_count, buffers, image_count, images);
}

static struct device *note_bound(VkCommandBuffer commands, bool is_compute, void *pipeline) {
  struct command command = command_for(commands);
  if (command.recorder && is_compute)
    command.recorder->bound = map_get(&command.device->pipelines, pipeline);
  return command.device;
}

static void bind_pipeline(VkCommandBuffer commands, VkPipelineBindPoint point,
                          VkPipeline pipeline) {
  note_bound(commands, point == VK_PIPELINE_BIND_POINT_COMPUTE, pipeline)
      ->vk.CmdBindPipeline(commands, point, pipeline);
}

static void bind_shaders(VkCommandBuffer commands, uint32_t count,
                         const VkShaderStageFlagBits *stages, const VkShaderEXT *shaders) {
  for (uint32_t i = 0; shaders && i < count; i++)
    note_bound(commands, stages[i] == VK_SHADER_STAGE_COMPUTE_BIT, shaders[i]);
  device_of(commands)->vk.CmdBindShadersEXT(commands, count, stages, shaders);
}

/* One that has slots does no drawing, so this adds nothing inside a render pass. */
static void execute(VkCommandBuffer commands, uint32_t count, const VkCommandBuffer *secondaries) {
  struct command command = command_for(commands);
  struct device *device = command.device;
  uint32_t done = 0;
  for (uint32_t i = 0; command.recorder && i < count; i++) {
    const struct recorder *secondary = recorder_of(device, secondaries[i]);
    if (!secondary || !secondary->script.events.count) continue;
    device->vk.CmdExecuteCommands(commands, i + 1 - done, secondaries + done);
    script_append(device, &command.recorder->script, &secondary->script, commands);
    note_work(command.recorder, WORK_STAGES);
    done = i + 1;
  }
  if (done < count) device->vk.CmdExecuteCommands(commands, count - done, secondaries + done);
}

const struct hook command_hooks[] = {
    HOOK(CmdDispatch, dispatch),
    HOOK(CmdDispatchBase, dispatch_base),
    HOOK(CmdDispatchIndirect, dispatch_indirect),
    HOOK(CmdCopyBuffer, copy),
    HOOK(CmdCopyBuffer2, copy2),
    HOOK(CmdUpdateBuffer, update),
    HOOK(CmdFillBuffer, fill),
    HOOK(CmdWriteTimestamp, write_timestamp),
    HOOK(CmdWriteTimestamp2, write_timestamp2),
    HOOK(CmdPipelineBarrier, barrier),
    HOOK(CmdBindPipeline, bind_pipeline),
    HOOK(CmdBindShadersEXT, bind_shaders),
    HOOK(CmdExecuteCommands, execute),
    {0},
};
