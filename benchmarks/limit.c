/* Prints how many int8 multiply-adds a second one core does from its registers. */

#include <stdio.h>
#include <time.h>

#define ONE(n) "vpdpbusd %%zmm0, %%zmm1, %%zmm" #n "\n"

int main(void) {
    long rounds = 20000000;
    clock_t started = clock();
    for (long n = 0; n < rounds; n++)
        __asm__ volatile(ONE(16) ONE(17) ONE(18) ONE(19) ONE(20) ONE(21) ONE(22) ONE(23) ONE(24) ONE(25) ONE(26) ONE(27) :);
    printf("%g\n", rounds * 12.0 * 64 * CLOCKS_PER_SEC / (clock() - started));
}
