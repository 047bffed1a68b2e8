// Prints the GFLOP/s that one core reaches on nothing but fused multiply-adds.
#include <stdio.h>
#include <time.h>

#if defined(__AVX512F__)
enum { BYTES = 64, CHAINS = 24 };
#elif defined(__AVX__)
enum { BYTES = 32, CHAINS = 12 };
#else
enum { BYTES = 16, CHAINS = 24 };
#endif
typedef float vector __attribute__((vector_size(BYTES)));

int main(int count, char **arguments) {
  const long steps = 100000000;
  vector sums[CHAINS], scale = (vector){0} + 0.5f * count;
  for (int chain = 0; chain < CHAINS; chain++) sums[chain] = scale * (float)chain;
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (long step = 0; step < steps; step++) {
#pragma GCC unroll 24
    for (int chain = 0; chain < CHAINS; chain++) sums[chain] = sums[chain] * scale + scale;
  }
  clock_gettime(CLOCK_MONOTONIC, &end);
  for (int chain = 1; chain < CHAINS; chain++) sums[0] += sums[chain];
  double nanoseconds = (end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec);
  printf("%f\n", 2.0 * steps * CHAINS * (BYTES / 4) / nanoseconds);
  // Using the sums keeps the compiler from dropping the loop.
  return sums[0][0] < 0;
}
