// The host calls of CANN that an export uses. These declarations are ours, and serve only to check types.
#pragma once
#include <cstddef>
#include <cstdint>

using aclrtStream = struct Stream_ *;
using aclrtEvent = struct Event_ *;
enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST };
enum aclrtMemcpyKind { ACL_MEMCPY_HOST_TO_DEVICE, ACL_MEMCPY_DEVICE_TO_HOST };

int aclInit(const char *configuration);
int aclFinalize();
int aclrtSetDevice(int32_t card);
int aclrtMalloc(void **memory, size_t bytes, aclrtMemMallocPolicy policy);
int aclrtMemsetAsync(void *to, size_t room, int32_t byte, size_t bytes, aclrtStream stream);
int aclrtMemcpy(void *to, size_t room, const void *from, size_t bytes, aclrtMemcpyKind kind);
int aclrtCreateStream(aclrtStream *stream);
int aclrtSynchronizeStream(aclrtStream stream);
int aclrtCreateEvent(aclrtEvent *event);
int aclrtRecordEvent(aclrtEvent event, aclrtStream stream);
int aclrtSynchronizeEvent(aclrtEvent event);
int aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event);
