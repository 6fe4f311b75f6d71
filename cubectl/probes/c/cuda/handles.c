#include <stdlib.h>

#include "probe.h"

/* The map guards itself. The lock guards the facts, which threads that share an event rewrite. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map known = EMPTY_MAP;

void handle_remember(const void *handle, struct handle_facts facts) {
  pthread_mutex_lock(&lock);
  struct handle_facts *kept = map_get(&known, handle);
  if (kept) *kept = facts;
  else if ((kept = duplicate(&facts, sizeof facts)) && !map_put(&known, handle, kept)) free(kept);
  pthread_mutex_unlock(&lock);
}

struct handle_facts handle_recall(const void *handle) {
  pthread_mutex_lock(&lock);
  const struct handle_facts *kept = map_get(&known, handle);
  struct handle_facts facts = kept ? *kept : (struct handle_facts){0};
  pthread_mutex_unlock(&lock);
  return facts;
}

void handle_forget(const void *handle) {
  pthread_mutex_lock(&lock);
  free(map_take(&known, handle));
  pthread_mutex_unlock(&lock);
}
