/* An activity record names its kernel, but CubeCL 0.10 gives every variant of a kernel one name.
 * Only when a name turns out to be shared is it looked up whose code each launch runs. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "probe.h"
#include "samples.h"

struct kernel {
  const char *name;
  uint64_t code_hash;
  uint32_t id;
  bool shared; /* Set in the first kernel of a name. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map by_code = EMPTY_MAP, first_by_name = EMPTY_MAP;
static uint32_t last_id;

static struct kernel *first_named(const char *name) {
  return map_get(&first_by_name, text_key(FIRST_HASH, name));
}

static struct kernel *intern(const char *name, uint64_t code_hash) {
  const void *key = text_key(FIRST_HASH ^ code_hash, name);
  struct kernel *kernel = map_get(&by_code, key);
  size_t size = strlen(name) + 1;
  if (kernel || !(kernel = allocate(sizeof *kernel + size))) return kernel;
  *kernel = (struct kernel){.name = memcpy(kernel + 1, name, size), .code_hash = code_hash};
  if (!map_put(&by_code, key, kernel)) {
    free(kernel);
    return NULL;
  }
  if (!first_named(name)) map_put(&first_by_name, text_key(FIRST_HASH, name), kernel);
  return kernel;
}

static char *(*demangle)(const char *symbol, char *buffer, size_t *size, int *status);

/* At the start, since the loader's lock must not be taken under CUPTI's. */
void kernels_start(void) {
  void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
  if (library) demangle = dlsym(library, "__cxa_demangle");
}

static void announce(const struct kernel *kernel) {
  bool mangled = demangle && !strncmp(kernel->name, "_Z", 2);
  char *readable = mangled ? demangle(kernel->name, NULL, NULL, NULL) : NULL;
  struct record_kernel head = {.code_hash = kernel->code_hash, .id = kernel->id};
  record_text(RECORD_KERNEL, &head, sizeof head, readable ? readable : kernel->name);
  if (readable)
    record_text((enum record_kind)RECORD_SYMBOL, &head.id, sizeof head.id, kernel->name);
  free(readable);
}

static uint32_t id_of(struct kernel *kernel) {
  if (kernel && !kernel->id) {
    kernel->id = ++last_id;
    announce(kernel);
  }
  return kernel ? kernel->id : 0;
}

uint32_t kernel_id(const char *name, uint64_t code_hash) {
  pthread_mutex_lock(&lock);
  uint32_t id = id_of(intern(name, code_hash));
  pthread_mutex_unlock(&lock);
  return id;
}

uint32_t kernel_of_launch(const char *name, uint64_t code_hash) {
  pthread_mutex_lock(&lock);
  struct kernel *kernel = first_named(name);
  /* A launch whose code was not looked up came before the second variant. */
  if (!kernel || (kernel->shared && code_hash)) kernel = intern(name, code_hash);
  uint32_t id = id_of(kernel);
  pthread_mutex_unlock(&lock);
  return id;
}

/* CubeCL 0.10 loads PTX. A binary image comes without its size, and gets no hash. */
void kernels_module_loaded(CUmodule module, const void *image) {
  uint64_t hash = strstr(image, ".version") ? hash_bytes(FIRST_HASH, image, strlen(image)) : 0;
  handle_remember(module, (struct handle_facts){.code_hash = hash});
}

bool kernels_function_found(CUfunction function, CUmodule module, const char *name) {
  struct handle_facts facts = handle_recall(module);
  handle_remember(function, facts);
  pthread_mutex_lock(&lock);
  struct kernel *kernel = intern(name, facts.code_hash), *first = first_named(name);
  if (facts.code_hash) id_of(kernel); /* The order of compilation tells which variant is which. */
  bool shared = kernel && kernel != first;
  if (shared && first) first->shared = true;
  pthread_mutex_unlock(&lock);
  return shared;
}
