/* Turns CUPTI's activity records into ours. Their types are numbered by release, so the build
 * defines KERNEL_RECORD and its like as the newest in the headers. */
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "probe.h"

enum { SMALLEST_BUFFER = 2 << 10, LARGEST_BUFFER = 256 << 10, BUFFER_LIFE_NS = 100000000 };

static _Atomic bool started;
static _Atomic uint64_t issued_until; /* Later work belongs to no window. */
/* Buffers that CUPTI holds, by the side that they were lent on. A drain changes sides, and waits
 * for the old one. A buffer's side is kept in front of it. */
static _Atomic unsigned side, lent[2];
enum { FRONT = 16 };

/* CUPTI keeps a buffer while any launch in it is unfinished, which for a busy program is until it
 * is full. So that a kill loses little, the size follows the rate of launches. */
static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *record_limit) {
  static _Atomic size_t last_size = SMALLEST_BUFFER;
  static _Atomic uint64_t last_time;
  uint64_t now = record_now();
  uint64_t lasted = now - atomic_exchange(&last_time, now);
  size_t bytes = last_size;
  if (lasted < BUFFER_LIFE_NS / 2 && bytes < LARGEST_BUFFER) bytes *= 2;
  for (; lasted > BUFFER_LIFE_NS && bytes > SMALLEST_BUFFER; lasted /= 2) bytes /= 2;
  last_size = bytes;
  /* With no buffer CUPTI drops records, and counts them. */
  uint8_t *front = record_is_on() ? malloc(FRONT + bytes) : NULL;
  if (front) lent[*front = (uint8_t)side]++;
  *buffer = front ? front + FRONT : NULL;
  *size = *buffer ? bytes : 0;
  *record_limit = 0;
}

static bool has_ended(uint64_t start, uint64_t end) { return start && end >= start; }

static bool is_in_window(struct issue issue, uint64_t start) {
  return (issue.time ? issue.time : start) < issued_until;
}

static void add_launch(const KERNEL_RECORD *kernel) {
  struct issue issue = issue_of(kernel->correlationId);
  if (!is_in_window(issue, kernel->start)) return;
  bool timed = has_ended(kernel->start, kernel->end);
  struct record_launch launch = {
      .start = timed ? kernel->start : 0,
      .end = timed ? kernel->end : 0,
      .order = order_of(kernel->correlationId),
      .kernel = kernel_of_launch(kernel->name ? kernel->name : "", issue.code_hash),
      .stream = kernel->streamId,
      .grid = {(uint32_t)kernel->gridX, (uint32_t)kernel->gridY, (uint32_t)kernel->gridZ},
      .shared_bytes = (uint32_t)(kernel->staticSharedMemory + kernel->dynamicSharedMemory),
      .block = {(uint16_t)kernel->blockX, (uint16_t)kernel->blockY, (uint16_t)kernel->blockZ},
      .registers = kernel->registersPerThread,
      .device = (uint16_t)kernel->deviceId,
      .flags = kernel->graphId ? LAUNCH_GRAPH : 0,
      .thread = issue.thread,
      .issued = issue.time,
  };
  record_item(RECORD_LAUNCH, &launch, sizeof launch);
}

static enum copy_kind direction(unsigned kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      return COPY_TO_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
      return COPY_TO_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
      return COPY_WITHIN;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
      return COPY_PEER;
    default:
      return COPY_OTHER;
  }
}

static bool is_pageable(unsigned kind) { return kind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE; }

static void add_copy(struct record_copy copy, uint32_t correlation) {
  struct issue issue = issue_of(correlation);
  if (!is_in_window(issue, copy.start)) return;
  copy.issued = issue.time;
  copy.thread = issue.thread;
  if (has_ended(copy.start, copy.end)) record_item(RECORD_COPY, &copy, sizeof copy);
  else record_dropped(1);
}

/* Three types of record have these fields, each in places of its own. */
#define ADD_COPY(record, copy_kind, pageable)                                                    \
  add_copy((struct record_copy){(record)->start, (record)->end, (record)->bytes,                 \
                                (record)->streamId, (uint16_t)(record)->deviceId,                \
                                (uint16_t)(copy_kind),                                           \
                                .flags = ((pageable) ? COPY_PAGEABLE : 0U) |                     \
                                         ((record)->graphId ? COPY_GRAPH : 0U)},                 \
           (record)->correlationId)

static void add_memory(const MEMORY_RECORD *change) {
  CUpti_ActivityMemoryKind kind = change->memoryKind;
  if (kind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE || kind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED)
    return;
  bool freed = change->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
  struct record_memory memory = {.time = change->timestamp,
                                 .bytes = freed ? -(int64_t)change->bytes : (int64_t)change->bytes,
                                 .device = change->deviceId};
  record_memory_change(memory);
}

static void add_device(const DEVICE_RECORD *found) {
  struct record_device device = {.id = found->id};
  if (found->isCudaVisible) record_text(RECORD_DEVICE, &device, sizeof device, found->name);
}

static void add(const CUpti_Activity *activity) {
  const void *record = activity;
  const COPY_RECORD *copy = record;
  const PEER_COPY_RECORD *peer_copy = record;
  const FILL_RECORD *fill = record;
  switch (activity->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      add_launch(record);
      break;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      ADD_COPY(copy, direction(copy->copyKind),
               is_pageable(copy->srcKind) || is_pageable(copy->dstKind));
      break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      ADD_COPY(peer_copy, COPY_PEER, false);
      break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
      ADD_COPY(fill, COPY_FILL, false);
      break;
    case CUPTI_ACTIVITY_KIND_MEMORY2:
      add_memory(record);
      break;
    case CUPTI_ACTIVITY_KIND_DEVICE:
      add_device(record);
      break;
    default:
      break;
  }
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t filled) {
  (void)context, (void)stream, (void)size;
  if (!buffer) return;
  CUpti_Activity *activity = NULL;
  CUptiResult result = CUPTI_ERROR_MAX_LIMIT_REACHED;
  while (filled && record_is_on() &&
         (result = cuptiActivityGetNextRecord(buffer, filled, &activity)) == CUPTI_SUCCESS)
    add(activity);
  /* A record of an unknown kind has no known size, so what follows it cannot be found. */
  if (result != CUPTI_ERROR_MAX_LIMIT_REACHED) {
    size_t left = filled - (activity ? (size_t)((uint8_t *)activity - buffer) : 0);
    record_dropped(left > sizeof(KERNEL_RECORD) ? left / sizeof(KERNEL_RECORD) : 1);
  }
  lent[buffer[-FRONT]]--;
  free(buffer - FRONT);
}

bool activity_start(bool timed) {
  started = CHECKED(cuptiActivityRegisterTimestampCallback, record_now) &&
            CHECKED(cuptiActivityRegisterCallbacks, give_buffer, take_buffer) &&
            CHECKED(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_DEVICE) &&
            (!timed || CHECKED(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_MEMORY2));
  return started;
}

void activity_follow(bool taking) {
  /* Not KIND_KERNEL, which would run kernels one at a time. */
  static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                             CUPTI_ACTIVITY_KIND_MEMCPY,
                                             CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};
  if (taking) issued_until = UINT64_MAX;
  for (size_t i = 0; i < COUNT_OF(kinds); i++)
    (void)(taking ? CHECKED(cuptiActivityEnable, kinds[i])
                  : CHECKED(cuptiActivityDisable, kinds[i]));
}

void activity_flush(bool forced) {
  size_t dropped = 0;
  if (started && CHECKED(cuptiActivityFlushAll, forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0))
    cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped);
  record_dropped(dropped);
}

void activity_drain(void) {
  uint64_t began = record_now();
  if (!record_is_taking()) issued_until = began;
  unsigned old = atomic_fetch_xor(&side, 1);
  for (activity_flush(false); lent[old] && record_now() - began < RECORD_PATIENCE_NS;) {
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    activity_flush(false);
  }
  if (lent[old]) activity_flush(true);
}
