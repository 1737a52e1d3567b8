// All that an export takes from this header is in `compiler.h` here.
#pragma once
