// A transposing copy or gather on a GPU, through local memory, for axes of any length.
//
// A box spans as many axes as it takes to have long contiguous runs in both the source and the
// target. For `x.transpose(2, 1, 0)` with x of 100000 x 19 x 4, it might be 26 x 19 x 4. A group
// reads a box in the order of the source, and writes it in the order of the target. All boxes have
// one shape, so a work-item finds its offsets once, and keeps them in registers for box after box.
//
// A box takes only a piece of at most two axes. The last piece of each steps back to be whole, and
// so writes a few elements a second time.
//
// ITEMS      elements of a box for each work-item
// CAPACITY   elements of local memory
// GATHERS    whether each box's source is looked up
// p.reading  the nest of a box in the source's order, as a copy from the source to local memory
// p.writing  the same in the target's order, as a copy from local memory to the target
// p.size     elements in a box
// p.cuts     the two axes that are cut, each with its number of pieces and the strides of one step
// p.piece0, p.piece1  steps in a piece of each,
// p.last0, p.last1    and the step at which the last piece starts
// p.outer    the axes outside a box
// p.boxes    boxes in all

#include "generated.cl"

#define EACH_ITEM(k) UNROLLED for (int k = 0; k < ITEMS; k++)

INLINE position_t find_box(const params_t *p, index_t box)
{
    const index_t strip = quotient(box, p->cuts[0].extent);
    const index_t plane = quotient(strip, p->cuts[1].extent);
    const index_t step0 = min((box - strip * p->cuts[0].extent.value) * p->piece0, p->last0);
    const index_t step1 = min((strip - plane * p->cuts[1].extent.value) * p->piece1, p->last1);
    const position_t at = locate(origin(), p->outer, RANK(p->outer), plane);
    return advance(advance(at, p->cuts[0].stride, step0), p->cuts[1].stride, step1);
}

KERNEL move_boxes_gpu(ARGUMENTS)
{
    const context_t c = CONTEXT;
    local target_t shared[CAPACITY];
    index_t sources[ITEMS], targets[ITEMS];
    uint slots[ITEMS]; // where to put an element in the low half, and where to get one in the high
    const int left = p.size - get_local_id(0);
    EACH_ITEM(k) {
        const index_t element = min((index_t)get_local_id(0) + k * GROUP_SIZE, p.size - 1);
        const position_t read = locate(origin(), p.reading, RANK(p.reading), element);
        const position_t written = locate(origin(), p.writing, RANK(p.writing), element);
        sources[k] = read.of[AT_source];
        targets[k] = written.of[AT_target];
        slots[k] = read.of[AT_target] | written.of[AT_source] << 16;
    }

    FOR_EACH_GROUP(box, p.boxes) {
        const position_t corner = find_box(&p, box);
        global const source_t *from = c.source + corner.of[AT_source];
        global target_t *to = c.target + corner.of[AT_target];
        target_t elements[ITEMS];
#if GATHERS
        const entry_t entry = look_up(c, load(c, corner));
        EACH_ITEM(k) elements[k] = entry.found ? from[entry.offset + sources[k]] : fill_value(c);
#else
        EACH_ITEM(k) elements[k] = from[sources[k]];
#endif
        barrier(CLK_LOCAL_MEM_FENCE); // after the loads, so that they are in flight meanwhile
        EACH_ITEM(k) if (k * GROUP_SIZE < left) shared[slots[k] & 0xffff] = elements[k];
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_ITEM(k) if (k * GROUP_SIZE < left) to[targets[k]] = shared[slots[k] >> 16];
    }
}
