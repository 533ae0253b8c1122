/* Asks the processor for memory ahead of its use. Any address is safe, since none is read. */
#ifndef AGUI_PREFETCH_H
#define AGUI_PREFETCH_H

#include <stddef.h>
#include <stdint.h>

#define AGUI_CACHE_LINE 64

static inline void agui_prefetch(const void *at, size_t size) {
#ifdef __GNUC__
    for (size_t offset = 0; offset < size; offset += AGUI_CACHE_LINE) {
        __builtin_prefetch((const void *)((uintptr_t)at + offset));
    }
#endif
}

#endif
