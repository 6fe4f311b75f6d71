/* Uses the driver and NVTX from several threads for ROUNDS rounds, or with no argument makes one
 * range of each kind. */
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 4 };
static CUfunction variants[2];
static int rounds;

static void launch(CUfunction function) {
  uint64_t nanoseconds = 1000;
  cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, NULL, (void *[]){&nanoseconds}, NULL);
}

static void *work(void *unused) {
  for (int round = 0; round < rounds; round++) {
    char name[32];
    CUdeviceptr memory;
    sprintf(name, "round %d", round % 50);
    nvtxRangePushA(name);
    cuMemAlloc(&memory, 4096);
    cuEventRecord((CUevent)1, NULL);
    for (int i = 0; i < 10; i++) launch(variants[i % 2]);
    cuEventRecord((CUevent)2, NULL);
    cuEventElapsedTime(NULL, (CUevent)1, (CUevent)2);
    cuMemcpyDtoH(NULL, memory, 4);
    cuMemFree(memory);
    nvtxRangePop();
    usleep(2000);
  }
  return unused;
}

static void name_ranges(void) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
  nvtxEventAttributes_t named = {.version = NVTX_VERSION, .size = sizeof named,
                                 .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                                 .message.registered = nvtxDomainRegisterStringA(domain, "known")};
  nvtxRangeId_t free_standing = nvtxRangeStartA("started");
  nvtxRangePushW(L"wide \u00b5\u20ac\U0001F600");
  nvtxDomainRangePushEx(domain, &named);
  launch(variants[0]);
  nvtxRangePop(); /* The domain's stays open. */
  nvtxRangeEnd(free_standing);
  nvtxDomainRangePop(domain);
  nvtxRangePop();
  nvtxRangePop(); /* One too many. */
  nvtxRangeEnd(12345);
}

int main(int count, char **arguments) {
  nvtxRangePushA("before the driver");
  cuInit(0);
  for (int i = 0; i < 2; i++) {
    CUmodule module;
    cuModuleLoadData(&module, i ? ".version 8.0 one" : ".version 8.0 other");
    cuModuleGetFunction(&variants[i], module, "kernel");
  }
  if (count < 2) return name_ranges(), 0;
  rounds = atoi(arguments[1]);
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, NULL);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  if (count > 2) _exit(0);
}
