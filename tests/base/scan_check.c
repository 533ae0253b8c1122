/* Holds the scans of src/ against plain loops, at every length and alignment.
 * Usage: scan_check EXPECTED_INSTRUCTION_SET
 *
 * Each run of bytes also ends at an unmapped page, so reading past it crashes.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "scan.h"
#include "short_runs.h"

#ifndef AGUI_VECTOR
#define AGUI_VECTOR "portable"
#endif

#define CHECK(condition)                                                \
    if (!(condition)) {                                                 \
        printf("failed: %s, size %d\n", #condition, (int)(end - start)); \
        exit(1);                                                        \
    }

static int is_line_end(uint8_t byte) { return byte == '\n' || byte == '\r'; }
static int is_string_stop(uint8_t byte) { return byte == '"' || byte == '\\' || byte < 0x20; }
static int is_high(uint8_t byte) { return byte > 0x7F; }
static int is_unplain(uint8_t byte) { return is_string_stop(byte) || is_high(byte); }
static int is_not_digit(uint8_t byte) { return byte < '0' || byte > '9'; }

static const uint8_t *first(int (*stops)(uint8_t), const uint8_t *at, const uint8_t *end) {
    while (at < end && !stops(*at)) at++;
    return at;
}

static void check_scans(const uint8_t *start, const uint8_t *end) {
    const uint8_t *first_high = first(is_high, start, end), *stop;
    int high = 0;
    CHECK((stop = agui_find_line_end(start, end, &high)) == first(is_line_end, start, end));
    CHECK(!!high == (first_high < stop));
    CHECK((stop = agui_find_string_stop(start, start, end)) == first(is_string_stop, start, end));
    CHECK(agui_find_unplain(start, start, end) == first(is_unplain, start, end));
    CHECK(agui_find_high(start, end) == first_high);
    CHECK(agui_is_ascii(start, end) == (first_high == end));
    CHECK(agui_find_non_digit(start, end) == first(is_not_digit, start, end));
    const uint8_t *later = start + (end - start) * 3 / 4;
    CHECK(agui_find_string_stop(start, later, end) == first(is_string_stop, later, end));
    CHECK(agui_find_unplain(start, later, end) == first(is_unplain, later, end));
}

static void check_short_runs(uint8_t *start, uint8_t *end) {
    uint8_t copy[128] = {0};
    size_t size = (size_t)(end - start);
    for (size_t i = 0; i < size; i++) start[i] = (uint8_t)i;
    agui_copy(copy, start, size);
    CHECK(memcmp(copy, start, size) == 0 && agui_same(copy, start, size));
    CHECK(agui_starts_with(start, end, copy, size) && !agui_starts_with(start, end, copy, size + 1));
    for (size_t i = 0; i < size; i++) {
        copy[i] ^= 0x80;
        CHECK(!agui_same(copy, start, size));
        CHECK(agui_starts_with(start, end, copy, i) && !agui_starts_with(start, end, copy, i + 1));
        copy[i] ^= 0x80;
    }
}

/* Every byte value at every place, alone and then with a high byte or a line end elsewhere. */
static void check_all_contents(uint8_t *start, uint8_t *end) {
    static const uint8_t others[] = {0xC3, '\n', '\t'};
    check_short_runs(start, end);
    memset(start, '7', (size_t)(end - start));
    check_scans(start, end);
    for (uint8_t *at = start; at < end; *at++ = '7') {
        for (int byte = 0; byte < 256; byte++) {
            *at = (uint8_t)byte;
            check_scans(start, end);
        }
        for (uint8_t *other = start; other < end; other++) {
            for (int i = 0; i < 3; i++) {
                *other = others[i];
                *at = '\r';
                check_scans(start, end);
            }
            *other = '7';
        }
    }
}

int main(int argc, char **argv) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = 3 * page;
    uint8_t *area = mmap(NULL, size + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    uint8_t *edge = area + size;
    if (argc != 2 || strcmp(argv[1], AGUI_VECTOR) || mprotect(edge, page, PROT_NONE)) return 2;
    for (int length = 0; length <= 66; length++) {
        for (int gap = 0; gap < 16; gap++) check_all_contents(edge - gap - length, edge - gap);
    }
    /* Long enough to overflow a lane's count. */
    memset(area, '[', size);
    check_scans(area, edge);
    printf("%s agrees\n", AGUI_VECTOR);
    return 0;
}
