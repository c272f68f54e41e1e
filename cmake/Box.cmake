# Parsing the libraries' headers takes a third of the time of a build, so it is done once.
# scripts/lint does without them, and so finds an include that is missing.
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/boxes/empty.cc" CONTENT "")
add_library(standard_headers OBJECT "${PROJECT_BINARY_DIR}/boxes/empty.cc")
target_link_libraries(standard_headers PRIVATE fmt::fmt)
gputally_precompile(standard_headers <algorithm> <chrono> <cmath> <deque> <functional> <list> <map>
                    <memory> <mutex> <optional> <set> <span> <string> <variant> <vector>
                    <fmt/core.h> <nlohmann/json.hpp>)

# gputally_box(NAME DIRECTORY [SUBDIRECTORY...]) makes the static library gputally_NAME from the
# sources in those directories.
#
# Its headers are included as "NAME/header.h", through a link in a directory that only the box's
# users search. An include across boxes that the design forbids therefore fails to compile.
#
# Several sources are compiled as one, so a name in an unnamed namespace must be unique in its box.
function(gputally_box name directory)
  get_filename_component(directory "${directory}" ABSOLUTE)
  list(TRANSFORM ARGN REPLACE ".+" "${directory}/\\0/*.cc")
  file(GLOB sources CONFIGURE_DEPENDS "${directory}/*.cc" "${directory}/*.h" ${ARGN})
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(gputally_${name} STATIC ${sources})
  set_target_properties(gputally_${name} PROPERTIES LINKER_LANGUAGE CXX UNITY_BUILD ON
                        UNITY_BUILD_BATCH_SIZE ${GPUTALLY_BATCH_SIZE})
  foreach(source IN LISTS sources)
    # A file whose macros or imported names would reach its neighbours is compiled alone.
    file(STRINGS "${source}" leaks REGEX "^(using enum|#define) " LIMIT_COUNT 1)
    if(leaks)
      set_source_files_properties("${source}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()
  target_precompile_headers(gputally_${name} REUSE_FROM standard_headers)
  # GCC refuses a precompiled header that was made with other macros, and fmt brings one.
  target_link_libraries(gputally_${name} PRIVATE fmt::fmt)

  set(include_root "${PROJECT_BINARY_DIR}/boxes/${name}")
  file(MAKE_DIRECTORY "${include_root}")
  file(CREATE_LINK "${directory}" "${include_root}/${name}" SYMBOLIC)
  target_include_directories(gputally_${name} PUBLIC "${include_root}")
endfunction()

# gputally_cuda_program(NAME SOURCE...) makes a program that loads the CUDA driver, and uses no box.
function(gputally_cuda_program name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  # The driver cannot map its address ranges beside a sanitizer's shadow memory.
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all)
endfunction()
