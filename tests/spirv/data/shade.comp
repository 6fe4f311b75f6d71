#version 450
#extension GL_GOOGLE_include_directive : require
#include "shade.h"
layout(local_size_x = 8) in;
layout(set = 0, binding = 0) buffer Data { uint values[]; };

uint bias = 3u;

// Größe: the text is not ASCII.
uint mix_up(uint x) {
    uint total = 0u;
    for (uint i = 0u; i < 4u; i++) {
        total += square(x + i);
        if (total > 1000u) break;
    }
    switch (x) {
    case 1u: total += bias; break;
    default: total += square(bias);
    }
    return total;
}

void main() {
    uint at = gl_GlobalInvocationID.x;
    values[at] = mix_up(values[at]) + square(at) + square(2u);
}
