/* The parts of the CUDA probe, a library that the driver loads from CUDA_INJECTION64_PATH. */
#ifndef CUBECTL_CUDA_PROBE_H
#define CUBECTL_CUDA_PROBE_H

/* Not cupti.h, whose table of every call's parameters needs the cuda.h of that very release. */
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_version.h>

#include "containers.h"
#include "record.h"

/* inject.c */

/* Whether the call worked. If not, recording stops with a fault that names it. */
#define CHECKED(function, ...) succeeded(#function, function(__VA_ARGS__))
bool succeeded(const char *call, CUptiResult result);

/* activity.c: what the device did. */

bool activity_start(bool timed);
/* Turns the tracing of launches and copies on or off. Memory is always traced. */
void activity_follow(bool taking);
/* Waits for what has been issued, and takes nothing later unless recording goes on. */
void activity_drain(void);
/* Forced, it also hands over work that has not ended, without times. */
void activity_flush(bool forced);

/* calls.c: what the host did. */

void calls_start(CUpti_SubscriberHandle subscriber, bool only_waits);
/* Outside a window, only the calls that name kernels are watched. */
void calls_follow(bool taking);
void calls_notice(CUpti_CallbackId id, const CUpti_CallbackData *call);
/* A call's correlation id, made wide enough never to wrap. */
uint64_t order_of(uint32_t correlation);

struct issue {
  uint64_t time;
  uint64_t code_hash; /* Of the launched function, once two kernels share a name. */
  uint32_t thread;
};

/* The call that issued a launch or a copy. All 0 if it was not seen. */
struct issue issue_of(uint32_t correlation);

/* kernels.c: which code a name stands for. */

void kernels_start(void);
/* Ids start at 1. The first use of one writes RECORD_KERNEL. */
uint32_t kernel_id(const char *name, uint64_t code_hash);
uint32_t kernel_of_launch(const char *name, uint64_t code_hash);
void kernels_module_loaded(CUmodule module, const void *image);
/* True if other code has that name too, so that launches have to be told apart from now on. */
bool kernels_function_found(CUfunction function, CUmodule module, const char *name);

/* sampling.c: where warps were. */

void sampling_start(CUpti_SubscriberHandle subscriber, uint32_t period_exponent);
void sampling_notice(CUpti_CallbackId id, const CUpti_ResourceData *resource);
void sampling_after_wait(void);
void sampling_poll(bool writes_all);
void sampling_end(void);

/* tally.c: adds samples up, so that the file grows slowly. The caller holds a lock. */

void tally_add(uint32_t kernel, uint32_t offset, uint32_t reason, uint32_t count);
void tally_write(void);

/* handles.c: what is known of the driver's objects. */

struct handle_facts {
  uint64_t code_hash; /* Of a module, or of a function's. */
  uint64_t order;     /* When an event was last recorded, */
  uint32_t stream;    /* and where. */
};

void handle_remember(const void *handle, struct handle_facts facts);
/* All 0 for one that is not known. */
struct handle_facts handle_recall(const void *handle);
void handle_forget(const void *handle);

#endif
