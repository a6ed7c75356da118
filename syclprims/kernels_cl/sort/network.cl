// A bitonic sorting network, over rows that are padded to a power of two. Stage s merges runs of
// 2^(s-1) items: it first compares each item with its mirror image in the pair of runs, and then
// with the one that is a quarter of the pair away, an eighth, and so on.
//
// A round takes HELD items into registers, and does log2(HELD) of those steps on them.
//
// HELD_LOG2
// The file that includes this gives lanes_t and places_t, which may be vectors with a row in each
// lane, and SPACE, the memory that holds a tile.

#define HELD (1 << HELD_LOG2)
#define EACH_HELD(n) UNROLLED for (int n = 0; n < HELD; n++)

typedef struct {
    lanes_t word;
    places_t place; // only if PAIRS
} item_t;

typedef struct {
    SPACE lanes_t *words;
    SPACE places_t *places;
} tile_t;

// A gap after every HELD items spreads a round's accesses over the banks, or the cache's sets.
#define SLOT(number) ((number) + ((number) >> HELD_LOG2))

INLINE void order(item_t *low, item_t *high)
{
    const item_t a = *low, b = *high;
#if PAIRS
#define SWAPS ((b.word < a.word) | ((b.word == a.word) & (b.place < a.place)))
    low->place = SWAPS ? b.place : a.place, high->place = SWAPS ? a.place : b.place;
    low->word = SWAPS ? b.word : a.word, high->word = SWAPS ? a.word : b.word;
#else
    low->word = min(a.word, b.word), high->word = max(a.word, b.word);
#endif
}

// The last `steps` steps of a stage. With `mirrors`, they start with its first.
INLINE void take_steps(item_t *held, int steps, bool mirrors)
{
    UNROLLED for (int step = HELD_LOG2 - 1; step >= 0; step--) {
        if (step >= steps) continue;
        const int apart = mirrors && step == steps - 1 ? (2 << step) - 1 : 1 << step;
        EACH_HELD(n) if (!(n >> step & 1)) order(held + n, held + (n ^ apart));
    }
}

// Copies the items of a round's `set` to or from registers. They are 2^shift apart.
INLINE void move_set(tile_t tile, item_t *held, int set, int shift, bool mirrors, bool loads)
{
    const int low_bits = (1 << shift) - 1;
    const int first = (set & ~low_bits) << HELD_LOG2 | (set & low_bits);
    const int lower = SLOT(first), upper = mirrors ? SLOT(first ^ low_bits) : lower;
    EACH_HELD(n) {
        const int slot = (n < HELD / 2 ? lower : upper) + SLOT(n << shift);
        if (loads) held[n].word = tile.words[slot];
        else tile.words[slot] = held[n].word;
        if (PAIRS && loads) held[n].place = tile.places[slot];
        else if (PAIRS) tile.places[slot] = held[n].place;
    }
}

// The first `stages`, which lie within HELD neighbours.
INLINE void sort_set(tile_t tile, int set, int stages)
{
    item_t held[HELD];
    move_set(tile, held, set, 0, false, true);
    UNROLLED for (int stage = 1; stage <= HELD_LOG2; stage++)
        if (stage <= stages) take_steps(held, stage, true);
    move_set(tile, held, set, 0, false, false);
}

// One round of a later stage, which has `steps_left` to go.
INLINE void merge_set(tile_t tile, int set, int steps_left, bool is_first)
{
    item_t held[HELD];
    const int shift = max(steps_left - HELD_LOG2, 0);
    move_set(tile, held, set, shift, is_first, true);
    take_steps(held, is_first ? HELD_LOG2 : min(steps_left, HELD_LOG2), is_first);
    move_set(tile, held, set, shift, is_first, false);
}
