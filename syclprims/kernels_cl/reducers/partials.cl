// The partial result of a SCALED reducer. Each split of an output finds its own scale.

typedef struct {
    acc_t acc;
    real_t unit;
} scaled_acc_t;

INLINE acc_t from_partial(scaled_acc_t partial, real_t scale)
{
    return rescaled(partial.acc, partial.unit * scale);
}
