// Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
// Each element of a stream has a block of its own, whose counter is the element's number.

#include "include/base.cl"

typedef struct {
    uint word[4];
} philox_t;

// Only the low halves of the four words count. They stay wide from round to round, so that a CPU
// needn't pack and unpack its vectors around each product.
INLINE philox_t philox(philox_t block, ulong key)
{
    const uint key0 = key, key1 = key >> 32;
    ulong a = block.word[0], b = block.word[1], c = block.word[2], d = block.word[3];
    UNROLLED for (uint round = 0; round < 10; round++) {
        const ulong first = (a & UINT_MAX) * 0xD2511F53, second = (c & UINT_MAX) * 0xCD9E8D57;
        a = second >> 32 ^ b ^ (key0 + round * 0x9E3779B9);
        c = first >> 32 ^ d ^ (key1 + round * 0xBB67AE85);
        b = second, d = first;
    }
    return (philox_t){{(uint)a, (uint)b, (uint)c, (uint)d}};
}

INLINE philox_t random_block(ulong number, ulong key)
{
    return philox((philox_t){{(uint)number, (uint)(number >> 32), 0, 0}}, key);
}

// From 0 to `highest`. It scales a fraction of 128 bits, so its bias is under 2^-64.
INLINE ulong random_integer(ulong number, ulong key, ulong highest)
{
    const philox_t block = random_block(number, key);
    const ulong high = upsample(block.word[0], block.word[1]);
    const ulong low = upsample(block.word[2], block.word[3]);
    const ulong count = highest + 1, middle = high * count;
    return count ? mul_hi(high, count) + (middle + mul_hi(low, count) < middle) : high;
}
