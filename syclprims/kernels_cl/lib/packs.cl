// Packs: WIDTH neighbouring elements, moved as one word by each operand that is PACKED.

#include "lib/operands.cl"

#define EACH_LANE(lane) UNROLLED for (int lane = 0; lane < WIDTH; lane++)

// The positions of a pack that lies within one run.
INLINE void spread(position_t first, position_t stride, position_t at[WIDTH])
{
    EACH_LANE(lane) at[lane] = moved(first, stride, lane);
}

// Loads operand `name`, `shift` elements past `at`, into the field `name` of each of `lanes`.
#define LOAD_LANES(lanes, shift, name, type, pack)                                   \
    if (WIDTH > 1 && access_of(AT_##name) == PACKED) {                               \
        union { pack word; type lane[WIDTH]; } packed;                               \
        packed.word = *(global const pack *)(c.name + (at[0].of[AT_##name] + shift)); \
        EACH_LANE(lane) lanes[lane].name = packed.lane[lane];                        \
    } else {                                                                         \
        EACH_LANE(lane) lanes[lane].name = c.name[at[lane].of[AT_##name] + shift];   \
    }

INLINE void load_pack(context_t c, const position_t at[WIDTH], inputs_t in[WIDTH])
{
#define LOAD_PACK(name, type, pack) LOAD_LANES(in, 0, name, type, pack)
    INPUTS(LOAD_PACK)
}

INLINE void store_pack(context_t c, const position_t at[WIDTH], const outputs_t out[WIDTH])
{
#define STORE_PACK(name, type, pack)                                     \
    if (WIDTH > 1 && access_of(AT_##name) == PACKED) {                   \
        union { pack word; type lane[WIDTH]; } packed;                   \
        EACH_LANE(lane) packed.lane[lane] = out[lane].name;              \
        *(global pack *)(c.name + at[0].of[AT_##name]) = packed.word;    \
    } else {                                                             \
        EACH_LANE(lane) c.name[at[lane].of[AT_##name]] = out[lane].name; \
    }
    OUTPUTS(STORE_PACK)
}
