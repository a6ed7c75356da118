// The table that the interpreter walks. _ir/bytecode.py writes it, in 64-bit words.
//
// table      := header, scalar arguments, the base address of each buffer, call...
// call       := tag, words of statements, address count, statement..., address...
// statement  := opcode, operand count, rank, operand..., axis...
// axis       := extent, each operand's stride in bytes
//
// A statement is a map. Its first operand is the target, its first axis is the innermost, and it
// has at least two. Only the addresses differ between `a[0] = b[0] * 2` and `c[5] = a[1] * 3`.
//
// STAGE_BYTES  how much of the scratch comes before the statements' temporaries

#include "include/base.cl"

enum { MOVE };                       // the opcode of a copy. generated.cl has the others
enum { COUNTER = -1, SCRATCH = -2 }; // what an operand has in the place of an address's number
enum { SCALARS = -1 };               // what an address has in the place of a buffer's number

typedef struct {
    long bases, calls, end; // each in bytes from the table's start
    long unused;            // aligns the scalar arguments
} header_t;

typedef struct {
    long buffer, offset;
} address_t;

typedef struct {
    long tag, statement_words, address_count;
} call_t;

// An operand whose size is 0 isn't loaded: its value is its address.
typedef struct {
    long address, shift, size;
} operand_t;

typedef struct {
    long opcode, operand_count, rank;
} statement_t;

INLINE global const address_t *addresses_of(global const call_t *call)
{
    return (global const address_t *)((global const long *)(call + 1) + call->statement_words);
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
INLINE ulong start_of(global const header_t *table, global uchar *scratch,
                      global const call_t *call, operand_t operand)
{
    if (operand.address == COUNTER) return operand.shift;
    if (operand.address == SCRATCH) return (ulong)scratch + STAGE_BYTES + operand.shift;
    const address_t address = addresses_of(call)[operand.address];
    global const ulong *bases = (global const ulong *)((global const uchar *)table + table->bases);
    const ulong base = address.buffer == SCALARS ? (ulong)(table + 1) : bases[address.buffer];
    return base + address.offset + operand.shift;
}

#define FOR_EACH_STATEMENT(statement, call, table)                                             \
    for (global const call_t *call = (global const void *)((ulong)table + table->calls);       \
         (ulong)call < (ulong)table + table->end;                                              \
         call = (global const void *)(addresses_of(call) + call->address_count))               \
        for (global const statement_t *statement = (global const void *)(call + 1);            \
             (ulong)statement < (ulong)addresses_of(call);                                     \
             statement = (global const void *)axis_of(statement, statement->rank))

// Expands `DO(type)` for the type that carries `size` bytes.
#define BY_SIZE(size, DO)         \
    switch (size) {               \
    case 1: DO(uchar); break;     \
    case 2: DO(ushort); break;    \
    case 4: DO(uint); break;      \
    case 8: DO(ulong); break;     \
    default: DO(ulong2); break;   \
    }
