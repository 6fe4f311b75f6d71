/* The driver calls that issue work, and those that explain an idle device. Each release adds some,
 * so the build defines ISSUING_CALLS and BLOCKING_CALLS as their ids in the headers. */
#include <stdatomic.h>

#include "probe.h"

/* A call that returns sooner than this has only queued work, or found it done. */
enum { BLOCKED_NS = 100000 };
/* Far more calls than can be made between a launch and its record. */
enum { KEPT_CALLS = 1 << 20 };

struct watch {
  enum host_kind span; /* What the time in the call counts as, if anything. */
  bool only_if_blocked, names_kernels, issues;
  void (*on_success)(const CUpti_CallbackData *call);
};

static CUpti_SubscriberHandle subscription;
static _Atomic bool any_name_is_shared;
/* By correlation id. Only pages in use cost memory. */
static struct kept_issue {
  _Atomic uint64_t time, code_hash;
  _Atomic uint32_t thread, correlation;
} issues[KEPT_CALLS];

static void keep_issue(uint32_t correlation, struct issue issue) {
  struct kept_issue *kept = &issues[correlation % KEPT_CALLS];
  atomic_store_explicit(&kept->time, issue.time, memory_order_relaxed);
  atomic_store_explicit(&kept->code_hash, issue.code_hash, memory_order_relaxed);
  atomic_store_explicit(&kept->thread, issue.thread, memory_order_relaxed);
  atomic_store_explicit(&kept->correlation, correlation, memory_order_release);
}

struct issue issue_of(uint32_t correlation) {
  struct kept_issue *kept = &issues[correlation % KEPT_CALLS];
  if (kept->correlation != correlation) return (struct issue){0};
  return (struct issue){kept->time, kept->code_hash, kept->thread};
}

uint64_t order_of(uint32_t correlation) {
  static _Atomic uint64_t latest;
  uint64_t seen = latest;
  uint64_t order = seen ? seen + (uint64_t)(int32_t)(correlation - (uint32_t)seen) : correlation;
  if (order > seen) latest = order;
  return order;
}

/* The variants of a call start with the same parameters, so one type serves for all. */

static void module_loaded(const CUpti_CallbackData *call) {
  const struct {
    CUmodule *module;
    const void *image;
  } *given = call->functionParams;
  kernels_module_loaded(*given->module, given->image);
}

static void module_unloaded(const CUpti_CallbackData *call) {
  handle_forget(*(const CUmodule *)call->functionParams);
}

static void function_found(const CUpti_CallbackData *call) {
  const struct {
    CUfunction *function;
    CUmodule module;
    const char *name;
  } *given = call->functionParams;
  if (kernels_function_found(*given->function, given->module, given->name))
    any_name_is_shared = true;
}

static void remember_event(const CUpti_CallbackData *call, bool per_thread) {
  const struct {
    CUevent event;
    CUstream stream;
  } *given = call->functionParams;
  struct handle_facts facts = {.order = order_of(call->correlationId)};
  if (cuptiGetStreamIdEx(call->context, given->stream, per_thread, &facts.stream)) facts.order = 0;
  handle_remember(given->event, facts);
}

static void event_recorded(const CUpti_CallbackData *call) { remember_event(call, false); }
static void event_recorded_ptsz(const CUpti_CallbackData *call) { remember_event(call, true); }

static void event_destroyed(const CUpti_CallbackData *call) {
  handle_forget(*(const CUevent *)call->functionParams);
}

static void events_compared(const CUpti_CallbackData *call) {
  const struct {
    float *milliseconds;
    CUevent start, end;
  } *given = call->functionParams;
  struct handle_facts start = handle_recall(given->start), end = handle_recall(given->end);
  struct record_window window = {.first = start.order, .last = end.order, .stream = end.stream};
  if (start.order && start.order < end.order && start.stream == end.stream)
    record_item(RECORD_WINDOW, &window, sizeof window);
}

#define CALL(name) [CUPTI_DRIVER_TRACE_CBID_##name]
static struct watch watches[CUPTI_DRIVER_TRACE_CBID_SIZE] = {
    CALL(cuModuleLoad) = {.span = HOST_COMPILE},
    CALL(cuModuleLoadData) = {HOST_COMPILE, .names_kernels = true, .on_success = module_loaded},
    CALL(cuModuleLoadDataEx) = {HOST_COMPILE, .names_kernels = true, .on_success = module_loaded},
    CALL(cuModuleLoadFatBinary) = {.span = HOST_COMPILE},
    CALL(cuModuleGetFunction) = {HOST_COMPILE, .only_if_blocked = true, .names_kernels = true,
                                 .on_success = function_found},
    CALL(cuModuleUnload) = {.on_success = module_unloaded, .names_kernels = true},
    CALL(cuLibraryLoadData) = {HOST_COMPILE, .only_if_blocked = true},
    CALL(cuLibraryLoadFromFile) = {HOST_COMPILE, .only_if_blocked = true},
    CALL(cuLibraryGetModule) = {HOST_COMPILE, .only_if_blocked = true},
    CALL(cuLinkAddData_v2) = {.span = HOST_COMPILE},
    CALL(cuLinkComplete) = {.span = HOST_COMPILE},

    CALL(cuMemAlloc_v2) = {.span = HOST_ALLOCATE},
    CALL(cuMemAllocPitch_v2) = {.span = HOST_ALLOCATE},
    CALL(cuMemAllocManaged) = {.span = HOST_ALLOCATE},
    CALL(cuMemAllocAsync) = {.span = HOST_ALLOCATE},
    CALL(cuMemAllocAsync_ptsz) = {.span = HOST_ALLOCATE},
    CALL(cuMemAllocFromPoolAsync) = {.span = HOST_ALLOCATE},
    CALL(cuMemAllocFromPoolAsync_ptsz) = {.span = HOST_ALLOCATE},
    CALL(cuMemAllocHost_v2) = {.span = HOST_ALLOCATE},
    CALL(cuMemHostAlloc) = {.span = HOST_ALLOCATE},
    CALL(cuMemHostRegister_v2) = {.span = HOST_ALLOCATE},
    CALL(cuMemCreate) = {.span = HOST_ALLOCATE},
    CALL(cuMemRelease) = {.span = HOST_ALLOCATE},
    CALL(cuMemFree_v2) = {.span = HOST_ALLOCATE},
    CALL(cuMemFreeAsync) = {.span = HOST_ALLOCATE},
    CALL(cuMemFreeAsync_ptsz) = {.span = HOST_ALLOCATE},
    CALL(cuMemFreeHost) = {.span = HOST_ALLOCATE},

    CALL(cuCtxSynchronize) = {.span = HOST_WAIT},
    CALL(cuStreamSynchronize) = {.span = HOST_WAIT},
    CALL(cuStreamSynchronize_ptsz) = {.span = HOST_WAIT},
    CALL(cuEventSynchronize) = {.span = HOST_WAIT},
    CALL(cuMemcpyDtoH_v2) = {.span = HOST_WAIT},
    CALL(cuMemcpyDtoH_v2_ptds) = {.span = HOST_WAIT},
    CALL(cuMemcpyHtoD_v2) = {.span = HOST_WAIT},
    CALL(cuMemcpyHtoD_v2_ptds) = {.span = HOST_WAIT},
    CALL(cuMemcpy) = {HOST_WAIT, .only_if_blocked = true},
    CALL(cuMemcpy_ptds) = {HOST_WAIT, .only_if_blocked = true},
    CALL(cuMemcpy2D_v2) = {HOST_WAIT, .only_if_blocked = true},
    CALL(cuMemcpy2DUnaligned_v2) = {HOST_WAIT, .only_if_blocked = true},
    /* Into pageable memory, these wait. */
    CALL(cuMemcpyDtoHAsync_v2) = {HOST_WAIT, .only_if_blocked = true},
    CALL(cuMemcpyDtoHAsync_v2_ptsz) = {HOST_WAIT, .only_if_blocked = true},

    CALL(cuEventRecord) = {.on_success = event_recorded},
    CALL(cuEventRecordWithFlags) = {.on_success = event_recorded},
    CALL(cuEventRecord_ptsz) = {.on_success = event_recorded_ptsz},
    CALL(cuEventRecordWithFlags_ptsz) = {.on_success = event_recorded_ptsz},
    CALL(cuEventDestroy_v2) = {.on_success = event_destroyed},
    CALL(cuEventElapsedTime) = {.on_success = events_compared},
#if CUPTI_API_VERSION >= 26 /* CUDA 12.8 */
    CALL(cuEventElapsedTime_v2) = {.on_success = events_compared},
#endif
#if CUPTI_API_VERSION >= 130000
    CALL(cuCtxSynchronize_v2) = {.span = HOST_WAIT},
#endif
};

static uint64_t launched_code(CUpti_CallbackId id, const CUpti_CallbackData *call) {
  if (!any_name_is_shared || id != CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel) return 0;
  return handle_recall(*(const CUfunction *)call->functionParams).code_hash;
}

void calls_notice(CUpti_CallbackId id, const CUpti_CallbackData *call) {
  /* Not in the call's own data, which has no start if a window opened during the call. */
  static _Thread_local struct {
    uint64_t time;
    uint32_t correlation;
  } entered;
  if (id >= COUNT_OF(watches)) return;
  const struct watch *watch = &watches[id];
  if (call->callbackSite == CUPTI_API_ENTER) {
    if (!watch->span) return;
    entered.time = record_now();
    entered.correlation = call->correlationId;
    if (watch->issues)
      keep_issue(call->correlationId,
                 (struct issue){entered.time, launched_code(id, call), record_thread()});
    return;
  }
  if (watch->span && entered.correlation == call->correlationId &&
      (!watch->only_if_blocked || record_now() - entered.time >= BLOCKED_NS))
    record_host_span(watch->span, entered.time);
  if (watch->on_success && *(const CUresult *)call->functionReturnValue == CUDA_SUCCESS)
    watch->on_success(call);
}

/* A refusal is no fault: the program may have loaded an older CUPTI, which lacks the call. */
static void set_watching(CUpti_CallbackId id, bool on) {
  cuptiEnableCallback(on, subscription, CUPTI_CB_DOMAIN_DRIVER_API, id);
}

void calls_follow(bool taking) {
  for (CUpti_CallbackId id = 0; id < COUNT_OF(watches); id++)
    if ((watches[id].span || watches[id].on_success) && !watches[id].names_kernels)
      set_watching(id, taking);
}

static void watch_for_blocking(struct watch *watch) {
  if (!watch->span) *watch = (struct watch){HOST_BLOCKED, .only_if_blocked = true};
}

void calls_start(CUpti_SubscriberHandle subscriber, bool only_waits) {
  static const CUpti_CallbackId issuing[] = {ISSUING_CALLS}, blocking[] = {BLOCKING_CALLS};
  subscription = subscriber;
  for (size_t i = 0; i < COUNT_OF(blocking); i++) watch_for_blocking(&watches[blocking[i]]);
  for (size_t i = 0; i < COUNT_OF(issuing); i++) {
    watch_for_blocking(&watches[issuing[i]]);
    watches[issuing[i]].issues = true;
  }
  for (CUpti_CallbackId id = 0; id < COUNT_OF(watches); id++) {
    const struct watch *watch = &watches[id];
    bool is_wait = watch->span == HOST_WAIT && !watch->only_if_blocked;
    if (only_waits ? is_wait : watch->names_kernels) set_watching(id, true);
  }
}
