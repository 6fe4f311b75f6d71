/* Lists and maps. When memory runs out they stop the recording, and the program runs on. */
#ifndef CUBECTL_CONTAINERS_H
#define CUBECTL_CONTAINERS_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Zeroed, or NULL. */
void *allocate(size_t size);
void *duplicate(const void *bytes, size_t size);

/* A list starts as zeros, and is freed through `items`. APPEND is false if it failed. */
#define LIST(type) struct { type *items; uint32_t count, capacity; }
#define APPEND(list, ...)                                                                          \
  (reserve(&(list).items, &(list).capacity, (list).count, sizeof(__typeof__(*(list).items))) &&    \
   ((list).items[(list).count++] = (__VA_ARGS__), true))
bool reserve(void *items_field, uint32_t *capacity, uint32_t count, size_t item_size);

/* FNV-1a, going on from `hash`. */
#define FIRST_HASH UINT64_C(0xCBF29CE484222325)
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);
/* A key for a text. Texts that differ are taken to differ in their 64 bits. */
const void *text_key(uint64_t hash, const char *text);

/* From a handle, or a text's key, to what a probe knows of it. Safe in any thread. */
struct map {
  pthread_mutex_t lock;
  struct entry **buckets;
  size_t size, count;
};

#define EMPTY_MAP {.lock = PTHREAD_MUTEX_INITIALIZER}

bool map_put(struct map *map, const void *key, void *value);
void *map_get(struct map *map, const void *key);
/* Removes the key, and returns its value. */
void *map_take(struct map *map, const void *key);
/* Removes each value for which `takes` is true. */
void map_sweep(struct map *map, bool (*takes)(void *value, void *context), void *context);
/* Empties the map, and hands each value to `release` unless that is NULL. */
void map_clear(struct map *map, void (*release)(void *value));

#endif
