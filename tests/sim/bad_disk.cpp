// Preloaded, it gives the files under "lib" the trouble that SIM_DISK names:
//   flips     one bit of each read is wrong, in the middle of a sector
//   drops     every write after the 64th is lost
//   fills     every write after the 2nd finds the disk full
//   hangs     every write after the 2nd waits for ever
//   nearly    the disk has 100 GiB, of which 270 MiB are free
//   caches    direct I/O is accepted and ignored
//   no-aio    the kernel's queues are forbidden, as a container may
// With any of the first four there is no AIO either, so that the requests pass through here.
// SIM_DISK_LOG names a file that gets the process and the moment of each read, and of each submission
// the number in flight.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#define NEXT(name) ((decltype(&name))dlsym(RTLD_NEXT, #name))

static bool is(const char* trouble) {
    const char* named = getenv("SIM_DISK");
    return named && !strcmp(named, trouble);
}

static bool is_on_the_disk(int file) {
    char link[64], path[4096] = {};
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/lib/") && !strstr(path, ".so");
}

static void note(const char* what, long number) {
    static const char* name = getenv("SIM_DISK_LOG");
    if (!name) return;
    static int log = open(name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    dprintf(log, "%s %d %ld\n", what, getpid(), number);
}

extern "C" ssize_t pread64(int file, void* to, size_t bytes, off64_t offset) {
    ssize_t done = NEXT(pread64)(file, to, bytes, offset);
    if (done <= 0 || !is_on_the_disk(file)) return done;
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    note("read", now.tv_sec * 1000000 + now.tv_nsec / 1000);
    if (is("flips")) ((char*)to)[done - 1000] ^= 4;
    return done;
}

extern "C" ssize_t pwrite64(int file, const void* from, size_t bytes, off64_t offset) {
    static std::atomic<long> writes;
    long nth = is_on_the_disk(file) ? ++writes : 0;
    if (is("drops") && nth > 64) return bytes;
    if (is("fills") && nth > 2) return errno = ENOSPC, -1;
    while (is("hangs") && nth > 2) pause();
    return NEXT(pwrite64)(file, from, bytes, offset);
}

extern "C" int statvfs64(const char* path, struct statvfs64* found) {
    int status = NEXT(statvfs64)(path, found);
    if (is("nearly")) {
        found->f_frsize = 1 << 20;
        found->f_blocks = 100 << 10;
        found->f_bavail = 270;
    }
    return status;
}

extern "C" int fcntl(int file, int command, ...) {
    va_list list;
    va_start(list, command);
    long argument = va_arg(list, long);
    va_end(list);
    if (is("caches") && command == F_SETFL) argument &= ~O_DIRECT;
    return NEXT(fcntl)(file, command, argument);
}

extern "C" long syscall(long number, ...) {
    static auto next = NEXT(syscall);
    static std::atomic<long> in_flight;
    va_list list;
    va_start(list, number);
    long words[6];
    for (long& word : words) word = va_arg(list, long);
    va_end(list);
    if (number == SYS_io_setup && getenv("SIM_DISK") && !is("nearly") && !is("caches")) {
        return errno = EPERM, -1;
    }
    long result = next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (number == SYS_io_submit && result > 0) note("in-flight", in_flight += result);
    if (number == SYS_io_getevents && result > 0) in_flight -= result;
    return result;
}
