# `make` builds the replay with nvcc, `make run` runs it on GPUs, and `make emulate` runs the same text on the CPU.

# Where the tools are. WHEELS is the folder `nvidia` that pip makes of NVIDIA's packages.
ifdef WHEELS
CUDA_HOME := $(WHEELS)/cu13
NVSHMEM_HOME := $(WHEELS)/nvshmem
endif
CUDA_HOME ?= /usr/local/cuda
NVSHMEM_HOME ?= /usr/local/nvshmem
# The GPU: sm_80 or later.
ARCH ?= sm_90
# 0 leaves out the checks of indices and counts.
BOUNDS_CHECKS ?= 1
# 0 starts kernels that wait by a plain launch, which those on different streams need if they wait for each other.
COLLECTIVE_LAUNCH ?= @COLLECTIVE_LAUNCH@
PES := @PES@

NVCC := $(CUDA_HOME)/bin/nvcc
OPTIONS := -std=c++17 -DRS_BOUNDS_CHECKS=$(BOUNDS_CHECKS) -DRS_COLLECTIVE_LAUNCH=$(COLLECTIVE_LAUNCH)
# Rust never fuses a product and a sum by itself.
NVCC_OPTIONS := $(OPTIONS) -arch=$(ARCH) -rdc=true -fmad=false -lineinfo -I$(NVSHMEM_HOME)/include
# A function that is not inlined must fit the registers of a block of 1024 threads. Each kernel has a bound of its own.
NVCC_OPTIONS += -maxrregcount=64
# Constants can leave a comparison with 0 that always holds, or a variable that is never read.
NVCC_OPTIONS += -diag-suppress=186,550 $(NVCCFLAGS)
EMULATION_OPTIONS := $(OPTIONS) -O1 -ffp-contract=off -fno-strict-aliasing -Iemulation $(CXXFLAGS)
SOURCES := $(wildcard kernels.* kernels/* support/* emulation/*.h emulation/cuda/*) build/options

.PHONY: all kernels replay run emulate clean FORCE
all: @GOAL@
kernels: build/kernels.o
replay: build/replay

run: build/replay
	LD_LIBRARY_PATH="$(NVSHMEM_HOME)/lib:$$LD_LIBRARY_PATH" $(UNDER) build/replay

# Open MPI's memory hooks crash at its exit, so they are left out.
emulate: build/emulated
	: >build/meeting
	PTO_MEETING_FILE=build/meeting UCX_TLS=sm,self OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo \
	OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
	oshrun --mca memory ^patcher --oversubscribe --bind-to none -np $(PES) build/emulated

clean:
	rm -f build/kernels.o build/replay.o build/replay build/emulated build/meeting build/options

build/kernels.o: $(SOURCES)
	$(NVCC) $(NVCC_OPTIONS) -c kernels.cu -o $@

build/replay.o: replay.cpp $(SOURCES)
	$(NVCC) $(NVCC_OPTIONS) -c replay.cpp -o $@

build/replay: build/kernels.o build/replay.o
	$(NVCC) $(NVCC_OPTIONS) $^ -o $@ -L$(CUDA_HOME)/lib -L$(NVSHMEM_HOME)/lib -lnvshmem_device -l:libnvshmem_host.so.3

build/emulated: replay.cpp $(SOURCES)
	oshc++ $(EMULATION_OPTIONS) -include kernels.cu replay.cpp -o $@

# This file changes when an option does, so that all is built again.
build/options: FORCE
	@mkdir -p build
	@echo '$(NVCC) $(NVCC_OPTIONS) $(EMULATION_OPTIONS)' | cmp -s - $@ || echo '$(NVCC) $(NVCC_OPTIONS) $(EMULATION_OPTIONS)' >$@
