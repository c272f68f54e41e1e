add_library(ordeal STATIC ordeal.cc)
target_link_libraries(ordeal PUBLIC test_support)
target_precompile_headers(ordeal REUSE_FROM test_support)
