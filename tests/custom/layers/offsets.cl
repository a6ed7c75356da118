// Where an element of a tensor lies, whatever its format.
#define AT(tensor, b, f, y, x) \
    (tensor##_OFFSET + (b) * tensor##_PITCHES[0] + (f) * tensor##_PITCHES[1] + \
     (y) * tensor##_PITCHES[2] + (x) * tensor##_PITCHES[3])
