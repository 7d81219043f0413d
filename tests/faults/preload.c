// Preloaded into the real binary. It records what the process does to the files under $FAULTS_HOME/disk, fails the
// call that it is told to, and moves the clock. `machine.py` sets it up, and `disk.py` reads the record.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { IO_ERROR = 1, KILL, IO_ERROR_THEN_KILL, FULL };

// Shared with the test. The fault strikes the call that brings `countdown` to 0.
static volatile struct { int64_t clock_seconds, fault, countdown, is_in_call; } *control;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static char root[PATH_MAX];
static int record;

__attribute__((constructor)) static void begin(void) {
    char path[PATH_MAX];
    const char *home = getenv("FAULTS_HOME");
    if (!home) return;
    snprintf(root, sizeof root, "%s/disk", home);
    snprintf(path, sizeof path, "%s/record", home);
    record = syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND | O_CLOEXEC);
    snprintf(path, sizeof path, "%s/control", home);
    int file = syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
    control = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

// SQLite maps its -shm files, and makes them anew after a crash.
static int is_watched(const char *path) {
    return control && !strncmp(path, root, strlen(root)) && !strstr(path, "-shm");
}

static int path_of(int file, char *path) {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = 0;
    return is_watched(path);
}

// A line, and then `length` bytes.
static void note(const char *call, const char *path, int64_t number, const void *bytes, size_t length) {
    char line[PATH_MAX + 64];
    int size = snprintf(line, sizeof line, "%s %ld %zu .%s\n", call, number, length, path + strlen(root));
    syscall(SYS_writev, record, (struct iovec[]){{line, size}, {(void *)bytes, length}}, 2);
}

// Takes the turn, and says whether the call fails. A full disk stays full, and refuses only what needs room.
static int fails(const char *path, int needs_room, int is_sync) {
    pthread_mutex_lock(&turn);
    control->is_in_call = 1;
    __sync_synchronize();
    int fault = control->fault;
    if (!fault || (fault == FULL && !needs_room)) return 0;
    // SQLite writes in small pieces, and a failure of any is the same to it.
    int counts = is_sync || (fault != IO_ERROR_THEN_KILL && !(needs_room && strstr(path, ".sqlite")));
    if (control->countdown > 0 && (!counts || --control->countdown > 0)) return 0;
    if (fault != FULL) control->fault = 0;
    if (is_sync && fault != KILL) note("failed-sync", path, 0, "", 0);
    if (fault == KILL || fault == IO_ERROR_THEN_KILL) raise(SIGKILL);
    errno = fault == FULL ? ENOSPC : EIO;
    return 1;
}

static long done(long result) {
    control->is_in_call = 0;
    pthread_mutex_unlock(&turn);
    return result;
}

int open64(const char *path, int flags, ...) {
    va_list more;
    va_start(more, flags);
    int mode = flags & O_CREAT ? va_arg(more, int) : 0;
    va_end(more);
    if (!is_watched(path) || !(flags & (O_CREAT | O_TRUNC))) return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    int is_new = access(path, F_OK) != 0;
    if (fails(path, is_new, 0)) return done(-1);
    int file = syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    if (file >= 0 && (is_new || flags & O_TRUNC)) note(is_new ? "create" : "truncate", path, 0, "", 0);
    return done(file);
}

// At the file's position if `at` is negative. A write that fails has written half.
static ssize_t put(int file, const char *path, const char *bytes, size_t length, off_t at) {
    int failed = fails(path, 1, 0), error = errno;
    off_t start = at < 0 ? lseek(file, 0, SEEK_CUR) : at;
    ssize_t written = syscall(SYS_pwrite64, file, bytes, failed ? length / 2 : length, start);
    if (written > 0) note("write", path, start, bytes, written);
    if (written > 0 && at < 0) lseek(file, written, SEEK_CUR);
    if (failed) errno = error;
    return done(failed ? -1 : written);
}

ssize_t writev(int file, const struct iovec *pieces, int count) {
    char path[PATH_MAX];
    if (!path_of(file, path)) {
        if (control && count && pieces->iov_len > 9 && !memcmp(pieces->iov_base, "HTTP/1.1 ", 9))
            note("reply", root, 0, "", 0);
        return syscall(SYS_writev, file, pieces, count);
    }
    char *all = NULL;
    size_t length = 0;
    FILE *joined = open_memstream(&all, &length);
    for (int i = 0; i < count; i++) fwrite(pieces[i].iov_base, 1, pieces[i].iov_len, joined);
    fclose(joined);
    ssize_t written = put(file, path, all, length, -1);
    free(all);
    return written;
}

ssize_t write(int file, const void *bytes, size_t length) {
    char path[PATH_MAX];
    // The server's own log is on the full disk too.
    if (file == STDERR_FILENO && control && control->fault == FULL && !control->countdown) return errno = ENOSPC, -1;
    return path_of(file, path) ? put(file, path, bytes, length, -1) : syscall(SYS_write, file, bytes, length);
}

ssize_t pwrite64(int file, const void *bytes, size_t length, off_t at) {
    char path[PATH_MAX];
    return path_of(file, path) ? put(file, path, bytes, length, at) : syscall(SYS_pwrite64, file, bytes, length, at);
}

int ftruncate64(int file, off_t length) {
    char path[PATH_MAX];
    if (!path_of(file, path)) return syscall(SYS_ftruncate, file, length);
    if (fails(path, 0, 0) || syscall(SYS_ftruncate, file, length)) return done(-1);
    note("truncate", path, length, "", 0);
    return done(0);
}

// Only the record says what is durable, so the real disk is spared the sync.
int fsync(int file) {
    char path[PATH_MAX];
    if (!path_of(file, path)) return syscall(SYS_fsync, file);
    if (fails(path, 0, 1)) return done(-1);
    note("sync", path, 0, "", 0);
    return done(0);
}

int rename(const char *from, const char *to) {
    if (!is_watched(from)) return renameat(AT_FDCWD, from, AT_FDCWD, to);
    if (fails(from, 0, 0) || renameat(AT_FDCWD, from, AT_FDCWD, to)) return done(-1);
    const char *name = strrchr(to, '/') + 1;
    note("rename", from, 0, name, strlen(name));
    return done(0);
}

int unlink(const char *path) {
    if (!is_watched(path) || access(path, F_OK)) return unlinkat(AT_FDCWD, path, 0);
    if (fails(path, 0, 0) || unlinkat(AT_FDCWD, path, 0)) return done(-1);
    note("remove", path, 0, "", 0);
    return done(0);
}

int mkdir(const char *path, mode_t mode) {
    int result = mkdirat(AT_FDCWD, path, mode);
    if (!result && is_watched(path)) note("mkdir", path, 0, "", 0);
    return result;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    static int (*real)(clockid_t, struct timespec *);
    if (!real) real = dlsym(RTLD_NEXT, "clock_gettime");
    int result = real(clock, time);
    if (control && clock == CLOCK_REALTIME) time->tv_sec += control->clock_seconds;
    return result;
}

int open(const char *, int, ...) __attribute__((alias("open64")));
ssize_t pwrite(int, const void *, size_t, off_t) __attribute__((alias("pwrite64")));
int ftruncate(int, off_t) __attribute__((alias("ftruncate64")));
int fdatasync(int) __attribute__((alias("fsync")));
