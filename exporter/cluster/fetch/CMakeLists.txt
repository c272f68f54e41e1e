# It loads the machine's own libcurl, which trusts the machine's authorities and gets its security
# updates. That must not meet the OpenSSL that the packages bundle, so this program uses no library of
# ours, and has no search path.
find_path(GPUTALLY_CURL_INCLUDE curl/curl.h REQUIRED)
add_executable(gputally-fetch main.cc)
target_include_directories(gputally-fetch SYSTEM PRIVATE "${GPUTALLY_CURL_INCLUDE}")
target_link_libraries(gputally-fetch PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(gputally-fetch PRIVATE -fno-sanitize=all)
target_link_options(gputally-fetch PRIVATE -fno-sanitize=all)
if(GPUTALLY_PORTABLE)
  target_link_options(gputally-fetch PRIVATE -static-libstdc++ -static-libgcc)
endif()
