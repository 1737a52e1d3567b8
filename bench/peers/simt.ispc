/* The SIMT kernels of src/cases/simt, as an ISPC programmer would write them. All take the same arguments. */

#define KERNEL(name, Output, Input) \
    export void name(uniform Output output[], const uniform Input input[], uniform int len, uniform int size)

KERNEL(update, float, float) {
    foreach (i = 0 ... len) output[i] = 0.5f * output[i] + input[i];
}

KERNEL(escape, float, float) {
    foreach (i = 0 ... len) {
        float re = input[i], im = input[len + i], x = 0, y = 0;
        int count = 0;
        while (and(count < size, x * x + y * y <= 4)) {
            unmasked {
                float next = x * x - y * y + re;
                y = 2 * x * y + im;
                x = next;
            }
            count++;
        }
        output[i] = count;
    }
}

KERNEL(gated, float, float) {
    foreach (i = 0 ... len) output[i] = input[i] / (1 + exp(-input[i])) * input[len + i];
}

KERNEL(rotary, float, float) {
    for (uniform int position = 0; position < len / 64; position++) {
        foreach (pair = 0 ... 32) {
            int i = position * 64 + pair;
            float sine, cosine;
            sincos(position * exp(pair * -0.28782314f), &sine, &cosine);
            float x = input[i], y = input[i + 32];
            output[i] = x * cosine - y * sine;
            output[i + 32] = y * cosine + x * sine;
        }
    }
}

KERNEL(forces, float, float) {
    foreach (i = 0 ... len) {
        float x = input[i], y = input[len + i], z = input[2 * len + i], fx = 0, fy = 0, fz = 0;
        for (uniform int j = 0; j < len; j++) {
            float dx = input[j] - x, dy = input[len + j] - y, dz = input[2 * len + j] - z;
            float squared = dx * dx + dy * dy + dz * dz + 0.01f;
            float weight = 1 / (squared * sqrt(squared));
            fx += dx * weight;
            fy += dy * weight;
            fz += dz * weight;
        }
        output[i] = fx;
        output[len + i] = fy;
        output[2 * len + i] = fz;
    }
}

KERNEL(lookup, float, float) {
    foreach (i = 0 ... len) {
        unsigned int hash = (unsigned int)i * 2654435761u;
        output[i] = input[(int)((hash ^ hash >> 15) % (uniform unsigned int)size)];
    }
}

KERNEL(row_sum, float, float) {
    for (uniform int row = 0; row < len; row++) {
        float sum = 0;
        foreach (col = 0 ... size) sum += input[row * size + col];
        output[row] = reduce_add(sum);
    }
}

static inline float from_bf16(unsigned int16 x) { return floatbits((unsigned int)x << 16); }

static inline unsigned int16 to_bf16(float x) {
    unsigned int bits = intbits(x);
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

KERNEL(rms_norm, unsigned int16, unsigned int16) {
    for (uniform int row = 0; row < len; row++) {
        float sum = 0;
        foreach (col = 0 ... size) {
            float x = from_bf16(input[row * size + col]);
            sum += x * x;
        }
        uniform float scale = 1 / sqrt(reduce_add(sum) / size + 1e-6f);
        foreach (col = 0 ... size) {
            output[row * size + col] = to_bf16(from_bf16(input[row * size + col]) * scale * from_bf16(input[len * size + col]));
        }
    }
}

KERNEL(quantise, int8, float) {
    for (uniform int group = 0; group < len; group++) {
        float greatest = 0;
        foreach (col = 0 ... size) greatest = max(greatest, abs(input[group * size + col]));
        uniform float scale = 127 / reduce_max(greatest);
        foreach (col = 0 ... size) output[group * size + col] = (int)round(input[group * size + col] * scale);
    }
}
