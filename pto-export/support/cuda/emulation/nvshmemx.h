// NVSHMEM's extensions are in `nvshmem.h` here.
#pragma once
#include "nvshmem.h"
