// Packs: WIDTH neighbouring elements, moved as one word by each operand that is PACKED.

#include "lib/operands.cl"

#define EACH_LANE(lane) UNROLLED for (int lane = 0; lane < WIDTH; lane++)

// The positions of a pack that lies within one run.
INLINE void spread(position_t first, position_t stride, position_t *at)
{
    EACH_LANE(lane) at[lane] = moved(first, stride, lane);
}

// Loads operand `name`, `shift` elements past `at`, into the field `name` of each of `lanes`.
#define LOAD_LANES(lanes, shift, name)                                                         \
    if (WIDTH > 1 && access_of(AT_##name) == PACKED) {                                         \
        union { name##_pack_t word; name##_t lane[WIDTH]; } packed;                            \
        packed.word = *(global const name##_pack_t *)(c.name + (at[0].of[AT_##name] + shift)); \
        EACH_LANE(lane) lanes[lane].name = packed.lane[lane];                                  \
    } else {                                                                                   \
        EACH_LANE(lane) lanes[lane].name = c.name[at[lane].of[AT_##name] + shift];             \
    }

INLINE void load_pack(context_t c, const position_t *at, inputs_t *in)
{
#define LOAD_PACK(name) LOAD_LANES(in, 0, name)
    INPUTS(LOAD_PACK)
}

// Lanes under four bytes are shifted into place: as stores to parts of a vector's components, they
// would make Intel's compiler keep the pack in memory.
#define SET_LANE(packed, lane, type, value)                             \
    if (sizeof(value) < 4 && sizeof(packed.word) > 4) {                 \
        const int byte = lane * sizeof(value);                          \
        union { uint bits; type narrow; } widened = {0};                \
        widened.narrow = value;                                         \
        const uint earlier = byte % 4 ? packed.four[byte / 4] : 0;      \
        packed.four[byte / 4] = earlier | widened.bits << byte % 4 * 8; \
    } else {                                                            \
        packed.lane[lane] = value;                                      \
    }

INLINE void store_pack(context_t c, const position_t *at, const outputs_t *out)
{
#define STORE_PACK(name)                                                                      \
    if (WIDTH > 1 && access_of(AT_##name) == PACKED) {                                        \
        union { name##_pack_t word; name##_t lane[WIDTH]; uint four[WIDTH / 2 + 1]; } packed; \
        EACH_LANE(lane) SET_LANE(packed, lane, name##_t, out[lane].name)                      \
        *(global name##_pack_t *)(c.name + at[0].of[AT_##name]) = packed.word;                \
    } else {                                                                                  \
        EACH_LANE(lane) c.name[at[lane].of[AT_##name]] = out[lane].name;                      \
    }
    OUTPUTS(STORE_PACK)
}
