# CPack reads this once for each generator. The tarball holds all that `cmake --install` does.

set(description
"gputally tells what a node has, whether its NVIDIA GPUs are healthy, who used
them for how long, and which of them should take the next job. It comes with
alert rules and dashboards.

It runs without root, and serves host metrics where there is no driver.")

if(CPACK_GENERATOR STREQUAL "DEB")
  include("${CMAKE_CURRENT_LIST_DIR}/deb/CPackOptions.cmake")
elseif(CPACK_GENERATOR STREQUAL "RPM")
  include("${CMAKE_CURRENT_LIST_DIR}/rpm/CPackOptions.cmake")
endif()
