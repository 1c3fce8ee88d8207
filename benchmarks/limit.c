/* Prints how many int8 multiply-adds a second one core does from its registers. */

#include <stdio.h>
#include <time.h>

#ifdef __AVX512VNNI__
#define WIDTH 64
#define ONE(n) "vpdpbusd %%zmm0, %%zmm1, %%zmm" #n "\n"
#else
#define WIDTH 32
#define ONE(n) "vpmaddubsw %%ymm0, %%ymm1, %%ymm2\n vpaddw %%ymm2, %%ymm" #n ", %%ymm" #n "\n"
#endif

int main(void) {
    long rounds = 20000000;
    clock_t started = clock();
    for (long n = 0; n < rounds; n++)
        __asm__ volatile(ONE(4) ONE(5) ONE(6) ONE(7) ONE(8) ONE(9) ONE(10) ONE(11) ONE(12) ONE(13) ONE(14) ONE(15) :);
    printf("%g\n", rounds * 12.0 * WIDTH * CLOCKS_PER_SEC / (clock() - started));
}
