# gputally-kubelet, which asks the kubelet who was given each GPU and writes the job map. It runs as
# uid 0, so it is a program of its own and the daemon links none of it.

pkg_check_modules(nghttp2 IMPORTED_TARGET GLOBAL libnghttp2)
find_file(GPUTALLY_PROTOZERO_HEADER protozero/pbf_reader.hpp)
if(NOT nghttp2_FOUND OR NOT GPUTALLY_PROTOZERO_HEADER)
  message(STATUS "nghttp2 or protozero is missing, so gputally-kubelet is left out")
  return()
endif()
get_filename_component(protozero_include "${GPUTALLY_PROTOZERO_HEADER}/../.." ABSOLUTE)

gputally_box(sidecar .)
target_include_directories(gputally_sidecar SYSTEM PUBLIC "${protozero_include}")
target_link_libraries(gputally_sidecar PUBLIC gputally_base PRIVATE PkgConfig::nghttp2)

add_executable(gputally-kubelet main.cc)
target_link_libraries(gputally-kubelet PRIVATE gputally_sidecar CLI11::CLI11)
add_dependencies(programs gputally-kubelet)
