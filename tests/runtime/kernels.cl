// Kernels for the tests of ordering and lifetimes.

// Never 0, and not something that a compiler can shortcut.
uint scramble(long rounds) {
    uint x = 1;
    for (long i = 0; i < rounds; ++i) {
        x ^= x << 13;
        x ^= x >> 17;
        x ^= x << 5;
    }
    return x;
}

// Writes late, so that work which is not ordered after it sees the old contents.
kernel void slow_fill(global int *out, int value) {
    if (scramble(5000000)) out[get_global_id(0)] = value;
}

kernel void add_to(global int *out, global const int *in, long delay) {
    if (scramble(delay)) out[get_global_id(0)] += in[get_global_id(0)];
}

kernel void spin(global uint *out, long rounds) { out[0] = scramble(rounds); }
