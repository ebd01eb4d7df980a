/* rangemark_api.h: the functions of librangemark.so, for programs that link it (-lrangemark) and
 * for other languages. A C or C++ library wants rangemark.h, which needs no linking.
 *
 * Every function accepts null pointers and 0, keeps errno, and may be called from any thread.
 * Strings are copied.
 *
 * Copyright (c) 2026 The rangemark authors. SPDX-License-Identifier: MIT
 */

#ifndef RANGEMARK_API_H
#define RANGEMARK_API_H

/* Written by cbindgen from ffi/src; `make header` rewrites it. */

#include <stdint.h>

/* A thread's open ranges, as a value that another thread can enter. It needs no freeing. */
#ifndef RANGEMARK_H
typedef struct rangemark_context rangemark_context;
#endif

#define rangemark_collector rangemark_collector_3

/*
 The version of rangemark_backend. It changes only if appending members is not enough.
 */
#define RANGEMARK_BACKEND_VERSION 1

/*
 A count of the calling thread, read at the edges of its ranges.
 */
#define RANGEMARK_COUNTER_THREAD 0

/*
 A count of a whole device, sampled periodically.
 */
#define RANGEMARK_COUNTER_CUMULATIVE 1

/*
 A level of a whole device, such as a temperature, sampled periodically.
 */
#define RANGEMARK_COUNTER_GAUGE 2

/*
 One library's switch. It lives as long as the process.
 */
typedef struct rangemark_domain rangemark_domain;

/*
 One entry of a plug-in's catalogue. Only the name may not be null.
 */
typedef struct rangemark_counter {
  /*
   Without the backend's name, a comma or a colon.
   */
  const char *name;
  /*
   What it has in common with others, such as a block of the hardware.
   */
  const char *group;
  /*
   One sentence.
   */
  const char *description;
  /*
   Reports scale "ns", "B", "uJ", "mJ" and "mW". Null for a plain count.
   */
  const char *unit;
  /*
   RANGEMARK_COUNTER_THREAD, _CUMULATIVE or _GAUGE.
   */
  uint32_t kind;
  /*
   The value that a count reads as 0 again, or 0 if it never does.
   */
  uint64_t wraps_at;
} rangemark_counter;

/*
 One counter's value.
 */
typedef union rangemark_value {
  /*
   For a count.
   */
  uint64_t count;
  /*
   For a gauge.
   */
  double level;
} rangemark_value;

/*
 What a plug-in gives from the one function that it exports:

 `const rangemark_backend *rangemark_backend_table(void);`

 That may be called more than once, and on several threads. Counters are named by their index in
 the catalogue. A function gives null, or a sentence that says why it failed, which is copied at
 once. Functions that a plug-in does not offer are null.
 */
typedef struct rangemark_backend {
  /*
   RANGEMARK_BACKEND_VERSION.
   */
  uint32_t version;
  /*
   sizeof(rangemark_backend).
   */
  uint32_t size;
  /*
   What stands before the colon in its counters' names.
   */
  const char *name;
  /*
   The catalogue.
   */
  const struct rangemark_counter *counters;
  /*
   How many entries `counters` has.
   */
  uint32_t counter_count;
  /*
   Sets the pass of each counter, from 0. If null, all fit in one.
   */
  const char *(*plan)(const uint32_t *counters, uint32_t count, uint32_t *passes);
  /*
   Configures counters for the calling thread, at its first marker.
   */
  const char *(*open_thread)(const uint32_t *counters, uint32_t count, void **session);
  /*
   Configures the counters of device 0, then 1 and so on, until it leaves the name null. A
   device has the same name in every process on the machine. A forked child opens them again.
   */
  const char *(*open_device)(uint32_t device,
                             const uint32_t *counters,
                             uint32_t count,
                             const char **name,
                             void **session);
  /*
   Writes one value for each counter that the session was opened with. A thread's session is
   read inside markers, and a device's on the sampler's thread. A failure ends the session.
   */
  const char *(*read)(void *session, union rangemark_value *values);
  /*
   Frees a session that has failed, or whose thread has gone.
   */
  void (*close)(void *session);
} rangemark_backend;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/*
 The collector's table, through which rangemark.h and the Rust crate deliver their markers. Its
 name ends in the version of its layout.
 */
const void *rangemark_collector_3(void);

/*
 Brings the recording up to date, before exec or _exit.
 */
void rangemark_flush(void);

/*
 The domain called `name`, which the environment's `variable` switches. Domains of one name share
 one switch across the process. Gives null if either is null, or if `variable` is not 1 to 255
 bytes long; a null domain is always off.

 # Safety
 Both are null or C strings.
 */
const struct rangemark_domain *rangemark_domain_get(const char *name, const char *variable);

/*
 Switches the domain on if `on` is not 0, and else off. This beats every variable.
 */
void rangemark_domain_set(const struct rangemark_domain *domain, int on);

/*
 The highest marker level that is on: 0 while the domain is off.
 */
int rangemark_domain_level(const struct rangemark_domain *domain);

/*
 Begins a range on this thread. Gives a token for rangemark_end, or 0 while the domain is off.

 # Safety
 `name` is null or a C string.
 */
uint64_t rangemark_begin(const struct rangemark_domain *domain, const char *name);

/*
 Ends a range, or leaves a context, on the thread that got the token.
 */
void rangemark_end(uint64_t token);

/*
 Starts a range that any thread may stop. Gives a handle, or 0 while the domain is off.

 # Safety
 `name` is null or a C string.
 */
uint64_t rangemark_start(const struct rangemark_domain *domain, const char *name);

/*
 Stops a started range.
 */
void rangemark_stop(uint64_t handle);

/*
 Marks an instant.

 # Safety
 `name` is null or a C string.
 */
void rangemark_mark(const struct rangemark_domain *domain, const char *name);

/*
 Sets a field of the innermost open range. "flops" and "bytes" give rates in the report.

 # Safety
 `key` is null or a C string.
 */
void rangemark_field_int(const struct rangemark_domain *domain, const char *key, int64_t value);

/*
 Sets a floating-point field of the innermost open range.

 # Safety
 `key` is null or a C string.
 */
void rangemark_field_double(const struct rangemark_domain *domain, const char *key, double value);

/*
 Sets a string field of the innermost open range.

 # Safety
 `key` and `value` are null or C strings.
 */
void rangemark_field_text(const struct rangemark_domain *domain,
                          const char *key,
                          const char *value);

/*
 The calling thread's context, or null while nothing is recorded.
 */
const rangemark_context *rangemark_context_current(void);

/*
 Makes this thread's ranges children of the context, until rangemark_end gets the token.

 # Safety
 `context` is null, or came from rangemark_context_current.
 */
uint64_t rangemark_context_enter(const rangemark_context *context);

/*
 Switches on every library's markers in the process, and records them into `directory` until
 rangemark_record_stop. Gives 0; EBUSY if the process is recording already; ENOTSUP if no collector
 can be started; or the errno of creating the file.

 # Safety
 `directory` is null or a C string.
 */
int rangemark_record_start(const char *directory);

/*
 Ends that recording, if there is one, and puts every switch back.
 */
void rangemark_record_stop(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RANGEMARK_API_H */
