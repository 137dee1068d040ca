/* Makes a process really compute 20% slower, for benches/gate.rs. It is loaded with LD_PRELOAD.
 *
 * At each tick of the profiling timer, the thread that is running spins for a quarter of the time
 * that it has worked since its last spin. The thread never leaves its core, so devtool sees a slower
 * processor, and no neighbour. */
#include <signal.h>
#include <sys/time.h>
#include <time.h>

static __thread __attribute__((tls_model("initial-exec"))) double working_since;

static double thread_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void spin(int signal) {
    (void)signal;
    double now = thread_seconds();
    double until = now + (now - working_since) / 4;
    while (now < until) now = thread_seconds();
    working_since = now;
}

__attribute__((constructor)) static void start(void) {
    struct sigaction action = {.sa_handler = spin, .sa_flags = SA_RESTART};
    struct itimerval every_tick = {{0, 1000}, {0, 1000}};
    sigaction(SIGPROF, &action, 0);
    setitimer(ITIMER_PROF, &every_tick, 0);
}
