/* The few 16-byte operations that scan.h needs, for SSE2 and for NEON.
 *
 * A comparison gives 0xFF in each lane that matches. A mask has one group of bits for each lane,
 * the first lane lowest.
 */
#ifndef AGUI_VECTOR_H
#define AGUI_VECTOR_H

#include <stdint.h>

#if defined(AGUI_PORTABLE_SCAN)

#elif defined(__SSE2__) || defined(_M_X64)
#include <emmintrin.h>
#define AGUI_VECTOR "sse2"
#define AGUI_LANE_BITS 1
typedef __m128i agui_vector;
typedef uint64_t agui_mask;

static inline agui_vector agui_load(const uint8_t *at) {
    return _mm_loadu_si128((const __m128i *)at);
}
static inline agui_vector agui_splat(uint8_t byte) { return _mm_set1_epi8((char)byte); }
static inline agui_vector agui_or(agui_vector a, agui_vector b) { return _mm_or_si128(a, b); }
static inline agui_vector agui_xor(agui_vector a, agui_vector b) { return _mm_xor_si128(a, b); }
static inline agui_vector agui_high_or_below(agui_vector block, uint8_t byte) {
    /* The difference has its top bit set for those bytes alone, which is all that a mask looks at. */
    return _mm_subs_epi8(block, agui_splat(byte));
}
static inline agui_vector agui_equal(agui_vector block, uint8_t byte) {
    return _mm_cmpeq_epi8(block, agui_splat(byte));
}
static inline agui_vector agui_at_most(agui_vector block, uint8_t byte) {
    return _mm_cmpeq_epi8(_mm_min_epu8(block, agui_splat(byte)), block);
}
static inline agui_mask agui_mask_of(agui_vector matches) {
    return (uint32_t)_mm_movemask_epi8(matches);
}
static inline agui_mask agui_differing(agui_vector a, agui_vector b) {
    return agui_mask_of(_mm_cmpeq_epi8(a, b)) ^ 0xFFFF;
}
static inline agui_mask agui_high_mask(agui_vector block) { return agui_mask_of(block); }

#elif (defined(__aarch64__) && !defined(__AARCH64EB__)) || defined(_M_ARM64)
#include <arm_neon.h>
#define AGUI_VECTOR "neon"
#define AGUI_LANE_BITS 4
typedef uint8x16_t agui_vector;
typedef uint64_t agui_mask;

static inline agui_vector agui_load(const uint8_t *at) { return vld1q_u8(at); }
static inline agui_vector agui_splat(uint8_t byte) { return vdupq_n_u8(byte); }
static inline agui_vector agui_or(agui_vector a, agui_vector b) { return vorrq_u8(a, b); }
static inline agui_vector agui_xor(agui_vector a, agui_vector b) { return veorq_u8(a, b); }
static inline agui_vector agui_high_or_below(agui_vector block, uint8_t byte) {
    return vcltq_s8(vreinterpretq_s8_u8(block), vdupq_n_s8((int8_t)byte));
}
static inline agui_vector agui_equal(agui_vector block, uint8_t byte) {
    return vceqq_u8(block, agui_splat(byte));
}
static inline agui_vector agui_at_most(agui_vector block, uint8_t byte) {
    return vcleq_u8(block, agui_splat(byte));
}
/* NEON has no movemask; a narrowing shift keeps four bits of each lane. */
static inline agui_mask agui_mask_of(agui_vector matches) {
    return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(matches), 4)), 0);
}
static inline agui_mask agui_differing(agui_vector a, agui_vector b) {
    return ~agui_mask_of(vceqq_u8(a, b));
}
static inline agui_mask agui_high_mask(agui_vector block) {
    return agui_mask_of(vcgeq_u8(block, agui_splat(0x80)));
}
#endif

#ifdef _MSC_VER
#include <intrin.h>
#endif

/* The index of the lowest bit set in a word that is not zero. */
static inline unsigned agui_lowest_bit(uint64_t word) {
#ifdef _MSC_VER
    unsigned long bit;
    if (_BitScanForward(&bit, (uint32_t)word)) return bit;
    _BitScanForward(&bit, (uint32_t)(word >> 32));
    return bit + 32;
#else
    return (unsigned)__builtin_ctzll(word);
#endif
}

#ifdef AGUI_VECTOR
/* The index of the first lane set in a mask that is not zero. */
static inline unsigned agui_first(agui_mask mask) { return agui_lowest_bit(mask) / AGUI_LANE_BITS; }

/* The lanes of `mask` before the first of `stops`; all of them if there is none. */
static inline agui_mask agui_before_first(agui_mask mask, agui_mask stops) {
    return mask & (stops - 1) & ~stops;
}
#endif

#endif
