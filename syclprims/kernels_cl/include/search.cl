// Searches in a sorted array.

#include "include/base.cl"

// Sets `low` to the first place below `high` where `is_past` holds of `place`, or else to `high`.
#define BISECT(place, low, high, is_past)                          \
    ROLLED for (index_t high_ = high; low < high_;) {              \
        const index_t place = low + (high_ - low) / 2;             \
        if (is_past) high_ = place;                                \
        else low = place + 1;                                      \
    }

// The same for a place that is likely to be near `low`. Steps double until one passes it.
#define GALLOP(place, low, high, is_past)                                     \
    do {                                                                      \
        index_t place = low;                                                  \
        ROLLED for (index_t step_ = 1; place < high && !(is_past); step_ *= 2) \
            low = place + 1, place = min(place + step_, high);                \
        const index_t bound_ = place;                                         \
        BISECT(place, low, bound_, is_past)                                   \
    } while (0)
