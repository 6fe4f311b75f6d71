/* PC sampling of every context. Kernels are neither serialized nor replayed. */
#define _GNU_SOURCE
#include <cupti_pcsampling.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probe.h"
#include "samples.h"

enum { MOST_REASONS = 256, BUFFER_PCS = 1 << 16, DEVICE_BUFFER_BYTES = 128 << 20 };
enum { WIDENING = 2, LARGEST_EXPONENT = 31 };
static const uint64_t longest_pause_ns = 30000000000;

struct sampler {
  struct sampler *next;
  CUcontext context;
  uint32_t period_exponent, first_reason;
  bool overflowed;
  /* CUPTI gathers into the first, and hands over only into another. */
  CUpti_PCSamplingData gathered, handed;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sampler *samplers;
static uint32_t first_period_exponent, reasons_numbered;
static _Atomic bool any_overflowed;
static struct record_sample_totals totals;
static uint64_t began, last_written;

/* The parameters of a call begin with their size, and most then name the context. */
#define PARAMETERS(call, ...) \
  (&(CUpti_##call##Params){.size = CUpti_##call##ParamsSize, __VA_ARGS__})

/* One allocation holds the PCs and then their reasons. Only pages in use cost memory. */
static bool make_room(CUpti_PCSamplingData *data, size_t reasons) {
  CUpti_PCSamplingPCData *pcs =
      calloc(BUFFER_PCS, sizeof *pcs + reasons * sizeof(CUpti_PCSamplingStallReason));
  *data = (CUpti_PCSamplingData){.size = sizeof *data, .collectNumPcs = BUFFER_PCS, .pPcData = pcs};
  if (!pcs) {
    record_fault("out of memory");
    return false;
  }
  CUpti_PCSamplingStallReason *counts = (void *)(pcs + BUFFER_PCS);
  for (size_t i = 0; i < BUFFER_PCS; i++)
    pcs[i] = (CUpti_PCSamplingPCData){.size = sizeof *pcs, .stallReason = counts + i * reasons};
  return true;
}

/* Records the names of the reasons, and returns how many there are. */
static size_t name_reasons(struct sampler *sampler, uint32_t indices[MOST_REASONS]) {
  static char texts[MOST_REASONS][CUPTI_STALL_REASON_STRING_SIZE];
  char *names[MOST_REASONS];
  for (size_t i = 0; i < MOST_REASONS; i++) names[i] = texts[i];
  size_t count = 0;
  if (!CHECKED(cuptiPCSamplingGetNumStallReasons,
               PARAMETERS(PCSamplingGetNumStallReasons, .ctx = sampler->context,
                          .numStallReasons = &count)))
    return 0;
  if (!count || count > MOST_REASONS) {
    record_fault("cuptiPCSamplingGetNumStallReasons gave %zu: CUPTI_ERROR_NOT_SUPPORTED", count);
    return 0;
  }
  if (!CHECKED(cuptiPCSamplingGetStallReasons,
               PARAMETERS(PCSamplingGetStallReasons, .ctx = sampler->context,
                          .numStallReasons = count, .stallReasonIndex = indices,
                          .stallReasons = names)))
    return 0;
  sampler->first_reason = reasons_numbered;
  for (size_t i = 0; i < count; i++) {
    struct record_reason reason = {sampler->first_reason + indices[i], sampler->period_exponent};
    if (reason.id >= reasons_numbered) reasons_numbered = reason.id + 1;
    record_text((enum record_kind)RECORD_STALL_REASON, &reason, sizeof reason, names[i]);
  }
  return count;
}

#define SETTING(type, ...)                                              \
  {.attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##type, \
   .attributeData = {__VA_ARGS__}}

static bool configure(struct sampler *sampler) {
  uint32_t indices[MOST_REASONS];
  size_t reasons = name_reasons(sampler, indices);
  if (!reasons || !make_room(&sampler->gathered, reasons) ||
      !make_room(&sampler->handed, reasons))
    return false;
  CUpti_PCSamplingConfigurationInfo settings[] = {
      SETTING(SAMPLING_PERIOD, .samplingPeriodData = {sampler->period_exponent}),
      SETTING(STALL_REASON, .stallReasonData = {reasons, indices}),
      SETTING(HARDWARE_BUFFER_SIZE, .hardwareBufferSizeData = {DEVICE_BUFFER_BYTES}),
      SETTING(COLLECTION_MODE,
              .collectionModeData = {CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS}),
      SETTING(SAMPLING_DATA_BUFFER, .samplingDataBufferData = {&sampler->gathered}),
  };
  return CHECKED(cuptiPCSamplingSetConfigurationAttribute,
                 PARAMETERS(PCSamplingConfigurationInfo, .ctx = sampler->context,
                            .numAttributes = COUNT_OF(settings),
                            .pPCSamplingConfigurationInfo = settings));
}

static void discard(struct sampler *sampler) {
  free(sampler->gathered.pPcData);
  free(sampler->handed.pPcData);
  free(sampler);
}

static void begin(CUcontext context, uint32_t period_exponent) {
  struct sampler *sampler = calloc(1, sizeof *sampler);
  if (!sampler) {
    record_fault("out of memory");
    return;
  }
  sampler->context = context;
  sampler->period_exponent = period_exponent;
  if (CHECKED(cuptiPCSamplingEnable, PARAMETERS(PCSamplingEnable, .ctx = context))) {
    if (configure(sampler)) {
      sampler->next = samplers;
      samplers = sampler;
      return;
    }
    cuptiPCSamplingDisable(PARAMETERS(PCSamplingDisable, .ctx = context));
  }
  discard(sampler);
}

static void add(const struct sampler *sampler, const CUpti_PCSamplingData *data) {
  totals.taken += data->totalSamples;
  totals.dropped += data->droppedSamples;
  totals.in_driver += data->nonUsrKernelsTotalSamples;
  for (size_t i = 0; i < data->totalNumPcs; i++) {
    const CUpti_PCSamplingPCData *pc = &data->pPcData[i];
    uint32_t kernel = kernel_id(pc->functionName ? pc->functionName : "", pc->cubinCrc);
    for (size_t j = 0; j < pc->stallReasonCount; j++)
      tally_add(kernel, (uint32_t)pc->pcOffset,
                sampler->first_reason + pc->stallReason[j].pcSamplingStallReasonIndex,
                pc->stallReason[j].samples);
  }
}

static void collect(struct sampler *sampler) {
  CUpti_PCSamplingData *data = &sampler->handed;
  do {
    data->totalSamples = data->droppedSamples = data->nonUsrKernelsTotalSamples = 0;
    data->totalNumPcs = data->remainingNumPcs = 0;
    CUptiResult result = cuptiPCSamplingGetData(
        PARAMETERS(PCSamplingGetData, .ctx = sampler->context, .pcSamplingData = data));
    if (result == CUPTI_ERROR_OUT_OF_MEMORY) {
      totals.overflows += !sampler->overflowed;
      any_overflowed = sampler->overflowed = true;
    } else if (!succeeded("cuptiPCSamplingGetData", result)) {
      return;
    }
    add(sampler, data);
  } while (data->totalNumPcs && data->remainingNumPcs);
}

static void write_samples(void) {
  tally_write();
  if (totals.taken || totals.dropped || totals.overflows)
    record_item((enum record_kind)RECORD_SAMPLE_TOTALS, &totals, sizeof totals);
  totals = (struct record_sample_totals){0};
  last_written = record_now();
}

/* Ends the sampling of one context, or with NULL of all. */
static void end(CUcontext context) {
  for (struct sampler **link = &samplers; *link;) {
    struct sampler *sampler = *link;
    if (context && sampler->context != context) {
      link = &sampler->next;
      continue;
    }
    collect(sampler);
    if (CHECKED(cuptiPCSamplingDisable, PARAMETERS(PCSamplingDisable, .ctx = sampler->context)))
      add(sampler, &sampler->gathered);
    *link = sampler->next;
    discard(sampler);
  }
  write_samples();
}

static bool write_file(const char *path, const void *bytes, size_t size) {
  FILE *file = fopen(path, "wbe");
  if (!file) return false;
  bool written = fwrite(bytes, 1, size, file) == size;
  return !fclose(file) && written;
}

/* The line tables are read after the program has ended. */
static void keep_cubin(const CUpti_ModuleResourceData *module) {
  static const char section[] = ".debug_line";
  const char *folder = getenv("CUBECTL_PROBE_CUBINS");
  if (!folder || !module->pCubin ||
      !memmem(module->pCubin, module->cubinSize, section, sizeof section))
    return;
  CUpti_GetCubinCrcParams *crc =
      PARAMETERS(GetCubinCrc, .cubinSize = module->cubinSize, .cubin = module->pCubin);
  if (!CHECKED(cuptiGetCubinCrc, crc)) return;
  char path[4096], draft[sizeof path + 32];
  (void)snprintf(path, sizeof path, "%s/%016" PRIx64 "-%016" PRIx64 ".cubin", folder, crc->cubinCrc,
                 hash_bytes(FIRST_HASH, module->pCubin, module->cubinSize));
  (void)snprintf(draft, sizeof draft, "%s.%d.%u", path, getpid(), module->moduleId);
  if (!write_file(draft, module->pCubin, module->cubinSize) || rename(draft, path))
    record_fault("%s: %m", path);
}

void sampling_notice(CUpti_CallbackId id, const CUpti_ResourceData *resource) {
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    keep_cubin(resource->resourceDescriptor);
    return;
  }
  pthread_mutex_lock(&lock);
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) begin(resource->context, first_period_exponent);
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) end(resource->context);
  /* Other code may take the module's addresses. */
  if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING)
    for (struct sampler *each = samplers; each; each = each->next)
      if (each->context == resource->context) collect(each);
  pthread_mutex_unlock(&lock);
}

/* A busy device makes samples faster than CUPTI reads them, and once its buffer is full it gives no
 * more. Only a restart helps, with a wider interval. That is done on the program's thread and after
 * a wait, when no graph is being captured: stopping from another thread can deadlock. */
void sampling_after_wait(void) {
  if (!atomic_exchange(&any_overflowed, false)) return;
  pthread_mutex_lock(&lock);
  for (struct sampler *each = samplers, *next; each; each = next) {
    next = each->next;
    CUcontext context = each->context;
    uint32_t wider = each->period_exponent + WIDENING;
    if (!each->overflowed || wider > LARGEST_EXPONENT) continue;
    end(context);
    begin(context, wider);
  }
  pthread_mutex_unlock(&lock);
}

void sampling_poll(bool writes_all) {
  pthread_mutex_lock(&lock);
  for (struct sampler *each = samplers; each; each = each->next) collect(each);
  /* Ever more seldom: a long run makes a small file, and a kill loses at most a tenth. */
  uint64_t now = record_now(), pause = now - last_written;
  if (writes_all || pause > (now - began) / 10 || pause > longest_pause_ns) write_samples();
  pthread_mutex_unlock(&lock);
}

void sampling_end(void) {
  pthread_mutex_lock(&lock);
  end(NULL);
  pthread_mutex_unlock(&lock);
}

void sampling_start(CUpti_SubscriberHandle subscriber, uint32_t period_exponent) {
  static const CUpti_CallbackId wanted[] = {
      CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
      CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING};
  pthread_mutex_lock(&lock);
  first_period_exponent = period_exponent;
  began = last_written = record_now();
  pthread_mutex_unlock(&lock);
  for (size_t i = 0; i < COUNT_OF(wanted); i++)
    CHECKED(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, wanted[i]);
}
