/* Preloaded into a server, this stands in for its machine: the wall clock can be stepped, and the disk can be full.
 * The harness says so through the file `host` in the folder where the server starts. See host.rs. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define BLOCK 4096
/* No machine has been up for so many seconds, so a later deadline is on the wall clock. */
#define WALL_CLOCK_BEGINS 1000000000
/* Looked up at the first call, which may come before this library's constructor. */
#define REAL(name) ({ static __typeof__(name) *real; real ? real : (real = dlsym(RTLD_NEXT, #name)); })

struct host {
    int64_t seconds_ahead, is_full, refusals;
};

static struct host untouched;
static volatile struct host *host = &untouched;

__attribute__((constructor)) static void prepare(void) {
    int file = open("host", O_RDWR | O_CREAT, 0600);
    if (file < 0 || ftruncate(file, sizeof untouched) != 0) abort();
    void *shared = mmap(NULL, sizeof untouched, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared == MAP_FAILED) abort();
    host = shared;
    close(file);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    int failed = REAL(clock_gettime)(clock, now);
    if (!failed && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) now->tv_sec += host->seconds_ahead;
    return failed;
}

int gettimeofday(struct timeval *restrict now, void *restrict zone) {
    int failed = REAL(gettimeofday)(now, zone);
    if (!failed) now->tv_sec += host->seconds_ahead;
    return failed;
}

time_t time(time_t *out) {
    time_t now = REAL(time)(NULL) + host->seconds_ahead;
    if (out) *out = now;
    return now;
}

/* The kernel knows only the true clock, so a deadline from the stepped one is moved back. */
int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline) {
    if (deadline->tv_sec < WALL_CLOCK_BEGINS) return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, deadline);
    struct timespec real = {.tv_sec = deadline->tv_sec - host->seconds_ahead, .tv_nsec = deadline->tv_nsec};
    return pthread_cond_clockwait(condition, mutex, CLOCK_REALTIME, &real);
}

/* How many of `count` bytes fit at `offset`, or at the file's position if that is negative. On a full disk a file can
 * be overwritten, and can fill its last block. The server's log, on its standard streams, is on another disk. */
static size_t room(int file, off_t offset, size_t count) {
    struct stat known;
    if (!host->is_full || file <= STDERR_FILENO || fstat(file, &known) != 0 || !S_ISREG(known.st_mode)) return count;
    if (offset < 0) offset = fcntl(file, F_GETFL) & O_APPEND ? known.st_size : lseek(file, 0, SEEK_CUR);
    off_t left = (known.st_size + BLOCK - 1) / BLOCK * BLOCK - offset;
    if (left >= (off_t)count) return count;
    host->refusals++;
    return left > 0 ? left : 0;
}

static int no_space(void) {
    errno = ENOSPC;
    return -1;
}

ssize_t write(int file, const void *data, size_t count) {
    size_t fits = room(file, -1, count);
    return count && !fits ? no_space() : REAL(write)(file, data, fits);
}

ssize_t pwrite(int file, const void *data, size_t count, off_t offset) {
    size_t fits = room(file, offset, count);
    return count && !fits ? no_space() : REAL(pwrite)(file, data, fits, offset);
}

ssize_t pwrite64(int file, const void *data, size_t count, off64_t offset) {
    return pwrite(file, data, count, offset);
}

int posix_fallocate(int file, off_t offset, off_t count) {
    return room(file, offset, count) < (size_t)count ? ENOSPC : REAL(posix_fallocate)(file, offset, count);
}

int posix_fallocate64(int file, off64_t offset, off64_t count) {
    return posix_fallocate(file, offset, count);
}
