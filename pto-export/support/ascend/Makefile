# `make` builds the replay with CANN's compiler, and `make run` runs it. `make check` needs only g++.

ASCEND_HOME_PATH ?= /usr/local/Ascend/ascend-toolkit/latest
# The vendor's tile library, and a CANN SHMEM that was built with its SIMT side if a kernel has SIMT code.
PTO_ISA_HOME ?= $(ASCEND_HOME_PATH)
SHMEM_HOME ?= /usr/local/Ascend/shmem/latest/shmem
# 0 leaves out the checks of indices and counts.
BOUNDS_CHECKS ?= 1

BISHENG ?= bisheng
CORE := dav-@ARCHITECTURE@
KERNELS := @KERNELS@
OBJECTS := $(KERNELS:kernels/%=build/%.o)
SHARED := kernels.h $(wildcard support/*) build/options
OPTIONS := -std=c++17 -DRS_BOUNDS_CHECKS=$(BOUNDS_CHECKS) -DRS_IS_910=$(if $(filter dav-c220,$(CORE)),1,0)
# Rust never fuses a product and a sum by itself.
COMPILE = $(BISHENG) $(OPTIONS) -O2 -ffp-contract=off -DMEMORY_BASE $(CXXFLAGS) \
	-I$(PTO_ISA_HOME)/include -I$(SHMEM_HOME)/include -I$(ASCEND_HOME_PATH)/include
CHECK := $(CXX) $(OPTIONS) -fsyntax-only -pedantic-errors -Ideclarations -include compiler.h -x c++

.PHONY: all kernels replay run check clean FORCE
all: @GOAL@
kernels: $(OBJECTS)
replay: build/replay

run: build/replay
	LD_LIBRARY_PATH="$(SHMEM_HOME)/lib:$(ASCEND_HOME_PATH)/lib64:$$LD_LIBRARY_PATH" build/replay

# This checks names and types against the declarations in `declarations/`, which are not the vendor's.
check:
	$(foreach file,$(filter %.vec.cpp %.mix.cpp,$(KERNELS)),$(CHECK) -D__DAV_VEC__ $(file) &&) true
	$(foreach file,$(filter %.cube.cpp %.mix.cpp,$(KERNELS)),$(CHECK) -D__DAV_CUBE__ $(file) &&) true
	$(foreach file,$(filter %.asc,$(KERNELS)),$(CHECK) -DRS_SIMT -D__DAV_VEC__ $(file) &&) true
	$(foreach file,$(wildcard replay.cpp),$(CHECK) $(file) &&) true

clean:
	rm -f $(OBJECTS) build/replay.o build/replay build/options

build/%.vec.cpp.o: kernels/%.vec.cpp $(SHARED)
	$(COMPILE) -xcce --cce-aicore-arch=$(CORE)-vec -c $< -o $@

build/%.cube.cpp.o: kernels/%.cube.cpp $(SHARED)
	$(COMPILE) -xcce --cce-aicore-arch=$(CORE)-cube -c $< -o $@

build/%.mix.cpp.o: kernels/%.mix.cpp $(SHARED)
	$(COMPILE) -xcce --cce-aicore-arch=$(CORE) -c $< -o $@

build/%.asc.o: kernels/%.asc $(SHARED)
	$(COMPILE) -xasc --npu-arch=dav-3510 -DRS_SIMT -c $< -o $@

# The launchers' signatures have the compiler's own 16-bit floats.
build/replay.o: replay.cpp $(SHARED)
	$(COMPILE) -xcce --cce-aicore-arch=$(CORE)-vec -c $< -o $@

build/replay: $(OBJECTS) build/replay.o
	$(BISHENG) --cce-fatobj-link $^ -o $@ -L$(SHMEM_HOME)/lib -L$(ASCEND_HOME_PATH)/lib64 -lshmem -lascendcl -lruntime -lstdc++ -lm

# This file changes when an option does, so that all is built again.
build/options: FORCE
	@mkdir -p build
	@echo '$(COMPILE)' | cmp -s - $@ || echo '$(COMPILE)' >$@
