/* Runs the kernel against stored answers, where there is no Python: under Wine or QEMU.
 *
 * Its arguments name instructions that must be among those that it runs. scripts/platforms.sh
 * compiles it, with the header that stored_answers.py writes.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

typedef struct {
    const char *name;
    const Network *network;
    const uint8_t *texts, *familiar;
    size_t size, count;
    const float *probabilities;
    float tolerance;
} Case;

#include "stored_answers.h"

static const char *const NAMES[] = {"baseline", "neon_dot", "avx2",
                                    "avx_vnni", "avx512",   "avx512_vnni"};
enum { COPIES = 8, THREADS = 3 }; /* enough text for the threads to start */

static void require(bool condition, const Case *check, const char *otherwise) {
    if (condition) return;
    printf("%s: %s\n", check->name, otherwise);
    exit(1);
}

static void run(const Case *check, Instructions instructions, size_t cache_bytes) {
    size_t count = check->count, classes = check->network->classes, size = check->size + 1;
    char *joined = calloc(COPIES, size);
    float *answers = calloc((COPIES * count + 1) * classes, sizeof(float));
    bool *familiar = calloc(COPIES * count, sizeof(bool));
    const char *problem;
    Engine *engine = engine_open(check->network, instructions, cache_bytes, &problem);
    require(joined && answers && familiar && engine, check, "it does not open");
    for (size_t copy = 0; copy < COPIES; copy++) memcpy(joined + copy * size, check->texts, size - 1);
    Outcome outcome = engine_answer(engine, joined, COPIES * size - 1, COPIES * count, THREADS,
                                    answers, check->familiar ? familiar : NULL);
    require(outcome == DONE, check, "it does not answer");

    const char *text = joined;
    float *alone = answers + COPIES * count * classes;
    for (size_t row = 0; row < count; row++, text += strlen(text) + 1) {
        for (size_t at = row * classes; at < (row + 1) * classes; at++)
            require(fabsf(answers[at] - check->probabilities[at]) <= check->tolerance, check,
                    "a probability is wrong");
        require(!check->familiar || familiar[row] == check->familiar[row], check,
                "a familiarity is wrong");
        require(engine_answer(engine, text, strlen(text), 1, 1, alone, NULL) == DONE, check,
                "it does not answer one text");
        for (size_t copy = 0; copy < COPIES; copy++)
            require(!memcmp(alone, answers + (copy * count + row) * classes, classes * sizeof(float)),
                    check, "an answer depends on its batch");
    }
    engine_close(engine);
    free(joined), free(answers), free(familiar);
}

int main(int count, char **required) {
    int missing = count - 1;
    for (Instructions instructions = BASELINE; instructions <= AVX512_VNNI; instructions++) {
        if (best_instructions(instructions) != instructions) continue;
        for (size_t at = 0; at < CASE_COUNT; at++)
            run(&CASES[at], instructions, at % 2 ? 1 << 20 : 20000); /* The smaller one overflows. */
        printf("%s: %d networks give their stored answers\n", NAMES[instructions], CASE_COUNT);
        for (int at = 1; at < count; at++) missing -= !strcmp(required[at], NAMES[instructions]);
    }
    if (missing) puts("Some of the required instructions were not found.");
    return missing != 0;
}
