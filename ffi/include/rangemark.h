/* rangemark.h: ranges for GPU libraries, off until their user switches them on.
 *
 * Copy this one file into a C99 or C++11 library. It needs libc alone (-ldl before glibc 2.34).
 *
 *   RANGEMARK_DECLARE_DOMAIN(mylib);                  in an internal header
 *   RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");    in one source file
 *   RANGEMARK_INLINE_DOMAIN(mylib, "MYLIB_ROCTX");    or, header-only, in place of both
 *
 * That exports void mylib_enable_roctx(void), void mylib_disable_roctx(void) and
 * int mylib_state_roctx(void). A name is any C string, and may be freed after the call. No argument
 * is evaluated while the domain is off.
 *
 * Markers vanish in device code, off 64-bit Linux, and if RANGEMARK_OFF is defined; the three
 * functions stay. Names with "impl" in them are not for use. The manual is docs/c.md.
 *
 * Copyright (c) 2026 The rangemark authors. SPDX-License-Identifier: MIT
 */
#ifndef RANGEMARK_H
#define RANGEMARK_H

/* ---- Domains, at file scope and outside any namespace ---- */

#define RANGEMARK_DECLARE_DOMAIN(domain) RANGEMARK_IMPL_DECLARE(domain)
#define RANGEMARK_DEFINE_DOMAIN(domain, variable) \
  RANGEMARK_IMPL_DEFINE(domain, variable, 0, 0, 0, ONCE_)
#define RANGEMARK_INLINE_DOMAIN(domain, variable) \
  RANGEMARK_IMPL_DEFINE(domain, variable, 0, 0, 0, WEAK_)

/* With `flags`, and the NVTX colour (0xAARRGGBB) and category of its ranges. 0 means none. */
#define RANGEMARK_DEFINE_DOMAIN_WITH(domain, variable, flags, color, category) \
  RANGEMARK_IMPL_DEFINE(domain, variable, flags, color, category, ONCE_)
#define RANGEMARK_INLINE_DOMAIN_WITH(domain, variable, flags, color, category) \
  RANGEMARK_IMPL_DEFINE(domain, variable, flags, color, category, WEAK_)

/* A flag: unless a variable or a call says otherwise, on whenever a profiler is attached. */
#define RANGEMARK_ON_WHEN_PROFILED 1u

/* ---- Ranges that last until the end of the block ---- */

#define RANGEMARK_SCOPE(domain, name) RANGEMARK_SCOPE_AT(domain, 1, name)
/* On only from RANGEMARK_LEVEL=`level` up; `level` is from 1 to 254. */
#define RANGEMARK_SCOPE_AT(domain, level, name) \
  RANGEMARK_IMPL_SCOPE(RANGEMARK_IMPL_BEGIN(domain, level, name, RANGEMARK_IMPL_FORM(name), 0))
/* Named as by printf. */
#define RANGEMARK_SCOPEF(domain, ...) \
  RANGEMARK_IMPL_SCOPE(RANGEMARK_IMPL_BEGINF(domain, __VA_ARGS__))
/* With an NVTX colour and category of its own. */
#define RANGEMARK_SCOPE_STYLED(domain, name, color, category)                           \
  RANGEMARK_IMPL_SCOPE(RANGEMARK_IMPL_BEGIN(domain, 1, name, RANGEMARK_IMPL_FORM(name), \
                                            RANGEMARK_IMPL_STYLE(color, category)))
/* Named __func__. */
#define RANGEMARK_FUNCTION(domain) \
  RANGEMARK_IMPL_SCOPE(RANGEMARK_IMPL_BEGIN(domain, 1, __func__, RANGEMARK_IMPL_LITERAL, 0))
/* Named Class::method. */
#define RANGEMARK_METHOD(domain) RANGEMARK_IMPL_SCOPE(RANGEMARK_IMPL_BEGIN_METHOD(domain))

/* ---- Ranges with an end of their own ---- */

/* Gives a rangemark_range, to be ended on the same thread. */
#define RANGEMARK_BEGIN(domain, name) \
  RANGEMARK_IMPL_BEGIN(domain, 1, name, RANGEMARK_IMPL_FORM(name), 0)
#define RANGEMARK_END(range) RANGEMARK_IMPL_END(range)

/* For wrappers that keep no token. They stay paired when the switch flips between them. */
#define RANGEMARK_PUSH(domain, name) RANGEMARK_IMPL_PUSH(domain, name, 0)
#define RANGEMARK_PUSH_STYLED(domain, name, color, category) \
  RANGEMARK_IMPL_PUSH(domain, name, RANGEMARK_IMPL_STYLE(color, category))
#define RANGEMARK_POP(domain) RANGEMARK_IMPL_POP(domain)

/* Gives a rangemark_handle, which any thread may stop. */
#define RANGEMARK_START(domain, name) RANGEMARK_IMPL_START(domain, name)
#define RANGEMARK_STOP(handle) RANGEMARK_IMPL_STOP(handle)

/* ---- Marks and fields ---- */

#define RANGEMARK_MARK(domain, name) RANGEMARK_IMPL_MARK(domain, name)
/* A number or a C string, on the innermost open range. "flops" and "bytes" give rates. */
#define RANGEMARK_FIELD(domain, key, value) RANGEMARK_IMPL_FIELD(domain, key, value)

/* ---- Work on other threads ---- */

/* Gives a rangemark_context: the ranges that are open here. It needs no freeing. */
#define RANGEMARK_CONTEXT(domain) RANGEMARK_IMPL_CONTEXT(domain)
/* In a worker: until the end of the block, ranges are children of those. */
#define RANGEMARK_SCOPE_CONTEXT(context) RANGEMARK_IMPL_SCOPE(RANGEMARK_IMPL_ENTER(context))

/* ---- Kernels that a library times itself ---- */

/* Gives a rangemark_launch, which is charged to the ranges that are open here. */
#define RANGEMARK_LAUNCH(domain, name) RANGEMARK_IMPL_LAUNCH(domain, name)
/* Later, on any thread: the kernel's start and end in nanoseconds, on the device's own clock. */
#define RANGEMARK_FINISH(launch, start_ns, end_ns) RANGEMARK_IMPL_FINISH(launch, start_ns, end_ns)

/* ================================================================================================
 * The implementation. First what every platform shares, then the markers that vanish, then the
 * live ones: the inline part, the switch, joining a collector, and the vendors without one.
 * ============================================================================================== */

#include <stddef.h>
#include <stdint.h>

struct rangemark_impl_domain;

/* All-zero is a range that did not begin. */
typedef struct rangemark_range {
  uint64_t impl_token;
  struct rangemark_impl_domain *impl_domain;
} rangemark_range;

/* All-zero is a range that did not start. */
typedef struct rangemark_handle {
  uint64_t impl_token;
  struct rangemark_impl_domain *impl_domain;
  uint64_t impl_roctx, impl_nvtx;
} rangemark_handle;

/* All-zero is a kernel that was not noted. */
typedef struct rangemark_launch {
  uint64_t impl_ticket;
  void (*impl_finish)(uint64_t ticket, const uint64_t *times);
} rangemark_launch;

/* All-zero is a context that changes nothing. rangemark_api.h has the name too. */
struct rangemark_context {
  const void *impl_path;
  struct rangemark_impl_domain *impl_domain;
};
#ifndef RANGEMARK_API_H
typedef struct rangemark_context rangemark_context;
#endif

#ifdef __cplusplus
#define RANGEMARK_IMPL_C extern "C"
#define RANGEMARK_IMPL_C_OPEN extern "C" {
#define RANGEMARK_IMPL_C_CLOSE }
#define RANGEMARK_IMPL_CAST(type, value) static_cast<type>(value)
#define RANGEMARK_IMPL_NULL nullptr
#else
#define RANGEMARK_IMPL_C extern
#define RANGEMARK_IMPL_C_OPEN
#define RANGEMARK_IMPL_C_CLOSE
#define RANGEMARK_IMPL_CAST(type, value) ((type)(value))
#define RANGEMARK_IMPL_NULL NULL
#endif

#if defined(_WIN32) || defined(__CYGWIN__)
#define RANGEMARK_IMPL_EXPORT __declspec(dllexport)
#elif defined(__GNUC__)
#define RANGEMARK_IMPL_EXPORT __attribute__((__visibility__("default")))
#else
#define RANGEMARK_IMPL_EXPORT
#endif

/* How a domain is defined: once, or in every file that includes a header-only library. */
#define RANGEMARK_IMPL_ONCE_
#define RANGEMARK_IMPL_EXPORT_ONCE_ RANGEMARK_IMPL_EXPORT
#if defined(_MSC_VER) || (defined(_WIN32) && defined(__cplusplus))
#define RANGEMARK_IMPL_WEAK_ __inline
#else
#define RANGEMARK_IMPL_WEAK_ __attribute__((__weak__))
#endif
#if defined(_MSC_VER) || defined(__cplusplus) || !(defined(_WIN32) || defined(__CYGWIN__))
#define RANGEMARK_IMPL_EXPORT_WEAK_ RANGEMARK_IMPL_EXPORT
#else
#define RANGEMARK_IMPL_EXPORT_WEAK_ /* MinGW cannot export a weak function. */
#endif

/* Takes the semicolon after a macro at file scope. */
#define RANGEMARK_IMPL_SEMICOLON struct rangemark_impl_domain

#define RANGEMARK_IMPL_DECLARE_TOGGLES(d, linkage)                               \
  RANGEMARK_IMPL_C RANGEMARK_IMPL_EXPORT_##linkage void d##_enable_roctx(void);  \
  RANGEMARK_IMPL_C RANGEMARK_IMPL_EXPORT_##linkage void d##_disable_roctx(void); \
  RANGEMARK_IMPL_C RANGEMARK_IMPL_EXPORT_##linkage int d##_state_roctx(void);

#define RANGEMARK_IMPL_DEFINE_TOGGLES(d, linkage, enable, disable, state)                          \
  RANGEMARK_IMPL_C_OPEN                                                                            \
  RANGEMARK_IMPL_EXPORT_##linkage RANGEMARK_IMPL_##linkage void d##_enable_roctx(void) { enable; } \
  RANGEMARK_IMPL_EXPORT_##linkage RANGEMARK_IMPL_##linkage void d##_disable_roctx(void) {          \
    disable;                                                                                       \
  }                                                                                                \
  RANGEMARK_IMPL_EXPORT_##linkage RANGEMARK_IMPL_##linkage int d##_state_roctx(void) {             \
    return state;                                                                                  \
  }                                                                                                \
  RANGEMARK_IMPL_C_CLOSE

#if defined(RANGEMARK_OFF) || defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__) || \
    defined(__SYCL_DEVICE_ONLY__) || !defined(__linux__) || !defined(__GNUC__) ||          \
    !defined(__LP64__) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__

/* ---- Markers that vanish. Their arguments still count as used. ---- */

#ifdef __cplusplus
#define RANGEMARK_IMPL_NONE(type) type()
#define RANGEMARK_IMPL_USE(value) static_cast<void>(false && (static_cast<void>(value), false))
#else
#define RANGEMARK_IMPL_NONE(type) ((type){0})
#define RANGEMARK_IMPL_USE(value) ((void)(0 && ((void)(value), 0)))
#endif

/* Never defined: it is only measured. */
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
__attribute__((host, device))
#endif
int rangemark_impl_arguments(const char *format, ...);

#define RANGEMARK_IMPL_DECLARE(d)          \
  RANGEMARK_IMPL_DECLARE_TOGGLES(d, ONCE_) \
  RANGEMARK_IMPL_SEMICOLON
#define RANGEMARK_IMPL_DEFINE(d, variable, flags, color, category, linkage) \
  RANGEMARK_IMPL_DECLARE_TOGGLES(d, linkage)                                \
  RANGEMARK_IMPL_DEFINE_TOGGLES(d, linkage, , , 0)                          \
  RANGEMARK_IMPL_SEMICOLON

#define RANGEMARK_IMPL_FORM(name) 0
#define RANGEMARK_IMPL_STYLE(color, category) (RANGEMARK_IMPL_USE(color), (category))
#define RANGEMARK_IMPL_SCOPE(range) RANGEMARK_IMPL_USE(range)
#define RANGEMARK_IMPL_BEGIN(d, level, name, form, style)                          \
  (RANGEMARK_IMPL_USE(level), RANGEMARK_IMPL_USE(name), RANGEMARK_IMPL_USE(style), \
   RANGEMARK_IMPL_NONE(rangemark_range))
#define RANGEMARK_IMPL_BEGINF(d, ...) sizeof(rangemark_impl_arguments(__VA_ARGS__))
#define RANGEMARK_IMPL_BEGIN_METHOD(d) 0
#define RANGEMARK_IMPL_END(range) RANGEMARK_IMPL_CAST(void, range)
#define RANGEMARK_IMPL_PUSH(d, name, style) (RANGEMARK_IMPL_USE(name), RANGEMARK_IMPL_USE(style))
#define RANGEMARK_IMPL_POP(d) RANGEMARK_IMPL_CAST(void, 0)
#define RANGEMARK_IMPL_START(d, name) \
  (RANGEMARK_IMPL_USE(name), RANGEMARK_IMPL_NONE(rangemark_handle))
#define RANGEMARK_IMPL_STOP(handle) RANGEMARK_IMPL_CAST(void, handle)
#define RANGEMARK_IMPL_LAUNCH(d, name) \
  (RANGEMARK_IMPL_USE(name), RANGEMARK_IMPL_NONE(rangemark_launch))
#define RANGEMARK_IMPL_FINISH(launch, start, end) \
  (RANGEMARK_IMPL_CAST(void, launch), RANGEMARK_IMPL_USE(start), RANGEMARK_IMPL_USE(end))
#define RANGEMARK_IMPL_CONTEXT(d) RANGEMARK_IMPL_NONE(rangemark_context)
#define RANGEMARK_IMPL_ENTER(context) (context)
#define RANGEMARK_IMPL_MARK(d, name) RANGEMARK_IMPL_USE(name)
#define RANGEMARK_IMPL_FIELD(d, key, value) (RANGEMARK_IMPL_USE(key), RANGEMARK_IMPL_USE(value))

#else

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The code below is C, whatever warnings a C++ project has chosen. */
#if defined(__cplusplus) && !defined(__NVCC__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"
#pragma GCC diagnostic ignored "-Wzero-as-null-pointer-constant"
#endif

/* ---- What libraries of every release and language share. Each only grows at its end. ---- */

struct rangemark_impl_text {
  const char *start;
  size_t length;
};

enum {
  RANGEMARK_IMPL_UNSIGNED,
  RANGEMARK_IMPL_SIGNED,
  RANGEMARK_IMPL_FLOAT,
  RANGEMARK_IMPL_TEXT = 4
};

struct rangemark_impl_field {
  struct rangemark_impl_text key;
  uint32_t kind;
  uint64_t bits;
  struct rangemark_impl_text text;
};

struct rangemark_impl_event {
  size_t size;
  const void *site;
  struct rangemark_impl_text name;
  const struct rangemark_impl_field *fields;
  size_t field_count;
  uint32_t color, category;
  struct rangemark_impl_text file;
  uint32_t line;
};

/* The collector. Every table has the functions up to `mark`. Its tokens are odd. */
struct rangemark_impl_table {
  size_t size;
  const void *(*site)(struct rangemark_impl_text domain, struct rangemark_impl_text name,
                      uint32_t flags);
  uint64_t (*begin)(const void *site);
  uint64_t (*begin_with)(const struct rangemark_impl_event *event);
  void (*end)(uint64_t token);
  uint64_t (*push)(const void *site);
  void (*keep)(uint64_t token);
  void (*pop)(const void *site);
  uint64_t (*start)(const struct rangemark_impl_event *event);
  void (*stop)(uint64_t handle);
  void (*mark)(const struct rangemark_impl_event *event);
  void (*field)(uint64_t token, const struct rangemark_impl_field *field);
  void (*count_dropped)(void);
  void (*resume)(void);
  const void *(*path)(void);
  uint64_t (*enter)(const void *path);
  void (*unused[5])(void);
  unsigned char (*is_in_marker)(void);
  void (*text)(void);
  uint64_t (*launch)(const struct rangemark_impl_event *event);
  void (*finish)(uint64_t ticket, const uint64_t *times);
  uint64_t (*window)(void);
  uint64_t (*window_for)(struct rangemark_impl_text domain);
};

/* A switch's low byte is the highest level that is on, and switches of one name are kept equal in
 * it. Off has three forms, which decide what a push costs. 0: never on, so pushes are not counted;
 * they lie outside any push that is delivered later. UNPUSHED: the same, with no push so far.
 * DISABLED: off by a call, so pushes are counted.
 *
 * Above a low byte of UNREAD there may be, in the third byte, the switch's own level; in the
 * fourth, its level during a window; and in the high half that window's mark, or else the process's
 * pid, which says to look for one. */
enum {
  RANGEMARK_IMPL_MAX_LEVEL = 254,
  RANGEMARK_IMPL_UNREAD = 255,
  RANGEMARK_IMPL_DISABLED = 256,
  RANGEMARK_IMPL_UNPUSHED = 512
};

struct rangemark_impl_switch {
  uint64_t level;
  struct rangemark_impl_text name;
  struct rangemark_impl_switch *next;
};

enum {
  RANGEMARK_IMPL_ASKED = 1,
  RANGEMARK_IMPL_TAKEN,
  RANGEMARK_IMPL_REFUSED = 4,
  RANGEMARK_IMPL_NO_LIBRARY = -3
};

/* What `rangemark attach` writes. Its text starts with the path of librangemark.so. */
struct rangemark_impl_request {
  size_t state, answer, pid, until, level;
  char text[2000];
};

/* What an ELF note points at, so that the libraries in a process find each other. */
struct rangemark_impl_slot {
  size_t size;
  const struct rangemark_impl_table *table;
  /* The collector that this library could start. */
  const struct rangemark_impl_table *offered;
  struct rangemark_impl_switch *switches;
  uint64_t has_hinted;
  struct rangemark_impl_request request;
};

/* ---- The inline part ---- */

enum { RANGEMARK_IMPL_MAX_DEPTH = 4096 };

/* One thread's pushes, with a bit for each that was delivered. */
struct rangemark_impl_pushes {
  uint32_t depth;
  /* Those up to this depth came before there was a collector. */
  uint32_t direct;
  uint64_t delivered[RANGEMARK_IMPL_MAX_DEPTH / 64];
};

/* The forms of a name: one that may change, and one that lasts. A marker adds twice its line. */
enum { RANGEMARK_IMPL_CHANGING, RANGEMARK_IMPL_LITERAL };
#define RANGEMARK_IMPL_HERE(form) (form) + 2 * __LINE__, __FILE__

/* Markers call through this, so only the file that defines a domain compiles the rest. */
struct rangemark_impl_calls {
  uint64_t (*read_switch)(struct rangemark_impl_domain *);
  uint64_t (*begin)(struct rangemark_impl_domain *, const char *, int form, const char *file,
                    uint64_t style);
  uint64_t (*begin_method)(struct rangemark_impl_domain *, const char *signature,
                           const char *function, int form, const char *file);
  __attribute__((__format__(__printf__, 4, 5)))
  uint64_t (*begin_formatted)(struct rangemark_impl_domain *, int form, const char *file,
                              const char *, ...);
  void (*end)(struct rangemark_impl_domain *, uint64_t token);
  void (*push)(struct rangemark_impl_domain *, const char *, int form, const char *file,
               uint64_t style);
  void (*skip_push)(struct rangemark_impl_domain *);
  void (*pop)(struct rangemark_impl_domain *);
  rangemark_handle (*start)(struct rangemark_impl_domain *, const char *, int form,
                            const char *file);
  void (*stop)(rangemark_handle);
  void (*mark)(struct rangemark_impl_domain *, const char *, int form);
  /* Above its low byte, `kind` has the key's length, if that is known. */
  void (*field)(struct rangemark_impl_domain *, const char *key, uint32_t kind, uint64_t bits,
                const char *text);
  rangemark_launch (*launch)(struct rangemark_impl_domain *, const char *, int form);
  const void *(*path)(struct rangemark_impl_domain *);
};

struct rangemark_impl_domain {
  struct rangemark_impl_slot slot;
  struct rangemark_impl_switch state;
  struct rangemark_impl_calls calls;
  const char *variable;
  uint32_t flags;
  uint64_t style;
  /* Filled at first use. */
  uint32_t has_looked, has_warned, has_uncounted_pushes, nvtx_claim;
  const void *unnamed_site;
  void *nvtx;
};

#define RANGEMARK_IMPL_HIDDEN __attribute__((__visibility__("hidden")))
#define RANGEMARK_IMPL_LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define RANGEMARK_IMPL_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define RANGEMARK_IMPL_REPLACE(place, expected, value) \
  __atomic_compare_exchange_n(&(place), &(expected), value, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)
#define RANGEMARK_IMPL_JOIN_AGAIN(a, b) a##b
#define RANGEMARK_IMPL_JOIN(a, b) RANGEMARK_IMPL_JOIN_AGAIN(a, b)

/* The host pass of a GPU compiler also reads the bodies of device functions. */
#if defined(__CUDACC__) || defined(__CUDA__) || defined(__HIP__)
#define RANGEMARK_IMPL_ANYWHERE __attribute__((host)) __attribute__((device))
#else
#define RANGEMARK_IMPL_ANYWHERE
#endif

/* In C++ the linker keeps one copy of each function. The namespace's number, like the one in a
 * domain's symbol, changes with the layout of a domain, so that two releases do not mix. */
#ifdef __cplusplus
#define RANGEMARK_IMPL_INLINE \
  RANGEMARK_IMPL_ANYWHERE RANGEMARK_IMPL_HIDDEN __attribute__((__always_inline__)) inline
#define RANGEMARK_IMPL_FUNCTION RANGEMARK_IMPL_HIDDEN inline
#define RANGEMARK_IMPL_RARE RANGEMARK_IMPL_HIDDEN __attribute__((__noinline__)) inline
inline namespace rangemark_impl_2 {
#else
/* Not `static`, which a C99 `inline` function may not call. */
#define RANGEMARK_IMPL_INLINE extern __inline__ __attribute__((__always_inline__, __gnu_inline__))
#define RANGEMARK_IMPL_FUNCTION static __inline__ __attribute__((__unused__))
#define RANGEMARK_IMPL_RARE static __attribute__((__noinline__, __unused__))
#endif

#define RANGEMARK_IMPL_RARELY(condition) __builtin_expect(condition, 0)

/* ---- A rare call that costs the code around it nothing ----
 *
 * An ordinary call needs a frame, and has the compiler move a function's arguments into registers
 * that its prologue has to push. Here a trampoline sees to both, only when it is called.
 *
 * gcc can be told that the call changes AVX-512's registers only if the whole file may use them. So
 * a function that gets AVX2 from an attribute has the trampoline save them, and a file that has
 * AVX2 and no more makes ordinary calls. */

#ifdef __has_feature
#if __has_feature(memory_sanitizer)
#define RANGEMARK_IMPL_ORDINARY_CALLS
#endif
#endif
#if !defined(__x86_64__) || !defined(__SSE2__) || !defined(__GCC_ASM_FLAG_OUTPUTS__) ||   \
    defined(__APX_F__) || defined(__CUDACC__) || defined(__CUDA__) || defined(__HIP__) || \
    defined(__NVCOMPILER) || defined(__INTEL_COMPILER) || defined(__clang_analyzer__) ||  \
    (!defined(__clang__) && defined(__AVX2__) && !defined(__AVX512F__))
#define RANGEMARK_IMPL_ORDINARY_CALLS
#endif

#ifdef RANGEMARK_IMPL_ORDINARY_CALLS
#define RANGEMARK_IMPL_CALL(d, function, arguments, a, b, c, e) (d)->calls.function arguments
#else
#define RANGEMARK_IMPL_CALL(d, function, arguments, a, b, c, e) \
  rangemark_impl_call(d, offsetof(struct rangemark_impl_domain, calls.function), a, b, c, e)

/* clang-format off */
#if defined(__clang__) || defined(__AVX512F__)
#define RANGEMARK_IMPL_LEVEL "f"
#define RANGEMARK_IMPL_UPPER_REGISTERS                                                            \
  "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25",       \
  "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2", "k3", "k4", "k5", "k6", \
  "k7",
#else
/* gcc writes "i" in a function that has AVX2, and else "f". */
#define RANGEMARK_IMPL_LEVEL "%~"
#define RANGEMARK_IMPL_UPPER_REGISTERS
#endif

/* Calls the function at `offset` in the domain, with the domain and the other four. */
RANGEMARK_IMPL_INLINE uint64_t rangemark_impl_call(struct rangemark_impl_domain *d, size_t offset,
                                                   uint64_t a, uint64_t b, uint64_t c, uint64_t e) {
  register uint64_t first __asm__("r10") = a;
  register uint64_t third __asm__("r11") = c;
  uint64_t result;
  /* It steps over the red zone, and 0x6A pushes the byte that follows. It steps back itself: after
   * a `ret 160`, valgrind would take the red zone for undefined. */
  __asm__ __volatile__("{lea %3, %0|lea %0, %3}\n\t{lea -128(%%rsp), %%rsp|lea rsp, [rsp - 128]}\n\t"
                       "{pushq|push} %6\n\t{pushq|push} %5\n\t{pushq|push} %4\n\t"
                       ".byte 0x6A\n\t.ascii \"" RANGEMARK_IMPL_LEVEL "\"\n\t"
                       "call rangemark_impl_2_trampoline\n\t"
                       "{lea 160(%%rsp), %%rsp|lea rsp, [rsp + 160]}"
                       : "=&a"(result), "+r"(first), "+r"(third)
                       : "m"(d->slot.size), "Se"(offset), "de"(b), "ce"(e)
                       : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                         "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
                         RANGEMARK_IMPL_UPPER_REGISTERS "st", "st(1)", "st(2)", "st(3)", "st(4)",
                         "st(5)", "st(6)", "st(7)", "cc", "memory");
  return result;
}
#endif

/* Each domain defines it, and the linker keeps one. It is in bytes, which mean the same under
 * -masm=intel. Its frame takes in the 160 bytes that its caller has put on the stack. */
#ifdef __x86_64__
#define RANGEMARK_IMPL_TRAMPOLINE                                                                 \
  ".ifndef rangemark_impl_2_has_trampoline\n.set rangemark_impl_2_has_trampoline, 1\n"            \
  ".pushsection .text.rangemark_impl_2_trampoline, \"axG\", %progbits,"                           \
  " rangemark_impl_2_trampoline, comdat\n"                                                        \
  ".weak rangemark_impl_2_trampoline\n.hidden rangemark_impl_2_trampoline\n"                      \
  ".type rangemark_impl_2_trampoline, %function\n.balign 16\nrangemark_impl_2_trampoline:\n"      \
  ".cfi_startproc\n.cfi_def_cfa_offset 168\n.cfi_offset 16, -168\n"                               \
  ".byte 0x55\n.cfi_def_cfa_offset 176\n.cfi_offset 6, -176\n" /* push rbp */                     \
  ".byte 0x48,0x89,0xE5\n.cfi_def_cfa_register 6\n"            /* mov rbp, rsp */                 \
  ".byte 0x57,0x56,0x52,0x51,0x41,0x50,0x41,0x51\n"            /* push rdi, rsi, rdx, rcx, r8, r9 */ \
  ".byte 0x48,0x89,0xC7\n"                                     /* mov rdi, rax */                 \
  ".byte 0x80,0x7D,0x10,0x69,0x74,0x2D\n"                      /* if the level is "i", save */    \
  ".byte 0x48,0x83,0xE4,0xF0\n"                                /* and rsp, -16 */                 \
  ".byte 0x4C,0x89,0xD6,0x48,0x8B,0x55,0x20\n"                 /* rsi = r10, rdx = [rbp + 32] */  \
  ".byte 0x4C,0x89,0xD9,0x4C,0x8B,0x45,0x28\n"                 /* rcx = r11, r8 = [rbp + 40] */   \
  ".byte 0x48,0x8B,0x45,0x18,0xFF,0x14,0x07\n"                 /* call [rdi + [rbp + 24]] */      \
  ".byte 0x80,0x7D,0x10,0x69,0x74,0x35\n"                      /* if it is "i", restore */        \
  ".byte 0x48,0x8D,0x65,0xD0\n"                                /* lea rsp, [rbp - 48] */          \
  ".byte 0x41,0x59,0x41,0x58,0x59,0x5A,0x5E,0x5F,0x5D\n"       /* pop them all */                 \
  ".cfi_def_cfa 7, 168\n.byte 0xC3\n"                          /* ret */                          \
  ".cfi_def_cfa 6, 176\n"                                      /* To save: */                     \
  ".byte 0x48,0x81,0xEC,0x80,0x0A,0,0,0x48,0x83,0xE4,0xC0\n"   /*   make room for the state, */   \
  ".byte 0x31,0xD2,0xB9,8,0,0,0\n"                             /*   clear its header, */          \
  ".byte 0x48,0x89,0x94,0xCC,0xF8,1,0,0,0xE2,0xF6\n"                                              \
  ".byte 0xB8,0xA0,0,0,0,0x0F,0xAE,0x24,0x24,0xEB,0xAC\n"      /*   xsave masks and zmm16-31 */   \
  ".byte 0x48,0x89,0xC6,0x31,0xD2,0xB8,0xA0,0,0,0\n"           /* To restore: keep rax, */        \
  ".byte 0x0F,0xAE,0x2C,0x24,0x48,0x89,0xF0,0xEB,0xB8\n"       /*   and xrstor */                 \
  ".cfi_endproc\n.size rangemark_impl_2_trampoline, . - rangemark_impl_2_trampoline\n"            \
  ".popsection\n.endif\n"
#else
#define RANGEMARK_IMPL_TRAMPOLINE ""
#endif
/* clang-format on */

RANGEMARK_IMPL_INLINE int rangemark_impl_is_on(struct rangemark_impl_domain *d, uint64_t level) {
  uint64_t highest;
#if !defined(RANGEMARK_IMPL_ORDINARY_CALLS) && !defined(__clang__) && !defined(__cplusplus)
  /* gcc does not compare an atomic in memory. */
  int is_open;
  __asm__ __volatile__("{cmpb $0, %1|cmp %1, 0}"
                       : "=@ccne"(is_open)
                       : "m"(*(const unsigned char *)&d->state.level));
  if (!RANGEMARK_IMPL_RARELY(is_open)) return 0;
  highest = __atomic_load_n(&d->state.level, __ATOMIC_RELAXED) & 255;
  if (highest < level) return 0;
#else
  highest = __atomic_load_n(&d->state.level, __ATOMIC_RELAXED) & 255;
  if (!RANGEMARK_IMPL_RARELY(highest >= level)) return 0;
#endif
  return highest != RANGEMARK_IMPL_UNREAD ||
         RANGEMARK_IMPL_CALL(d, read_switch, (d), 0, 0, 0, 0) >= level;
}

RANGEMARK_IMPL_INLINE rangemark_range rangemark_impl_range(struct rangemark_impl_domain *d,
                                                           uint64_t token) {
  rangemark_range range;
  range.impl_token = token;
  range.impl_domain = d;
  return range;
}

RANGEMARK_IMPL_INLINE uint64_t rangemark_impl_call_begin(struct rangemark_impl_domain *d,
                                                         const char *text, int form,
                                                         const char *file, uint64_t style) {
  return RANGEMARK_IMPL_CALL(d, begin, (d, text, form, file, style), (uintptr_t)text,
                             (uint64_t)form, (uintptr_t)file, style);
}

RANGEMARK_IMPL_INLINE uint64_t rangemark_impl_call_begin_method(struct rangemark_impl_domain *d,
                                                                const char *signature,
                                                                const char *function, int form,
                                                                const char *file) {
  return RANGEMARK_IMPL_CALL(d, begin_method, (d, signature, function, form, file),
                             (uintptr_t)signature, (uintptr_t)function, (uint64_t)form,
                             (uintptr_t)file);
}

RANGEMARK_IMPL_INLINE void rangemark_impl_call_push(struct rangemark_impl_domain *d,
                                                    const char *text, int form, const char *file,
                                                    uint64_t style) {
  (void)RANGEMARK_IMPL_CALL(d, push, (d, text, form, file, style), (uintptr_t)text, (uint64_t)form,
                            (uintptr_t)file, style);
}

RANGEMARK_IMPL_INLINE void rangemark_impl_call_skip_push(struct rangemark_impl_domain *d) {
  (void)RANGEMARK_IMPL_CALL(d, skip_push, (d), 0, 0, 0, 0);
}

RANGEMARK_IMPL_INLINE void rangemark_impl_call_pop(struct rangemark_impl_domain *d) {
  (void)RANGEMARK_IMPL_CALL(d, pop, (d), 0, 0, 0, 0);
}

RANGEMARK_IMPL_INLINE void rangemark_impl_call_mark(struct rangemark_impl_domain *d,
                                                    const char *text, int form) {
  (void)RANGEMARK_IMPL_CALL(d, mark, (d, text, form), (uintptr_t)text, (uint64_t)form, 0, 0);
}

RANGEMARK_IMPL_INLINE void rangemark_impl_call_end(struct rangemark_impl_domain *d,
                                                   uint64_t token) {
  (void)RANGEMARK_IMPL_CALL(d, end, (d, token), token, 0, 0, 0);
}

RANGEMARK_IMPL_INLINE void rangemark_impl_end(rangemark_range range) {
  if (RANGEMARK_IMPL_RARELY(range.impl_token != 0))
    rangemark_impl_call_end(range.impl_domain, range.impl_token);
}

RANGEMARK_IMPL_INLINE int rangemark_impl_counts_pushes(struct rangemark_impl_domain *d) {
#if !defined(RANGEMARK_IMPL_ORDINARY_CALLS) && !defined(__clang__)
  int counts;
  __asm__ __volatile__("{cmpq $0, %1|cmp %1, 0}" : "=@ccne"(counts) : "m"(d->state.level));
  return counts;
#else
  return __atomic_load_n(&d->state.level, __ATOMIC_RELAXED) != 0;
#endif
}

RANGEMARK_IMPL_INLINE rangemark_handle rangemark_impl_not_started(void) {
  rangemark_handle handle = {0, NULL, 0, 0};
  return handle;
}

RANGEMARK_IMPL_INLINE void rangemark_impl_stop(rangemark_handle handle) {
  if (RANGEMARK_IMPL_RARELY(handle.impl_token != 0)) handle.impl_domain->calls.stop(handle);
}

RANGEMARK_IMPL_INLINE rangemark_launch rangemark_impl_not_launched(void) {
  rangemark_launch launch = {0, NULL};
  return launch;
}

RANGEMARK_IMPL_INLINE void rangemark_impl_finish(rangemark_launch launch, uint64_t start,
                                                 uint64_t end) {
  const uint64_t times[2] = {start, end};
  launch.impl_finish(launch.impl_ticket, times);
}

RANGEMARK_IMPL_INLINE rangemark_context rangemark_impl_context(struct rangemark_impl_domain *d) {
  rangemark_context context;
  context.impl_path = rangemark_impl_is_on(d, 1) ? d->calls.path(d) : NULL;
  context.impl_domain = d;
  return context;
}

RANGEMARK_IMPL_INLINE rangemark_range rangemark_impl_enter(rangemark_context context) {
  struct rangemark_impl_domain *d = context.impl_domain;
  return rangemark_impl_range(d, RANGEMARK_IMPL_RARELY(context.impl_path != NULL)
                                     ? d->slot.table->enter(context.impl_path)
                                     : 0);
}

RANGEMARK_IMPL_INLINE void rangemark_impl_give(struct rangemark_impl_domain *d, const char *key,
                                               uint32_t kind, uint64_t bits, const char *text) {
#ifndef __NVCC__
  if (key && __builtin_constant_p(__builtin_strlen(key)))
    kind |= (uint32_t)__builtin_strlen(key) << 8;
#endif
  (void)RANGEMARK_IMPL_CALL(d, field, (d, key, kind, bits, text), (uintptr_t)key, kind, bits,
                            (uintptr_t)text);
}

RANGEMARK_IMPL_INLINE void rangemark_impl_set_float(struct rangemark_impl_domain *d,
                                                    const char *key, double value) {
  uint64_t bits;
  __builtin_memcpy(&bits, &value, sizeof bits);
  rangemark_impl_give(d, key, RANGEMARK_IMPL_FLOAT, bits, NULL);
}

#ifdef __cplusplus

/* Not hidden, since it may be a member of a coroutine's frame. */
struct rangemark_impl_scope {
  rangemark_range range;
  RANGEMARK_IMPL_INLINE ~rangemark_impl_scope() { rangemark_impl_end(range); }
};

#define RANGEMARK_IMPL_SCOPE(range) \
  const rangemark_impl_scope RANGEMARK_IMPL_JOIN(rangemark_impl_scope_, __COUNTER__) = {range}

#define RANGEMARK_IMPL_SETTER(type, body)                                                  \
  RANGEMARK_IMPL_INLINE void rangemark_impl_set(rangemark_impl_domain *d, const char *key, \
                                                type value) {                              \
    body;                                                                                  \
  }
RANGEMARK_IMPL_SETTER(float, rangemark_impl_set_float(d, key, (double)value))
RANGEMARK_IMPL_SETTER(double, rangemark_impl_set_float(d, key, value))
RANGEMARK_IMPL_SETTER(long double, rangemark_impl_set_float(d, key, (double)value))
RANGEMARK_IMPL_SETTER(const char *, rangemark_impl_give(d, key, RANGEMARK_IMPL_TEXT, 0, value))
RANGEMARK_IMPL_SETTER(char *, rangemark_impl_give(d, key, RANGEMARK_IMPL_TEXT, 0, value))
template <typename Integer>
RANGEMARK_IMPL_SETTER(Integer, rangemark_impl_give(d, key,
                                                   value > Integer() ? RANGEMARK_IMPL_UNSIGNED
                                                                     : RANGEMARK_IMPL_SIGNED,
                                                   static_cast<uint64_t>(value), nullptr))

#define RANGEMARK_IMPL_FIELD(d, key, value) \
  (RANGEMARK_IMPL_IS_ON(d, 1) ? rangemark_impl_set(RANGEMARK_IMPL_DOMAIN(d), key, value) : void())

#define RANGEMARK_IMPL_BEGIN_METHOD(d)                                                 \
  RANGEMARK_IMPL_RANGE(d, 1,                                                           \
                       rangemark_impl_call_begin_method(RANGEMARK_IMPL_DOMAIN(d),      \
                                                        __PRETTY_FUNCTION__, __func__, \
                                                        RANGEMARK_IMPL_HERE(0)))

#else

#ifdef __clang__

RANGEMARK_IMPL_INLINE void rangemark_impl_end_scope(const rangemark_range *range) {
  rangemark_impl_end(*range);
}

#define RANGEMARK_IMPL_SCOPE(range)                                                           \
  __extension__ const rangemark_range RANGEMARK_IMPL_JOIN(rangemark_impl_scope_, __COUNTER__) \
      __attribute__((__cleanup__(rangemark_impl_end_scope), __unused__)) = range

#else

/* gcc lets a goto or a switch pass a scope's start, and still runs its end, on whatever the stack
 * held. So a scope that began is sealed, and its end breaks the seal. It is volatile because a
 * register could hold the sealed scope of a caller. */
struct rangemark_impl_scope {
  uint64_t token, seal;
  struct rangemark_impl_domain *domain;
};

#define RANGEMARK_IMPL_SEAL(token, domain) \
  ((token)*0x9E3779B97F4A7C15u ^ (uintptr_t)(domain) ^ 0x52414E47454D4152u)

RANGEMARK_IMPL_INLINE int rangemark_impl_open_scope(volatile struct rangemark_impl_scope *scope,
                                                    rangemark_range range) {
  scope->token = range.impl_token;
  if (RANGEMARK_IMPL_RARELY(range.impl_token != 0)) {
    scope->domain = range.impl_domain;
    scope->seal = RANGEMARK_IMPL_SEAL(range.impl_token, range.impl_domain);
  }
  return 0;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
RANGEMARK_IMPL_INLINE void rangemark_impl_end_scope(volatile struct rangemark_impl_scope *scope) {
  int is_live;
#if !defined(RANGEMARK_IMPL_ORDINARY_CALLS) && !defined(__clang__)
  __asm__ __volatile__("{cmpq $0, %1|cmp %1, 0}" : "=@ccne"(is_live) : "m"(scope->token));
#else
  is_live = scope->token != 0;
#endif
  if (RANGEMARK_IMPL_RARELY(is_live)) {
    uint64_t token = scope->token;
    struct rangemark_impl_domain *d = scope->domain;
    if (scope->seal != RANGEMARK_IMPL_SEAL(token, d)) return;
    scope->seal = 0;
    rangemark_impl_call_end(d, token);
  }
}
#pragma GCC diagnostic pop

#define RANGEMARK_IMPL_SCOPE(range) \
  RANGEMARK_IMPL_SCOPE_NAMED(RANGEMARK_IMPL_JOIN(rangemark_impl_scope_, __COUNTER__), range)
#define RANGEMARK_IMPL_SCOPE_NAMED(name, range)                              \
  volatile struct rangemark_impl_scope name                                  \
      __attribute__((__cleanup__(rangemark_impl_end_scope)));                \
  const int RANGEMARK_IMPL_JOIN(name, _opened) __attribute__((__unused__)) = \
      rangemark_impl_open_scope(&name, range)

#endif

/* C99 has no overloads. Each branch of a choice has to compile, whatever the value's type. */
#define RANGEMARK_IMPL_IS_FLOAT(value) \
  (__builtin_classify_type(value) == __builtin_classify_type(0.0))
#define RANGEMARK_IMPL_IS_TEXT(value) \
  (__builtin_classify_type((value) + 0) == __builtin_classify_type((char *)0))
#define RANGEMARK_IMPL_FIELD(d, key, value)                                                      \
  (RANGEMARK_IMPL_IS_ON(d, 1) ? __extension__({                                                  \
    struct rangemark_impl_domain *rangemark_impl_d = RANGEMARK_IMPL_DOMAIN(d);                   \
    __typeof__((value) + 0) rangemark_impl_v = (value);                                          \
    __builtin_choose_expr(                                                                       \
        RANGEMARK_IMPL_IS_FLOAT(rangemark_impl_v),                                               \
        rangemark_impl_set_float(                                                                \
            rangemark_impl_d, key,                                                               \
            (double)__builtin_choose_expr(RANGEMARK_IMPL_IS_FLOAT(rangemark_impl_v),             \
                                          rangemark_impl_v, 0)),                                 \
        rangemark_impl_give(rangemark_impl_d, key,                                               \
                            RANGEMARK_IMPL_IS_TEXT(rangemark_impl_v) ? RANGEMARK_IMPL_TEXT       \
                            : __builtin_choose_expr(RANGEMARK_IMPL_IS_TEXT(rangemark_impl_v), 0, \
                                                    rangemark_impl_v) > 0                        \
                                ? RANGEMARK_IMPL_UNSIGNED                                        \
                                : RANGEMARK_IMPL_SIGNED,                                         \
                            (uint64_t)rangemark_impl_v,                                          \
                            __builtin_choose_expr(RANGEMARK_IMPL_IS_TEXT(rangemark_impl_v),      \
                                                  rangemark_impl_v, NULL)));                     \
  })                                                                                             \
                              : (void)0)

#define RANGEMARK_IMPL_BEGIN_METHOD(d) \
  RANGEMARK_IMPL_BEGIN(d, 1, __func__, RANGEMARK_IMPL_LITERAL, 0)

#endif

#define RANGEMARK_IMPL_DOMAIN(d) (&rangemark_impl_2_domain_##d)
#define RANGEMARK_IMPL_COUNTS_PUSHES(d) \
  RANGEMARK_IMPL_RARELY(rangemark_impl_counts_pushes(RANGEMARK_IMPL_DOMAIN(d)))
#define RANGEMARK_IMPL_IS_ON(d, level) \
  rangemark_impl_is_on(RANGEMARK_IMPL_DOMAIN(d), RANGEMARK_IMPL_CAST(uint64_t, level))
#define RANGEMARK_IMPL_FORM(name) \
  (__builtin_constant_p(name) ? RANGEMARK_IMPL_LITERAL : RANGEMARK_IMPL_CHANGING)
#define RANGEMARK_IMPL_STYLE(color, category)        \
  ((RANGEMARK_IMPL_CAST(uint64_t, category) << 32) | \
   (RANGEMARK_IMPL_CAST(uint64_t, color) & 0xFFFFFFFFu))
#define RANGEMARK_IMPL_RANGE(d, level, call) \
  rangemark_impl_range(RANGEMARK_IMPL_DOMAIN(d), RANGEMARK_IMPL_IS_ON(d, level) ? (call) : 0)
#define RANGEMARK_IMPL_BEGIN(d, level, name, form, style) \
  RANGEMARK_IMPL_RANGE(                                   \
      d, level,                                           \
      rangemark_impl_call_begin(RANGEMARK_IMPL_DOMAIN(d), name, RANGEMARK_IMPL_HERE(form), style))
#define RANGEMARK_IMPL_BEGINF(d, ...)                                   \
  RANGEMARK_IMPL_RANGE(d, 1,                                            \
                       RANGEMARK_IMPL_DOMAIN(d)->calls.begin_formatted( \
                           RANGEMARK_IMPL_DOMAIN(d), RANGEMARK_IMPL_HERE(0), __VA_ARGS__))
#define RANGEMARK_IMPL_END(range) rangemark_impl_end(range)
#define RANGEMARK_IMPL_PUSH(d, name, style)                                              \
  (!RANGEMARK_IMPL_COUNTS_PUSHES(d) ? RANGEMARK_IMPL_CAST(void, 0)                       \
   : RANGEMARK_IMPL_IS_ON(d, 1)                                                          \
       ? rangemark_impl_call_push(RANGEMARK_IMPL_DOMAIN(d), name,                        \
                                  RANGEMARK_IMPL_HERE(RANGEMARK_IMPL_FORM(name)), style) \
       : rangemark_impl_call_skip_push(RANGEMARK_IMPL_DOMAIN(d)))
#define RANGEMARK_IMPL_POP(d)                                                          \
  (RANGEMARK_IMPL_COUNTS_PUSHES(d) ? rangemark_impl_call_pop(RANGEMARK_IMPL_DOMAIN(d)) \
                                   : RANGEMARK_IMPL_CAST(void, 0))
#define RANGEMARK_IMPL_START(d, name)                                                          \
  (RANGEMARK_IMPL_IS_ON(d, 1)                                                                  \
       ? RANGEMARK_IMPL_DOMAIN(d)->calls.start(RANGEMARK_IMPL_DOMAIN(d), name,                 \
                                               RANGEMARK_IMPL_HERE(RANGEMARK_IMPL_FORM(name))) \
       : rangemark_impl_not_started())
#define RANGEMARK_IMPL_STOP(handle) rangemark_impl_stop(handle)
#define RANGEMARK_IMPL_CONTEXT(d) rangemark_impl_context(RANGEMARK_IMPL_DOMAIN(d))
#define RANGEMARK_IMPL_ENTER(context) rangemark_impl_enter(context)
#define RANGEMARK_IMPL_LAUNCH(d, name)                                                         \
  (RANGEMARK_IMPL_IS_ON(d, 1) ? RANGEMARK_IMPL_DOMAIN(d)->calls.launch(                        \
                                    RANGEMARK_IMPL_DOMAIN(d), name, RANGEMARK_IMPL_FORM(name)) \
                              : rangemark_impl_not_launched())
#define RANGEMARK_IMPL_FINISH(launch, start, end)                                   \
  __extension__({                                                                   \
    const rangemark_launch rangemark_impl_l = (launch);                             \
    if (__builtin_expect(rangemark_impl_l.impl_ticket != 0, 0))                     \
      rangemark_impl_finish(rangemark_impl_l, RANGEMARK_IMPL_CAST(uint64_t, start), \
                            RANGEMARK_IMPL_CAST(uint64_t, end));                    \
  })
#define RANGEMARK_IMPL_MARK(d, name)                                                         \
  (RANGEMARK_IMPL_IS_ON(d, 1)                                                                \
       ? rangemark_impl_call_mark(RANGEMARK_IMPL_DOMAIN(d), name, RANGEMARK_IMPL_FORM(name)) \
       : RANGEMARK_IMPL_CAST(void, 0))

#define RANGEMARK_IMPL_DECLARE(d)          \
  RANGEMARK_IMPL_DECLARE_TOGGLES(d, ONCE_) \
  RANGEMARK_IMPL_C RANGEMARK_IMPL_HIDDEN struct rangemark_impl_domain rangemark_impl_2_domain_##d

/* A domain is its shared object's own, but its count of pushes is visible to the loader, so that a
 * header-only library may push in one shared object and pop in another. */
#define RANGEMARK_IMPL_DEFINE_PUSHES(d, linkage)                                                  \
  extern RANGEMARK_IMPL_EXPORT __thread struct rangemark_impl_pushes rangemark_impl_1_pushes_##d; \
  RANGEMARK_IMPL_##linkage __thread struct rangemark_impl_pushes rangemark_impl_1_pushes_##d = {  \
      0, 0, {0}};                                                                                 \
  RANGEMARK_IMPL_FUNCTION void rangemark_impl_2_push_##d(                                         \
      struct rangemark_impl_domain *impl_d, const char *impl_text, int impl_form,                 \
      const char *impl_file, uint64_t impl_style) {                                               \
    rangemark_impl_push(impl_d, impl_text, impl_form, impl_file, impl_style,                      \
                        rangemark_impl_once(&rangemark_impl_1_pushes_##d));                       \
  }                                                                                               \
  RANGEMARK_IMPL_FUNCTION void rangemark_impl_2_skip_##d(struct rangemark_impl_domain *impl_d) {  \
    rangemark_impl_skip_push(impl_d, rangemark_impl_once(&rangemark_impl_1_pushes_##d));          \
  }                                                                                               \
  RANGEMARK_IMPL_FUNCTION void rangemark_impl_2_pop_##d(struct rangemark_impl_domain *impl_d) {   \
    rangemark_impl_pop(impl_d, rangemark_impl_once(&rangemark_impl_1_pushes_##d));                \
  }

/* gcc's link-time optimiser does not see that the note uses the symbol. */
#if defined(__clang__) || defined(__NVCC__)
#define RANGEMARK_IMPL_KEPT __attribute__((__used__))
#else
#define RANGEMARK_IMPL_KEPT __attribute__((__used__, __externally_visible__))
#endif

/* clang-format off */
#define RANGEMARK_IMPL_DEFINE(d, variable, flags, color, category, linkage)                       \
  RANGEMARK_IMPL_DECLARE(d);                                                                      \
  RANGEMARK_IMPL_C_OPEN                                                                           \
  RANGEMARK_IMPL_DEFINE_PUSHES(d, linkage)                                                        \
  RANGEMARK_IMPL_##linkage RANGEMARK_IMPL_KEPT                                                    \
  struct rangemark_impl_domain rangemark_impl_2_domain_##d = {                                    \
      {sizeof(struct rangemark_impl_slot), RANGEMARK_IMPL_NULL, RANGEMARK_IMPL_NULL,              \
       RANGEMARK_IMPL_NULL, 0, {0, 0, 0, 0, 0, {0}}},                                             \
      {RANGEMARK_IMPL_UNREAD, {#d, sizeof(#d) - 1}, RANGEMARK_IMPL_NULL},                         \
      {rangemark_impl_read_switch, rangemark_impl_begin, rangemark_impl_begin_method,             \
       rangemark_impl_begin_formatted, rangemark_impl_end_now, rangemark_impl_2_push_##d,         \
       rangemark_impl_2_skip_##d, rangemark_impl_2_pop_##d, rangemark_impl_start,                 \
       rangemark_impl_stop_now, rangemark_impl_mark, rangemark_impl_set_field,                    \
       rangemark_impl_launch, rangemark_impl_path_here},                                          \
      variable, flags, RANGEMARK_IMPL_STYLE(color, category), 0, 0, 0, 0,                         \
      RANGEMARK_IMPL_NULL, RANGEMARK_IMPL_NULL};                                                  \
  RANGEMARK_IMPL_C_CLOSE                                                                          \
  __asm__(RANGEMARK_IMPL_TRAMPOLINE                                                               \
          ".pushsection .note.rangemark, \"a\", %note\n"                                          \
          ".balign 4\n.long 10, 4, 1\n.asciz \"rangemark\"\n"                                     \
          ".balign 4\n.long rangemark_impl_2_domain_" #d " - .\n"                                 \
          ".popsection");                                                                         \
  RANGEMARK_IMPL_DEFINE_TOGGLES(d, linkage, rangemark_impl_toggle(RANGEMARK_IMPL_DOMAIN(d), 1),   \
                                rangemark_impl_toggle(RANGEMARK_IMPL_DOMAIN(d), 0),               \
                                RANGEMARK_IMPL_IS_ON(d, 1))                                       \
  RANGEMARK_IMPL_SEMICOLON
/* clang-format on */

/* ---- The C library's part that strict standard modes hide, under names of our own ---- */

#define RANGEMARK_IMPL_ALIAS(symbol) __asm__(symbol) __attribute__((__visibility__("default")))

struct rangemark_impl_segment {
  uint32_t type, flags;
  uint64_t offset, address, physical_address, file_size, size, alignment;
};

struct rangemark_impl_object {
  uintptr_t base;
  const char *path;
  const struct rangemark_impl_segment *segments;
  uint16_t segment_count;
};

struct rangemark_impl_symbol_info {
  const char *path;
  void *base;
  const char *name;
  void *address;
};

struct rangemark_impl_signals {
  uint64_t bits[16];
};

int rangemark_impl_dl_iterate_phdr(int (*)(struct rangemark_impl_object *, size_t, void *), void *)
    RANGEMARK_IMPL_ALIAS("dl_iterate_phdr");
int rangemark_impl_dladdr(const void *, struct rangemark_impl_symbol_info *)
    RANGEMARK_IMPL_ALIAS("dladdr");
char *rangemark_impl_secure_getenv(const char *) RANGEMARK_IMPL_ALIAS("secure_getenv");
int rangemark_impl_poll(void *, unsigned long, int) RANGEMARK_IMPL_ALIAS("poll");
long rangemark_impl_write(int, const void *, size_t) RANGEMARK_IMPL_ALIAS("write");

int rangemark_impl_getpid(void) RANGEMARK_IMPL_ALIAS("getpid");
long rangemark_impl_time(long *) RANGEMARK_IMPL_ALIAS("time");
unsigned long rangemark_impl_getauxval(unsigned long) RANGEMARK_IMPL_ALIAS("getauxval");
void *rangemark_impl_mmap(void *, size_t, int, int, int, long) RANGEMARK_IMPL_ALIAS("mmap");
int rangemark_impl_munmap(void *, size_t) RANGEMARK_IMPL_ALIAS("munmap");
int rangemark_impl_sigprocmask(int, const struct rangemark_impl_signals *,
                               struct rangemark_impl_signals *) RANGEMARK_IMPL_ALIAS("sigprocmask");
int rangemark_impl_sigpending(struct rangemark_impl_signals *) RANGEMARK_IMPL_ALIAS("sigpending");
int rangemark_impl_sigtimedwait(const struct rangemark_impl_signals *, void *, const long *)
    RANGEMARK_IMPL_ALIAS("sigtimedwait");
#ifdef __GLIBC__
/* A fork during a walk of the loader's objects would leave the walk's lock held in the child. It
 * waits for this recursive lock of stdio's. A fork handler would not do: dlclose may unmap a
 * library while another thread is in one. */
void rangemark_impl_hold_forks(void) RANGEMARK_IMPL_ALIAS("_IO_list_lock");
void rangemark_impl_allow_forks(void) RANGEMARK_IMPL_ALIAS("_IO_list_unlock");
#else
#define rangemark_impl_hold_forks() (void)0
#define rangemark_impl_allow_forks() (void)0
#endif

#ifdef __mips__
enum { RANGEMARK_IMPL_BLOCK = 1, RANGEMARK_IMPL_SETMASK = 3, RANGEMARK_IMPL_SIGXFSZ = 31 };
#else
enum { RANGEMARK_IMPL_BLOCK = 0, RANGEMARK_IMPL_SETMASK = 2, RANGEMARK_IMPL_SIGXFSZ = 25 };
#endif

/* Writes to stderr. A closed pipe or a full log would raise a signal that ends the host. */
RANGEMARK_IMPL_FUNCTION void rangemark_impl_complain(const char *line, size_t length) {
  const uint64_t broken_pipe = (uint64_t)1 << (13 - 1),
                 too_large = (uint64_t)1 << (RANGEMARK_IMPL_SIGXFSZ - 1);
  const long at_once[2] = {0, 0};
  struct rangemark_impl_signals fatal = {{0}}, before, pending = {{0}};
  fatal.bits[0] = broken_pipe | too_large;
  (void)rangemark_impl_sigprocmask(RANGEMARK_IMPL_BLOCK, &fatal, &before);
  (void)rangemark_impl_sigpending(&pending);
  if (rangemark_impl_write(2, line, length) < 0) {
    fatal.bits[0] = (errno == EPIPE   ? broken_pipe
                     : errno == EFBIG ? too_large
                                      : 0) &
                    ~pending.bits[0];
    if (fatal.bits[0]) (void)rangemark_impl_sigtimedwait(&fatal, NULL, at_once);
  }
  (void)rangemark_impl_sigprocmask(RANGEMARK_IMPL_SETMASK, &before, NULL);
}

/* One line on stderr. */
__attribute__((__format__(__printf__, 1, 2))) RANGEMARK_IMPL_RARE void
rangemark_impl_say(const char *format, ...) {
  enum { prefix = sizeof "rangemark: " - 1 };
  char line[1024] = "rangemark: ";
  size_t length;
  int host_errno = errno;
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(line + prefix, sizeof line - prefix - 1, format, arguments);
  va_end(arguments);
  for (length = 0; line[length]; length++)
    if ((unsigned char)line[length] < ' ') line[length] = '?';
  line[length++] = '\n';
  rangemark_impl_complain(line, length);
  errno = host_errno;
}

/* All but faults, since a blocked one would end the host without its handler. */
RANGEMARK_IMPL_FUNCTION void rangemark_impl_defer_signals(struct rangemark_impl_signals *before) {
  enum { faults = 0x400004D8 };
  struct rangemark_impl_signals all = {{~(uint64_t)faults}};
  (void)rangemark_impl_sigprocmask(RANGEMARK_IMPL_BLOCK, &all, before);
}

/* Runs `work` on a stack of its own: the dynamic loader alone needs more than a small thread or a
 * signal handler has. Valgrind takes a move of under 2 MB for a frame, so that much stays
 * unused. */
RANGEMARK_IMPL_RARE void rangemark_impl_roomy(void (*work)(struct rangemark_impl_domain *),
                                              struct rangemark_impl_domain *d) {
#if defined(__x86_64__) || defined(__aarch64__)
  enum { bytes = 11 << 20, top = 8 << 20, read_write = 3, private_lazy_stack = 0x24022 };
  char *stack = (char *)rangemark_impl_mmap(NULL, bytes, read_write, private_lazy_stack, -1, 0);
  /* Asking for it makes a frame pointer, by which an unwinder walks back to the first stack. */
  void *volatile frame = __builtin_frame_address(0);
  (void)frame;
  if ((intptr_t)stack != -1) {
    char *start = stack + top;
#ifdef __aarch64__
    register struct rangemark_impl_domain *argument __asm__("x0") = d;
    register void (*callee)(struct rangemark_impl_domain *) __asm__("x1") = work;
    register char *other __asm__("x2") = start;
    __asm__ __volatile__("mov x20, sp\n\tmov sp, x2\n\tblr x1\n\tmov sp, x20"
                         : "+r"(argument), "+r"(callee), "+r"(other)
                         :
                         : "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",
                           "x14", "x15", "x16", "x17", "x18", "x20", "x30", "cc", "memory");
#else
    __asm__ __volatile__("{xchg %%rbx, %%rsp|xchg rsp, rbx}\n\t{call *%%rax|call rax}\n\t{xchg "
                         "%%rbx, %%rsp|xchg rsp, rbx}"
                         : "+b"(start), "+a"(work), "+D"(d)
                         :
                         : "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "cc", "memory");
#endif
    (void)rangemark_impl_munmap(stack, bytes);
    return;
  }
#endif
  work(d);
}

/* A library that a static program loaded would bring a second C library, which shares no state with
 * the first. */
RANGEMARK_IMPL_FUNCTION int rangemark_impl_is_static(void) {
  enum { at_headers = 3, at_header_count = 5, interpreter = 3 };
  const struct rangemark_impl_segment *segments =
      (const struct rangemark_impl_segment *)rangemark_impl_getauxval(at_headers);
  unsigned long count = rangemark_impl_getauxval(at_header_count);
  while (count && segments[count - 1].type != interpreter) count--;
  return !count;
}

RANGEMARK_IMPL_FUNCTION const char *rangemark_impl_path(const char *variable) {
  const char *path = rangemark_impl_secure_getenv(variable);
  return path && *path ? path : NULL;
}

RANGEMARK_IMPL_FUNCTION struct rangemark_impl_text rangemark_impl_text_of(const char *start) {
  struct rangemark_impl_text text;
  text.start = start;
  text.length = start ? strlen(start) : 0;
  return text;
}

/* ---- Every library's slot, found through its note. The loader keeps each in place. ---- */

struct rangemark_impl_walk {
  void (*visit)(struct rangemark_impl_walk *, struct rangemark_impl_slot *, const char *path);
  struct rangemark_impl_domain *domain;
  uint64_t number;
  const struct rangemark_impl_table *table;
  char *path;
};

enum { RANGEMARK_IMPL_MAX_PATH = 4096 };

struct rangemark_impl_tour {
  struct rangemark_impl_walk *walk;
  int has_seen_own;
};

RANGEMARK_IMPL_FUNCTION int rangemark_impl_visit_object(struct rangemark_impl_object *object,
                                                        size_t size, void *data) {
  enum { note_segment = 4, slot_note = 1 };
  struct rangemark_impl_tour *tour = (struct rangemark_impl_tour *)data;
  uint16_t index;
  (void)size;
  for (index = 0; index < object->segment_count; index++) {
    const struct rangemark_impl_segment *segment = &object->segments[index];
    uintptr_t note = object->base + segment->address, end = note + segment->size;
    uintptr_t slack = segment->alignment == 8 ? 7 : 3;
    while (segment->type == note_segment && note + 12 <= end) {
      const uint32_t *head = (const uint32_t *)note;
      uintptr_t content = (note + 12 + head[0] + slack) & ~slack;
      note = (content + head[1] + slack) & ~slack;
      if (note <= end && head[0] == 10 && head[1] >= 4 && head[2] == slot_note &&
          !memcmp(head + 3, "rangemark", 10)) {
        struct rangemark_impl_slot *slot =
            (struct rangemark_impl_slot *)(content + (uintptr_t) * (const int32_t *)content);
        tour->has_seen_own |= slot == &tour->walk->domain->slot;
        tour->walk->visit(tour->walk, slot, object->path);
      }
    }
  }
  return 0;
}

/* glibc's lock keeps walks apart. The domain's own slot comes last if its note was dropped. */
RANGEMARK_IMPL_FUNCTION void rangemark_impl_visit_all(struct rangemark_impl_walk *walk,
                                                      void (*visit)(struct rangemark_impl_walk *,
                                                                    struct rangemark_impl_slot *,
                                                                    const char *)) {
  struct rangemark_impl_tour tour = {walk, 0};
  struct rangemark_impl_signals before;
  walk->visit = visit;
  /* A handler that jumped out would leave both locks held. */
  rangemark_impl_defer_signals(&before);
  rangemark_impl_hold_forks();
  (void)rangemark_impl_dl_iterate_phdr(rangemark_impl_visit_object, &tour);
  rangemark_impl_allow_forks();
  (void)rangemark_impl_sigprocmask(RANGEMARK_IMPL_SETMASK, &before, NULL);
  if (!tour.has_seen_own) visit(walk, &walk->domain->slot, "");
}

/* ---- The switch ---- */

RANGEMARK_IMPL_FUNCTION struct rangemark_impl_text rangemark_impl_trim(const char *start,
                                                                       size_t length) {
  struct rangemark_impl_text text;
  while (length && strchr(" \t\n\f\r", *start)) start++, length--;
  while (length && strchr(" \t\n\f\r", start[length - 1])) length--;
  text.start = start;
  text.length = length;
  return text;
}

/* `word` is in lower case. */
RANGEMARK_IMPL_FUNCTION int rangemark_impl_is_word(struct rangemark_impl_text text,
                                                   const char *word) {
  size_t index = 0;
  while (index < text.length && (text.start[index] | 0x20) == word[index]) index++;
  return index == text.length && !word[index];
}

/* Digits as a number of at most the highest level, or -1. */
RANGEMARK_IMPL_FUNCTION int rangemark_impl_number(const char *digits, size_t length) {
  int number = length ? 0 : -1;
  for (; length; digits++, length--) {
    if (*digits < '0' || *digits > '9') return -1;
    number = 10 * number + (*digits - '0');
    if (number > RANGEMARK_IMPL_MAX_LEVEL) number = RANGEMARK_IMPL_MAX_LEVEL;
  }
  return number;
}

RANGEMARK_IMPL_FUNCTION uint64_t rangemark_impl_level(void) {
  static int known; /* the level plus 1 */
  if (!RANGEMARK_IMPL_LOAD(known)) {
    const char *value = getenv("RANGEMARK_LEVEL");
    struct rangemark_impl_text text = rangemark_impl_trim(value, value ? strlen(value) : 0);
    int level = text.length ? rangemark_impl_number(text.start, text.length) : 1;
    if (!__atomic_exchange_n(&known, level < 0 ? 2 : level + 1, __ATOMIC_ACQ_REL) && level < 0)
      rangemark_impl_say("RANGEMARK_LEVEL=\"%s\" is not a level; use a whole number such as 2",
                         value);
  }
  return (uint64_t)(RANGEMARK_IMPL_LOAD(known) - 1);
}

RANGEMARK_IMPL_FUNCTION int rangemark_impl_is_named(const struct rangemark_impl_domain *d,
                                                    struct rangemark_impl_text name) {
  return name.length == d->state.name.length &&
         !memcmp(name.start, d->state.name.start, name.length);
}

RANGEMARK_IMPL_FUNCTION int rangemark_impl_is_asked_for(struct rangemark_impl_domain *d) {
  const char *value = getenv(d->variable), *list = getenv("RANGEMARK_DOMAINS");
  if (value) {
    struct rangemark_impl_text text = rangemark_impl_trim(value, strlen(value));
    size_t sign = *text.start == '+' || *text.start == '-' ? 1 : 0;
    int number = rangemark_impl_number(text.start + sign, text.length - sign);
    if (number >= 0) return number != 0;
    if (rangemark_impl_is_word(text, "true") || rangemark_impl_is_word(text, "on") ||
        rangemark_impl_is_word(text, "yes"))
      return 1;
    if (text.length && !rangemark_impl_is_word(text, "false") &&
        !rangemark_impl_is_word(text, "off") && !rangemark_impl_is_word(text, "no") &&
        !__atomic_exchange_n(&d->has_warned, 1, __ATOMIC_RELAXED))
      rangemark_impl_say("%s=\"%s\" is not a switch value; use 1 or 0", d->variable, value);
    return 0;
  }
  if (!list)
    return (d->flags & RANGEMARK_ON_WHEN_PROFILED) &&
           (rangemark_impl_path("NVTX_INJECTION64_PATH") ||
            rangemark_impl_path("ROCP_TOOL_LIBRARIES") || rangemark_impl_path("RANGEMARK_OUTPUT"));
  for (;; list++) {
    size_t length = strcspn(list, ",");
    struct rangemark_impl_text item = rangemark_impl_trim(list, length);
    if (rangemark_impl_is_named(d, item) || rangemark_impl_is_word(item, "all")) return 1;
    if (!*(list += length)) return 0;
  }
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_take_level(struct rangemark_impl_walk *walk,
                                                       struct rangemark_impl_slot *slot,
                                                       const char *path) {
  struct rangemark_impl_switch *other = __atomic_load_n(&slot->switches, __ATOMIC_SEQ_CST);
  for ((void)path; other && walk->number == RANGEMARK_IMPL_UNREAD; other = other->next)
    if (rangemark_impl_is_named(walk->domain, other->name))
      walk->number = __atomic_load_n(&other->level, __ATOMIC_SEQ_CST);
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_give_level(struct rangemark_impl_walk *walk,
                                                       struct rangemark_impl_slot *slot,
                                                       const char *path) {
  struct rangemark_impl_switch *other = __atomic_load_n(&slot->switches, __ATOMIC_SEQ_CST);
  for ((void)path; other; other = other->next)
    if (rangemark_impl_is_named(walk->domain, other->name))
      __atomic_store_n(&other->level, walk->number, __ATOMIC_SEQ_CST);
}

/* A domain's first use takes the level of another of its name, if one has been used. */
RANGEMARK_IMPL_FUNCTION void rangemark_impl_first_use(struct rangemark_impl_domain *d) {
  struct rangemark_impl_walk walk = {NULL, d, RANGEMARK_IMPL_UNREAD, NULL, NULL};
  uint64_t level = RANGEMARK_IMPL_UNREAD;
  __atomic_store_n(&d->slot.switches, &d->state, __ATOMIC_SEQ_CST);
  rangemark_impl_visit_all(&walk, rangemark_impl_take_level);
  if (walk.number == RANGEMARK_IMPL_UNREAD)
    walk.number = rangemark_impl_is_asked_for(d) ? rangemark_impl_level() : 0;
  if (!walk.number) walk.number = RANGEMARK_IMPL_UNPUSHED;
  (void)RANGEMARK_IMPL_REPLACE(d->state.level, level, walk.number);
}

RANGEMARK_IMPL_RARE void rangemark_impl_toggle(struct rangemark_impl_domain *d, int on) {
  struct rangemark_impl_walk walk = {NULL, d, on ? rangemark_impl_level() : 0, NULL, NULL};
  if (!walk.number) walk.number = RANGEMARK_IMPL_DISABLED;
  __atomic_store_n(&d->slot.switches, &d->state, __ATOMIC_SEQ_CST);
  rangemark_impl_visit_all(&walk, rangemark_impl_give_level);
}

/* ---- roctx and NVTX, for a process with no collector ---- */

struct rangemark_impl_nvtx_event {
  uint16_t version, size;
  uint32_t category;
  int32_t color_type;
  uint32_t color;
  int32_t payload_type, reserved;
  uint64_t payload;
  int32_t message_type;
  const void *message;
};

/* Indexes into a module's slots, and into `roctx` below. */
enum {
  RANGEMARK_IMPL_NVTX_MARK = 1,
  RANGEMARK_IMPL_NVTX_START,
  RANGEMARK_IMPL_NVTX_STOP,
  RANGEMARK_IMPL_NVTX_PUSH,
  RANGEMARK_IMPL_NVTX_POP,
  RANGEMARK_IMPL_NVTX_REGISTER = 10,
  RANGEMARK_IMPL_NVTX_CREATE = 12
};

typedef void (*rangemark_impl_function)(void);

struct rangemark_impl_vendors {
  /* Mark, start, stop, push and pop, at NVTX's indexes. */
  rangemark_impl_function roctx[6];
  /* For each of NVTX's six modules: the slots that the tool fills, and pointers to them. */
  rangemark_impl_function nvtx[6][17];
  rangemark_impl_function *nvtx_tables[6][17];
  uint32_t nvtx_claim, has_nvtx;
};

RANGEMARK_IMPL_FUNCTION struct rangemark_impl_vendors *rangemark_impl_the_vendors(void) {
  static struct rangemark_impl_vendors vendors;
  return &vendors;
}

/* Says whether the caller is to do a piece of set-up and then store 2. A waiter gives up after two
 * seconds, since the vendor may be waiting for the loader's lock, which the waiter may hold. */
RANGEMARK_IMPL_FUNCTION int rangemark_impl_claim(uint32_t *claim) {
  uint32_t state = 0;
  int waited = 0;
  if (RANGEMARK_IMPL_REPLACE(*claim, state, 1u)) return 1;
  while (RANGEMARK_IMPL_LOAD(*claim) != 2 && waited++ < 2000) (void)rangemark_impl_poll(NULL, 0, 1);
  return RANGEMARK_IMPL_LOAD(*claim) != 2;
}

RANGEMARK_IMPL_FUNCTION rangemark_impl_function rangemark_impl_symbol(void *library,
                                                                      const char *name) {
  void *address = library ? dlsym(library, name) : NULL;
  rangemark_impl_function function;
  memcpy(&function, &address, sizeof function);
  return function;
}

RANGEMARK_IMPL_FUNCTION void *rangemark_impl_open(const char *path) {
  return dlopen(path, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
}

/* Opens the library that a variable names, or says why not, once. */
RANGEMARK_IMPL_FUNCTION void *rangemark_impl_open_named(struct rangemark_impl_walk *walk,
                                                        const char *variable, const char *symbol) {
  const char *path = rangemark_impl_path(variable), *why;
  void *library = path ? rangemark_impl_open(path) : NULL;
  if (!path || rangemark_impl_symbol(library, symbol)) return library;
  why = dlerror();
  if (!walk->number++) rangemark_impl_say("cannot use %s: %s", variable, why ? why : path);
  return NULL;
}

RANGEMARK_IMPL_FUNCTION int rangemark_impl_take_roctx(void *library) {
  const char *const names[6] = {
      "", "roctxMarkA", "roctxRangeStartA", "roctxRangeStop", "roctxRangePushA", "roctxRangePop"};
  rangemark_impl_function found[6];
  int index;
  for (index = 1; index < 6; index++)
    if (!(found[index] = rangemark_impl_symbol(library, names[index]))) return 0;
  for (index = 1; index < 6; index++)
    RANGEMARK_IMPL_STORE(rangemark_impl_the_vendors()->roctx[index], found[index]);
  return 1;
}

/* A profiler preloads its roctx, and a handle to any other library would bypass it silently. */
RANGEMARK_IMPL_FUNCTION int rangemark_impl_find_roctx(struct rangemark_impl_walk *walk) {
  const char *const names[4] = {"librocprofiler-sdk-roctx.so.1", "librocprofiler-sdk-roctx.so.0",
                                "librocprofiler-sdk-roctx.so", "libroctx64.so.4"};
  const char *const roots[2] = {rangemark_impl_path("ROCM_PATH"), "/opt/rocm"};
  int name, root;
  if (rangemark_impl_take_roctx(
          rangemark_impl_open_named(walk, "RANGEMARK_ROCTX_LIBRARY", "roctxRangePushA")) ||
      rangemark_impl_take_roctx(dlopen(NULL, RTLD_LAZY)))
    return 1;
  for (name = 0; name < 4; name++) {
    if (rangemark_impl_take_roctx(rangemark_impl_open(names[name]))) return 1;
    for (root = 0; root < 2; root++)
      if (roots[root] &&
          snprintf(walk->path, RANGEMARK_IMPL_MAX_PATH, "%s/lib/%s", roots[root], names[name]) >
              0 &&
          rangemark_impl_take_roctx(rangemark_impl_open(walk->path)))
        return 1;
  }
  return 0;
}

RANGEMARK_IMPL_FUNCTION int
rangemark_impl_nvtx_module(int module_id, rangemark_impl_function ***table, unsigned *size) {
  const unsigned sizes[6] = {16, 9, 15, 7, 16, 7};
  struct rangemark_impl_vendors *vendors = rangemark_impl_the_vendors();
  unsigned id;
  if (module_id < 1 || module_id > 6) return 0;
  for (id = 1; id < sizes[module_id - 1]; id++)
    vendors->nvtx_tables[module_id - 1][id] = &vendors->nvtx[module_id - 1][id];
  if (table) *table = vendors->nvtx_tables[module_id - 1];
  if (size) *size = sizes[module_id - 1];
  return 1;
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_nvtx_version(uint32_t version) { (void)version; }

RANGEMARK_IMPL_FUNCTION const void *rangemark_impl_nvtx_export(uint32_t id) {
  static const struct {
    size_t size;
    int (*module_table)(int, rangemark_impl_function ***, unsigned *);
  } callbacks = {16, rangemark_impl_nvtx_module};
  static const struct {
    size_t size;
    uint32_t version, reserved;
    void (*set_version)(uint32_t);
  } version = {24, 3, 0, rangemark_impl_nvtx_version};
  return id == 1 ? (const void *)&callbacks : id == 3 ? (const void *)&version : NULL;
}

/* The tool's function in module CORE2, or null. */
RANGEMARK_IMPL_FUNCTION rangemark_impl_function rangemark_impl_nvtx(int id) {
  struct rangemark_impl_vendors *vendors = rangemark_impl_the_vendors();
  return RANGEMARK_IMPL_LOAD(vendors->has_nvtx) ? vendors->nvtx[4][id] : NULL;
}

RANGEMARK_IMPL_FUNCTION int rangemark_impl_find_nvtx(struct rangemark_impl_walk *walk) {
  struct rangemark_impl_vendors *vendors = rangemark_impl_the_vendors();
  struct rangemark_impl_domain *d = walk->domain;
  const char *const entry = "InitializeInjectionNvtx2";
  rangemark_impl_function call =
      rangemark_impl_symbol(rangemark_impl_open_named(walk, "NVTX_INJECTION64_PATH", entry), entry);
  if (!call) return 0;
  if (rangemark_impl_claim(&vendors->nvtx_claim)) {
    RANGEMARK_IMPL_STORE(
        vendors->has_nvtx,
        ((int (*)(const void *(*)(uint32_t)))call)(rangemark_impl_nvtx_export) ? 1u : 0u);
    RANGEMARK_IMPL_STORE(vendors->nvtx_claim, 2u);
  }
  if ((call = rangemark_impl_nvtx(RANGEMARK_IMPL_NVTX_CREATE)) != NULL &&
      rangemark_impl_claim(&d->nvtx_claim)) {
    RANGEMARK_IMPL_STORE(d->nvtx, ((void *(*)(const char *))call)(d->state.name.start));
    RANGEMARK_IMPL_STORE(d->nvtx_claim, 2u);
  }
  return RANGEMARK_IMPL_LOAD(vendors->has_nvtx) != 0;
}

/* ---- Joining the process's collector. No lock of ours is held, so dlopen cannot deadlock. ---- */

/* The first table that any slot has wins, else the one in `walk`; later slots get the winner. */
RANGEMARK_IMPL_FUNCTION void rangemark_impl_publish(struct rangemark_impl_walk *walk,
                                                    struct rangemark_impl_slot *slot,
                                                    const char *path) {
  const struct rangemark_impl_table *there = NULL;
  (void)path;
  if (!RANGEMARK_IMPL_REPLACE(slot->table, there, walk->table)) walk->table = there;
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_note_path(struct rangemark_impl_walk *walk,
                                                      const char *path) {
  if (strlen(path) < RANGEMARK_IMPL_MAX_PATH) memcpy(walk->path, path, strlen(path) + 1);
}

/* Keeps the shared object at `path` loaded. The program itself has the empty path. */
RANGEMARK_IMPL_FUNCTION int rangemark_impl_pin(const char *path) {
  return !*path || dlopen(path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_find_offer(struct rangemark_impl_walk *walk,
                                                       struct rangemark_impl_slot *slot,
                                                       const char *path) {
  if (!walk->table && (walk->table = RANGEMARK_IMPL_LOAD(slot->offered)) != NULL)
    rangemark_impl_note_path(walk, path);
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_take_offer(struct rangemark_impl_walk *walk,
                                                       struct rangemark_impl_slot *slot,
                                                       const char *path) {
  if (!walk->table && !strcmp(path, walk->path)) walk->table = RANGEMARK_IMPL_LOAD(slot->offered);
}

/* The collector of a Rust library that has not used it yet. Its address holds only once the library
 * is pinned, which also waits for a dlopen that is still relocating it. */
RANGEMARK_IMPL_FUNCTION void rangemark_impl_borrow_collector(struct rangemark_impl_walk *walk) {
  int tries;
  for (tries = 0; tries < 4 && !walk->table; tries++) {
    rangemark_impl_visit_all(walk, rangemark_impl_find_offer);
    if (!walk->table) return;
    walk->table = NULL;
    if (rangemark_impl_pin(walk->path)) rangemark_impl_visit_all(walk, rangemark_impl_take_offer);
  }
}

/* Leaves a number above 0 if a library has given a message about finding no listener. */
RANGEMARK_IMPL_FUNCTION void rangemark_impl_find_hint(struct rangemark_impl_walk *walk,
                                                      struct rangemark_impl_slot *slot,
                                                      const char *path) {
  (void)path;
  walk->number |= RANGEMARK_IMPL_LOAD(slot->has_hinted);
}

struct rangemark_impl_unwinding {
  void *(*address_of)(void *frame);
  int has_met_dlclose;
};

RANGEMARK_IMPL_FUNCTION int rangemark_impl_visit_frame(void *frame, void *data) {
  struct rangemark_impl_unwinding *unwinding = (struct rangemark_impl_unwinding *)data;
  struct rangemark_impl_symbol_info found;
  if (rangemark_impl_dladdr(unwinding->address_of(frame), &found) && found.name &&
      !strcmp(found.name, "dlclose"))
    unwinding->has_met_dlclose = 1;
  return unwinding->has_met_dlclose;
}

/* Whether this thread is in a destructor that dlclose runs. A library that is about to go can still
 * be opened then, and pinning it makes glibc abort. The unwinder may be one of those, so it is
 * closed again, which backtrace() would not do. */
RANGEMARK_IMPL_FUNCTION int rangemark_impl_is_in_dlclose(void) {
  void *unwinder = dlopen("libgcc_s.so.1", RTLD_LAZY | RTLD_LOCAL);
  rangemark_impl_function unwind = rangemark_impl_symbol(unwinder, "_Unwind_Backtrace");
  struct rangemark_impl_unwinding unwinding = {
      (void *(*)(void *))rangemark_impl_symbol(unwinder, "_Unwind_GetIP"), 0};
  if (unwind && unwinding.address_of)
    (void)((int (*)(int (*)(void *, void *), void *))unwind)(rangemark_impl_visit_frame,
                                                             &unwinding);
  if (unwinder) (void)dlclose(unwinder);
  return unwinding.has_met_dlclose;
}

/* Says whether it could look. */
RANGEMARK_IMPL_RARE uint32_t rangemark_impl_look_for_listeners(struct rangemark_impl_domain *d) {
  char path[RANGEMARK_IMPL_MAX_PATH] = "";
  struct rangemark_impl_walk walk = {NULL, d, 0, NULL, path};
  const char *const entry = "rangemark_collector";
  rangemark_impl_function call = NULL;
  int is_heard, can_load = !rangemark_impl_is_static();

  rangemark_impl_visit_all(&walk, rangemark_impl_publish);
  if (walk.table) return 1;
  if (can_load && rangemark_impl_is_in_dlclose()) return 0;
  rangemark_impl_visit_all(&walk, rangemark_impl_find_hint);
  if (can_load)
    call =
        rangemark_impl_symbol(rangemark_impl_open_named(&walk, "RANGEMARK_LIBRARY", entry), entry);
  if (can_load && !call)
    call = rangemark_impl_symbol(rangemark_impl_open("librangemark.so.0"), entry);
  if (call) walk.table = ((const struct rangemark_impl_table *(*)(void))call)();
  rangemark_impl_borrow_collector(&walk);
  if (walk.table) {
    rangemark_impl_visit_all(&walk, rangemark_impl_publish);
    return 1;
  }

  is_heard = can_load && rangemark_impl_find_roctx(&walk);
  is_heard |= can_load && rangemark_impl_find_nvtx(&walk);
  if (is_heard && !rangemark_impl_path("RANGEMARK_OUTPUT") && !walk.number) return 1;
  if (__atomic_exchange_n(&d->slot.has_hinted, 1, __ATOMIC_SEQ_CST) || walk.number) return 1;
  if (!can_load)
    rangemark_impl_say("the ranges of \"%s\" are not recorded: the program is linked statically, "
                       "so it cannot load librangemark.so",
                       d->state.name.start);
  else if (rangemark_impl_path("RANGEMARK_OUTPUT"))
    rangemark_impl_say("recording the ranges of \"%s\" needs librangemark.so; install it, or set "
                       "RANGEMARK_LIBRARY to its path",
                       d->state.name.start);
  else
    rangemark_impl_say(
        "ranges of \"%s\" are on, but nothing listens; use `rangemark run`, rocprofv3 or nsys",
        d->state.name.start);
  return 1;
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_look(struct rangemark_impl_domain *d) {
  if (rangemark_impl_look_for_listeners(d)) RANGEMARK_IMPL_STORE(d->has_looked, 1u);
  (void)dlerror();
}

/* What this thread is doing without a collector. */
struct rangemark_impl_thread {
  /* Set while it looks for listeners or calls a vendor. A marker in there is dropped. */
  int is_busy;
  uint32_t open;
  uint64_t token;
};

RANGEMARK_IMPL_FUNCTION struct rangemark_impl_thread *rangemark_impl_this_thread(void) {
  static __thread struct rangemark_impl_thread thread;
  return &thread;
}

/* Signals wait meanwhile. Off its alternate stack a handler would have its frames overwritten, and
 * one that jumped out would leave the thread busy. */
RANGEMARK_IMPL_RARE void rangemark_impl_set_up(void (*work)(struct rangemark_impl_domain *),
                                               struct rangemark_impl_domain *d) {
  struct rangemark_impl_signals before;
  rangemark_impl_defer_signals(&before);
  rangemark_impl_this_thread()->is_busy = 1;
  rangemark_impl_roomy(work, d);
  rangemark_impl_this_thread()->is_busy = 0;
  (void)rangemark_impl_sigprocmask(RANGEMARK_IMPL_SETMASK, &before, NULL);
}

/* The collector, if it is known. nvcc crashes on `->` straight after an atomic load. */
RANGEMARK_IMPL_FUNCTION const struct rangemark_impl_table *
rangemark_impl_joined(struct rangemark_impl_domain *d) {
  return RANGEMARK_IMPL_LOAD(d->slot.table);
}

/* The collector, or null. One that starts later reaches this library through its slot. */
RANGEMARK_IMPL_FUNCTION const struct rangemark_impl_table *
rangemark_impl_collector(struct rangemark_impl_domain *d) {
  const struct rangemark_impl_table *table = rangemark_impl_joined(d);
  if (!table && !RANGEMARK_IMPL_LOAD(d->has_looked) && !rangemark_impl_this_thread()->is_busy) {
    int host_errno = errno;
    rangemark_impl_set_up(rangemark_impl_look, d);
    errno = host_errno;
    table = rangemark_impl_joined(d);
  }
  return table;
}

/* ---- Windows: stretches that are recorded because `rangemark attach` or the program asks ---- */

#define RANGEMARK_IMPL_HAS(table, function) \
  ((table) && (table)->size > offsetof(struct rangemark_impl_table, function))

/* The slot's request, if it is in this state and for this process. */
RANGEMARK_IMPL_FUNCTION struct rangemark_impl_request *
rangemark_impl_request_in(struct rangemark_impl_slot *slot, size_t state) {
  struct rangemark_impl_request *request = &slot->request;
  return slot->size >= sizeof *slot && RANGEMARK_IMPL_LOAD(request->state) == state &&
                 request->pid == (size_t)rangemark_impl_getpid()
             ? request
             : NULL;
}

/* Leaves a number above 0 if a request waits. Given room for the path, it takes that. */
RANGEMARK_IMPL_FUNCTION void rangemark_impl_find_request(struct rangemark_impl_walk *walk,
                                                         struct rangemark_impl_slot *slot,
                                                         const char *path) {
  enum { at_secure = 23 };
  size_t state = RANGEMARK_IMPL_ASKED;
  struct rangemark_impl_request *request = rangemark_impl_request_in(slot, state);
  rangemark_impl_publish(walk, slot, path);
  if (walk->number || !request || request->until < (size_t)rangemark_impl_time(NULL) ||
      rangemark_impl_getauxval(at_secure))
    return;
  if (walk->path && !RANGEMARK_IMPL_REPLACE(request->state, state, (size_t)RANGEMARK_IMPL_TAKEN))
    return;
  if (walk->path) memcpy(walk->path, request->text, sizeof request->text);
  walk->number = 1;
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_refuse(struct rangemark_impl_walk *walk,
                                                   struct rangemark_impl_slot *slot,
                                                   const char *path) {
  struct rangemark_impl_request *request = rangemark_impl_request_in(slot, RANGEMARK_IMPL_TAKEN);
  (void)walk, (void)path;
  if (!request) return;
  request->answer = (size_t)RANGEMARK_IMPL_NO_LIBRARY;
  RANGEMARK_IMPL_STORE(request->state, (size_t)RANGEMARK_IMPL_REFUSED);
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_take_request(struct rangemark_impl_domain *d) {
  char path[RANGEMARK_IMPL_MAX_PATH] = "";
  struct rangemark_impl_walk walk = {NULL, d, 0, NULL, path};
  int can_load = !rangemark_impl_is_static();
  rangemark_impl_function attend = NULL;
  /* Nothing can be loaded there. The command asks again. */
  if (can_load && rangemark_impl_is_in_dlclose()) return;
  rangemark_impl_visit_all(&walk, rangemark_impl_find_request);
  if (!walk.number) return;
  if (can_load && *path)
    attend = rangemark_impl_symbol(rangemark_impl_open(path), "rangemark_attend");
  if (attend) attend();
  else rangemark_impl_visit_all(&walk, rangemark_impl_refuse);
  (void)dlerror();
}

/* Learns of a collector that is there, and sees to a request if there is one. */
RANGEMARK_IMPL_FUNCTION void rangemark_impl_look_around(struct rangemark_impl_domain *d) {
  struct rangemark_impl_walk walk = {NULL, d, 0, NULL, NULL};
  struct rangemark_impl_thread *thread = rangemark_impl_this_thread();
  rangemark_impl_visit_all(&walk, rangemark_impl_find_request);
  if (walk.number && !thread->is_busy &&
      !(RANGEMARK_IMPL_HAS(walk.table, is_in_marker) && walk.table->is_in_marker()))
    rangemark_impl_set_up(rangemark_impl_take_request, d);
  if (walk.number || walk.table) rangemark_impl_visit_all(&walk, rangemark_impl_publish);
}

/* Brings the switch up to date with the window that is open, or with there being none. Gives its
 * level. */
RANGEMARK_IMPL_RARE uint64_t rangemark_impl_settle(struct rangemark_impl_domain *d) {
  const struct rangemark_impl_table *table;
  uint64_t word = RANGEMARK_IMPL_LOAD(d->state.level), own, level, asked, next;
  int host_errno = errno;
  if (word == RANGEMARK_IMPL_UNREAD) rangemark_impl_first_use(d);
  /* A forked child has its parent's words, and may have the loader's lock held for good. */
  if (word == RANGEMARK_IMPL_UNREAD || word >> 32 == (uint64_t)rangemark_impl_getpid())
    rangemark_impl_look_around(d);
  word = RANGEMARK_IMPL_LOAD(d->state.level);
  do {
    table = rangemark_impl_joined(d);
    asked = RANGEMARK_IMPL_HAS(table, window_for) ? table->window_for(d->state.name) : 0;
    level = own = ((word & 255) == RANGEMARK_IMPL_UNREAD ? word >> 16 : word) & 255;
    if (asked == ~(uint64_t)0) break;
    if ((asked & 255) > own) level = asked & 255;
    next = !asked ? (word & 0xFF00) | own
                  : asked >> 32 << 32 | level << 24 | own << 16 |
                        (own ? 0u : (unsigned)RANGEMARK_IMPL_DISABLED) | RANGEMARK_IMPL_UNREAD;
  } while (!RANGEMARK_IMPL_REPLACE(d->state.level, word, next));
  errno = host_errno;
  return level;
}

/* The highest level that is on, for a switch whose low byte does not say. */
RANGEMARK_IMPL_FUNCTION uint64_t rangemark_impl_read_switch(struct rangemark_impl_domain *d) {
  const struct rangemark_impl_table *table = rangemark_impl_joined(d);
  uint64_t word = RANGEMARK_IMPL_LOAD(d->state.level);
  return word >> 63 && table && word >> 32 == table->window() ? word >> 24 & 255
                                                              : rangemark_impl_settle(d);
}

RANGEMARK_IMPL_FUNCTION const void *rangemark_impl_path_here(struct rangemark_impl_domain *d) {
  const struct rangemark_impl_table *table = rangemark_impl_collector(d);
  return RANGEMARK_IMPL_HAS(table, enter) ? table->path() : NULL;
}

/* ---- Names that last, known by their address ---- */

struct rangemark_impl_line {
  const char *name;
  struct rangemark_impl_domain *domain;
  const void *site;
  void *registered;
};

/* The line that this name has or takes, or null if the lines around it are full. */
RANGEMARK_IMPL_FUNCTION struct rangemark_impl_line *
rangemark_impl_line_of(struct rangemark_impl_domain *d, const char *name, unsigned probes) {
  enum { bits = 11, most_probes = 16 };
  static struct rangemark_impl_line lines[(1 << bits) + most_probes];
  struct rangemark_impl_line *line = &lines[(uintptr_t)name * 0x9E3779B97F4A7C15u >> (64 - bits)];
  if (!probes) return line;
  for (probes = most_probes; probes; probes--, line++) {
    const char *there = RANGEMARK_IMPL_LOAD(line->name);
    if (!there && RANGEMARK_IMPL_REPLACE(line->name, there, name)) {
      RANGEMARK_IMPL_STORE(line->domain, d);
      return line;
    }
    if (there == name && RANGEMARK_IMPL_LOAD(line->domain) == d) return line;
  }
  return NULL;
}

/* A name, and what it is remembered by. */
struct rangemark_impl_name {
  const char *text;
  /* An address that stands for this text for good, or null. */
  const char *key;
  uint64_t style;
  const char *file;
  uint32_t line;
};

RANGEMARK_IMPL_FUNCTION struct rangemark_impl_name
rangemark_impl_name_of(struct rangemark_impl_domain *d, const char *text, int form,
                       const char *file, uint64_t style) {
  struct rangemark_impl_name name;
  name.text = text ? text : "(null)";
  name.key = form & RANGEMARK_IMPL_LITERAL ? text : NULL;
  name.file = file;
  name.line = (uint32_t)form / 2;
  name.style = style ? style : d->style;
  return name;
}

/* Writes the "Class::method" in a signature, without the class's template arguments. */
RANGEMARK_IMPL_FUNCTION const char *
rangemark_impl_method(char *buffer, size_t size, const char *signature, const char *function) {
  size_t length = strlen(function);
  const char *end, *start;
  int depth = 0;
  for (end = strstr(signature, "::"); end; end = strstr(end + 2, "::"))
    if (!strncmp(end + 2, function, length) && end[2 + length] && strchr("([", end[2 + length]))
      break;
  if (!end) return function;
  while (end > signature && (depth || end[-1] == '>')) {
    end--;
    depth += (*end == '>') - (*end == '<');
  }
  for (start = end; start > signature && !strchr(" :*&(){}<>", start[-1]);) start--;
  return start < end && snprintf(buffer, size, "%.*s::%s", (int)(end - start), start, function) > 0
             ? buffer
             : function;
}

/* ---- Delivering a marker ---- */

/* The token of a started range that went straight to the vendors. */
enum { RANGEMARK_IMPL_DIRECT = 2 };

/* That of a pushed one names its thread, since a pop on another would end that thread's range. */
RANGEMARK_IMPL_FUNCTION uint64_t rangemark_impl_direct_token(void) {
  static uint64_t threads;
  struct rangemark_impl_thread *thread = rangemark_impl_this_thread();
  if (!thread->token) thread->token = __atomic_add_fetch(&threads, 2, __ATOMIC_SEQ_CST);
  return thread->token;
}

/* Makes one call on each vendor: `id` is one of NVTX's. `name` is null for a pop or a stop. */
RANGEMARK_IMPL_RARE int rangemark_impl_call_vendors(struct rangemark_impl_domain *d, int id,
                                                    const struct rangemark_impl_name *name,
                                                    rangemark_handle *handle) {
  typedef const struct rangemark_impl_nvtx_event *attributes;
  struct rangemark_impl_thread *thread = rangemark_impl_this_thread();
  rangemark_impl_function roctx = RANGEMARK_IMPL_LOAD(rangemark_impl_the_vendors()->roctx[id]),
                          nvtx = rangemark_impl_nvtx(id);
  struct rangemark_impl_nvtx_event event = {3, sizeof event, 0, 0, 0, 0, 0, 0, 1, NULL};
  void *domain = RANGEMARK_IMPL_LOAD(d->nvtx);
  int host_errno = errno;
  if (thread->is_busy || !RANGEMARK_IMPL_LOAD(d->has_looked) ||
      (id == RANGEMARK_IMPL_NVTX_POP && !thread->open))
    return 0;
  thread->is_busy = 1;
  if (nvtx && name) {
    struct rangemark_impl_line *line = name->key ? rangemark_impl_line_of(d, name->key, 1) : NULL;
    rangemark_impl_function enrol = rangemark_impl_nvtx(RANGEMARK_IMPL_NVTX_REGISTER);
    if (line && enrol && !RANGEMARK_IMPL_LOAD(line->registered))
      RANGEMARK_IMPL_STORE(line->registered,
                           ((void *(*)(void *, const char *))enrol)(domain, name->text));
    if (line && (event.message = RANGEMARK_IMPL_LOAD(line->registered)) != NULL)
      event.message_type = 3;
    else event.message = name->text;
    event.color = (uint32_t)name->style;
    event.color_type = event.color != 0;
    event.category = (uint32_t)(name->style >> 32);
  }
  if (name && id == RANGEMARK_IMPL_NVTX_PUSH) {
    thread->open++;
    if (roctx) (void)((int (*)(const char *))roctx)(name->text);
    if (nvtx) (void)((int (*)(void *, attributes))nvtx)(domain, &event);
  } else if (name && handle) {
    if (roctx) handle->impl_roctx = ((uint64_t(*)(const char *))roctx)(name->text);
    if (nvtx) handle->impl_nvtx = ((uint64_t(*)(void *, attributes))nvtx)(domain, &event);
  } else if (name) {
    if (roctx) ((void (*)(const char *))roctx)(name->text);
    if (nvtx) ((void (*)(void *, attributes))nvtx)(domain, &event);
  } else if (handle) {
    if (nvtx) ((void (*)(void *, uint64_t))nvtx)(domain, handle->impl_nvtx);
    if (roctx) ((void (*)(uint64_t))roctx)(handle->impl_roctx);
  } else {
    thread->open--;
    if (nvtx) (void)((int (*)(void *))nvtx)(domain);
    if (roctx) (void)((int (*)(void))roctx)();
  }
  thread->is_busy = 0;
  errno = host_errno;
  return RANGEMARK_IMPL_DIRECT;
}

RANGEMARK_IMPL_FUNCTION const void *rangemark_impl_site(struct rangemark_impl_domain *d,
                                                        const struct rangemark_impl_table *table,
                                                        const void **place, const char *text) {
  const struct rangemark_impl_text domain = d->state.name;
  const void *site = place ? RANGEMARK_IMPL_LOAD(*place) : NULL;
  if (site) return site;
  /* Flag 1 spares the collector's hint where this library has given one. */
  site = table->site(domain, rangemark_impl_text_of(text),
                     RANGEMARK_IMPL_LOAD(d->slot.has_hinted) ? 1 : 0);
  if (place) RANGEMARK_IMPL_STORE(*place, site);
  return site;
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_describe(struct rangemark_impl_domain *d,
                                                     const struct rangemark_impl_table *table,
                                                     const struct rangemark_impl_name *name,
                                                     struct rangemark_impl_event *event) {
  struct rangemark_impl_line *line = name->key ? rangemark_impl_line_of(d, name->key, 1) : NULL;
  event->size = sizeof *event;
  event->site = name->key ? rangemark_impl_site(d, table, line ? &line->site : NULL, name->text)
                          : rangemark_impl_site(d, table, &d->unnamed_site, NULL);
  event->name = rangemark_impl_text_of(name->key ? NULL : name->text);
  event->file = rangemark_impl_text_of(name->file);
  event->line = name->line;
  event->fields = NULL;
  event->field_count = 0;
  event->color = (uint32_t)name->style;
  event->category = (uint32_t)(name->style >> 32);
}

RANGEMARK_IMPL_FUNCTION uint64_t rangemark_impl_begin_named(
    struct rangemark_impl_domain *d, const struct rangemark_impl_name *name) {
  const struct rangemark_impl_table *table = rangemark_impl_collector(d);
  struct rangemark_impl_event event;
  if (!table)
    return rangemark_impl_call_vendors(d, RANGEMARK_IMPL_NVTX_PUSH, name, NULL)
               ? rangemark_impl_direct_token()
               : 0;
  rangemark_impl_describe(d, table, name, &event);
  return table->begin_with(&event);
}

RANGEMARK_IMPL_RARE uint64_t rangemark_impl_begin_in_full(struct rangemark_impl_domain *d,
                                                          const char *text, int form,
                                                          const char *file, uint64_t style) {
  struct rangemark_impl_name name = rangemark_impl_name_of(d, text, form, file, style);
  return rangemark_impl_begin_named(d, &name);
}

/* The collector's site for a literal with no style that is in the first line it could have, or
 * null. */
RANGEMARK_IMPL_FUNCTION const void *rangemark_impl_known_site(struct rangemark_impl_domain *d,
                                                              const char *text, int form,
                                                              uint64_t style) {
  struct rangemark_impl_line *line = rangemark_impl_line_of(d, text, 0);
  if (!(form & RANGEMARK_IMPL_LITERAL) || style || d->style) return NULL;
  return RANGEMARK_IMPL_LOAD(line->name) == text && RANGEMARK_IMPL_LOAD(line->domain) == d
             ? RANGEMARK_IMPL_LOAD(line->site)
             : NULL;
}

RANGEMARK_IMPL_FUNCTION uint64_t rangemark_impl_begin(struct rangemark_impl_domain *d,
                                                      const char *text, int form, const char *file,
                                                      uint64_t style) {
  const void *site = rangemark_impl_known_site(d, text, form, style);
  return site ? rangemark_impl_joined(d)->begin(site)
              : rangemark_impl_begin_in_full(d, text, form, file, style);
}

RANGEMARK_IMPL_FUNCTION uint64_t rangemark_impl_begin_method(struct rangemark_impl_domain *d,
                                                             const char *signature,
                                                             const char *function, int form,
                                                             const char *file) {
  struct rangemark_impl_line *line = rangemark_impl_line_of(d, signature, 1);
  struct rangemark_impl_name name = rangemark_impl_name_of(d, function, form, file, 0);
  char buffer[512];
  name.key = signature;
  /* Once the collector has the name, the text is not read. */
  if (!line || !RANGEMARK_IMPL_LOAD(line->site))
    name.text = rangemark_impl_method(buffer, sizeof buffer, signature, function);
  else if (!name.style) return rangemark_impl_joined(d)->begin(RANGEMARK_IMPL_LOAD(line->site));
  return rangemark_impl_begin_named(d, &name);
}

__attribute__((__format__(__printf__, 4, 5))) RANGEMARK_IMPL_FUNCTION uint64_t
rangemark_impl_begin_formatted(struct rangemark_impl_domain *d, int form, const char *file,
                               const char *format, ...) {
  char buffer[513] = "(null)", *longer = NULL;
  int host_errno = errno, length = 0;
  uint64_t token;
  va_list arguments;
  va_start(arguments, format);
  if (format) length = vsnprintf(buffer, sizeof buffer, format, arguments);
  va_end(arguments);
  if (length >= (int)sizeof buffer && (longer = (char *)malloc((size_t)length + 1)) != NULL) {
    errno = host_errno;
    va_start(arguments, format);
    (void)vsnprintf(longer, (size_t)length + 1, format, arguments);
    va_end(arguments);
  }
  token = rangemark_impl_begin_in_full(d,
                                       longer       ? longer
                                       : length < 0 ? format
                                                    : buffer,
                                       form, file, 0);
  if (longer) free(longer);
  errno = host_errno;
  return token;
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_end_now(struct rangemark_impl_domain *d,
                                                    uint64_t token) {
  if (token & 1) rangemark_impl_joined(d)->end(token);
  else if (token == rangemark_impl_direct_token())
    (void)rangemark_impl_call_vendors(d, RANGEMARK_IMPL_NVTX_POP, NULL, NULL);
}

/* Hides where a thread-local's address came from, or the compiler asks the loader at each use. */
RANGEMARK_IMPL_FUNCTION struct rangemark_impl_pushes *
rangemark_impl_once(struct rangemark_impl_pushes *pushes) {
  __asm__("" : "+r"(pushes));
  return pushes;
}

RANGEMARK_IMPL_RARE void rangemark_impl_count_dropped(struct rangemark_impl_domain *d) {
  const struct rangemark_impl_table *table = rangemark_impl_joined(d);
  if (RANGEMARK_IMPL_HAS(table, count_dropped)) table->count_dropped();
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_push(struct rangemark_impl_domain *d, const char *text,
                                                 int form, const char *file, uint64_t style,
                                                 struct rangemark_impl_pushes *pushes) {
  const void *site = rangemark_impl_known_site(d, text, form, style);
  uint32_t index = pushes->depth++;
  uint64_t token;
  if (index >= RANGEMARK_IMPL_MAX_DEPTH) {
    rangemark_impl_count_dropped(d);
    return;
  }
  token = site ? rangemark_impl_joined(d)->push(site)
               : rangemark_impl_begin_in_full(d, text, form, file, style);
  if (token) pushes->delivered[index / 64] |= (uint64_t)1 << index % 64;
  if (token && !(token & 1)) pushes->direct = index + 1;
  else if (token && !site) rangemark_impl_joined(d)->keep(token);
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_skip_push(struct rangemark_impl_domain *d,
                                                      struct rangemark_impl_pushes *pushes) {
  uint64_t level = RANGEMARK_IMPL_LOAD(d->state.level);
  if (level == RANGEMARK_IMPL_UNPUSHED) {
    RANGEMARK_IMPL_STORE(d->has_uncounted_pushes, 1u);
    if (RANGEMARK_IMPL_REPLACE(d->state.level, level, 0u)) return;
  }
  if (level) pushes->depth++;
}

/* A pop with no push is the collector's to count, unless it may belong to a push that was not
 * counted. */
RANGEMARK_IMPL_FUNCTION void rangemark_impl_pop(struct rangemark_impl_domain *d,
                                                struct rangemark_impl_pushes *pushes) {
  const struct rangemark_impl_table *table;
  if (pushes->depth) {
    uint32_t index = --pushes->depth;
    uint64_t bit = (uint64_t)1 << index % 64;
    int is_direct = index < pushes->direct;
    if (is_direct) pushes->direct = index;
    if (index >= RANGEMARK_IMPL_MAX_DEPTH || !(pushes->delivered[index / 64] & bit)) return;
    pushes->delivered[index / 64] &= ~bit;
    if (is_direct) {
      (void)rangemark_impl_call_vendors(d, RANGEMARK_IMPL_NVTX_POP, NULL, NULL);
      return;
    }
  } else if (RANGEMARK_IMPL_LOAD(d->has_uncounted_pushes) || !rangemark_impl_is_on(d, 1)) {
    return;
  }
  if ((table = rangemark_impl_collector(d)) != NULL)
    table->pop(rangemark_impl_site(d, table, &d->unnamed_site, NULL));
}

RANGEMARK_IMPL_FUNCTION rangemark_handle rangemark_impl_start(struct rangemark_impl_domain *d,
                                                              const char *text, int form,
                                                              const char *file) {
  const struct rangemark_impl_table *table = rangemark_impl_collector(d);
  struct rangemark_impl_name name = rangemark_impl_name_of(d, text, form, file, 0);
  rangemark_handle handle = {0, d, 0, 0};
  struct rangemark_impl_event event;
  if (table) rangemark_impl_describe(d, table, &name, &event);
  handle.impl_token =
      table ? table->start(&event)
            : (uint64_t)rangemark_impl_call_vendors(d, RANGEMARK_IMPL_NVTX_START, &name, &handle);
  return handle;
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_stop_now(rangemark_handle handle) {
  if (handle.impl_token != RANGEMARK_IMPL_DIRECT)
    rangemark_impl_joined(handle.impl_domain)->stop(handle.impl_token);
  else
    (void)rangemark_impl_call_vendors(handle.impl_domain, RANGEMARK_IMPL_NVTX_STOP, NULL, &handle);
}

RANGEMARK_IMPL_FUNCTION rangemark_launch rangemark_impl_launch(struct rangemark_impl_domain *d,
                                                               const char *text, int form) {
  const struct rangemark_impl_table *table = rangemark_impl_collector(d);
  struct rangemark_impl_name name = rangemark_impl_name_of(d, text, form, NULL, 0);
  rangemark_launch launch = {0, NULL};
  struct rangemark_impl_event event;
  if (RANGEMARK_IMPL_HAS(table, finish)) {
    rangemark_impl_describe(d, table, &name, &event);
    launch.impl_ticket = table->launch(&event);
    launch.impl_finish = table->finish;
  } else {
    rangemark_impl_count_dropped(d);
  }
  return launch;
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_mark(struct rangemark_impl_domain *d, const char *text,
                                                 int form) {
  const struct rangemark_impl_table *table = rangemark_impl_collector(d);
  struct rangemark_impl_name name = rangemark_impl_name_of(d, text, form, NULL, 0);
  struct rangemark_impl_event event;
  if (table) {
    rangemark_impl_describe(d, table, &name, &event);
    table->mark(&event);
  } else {
    (void)rangemark_impl_call_vendors(d, RANGEMARK_IMPL_NVTX_MARK, &name, NULL);
  }
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_deliver_field(const struct rangemark_impl_table *table,
                                                          const char *key, size_t length,
                                                          uint32_t kind, uint64_t bits,
                                                          struct rangemark_impl_text text) {
  const uint64_t innermost = 2;
  struct rangemark_impl_field field;
  if (!RANGEMARK_IMPL_HAS(table, field)) return;
  field.key.start = key;
  field.key.length = length;
  field.kind = kind & 255;
  field.bits = bits;
  field.text = text;
  table->field(innermost, &field);
}

RANGEMARK_IMPL_RARE void rangemark_impl_set_any_field(struct rangemark_impl_domain *d,
                                                      const char *key, uint32_t kind, uint64_t bits,
                                                      const char *text) {
  if (!key) key = "(null)";
  if (!text && (kind & 255) == RANGEMARK_IMPL_TEXT) text = "(null)";
  rangemark_impl_deliver_field(rangemark_impl_collector(d), key, strlen(key), kind, bits,
                               rangemark_impl_text_of(text));
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_set_field(struct rangemark_impl_domain *d,
                                                      const char *key, uint32_t kind, uint64_t bits,
                                                      const char *text) {
  const struct rangemark_impl_table *table = rangemark_impl_joined(d);
  if (table && kind >> 8 && (kind & 255) != RANGEMARK_IMPL_TEXT)
    rangemark_impl_deliver_field(table, key, kind >> 8, kind, bits, rangemark_impl_text_of(NULL));
  else rangemark_impl_set_any_field(d, key, kind, bits, text);
}

#ifdef __cplusplus
} /* namespace rangemark_impl_2 */
#ifndef __NVCC__
#pragma GCC diagnostic pop
#endif
#endif

#endif /* live markers */
#endif /* RANGEMARK_H */
