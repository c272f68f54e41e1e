include(CivetWeb.cmake)

gputally_box(http .)
target_link_libraries(gputally_http PUBLIC gputally_base
                      PRIVATE gputally_config civetweb OpenSSL::SSL PkgConfig::crypt)
