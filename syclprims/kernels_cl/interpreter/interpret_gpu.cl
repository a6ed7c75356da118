// Runs a table of small statements on a GPU, in order, with one group.
//
// The work-items share out each statement's elements, and then meet at a barrier, so that the next
// statement sees all that this one wrote. Every branch on the table is the same for all of them.
//
// generated.cl has a `case` for each instruction in EACH_INSTRUCTION.

#include "interpreter/bytecode.cl"
#include "generated.cl"

// With a constant bound, an array of the operands stays in registers.
#define FOR_EACH_OPERAND(k, count) UNROLLED for (int k = 0; k < MOST_OPERANDS; k++) if (k < count)

// `at` has the address of one element of each operand.
INLINE void apply(global const statement_t *statement, const ulong *at)
{
#define POINTER(type, number) global type *const operand##number = (global type *)at[number];
#define EACH_ELEMENT
#define ELEMENT(number) *operand##number
#define ADDRESS(number) at[number]
#define MOVE_ELEMENT(type) *(global type *)at[0] = *(global const type *)at[1]
    switch (statement->opcode) {
    case MOVE: BY_SIZE(operands_of(statement)->size, MOVE_ELEMENT) break;
    EACH_INSTRUCTION
    }
}

INLINE void map(global const statement_t *statement, const ulong *starts, uint elements)
{
    const int count = statement->operand_count;
    ROLLED for (uint element = get_local_id(0); element < elements; element += GROUP_SIZE) {
        ulong at[MOST_OPERANDS];
        FOR_EACH_OPERAND(k, count) at[k] = starts[k];
        ROLLED for (uint rest = element, number = 0; rest; number++) {
            global const long *axis = axis_of(statement, number);
            const uint extent = *axis, step = rest % extent;
            FOR_EACH_OPERAND(k, count) at[k] += step * axis[1 + k];
            rest /= extent;
        }
        apply(statement, at);
    }
}

KERNEL interpret_gpu(global header_t *table)
{
    FOR_EACH_CALL(call, table) FOR_EACH_STATEMENT(statement, step_of(table, call)) {
        uint elements = 1;
        ROLLED for (int axis = 0; axis < statement->rank; axis++)
            elements *= *axis_of(statement, axis);
        ulong starts[MOST_OPERANDS];
        FOR_EACH_OPERAND(k, statement->operand_count)
            starts[k] = start_of(table, call, operands_of(statement)[k]);

        global const long *outer = axis_of(statement, 1);
        uint rows = statement->is_fold ? *outer : 1;
        ROLLED do {
            if (rows > 1) {
                elements = rows / 2 * *axis_of(statement, 0);
                rows -= rows / 2;
                starts[2] = starts[0] + rows * outer[1];
            }
            map(statement, starts, elements);
            barrier(CLK_GLOBAL_MEM_FENCE);
        } while (rows > 1);
    }
}
