// A reduction on a GPU whose innermost axis is reduced. A team of adjacent work-items, from one to
// a whole group, reads neighbouring 16-byte packs of one output's runs. Steps count packs.
//
// LEAD   if defined, the input whose runs may start anywhere. Each run's packs then begin at its
//        first aligned element

#include "lib/reduce.cl"
#include "lib/teams.cl"
#include "lib/bytes.cl"

typedef struct {
    bindings_t bindings;
    reduction_t r;
    divisor_t outputs;
    index_t teams, team_shift, groups;
    divisor_t run_packs, run_edges; // in each run
    index_t edges, part_edges;      // in all, and in one part
} params_t;

// The elements of a run before its first pack.
INLINE index_t head_of(context_t c, position_t run)
{
#ifdef LEAD
    return -((uint)(size_t)c.LEAD / (uint)sizeof(*c.LEAD) + (uint)run.of[AT_LEAD]) % WIDTH;
#else
    return 0;
#endif
}

// Splits a count over all runs into a run, whose position is returned, and a count within it.
INLINE position_t find_run(const params_t *p, position_t at, divisor_t in_each, index_t *count)
{
    const index_t run = REDUCED == 1 ? 0 : quotient(*count, in_each);
    *count -= run * in_each.value;
    return locate(at, p->r.reduced + 1, REDUCED - 1, run);
}

#if defined(MAP_BYTES) && WIDTH == 16

typedef struct {
    position_t at[WIDTH];
    uint4 bytes;
} pack_t;

INLINE void fetch(context_t c, pack_t *pack)
{
    pack->bytes = *(global const uint4 *)(c.source + pack->at[0].of[AT_source]);
}

INLINE acc_t fold_pack(context_t c, const pack_t *pack)
{
    return merge(merge(MAP_BYTES(pack->bytes.x), MAP_BYTES(pack->bytes.y)),
                 merge(MAP_BYTES(pack->bytes.z), MAP_BYTES(pack->bytes.w)));
}

#else

typedef struct {
    position_t at[WIDTH];
    inputs_t in[WIDTH];
} pack_t;

INLINE void fetch(context_t c, pack_t *pack) { load_pack(c, pack->at, pack->in); }

INLINE acc_t fold_pack(context_t c, const pack_t *pack)
{
    acc_t lanes[WIDTH];
    EACH_LANE(lane) lanes[lane] = map(c, pack->in[lane], pack->at[lane]);
    return fold_run(lanes, WIDTH);
}

#endif

// Folds the packs `first`, `first + gap` and so on, up to `end` if the block is `ragged`.
INLINE acc_t fold_packs(context_t c, const params_t *p, position_t start, index_t first,
                        index_t gap, index_t end, bool ragged)
{
    const position_t stride = known_stride(p->r.reduced[0]);
    pack_t packs[UNROLL];
    UNROLLED for (int k = 0; k < UNROLL; k++) {
        index_t pack = first + k * gap;
        const position_t run = find_run(p, start, p->run_packs, &pack);
        spread(moved(run, stride, head_of(c, run) + pack * WIDTH), stride, packs[k].at);
        if (!ragged || first + k * gap < end) fetch(c, &packs[k]);
    }
    acc_t block[UNROLL];
    UNROLLED for (int k = 0; k < UNROLL; k++) {
        block[k] = identity();
        if (!ragged || first + k * gap < end) block[k] = fold_pack(c, &packs[k]);
    }
    return fold_pairwise(block, UNROLL);
}

INLINE acc_t edge_element(context_t c, const params_t *p, position_t start, index_t edge)
{
    const position_t run = find_run(p, start, p->run_edges, &edge);
    const index_t column = edge < head_of(c, run) ? edge : edge + p->run_packs.value * WIDTH;
    return element(c, moved(run, known_stride(p->r.reduced[0]), column));
}

KERNEL reduce_rows_gpu(POINTERS const params_t p)
{
    BIND(c, p);
    local acc_t shared[GROUP];
    const int members = 1 << p.team_shift, member = get_local_id(0) & (members - 1);
    const int team_in_group = get_local_id(0) >> p.team_shift;

    FOR_EACH_GROUP(group, p.groups) {
        const index_t team = group * (GROUP >> p.team_shift) + team_in_group;
        const index_t part = quotient(team, p.outputs);
        const position_t at = locate(origin(), p.r.kept, KEPT, team - part * p.outputs.value);

        total_t total = no_total();
        if (team < p.teams) {
            const index_t end = part_end(&p.r, part);
            index_t pack = part * p.r.part_steps + member;
            ROLLED for (; pack + (UNROLL - 1) * members < end; pack += UNROLL * members)
                total = add_block(total, fold_packs(c, &p, at, pack, members, end, false));
            if (pack < end)
                total = add_block(total, fold_packs(c, &p, at, pack, members, end, true));
            // The elements before and after each run's packs.
            const index_t last_edge = min((part + 1) * p.part_edges, p.edges);
            index_t edge = part * p.part_edges + member;
            ROLLED for (; WIDTH > 1 && edge < last_edge; edge += members)
                total = add_block(total, edge_element(c, &p, at, edge));
        }

        const acc_t acc = fold_adjacent(shared, total.value, member, members);
        if (team < p.teams && member == 0) store_part(c, &p.r, at, part, acc);
    }
}
