#include "containers.h"

#include <stdlib.h>
#include <string.h>

#include "record.h"

struct entry {
  struct entry *next;
  const void *key;
  void *value;
};

static void *checked(void *memory) {
  if (!memory) record_fault("the probe ran out of memory");
  return memory;
}

void *allocate(size_t size) { return checked(calloc(1, size ? size : 1)); }

void *duplicate(const void *bytes, size_t size) {
  void *copy = allocate(size);
  return copy && size ? memcpy(copy, bytes, size) : copy;
}

bool reserve(void *items_field, uint32_t *capacity, uint32_t count, size_t item_size) {
  if (count < *capacity) return true;
  void *items = NULL;
  memcpy((void *)&items, items_field, sizeof items);
  uint32_t grown = count ? 2 * count : 8;
  if (!(items = checked(realloc(items, grown * item_size)))) return false;
  memcpy(items_field, (void *)&items, sizeof items);
  *capacity = grown;
  return true;
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
  for (const unsigned char *byte = bytes; size--; byte++) hash = (hash ^ *byte) * 0x100000001B3U;
  return hash;
}

const void *text_key(uint64_t hash, const char *text) {
  return (const void *)hash_bytes(hash, text, strlen(text)); // NOLINT
}

/* The link that points to the key's entry, or the empty one that ends its bucket. */
static struct entry **link_to(const struct map *map, const void *key) {
  uint64_t mixed = ((uintptr_t)key * 0x9E3779B97F4A7C15U) >> 32;
  struct entry **link = &map->buckets[mixed & (map->size - 1)];
  while (*link && (*link)->key != key) link = &(*link)->next;
  return link;
}

static bool grow(struct map *map) {
  struct map grown = {.size = map->size ? 4 * map->size : 16};
  if (!(grown.buckets = (struct entry **)allocate(grown.size * sizeof(void *)))) return false;
  for (size_t i = 0; i < map->size; i++) {
    for (struct entry *entry; (entry = map->buckets[i]);) {
      map->buckets[i] = entry->next;
      entry->next = NULL;
      *link_to(&grown, entry->key) = entry;
    }
  }
  free((void *)map->buckets);
  map->buckets = grown.buckets;
  map->size = grown.size;
  return true;
}

bool map_put(struct map *map, const void *key, void *value) {
  struct entry *entry = NULL;
  pthread_mutex_lock(&map->lock);
  if (map->count < map->size || grow(map)) {
    struct entry **link = link_to(map, key);
    if (!*link && (*link = allocate(sizeof **link))) map->count++;
    if ((entry = *link)) *entry = (struct entry){entry->next, key, value};
  }
  pthread_mutex_unlock(&map->lock);
  return entry;
}

void *map_get(struct map *map, const void *key) {
  pthread_mutex_lock(&map->lock);
  const struct entry *entry = map->size ? *link_to(map, key) : NULL;
  void *value = entry ? entry->value : NULL;
  pthread_mutex_unlock(&map->lock);
  return value;
}

static void *unlink_entry(struct map *map, struct entry **link) {
  struct entry *entry = *link;
  void *value = entry->value;
  *link = entry->next;
  map->count--;
  free(entry);
  return value;
}

void *map_take(struct map *map, const void *key) {
  pthread_mutex_lock(&map->lock);
  struct entry **link = map->size ? link_to(map, key) : NULL;
  void *value = link && *link ? unlink_entry(map, link) : NULL;
  pthread_mutex_unlock(&map->lock);
  return value;
}

void map_sweep(struct map *map, bool (*takes)(void *value, void *context), void *context) {
  pthread_mutex_lock(&map->lock);
  for (size_t i = 0; i < map->size; i++) {
    for (struct entry **link = &map->buckets[i]; *link;) {
      if (takes((*link)->value, context)) unlink_entry(map, link);
      else link = &(*link)->next;
    }
  }
  pthread_mutex_unlock(&map->lock);
}

void map_clear(struct map *map, void (*release)(void *value)) {
  for (size_t i = 0; i < map->size; i++) {
    while (map->buckets[i]) {
      void *value = unlink_entry(map, &map->buckets[i]);
      if (release) release(value);
    }
  }
  free((void *)map->buckets);
  map->buckets = NULL;
  map->size = 0;
}
