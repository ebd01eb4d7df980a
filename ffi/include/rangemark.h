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
  RANGEMARK_IMPL_SCOPE(                         \
      domain, RANGEMARK_IMPL_AT(domain, level, RANGEMARK_IMPL_NAMED(domain, BEGIN, name)))
/* With one to four pairs of a literal key and a value, as RANGEMARK_FIELD takes them. */
#define RANGEMARK_SCOPE_FIELDS(domain, name, ...) \
  RANGEMARK_IMPL_SCOPE(domain, RANGEMARK_IMPL_FIELDS(domain, name, __VA_ARGS__))
/* Named as by printf. */
#define RANGEMARK_SCOPEF(domain, ...) \
  RANGEMARK_IMPL_SCOPE(domain, RANGEMARK_IMPL_FORMATTED(domain, __VA_ARGS__))
/* With an NVTX colour and category of its own. */
#define RANGEMARK_SCOPE_STYLED(domain, name, color, category) \
  RANGEMARK_IMPL_SCOPE(domain, RANGEMARK_IMPL_STYLED(domain, BEGIN, name, color, category))
/* Named __func__. */
#define RANGEMARK_FUNCTION(domain) RANGEMARK_IMPL_SCOPE(domain, RANGEMARK_IMPL_FUNC(domain))
/* Named Class::method. */
#define RANGEMARK_METHOD(domain) RANGEMARK_IMPL_SCOPE(domain, RANGEMARK_IMPL_METHOD(domain))

/* ---- Ranges with an end of their own ---- */

/* Gives a rangemark_range, to be ended on the same thread. */
#define RANGEMARK_BEGIN(domain, name) \
  RANGEMARK_IMPL_RANGE(domain, RANGEMARK_IMPL_NAMED(domain, BEGIN, name))
#define RANGEMARK_END(range) RANGEMARK_IMPL_END(range)

/* For wrappers that keep no token. They stay paired when the switch flips between them. */
#define RANGEMARK_PUSH(domain, name) \
  RANGEMARK_IMPL_PUSH(domain, RANGEMARK_IMPL_NAMED(domain, PUSH, name))
#define RANGEMARK_PUSH_STYLED(domain, name, color, category) \
  RANGEMARK_IMPL_PUSH(domain, RANGEMARK_IMPL_STYLED(domain, PUSH, name, color, category))
#define RANGEMARK_POP(domain) RANGEMARK_IMPL_POP(domain)

/* Gives a rangemark_handle, which any thread may stop. */
#define RANGEMARK_START(domain, name) RANGEMARK_IMPL_START(domain, name)
#define RANGEMARK_STOP(handle) RANGEMARK_IMPL_STOP(handle)

/* ---- Marks and fields ---- */

#define RANGEMARK_MARK(domain, name) \
  RANGEMARK_IMPL_IF_ON(domain, RANGEMARK_IMPL_NAMED(domain, MARK, name))
/* A number or a C string, on the innermost open range. "flops" and "bytes" give rates. */
#define RANGEMARK_FIELD(domain, key, value) \
  RANGEMARK_IMPL_IF_ON(domain, RANGEMARK_IMPL_FIELD(domain, key, value))

/* ---- Work on other threads ---- */

/* Gives a rangemark_context: the ranges that are open here. It needs no freeing. */
#define RANGEMARK_CONTEXT(domain) RANGEMARK_IMPL_CONTEXT(domain)
/* In a worker: until the end of the block, ranges are children of those. */
#define RANGEMARK_SCOPE_CONTEXT(context) RANGEMARK_IMPL_ENTER(context)
/* For OpenMP's default(none): shared(RANGEMARK_SHARED(mylib)). */
#define RANGEMARK_SHARED(domain) rangemark_impl_3_domain_##domain

/* ---- Kernels that a library times itself ---- */

/* Gives a rangemark_launch, which is charged to the ranges that are open here. */
#define RANGEMARK_LAUNCH(domain, name) RANGEMARK_IMPL_LAUNCH(domain, name)
/* Later, on any thread: the kernel's start and end in nanoseconds, on the device's own clock. */
#define RANGEMARK_FINISH(launch, start_ns, end_ns) RANGEMARK_FINISH_ON(launch, "", start_ns, end_ns)
/* For a library with several devices. Each name has its own clock. */
#define RANGEMARK_FINISH_ON(launch, device, start_ns, end_ns) \
  RANGEMARK_IMPL_FINISH(launch, device, start_ns, end_ns)

/* ================================================================================================
 * The implementation. First what every platform shares, then the markers that vanish, then the
 * live ones. "Reviewing the header" in docs/c.md says what each section does in a process.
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
  struct rangemark_impl_domain *impl_domain;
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
  RANGEMARK_IMPL_C int rangemark_impl_3_domain_##d
#define RANGEMARK_IMPL_DEFINE(d, variable, flags, color, category, linkage) \
  RANGEMARK_IMPL_DECLARE_TOGGLES(d, linkage)                                \
  RANGEMARK_IMPL_DEFINE_TOGGLES(d, linkage, , , 0)                          \
  RANGEMARK_IMPL_C int rangemark_impl_3_domain_##d

#define RANGEMARK_IMPL_NAMED(d, action, name) (name)
#define RANGEMARK_IMPL_FORMATTED(d, ...) sizeof(rangemark_impl_arguments(__VA_ARGS__))
#define RANGEMARK_IMPL_VALUES(a, w, b, x, c, y, e, z, ...) \
  (RANGEMARK_IMPL_USE(w), RANGEMARK_IMPL_USE(x), RANGEMARK_IMPL_USE(y), RANGEMARK_IMPL_USE(z))
#define RANGEMARK_IMPL_FIELDS(d, name, ...) \
  (RANGEMARK_IMPL_VALUES(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0), (name))
#define RANGEMARK_IMPL_FIELD(d, key, value) (RANGEMARK_IMPL_USE(key), (value))
#define RANGEMARK_IMPL_STYLED(d, action, name, color, category) \
  (RANGEMARK_IMPL_USE(color), RANGEMARK_IMPL_USE(category), (name))
#define RANGEMARK_IMPL_FUNC(d) 0
#define RANGEMARK_IMPL_METHOD(d) 0
#define RANGEMARK_IMPL_IF_ON(d, call) RANGEMARK_IMPL_USE(call)
#define RANGEMARK_IMPL_AT(d, level, call) (RANGEMARK_IMPL_USE(level), (call))
#define RANGEMARK_IMPL_SCOPE(d, call) RANGEMARK_IMPL_USE(call)
#define RANGEMARK_IMPL_RANGE(d, call) \
  (RANGEMARK_IMPL_USE(call), RANGEMARK_IMPL_NONE(rangemark_range))
#define RANGEMARK_IMPL_END(range) RANGEMARK_IMPL_CAST(void, range)
#define RANGEMARK_IMPL_PUSH(d, call) RANGEMARK_IMPL_USE(call)
#define RANGEMARK_IMPL_POP(d) RANGEMARK_IMPL_CAST(void, 0)
#define RANGEMARK_IMPL_START(d, name) \
  (RANGEMARK_IMPL_USE(name), RANGEMARK_IMPL_NONE(rangemark_handle))
#define RANGEMARK_IMPL_STOP(handle) RANGEMARK_IMPL_CAST(void, handle)
#define RANGEMARK_IMPL_LAUNCH(d, name) \
  (RANGEMARK_IMPL_USE(name), RANGEMARK_IMPL_NONE(rangemark_launch))
#define RANGEMARK_IMPL_FINISH(launch, device, start, end)                                    \
  (RANGEMARK_IMPL_CAST(void, launch), RANGEMARK_IMPL_USE(device), RANGEMARK_IMPL_USE(start), \
   RANGEMARK_IMPL_USE(end))
#define RANGEMARK_IMPL_CONTEXT(d) RANGEMARK_IMPL_NONE(rangemark_context)
#define RANGEMARK_IMPL_ENTER(context) RANGEMARK_IMPL_USE(context)

#else

#pragma GCC visibility push(default)
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#pragma GCC visibility pop

/* The code below is C, whatever warnings a C++ project has chosen. */
#if defined(__cplusplus) && !defined(__NVCC__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"
#pragma GCC diagnostic ignored "-Wzero-as-null-pointer-constant"
#elif !defined(__cplusplus)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wbad-function-cast"
#endif

#define RANGEMARK_IMPL_HIDDEN __attribute__((__visibility__("hidden")))
#define RANGEMARK_IMPL_RARELY(condition) __builtin_expect(condition, 0)
#define RANGEMARK_IMPL_LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define RANGEMARK_IMPL_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)
#define RANGEMARK_IMPL_SWAP(place, value) __atomic_exchange_n(&(place), value, __ATOMIC_SEQ_CST)
#define RANGEMARK_IMPL_ADD(place, value) __atomic_add_fetch(&(place), value, __ATOMIC_SEQ_CST)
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

/* In C++ the linker keeps one copy of each function. The 3 in names is the layouts' version. */
#ifdef __cplusplus
#define RANGEMARK_IMPL_INLINE \
  RANGEMARK_IMPL_ANYWHERE RANGEMARK_IMPL_HIDDEN __attribute__((__always_inline__)) inline
#define RANGEMARK_IMPL_FUNCTION RANGEMARK_IMPL_HIDDEN inline
#define RANGEMARK_IMPL_RARE RANGEMARK_IMPL_HIDDEN __attribute__((__noinline__)) inline
#define RANGEMARK_IMPL_ZERO \
  {}
inline namespace rangemark_impl_3 {
#else
/* Not `static`, which a C99 `inline` function may not call. */
#define RANGEMARK_IMPL_INLINE extern __inline__ __attribute__((__always_inline__, __gnu_inline__))
#define RANGEMARK_IMPL_FUNCTION static __inline__ __attribute__((__unused__))
#define RANGEMARK_IMPL_RARE static __attribute__((__noinline__, __unused__))
#define RANGEMARK_IMPL_ZERO \
  { 0 }
#endif

/* ---- What every library shares with librangemark.so, whose crate `abi` explains it ---- */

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

/* From its low end, a switch's word has: the highest level that is on, or ASK; flags; its own
 * level; the level that a window lends it; and how many threads have a window's pushes open. Pushes
 * are counted unless it is 0. */
enum {
  RANGEMARK_IMPL_ASK = 255,
  RANGEMARK_IMPL_DISABLED = 256,
  RANGEMARK_IMPL_UNREAD = 512,
  RANGEMARK_IMPL_UNPUSHED = 1024
};

struct rangemark_impl_switch {
  uint64_t word;
  struct rangemark_impl_text name;
  struct rangemark_impl_switch *next;
  const void *owner;
};

struct rangemark_impl_request {
  uint64_t asked, taken, answer, until, doubts, signal_frame, allocator[2], loader[3];
  char code[512];
};

struct rangemark_impl_hub {
  uint64_t lock;
  struct rangemark_impl_switch *switches;
  const struct rangemark_impl_table *table;
  uint64_t members, is_heard, hold, signature;
  struct rangemark_impl_request request;
};

/* `where` is the marker's file, and after its NUL any keys. */
#define RANGEMARK_IMPL_PARAMETERS                                                      \
  struct rangemark_impl_domain *impl_d, const char *impl_name, const char *impl_where, \
      uint32_t impl_form, const uint64_t *impl_values, uint32_t impl_line
#define RANGEMARK_IMPL_ARGUMENTS impl_d, impl_name, impl_where, impl_form, impl_values, impl_line
typedef uint64_t (*rangemark_impl_callee)(RANGEMARK_IMPL_PARAMETERS);

/* The start of the collector's table. Its tokens are odd. */
struct rangemark_impl_table {
  void (*for_rust[8])(void);
  void (*prepare)(struct rangemark_impl_hub *, unsigned char is_loading);
  unsigned char (*lend)(struct rangemark_impl_switch *);
  rangemark_impl_callee calls[3], any;
};

/* What an ELF note points at, so that the libraries in a process find their hub. */
enum { RANGEMARK_IMPL_ENROLLED = 1, RANGEMARK_IMPL_LOADED, RANGEMARK_IMPL_CLOSED };
struct rangemark_impl_slot {
  struct rangemark_impl_hub *hub;
  size_t stage, attend;
};

/* ---- The inline part: a marker tests one byte, and calls through its domain ---- */

/* A call's `form` has its action, whose low byte chooses among the domain's calls. The flags say
 * that the name lasts, that it is a signature, and that the first value is a style. The values'
 * kinds follow from bit 16 on. */
enum {
  RANGEMARK_IMPL_DO_BEGIN,
  RANGEMARK_IMPL_DO_END,
  RANGEMARK_IMPL_DO_FIELD,
  RANGEMARK_IMPL_DO_PUSH,
  RANGEMARK_IMPL_DO_POP,
  RANGEMARK_IMPL_DO_SKIP,
  RANGEMARK_IMPL_DO_SETTLE,
  RANGEMARK_IMPL_DO_MARK,
  RANGEMARK_IMPL_DO_START = 0x107,
  RANGEMARK_IMPL_DO_STOP = 0x207,
  RANGEMARK_IMPL_DO_LAUNCH = 0x307,
  RANGEMARK_IMPL_DO_FINISH = 0x407,
  RANGEMARK_IMPL_DO_PATH = 0x507,
  RANGEMARK_IMPL_DO_ENTER = 0x607,
  RANGEMARK_IMPL_DO_MUTE = 0x707,
  RANGEMARK_IMPL_DO_EXPECT = 0x807,
  RANGEMARK_IMPL_DO_DROP = 0x907,
  RANGEMARK_IMPL_ACTION = 0xFFF,
  RANGEMARK_IMPL_LITERAL = 0x1000,
  RANGEMARK_IMPL_SIGNATURE = 0x2000,
  RANGEMARK_IMPL_HAS_STYLE = 0x4000,
  RANGEMARK_IMPL_SITE_WORDS = 16 * (2048 + 16)
};

#ifdef __cplusplus
} /* namespace rangemark_impl_3 */
#endif

/* Only the file that defines a domain compiles the functions that it points at. */
struct rangemark_impl_domain {
  struct rangemark_impl_slot slot;
  rangemark_impl_callee calls[RANGEMARK_IMPL_DO_MARK + 1];
  struct rangemark_impl_switch state;
  uint64_t style, *sites;
  rangemark_impl_callee end_direct;
  const char *(*method)(const char *signature, const char *function, char *buffer);
  __attribute__((__format__(__printf__, 4, 5)))
  uint64_t (*begin_formatted)(struct rangemark_impl_domain *, const char *, uint32_t, const char *,
                              ...);
  rangemark_handle (*start)(struct rangemark_impl_domain *, const char *, const char *, uint32_t,
                            uint32_t);
  void (*stop)(rangemark_handle);
  const char *variable;
  uint64_t flags;
  struct {
    const struct rangemark_impl_table *table;
    void *nvtx;
    uint32_t has_looked, has_warned, has_uncounted_pushes, nvtx_claim;
  } found;
};

#ifdef __cplusplus
inline namespace rangemark_impl_3 {
#endif

/* An ordinary call needs a frame, and has the compiler move a function's arguments into registers
 * that its prologue has to push. On x86-64 a trampoline sees to both, only when it is called.
 *
 * gcc can be told that the call changes AVX-512's registers only if the whole file may use them. So
 * a function that gets AVX2 from an attribute has the trampoline save them, and a file that has
 * AVX2 and no more makes ordinary calls. */
#ifdef __has_feature
#if __has_feature(memory_sanitizer)
#define RANGEMARK_IMPL_ORDINARY_CALLS
#endif
#if __has_feature(address_sanitizer) || __has_feature(safe_stack)
#define RANGEMARK_IMPL_MOVES_LOCALS
#endif
#endif
#if !defined(__x86_64__) || !defined(__SSE2__) || !defined(__GCC_ASM_FLAG_OUTPUTS__) ||   \
    defined(__APX_F__) || defined(__CUDACC__) || defined(__CUDA__) || defined(__HIP__) || \
    defined(__NVCOMPILER) || defined(__INTEL_COMPILER) || defined(__clang_analyzer__) ||  \
    (!defined(__clang__) && defined(__AVX2__) && !defined(__AVX512F__))
#define RANGEMARK_IMPL_ORDINARY_CALLS
#endif

/* clang-format off */
#if defined(__clang__) || defined(__AVX512F__)
#define RANGEMARK_IMPL_VARIANT "f"
#define RANGEMARK_IMPL_UPPER_REGISTERS                                                            \
  "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25",       \
  "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2", "k3", "k4", "k5", "k6", \
  "k7",
#else
/* gcc writes "i" in a function that has AVX2, and else "f". */
#define RANGEMARK_IMPL_VARIANT "%~"
#define RANGEMARK_IMPL_UPPER_REGISTERS
#endif

/* It steps over the red zone, and leaves `form`, `line` and the values on the stack. */
#define RANGEMARK_IMPL_CALL_TRAMPOLINE(values, ...)                                               \
  __asm__ __volatile__("{lea %3, %0|lea %0, %3}\n\t" values "{pushq|push} %5\n\t{pushq|push} %4\n\t" \
                       "call rangemark_impl_3_call_" RANGEMARK_IMPL_VARIANT "\n\t"          \
                       "{lea 176(%%rsp), %%rsp|lea rsp, [rsp + 176]}"                             \
                       : "=&a"(result), "+r"(first), "+r"(second)                                 \
                       : "m"(d->slot.hub), "re"((uint64_t)form), __VA_ARGS__                      \
                       : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",  \
                         "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",            \
                         RANGEMARK_IMPL_UPPER_REGISTERS "st", "st(1)", "st(2)", "st(3)", "st(4)", \
                         "st(5)", "st(6)", "st(7)", "cc", "memory")

/* Each domain defines both variants, and the linker keeps one copy. The frame takes in the 176 bytes
 * of its caller's. Variant "i" saves the masks and zmm16 to zmm31, after a header of zeros. */
#define RANGEMARK_IMPL_TRAMPOLINES                                                                \
  ".ifndef rangemark_impl_3_is_there\n.set rangemark_impl_3_is_there, 1\n"                        \
  ".pushsection .text.rangemark_impl_3, \"axG\", @progbits, rangemark_impl_3_call_f, comdat\n"    \
  ".irp v, f, i\n.weak rangemark_impl_3_call_\\v\n.hidden rangemark_impl_3_call_\\v\n"            \
  ".type rangemark_impl_3_call_\\v, @function\n.balign 32\nrangemark_impl_3_call_\\v:\n"          \
  ".cfi_startproc\n.cfi_def_cfa_offset 184\n.cfi_offset 16, -184\n"                               \
  "  push rbp\n.cfi_def_cfa_offset 192\n.cfi_offset 6, -192\n"                                    \
  "  mov rbp, rsp\n.cfi_def_cfa_register 6\n"                                                     \
  "  push rdi; push rsi; push rdx; push rcx; push r8; push r9; mov rdi, rax; and rsp, -16\n"      \
  ".ifc \\v, i\n  sub rsp, 2688; and rsp, -64; xor edx, edx\n"                                    \
  "  .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n mov [rsp + 512 + 8 * \\n], rdx\n .endr\n"                   \
  "  mov eax, 160; xsave [rsp]\n.endif\n"                                                         \
  "  mov rsi, r10; mov rdx, r11; mov ecx, [rbp + 16]; lea r8, [rbp + 32]; mov r9d, [rbp + 24]\n"  \
  "  movzx eax, cl; call qword ptr [rdi + 8 * rax + 24]\n"                                        \
  ".ifc \\v, i\n  mov rsi, rax; xor edx, edx; mov eax, 160; xrstor [rsp]; mov rax, rsi\n.endif\n" \
  "  lea rsp, [rbp - 48]; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi; pop rbp\n"          \
  ".cfi_def_cfa 7, 184\n  ret\n.cfi_endproc\n.endr\n.popsection\n.endif\n"

/* gcc can put its own syntax back only within a function, and clang takes a frame only outside one. */
#if !defined(__x86_64__)
#define RANGEMARK_IMPL_TRAMPOLINES_WITHIN
#define RANGEMARK_IMPL_TRAMPOLINES_OUTSIDE
#elif defined(__clang__) || defined(__NVCOMPILER)
#define RANGEMARK_IMPL_TRAMPOLINES_WITHIN
#define RANGEMARK_IMPL_TRAMPOLINES_OUTSIDE ".intel_syntax noprefix\n" RANGEMARK_IMPL_TRAMPOLINES ".att_syntax\n"
#else
#define RANGEMARK_IMPL_TRAMPOLINES_WITHIN \
  __asm__ __volatile__(".intel_syntax noprefix\n" RANGEMARK_IMPL_TRAMPOLINES "{.att_syntax|}" ::: "memory");
#define RANGEMARK_IMPL_TRAMPOLINES_OUTSIDE
#endif
/* clang-format on */

struct rangemark_impl_value {
  /* Plus 1, or 0 for no value. */
  uint32_t kind;
  uint64_t bits;
};

RANGEMARK_IMPL_INLINE struct rangemark_impl_value rangemark_impl_value_of(int kind, uint64_t bits) {
  struct rangemark_impl_value value;
  value.kind = (uint32_t)(kind + 1);
  value.bits = bits;
  return value;
}

RANGEMARK_IMPL_INLINE struct rangemark_impl_value rangemark_impl_float(double number) {
  uint64_t bits;
  __builtin_memcpy(&bits, &number, sizeof bits);
  return rangemark_impl_value_of(RANGEMARK_IMPL_FLOAT, bits);
}

RANGEMARK_IMPL_INLINE uint64_t rangemark_impl_call(struct rangemark_impl_domain *d, uint32_t form,
                                                   const char *name, const char *where,
                                                   uint32_t line) {
#ifdef RANGEMARK_IMPL_ORDINARY_CALLS
  return RANGEMARK_IMPL_LOAD(d->calls[form & 255])(d, name, where, form, NULL, line);
#else
  register const char *first __asm__("r10") = name, *second __asm__("r11") = where;
  uint64_t result;
  RANGEMARK_IMPL_CALL_TRAMPOLINE("{lea -160(%%rsp), %%rsp|lea rsp, [rsp - 160]}\n\t",
                                 "re"((uint64_t)line));
  return result;
#endif
}

RANGEMARK_IMPL_INLINE uint64_t rangemark_impl_call_with(
    struct rangemark_impl_domain *d, uint32_t form, const char *name, uint32_t line,
    const char *where, struct rangemark_impl_value a, struct rangemark_impl_value b,
    struct rangemark_impl_value c, struct rangemark_impl_value e) {
  form |= a.kind << 16 | b.kind << 20 | c.kind << 24 | e.kind << 28;
  {
#ifdef RANGEMARK_IMPL_ORDINARY_CALLS
    const uint64_t values[4] = {a.bits, b.bits, c.bits, e.bits};
    return RANGEMARK_IMPL_LOAD(d->calls[form & 255])(d, name, where, form, values, line);
#else
    register const char *first __asm__("r10") = name, *second __asm__("r11") = where;
    uint64_t result;
    RANGEMARK_IMPL_CALL_TRAMPOLINE("{lea -128(%%rsp), %%rsp|lea rsp, [rsp - 128]}\n\t"
                                   "{pushq|push} %9\n\t{pushq|push} %8\n\t"
                                   "{pushq|push} %7\n\t{pushq|push} %6\n\t",
                                   "re"((uint64_t)line), "re"(a.bits), "re"(b.bits), "re"(c.bits),
                                   "re"(e.bits));
    return result;
#endif
  }
}

/* gcc does not compare an atomic in memory. */
#if !defined(RANGEMARK_IMPL_ORDINARY_CALLS) && !defined(__clang__)
#define RANGEMARK_IMPL_TEST(result, suffix, place) \
  __asm__ __volatile__("{cmp" suffix " $0, %1|cmp %1, 0}" : "=@ccne"(result) : "m"(place))
#else
#define RANGEMARK_IMPL_TEST(result, suffix, place) \
  ((result) = __atomic_load_n(&(place), __ATOMIC_RELAXED) != 0)
#endif

RANGEMARK_IMPL_INLINE int rangemark_impl_is_on(struct rangemark_impl_domain *d, uint64_t level) {
  uint64_t highest;
#if !defined(RANGEMARK_IMPL_ORDINARY_CALLS) && !defined(__clang__) && !defined(__cplusplus)
  int is_open;
  RANGEMARK_IMPL_TEST(is_open, "b", *(const unsigned char *)&d->state.word);
  if (!RANGEMARK_IMPL_RARELY(is_open)) return 0;
#endif
  highest = __atomic_load_n(&d->state.word, __ATOMIC_RELAXED) & 255;
  if (!RANGEMARK_IMPL_RARELY(highest >= level)) return 0;
  return highest != RANGEMARK_IMPL_ASK ||
         rangemark_impl_call(d, RANGEMARK_IMPL_DO_SETTLE, NULL, NULL, 0) >= level;
}

RANGEMARK_IMPL_INLINE int rangemark_impl_counts_pushes(struct rangemark_impl_domain *d) {
  int counts;
  RANGEMARK_IMPL_TEST(counts, "q", d->state.word);
  return RANGEMARK_IMPL_RARELY(counts) != 0;
}

RANGEMARK_IMPL_INLINE rangemark_range rangemark_impl_range(struct rangemark_impl_domain *d,
                                                           uint64_t token) {
  rangemark_range range;
  range.impl_token = token;
  range.impl_domain = d;
  return range;
}

RANGEMARK_IMPL_INLINE void rangemark_impl_end(rangemark_range range) {
  if (RANGEMARK_IMPL_RARELY(range.impl_token != 0))
    (void)rangemark_impl_call(range.impl_domain, RANGEMARK_IMPL_DO_END,
                              (const char *)range.impl_token, NULL, 0);
}

RANGEMARK_IMPL_INLINE rangemark_handle rangemark_impl_not_started(void) {
  rangemark_handle handle = {0, NULL, 0, 0};
  return handle;
}

RANGEMARK_IMPL_INLINE void rangemark_impl_stop(rangemark_handle handle) {
  if (RANGEMARK_IMPL_RARELY(handle.impl_token != 0)) handle.impl_domain->stop(handle);
}

RANGEMARK_IMPL_INLINE rangemark_launch rangemark_impl_launch(struct rangemark_impl_domain *d,
                                                             uint64_t ticket) {
  rangemark_launch launch;
  launch.impl_ticket = ticket;
  launch.impl_domain = d;
  return launch;
}

RANGEMARK_IMPL_INLINE rangemark_context rangemark_impl_context(struct rangemark_impl_domain *d) {
  rangemark_context context = {NULL, NULL};
  if (rangemark_impl_is_on(d, 1))
    context.impl_path = (const char *)rangemark_impl_call(d, RANGEMARK_IMPL_DO_PATH, NULL, NULL, 0);
  context.impl_domain = d;
  return context;
}

RANGEMARK_IMPL_INLINE rangemark_range rangemark_impl_enter(rangemark_context context) {
  struct rangemark_impl_domain *d = context.impl_domain;
  const char *path = (const char *)context.impl_path;
  if (!RANGEMARK_IMPL_RARELY(path != NULL)) return rangemark_impl_range(NULL, 0);
  return rangemark_impl_range(d, rangemark_impl_call(d, RANGEMARK_IMPL_DO_ENTER, path, NULL, 0));
}

#ifdef __cplusplus

/* Not hidden, since it may be a member of a coroutine's frame. */
struct rangemark_impl_scope {
  rangemark_range range;
  RANGEMARK_IMPL_INLINE ~rangemark_impl_scope() { rangemark_impl_end(range); }
};
#define RANGEMARK_IMPL_HOLD(scope, range) const rangemark_impl_scope scope = {range}

#define RANGEMARK_IMPL_OVERLOAD(type, body) \
  RANGEMARK_IMPL_INLINE rangemark_impl_value rangemark_impl_any(type value) { return body; }
RANGEMARK_IMPL_OVERLOAD(const char *,
                        rangemark_impl_value_of(RANGEMARK_IMPL_TEXT, (uintptr_t)value))
RANGEMARK_IMPL_OVERLOAD(char *, rangemark_impl_value_of(RANGEMARK_IMPL_TEXT, (uintptr_t)value))
RANGEMARK_IMPL_OVERLOAD(unsigned long, rangemark_impl_value_of(RANGEMARK_IMPL_UNSIGNED, value))
RANGEMARK_IMPL_OVERLOAD(unsigned long long, rangemark_impl_value_of(RANGEMARK_IMPL_UNSIGNED, value))
/* Classes 1 to 4 are integers, characters, enums and bool. Any other number converts to double. */
template <typename Number>
RANGEMARK_IMPL_OVERLOAD(Number, __builtin_classify_type(value) <= 4 && sizeof value <= 8
                                    ? rangemark_impl_value_of(RANGEMARK_IMPL_SIGNED,
                                                              static_cast<uint64_t>(value))
                                    : rangemark_impl_float(static_cast<double>(value)))
#define RANGEMARK_IMPL_VALUE(value) rangemark_impl_any(value)

#define RANGEMARK_IMPL_METHOD(d)                                                        \
  RANGEMARK_IMPL_WITH_ONE(d, BEGIN | RANGEMARK_IMPL_LITERAL | RANGEMARK_IMPL_SIGNATURE, \
                          __PRETTY_FUNCTION__, __LINE__, __FILE__,                      \
                          RANGEMARK_IMPL_BARE(reinterpret_cast<uintptr_t>(__func__)))

#else

#ifdef __clang__

RANGEMARK_IMPL_INLINE void rangemark_impl_end_scope(const rangemark_range *range) {
  rangemark_impl_end(*range);
}

#define RANGEMARK_IMPL_HOLD(scope, range)   \
  __extension__ const rangemark_range scope \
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
  RANGEMARK_IMPL_TEST(is_live, "q", scope->token);
  if (RANGEMARK_IMPL_RARELY(is_live)) {
    uint64_t token = scope->token;
    struct rangemark_impl_domain *d = scope->domain;
    if (scope->seal != RANGEMARK_IMPL_SEAL(token, d)) return;
    scope->seal = 0;
    rangemark_impl_end(rangemark_impl_range(d, token));
  }
}
#pragma GCC diagnostic pop

#define RANGEMARK_IMPL_HOLD(scope, range)                                     \
  volatile struct rangemark_impl_scope scope                                  \
      __attribute__((__cleanup__(rangemark_impl_end_scope)));                 \
  const int RANGEMARK_IMPL_JOIN(scope, _opened) __attribute__((__unused__)) = \
      rangemark_impl_open_scope(&scope, range)

#endif

/* C99 has no overloads. Each branch of a choice has to compile, whatever the value's type. */
#define RANGEMARK_IMPL_IS(value, sample)                                                   \
  (__builtin_classify_type(__builtin_choose_expr(                                          \
       __builtin_types_compatible_p(__typeof__((value) + 0), float), 0.0, (value) + 0)) == \
   __builtin_classify_type(sample))
#define RANGEMARK_IMPL_IF(value, sample) \
  __builtin_choose_expr(RANGEMARK_IMPL_IS(value, sample), (value) + 0, sample)
#define RANGEMARK_IMPL_VALUE(value)                                                               \
  __builtin_choose_expr(                                                                          \
      RANGEMARK_IMPL_IS(value, 0.0), rangemark_impl_float((double)RANGEMARK_IMPL_IF(value, 0.0)), \
      rangemark_impl_value_of(RANGEMARK_IMPL_IS(value, (char *)0)                                 \
                                  ? RANGEMARK_IMPL_TEXT                                           \
                                  : !((__typeof__(RANGEMARK_IMPL_IF(value, 0)))-1 > 0),           \
                              (uint64_t)((value) + 0)))

#define RANGEMARK_IMPL_METHOD(d) RANGEMARK_IMPL_FUNC(d)

#endif

/* In a coroutine, a variable that a jump passes is in the coroutine's frame. By its address the
 * collector tells a coroutine's scope, and gives it its fields. A sanitizer moves other variables
 * too. */
#if defined(__cpp_impl_coroutine) && !defined(__CUDACC__) && !defined(__SANITIZE_ADDRESS__) && \
    !defined(RANGEMARK_IMPL_MOVES_LOCALS)
#define RANGEMARK_IMPL_PLACE(d, scope)                                                             \
  __extension__({                                                                                  \
    switch (0) {                                                                                   \
      uint64_t rangemark_impl_probe;                                                               \
    default:                                                                                       \
      RANGEMARK_IMPL_WITH(d, EXPECT, __func__, 0, nullptr,                                         \
                          RANGEMARK_IMPL_BARE(reinterpret_cast<uintptr_t>(&rangemark_impl_probe)), \
                          RANGEMARK_IMPL_BARE(scope), RANGEMARK_IMPL_BARE(0),                      \
                          RANGEMARK_IMPL_BARE(0));                                                 \
    }                                                                                              \
  })
#else
#define RANGEMARK_IMPL_PLACE(d, scope) RANGEMARK_IMPL_CAST(void, 0)
#endif

#define RANGEMARK_IMPL_DOMAIN(d) (&rangemark_impl_3_domain_##d)
#define RANGEMARK_IMPL_IS_ON(d, level) \
  rangemark_impl_is_on(RANGEMARK_IMPL_DOMAIN(d), RANGEMARK_IMPL_CAST(uint64_t, level))
#define RANGEMARK_IMPL_FORM(name)                                     \
  (__builtin_constant_p(name) || !__builtin_strcmp(#name, "__func__") \
       ? 0u + RANGEMARK_IMPL_LITERAL                                  \
       : 0u)
#define RANGEMARK_IMPL_STYLE(color, category)        \
  ((RANGEMARK_IMPL_CAST(uint64_t, category) << 32) | \
   (RANGEMARK_IMPL_CAST(uint64_t, color) & 0xFFFFFFFFu))

/* The calls of the markers. A bare value is no field. */
#define RANGEMARK_IMPL_CALL(d, action, name, where, line) \
  rangemark_impl_call(RANGEMARK_IMPL_DOMAIN(d), RANGEMARK_IMPL_DO_##action, name, where, line)
#define RANGEMARK_IMPL_JUST(d, action) \
  RANGEMARK_IMPL_CALL(d, action, RANGEMARK_IMPL_NULL, RANGEMARK_IMPL_NULL, 0)
#define RANGEMARK_IMPL_WITH(d, action, ...) \
  rangemark_impl_call_with(RANGEMARK_IMPL_DOMAIN(d), RANGEMARK_IMPL_DO_##action, __VA_ARGS__)
#define RANGEMARK_IMPL_BARE(bits) rangemark_impl_value_of(-1, bits)
#define RANGEMARK_IMPL_WITH_ONE(d, action, name, line, where, value)               \
  RANGEMARK_IMPL_WITH(d, action, name, line, where, value, RANGEMARK_IMPL_BARE(0), \
                      RANGEMARK_IMPL_BARE(0), RANGEMARK_IMPL_BARE(0))
#define RANGEMARK_IMPL_NAMED(d, action, name)                                                 \
  rangemark_impl_call(RANGEMARK_IMPL_DOMAIN(d),                                               \
                      RANGEMARK_IMPL_DO_##action | RANGEMARK_IMPL_FORM(name), name, __FILE__, \
                      __LINE__)
#define RANGEMARK_IMPL_FUNC(d) \
  RANGEMARK_IMPL_CALL(d, BEGIN | RANGEMARK_IMPL_LITERAL, __func__, __FILE__, __LINE__)
#define RANGEMARK_IMPL_STYLED(d, action, name, color, category)                                  \
  rangemark_impl_call_with(                                                                      \
      RANGEMARK_IMPL_DOMAIN(d),                                                                  \
      RANGEMARK_IMPL_DO_##action | RANGEMARK_IMPL_HAS_STYLE | RANGEMARK_IMPL_FORM(name), name,   \
      __LINE__, __FILE__ "\0styled", RANGEMARK_IMPL_BARE(RANGEMARK_IMPL_STYLE(color, category)), \
      RANGEMARK_IMPL_BARE(0), RANGEMARK_IMPL_BARE(0), RANGEMARK_IMPL_BARE(0))
#define RANGEMARK_IMPL_FORMATTED(d, ...)                                                  \
  RANGEMARK_IMPL_DOMAIN(d)->begin_formatted(RANGEMARK_IMPL_DOMAIN(d), __FILE__, __LINE__, \
                                            __VA_ARGS__)
#define RANGEMARK_IMPL_FIELD(d, key, value) \
  (RANGEMARK_IMPL_PLACE(d, 0),              \
   rangemark_impl_field_of(RANGEMARK_IMPL_DOMAIN(d), key, RANGEMARK_IMPL_VALUE(value)))

/* In place of a line it passes the key's length, if that is known. */
RANGEMARK_IMPL_INLINE uint64_t rangemark_impl_field_of(struct rangemark_impl_domain *d,
                                                       const char *key,
                                                       struct rangemark_impl_value value) {
  uint32_t length = 0;
#ifndef __NVCC__
  if (key && __builtin_constant_p(__builtin_strlen(key))) length = (uint32_t)__builtin_strlen(key);
#endif
  return rangemark_impl_call(d, RANGEMARK_IMPL_DO_FIELD | value.kind << 16, key,
                             (const char *)value.bits, length);
}

/* Pairs of keys and values become a `where`, and four values. */
/* clang-format off */
#define RANGEMARK_IMPL_PAIRS_1(a, w) __FILE__ "\0" a, RANGEMARK_IMPL_VALUE(w), RANGEMARK_IMPL_BARE(0), \
  RANGEMARK_IMPL_BARE(0), RANGEMARK_IMPL_BARE(0)
#define RANGEMARK_IMPL_PAIRS_2(a, w, b, x) __FILE__ "\0" a "\0" b, RANGEMARK_IMPL_VALUE(w), \
  RANGEMARK_IMPL_VALUE(x), RANGEMARK_IMPL_BARE(0), RANGEMARK_IMPL_BARE(0)
#define RANGEMARK_IMPL_PAIRS_3(a, w, b, x, c, y) __FILE__ "\0" a "\0" b "\0" c, \
  RANGEMARK_IMPL_VALUE(w), RANGEMARK_IMPL_VALUE(x), RANGEMARK_IMPL_VALUE(y), RANGEMARK_IMPL_BARE(0)
#define RANGEMARK_IMPL_PAIRS_4(a, w, b, x, c, y, e, z) __FILE__ "\0" a "\0" b "\0" c "\0" e, \
  RANGEMARK_IMPL_VALUE(w), RANGEMARK_IMPL_VALUE(x), RANGEMARK_IMPL_VALUE(y), RANGEMARK_IMPL_VALUE(z)
/* clang-format on */
#define RANGEMARK_IMPL_COUNT(a, b, c, e, f, g, h, i, j, k, l, m, count, ...) \
  RANGEMARK_IMPL_PAIRS_##count
#define RANGEMARK_IMPL_FIELDS(d, name, ...)                                                        \
  RANGEMARK_IMPL_WITH(d, BEGIN | RANGEMARK_IMPL_FORM(name), name, __LINE__,                        \
                      RANGEMARK_IMPL_COUNT(__VA_ARGS__, AT_MOST_4, ODD, AT_MOST_4, ODD, 4, ODD, 3, \
                                           ODD, 2, ODD, 1, ODD, ~)(__VA_ARGS__))

/* What each marker does around its call. */
#define RANGEMARK_IMPL_IF_ON(d, call) \
  RANGEMARK_IMPL_CAST(void, RANGEMARK_IMPL_IS_ON(d, 1) ? (call) : 0)
#define RANGEMARK_IMPL_RANGE(d, call) \
  rangemark_impl_range(RANGEMARK_IMPL_DOMAIN(d), RANGEMARK_IMPL_IS_ON(d, 1) ? (call) : 0)
/* The fields in a scope whose level is off are not those of the range around it. */
#define RANGEMARK_IMPL_AT(d, level, call) \
  (RANGEMARK_IMPL_IS_ON(d, level) ? (call) : RANGEMARK_IMPL_JUST(d, MUTE))
#define RANGEMARK_IMPL_VARIABLE RANGEMARK_IMPL_JOIN(rangemark_impl_scope_, __COUNTER__)
#define RANGEMARK_IMPL_SCOPE(d, call) RANGEMARK_IMPL_SCOPE_IN(RANGEMARK_IMPL_VARIABLE, d, call)
#define RANGEMARK_IMPL_SCOPE_IN(scope, d, call) \
  RANGEMARK_IMPL_HOLD(                          \
      scope, RANGEMARK_IMPL_RANGE(              \
                 d, (RANGEMARK_IMPL_PLACE(d, reinterpret_cast<uintptr_t>(&(scope))), call)))
#define RANGEMARK_IMPL_ENTER(context) \
  RANGEMARK_IMPL_HOLD(RANGEMARK_IMPL_VARIABLE, rangemark_impl_enter(context))
#define RANGEMARK_IMPL_END(range) rangemark_impl_end(range)
#define RANGEMARK_IMPL_PUSH(d, call)                                                         \
  RANGEMARK_IMPL_CAST(void, !rangemark_impl_counts_pushes(RANGEMARK_IMPL_DOMAIN(d)) ? 0      \
                            : RANGEMARK_IMPL_IS_ON(d, 1)                            ? (call) \
                                                         : RANGEMARK_IMPL_JUST(d, SKIP))
#define RANGEMARK_IMPL_POP(d)                                                       \
  RANGEMARK_IMPL_CAST(void, !rangemark_impl_counts_pushes(RANGEMARK_IMPL_DOMAIN(d)) \
                                ? 0                                                 \
                                : RANGEMARK_IMPL_JUST(d, POP))
#define RANGEMARK_IMPL_START(d, name)                                              \
  (RANGEMARK_IMPL_IS_ON(d, 1)                                                      \
       ? RANGEMARK_IMPL_DOMAIN(d)->start(RANGEMARK_IMPL_DOMAIN(d), name, __FILE__, \
                                         RANGEMARK_IMPL_FORM(name), __LINE__)      \
       : rangemark_impl_not_started())
#define RANGEMARK_IMPL_STOP(handle) rangemark_impl_stop(handle)
#define RANGEMARK_IMPL_CONTEXT(d) rangemark_impl_context(RANGEMARK_IMPL_DOMAIN(d))
#define RANGEMARK_IMPL_LAUNCH(d, name)            \
  rangemark_impl_launch(RANGEMARK_IMPL_DOMAIN(d), \
                        RANGEMARK_IMPL_IS_ON(d, 1) ? RANGEMARK_IMPL_NAMED(d, LAUNCH, name) : 0)
#define RANGEMARK_IMPL_FINISH(launch, device, start, end)                                         \
  __extension__({                                                                                 \
    const rangemark_launch rangemark_impl_l = (launch);                                           \
    if (__builtin_expect(rangemark_impl_l.impl_ticket != 0, 0))                                   \
      rangemark_impl_call_with(                                                                   \
          rangemark_impl_l.impl_domain, RANGEMARK_IMPL_DO_FINISH, device, 0, RANGEMARK_IMPL_NULL, \
          RANGEMARK_IMPL_BARE(rangemark_impl_l.impl_ticket),                                      \
          RANGEMARK_IMPL_BARE(RANGEMARK_IMPL_CAST(uint64_t, start)),                              \
          RANGEMARK_IMPL_BARE(RANGEMARK_IMPL_CAST(uint64_t, end)), RANGEMARK_IMPL_BARE(0));       \
  })

/* ---- Defining a domain ---- */

enum { RANGEMARK_IMPL_MAX_DEPTH = 4096 };

/* One thread's pushes, with a bit for each that was delivered. */
struct rangemark_impl_pushes {
  uint32_t depth;
  /* The ranges up to this depth came before there was a collector. */
  uint32_t direct;
  /* The domain in whose word this thread is counted. */
  const struct rangemark_impl_domain *counted;
  uint64_t delivered[RANGEMARK_IMPL_MAX_DEPTH / 64];
};

#define RANGEMARK_IMPL_DECLARE(d)          \
  RANGEMARK_IMPL_DECLARE_TOGGLES(d, ONCE_) \
  RANGEMARK_IMPL_C RANGEMARK_IMPL_HIDDEN struct rangemark_impl_domain rangemark_impl_3_domain_##d

/* gcc's link-time optimiser does not see that the note uses the symbol. */
#if defined(__clang__) || defined(__NVCC__)
#define RANGEMARK_IMPL_KEPT __attribute__((__used__))
#else
#define RANGEMARK_IMPL_KEPT __attribute__((__used__, __externally_visible__))
#endif

/* A domain is its shared object's own, but its count of pushes is visible to the loader, so that a
 * header-only library may push in one shared object and pop in another. */
/* clang-format off */
#define RANGEMARK_IMPL_DEFINE(d, variable, flags, color, category, linkage)                       \
  RANGEMARK_IMPL_DECLARE(d);                                                                      \
  RANGEMARK_IMPL_C_OPEN                                                                           \
  extern RANGEMARK_IMPL_EXPORT __thread struct rangemark_impl_pushes rangemark_impl_3_pushes_##d; \
  RANGEMARK_IMPL_##linkage __thread struct rangemark_impl_pushes rangemark_impl_3_pushes_##d =    \
      RANGEMARK_IMPL_ZERO;                                                                        \
  RANGEMARK_IMPL_FUNCTION uint64_t rangemark_impl_3_stack_##d(RANGEMARK_IMPL_PARAMETERS) {        \
    return rangemark_impl_push_or_pop(RANGEMARK_IMPL_ARGUMENTS, &rangemark_impl_3_pushes_##d);    \
  }                                                                                               \
  __attribute__((__constructor__(101))) static void rangemark_impl_3_load_##d(void) {             \
    RANGEMARK_IMPL_TRAMPOLINES_WITHIN                                                             \
    rangemark_impl_on_load(RANGEMARK_IMPL_DOMAIN(d));                                             \
  }                                                                                               \
  __attribute__((__destructor__(101))) static void rangemark_impl_3_unload_##d(void) {            \
    rangemark_impl_on_unload(RANGEMARK_IMPL_DOMAIN(d));                                           \
  }                                                                                               \
  RANGEMARK_IMPL_##linkage RANGEMARK_IMPL_KEPT                                                    \
  struct rangemark_impl_domain rangemark_impl_3_domain_##d = {                                    \
      RANGEMARK_IMPL_ZERO,                                                                        \
      {rangemark_impl_deliver, rangemark_impl_end_direct, rangemark_impl_deliver,                 \
       rangemark_impl_3_stack_##d, rangemark_impl_3_stack_##d, rangemark_impl_3_stack_##d,        \
       rangemark_impl_settle, rangemark_impl_deliver},                                            \
      {RANGEMARK_IMPL_UNREAD | RANGEMARK_IMPL_ASK, {#d, sizeof(#d) - 1}, RANGEMARK_IMPL_NULL,     \
       RANGEMARK_IMPL_NULL},                                                                      \
      RANGEMARK_IMPL_STYLE(color, category), RANGEMARK_IMPL_NULL, rangemark_impl_end_direct,      \
      rangemark_impl_method, rangemark_impl_begin_formatted, rangemark_impl_start,                \
      rangemark_impl_stop_now, variable, flags, RANGEMARK_IMPL_ZERO};                             \
  RANGEMARK_IMPL_C_CLOSE                                                                          \
  __asm__(RANGEMARK_IMPL_TRAMPOLINES_OUTSIDE                                                      \
          ".pushsection .note.rangemark, \"a\", %note\n"                                          \
          ".balign 4\n.long 10, 4, 3\n.asciz \"rangemark\"\n"                                     \
          ".balign 4\n.long rangemark_impl_3_domain_" #d " - .\n"                                 \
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

struct rangemark_impl_action {
  void *handler;
  struct rangemark_impl_signals mask;
  unsigned flags;
  void *restorer;
};

int rangemark_impl_dl_iterate_phdr(int (*)(struct rangemark_impl_object *, size_t, void *), void *)
    RANGEMARK_IMPL_ALIAS("dl_iterate_phdr");
int rangemark_impl_dladdr(const void *, struct rangemark_impl_symbol_info *)
    RANGEMARK_IMPL_ALIAS("dladdr");
char *rangemark_impl_secure_getenv(const char *) RANGEMARK_IMPL_ALIAS("secure_getenv");
int rangemark_impl_poll(void *, unsigned long, int) RANGEMARK_IMPL_ALIAS("poll");
long rangemark_impl_write(int, const void *, size_t) RANGEMARK_IMPL_ALIAS("write");
int rangemark_impl_getpid(void) RANGEMARK_IMPL_ALIAS("getpid");
unsigned long rangemark_impl_getauxval(unsigned long) RANGEMARK_IMPL_ALIAS("getauxval");
void *rangemark_impl_mmap(void *, size_t, int, int, int, long) RANGEMARK_IMPL_ALIAS("mmap");
int rangemark_impl_munmap(void *, size_t) RANGEMARK_IMPL_ALIAS("munmap");
int rangemark_impl_mprotect(void *, size_t, int) RANGEMARK_IMPL_ALIAS("mprotect");
int rangemark_impl_madvise(void *, size_t, int) RANGEMARK_IMPL_ALIAS("madvise");
long rangemark_impl_read_memory(int, const void *, unsigned long, const void *, unsigned long,
                                unsigned long) RANGEMARK_IMPL_ALIAS("process_vm_readv");
int rangemark_impl_sigaction(int, const void *, struct rangemark_impl_action *)
    RANGEMARK_IMPL_ALIAS("sigaction");
int rangemark_impl_sigprocmask(int, const struct rangemark_impl_signals *,
                               struct rangemark_impl_signals *) RANGEMARK_IMPL_ALIAS("sigprocmask");
int rangemark_impl_sigpending(struct rangemark_impl_signals *) RANGEMARK_IMPL_ALIAS("sigpending");
int rangemark_impl_sigtimedwait(const struct rangemark_impl_signals *, void *, const long *)
    RANGEMARK_IMPL_ALIAS("sigtimedwait");
/* Before glibc 2.34 these are in libpthread, which a program need not have. */
static __typeof__(pthread_create) rangemark_impl_spawn
    __attribute__((__weakref__("pthread_create")));
static __typeof__(pthread_detach) rangemark_impl_detach
    __attribute__((__weakref__("pthread_detach")));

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

/* Zeroed pages that take no memory until they are touched, or null. */
RANGEMARK_IMPL_FUNCTION char *rangemark_impl_pages(size_t bytes) {
  enum { read_write = 3, private_and_lazy = 0x4022 };
  void *start = rangemark_impl_mmap(NULL, bytes, read_write, private_and_lazy, -1, 0);
  return (intptr_t)start == -1 ? NULL : (char *)start;
}

/* Sleeps for a millisecond, during which the thread cannot be cancelled. */
RANGEMARK_IMPL_FUNCTION void rangemark_impl_pause(void) {
  int before;
  (void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
  (void)rangemark_impl_poll(NULL, 0, 1);
  (void)pthread_setcancelstate(before, &before);
}

/* Runs `work` on a stack of its own: the dynamic loader alone needs more than a small thread or a
 * signal handler has. Valgrind takes a move of under 2 MB for a frame, so that much stays
 * unused. */
RANGEMARK_IMPL_RARE void rangemark_impl_roomy(void (*work)(struct rangemark_impl_domain *),
                                              struct rangemark_impl_domain *d) {
#if defined(__x86_64__) || defined(__aarch64__)
  enum { bytes = 11 << 20, top = 8 << 20 };
  char *stack = rangemark_impl_pages(bytes);
  /* Asking for it makes a frame pointer, by which an unwinder walks back to the first stack. */
  void *volatile frame = __builtin_frame_address(0);
  (void)frame;
  if (stack) {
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

/* ---- The hub: the page that a process's marked libraries share ---- */

/* The first hub that any slot has wins, else the candidate. Every later slot gets the winner. */
RANGEMARK_IMPL_FUNCTION void rangemark_impl_offer(struct rangemark_impl_slot *slot,
                                                  void *candidate) {
  struct rangemark_impl_hub **hub = (struct rangemark_impl_hub **)candidate, *there = NULL;
  if (!RANGEMARK_IMPL_REPLACE(slot->hub, there, *hub)) *hub = there;
}

RANGEMARK_IMPL_FUNCTION int rangemark_impl_visit_object(struct rangemark_impl_object *object,
                                                        size_t size, void *candidate) {
  enum { note_segment = 4, version = 3 };
  const struct rangemark_impl_segment *segment = object->segments;
  for ((void)size; segment < object->segments + object->segment_count; segment++) {
    uintptr_t note = object->base + segment->address, end = note + segment->size;
    uintptr_t slack = segment->alignment == 8 ? 7 : 3;
    while (segment->type == note_segment && note + 12 <= end) {
      const uint32_t *head = (const uint32_t *)note;
      uintptr_t content = (note + 12 + head[0] + slack) & ~slack;
      note = (content + head[1] + slack) & ~slack;
      if (note <= end && head[0] == 10 && head[1] >= 4 && head[2] == version &&
          !memcmp(head + 3, "rangemark", 10))
        rangemark_impl_offer(
            (struct rangemark_impl_slot *)(content + (uintptr_t) * (const int32_t *)content),
            candidate);
    }
  }
  return 0;
}

/* The first call is the constructor's, so no marker waits for the loader. */
RANGEMARK_IMPL_FUNCTION struct rangemark_impl_hub *
rangemark_impl_the_hub(struct rangemark_impl_domain *d) {
  static struct rangemark_impl_hub lone;
  struct rangemark_impl_hub *hub = NULL;
  size_t stage = RANGEMARK_IMPL_LOAD(d->slot.stage);
  int round;
  for (round = 0; round < 2 && !stage && !hub; round++) {
    if (round) hub = (struct rangemark_impl_hub *)(void *)rangemark_impl_pages(4096);
    (void)rangemark_impl_dl_iterate_phdr(rangemark_impl_visit_object, &hub);
    rangemark_impl_offer(&d->slot, &hub);
  }
  if (!(hub = RANGEMARK_IMPL_LOAD(d->slot.hub))) hub = &lone;
  if (!stage && RANGEMARK_IMPL_REPLACE(d->slot.stage, stage, (size_t)RANGEMARK_IMPL_ENROLLED)) {
    RANGEMARK_IMPL_STORE(hub->signature, (uintptr_t)hub ^ 0x72616E67656D6B33u);
    (void)RANGEMARK_IMPL_ADD(hub->members, 1);
  }
  return hub;
}

/* The lock of the list of switches holds a pid, so that a forked child can take it over. */
RANGEMARK_IMPL_FUNCTION void rangemark_impl_lock(struct rangemark_impl_hub *hub,
                                                 struct rangemark_impl_signals *before) {
  const uint64_t pid = (uint64_t)rangemark_impl_getpid();
  rangemark_impl_defer_signals(before);
  while (RANGEMARK_IMPL_SWAP(hub->lock, pid) == pid) rangemark_impl_pause();
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_unlock(struct rangemark_impl_hub *hub,
                                                   const struct rangemark_impl_signals *before) {
  RANGEMARK_IMPL_STORE(hub->lock, 0u);
  (void)rangemark_impl_sigprocmask(RANGEMARK_IMPL_SETMASK, before, NULL);
}

/* Whether a word from `rangemark attach` has this process's pid, and a second that is not over. */
RANGEMARK_IMPL_FUNCTION int rangemark_impl_is_current(uint64_t word, uint64_t until) {
  return word && word >> 32 == (uint64_t)rangemark_impl_getpid() && (uint64_t)time(NULL) <= until;
}

/* The library stays while `rangemark attach` is between its look at the switches and its write. */
RANGEMARK_IMPL_RARE void rangemark_impl_on_unload(struct rangemark_impl_domain *d) {
  enum { dont_need = 4 };
  struct rangemark_impl_hub *hub = rangemark_impl_the_hub(d);
  struct rangemark_impl_switch **link = &hub->switches;
  struct rangemark_impl_signals before;
  uint64_t hold;
  if (RANGEMARK_IMPL_SWAP(d->slot.stage, (size_t)RANGEMARK_IMPL_CLOSED) == RANGEMARK_IMPL_CLOSED)
    return;
  rangemark_impl_lock(hub, &before);
  while (*link && *link != &d->state) link = &(*link)->next;
  if (*link) RANGEMARK_IMPL_STORE(*link, d->state.next);
  rangemark_impl_unlock(hub, &before);
  for (; hold = RANGEMARK_IMPL_LOAD(hub->hold), rangemark_impl_is_current(hold, (uint32_t)hold);)
    rangemark_impl_pause();
  if (!RANGEMARK_IMPL_ADD(hub->members, ~(uint64_t)0) && hub == RANGEMARK_IMPL_LOAD(d->slot.hub) &&
      !RANGEMARK_IMPL_LOAD(hub->table) && !RANGEMARK_IMPL_LOAD(hub->request.taken))
    (void)rangemark_impl_madvise(hub, 1, dont_need);
}

/* The collector, if any library has published one. It takes over the calls that have to be fast. */
RANGEMARK_IMPL_FUNCTION const struct rangemark_impl_table *
rangemark_impl_published(struct rangemark_impl_domain *d) {
  static uint64_t sites[RANGEMARK_IMPL_SITE_WORDS];
  const struct rangemark_impl_table *table = RANGEMARK_IMPL_LOAD(d->found.table);
  struct rangemark_impl_hub *hub = table ? NULL : rangemark_impl_the_hub(d);
  int action = RANGEMARK_IMPL_DO_FIELD;
  if (hub && (table = RANGEMARK_IMPL_LOAD(hub->table)) != NULL) {
    table->prepare(hub, 0);
    RANGEMARK_IMPL_STORE(d->sites, &sites[0]);
    for (; action >= 0; action--) RANGEMARK_IMPL_STORE(d->calls[action], table->calls[action]);
    RANGEMARK_IMPL_STORE(d->found.table, table);
  }
  return table;
}

/* ---- Handing on a request of `rangemark attach`: a marker starts a thread for the rest ---- */

#ifdef RANGEMARK_NO_ATTACH
#define rangemark_impl_hand_on(d, request) 0
#else

/* A handler may have interrupted malloc. It runs with its signal blocked, unless it has SA_NODEFER.
 * Only then is the stack searched, by the kernel, for the word whose complement is `frame`. */
RANGEMARK_IMPL_RARE int rangemark_impl_may_be_in_handler(uint64_t frame) {
  enum { no_defer = 0x40000000, most = 8 << 20 };
  struct rangemark_impl_signals blocked = {{0}};
  struct rangemark_impl_action action = RANGEMARK_IMPL_ZERO;
  uint64_t words[32] = {0};
  uintptr_t ours[2] = {0, sizeof words}, theirs[2] = {0, sizeof words}, left;
  int index;
  (void)rangemark_impl_sigprocmask(RANGEMARK_IMPL_BLOCK, NULL, &blocked);
  for (index = 1; index <= 64 && !blocked.bits[0]; index++)
    blocked.bits[0] = !rangemark_impl_sigaction(index, NULL, &action) && (action.flags & no_defer);
  ours[0] = (uintptr_t)words;
  theirs[0] = (uintptr_t)__builtin_frame_address(0) / sizeof words * sizeof words;
  /* A thread's descriptor is above its stack, and that of the main thread below. */
  left = (uintptr_t)pthread_self() - theirs[0];
  for (left = (left < most ? left : 0u + most) / sizeof words; left && blocked.bits[0]; left--) {
    if (rangemark_impl_read_memory(rangemark_impl_getpid(), ours, 1, theirs, 1, 0) < 0)
      return errno != EFAULT;
    for (index = 0; index < 32; index++)
      if (!~(words[index] ^ frame)) return 1;
    theirs[0] += sizeof words;
  }
  return 0;
}

/* Its first instructions come with the request, and run from a page of their own, since this
 * library may be unloaded before the thread is scheduled. Only a debugger can write a request. */
RANGEMARK_IMPL_FUNCTION int rangemark_impl_start_thread(struct rangemark_impl_request *request) {
  enum { read_and_execute = 5 };
  struct rangemark_impl_signals all = {{~(uint64_t)0}}, before;
  char *page = request->loader[2] ? NULL : rangemark_impl_pages(sizeof request->code);
  pthread_t thread;
  int error;
  if (page && !rangemark_impl_mprotect(memcpy(page, request->code, sizeof request->code), 1,
                                       read_and_execute))
    request->loader[2] = (uintptr_t)page;
  if (!request->loader[2] || !rangemark_impl_spawn) return 0;
  request->loader[0] = (uintptr_t)dlopen;
  request->loader[1] = (uintptr_t)dlsym;
  (void)rangemark_impl_sigprocmask(RANGEMARK_IMPL_BLOCK, &all, &before);
  error = rangemark_impl_spawn(&thread, NULL, (void *(*)(void *))request->loader[2], request);
  (void)rangemark_impl_sigprocmask(RANGEMARK_IMPL_SETMASK, &before, NULL);
  return !error && !rangemark_impl_detach(thread);
}

/* Says whether the request still waits for a marker of this library. */
RANGEMARK_IMPL_FUNCTION int rangemark_impl_hand_on(struct rangemark_impl_domain *d,
                                                   struct rangemark_impl_request *request) {
  enum { at_secure = 23, no_thread = -3 };
  uint64_t asked = RANGEMARK_IMPL_LOAD(request->asked), taken = 0,
           doubts = RANGEMARK_IMPL_LOAD(request->doubts);
  if (RANGEMARK_IMPL_LOAD(request->taken) || !rangemark_impl_is_current(asked, request->until) ||
      ((uintptr_t)d >= request->allocator[0] && (uintptr_t)d < request->allocator[1]) ||
      rangemark_impl_getauxval(at_secure))
    return 0;
  /* Finding out takes long, so after many doubts most markers do not try. */
  if ((doubts > 256 && doubts % 1024) || rangemark_impl_may_be_in_handler(request->signal_frame))
    return RANGEMARK_IMPL_ADD(request->doubts, 1) != 0;
  if (!RANGEMARK_IMPL_REPLACE(request->taken, taken, asked)) return 0;
  if (RANGEMARK_IMPL_LOAD(request->asked) != asked) RANGEMARK_IMPL_STORE(request->taken, 0u);
  else if (!rangemark_impl_start_thread(request))
    RANGEMARK_IMPL_STORE(request->answer, (uint64_t)no_thread);
  return 0;
}
#endif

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
    if (number >= RANGEMARK_IMPL_ASK) number = RANGEMARK_IMPL_ASK - 1;
  }
  return number;
}

RANGEMARK_IMPL_FUNCTION uint64_t rangemark_impl_level(void) {
  static int known; /* the level plus 1 */
  if (!RANGEMARK_IMPL_LOAD(known)) {
    const char *value = getenv("RANGEMARK_LEVEL");
    struct rangemark_impl_text text = rangemark_impl_trim(value, value ? strlen(value) : 0);
    int level = text.length ? rangemark_impl_number(text.start, text.length) : 1;
    if (!RANGEMARK_IMPL_SWAP(known, level < 0 ? 2 : level + 1) && level < 0)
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
        !RANGEMARK_IMPL_SWAP(d->found.has_warned, 1u))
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

/* Sets a switch's own level, which also overrides a window. Its library settles it at its next
 * marker. */
RANGEMARK_IMPL_FUNCTION void rangemark_impl_set(struct rangemark_impl_switch *state,
                                                uint64_t level) {
  uint64_t word = RANGEMARK_IMPL_LOAD(state->word),
           own = level ? level << 16 : 0u + RANGEMARK_IMPL_DISABLED;
  while (!RANGEMARK_IMPL_REPLACE(state->word, word, word >> 32 << 32 | own | RANGEMARK_IMPL_ASK))
    continue;
}

enum { RANGEMARK_IMPL_FIND, RANGEMARK_IMPL_ADOPT, RANGEMARK_IMPL_SET };

/* Lists the switch. Then it either sets all of its name to `level`, or at its first use takes the
 * state of one that has been used; with none, ADOPT takes `level`. */
RANGEMARK_IMPL_RARE void rangemark_impl_among_namesakes(struct rangemark_impl_domain *d, int task,
                                                        uint64_t level) {
  struct rangemark_impl_hub *hub = rangemark_impl_the_hub(d);
  struct rangemark_impl_switch *other;
  struct rangemark_impl_signals before;
  uint64_t found = task == RANGEMARK_IMPL_ADOPT ? level << 16 : 0u + RANGEMARK_IMPL_UNREAD;
  rangemark_impl_lock(hub, &before);
  if (RANGEMARK_IMPL_LOAD(hub->table)) found |= (uint64_t)RANGEMARK_IMPL_ASK << 24;
  if (!d->state.owner && RANGEMARK_IMPL_LOAD(d->slot.stage) != RANGEMARK_IMPL_CLOSED) {
    d->state.owner = &d->slot;
    d->state.next = hub->switches;
    RANGEMARK_IMPL_STORE(hub->switches, &d->state);
  }
  for (other = hub->switches; other; other = other->next) {
    uint64_t word = (uint32_t)RANGEMARK_IMPL_LOAD(other->word);
    if (!rangemark_impl_is_named(d, other->name)) continue;
    if (task == RANGEMARK_IMPL_SET) rangemark_impl_set(other, level);
    else if (!(word & RANGEMARK_IMPL_UNREAD)) found = word;
  }
  if (task == RANGEMARK_IMPL_SET) rangemark_impl_set(&d->state, level);
  else if (RANGEMARK_IMPL_LOAD(d->state.word) & ~found & RANGEMARK_IMPL_UNREAD)
    RANGEMARK_IMPL_STORE(d->state.word, found | RANGEMARK_IMPL_UNPUSHED | RANGEMARK_IMPL_ASK);
  rangemark_impl_unlock(hub, &before);
}

RANGEMARK_IMPL_RARE void rangemark_impl_toggle(struct rangemark_impl_domain *d, int on) {
  int host_errno = errno;
  rangemark_impl_among_namesakes(d, RANGEMARK_IMPL_SET, on ? rangemark_impl_level() : 0);
  errno = host_errno;
}

/* The highest level that is on, for a switch whose low byte does not say. */
RANGEMARK_IMPL_FUNCTION uint64_t rangemark_impl_settle(RANGEMARK_IMPL_PARAMETERS) {
  struct rangemark_impl_domain *d = ((void)impl_name, (void)impl_where, (void)impl_form,
                                     (void)impl_values, (void)impl_line, impl_d);
  const struct rangemark_impl_table *table;
  uint64_t word, lent = 0;
  int host_errno = errno, is_waiting;
  if (RANGEMARK_IMPL_LOAD(d->state.word) & RANGEMARK_IMPL_UNREAD)
    rangemark_impl_among_namesakes(d, RANGEMARK_IMPL_FIND, 0);
  if (RANGEMARK_IMPL_LOAD(d->state.word) & RANGEMARK_IMPL_UNREAD)
    rangemark_impl_among_namesakes(d, RANGEMARK_IMPL_ADOPT,
                                   rangemark_impl_is_asked_for(d) ? rangemark_impl_level() : 0);
  if (RANGEMARK_IMPL_LOAD(d->state.word) >> 24 & 255 &&
      (table = rangemark_impl_published(d)) != NULL)
    lent = table->lend(&d->state);
  is_waiting = rangemark_impl_hand_on(d, &rangemark_impl_the_hub(d)->request) || lent;
  word = RANGEMARK_IMPL_LOAD(d->state.word);
  if (lent < (word >> 16 & 255)) lent = word >> 16 & 255;
  if (!is_waiting && !(word >> 24 & 255))
    (void)RANGEMARK_IMPL_REPLACE(d->state.word, word, word >> 8 << 8 | lent);
  errno = host_errno;
  return lent;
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
  while (RANGEMARK_IMPL_LOAD(*claim) != 2 && waited++ < 2000) rangemark_impl_pause();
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

/* The libraries of a process give one message between them. */
RANGEMARK_IMPL_FUNCTION int rangemark_impl_may_speak(struct rangemark_impl_domain *d) {
  return !RANGEMARK_IMPL_SWAP(rangemark_impl_the_hub(d)->is_heard, 1u);
}

/* Opens the library that a variable names, or says why not. */
RANGEMARK_IMPL_FUNCTION void *rangemark_impl_open_named(struct rangemark_impl_domain *d,
                                                        const char *variable, const char *symbol) {
  const char *path = rangemark_impl_path(variable), *why;
  void *library = path ? rangemark_impl_open(path) : NULL;
  if (!path || rangemark_impl_symbol(library, symbol)) return library;
  why = dlerror();
  if (library && !strncmp(symbol, "rangemark", 9))
    why = "it is of another release; rebuild the marked library with that release";
  if (rangemark_impl_may_speak(d))
    rangemark_impl_say("cannot use %s: %s", variable, why ? why : path);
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
RANGEMARK_IMPL_FUNCTION int rangemark_impl_find_roctx(struct rangemark_impl_domain *d) {
  const char *const names[4] = {"librocprofiler-sdk-roctx.so.1", "librocprofiler-sdk-roctx.so.0",
                                "librocprofiler-sdk-roctx.so", "libroctx64.so.4"};
  const char *const roots[2] = {rangemark_impl_path("ROCM_PATH"), "/opt/rocm"};
  char path[4096];
  int name, root;
  if (rangemark_impl_take_roctx(
          rangemark_impl_open_named(d, "RANGEMARK_ROCTX_LIBRARY", "roctxRangePushA")) ||
      rangemark_impl_take_roctx(dlopen(NULL, RTLD_LAZY)))
    return 1;
  for (name = 0; name < 4; name++) {
    if (rangemark_impl_take_roctx(rangemark_impl_open(names[name]))) return 1;
    for (root = 0; root < 2; root++)
      if (roots[root] && snprintf(path, sizeof path, "%s/lib/%s", roots[root], names[name]) > 0 &&
          rangemark_impl_take_roctx(rangemark_impl_open(path)))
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

RANGEMARK_IMPL_FUNCTION int rangemark_impl_find_nvtx(struct rangemark_impl_domain *d) {
  struct rangemark_impl_vendors *vendors = rangemark_impl_the_vendors();
  const char *const entry = "InitializeInjectionNvtx2";
  rangemark_impl_function call =
      rangemark_impl_symbol(rangemark_impl_open_named(d, "NVTX_INJECTION64_PATH", entry), entry);
  if (!call) return 0;
  if (rangemark_impl_claim(&vendors->nvtx_claim)) {
    RANGEMARK_IMPL_STORE(
        vendors->has_nvtx,
        ((int (*)(const void *(*)(uint32_t)))call)(rangemark_impl_nvtx_export) ? 1u : 0u);
    RANGEMARK_IMPL_STORE(vendors->nvtx_claim, 2u);
  }
  if ((call = rangemark_impl_nvtx(RANGEMARK_IMPL_NVTX_CREATE)) != NULL &&
      rangemark_impl_claim(&d->found.nvtx_claim)) {
    RANGEMARK_IMPL_STORE(d->found.nvtx, ((void *(*)(const char *))call)(d->state.name.start));
    RANGEMARK_IMPL_STORE(d->found.nvtx_claim, 2u);
  }
  return RANGEMARK_IMPL_LOAD(vendors->has_nvtx) != 0;
}

/* What this thread is doing without a collector. */
struct rangemark_impl_thread {
  /* Set while it looks for listeners or calls a vendor. A marker in there is dropped. */
  int is_busy;
  uint32_t open;
  /* Of its pushed ranges, since a pop on another thread would end that thread's range. It is even.
   */
  uint64_t token;
};

RANGEMARK_IMPL_FUNCTION struct rangemark_impl_thread *rangemark_impl_this_thread(void) {
  static __thread struct rangemark_impl_thread thread;
  static uint64_t threads;
  if (!thread.token) thread.token = RANGEMARK_IMPL_ADD(threads, 2);
  return &thread;
}

/* nsys starts a capture only on a name that was registered. A literal is known by its address. */
RANGEMARK_IMPL_FUNCTION void *rangemark_impl_registered(struct rangemark_impl_domain *d,
                                                        const char *literal, const char *name) {
  enum { bits = 11, probes = 16 };
  static struct {
    const void *literal, *domain;
    void *handle;
  } known[(1 << bits) + probes];
  void *(*enrol)(void *, const char *) =
      (void *(*)(void *, const char *))rangemark_impl_nvtx(RANGEMARK_IMPL_NVTX_REGISTER);
  const size_t first = (uintptr_t)literal * 0x9E3779B97F4A7C15u >> (64 - bits);
  size_t place;
  for (place = first; literal && enrol && place < first + probes; place++) {
    const void *there = RANGEMARK_IMPL_LOAD(known[place].literal);
    if (!there && RANGEMARK_IMPL_REPLACE(known[place].literal, there, (const void *)literal)) {
      known[place].handle = enrol(RANGEMARK_IMPL_LOAD(d->found.nvtx), name);
      RANGEMARK_IMPL_STORE(known[place].domain, (const void *)d);
    }
    if ((!there || there == literal) && RANGEMARK_IMPL_LOAD(known[place].domain) == d)
      return known[place].handle;
  }
  return NULL;
}

/* Makes one call on each vendor: `id` is one of NVTX's. A pop and a stop have no name. Gives the
 * thread's token, or 0. */
RANGEMARK_IMPL_RARE uint64_t rangemark_impl_call_vendors(struct rangemark_impl_domain *d, int id,
                                                         const char *name, const char *literal,
                                                         uint64_t style, rangemark_handle *handle) {
  typedef const struct rangemark_impl_nvtx_event *attributes;
  struct rangemark_impl_thread *thread = rangemark_impl_this_thread();
  rangemark_impl_function roctx = RANGEMARK_IMPL_LOAD(rangemark_impl_the_vendors()->roctx[id]),
                          nvtx = rangemark_impl_nvtx(id);
  struct rangemark_impl_nvtx_event event = {3, sizeof event, 0, 0, 0, 0, 0, 0, 3, NULL};
  void *domain = RANGEMARK_IMPL_LOAD(d->found.nvtx);
  int host_errno = errno;
  if (thread->is_busy || !RANGEMARK_IMPL_LOAD(d->found.has_looked) ||
      (id == RANGEMARK_IMPL_NVTX_POP && !thread->open))
    return 0;
  thread->is_busy = 1;
  if (name && nvtx) {
    event.message = rangemark_impl_registered(d, literal, name);
    if (!event.message) event.message_type = 1;
    if (!event.message) event.message = name;
    event.color = (uint32_t)style;
    event.color_type = event.color != 0;
    event.category = (uint32_t)(style >> 32);
  }
  if (name && id == RANGEMARK_IMPL_NVTX_PUSH) {
    thread->open++;
    if (roctx) (void)((int (*)(const char *))roctx)(name);
    if (nvtx) (void)((int (*)(void *, attributes))nvtx)(domain, &event);
  } else if (name && handle) {
    if (roctx) handle->impl_roctx = ((uint64_t(*)(const char *))roctx)(name);
    if (nvtx) handle->impl_nvtx = ((uint64_t(*)(void *, attributes))nvtx)(domain, &event);
  } else if (name) {
    if (roctx) ((void (*)(const char *))roctx)(name);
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
  return thread->token;
}

/* ---- Finding the collector. No lock of ours is held, so dlopen cannot deadlock with it. ---- */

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

/* Publishes the collector of this librangemark.so, unless another has been. */
RANGEMARK_IMPL_FUNCTION int rangemark_impl_take_collector(struct rangemark_impl_domain *d,
                                                          void *library) {
  rangemark_impl_function entry = rangemark_impl_symbol(library, "rangemark_collector_3");
  const struct rangemark_impl_table *none = NULL;
  if (entry)
    (void)RANGEMARK_IMPL_REPLACE(rangemark_impl_the_hub(d)->table, none,
                                 ((const struct rangemark_impl_table *(*)(void))entry)());
  return entry != NULL;
}

/* In a process that is to record, loads now what the first marker would have to: a marker may stand
 * under a lock of the host's, in its allocator or in a signal handler. */
RANGEMARK_IMPL_RARE void rangemark_impl_on_load(struct rangemark_impl_domain *d) {
  int host_errno = errno;
  struct rangemark_impl_hub *hub = rangemark_impl_the_hub(d);
  const char *path = rangemark_impl_path("RANGEMARK_LIBRARY");
  const struct rangemark_impl_table *table;
  RANGEMARK_IMPL_STORE(d->slot.stage, (size_t)RANGEMARK_IMPL_LOADED);
  if (rangemark_impl_path("RANGEMARK_OUTPUT") && !rangemark_impl_is_static()) {
    if (!rangemark_impl_published(d) &&
        !rangemark_impl_take_collector(d, rangemark_impl_open(path ? path : "librangemark.so.0")))
      (void)dlerror();
    if ((table = rangemark_impl_published(d)) != NULL) table->prepare(hub, 1);
  }
  errno = host_errno;
}

RANGEMARK_IMPL_RARE void rangemark_impl_look(struct rangemark_impl_domain *d) {
  const char *const name = d->state.name.start, *is_asked = rangemark_impl_path("RANGEMARK_OUTPUT");
  const int can_load = !rangemark_impl_is_static();
  int is_heard = 0;
  if (can_load) {
    if (rangemark_impl_is_in_dlclose() ||
        rangemark_impl_take_collector(
            d, rangemark_impl_open_named(d, "RANGEMARK_LIBRARY", "rangemark_collector_3")) ||
        rangemark_impl_take_collector(d, rangemark_impl_open("librangemark.so.0")))
      return;
    is_heard = rangemark_impl_find_roctx(d) | rangemark_impl_find_nvtx(d);
    (void)dlerror();
  }
  RANGEMARK_IMPL_STORE(d->found.has_looked, 1u);
  if ((is_heard && !is_asked) || !rangemark_impl_may_speak(d)) return;
  if (!can_load)
    rangemark_impl_say("the ranges of \"%s\" are not recorded: the program is linked statically, "
                       "so it cannot load librangemark.so",
                       name);
  else if (is_asked)
    rangemark_impl_say("recording the ranges of \"%s\" needs librangemark.so; install it, or set "
                       "RANGEMARK_LIBRARY to its path",
                       name);
  else
    rangemark_impl_say(
        "ranges of \"%s\" are on, but nothing listens; use `rangemark run`, rocprofv3 or nsys",
        name);
}

/* The collector, or null. Before the constructor only the loader and the allocator run, and nothing
 * can be loaded there. Signals wait during the look: off its alternate stack a handler would have
 * its frames overwritten, and one that jumped out would leave the thread busy. */
RANGEMARK_IMPL_RARE const struct rangemark_impl_table *
rangemark_impl_collector(struct rangemark_impl_domain *d) {
  struct rangemark_impl_signals before;
  int host_errno = errno;
  if (!rangemark_impl_published(d) && !RANGEMARK_IMPL_LOAD(d->found.has_looked) &&
      RANGEMARK_IMPL_LOAD(d->slot.stage) >= RANGEMARK_IMPL_LOADED &&
      !rangemark_impl_this_thread()->is_busy) {
    rangemark_impl_defer_signals(&before);
    rangemark_impl_this_thread()->is_busy = 1;
    rangemark_impl_roomy(rangemark_impl_look, d);
    rangemark_impl_this_thread()->is_busy = 0;
    (void)rangemark_impl_sigprocmask(RANGEMARK_IMPL_SETMASK, &before, NULL);
  }
  errno = host_errno;
  return rangemark_impl_published(d);
}

/* ---- Delivering a marker: to the collector as it stands, or else to the vendors ---- */

/* The "Class::method" in a signature, without the class's template arguments. */
RANGEMARK_IMPL_FUNCTION const char *rangemark_impl_method(const char *signature,
                                                          const char *function, char *buffer) {
  const char *end, *start;
  size_t length = strlen(function);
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
  return start < end && snprintf(buffer, 1024, "%.*s::%s", (int)(end - start), start, function) > 0
             ? buffer
             : function;
}

RANGEMARK_IMPL_RARE uint64_t rangemark_impl_forward(struct rangemark_impl_domain *d,
                                                    const char *name, uint32_t form,
                                                    const uint64_t *values,
                                                    rangemark_handle *handle) {
  const uint32_t action = form & RANGEMARK_IMPL_ACTION;
  const char *literal = form & RANGEMARK_IMPL_LITERAL ? name : NULL;
  const int id = action == RANGEMARK_IMPL_DO_BEGIN || action == RANGEMARK_IMPL_DO_PUSH
                     ? RANGEMARK_IMPL_NVTX_PUSH
                 : action == RANGEMARK_IMPL_DO_MARK ? RANGEMARK_IMPL_NVTX_MARK
                                                    : RANGEMARK_IMPL_NVTX_START;
  char buffer[1024];
  if (id == RANGEMARK_IMPL_NVTX_START && !handle) return 0;
  if (form & RANGEMARK_IMPL_SIGNATURE)
    name = rangemark_impl_method(name, (const char *)*values, buffer);
  return rangemark_impl_call_vendors(
      d, id, name ? name : "(null)", literal,
      form & RANGEMARK_IMPL_HAS_STYLE && *values ? *values : d->style, handle);
}

RANGEMARK_IMPL_RARE uint64_t rangemark_impl_deliver(RANGEMARK_IMPL_PARAMETERS) {
  const struct rangemark_impl_table *table = RANGEMARK_IMPL_LOAD(impl_d->found.table);
  if (table || (table = rangemark_impl_collector(impl_d)) != NULL)
    return table->any(RANGEMARK_IMPL_ARGUMENTS);
  return rangemark_impl_forward(impl_d, impl_name, impl_form, impl_values, NULL);
}

__attribute__((__format__(__printf__, 4, 5))) RANGEMARK_IMPL_FUNCTION uint64_t
rangemark_impl_begin_formatted(struct rangemark_impl_domain *d, const char *file, uint32_t line,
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
  token = rangemark_impl_deliver(d,
                                 longer       ? longer
                                 : length < 0 ? format
                                              : buffer,
                                 file, RANGEMARK_IMPL_DO_BEGIN, NULL, line);
  if (longer) free(longer);
  errno = host_errno;
  return token;
}

/* The name is the token. */
RANGEMARK_IMPL_FUNCTION uint64_t rangemark_impl_end_direct(RANGEMARK_IMPL_PARAMETERS) {
  if ((uintptr_t)impl_name & 1) return rangemark_impl_deliver(RANGEMARK_IMPL_ARGUMENTS);
  return (uintptr_t)impl_name == rangemark_impl_this_thread()->token &&
         rangemark_impl_call_vendors(impl_d, RANGEMARK_IMPL_NVTX_POP, NULL, NULL, 0, NULL);
}

RANGEMARK_IMPL_FUNCTION rangemark_handle rangemark_impl_start(struct rangemark_impl_domain *d,
                                                              const char *name, const char *file,
                                                              uint32_t form, uint32_t line) {
  rangemark_handle handle = {0, d, 0, 0};
  form |= RANGEMARK_IMPL_DO_START;
  handle.impl_token = rangemark_impl_collector(d)
                          ? rangemark_impl_deliver(d, name, file, form, NULL, line)
                          : rangemark_impl_forward(d, name, form, NULL, &handle);
  return handle;
}

RANGEMARK_IMPL_FUNCTION void rangemark_impl_stop_now(rangemark_handle handle) {
  struct rangemark_impl_domain *d = handle.impl_domain;
  if (handle.impl_token & 1)
    (void)rangemark_impl_deliver(d, (const char *)handle.impl_token, NULL, RANGEMARK_IMPL_DO_STOP,
                                 NULL, 0);
  else (void)rangemark_impl_call_vendors(d, RANGEMARK_IMPL_NVTX_STOP, NULL, NULL, 0, &handle);
}

/* A pop with no push is the collector's to count, unless it may belong to a push that was not
 * counted. */
RANGEMARK_IMPL_FUNCTION void rangemark_impl_pop(struct rangemark_impl_domain *d,
                                                struct rangemark_impl_pushes *pushes) {
  if (pushes->depth) {
    uint32_t index = --pushes->depth;
    uint64_t bit = (uint64_t)1 << index % 64;
    int is_direct = index < pushes->direct;
    if (is_direct) pushes->direct = index;
    if (!index && pushes->counted == d) (void)RANGEMARK_IMPL_ADD(d->state.word, ~(uint64_t)0 << 32);
    if (!index) pushes->counted = NULL;
    if (index >= RANGEMARK_IMPL_MAX_DEPTH || !(pushes->delivered[index / 64] & bit)) return;
    pushes->delivered[index / 64] &= ~bit;
    if (is_direct) {
      (void)rangemark_impl_call_vendors(d, RANGEMARK_IMPL_NVTX_POP, NULL, NULL, 0, NULL);
      return;
    }
  } else if (RANGEMARK_IMPL_LOAD(d->found.has_uncounted_pushes) || !rangemark_impl_is_on(d, 1)) {
    return;
  }
  (void)rangemark_impl_deliver(d, NULL, NULL, RANGEMARK_IMPL_DO_POP, NULL, 0);
}

/* A push that is skipped is counted only where one that is delivered may lie outside it. */
RANGEMARK_IMPL_FUNCTION uint64_t rangemark_impl_push_or_pop(RANGEMARK_IMPL_PARAMETERS,
                                                            struct rangemark_impl_pushes *pushes) {
  const uint64_t word = RANGEMARK_IMPL_LOAD(impl_d->state.word);
  uint64_t token;
  uint32_t index;
  /* Hides where the address came from, or the compiler asks the loader at each use. */
  __asm__("" : "+r"(pushes));
  if ((impl_form & 255) == RANGEMARK_IMPL_DO_POP) {
    rangemark_impl_pop(impl_d, pushes);
  } else if ((impl_form & 255) == RANGEMARK_IMPL_DO_SKIP && !pushes->depth &&
             !(word & RANGEMARK_IMPL_DISABLED)) {
    RANGEMARK_IMPL_STORE(impl_d->found.has_uncounted_pushes, 1u);
    (void)__atomic_and_fetch(&impl_d->state.word, ~(uint64_t)RANGEMARK_IMPL_UNPUSHED,
                             __ATOMIC_SEQ_CST);
  } else if (index = pushes->depth++, (impl_form & 255) == RANGEMARK_IMPL_DO_SKIP) {
    return 0;
  } else if (index >= RANGEMARK_IMPL_MAX_DEPTH) {
    (void)rangemark_impl_deliver(impl_d, NULL, NULL, RANGEMARK_IMPL_DO_DROP, NULL, 0);
  } else {
    /* The word may be 0 again after a window, but not while this thread has a pop to make. */
    if (!index && !(word >> 16 & 255)) {
      (void)RANGEMARK_IMPL_ADD(impl_d->state.word, (uint64_t)1 << 32);
      pushes->counted = impl_d;
    }
    token = RANGEMARK_IMPL_LOAD(impl_d->calls[RANGEMARK_IMPL_DO_BEGIN])(RANGEMARK_IMPL_ARGUMENTS);
    if (token) pushes->delivered[index / 64] |= (uint64_t)1 << index % 64;
    if (token && !(token & 1)) pushes->direct = index + 1;
  }
  return 0;
}

#ifdef __cplusplus
} /* namespace rangemark_impl_3 */
#endif
#if !defined(__cplusplus) || !defined(__NVCC__)
#pragma GCC diagnostic pop
#endif

#endif /* live markers */
#endif /* RANGEMARK_H */
