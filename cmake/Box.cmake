# Parsing the standard library's headers takes a third of the time of a build, so it is done once.
# clang-tidy reads each file without them, and so finds an include that is missing.
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/boxes/empty.cc" CONTENT "")
add_library(standard_headers OBJECT "${PROJECT_BINARY_DIR}/boxes/empty.cc")
target_precompile_headers(standard_headers PRIVATE <algorithm> <chrono> <cmath> <deque> <functional>
                          <list> <map> <memory> <mutex> <optional> <set> <span> <string> <variant>
                          <vector>)

# gputally_box(NAME DIRECTORY [SUBDIRECTORY...]) makes the static library gputally_NAME from the
# sources in those directories.
#
# Its headers are included as "NAME/header.h", through a link in a directory that only the box's
# users search. An include across boxes that the design forbids therefore fails to compile.
function(gputally_box name directory)
  get_filename_component(directory "${directory}" ABSOLUTE)
  list(TRANSFORM ARGN REPLACE ".+" "${directory}/\\0/*.cc")
  file(GLOB sources CONFIGURE_DEPENDS "${directory}/*.cc" "${directory}/*.h" ${ARGN})
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(gputally_${name} STATIC ${sources})
  set_target_properties(gputally_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_precompile_headers(gputally_${name} REUSE_FROM standard_headers)

  set(include_root "${PROJECT_BINARY_DIR}/boxes/${name}")
  file(MAKE_DIRECTORY "${include_root}")
  file(CREATE_LINK "${directory}" "${include_root}/${name}" SYMBOLIC)
  target_include_directories(gputally_${name} PUBLIC "${include_root}")
endfunction()
