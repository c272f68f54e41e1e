# Language level, warnings and hardening for every target.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# The daemon wakes briefly and with cold caches, so code that is small serves it best.
set(CMAKE_CXX_FLAGS_RELEASE "-Os -DNDEBUG -D_FORTIFY_SOURCE=2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

find_program(GPUTALLY_CCACHE ccache)
if(GPUTALLY_CCACHE)
  set(launcher "${CMAKE_COMMAND}" -E env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1
      CCACHE_PCH_EXTSUM=1 CCACHE_SLOPPINESS=pch_defines,time_macros "${GPUTALLY_CCACHE}")
  set(CMAKE_C_COMPILER_LAUNCHER ${launcher})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${launcher})
endif()

# Designated initializers leave members at their defaults on purpose.
set(warnings -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 raises these inside std::string and std::optional on correct code.
  list(APPEND warnings -Wno-restrict -Wno-maybe-uninitialized)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # It mistakes the sources of a unity build for headers.
  list(APPEND warnings -Wno-subobject-linkage)
else()
  # Lets ccache keep a precompiled header.
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:SHELL:-Xclang -fno-pch-timestamp>")
  # CMake would also name the header, by a path that differs between checkouts.
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE>)
endif()
if(GPUTALLY_WERROR)
  list(APPEND warnings -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${warnings}>"
                    "$<$<COMPILE_LANGUAGE:C,CXX>:-fstack-protector-strong>"
                    "$<$<COMPILE_LANGUAGE:C,CXX>:-ffunction-sections;-fdata-sections>")
add_link_options(LINKER:--as-needed,--gc-sections,-z,relro,-z,now)

if(GPUTALLY_SANITIZE)
  # Unoptimized, a sanitized daemon falls behind the reports of a test's GPUs.
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-O1;-fsanitize=${GPUTALLY_SANITIZE};-fno-sanitize-recover=all>")
  add_link_options(-fsanitize=${GPUTALLY_SANITIZE})
endif()

# gputally_precompile(TARGET HEADER...) precompiles headers of libraries, for other targets to reuse.
function(gputally_precompile target)
  target_precompile_headers(${target} PRIVATE ${ARGN})
  # Clang's file names its own directory, so no two checkouts would share a cache. ccache hashes
  # this one in its place, and sees the headers themselves when it preprocesses a source.
  file(CONFIGURE OUTPUT "CMakeFiles/${target}.dir/cmake_pch.hxx.pch.sum" CONTENT "${ARGN}")
endfunction()
