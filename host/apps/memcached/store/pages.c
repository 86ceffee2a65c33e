#include "pages.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define MAX_LEAD 4 // huge pages ahead of the allocator
#define MAX_MAPPING_SECONDS 5

static size_t min(size_t a, size_t b) {
    return a < b ? a : b;
}

// False if the kernel never will. It may also lack a free huge page just now.
static bool make_huge(const struct pages *pages, size_t number) {
    uint8_t *page = pages->start + number * PAGES_HUGE;
    madvise(page, 1, MADV_POPULATE_WRITE); // an empty range cannot be collapsed
    return madvise(page, PAGES_HUGE, MADV_COLLAPSE) == 0 || errno != EINVAL;
}

static void *keep_ahead(void *argument) {
    struct pages *pages = argument;
    while (pages->prepared < pages->size / PAGES_HUGE && !atomic_load(&pages->stopping)) {
        size_t used = RELAXED_LOAD(pages->used);
        if (pages->prepared < used)
            pages->prepared = used;
        else if (pages->prepared < used + min(used, MAX_LEAD))
            make_huge(pages, pages->prepared++);
        else
            sem_wait(&pages->wake);
    }
    return NULL;
}

// A huge page needs an address that is aligned as its offset is.
static bool map_aligned(struct pages *pages) {
    size_t reserved = pages->size + PAGES_HUGE;
    uint8_t *range = mmap(NULL, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (range == MAP_FAILED)
        return false;
    size_t before = -(uintptr_t)range % PAGES_HUGE, page = (size_t)getpagesize();
    pages->start = mmap(range + before, pages->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                        pages->fd, 0);
    if (pages->start == MAP_FAILED) {
        munmap(range, reserved);
        return false;
    }
    size_t mapped = (pages->size + page - 1) / page * page;
    if (before > 0)
        munmap(range, before);
    munmap(pages->start + mapped, PAGES_HUGE - before);
    madvise(pages->start, pages->size, MADV_HUGEPAGE);
    return true;
}

// A store that is larger than the machine relies on staying sparse.
static bool must_stay_sparse(const struct pages *pages) {
    return pages->size / (size_t)getpagesize() > (size_t)sysconf(_SC_PHYS_PAGES);
}

static void start_thread(struct pages *pages) {
    pages->has_thread = pages->prepared < pages->size / PAGES_HUGE &&
                        sem_init(&pages->wake, 0, 0) == 0 &&
                        pthread_create(&pages->thread, NULL, keep_ahead, pages) == 0;
    if (pages->has_thread)
        pthread_setname_np(pages->thread, "huge-pages");
}

// This and the next are only for speed, so nothing in them is a failure.
static void ask_for_huge_pages(struct pages *pages, size_t dense) {
    if (must_stay_sparse(pages))
        return;
    size_t count = pages->size / PAGES_HUGE;
    for (; pages->prepared < min(count, dense / PAGES_HUGE + 1); pages->prepared++) {
        if (!make_huge(pages, pages->prepared))
            return;
    }
    start_thread(pages);
}

// Or each request would fault at first. The file fills from its start.
static void map_resident_pages(struct pages *pages, size_t resident) {
    if (must_stay_sparse(pages))
        return;
    time_t deadline = time(NULL) + MAX_MAPPING_SECONDS;
    pages->prepared = min(resident, pages->size) / PAGES_HUGE;
    for (size_t number = 0; number < pages->prepared && time(NULL) < deadline; number++)
        madvise(pages->start + number * PAGES_HUGE, PAGES_HUGE, MADV_POPULATE_READ);
    start_thread(pages);
}

static bool give_up(const struct pages *pages) {
    int cause = errno;
    close(pages->fd);
    errno = cause;
    return false;
}

bool pages_open(struct pages *pages, size_t size, size_t dense) {
    *pages = (struct pages){.size = size, .fd = memfd_create("keyway-memcached", MFD_CLOEXEC)};
    if (pages->fd < 0)
        return false;
    if (ftruncate(pages->fd, (off_t)size) != 0 || !map_aligned(pages))
        return give_up(pages);
    ask_for_huge_pages(pages, dense);
    return true;
}

bool pages_adopt(struct pages *pages, int fd, size_t size) {
    *pages = (struct pages){.size = size, .fd = fd};
    struct stat file;
    errno = EINVAL;
    if (fstat(fd, &file) != 0 || (size_t)file.st_size != size || !map_aligned(pages))
        return give_up(pages);
    map_resident_pages(pages, (size_t)file.st_blocks * S_BLKSIZE);
    return true;
}

void pages_close(struct pages *pages) {
    if (pages->has_thread) {
        atomic_store(&pages->stopping, true);
        sem_post(&pages->wake);
        pthread_join(pages->thread, NULL);
        sem_destroy(&pages->wake);
    }
    munmap(pages->start, pages->size);
    close(pages->fd);
}
