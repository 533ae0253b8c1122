/* For the few functions where the compiler's own choice was measured to be the slower. */
#ifndef AGUI_INLINING_H
#define AGUI_INLINING_H

#ifdef _MSC_VER
#define AGUI_INLINE __forceinline
#define AGUI_NEVER_INLINE __declspec(noinline)
#else
#define AGUI_INLINE inline __attribute__((always_inline))
#define AGUI_NEVER_INLINE __attribute__((noinline, unused))
#endif

#endif
