/* The file that probes write. Every process of a repeat appends whole blocks to the one file
 * that CUBECTL_PROBE_FILE names. A block is a header, `count` items of `item_size` bytes, and
 * RECORD_TRAILER, by which a reader knows one that a kill cut short.
 *
 * Numbers are little-endian, and times are nanoseconds of CLOCK_MONOTONIC. A reader passes over
 * kinds that it does not know, and over bytes added to the end of an item. */
#ifndef CUBECTL_RECORD_H
#define CUBECTL_RECORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RECORD_MAGIC "\x89" "CUBECTL"
#define RECORD_TRAILER "\x89" "END"
#define RECORD_VERSION 1

enum record_api { API_CUDA = 1, API_VULKAN = 2 };

struct record_header {
  char magic[8];
  uint8_t version, api;
  uint16_t kind;
  uint32_t pid;
  uint32_t nonce; /* Tells apart processes that had one pid. Ids hold within a pid and nonce. */
  uint32_t item_size, count;
};

enum record_kind {
  /* One item, whose text fills the rest of it. */
  RECORD_BEGIN = 1,  /* The program's name. */
  RECORD_KERNEL = 2, /* record_kernel, then the entry point. Precedes the launches that use it. */
  RECORD_DEVICE = 3, /* record_device, then the device's name. */
  RECORD_FAULT = 4,  /* Why the probe stopped, or what it cannot do. */
  /* Any number of items. */
  RECORD_LAUNCH = 5,
  RECORD_COPY = 6,
  RECORD_HOST = 7,
  RECORD_MEMORY = 8,
  RECORD_WINDOW = 9,
  RECORD_DROPPED = 10, /* uint64_t: so many more records were lost. */
  RECORD_END = 11,     /* No item. All up to here is written; more may follow if work resumes. */
  RECORD_NAME = 12,    /* One item: record_name, then the text. Precedes the ranges that use it. */
  RECORD_RANGE = 13,
  /* 16 to 31 are for counts, and 32 to 47 for samples. */
};

struct record_kernel {
  uint64_t code_hash; /* Of the module, or 0. Tells apart variants that share an entry point. */
  uint32_t id, reserved;
};

struct record_device {
  uint32_t id;
  uint32_t step_ps; /* The timer's least step in picoseconds, or 0 if the driver does not say. */
};

enum launch_flags {
  LAUNCH_INDIRECT = 1, /* The grid is in device memory, and is 0 here. */
  LAUNCH_GRAPH = 2,
};

struct record_launch {
  uint64_t start, end; /* Both 0 for a launch that was seen but not timed. */
  uint64_t order;      /* Rises in the order in which the process issued its launches. */
  uint32_t kernel, stream;
  uint32_t grid[3], shared_bytes;
  uint16_t block[3], registers;
  uint16_t device, flags;
  uint32_t thread;
  /* When the issuing call began: the launch, the graph's launch or the submission. 0 if unknown. */
  uint64_t issued;
};

enum copy_kind { COPY_OTHER, COPY_TO_DEVICE, COPY_TO_HOST, COPY_WITHIN, COPY_PEER, COPY_FILL };

enum copy_flags { COPY_PAGEABLE = 1, COPY_GRAPH = 2 };

struct record_copy {
  uint64_t start, end, bytes;
  uint32_t stream;
  uint16_t device, kind;
  uint64_t issued;
  uint32_t thread, flags;
};

enum host_kind { HOST_COMPILE = 1, HOST_ALLOCATE = 2, HOST_WAIT = 3, HOST_BLOCKED = 4 };

/* A call in which the host builds a kernel, takes or frees memory, waits for the device, or is held
 * up in the driver for another reason. */
struct record_host {
  uint64_t start, end;
  uint32_t thread, kind;
};

struct record_name {
  uint32_t id, reserved;
};

/* A stretch of a thread's time that the program named, through NVTX. */
struct record_range {
  uint64_t start, end;
  uint32_t thread, name;
};

/* Memory on the device: taken, or given back if negative. A window starts with what is held. */
struct record_memory {
  uint64_t time;
  int64_t bytes;
  uint32_t device, reserved;
};

/* The program itself timed the launches of this stream whose order is in the inclusive range, as
 * autotune does with its trials. */
struct record_window {
  uint64_t first, last;
  uint32_t stream, reserved;
};

/* The file that CUBECTL_PROBE_CONTROL names, which cubectl and all probes map. Recording is on from
 * `opens` until `closes`, either of which is 0 while it is not yet known. */
struct record_control {
  _Atomic uint64_t opens, closes;
  _Atomic uint64_t first_seen; /* When a probe first started. */
  _Atomic uint64_t failures;   /* Probes that stopped, which a full disk cannot hide here. */
};

enum { RECORD_ALWAYS = 1 }; /* As `opens`: there are no windows. */

/* What the writer's thread asks of a probe. */
struct record_probe {
  enum record_api api;
  /* Record the work that has ended. Called several times a second. */
  void (*poll)(void);
  /* Give work that is in flight RECORD_PATIENCE_NS to end, and record it. */
  void (*drain)(void);
  /* May be NULL. A window has opened, or has closed and is drained. */
  void (*follow)(void);
};

enum { RECORD_PATIENCE_NS = 1000000000 };

/* All are safe in any thread. */

/* Starts the writer's thread, once. False if there is nothing to record to. */
bool record_start(const struct record_probe *probe);
/* False before the start, after a fault, and in a forked child. */
bool record_is_on(void);
/* Whether new work is to be recorded: it is on, and in a window if there are any. */
bool record_is_taking(void);
uint64_t record_now(void);
uint32_t record_thread(void);
/* Buffers one item. A kind has one size. Memory is bounded: a full buffer is written at once. */
void record_item(enum record_kind kind, const void *item, size_t size);
/* A block of one item, `head` and then `text`. Each later window gets it again. */
void record_text(enum record_kind kind, const void *head, size_t size, const char *text);
/* A call of this thread that ends now. */
void record_host_span(enum host_kind kind, uint64_t start);
/* To be called outside windows too. */
void record_memory_change(struct record_memory change);
void record_dropped(uint64_t count);
/* Writes RECORD_FAULT and stops recording. The program runs on. */
void record_fault(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Writes what is buffered, and RECORD_END. */
void record_end(void);

#endif
