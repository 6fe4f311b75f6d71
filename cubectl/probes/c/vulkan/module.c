#include "module.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
  HEADER_WORDS = 5,
  OP_ENTRY_POINT = 15,
  OP_EXECUTION_MODE = 16,
  OP_CONSTANT = 43,
  OP_CONSTANT_COMPOSITE = 44,
  OP_SPEC_CONSTANT = 50,
  OP_SPEC_CONSTANT_COMPOSITE = 51,
  OP_FUNCTION = 54,
  OP_DECORATE = 71,
  OP_PHI = 245,
  OP_EXECUTION_MODE_ID = 331,
  MODEL_COMPUTE = 5,
  MODE_LOCAL_SIZE = 17,
  MODE_LOCAL_SIZE_ID = 38,
  DECORATION_SPEC_ID = 1,
  DECORATION_BUILT_IN = 11,
  BUILT_IN_WORKGROUP_SIZE = 25,
};
#define ANY UINT32_MAX

/* 0 at the end, and at whatever is not an instruction. */
static uint32_t length_at(struct code code, size_t at) {
  uint32_t length = at < code.count ? code.words[at] >> 16 : 0;
  return length <= code.count - at ? length : 0;
}

static uint32_t opcode_of(const uint32_t *words) { return *words & 0xFFFF; }

/* Mixed well enough to be added to others. */
static uint64_t hash_words(size_t place, const uint32_t *words, size_t count) {
  uint64_t hash = hash_bytes(FIRST_HASH, words, count * sizeof *words) + place;
  hash = (hash ^ hash >> 30) * 0xBF58476D1CE4E5B9U;
  hash = (hash ^ hash >> 27) * 0x94D049BB133111EBU;
  return hash ^ hash >> 31;
}

static uint64_t hash_entry_point(const uint32_t *words, uint32_t length) {
  uint32_t named = 4;
  while (named < length && words[named - 1] >> 24) named++;
  uint64_t hash = hash_words(0, words, named);
  for (uint32_t i = named; i < length; i++) hash += hash_words(0, words + i, 1);
  return hash;
}

/* The order of globals, of phis and of an entry point's interface means nothing, and is left out.
 * CubeCL 0.10 writes them in another order in each run. */
uint64_t module_hash(struct code code, const VkSpecializationInfo *constants) {
  uint64_t hash = hash_words(0, code.words, code.count < HEADER_WORDS ? 0 : HEADER_WORDS);
  bool is_global = true;
  for (size_t at = HEADER_WORDS, length = 0; (length = length_at(code, at)); at += length) {
    const uint32_t *words = code.words + at, opcode = opcode_of(words);
    is_global &= opcode != OP_FUNCTION;
    if (opcode == OP_ENTRY_POINT && length >= 4) hash += hash_entry_point(words, (uint32_t)length);
    else hash += hash_words(is_global || opcode == OP_PHI ? 0 : at, words, length);
  }
  for (uint32_t i = 0; constants && i < constants->mapEntryCount; i++) {
    const VkSpecializationMapEntry *entry = &constants->pMapEntries[i];
    hash = hash_bytes(hash, &entry->constantID, sizeof entry->constantID);
    hash = hash_bytes(hash, (const char *)constants->pData + entry->offset, entry->size);
  }
  return hash;
}

/* What a global instruction must have: its opcode, its least length, and its next three words. */
struct pattern {
  uint32_t opcode, length, operands[3];
};

/* The first match after the instruction `after`, which may be NULL. */
static const uint32_t *find(struct code code, const uint32_t *after, struct pattern pattern) {
  size_t at = after ? (size_t)(after - code.words) + (*after >> 16) : HEADER_WORDS;
  for (uint32_t length = 0; (length = length_at(code, at)); at += length) {
    const uint32_t *words = code.words + at;
    if (opcode_of(words) == OP_FUNCTION) break;
    bool matches = opcode_of(words) == pattern.opcode && length >= pattern.length;
    for (size_t i = 0; matches && i < COUNT_OF(pattern.operands); i++)
      matches = pattern.operands[i] == ANY || pattern.operands[i] == words[i + 1];
    if (matches) return words;
  }
  return NULL;
}

#define FIND(opcode, length, ...) find(code, NULL, (struct pattern){opcode, length, {__VA_ARGS__}})
static const struct pattern compute_entry = {OP_ENTRY_POINT, 4, {MODEL_COMPUTE, ANY, ANY}};

bool module_has_compute(struct code code) { return find(code, NULL, compute_entry); }

uint32_t specialized_value(const VkSpecializationInfo *constants, uint32_t entry) {
  const VkSpecializationMapEntry *place = &constants->pMapEntries[entry];
  uint32_t value = 0;
  memcpy(&value, (const char *)constants->pData + place->offset,
         place->size < sizeof value ? place->size : sizeof value);
  return value;
}

static uint32_t value_of(struct code code, uint32_t id, const VkSpecializationInfo *constants) {
  const uint32_t *constant = FIND(OP_CONSTANT, 4, ANY, id, ANY);
  if (!constant) constant = FIND(OP_SPEC_CONSTANT, 4, ANY, id, ANY);
  const uint32_t *spec_id = FIND(OP_DECORATE, 4, id, DECORATION_SPEC_ID, ANY);
  for (uint32_t i = 0; spec_id && constants && i < constants->mapEntryCount; i++)
    if (constants->pMapEntries[i].constantID == spec_id[3]) return specialized_value(constants, i);
  return constant ? constant[3] : 0;
}

static uint32_t function_of(struct code code, const char *entry_point) {
  for (const uint32_t *entry = NULL; (entry = find(code, entry, compute_entry));)
    if (strncmp((const char *)(entry + 3), entry_point, ((*entry >> 16) - 3) * sizeof *entry) == 0)
      return entry[2];
  return 0;
}

void module_block_size(struct code code, const char *entry_point,
                       const VkSpecializationInfo *constants, uint16_t block[3]) {
  uint32_t function = function_of(code, entry_point);
  /* A constant that is marked as the size overrides the execution mode. */
  const uint32_t *marked = FIND(OP_DECORATE, 4, ANY, DECORATION_BUILT_IN, BUILT_IN_WORKGROUP_SIZE);
  const uint32_t *ids = marked ? FIND(OP_CONSTANT_COMPOSITE, 6, ANY, marked[1], ANY) : NULL;
  if (marked && !ids) ids = FIND(OP_SPEC_CONSTANT_COMPOSITE, 6, ANY, marked[1], ANY);
  if (!ids) ids = FIND(OP_EXECUTION_MODE_ID, 6, function, MODE_LOCAL_SIZE_ID, ANY);
  const uint32_t *literals = FIND(OP_EXECUTION_MODE, 6, function, MODE_LOCAL_SIZE, ANY);
  for (int axis = 0; axis < 3 && (ids || literals); axis++)
    block[axis] = (uint16_t)(ids ? value_of(code, ids[3 + axis], constants) : literals[3 + axis]);
}

static bool write_whole(const char *path, struct code code) {
  FILE *file = fopen(path, "wbe");
  if (!file) return false;
  bool is_written = fwrite(code.words, sizeof *code.words, code.count, file) == code.count;
  return fclose(file) == 0 && is_written;
}

void module_keep(struct code code, const char *entry_point, uint64_t hash) {
  static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  const char *folder = getenv("CUBECTL_PROBE_MODULES");
  if (!folder || !*folder) return;
  char name[160], path[PATH_MAX], unfinished[PATH_MAX];
  (void)snprintf(name, sizeof name, "%s", entry_point);
  for (char *at = name; *(at += strspn(at, plain));) *at = '_';
  (void)snprintf(path, sizeof path, "%s/%s-%016" PRIx64 ".spv", folder, name, hash);
  (void)snprintf(unfinished, sizeof unfinished, "%s/.%ld.tmp", folder, syscall(SYS_gettid));
  if (access(path, F_OK) == 0) return;
  (void)mkdir(folder, 0777);
  if (write_whole(unfinished, code) && rename(unfinished, path) == 0) return;
  char note[PATH_MAX];
  (void)snprintf(note, sizeof note, "modules could not be kept in %s: %s", folder, strerror(errno));
  record_note(note);
  (void)unlink(unfinished);
}
