/* The writer that both probes share. */
#define _GNU_SOURCE
#include "record.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "witness.h"

enum { KINDS = 64, DEVICES = 256, BUFFER_BYTES = 256 << 10 };
enum { SECOND = 1000000000, FLUSH_NS = SECOND / 5, WATCH_NS = SECOND / 100, LEAVING_MS = 3000 };
enum state { IDLE, ON, STOPPED };

struct buffer {
  char *bytes;
  size_t item_size, count;
};

static _Atomic enum state state;
static _Atomic bool taking, exiting;
static const struct record_probe *probe;
static struct record_control no_control = {.opens = RECORD_ALWAYS}, *control = &no_control;
static sem_t wake;
static _Atomic unsigned drains_asked, drains_done;
static _Thread_local uint32_t thread_id;
/* These locks fail when taken twice, so that a signal handler that calls `exit` cannot hang. */
static pthread_mutex_t poll_lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP; /* Guards what follows. */
static char *path;
static struct record_header identity;
static struct buffer buffers[KINDS];
static struct { char *bytes; size_t size, capacity, written; } texts; /* Whole blocks. */
static int64_t held[DEVICES];
static _Atomic uint64_t window; /* When the one that is being written opened, or 0. */
static bool ended;

bool record_is_on(void) { return state == ON; }
bool record_is_taking(void) { return taking; }

uint32_t record_thread(void) {
  if (!thread_id) thread_id = (uint32_t)syscall(SYS_gettid);
  return thread_id;
}

uint64_t record_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static void stop(const char *why, const char *detail) {
  state = STOPPED;
  taking = false;
  control->failures++;
  (void)dprintf(STDERR_FILENO, "cubectl: recording stopped, and the program runs on: %s%s%s\n", why,
                *detail ? ": " : "", detail);
}

/* Appends all of `parts` or nothing. Returns 0 or the error's number. */
static int append_whole(int file, const struct iovec *parts, int count) {
  size_t size = 0;
  for (int i = 0; i < count; i++) size += parts[i].iov_len;
  off_t start = lseek(file, 0, SEEK_END);
  struct rlimit limit;
  /* A write past the limit would kill the program with SIGXFSZ. */
  if (start >= 0 && !getrlimit(RLIMIT_FSIZE, &limit) && (rlim_t)start + size > limit.rlim_cur)
    return EFBIG;
  ssize_t written = TEMP_FAILURE_RETRY(writev(file, parts, count));
  if (written < 0) return errno;
  if ((size_t)written == size) return 0;
  return ftruncate(file, start) ? errno : ENOSPC;
}

/* The file is opened for each write: a descriptor that stayed open could be closed by the program,
 * and then name a file of its own. And cubectl takes the path away when the run is over. */
static void append(const struct iovec *parts, int count) {
  if (state != ON || !window) return;
  int saved_errno = errno;
  int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  int error = file < 0 ? errno : 0;
  if (file >= 0) {
    /* Where a file system has no locks, O_APPEND alone keeps blocks apart. */
    (void)TEMP_FAILURE_RETRY(flock(file, LOCK_EX));
    error = append_whole(file, parts, count);
    flock(file, LOCK_UN);
    close(file);
  }
  if (error) stop(path, strerror(error));
  ended = false;
  errno = saved_errno;
}

static struct iovec span(const void *bytes, size_t size) {
  return (struct iovec){(void *)bytes, size};
}

static struct record_header header_of(unsigned kind, size_t item_size, size_t count) {
  struct record_header header = identity;
  header.kind = (uint16_t)kind;
  header.item_size = (uint32_t)item_size;
  header.count = (uint32_t)count;
  return header;
}

#define TRAILER span(RECORD_TRAILER, sizeof RECORD_TRAILER - 1)

static void write_block(unsigned kind, const void *items, size_t item_size, size_t count) {
  struct record_header header = header_of(kind, item_size, count);
  append((struct iovec[]){{&header, sizeof header}, span(items, item_size * count), TRAILER}, 3);
}

static void flush_texts(void) {
  if (!window || texts.written == texts.size) return;
  append(&(struct iovec){texts.bytes + texts.written, texts.size - texts.written}, 1);
  if (window == RECORD_ALWAYS) texts.size = 0;
  texts.written = texts.size;
}

static void add_text(unsigned kind, const void *head, size_t size, const char *text) {
  struct record_header header = header_of(kind, size + strlen(text), 1);
  const struct iovec parts[] = {
      {&header, sizeof header}, span(head, size), span(text, strlen(text)), TRAILER};
  size_t needed = texts.size + sizeof header + header.item_size + sizeof RECORD_TRAILER;
  if (needed > texts.capacity) {
    char *grown = realloc(texts.bytes, 2 * needed);
    if (!grown) {
      stop("the probe ran out of memory", "");
      return;
    }
    texts.bytes = grown;
    texts.capacity = 2 * needed;
  }
  for (const struct iovec *part = parts; part < parts + 4; texts.size += part++->iov_len)
    if (part->iov_len) memcpy(texts.bytes + texts.size, part->iov_base, part->iov_len);
}

static void flush(unsigned kind) {
  struct buffer *buffer = &buffers[kind];
  if (!buffer->count) return;
  flush_texts();
  write_block(kind, buffer->bytes, buffer->item_size, buffer->count);
  buffer->count = 0;
}

static void flush_all(void) {
  flush_texts();
  for (unsigned kind = 0; kind < KINDS; kind++) flush(kind);
}

static void add_item(unsigned kind, const void *item, size_t size) {
  if (!window) return;
  struct buffer *buffer = &buffers[kind];
  if (size != buffer->item_size || (buffer->count + 1) * size > BUFFER_BYTES) flush(kind);
  if (!buffer->bytes) buffer->bytes = malloc(BUFFER_BYTES);
  if (buffer->bytes && size <= BUFFER_BYTES) {
    memcpy(buffer->bytes + buffer->count++ * size, item, size);
    buffer->item_size = size;
  } else {
    write_block(kind, item, size, 1);
  }
}

static void write_end(void) {
  flush_all();
  if (!ended) write_block(RECORD_END, NULL, 0, 0);
  ended = true;
}

static bool enter(void) { return state == ON && !pthread_mutex_lock(&lock); }
static void leave(void) { pthread_mutex_unlock(&lock); }

void record_item(enum record_kind kind, const void *item, size_t size) {
  if ((unsigned)kind >= KINDS || !enter()) return;
  add_item(kind, item, size);
  leave();
}

void record_text(enum record_kind kind, const void *head, size_t size, const char *text) {
  if (!enter()) return;
  add_text(kind, head, size, text ? text : "");
  leave();
}

void record_host_span(enum host_kind kind, uint64_t start) {
  if (!taking) return;
  struct record_host call = {start, record_now(), record_thread(), kind};
  record_item(RECORD_HOST, &call, sizeof call);
}

void record_memory_change(struct record_memory change) {
  if (!enter()) return;
  if (change.device < DEVICES) held[change.device] += change.bytes;
  add_item(RECORD_MEMORY, &change, sizeof change);
  leave();
}

void record_dropped(uint64_t count) {
  if (count) record_item(RECORD_DROPPED, &count, sizeof count);
}

void record_fault(const char *format, ...) {
  char why[1024];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(why, sizeof why, format, arguments);
  va_end(arguments);
  if (!enter()) return;
  flush_all();
  write_block(RECORD_FAULT, why, strlen(why), 1);
  if (state == ON) stop(why, "");
  leave();
}

void record_end(void) {
  if (!enter()) return;
  write_end();
  leave();
}

/* When the window that is open now opened, or 0. */
static uint64_t wanted_window(void) {
  uint64_t closes = control->closes; /* First, as cubectl writes it last. */
  uint64_t opens = control->opens, now = record_now();
  return opens <= now && (!closes || now < closes) ? opens : 0;
}

/* A window is a recording of its own: it has every name so far, and the memory that is held. */
static void open_window(uint64_t opened) {
  window = opened;
  if (!opened) return;
  const char *name = program_invocation_short_name;
  write_block(RECORD_BEGIN, name, strlen(name), 1);
  texts.written = 0;
  for (uint32_t device = 0; device < DEVICES; device++) {
    struct record_memory all = {.time = record_now(), .bytes = held[device], .device = device};
    if (all.bytes) add_item(RECORD_MEMORY, &all, sizeof all);
  }
  taking = state == ON;
}

static void follow_control(void) {
  uint64_t wanted = wanted_window();
  if (wanted == window) return;
  taking = false;
  (window ? probe->drain : probe->poll)();
  if (!enter()) return;
  write_end();
  open_window(window ? 0 : wanted);
  leave();
  if (probe->follow) probe->follow();
}

static void sleep_or_wake(long nanoseconds) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_sec += (until.tv_nsec + nanoseconds) / SECOND;
  until.tv_nsec = (until.tv_nsec + nanoseconds) % SECOND;
  sem_timedwait(&wake, &until);
}

static void *flush_often(void *unused) {
  pthread_setname_np(pthread_self(), "cubectl-probe");
  for (uint64_t polled = record_now(); state == ON && !exiting;) {
    sleep_or_wake(window == RECORD_ALWAYS ? FLUSH_NS : WATCH_NS);
    unsigned asked = drains_asked;
    bool is_leaving = asked != drains_done;
    pthread_mutex_lock(&poll_lock);
    if (state == ON && !exiting) follow_control();
    if (state == ON && !exiting && (is_leaving || record_now() - polled > FLUSH_NS - WATCH_NS)) {
      (is_leaving ? probe->drain : probe->poll)();
      polled = record_now();
      if (enter()) {
        (is_leaving ? write_end : flush_all)();
        leave();
      }
    }
    pthread_mutex_unlock(&poll_lock);
    drains_done = asked;
  }
  return unused;
}

/* `_exit` and `exec` run no handlers, and may be called in a signal's, where no lock can be taken.
 * So the writer's thread does the work. */
static void before_leaving(void) {
  if (state != ON || !window) return;
  unsigned asked = ++drains_asked;
  sem_post(&wake);
  for (int left = LEAVING_MS; left && drains_done < asked && state == ON && !exiting; left--)
    nanosleep(&(struct timespec){.tv_nsec = SECOND / 1000}, NULL);
}

/* The thread blocks every signal, so that the program's own threads get them. */
static int start_thread(void) {
  sigset_t all, before;
  pthread_t thread;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int error = pthread_create(&thread, NULL, flush_often, NULL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return error ? error : pthread_detach(thread);
}

/* No poll may be under way, or start, once the driver begins to unload. */
static void at_exit(void) {
  exiting = true;
  if (!pthread_mutex_lock(&poll_lock)) pthread_mutex_unlock(&poll_lock);
  record_end();
}

/* What is buffered is the parent's to write. The child may start a recording of its own. */
static void in_forked_child(void) {
  lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  poll_lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  for (unsigned kind = 0; kind < KINDS; kind++) buffers[kind].count = 0;
  memset(held, 0, sizeof held);
  texts.size = texts.written = thread_id = 0;
  window = 0;
  taking = false;
  state = IDLE;
}

/* False if the run is over, and this process has outlived it. */
static bool map_control(void) {
  const char *named = getenv("CUBECTL_PROBE_CONTROL");
  if (!named || control != &no_control) return true;
  int file = open(named, O_RDWR | O_CLOEXEC);
  if (file < 0) return false;
  void *mapped = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (mapped != MAP_FAILED) control = mapped;
  return mapped != MAP_FAILED;
}

bool record_start(const struct record_probe *starting) {
  const char *named = getenv("CUBECTL_PROBE_FILE");
  witness_join *join = (witness_join *)dlsym(RTLD_DEFAULT, "cubectl_witness_join");
  if (!named || !*named || pthread_mutex_lock(&lock)) return false;
  /* A forked child inherits the path along with the handlers. */
  if (!path && (path = strdup(named))) {
    pthread_atfork(NULL, NULL, in_forked_child);
    (void)atexit(at_exit);
  }
  if (path && state == IDLE && map_control()) {
    identity = (struct record_header){.version = RECORD_VERSION,
                                      .api = (uint8_t)starting->api,
                                      .pid = (uint32_t)getpid(),
                                      .nonce = (uint32_t)record_now()};
    memcpy(identity.magic, RECORD_MAGIC, sizeof identity.magic);
    probe = starting;
    sem_init(&wake, 0, 0);
    atomic_compare_exchange_strong(&control->first_seen, &(uint64_t){0}, record_now());
    state = ON;
    open_window(wanted_window());
    if (join) join(before_leaving);
    int error = state == ON ? start_thread() : 0;
    if (error) stop("no thread could be started", strerror(error));
  }
  leave();
  return state == ON;
}
