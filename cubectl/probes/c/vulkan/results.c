#include "results.h"

#include "clock.h"
#include "counters.h"
#include "kernels.h"

/* A submission, as far as it has been read. */
struct reading {
  struct queue *queue;
  const struct submission *submission;
  uint64_t order;
  bool has_started;
};

struct span {
  uint64_t start, end;
};

static struct span span_of(struct reading *reading, const uint64_t *stamps) {
  struct queue *queue = reading->queue;
  struct device *device = queue->device;
  if (!stamps || device->counters) return (struct span){0};
  uint32_t bits = device->families[queue->family].timestampValidBits;
  if (!reading->has_started) clock_adjust(device, reading->submission->time, stamps[0], bits);
  reading->has_started = true;
  uint64_t start = clock_to_host(&device->clock, stamps[0], bits);
  /* Setting the clock moves it a little, and must not make work overlap that did not. */
  if (start < queue->last_end) start = queue->last_end;
  queue->last_end = start + clock_between(&device->clock, stamps[0], stamps[1], bits);
  return (struct span){start, queue->last_end};
}

static void record_launch(struct reading *reading, const struct event *event,
                          const uint64_t *values) {
  struct queue *queue = reading->queue;
  const struct kernel *kernel = event->launch.kernel;
  const uint32_t *grid = event->launch.grid;
  struct span span = span_of(reading, values);
  struct record_launch launch = {
      .start = span.start,
      .end = span.end,
      .order = reading->order++,
      .kernel = kernel->id,
      .stream = queue->id,
      .grid = {grid[0], grid[1], grid[2]},
      .block = {kernel->block[0], kernel->block[1], kernel->block[2]},
      .device = queue->device->id,
      .flags = event->launch.flags,
      .thread = reading->submission->thread,
      .issued = reading->submission->time,
  };
  record_item(RECORD_LAUNCH, &launch, sizeof launch);
  if (queue->device->counters) counters_record(event->launch.kernel, grid, values);
  if (!queue->first_since) queue->first_since = launch.order;
  queue->last_since = launch.order;
}

static void record_copy(struct reading *reading, const struct event *event,
                        const uint64_t *stamps) {
  struct span span = span_of(reading, stamps);
  struct record_copy copy = {
      .start = span.start,
      .end = span.end,
      .bytes = event->copy.bytes,
      .stream = reading->queue->id,
      .device = reading->queue->device->id,
      .kind = (uint16_t)event->copy.kind,
      .issued = reading->submission->time,
      .thread = reading->submission->thread,
  };
  record_item(RECORD_COPY, &copy, sizeof copy);
}

void record_timed_stretch(struct queue *queue) {
  queue->timed.stream = queue->id;
  if (queue->timed.first) record_item(RECORD_WINDOW, &queue->timed, sizeof queue->timed);
  queue->timed.first = 0;
}

/* The program timed what lies between two of its timestamps that go to rising queries of a pool.
 * When that takes several passes, CubeCL writes the second query again at the end of each. */
static void follow_window(struct queue *queue, struct timestamp written) {
  struct timestamp last = queue->last_stamp;
  bool closes = last.pool == written.pool &&
                (queue->has_closed ? last.query == written.query : last.query < written.query);
  if (!closes) record_timed_stretch(queue);
  if (closes && queue->first_since) {
    if (!queue->timed.first) queue->timed.first = queue->first_since;
    queue->timed.last = queue->last_since;
  }
  queue->last_stamp = written;
  queue->has_closed = closes;
  queue->first_since = 0;
}

static void record_script(struct reading *reading, const struct script *script) {
  bool is_readable = !reading->submission->is_contested;
  for (struct chunk *chunk = script->chunks; is_readable && chunk; chunk = chunk->next)
    is_readable = chunk_read(reading->queue->device, chunk);
  for (uint32_t i = 0; i < script->events.count; i++) {
    const struct event *event = &script->events.items[i];
    const struct chunk *chunk = is_readable ? event->slots.chunk : NULL;
    const uint64_t *values = chunk ? chunk->mapped.values + event->slots.first : NULL;
    if (event->kind == EVENT_LAUNCH) record_launch(reading, event, values);
    else if (event->kind == EVENT_COPY) record_copy(reading, event, values);
    else follow_window(reading->queue, event->timestamp);
  }
}

void record_results(struct queue *queue, const struct submission *submission) {
  struct reading reading = {queue, submission, .order = submission->first_order};
  for (uint32_t i = 0; !submission->is_lost && i < submission->scripts.count; i++)
    record_script(&reading, &submission->scripts.items[i]);
}

void record_lost(struct submission *submission) {
  if (submission->is_lost) return;
  submission->is_lost = true;
  uint64_t lost = 0;
  for (uint32_t i = 0; i < submission->scripts.count; i++) {
    const struct script *script = &submission->scripts.items[i];
    for (uint32_t j = 0; j < script->events.count; j++)
      lost += script->events.items[j].kind != EVENT_TIMESTAMP;
  }
  record_dropped(lost);
}
