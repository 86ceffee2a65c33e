// Runs a program under a seccomp filter that refuses some of io_uring, as a container may.
//
//   without_uring setup|enter|batches ERRNO PROGRAM [ARGUMENT]...
//
// `batches` refuses to enter with more than one entry, so the ring fails only once it is in use.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/device/check.h"

int main(int count, char **words) {
    CHECK(count > 3);
    unsigned call = strcmp(words[1], "setup") == 0 ? SYS_io_uring_setup : SYS_io_uring_enter;
    unsigned least_entries = strcmp(words[1], "batches") == 0 ? 2 : 0;
    unsigned refusal = SECCOMP_RET_ERRNO | (unsigned)strtoul(words[2], NULL, 10);
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, least_entries, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, refusal),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    CHECK(execvp(words[3], words + 3) == 0);
}
