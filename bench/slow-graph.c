// Preloaded into llama-bench, makes each graph take the share SLOWER longer.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

int ggml_backend_sched_graph_compute_async(void *scheduler, void *graph) {
  static int (*compute)(void *, void *);
  if (!compute) compute = dlsym(RTLD_NEXT, __func__);
  double start = now();
  int status = compute(scheduler, graph);
  double end = start + (now() - start) * (1 + atof(getenv("SLOWER")));
  while (now() < end) {}
  return status;
}
