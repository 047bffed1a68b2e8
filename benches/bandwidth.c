// Prints the bytes a second that so many threads reach on nothing but reading memory, at best of a few passes.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { BYTES = 1 << 30, PASSES = 5, AHEAD = 32, MOST_THREADS = 1024 };
typedef long piece __attribute__((vector_size(16)));
typedef piece line[4];

static size_t lines_each;

static void *read_lines(void *start) {
  line *lines = start;
  piece sum = {0};
  for (size_t index = 0; index < lines_each; index++) {
    __builtin_prefetch(lines + index + AHEAD, 0, 2);
    sum ^= (lines[index][0] ^ lines[index][1]) ^ (lines[index][2] ^ lines[index][3]);
  }
  // Using the sum keeps the compiler from dropping the loop.
  return (void *)(sum[0] ^ sum[1]);
}

int main(int count, char **arguments) {
  int threads = count > 1 ? atoi(arguments[1]) : 1;
  if (threads < 1 || threads > MOST_THREADS) return 1;
  line *lines = aligned_alloc(2 << 20, BYTES);
  madvise(lines, BYTES, MADV_HUGEPAGE);
  memset(lines, 1, BYTES);
  lines_each = BYTES / sizeof(line) / threads;
  double best = 0;
  for (int pass = 0; pass < PASSES; pass++) {
    pthread_t running[MOST_THREADS];
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int thread = 0; thread < threads; thread++)
      pthread_create(&running[thread], 0, read_lines, lines + thread * lines_each);
    for (int thread = 0; thread < threads; thread++) pthread_join(running[thread], 0);
    clock_gettime(CLOCK_MONOTONIC, &end);
    double speed = BYTES / (end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9);
    if (speed > best) best = speed;
  }
  printf("%f\n", best);
}
