/* Ranges that the program names through NVTX, which loads the probe from NVTX_INJECTION64_PATH and
 * lets it fill in a table of functions. The layouts are those of NVTX 2 and 3. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "probe.h"

enum { LONGEST_NAME = 1024, MESSAGE_ASCII = 1, MESSAGE_WIDE = 2, MESSAGE_REGISTERED = 3 };

struct attributes {
  uint16_t version, size;
  uint32_t unused[5];
  uint64_t payload;
  int32_t message_type;
  const void *message;
};

struct name {
  uint32_t id; /* 0 until a range of that name is recorded. */
  char text[];
};

struct range {
  struct range *outer;
  const void *domain;
  uint64_t start;
  uint32_t thread;
  int depth;
  char name[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map names = EMPTY_MAP, started = EMPTY_MAP;
static _Thread_local struct range *innermost;

/* The lock is held. */
static struct name *intern(const char *text) {
  const void *key = text_key(FIRST_HASH, text);
  struct name *name = map_get(&names, key);
  size_t size = strlen(text) + 1;
  if (name || !(name = allocate(sizeof *name + size))) return name;
  memcpy(name->text, text, size);
  if (map_put(&names, key, name)) return name;
  free(name);
  return NULL;
}

/* As UTF-8, whatever the program's locale. */
static const char *narrowed(const wchar_t *wide, char text[LONGEST_NAME]) {
  char *next = text;
  for (; wide && *wide && next < text + LONGEST_NAME - 5; wide++) {
    uint32_t point = (uint32_t)*wide;
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *next++ = (char)(more ? 0xFF80U >> more | point >> 6 * more : point);
    while (more--) *next++ = (char)(0x80 | (point >> 6 * more & 0x3F));
  }
  *next = 0;
  return text;
}

static const char *text_of(const struct attributes *given, char room[LONGEST_NAME]) {
  if (!given || !given->message) return NULL;
  if (given->message_type == MESSAGE_WIDE) return narrowed(given->message, room);
  bool is_text = given->message_type == MESSAGE_ASCII || given->message_type == MESSAGE_REGISTERED;
  return is_text ? given->message : NULL;
}

/* A name is only copied here, so that ten hours outside a window keep none. */
static struct range *begin(const char *text) {
  size_t length = text ? strnlen(text, LONGEST_NAME) : 0;
  struct range *range = allocate(sizeof *range + length + 1);
  if (!range) return NULL;
  if (length) memcpy(range->name, text, length);
  range->thread = record_thread();
  range->start = record_is_taking() || !record_is_on() ? record_now() : 0;
  return range;
}

static void end(struct range *range) {
  static uint32_t last_id;
  if (range && range->start && record_is_taking()) {
    struct record_range whole = {range->start, record_now(), .thread = range->thread};
    pthread_mutex_lock(&lock);
    struct name *name = intern(range->name);
    if (name && !name->id) {
      struct record_name head = {.id = name->id = ++last_id};
      record_text(RECORD_NAME, &head, sizeof head, name->text);
    }
    whole.name = name ? name->id : 0;
    pthread_mutex_unlock(&lock);
    record_item(RECORD_RANGE, &whole, sizeof whole);
  }
  free(range);
}

/* Each domain has a stack of its own on each thread. */
static struct range **top_of(const void *domain) {
  struct range **link = &innermost;
  while (*link && (*link)->domain != domain) link = &(*link)->outer;
  return link;
}

static int push_text(const void *domain, const char *text) {
  struct range *range = begin(text), *top = *top_of(domain);
  if (!range) return -1;
  range->domain = domain;
  range->depth = top ? top->depth + 1 : 0;
  range->outer = innermost;
  innermost = range;
  return range->depth;
}

static int pop_in(const void *domain) {
  struct range **link = top_of(domain), *range = *link;
  if (!range) return -1;
  int depth = range->depth;
  *link = range->outer;
  end(range);
  return depth;
}

static const void *key_of(uint64_t id) { return (const void *)id; } // NOLINT

static uint64_t start_text(const char *text) {
  static _Atomic uint64_t last_id;
  uint64_t id = ++last_id;
  struct range *range = begin(text);
  if (range && !map_put(&started, key_of(id), range)) free(range);
  return id;
}

/* The handle of a domain or of a registered string is its text. */
static const char *handle_for(const char *text) {
  pthread_mutex_lock(&lock);
  const struct name *name = intern(text ? text : "");
  pthread_mutex_unlock(&lock);
  return name ? name->text : NULL;
}

#define ROOM (char[LONGEST_NAME]){0}
typedef const struct attributes *Given;
typedef const wchar_t *Wide;

static int push_in(const void *domain, Given given) {
  return push_text(domain, text_of(given, ROOM));
}

static int push(Given given) { return push_in(NULL, given); }
static int push_ascii(const char *text) { return push_text(NULL, text); }
static int push_wide(Wide text) { return push_ascii(narrowed(text, ROOM)); }
static int pop(void) { return pop_in(NULL); }
static uint64_t start(Given given) { return start_text(text_of(given, ROOM)); }
static uint64_t start_in(const void *domain, Given given) { return (void)domain, start(given); }
static uint64_t start_wide(Wide text) { return start_text(narrowed(text, ROOM)); }
static void stop(uint64_t id) { end(map_take(&started, key_of(id))); }
static void stop_in(const void *domain, uint64_t id) { (void)domain, stop(id); }
static const char *handle_for_wide(Wide text) { return handle_for(narrowed(text, ROOM)); }

static const char *register_ascii(const void *domain, const char *text) {
  return (void)domain, handle_for(text);
}

static const char *register_wide(const void *domain, Wide text) {
  return (void)domain, handle_for_wide(text);
}

typedef void (*Function)(void);

struct callback_tables {
  size_t size;
  int (*get)(int module, Function ***table, unsigned *count);
};

static void fill(const struct callback_tables *tables, int module, const Function *ours,
                 unsigned count) {
  Function **theirs = NULL;
  unsigned offered = 0;
  if (!tables->get(module, &theirs, &offered)) return;
  for (unsigned id = 0; id < count && id < offered; id++)
    if (ours[id] && theirs[id]) *theirs[id] = ours[id];
}

/* Each library that was built with NVTX calls this once. What is not filled in does nothing. */
__attribute__((visibility("default"))) int
InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id)) {
  enum { CALLBACKS = 1, CORE = 1, DOMAINS = 5 };
#define AT(id, function) [id] = (Function)(function)
  static const Function core[] = {AT(4, start), AT(5, start_text), AT(6, start_wide), AT(7, stop),
                                  AT(8, push),  AT(9, push_ascii), AT(10, push_wide), AT(11, pop)};
  static const Function domains[] = {AT(2, start_in),        AT(3, stop_in),
                                     AT(4, push_in),         AT(5, pop_in),
                                     AT(10, register_ascii), AT(11, register_wide),
                                     AT(12, handle_for),     AT(13, handle_for_wide)};
  const struct callback_tables *tables = get_table(CALLBACKS);
  if (!tables) return 0;
  fill(tables, CORE, core, COUNT_OF(core));
  fill(tables, DOMAINS, domains, COUNT_OF(domains));
  return 1;
}
