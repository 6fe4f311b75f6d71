/* Preloaded into every process of a recorded command. It lists the programs that run, lets the
 * probes finish before `_exit` and `exec`, and under the `auto` timer keeps CubeCL's log off in
 * programs that a probe can see. */
#define _GNU_SOURCE
#include "witness.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

enum { MOST_PROBES = 4, LONGEST_ID = 64, LOW_DESCRIPTORS = 256 };

typedef void leave_hook(void);

static char list_path[PATH_MAX], build_id[2 * LONGEST_ID + 1];
static long long started_ns;
static struct {
  leave_hook *_Atomic leave;
  _Atomic pid_t pid;
} probes[MOST_PROBES];

static const char *variable(const char *name) {
  size_t length = strlen(name);
  for (char **entry = environ; entry && *entry; entry++)
    if (!strncmp(*entry, name, length) && (*entry)[length] == '=') return *entry + length + 1;
  return NULL;
}

static const char *start_of(const struct dl_phdr_info *object, const ElfW(Phdr) * segment) {
  return (const char *)(object->dlpi_addr + segment->p_vaddr); // NOLINT
}

/* The list of programs. */

/* From memory, as the file may be gone or built anew when the run ends. The program comes first. */
static int read_build_id(struct dl_phdr_info *program, size_t size, void *unused) {
  (void)size, (void)unused;
  for (const ElfW(Phdr) *segment = program->dlpi_phdr;
       segment < program->dlpi_phdr + program->dlpi_phnum; segment++) {
    size_t spare = segment->p_align == 8 ? 7 : 3;
    for (size_t at = 0; segment->p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) < segment->p_memsz;) {
      const ElfW(Nhdr) *note = (const void *)(start_of(program, segment) + at);
      size_t value = (at + sizeof *note + note->n_namesz + spare) & ~spare;
      at = (value + note->n_descsz + spare) & ~spare;
      if (note->n_type != NT_GNU_BUILD_ID || note->n_namesz != 4 || note->n_descsz > LONGEST_ID ||
          at > segment->p_memsz || memcmp(note + 1, "GNU", 4) != 0)
        continue;
      for (size_t i = 0; i < note->n_descsz; i++)
        (void)sprintf(build_id + 2 * i, "%02hhx", start_of(program, segment)[value + i]);
    }
  }
  return 1;
}

/* One entry of eight texts, each ending in a zero, as workflow/recording/executables.py reads. */
static void report(const char *event, const char *started_as, const char *operand) {
  int saved_errno = errno, file = open(list_path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file >= 0) {
    char pid[24], started[24], program[PATH_MAX] = "", folder[PATH_MAX];
    (void)sprintf(pid, "%d", getpid());
    (void)sprintf(started, "%lld", started_ns);
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) *program = 0;
    if (!getcwd(folder, sizeof folder)) *folder = 0;
    const char *texts[] = {event, pid, started, build_id, program, folder, started_as, operand};
    struct iovec parts[sizeof texts / sizeof *texts];
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
      parts[i] = (struct iovec){(void *)texts[i], strlen(texts[i]) + 1};
    (void)!writev(file, parts, sizeof texts / sizeof *texts);
    close(file);
  }
  errno = saved_errno;
}

EXPORTED void cubectl_witness_join(leave_hook *leave) {
  report("gpu", "", "");
  for (int i = 0; i < MOST_PROBES; i++) {
    leave_hook *found = NULL;
    if (atomic_compare_exchange_strong(&probes[i].leave, &found, leave) || found == leave) {
      probes[i].pid = getpid();
      return;
    }
  }
}

/* CubeCL never closes its log. */
__attribute__((destructor)) static void report_open_log(void) {
  const char *log = variable("CUBECL_DEBUG_LOG");
  struct stat wanted, found;
  if (!log || stat(log, &wanted)) return;
  for (int file = STDERR_FILENO + 1; file < LOW_DESCRIPTORS; file++)
    if (!fstat(file, &found) && found.st_ino == wanted.st_ino && found.st_dev == wanted.st_dev) {
      report("gpu", "", "");
      return;
    }
}

/* Leaving. The C library's own calls between these functions do not come back here. */

static struct {
  __typeof__(execve) *execve, *execvpe;
  __typeof__(fexecve) *fexecve;
  __typeof__(_exit) *_exit, *quick_exit;
} next;

/* Early, since the loader cannot be asked after `vfork` or in a signal handler. */
static void find_next(void) {
#define FIND(name) next.name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name)
  FIND(execve), FIND(execvpe), FIND(fexecve), FIND(quick_exit), FIND(_exit);
}

static void let_probes_finish(void) {
  if (!next._exit) find_next(); /* Another library's constructor is leaving. */
  for (int i = 0; i < MOST_PROBES; i++)
    if (probes[i].pid && probes[i].pid == getpid()) probes[i].leave();
}

#define LEAVING(name, parameters, call) \
  EXPORTED int name parameters {        \
    let_probes_finish();                \
    return next.call;                   \
  }
typedef char *const *Words;
LEAVING(execve, (const char *path, Words words, Words variables), execve(path, words, variables))
LEAVING(execv, (const char *path, Words words), execve(path, words, environ))
LEAVING(execvpe, (const char *name, Words words, Words variables), execvpe(name, words, variables))
LEAVING(execvp, (const char *name, Words words), execvpe(name, words, environ))
LEAVING(fexecve, (int file, Words words, Words variables), fexecve(file, words, variables))

#define LISTED(name, call)                                          \
  EXPORTED int name(const char *path, const char *first, ...) {     \
    va_list rest;                                                   \
    size_t count = 1;                                               \
    va_start(rest, first);                                          \
    while (va_arg(rest, char *)) count++;                           \
    va_end(rest);                                                   \
    char *words[count + 1];                                         \
    words[0] = (char *)first;                                       \
    va_start(rest, first);                                          \
    for (size_t i = 1; i <= count; i++) words[i] = va_arg(rest, char *); \
    int result = call;                                              \
    va_end(rest);                                                   \
    return result;                                                  \
  }
LISTED(execl, execve(path, words, environ))
LISTED(execlp, execvpe(path, words, environ))
LISTED(execle, execve(path, words, va_arg(rest, char **)))

#define ENDING(name, call)         \
  EXPORTED void name(int status) { \
    let_probes_finish();           \
    next.call(status);             \
    __builtin_unreachable();       \
  }
ENDING(_exit, _exit)
ENDING(_Exit, _exit)
ENDING(quick_exit, quick_exit)

/* The `auto` timer. CUBECTL_PROBE_MARKS has, between spaces, a function of each API with a probe.
 * A program that can call one has its name in its code. */

static __typeof__(memmem) *_Atomic search = memmem;

static int has_mark(struct dl_phdr_info *object, size_t size, void *marks) {
  (void)size;
  for (const ElfW(Phdr) *segment = object->dlpi_phdr;
       segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
    if (segment->p_type != PT_LOAD || (segment->p_flags & (PF_R | PF_W)) != PF_R) continue;
    for (const char *mark = marks; *mark; mark += strspn(mark, " ")) {
      size_t length = strcspn(mark, " ");
      if (search(start_of(object, segment), segment->p_filesz, mark, length)) return 1;
      mark += length;
    }
  }
  return 0;
}

/* With the C library's own search: a sanitizer's would fail between a program's constants. */
static bool any_has_mark(const char *marks) {
  void *library = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
  if (library) search = (__typeof__(memmem) *)dlsym(library, "memmem");
  return dl_iterate_phdr(has_mark, (void *)marks);
}

/* CubeCL reads its variables before it opens a device, so this is the last moment to choose. */
EXPORTED char *getenv(const char *name) {
  static _Atomic bool is_probed;
  bool is_log = !strcmp(name, "CUBECL_DEBUG_LOG");
  const char *marks =
      is_log || !strcmp(name, "CUBECL_DEBUG_OPTION") ? variable("CUBECTL_PROBE_MARKS") : NULL;
  if (marks && !is_probed) is_probed = any_has_mark(marks);
  if (!marks || !is_probed) return (char *)variable(name);
  return is_log ? (char *)variable("CUBECTL_PROBE_QUIET_LOG") : NULL;
}

__attribute__((constructor)) static void start(int count, char **words) {
  find_next();
  const char *named = variable("CUBECTL_PROBE_PROGRAMS");
  if (!named) return;
  (void)snprintf(list_path, sizeof list_path, "%s", named);
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  started_ns = now.tv_sec * 1000000000LL + now.tv_nsec;
  dl_iterate_phdr(read_build_id, NULL);
  /* To an interpreter, the first word that is no option is the script. */
  int operand = 1;
#ifndef __GLIBC__
  count = 0; /* Only glibc gives a constructor the arguments. */
#endif
  while (operand < count && words[operand][0] == '-') operand++;
  const char *started_as = (const char *)getauxval(AT_EXECFN); // NOLINT
  report("start", started_as ? started_as : "", operand < count ? words[operand] : "");
}
