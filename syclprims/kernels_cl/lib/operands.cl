// A problem's arrays and scalars, and how to load and store them. Each list below is a macro that
// applies its argument to each name. <name>_t is that array's element, and <name>_pack_t a pack.
//
// INPUTS     strided, and loaded for the hooks
// TABLES     strided, and indexed by the hooks themselves
// OUTPUTS    strided, and stored from what the hooks return
// BUFFERS    without strides: the fault flag, and a user's raw arrays
// POSITIONS  AT_<name> for each operand that has strides, in the order of position_t
// ARRAYS, SCALARS, LOOKUPS  how many pointers, scalars and indexed axes there are
// WIDTH      elements in a pack

#include "lib/nest.cl"

enum { POSITIONS };

typedef struct {
    ulong word[2];
} scalar_t;

#define SCALAR(type, slot) (((union { scalar_t raw; type value; }){slot}).value)

// An axis of a table that an index selects from.
typedef struct {
    long extent, stride;
    ulong reciprocal; // floor((2^64 - 1) / extent)
} lookup_t;

// The first field of every kernel's params_t.
typedef struct {
    long offset[ARRAYS]; // bytes from each pointer to its operand
#if SCALARS
    scalar_t scalar[SCALARS];
#endif
#if LOOKUPS
    lookup_t lookup[LOOKUPS];
#endif
} bindings_t;

#define ALL_ARRAYS(X) INPUTS(X) TABLES(X) OUTPUTS(X) BUFFERS(X)

#define POINTER_FIELD(name) global name##_t *name;
typedef struct {
    ALL_ARRAYS(POINTER_FIELD)
    bindings_t bindings;
} context_t;

// A kernel is declared as `KERNEL name(POINTERS const params_t p)` and starts with `BIND(c, p);`.
#define POINTER_PARAMETER(name) global uchar *name##_base,
#define POINTERS ALL_ARRAYS(POINTER_PARAMETER)
#define OFFSET_POINTER(name) (global name##_t *)(name##_base + offsets[SLOT_##name]),
#define SLOT_NUMBER(name) SLOT_##name,
enum { ALL_ARRAYS(SLOT_NUMBER) };
#define BIND(c, p)                           \
    const long *offsets = p.bindings.offset; \
    const context_t c = {ALL_ARRAYS(OFFSET_POINTER) p.bindings}

// One element of each input, and of each output. C has no empty struct, hence `none`.
#define VALUE_FIELD(name) name##_t name;
#if INPUT_COUNT
typedef struct { INPUTS(VALUE_FIELD) } inputs_t;
#else
typedef struct { char none; } inputs_t;
#endif
#if OUTPUT_COUNT
typedef struct { OUTPUTS(VALUE_FIELD) } outputs_t;
#else
typedef struct { char none; } outputs_t;
#endif

INLINE inputs_t load(context_t c, position_t at)
{
    inputs_t in;
#define LOAD(name) in.name = c.name[at.of[AT_##name]];
    INPUTS(LOAD)
    return in;
}

INLINE void store(context_t c, position_t at, outputs_t out)
{
#define STORE(name) c.name[at.of[AT_##name]] = out.name;
    OUTPUTS(STORE)
}
