// Runs a table of small statements on a CPU, in order, with one work-item.
//
// A statement is cut into tiles: a piece of a long row, or several short rows. An instruction is
// one vector loop over contiguous operands, so any other operand is first copied to a stage in the
// cache. For `a[1:-1] = b[::2] * 0.5`, each tile of `b` is staged, 0.5 is staged once, and the
// products go straight to `a`.
//
// A chain, which only a replay has, is several functions with loops of their own. It needs no stage.
//
// TILE  elements in a tile. The scratch starts with room for one tile of each operand
//
// generated.cl has a `case` for each instruction in EACH_INSTRUCTION, and for each chain in
// EACH_CHAIN.

#include "interpreter/bytecode.cl"
#include "generated.cl"

// A row of this length is worth a tile of its own.
enum { LONG_ROW = 48 };

// Where a tile's elements are, and the bytes from one to the next along its two axes.
typedef struct {
    ulong start;
    long inner, outer;
} tile_t;

// Copies a tile. If `size` is 0, it writes the addresses of the elements.
__attribute__((noinline)) static void move(tile_t to, tile_t from, long size, long columns,
                                           long rows)
{
#define MOVE_ROWS(type)                                                                       \
    ROLLED for (long row = 0; row < rows; row++) {                                            \
        typedef type __attribute__((may_alias)) bits_t;                                       \
        global bits_t *target = (global bits_t *)(to.start + row * to.outer);                 \
        global const bits_t *source = (global const bits_t *)(from.start + row * from.outer); \
        const long step = to.inner / (long)sizeof(type), by = from.inner / (long)sizeof(type); \
        const type first = *source;                                                           \
        if (step == 1 && by == 1)                                                             \
            VECTOR_LOOP for (long k = 0; k < columns; k++) target[k] = source[k];             \
        else if (step == 1 && by == 0)                                                        \
            VECTOR_LOOP for (long k = 0; k < columns; k++) target[k] = first;                 \
        else                                                                                  \
            SCALAR_LOOP for (long k = 0; k < columns; k++) target[k * step] = source[k * by]; \
    }

    if (size) {
        BY_SIZE(size, MOVE_ROWS)
        return;
    }
    SCALAR_LOOP for (long row = 0; row < rows; row++)
        SCALAR_LOOP for (long k = 0; k < columns; k++)
            ((global ulong *)to.start)[row * columns + k] =
                from.start + row * from.outer + k * from.inner;
}

// `at` has the address of `count` contiguous elements of each operand.
__attribute__((noinline)) static void apply(long opcode, const ulong *at, long count)
{
#define POINTER(type, number) global type *const operand##number = (global type *)at[number];
#define EACH_ELEMENT VECTOR_LOOP for (long k = 0; k < count; k++)
#define ELEMENT(number) operand##number[k]
#define ADDRESS(number) operand##number[k]
    switch (opcode) { EACH_INSTRUCTION }
}

INLINE void fold(long opcode, ulong start, long columns, long rows, long row_bytes)
{
    ROLLED while (rows > 1) {
        const long merged = rows / 2;
        rows -= merged;
        const ulong at[MOST_OPERANDS] = {start, start, start + rows * row_bytes};
        apply(opcode, at, merged * columns);
    }
}

// Runs a chain on the rows that start at `corners`.
INLINE void run_chain(long opcode, const ulong *corners, global const long *inner,
                      global const long *outer)
{
    const long columns = *inner, rows = *outer;
#define EACH_ROW ROLLED for (long row = 0; row < rows; row++)
#define ROW(type, number)                                                                    \
    global type *const operand##number = (global type *)(corners[number] + row * outer[1 + number]); \
    const long step##number = inner[1 + number] / (long)sizeof(type);
#define HOLD(type, number) const type value##number = *operand##number;
#define UNIFORM(number) value##number
#define CONTIGUOUS(number) operand##number[k]
#define STRIDED(number) operand##number[k * step##number]
#define COUNTED(number) (corners[number] + row * outer[1 + number] + k * inner[1 + number])
    switch (opcode) { EACH_CHAIN }
}

// Runs a statement on the tile that starts at `tiles`. `staged` says what each stage holds.
INLINE void run_tile(global const statement_t *statement, const tile_t *tiles, long columns,
                     long rows, ulong stages, ulong2 *staged)
{
    global const operand_t *operands = operands_of(statement);
    if (statement->opcode == MOVE) {
        move(tiles[0], tiles[1], operands[0].size, columns, rows);
        return;
    }
    ulong at[MOST_OPERANDS];
    SCALAR_LOOP for (int k = 0; k < statement->operand_count; k++) {
        const long size = operands[k].size;
        const tile_t tile = tiles[k];
        at[k] = tile.start;
        if (size && tile.inner == size && (rows == 1 || tile.outer == columns * size)) continue;
        at[k] = stages + k * TILE * sizeof(ulong2);
        // A scalar or a repeated row is there already.
        if (k == 0 || (staged[k].x == tile.start && staged[k].y >= columns * rows)) continue;
        move((tile_t){at[k], size, columns * size}, tile, size, columns, rows);
        staged[k] = (ulong2)(tile.start, columns * rows);
    }
    apply(statement->opcode, at, columns * rows);
    const long size = operands[0].size;
    if (at[0] != tiles[0].start)
        move(tiles[0], (tile_t){at[0], size, columns * size}, size, columns, rows);
}

KERNEL interpret_cpu(global header_t *table)
{
    FOR_EACH_CALL(call, table) FOR_EACH_STATEMENT(statement, step_of(table, call)) {
        const int count = statement->operand_count;
        global const long *inner = axis_of(statement, 0), *outer = axis_of(statement, 1);
        ulong starts[MOST_OPERANDS];
        ulong2 staged[MOST_OPERANDS];
        SCALAR_LOOP for (int k = 0; k < count; k++) {
            starts[k] = start_of(table, call, operands_of(statement)[k]);
            staged[k] = 0;
        }
        const int width = *inner, height = *outer;
        if (statement->is_fold) {
            fold(statement->opcode, starts[0], width, height, outer[1]);
            continue;
        }
        const int tile_rows = width < LONG_ROW && height > 1 ? TILE / width : 1;
        int planes = 1;
        SCALAR_LOOP for (int axis = 2; axis < statement->rank; axis++)
            planes *= *axis_of(statement, axis);

        ROLLED for (int plane = 0; plane < planes; plane++) {
            ulong corners[MOST_OPERANDS];
            SCALAR_LOOP for (int k = 0; k < count; k++) corners[k] = starts[k];
            ROLLED for (uint rest = plane, number = 2; rest; number++) {
                global const long *axis = axis_of(statement, number);
                const uint extent = *axis, step = rest % extent;
                SCALAR_LOOP for (int k = 0; k < count; k++) corners[k] += step * axis[1 + k];
                rest /= extent;
            }
            if (statement->opcode < 0) {
                run_chain(statement->opcode, corners, inner, outer);
                continue;
            }
            ROLLED for (int row = 0; row < height; row += tile_rows)
                ROLLED for (int column = 0; column < width; column += TILE) {
                    tile_t tiles[MOST_OPERANDS];
                    SCALAR_LOOP for (int k = 0; k < count; k++)
                        tiles[k] = (tile_t){corners[k] + row * outer[1 + k] + column * inner[1 + k],
                                            inner[1 + k], outer[1 + k]};
                    run_tile(statement, tiles, min(width - column, TILE),
                             min(height - row, tile_rows), (ulong)table + table->scratch, staged);
                }
        }
    }
}
