/* All that differs between Windows, macOS and Linux: memory, threads, and what a processor has. */
#ifndef MVCNN_PLATFORM_H
#define MVCNN_PLATFORM_H

#include <stdlib.h>

#include "kernel.h"

#ifdef _WIN32
#include <malloc.h>
#include <process.h>
/* From windows.h, which would take thousands of ordinary names. */
__declspec(dllimport) unsigned long __stdcall WaitForSingleObject(void *, unsigned long);
__declspec(dllimport) int __stdcall CloseHandle(void *);
__declspec(dllimport) int __stdcall IsProcessorFeaturePresent(unsigned long);
#else
#include <pthread.h>
#include <sys/mman.h>
#endif

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

/* An older compiler's assembler may not know the instruction. */
#if defined(__clang__) ? __clang_major__ >= 14 : __GNUC__ >= 11
#define CAN_ASSEMBLE_AVX_VNNI 1
#else
#define CAN_ASSEMBLE_AVX_VNNI 0
#endif

/* NULL if memory ran out. Only `free_aligned` frees it. */
static inline void *allocate_aligned(size_t size, size_t alignment) {
#ifdef _WIN32
    return _aligned_malloc(size, alignment);
#else
    void *memory;
    return posix_memalign(&memory, alignment, size) ? NULL : memory;
#endif
}

static inline void free_aligned(void *memory) {
#ifdef _WIN32
    _aligned_free(memory);
#else
    free(memory);
#endif
}

/* For memory that is read at random. Its pages take no room until they are written. */
static inline void *allocate_in_huge_pages(size_t size) {
    const size_t huge_page = 2 << 20;
    size = (size / huge_page + 1) * huge_page;
    void *memory = allocate_aligned(size, huge_page);
#ifdef MADV_HUGEPAGE
    if (memory) madvise(memory, size, MADV_HUGEPAGE);
#endif
    return memory;
}

typedef struct {
    void (*work)(void *);
    void *argument;
#ifdef _WIN32
    void *handle;
#else
    pthread_t handle;
#endif
} Thread;

#ifdef _WIN32
static inline unsigned __stdcall run_thread(void *thread) {
#else
static inline void *run_thread(void *thread) {
#endif
    ((Thread *)thread)->work(((Thread *)thread)->argument);
    return 0;
}

/* If this is true, `thread` must stay where it is until it is joined. */
static inline bool start_thread(Thread *thread, void (*work)(void *), void *argument) {
    thread->work = work;
    thread->argument = argument;
#ifdef _WIN32
    uintptr_t handle = _beginthreadex(NULL, 0, run_thread, thread, 0, NULL);
    thread->handle = (void *)handle;
    return handle;
#else
    return !pthread_create(&thread->handle, NULL, run_thread, thread);
#endif
}

static inline void join_thread(Thread *thread) {
#ifdef _WIN32
    WaitForSingleObject(thread->handle, 0xFFFFFFFF); /* for ever */
    CloseHandle(thread->handle);
#else
    pthread_join(thread->handle, NULL);
#endif
}

/* A bit for each of the `Instructions` that the processor has and the system allows. */
static inline unsigned usable_instructions(void) {
    unsigned usable = 1u << BASELINE;
#if defined(__x86_64__)
    enum { FMA_AVX_AND_XSAVE = 1 << 12 | 3 << 27, AVX512_F_DQ_AND_BW = 3 << 16 | 1 << 30 };
    enum { SAVES_256_BITS = 0x06, SAVES_512_BITS = 0xE6 };
    unsigned a = 0, b = 0, c = 0, d = 0, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || ~c & FMA_AVX_AND_XSAVE) return usable;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (~saved & SAVES_256_BITS || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b >> 5 & 1))
        return usable;
    usable |= 1u << AVX2;
    if (!(~saved & SAVES_512_BITS) && !(~b & AVX512_F_DQ_AND_BW))
        usable |= 1u << AVX512 | (c >> 11 & 1) << AVX512_VNNI;
    if (CAN_ASSEMBLE_AVX_VNNI && a >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d))
        usable |= (a >> 4 & 1) << AVX_VNNI;
#elif defined(__aarch64__) && defined(__APPLE__)
    usable |= 1u << NEON_DOT; /* Every Mac with an ARM processor has it. */
#elif defined(__aarch64__) && defined(__linux__)
    enum { HAS_DOT_PRODUCT = 1 << 20 };
    if (getauxval(AT_HWCAP) & HAS_DOT_PRODUCT) usable |= 1u << NEON_DOT;
#elif defined(__aarch64__) && defined(_WIN32)
    enum { HAS_DOT_PRODUCT = 43 };
    if (IsProcessorFeaturePresent(HAS_DOT_PRODUCT)) usable |= 1u << NEON_DOT;
#endif
    return usable;
}

#endif
