// Prints the CPU quota that a made-up root directory gives.
#include <stdio.h>

#include "runtime/cpu_quota.h"

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    unsigned quota = kw_cpu_quota(argv[1]);
    if (quota == KW_NO_CPU_QUOTA)
        puts("none");
    else
        printf("%u\n", quota);
    return 0;
}
