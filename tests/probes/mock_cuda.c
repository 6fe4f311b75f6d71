/* Plays both NVIDIA's driver and CUPTI, as they were seen to behave on an H100, with no GPU.
 *
 * A kernel's one argument is its time in nanoseconds; with 0 it never ends. MOCK_FAIL names a
 * function that returns MOCK_ERROR, MOCK_CUBIN is what every module compiles to, and MOCK_DROPPED
 * is a number of records to report as lost. Sampling overflows below the period MOCK_PERIOD.
 * CUPTI cannot read the record of a kernel that is named `unreadable`. A grid of 0 blocks the call. */
#define _GNU_SOURCE
#include <cupti.h>
#include <cupti_pcsampling.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define MAY_FAIL \
  if (getenv("MOCK_FAIL") && !strcmp(getenv("MOCK_FAIL"), __func__)) return number("MOCK_ERROR")

enum { STREAM = 7, CRC = 0xc0de, SAMPLED_PCS = 24 };
typedef union {
  KERNEL_RECORD kernel;
  COPY_RECORD copy;
  MEMORY_RECORD memory;
  DEVICE_RECORD device;
} Record;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static CUpti_CallbackFunc subscriber;
static _Atomic CUpti_TimestampCallbackFunc now;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static _Atomic char kinds[256], callbacks[CUPTI_CB_DOMAIN_SIZE][2048];
static uint8_t *buffer;
static size_t size, filled, unfinished;
static _Atomic uint32_t last_correlation = UINT32_MAX - 20; /* Soon wraps. */
static _Thread_local uint32_t correlation, call_takes_us;
static CUcontext context = (CUcontext)&context;
static CUpti_PCSamplingData *gathered;
static char *_Atomic running;
volatile int period;

static int number(const char *variable) { return getenv(variable) ? atoi(getenv(variable)) : 0; }

static void hand_over(void) {
  if (buffer) complete(NULL, 0, buffer, size, filled);
  buffer = NULL, filled = size = unfinished = 0;
}

static void add(Record record) {
  if (!kinds[record.kernel.kind]) return;
  size_t limit;
  pthread_mutex_lock(&lock);
  if (filled + sizeof record > size) hand_over(), request(&buffer, &size, &limit);
  if (buffer) memcpy(buffer + filled, &record, sizeof record), filled += sizeof record;
  unfinished += record.kernel.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && !record.kernel.end;
  pthread_mutex_unlock(&lock);
}

static void resource(CUpti_CallbackId id, void *descriptor) {
  CUpti_ResourceData data = {.context = context, .resourceDescriptor = descriptor};
  if (callbacks[CUPTI_CB_DOMAIN_RESOURCE][id]) subscriber(0, CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

static CUresult called(CUpti_CallbackId id, const void *parameters) {
  CUresult result = CUDA_SUCCESS;
  uint64_t kept = 0;
  CUpti_CallbackData call = {.functionParams = parameters, .functionReturnValue = &result,
                             .correlationData = &kept, .correlationId = correlation = ++last_correlation};
  for (int site = 0; site < 2 && callbacks[CUPTI_CB_DOMAIN_DRIVER_API][id]; site++) {
    call.callbackSite = site ? CUPTI_API_EXIT : CUPTI_API_ENTER;
    subscriber(0, CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
    if (!site && call_takes_us) usleep(call_takes_us);
  }
  call_takes_us = 0;
  return result;
}
#define CALLED(name, ...) called(CUPTI_DRIVER_TRACE_CBID_##name, &(name##_params){__VA_ARGS__})

static uint64_t time_now(void) { return now ? now() : 1; }

/* The driver. */

CUresult cuDriverGetVersion(int *version) { return *version = CUDA_VERSION, 0; }
CUresult cuGetErrorName(CUresult error, const char **name) { return *name = "CUDA_ERROR_MOCK", 0; }
CUresult cuCtxSetCurrent(CUcontext chosen) { return 0; }
CUresult cuCtxSynchronize(void) { return called(CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, NULL); }
CUresult cuEventRecord(CUevent event, CUstream in) { return CALLED(cuEventRecord, event, in); }

CUresult cuInit(unsigned flags) {
  MAY_FAIL;
  const char *path = getenv("CUDA_INJECTION64_PATH");
  void *probe = path ? dlopen(path, RTLD_NOW) : NULL;
  if (path && !probe) return fprintf(stderr, "%s\n", dlerror()), CUDA_ERROR_UNKNOWN;
  if (probe) ((int (*)(void))dlsym(probe, "InitializeInjection"))(), dlclose(probe);
  add((Record){.device = {CUPTI_ACTIVITY_KIND_DEVICE, .name = "Mock GPU", .isCudaVisible = 1}});
  return 0;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *made, CUdevice device) {
  resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, NULL);
  return *made = context, 0;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  static char cubin[1 << 20], handles[64];
  static size_t loaded;
  FILE *file = getenv("MOCK_CUBIN") ? fopen(getenv("MOCK_CUBIN"), "rb") : NULL;
  CUpti_ModuleResourceData data = {1, file ? fread(cubin, 1, sizeof cubin, file) : 0, cubin};
  if (file) fclose(file);
  resource(CUPTI_CBID_RESOURCE_MODULE_LOADED, &data);
  *module = (CUmodule)&handles[loaded++];
  return CALLED(cuModuleLoadData, module, image);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  *function = (CUfunction)strdup(name);
  return CALLED(cuModuleGetFunction, function, module, name);
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream,
                        void **arguments, void **extra) {
  call_takes_us = x ? 0 : 2000;
  CALLED(cuLaunchKernel, .f = function);
  uint64_t takes = *(uint64_t *)arguments[0], start = takes ? time_now() : 0;
  add((Record){.kernel = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = (char *)function,
                          .start = start, .end = start + takes, .streamId = STREAM,
                          .gridX = x, .gridY = y, .gridZ = z, .blockX = bx, .blockY = by,
                          .blockZ = bz, .staticSharedMemory = 16, .dynamicSharedMemory = shared,
                          .registersPerThread = 24, .correlationId = correlation}});
  running = (char *)function;
  return 0;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  return called(CUPTI_DRIVER_TRACE_CBID_cuEventElapsedTime, (void *[]){milliseconds, start, end});
}

static void change_memory(CUpti_ActivityMemoryOperationType type, size_t bytes) {
  add((Record){.memory = {CUPTI_ACTIVITY_KIND_MEMORY2, type, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                          .bytes = bytes, .timestamp = time_now()}});
}

/* An allocation's address is its size. */
CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  change_memory(CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION, *address = bytes);
  return CALLED(cuMemAlloc_v2, address, bytes);
}

CUresult cuMemFree(CUdeviceptr address) {
  change_memory(CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE, address);
  return CALLED(cuMemFree_v2, address);
}

CUresult cuMemcpyDtoH(void *host, CUdeviceptr address, size_t bytes) {
  CALLED(cuMemcpyDtoH_v2, host, address, bytes);
  uint64_t start = time_now();
  add((Record){.copy = {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, .bytes = bytes,
                        .dstKind = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE, .start = start,
                        .end = start + 1, .streamId = STREAM, .correlationId = correlation}});
  return 0;
}

/* CUPTI. */

CUptiResult cuptiGetResultString(CUptiResult result, const char **name) {
#define NAMED(error) if (result == error) *name = #error
  NAMED(CUPTI_ERROR_INSUFFICIENT_PRIVILEGES);
  NAMED(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
  NAMED(CUPTI_ERROR_NOT_SUPPORTED);
  return 0;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *own) {
  MAY_FAIL;
  return *handle = NULL, subscriber = callback, 0;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return callbacks[domain][id] = on, 0;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc to_request,
                                           CUpti_BuffersCallbackCompleteFunc to_complete) {
  return request = to_request, complete = to_complete, 0;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  return now = clock, 0;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return kinds[kind] = 1, 0; }
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return kinds[kind] = 0, 0; }

CUptiResult cuptiGetStreamIdEx(CUcontext of, CUstream stream, uint8_t per_thread, uint32_t *id) {
  return *id = STREAM, 0;
}

CUptiResult cuptiActivityFlushAll(uint32_t forced) {
  pthread_mutex_lock(&lock);
  if (forced || !unfinished) hand_over();
  return pthread_mutex_unlock(&lock);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *bytes, size_t valid, CUpti_Activity **record) {
  uint8_t *next = *record ? (uint8_t *)*record + sizeof(Record) : bytes;
  if (next >= bytes + valid) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  const KERNEL_RECORD *kernel = (void *)next;
  if (kernel->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && !strcmp(kernel->name, "unreadable"))
    return CUPTI_ERROR_INVALID_KIND;
  return *record = (void *)next, 0;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext of, uint32_t stream, size_t *dropped) {
  static _Atomic int asked;
  return *dropped = asked++ ? 0 : number("MOCK_DROPPED"), 0;
}

CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams *given) { return given->cubinCrc = CRC, 0; }

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams *given) {
  MAY_FAIL;
  return 0;
}

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams *given) {
  return *given->numStallReasons = 2, 0;
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams *given) {
  for (int i = 0; i < 2; i++) {
    given->stallReasonIndex[i] = 5 + i;
    sprintf(given->stallReasons[i], "smsp__pcsamp_warps_issue_stalled_barrier%s",
            i ? "_not_issued" : "");
  }
  return 0;
}

CUptiResult cuptiPCSamplingSetConfigurationAttribute(
    CUpti_PCSamplingConfigurationInfoParams *given) {
  for (size_t i = 0; i < given->numAttributes; i++) {
    CUpti_PCSamplingConfigurationInfo *setting = &given->pPCSamplingConfigurationInfo[i];
    if (setting->attributeType == CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD)
      period = setting->attributeData.samplingPeriodData.samplingPeriod;
    if (setting->attributeType == CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER)
      gathered = setting->attributeData.samplingDataBufferData.samplingDataBuffer;
  }
  return 0;
}

/* Each of the last kernel's first instructions was seen `count` times. */
static void sample(CUpti_PCSamplingData *data, uint32_t count) {
  data->totalNumPcs = running ? SAMPLED_PCS : 0;
  data->totalSamples = data->totalNumPcs * count;
  for (size_t i = 0; i < data->totalNumPcs; i++) {
    CUpti_PCSamplingPCData *pc = &data->pPcData[i];
    pc->cubinCrc = CRC, pc->pcOffset = 16 * i, pc->functionName = running, pc->stallReasonCount = 2;
    for (int j = 0; j < 2; j++) pc->stallReason[j] = (CUpti_PCSamplingStallReason){5 + j, count};
  }
}

CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams *given) {
  static int handed;
  if (period < number("MOCK_PERIOD")) return CUPTI_ERROR_OUT_OF_MEMORY;
  if (running && !handed++) sample(given->pcSamplingData, 7);
  return 0;
}

/* The last samples come only now, in the buffer that was configured. */
CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams *given) {
  sample(gathered, 3);
  gathered->droppedSamples = number("MOCK_DROPPED");
  return 0;
}
