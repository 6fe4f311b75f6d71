/* Starts the probe, and ends it. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>

#include "probe.h"

static _Atomic bool sampled;
static bool finished, tracing;
static pthread_mutex_t flushing = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

bool succeeded(const char *call, CUptiResult result) {
  if (result == CUPTI_SUCCESS) return true;
  const char *name = "an unknown error";
  cuptiGetResultString(result, &name);
  record_fault("%s failed with %s", call, name);
  return false;
}

static void CUPTIAPI notice(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const void *data) {
  (void)unused;
  if (!record_is_on()) return;
  if (domain == CUPTI_CB_DOMAIN_RESOURCE)
    sampling_notice(id, data);
  else if (!sampled)
    calls_notice(id, data);
  else if (((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_EXIT)
    sampling_after_wait();
}

static void poll(void) {
  pthread_mutex_lock(&flushing);
  if (!finished) {
    if (sampled) sampling_poll(false);
    activity_flush(false);
  }
  pthread_mutex_unlock(&flushing);
}

static void drain(void) {
  pthread_mutex_lock(&flushing);
  if (!finished) {
    if (sampled) sampling_poll(true);
    activity_drain();
  }
  pthread_mutex_unlock(&flushing);
}

/* Sampling disturbs times, so none are taken then. */
static void follow_window(void) {
  if (finished || sampled || !record_is_on() || tracing == record_is_taking()) return;
  tracing = !tracing;
  /* In this order, whatever is traced has its call. */
  if (tracing) calls_follow(true);
  activity_follow(tracing);
  if (!tracing) calls_follow(false);
}

static void follow(void) {
  pthread_mutex_lock(&flushing);
  follow_window();
  pthread_mutex_unlock(&flushing);
}

static void finish(void) {
  if (!record_is_on() || pthread_mutex_lock(&flushing)) return;
  finished = true;
  if (sampled) sampling_end();
  activity_flush(true);
  pthread_mutex_unlock(&flushing);
}

static void start(void) {
  kernels_start();
  const char *asked = getenv("CUBECTL_PROBE_SAMPLE");
  uint32_t period_exponent = asked ? (uint32_t)strtoul(asked, NULL, 10) : 0;
  sampled = period_exponent > 0;
  CUpti_SubscriberHandle subscriber;
  if (!CHECKED(cuptiSubscribe, &subscriber, notice, NULL) || !activity_start(!sampled)) return;
  calls_start(subscriber, sampled);
  if (sampled) sampling_start(subscriber, period_exponent);
  follow_window();
  (void)atexit(finish);
}

/* Always reports success: a probe that cannot work must not fail the program's cuInit. */
__attribute__((visibility("default"))) int InitializeInjection(void) {
  static const struct record_probe probe = {API_CUDA, poll, drain, follow};
  static bool initialized;
  pthread_mutex_lock(&flushing);
  if (!initialized && (initialized = record_start(&probe))) start();
  pthread_mutex_unlock(&flushing);
  return 1;
}
