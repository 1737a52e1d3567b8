// All kernels in one unit, since each unit pays for compiling NVSHMEM's headers.
#include "support/device.h"

@INCLUDES@

__device__ rs::TeamTable rs::team_table;

int rs::register_team(uint64_t word, int handle) {
    static TeamTable table;
    if (table.count == TeamTable::CAPACITY) return cudaErrorInvalidValue;
    table.words[table.count] = word, table.handles[table.count++] = handle;
    return cudaMemcpyToSymbol(team_table, &table, sizeof table);
}
