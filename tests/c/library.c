/* A library called NAME, whose NAME_run(inner, argument) calls `inner` inside one range.
 * With HEADER_ONLY its domain is "shared". CONSTRUCTOR and DESTRUCTOR give it a range while it
 * loads and unloads. */
#include <rangemark.h>

#define JOIN_AGAIN(a, b) a##b
#define JOIN(a, b) JOIN_AGAIN(a, b)
#define QUOTE_AGAIN(word) #word
#define QUOTE(word) QUOTE_AGAIN(word)
#ifdef _WIN32
#define EXPORTED
#else
#define EXPORTED __attribute__((visibility("default")))
#endif

#ifdef HEADER_ONLY
#define DOMAIN shared
RANGEMARK_INLINE_DOMAIN(DOMAIN, "SHARED_ROCTX");
#else
#define DOMAIN NAME
RANGEMARK_DEFINE_DOMAIN(DOMAIN, QUOTE(NAME) "_ROCTX");
#endif

#ifdef __cplusplus
extern "C" {
#endif

EXPORTED void JOIN(NAME, _run)(void (*inner)(void *), void *argument) {
  RANGEMARK_SCOPE(DOMAIN, QUOTE(NAME));
  RANGEMARK_FIELD(DOMAIN, "bytes", 1);
  inner(argument);
}

EXPORTED void JOIN(NAME, _push)(void) { RANGEMARK_PUSH(DOMAIN, "pushed"); }
EXPORTED void JOIN(NAME, _pop)(void) { RANGEMARK_POP(DOMAIN); }

/* C99 lets such a function name nothing that is static. */
inline void JOIN(NAME, _inline)(void) { RANGEMARK_FUNCTION(DOMAIN); }

#ifdef CONSTRUCTOR
__attribute__((constructor)) static void load(void) { RANGEMARK_SCOPE(DOMAIN, "constructor"); }
#endif
#ifdef DESTRUCTOR
__attribute__((destructor)) static void unload(void) { RANGEMARK_SCOPE(DOMAIN, "destructor"); }
#endif

#ifdef __cplusplus
}
#endif
