// The table that the interpreter walks. _ir/bytecode.py writes it, in 64-bit words.
//
// table      := header, scalars, each buffer's address, each step's place, step..., call...
// call       := the number of its step, address...
// step       := address count, words of statements, statement...
// statement  := opcode, operand count, rank, is fold, operand..., axis...
// axis       := extent, each operand's stride in bytes
//
// A statement is a map. Its first operand is the target, its first axis is the innermost, and it
// has at least two. `a[0] = b[0] * 2` and `c[5] = a[1] * 3` are calls of the same steps.
//
// A fold's three operands are the same dense rows. It maps the second half of those onto the first,
// again and again, until one row is left.
//
// The scratch follows the table in the same memory.
//
// STAGE_BYTES  how much of the scratch comes before the statements' temporaries

#include "include/base.cl"

enum { MOVE };                       // the opcode of a copy. generated.cl has the others
enum { COUNTER = -1, SCRATCH = -2 }; // what an operand has in the place of an address's number
enum { SCALARS = -1 };               // what an address has in the place of a buffer's number

typedef struct {
    long bases, places, calls, end, scratch; // each in bytes from the table's start
    long unused;                             // aligns the scalar arguments
} header_t;

typedef struct {
    long buffer, offset;
} address_t;

typedef struct {
    long step;
} call_t;

typedef struct {
    long address_count, statement_words;
} step_t;

// An operand whose size is 0 isn't loaded: its value is its address.
typedef struct {
    long address, shift, size;
} operand_t;

typedef struct {
    long opcode, operand_count, rank, is_fold;
} statement_t;

#define IN_TABLE(type, table, bytes) ((global const type *)((global const uchar *)table + (bytes)))

INLINE global const step_t *step_of(global const header_t *table, global const call_t *call)
{
    global const long *places = IN_TABLE(long, table, table->places);
    return IN_TABLE(step_t, places, places[call->step]);
}

INLINE global const address_t *addresses_of(global const call_t *call)
{
    return (global const address_t *)(call + 1);
}

INLINE global const operand_t *operands_of(global const statement_t *statement)
{
    return (global const operand_t *)(statement + 1);
}

// Its extent, which is followed by its strides. What follows the last axis is the next statement.
INLINE global const long *axis_of(global const statement_t *statement, int number)
{
    const int count = statement->operand_count;
    return (global const long *)(operands_of(statement) + count) + number * (count + 1);
}

// The address of an operand's first element.
INLINE ulong start_of(global const header_t *table, global const call_t *call, operand_t operand)
{
    if (operand.address == COUNTER) return operand.shift;
    if (operand.address == SCRATCH)
        return (ulong)table + table->scratch + STAGE_BYTES + operand.shift;
    const address_t address = addresses_of(call)[operand.address];
    global const ulong *bases = IN_TABLE(ulong, table, table->bases);
    const ulong base = address.buffer == SCALARS ? (ulong)(table + 1) : bases[address.buffer];
    return base + address.offset + operand.shift;
}

#define FOR_EACH_CALL(call, table)                                    \
    for (global const call_t *call = IN_TABLE(call_t, table, table->calls); \
         call < IN_TABLE(call_t, table, table->end);                  \
         call = (global const call_t *)(addresses_of(call) + step_of(table, call)->address_count))

#define FOR_EACH_STATEMENT(statement, step)                                             \
    for (global const statement_t *statement = (global const statement_t *)(step + 1),  \
             *end_ = IN_TABLE(statement_t, statement, 8 * step->statement_words);       \
         statement < end_;                                                              \
         statement = (global const statement_t *)axis_of(statement, statement->rank))

// Expands `DO(type)` for the type that carries `size` bytes.
#define BY_SIZE(size, DO)         \
    switch (size) {               \
    case 1: DO(uchar); break;     \
    case 2: DO(ushort); break;    \
    case 4: DO(uint); break;      \
    case 8: DO(ulong); break;     \
    default: DO(ulong2); break;   \
    }
